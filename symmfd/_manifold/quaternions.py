"""Read rotation matrices and named quaternion columns, on any manifold of rotations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.words import fold
from symmfd._geometry.invariance import AGREEMENT
from symmfd._geometry.space import Space

#: How far R^T R may be from the identity. This admits entries rounded to two decimals.
ORTHONORMAL = 0.03
# Each step of the power method gains a factor of about ORTHONORMAL / 4, or more.
_POWER_STEPS = 7


def quaternion_places(space: Space) -> list[int] | None:
    """Where x, y, z and w are among the ambient coordinates, if those are unit quaternions.

    They are if the image is the unit sphere in four dimensions, a gluing takes q to -q, and the
    origin goes to the first or the last axis, which is then the scalar's.
    """
    is_glued = space.dim == 3 and "gluings" in space.program.definition.keys
    return _places(space) if is_glued and space.program.outline.ambient_dim == 4 else None


@lru_cache(maxsize=8)
def _places(space: Space) -> list[int] | None:
    program, probes = space.program, space.probes
    images = space.embed(probes)
    glued = space.embed(program.kernel("gluings")(probes, probes)[:, :3])
    gaps = np.c_[np.linalg.norm(images, axis=1) - 1, glued + images]
    identity = space.embed(np.full((1, 3), AGREEMENT**2))[0]
    scalar = int(np.abs(identity).argmax())
    if not (np.abs(gaps) <= AGREEMENT).all() or not abs(identity[scalar]) > 1 - AGREEMENT:
        return None
    return {0: [1, 2, 3, 0], 3: [0, 1, 2, 3]}.get(scalar)


def quaternion_order(space: Space, columns: Sequence[str]) -> list[int] | None:
    """The column of each ambient coordinate, for names that differ only by x, y, z and w.

    The letters may also be i, j, k, with w, r or s for the scalar.
    """
    if len(columns) != 4 or not (places := quaternion_places(space)):
        return None
    folded = [fold(column) for column in columns]
    for letters in "xyzw", "xyzs", "ijkw", "ijkr", "ijks":
        for name in folded:
            for at in (at for at, letter in enumerate(name) if letter == letters[0]):
                wanted = [name[:at] + letter + name[at + 1 :] for letter in letters]
                if set(wanted) <= set(folded):
                    return [folded.index(wanted[places.index(place)]) for place in range(4)]
    return None


def orthonormality_gaps(matrices: Floats) -> Floats:
    """The largest entry of R^T R - I, for each of the matrices (..., 3, 3)."""
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(matrices.swapaxes(-1, -2) @ matrices - np.eye(3)).max((-1, -2)))


def _quadratic_forms() -> Floats:
    """The B with R[i, j] = q^T B[i, j] q, for a unit quaternion q = (x, y, z, w)."""
    forms, eye = np.zeros((3, 3, 4, 4)), np.eye(3)
    forms += eye[:, :, None, None] * np.diag([-1.0, -1, -1, 1])
    products = np.einsum("ia,jb->ijab", eye, eye)
    forms[..., :3, :3] += products + products.swapaxes(2, 3)
    forms[..., 3, :3] = forms[..., :3, 3] = -np.cross(eye[:, None], eye)
    return forms.reshape(9, 4, 4)


_FORMS = _quadratic_forms()


def to_matrices(quaternions: Floats) -> Floats:
    """(n, 4) -> (n, 3, 3)."""
    return np.einsum("kab,na,nb->nk", _FORMS, quaternions, quaternions).reshape(-1, 3, 3)


def from_matrices(matrices: Floats) -> Floats:
    """The quaternion of the rotation that is nearest to each matrix, with w >= 0.

    It is the leading eigenvector of K = I + sum R[i, j] B[i, j], which is 4 q q^T for a rotation.
    """
    moments = (matrices.reshape(-1, 9) @ _FORMS.reshape(9, 16)).reshape(-1, 4, 4) + np.eye(4)
    found = np.eye(4)[np.einsum("nii->ni", moments).argmax(axis=1)]
    for _ in range(_POWER_STEPS):
        found = np.einsum("nij,nj->ni", moments, found)
    return found / np.copysign(np.linalg.norm(found, axis=1), found[:, 3])[:, None]


def matrix_gradients(quaternions: Floats, gradients: Floats) -> Floats:
    """Gradients in the result of `from_matrices`, taken back to its matrices: (n, 9).

    A change dK turns the eigenvector by (I - q q^T) dK q / 4.
    """
    tangent = gradients - quaternions * (gradients * quaternions).sum(axis=1, keepdims=True)
    return np.asarray(np.einsum("kab,na,nb->nk", _FORMS, tangent, quaternions) / 4)

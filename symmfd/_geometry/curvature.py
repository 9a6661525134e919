"""Curvature as numbers, from the same kernel that the solver uses."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._emit import layout
from symmfd._geometry.space import Space


def scalar_curvature(space: Space, points: Floats) -> Floats:
    dim, kernel = space.dim, space.program.kernel("energy")
    in_x = [[layout.second(dim, i, j) for j in range(dim)] for i in range(dim)]

    def derivatives(direction: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives in x of q(x, direction)."""
        record = kernel(points, np.tile(direction, (len(points), 1)))
        return record[:, layout.GRADIENT : layout.GRADIENT + dim], record[:, in_x]

    # slope[n, i, j, k] is the derivative of g_ij in x_k, and bend[n, i, j, k, l] that in x_l too.
    slope, bend = (
        np.empty((len(points), dim, dim, dim)),
        np.empty((len(points), dim, dim, dim, dim)),
    )
    axes = np.eye(dim)
    for i, j in zip(*np.triu_indices(dim), strict=True):
        both = zip(
            (slope, bend),
            derivatives(axes[i] + axes[j]),
            derivatives(axes[i] - axes[j]),
            strict=True,
        )
        for array, plus, minus in both:
            array[:, i, j] = array[:, j, i] = (plus - minus) / 4
    inverse = np.stack(
        [space.raise_index(points, np.tile(axis, (len(points), 1))) for axis in axes], 1
    )
    lowered = (slope + slope.transpose(0, 1, 3, 2) - slope.transpose(0, 3, 1, 2)) / 2
    traced = np.einsum("nij,nkij->nk", inverse, lowered)
    raised = np.einsum(
        "nak,nbi,ncj,nkij->nabc", inverse, inverse, inverse, lowered, optimize="greedy"
    )
    return np.asarray(
        np.einsum("nik,njl,nijkl->n", inverse, inverse, bend - bend.transpose(0, 1, 3, 2, 4))
        + np.einsum("nabc,nabc->n", raised, lowered)
        - np.einsum("nk,nkl,nl->n", traced, inverse, traced)
    )


def sectional_curvature(space: Space, points: Floats, planes: Floats) -> Floats:
    """Of the planes spanned by two vectors, (n, 2, dim), given in an orthonormal frame."""
    dim, kernel = space.dim, space.program.kernel("energy")
    in_x, mixed = (
        [[layout.second(dim, k + i, j) for j in range(dim)] for i in range(dim)] for k in (0, dim)
    )
    sizes, axes = np.linalg.eigh(np.nan_to_num(space.metric(points), posinf=0, neginf=0))
    frames = axes / np.sqrt(sizes)[:, None]
    v, w = (frames @ np.linalg.qr(planes.transpose(0, 2, 1))[0]).transpose(2, 0, 1)

    def along(u: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """A second derivative of g(u, u), and the Christoffel symbols of (u, u) in the frame."""
        record = kernel(points, u)
        pull = record[:, layout.GRADIENT : layout.GRADIENT + dim]
        lowered = (np.einsum("nij,nj->ni", record[:, mixed], u) - pull) / 2
        bend = np.einsum("ni,nij,nj->n", first, record[:, in_x], second)
        return bend, np.einsum("ni,nik->nk", lowered, frames)

    of_v, of_w, plus, minus = along(v, w, w), along(w, v, v), along(v + w, v, w), along(v - w, v, w)
    turning = ((plus[1] - minus[1]) / 4) ** 2 - of_v[1] * of_w[1]
    return np.asarray((plus[0] - minus[0]) / 4 - (of_v[0] + of_w[0]) / 2 + turning.sum(axis=1))

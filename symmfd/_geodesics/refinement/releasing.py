"""Move paths past the walls that press on them but are no boundary of the domain."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.refinement.junctions import walls_at
from symmfd._geodesics.refinement.loops.signatures import LEVEL
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# An element has collapsed if it takes less than this share of its path.
_COLLAPSED = 1e-6
# An arc between two junctions is always released if it takes less than this share.
_SHORT = 1e-3
# A released element moves through its crease by this share of the path's length.
_STEP = 0.01


def released(space: Space, mesh: Mesh, lengths: Floats, tolerance: float) -> tuple[Paths, Ints]:
    """New starts for the paths that press on a false wall, and the rows of those paths.

    A false wall is the continuation of an obstacle's face, or a crease whose far side is no slower.
    The elements that press on a crease move a little way through it. Collapsed elements are
    dropped.
    """
    paths, count, s = mesh.paths, space.domain.boundaries, np.linspace(0, 1, 9)
    points, velocities = paths.motion(np.arange(len(paths.spans)), s)
    (margins, slopes), true = (
        walls_at(space, points, r) for r in (mesh.references[:, None], points)
    )
    units = np.nan_to_num(lengths[paths.owners, None] / space.scales(mesh.references), posinf=0)
    sizes = np.linalg.norm(slopes * units[:, None, None], axis=-1)
    is_active = margins < tolerance * sizes
    is_active[..., :count] &= true[0][..., :count] > 3 * tolerance * sizes[..., :count]
    on_own_level = mesh.marks[:, LEVEL, None] + count == np.arange(margins.shape[2])
    is_active[:, 0, count:] &= ~on_own_level[:, count:]
    is_active[:, -1, count:] &= ~np.roll(on_own_level, -1, axis=0)[:, count:]
    is_active[paths.starts[:-1], 0] = is_active[paths.starts[1:] - 1, -1] = False

    element, k, wall = np.nonzero(is_active[..., count:])
    at = element, k, wall + count
    outwards = -slopes[at] / sizes[at][:, None] * units[element] ** 2
    here, there = (
        space.speed(points[element, k] + side * tolerance * outwards, velocities[element, k])
        for side in (-2, 2)
    )
    arcs = np.cumsum((mesh.marks[:, LEVEL] >= 0) | (np.diff(paths.owners, prepend=-1) > 0))
    is_long = np.bincount(arcs, paths.spans)[arcs[element]] > _SHORT
    is_slower = (there > (1 + 100 * tolerance) * here) & is_long
    is_active[at] = ~is_slower
    moves = np.zeros_like(units)
    np.add.at(moves, element[~is_slower], outwards[~is_slower])
    moves *= _STEP / np.fmax(np.linalg.norm(moves / units, axis=1, keepdims=True), 1e-9)
    rows = np.flatnonzero(paths.total(is_active.any(axis=(1, 2)).astype(float)))
    return _displaced(paths, moves).take(rows), rows


def _displaced(paths: Paths, moves: Floats) -> Paths:
    """With each element moved, as far as the fixed ends allow, and without the collapsed ones."""
    is_first = np.diff(paths.owners, prepend=-1) > 0
    kept = (paths.spans > _COLLAPSED) | is_first
    gathered = np.add.reduceat(moves, np.flatnonzero(kept))
    terms, is_first = paths.coefficients[kept], is_first[kept]
    terms[~is_first, 0] += (gathered + np.roll(gathered, 1, axis=0))[~is_first] / 2
    terms[:, 1] -= gathered
    terms[:, -1] = np.roll(terms[:, 0], -1, axis=0)
    terms[np.roll(is_first, -1), -1] = paths.steps
    return Paths(paths.origins, np.bincount(paths.owners[kept]), terms, paths.spans[kept])

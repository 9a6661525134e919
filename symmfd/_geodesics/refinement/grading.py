"""Grade the mesh across the narrow features that a path crosses.

Each breakpoint near a feature is constrained to its own level set, so the fine elements move with
the feature. That is done only where the path crosses the level set. Where it merely touches one,
the constraint would keep the path from moving.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.junctions import evened
from symmfd._geodesics.refinement.loops.signatures import INNER_LEVEL, LEVEL, VALUE
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geometry.features import level_at, level_kinds, ridges
from symmfd._geometry.measuring import resolved_pieces
from symmfd._geometry.paths import Paths
from symmfd._geometry.resolution import SEEN, hidden_length, integrals
from symmfd._geometry.space import Space

# A breakpoint is constrained to a feature if it is within this share of the path's time from it.
_NEAR = 0.1
# It is also constrained if it is within half a chord, less this many widths of the feature.
_WIDE = 6.0
# It is never constrained further than this many widths from a step's centre.
_FLANK = 30.0
# A path that turns back from a level set at a sine above this was kept there by its junction.
_CORNER = 0.01


def graded(space: Space, mesh: Mesh, rtol: float, even: bool = True) -> Mesh:
    """The same curves, on a mesh that resolves the metric, with junctions on the features."""
    paths = mesh.paths
    tolerance = rtol / 16 * paths.total(integrals(space.speed, paths)[0])[paths.owners]
    hidden = hidden_length(space.program.kernel("enclosure"), paths, SEEN, jumps=False)
    coarse = np.flatnonzero(hidden > tolerance)
    pieces = resolved_pieces(space, paths, coarse, tolerance, jumps=False, ways=2)[0]
    mesh = mesh.cut(pieces.elements, pieces.start)
    mesh.release(_is_on_a_feature(space, mesh))
    mesh = evened(space, mesh) if even else evened(space, mesh, halvings=0)

    paths, marks = mesh.paths, mesh.marks
    rows, points, before, after = _at_breakpoints(paths)
    levels, values, normals = _nearest_features(space, paths, rows, points, (before + after) / 2)
    sines = _sines(space, points, normals, before, after)
    is_free = (marks[rows, LEVEL] < 0) & ~mesh.normals[rows].any(axis=1)
    chosen = is_free & (levels >= 0) & (sines[0] * sines[1] > 0)
    if even:
        # If one junction obstructs a path, release them all. Otherwise it would lose only one in
        # each round.
        turns = is_free & (levels >= 0) & (sines[0] * sines[1] < -(_CORNER**2))
        chosen &= ~np.isin(paths.owners[rows], paths.owners[rows[turns]])
    marks[rows[chosen], LEVEL], marks[rows[chosen], VALUE] = levels[chosen], values[chosen]
    first = np.where(_is_on_a_feature(space, mesh), marks[:, LEVEL], -1)
    last = np.roll(first, -1)
    first[paths.starts[:-1]] = last[paths.starts[:-1]]
    last[paths.starts[1:] - 1] = first[paths.starts[1:] - 1]
    marks[:, INNER_LEVEL] = np.where(last >= 0, first, -1)
    return mesh


def turned_back(space: Space, mesh: Mesh) -> Mask:
    """The elements that start at a junction where the path turns back from its feature's level."""
    rows, points, before, after = _at_breakpoints(mesh.paths)
    normals = level_at(space, points, mesh.marks[rows, LEVEL])[1]
    sines, turned = _sines(space, points, normals, before, after), _is_on_a_feature(space, mesh)
    turned[rows] &= ~(sines[0] * sines[1] > 0)
    return turned


def _is_on_a_feature(space: Space, mesh: Mesh) -> Mask:
    return np.asarray(mesh.marks[:, LEVEL] >= np.count_nonzero(level_kinds(space) < 0))


def _nearest_features(
    space: Space, paths: Paths, rows: Ints, points: Floats, velocities: Floats
) -> tuple[Ints, Floats, Floats]:
    """The nearest feature to each breakpoint: its level, that level's value, and its gradient.

    The level is -1 if no feature is near. Nearness is judged both in time and along the chord,
    since a poor path may spend most of its time inside a feature.
    """
    levels, best = np.full(len(rows), -1), np.ones(len(rows))
    values, normals = np.zeros(len(rows)), np.zeros_like(points)
    for level, width in ridges(space):
        value, normal, _ = level_at(space, points, np.full(len(rows), level))
        by_time, by_chord = (
            np.abs((normal * way).sum(axis=1))
            for way in (velocities, paths.steps[paths.owners[rows]])
        )
        reach = np.maximum(_NEAR * by_time, (by_chord - _WIDE * width) / 2)
        nearer = (score := reach / (np.abs(value) + width)) > best
        nearer &= (width == 0) | (np.abs(value) < _FLANK * width)
        levels[nearer], best[nearer] = level, score[nearer]
        values[nearer], normals[nearer] = value[nearer], normal[nearer]
    return levels, values, normals


def _at_breakpoints(paths: Paths) -> tuple[Ints, Floats, Floats, Floats]:
    """For each inner breakpoint: the element after it, its point, and both velocities there."""
    rows = np.delete(np.arange(len(paths.spans)), paths.starts[:-1])
    before = paths.motion(rows - 1, np.ones(1))[1][:, 0] / paths.spans[rows - 1, None]
    points, after = (values[:, 0] for values in paths.motion(rows, np.zeros(1)))
    return rows, points, before, after / paths.spans[rows, None]


def _sines(space: Space, points: Floats, normals: Floats, *velocities: Floats) -> Floats:
    """The sine of the angle between each velocity and the level set with this normal."""
    with np.errstate(all="ignore"):
        size = np.sqrt((normals * space.raise_index(points, np.nan_to_num(normals))).sum(axis=1))
        return np.array(
            [(normals * v).sum(axis=1) / size / space.speed(points, v) for v in velocities]
        )

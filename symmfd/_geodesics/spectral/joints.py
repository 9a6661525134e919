"""Put the joints of paths on the creases and the narrow features that they cross.

An element ends on each crease, and the joint slides along it, so Snell's law follows from the
minimum. Across a narrow feature the mesh is graded, and each joint keeps to its own level of that
feature, so that the fine elements travel with it. A joint is pinned only where the path crosses the
level: one that it merely touches would hold the path back.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geometry.features import level_at, ridges
from symmfd._geometry.measuring import resolved_pieces
from symmfd._geometry.paths import Paths
from symmfd._geometry.resolution import SEEN, hidden_length, integrals
from symmfd._geometry.space import Space

# A crossing within this share of an element's end is at that end.
_AT_THE_END = 1e-7
# A joint stays off its crease by this share of the path, so that rounding picks no side.
_CLEARANCE = 2e-12
# A feature pins the joints that are within this share of the path's time from it.
_NEAR = 0.1
# So it does those within half the chord, if that crosses more than so many of its widths.
_WIDE = 6.0
# A step pins nothing beyond so many of its widths.
_FLANK = 30.0
# The sine of the angle at which a path that turns back from a level shows that it was held.
_CORNER = 0.01
# An element is halved while the root of its energy exceeds its length by these shares of its own
# length and of the path's.
_UNEVEN, _SLIGHT = 0.005, 1e-5
_MOST_HALVINGS = 6
# A dip across a crease that is shorter than this share of its element goes unseen.
_GRAZE = 1e-9


@dataclass(frozen=True)
class Joints:
    """For each element: the level that its start keeps to, or -1, and the value there."""

    levels: Ints
    values: Floats
    #: The level that it may be held to throughout, or -1: both its ends are pinned or fixed.
    held: Ints

    @classmethod
    def none(cls, count: int = 0) -> Joints:
        return cls(np.full(count, -1, np.int64), np.zeros(count), np.full(count, -1, np.int64))


def jointed(space: Space, paths: Paths, rtol: float, even: bool = True) -> tuple[Paths, Joints]:
    """The same curves, on a mesh that resolves the metric, timed by length; and their joints."""
    lengths = paths.total(integrals(space.speed, paths)[0])
    if space.program.outline.has_creases:
        crossings = _crossings(space, paths, 1e-2 * rtol * lengths[paths.owners])
        paths = paths.cut(*crossings, apart=_AT_THE_END)
    paths = _graded(space, paths, rtol * lengths[paths.owners] / 16)
    paths = _evened(space, paths, even * _MOST_HALVINGS)
    rows, points, before, after = _at_joints(paths)
    joints = Joints.none(len(paths.spans))

    levels, values, normals = _nearest_features(space, paths, rows, points, (before + after) / 2)
    sines = _sines(space, points, normals, before, after)
    pinned = (levels >= 0) & (sines[0] * sines[1] > 0)
    if even:
        # Pins that have held a path back would let go of it one at a time.
        turns = (levels >= 0) & (sines[0] * sines[1] < -(_CORNER**2))
        pinned &= ~np.isin(paths.owners[rows], paths.owners[rows[turns]])
    joints.levels[rows[pinned]], joints.values[rows[pinned]] = levels[pinned], values[pinned]
    first, last = joints.levels.copy(), np.roll(joints.levels, -1)
    first[paths.starts[:-1]] = last[paths.starts[:-1]]
    last[paths.starts[1:] - 1] = first[paths.starts[1:] - 1]
    joints.held[:] = np.where(last >= 0, first, -1)

    if space.program.outline.has_creases:
        sides, is_floor = _sides(space, _middles(paths))[::2]
        crosses = np.abs(sides[rows] - sides[rows - 1]) > 0
        on, levels = np.flatnonzero(crosses.any(axis=1)), crosses.argmax(axis=1)
        rows, points, levels = rows[on], points[on], levels[on]
        normals = level_at(space, points, levels)[1]
        sines = _sines(space, points, normals, before[on], after[on])
        # On the side where the path is more nearly level: it may run along the crease there.
        low, high = np.sort([sides[rows - 1, levels], sides[rows, levels]], axis=0)
        grazing = sides[rows - (np.abs(sines[0]) < np.abs(sines[1])), levels]
        size = np.abs(paths.origins) + np.abs(paths.steps).max(axis=1, keepdims=True)
        clearance = _CLEARANCE * (np.abs(normals) * size[paths.owners[rows]]).sum(axis=1)
        joints.levels[rows] = levels
        joints.values[rows] = (
            high * is_floor[rows, levels] + np.where(grazing > low, 1, -1) * clearance
        )
    return paths, joints


def reflected(space: Space, paths: Paths, joints: Joints) -> Mask:
    """The elements that start at a pinned joint where the path turns back from its level."""
    rows, points, before, after = _at_joints(paths)
    levels, turned = joints.levels[rows], np.zeros(len(paths.spans), bool)
    sines = _sines(space, points, level_at(space, points, levels)[1], before, after)
    turned[rows] = (levels >= 0) & ~(sines[0] * sines[1] > 0)
    if space.program.outline.has_creases:
        sides = _sides(space, _middles(paths))[0]
        on = (levels >= 0) & (levels < sides.shape[1])
        turned[rows[on]] = sides[rows[on], levels[on]] == sides[rows[on] - 1, levels[on]]
    return turned


def parities(space: Space, paths: Paths) -> Floats:
    """For each element, the sign that the kernel `clearance` takes."""
    return np.asarray(1 - 2 * (_sides(space, _middles(paths))[0].sum(axis=1) % 2))


def strayed(space: Space, old: Paths, new: Paths) -> Mask:
    """The elements that are no longer wholly on the side of each crease where they began."""
    crossed = _crossings(space, new, _GRAZE * integrals(space.speed, new)[0])
    left = (_sides(space, _middles(new))[0] != _sides(space, _middles(old))[0]).any(axis=1)
    left[crossed[0][np.abs(crossed[1] - 0.5) < 0.5 - 10 * _AT_THE_END]] = True
    return np.asarray(left)


def crosses_a_crease(space: Space, paths: Paths) -> Mask:
    elements = _crossings(space, paths, _GRAZE * integrals(space.speed, paths)[0])[0]
    return np.isin(np.arange(len(paths)), paths.owners[elements])


def _nearest_features(
    space: Space, paths: Paths, rows: Ints, points: Floats, velocities: Floats
) -> tuple[Ints, Floats, Floats]:
    """For each joint: the level of the nearest feature, or -1 if none is near; its value and slope.

    A feature may be near in time, or along the chord: inside one, a poor path may dawdle.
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


def _crossings(space: Space, paths: Paths, tolerance: Floats) -> tuple[Ints, Floats]:
    """The elements and the places in them where a path crosses a crease."""
    everyone = np.arange(len(paths.spans))
    pieces = resolved_pieces(space, paths, everyone, tolerance, jumps=True)[0]
    curves = pieces.curves
    (first, at_first, is_floor), (last, at_last, _) = (
        _sides(space, curves.origins + curves.coefficients[:, end]) for end in (0, -1)
    )
    piece, crease = np.nonzero(np.abs(first - last) > 0)
    zero = (np.maximum(first, last) * is_floor)[piece, crease]
    share = (zero - at_first[piece, crease]) / (at_last - at_first)[piece, crease]
    s = pieces.start[piece] + pieces.width[piece] * np.nan_to_num(share).clip(0, 1)
    return pieces.elements[piece], s


def _graded(space: Space, paths: Paths, tolerance: Floats) -> Paths:
    kernel = space.program.kernel("enclosure")
    coarse = np.flatnonzero(hidden_length(kernel, paths, SEEN, jumps=False) > tolerance)
    pieces = resolved_pieces(space, paths, coarse, tolerance, jumps=False, ways=2)[0]
    return paths.cut(pieces.elements, pieces.start, apart=_AT_THE_END)


def _evened(space: Space, paths: Paths, halvings: int) -> Paths:
    """Halve the elements whose speed varies: to make it even, Newton's method would fold them."""
    for remaining in reversed(range(halvings + 1)):
        lengths, energies = integrals(space.speed, paths)
        least = np.maximum(_UNEVEN * lengths, _SLIGHT * paths.total(lengths)[paths.owners])
        if not (uneven := np.sqrt(energies) - lengths > least).any() or not remaining:
            break
        paths = paths.split(1 + uneven)
    return paths.timed_by(np.nan_to_num(lengths, posinf=0))


def _at_joints(paths: Paths) -> tuple[Ints, Floats, Floats, Floats]:
    """The elements that start at a joint; the joints; the velocities before them and after."""
    rows = np.delete(np.arange(len(paths.spans)), paths.starts[:-1])
    before = paths.motion(rows - 1, np.ones(1))[1][:, 0] / paths.spans[rows - 1, None]
    points, after = (values[:, 0] for values in paths.motion(rows, np.zeros(1)))
    return rows, points, before, after / paths.spans[rows, None]


def _middles(paths: Paths) -> Floats:
    return paths.motion(np.arange(len(paths.spans)), np.array([0.5]))[0][:, 0]


def _sides(space: Space, points: Floats) -> Floats:
    """Sides, tests and whether each is a floor's: each of shape (points, creases)."""
    kernel = space.program.kernel("creases")
    return np.moveaxis(kernel(points).reshape(len(points), kernel.outputs // 3, 3), 2, 0)


def _sines(space: Space, points: Floats, normals: Floats, *velocities: Floats) -> Floats:
    """Of the angle between each velocity and the level with this normal covector."""
    with np.errstate(all="ignore"):
        size = np.sqrt((normals * space.raise_index(points, np.nan_to_num(normals))).sum(axis=1))
        return np.array(
            [(normals * v).sum(axis=1) / size / space.speed(points, v) for v in velocities]
        )

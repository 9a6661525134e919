"""Find where each nonlinear step of the metric's formula is active, however narrow that is.

A level is the argument of such a step: see `_emit.branches`. Its feature lies where it is nearest
to 0, and Newton's method finds that place from afar, which no sampling could.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import blocks
from symmfd._geometry.space import Space

# A feature is narrow if its width is under this share of the sample box: in two dimensions, and in
# more.
_NARROW = 0.01, 0.03
# Past two dimensions, an array's entry is also narrow if its width is under `_STANDS_OUT` of the
# usual entry's, and under `_WIDEST` of the box.
_STANDS_OUT, _WIDEST = 0.25, 0.1
# A feature is sharp if it is under this share of the box. Breakpoints must then move with it.
_SHARP = 0.01
_MOST_LISTED, _SPACES_KEPT = 12, 32
#: The levels that are examined one by one, and the features that restarts visit.
MOST_LEVELS, MOST_VISITED = 48, 12
#: A sample box serves pairs that lie up to so many half sides from its centre.
REACH = 4.0
#: Travel is cheap where it takes less than this share of the usual time.
CHEAP = 0.85
_STEPS = 12
_SHARES = np.array([1, 0.3, 0.05])
# A step has no effect once its argument is this far from 0.
_ACTIVE = 4.0
# A pole is reached where its argument has fallen to this share of its usual size.
_VANISHED = 1e-9


@dataclass(frozen=True)
class FeaturePoints:
    """Points on features. Each has its level, and its width in the units given: 0 at a pole."""

    points: Floats
    levels: Ints
    widths: Floats


def level_kinds(space: Space) -> Floats:
    """For each level: 1 for a step's, 0 for a pole's, and -1 for a crease's."""
    # The steps in the terms of a quadrature rule are no features of the integral.
    if space.is_polynomial or space.program.outline.integrand:
        return np.empty(0)
    return space.program.kernel("level_widths")(np.zeros((1, space.dim)))[0, 1:]


def has_sharp_ridge(space: Space) -> bool:
    """Whether some feature is so narrow that crossing it needs sliding breakpoints."""
    widths = narrow_levels(space)[1]
    return bool(((widths > 0) & (widths < _SHARP)).any())


@lru_cache(_SPACES_KEPT)
def ridges(space: Space) -> list[tuple[int, float]]:
    """The levels that junctions may be constrained to, with their widths."""
    widths, (narrow, sizes) = level_kinds(space), narrow_levels(space)
    steps = np.flatnonzero(widths > 0)
    levels = np.union1d(narrow[sizes > 0], steps if len(steps) <= _MOST_LISTED else steps[:0])
    return [(int(level), float(widths[level])) for level in levels]


@lru_cache(_SPACES_KEPT)
def narrow_levels(space: Space) -> tuple[Ints, Floats]:
    """The levels that have a narrow feature in the domain, and their least widths.

    A width is a share of the sample box, and 0 for a singular point. Of levels that mark the same
    place, as the steps of one ridge do, only the first is listed.
    """
    smooth, (lower, upper) = np.flatnonzero(level_kinds(space) >= 0), space.domain.box
    if not len(smooth) or not len(space.probes):
        return smooth[:0], np.empty(0)
    found = feature_points(space, space.probes[:8], upper - lower, smooth)
    listed: list[int] = []
    narrow = (found.widths < _NARROW[space.dim > 2]) & is_inside(space, found.points)
    for level in np.unique(found.levels[narrow]):
        own = narrow & (found.levels == level)
        points, widths = found.points[own], np.maximum(found.widths[own], 1e-6)
        units = np.broadcast_to(upper - lower, points.shape)
        moves = (
            onto_levels(space, points, np.full(len(points), k), units) - points for k in listed
        )
        if not any((np.linalg.norm(move / units, axis=1) < 2 * widths).all() for move in moves):
            listed.append(level)
        if len(listed) > _MOST_LISTED:
            break
    return np.array(listed, np.int64), np.array(
        [found.widths[narrow & (found.levels == k)].min() for k in listed]
    )


def is_inside(space: Space, points: Floats) -> Mask:
    """Whether each point is clear of the bounds, where a chart may be singular."""
    domain = space.domain
    inset = 1e-3 * (domain.box[1] - domain.box[0])
    return np.asarray(((points > domain.lower + inset) & (points < domain.upper - inset)).all(1))


def feature_points(space: Space, starts: Floats, units: Floats, wanted: Ints) -> FeaturePoints:
    """From each start, the nearest point of each of the wanted levels' features, if it has one."""
    levels, points = wanted.repeat(len(starts)), np.tile(starts, (len(wanted), 1))
    usual = np.nanmedian(
        np.abs(level_at(space, points, levels)[0]).reshape(len(wanted), -1), axis=1
    )
    points = onto_levels(space, points, levels, np.broadcast_to(units, points.shape))
    value, slope, bend = level_at(space, points, levels)
    kind, value = level_kinds(space)[levels], np.abs(value)
    size = np.where(kind > 0, 1, value * (value > _VANISHED * usual.repeat(len(starts))))
    with np.errstate(all="ignore"):
        across = size / np.linalg.norm(slope * units, axis=1)
        around = np.sqrt(size / np.linalg.norm(bend * np.outer(units, units), axis=(1, 2)))
    widths = np.where(size > 0, np.fmin(across, around), 0)
    seen = np.where(kind == 0, np.isfinite(value), value < _ACTIVE) & space.domain.contains(points)
    return FeaturePoints(points[seen], levels[seen], widths[seen])


def onto_levels(space: Space, points: Floats, levels: Ints, units: Floats) -> Floats:
    """Move each point, within the bounds, to where its level is nearest to 0."""
    points, rows, domain = points.copy(), np.arange(len(points)), space.domain
    for _ in range(_STEPS):
        here, own, unit = points[rows], levels[rows], units[rows]
        value, slope, bend = level_at(space, here, own)
        with np.errstate(all="ignore"):
            steps = _steps(value, slope * unit, bend * unit[:, None] * unit[:, :, None])
        moves = (steps[:, :, None] * _SHARES[:, None]).reshape(len(rows), 2 * len(_SHARES), -1)
        trials = (here[:, None] + moves * unit[:, None]).clip(domain.lower, domain.upper)
        values = level_at(space, trials.reshape(-1, space.dim), own.repeat(trials.shape[1]))[0]
        values = np.nan_to_num(np.abs(values), nan=np.inf).reshape(trials.shape[:2])
        better = values.min(axis=1) < 0.999 * np.abs(value)
        rows = rows[better]
        points[rows] = trials[better, values[better].argmin(axis=1)]
        if not len(rows):
            break
    return points


def _steps(value: Floats, slope: Floats, bend: Floats) -> Floats:
    """Two steps from each point towards its level's zero.

    One goes along the gradient, to the root or the vertex of the parabola there. The other goes to
    the stationary point of the quadratic model.
    """
    slope, bend = (np.where(np.abs(x) < 1e150, x, 0) for x in (slope, bend))
    rate, curve = (slope**2).sum(axis=1), np.einsum("ni,nij,nj->n", slope, bend, slope)
    square = rate**2 - 2 * value * curve
    time = np.where(square >= 0, 2 * value / (rate + np.sqrt(square)), rate / curve)
    stationary = np.linalg.pinv(bend, 1e-12, hermitian=True) @ slope[:, :, None]
    return -np.nan_to_num(np.stack([time[:, None] * slope, stationary[:, :, 0]], axis=1))


def level_at(space: Space, points: Floats, levels: Ints) -> tuple[Floats, Floats, Floats]:
    found, dim = space.program.kernel("level")(points, levels[:, None].astype(float)), space.dim
    return found[:, 0], found[:, 1 : 1 + dim], found[:, 1 + dim :].reshape(-1, dim, dim)


def crease_sides(space: Space, points: Floats) -> Floats:
    """Sides, tests and whether each is a floor's: each of shape (points, creases)."""
    kernel = space.program.kernel("creases")
    return np.moveaxis(kernel(points).reshape(len(points), kernel.outputs // 3, 3), 2, 0)


def slowness(space: Space, points: Floats) -> Floats:
    """The geometric mean of the lengths of unit steps along the axes."""
    with np.errstate(all="ignore"):
        return np.asarray(np.exp(np.log(space.scales(points)).mean(axis=1)))


class Entries(NamedTuple):
    """For each point and each entry of the steps' array arguments, such as a unit of a layer."""

    #: To the nearest point of the entry's feature, (points, entries, dim).
    moves: Floats
    #: The feature's width in the units given, and whether it is a single point.
    widths: Floats
    is_point: Mask


def towards_entries(
    space: Space, points: Floats, units: Floats, chosen: Ints | slice = slice(None)
) -> Entries:
    """The nearest point of each entry's feature.

    Each entry is modelled as quadratic along the axes, which is exact for a kernel or a unit of a
    layer.
    """
    kernel, dim = space.program.kernel("array_levels"), space.dim
    parts = (kernel(points[part]) for part in blocks(len(points), 1 + 2**20 // kernel.outputs))
    found = np.concatenate(
        [part.reshape(len(part), 1 + 2 * dim, -1)[:, :, chosen] for part in parts]
    )
    value, units = found[:, 0, :, None], np.broadcast_to(units, points.shape)[:, None]
    slope = found[:, 1 : 1 + dim].swapaxes(1, 2) * units
    bend = found[:, 1 + dim :].swapaxes(1, 2) * units**2
    with np.errstate(all="ignore"):
        steepness = np.linalg.norm(slope, axis=2, keepdims=True)
        to_vertex = np.where(slope != 0, -slope / bend, 0)
        at_vertex = value + (slope * to_vertex).sum(axis=2, keepdims=True) / 2
        is_bowl = (np.abs(at_vertex) < np.abs(value) / 2) & (bend * value >= 0).all(
            axis=2, keepdims=True
        )
        moves = np.where(is_bowl, to_vertex, -value * slope / steepness**2)
        widths = np.where(
            is_bowl, np.sqrt(2 / np.abs(bend).max(axis=2, keepdims=True)), 1 / steepness
        )
    is_point = is_bowl[..., 0] & (bend != 0).all(axis=2)
    return Entries(np.nan_to_num(moves, posinf=0, neginf=0) * units, widths[..., 0], is_point)


@lru_cache(_SPACES_KEPT)
def _entries_from_probes(space: Space) -> tuple[Floats, Entries]:
    (lower, upper), probes = space.domain.box, space.probes[:4]
    if not space.program.kernel("density").has_arrays or not len(probes):
        return probes[:1], Entries(
            np.empty((1, 0, space.dim)), np.empty((1, 0)), np.empty((1, 0), bool)
        )
    return probes, towards_entries(space, probes, upper - lower)


def centres(space: Space) -> Floats:
    """The features in arrays that are single points, such as the centres of kernels."""
    probes, found = _entries_from_probes(space)
    return np.asarray((probes[:1] + found.moves[0])[found.is_point.all(axis=0)])


def narrow_entries(space: Space) -> dict[int, float]:
    """The entries whose features are narrow beside the sample box, near it, and no single points.

    Each has its width as a share of the box, and the narrowest comes first.
    """
    found = _entries_from_probes(space)[1]
    is_near = (np.abs(found.moves) < REACH * np.ptp(space.domain.box, axis=0)).all(2).any(axis=0)
    widths = np.where(is_near & ~found.is_point.all(axis=0), found.widths.max(axis=0), np.inf)
    order, usual = np.argsort(widths), np.nanmedian(np.append(found.widths, 0))
    widest = max(_NARROW[1], min(_STANDS_OUT * usual, _WIDEST)) if space.dim > 2 else _NARROW[0]
    is_narrow = widths[order] < widest
    return {entry: widths[entry] for entry in order[is_narrow].tolist()}


def grid_features(space: Space, points: Floats, sides: Floats) -> Floats:
    """(points, dim): how many of a grid's narrowest features a step along each side crosses."""
    steps = np.tile(np.diag(sides), (len(points), 1))
    crossed = space.program.kernel("grid_sweep")(points.repeat(space.dim, axis=0), steps)
    return np.nan_to_num(crossed).reshape(len(points), space.dim)


@lru_cache(_SPACES_KEPT)
def has_grids(space: Space) -> bool:
    sides, has_arrays = np.ptp(space.domain.box, axis=0), space.program.kernel("density").has_arrays
    return has_arrays and bool(grid_features(space, space.probes[:8], sides).any())

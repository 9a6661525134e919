"""Choose the nodes of a roadmap: a grid over a box, as fine as the metric's detail asks."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.search import all_pairs
from symmfd._geodesics.search.boxes import BoundingBox
from symmfd._geometry.features import crease_sides
from symmfd._geometry.space import Space

# By dimension: probes along each axis; the fewest nodes (with walls, and without); the most.
_PROBES = {1: 512, 2: 96, 3: 24, 4: 11}
_FEWEST_NODES = {1: (256, 32), 2: (4096, 576), 3: (8000, 1000), 4: (10_000, 2400)}
_MOST_NODES = {1: 4096, 2: 40_000, 3: 20_000, 4: 15_000}
MOST_GRID_DIMENSIONS = max(_PROBES)
# Past two dimensions a grid has only `_ROUGH_NODES`, few enough for a table of distances, unless
# some feature is `_ALONE` times finer than the usual detail.
_ROUGH_NODES, _ALONE = 3800, 4.0

# The most that the metric should change from one node to the next, relative to its size.
_CHANGE_PER_CELL = 0.45
#: On a surface, the metric's usual change must stay within this share of that. Beyond it, valleys
#: merge.
USUAL_SHARE = 0.7
_FEWEST_PER_AXIS = {1: 8, 2: 8, 3: 6, 4: 5}
_PADDING = 0.2
# Where travel costs this many times the usual, no path goes, so the grid is not made finer there.
_COSTLY = 30.0
# Cells that the metric stretches by more than this are merged less, since paths bend there.
_MILD_STRETCH = 2.0
_NEIGHBOURHOOD = 32
_NUDGES = 64


@dataclass(frozen=True)
class Grid:
    """Nodes are the centres of cells, so none lies on a bound, where the metric may be singular."""

    lower: Floats
    upper: Floats
    #: Along each axis, where the cells begin and end.
    edges: list[Floats]
    #: The least length of a unit step along each axis, anywhere in the box.
    cheapest: Floats
    #: Its usual length.
    scales: Floats
    #: By how much the cells are too wide for the metric's finest detail, and for its usual detail.
    worst_coarseness: float
    usual_coarseness: float
    #: The usual ratio of a cell's longest direction to its shortest, and that ratio at each node.
    anisotropy: float
    stretches: Floats
    #: At each node, how many cells along each axis could be merged without losing detail.
    largest_cells: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.edges)


def nodes_of(axes: list[Floats]) -> Floats:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def grid_over(space: Space, box: BoundingBox, growth: float) -> Grid:
    """A grid over the box and a margin round it, `growth` times the usual one."""
    lower, upper = _padded(space, box, growth * _PADDING)
    dim, count = space.dim, _PROBES[space.dim]
    # Unevenly spaced, so that no ripple can look level by keeping step with the probes.
    fractions = (np.arange(count) + 0.5 + 0.2 * np.sin(np.arange(count) ** 2.0)) / count
    probed = [low + (high - low) * fractions for low, high in zip(lower, upper, strict=True)]
    probes = nodes_of(probed)
    metric = space.metric(probes)
    scales = np.sqrt(np.abs(np.einsum("nii->ni", metric)))
    valid = np.isfinite(metric).all(axis=(1, 2)) & space.domain.contains(probes)
    if not valid.any():
        valid[:], metric[:], scales[:] = True, np.eye(dim), 1
    scales[~valid] = np.median(scales[valid], axis=0)
    shape = (count,) * dim

    # Along each axis, nodes are spaced evenly in length, as it is on average over the other axes.
    capped = np.minimum(scales, _COSTLY * np.median(scales, axis=0))
    profiles = [
        np.moveaxis(capped[:, i].reshape(shape), i, 0).reshape(count, -1) for i in range(dim)
    ]
    densities = [_tempered(profile.mean(axis=1)) for profile in profiles]
    lengths = np.array([density.mean() for density in densities]) * (upper - lower)
    inner = _interior(space, valid.reshape(shape), lower, upper)
    rates, worst, usual = _rates_of_change(space, probes, metric, densities, upper - lower, inner)

    def cells_across(nodes: float) -> float:
        shares = np.maximum(lengths / lengths.max(), 1 / nodes)
        return min(float((nodes / np.prod(shares)) ** (1 / dim)), nodes)

    has_walls = space.domain.constrained or space.program.outline.has_creases
    fewest = _FEWEST_NODES[dim][not has_walls]
    rate = max(worst, usual / USUAL_SHARE if dim == 2 else usual)
    wanted = rate * lengths.max() / _CHANGE_PER_CELL
    # Restarts find the valleys between hills. Only a lone feature needs a grid that is fine.
    is_rough = dim > 2 and worst < _ALONE * usual and not space.domain.constrained
    most = _ROUGH_NODES if is_rough else _MOST_NODES[dim]
    across = min(max(wanted, min(cells_across(fewest), fewest / 4)), cells_across(most))
    counts = np.maximum(np.ceil(across * lengths / lengths.max()), _FEWEST_PER_AXIS[dim])
    while counts.prod() > (all_pairs.MOST_NODES if is_rough else 1.5 * most):
        counts[counts.argmax()] = counts.max() - 1 if is_rough else np.ceil(counts.max() * 0.8)
    edges = []
    for density, cells, low, high in zip(densities, counts, lower, upper, strict=True):
        so_far = np.concatenate([[0], np.cumsum(density)]) / density.sum()
        shares = np.linspace(0, 1, int(cells) + 1)
        edges.append(np.interp(shares, so_far, np.linspace(low, high, count + 1)))
    axes = [(own[1:] + own[:-1]) / 2 for own in edges]
    width = float((lengths / counts).max()) / _CHANGE_PER_CELL
    # A cell that is merely thin, as on a thin tube, has no more directions to miss.
    squeeze = (lengths / counts).max() / max((lengths / counts).min(), 1e-300)
    stretches = _stretches(metric, valid, (upper - lower) / counts) / squeeze
    nearest = np.ix_(
        *(np.searchsorted(*both).clip(0, count - 1) for both in zip(probed, axes, strict=True))
    )
    anisotropy, stretches = float(np.median(stretches[valid])), stretches.reshape(shape)[nearest]
    # Probes tell nothing of a constraint's detail, nor of where ripples finer than they are lie.
    spare = min((counts.prod() / fewest) ** (1 / dim), counts.min() / _FEWEST_PER_AXIS[dim])
    largest = np.ones(stretches.shape, np.int64)
    if spare >= 2 and worst >= usual and not has_walls:
        coarseness = rates[nearest] * width * np.maximum(stretches / _MILD_STRETCH, 1)
        largest = (1 / coarseness.clip(1 / spare, 1)).astype(np.int64)
    coarsenesses = max(worst, usual) * width, usual * width
    cheapest = scales[valid].min(axis=0)
    per_unit = lengths / (upper - lower)
    return Grid(
        lower, upper, edges, cheapest, per_unit, *coarsenesses, anisotropy, stretches, largest
    )


def _stretches(metric: Floats, valid: Mask, cell: Floats) -> Floats:
    """At each probe, the ratio of a cell's longest direction to its shortest."""
    own, ratios = metric[valid] * np.outer(cell, cell), np.ones(len(metric))
    if len(cell) == 2:
        mean = (own[:, 0, 0] + own[:, 1, 1]) / 2
        spread = np.hypot(own[:, 0, 0] - mean, own[:, 0, 1])
        least, most = mean - spread, mean + spread
    else:
        least, most = np.linalg.eigvalsh(own).T[[0, -1]]
    ratios[valid] = np.sqrt(np.maximum(most, 1e-200) / np.maximum(least, 1e-16 * most + 1e-200))
    return ratios


def _padded(space: Space, box: BoundingBox, share: float) -> tuple[Floats, Floats]:
    """The box with the same length added on each open side."""
    domain, (lower, upper) = space.domain, np.array(box)
    scales = space.scales(nodes_of(list(np.linspace(lower, upper, 9)[1::2].T)))
    known = scales[np.isfinite(scales).all(axis=1)]
    typical = np.median(known, axis=0) if len(known) else np.ones(space.dim)
    typical[typical < 1e-14 * typical.max()] = typical.max()
    padding = share * ((upper - lower) * typical).max() / np.maximum(typical, 1e-300)
    padding[domain.periodic] = 0
    # Lopsided, so that no edge of the grid runs exactly through a corner at round coordinates.
    lopsided = padding * (1 + 0.02 * np.sqrt(np.arange(2, 2 + space.dim)))
    return np.maximum(lower - padding, domain.lower), np.minimum(upper + lopsided, domain.upper)


def _tempered(density: Floats) -> Floats:
    """Kept within reach of its median, so that a singular boundary does not draw all the nodes."""
    middle = max(float(np.median(density)), 1e-300)
    return np.asarray(density.clip(middle / 4, middle * 8))


def _interior(space: Space, valid: Mask, lower: Floats, upper: Floats) -> Mask:
    """The probes away from the boundary, where a metric may blow up past any grid's resolving."""
    inner, depth = valid.copy(), max(1, len(valid) // 24)
    for axis in range(space.dim):
        along = np.moveaxis(inner, axis, 0)
        for _ in range(depth):
            both = along[1:] & along[:-1]
            along[1:] = both
            along[:-1] &= both
        along[: depth * int(lower[axis] <= space.domain.lower[axis])] = False
        along[len(along) - depth * int(upper[axis] >= space.domain.upper[axis]) :] = False
    return inner


def _rates_of_change(
    space: Space,
    probes: Floats,
    metric: Floats,
    densities: list[Floats],
    extent: Floats,
    inner: Mask,
) -> tuple[Floats, float, float]:
    """The relative change of the metric per unit length: at each probe, at most, and usually.

    The first two are taken between neighbouring probes, but not across a crease, which no finer
    cells would resolve. The last is the upper decile over far shorter steps, so that ripples finer
    than the probes are seen.
    """
    dim, count = len(densities), len(inner)
    # Per unit of length along each axis, so that the entries are comparable whatever their units.
    units = np.array([density.mean() for density in densities])
    scaled = (metric / np.outer(units, units)).reshape(*inner.shape, dim * dim)
    size = np.sqrt((scaled**2).sum(axis=-1))
    # Against the largest value close by: a steep flank is one feature, however fast it begins.
    for axis in range(dim):
        along = np.moveaxis(size, axis, 0)
        for _ in range(len(along) // _NEIGHBOURHOOD):
            along[1:] = np.fmax(along[1:], along[:-1])
            along[:-1] = np.fmax(along[1:], along[:-1])
    sample = np.flatnonzero(inner)[:: max(1, inner.sum() // 211)]
    has_creases = space.program.outline.has_creases
    sides = crease_sides(space, probes)[0] if has_creases else probes[:, :0]
    sides = sides.reshape(*inner.shape, sides.shape[1])
    beside, worst, local = np.zeros(inner.shape), 0.0, [np.zeros(1)]
    for axis, density in enumerate(densities):
        values, sizes, counted = (np.moveaxis(array, axis, 0) for array in (scaled, size, inner))
        gaps = density * extent[axis] / count
        nudged = probes[sample] + np.eye(dim)[axis] * extent[axis] / count / _NUDGES
        moved = (space.metric(nudged) - metric[sample]) / np.outer(units, units)
        with np.errstate(all="ignore"):
            change = np.sqrt(((values[1:] - values[:-1]) ** 2).sum(axis=-1)) / (
                sizes[1:] + sizes[:-1]
            )
            rates = 4 * change / (gaps[1:] + gaps[:-1]).reshape(-1, *[1] * (dim - 1))
            rates[np.diff(np.moveaxis(sides, axis, 0), axis=0).any(axis=-1)] = 0
            step = gaps[np.unravel_index(sample, inner.shape)[axis]] / _NUDGES
            local.append(np.linalg.norm(moved, axis=(1, 2)) / size.ravel()[sample] / step)
        worst = max(worst, np.nan_to_num(rates[counted[1:] & counted[:-1]]).max(initial=0))
        along = np.moveaxis(beside, axis, 0)
        for part in along[1:], along[:-1]:
            np.maximum(part, rates, out=part)
    every = np.sort(np.nan_to_num(np.concatenate(local)))
    beside[np.isnan(beside)] = np.inf
    return beside, float(worst), float(every[math.floor(0.9 * len(every))])

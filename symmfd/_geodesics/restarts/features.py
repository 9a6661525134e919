"""Restart by way of the formula's features: along a valley, through a gap, round the other side.

Random bends do not find a valley in ten dimensions, but the formula says where each one is.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.restarts.driver import Proposal
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry import features
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_TIMES = np.linspace(0, 1, 11)
# For three routes, the share of the way to a feature that each vertex moves: to run along all of
# it, along its first half, and along its second.
_PULLS = np.array(
    [
        [0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0],
        [0, 1, 1, 1, 1, 1, 0.8, 0.6, 0.4, 0.2, 0],
        [0, 0.2, 0.4, 0.6, 0.8, 1, 1, 1, 1, 1, 0],
    ]
)
# A route with corners is at most `_CORNERS` times as long as its geodesic. A chord is usually
# within `_BOWED` times.
_CORNERS, _BOWED = 1.45, 1.05
# Random bends find a feature that is as wide as this share of a chord.
_FOUND_BY_BENDS = 0.06
# The most points at which one line through a grid is scanned.
_MOST_SCANNED = 4096
# Pairs of levels are tried only if there are at most this many levels.
_MOST_PAIRED = 6

#: Maps points, with the units of each, to the nearest points of one feature.
Projection = Callable[[Floats, Floats], Floats]


class Features:
    """The move for one region. It visits narrow features and, past two dimensions, valleys."""

    def __init__(self, space: Space) -> None:
        self._space, narrow = space, features.narrow_levels(space)[0].tolist()
        found: list[tuple[Projection, float]] = [(partial(self._onto, (k,)), 0.0) for k in narrow]
        if space.dim > 2 and len(space.probes):
            found += [(partial(self._onto, levels), 0.0) for levels in self._valleys(narrow)]
        # A surface's cells resolve what grids hold, unless they leave a narrow ridge to restarts.
        if (space.dim > 2 or narrow) and len(space.probes):
            found += [(partial(self._onto_grid, *own), 0.0) for own in self._scans()]
        if len(space.probes):
            entries = features.narrow_entries(space).items()
            found += [(partial(self._onto_entry, entry), width) for entry, width in entries]
        self.projections = [onto for onto, _ in found[: features.MOST_VISITED]]
        # On a surface the roadmap's cells resolve the rest.
        left_out = found[features.MOST_VISITED :] if space.dim > 2 else []
        self._narrowest_left_out = min((width for _, width in left_out), default=np.inf)

    def __call__(self, best: Incumbents, rows: Ints) -> Proposal:
        paths, lengths = best.paths(rows), best.length[rows]
        by_features = (self._by_way_of(onto, paths, lengths, rows) for onto in self.projections)
        routes = Routes.joined([*by_features, self._by_none(paths, lengths, rows)])
        steps = paths.steps / np.ptp(self._space.domain.box, axis=0)
        is_missed = self._narrowest_left_out <= _FOUND_BY_BENDS * np.linalg.norm(steps, axis=1)
        return Proposal(routes, given_up=rows[is_missed])

    def _valleys(self, narrow: list[int]) -> list[tuple[int, ...]]:
        """The levels, or the intersections of levels, along which travel is cheap."""
        space, (lower, upper) = self._space, self._space.domain.box
        levels = np.flatnonzero(features.level_kinds(space) >= 0)[: features.MOST_LEVELS].tolist()
        steps = [level for level in levels if features.level_kinds(space)[level] > 0]
        sets = [(level,) for level in levels] + list(combinations(steps, 2)) * (
            len(steps) <= _MOST_PAIRED
        )
        sets += [tuple(steps)] * (len(steps) > 2)
        units, probes = np.broadcast_to(upper - lower, space.probes.shape), space.probes
        costs: dict[tuple[int, ...], float] = {}
        for own in sets:
            points = self._onto(own, probes, units)
            is_inside = features.is_inside(space, points) & space.domain.contains(points)
            ratios = features.slowness(space, points) / features.slowness(space, probes)
            cost = float(np.median(np.where(is_inside & (ratios > 0), ratios, 1)))
            if cost < features.CHEAP * min(costs.get((level,), 1) for level in own):
                costs[own] = cost
        return [
            own for own in sorted(costs, key=costs.__getitem__) if own[1:] or own[0] not in narrow
        ]

    def _onto(self, levels: tuple[int, ...], points: Floats, units: Floats) -> Floats:
        for level in levels * min(len(levels), 3):
            points = features.onto_levels(self._space, points, np.full(len(points), level), units)
        return points

    def _scans(self) -> list[tuple[int, Floats]]:
        """The axes along which a grid varies, each with offsets fine enough to miss no feature."""
        space, sides = self._space, np.ptp(self._space.domain.box, axis=0)
        if not features.has_grids(space):
            return []
        crossed = features.grid_features(space, space.probes[:8], sides)
        counts = (2 * crossed.max(axis=0)).clip(max=_MOST_SCANNED)
        return [
            (axis, sides[axis] * np.linspace(-0.5, 0.5, int(counts[axis])))
            for axis in np.flatnonzero(counts > len(_TIMES)).tolist()
        ]

    def _onto_grid(self, axis: int, steps: Floats, points: Floats, units: Floats) -> Floats:
        """Move each point along one axis, to the nearest place that is about the cheapest."""
        space, moved = self._space, points.copy()
        here = features.slowness(space, points)
        for part in blocks(len(points), 1 + 2**16 // len(steps)):
            lines = points[part, None] + np.outer(steps, np.arange(space.dim) == axis)
            lines = lines.clip(space.domain.lower, space.domain.upper)
            costs = features.slowness(space, lines.reshape(-1, space.dim))
            costs = np.nan_to_num(costs, nan=np.inf).reshape(lines.shape[:2])
            is_cheap = features.CHEAP * costs <= costs.min(axis=1, keepdims=True)
            is_cheap &= costs < features.CHEAP * here[part, None]
            rows = np.flatnonzero(is_cheap.any(axis=1))
            nearest = np.where(is_cheap[rows], np.abs(steps), np.inf).argmin(axis=1)
            moved[part][rows] = lines[rows, nearest]
        return moved

    def _onto_entry(self, entry: int, points: Floats, units: Floats) -> Floats:
        return (
            points
            + features.towards_entries(self._space, points, units, np.array([entry])).moves[:, 0]
        )

    def _by_none(self, paths: Paths, lengths: Floats, rows: Ints) -> Routes:
        """The chords that could win. A roadmap misses them if a feature draws in all its routes."""
        chords = paths.rerouted(Paths.chords(paths.origins, paths.steps).at(_TIMES))
        return self._shorter_than(_BOWED * lengths, chords, rows)

    def _by_way_of(self, onto: Projection, paths: Paths, lengths: Floats, rows: Ints) -> Routes:
        space = self._space
        points, dim = paths.at(_TIMES), space.dim
        scales = np.median(space.scales(points.reshape(-1, dim)).reshape(points.shape), axis=1)
        units = np.nan_to_num(
            1 / np.maximum(scales, 1e-6 * scales.max(axis=1, keepdims=True)), nan=1
        )
        moves = (
            onto(points.reshape(-1, dim), units.repeat(len(_TIMES), axis=0)).reshape(points.shape)
            - points
        )
        scaled = moves / units[:, None]
        nearest = np.linalg.norm(scaled, axis=2)[:, 1:-1].argmin(axis=1) + 1
        peak, shortest = _TIMES[nearest, None], moves[np.arange(len(rows)), nearest, None]
        tent = np.minimum(_TIMES / peak, (1 - _TIMES) / (1 - peak))[:, :, None] * shortest
        shifts = np.stack([*(pull[:, None] * moves for pull in _PULLS), tent, 1.5 * tent], axis=1)
        vertices: Floats = (points[:, None] + shifts).clip(space.domain.lower, space.domain.upper)

        lines, kinds = paths.rerouted(vertices.reshape(-1, len(_TIMES), dim)), shifts.shape[1]
        limits = _CORNERS * lengths.repeat(kinds).reshape(-1, kinds)
        limits[~moves.any(axis=(1, 2))] = 0
        # A path that crosses the feature already goes through it.
        limits[~((scaled[:, 1:] * scaled[:, :-1]).sum(axis=2) > 0).all(axis=1), -2:] = 0
        return self._shorter_than(limits.ravel(), lines, rows.repeat(kinds))

    def _shorter_than(self, limits: Floats, lines: Paths, pairs: Ints) -> Routes:
        """The lines that are shorter than their limits, and stay in the domain."""
        legs = element_lengths(self._space, lines, 1e-2)
        chosen = np.flatnonzero((lines.total(legs) < limits) & ~self._space.domain.leaves(lines))
        lines = lines.timed_by(np.nan_to_num(legs)).take(chosen)
        return Routes.of(lines, pairs[chosen], len(_TIMES))

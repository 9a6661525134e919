"""A graph over a grid, whose shortest routes show where the shortest paths run."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import blocks, checkpoint
from symmfd._compile.kernel import registers
from symmfd._compile.machine import LANES
from symmfd._compile.routines import Routine
from symmfd._geodesics.grid import Grid, lattice
from symmfd._geodesics.paths import Paths, offsets
from symmfd._geodesics.solution import Pairs
from symmfd._geodesics.space import Space

_SPREAD = Routine("symmfd._geodesics.loops.fields", "spread_fields")
_FIND = Routine("symmfd._geodesics.loops.routes", "find_routes")

# By dimension: how many cells an edge may span, and the nodes per axis that a point is linked to.
_RADIUS = {1: 1, 2: 3, 3: 2, 4: 1}
_LINKED = {1: 2, 2: 4, 3: 4, 4: 2}
# A graph's routes overstate lengths unevenly. Any route within this share of the best may win.
_MARGIN = {1: 0.02, 2: 0.05, 3: 0.08, 4: 0.15}
# 1 - cos of the sharpest corner at which a route still counts as lying in a valley.
_CORNER = {1: 0.1, 2: 0.1, 3: 0.2, 4: 0.4}
# A route stands for all others within this many cells of it.
_COVER = 2
_ISOTROPIC = 2.5
_MOST_ROUTES = 24
_FIELD_ENTRIES = 1 << 22
_EDGES_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Routes:
    """Polylines, and per route its pair. The rest is per pair."""

    paths: Paths
    pairs: Ints

    #: Whether a path that leaves the window could be shorter.
    may_leave: Mask


@cache
def _stencil(dim: int) -> Ints:
    """Steps to a node's neighbours: those that lead to an earlier node, then their opposites."""
    span = range(-_RADIUS[dim], _RADIUS[dim] + 1)
    steps = [s for s in itertools.product(span, repeat=dim) if math.gcd(*s) == 1 and s < (0,) * dim]
    steps.sort(key=lambda step: max(map(abs, step)))
    # The sweep takes neighbours two at a time.
    steps += steps[: len(steps) % 2]
    return np.concatenate([steps, np.negative(steps)])


class Roadmap:
    def __init__(self, space: Space, grid: Grid) -> None:
        self._space, self.grid = space, grid
        # Stretched cells leave wider angles between a node's edges, and routes zigzag across them.
        slack = float(np.clip(grid.anisotropy / _ISOTROPIC, 1, 3)) ** 2
        self.margin, self._corner = min(_MARGIN[space.dim] * slack, 0.4), _CORNER[space.dim] * slack
        self._points = lattice(grid.axes)
        count, stencil = len(self._points), _stencil(space.dim)
        self._nodes = -(-count // (2 * LANES)) * 2 * LANES
        self._neighbours = np.zeros((self._nodes, len(stencil)), np.int32)
        self._weights = np.full(self._neighbours.shape, np.inf, np.float32)
        cells = np.indices(grid.shape).reshape(space.dim, -1).T
        neighbours, exists = self._shifted(cells, stencil)
        self._neighbours[:count] = neighbours

        half = len(stencil) // 2
        self._close = int((np.abs(stencil[:half]).max(axis=1) <= _COVER).sum())
        node, slot = np.nonzero(exists[:, :half])
        other = neighbours[node, slot]
        lengths = np.concatenate(
            [
                self._link(self._points[node[part]], self._points[other[part]], nodes=3)
                for part in blocks(len(node), _EDGES_AT_ONCE)
            ]
        )
        usable = lengths[np.isfinite(lengths)]
        self._unit = float(np.median(usable)) if len(usable) and usable.any() else 1.0
        # No edge is free, even at a pole: a route is traced by going strictly downhill.
        lengths = np.maximum(lengths / self._unit, 1e-3)
        self._weights[node, slot] = self._weights[other, half + slot] = lengths

        domain = space.domain
        self._open_faces = [
            (axis, grid.axes[axis][layer], np.flatnonzero(cells[:, axis] == layer))
            for axis, size in enumerate(grid.shape)
            for layer, is_open in (
                (0, grid.lower[axis] > domain.lower[axis]),
                (size - 1, grid.upper[axis] < domain.upper[axis]),
            )
            if is_open and not domain.periods[axis]
        ]

    def cells_between(self, paths: Paths) -> Floats:
        """How many cells each element's ends are apart, along the axis where that is most."""
        gaps = np.zeros(len(paths.spans))
        for i, axis in enumerate(self.grid.axes):
            ends = paths.coefficients[:, [0, -1], i]
            middle = paths.origins[paths.owners, i] + (ends[:, 0] + ends[:, 1]) / 2
            if period := self._space.domain.periods[i]:
                middle = (middle - self.grid.lower[i]) % period + self.grid.lower[i]
            width = np.interp(middle, axis, np.gradient(axis))
            gaps = np.maximum(gaps, np.abs(ends[:, 1] - ends[:, 0]) / width)
        return gaps

    def routes(self, pairs: Pairs) -> Routes:
        """Each point's distances are found once, however many pairs it is in."""
        used, rows = np.unique(np.concatenate([pairs.first, pairs.second]), return_inverse=True)
        if len(used) * self._nodes > _FIELD_ENTRIES and len(pairs) > 1:
            middle = len(pairs) // 2
            early, late = (
                self.routes(pairs.take(slice(middle))),
                self.routes(pairs.take(slice(middle, None))),
            )
            return Routes(
                Paths.joined([early.paths, late.paths]),
                np.concatenate([early.pairs, late.pairs + middle]),
                np.concatenate([early.may_leave, late.may_leave]),
            )
        fields = self._fields(pairs.points[used])
        sources, targets = rows[: len(pairs)], rows[len(pairs) :]
        best, owners = np.empty(len(pairs)), np.empty(len(pairs) * _MOST_ROUTES, np.int64)
        starts, count, room = np.zeros(len(owners) + 1, np.int64), -1, 32 * len(pairs) + self._nodes
        while count < 0:
            room *= 4
            nodes, progress = np.empty(room, np.int64), np.empty(room)
            count = _FIND(
                *self._graph, fields, len(pairs), sources, targets,
                self.margin, self._corner, self._close, _MOST_ROUTES, room,
                best, owners, starts, nodes, progress,
                np.full(self._nodes, -1), np.empty(self._nodes + 1, np.int64),
            )  # fmt: skip
        end, owners = starts[count], owners[:count]
        paths = self._polylines(
            pairs.take(owners), np.diff(starts[: count + 1]), nodes[:end], progress[:end]
        )
        may_leave = self._may_leave(pairs, fields, sources, targets, best * (1 - self.margin))
        return Routes(paths, owners, may_leave)

    @property
    def _graph(self) -> tuple[object, ...]:
        return self._nodes, self._neighbours.shape[1], self._neighbours, self._weights

    def _shifted(self, cells: Ints, steps: Ints) -> tuple[Ints, Mask]:
        """The node at each step from each cell, and whether the grid reaches that far."""
        nodes, exists = np.zeros((len(cells), len(steps)), np.int64), np.ones((1, 1), bool)
        for axis, size in enumerate(self.grid.shape):
            index = cells[:, axis, None] + steps[:, axis]
            if not self._space.domain.periods[axis]:
                exists = exists & (index >= 0) & (index < size)
            nodes = nodes * size + index % size
        return nodes, np.broadcast_to(exists, nodes.shape)

    def _link(self, starts: Floats, ends: Floats, nodes: int) -> Floats:
        """The lengths of straight segments; infinite for one that cannot be travelled."""
        checkpoint()
        domain = self._space.domain
        steps = domain.difference(starts, ends)
        lengths = self._space.segment_lengths(starts, steps, nodes)
        if domain.constrained:
            lengths[domain.blocked(Paths.chords(starts, steps), samples=4)] = np.inf
        return np.where(lengths >= 0, lengths, np.inf)

    def _fields(self, points: Floats) -> np.ndarray:
        """For each point, its distance to every node."""
        wrapped, linked = self._space.domain.wrap(points), _LINKED[self._space.dim]
        cells = np.stack(
            [np.searchsorted(*both) for both in zip(self.grid.axes, wrapped.T, strict=True)], 1
        )
        seeds, exists = self._shifted(
            cells, np.indices([linked] * len(cells.T)).reshape(len(cells.T), -1).T - linked // 2
        )
        starts = np.repeat(points, seeds.shape[1], axis=0)
        lengths = self._link(starts, self._points.take(seeds.ravel(), axis=0), nodes=2) / self._unit
        lengths = np.where(exists.ravel(), lengths, np.inf).astype(np.float32)
        fields = registers(len(points) * self._nodes // (2 * LANES)).view(np.float32)
        work = registers(self._nodes)
        _SPREAD(*self._graph, len(points), seeds.shape[1], seeds, lengths, fields, work)
        return fields.reshape(len(points), self._nodes)

    def _polylines(self, pairs: Pairs, sizes: Ints, nodes: Ints, progress: Floats) -> Paths:
        """Routes from a through their nodes to b, unrolled across periodic seams."""
        domain, counts = self._space.domain, sizes + 1
        starts = offsets(counts)
        inner = np.arange(len(nodes)) + np.repeat(np.arange(len(sizes)), sizes)
        ends, times = np.empty((starts[-1], 2, self._space.dim)), np.empty((starts[-1], 2))
        relative = self._points.take(nodes, axis=0) - np.repeat(pairs.a, sizes, axis=0)
        ends[inner, 1] = ends[inner + 1, 0] = relative
        times[inner, 1] = times[inner + 1, 0] = progress
        ends[starts[:-1], 0], ends[starts[1:] - 1, 1] = 0, pairs.b - pairs.a
        times[starts[:-1], 0], times[starts[1:] - 1, 1] = 0, 1
        for i in domain.periodic:
            jumps = np.rint((ends[:, 1, i] - ends[:, 0, i]) / domain.periods[i])
            turns = np.cumsum(jumps)
            turns -= np.repeat((turns - jumps)[starts[:-1]], counts)
            ends[:, 0, i] -= (turns - jumps) * domain.periods[i]
            ends[:, 1, i] -= turns * domain.periods[i]
        return Paths(pairs.a, counts, ends, np.maximum(times[:, 1] - times[:, 0], 1e-6))

    def _may_leave(
        self, pairs: Pairs, fields: Floats, sources: Ints, targets: Ints, best: Floats
    ) -> Mask:
        """Whether a path that leaves the window could be shorter than `best`.

        It must reach an open face from both ends, and also cover the way along that face, which
        is charged at the cheapest rate that the metric has anywhere in the window.
        """
        cheapest = self.grid.cheapest / self._unit
        squares = (self._space.domain.difference(pairs.a, pairs.b) * cheapest) ** 2
        may_leave = np.zeros(len(pairs), bool)
        for axis, level, face in self._open_faces:
            room = np.sqrt(np.maximum(best**2 - squares @ (np.arange(len(cheapest)) != axis), 0))
            at_least = np.abs(pairs.a[:, axis] + pairs.b[:, axis] - 2 * level) * cheapest[axis]
            rows = np.flatnonzero((at_least < room) & ~may_leave)
            to_face = (fields[ends[rows, None], face].min(axis=1) for ends in (sources, targets))
            may_leave[rows] = sum(to_face) < room[rows]
        return may_leave

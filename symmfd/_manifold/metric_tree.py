"""A tree of Voronoi cells, for a manifold whose distance is a formula. It needs nothing else.

A cell with centre c and radius r holds no point nearer to q than ρ(q, c) - r. Nor does it hold one
nearer than (ρ(q, c) - ρ(q, c')) / 2, for the centre c' of any sibling. Queries go down the tree
together, so each visit is one small matrix. A cell stays whole where splitting it would rule
little out, so in many dimensions a search is the whole matrix, and costs no more.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.solution import Direct
from symmfd._manifold.measure import Measure

_CHILDREN = 16
# A visit costs as much as some thousands of operations, so a cheap formula wants large leaves.
_LEAF_NUMBERS, _LEAF_SIZES = 2048, (96, 512)
# Cells are uneven, above all in hyperbolic space, so some branches run deeper than the rest.
_SPARE_LEVELS = 8
# A split must rule out this share of a cell, at the distance of a typical point's fifth neighbour.
_LEAST_SAVING, _TYPICAL_RANK, _WITNESSES = 0.25, 5, 256
_TILE_SIDE = 512
_POINTS_PER_BATCH = 2**16
# The bare formula only chooses the candidates. It may lose half its digits, as acos does near 0.
_SLACK = 1e-7

#: Given rows of the queries and of the points, their distances.
Lengths = Callable[[Ints, Ints], Floats]


@dataclass(eq=False)
class _Cell:
    rows: Ints
    children: list[_Cell] = field(default_factory=list)
    centres: Floats = field(default_factory=lambda: np.empty(0))
    radii: Floats = field(default_factory=lambda: np.empty(0))


class MetricTree:
    def __init__(self, measure: Measure, points: Floats, *, split: bool) -> None:
        """Build the tree. Without `split` it is one leaf, which costs nothing to build."""
        self._points, self._root = points, _Cell(np.arange(len(points), dtype=np.int64))
        #: The queries in a task. Each task visits most leaves, so it grows with their number.
        self.block = max(2 * _TILE_SIDE, measure.solver.batch) * (
            1 + len(points) // _POINTS_PER_BATCH
        )
        probes = measure.geometry.space.probes[:4]
        typical = cast(Direct, measure.solver).matrix(probes, probes)[0] if len(probes) else probes
        self._slack = _SLACK * float(typical[np.isfinite(typical)].max(initial=0))
        self._leaf = int(np.clip(_LEAF_NUMBERS // points.shape[1], *_LEAF_SIZES))
        if split:
            levels = math.ceil(math.log(len(points), _CHILDREN)) + _SPARE_LEVELS
            self._split(measure, self._root, levels, np.random.default_rng(0))

    def nearest(
        self, measure: Measure, queries: Floats, k: int, lengths: Lengths
    ) -> tuple[Ints, Ints, Floats]:
        """Pairs (query, point) and their distances, among which are each query's `k` nearest."""
        best, reach = np.full((len(queries), k), np.inf), np.full(len(queries), np.inf)
        found: list[tuple[Ints, Ints, Floats]] = []

        def visit(cell: _Cell, asking: Ints) -> None:
            for who, rows, values in self._tiles(measure, queries, asking, cell):
                if not (closer := values.min(axis=1) <= reach[who]).all():
                    who, values = who[closer], values[closer]
                best[who] = least = smallest(best[who], values)
                reach[who] = self._widened(least.max(axis=1))
                i, j = np.nonzero(values <= reach[who, None])
                found.append((who[i], rows[j], values[i, j]))

        # Each query's own cell comes first, and gives it a reach that rules out most others.
        everyone, home = np.arange(len(queries)), np.zeros(len(queries), np.int64)
        for cell, asking in self._homes(measure, queries, everyone, self._root, k):
            visit(cell, asking)
            home[asking] = id(cell)
        for cell, asking in self._leaves(measure, queries, everyone, self._root, reach, home):
            visit(cell, asking)
        i, j, values = map(np.concatenate, zip(*found, strict=True))
        kept = values <= reach[i]
        return i[kept], j[kept], lengths(i[kept], j[kept])

    def within(self, measure: Measure, queries: Floats, radius: float) -> Ints:
        """Pairs (2, n) of a query and a point, among which are all within `radius`."""
        everyone, home = np.arange(len(queries)), np.zeros(len(queries), np.int64)
        reach, found = np.full(len(queries), self._widened(radius)), [np.empty((2, 0), np.int64)]
        for cell, asking in self._leaves(measure, queries, everyone, self._root, reach, home):
            for who, rows, values in self._tiles(measure, queries, asking, cell):
                i, j = np.nonzero(values <= reach[0])
                found.append(np.stack([who[i], rows[j]]))
        return np.concatenate(found, axis=1)

    def _widened(self, reach: Floats | float) -> Floats | float:
        return reach * (1 + _SLACK) + self._slack

    def _split(self, measure: Measure, cell: _Cell, levels: int, rng: np.random.Generator) -> None:
        if len(cell.rows) <= self._leaf or not levels:
            return
        count = min(_CHILDREN, math.ceil(3 * len(cell.rows) / self._leaf))
        centres = self._points[rng.choice(cell.rows, count, replace=False)]
        owners, gaps = np.empty(len(cell.rows), np.int8), np.empty(len(cell.rows))
        best, witnesses = np.full((count, _TYPICAL_RANK + 1), np.inf), []
        for part in blocks(len(cell.rows), max(measure.solver.batch, 4 * _TILE_SIDE)):
            values = _matrix(measure, centres, self._points[cell.rows[part]])
            owners[part], gaps[part] = values.argmin(axis=0), values.min(axis=0)
            best = smallest(best, values)
            witnesses.append(values[:, :: len(cell.rows) // _WITNESSES + 1].copy())
        sizes = np.bincount(owners)
        used = np.flatnonzero(sizes)
        radii = np.array([gaps[owners == child].max() for child in used])
        saved = _bounds(np.hstack(witnesses)[used], radii) > np.median(best.max(axis=1))
        if saved.mean(axis=1) @ sizes[used] >= _LEAST_SAVING * len(cell.rows):
            cell.centres, cell.radii = centres[used], radii
            cell.children = [_Cell(cell.rows[owners == child]) for child in used]
        for child in cell.children:
            self._split(measure, child, levels - 1, rng)

    def _homes(
        self, measure: Measure, queries: Floats, asking: Ints, cell: _Cell, k: int
    ) -> Iterator[tuple[_Cell, Ints]]:
        """For each query one cell: the smallest on its way down that holds `k` points."""
        roomy = [at for at, child in enumerate(cell.children) if len(child.rows) >= k]
        if not roomy:
            yield cell, asking
            return
        chosen = _matrix(measure, cell.centres[roomy], queries[asking]).argmin(axis=0)
        for slot in np.unique(chosen):
            child = cell.children[roomy[slot]]
            yield from self._homes(measure, queries, asking[chosen == slot], child, k)

    def _leaves(
        self,
        measure: Measure,
        queries: Floats,
        asking: Ints,
        cell: _Cell,
        reach: Floats,
        home: Ints,
    ) -> Iterator[tuple[_Cell, Ints]]:
        """The leaves in reach of each query, outside its home. `reach` may shrink meanwhile."""
        if not len(asking := asking[home[asking] != id(cell)]):
            return
        if not cell.children:
            yield cell, asking
            return
        values = _matrix(measure, cell.centres, queries[asking])
        bounds = _bounds(values, cell.radii) - (_SLACK * values + self._slack)
        for at in np.argsort(bounds.mean(axis=1)):
            near = asking[~(bounds[at] > reach[asking])]
            yield from self._leaves(measure, queries, near, cell.children[at], reach, home)

    def _tiles(
        self, measure: Measure, queries: Floats, asking: Ints, cell: _Cell
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """The matrix of these queries by the cell's points, in pieces, each with its rows."""
        for across in blocks(len(cell.rows), max(_TILE_SIDE, measure.solver.batch // len(asking))):
            rows = cell.rows[across]
            points = self._points[rows]
            for down in blocks(len(asking), max(1, _TILE_SIDE**2 // len(rows))):
                yield asking[down], rows, _matrix(measure, queries[asking[down]], points)


def _bounds(values: Floats, radii: Floats) -> Floats:
    """From the distances (cells, queries) to the centres, lower bounds on those to the cells."""
    return np.maximum(values - radii[:, None], (values - values.min(axis=0)) / 2)


def _matrix(measure: Measure, rows: Floats, columns: Floats) -> Floats:
    """The distances from rows to columns by the formula, with no check for lost digits."""
    if len(rows) > len(columns):
        return _matrix(measure, columns, rows).T
    checkpoint()
    values, _ = cast(Direct, measure.solver).matrix(rows, columns)
    return values if np.isfinite(values.max()) else measure.tile((rows, columns))[0]


def smallest(best: Floats, values: Floats) -> Floats:
    """For each row, the smallest entries of both arrays together, as many as `best` has columns."""
    if (k := best.shape[1]) == 1:
        return np.minimum(best, values.min(axis=1, keepdims=True))
    both = np.concatenate([best, values], axis=1, out=np.empty((len(best), k + values.shape[1])))
    both.partition(k - 1, axis=1)
    return both[:, :k]

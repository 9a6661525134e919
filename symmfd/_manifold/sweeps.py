"""Calls in which one run from each source serves all of its targets: along a graph, or by fields.

Tasks depend on the points of the call alone, so neither threads nor a cluster change an answer.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._base.threads import OutOfTime, blocks, until
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.fields.fields import Fields
from symmfd._geodesics.graph.neighbour_graph import NeighbourGraph
from symmfd._geodesics.graph.routes import GraphCurves
from symmfd._geodesics.graph.segments import Segments
from symmfd._geodesics.solution import NoCurves, Pairs, Solution, Status, by_source
from symmfd._manifold.measure import Measure
from symmfd._manifold.tiles import Tile
from symmfd._manifold.workers import share_out

_PAIRS_AT_ONCE = 2**19

#: Lengths, errors and statuses.
Numbers = tuple[Floats, Floats, Ints]


class Sweep(ABC):
    """The points of one call. It is sent whole to the workers of a cluster."""

    measure: Measure
    points: Floats
    sources_at_once: int

    @abstractmethod
    def numbers(self, first: Ints, second: Ints) -> Numbers:
        """Measure pairs of rows on this thread. The pairs must be grouped by `first`."""

    def solve(self, pairs: Pairs) -> Solution:
        """Lengths with no paths or gradients, from the side that has fewer points."""
        first, second = sorted((pairs.first, pairs.second), key=distinct_rows)
        order = np.argsort(first, kind="stable")
        starts = by_source(first[order])[1][: -1 : self.sources_at_once]
        parts = np.split(order, starts)[1:]
        tasks = ((first[part], second[part]) for part in parts)
        count, dim = len(pairs), self.points.shape[1]
        found = np.empty(count), np.empty(count), np.empty(count, np.int64)
        with progress("distances", count) as advance:
            results = share_out(_numbers, self, tasks, self.measure.request.n_jobs)
            for part, result in zip(parts, results, strict=True):
                for values, new in zip(found, result, strict=True):
                    values[part] = new
                advance(len(part))
        return Solution(*found, np.broadcast_to(np.nan, (count, 2, dim)), NoCurves(count, dim))


def _numbers(sweep: Sweep, task: tuple[Ints, Ints]) -> Numbers:
    return sweep.numbers(*task)


def distinct_rows(rows: Ints) -> int:
    return int(np.count_nonzero(np.bincount(rows)))


@dataclass(frozen=True)
class SweptMatrix:
    """The first `rows` points by the last `columns`, which are the same if it is symmetric."""

    sweep: Sweep
    rows: int
    columns: int

    def tiles(self) -> list[Tile]:
        """Whole strips along the longer side. Of a symmetric matrix, from the diagonal on."""
        fewer, more = sorted((self.rows, self.columns))
        height = max(1, min(self.sweep.sources_at_once, _PAIRS_AT_ONCE // max(more, 1)))
        strips = blocks(fewer, height)
        if self.rows > self.columns:
            return [Tile(slice(0, more), strip) for strip in strips]
        return [Tile(strip, slice(strip.start * self._is_symmetric, more)) for strip in strips]

    def tile(self, tile: Tile) -> tuple[Floats, Ints]:
        """Its values, and the count of each status."""
        pairs, (lengths, _, status), places = self.entries(tile)
        values = np.zeros(
            (tile.rows.stop - tile.rows.start, tile.columns.stop - tile.columns.start)
        )
        values[places[0] - tile.rows.start, places[1] - tile.columns.start] = lengths
        if self._is_symmetric:
            values[:, : len(values)] += values[:, : len(values)].T.copy()
        return values, self.sweep.measure.checked(pairs, status)

    def entries(self, tile: Tile) -> tuple[Pairs, Numbers, tuple[Ints, Ints]]:
        """The pairs of a tile, their numbers, and their rows and columns in the matrix."""
        points, is_tall = self.sweep.points, self.rows > self.columns
        sides = (tile.columns, tile.rows) if is_tall else (tile.rows, tile.columns)
        first, second = np.mgrid[sides].reshape(2, -1).astype(np.int64, copy=False)
        if self._is_symmetric:
            first, second = first[first < second], second[first < second]
        i, j = (second, first) if is_tall else (first, second)
        pairs = Pairs(points, i, j + len(points) - self.columns)
        ends = (pairs.second, pairs.first) if is_tall else (pairs.first, pairs.second)
        return pairs, self.sweep.numbers(*ends), (i, j)

    @property
    def _is_symmetric(self) -> bool:
        return self.rows == self.columns == len(self.sweep.points)


class GraphSweep(Sweep):
    """`method="graph"`. The nodes are the waypoints, else those of `graph`, else the points."""

    def __init__(
        self, measure: Measure, points: Floats, graph: NeighbourGraph | None = None
    ) -> None:
        self.measure, self.points = measure, points
        graph = measure.geometry.waypoint_graph or graph or NeighbourGraph(points)
        self.graph = graph.joined(points, self._segments)
        self.sources_at_once = self.graph.sources_at_once

    def numbers(self, first: Ints, second: Ints) -> Numbers:
        """A distance lies between 0 and the graph's length, so the error equals that length."""
        if self.measure.effort.is_late:
            lengths = np.full(len(first), np.inf)
        else:
            lengths = self.graph.lengths(first, second)
        is_parted = self.measure.geometry.space.domain.constrained
        missing = Status.NO_PATH if is_parted and not self.measure.effort.is_late else Status.FAILED
        status = np.select(
            [lengths == 0, lengths < np.inf], [Status.OK, Status.UNSEARCHED], missing
        )
        lengths[lengths == np.inf] = np.nan
        return lengths, lengths, status

    def with_paths(self, pairs: Pairs) -> Solution:
        solved = self.solve(pairs)
        curves = GraphCurves(self.graph, self._segments, pairs, ~np.isnan(solved.length))
        return Solution(solved.length, solved.error, solved.status, curves.gradient(), curves)

    @property
    def _segments(self) -> Segments:
        geometry, n_jobs = self.measure.geometry, self.measure.request.n_jobs
        space, gluings = geometry.space, geometry.gluings
        return Segments(space, gluings, lambda: geometry.best, n_jobs, self.measure.effort)


class FieldSweep(Sweep):
    """Fast sweeping from each source, and the solver for the pairs where that misses `rtol`."""

    def __init__(self, measure: Measure, points: Floats, fields: Fields) -> None:
        self.measure, self.points, self._fields = measure, points, fields
        self.sources_at_once = fields.sources_at_once

    def numbers(self, first: Ints, second: Ints) -> Numbers:
        measure, pairs = self.measure, Pairs(self.points, first, second)
        if measure.effort.is_late:
            failed = Solution.failed(pairs)
            return failed.length, failed.error, failed.status
        lengths, errors = np.full(len(pairs), np.nan), np.full(len(pairs), np.inf)
        status, rtol = np.full(len(pairs), int(Status.OK)), measure.request.rtol
        with until(measure.effort.deadline), suppress(OutOfTime):
            for rows, found, estimates in self._fields.improved(measure.geometry.space, pairs):
                is_known = estimates < np.inf
                lengths[rows[is_known]] = found[is_known]
                errors[rows[is_known]] = estimates[is_known]
        status[~(errors <= self._fields.rtol * lengths)] = Status.IMPRECISE
        is_open = (status != Status.OK) & (not self._fields.exceeds_solver_budget)
        rows = np.flatnonzero(is_open | np.isinf(errors))
        solved = solve_all(measure.solver, pairs.take(rows), rtol, 1, effort=measure.effort)
        lengths[rows], errors[rows], status[rows] = solved.length, solved.error, solved.status
        return lengths, errors, status

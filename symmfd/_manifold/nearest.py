"""Exact neighbours: an index picks the candidates, and the manifold's own distance decides."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.locks import cached_property
from symmfd._base.progress import progress
from symmfd._base.threads import even_blocks
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.fields.fields import LEAST_RTOL
from symmfd._geodesics.graph.neighbour_graph import JoinedGraph, NeighbourGraph
from symmfd._geodesics.solution import Pairs, Status, is_direct
from symmfd._manifold.chords import chords_of
from symmfd._manifold.lower_bounds import PIVOTS, TREE_DIMENSIONS, LowerBounds
from symmfd._manifold.measure import Measure
from symmfd._manifold.metric_tree import MetricTree
from symmfd._manifold.plan import swept_matrix
from symmfd._manifold.request import NoPathError, Request, warn_of
from symmfd._manifold.sweeps import GraphSweep, SweptMatrix
from symmfd._manifold.tiles import Tile
from symmfd._manifold.workers import share_out

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Result = TypeVar("Result")

# What building costs, in queries answered by measuring to every point.
_KD_TREE_COST, _METRIC_TREE_COST, _PIVOTS_COST = 16, 48, 2 * PIVOTS
#: With at most this many coordinates in all, measuring every pair is quicker than using an index.
FEW_NUMBERS = 256
# In many dimensions distances are all much alike, and a looser bound than this rules none out.
_TIGHT = 0.99
_NEIGHBOURS_AT_ONCE = 2**20
_ROWS_AT_ONCE = 4096
# A length this little past a radius may be so by rounding alone.
_CLOSE = 1e-7
# About how many pairs the bounds leave to the solver, for each neighbour that is asked for.
_SOLVED_PER_NEIGHBOUR = 3


class Index:
    """Checked points, kept for any number of searches.

    What speeds a search is built once the queries so far would have repaid it. No answer depends
    on whether it has been.
    """

    def __init__(self, geometry: Geometry, points: Floats, nodes: Floats | None = None) -> None:
        """With no waypoints, `method="graph"` takes these `nodes`, or else the points."""
        self._geometry, self._points = geometry, points
        self._nodes = points if nodes is None else nodes
        self._asked = 0
        self._built: MetricTree | LowerBounds | None = None

    def nearest(self, queries: Floats, k: int, request: Request) -> tuple[Floats, Ints]:
        """Distances and rows, each (len(queries), k). Of equally near points the first wins."""
        distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        most = max(1, _NEIGHBOURS_AT_ONCE // k)
        counts = np.zeros(len(Status), np.int64)
        if request.method == "graph" and len(queries):
            graph, own, asking = self._joined(queries, request)
            distances, rows = graph.nearest(own, asking, k)
        elif swept := self._by_fields(queries, request, _SOLVED_PER_NEIGHBOUR * (k + 1)):
            distances[:], rows[:] = np.inf, 0
            for tile, values in _tiles_of(swept, counts):
                columns = np.broadcast_to(np.arange(len(self._points))[tile.columns], values.shape)
                values = np.c_[distances[tile.rows], values]
                columns = np.c_[rows[tile.rows], columns]
                least = np.argsort(values, axis=1, kind="stable")[:, :k]
                distances[tile.rows] = np.take_along_axis(values, least, axis=1)
                rows[tile.rows] = np.take_along_axis(columns, least, axis=1)
        else:
            for task, found in self._search(_Search.nearest, queries, k, request, most, counts):
                distances[task], rows[task] = found
        if np.isinf(distances).any():
            row = int(np.isinf(distances).any(axis=1).argmax())
            raise NoPathError(f"queries[{row}]: no path leads to as many as {k} points. Lower k.")
        warn_of(counts)
        return distances, rows

    def within(self, queries: Floats, radius: float, request: Request) -> csr_matrix:
        """Queries by points, with zeros stored, and each row in order of distance."""
        from scipy.sparse import csr_matrix

        shape, counts = (len(queries), len(self._points)), np.zeros(len(Status), np.int64)
        if 0 in shape:
            return csr_matrix(shape)
        if request.method == "graph":
            graph, own, asking = self._joined(queries, request)
            return _sparse(*graph.within(own, asking, float(radius)), shape)
        if swept := self._by_fields(queries, request, self._likely_within(queries, radius)):
            parts = []
            for tile, values in _tiles_of(swept, counts):
                i, j = np.nonzero(values <= radius)
                parts.append((i + tile.rows.start, j + tile.columns.start, values[i, j]))
            warn_of(counts)
            i, j, lengths = map(np.concatenate, zip(*parts, strict=True))
            return _sparse(i, j, lengths, shape)
        found = self._search(_Search.within, queries, radius, request, _ROWS_AT_ONCE, counts)
        sizes, columns, distances = map(np.concatenate, zip(*(p for _, p in found), strict=True))
        warn_of(counts)
        return csr_matrix((distances, columns, np.append(0, sizes.cumsum())), shape)

    @cached_property
    def _graph(self) -> NeighbourGraph:
        return self._geometry.waypoint_graph or NeighbourGraph(self._nodes)

    def _by_fields(self, queries: Floats, request: Request, each: float) -> SweptMatrix | None:
        """The whole matrix by tables, if that beats solving `each` pairs for every query."""
        if not len(queries) or request.rtol < LEAST_RTOL:
            return None
        needed = 1 + int(len(queries) * min(each, len(self._points)))
        return swept_matrix(Measure(self._geometry, request), queries, self._points, needed=needed)

    def _likely_within(self, queries: Floats, radius: float) -> float:
        """An estimate, from straight segments, of how many points lie within a query's radius."""
        space, generator = self._geometry.space, np.random.default_rng(0)
        if space.dim > 3 or is_direct(self._geometry.best):
            return 0
        a, b = (own[generator.integers(len(own), size=256)] for own in (queries, self._points))
        lengths = space.segment_lengths(a, space.domain.difference(a, b), 4)
        return len(self._points) * float((lengths <= radius).mean())

    def _joined(self, queries: Floats, request: Request) -> tuple[JoinedGraph, Ints, Ints]:
        """The graph with the points and the queries joined to it, and the rows of each."""
        both, count = np.vstack([self._points, queries]), len(self._points)
        sweep = GraphSweep(Measure(self._geometry, request), both, self._graph)
        rows = np.arange(len(both))
        return sweep.graph, rows[:count], rows[count:]

    def _search(
        self,
        work: Callable[[_Search, Floats], tuple[Result, Ints]],
        queries: Floats,
        limit: float,
        request: Request,
        most: int,
        counts: Ints,
    ) -> Iterator[tuple[slice, Result]]:
        """Each task of at most `most` queries, with its result. Statuses go into `counts`."""
        if not len(queries):
            return
        measure = Measure(self._geometry, request)
        self._asked += len(queries)
        search = _Search(measure, self._points, self._filter(measure), limit)
        tasks = even_blocks(len(queries), min(most, search.filter.block))
        results = share_out(work, search, (queries[task] for task in tasks), request.n_jobs)
        with progress("neighbours", len(tasks)) as advance:
            for task, (result, statuses) in zip(tasks, results, strict=True):
                counts += statuses
                advance(1)
                yield task, result

    def _filter(self, measure: Measure) -> MetricTree | LowerBounds:
        if self._built is not None:
            return self._built
        points, asked, is_formula = self._points, self._asked, is_direct(measure.solver)
        if is_formula and (asked < _KD_TREE_COST or points.size <= FEW_NUMBERS):
            return MetricTree(measure, points, split=False)
        chords, is_few = chords_of(measure, points), points.shape[1] <= TREE_DIMENSIONS
        if chords and (is_few or not is_formula or chords.tightness > _TIGHT):
            self._built = LowerBounds(measure, points, chords)
        elif is_formula:
            if asked < _METRIC_TREE_COST:
                return MetricTree(measure, points, split=False)
            self._built = MetricTree(measure, points, split=True)
        # Pivots cost each query some solves as well, which only enough points repay.
        elif min(asked, len(points) // 2) < _PIVOTS_COST:
            return LowerBounds(measure, points, None)
        else:
            self._built = LowerBounds(measure, points, None, pivots=True)
        return self._built


@dataclass(frozen=True)
class _Search:
    """All that the tasks of one call share. Each returns its result and a count of each status."""

    measure: Measure
    points: Floats
    filter: MetricTree | LowerBounds
    #: The number of neighbours, or the radius.
    limit: Any

    def nearest(self, queries: Floats) -> tuple[tuple[Floats, Ints], Ints]:
        counts = np.zeros(len(Status), np.int64)
        i, j, lengths = self.filter.nearest(
            self.measure, queries, self.limit, lambda i, j: self._lengths(queries, i, j, counts)
        )
        order, sizes = _in_order(i, j, lengths), np.bincount(i, minlength=len(queries))
        chosen = order[(sizes.cumsum() - sizes)[:, None] + np.arange(self.limit)]
        return (lengths[chosen], j[chosen]), counts

    def within(self, queries: Floats) -> tuple[tuple[Ints, Ints, Floats], Ints]:
        counts = np.zeros(len(Status), np.int64)
        i, j = self.filter.within(self.measure, queries, self.limit)
        lengths = self._lengths(queries, i, j, counts)
        close = np.flatnonzero((lengths > self.limit) & (lengths <= self.limit * (1 + _CLOSE)))
        if len(close) and is_direct(solver := self.measure.solver):
            # A formula of matrices rounds by the size of its batch, so its rounding is allowed for.
            pairs = Pairs.of(queries[i[close]], self.points[j[close]])
            errors = solver.solve(pairs, self.measure.request.rtol).error
            lengths[close[lengths[close] - errors <= self.limit]] = self.limit
        kept = np.flatnonzero((lengths <= self.limit) & (lengths < np.inf))
        kept = kept[_in_order(i[kept], j[kept], lengths[kept])]
        columns = j[kept].astype(np.int32 if len(self.points) < 2**31 else np.int64)
        return (np.bincount(i[kept], minlength=len(queries)), columns, lengths[kept]), counts

    def _lengths(self, queries: Floats, i: Ints, j: Ints, counts: Ints) -> Floats:
        """The lengths of pairs (query, point). Their statuses are added to `counts`."""
        if not len(i):
            return np.empty(0)
        points, second = self.points, j
        if len(j) < len(points):
            used, second = np.unique(j, return_inverse=True)
            points = points[used]
        first, second = i.astype(np.int64), second.astype(np.int64) + len(queries)
        lengths, statuses = self.measure.lengths(
            Pairs(np.concatenate([queries, points]), first, second)
        )
        counts += statuses
        return lengths


def _tiles_of(swept: SweptMatrix, counts: Ints) -> Iterator[tuple[Tile, Floats]]:
    """Each tile with its values. Their statuses are added to `counts`."""
    tiles = swept.tiles()
    results = share_out(SweptMatrix.tile, swept, tiles, swept.sweep.measure.request.n_jobs)
    with progress("neighbours", len(tiles)) as advance:
        for tile, (values, statuses) in zip(tiles, results, strict=True):
            counts += statuses
            advance(1)
            yield tile, values


def _sparse(i: Ints, j: Ints, lengths: Floats, shape: tuple[int, int]) -> csr_matrix:
    from scipy.sparse import csr_matrix

    order, sizes = _in_order(i, j, lengths), np.bincount(i, minlength=shape[0])
    return csr_matrix((lengths[order], j[order], np.append(0, sizes.cumsum())), shape)


def _in_order(i: Ints, j: Ints, lengths: Floats) -> Ints:
    """The pairs sorted by query, then by length, then by point."""
    order = np.argsort(lengths)
    # NumPy sorts 16-bit numbers by radix, several times sooner than `lexsort` would do all this.
    order = order[np.argsort(i[order].astype(np.min_scalar_type(i.max(initial=0))), kind="stable")]
    queries, values = i[order], lengths[order]
    is_tied = (queries[1:] == queries[:-1]) & (values[1:] == values[:-1])
    if is_tied.any():
        runs = np.concatenate([[0], np.cumsum(~is_tied, dtype=np.int64)])
        order = order[np.argsort(runs * (j.max() + 1) + j[order], kind="stable")]
    return order

"""A graph on a set of nodes, the queries that join it, and the lengths of paths along it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._base.threads import blocks
from symmfd._geodesics.graph.edges import Proximity, connected_edges, links
from symmfd._geodesics.graph.segments import Segments
from symmfd._geodesics.graph.signatures import NEAREST, TO_TARGETS, WITHIN
from symmfd._geodesics.solution import by_source
from symmfd._geometry.paths import ranks

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# A run of the compiled loop relaxes about this many edges, a fifth of a second's work.
_EDGES_AT_ONCE = 2**24
# Lengths are whole multiples of 2^-44 of the graph's radius, so their sums are exact.
_BITS = 44
# Entries in the lists of nearest sources, at 12 bytes each.
_MOST_LISTED = 2**25


class NeighbourGraph:
    """The edges are measured when first needed, and kept."""

    def __init__(self, nodes: Floats) -> None:
        self._keys, rows = np.unique(_keys(nodes), return_index=True)
        self._nodes = nodes[rows]
        self._built: tuple[Proximity, csr_matrix, float] | None = None

    def joined(self, points: Floats, segments: Segments) -> JoinedGraph:
        """With a vertex for each point: its own node, or else one linked to its nearest nodes."""
        from scipy.sparse import bmat

        proximity, edges, quantum = self._built or self._build(segments)
        keys, count = _keys(points), len(self._nodes)
        vertices = np.searchsorted(self._keys, keys).clip(max=count - 1)
        positions, new = self._nodes, np.flatnonzero(self._keys[vertices] != keys)
        if len(new):
            _, rows, copies = np.unique(keys[new], return_index=True, return_inverse=True)
            vertices[new], positions = count + copies, np.vstack([positions, points[new[rows]]])
            added = _rounded(links(segments, positions, count, proximity), quantum)
            edges = bmat([[edges, added.T], [added, None]], "csr")
        return JoinedGraph(edges, count, positions, vertices.astype(np.int64))

    def _build(self, segments: Segments) -> tuple[Proximity, csr_matrix, float]:
        from scipy.sparse.csgraph import dijkstra

        proximity = Proximity(segments, self._nodes)
        edges = connected_edges(segments, self._nodes, proximity)
        lengths = dijkstra(edges, indices=0)
        radius = max(lengths[lengths < np.inf].max(), edges.data.max(initial=0))
        quantum = 2.0 ** (math.frexp(radius or 1e-100)[1] - _BITS)
        built = proximity, _rounded(edges, quantum), quantum
        if not segments.effort.is_late:
            self._built = built
        return built


def _keys(points: Floats) -> np.ndarray:
    """One sortable value for each row. Adding 0 turns -0 into 0."""
    return np.ascontiguousarray(points + 0.0).view(f"V{8 * points.shape[1]}")[:, 0]


def _rounded(edges: csr_matrix, quantum: float) -> csr_matrix:
    """Exact sums make a length the same from either end, whichever call asks for it."""
    edges.data = np.ceil(edges.data / quantum) * quantum
    return edges


@dataclass(frozen=True)
class JoinedGraph:
    """A graph and the points of one call. Its methods take rows of those points."""

    edges: csr_matrix
    #: The vertices from this one on are queries, which no path passes through.
    nodes: int
    positions: Floats
    #: The vertex of each point.
    vertices: Ints

    @property
    def sources_at_once(self) -> int:
        return 1 + _EDGES_AT_ONCE // (self.edges.nnz + 8 * len(self.positions))

    def lengths(self, first: Ints, second: Ints) -> Floats:
        """Infinite where no path leads. Pairs with one `first` row must lie together."""
        sources, firsts = by_source(first)
        return np.asarray(self._to_targets(sources, firsts, second).lengths)

    def routes(self, source: int, targets: Ints) -> Iterator[list[int]]:
        """The vertices on the way to each target. There must be one."""
        found = self._to_targets(np.array([source]), np.array([0, len(targets)]), targets)
        start = self.vertices[source]
        for end in self.vertices[targets]:
            route = [end]
            while route[-1] != start:
                route.append(found.parents[route[-1]])
            yield route[::-1]

    def nearest(self, rows: Ints, queries: Ints, k: int) -> tuple[Floats, Ints]:
        """Lengths from each query to its `k` nearest `rows`, and their places among those."""
        runs = k * (1 + math.log(len(rows) / k))
        if len(queries) <= runs or k * len(self.positions) > _MOST_LISTED:
            return self._nearest_to_each(rows, queries, k)
        shape = len(self.positions), k
        lists = {"lengths": np.full(shape, np.inf), "nearest": np.zeros(shape, np.int32)}
        order, done = np.random.default_rng(0).permutation(len(rows)), 0
        with progress("neighbours", len(rows)) as advance:
            while done < len(rows):
                # After n sources, the next reaches about k / n of the graph.
                labels = order[done : done + self.sources_at_once * (1 + done // k)]
                sources = self.vertices[rows[labels]]
                NEAREST(**self._arrays(), **lists, sources=sources, labels=labels)
                done += len(labels)
                advance(len(labels))
        asked = self.vertices[queries]
        return lists["lengths"][asked], lists["nearest"][asked].astype(np.int64)

    def within(self, rows: Ints, queries: Ints, radius: float) -> tuple[Ints, Ints, Floats]:
        """Places among `queries` and among `rows`, and the lengths, of all pairs within reach."""
        own, room = self.vertices[rows], _EDGES_AT_ONCE // 16
        copies = np.bincount(own, minlength=len(self.positions))
        is_wanted, parts, done = (copies > 0).astype(np.int32), [], 0
        with progress("neighbours", len(queries)) as advance:
            while done < len(queries):
                sources = self.vertices[queries[done:]]
                job = WITHIN(
                    **self._arrays(), is_wanted=is_wanted, sources=sources, radius=radius, room=room
                )
                sizes = job.sizes[job.sizes >= 0]
                asking = done + np.arange(len(sizes)).repeat(sizes)
                found = job.found[: len(asking)].copy(), job.lengths[: len(asking)].copy()
                parts.append((asking, *found))
                done += len(sizes)
                advance(len(sizes))
        asking, vertices, lengths = map(np.concatenate, zip(*parts, strict=True))
        # Several rows may share a vertex.
        counts = copies[vertices]
        places = ranks(counts, (copies.cumsum() - copies)[vertices])
        return asking.repeat(counts), np.argsort(own, kind="stable")[places], lengths.repeat(counts)

    def _nearest_to_each(self, rows: Ints, queries: Ints, k: int) -> tuple[Floats, Ints]:
        """By a whole run from each query."""
        lengths, places = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        for part in blocks(len(queries), self.sources_at_once):
            asking = queries[part]
            found = self.lengths(asking.repeat(len(rows)), np.tile(rows, len(asking)))
            found = found.reshape(len(asking), len(rows))
            places[part] = np.argsort(found, axis=1, kind="stable")[:, :k]
            lengths[part] = np.take_along_axis(found, places[part], axis=1)
        return lengths, places

    def _to_targets(self, sources: Ints, firsts: Ints, targets: Ints) -> Any:
        return TO_TARGETS(
            **self._arrays(),
            is_wanted=np.zeros(len(self.positions), np.int32),
            sources=self.vertices[sources],
            firsts=firsts,
            targets=self.vertices[targets],
        )

    def _arrays(self) -> dict[str, Any]:
        edges, neighbours = self.edges, self.edges.indices.astype(np.int32, copy=False)
        return {
            "starts": edges.indptr,
            "neighbours": neighbours,
            "weights": edges.data,
            "nodes": self.nodes,
        }

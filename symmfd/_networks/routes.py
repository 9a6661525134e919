"""Starts for a model's paths: routes through its waypoints, along a graph of ambient chords."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.graph.edges import Proximity
from symmfd._geodesics.graph.segments import Segments
from symmfd._geodesics.search.routes import way_to_the_source
from symmfd._networks.relaxation import resampled
from symmfd._networks.space import NetworkSpace

_MOST_WAYPOINTS, _NEIGHBOURS = 2048, 12
# In few dimensions a path may gain by leaving the data, so points are scattered as well.
_FEW_DIMENSIONS, _SCATTERED = 3, 2048
# A random projection to so many dimensions keeps chords to a few percent.
_WIDEST = 512
# A route that is this much longer than the best is worth a try, if it strays this far from others.
_DETOUR, _APART = 1.15, 0.15


class WaypointRoutes:
    def __init__(self, segments: Segments, space: NetworkSpace) -> None:
        from scipy.sparse import csr_matrix

        self._space, self._segments, generator = space, segments, np.random.default_rng(0)
        waypoints, is_low = space.program.definition.waypoints, space.dim <= _FEW_DIMENSIONS
        assert waypoints is not None
        nodes = generator.permutation(np.unique(waypoints, axis=0))[:_MOST_WAYPOINTS]
        nodes = np.vstack([nodes, space.scattered(_SCATTERED * is_low)])
        size = space.network.ambient_dim
        self._projection = None
        if size > _WIDEST:
            signs = generator.choice([-1.0, 1.0], size)
            self._projection = csr_matrix(
                (signs, (np.arange(size), generator.permutation(size) % _WIDEST))
            )
        images = self._images(nodes)
        is_finite = np.isfinite(images).all(axis=1)
        self._nodes, self._node_images = nodes[is_finite], images[is_finite]
        self._proximity, self._most_routes = Proximity(segments, self._nodes), 4 if is_low else 1
        near, chords = self._links(self._nodes, self._node_images)
        rows = np.arange(len(near)).repeat(near.shape[1])
        self._graph = csr_matrix((chords.ravel(), (rows, near.ravel())), (len(near),) * 2)
        self._graph = self._graph.maximum(self._graph.T)

    def between(self, a: Floats, b: Floats, segments: int) -> list[Floats]:
        """A few distinct polylines from one point to another."""
        from scipy.sparse import bmat, csr_matrix
        from scipy.sparse.csgraph import dijkstra

        checkpoint()
        ends, count = np.array([a, b]), len(self._nodes)
        images = np.vstack([self._node_images, self._images(ends)])
        near, chords = self._links(ends, images[count:])
        rows = np.arange(2).repeat(near.shape[1])
        links = csr_matrix(
            (np.nan_to_num(chords.ravel(), nan=np.inf), (rows, near.ravel())), (2, count + 2)
        )
        graph = bmat([[bmat([[self._graph, csr_matrix((count, 2))]])], [links]], "csr")
        lengths, previous = dijkstra(graph, indices=[count, count + 1], return_predecessors=True)
        through, points = lengths.sum(axis=0)[:count], np.vstack([self._nodes, ends])
        found: list[Floats] = []
        best = through.min()
        while (
            len(found) < self._most_routes
            and through[via := int(through.argmin())] < _DETOUR * best
        ):
            back, forth = (way_to_the_source(own, via) for own in previous)
            route = back[::-1] + forth[1:]
            steps = self._space.domain.difference(points[route[:-1]], points[route[1:]])
            line = a + np.vstack([0 * a, steps.cumsum(axis=0)])
            chords = np.linalg.norm(np.diff(images[route], axis=0), axis=1)
            found.append(resampled(line[None], chords[None], segments)[0])
            if len(found) < self._most_routes:
                gaps = dijkstra(
                    self._graph, indices=route[1:-1], min_only=True, limit=_APART * best
                )
                through[gaps < np.inf] = np.inf
        return found

    def _images(self, points: Floats) -> Floats:
        parts = (self._space.embed(points[part]) for part in blocks(len(points), 256))
        return np.vstack([x if self._projection is None else x @ self._projection for x in parts])

    def _links(self, points: Floats, images: Floats) -> tuple[np.ndarray, Floats]:
        near = self._proximity.nearest(self._segments, points, _NEIGHBOURS)
        chords = [np.linalg.norm(self._node_images[own] - images, axis=1) for own in near.T]
        return near, np.column_stack(chords) + 1e-300

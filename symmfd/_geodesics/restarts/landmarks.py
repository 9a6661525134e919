"""A roadmap for any dimension, whose nodes the definition supplies.

They are the waypoints, the centres of kernels and other places where travel is cheap, and points in
the passages between constraints. Each is joined to its nearest by straight edges.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.restarts.driver import Proposal
from symmfd._geodesics.search.routes import Routes, way_to_the_source
from symmfd._geodesics.solution import Pairs
from symmfd._geometry import features
from symmfd._geometry.passages import passage_points
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# At most `_MOST_NODES` of each kind are used. The metric's minima are found by descents from the
# `_MINIMA` cheapest of `_SCATTERED` points.
_MOST_NODES, _SCATTERED, _MINIMA, _DESCENT_STEPS = 512, 4096, 48, 40
# Two descents that end within this share of the box may have found the same minimum.
_SAME_MINIMUM = 0.08
# A point is joined to so many nodes, or to all if there are no more than twice as many.
_NEIGHBOURS = 24
# Among obstacles the way into a passage may be far off, so an end is also linked to every fourth of
# the farther nodes.
_SPARSER = 4
_QUADRATURE = 12
# A route along straight edges is this much longer than its geodesic at most.
_DETOUR = 1.35
_MOST_ROUTES = 6
_PAIRS_AT_ONCE = 64


def landmarks(space: Space, has_grid: bool) -> Floats:
    """The nodes. On a surface the cells of the grid resolve all but the waypoints."""
    waypoints, found = space.program.definition.waypoints, [np.empty((0, space.dim))]
    if waypoints is not None:
        found.append(np.random.default_rng(0).permutation(waypoints)[:_MOST_NODES])
    if space.dim > 2 and space.domain.constrained:
        found.append(passage_points(space, _MOST_NODES, round_obstacles=not has_grid))
    has_arrays = space.program.kernel("density").has_arrays
    if space.dim > 2 and not space.program.outline.is_constant and (has_arrays or not has_grid):
        scattered = space.scattered(_SCATTERED if space.dim < 16 else _SCATTERED // 8)
        slowness = features.slowness(space, scattered)
        usual = features.CHEAP * np.nanmedian(slowness) if len(scattered) else 0.0
        minima = _local_minima(space, scattered[np.argsort(slowness)[:_MINIMA]])
        centres = _cheapest(space, features.centres(space), usual)
        found += [centres, _apart(space, _cheapest(space, minima, usual), centres)]
    nodes = np.unique(np.concatenate(found), axis=0)
    return np.asarray(nodes[space.domain.contains(nodes)])


def _cheapest(space: Space, points: Floats, limit: float) -> Floats:
    costs = features.slowness(space, points)
    order = np.argsort(costs)[:_MOST_NODES]
    return np.asarray(points[order[costs[order] < limit]])


def _apart(space: Space, minima: Floats, others: Floats) -> Floats:
    """Drop each minimum that has a cheaper point close by, with no rise half way to it.

    Many descents end round one minimum, and would crowd the other nodes out of a point's links.
    """
    points = np.vstack([minima, others])
    costs, sides = features.slowness(space, points), np.ptp(space.domain.box, axis=0)
    steps = space.domain.difference(minima[:, None], points)
    is_close = np.sqrt(((steps / sides) ** 2).mean(axis=2)) < _SAME_MINIMUM
    rows, lower = np.nonzero(is_close & (costs < costs[: len(minima), None]))
    halfway = features.slowness(space, minima[rows] + steps[rows, lower] / 2)
    return np.delete(minima, rows[halfway < costs[rows]], axis=0)


def _local_minima(space: Space, points: Floats) -> Floats:
    """Local minima of the slowness inside the box, by a shrinking random search from each point."""
    (lower, upper), generator = space.domain.box, np.random.default_rng(0)
    points, costs = points.copy(), features.slowness(space, points)
    for step in np.geomspace(0.2, 0.005, _DESCENT_STEPS) / np.sqrt(space.dim):
        trials = points + step * (upper - lower) * generator.normal(size=points.shape)
        tried = features.slowness(space, trials.clip(space.domain.lower, space.domain.upper))
        is_lower = (tried < costs) & space.domain.contains(trials)
        points[is_lower], costs[is_lower] = trials[is_lower], tried[is_lower]
    # A metric that only falls towards a face has no valley there.
    return np.asarray(
        points[(np.abs(2 * points - lower - upper) < 0.9 * (upper - lower)).all(axis=1)]
    )


class Landmarks:
    def __init__(self, space: Space, nodes: Floats) -> None:
        from scipy.sparse.csgraph import csgraph_from_dense, shortest_path

        self._space, self._nodes = space, nodes
        self._units = np.nan_to_num(np.nanmedian(space.scales(nodes[:64]), axis=0), nan=1)
        edges = self._links(nodes, are_ends=False)
        graph = csgraph_from_dense(np.minimum(edges, edges.T), null_value=np.inf)
        self._between, self._previous = shortest_path(graph, "D", return_predecessors=True)
        # With many nodes, a route also covers those nearest to its own, so that the next route
        # differs.
        self._beside = np.argsort(edges, axis=1)[:, : 1 + len(nodes) // 64]

    def propose(self, pairs: Pairs, best: Incumbents, rows: Ints) -> Proposal:
        """For each pair, the best routes through distinct nodes, if they could beat its path."""
        lines, owners = [], []
        for part in blocks(len(rows), _PAIRS_AT_ONCE):
            own = rows[part]
            links = zip(own, self._links(pairs.a[own]), self._links(pairs.b[own]), strict=True)
            for row, from_a, from_b in links:
                for route in self._routes(from_a, from_b, _DETOUR * best.length[row]):
                    points = np.vstack([pairs.a[row], self._nodes[route], pairs.b[row]])
                    steps = self._space.domain.difference(points[:-1], points[1:])
                    offsets = np.vstack([0 * points[0], steps[steps.any(axis=1)].cumsum(axis=0)])
                    lines.append(replace(Paths.polylines(offsets[None]), origins=points[:1]))
                    owners.append(row)
        if not lines:
            return Proposal()
        paths = Paths.joined(lines)
        starts, ends = paths.coefficients.swapaxes(0, 1)
        lengths = self._space.segment_lengths(
            paths.origins[paths.owners] + starts, ends - starts, 4
        )
        paths = paths.timed_by(np.nan_to_num(lengths))
        return Proposal(Routes(paths, np.array(owners), np.minimum(1, 4 * paths.spans + 0.2)))

    def _routes(self, from_a: Floats, from_b: Floats, longest: float) -> list[list[int]]:
        checkpoint()
        entries, through = [], np.zeros(len(self._nodes))
        for links in from_a, from_b:
            if not len(linked := np.flatnonzero(links < np.inf)):
                return []
            ways = links[linked, None] + self._between[linked]
            entries.append(linked[ways.argmin(axis=0)])
            through += ways.min(axis=0)
        routes: list[list[int]] = []
        while len(routes) < _MOST_ROUTES and through[via := int(through.argmin())] < longest:
            back, forth = (way_to_the_source(self._previous[entry[via]], via) for entry in entries)
            routes.append(back[::-1] + forth[1:])
            through[routes[-1]] = through[self._beside[routes[-1]]] = np.inf
        return routes

    def _links(self, points: Floats, are_ends: bool = True) -> Floats:
        """The length of the edge from each point to each node, or infinity."""
        space, count = self._space, len(self._nodes)
        lengths = np.full((len(points), count), np.inf)
        for part in blocks(len(points), _PAIRS_AT_ONCE):
            checkpoint()
            steps = space.domain.difference(points[part, None], self._nodes)
            order = np.argsort(((steps * self._units) ** 2).sum(axis=2), axis=1)
            near = order if count <= 2 * _NEIGHBOURS else order[:, :_NEIGHBOURS]
            if space.domain.constrained and are_ends:
                near = np.hstack([near, order[:, near.shape[1] :: _SPARSER]])
            rows = np.arange(len(near)).repeat(near.shape[1])
            starts, steps = points[part][rows], steps[rows, near.ravel()]
            found = space.segment_lengths(starts, steps, _QUADRATURE)
            if space.domain.constrained:
                found[space.domain.leaves(Paths.chords(starts, steps))] = np.inf
            lengths[part][rows, near.ravel()] = np.where(found >= 0, found, np.inf)
        return lengths

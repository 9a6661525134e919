"""Choose the edges of a neighbour graph, and join it up where it falls apart."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, checkpoint, in_threads
from symmfd._geodesics.graph.segments import Segments
from symmfd._geodesics.solution import Pairs
from symmfd._geometry import isometries

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

#: How many of its nearest nodes each point is joined to.
NEIGHBOURS = 15
_QUERIES_AT_ONCE = 512
_METRICS, _METRIC_ENTRIES = 64, 2**22
# An exact k-d tree visits most of its leaves in many dimensions, and an edge need only be short.
# So past this many nodes each dimension from the fifth on adds an eighth to the tree's slack.
_EXACT_NODES, _EXACT_DIMENSIONS, _MOST_SLACK = 4096, 4, 2.0


class Proximity:
    """Finds the nodes near a point, in coordinates where the nodes' mean metric is Euclidean."""

    def __init__(self, segments: Segments, nodes: Floats) -> None:
        from scipy.spatial import KDTree

        self._segments, space = segments, segments.space
        self._factor = _whitening(segments, nodes)
        copies = [self._wrapped(nodes)]
        for move in isometries.declared(space) if segments.gluings is not None else ():
            ways = [move] if (back := move.inverse()) is move else [move, back]
            with np.errstate(all="ignore"):
                copies += [way(copies[0])[0] for way in ways]
        images = self._flattened(np.concatenate(copies))
        #: Where each node is in those coordinates.
        self.positions = images[: len(nodes)]
        is_finite = np.isfinite(images).all(axis=1)
        self._owners = np.flatnonzero(is_finite) % len(nodes)
        self._tree = KDTree(images[is_finite])
        extra = max(space.dim - _EXACT_DIMENSIONS, 0) * (len(nodes) > _EXACT_NODES)
        self._slack = min(extra / 8, _MOST_SLACK)

    def nearest(self, segments: Segments, points: Floats, count: int) -> Ints:
        """The nodes nearest to each point: (len(points), at most `count`)."""
        ranks = range(1, min(count, self._tree.n) + 1)

        def query(part: slice) -> Ints:
            checkpoint()
            if segments.effort.is_late:
                return np.zeros((len(points[part]), len(ranks)), np.int64)
            images = self._flattened(self._wrapped(points[part]))
            found = self._tree.query(images, ranks, eps=self._slack)[1]
            # A point so far out that its squared distances overflow is near to no node.
            return self._owners[np.minimum(found, self._tree.n - 1)]

        parts = in_threads(query, blocks(len(points), _QUERIES_AT_ONCE), segments.n_jobs)
        return np.concatenate([np.empty((0, len(ranks)), np.int64), *parts])

    def _wrapped(self, points: Floats) -> Floats:
        gluings = self._segments.gluings
        return points if gluings is None else gluings.wrap(points)

    def _flattened(self, points: Floats) -> Floats:
        """A periodic coordinate is bent into a circle of its own length."""
        domain, axes = self._segments.space.domain, self._segments.space.domain.periodic
        images = points @ self._factor
        radii = np.diag(self._factor)[axes] * domain.periods[axes] / (2 * np.pi)
        angles = images[:, axes] / radii
        images[:, axes] = radii * np.cos(angles)
        return np.hstack([images, radii * np.sin(angles)])


def _whitening(segments: Segments, nodes: Floats) -> Floats:
    """C with C Cᵀ the mean shape of the metric, in which periodic axes are orthogonal to all."""
    space = segments.space
    count = min(_METRICS, 1 + _METRIC_ENTRIES // space.dim**2)
    metrics = space.metric(nodes[:: len(nodes) // count + 1])
    diagonals = np.einsum("nii->ni", metrics)
    usable = np.isfinite(metrics).all(axis=(1, 2)) & (diagonals > 0).all(axis=1)
    if not usable.any():
        return np.eye(space.dim)
    sizes = np.exp(np.log(diagonals[usable]).mean(axis=1))
    mean = (metrics[usable] / sizes[:, None, None]).mean(axis=0)
    scales, is_line = np.sqrt(np.diag(mean)), space.domain.periods == 0
    coupling = mean / np.outer(scales, scales) * np.outer(is_line, is_line)
    np.fill_diagonal(coupling, 1 + 1e-6)
    try:
        return np.asarray(scales[:, None] * np.linalg.cholesky(coupling))
    except np.linalg.LinAlgError:
        return np.diag(scales)


def connected_edges(segments: Segments, nodes: Floats, proximity: Proximity) -> csr_matrix:
    """The symmetric matrix of edge lengths. It is in one part, unless no path joins two parts."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    count = len(nodes)
    near = proximity.nearest(segments, nodes, NEIGHBOURS + 1)
    proposed = np.column_stack([np.arange(count).repeat(near.shape[1]), near.ravel()])
    ends, lengths, parts = np.empty((2, 0), np.int64), np.empty(0), count + 1
    while True:
        codes = np.unique(proposed.min(axis=1) * count + proposed.max(axis=1))
        new = np.stack(np.divmod(codes[codes % (count + 1) > 0], count))
        measured = segments.lengths(Pairs(nodes, *new))
        if parts <= count and np.isinf(measured).all():
            measured = segments.detours(Pairs(nodes, *new)).length
        ends = np.hstack([ends, new[:, measured < np.inf]])
        lengths = np.concatenate([lengths, measured[measured < np.inf]])
        both_ways = tuple(np.hstack([ends, ends[::-1]]))
        edges = csr_matrix((np.tile(lengths, 2), both_ways), (count, count))
        before, (parts, labels) = parts, connected_components(edges)
        if parts in (1, before) or segments.effort.is_late:
            return edges
        proposed = _short_links(proximity.positions, labels)


def links(segments: Segments, points: Floats, nodes: int, proximity: Proximity) -> csr_matrix:
    """The first points are the nodes. Returns the edges from the rest (rows) to their nearest."""
    from scipy.sparse import csr_matrix

    near = np.sort(proximity.nearest(segments, points[nodes:], NEIGHBOURS), axis=1)
    # A node may be near by several of its images.
    rows, places = np.nonzero(np.diff(near, axis=1, prepend=-1))
    pairs = Pairs(points, nodes + rows, near[rows, places])
    lengths = segments.lengths(pairs)
    if (hidden := np.bincount(rows, lengths < np.inf)[rows] == 0).any():
        lengths[hidden] = segments.detours(pairs.take(hidden)).length
    kept = lengths < np.inf
    return csr_matrix((lengths[kept], (rows[kept], pairs.second[kept])), (len(near), nodes))


def _short_links(positions: Floats, labels: Ints) -> Ints:
    """Pairs of close nodes (n, 2), from each part to the parts whose centres are nearest.

    Each end in turn moves to the node of its part that is nearest to the other end.
    """
    from scipy.spatial import KDTree

    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    trees = [KDTree(positions[rows]) for rows in members]
    centres = np.array([tree.data.mean(axis=0) for tree in trees])
    near = KDTree(centres).query(centres, range(1, min(NEIGHBOURS + 1, len(centres)) + 1))[1]
    parts = np.stack([np.arange(len(centres)).repeat(near.shape[1]), near.ravel()])
    parts = parts[:, parts[0] != parts[1]]
    links, goals = np.empty_like(parts), centres[parts[1]]
    for end in 0, 1, 0, 1:
        order = np.argsort(parts[end], kind="stable")
        groups = np.split(order, np.bincount(parts[end], minlength=len(trees)).cumsum()[:-1])
        for rows, tree, group in zip(members, trees, groups, strict=True):
            checkpoint()
            links[end, group] = rows[tree.query(goals[group])[1]]
        goals = positions[links[end]]
    return links.T

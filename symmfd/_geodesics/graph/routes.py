"""The paths along a graph as curves, and the gradients of their lengths in their ends."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.locks import cached_property
from symmfd._geodesics.graph.neighbour_graph import JoinedGraph
from symmfd._geodesics.graph.segments import Segments
from symmfd._geodesics.solution import Pairs, by_source
from symmfd._geometry.paths import Paths

# Speed is constant from one piece of an edge to the next, and varies a little within a piece.
_PIECES = 32
# The step of a central difference, as a share of the edge.
_STEP = 1e-3


class GraphCurves:
    """The pairs are rows of the graph's points. The curves are traced when first asked for."""

    def __init__(self, graph: JoinedGraph, segments: Segments, pairs: Pairs, solved: Mask) -> None:
        self._graph, self._segments, self._solved = graph, segments, solved
        routes = [[0, 0]] * len(pairs)
        order = np.flatnonzero(solved)[np.argsort(pairs.first[solved], kind="stable")]
        sources, firsts = by_source(pairs.first[order])
        for source, rows in zip(sources, np.split(order, firsts[1:-1]), strict=False):
            for row, route in zip(rows, graph.routes(source, pairs.second[rows]), strict=True):
                routes[row] = route if len(route) > 1 else route * 2
        self._routes = routes

    def gradient(self) -> Floats:
        """Each length's gradient in its ends, with its route fixed: (pairs, 2, dim)."""
        ends = np.array([[r[0], r[1], r[-1], r[-2]] for r in self._routes], np.int64).reshape(-1, 2)
        edges, segments = Pairs(self._graph.positions, *ends.T), self._segments
        steps = segments.steps(edges.a, edges.b)
        gradient, dim = np.zeros_like(steps), steps.shape[1]
        if len(rows := np.flatnonzero(steps.any(axis=1))):
            gradient[rows] = _slopes(segments, edges.a[rows], steps[rows])
        if (blocked := segments.are_blocked(edges.a, steps)).any():
            gradient[blocked] = segments.detours(edges.take(blocked)).gradient[:, 0]
        return np.where(self._solved[:, None, None], gradient.reshape(-1, 2, dim), np.nan)

    def at(self, t: Floats) -> Floats:
        return self._paths.at(t)

    @cached_property
    def _paths(self) -> Paths:
        lines = Paths.joined([Paths.polylines(self._vertices(r)[None]) for r in self._routes])
        starts, ends = lines.coefficients[:, 0], lines.coefficients[:, 1]
        origins = lines.origins[lines.owners]
        lengths = self._segments.space.segment_lengths(origins + starts, ends - starts, 2)
        return lines.timed_by(np.nan_to_num(lengths))

    def _vertices(self, route: list[int]) -> Floats:
        """Each edge goes on from the image at which the last one ended."""
        points, times = self._graph.positions[route], np.linspace(0, 1, _PIECES + 1)[1:]
        line, segments = [points[:1]], self._segments
        for end in points[1:, None]:
            start = line[-1][-1:]
            step = segments.steps(start, end)
            if segments.are_blocked(start, step)[0]:
                line.append(segments.detours(Pairs.of(start, end)).curves.at(times)[0])
            else:
                line.append(start + times[:, None] * step)
        return np.concatenate(line)


def _slopes(segments: Segments, starts: Floats, steps: Floats) -> Floats:
    """The gradient of each segment's length in its start, by differences, which suit any model."""
    space, slopes = segments.space, np.empty_like(starts)
    scales = space.scales(starts + steps / 2)
    widths = _STEP * np.linalg.norm(scales * steps, axis=1, keepdims=True) / scales
    for axis, unit in enumerate(np.eye(space.dim)):
        moved = [
            np.clip(starts + sign * widths * unit, space.domain.lower, space.domain.upper)
            for sign in (1, -1)
        ]
        longer, shorter = (space.segment_lengths(x, starts + steps - x, 16) for x in moved)
        slopes[:, axis] = (longer - shorter) / (moved[0] - moved[1])[:, axis]
    return slopes

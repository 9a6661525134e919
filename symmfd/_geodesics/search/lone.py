"""One pair's routes over a roadmap, by the same loops as a batch's, bound once and run often."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.search.atlas import Sheet
from symmfd._geodesics.search.loops.signatures import DRAW, FIND, LINK, SPREAD
from symmfd._geodesics.search.routes import CELLS_PER_ELEMENT, Routes, with_images
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_FIRST, _SECOND = np.array([0], np.int64), np.array([1], np.int64)
# A step may be this much cheaper than at any probe, and a route this much longer than the best.
_CAUTION = 1.5


class LoneSearch:
    """For one thread, on a roadmap that `is_plain`."""

    def __init__(self, space: Space, sheet: Sheet) -> None:
        self._space, self._roadmap, cells = space, sheet.roadmap, sheet.cells
        roadmap, self._ends = self._roadmap, np.empty((2, space.dim))
        self._link = LINK.bound(**roadmap.linking(self._ends))
        self._spread = SPREAD.bound(
            **roadmap.spreading(self._link.record.seeds, self._link.record.seed_lengths)
        )
        fields = self._spread.record.fields
        self._find = FIND.bound(
            **roadmap.routing(fields, _FIRST, _SECOND, room=8 * len(cells) + 64)
        )
        found = self._find.record
        self._draw = DRAW.bound(
            centres=cells.centres,
            widths=cells.widths,
            periods=space.domain.periods,
            a=np.empty((found.most_routes, space.dim)),
            b=np.empty((found.most_routes, space.dim)),
            starts=found.route_starts,
            nodes=found.route_nodes,
            progress=found.progress,
        )
        self._widest = cells.widths.max(axis=0)
        self._periods = [
            (i, space.domain.periods[i], roadmap.cheapest[i]) for i in space.domain.periodic
        ]

    def routes(self, a: Floats, b: Floats) -> Routes | None:
        """None if the pair needs more than this roadmap's routes."""
        space, roadmap, found, drawn = (
            self._space,
            self._roadmap,
            self._find.record,
            self._draw.record,
        )
        step = space.domain.difference(a, b) if self._periods else b - a
        if (np.abs(step) <= self._widest).all():
            return None
        self._ends[0], self._ends[1] = drawn.a[:], drawn.b[:] = a, b
        self._link()
        self._spread()
        self._find()
        if (count := int(found.routes[0])) <= 0:
            return None
        if roadmap.is_near_a_face(a, b, found.best[0]):
            pair, fields = Pairs(self._ends, _FIRST, _SECOND), found.fields.reshape(2, -1)
            if roadmap.may_leave(pair, fields, _FIRST, _SECOND, found.best)[0]:
                return None
        self._draw.limit("routes", count)
        self._draw()
        starts = found.route_starts[: count + 1]
        segments = int(starts[-1]) + count
        lines = Paths(
            drawn.a[:count],
            starts[1:] - starts[:-1] + 1,
            drawn.ends[:segments],
            drawn.spans[:segments],
        )
        routes = Routes(
            lines, found.route_pairs[:count], drawn.cells[:segments] / CELLS_PER_ELEMENT
        )
        return with_images(space, routes, 2 * roadmap.margin) if self._may_turn(lines) else routes

    def _may_turn(self, lines: Paths) -> bool:
        """False only where `with_images` would change nothing."""
        if not self._periods:
            return False
        roadmap, turns = self._roadmap, np.abs(lines.steps).max(axis=0).tolist()
        length = _CAUTION * roadmap.unit * float(self._find.record.best[0])
        return any(
            period * (period - 2 * turns[axis]) * cheapest**2 < 4 * roadmap.margin * length**2
            for axis, period, cheapest in self._periods
        )

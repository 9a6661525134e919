"""One pair's routes over a roadmap, by the same loops as a batch's, bound once and run often."""

from __future__ import annotations

import math

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.search.cache import Discretisation
from symmfd._geodesics.search.loops.signatures import COMBINE, DRAW, FIND, LINK, SPREAD, TURN
from symmfd._geodesics.search.routes import CELLS_PER_ELEMENT, Routes, turning
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_FIRST, _SECOND, _BOTH = (np.array(rows, np.int64) for rows in ([0], [1], [0, 1]))


class SingleSearch:
    """For one thread, on a roadmap that `has_compiled_links`."""

    def __init__(self, space: Space, discrete: Discretisation) -> None:
        self._space, self._roadmap, self._cells = space, discrete.roadmap, discrete.cells
        roadmap, cells, self._ends = self._roadmap, self._cells, np.empty((2, space.dim))
        self._link = LINK.bound(**roadmap.linking(self._ends))
        links = self._link.record
        self._table = roadmap.table if roadmap.has_table else None
        self._spread = (
            COMBINE.bound(**self._table.combining(links.seeds, links.seed_lengths, _BOTH))
            if self._table
            else SPREAD.bound(**roadmap.spreading(links.seeds, links.seed_lengths))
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
            cells_per_element=CELLS_PER_ELEMENT,
        )
        drawn = self._draw.record
        self._turns = [
            TURN.bound(
                **turning(space, axis, 2 * roadmap.margin),
                routes=found.routes,
                origins=drawn.a,
                pairs=found.route_pairs,
                starts=drawn.line_starts,
                ends=drawn.ends,
                spans=drawn.spans,
                needs=drawn.needs,
            )
            for axis in space.domain.periodic.tolist()
        ]
        self._most_copies = 2 ** sum(not turn.record.is_conserved for turn in self._turns)
        self._axes = list(
            zip(cells.widths.max(axis=0).tolist(), space.domain.periods.tolist(), strict=True)
        )

    def routes(self, a: Floats, b: Floats) -> Routes | None:
        """None if the pair needs more than this roadmap's routes. The next call overwrites them."""
        roadmap, found, drawn = self._roadmap, self._find.record, self._draw.record
        self._ends[0], self._ends[1] = a, b
        if self._may_share_a_cell():
            chord = Paths.chords(self._ends[:1], self._space.domain.difference(a, b)[None])
            if self._cells.holds(chord)[0]:
                return Routes.of(chord, _FIRST) if chord.coefficients.any() else None
        self._link()
        self._spread()
        if self._table and self._spread.record.lacks_a_row[0]:
            self._table.fill(self._link.record.seeds)
            self._spread()
        self._find()
        count = int(found.routes[0])
        if not 0 < self._most_copies * count <= found.most_routes:
            return None
        if self._most_copies * (int(found.route_starts[count]) + count) > len(drawn.spans):
            return None
        if roadmap.is_near_a_face(a, b, float(found.best[0])):
            pair, fields = Pairs(self._ends, _FIRST, _SECOND), found.fields.reshape(2, -1)
            if roadmap.may_leave(pair, fields, _FIRST, _SECOND, found.best)[0]:
                return None
        drawn.a[:count], drawn.b[:count] = a, b
        self._draw.limit("routes", count)
        self._draw()
        for turn in self._turns:
            turn()
        count = int(found.routes[0])
        starts = drawn.line_starts[: count + 1]
        segments = starts[-1]
        lines = Paths(
            drawn.a[:count], starts[1:] - starts[:-1], drawn.ends[:segments], drawn.spans[:segments]
        )
        return Routes(lines, found.route_pairs[:count], drawn.needs[:segments])

    def _may_share_a_cell(self) -> bool:
        for start, end, (widest, period) in zip(*self._ends.tolist(), self._axes, strict=True):
            if abs(math.remainder(end - start, period) if period else end - start) > 1.001 * widest:
                return False
        return True

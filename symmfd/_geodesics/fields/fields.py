"""Measure pairs on ever finer tables, for as long as that costs less than the solver.

The pairs that miss `rtol` on one table are mostly the short ones. Their fields end near their
sources, so a finer table for them alone costs no more. The unit of cost is one node of one source's
field.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._compile.machine import WIDE_LANES
from symmfd._geodesics.fields.errors import lengths_and_errors
from symmfd._geodesics.fields.table import ONE_AT_A_TIME, Table
from symmfd._geodesics.search.detail import hides_metric
from symmfd._geodesics.solution import Pairs, by_source
from symmfd._geometry.features import grid_features, narrow_levels
from symmfd._geometry.space import Space

#: From this tolerance up, the pairs of a call may share work.
LEAST_RTOL = 1e-3

# By dimension: the fewest cells along an axis. A node takes 150 to 350 bytes.
_FEWEST_CELLS, _MOST_NODES = {2: 64, 3: 24}, 3_000_000
# How far each window reaches past the points, as a share of their box.
_FINE_MARGIN, _COARSE_MARGIN = 0.2, 0.4
# The features of the formula are looked for in blocks, so many to an axis.
_BLOCKS = {2: 16, 3: 6}
# A nonlinear step may sweep so many of its widths across two cells, corner to corner.
_SWEEP = 2.5
# One cell may span this share of the narrowest feature of a grid.
_GRID_SWEEP = 0.6
# A pair that costs the solver more than this, some seconds, keeps any length that a table gives it.
_BUDGET = 1e7
# The cost of a short pair, as a share of the usual; and the longest ratio of a table's sides.
_SHORT_PAIR, _MOST_OBLONG = 0.1, 16
# No cell is narrower than one in so many of the first window.
_FINEST = 2**16
# The next table is so much finer than a share of the pairs need, and so many times finer at most.
_HEADROOM, _MOST_PAIRS, _MOST_GROWTH = 1.25, 0.5, 3.0
# The cost of a field in a full register, as a share of its cost alone.
_IN_A_REGISTER = 0.25
# The coarser table adds a half to the cost of the finer.
_BOTH_TABLES = 1.5
# A task settles about so many nodes on its first table, and so many times what that table costs.
_NODES_AT_ONCE, _TABLES_AT_ONCE = 2**21, 16


@dataclass(frozen=True)
class Fields:
    """What the tasks of one call share. Each makes its own tables."""

    rtol: float
    #: The usual length of a unit step along each axis; the sides of the call's window, and of a
    #: cell that hides no feature.
    scales: Floats
    sides: Floats
    cell: Floats
    #: Of one pair by the solver, and of the metric at one node.
    pair_cost: float
    metric_cost: float

    @classmethod
    def of(
        cls, space: Space, points: Floats, sources: int, pairs: int, rtol: float
    ) -> Fields | None:
        """None if the solver alone costs less than the coarsest table."""
        (pair_cost, metric_cost), fewest = _costs(space), _FEWEST_CELLS[space.dim]
        if pairs * pair_cost < fewest**space.dim:
            return None
        scales = np.median(space.scales(points[:: len(points) // 64 + 1]), axis=0)
        if not ((scales > 0) & (scales < np.inf)).all():
            return None
        window = _window(space, points, scales, _FINE_MARGIN)
        if not ((widths := window[1] - window[0]) > 0).all():
            return None
        sides = np.maximum(widths * scales, (widths * scales).max() / _MOST_OBLONG)
        cells = fewest * sides / np.exp(np.log(sides).mean())
        while cells.prod() <= _MOST_NODES and _hides_features(space, window, cells):
            # The solver's work grows with the features along a path, and the rivals round them.
            cells, pair_cost = 2**0.25 * cells, 2**0.75 * pair_cost
        node_cost = 2 * (_fields(sources) + metric_cost)
        if cells.prod() > min(_MOST_NODES, pairs * pair_cost / node_cost):
            return None
        return cls(rtol, scales, widths, widths / cells, pair_cost, metric_cost)

    @property
    def sources_at_once(self) -> int:
        nodes = np.prod(self.sides / self.cell)
        return 1 + int(max(_NODES_AT_ONCE / nodes / 2, _TABLES_AT_ONCE * self.metric_cost))

    @property
    def has_the_last_word(self) -> bool:
        """Whether a pair is past the solver's budget, so an imprecise length stands."""
        return self.pair_cost > _BUDGET

    def improved(self, space: Space, pairs: Pairs) -> Iterator[tuple[Ints, Floats, Floats]]:
        """For each table: some rows, their lengths and their errors. Pairs must lie by source."""
        spans = np.abs(space.domain.difference(pairs.a, pairs.b) / self.sides).max(axis=1)
        # Each pair's error over `rtol`, as foreseen for the next table. It is 0 before the first.
        rows, cell, excesses = np.flatnonzero(spans > 0), self.cell, np.zeros(len(pairs))
        while len(chosen := self._worth_a_table(space, pairs, rows, spans, excesses <= 1, cell)):
            own, rest = pairs.take(chosen), np.setdiff1d(rows, chosen, assume_unique=True)
            fine = self._table(space, own, _FINE_MARGIN, cell)
            coarse = self._table(space, own, _COARSE_MARGIN, 2 * cell, fine.window)
            usual = 0.0 if excesses.any() else self._at_pilots(fine, coarse, own)
            if not (usual > 1 and 2 * fine.nodes < _MOST_NODES):
                lengths, errors = lengths_and_errors(fine, coarse, own)
                yield chosen, lengths, errors
                excesses[chosen] = self._excesses(lengths, errors)
                chosen = chosen[excesses[chosen] > 1]
                usual = _usual(excesses[chosen])
            # The error falls as the square of the cell.
            growth = np.clip(_HEADROOM * usual**0.5, 2 ** (1 / space.dim), _MOST_GROWTH)
            rows, cell, excesses = np.sort(np.r_[chosen, rest]), cell / growth, excesses / growth**2

    def _table(
        self, space: Space, pairs: Pairs, margin: float, cell: Floats, inner: Floats | None = None
    ) -> Table:
        window = _window(space, _ends(pairs), self.scales, margin)
        cells = np.ceil(np.ptp(window, axis=0) / cell).clip(4)
        return Table(space, window, cells.astype(np.int64), inner)

    def _at_pilots(self, fine: Table, coarse: Table, pairs: Pairs) -> float:
        """The usual error over `rtol`, at a few sources; or 0 if there are few in all."""
        sources = by_source(pairs.first)[0]
        if len(sources) <= WIDE_LANES:
            return 0.0
        pilot = np.isin(pairs.first, sources[:: -(-len(sources) // ONE_AT_A_TIME)])
        return _usual(self._excesses(*lengths_and_errors(fine, coarse, pairs.take(pilot))))

    def _excesses(self, lengths: Floats, errors: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.where(errors < np.inf, errors / (self.rtol * lengths), np.inf)

    def _worth_a_table(
        self, space: Space, pairs: Pairs, rows: Ints, spans: Floats, may_pass: Mask, cell: Floats
    ) -> Ints:
        """All these rows, the shorter ones, or none: whichever saves most of the solver's work."""
        best, most, across = rows[:0], 0.0, self.sides / cell
        while len(rows) and across.max() < _FINEST:
            own = pairs.take(rows)
            sides = np.ptp(_window(space, _ends(own), self.scales, _FINE_MARGIN), axis=0)
            nodes = np.prod(sides / cell)
            reaches = np.maximum.reduceat(spans[rows], by_source(own.first)[1][:-1])
            fields = _fields(len(reaches))
            # A register's fields cover the ground between its sources too.
            spread = (WIDE_LANES / len(reaches)) ** (1 / space.dim) * (fields < len(reaches))
            settled = np.minimum(across.prod() * (2 * reaches + spread) ** space.dim, nodes)
            saving = self.pair_cost * ((2 * spans[rows]).clip(_SHORT_PAIR, 1) @ may_pass[rows])
            saving -= _BOTH_TABLES * (fields * settled.mean() + nodes * self.metric_cost)
            if saving > most and nodes <= _MOST_NODES and sides.all():
                best, most = rows, saving
            rows = rows[spans[rows] < spans[rows].max() / 2]
        return best


def _fields(sources: int) -> float:
    """The cost of the fields from so many sources, as a multiple of one's."""
    return min(sources, max(ONE_AT_A_TIME, _IN_A_REGISTER * sources))


def _usual(values: Floats) -> float:
    """What most of them are within. They may be infinite."""
    return float(np.sort(np.append(values, 0))[round(_MOST_PAIRS * len(values))])


def _ends(pairs: Pairs) -> Floats:
    return pairs.points[np.flatnonzero(np.bincount(np.r_[pairs.first, pairs.second]))]


def _costs(space: Space) -> tuple[float, float]:
    """Roughly, those of one pair by the solver and of the metric at one node."""
    if not space.has_formula:
        return 5e5, 400
    density = space.program.kernel("density")
    pair = 150 * 30 ** (space.dim - 2) * (80 if density.has_arrays else 1)
    is_creased = space.program.structure.has_creased_arrays
    return pair * (100 if is_creased else 1), 4 + density.entries / 50


def _window(space: Space, points: Floats, scales: Floats, share: float) -> Floats:
    domain, lower, upper = space.domain, points.min(axis=0), points.max(axis=0)
    reach = share * ((upper - lower) * scales).max() / scales
    window = np.array([lower - reach, upper + reach]).clip(domain.lower, domain.upper)
    return np.where(domain.periods > 0, [domain.box[0], domain.box[0] + domain.periods], window)


def _hides_features(space: Space, window: Floats, cells: Floats) -> bool:
    """By interval bounds over blocks of cells, since a step's sweep grows with the width.

    Those bounds are too loose for a spline, whose grid says itself how fine its features are.
    """
    if not space.has_formula:
        return False
    counts = np.maximum(cells * _BLOCKS[space.dim] // cells.max(), 1).astype(np.int64)
    widths = (window[1] - window[0]) / counts
    centres = window[0] + widths * (np.indices(tuple(counts)).reshape(space.dim, -1).T + 0.5)
    cell = (window[1] - window[0]) / cells
    if (most := grid_features(space, centres, cell).max()) > 0:
        narrow, share = narrow_levels(space)[1], (cell / np.ptp(space.domain.box, axis=0)).min()
        return bool(most > _GRID_SWEEP or (_SWEEP * narrow[narrow > 0] < share).any())
    sweep = _SWEEP * float((cells / counts).max())
    return bool(hides_metric(space, centres, np.tile(widths, (len(centres), 1)), sweep)[0].any())

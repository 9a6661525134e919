"""Measure pairs on ever finer tables, for as long as that costs less than the solver.

A few sources try each table first, and their errors say how fine a table is best. The fields of
short pairs end near their sources, so those may get a table that costs too much for the rest.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._compile.machine import WIDE_LANES
from symmfd._geodesics.fields.costs import Costs
from symmfd._geodesics.fields.errors import lengths_and_errors
from symmfd._geodesics.fields.table import MOST_NODES, Table
from symmfd._geodesics.search.detail import hides_metric
from symmfd._geodesics.solution import Pairs, by_source
from symmfd._geometry.features import grid_features, narrow_levels
from symmfd._geometry.space import Space

#: From this tolerance up, the pairs of a call may share work.
LEAST_RTOL = 1e-3
# A table that errs by more than this hardly resolves the metric, so its error estimate is less
# sure. A looser tolerance is therefore replaced by its geometric mean with this.
_RESOLVED = 1e-2

# By dimension: the fewest cells along an axis.
_FEWEST_CELLS = {2: 64, 3: 24}
# How far each box reaches past the points, as a share of their box.
_FINE_MARGIN, _COARSE_MARGIN = 0.2, 0.4
# The features of the formula are looked for in blocks, so many to an axis.
_BLOCKS = {2: 16, 3: 6}
# A nonlinear step may sweep so many of its widths across two cells, corner to corner.
_SWEEP = 2.5
# One cell may span this share of the narrowest feature of a grid.
_GRID_SWEEP = 0.6
# If a pair would cost the solver more than this, which is some seconds, a table's length stands
# even where it misses the tolerance.
_BUDGET = 1e7
# The longest ratio of a table's sides.
_MOST_OBLONG = 16
# No cell is narrower than one in so many of the first box.
_FINEST = 2**16
# The candidates for how many times finer the next table is. Errors are hard to foresee, so one step
# is at most `_MOST_GROWTH`. A table is not remade for less than `_LEAST_GROWTH`.
_GROWTHS, _LEAST_GROWTH, _MOST_GROWTH = np.geomspace(1, 16, 33), 1.25, 4.0
# A task is large enough to settle about this many nodes, and to cost this many times its first
# table.
_NODES_AT_ONCE, _TABLES_AT_ONCE = 2**21, 16


@dataclass(frozen=True)
class Fields:
    """What the tasks of one call share. Each makes its own tables."""

    rtol: float
    #: The usual length of a unit step along each axis; the sides of the call's box, and of a
    #: cell that hides no feature.
    scales: Floats
    sides: Floats
    cell: Floats
    costs: Costs

    @classmethod
    def of(
        cls, space: Space, points: Floats, sources: int, pairs: int, rtol: float
    ) -> Fields | None:
        """The plan for one call, or None if the solver alone costs less than the coarsest table."""
        costs, fewest = Costs.of(space), _FEWEST_CELLS[space.dim]
        if pairs * costs.pair < fewest**space.dim:
            return None
        scales = np.median(space.scales(points[:: len(points) // 64 + 1]), axis=0)
        if not ((scales > 0) & (scales < np.inf)).all():
            return None
        box = _bounding_box(space, points, scales, _FINE_MARGIN)
        if not ((widths := box[1] - box[0]) > 0).all():
            return None
        sides = np.maximum(widths * scales, (widths * scales).max() / _MOST_OBLONG)
        cells = fewest * sides / np.exp(np.log(sides).mean())
        while cells.prod() <= MOST_NODES and _hides_features(space, box, cells):
            # The solver's work grows with the features along a path, and with the local minima
            # round them.
            cells, costs = 2**0.25 * cells, replace(costs, pair=2**0.75 * costs.pair)
        if cells.prod() > min(MOST_NODES, pairs * costs.pair / costs.of_a_node(sources)):
            return None
        return cls(min(rtol, (rtol * _RESOLVED) ** 0.5), scales, widths, widths / cells, costs)

    @property
    def sources_at_once(self) -> int:
        nodes = np.prod(self.sides / self.cell)
        return 1 + int(max(_NODES_AT_ONCE / nodes / 2, _TABLES_AT_ONCE * self.costs.metric))

    @property
    def exceeds_solver_budget(self) -> bool:
        """Whether the solver is too slow to use for the pairs that miss the tolerance."""
        return self.costs.pair > _BUDGET

    def improved(self, space: Space, pairs: Pairs) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Yield, for each table in turn, some rows with their lengths and errors.

        The pairs must be grouped by their first point.
        """
        # Each pair's error over `rtol`, as foreseen for the next table. It is 0 before the first.
        rows, cell, excesses = np.arange(len(pairs)), self.cell, np.zeros(len(pairs))
        while len(chosen := self._worth_a_table(space, pairs, rows, excesses <= 1, cell)):
            own, rest = pairs.take(chosen), np.setdiff1d(rows, chosen, assume_unique=True)
            fine = self._table(space, own, _FINE_MARGIN, cell)
            coarse = self._table(space, own, _COARSE_MARGIN, 2 * cell, fine.box)
            growth = 1.0
            if not excesses.any() and len(pilots := _pilots(own)):
                foreseen = self._excesses(*lengths_and_errors(fine, coarse, own.take(pilots)))
                growth = self._growth(space, own, cell, pilots, foreseen)
            if growth < _LEAST_GROWTH:
                lengths, errors = lengths_and_errors(fine, coarse, own)
                yield chosen, lengths, errors
                excesses[chosen] = self._excesses(lengths, errors)
                chosen = chosen[excesses[chosen] > 1]
                missed, every = pairs.take(chosen), np.arange(len(chosen))
                growth = self._growth(space, missed, cell, every, excesses[chosen])
            growth = max(growth, _LEAST_GROWTH)
            rows, cell, excesses = np.sort(np.r_[chosen, rest]), cell / growth, excesses / growth**2

    def _growth(
        self, space: Space, pairs: Pairs, cell: Floats, known: Ints, excesses: Floats
    ) -> float:
        """How many times finer a table costs least, with the solver for the pairs that it misses.

        That is judged by the `excesses` of the `known` rows, which fall as the square of the cell.
        """
        if not len(pairs):
            return _MOST_GROWTH
        solving = self.costs.by_the_solver(self._spans(space, pairs)[known])
        missed = solving @ (excesses[:, None] > _GROWTHS**2) * len(pairs) / len(solving)
        best = np.argmin(self._table_costs(space, pairs, cell, _GROWTHS) + missed)
        return min(float(_GROWTHS[best]), _MOST_GROWTH)

    def _table(
        self, space: Space, pairs: Pairs, margin: float, cell: Floats, inner: Floats | None = None
    ) -> Table:
        box = _bounding_box(space, _ends(pairs), self.scales, margin)
        cells = np.ceil(np.ptp(box, axis=0) / cell).clip(4)
        return Table(space, box, cells.astype(np.int64), self.rtol, inner)

    def _excesses(self, lengths: Floats, errors: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.where(errors < np.inf, errors / (self.rtol * lengths), np.inf)

    def _worth_a_table(
        self, space: Space, pairs: Pairs, rows: Ints, may_pass: Mask, cell: Floats
    ) -> Ints:
        """All these rows, the shorter ones, or none: whichever saves most of the solver's work."""
        best, most, spans = rows[:0], 0.0, self._spans(space, pairs)
        rows = rows[spans[rows] > 0]
        while len(rows) and (self.sides / cell).max() < _FINEST:
            saving = float(self.costs.by_the_solver(spans[rows]) @ may_pass[rows])
            saving -= self._table_costs(space, pairs.take(rows), cell, np.ones(1))[0]
            if saving > most:
                best, most = rows, saving
            rows = rows[spans[rows] < spans[rows].max() / 2]
        return best

    def _spans(self, space: Space, pairs: Pairs) -> Floats:
        """The share of the call's box that each pair spans."""
        return np.asarray(
            np.abs(space.domain.difference(pairs.a, pairs.b) / self.sides).max(axis=1)
        )

    def _table_costs(self, space: Space, pairs: Pairs, cell: Floats, growths: Floats) -> Floats:
        apart = np.abs(space.domain.difference(pairs.a, pairs.b) / cell).max(axis=1)
        sides = np.ptp(_bounding_box(space, _ends(pairs), self.scales, _FINE_MARGIN), axis=0) / cell
        return self.costs.by_tables(pairs.first, apart, sides, growths)


def _pilots(pairs: Pairs) -> Ints:
    """The rows of a few sources that try a table first, or none if there are few sources."""
    sources = by_source(pairs.first)[0]
    chosen = sources[:: -(-len(sources) // WIDE_LANES)]
    return np.flatnonzero(np.isin(pairs.first, chosen) & (len(sources) > 2 * WIDE_LANES))


def _ends(pairs: Pairs) -> Floats:
    return pairs.points[np.flatnonzero(np.bincount(np.r_[pairs.first, pairs.second]))]


def _bounding_box(space: Space, points: Floats, scales: Floats, share: float) -> Floats:
    domain, lower, upper = space.domain, points.min(axis=0), points.max(axis=0)
    reach = share * ((upper - lower) * scales).max() / scales
    box = np.array([lower - reach, upper + reach]).clip(domain.lower, domain.upper)
    return np.where(domain.periods > 0, [domain.box[0], domain.box[0] + domain.periods], box)


def _hides_features(space: Space, box: Floats, cells: Floats) -> bool:
    """Whether a table with so many cells could miss a feature of the metric.

    Interval bounds over blocks of cells tell that. They are too loose for a spline, so there the
    spacing of its grid decides.
    """
    if not space.has_formula:
        return False
    counts = np.maximum(cells * _BLOCKS[space.dim] // cells.max(), 1).astype(np.int64)
    widths = (box[1] - box[0]) / counts
    centres = box[0] + widths * (np.indices(tuple(counts)).reshape(space.dim, -1).T + 0.5)
    cell = (box[1] - box[0]) / cells
    if (most := grid_features(space, centres, cell).max()) > 0:
        narrow, share = narrow_levels(space)[1], (cell / np.ptp(space.domain.box, axis=0)).min()
        return bool(most > _GRID_SWEEP or (_SWEEP * narrow[narrow > 0] < share).any())
    sweep = _SWEEP * float((cells / counts).max())
    return bool(hides_metric(space, centres, np.tile(widths, (len(centres), 1)), sweep)[0].any())

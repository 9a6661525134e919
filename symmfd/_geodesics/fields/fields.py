"""Choose tables for the points of one call, and give each length an error from two resolutions.

The coarser table has cells twice as wide, and a wider window. So the gap between their lengths
shows the error of the table, that of the marching, and a way round the outside of the finer window.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.fields.table import Table
from symmfd._geodesics.search.detail import hides_metric
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.features import narrow_levels
from symmfd._geometry.space import Space

#: From this tolerance up, the pairs of a call may share work.
LEAST_RTOL = 1e-3

# By dimension: the fewest cells along an axis. A node takes about 100 bytes.
_FEWEST_CELLS, _MOST_NODES = {2: 64, 3: 24}, 3_000_000
# How far each window reaches past the points, as a share of their box.
_FINE_MARGIN, _COARSE_MARGIN = 0.1, 0.4
# The features of the formula are looked for in blocks, so many to an axis.
_BLOCKS = {2: 16, 3: 6}
# A nonlinear step may sweep so many of its widths across two cells, corner to corner.
_SWEEP = 2.5
# One cell may span this share of the narrowest feature of a grid.
_GRID_SWEEP = 0.6
# A pair of fewer coarse cells lies among the seeds of its source, where both tables err alike.
_TOO_CLOSE = 1.0
# A pair that costs the solver more than the first may repay a table of its own. One that costs more
# than the second, some seconds, is not given to the solver if the tables have any length for it.
_WORTH_A_TABLE, _BUDGET = 1e6, 1e7
# The cost of a short pair, as a share of the usual; and the longest ratio of a table's sides.
_SHORT_PAIR, _MOST_OBLONG = 0.1, 16
_PILOT_SOURCES, _PILOT_TARGETS, _SHORTEST = 6, 256, 0.12
# The gap between two tables can vanish by chance. So it counts as no less than a share of the gaps
# at other targets, which lie a share of the way off; nor than a quantile of the pilot's.
_OF_OTHERS, _AROUND, _TYPICAL, _TYPICAL_IF_SHORT = 0.85, 0.12, 0.55, 0.8
# Richardson's extrapolation adds a third of the gap at second order, and all of it at first order,
# as on a rough metric. The error, as a multiple of the gap, covers both.
_EXTRAPOLATION, _SAFETY = 0.35, 1.25
# The first steps from a source are of first order, and can err alike in both tables. This share of
# the metric's change across them covers that.
_AT_THE_SOURCE = 0.3


@dataclass(frozen=True)
class Fields:
    fine: Table
    coarse: Table
    #: The least error of a length: as a share of it, and outright.
    floors: tuple[float, float] = 0.0, 0.0
    #: Of one pair by the solver, as a number of settled nodes.
    pair_cost: float = 0.0

    def lengths(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """With their errors, which are infinite where the tables cannot tell."""
        around = self.fine.with_others_around(pairs, _AROUND)
        fine, coarse = (
            table.lengths(around).reshape(len(pairs), -1) for table in (self.fine, self.coarse)
        )
        with np.errstate(invalid="ignore"):
            gaps = fine - coarse
            lengths = fine[:, 0] + _EXTRAPOLATION * gaps[:, 0]
            errors = np.maximum(
                np.abs(gaps[:, 0]), _OF_OTHERS * np.fmax.reduce(np.abs(gaps), axis=1)
            )
            errors = np.maximum(
                _SAFETY * errors, np.maximum(self.floors[0] * lengths, self.floors[1])
            )
            errors = np.maximum(errors, _AT_THE_SOURCE * self.fine.change_round_sources(pairs))
        is_known = np.isfinite(errors) & (self.coarse.cells_apart(pairs) > _TOO_CLOSE)
        return lengths, np.where(is_known, errors, np.inf)

    def zoom(
        self, space: Space, pairs: Pairs, lengths: Floats, errors: Floats, rtol: float
    ) -> None:
        """Improve the short pairs that miss `rtol`, on a finer table round each source."""
        rows = np.flatnonzero(~(errors <= rtol * lengths) & (self.pair_cost > _WORTH_A_TABLE))
        rows = rows[self.fine.cells_apart(pairs.take(rows)) < _FEWEST_CELLS[space.dim]]
        for source in np.unique(pairs.first[rows]):
            own = rows[pairs.first[rows] == source]
            points = np.vstack([pairs.points[source], pairs.b[own]])
            near = Pairs(points, np.zeros_like(own), 1 + np.arange(len(own)))
            if fields := fields_for(space, near, 1, len(own), rtol, self.pair_cost):
                lengths[own], errors[own] = fields.lengths(near)

    @property
    def has_the_last_word(self) -> bool:
        """Whether a pair is past the solver's budget, so an imprecise length stands."""
        return self.pair_cost > _BUDGET


def fields_for(
    space: Space, pilot: Pairs, sources: int, pairs: int, rtol: float, pair_cost: float = 0.0
) -> Fields | None:
    """The tables with which all the pairs cost least, or None if the solver alone costs less.

    `pilot` has some of the pairs, and all the points. The tables are refined for as long as the
    pairs that they would leave to the solver cost more than that. Costs are in settled nodes.
    """
    usual, metric_cost = _costs(space)
    if pairs * max(usual, pair_cost) < _FEWEST_CELLS[space.dim] ** space.dim:
        return None
    scales = np.median(space.scales(pilot.points[:: len(pilot.points) // 64 + 1]), axis=0)
    if not ((scales > 0) & (scales < np.inf)).all():
        return None
    windows = [_window(space, pilot.points, scales, m) for m in (_FINE_MARGIN, _COARSE_MARGIN)]
    widths = [window[1] - window[0] for window in windows]
    if not (widths[0] > 0).all():
        return None
    sides = np.maximum(widths[0] * scales, (widths[0] * scales).max() / _MOST_OBLONG)
    cells = _FEWEST_CELLS[space.dim] * sides / np.exp(np.log(sides).mean())
    while cells.prod() <= _MOST_NODES and _hides_features(space, windows[0], cells):
        # The solver's work grows with the features along a path, and with the rivals round them.
        cells, usual = 2**0.25 * cells, 2**0.75 * usual
    pair_cost = max(usual, pair_cost)
    best, least = None, pairs * pair_cost
    while cells.prod() <= _MOST_NODES:
        if (marching := 2 * cells.prod() * (sources + metric_cost)) >= least:
            break
        counts = np.ceil([cells, cells * widths[1] / widths[0] / 2]).astype(np.int64)
        fine, coarse = (Table(space, *own) for own in zip(windows, counts, strict=True))
        fields, missed = _calibrated(Fields(fine, coarse, pair_cost=pair_cost), pilot, rtol)
        # A few misses are the short pairs, which cost less.
        solving = missed * pairs * pair_cost * max(missed, _SHORT_PAIR)
        if marching + solving < least:
            best, least = fields, marching + solving
        if best is not None and solving < 2 * marching:
            break
        may_double = solving > 16 * marching and (2 * cells).prod() <= _MOST_NODES
        cells = cells * (2 if may_double else 2 ** (1 / space.dim))
    return best


def _calibrated(fields: Fields, pilot: Pairs, rtol: float) -> tuple[Fields, float]:
    """With the floors that the pilot shows; and the share of its pairs that then miss `rtol`."""
    lengths, errors = (own[pilot.first != pilot.second] for own in fields.lengths(pilot))
    if not (is_known := errors < np.inf).any():
        return replace(fields, floors=(np.inf, np.inf)), 1.0
    shares = errors[is_known] / lengths[is_known]
    # A short pair errs by no less than the pilot's shortest do, whatever its length.
    short = errors[is_known & (lengths <= np.quantile(lengths[is_known], _SHORTEST))]
    floors = float(np.quantile(shares, _TYPICAL)), float(np.quantile(short, _TYPICAL_IF_SHORT))
    is_met = (np.maximum(errors, floors[1]) <= rtol * lengths) & is_known & (floors[0] <= rtol)
    return replace(fields, floors=floors), 1 - float(is_met.mean())


def pilot_of(points: Floats, sources: np.ndarray, targets: np.ndarray) -> Pairs:
    """A few of the sources, each with some of the targets."""
    sources, targets = (
        rows[np.unique(np.linspace(0, len(rows) - 1, most).astype(np.int64))]
        for rows, most in (
            (sources, min(_PILOT_SOURCES, 1 + len(sources) // 8)),
            (targets, _PILOT_TARGETS),
        )
    )
    return Pairs(points, sources.repeat(len(targets)), np.tile(targets, len(sources)))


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
    steps = np.tile(np.diag(widths * counts / cells), (len(centres), 1))
    crossed = space.program.kernel("grid_sweep")(centres.repeat(space.dim, axis=0), steps)
    if (most := np.nan_to_num(crossed).max()) > 0:
        narrow, cell = (
            narrow_levels(space)[1],
            widths * counts / cells / np.ptp(space.domain.box, axis=0),
        )
        return bool(most > _GRID_SWEEP or (_SWEEP * narrow[narrow > 0] < cell.min()).any())
    sweep = _SWEEP * float((cells / counts).max())
    return bool(hides_metric(space, centres, np.tile(widths, (len(centres), 1)), sweep)[0].any())

"""Choose tables for the points of one call, and give each length an error from two resolutions.

The coarser table has cells twice as wide, and a wider window. So the gap between their lengths shows
the error of the table, that of the marching, and a way round the outside of the finer window.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.fields.table import Table
from symmfd._geodesics.search.detail import hides_metric
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.space import Space

#: From this tolerance up, the pairs of a call may share work.
LEAST_RTOL = 1e-3

# By dimension: the fewest cells along an axis. A node takes about 100 bytes.
_FEWEST_CELLS, _MOST_NODES = {2: 64, 3: 24}, 3_000_000
# How far each window reaches past the points, as a share of their box.
_FINE_MARGIN, _COARSE_MARGIN = 0.1, 0.4
# The features of the formula are looked for in blocks, so many to an axis.
_BLOCKS = {2: 16, 3: 6}
# A nonlinear step may sweep so many of its widths across one cell.
_SWEEP = 2.0
# A pair of fewer coarse cells lies among the seeds of its source, where both tables err alike.
_TOO_CLOSE = 1.0
_PILOT_SOURCES, _PILOT_TARGETS = 6, 256
# The gap between two tables can vanish by chance, so it counts as this quantile of the pilot's.
_TYPICAL = 0.75


@dataclass(frozen=True)
class Costs:
    """Rough costs, as numbers of settled nodes: of one pair by the solver, and of one metric."""

    pair: float
    metric: float


@dataclass(frozen=True)
class Fields:
    fine: Table
    coarse: Table
    #: The least error of a length, as a share of it.
    floor: float = 0.0

    def lengths(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """With their errors, which are infinite where the tables cannot tell."""
        fine, coarse = self.fine.lengths(pairs), self.coarse.lengths(pairs)
        with np.errstate(invalid="ignore"):
            errors = np.maximum(np.abs(fine - coarse), self.floor * fine)
        is_known = np.isfinite(errors) & (self.coarse.cells_apart(pairs) > _TOO_CLOSE)
        return fine, np.where(is_known, errors, np.inf)


def fields_for(space: Space, pilot: Pairs, sources: int, pairs: int, rtol: float) -> Fields | None:
    """The tables with which all the pairs cost least, or None if the solver alone costs less.

    `pilot` has some of the pairs, and all the points. The tables are refined for as long as the
    pairs that they would leave to the solver cost more than that.
    """
    windows = [_window(space, pilot.points, share) for share in (_FINE_MARGIN, _COARSE_MARGIN)]
    costs, widths = _costs(space), [window[1] - window[0] for window in windows]
    if pairs * costs.pair < _FEWEST_CELLS[space.dim] ** space.dim or not (widths[0] > 0).all():
        return None
    scales = np.nan_to_num(space.scales(pilot.points[:: len(pilot.points) // 64 + 1]), posinf=0)
    if not ((sides := widths[0] * np.median(scales, axis=0)) > 0).all():
        return None
    sides = np.maximum(sides, sides.max() / 16)
    cells = _FEWEST_CELLS[space.dim] * sides / np.exp(np.log(sides).mean())
    while cells.prod() <= _MOST_NODES and _hides_features(space, windows[0], cells):
        # A path costs the solver in proportion to the features that it passes, and their rivals.
        cells, costs = 2**0.5 * cells, replace(costs, pair=2 * costs.pair)
    best, least = None, pairs * costs.pair
    while (
        own := 2 * cells.prod() * (sources + costs.metric)
    ) < least and cells.prod() <= _MOST_NODES:
        counts = np.ceil(cells), np.ceil(cells * widths[1] / widths[0] / 2)
        fields = Fields(
            *(Table(space, w, n.astype(np.int64)) for w, n in zip(windows, counts, strict=True))
        )
        lengths, errors = fields.lengths(pilot)
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(errors / lengths, nan=np.inf, posinf=np.inf)[
                pilot.first != pilot.second
            ]
        known = shares[shares < np.inf]
        floor = float(np.quantile(known, _TYPICAL)) if len(known) else np.inf
        missed = 1.0 if floor > rtol else float((shares > rtol).mean())
        if (total := own + missed * pairs * costs.pair) < least:
            best, least = replace(fields, floor=floor), total
        # Errors fall about as the cell to the power 1.5.
        cells = cells * float(np.clip((3 * floor / rtol) ** (2 / 3), 2 ** (1 / space.dim), 2))
        if best is not None and missed * pairs * costs.pair < own:
            break
    return best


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


def _costs(space: Space) -> Costs:
    if not space.has_formula:
        return Costs(1e6, 2000)
    density = space.program.kernel("density")
    pair = 150 * 30 ** (space.dim - 2) * (40 if density.has_arrays else 1)
    return Costs(
        pair * (100 if space.program.structure.has_creased_arrays else 1), 4 + density.entries / 50
    )


def _window(space: Space, points: Floats, share: float) -> Floats:
    domain, lower, upper = space.domain, points.min(axis=0), points.max(axis=0)
    scales = np.nan_to_num(
        np.median(space.scales(points[:: len(points) // 64 + 1]), axis=0), posinf=0
    )
    with np.errstate(all="ignore"):
        reach = share * np.nan_to_num(((upper - lower) * scales).max() / scales, posinf=0)
    window = np.array([lower - reach, upper + reach]).clip(domain.lower, domain.upper)
    return np.where(domain.periods > 0, [domain.box[0], domain.box[0] + domain.periods], window)


def _hides_features(space: Space, window: Floats, cells: Floats) -> bool:
    """By interval bounds over blocks of cells, since a step's sweep grows with the width."""
    if not space.has_formula:
        return False
    counts = np.maximum(cells * _BLOCKS[space.dim] // cells.max(), 1).astype(np.int64)
    widths = (window[1] - window[0]) / counts
    centres = window[0] + widths * (np.indices(tuple(counts)).reshape(space.dim, -1).T + 0.5)
    sweep = _SWEEP * float((cells / counts).min())
    return bool(hides_metric(space, centres, np.tile(widths, (len(centres), 1)), sweep)[0].any())

"""Give each length from a field its error, by the gap between two tables.

The coarser table has cells twice as wide, and a wider window. So the gap between their lengths
shows the error of the table, that of the sweeping, and a way round the outside of the finer window.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.fields.table import Table
from symmfd._geodesics.solution import Pairs

# A pair of fewer coarse cells lies among the seeds of its source, where both tables err alike.
_TOO_CLOSE = 1.0
# The gap between two tables can vanish by chance. So it counts as no less than a share of the gaps
# at other targets, which lie a share of the way off.
_OF_OTHERS, _AROUND = 0.85, 0.12
# Nor than a quantile of all the pairs' relative errors, or one of the shortest pairs' errors.
_TYPICAL, _TYPICAL_IF_SHORT, _SHORTEST = 0.55, 0.8, 0.12
# Richardson's extrapolation adds a third of the gap at second order, and all of it at first order,
# as on a rough metric. The error, as a multiple of the gap, covers both.
_EXTRAPOLATION, _SAFETY = 0.35, 1.25
# The first steps from a source are of first order, and can err alike in both tables. This share of
# the metric's change across them covers that.
_AT_THE_SOURCE = 0.5
# Where two routes tie the field has a ridge, which both tables round off. This share of its second
# difference there covers that.
_AT_A_KINK = 0.7


def lengths_and_errors(fine: Table, coarse: Table, pairs: Pairs) -> tuple[Floats, Floats]:
    """The error is infinite where the tables cannot tell."""
    cells = np.c_[_AROUND * fine.cells_apart(pairs), np.ones(len(pairs))]
    rough = coarse.lengths_around(pairs, cells[:, :1], fine)
    found = fine.lengths_around(pairs, cells, fine)
    found, beside = np.split(found, [rough.shape[1]], axis=1)
    with np.errstate(invalid="ignore"):
        gaps = found - rough
        lengths, sizes = found[:, 0] + _EXTRAPOLATION * gaps[:, 0], np.abs(gaps)
        errors = _SAFETY * np.maximum(sizes[:, 0], _OF_OTHERS * np.fmax.reduce(sizes, axis=1))
        errors = np.maximum(errors, _AT_THE_SOURCE * fine.change_round_sources(pairs))
        kinks = 2 * found[:, :1] - beside.reshape(len(pairs), 2, -1).sum(axis=1)
        errors = np.fmax(errors, _AT_A_KINK * np.fmax.reduce(kinks, axis=1))
    is_known = np.isfinite(lengths + errors) & (coarse.cells_apart(pairs) > _TOO_CLOSE)
    if is_known.any():
        own, theirs = errors[is_known], lengths[is_known]
        short = np.quantile(own[theirs <= np.quantile(theirs, _SHORTEST)], _TYPICAL_IF_SHORT)
        errors = np.fmax(errors, np.fmax(np.quantile(own / theirs, _TYPICAL) * lengths, short))
    return lengths, np.where(is_known, errors, np.inf)

"""Estimate the error of each length from a table.

A traced path is an upper bound on the distance. The field, less its own error, is a lower bound,
and that error is estimated from the paths. A second table, with cells twice as wide over a wider
box, shows the error of the table itself, and any shorter way outside the first box.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.fields.table import Table
from symmfd._geodesics.fields.upwind import SEEDS
from symmfd._geodesics.solution import Pairs

# The field's relative error is this quantile of its differences from the longer half of the paths.
_OF_THE_FIELD = 0.95
# Richardson extrapolation would correct the field by a third of the gap between the tables. To keep
# a lower bound, the share is `_RAISING` where it raises the field, and `_LOWERING` where it lowers
# it.
_RAISING, _LOWERING = 0.15, 0.4
# If a path is shorter than its field, the field was poor. This share of the difference is then an
# error.
_IF_SHORTER = 0.6
# On a smooth metric a path's excess falls at second order, which makes it a third of the gap.
_IF_SMOOTH = 0.6
# Differences can vanish by chance. So the gap between the tables counts as at least this quantile
# of all the gaps, and an error as at least a share of that quantile of the paths' excesses.
_TYPICAL, _OF_THE_USUAL = 0.7, 0.5
# With fewer pairs than this, the quantiles also take in other targets round the given ones.
_FEWEST_PAIRS, _AROUND = 256, 0.15


def lengths_and_errors(fine: Table, coarse: Table, pairs: Pairs) -> tuple[Floats, Floats]:
    """The error is infinite where the tables cannot tell."""
    copies = -(-_FEWEST_PAIRS // len(pairs))
    pairs = _with_others_around(pairs, copies, fine) if copies > 1 else pairs
    (lengths, fields), (rough, rough_fields) = fine.measured(pairs), coarse.measured(pairs)
    # Among the seeds of its source a path is straight in both tables, so they err alike.
    is_known = np.isfinite(lengths + rough) & (coarse.cells_apart(pairs) > SEEDS)
    errors = np.full(len(pairs), np.inf)
    if is_known.any():
        known = np.array([lengths, fields, rough, rough_fields])[:, is_known]
        errors[is_known] = _errors(known, _IF_SMOOTH if fine.is_smooth else 1.0)
    return lengths[::copies], errors[::copies]


def _errors(measured: Floats, of_the_gap: float) -> Floats:
    lengths, fields, rough, rough_fields = measured
    of_the_field = np.abs(1 - fields / lengths)[lengths >= np.median(lengths)]
    rises = fields - rough_fields
    excesses = lengths - fields - np.minimum(_RAISING * rises, _LOWERING * rises)
    gaps = np.maximum(lengths - rough, of_the_gap * (rough - lengths))
    bounds = [
        np.quantile(of_the_field, _OF_THE_FIELD) * lengths + excesses.clip(0),
        (-_IF_SHORTER * excesses).clip(_OF_THE_USUAL * np.quantile(np.abs(excesses), _TYPICAL)),
        gaps.clip(np.quantile(gaps / lengths, _TYPICAL) * lengths),
    ]
    return np.asarray(np.max(bounds, axis=0))


def _with_others_around(pairs: Pairs, copies: int, table: Table) -> Pairs:
    """Each pair, and after it copies whose targets are moved at random."""
    moves = np.random.default_rng(0).uniform(-1, 1, (len(pairs), copies, pairs.a.shape[1]))
    moves *= _AROUND * table.cells_apart(pairs)[:, None, None] * table.cell
    targets = (pairs.b[:, None] + moves).clip(*table.box)
    targets[:, 0] = pairs.b
    points = np.vstack([pairs.points, *targets])
    return Pairs(points, pairs.first.repeat(copies), np.arange(len(pairs.points), len(points)))

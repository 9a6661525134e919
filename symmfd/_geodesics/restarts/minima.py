"""Tell which refined candidates led to local minima that their pairs had not met before."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Ints, Mask
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.loops.pool_signature import BEATEN, CONVERGED, STALLED
from symmfd._geodesics.refinement.pool import Outcome
from symmfd._geodesics.refinement.tolerances import ERRORS_TO_LOSE, SAME_LENGTH
from symmfd._geometry.paths import ranks


class Minima:
    """The local minima that each pair has met.

    Two are the same if their lengths agree within their errors.
    """

    def __init__(self, pairs: int) -> None:
        self._met = np.empty((pairs, 0, 2))

    def add(self, before: Incumbents, outcome: Outcome, pairs: Ints) -> Mask:
        """Record the outcome's candidates, which belong to `pairs`. Returns which are new.

        A candidate that equals the incumbent, before or after, is not new.
        """
        is_new = np.isin(outcome.ending, (CONVERGED, STALLED, BEATEN)) & (outcome.least > 0)
        is_new &= outcome.length < np.inf
        rows = np.flatnonzero(is_new)[np.argsort(pairs[is_new], kind="stable")]
        pairs, lengths = pairs[rows], outcome.length[rows]
        errors = np.abs(lengths - outcome.least[rows]) / ERRORS_TO_LOSE + SAME_LENGTH * lengths
        counts = np.bincount(pairs, minlength=len(before))
        places = self._met.shape[1] + 2 + ranks(counts)
        added = np.full((len(before), 2 + counts.max(), 2), np.nan)
        added[:, 0], added[:, 1] = (
            np.c_[best.length, best.error] for best in (before, outcome.best)
        )
        met = np.concatenate([self._met, added], axis=1)
        met[pairs, places] = np.c_[lengths, errors]
        is_same = np.abs(met[pairs, :, 0] - lengths[:, None]) <= met[pairs, :, 1] + errors[:, None]
        is_old = (is_same & (np.arange(met.shape[1]) < places[:, None])).any(axis=1)
        met[pairs[is_old], places[is_old]], is_new[rows[is_old]] = np.nan, False
        self._met = met
        return is_new

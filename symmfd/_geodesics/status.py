"""The one place where the general solver sets each pair's error and status."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.tolerances import BOUNDARY_TOLERANCE
from symmfd._geodesics.solution import ROUNDING, Pairs, Status
from symmfd._geometry.space import Space

# Beyond this share of the length, an error estimate is itself no longer to be trusted.
_USELESS = 1e-2


@dataclass(frozen=True)
class Searched:
    """Each pair's best path, and how its search ended."""

    best: Incumbents
    #: The search was not made, or did not meet its stopping rule.
    is_unsearched: Mask
    #: A roadmap shows no way between the two ends.
    has_no_route: Mask

    @classmethod
    def before(cls, best: Incumbents, is_unsearched: Mask) -> Searched:
        return cls(best, is_unsearched, np.zeros(len(best), bool))

    @classmethod
    def complete(cls, best: Incumbents) -> Searched:
        return cls.before(best, np.zeros(len(best), bool))

    def updated(self, rows: Ints, new: Searched) -> Searched:
        """With the paths of `new`, and with its flags in these rows."""
        is_unsearched, has_no_route = self.is_unsearched.copy(), self.has_no_route.copy()
        is_unsearched[rows], has_no_route[rows] = new.is_unsearched[rows], new.has_no_route[rows]
        return Searched(new.best, is_unsearched, has_no_route)


def verdict(space: Space, pairs: Pairs, found: Searched, rtol: float) -> tuple[Floats, Ints]:
    """The errors and statuses. An error also covers the pair's unconverged candidates."""
    best = found.best
    error = np.fmax(best.error, best.length - best.lower_bound)
    allowed = np.where(best.on_boundary, max(rtol, BOUNDARY_TOLERANCE), rtol) * best.length
    status = np.where(error <= allowed, Status.OK, Status.IMPRECISE)
    is_usable = (best.error <= max(_USELESS, rtol) * best.length) & np.isfinite(best.length)
    status[~is_usable] = Status.FAILED
    if len(rows := np.flatnonzero((status > 0) & (best.length < np.inf))):
        # Two names for one point, such as a pole at two longitudes, are only rounding apart.
        sizes = np.abs(pairs.a[rows]) + np.abs(pairs.b[rows])
        rounding = ROUNDING * (space.scales(pairs.a[rows]) * sizes).sum(axis=1)
        status[rows[error[rows] <= rounding]] = Status.OK
    status = np.maximum(status, np.where(found.is_unsearched, Status.UNSEARCHED, Status.OK))
    status[found.has_no_route & np.isinf(best.length) & space.domain.constrained] = Status.NO_PATH
    return error, status

"""The one place where the general solver sets each pair's error and status."""

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.tolerances import BOUNDARY_TOLERANCE
from symmfd._geodesics.solution import ROUNDING, Pairs, Status
from symmfd._geometry.space import Space

# Beyond this share of the length, an error estimate is itself no longer to be trusted.
_USELESS = 1e-2


def verdict(
    space: Space,
    pairs: Pairs,
    best: Incumbents,
    rtol: float,
    is_unsearched: Mask,
    has_no_route: Mask,
) -> tuple[Floats, Ints]:
    """The error reaches down to any candidate that was given up unbeaten."""
    error = np.maximum(best.error, np.nan_to_num(best.length - best.lower_bound, neginf=0))
    allowed = np.where(best.on_boundary, max(rtol, BOUNDARY_TOLERANCE), rtol) * best.length
    status = np.where(error <= allowed, Status.OK, Status.IMPRECISE)
    status[~(best.error <= max(_USELESS, rtol) * best.length) | np.isinf(best.length)] = (
        Status.FAILED
    )
    if len(rows := np.flatnonzero((status > 0) & (best.length < np.inf))):
        # Two names for one point, such as a pole at two longitudes, are only rounding apart.
        sizes = np.abs(pairs.a[rows]) + np.abs(pairs.b[rows])
        rounding = ROUNDING * (space.scales(pairs.a[rows]) * sizes).sum(axis=1)
        status[rows[error[rows] <= rounding]] = Status.OK
    status = np.maximum(status, np.where(is_unsearched, Status.UNSEARCHED, Status.OK))
    status[has_no_route & np.isinf(best.length) & space.domain.constrained] = Status.NO_PATH
    return error, status

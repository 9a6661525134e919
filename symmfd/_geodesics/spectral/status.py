"""The error and the status that the general solver reports for each pair."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.solution import ROUNDING, Pairs, Status
from symmfd._geodesics.spectral.barrier import BOUNDARY_TOLERANCE
from symmfd._geodesics.spectral.candidates import Incumbents
from symmfd._geometry.space import Space

# Beyond this share of the length, an error estimate is itself no longer to be trusted.
_USELESS = 1e-2


def judged(space: Space, pairs: Pairs, best: Incumbents, rtol: float) -> tuple[Floats, Ints]:
    """The error reaches down to any candidate that was given up unbeaten."""
    error = np.maximum(best.error, np.nan_to_num(best.length - best.doubt, neginf=0))
    allowed = np.where(best.on_boundary, max(rtol, BOUNDARY_TOLERANCE), rtol) * best.length
    status = np.where(error <= allowed, Status.OK, Status.IMPRECISE)
    status[~(error <= _USELESS * best.length) | np.isinf(best.length)] = Status.FAILED
    if len(rows := np.flatnonzero(status)):
        # Two names for one point, such as a pole at two longitudes, are only rounding apart.
        sizes = np.abs(pairs.a[rows]) + np.abs(pairs.b[rows])
        rounding = ROUNDING * (space.scales(pairs.a[rows]) * sizes).sum(axis=1)
        status[rows[error[rows] <= rounding]] = Status.OK
    return error, status

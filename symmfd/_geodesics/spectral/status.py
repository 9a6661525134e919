"""The error and the status that the general solver reports for each pair."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.solution import ROUNDING, Pairs, Status
from symmfd._geodesics.spectral.barrier import BOUNDARY_TOLERANCE
from symmfd._geodesics.spectral.candidates import Incumbents
from symmfd._geometry.space import Space

_UNIT_SLOPE = 1e-3
_BEFORE_THE_FIRST_NODE = 0.02
# Beyond this share of the length, an error estimate is itself no longer to be trusted.
_USELESS = 1e-2


def judged(space: Space, pairs: Pairs, best: Incumbents, rtol: float) -> tuple[Floats, Ints]:
    """The error reaches down to any candidate that was given up unbeaten."""
    error = np.maximum(best.error, np.nan_to_num(best.length - best.doubt, neginf=0))
    if space.program.outline.has_creases:
        error += _hidden_at_the_ends(space, pairs, best)
    allowed = np.where(best.on_boundary, max(rtol, BOUNDARY_TOLERANCE), rtol) * best.length
    status = np.where(error <= allowed, Status.OK, Status.IMPRECISE)
    status[~(error <= _USELESS * best.length) | np.isinf(best.length)] = Status.FAILED
    if len(rows := np.flatnonzero(status)):
        # Two names for one point, such as a pole at two longitudes, are only rounding apart.
        sizes = np.abs(pairs.a[rows]) + np.abs(pairs.b[rows])
        rounding = ROUNDING * (space.scales(pairs.a[rows]) * sizes).sum(axis=1)
        status[rows[error[rows] <= rounding]] = Status.OK
    return error, status


def _hidden_at_the_ends(space: Space, pairs: Pairs, best: Incumbents) -> Floats:
    """No node sees a jump in the metric just beside an end. The gradient there shows it, by not
    having unit length.
    """
    rows = np.flatnonzero(np.isfinite(best.length) & (best.length > 0))
    hidden = np.zeros(len(pairs))
    for side, ends in enumerate((pairs.a, pairs.b)):
        gradient = best.gradient[rows, side]
        excess = np.abs((gradient * space.raise_index(ends[rows], gradient)).sum(axis=1) - 1)
        hidden[rows] += np.where(excess > _UNIT_SLOPE, excess * _BEFORE_THE_FIRST_NODE, 0)
    return hidden * np.nan_to_num(best.length, posinf=0)

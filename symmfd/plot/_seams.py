"""Cut a curve where it leaves one period, so that it comes in again from the other side."""

from itertools import pairwise

import numpy as np

from symmfd._base.arrays import Floats

# In periods. A curve that runs along a seam stays on one side of it, whatever the rounding.
_SLACK = 1e-9


def shifts(points: Floats, starts: Floats, periods: Floats) -> Floats:
    """What to take from each point to bring it into [start, start + period]."""
    turns = (points - starts) / np.where(periods > 0, periods, np.inf)
    within = (turns >= -_SLACK) & (turns <= 1 + _SLACK)
    return np.asarray(np.where(within, 0, np.floor(turns + _SLACK)) * periods)


def cut_at_seams(curve: Floats, starts: Floats, periods: Floats) -> list[Floats]:
    """Return the pieces of a continuous polyline (n, k), each ending exactly on its seam."""
    for axis in np.flatnonzero(periods).tolist():
        curve = _with_crossings(curve, axis, starts[axis], periods[axis])
    moves = shifts((curve[:-1] + curve[1:]) / 2, starts, periods)
    breaks = np.flatnonzero((moves[1:] != moves[:-1]).any(axis=1)) + 1
    return [curve[i : j + 1] - moves[i] for i, j in pairwise([0, *breaks, len(moves)])]


def _with_crossings(curve: Floats, axis: int, start: float, period: float) -> Floats:
    turns = (curve[:, axis] - start) / period
    low, high = np.minimum(turns[:-1], turns[1:]), np.maximum(turns[:-1], turns[1:])
    first, last = np.ceil(low + _SLACK), np.floor(high - _SLACK)
    crossings = [
        step + (seam - turns[step]) / (turns[step + 1] - turns[step])
        for step in np.flatnonzero(first <= last)
        for seam in np.arange(first[step], last[step] + 1)
    ]
    steps = np.arange(len(curve))
    times = np.union1d(steps, crossings)
    return np.column_stack([np.interp(times, steps, column) for column in curve.T])

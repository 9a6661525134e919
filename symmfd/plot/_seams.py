"""Cut a curve where it leaves one period or crosses a gluing, so that it comes in elsewhere."""

from itertools import pairwise

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._manifold.manifold import Manifold, internals

# In periods. A curve that runs along a seam stays on one side of it, whatever the rounding.
_SLACK = 1e-9
# A step across a gluing is cut into this many, of which one is not drawn.
_PARTS = 32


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


def in_the_box(manifold: Manifold, points: Floats) -> Floats:
    """Under gluings, the copies in the sample box. A point on its rim stays on its own side."""
    inner = internals(manifold)
    if inner.geometry.gluings is None:
        return points
    lower, upper = inner.domain.box
    offsets = np.abs(points - (lower + upper) / 2) / (upper - lower)
    outside = (offsets[:, inner.domain.periods == 0] > 0.5 + _SLACK).any(axis=1)
    moved = points.copy()
    moved[outside] = inner.wrap(points[outside])
    return moved


def cut_at_gluings(manifold: Manifold, curve: Floats) -> list[Floats]:
    """Return the pieces of a continuous polyline of base points, each moved into the sample box."""
    if (gluings := internals(manifold).geometry.gluings) is None:
        return [curve]
    domain = internals(manifold).domain

    def moved_and_breaks(points: Floats) -> tuple[Floats, Ints]:
        moved = in_the_box(manifold, points)
        carried_on = gluings.onto(points[1:], points[1:], moved[:-1])[0]
        jumps = np.abs(domain.difference(carried_on, moved[1:])) / np.ptp(domain.box, axis=0)
        return moved, np.flatnonzero(jumps.max(axis=1) > np.sqrt(_SLACK))

    steps = np.arange(len(curve))
    times = np.union1d(steps, moved_and_breaks(curve)[1][:, None] + np.arange(_PARTS) / _PARTS)
    finer = np.column_stack([np.interp(times, steps, column) for column in curve.T])
    moved, breaks = moved_and_breaks(finer)
    # Whole periods were taken off too, which would tear a piece.
    moved[1:] = moved[0] + np.cumsum(domain.difference(moved[:-1], moved[1:]), axis=0)
    return [piece for piece in np.split(moved, breaks + 1) if len(piece) > 1]

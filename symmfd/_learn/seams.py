"""Where to cut a periodic coordinate open, so that a linear map can act on it.

L·b is not periodic in b unless L is made of whole numbers. So each point is first brought into
one period, [seam, seam + period), and the seam is put where it separates least.
"""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geometry.domain import Domain
from symmfd._geometry.space import Space
from symmfd._manifold.manifold import Manifold, internals

_GRID = 2.0**-32
# Data goes all round a circle if the gap at the seam is below `_NO_GAP` of a turn. It also does if
# the gap is below `_WIDEST_GAP`, and no wider than chance leaves between so many values.
_NO_GAP, _WIDEST_GAP = 1 / 20, 1 / 6
# A tear at a seam is harmless below this share of the data's longest extent.
_SMALLEST_TEAR = 0.02
# Under gluings: the points whose neighbours are looked at, and by what factor a pair must be
# farther in coordinates to lie across a seam, and farther than the rest after L to be torn.
_PROBED, _NEIGHBOURS, _FAR, _TORN = 200, 6, 3.0, 2.0


def snapped(points: Floats, periods: Floats) -> Floats:
    """Bring periodic coordinates into [0, period), rounded to a very fine grid.

    Adding a period changes a number's last bits, and a descent would amplify the change.
    """
    result = points.copy()
    for axis in np.flatnonzero(periods):
        turns = np.round(points[:, axis] / periods[axis] / _GRID) * _GRID
        result[:, axis] = turns % 1 * periods[axis]
    return result


def in_one_copy(manifold: Manifold, points: Floats) -> Floats:
    """Under gluings, the copy of each point in the sample box, whose sides are then the seams."""
    has_gluings = internals(manifold).geometry.gluings is not None
    return internals(manifold).wrap(points) if has_gluings else points


def in_one_period(points: Floats, domain: Domain) -> Floats:
    """Return points that no longer show which period they were given in."""
    rounded = snapped(points, domain.periods)
    return np.where(domain.contains(rounded)[:, None], rounded, domain.wrap(points))


def choose_seams(points: Floats, periods: Floats, close_pairs: Ints) -> Floats:
    """Return each coordinate's seam, or 0 where it has no period, for `snapped` points."""
    seams = np.zeros(len(periods))
    for axis in np.flatnonzero(periods):
        turn = _best_cut(points[:, axis] / periods[axis], close_pairs)
        # Of the equivalent periods, the one nearest the origin, which L leaves in place.
        seams[axis] = (turn if turn < 0.25 else turn - 1) * periods[axis]
    return seams


def _best_cut(turns: Floats, close_pairs: Ints) -> float:
    """Return the middle of the gap that is widest for the number of pairs it would part."""
    stops, stop_of = np.unique(turns, return_inverse=True)
    widths = np.diff(stops, append=stops[0] + 1)
    low, high = np.sort(stop_of[close_pairs], axis=1).T
    round_the_back = stops[high] - stops[low] > 0.5
    sign = np.where(round_the_back, -1.0, 1.0)
    changes = np.bincount(low, sign, len(stops)) - np.bincount(high, sign, len(stops))
    parted = round_the_back.sum() + np.cumsum(changes)
    best = np.argmax(widths / (1 + parted))
    return float(stops[best] + widths[best] / 2) % 1


def cut_open(points: Floats, periods: Floats, seams: Floats) -> Floats:
    """Bring each periodic coordinate into [seam, seam + period)."""
    result = points.copy()
    for axis in np.flatnonzero(periods):
        turns = np.floor((points[:, axis] - seams[axis]) / periods[axis])
        result[:, axis] -= turns * periods[axis]
    return result


def torn_axes(space: Space, points: Floats, seams: Floats, matrix: Floats) -> list[int]:
    """Return the circles that the points go all round, and that L does not close again."""
    domain, torn = space.domain, []
    points = cut_open(points, domain.periods, seams)
    for axis in domain.periodic:
        period = domain.periods[axis]
        gap, count = 1 - np.ptp(points[:, axis]) / period, len(np.unique(points[:, axis]))
        if gap <= np.clip(3 * np.log(count) / count, _NO_GAP, _WIDEST_GAP):
            turn = matrix[:, axis] * period
            steps = np.vstack([domain.difference(0 * turn, turn), (matrix * np.ptp(points, 0)).T])
            at_seam = points[[points[:, axis].argmin()] * len(steps)] @ matrix.T
            tear, *extents = space.speed(at_seam, steps)
            if tear > _SMALLEST_TEAR * max(extents):
                torn.append(int(axis))
    return torn


def torn_by_gluings(manifold: Manifold, points: Floats, moved: Floats) -> list[int]:
    """Return the coordinate that jumps most between neighbours whom a gluing joins and L parts."""
    if internals(manifold).geometry.gluings is None:
        return []
    space, rows = internals(manifold).space, np.arange(0, len(points), 1 + len(points) // _PROBED)
    before, near = manifold.nearest(points, points[rows], min(_NEIGHBOURS, len(points)), rtol=1e-4)
    first, second = rows.repeat(near.shape[1]), near.ravel()
    steps = space.domain.difference(points[first], points[second])
    across = space.speed(points[first], steps) > _FAR * before.ravel()
    if across.all() or not across.any():
        return []
    after = manifold.distance(moved[first], moved[second], rtol=1e-4, errors="nan")
    is_torn = np.nanmean(after[across]) > _TORN * np.nanmean(after[~across])
    return [int(np.abs(steps[across]).mean(axis=0).argmax())] if is_torn else []

"""Find points in the narrow parts of a domain, by climbing the margins of its constraints."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geometry.space import Space

# A part of the domain is narrow if it holds less than this share of the box.
_NARROW = 0.05
_TRIALS, _STEPS, _CENTRING_STEPS = 1024, 30, 4
# Steps along the gradient, as multiples of the one that would take a linear margin to 0.
_SHARES = np.array([0.1, 0.5, 1.01, 1.2, 2.0])


def passage_points(space: Space, count: int, round_obstacles: bool) -> Floats:
    """Points in each alternative of an `or` that is narrow, and perhaps just outside the obstacles.

    A domain that is narrow as a whole always gets both.
    """
    domain, (lower, upper) = space.domain, space.domain.box
    starts = np.random.default_rng(0).uniform(lower, upper, (_TRIALS, space.dim))
    is_met = _parts(space, starts)[0] > 0
    narrow = 1 + np.flatnonzero(is_met[:, 1:].mean(axis=0) < _NARROW)
    blocked = starts[~is_met[:, 0]][: count // (1 + (len(narrow) > 0))]
    blocked = blocked if round_obstacles or is_met[:, 0].mean() < 4 * _NARROW else blocked[:0]
    each = max((count - len(blocked)) // max(len(narrow), 1), 1)
    parts = np.concatenate([np.zeros(len(blocked), np.int64), narrow.repeat(each)])[:count]
    points = _climbed(
        space, np.concatenate([blocked, *[starts[:each]] * len(narrow)])[:count], parts
    )
    return np.asarray(points[domain.contains(points)])


def _parts(space: Space, points: Floats) -> tuple[Floats, Floats]:
    kernel = space.program.kernel("alternatives")
    found = kernel(points).reshape(len(points), kernel.outputs // (1 + space.dim), 1 + space.dim)
    return found[..., 0], found[..., 1:]


def _climbed(space: Space, points: Floats, parts: Ints) -> Floats:
    """Each point, moved until its part's margin is positive, and then a little further in."""
    domain, units = space.domain, space.domain.box[1] - space.domain.box[0]
    points, steps_left = points.copy(), np.full(len(points), _CENTRING_STEPS)
    for _ in range(_STEPS):
        if not len(rows := np.flatnonzero(steps_left)):
            break
        own, each = parts[rows], np.arange(len(rows))
        margins, slopes = (x[each, own] for x in _parts(space, points[rows]))
        with np.errstate(all="ignore"):
            step = (
                slopes * units**2 * (np.abs(margins) / ((slopes * units) ** 2).sum(axis=1))[:, None]
            )
        trials = (
            points[rows, None] + _SHARES[:, None] * np.nan_to_num(step, posinf=0, neginf=0)[:, None]
        ).clip(domain.lower, domain.upper)
        tried = _parts(space, trials.reshape(-1, space.dim))[0].reshape(len(rows), len(_SHARES), -1)
        tried = np.nan_to_num(tried[each, :, own], nan=-np.inf)
        # The shortest step that leaves an obstacle stays near it. Failing that, the best one.
        leaves = (tried > 0) & (margins <= 0)[:, None]
        chosen = np.where(leaves.any(axis=1), leaves.argmax(axis=1), tried.argmax(axis=1))
        is_better = tried[each, chosen] > margins
        points[rows[is_better]] = trials[each, chosen][is_better]
        steps_left[rows] = (steps_left[rows] - (margins > 0)) * is_better
    return points

"""Frechet means: the points with the least weighted sum of squared distances to each group."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.maps.shooting import shoot
from symmfd._geodesics.solution import Pairs

_RTOL = 1e-9
_MOST_STEPS = 100
_CANDIDATES = 32
_WITNESSES = 256


def central_members(
    geometry: Geometry, points: Floats, weights: Floats, count: int, n_jobs: int | None
) -> Floats:
    """The `count` most central of some evenly spaced members, as starts for `frechet_means`."""
    members = np.flatnonzero(weights > 0)
    tried, judges = (members[:: -(-len(members) // most)] for most in (_CANDIDATES, _WITNESSES))
    pairs = Pairs(points, np.repeat(tried, len(judges)), np.tile(judges, len(tried)))
    lengths = solve_all(geometry.best, pairs, 1e-4, n_jobs).length.reshape(len(tried), -1)
    return points[tried[np.argsort(lengths**2 @ weights[judges], kind="stable")[:count]]]


def frechet_means(
    geometry: Geometry,
    points: Floats,
    groups: Ints,
    weights: Floats,
    starts: Floats,
    tolerance: float,
    n_jobs: int | None,
) -> tuple[Floats, Floats]:
    """Descend from `starts`, all groups together. Returns the means, and the cost of each.

    The cost is NaN for a group with a distance that cannot be solved.
    """
    space, count = geometry.space, len(starts)
    weights = weights / np.maximum(np.bincount(groups, weights, count), 1e-300)[groups]

    def measure(centres: Floats, active: Ints) -> tuple[Floats, Floats]:
        """The active groups' costs, and the mean of the logarithms of their members."""
        members = np.flatnonzero(np.isin(groups, active) & (weights > 0))
        slots = np.searchsorted(active, groups[members])
        pairs = Pairs(np.concatenate([centres, points]), slots, len(centres) + members)
        solved = solve_all(geometry.best, pairs, _RTOL, n_jobs)
        weighted, pull = weights[members] * solved.length, np.zeros(centres.shape)
        np.add.at(pull, slots, -weighted[:, None] * solved.gradient[:, 0])
        return np.bincount(slots, weighted * solved.length, len(active)).astype(
            float
        ), space.raise_index(centres, pull)

    means, rates, active = starts.copy(), np.ones(count), np.arange(count)
    costs, pulls = measure(means, active)
    for _ in range(_MOST_STEPS):
        sizes = space.speed(means[active], pulls[active])
        going = rates[active] * sizes > tolerance * np.sqrt(costs[active])
        active, sizes = active[going], sizes[going]
        if not len(active):
            break
        trial, velocity = _moved(geometry, means[active], rates[active, None] * pulls[active])
        tried, pull = measure(trial, active)
        better = tried <= costs[active] * (1 + 2 * _RTOL)
        # The pull that is left along the step tells how far the step should have gone.
        left = np.einsum("ni,nij,nj->n", pull, space.metric(trial), velocity) / (
            rates[active] * sizes**2
        )
        growth = 1 / np.clip(1 - np.nan_to_num(left), 0.5, 10)
        rates[active] *= np.where(better, growth, np.minimum(growth, 0.4))
        kept = active[better]
        means[kept], costs[kept], pulls[kept] = trial[better], tried[better], pull[better]
    return space.domain.wrap(means), costs


def _moved(geometry: Geometry, points: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Ends and velocities of geodesic steps: to second order where that will do, else shot."""
    space = geometry.space
    bend = space.acceleration(points, steps)
    ends, velocities = points + steps + bend / 2, steps + bend
    curved = ~(
        space.speed(points, bend) <= 0.2 * space.speed(points, steps)
    ) | ~space.domain.contains(ends)
    if curved.any():
        shot = shoot(geometry, np.stack([points, steps], axis=1)[curved], rough=True).states
        straight = np.stack([space.domain.project(points + steps), steps], axis=1)[curved]
        ends[curved], velocities[curved] = np.where(np.isfinite(shot), shot, straight).transpose(
            1, 0, 2
        )
    return ends, velocities

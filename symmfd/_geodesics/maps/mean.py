"""Frechet means: the points with the least weighted sum of squared distances to each group."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import blocks
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.maps.formulas import formula, outside_domain, recognised, without_value
from symmfd._geodesics.maps.shooting import ROUGH, off_singular_sets, shoot
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.space import Space

_RTOL, _NOISE = 1e-9, 1e-4
_MOST_STEPS = 200
# A step is taken as a parabola if its velocity changes by at most this share.
_GENTLE = 0.2
_ENTRIES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Means:
    points: Floats
    #: The mean of the squared distances. NaN for a group with one that cannot be solved.
    costs: Floats
    settled: Mask


class Cost:
    """The mean of the squared distances from each group's centre to its members."""

    def __init__(
        self, geometry: Geometry, points: Floats, groups: Ints, weights: Floats, n_jobs: int | None
    ) -> None:
        self.geometry, self._points, self._groups, self._n_jobs = geometry, points, groups, n_jobs
        self._weights = weights / np.maximum(np.bincount(groups, weights), 1e-300)[groups]
        self._towards = None if recognised(geometry) else geometry.towards(points)
        self._log = formula(geometry, "log")

    def __call__(self, centres: Floats, active: Ints) -> tuple[Floats, Floats]:
        """The costs of the active groups, and the mean of the logarithms of their members."""
        slot_of = np.full(max(self._groups.max(initial=0), active.max(initial=0)) + 1, -1)
        slot_of[active] = np.arange(len(active))
        members = np.flatnonzero((slot_of[self._groups] >= 0) & (self._weights > 0))
        slots = slot_of[self._groups[members]]
        costs, pulls = np.zeros(len(active)), np.zeros(centres.shape)
        if self._towards:
            for slot, centre in enumerate(centres):
                if len(rows := members[slots == slot]):
                    costs[slot], pulls[slot] = self._towards(centre, rows, self._weights[rows])
        elif self._log:
            for part in blocks(len(members), _ENTRIES_AT_ONCE // centres.shape[1] + 1):
                starts, weights = centres.take(slots[part], axis=0), self._weights[members[part]]
                logs = self._log(starts, self._points.take(members[part], axis=0))
                squares = self.geometry.space.speed(starts, logs) ** 2
                costs += np.bincount(slots[part], weights * squares, len(active))
                pulls += _sums(slots[part], weights, logs, len(active))
        has_formula = self._towards or self._log
        left = without_value(pulls + costs[:, None]) if has_formula else np.arange(len(active))
        if len(left):
            chosen = np.isin(slots, left)
            solved = self._solved(
                centres[left], np.searchsorted(left, slots[chosen]), members[chosen]
            )
            costs[left], pulls[left] = solved
        return costs, pulls

    def _solved(self, centres: Floats, slots: Ints, members: Ints) -> tuple[Floats, Floats]:
        pairs = Pairs(np.concatenate([centres, self._points]), slots, len(centres) + members)
        solved = solve_all(
            self.geometry.best, pairs, max(_RTOL, self.geometry.space.finest_rtol), self._n_jobs
        )
        weighted = self._weights[members] * solved.length
        pulls = _sums(slots, -weighted, solved.gradient[:, 0], len(centres))
        costs = np.bincount(slots, weighted * solved.length, len(centres)).astype(float)
        return costs, self.geometry.space.raise_index(centres, pulls)


def _sums(slots: Ints, weights: Floats, vectors: Floats, count: int) -> Floats:
    if count == 1:
        return np.asarray(weights @ vectors)[None]
    return np.stack([np.bincount(slots, weights * column, count) for column in vectors.T], axis=1)


def frechet_means(cost: Cost, starts: Floats, tolerance: float) -> Means:
    """Descend from `starts`, all groups together, by the steps of Barzilai and Borwein."""
    geometry, count = cost.geometry, len(starts)
    space, rates, active = geometry.space, np.ones(count), np.arange(count)
    # A cost is quadratic about its minimum, so an error in it hides a step of about its root.
    means, tolerance = regular(geometry, starts), max(tolerance, space.finest_rtol**0.5 / 2)
    # A mean that was moved off a pole is known no better than by that move.
    floors = space.speed(means, means - starts)
    costs, pulls = cost(means, active)
    sizes = space.speed(means, pulls)
    for _ in range(_MOST_STEPS):
        active = active[(rates * sizes > tolerance * np.sqrt(costs) + 2 * floors)[active]]
        if not len(active):
            break
        trial, velocity = moved(geometry, means[active], rates[active, None] * pulls[active])
        aimed, trial, heading = trial, regular(geometry, trial), velocity / rates[active, None]
        floors[active] = np.maximum(floors[active], space.speed(trial, trial - aimed))
        tried, pull = cost(trial, active)
        vectors = np.concatenate([pull, pull + heading, pull - heading])
        size, together, apart = space.speed(np.tile(trial, (3, 1)), vectors).reshape(3, -1)
        # Beside a pole the cost is noisy, so a step also counts as progress if it halves the
        # gradient.
        slack = np.where(size < sizes[active] / 2, _NOISE, 2 * _RTOL)
        better = tried <= costs[active] * (1 + slack)
        # The gradient that is left along the step tells how long the step should have been.
        left = (together**2 - apart**2) / (2 * sizes[active]) ** 2
        growth = 1 / np.clip(1 - np.nan_to_num(left), 0.5, 10)
        rates[active] *= np.where(better, growth, np.minimum(growth, 0.4))
        for kept, new in (means, trial), (costs, tried), (pulls, pull), (sizes, size):
            kept[active[better]] = new[better]
    return Means(space.domain.wrap(means), costs, ~np.isin(np.arange(count), active))


def regular(geometry: Geometry, points: Floats) -> Floats:
    """The points, moved off any pole of the chart, where logarithms cannot be averaged."""
    has_none = geometry.declared("log") or not geometry.space.domain.boundaries
    return points.copy() if has_none else off_singular_sets(geometry.space, points)


def moved(geometry: Geometry, points: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Ends and velocities of geodesic steps, which stay in the domain and may be rough."""
    space, states = geometry.space, np.stack([points, steps], axis=1)
    exp, log = formula(geometry, "exp"), formula(geometry, "log")
    if exp and log:
        ends = exp(points, steps)
        bend = 2 * (ends - points - steps)
        found = np.stack([ends, steps + bend], axis=1)
        if (bent := ~(np.abs(bend).max(axis=1) <= _GENTLE * np.abs(steps).max(axis=1))).any():
            found[bent, 1] = -log(ends[bent], points[bent])
        found[outside_domain(space, ends)] = np.nan
    elif not space.has_formula:
        found = np.full(states.shape, np.nan)
    else:
        found = _to_second_order(space, points, steps)
        if len(rows := without_value(found[:, 0])):
            found[rows] = shoot(geometry, states[rows], ROUGH).states
    if len(rows := without_value(found[:, 0])):
        found[rows, 0], found[rows, 1] = space.domain.project((points + steps)[rows]), steps[rows]
    return found[:, 0], found[:, 1]


def _to_second_order(space: Space, points: Floats, steps: Floats) -> Floats:
    """Geodesic steps by their Taylor series to second order; NaN where that is too rough."""
    bend = space.acceleration(points, steps)
    found = np.stack([points + steps + bend / 2, steps + bend], axis=1)
    found[~(space.speed(points, bend) <= _GENTLE * space.speed(points, steps))] = np.nan
    found[~space.domain.contains(found[:, 0])] = np.nan
    return found

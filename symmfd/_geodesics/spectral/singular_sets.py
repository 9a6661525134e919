"""Paths that touch a singular set of the chart, in three dimensions and more.

Along such a bound an angle has no length, so a path may turn through any angle there for nothing,
and no residual shows its corner. It runs straight only if it turns through half a period.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.spectral.fallbacks import Effort, Found, refine_routes
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geometry.domain import Domain
from symmfd._geometry.paths import Paths

# As shares of the nearer end's gap to a bound: touching it, turning by it, and a new start's gap.
_TOUCH, _TURN, _LIFT = 3e-5, 1e-2, 0.1
_STRAIGHT = 0.01
_TIMES = np.linspace(0, 1, 33)


def round_the_corners(problem: Problem, found: Found, rows: Ints) -> tuple[Found, Ints]:
    """Restart each path with such a corner from beside it, the short way round.

    Also returns the pairs whose path still has one.
    """
    domain = problem.space.domain
    if problem.space.dim < 3 or not len(domain.periodic) or not domain.boundaries:
        return found, rows[:0]
    rows = rows[(found.best.route[rows] >= 0) & ~found.best.on_boundary[rows]]
    if not len(rows):
        return found, rows
    cornered, turns = _corners(domain, found.best.paths(rows))
    if not len(rows := rows[cornered]):
        return found, rows
    paths = found.best.paths(rows)
    points = paths.at(_TIMES)
    ends = points[:, [0, -1]]
    lower, upper = (
        np.where(np.isinf(bound), bound, bound + _LIFT * (nearer(ends, axis=1) - bound))
        for bound, nearer in ((domain.lower, np.min), (domain.upper, np.max))
    )
    lines = Paths.polylines(points.clip(lower[:, None], upper[:, None]))
    lines.coefficients[lines.starts[1:] - 1, 1] = paths.steps
    for axis in domain.periodic:
        change, period = np.zeros_like(lines.origins), domain.periods[axis]
        change[:, axis] = -period * np.rint(turns[cornered, axis] / period)
        jumps = np.diff(lines.coefficients[:, :, axis])[:, 0] ** 4 + 1e-300
        lines = lines.stretched(change, jumps)
    routes = Routes.of(lines, rows, len(_TIMES) // 4)
    found = refine_routes(replace(problem, find_modes=False), found, routes, effort=Effort.RETRY)
    return found, rows[_corners(domain, found.best.paths(rows))[0]]


def _corners(domain: Domain, paths: Paths) -> tuple[Mask, Floats]:
    """Which paths have a corner, and how far each coordinate turns near a bound."""
    points = paths.motion(np.arange(len(paths.spans)), np.linspace(0, 1, 7))[0]
    gaps = np.concatenate([points - domain.lower, domain.upper - points], axis=2)
    at_ends = np.minimum(gaps[paths.starts[:-1], 0], gaps[paths.starts[1:] - 1, -1])
    shares = np.nan_to_num(gaps / at_ends[paths.owners, None], nan=1).min(axis=2)
    touches = np.minimum.reduceat(shares.min(axis=1), paths.starts[:-1]) < _TOUCH
    is_near = np.minimum(shares[:, 1:], shares[:, :-1]) < _TURN
    turns = np.add.reduceat(
        (np.diff(points, axis=1) * is_near[:, :, None]).sum(axis=1), paths.starts[:-1]
    )
    halves = np.abs(turns[:, domain.periodic]) / domain.periods[domain.periodic]
    return touches & ~(np.abs(halves - 0.5) < _STRAIGHT / 2).any(axis=1), turns

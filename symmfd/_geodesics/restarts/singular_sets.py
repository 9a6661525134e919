"""Paths that touch a singular set of the chart, in three dimensions and more.

Along such a bound an angle has no length, so a path may turn through any angle there for nothing,
and no residual shows its corner. It runs straight only if it turns through half a period.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.restarts.driver import Proposal
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.domain import Domain
from symmfd._geometry.paths import Paths

# As shares of the nearer end's gap to a bound: touching it, turning by it, and a new start's gap.
_TOUCH, _TURN, _LIFT = 3e-5, 1e-2, 0.1
_STRAIGHT = 0.01
_TIMES = np.linspace(0, 1, 33)


def has_singular_sets(domain: Domain) -> bool:
    """Whether the chart may have them."""
    return len(domain.periods) > 2 and len(domain.periodic) > 0 and domain.boundaries > 0


def round_the_corners(domain: Domain, best: Incumbents, rows: Ints) -> Proposal:
    """For each path with such a corner, a route beside it that turns the short way round."""
    if not len(rows := rows[~best.on_boundary[rows]]):
        return Proposal()
    cornered, turns = _corners(domain, best.paths(rows))
    if not len(rows := rows[cornered]):
        return Proposal()
    paths = best.paths(rows)
    points = paths.at(_TIMES)
    ends = points[:, [0, -1]]
    lower, upper = (
        np.where(np.isinf(bound), bound, bound + _LIFT * (nearer(ends, axis=1) - bound))
        for bound, nearer in ((domain.lower, np.min), (domain.upper, np.max))
    )
    lines = paths.rerouted(points.clip(lower[:, None], upper[:, None]))
    for axis in domain.periodic:
        change, period = np.zeros_like(lines.origins), domain.periods[axis]
        change[:, axis] = -period * np.rint(turns[cornered, axis] / period)
        jumps = np.diff(lines.coefficients[:, :, axis])[:, 0] ** 4 + 1e-300
        lines = lines.stretched(change, jumps)
    return Proposal(Routes.of(lines, rows, len(_TIMES) // 4), required=True, given_up=rows)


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

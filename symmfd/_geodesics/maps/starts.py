"""Where to start the descent to a mean, and whether one start is enough."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.maps.formulas import formula
from symmfd._geodesics.maps.mean import regular
from symmfd._geodesics.solution import Pairs

_CANDIDATES, _WITNESSES = 32, 256
_FARTHEST, _OTHERS = 4, 12
# Pairs that are no closer than this share of the gap between their logarithms show no cut locus,
# and too little positive curvature for a second minimum.
_NEARLY_FLAT = 0.9


def central_members(
    geometry: Geometry, points: Floats, weights: Floats, count: int, n_jobs: int | None
) -> Floats:
    """The `count` most central of some evenly spaced members."""
    members = np.flatnonzero(weights > 0)
    tried, judges = (members[:: -(-len(members) // most)] for most in (_CANDIDATES, _WITNESSES))
    pairs = Pairs(points, np.repeat(tried, len(judges)), np.tile(judges, len(tried)))
    lengths = solve_all(geometry.best, pairs, 1e-4, n_jobs).length.reshape(len(tried), -1)
    return points[tried[np.argsort(lengths**2 @ weights[judges], kind="stable")[:count]]]


def quick_start(geometry: Geometry, points: Floats, weights: Floats) -> Floats:
    """The average of the coordinates, a member, or the middle of the sample box: (1, dim).

    The last serves points far out in hyperbolic space, where no step from a member has any digits.
    """
    domain, members = geometry.space.domain, np.flatnonzero(weights > 0)
    first = points[members[0]]
    average = weights @ points / weights.sum()
    for axis in domain.periodic:
        average[axis] = _on_a_circle(points[members, axis], weights[members], domain.periods[axis])
    if geometry.program.structure.model == {"chart": "flat"} and geometry.gluings is None:
        return np.asarray(average[None])
    tried = np.stack([average, np.mean(domain.box, axis=0), first])
    tried, judges = tried[domain.contains(tried)], members[:: -(-len(members) // _OTHERS)]
    ends = np.repeat(tried, len(judges), axis=0), np.tile(points[judges], (len(tried), 1))
    lengths = solve_all(geometry.best, Pairs.of(*ends), 1e-4, 1).length.reshape(len(tried), -1)
    costs = np.nan_to_num(lengths**2 @ weights[judges], nan=np.inf)
    return tried[costs.argmin(), None]


def _on_a_circle(angles: Floats, weights: Floats, period: float) -> float:
    """The exact mean: the best of the plain averages, with the circle cut before each point."""
    order = np.argsort(angles % period)
    angles, weights = angles[order] % period, weights[order] / weights.sum()
    moved, rise = np.cumsum(weights), np.cumsum(weights * (2 * angles + period))
    averages = weights @ angles + period * moved
    return float(averages[np.argmin(period * rise - averages**2)])


def seems_global(geometry: Geometry, points: Floats, mean: Floats) -> bool:
    """Whether the logarithm at this local mean shortens distances, as tried on its far members.

    If it does so everywhere, as it does where curvature is never positive, no point has less cost.
    """
    space, log, centre = geometry.space, formula(geometry, "log"), regular(geometry, mean[None])
    structure = geometry.program.structure
    # On a flat torus `quick_start` is the mean itself.
    is_flat = structure.model == {"chart": "flat"}
    is_simple = is_flat or not (len(space.domain.periodic) or space.domain.constrained)
    if structure.has_unique_geodesics and is_simple and geometry.gluings is None:
        return True
    if log is None:
        return False
    logs = log(centre, points)
    order = np.argsort(-space.speed(np.broadcast_to(centre, logs.shape), logs))
    others = np.union1d(order[:_OTHERS], order[:: -(-len(order) // _OTHERS)])
    first, second = (rows.ravel() for rows in np.meshgrid(order[:_FARTHEST], others))
    gaps = logs[first] - logs[second]
    lengths = solve_all(geometry.best, Pairs(points, first, second), 1e-4, 1).length
    flat = space.speed(np.broadcast_to(centre, gaps.shape), gaps)
    return bool(np.isfinite(logs).all() and (lengths >= _NEARLY_FLAT * flat).all())

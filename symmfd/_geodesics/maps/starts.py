"""Where to start the descent to a mean, and whether one start is enough."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.maps.formulas import formula
from symmfd._geodesics.maps.mean import Cost, frechet_means, regular
from symmfd._geodesics.solution import Pairs, is_direct

_CANDIDATES, _WITNESSES = 32, 256
_FARTHEST, _OTHERS = 3, 8
#: How many points are scattered, and how many of them start a descent: with closed forms, and
#: without.
_TRIES = {True: (2048, 64), False: (32, 6)}
# Means that were ranked on a part of the points may be in another order on all.
_KEPT = 4
# If no distance between members is below this share of the gap between their logarithms, there is
# no sign of a cut locus, or of enough positive curvature for a second minimum.
_NEARLY_FLAT = 0.9


def _rough_lengths(geometry: Geometry, rows: Floats, columns: Floats, n_jobs: int | None) -> Floats:
    solver = geometry.best
    if is_direct(solver) and np.isfinite(lengths := solver.matrix(rows, columns)[0]).all():
        return lengths
    first, second = np.indices((len(rows), len(columns))).reshape(2, -1)
    pairs = Pairs(np.concatenate([rows, columns]), first, len(rows) + second)
    return solve_all(solver, pairs, max(1e-4, geometry.space.default_rtol), n_jobs).length.reshape(
        len(rows), -1
    )


def local_means(geometry: Geometry, points: Floats, weights: Floats, n_jobs: int | None) -> Floats:
    """The best few of the rough means that are reached from many starts.

    The least cost need not lie near any member, so the starts are the best of some members and of
    points all over the sample box.
    """
    is_cheap, members = is_direct(geometry.best), np.arange(len(points))
    scattered, count = _TRIES[is_cheap and formula(geometry, "log") is not None]
    tried, judges = (members[:: -(-len(members) // most)] for most in (_CANDIDATES, _WITNESSES))
    starts = np.vstack([points[tried], geometry.space.scattered(scattered)])
    lengths = _rough_lengths(geometry, starts, points[judges], n_jobs)
    starts = starts[np.argsort(lengths**2 @ weights[judges], kind="stable")[:count]]
    groups, rows = np.arange(len(starts)).repeat(len(judges)), np.tile(judges, len(starts))
    cost = Cost(geometry, points[rows], groups, weights[rows], n_jobs)
    found = frechet_means(cost, starts, 1e-4)
    order = np.argsort(found.costs, kind="stable")
    is_new = ~(np.diff(found.costs[order], prepend=-np.inf) <= 1e-7 * found.costs[order])
    return found.points[order[is_new][: 1 if len(judges) == len(points) else _KEPT]]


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
    lengths = _rough_lengths(geometry, tried, points[judges], 1)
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
    """Whether this local mean is likely to be the global one.

    It is if the logarithm at the mean lengthens no distance, as where curvature is never positive.
    That is tested on the farthest members.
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
    order = np.argsort(-_rough_lengths(geometry, centre, points, 1)[0])
    others = order[_OTHERS :: -(-len(order) // _OTHERS)]
    chosen = points[np.concatenate([order[:_OTHERS], others])]
    logs, lengths = log(centre, chosen), _rough_lengths(geometry, chosen[:_FARTHEST], chosen, 1)
    gaps = (logs[:_FARTHEST, None] - logs).reshape(-1, space.dim)
    flat = space.speed(np.broadcast_to(centre, gaps.shape), gaps)
    return bool((lengths.ravel() >= _NEARLY_FLAT * flat).all())

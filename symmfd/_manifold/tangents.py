"""Tangent vectors and means, on checked points of shape (n, dim).

Each map takes a formula where there is one, a product factor by factor, and the general way for
the rows that are left.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SolverError, SymmfdWarning
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.ivp.flow import flow
from symmfd._geodesics.maps import starts as starting
from symmfd._geodesics.maps import tangent
from symmfd._geodesics.maps.formulas import factors, formula, outside_domain, without_value
from symmfd._geodesics.maps.mean import Cost, frechet_means, moved
from symmfd._geodesics.maps.shooting import ACCURATE, shoot
from symmfd._geodesics.solution import Pairs, Solution, Status
from symmfd._manifold.points import shown
from symmfd._manifold.request import Request, warn_of

_FINE = Request(rtol=tangent.RTOL)


def exponential(geometry: Geometry, points: Floats, velocities: Floats) -> Floats:
    return _mapped(geometry, "exp", _shot, points, velocities)


def logarithm(geometry: Geometry, a: Floats, b: Floats, n_jobs: int | None) -> Floats:
    return _mapped(geometry, "log", partial(_aimed, n_jobs=n_jobs), a, b)


def transported(
    geometry: Geometry, a: Floats, b: Floats, vectors: Floats, n_jobs: int | None
) -> Floats:
    return _mapped(geometry, "transport", partial(_carried, n_jobs=n_jobs), a, b, vectors)


def stepped(geometry: Geometry, points: Floats, steps: Floats) -> Floats:
    """As `exponential`, for a descent: it may be rough, but it always ends in the domain."""
    if parts := factors(geometry):
        return _by_factor(parts, stepped, points, steps)
    return moved(geometry, points, steps)[0]


def _mapped(
    geometry: Geometry, name: str, general: Callable[..., Floats], a: Floats, *others: Floats
) -> Floats:
    _FINE.solver(geometry)
    if parts := factors(geometry):
        return _by_factor(parts, lambda part, *own: _mapped(part, name, general, *own), a, *others)
    if not (len(a) and (closed := formula(geometry, name))):
        return general(geometry, a, *others)
    # A first point that was broadcast has the work on it done once.
    found = closed(a[:1] if a.strides[0] == 0 else a, *others)
    if len(
        rows := outside_domain(geometry.space, found) if name == "exp" else without_value(found)
    ):
        found[rows] = general(geometry, a[rows], *(array[rows] for array in others))
    return found


def _by_factor(
    parts: list[tuple[list[int], Geometry]], function: Callable[..., Floats], *arrays: Floats
) -> Floats:
    found = [function(part, *(array[:, own] for array in arrays)) for own, part in parts]
    return np.concatenate(found, axis=1)[:, np.argsort(np.concatenate([own for own, _ in parts]))]


def _shot(geometry: Geometry, points: Floats, velocities: Floats) -> Floats:
    space, flight = geometry.space, shoot(geometry, np.stack([points, velocities], axis=1))
    ends = flight.states[:, 0]
    if len(lost := without_value(ends)):
        point, velocity, name = points[lost[0]], velocities[lost[0]], space.program.definition.name
        fault = f"leaves the domain of {name}, or meets a singular point"
        if flow(space, np.array([[point, velocity]])).ran_out_of_steps:
            fault = f"takes more steps on {name} than the integrator's limit"
        raise InputError(
            f"the geodesic from ({shown(space, point)}) with velocity {velocity.tolist()} {fault}."
            " Use a shorter vector."
        )
    if count := np.count_nonzero(flight.error > ACCURATE):
        message = (
            f"the chart is nearly singular, or has very fine detail, along {count} geodesic(s),"
            " so exp loses digits."
        )
        warnings.warn(message, SymmfdWarning, stacklevel=5)
    return ends


def _solved(geometry: Geometry, pairs: Pairs, rtol: float, n_jobs: int | None) -> Solution:
    space = geometry.space
    solved = solve_all(geometry.best, pairs, max(rtol, space.finest_rtol), n_jobs)
    with np.errstate(invalid="ignore"):
        close_enough = solved.error <= space.default_rtol * solved.length
    close_enough &= solved.status == Status.IMPRECISE
    warn_of(
        _FINE.checked_statuses(
            geometry.space, pairs, np.where(close_enough, Status.OK, solved.status)
        )
    )
    return solved


def _aimed(geometry: Geometry, a: Floats, b: Floats, n_jobs: int | None) -> Floats:
    pairs = Pairs.of(a, b)
    velocities = tangent.velocities(geometry, pairs, _solved(geometry, pairs, _FINE.rtol, n_jobs))
    return _required(geometry, velocities, a, b, "aim", "the chart is singular at the start")


def _carried(
    geometry: Geometry, a: Floats, b: Floats, vectors: Floats, n_jobs: int | None
) -> Floats:
    carried = np.full(vectors.shape, np.nan)
    if tangent.is_plain_surface(geometry):
        pairs = Pairs.of(a, b)
        solved = _solved(geometry, pairs, tangent.TURNING_RTOL, n_jobs)
        carried = tangent.turned(geometry.space, pairs, solved, vectors)
    if len(rows := without_value(carried)):
        velocities = logarithm(geometry, a[rows], b[rows], n_jobs)
        carried[rows] = tangent.carried(geometry, a[rows], b[rows], velocities, vectors[rows])
    cause = "the chart is singular on the way, or the metric jumps"
    return _required(geometry, carried, a, b, "carry a vector", cause)


def _required(
    geometry: Geometry, vectors: Floats, a: Floats, b: Floats, action: str, cause: str
) -> Floats:
    if len(rows := without_value(vectors)):
        start, end = (shown(geometry.space, points[rows[0]]) for points in (a, b))
        raise SolverError(f"cannot {action} from ({start}) to ({end}): {cause}.")
    return vectors


def weighted_mean(
    geometry: Geometry, points: Floats, weights: Floats, n_jobs: int | None
) -> Floats:
    """A local mean; or the best of several, where the geometry lets there be more than one."""
    _FINE.solver(geometry)
    if parts := factors(geometry):
        return _by_factor(parts, lambda g, x: weighted_mean(g, x, weights, n_jobs)[None], points)[0]
    points, weights = points[weights > 0], weights[weights > 0]
    cost = Cost(geometry, points, np.zeros(len(points), np.int64), weights, n_jobs)
    found = [frechet_means(cost, starting.quick_start(geometry, points, weights), 1e-9)]
    # Through a model each step is expensive, so one descent has to do.
    is_enough = not geometry.space.has_formula or starting.seems_global(
        geometry, points, found[0].points[0]
    )
    if np.isnan(found[0].costs[0]) or not is_enough:
        starts = starting.local_means(geometry, points, weights, n_jobs)
        found += [frechet_means(cost, start[None], 1e-9) for start in starts]
    best = min(found, key=lambda means: np.nan_to_num(means.costs[0], nan=np.inf))
    if np.isnan(best.costs[0]):
        _solved(geometry, Pairs.of(np.broadcast_to(points[0], points.shape), points), 1e-9, n_jobs)
    if np.isnan(best.costs[0]) or not best.settled[0]:
        message = "the descent to the mean did not settle, so the mean may be inexact."
        warnings.warn(message, SymmfdWarning, stacklevel=3)
    return _at_home(geometry, best.points)[0]


def group_means(
    geometry: Geometry,
    points: Floats,
    groups: Ints,
    starts: Floats,
    n_jobs: int | None,
    weights: Floats,
) -> Floats:
    """The local mean of each group that is reached from its start."""

    def descend(part: Geometry, own: Floats, first: Floats) -> Floats:
        return frechet_means(Cost(part, own, groups, weights, n_jobs), first, 1e-6).points

    parts = factors(geometry) or [(list(range(points.shape[1])), geometry)]
    return _at_home(geometry, _by_factor(parts, descend, points, starts))


def _at_home(geometry: Geometry, points: Floats) -> Floats:
    return points if geometry.gluings is None else np.asarray(geometry.gluings.wrap(points))

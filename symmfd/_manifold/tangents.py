"""Tangent vectors and means, on checked points of shape (n, dim)."""

from __future__ import annotations

import warnings

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SolverError, SymmfdWarning
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.maps import tangent
from symmfd._geodesics.maps.mean import central_members, frechet_means
from symmfd._geodesics.maps.shooting import ACCURATE, null_axes, shoot
from symmfd._geodesics.solution import Pairs, Status
from symmfd._manifold.points import shown
from symmfd._manifold.request import Request, warn_of

_FINE = Request(rtol=tangent.RTOL)
_ILL_CONDITIONED = 1e-6
_STARTS_FOR_A_MEAN = 4


def exponential(geometry: Geometry, points: Floats, velocities: Floats) -> Floats:
    space = geometry.space
    _FINE.solver(geometry)
    flight = shoot(geometry, np.stack([points, velocities], axis=1))
    ends = flight.states[:, 0]
    if len(lost := np.flatnonzero(np.isnan(ends).any(axis=1))):
        raise InputError(
            f"the geodesic from ({shown(space, points[lost[0]])}) with velocity"
            f" {velocities[lost[0]].tolist()} leaves the domain of {space.program.definition.name},"
            " or meets a singular point. Use a shorter vector."
        )
    noisy = space.least_eigenvalue(points) < _ILL_CONDITIONED
    noisy[noisy] = ~null_axes(space, points[noisy]).any(axis=1)
    if count := np.count_nonzero(noisy | (flight.error > ACCURATE)):
        message = f"the chart is nearly singular along {count} geodesic(s), so exp loses digits."
        warnings.warn(message, SymmfdWarning, stacklevel=3)
    return ends


def logarithm(geometry: Geometry, a: Floats, b: Floats, n_jobs: int | None) -> Floats:
    pairs = Pairs.of(a, b)
    solved = solve_all(_FINE.solver(geometry), pairs, _FINE.rtol, n_jobs)
    with np.errstate(invalid="ignore"):
        close_enough = (solved.status == Status.IMPRECISE) & (solved.error <= 1e-8 * solved.length)
    warn_of(_FINE.doubts(geometry.space, pairs, np.where(close_enough, Status.OK, solved.status)))
    velocities = tangent.velocities(geometry, pairs, solved)
    return _required(geometry, velocities, a, b, "aim", "the chart is singular at the start")


def transported(
    geometry: Geometry, a: Floats, b: Floats, vectors: Floats, n_jobs: int | None
) -> Floats:
    carried = tangent.carried(geometry, a, b, logarithm(geometry, a, b, n_jobs), vectors)
    cause = "the chart is singular on the way, or the metric jumps"
    return _required(geometry, carried, a, b, "carry a vector", cause)


def _required(
    geometry: Geometry, vectors: Floats, a: Floats, b: Floats, action: str, cause: str
) -> Floats:
    if len(rows := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        start, end = (shown(geometry.space, points[rows[0]]) for points in (a, b))
        raise SolverError(f"cannot {action} from ({start}) to ({end}): {cause}.")
    return vectors


def weighted_mean(
    geometry: Geometry, points: Floats, weights: Floats, n_jobs: int | None
) -> Floats:
    """The best of the local means reached from several central points."""
    _FINE.solver(geometry)
    starts = central_members(geometry, points, weights, _STARTS_FOR_A_MEAN, n_jobs)
    groups, copies = np.arange(len(starts)).repeat(len(points)), len(starts)
    repeated = np.tile(points, (copies, 1)), groups, np.tile(weights, copies)
    means, costs = frechet_means(geometry, *repeated, starts, 1e-9, n_jobs)
    if np.isnan(costs).all():
        pairs = Pairs.of(np.broadcast_to(starts[0], points.shape), points)
        _FINE.doubts(geometry.space, pairs, solve_all(geometry.best, pairs, 1e-9, n_jobs).status)
    return np.asarray(means[np.nanargmin(costs)])


def group_means(
    geometry: Geometry,
    points: Floats,
    groups: Ints,
    count: int,
    starts: Floats | None,
    n_jobs: int | None,
) -> Floats:
    if starts is None:
        members = (1.0 * (groups == group) for group in range(count))
        starts = np.concatenate(
            [central_members(geometry, points, own, 1, n_jobs) for own in members]
        )
    return frechet_means(geometry, points, groups, np.ones(len(points)), starts, 1e-6, n_jobs)[0]

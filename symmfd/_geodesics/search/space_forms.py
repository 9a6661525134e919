"""Tell a space of constant curvature in any coordinates: there a geodesic needs no search.

The developing map takes such a space to the model's and keeps lengths. So a geodesic is no longer
than any path with the same ends and turns, unless it goes more than half way round a sphere. A
formula without creases is analytic, so curvature that is constant at many points, some of them on
every feature, is constant throughout.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry import features
from symmfd._geometry.curvature import sectional_curvature
from symmfd._geometry.degeneracy import collapses
from symmfd._geometry.space import Space

_MOST_DIMENSIONS = 24
# Curvatures count as equal within this, times the square of the sample box's size.
_EQUAL = 1e-5
# Rounding shows in how the curvature jumps when a point moves by these shares of itself.
_NUDGES = np.array([0, 3e-11, -5e-10, 1e-9, -2e-9, 1e-8])
_NOISE = 50.0
_WIDER = 4.0, 30.0, 1000.0


def constant_curvature(space: Space) -> float | None:
    domain, probes = space.domain, space.probes
    if domain.constrained or space.program.outline.has_creases:
        return None
    if not 1 < space.dim <= _MOST_DIMENSIONS or not space.is_positive(probes).all():
        return None
    lower, upper = domain.box
    tolerance = _EQUAL / np.median(space.scales(probes) @ (upper - lower)) ** 2 * space.dim
    values, noise = _measured(space, probes)
    if not (sure := noise < tolerance).mean() >= 0.25:
        return None
    usual = float(np.median(values[sure]))

    def agrees(values: Floats, noise: Floats) -> bool:
        return not (np.abs(values - usual) > tolerance + _EQUAL * abs(usual) + noise).any()

    if not agrees(values, noise) or len(kinds := features.kinds(space)) > features.MOST_LEVELS:
        return None
    middle = (lower + upper) / 2
    points = np.concatenate([middle + (probes - middle) * wider for wider in _WIDER])
    points = points[domain.contains(points)]
    if len(kinds):
        starts = np.concatenate([probes, points[::6]])
        found = features.sightings(space, starts, upper - lower, np.arange(len(kinds)))
        # A singular point may be a cone's apex, and the ways round it differ.
        if ((found.widths == 0) & features.is_inside(space, found.points)).any():
            return None
        beside = np.random.default_rng(0).normal(size=found.points.shape) * (upper - lower)
        beside *= np.fmin(found.widths, 0.1)[:, None] / np.sqrt(space.dim)
        points = np.concatenate([points, found.points + beside, _at_crossings(space, len(kinds))])
    if not agrees(*_measured(space, points[features.is_inside(space, points)])):
        return None
    return None if len(collapses(space, probes)) else usual * bool(abs(usual) > tolerance)


def _measured(space: Space, points: Floats) -> tuple[Floats, Floats]:
    """The curvature of a random plane at each point, and what rounding may have done to it."""
    planes = np.random.default_rng(0).normal(size=(len(points), 2, space.dim))
    with np.errstate(all="ignore"):
        values = np.array([sectional_curvature(space, points * (1 + k), planes) for k in _NUDGES])
        noise = _NOISE * np.ptp(values, axis=0)
        # Where the metric is nearly singular, rounding may have fixed a wrong value.
        return values[0], np.where(space.least_eigenvalue(points) > 1e-9, noise, np.inf)


def _at_crossings(space: Space, count: int) -> Floats:
    """Points on several features at once, since a product of steps is active only there."""
    generator, points = np.random.default_rng(0), space.probes
    units, found = np.broadcast_to(space.domain.box[1] - space.domain.box[0], points.shape), []
    for levels in generator.integers(count, size=(min(2 * count, 12), len(points))):
        found.append(points := features.onto_levels(space, points, levels, units))
    return np.concatenate(found)

"""Guess from a few points whether the curvature is constant, in any coordinates.

If it is, the developing map aims a shot at the other end. That is only a start: samples prove
nothing, so the search goes on as for any space.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry.curvature import sectional_curvature
from symmfd._geometry.space import Space

_MOST_DIMENSIONS = 24
# Curvatures count as equal within this, times the square of the sample box's size.
_EQUAL = 1e-5
# Rounding shows in how the curvature jumps when a point moves by these shares of itself.
_NUDGES = np.array([0, 3e-11, -5e-10, 1e-9, -2e-9, 1e-8])
_NOISE = 50.0


def likely_curvature(space: Space) -> float | None:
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
    if (np.abs(values - usual) > tolerance + _EQUAL * abs(usual) + noise).any():
        return None
    return usual * bool(abs(usual) > tolerance)


def _measured(space: Space, points: Floats) -> tuple[Floats, Floats]:
    """The curvature of a random plane at each point, and what rounding may have done to it."""
    planes = np.random.default_rng(0).normal(size=(len(points), 2, space.dim))
    with np.errstate(all="ignore"):
        values = np.array([sectional_curvature(space, points * (1 + k), planes) for k in _NUDGES])
        noise = _NOISE * np.ptp(values, axis=0)
        # Where the metric is nearly singular, rounding may have fixed a wrong value.
        return values[0], np.where(space.least_eigenvalue(points) > 1e-9, noise, np.inf)

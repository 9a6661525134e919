"""A pass that gives the distance of a constant metric, or of a model of constant curvature."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.models import charts, warped
from symmfd._derive.models.matching import step_of

_MODELS = {
    "a hyperboloid": charts.hyperboloid,
    "a hyperbolic half space": charts.half_space,
    "a Poincare ball": charts.ball,
    "a Klein ball": charts.klein_ball,
    "a round sphere, seen stereographically": charts.stereographic_sphere,
    "a plane or a cone in polar coordinates": warped.flat_polar,
    "a hyperbolic plane or cone in polar coordinates": warped.hyperbolic_polar,
    "a hyperbolic plane, measured from a geodesic": warped.fermi,
    "a hyperbolic plane, measured from a horocycle": warped.horocyclic,
}


def flat_distance(formulas: Formulas, metric: Entries) -> Any | None:
    """For a constant metric. A box is convex, so its bounds do not matter."""
    coupled = {index for i, j in metric if i != j for index in (i, j)}
    if formulas.constraints or coupled & formulas.periods.keys():
        return None
    step = step_of(formulas)
    terms = ((2 - (i == j)) * entry * step[i] * step[j] for (i, j), entry in metric.items())
    return sp.sqrt(sp.Add(*terms))


def constant_curvature_distance(formulas: Formulas) -> tuple[str, Any] | None:
    """The name of the model that this metric is, and the distance in it."""
    for name, model in _MODELS.items():
        distance = model(formulas) if len(formulas.coordinates) > 1 else None
        # With a constant of the wrong sign, the same formula is another space's metric.
        if distance is not None and not distance.has(sp.I):
            return name, distance
    return None

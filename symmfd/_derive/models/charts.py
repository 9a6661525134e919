"""The usual Cartesian charts of hyperbolic space and of the sphere.

In the docstrings u is a point measured from the centre, and W holds the weights of a `Quadric`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import sympy as sp

from symmfd._derive.constants import as_meant
from symmfd._derive.formulas import Formulas
from symmfd._derive.models.matching import (
    MOST_DIMENSIONS_BY_ENTRY,
    Model,
    common,
    constant,
    metric_of,
    step_of,
)
from symmfd._derive.models.quadrics import Quadric, quadrics_in
from symmfd._derive.proofs import is_zero
from symmfd._derive.size import symbols_in
from symmfd._derive.symmetry import is_small


def _is_unbounded(formulas: Formulas) -> bool:
    return not (formulas.lower or formulas.upper or formulas.periods)


def _model(name: str, distance: Any, chart: str, quadric: Quadric, sign: int) -> Model:
    # Two square roots, so that the scale has no value if the domain is the outside of the ball.
    peak = quadric.peak if sign < 0 else 1
    scales = [sp.sqrt(sign * weight * peak) / sp.sqrt(peak) for weight in quadric.weights]
    return Model(name, distance, chart, range(len(scales)), scales, quadric.centre)


def _ends(formulas: Formulas, quadric: Quadric) -> tuple[list[Any], list[Any], list[Any]]:
    return quadric.centred(formulas.start), quadric.centred(formulas.end), step_of(formulas)


def _conformal_factor(formulas: Formulas, quadric: Quadric) -> Any | None:
    """c, if g = c W / (1 + u.W.u)^2."""
    x, metric = formulas.coordinates, metric_of(formulas)
    if metric.keys() != {(i, i) for i in range(len(x))}:
        return None
    centre = dict(zip(x, quadric.centre, strict=True))
    factor = cache(lambda entry: constant(entry * quadric.unit**2, centre))
    factors = [factor(metric[i, i]) for i in range(len(x))]
    if None in factors:
        return None
    return common([c / weight for c, weight in zip(factors, quadric.weights, strict=True)])


def _projective_factor(formulas: Formulas, quadric: Quadric, scale: Any) -> Any | None:
    """c, if g = c scale (W - W u u^T W / (1 + u.W.u))."""
    x, weights = formulas.coordinates, quadric.weights
    if len(x) > MOST_DIMENSIONS_BY_ENTRY or (0, 1) not in (metric := metric_of(formulas)):
        return None
    centre, u = dict(zip(x, quadric.centre, strict=True)), quadric.centred(x)
    c = sp.sympify(metric.get((0, 0), 0)).xreplace(centre) / weights[0]

    def entry(i: int, j: int) -> Any:
        return c * scale * weights[i] * (int(i == j) - weights[j] * u[i] * u[j] / quadric.unit)

    pairs = ((i, j) for j in range(len(x)) for i in range(j + 1))
    return c if common([c]) and all(is_zero(metric.get(p, 0) - entry(*p)) for p in pairs) else None


def _graph_factor(formulas: Formulas, quadric: Quadric) -> Any | None:
    """The same for a graph in Minkowski space, whose metric need not be formed."""
    x, form = formulas.coordinates, formulas.form
    if len(formulas.embedding) != len(x) + 1 or form.keys() != {(k, k) for k in range(len(x) + 1)}:
        return None
    centre, factors = dict(zip(x, quadric.centre, strict=True)), {}
    weights = dict(zip(x, quadric.weights, strict=True))
    for k, entry in enumerate(map(as_meant, formulas.embedding)):
        used, g = symbols_in(entry) & centre.keys(), as_meant(form[k, k])
        if len(used) == 1 and entry.is_polynomial():
            (z,) = used
            factors[z] = constant(g * entry.diff(z) ** 2 / weights[z], centre)
        else:
            height = entry.as_independent(*x, as_Add=True)[1]
            factors[None] = constant(-g * height**2 / quadric.unit, centre)
        if symbols_in(g) & centre.keys():
            return None
    return common(list(factors.values())) if len(factors) > len(x) else None


def hyperboloid(formulas: Formulas) -> Model | None:
    """g = c (W - W u u^T W / (1 + u.W.u)), the graph of a hyperboloid in Minkowski space."""
    if not _is_unbounded(formulas) or formulas.constraints:
        return None
    for quadric in _quadrics(formulas):
        if c := _graph_factor(formulas, quadric) or _projective_factor(formulas, quadric, 1):
            distance = 2 * sp.sqrt(c) * sp.asinh(_minkowski_chord(formulas, quadric) / 2)
            return _model("a hyperboloid", distance, "hyperboloid", quadric, 1)
    return None


def _minkowski_chord(formulas: Formulas, quadric: Quadric) -> Any:
    a, b, step = _ends(formulas, quadric)
    middle = [p + q for p, q in zip(a, b, strict=True)]
    height_a, height_b = (sp.sqrt(1 + quadric.dot(p, p)) for p in (a, b))
    rise = quadric.dot(step, middle) / (height_a + height_b)
    if not is_small(formulas):
        return sp.sqrt(quadric.dot(step, step) - rise**2)
    # Through the Poincare ball, so that far points lose no digits. Its length grows as dim^2.
    gap = [d * (2 + height_a + height_b) - m * rise for d, m in zip(step, middle, strict=True)]
    return sp.sqrt(quadric.dot(gap, gap) / ((1 + height_a) * (1 + height_b))) / 2


def half_space(formulas: Formulas) -> Model | None:
    """g = diag(c) / h^2, where h is the distance to the domain's one bound."""
    x, bounds = formulas.coordinates, [*formulas.lower.items(), *formulas.upper.items()]
    if len(bounds) != 1 or formulas.periods or formulas.constraints:
        return None
    metric, ((k, bound),), sign = metric_of(formulas), bounds, 1 if formulas.lower else -1
    if metric.keys() != {(i, i) for i in range(len(x))}:
        return None
    bound = as_meant(bound)
    point = dict.fromkeys(x, sp.S.Zero) | {x[k]: bound + sign}
    c: list[Any] = [constant(metric[i, i] * (x[k] - bound) ** 2, point) for i in range(len(x))]
    if None in c:
        return None
    square = sp.Add(*(weight * part**2 for weight, part in zip(c, step_of(formulas), strict=True)))
    heights = (formulas.start[k] - bound) * (formulas.end[k] - bound)
    distance = 2 * sp.sqrt(c[k]) * sp.asinh(sp.sqrt(square / (c[k] * heights)) / 2)
    across = [i for i in range(len(x)) if i != k]
    scales, shifts = [*(sp.sqrt(c[i] / c[k]) for i in across), sign], [0] * len(across) + [bound]
    return Model("a hyperbolic half space", distance, "half_space", [*across, k], scales, shifts)


def _in_a_ball(model: Callable[[Formulas, Quadric], Model | None]) -> Callable[..., Model | None]:
    """The model, if the domain's one constraint is that 1 + u.W.u is positive."""

    def recognise(formulas: Formulas) -> Model | None:
        if len(formulas.constraints) != 1 or not _is_unbounded(formulas):
            return None
        (margin,) = formulas.constraints
        # As in norm(x) < 1.
        radius, rest = margin.as_independent(*formulas.coordinates, as_Add=True)
        if (-rest).is_nonnegative and not radius.is_negative and (rest**2).is_polynomial():
            margin = margin if rest.is_polynomial() else radius**2 - rest**2
        quadric = Quadric.of(margin, formulas.coordinates)
        return model(formulas, quadric) if quadric and not quadric.peak.is_negative else None

    return recognise


@_in_a_ball
def ball(formulas: Formulas, quadric: Quadric) -> Model | None:
    """g = c W / (1 + u.W.u)^2, where c and W are negative."""
    if not (c := _conformal_factor(formulas, quadric)):
        return None
    a, b, step = _ends(formulas, quadric)
    ratio = -quadric.dot(step, step) / ((1 + quadric.dot(a, a)) * (1 + quadric.dot(b, b)))
    return _model("a Poincare ball", sp.sqrt(-c) * sp.asinh(sp.sqrt(ratio)), "ball", quadric, -1)


@_in_a_ball
def klein_ball(formulas: Formulas, quadric: Quadric) -> Model | None:
    """g = c (W / w - W u u^T W / w^2), where w = 1 + u.W.u, and c and W are negative."""
    if not (c := _projective_factor(formulas, quadric, 1 / quadric.unit)):
        return None
    a, b, step = _ends(formulas, quadric)
    at_a, at_b = (1 + quadric.dot(p, p) for p in (a, b))
    square = (quadric.dot(a, step) ** 2 - at_a * quadric.dot(step, step)) / (at_a * at_b)
    return _model("a Klein ball", sp.sqrt(-c) * sp.asinh(sp.sqrt(square)), "klein", quadric, -1)


def stereographic_sphere(formulas: Formulas) -> Model | None:
    """g = c W / (1 + u.W.u)^2 with W positive, on all of base space."""
    dim = len(formulas.coordinates)
    if not _is_unbounded(formulas) or formulas.constraints or dim > MOST_DIMENSIONS_BY_ENTRY:
        return None
    for quadric in _quadrics(formulas):
        if c := _conformal_factor(formulas, quadric):
            # The chords to b and to its antipode, each as a sum of squares.
            (a, b, step), w = _ends(formulas, quadric), quadric.weights
            pairs = ((i, j) for i in range(dim) for j in range(i))
            wedge = sp.Add(*(w[i] * w[j] * (a[i] * b[j] - a[j] * b[i]) ** 2 for i, j in pairs))
            near, far = quadric.dot(step, step), (1 + quadric.dot(a, b)) ** 2 + wedge
            distance = sp.sqrt(c) * sp.atan2(sp.sqrt(near), sp.sqrt(far), evaluate=False)
            name = "a round sphere, seen stereographically"
            return _model(name, distance, "stereographic", quadric, 1)
    return None


def _quadrics(formulas: Formulas) -> list[Quadric]:
    given = formulas.embedding or [formulas.form.get((0, 0), sp.S.Zero)]
    found = quadrics_in(given, formulas.coordinates)
    return [quadric for quadric in found if not any(w.is_negative for w in quadric.weights)]

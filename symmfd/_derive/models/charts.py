"""The usual Cartesian charts of hyperbolic space and of the sphere."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symmfd._derive.formulas import Formulas
from symmfd._derive.models.matching import at_origin, matches, second_derivative, step_of
from symmfd._derive.proofs import is_zero
from symmfd._derive.symmetry import is_small, reduced_metric


def _dot(left: list[Any], right: list[Any]) -> Any:
    return sp.Add(*(p * q for p, q in zip(left, right, strict=True)))


def _is_unbounded(formulas: Formulas) -> bool:
    return not (formulas.lower or formulas.upper or formulas.periods)


def _is_ball(formulas: Formulas, k: Any) -> bool:
    """Whether the domain, which has one constraint, is where 1 - k x.x is positive."""
    x, (margin,) = formulas.coordinates, formulas.constraints
    centre = at_origin(formulas, margin)
    if not _is_unbounded(formulas) or centre.is_negative:
        return False
    return is_zero(margin - centre * (1 - k * _dot(x, x)))


def hyperboloid(formulas: Formulas) -> Any | None:
    """g = c (I - x x^T / (k + x.x)), the graph of a hyperboloid in Minkowski space."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if not (_is_unbounded(formulas) and is_small(formulas)) or formulas.constraints:
        return None
    if (0, 1) not in metric or (0, 0) not in metric:
        return None
    c = at_origin(formulas, metric[0, 0])
    k = -c / second_derivative(formulas, metric[0, 1], 0, 1)
    if not matches(formulas, lambda i, j: c * (int(i == j) - x[i] * x[j] / (k + _dot(x, x))), c, k):
        return None
    # The Minkowski chord, through the Poincare ball so that nearby points lose no digits.
    a, b = formulas.start, formulas.end
    step, middle = step_of(formulas), [p + q for p, q in zip(a, b, strict=True)]
    height_a, height_b = (sp.sqrt(k + _dot(p, p)) for p in (a, b))
    radius, heights = sp.sqrt(k), height_a + height_b
    rise = _dot(step, middle) / heights
    gap = [d * (2 * radius + heights) - m * rise for d, m in zip(step, middle, strict=True)]
    chord = sp.sqrt(_dot(gap, gap) / ((radius + height_a) * (radius + height_b))) / 2
    return 2 * sp.sqrt(c * k) * sp.asinh(chord / (2 * radius))


def half_space(formulas: Formulas) -> Any | None:
    """g = diag(c) / h^2, where the coordinate h is positive."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if list(formulas.lower.values()) != [0] or formulas.upper:
        return None
    if formulas.periods or formulas.constraints:
        return None
    (h,) = formulas.lower
    c = [sp.sympify(metric.get((i, i), 0)).xreplace({x[h]: sp.S.One}) for i in range(len(x))]
    if not matches(formulas, lambda i, j: int(i == j) * c[i] / x[h] ** 2, *c):
        return None
    a, b = formulas.start, formulas.end
    square = _dot(c, [part**2 for part in step_of(formulas)])
    return 2 * sp.sqrt(c[h]) * sp.asinh(sp.sqrt(square / (c[h] * a[h] * b[h])) / 2)


def ball(formulas: Formulas) -> Any | None:
    """g = c I / (1 - k x.x)^2, on the ball where the bracket is positive."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if len(formulas.constraints) != 1 or (0, 0) not in metric:
        return None
    c = at_origin(formulas, metric[0, 0])
    k = second_derivative(formulas, metric[0, 0], 0, 0) / (4 * c)
    if not _is_ball(formulas, k):
        return None
    if not matches(formulas, lambda i, j: int(i == j) * c / (1 - k * _dot(x, x)) ** 2, c, k):
        return None
    a, b = formulas.start, formulas.end
    step = step_of(formulas)
    ratio = k * _dot(step, step) / ((1 - k * _dot(a, a)) * (1 - k * _dot(b, b)))
    return sp.sqrt(c / k) * sp.asinh(sp.sqrt(ratio))


def klein_ball(formulas: Formulas) -> Any | None:
    """g = c (I / w + k x x^T / w^2), on the ball where w = 1 - k x.x is positive."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if (0, 0) not in metric or (0, 1) not in metric or len(formulas.constraints) != 1:
        return None
    c = at_origin(formulas, metric[0, 0])
    k = second_derivative(formulas, metric[0, 1], 0, 1) / c
    w = 1 - k * _dot(x, x)
    if not _is_ball(formulas, k):
        return None
    if not matches(formulas, lambda i, j: c * (int(i == j) * w + k * x[i] * x[j]) / w**2, c, k):
        return None
    a, b = formulas.start, formulas.end
    step = step_of(formulas)
    at_a, at_b = (1 - k * _dot(p, p) for p in (a, b))
    square = k * (at_a * _dot(step, step) + k * _dot(a, step) ** 2) / (at_a * at_b)
    return sp.sqrt(c / k) * sp.asinh(sp.sqrt(square))


def stereographic_sphere(formulas: Formulas) -> Any | None:
    """g = c I / (1 + k x.x)^2 with k positive, on all of base space."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if not (_is_unbounded(formulas) and is_small(formulas)) or formulas.constraints:
        return None
    if metric.keys() != {(i, i) for i in range(len(x))}:
        return None
    c = at_origin(formulas, metric[0, 0])
    k = -second_derivative(formulas, metric[0, 0], 0, 0) / (4 * c)
    if not k.is_positive:
        return None
    if not matches(formulas, lambda i, j: int(i == j) * c / (1 + k * _dot(x, x)) ** 2, c, k):
        return None
    # The chords to b and to its antipode, each as a sum of squares.
    a, b = formulas.start, formulas.end
    step = step_of(formulas)
    wedges = [a[i] * b[j] - a[j] * b[i] for i in range(len(x)) for j in range(i)]
    near, far = k * _dot(step, step), (1 + k * _dot(a, b)) ** 2 + k**2 * _dot(wedges, wedges)
    return sp.sqrt(c / k) * sp.atan2(sp.sqrt(near), sp.sqrt(far), evaluate=False)

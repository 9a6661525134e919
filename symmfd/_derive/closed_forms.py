"""A pass that recognises the standard charts of constant curvature, and gives their distance.

Each model reads its constants off the metric at one point. It applies only when the whole metric
is then proved equal to the model's, and the domain is all of the model's space.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp

from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.proofs import is_zero
from symmfd._derive.symmetry import is_small, reduced_metric


def flat_distance(formulas: Formulas, metric: Entries) -> Any | None:
    """For a constant metric. A box is convex, so its bounds do not matter."""
    coupled = {index for i, j in metric if i != j for index in (i, j)}
    if formulas.constraints or coupled & formulas.periods.keys():
        return None
    step = [b - a for a, b in zip(formulas.start, formulas.end, strict=True)]
    for index, period in formulas.periods.items():
        step[index] = _nearest_image(step[index], period)
    terms = ((2 - (i == j)) * entry * step[i] * step[j] for (i, j), entry in metric.items())
    return sp.sqrt(sp.Add(*terms))


def constant_curvature_distance(formulas: Formulas) -> tuple[str, Any] | None:
    """The name of the model that this metric is, and the distance in it."""
    for name, model in _MODELS.items():
        if len(formulas.coordinates) > 1 and (distance := model(formulas)) is not None:
            return name, distance
    return None


def _nearest_image(step: Any, period: Any) -> Any:
    return step - period * sp.floor(step / period + sp.S.Half, evaluate=False)


def _dot(left: list[Any], right: list[Any]) -> Any:
    return sp.Add(*(p * q for p, q in zip(left, right, strict=True)))


def _at_origin(formulas: Formulas, expression: Any) -> Any:
    return expression.xreplace(dict.fromkeys(formulas.coordinates, sp.S.Zero))


def _matches(formulas: Formulas, model: Callable[[int, int], Any], *constants: Any) -> bool:
    if any(c == 0 or c.has(sp.nan, sp.zoo, sp.oo, sp.I, *formulas.coordinates) for c in constants):
        return False
    metric, dim = reduced_metric(formulas), len(formulas.coordinates)
    pairs = ((i, j) for i in range(dim) for j in range(i, dim))
    return all(is_zero(metric.get((i, j), 0) - model(i, j)) for i, j in pairs)


def _is_unbounded(formulas: Formulas) -> bool:
    return not (formulas.lower or formulas.upper or formulas.periods)


def _hyperboloid(formulas: Formulas) -> Any | None:
    """g = c (I - x x^T / (k + x.x)), the graph of a hyperboloid in Minkowski space."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if not (_is_unbounded(formulas) and is_small(formulas)) or formulas.constraints:
        return None
    if (0, 1) not in metric or (0, 0) not in metric:
        return None
    c = _at_origin(formulas, metric[0, 0])
    k = -c / _at_origin(formulas, metric[0, 1].diff(x[0], x[1]))
    if not _matches(
        formulas, lambda i, j: c * (int(i == j) - x[i] * x[j] / (k + _dot(x, x))), c, k
    ):
        return None
    # The Minkowski chord, through the Poincare ball so that nearby points lose no digits.
    a, b = formulas.start, formulas.end
    step, middle = ([q + sign * p for p, q in zip(a, b, strict=True)] for sign in (-1, 1))
    height_a, height_b = (sp.sqrt(k + _dot(p, p)) for p in (a, b))
    radius, heights = sp.sqrt(k), height_a + height_b
    rise = _dot(step, middle) / heights
    gap = [d * (2 * radius + heights) - m * rise for d, m in zip(step, middle, strict=True)]
    chord = sp.sqrt(_dot(gap, gap) / ((radius + height_a) * (radius + height_b))) / 2
    return 2 * sp.sqrt(c * k) * sp.asinh(chord / (2 * radius))


def _half_space(formulas: Formulas) -> Any | None:
    """g = diag(c) / h^2, where the coordinate h is positive."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if list(formulas.lower.values()) != [0] or formulas.upper:
        return None
    if formulas.periods or formulas.constraints:
        return None
    (h,) = formulas.lower
    c = [sp.sympify(metric.get((i, i), 0)).xreplace({x[h]: sp.S.One}) for i in range(len(x))]
    if not _matches(formulas, lambda i, j: int(i == j) * c[i] / x[h] ** 2, *c):
        return None
    a, b = formulas.start, formulas.end
    square = _dot(c, [(q - p) ** 2 for p, q in zip(a, b, strict=True)])
    return 2 * sp.sqrt(c[h]) * sp.asinh(sp.sqrt(square / (c[h] * a[h] * b[h])) / 2)


def _ball(formulas: Formulas) -> Any | None:
    """g = c I / (1 - k x.x)^2, on the ball where the bracket is positive."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if not _is_unbounded(formulas) or len(formulas.constraints) != 1 or (0, 0) not in metric:
        return None
    c, (margin,) = _at_origin(formulas, metric[0, 0]), formulas.constraints
    k = _at_origin(formulas, metric[0, 0].diff(x[0], 2)) / (4 * c)
    centre = _at_origin(formulas, margin)
    if centre.is_negative or not is_zero(margin - centre * (1 - k * _dot(x, x))):
        return None
    if not _matches(formulas, lambda i, j: int(i == j) * c / (1 - k * _dot(x, x)) ** 2, c, k):
        return None
    a, b = formulas.start, formulas.end
    step = [q - p for p, q in zip(a, b, strict=True)]
    ratio = k * _dot(step, step) / ((1 - k * _dot(a, a)) * (1 - k * _dot(b, b)))
    return sp.sqrt(c / k) * sp.asinh(sp.sqrt(ratio))


def _sphere(formulas: Formulas) -> Any | None:
    """g = c (dt^2 + cos(t)^2 dw^2), with t from pole to pole and w of period 2 pi."""
    x, metric = formulas.coordinates, reduced_metric(formulas)
    if len(x) != 2 or list(formulas.periods.values()) != [2 * sp.pi] or formulas.constraints:
        return None
    (w,) = formulas.periods
    t = 1 - w
    poles = formulas.lower.get(t), formulas.upper.get(t)
    radius_at = {(-sp.pi / 2, sp.pi / 2): sp.cos, (0, sp.pi): sp.sin}.get(poles)
    c = sp.sympify(metric.get((t, t), 0))
    if not radius_at:
        return None
    if not _matches(formulas, lambda i, j: int(i == j) * c * radius_at(x[t]) ** (2 * (i == w)), c):
        return None
    # The haversine of the angle and of its supplement, each a sum of terms of one sign.
    a, b = formulas.start, formulas.end
    across, half_turn = radius_at(a[t]) * radius_at(b[t]), (b[w] - a[w]) / 2
    near = sp.sin((b[t] - a[t]) / 2) ** 2 + across * sp.sin(half_turn) ** 2
    opposite = sp.sin if radius_at is sp.cos else sp.cos
    far = opposite((a[t] + b[t]) / 2) ** 2 + across * sp.cos(half_turn) ** 2
    return 2 * sp.sqrt(c) * sp.atan2(sp.sqrt(near), sp.sqrt(far), evaluate=False)


_MODELS = {
    "a hyperboloid": _hyperboloid,
    "a hyperbolic half space": _half_space,
    "a Poincare ball": _ball,
    "a round sphere": _sphere,
}

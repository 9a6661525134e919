"""The sphere in hyperspherical angles, and flat and hyperbolic space in a radius and such angles.

Each angle but the last runs from pole to pole, as a latitude or a colatitude, and the last has the
period 2 pi. They may be declared in any order.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy as sp

from symmfd._derive.formulas import Formulas
from symmfd._derive.models.matching import MOST_OPERATIONS, at_origin, either_root
from symmfd._derive.proofs import has_creases, is_zero
from symmfd._derive.size import operations, symbols_in
from symmfd._derive.symmetry import can_be_examined, reduced_metric

#: By an angle's bounds: the radius of the sphere of the angles after it, and its height.
_WIDTH_AND_HEIGHT = {(-sp.pi / 2, sp.pi / 2): (sp.cos, sp.sin), (0, sp.pi): (sp.sin, sp.cos)}


@dataclass(frozen=True)
class _Chart:
    """g = e dr^2 + w dOmega^2, where dOmega^2 is the unit sphere's. `radial` may be None."""

    formulas: Formulas
    angles: list[int]
    radial: int | None
    e: Any
    w: Any

    def haversines(self, angles: list[int]) -> tuple[Any, Any, Any]:
        """Of the angle and of its supplement, as sums of terms of one sign; and the next weight."""
        if len(angles) > 1:
            # By halves, so that the formula is neither deep nor long in many dimensions.
            near, far, weight = self.haversines(angles[: len(angles) // 2])
            rest = self.haversines(angles[len(angles) // 2 :])
            return near + weight * rest[0], far + weight * rest[1], weight * rest[2]
        (k,) = angles
        a, b = self.formulas.start[k], self.formulas.end[k]
        if k in self.formulas.periods:
            return sp.sin((b - a) / 2) ** 2, sp.cos((b - a) / 2) ** 2, sp.S.One
        width, height = _functions(self.formulas, k)
        return sp.sin((b - a) / 2) ** 2, height((a + b) / 2) ** 2, width(a) * width(b)


def hyperspherical(formulas: Formulas) -> tuple[str, Any] | None:
    """The name of the model, and the distance in it."""
    chart = _chart(formulas)
    if chart is None or chart.w == 0:
        return None
    near, far, _ = chart.haversines(chart.angles)
    if chart.radial is None:
        angle = 2 * sp.atan2(sp.sqrt(near), sp.sqrt(far), evaluate=False)
        return "a round sphere", sp.sqrt(chart.w) * angle
    r, a, b = (x[chart.radial] for x in (formulas.coordinates, formulas.start, formulas.end))
    e = chart.e.xreplace({r: sp.S.Zero})
    if e == 0 or e.has(sp.nan, sp.zoo) or not is_zero(chart.e - e):
        return None
    if is_zero(chart.w - e * r**2):
        return "flat space in polar coordinates", sp.sqrt(e * ((b - a) ** 2 + 4 * a * b * near))
    if not chart.w.has(sp.sinh, sp.cosh):
        return None
    s = either_root(at_origin(formulas, chart.w.diff(r, 4)) / (8 * e))
    if (
        s == 0
        or s.has(sp.nan, sp.zoo, sp.I)
        or not is_zero(chart.w - e * (sp.sinh(s * r) / s) ** 2)
    ):
        return None
    square = sp.sinh(s * (b - a) / 2) ** 2 + sp.sinh(s * a) * sp.sinh(s * b) * near
    return "hyperbolic space in polar coordinates", 2 * sp.sqrt(e / s**2) * sp.asinh(
        sp.sqrt(square)
    )


def _functions(formulas: Formulas, index: int) -> Any:
    return _WIDTH_AND_HEIGHT.get((formulas.lower.get(index), formulas.upper.get(index)))


def _chart(formulas: Formulas) -> _Chart | None:
    if list(formulas.periods.values()) != [2 * sp.pi] or formulas.constraints:
        return None
    rest = [k for k in range(len(formulas.coordinates)) if k not in formulas.periods]
    polar = [k for k in rest if _functions(formulas, k)]
    others = [k for k in rest if k not in polar]
    radial = others.pop() if others else None
    # The radius may have an upper bound: a ball about the origin is convex.
    if not polar or others or (radial is not None and formulas.lower.get(radial) != 0):
        return None
    chart = _from_embedding(formulas, polar, radial) or _from_metric(formulas, polar, radial)
    is_short = chart and max(map(operations, (chart.e, chart.w))) <= MOST_OPERATIONS
    return chart if is_short else None


def _from_embedding(formulas: Formulas, polar: list[int], radial: int | None) -> _Chart | None:
    """For the usual products of sines and cosines, whose metric is too long to form."""
    x, form, (last,) = formulas.coordinates, formulas.form, formulas.periods
    entries = dict(enumerate(formulas.embedding))
    if form.keys() != {(k, k) for k in entries} or any(symbols_in(g) & {*x} for g in form.values()):
        return None
    polar = sorted(polar, key=lambda i: -sum(x[i] in symbols_in(f) for f in entries.values()))
    unit, width = [], sp.S.One
    for i in polar:
        unit.append(width * _functions(formulas, i)[1](x[i]))
        width *= _functions(formulas, i)[0](x[i])
    wanted = {*unit, width * sp.cos(x[last]), width * sp.sin(x[last])}
    angles, squares, e = {x[i] for i in (*polar, last)}, set(), sp.S.Zero
    for k, entry in entries.items():
        factors = sp.sift(sp.Mul.make_args(entry), lambda part: bool(symbols_in(part) & angles))
        direction, size = sp.Mul(*factors[True]), sp.Mul(*factors[False])
        if operations(size) > MOST_OPERATIONS or has_creases(size):
            return None
        slope = 0 if radial is None else form[k, k] * size.diff(x[radial]) ** 2
        if direction == 1:
            e += slope
        elif direction in wanted:
            wanted.remove(direction)
            squares.add((form[k, k] * size**2, slope))
        else:
            return None
    if wanted or len(squares) != 1:
        return None
    ((w, slope),) = squares
    return _Chart(formulas, [*polar, last], radial, e + slope, w)


def _from_metric(formulas: Formulas, polar: list[int], radial: int | None) -> _Chart | None:
    if not can_be_examined(formulas):
        return None
    x, metric, (last,) = formulas.coordinates, reduced_metric(formulas), formulas.periods
    equator = {x[i]: (formulas.lower[i] + formulas.upper[i]) / 2 for i in polar} | {x[last]: 0}
    diagonal = [sp.sympify(metric.get((i, i), 0)) for i in range(len(x))]
    w, left, order = diagonal[last].xreplace(equator), list(polar), []
    if w.has(sp.nan, sp.zoo):
        return None
    expected = w
    while left:
        if (i := next((i for i in left if is_zero(diagonal[i] - expected)), None)) is None:
            return None
        left.remove(i)
        order.append(i)
        expected *= _functions(formulas, i)[0](x[i]) ** 2
    mixed = (entry for (i, j), entry in metric.items() if i != j)
    if not (is_zero(diagonal[last] - expected) and all(map(is_zero, mixed))):
        return None
    e = sp.S.Zero if radial is None else diagonal[radial].xreplace(equator)
    if radial is not None and not is_zero(diagonal[radial] - e):
        return None
    return _Chart(formulas, [*order, last], radial, e, w)

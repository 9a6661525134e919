"""The sphere in hyperspherical angles, and flat and hyperbolic space in a radius and such angles.

Each angle but the last runs from pole to pole, and the last is periodic. So the domain tells each
angle's unit and its zero, and the formulas are examined in colatitudes and radians.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symmfd._derive.constants import as_meant
from symmfd._derive.formulas import Formulas
from symmfd._derive.models.matching import (
    MOST_OPERATIONS,
    Model,
    arguments_of_sines,
    common,
    either_root,
    is_identity,
    is_number,
    shifted,
)
from symmfd._derive.proofs import has_creases, is_zero
from symmfd._derive.size import operations, symbols_in
from symmfd._derive.symmetry import can_be_examined, is_small, reduced_metric


@dataclass(frozen=True)
class _Axes:
    """Which coordinates are the radius, the polar angles and the longitude.

    `radial` may be None.
    """

    polar: list[int]
    last: int
    radial: int | None
    #: The parameters that may set the unit of an angle.
    units: set[Any]


@dataclass(frozen=True)
class _Form:
    """g = e dr^2 + w dOmega^2, where dOmega^2 is the unit sphere's, with its angles in order."""

    angles: list[int]
    e: Any
    w: Any


def unit_parameters(formulas: Formulas) -> list[str]:
    """The parameters whose values, and not only their signs, decide if this is such a model."""
    axes = _axes(formulas)
    return sorted(symbol.name for symbol in axes.units) if axes else []


def hyperspherical(formulas: Formulas) -> Model | None:
    if (axes := _axes(formulas)) is None:
        return None
    standard, scales, shifts = _in_radians(formulas, axes)
    form = _from_embedding(standard, axes) or _from_metric(standard, axes)
    if not form or form.w == 0 or max(map(operations, (form.e, form.w))) > MOST_OPERATIONS:
        return None

    def haversines(angles: list[int]) -> tuple[Any, Any, Any]:
        """The haversines of the angle and of its supplement, and the next weight.

        Both are sums of terms of one sign, so that no digits cancel.
        """
        if len(angles) > 1:
            # By halves, so that the formula is neither deep nor long in many dimensions.
            near, far, weight = haversines(angles[: len(angles) // 2])
            rest = haversines(angles[len(angles) // 2 :])
            return near + weight * rest[0], far + weight * rest[1], weight * rest[2]
        (k,) = angles
        a, b = formulas.start[k], formulas.end[k]
        half = scales[k] * (b - a) / 2
        if k == axes.last:
            return sp.sin(half) ** 2, sp.cos(half) ** 2, sp.S.One
        a, b = (sp.expand_mul(scales[k] * (end - shifts[k])) for end in (a, b))
        return sp.sin(half) ** 2, sp.cos((a + b) / 2) ** 2, sp.sin(a) * sp.sin(b)

    def model(name: str, distance: Any, chart: str, radial_scale: Any = None) -> Model:
        order = [k for k in (axes.radial, *form.angles) if k is not None]
        own = [radial_scale if k == axes.radial else scales[k] for k in order]
        return Model(name, distance, chart, order, own, [shifts[k] for k in order])

    near, far, _ = haversines(form.angles)
    if (k := axes.radial) is None:
        angle = 2 * sp.atan2(sp.sqrt(near), sp.sqrt(far), evaluate=False)
        return model("a round sphere", sp.sqrt(form.w) * angle, "angles")
    r, a, b = formulas.coordinates[k], formulas.start[k] - shifts[k], formulas.end[k] - shifts[k]
    e = form.e.xreplace({r: sp.S.Zero})
    if not (is_number(e) and is_zero(form.e - e)):
        return None
    if is_zero(form.w - e * r**2):
        distance = sp.sqrt(e * ((b - a) ** 2 + 4 * a * b * near))
        return model("flat space in polar coordinates", distance, "flat_polar", 1)
    if not form.w.has(sp.sinh, sp.cosh):
        return None
    s = either_root(form.w.diff(r, 4).xreplace({r: sp.S.Zero}) / (8 * e))
    if not (is_number(s) and is_identity(form.w - e * (sp.sinh(s * r) / s) ** 2)):
        return None
    square = sp.sinh(s * (b - a) / 2) ** 2 + sp.sinh(s * a) * sp.sinh(s * b) * near
    distance = 2 * sp.sqrt(e / s**2) * sp.asinh(sp.sqrt(square))
    return model("hyperbolic space in polar coordinates", distance, "hyperbolic_polar", abs(s))


def _axes(formulas: Formulas) -> _Axes | None:
    x = formulas.coordinates
    if len(formulas.periods) != 1 or formulas.constraints or len(formulas.lower) != len(x) - 1:
        return None
    arguments = arguments_of_sines([*formulas.embedding, *formulas.form.values()])
    inside = {
        z for argument in arguments if symbols_in(argument) & {*x} for z in symbols_in(argument)
    }
    polar = [k for k in sorted(formulas.upper) if x[k] in inside]
    # The radius may have an upper bound: a ball about the origin is convex.
    others = [k for k in formulas.lower if k not in polar]
    if not polar or len(others) > 1 or len(polar) + len(others) != len(x) - 1:
        return None
    ((last, period),) = formulas.periods.items()
    inside = inside.union(*(symbols_in(formulas.upper[k] - formulas.lower[k]) for k in polar))
    units = (inside | symbols_in(period)) & {*formulas.parameters}
    return _Axes(polar, last, others[0] if others else None, units)


def _in_radians(formulas: Formulas, axes: _Axes) -> tuple[Formulas, list[Any], list[Any]]:
    """The formulas in the coordinates scale * (x - shift), with those scales and shifts."""
    x, given = formulas.coordinates, formulas.definition.scalars
    values = {symbol: as_meant(sp.Float(given[symbol.name])) for symbol in axes.units}

    def read(expression: Any) -> Any:
        return as_meant(expression).xreplace(values)

    shifts = [read(formulas.lower.get(k, sp.S.Zero)) for k in range(len(x))]
    scales = [sp.S.One] * len(x)
    scales[axes.last] = 2 * sp.pi / read(formulas.periods[axes.last])
    for k in axes.polar:
        scales[k] = sp.pi / (read(formulas.upper[k]) - shifts[k])
    moved = {z: z / scale + shift for z, scale, shift in zip(x, scales, shifts, strict=True)}
    embedding = [shifted(read(entry), moved) for entry in formulas.embedding]
    form = {
        (i, j): shifted(read(entry), moved) / (1 if embedding else scales[i] * scales[j])
        for (i, j), entry in formulas.form.items()
    }
    return replace(formulas, embedding=embedding, form=form), scales, shifts


def _from_embedding(formulas: Formulas, axes: _Axes) -> _Form | None:
    """Read the form from an embedding of sines and cosines, whose metric is too long to form."""
    x, form, last, radial = formulas.coordinates, formulas.form, axes.last, axes.radial
    entries = dict(enumerate(formulas.embedding))
    if form.keys() != {(k, k) for k in entries} or any(symbols_in(g) & {*x} for g in form.values()):
        return None
    polar = sorted(axes.polar, key=lambda i: -sum(x[i] in symbols_in(f) for f in entries.values()))
    unit, width = [], sp.S.One
    for i in polar:
        unit.append(width * sp.cos(x[i]))
        width *= sp.sin(x[i])
    wanted = {*unit, width * sp.cos(x[last]), width * sp.sin(x[last])}
    angles, squares, e = {x[i] for i in (*polar, last)}, set(), sp.S.Zero
    for k, entry in entries.items():
        # Where the sphere's centre lies does not matter.
        moving = entry.as_independent(*x, as_Add=True)[1]
        factors = sp.sift(sp.Mul.make_args(moving), lambda part: bool(symbols_in(part) & angles))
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
    return _Form([*polar, last], e + slope, w)


def _from_metric(formulas: Formulas, axes: _Axes) -> _Form | None:
    if not can_be_examined(formulas) or (formulas.embedding and not is_small(formulas)):
        return None
    x, metric, last, radial = formulas.coordinates, reduced_metric(formulas), axes.last, axes.radial
    equator = {x[i]: sp.pi / 2 for i in axes.polar} | {x[last]: sp.S.Zero}
    diagonal = [sp.sympify(metric.get((i, i), 0)) for i in range(len(x))]
    sizes = [entry.xreplace(equator) for entry in diagonal]
    w, left, order, width = common([sizes[i] for i in (last, *axes.polar)]), [*axes.polar], [], 1
    if w is None:
        return None
    while left:
        fitting = (i for i in left if is_identity(diagonal[i] - sizes[i] * width))
        if (i := next(fitting, None)) is None:
            return None
        left.remove(i)
        order.append(i)
        width *= sp.sin(x[i]) ** 2
    mixed = (entry for (i, j), entry in metric.items() if i != j)
    if not (is_identity(diagonal[last] - w * width) and all(map(is_identity, mixed))):
        return None
    if radial is not None and not is_zero(diagonal[radial] - sizes[radial]):
        return None
    return _Form([*order, last], sp.S.Zero if radial is None else sizes[radial], w)

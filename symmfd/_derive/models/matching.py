"""What every model needs to read its constants, and to prove that it fits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy as sp

from symmfd._derive.formulas import Formulas
from symmfd._derive.proofs import is_zero
from symmfd._derive.size import operations
from symmfd._derive.symmetry import reduced_metric

#: In a formula that is differentiated more than once. Those of the models are far shorter.
MOST_OPERATIONS = 150


def step_of(formulas: Formulas) -> list[Any]:
    """From the start to the end, the shorter way round each period."""
    step = [b - a for a, b in zip(formulas.start, formulas.end, strict=True)]
    for index, period in formulas.periods.items():
        step[index] -= period * sp.floor(step[index] / period + sp.S.Half, evaluate=False)
    return step


def at_origin(formulas: Formulas, expression: Any) -> Any:
    return expression.xreplace(dict.fromkeys(formulas.coordinates, sp.S.Zero))


def matches(formulas: Formulas, model: Callable[[int, int], Any], *constants: Any) -> bool:
    if any(c == 0 or c.has(sp.nan, sp.zoo, sp.oo, sp.I, *formulas.coordinates) for c in constants):
        return False
    metric, dim = reduced_metric(formulas), len(formulas.coordinates)
    pairs = ((i, j) for i in range(dim) for j in range(i, dim))
    return all(is_zero(metric.get((i, j), 0) - model(i, j)) for i, j in pairs)


def either_root(square: Any) -> Any:
    """Of whichever sign has the simpler form, for a constant whose sign does not matter."""
    return sp.sqrt(square).replace(sp.Abs, lambda inner: inner)


def second_derivative(formulas: Formulas, expression: Any, i: int, j: int) -> Any:
    """At the origin. NaN, which no model matches, for a formula that is too long."""
    x = formulas.coordinates
    plane = expression.xreplace({z: sp.S.Zero for z in x if z not in (x[i], x[j])})
    if operations(plane) > MOST_OPERATIONS:
        return sp.nan
    return at_origin(formulas, plane.diff(x[i]).diff(x[j]))

"""Derivatives of array formulas, as array formulas. SymPy takes minutes over the same as sums."""

from __future__ import annotations

from functools import cache
from typing import Any

import sympy as sp

from symmfd._derive.arrays.calls import Call, d
from symmfd._derive.size import symbols_in


def rate_of(expression: Any, direction: dict[Any, Any]) -> Any:
    """The directional derivative of an expression. `direction` gives each moving symbol's rate."""

    @cache
    def rate(part: Any) -> Any:
        if part in direction or symbols_in(part).isdisjoint(direction):
            return sp.sympify(direction.get(part, 0))
        if isinstance(part, Call):
            moving = {k: own for k, own in enumerate(map(rate, part.operands)) if own != 0}
            return sp.sympify(part.operation.rate(moving, part.operands, part) if moving else 0)
        stand_ins = {inner: sp.Dummy(real=True) for inner in _leaves(part)}
        plain, back = part.xreplace(stand_ins), {dummy: x for x, dummy in stand_ins.items()}
        slopes = ((plain.diff(dummy), rate(x)) for x, dummy in stand_ins.items() if rate(x) != 0)
        return sp.Add(*(slope.xreplace(back) * own for slope, own in slopes))

    return rate(expression)


def without_differentials(expression: Any, velocity: dict[Any, Any]) -> Any:
    return expression.replace(d, lambda moving: rate_of(moving, velocity))


def _leaves(expression: Any) -> set[Any]:
    """The symbols and the outermost calls of an expression."""
    if isinstance(expression, Call | sp.Symbol):
        return {expression}
    return set().union(*map(_leaves, expression.args))

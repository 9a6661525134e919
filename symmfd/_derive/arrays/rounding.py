"""Smooth stand-ins for the creased functions, which tend to them as a width goes to 0."""

from __future__ import annotations

from functools import cache, reduce
from typing import Any

import sympy as sp

from symmfd._derive.arrays.calls import Call, shape_of
from symmfd._derive.arrays.operations import Greatest
from symmfd._derive.functions import sigmoid, softplus
from symmfd._derive.size import parts

_CREASED = (sp.Max, sp.Min, sp.Abs, sp.Piecewise)


def has_creased_arrays(expressions: list[Any]) -> bool:
    return any(isinstance(part, _CREASED) and shape_of(part) for part in parts(expressions))


def rounded(expression: Any, width: Any) -> Any:
    """The expression with every crease rounded off over this width."""

    def ramp(x: Any) -> Any:
        return width * softplus(x / width)

    def share(test: Any) -> Any:
        if isinstance(test, sp.And):
            return sp.Mul(*map(share, test.args))
        if isinstance(test, sp.Or):
            return 1 - sp.Mul(*(1 - share(part) for part in test.args))
        if test == sp.true:
            return sp.S.One
        margin = smooth(test.gts - test.lts) / width
        peaks = (x.operation for x in sp.Add.make_args(test.lts - test.gts) if isinstance(x, Call))
        # In `max` of an array, the entries' weights become a softmax, where the largest entry
        # cancels.
        return sp.exp(margin) if any(isinstance(x, Greatest) for x in peaks) else sigmoid(margin)

    @cache
    def smooth(part: Any) -> Any:
        if not any(isinstance(inner, _CREASED) for inner in parts([part])):
            return part
        if isinstance(part, sp.Piecewise):
            cases = [(smooth(value), share(test)) for value, test in reversed(part.args)]
            return reduce(lambda rest, case: rest + (case[0] - rest) * case[1], cases, sp.S.Zero)
        operands = list(map(smooth, part.args))
        if isinstance(part, sp.Abs):
            return ramp(2 * operands[0]) - operands[0]
        if isinstance(part, sp.Max | sp.Min):
            sign = 1 if isinstance(part, sp.Max) else -1
            operands.sort(key=lambda operand: not operand.is_number)
            return reduce(lambda p, q: p + sign * ramp(sign * (q - p)), operands)
        return part.func(*operands)

    return smooth(expression)

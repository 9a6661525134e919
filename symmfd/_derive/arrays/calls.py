"""Array operations inside SymPy expressions.

SymPy treats an array as one real number, which is right for elementwise arithmetic. Any other
operation is wrapped in a `Call`, which SymPy leaves alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.symbol import Str

from symmfd._derive.arrays.operations import Gather, Operation, Shape, Stack, applied
from symmfd._derive.size import parts

_LABELLED: dict[str, Operation] = {}


class Call(sp.Expr):
    """An array operation in SymPy. Its arguments are a label for it, and then the operands."""

    is_commutative, is_real, is_number = True, True, False

    @property
    def operation(self) -> Operation:
        return _LABELLED[self.args[0].name]

    @property
    def operands(self) -> tuple[Any, ...]:
        return tuple(self.args[1:])

    def has(self, *patterns: Any) -> bool:
        """Hides a `Piecewise`, which SymPy would lift out of the call as if it chose one number."""
        return patterns != (sp.Piecewise,) and bool(super().has(*patterns))

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return (self.operation.is_sum and all(x.is_nonnegative for x in self.operands)) or None


class d(sp.Function):
    """The differential: the rate of a formula as the point moves at its velocity."""

    is_real, is_number = True, False


@applied.register(sp.Basic)
def call(first: Any, operation: Operation, operands: Sequence[Any]) -> Any:
    _LABELLED[repr(operation)] = operation
    return Call(Str(repr(operation)), *map(sp.sympify, operands))


def whole(symbol: Any, shape: Shape) -> Any:
    """The array that a symbol stands for."""
    return Gather.reshape(shape, shape)(symbol)


def shape_of(value: Any) -> Shape:
    """The shape of an expression, or of a list of them."""
    return (len(value),) if isinstance(value, list) else _shape(value)


def size_of(values: Iterable[Any]) -> int:
    return sum(math.prod(shape_of(value)) for value in values)


@lru_cache(maxsize=1 << 18)
def _shape(expression: Any) -> Shape:
    if isinstance(expression, Call):
        return expression.operation.shape
    shapes = set(map(_shape, expression.args)) - {()}
    return np.broadcast_shapes(*shapes) if shapes else ()


def packed(value: Any) -> Any:
    """Turn a list of expressions into one vector expression."""
    return Stack((len(value),))(*map(sp.sympify, value)) if isinstance(value, list) else value


def entries_of(value: Any) -> list[Any] | None:
    """The entries of an array in row-major order, or None unless it was built from entries."""
    if isinstance(value, Call) and isinstance(value.operation, Stack):
        return list(value.operands)
    return value if isinstance(value, list) else None if shape_of(value) else [value]


def has_calls(expressions: Iterable[Any]) -> bool:
    return any(isinstance(part, Call | d) for part in parts(expressions))

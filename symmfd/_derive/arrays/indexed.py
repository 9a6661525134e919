"""Array formulas in SymPy's own terms: sums over the entries of matrix symbols."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symmfd._derive.arrays.calls import Call, has_calls, shape_of
from symmfd._derive.arrays.kernel_sums import KernelSum, kernel_derivative
from symmfd._derive.arrays.matrices import Determinant, Inverse
from symmfd._derive.arrays.operations import (
    Contract,
    Gather,
    Greatest,
    Scatter,
    Shape,
    Stack,
    strides_of,
)
from symmfd._derive.arrays.splines import Spline
from symmfd._derive.size import symbols_in

Index = tuple[Any, ...]

# Sums of up to this many terms are written out, and so are inverses of up to this size.
_SHORT_SUM = 8
_SMALL_MATRIX = 3


def array_symbol(name: str, shape: Shape) -> Any:
    """A `MatrixSymbol` for a vector (a column) or a matrix, or an `IndexedBase` for more axes."""
    if len(shape) > 2:
        return sp.IndexedBase(name, shape=shape, real=True)
    return sp.MatrixSymbol(name, *(*shape, 1)[:2])


def entry_of(symbol: Any, index: Index) -> Any:
    return symbol[(*index, 0) if len(index) == 1 else index]


class Indexed:
    """Writes one entry of an array expression, at an index of numbers or symbols."""

    def __init__(self, symbols: dict[Any, Any]) -> None:
        """`symbols` maps each symbol of the formulas to its replacement in the result."""
        self._symbols, self._count = symbols, itertools.count()
        self._entry = cache(self._find)

    def __call__(self, expression: Any, index: Index = ()) -> Any:
        shape = shape_of(expression)
        own = zip(index[len(index) - len(shape) :], shape, strict=False)
        return self._entry(expression, tuple(i if size > 1 else 0 for i, size in own))

    def _find(self, expression: Any, index: Index) -> Any:
        if isinstance(expression, Call):
            return self._call(expression, index)
        if not expression.args:
            return self._symbols.get(expression, expression)
        if not (has_calls([expression]) or self._symbols.keys() & symbols_in(expression)):
            return expression
        unevaluated = {"evaluate": False} if isinstance(expression, sp.Max | sp.Min) else {}
        return expression.func(*(self(part, index) for part in expression.args), **unevaluated)

    def _call(self, call: Call, index: Index) -> Any:
        operation, (first, *others) = call.operation, call.operands
        match operation:
            case Gather() if first.is_Dummy and first in self._symbols:
                return entry_of(self._symbols[first], _source_index(operation, index))
            case Gather():
                return self(first, _source_index(operation, index))
            case Stack() if call in self._symbols:
                return entry_of(self._symbols[call], index)
            case Stack():
                place = _place(operation.shape, index)
                entries = enumerate(call.operands)
                return sp.Add(*(sp.KroneckerDelta(place, k) * self(x) for k, x in entries))
            case Scatter(gather=gather):
                return self._scatter(gather, first, index)
            case Contract():
                return self._contract(operation, call.operands, index)
            case Greatest(cancels=True):
                return sp.S.Zero
            case Greatest(source=source, target=target):
                axes = zip(index, source, target, strict=True)
                choices = (range(size) if kept == 1 else [i] for i, size, kept in axes)
                return sp.Max(
                    *(self(first, i) for i in itertools.product(*choices)), evaluate=False
                )
            case Inverse() | Determinant():
                return self._linear_algebra(operation, first, index)
            case KernelSum():
                return self._sum([operation.rows], lambda row: self._kernel(call, row[0], index))
            case Spline():
                grids = sorted(symbol.name.partition("[")[0] for symbol in symbols_in(first))
                spline = sp.Function("_".join(["interpolate", *grids[:1]]), real=True)
                axes = sp.symbols(f"s:{len(others)}", cls=sp.Dummy, real=True)
                slope = spline(*axes).diff(*zip(axes, operation.orders, strict=True))
                places = [self(place, index) for place in others]
                return sp.Subs(slope, axes, places) if any(operation.orders) else spline(*places)
        arguments = (self._symbols.get(x, x) for x in sorted(symbols_in(call), key=str))
        return sp.Function(type(operation).__name__, real=True)(*index, *arguments)

    def _sum(self, sizes: Sequence[int], term: Callable[[Index], Any], before: Index = ()) -> Any:
        if not sizes:
            return term(before)
        if sizes[0] <= _SHORT_SUM:
            return sp.Add(*(self._sum(sizes[1:], term, (*before, k)) for k in range(sizes[0])))
        k = sp.Symbol(f"k_{next(self._count)}", integer=True)
        return sp.Sum(self._sum(sizes[1:], term, (*before, k)), (k, 0, sizes[0] - 1))

    def _kernel(self, call: Call, row: Any, index: Index) -> Any:
        """One row's term of a kernel sum."""
        x, centres, radii, heights = call.operands
        bend = -2 / self(radii, (row,)) ** 2

        def offset(axis: Any) -> Any:
            return self(x, (axis,)) - self(centres, (row, axis))

        t = 1 + bend / 2 * self._sum(shape_of(x), lambda axis: offset(*axis) ** 2)
        return self(heights, (row,)) * kernel_derivative(
            index,
            sp.Max(0, t, evaluate=False),
            lambda axis: bend * offset(axis),
            lambda *axes: bend * sp.KroneckerDelta(*axes),
        )

    def _scatter(self, gather: Gather, operand: Any, index: Index) -> Any:
        summed = [axis for axis, stride in enumerate(gather.strides) if not stride]
        if Scatter.total(gather.target, summed).gather.strides == gather.strides and (
            math.prod(gather.source) == math.prod(Scatter.total(gather.target, summed).shape)
        ):

            def along(inner: Index) -> Any:
                kept = iter(i for i, size in zip(index, gather.source, strict=True) if size > 1)
                own = dict(zip(summed, inner, strict=True))
                axes = range(len(gather.target))
                return self(operand, tuple(own[k] if k in own else next(kept) for k in axes))

            return self._sum([gather.target[axis] for axis in summed], along)

        def if_here(inner: Index) -> Any:
            place = _place(gather.source, _source_index(gather, inner))
            return sp.KroneckerDelta(place, _place(gather.source, index)) * self(operand, inner)

        return self._sum(gather.target, if_here)

    def _contract(self, operation: Contract, operands: Sequence[Any], index: Index) -> Any:
        *given, result = operation.letters
        summed = [letter for letter in operation.sizes if letter not in result]

        def term(inner: Index) -> Any:
            places = dict(zip([*result, *summed], index + inner, strict=True))
            pairs = zip(operands, given, strict=True)
            return sp.Mul(*(self(x, tuple(map(places.get, letters))) for x, letters in pairs))

        return self._sum([operation.sizes[letter] for letter in summed], term)

    def _linear_algebra(self, operation: Inverse | Determinant, operand: Any, index: Index) -> Any:
        size, outer = operation.source[-1], index[: len(operation.source) - 2]
        if size > _SMALL_MATRIX:
            i, j = sp.symbols("i j", cls=sp.Dummy, integer=True)
            matrix = sp.FunctionMatrix(size, size, sp.Lambda((i, j), self(operand, (*outer, i, j))))
            if isinstance(operation, Determinant):
                return sp.Determinant(matrix)
            # A subscript would make SymPy invert the matrix, which takes minutes.
            return MatrixElement(sp.Inverse(matrix), *index[-2:])
        matrix = sp.ImmutableMatrix(size, size, lambda i, j: self(operand, (*outer, i, j)))
        determinant = matrix.det(method="laplace")
        if isinstance(operation, Determinant):
            return determinant
        place, entries = _place((size, size), index[-2:]), enumerate(matrix.adjugate("laplace"))
        return sp.Add(*(sp.KroneckerDelta(place, k) * x for k, x in entries)) / determinant


def _place(shape: Shape, index: Index) -> Any:
    return sum(i * stride for i, stride in zip(index, strides_of(shape), strict=True))


def _source_index(gather: Gather, index: Index) -> Index:
    """The index that a gather reads.

    It is linear, unless a reshape wraps round the source's rows.
    """
    if not gather.source:
        return ()
    start = np.array(np.unravel_index(gather.offset, gather.source), int)
    steps = np.zeros((len(index), len(start)), int)
    for k, stride in enumerate(gather.strides):
        steps[k] = np.array(np.unravel_index(gather.offset + stride, gather.source)) - start
    reach = steps * (np.array(gather.target, int)[:, None] - 1)
    low, high = start + reach.clip(max=0).sum(axis=0), start + reach.clip(min=0).sum(axis=0)
    if (low >= 0).all() and (high < gather.source).all():
        return tuple(start.astype(object) + np.array(index, object) @ steps.astype(object))
    place = gather.offset + sum(i * step for i, step in zip(index, gather.strides, strict=True))
    axes = zip(strides_of(gather.source), gather.source, strict=True)
    return tuple(place // stride % size if stride else 0 for stride, size in axes)

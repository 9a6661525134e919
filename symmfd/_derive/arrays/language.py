"""The functions of arrays that formulas may use, with NumPy's meanings and their shapes checked.

A value is a SymPy expression, or a list of them for a short vector. A small operation on such
entries is written out, so that the passes can read the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symmfd._definition import limits
from symmfd._definition.syntax import FormulaError
from symmfd._derive.arrays.calls import d, entries_of, packed, shape_of
from symmfd._derive.arrays.kernel_sums import KernelSum
from symmfd._derive.arrays.matrices import Determinant, Inverse
from symmfd._derive.arrays.operations import (
    Contract,
    Gather,
    Greatest,
    Operation,
    Scatter,
    Shape,
    Stack,
    strides_of,
)
from symmfd._derive.arrays.splines import Spline, SplineFit
from symmfd._derive.size import operations

Value = Any

# An operation is written out entry by entry only within these limits: on the entries of its result,
# on those of a product, and on the operations in its operands.
_MOST_ENTRIES, _MOST_PRODUCTS = 32, 9
_MOST_OPERATIONS = 120
_STACKED = "abcdef"
_LEAST_NODES = 4


def apply(operation: Operation, *values: Value) -> Value:
    _check_size(operation.shape)
    entries = [entries_of(value) for value in values]
    is_small = math.prod(operation.shape) <= _MOST_ENTRIES and None not in entries
    if not (is_small and isinstance(operation, Gather | Scatter | Contract)):
        return operation(*map(packed, values))
    arrays = [
        np.array(own, object).reshape(*shape_of(value), 1, 1)
        for own, value in zip(entries, values, strict=True)
    ]
    spent = sum(operations(entry) for array in arrays for entry in array.flat)
    is_layer = isinstance(operation, Contract) and math.prod(operation.shape) > _MOST_PRODUCTS
    if is_layer or (spent > _MOST_OPERATIONS and not isinstance(operation, Gather)):
        return operation(*map(packed, values))
    return from_entries([sp.sympify(x) for x in operation(*arrays).flat], operation.shape)


def from_entries(entries: list[Any], shape: Shape) -> Value:
    return Stack(shape)(*entries) if len(shape) > 1 else entries if shape else entries[0]


def elementwise(function: Callable[..., Any], *values: Value) -> Value:
    shapes = [shape_of(value) for value in values]
    if not any(shapes):
        return function(*values)
    shape = _common_shape(shapes)
    if all(isinstance(value, list) or not own for value, own in zip(values, shapes, strict=True)):
        return [
            function(
                *(value[i % len(value)] if isinstance(value, list) else value for value in values)
            )
            for i in range(shape[0])
        ]
    result = function(*map(packed, values))
    # If terms cancelled, the result may have lost their shape.
    found = shape_of(result)
    return result if found == shape else Gather.broadcast(found, shape)(result)


def _common_shape(shapes: Sequence[Shape]) -> Shape:
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, dict.fromkeys(filter(None, shapes))))
        raise FormulaError(f"shapes {listed} cannot be combined.") from None
    _check_size(shape)
    return shape


def _check_size(shape: Shape) -> None:
    if len(shape) > limits.ARRAY_AXES or math.prod(shape) > limits.ARRAY_SIZE:
        raise FormulaError(
            f"an array of shape {shape} is past the limits of {limits.ARRAY_AXES} axes and"
            f" {limits.ARRAY_SIZE:,} entries."
        )


def whole_number(value: Value, what: str) -> int:
    if not isinstance(value, sp.Integer):
        raise FormulaError(f"{what} must be a whole number.")
    return int(value)


def subscript(value: Value, parts: Sequence[int | slice | None]) -> Value:
    shape = shape_of(value)
    if not shape:
        raise FormulaError("only a vector, declared like {x: 3}, or an array takes a subscript.")
    missing = len(shape) - sum(part is not None for part in parts)
    if missing < 0:
        raise FormulaError(f"an array of shape {shape} takes at most {len(shape)} subscript(s).")
    axes, kept, offset = zip(shape, strides_of(shape), strict=True), [], 0
    for part in (*parts, *[slice(None)] * missing):
        size, stride = (1, 0) if part is None else next(axes)
        if isinstance(part, int) and not -size <= part < size:
            raise FormulaError(f"subscript {part} is outside 0 to {size - 1}.")
        if isinstance(part, int):
            offset += part % size * stride
            continue
        if part is not None and part.step == 0:
            raise FormulaError("the step of a slice cannot be 0.")
        chosen = range(size)[part or slice(None)]
        kept.append((len(chosen), chosen.step * stride * (len(chosen) > 1)))
        offset += chosen.start * stride
    if isinstance(value, list) and len(parts) == 1 and parts[0] is not None:
        return value[parts[0]]
    target, strides = (tuple(axis[k] for axis in kept) for k in (0, 1))
    if 0 in target:
        raise FormulaError(f"this slice of an array of shape {shape} is empty.")
    return apply(Gather(shape, target, strides, offset), value)


def matmul(left: Value, right: Value) -> Value:
    first, second = shape_of(left), shape_of(right)
    if not (first and second) or first[-1] != second[-2:][0]:
        advice = "Their inner sizes differ." if first and second else "Use * for a number."
        raise FormulaError(f"shapes {first} and {second} cannot be multiplied by @. {advice}")
    outer = _common_shape([first[:-2], second[:-2]])
    stacked = _STACKED[: len(outer)]
    row, column = "i" * (len(first) > 1), "k" * (len(second) > 1)
    letters, values = [f"{row}j", f"j{column}"], [left, right]
    for k, shape in enumerate((first, second)):
        if shape[:-2]:
            letters[k] = stacked + letters[k]
            values[k] = apply(Gather.broadcast(shape, outer + shape[-2:]), values[k])
    indices = f"{letters[0]},{letters[1]}->{stacked}{row}{column}"
    return apply(Contract(indices, *map(shape_of, values)), *values)


def _axes(value: Value, axis: int | None) -> list[int]:
    shape = shape_of(value)
    if axis is not None and not -len(shape) <= axis < len(shape):
        raise FormulaError(f"an array of shape {shape} has no axis {axis}.")
    return list(range(len(shape))) if axis is None else [axis % len(shape)]


def total(value: Value, axis: int | None = None) -> Value:
    shape, axes = shape_of(value), _axes(value, axis)
    if len(axes) == len(shape) and (entries := entries_of(value)) is not None:
        return sp.Add(*entries)
    return apply(Scatter.total(shape, axes), value)


def product(value: Value, axis: int | None = None) -> Value:
    """The product along an axis, taken by halves so that its derivative needs no division."""
    axes = _axes(value, axis)
    if len(axes) == len(shape_of(value)) and (entries := entries_of(value)) is not None:
        return sp.Mul(*entries)
    for k in reversed(axes):
        before, odd = [slice(None)] * k, []
        while (count := shape_of(value)[k]) > 1:
            odd += [subscript(value, [*before, -1])] * (count % 2)
            halves = (subscript(value, [*before, slice(n, count // 2 * 2, 2)]) for n in (0, 1))
            value = elementwise(sp.Mul, *halves)
        value = elementwise(sp.Mul, subscript(value, [*before, 0]), *odd)
    return value


def norm(value: Value, axis: int | None = None) -> Value:
    return elementwise(sp.sqrt, total(elementwise(lambda x: x**2, value), axis))


def _peak(value: Value, axis: int | None, cancels: bool = True) -> tuple[Value, Value]:
    """The largest entry, as a constant.

    Returns it with the reduced axes kept, and with them dropped.
    """
    shape, axes = shape_of(value), _axes(value, axis)
    kept = tuple(1 if k in axes else size for k, size in enumerate(shape))
    peak = apply(Greatest(shape, kept, cancels), value)
    return peak, Gather.reshape(kept, Scatter.total(shape, axes).shape)(peak)


def largest(value: Value, axis: int | None = None) -> Value:
    if axis is None and (entries := entries_of(value)) is not None:
        return sp.Max(*entries, evaluate=False)
    is_peak = sp.Ge(packed(value) - _peak(value, axis, False)[0], 0, evaluate=False)
    chosen, count = (total(sp.Piecewise((x, is_peak), (0, True)), axis) for x in (packed(value), 1))
    return chosen / count


def least(value: Value, axis: int | None = None) -> Value:
    if axis is None and (entries := entries_of(value)) is not None:
        return sp.Min(*entries, evaluate=False)
    return -largest(-packed(value), axis)


def logsumexp(value: Value, axis: int | None = None) -> Value:
    peak, dropped = _peak(value, axis)
    return dropped + sp.log(total(sp.exp(packed(value) - peak), axis))


def softmax(value: Value, axis: int | None = None) -> Value:
    peak = _peak(value, axis)[0]
    weights = sp.exp(packed(value) - peak)
    return weights / Scatter(Gather.broadcast(shape_of(peak), shape_of(value)))(weights)


def transpose(value: Value) -> Value:
    shape = shape_of(value)
    return apply(Gather(shape, shape[::-1], strides_of(shape)[::-1]), value)


def _square(name: str, value: Value) -> Shape:
    shape = shape_of(value)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise FormulaError(f"{name} needs a square matrix, not an array of shape {shape}.")
    return shape


def diag(value: Value) -> Value:
    shape = shape_of(value)
    if len(shape) not in (1, 2):
        raise FormulaError(f"diag needs a vector or a matrix, not an array of shape {shape}.")
    diagonal = Gather((shape[0], shape[-1]), (min(shape),), (shape[-1] + 1,))
    return apply(Scatter(diagonal) if len(shape) == 1 else diagonal, value)


def trace(value: Value) -> Value:
    if len(shape_of(value)) != 2:
        raise FormulaError(f"trace needs a matrix, not an array of shape {shape_of(value)}.")
    return total(diag(value))


def eye(count: Value) -> Value:
    if (size := whole_number(count, "the size of eye")) < 1:
        raise FormulaError("the size of eye must be at least 1.")
    return diag(apply(Gather.broadcast((), (size,)), sp.S.One))


def solve(matrix: Value, sides: Value) -> Value:
    shape = _square("solve", matrix)
    if shape[-1:] != shape_of(sides)[-2:][:1]:
        raise FormulaError(f"solve cannot combine shapes {shape} and {shape_of(sides)}.")
    return matmul(apply(Inverse(shape), matrix), sides)


def reshape(value: Value, *sizes: Value) -> Value:
    shape, target = shape_of(value), [whole_number(size, "a size") for size in sizes]
    if target.count(-1) == 1 and 0 not in target:
        target[target.index(-1)] = math.prod(shape) // -math.prod(target)
    if tuple(target) == shape:
        return value
    if min(target) < 1 or math.prod(target) != math.prod(shape):
        raise FormulaError(f"shape {shape} cannot be reshaped to ({', '.join(map(str, sizes))}).")
    return apply(Gather.reshape(shape, tuple(target)), value)


def flat(value: Value) -> Value:
    return entries_of(value) or reshape(value, -sp.S.One)


def outer(left: Value, right: Value) -> Value:
    return matmul(subscript(flat(left), [slice(None), None]), subscript(flat(right), [None]))


def concatenate(*values: Value) -> Value:
    """Join arrays along the first axis. A number counts as a vector of one entry."""
    shapes = [shape_of(value) or (1,) for value in values]
    if len({shape[1:] for shape in shapes}) > 1:
        raise FormulaError(f"shapes {' and '.join(map(str, shapes))} cannot be joined.")
    joined = (sum(shape[0] for shape in shapes), *shapes[0][1:])
    _check_size(joined)
    if None not in (entries := list(map(entries_of, values))):
        return from_entries([entry for own in entries for entry in own or ()], joined)
    result, offset = sp.S.Zero, 0
    for value, shape in zip(values, shapes, strict=True):
        result += Scatter(Gather(joined, shape, strides_of(shape), offset))(packed(value))
        offset += math.prod(shape)
    return result


def stack(*values: Value) -> Value:
    """The array that the list [a, b, ...] stands for."""
    if len(shapes := dict.fromkeys(map(shape_of, values))) > 1:
        raise FormulaError(f"a list cannot hold shapes {' and '.join(map(str, shapes))} together.")
    return concatenate(*(subscript(x, [None]) if shape_of(x) else x for x in values))


def size(value: Value, axis: Value = None) -> Value:
    axes = _axes(value, None if axis is None else whole_number(axis, "an axis"))
    return sp.Integer(math.prod(shape_of(value)[k] for k in axes))


def interpolate(grid: Value, *places: Value) -> Value:
    shape = shape_of(grid)
    if len(shape) != len(places) or min(shape) < _LEAST_NODES:
        raise FormulaError(
            f"interpolate at {len(places)} coordinate(s) needs a grid with as many axes, each of"
            f" {_LEAST_NODES} nodes or more, not one of shape {shape}."
        )
    table = apply(SplineFit(shape), grid)
    common = _common_shape([shape_of(place) for place in places])
    return apply(Spline(shape_of(table), common, (0,) * len(shape)), table, *places)


def kernel_sum(point: Value, centres: Value, radii: Value, heights: Value) -> Value:
    """A sum of radial kernels. On a line, the point may be a number and the centres a vector."""
    shapes = [shape_of(value) for value in (point, centres, radii, heights)]
    dim = math.prod(shapes[0])
    rows = math.prod(shapes[1]) // dim
    if len(shapes[0]) > 1 or shapes[1] != (rows, *shapes[0]) or set(shapes[2:]) - {(), (rows,)}:
        raise FormulaError(
            "kernel_sum needs a point (dim,), centres (n, dim), radii (n,) and heights (n,), not"
            f" shapes {', '.join(map(str, shapes))}. One number may serve for all the rows."
        )
    if not shapes[0]:
        point, centres = [point], subscript(centres, [slice(None), None])
    return apply(KernelSum(rows, dim), point, centres, radii, heights)


#: Each takes values. Those in `syntax.REDUCTIONS` also take an axis, as a whole number.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f.__name__: f for f in (norm, logsumexp, softmax, transpose, diag, trace, eye, solve)},
    **{f.__name__: f for f in (reshape, outer, concatenate, size, interpolate, kernel_sum)},
    **{"sum": total, "prod": product, "Max": largest, "Min": least},
    "det": lambda matrix: apply(Determinant(_square("det", matrix)), matrix),
    "inv": lambda matrix: apply(Inverse(_square("inv", matrix)), matrix),
    "d": lambda value: elementwise(d, value),
}

"""Run a compiled loop as plain Python, so that it can be printed from, stepped through and checked.

Each primitive has a twin here on NumPy arrays, and each pointer knows its array. The source is
changed only where Python would raise and machine code would not, as on a division by zero.
Results may differ from the machine code's by rounding, and whole numbers do not wrap at 64 bits.
"""

from __future__ import annotations

import ast
import copy
import math
import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from symmfd._compile import lanes
from symmfd._compile.checked import kernel_sizes, out_of_bounds
from symmfd._compile.kernel import KERNEL_TYPE
from symmfd._compile.machine import LANES
from symmfd._compile.marks import COMPILED, PRIMITIVES, beyond
from symmfd._compile.signature import fields_of
from symmfd._compile.translation.syntax import definition_of

_LEAST, _MOST = -(2**63), 2**63 - 1


class Register(NDArrayOperatorsMixin):
    """A number or a truth value in each lane. Unlike an array, `+=` leaves other names alone."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, out: Any = None) -> Register:
        kind = self.values.dtype.type
        return Register(ufunc(*(x.values if type(x) is Register else kind(x) for x in operands)))

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot decide a branch. Use `choose` or `any_of`")

    def __repr__(self) -> str:
        return str(self.values)


class Cursor:
    """A place in an array, which has a row for each register if it holds registers."""

    def __init__(self, array: np.ndarray, field: str, written: bool, offset: int = 0) -> None:
        self.array, self.field, self.written, self.offset = array, field, written, offset

    def __getitem__(self, index: int) -> Any:
        place = self._place(index)
        return (
            self.array.item(place) if self.array.ndim == 1 else Register(self.array[place].copy())
        )

    def __setitem__(self, index: int, value: Any) -> None:
        is_rounded = isinstance(value, float) and self.array.dtype.kind == "i"
        self.array[self._place(index, True)] = _whole(value) if is_rounded else _plain(value)

    def __repr__(self) -> str:
        return f"{self.field}[{self.offset}:] = {self.array[self.offset :]}"

    def moved(self, count: int) -> Cursor:
        return Cursor(self.array, self.field, self.written, self.offset + count)

    def as_numbers(self) -> Cursor:
        offset = self.offset * math.prod(self.array.shape[1:])
        return Cursor(self.array.reshape(-1), self.field, self.written, offset)

    def address(self, count: int, written: bool = False) -> int:
        """The address of the next `count` entries, which must all lie in the array."""
        if count:
            self._place(0, written), self._place(count - 1)
        return int(self.array.ctypes.data + self.offset * self.array.strides[0])

    def _place(self, index: int, written: bool = False) -> int:
        place = self.offset + operator.index(index)
        if not 0 <= place < len(self.array) or (written and not self.written):
            raise IndexError(out_of_bounds(self.field, place, len(self.array)))
        return place


def run(function: Any, record: Any) -> None:
    """Call a `compiled` function on a record of arrays and numbers."""
    arguments = list(record)
    for k, field in enumerate(fields_of(record.__class__)):
        if isinstance(array := arguments[k], np.ndarray):
            flat = (
                array.reshape(-1, field.kind.lanes) if field.kind.lanes > 1 else array.reshape(-1)
            )
            arguments[k] = Cursor(flat, field.name, field.is_written)
    with np.errstate(all="ignore"):
        _twin(function)(record._make(arguments))


def _twin(function: Any) -> Any:
    """What is called in the place of a function. Any other, such as `print`, is called as it is."""
    if function in COMPILED:
        return _recompiled(function)
    if function in PRIMITIVES and function not in _TWINS:
        raise TypeError(f"the primitive `{function.__name__}` has no twin in {__name__}")
    return _TWINS.get(function, function)


@cache
def _recompiled(function: Any) -> Any:
    """The function as plain Python, with its own file and line numbers for debuggers."""
    node = _WithTwins().visit(definition_of(function))
    node.decorator_list, node.returns = [], None
    for argument in node.args.args:
        argument.annotation = None
    module = ast.fix_missing_locations(ast.Module([node], []))
    names = function.__globals__ | {"__twin__": _twin, "__operator__": operator}
    exec(compile(module, function.__code__.co_filename, "exec"), names)
    return names[node.name]


class _WithTwins(ast.NodeTransformer):
    """f(x) becomes __twin__(f)(x), and a / b becomes __twin__(operator.truediv)(a, b)."""

    def visit_Call(self, node: Any) -> Any:
        self.generic_visit(node)
        twin = ast.Call(ast.Name("__twin__", ast.Load()), [node.func], [])
        node.func = ast.copy_location(twin, node)
        return node

    def visit_BinOp(self, node: Any) -> Any:
        if (name := _MAY_RAISE.get(type(node.op))) is None:
            return self.generic_visit(node)
        function = ast.Attribute(ast.Name("__operator__", ast.Load()), name, ast.Load())
        return self.visit(ast.copy_location(ast.Call(function, [node.left, node.right], []), node))

    def visit_AugAssign(self, node: Any) -> Any:
        if type(node.op) not in _MAY_RAISE:
            return self.generic_visit(node)
        before = copy.deepcopy(node.target)
        before.ctx = ast.Load()
        value = ast.copy_location(ast.BinOp(before, node.op, node.value), node)
        return self.visit(ast.copy_location(ast.Assign([node.target], value), node))


_MAY_RAISE = {ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.Pow: "pow"}


def _plain(value: Any) -> Any:
    return value.values if type(value) is Register else value


def _of_reals(ufunc: Callable[..., Any]) -> Callable[..., Any]:
    def twin(*operands: Any) -> Any:
        result = ufunc(*operands)
        return result if type(result) is Register else float(result)

    return twin


def _whole(number: Any, rounded: Callable[[Any], int] = int) -> int:
    return (
        0 if number != number else min(max(rounded(min(max(number, _LEAST), _MOST)), _LEAST), _MOST)
    )


def _choose(mask: Any, if_set: Any, otherwise: Any) -> Any:
    if type(mask) is not Register:
        chosen = if_set if mask else otherwise
        other = next((x for x in (if_set, otherwise) if type(x) is Register), None)
        return chosen if other is None else Register(np.full_like(other.values, _plain(chosen)))
    kind = np.float64 if len(mask.values) == LANES else np.float32
    return Register(np.where(mask.values, _plain(if_set), _plain(otherwise)).astype(kind))


def _lesser(a: Any, b: Any) -> Any:
    return _choose(a < b, a, b)


def _run_kernel(
    address: int, count: int, inputs: Cursor, parameters: Cursor, outputs: Cursor
) -> None:
    sizes = kernel_sizes.get(address, (0, 0, 0))
    given, results = inputs.address(count * sizes[0]), outputs.address(count * sizes[2], True)
    KERNEL_TYPE(address)(1, count, given, parameters.address(sizes[1]), results)


_TWINS: dict[Any, Callable[..., Any]] = {
    operator.truediv: _of_reals(np.divide),
    operator.floordiv: lambda a, b: b and a // b,
    operator.mod: lambda a, b: b and a % b,
    operator.pow: lambda base, exponent: reduce(operator.mul, [base] * exponent),
    int: _whole,
    math.floor: partial(_whole, rounded=math.floor),
    math.ceil: partial(_whole, rounded=math.ceil),
    math.pow: _of_reals(np.float_power),
    math.isnan: lambda x: x != x,
    math.isfinite: lambda x: abs(x) < math.inf,
    **{
        getattr(math, name): _of_reals(getattr(np, name))
        for name in ("sqrt", "hypot", "log", "exp", "sin", "cos")
    },
    beyond: Cursor.moved,
    lanes.by_lane: Cursor.as_numbers,
    lanes.run_kernel: _run_kernel,
    lanes.choose: _choose,
    lanes.lesser: _lesser,
    lanes.greater: lambda a, b: _choose(a > b, a, b),
    lanes.root: _of_reals(np.sqrt),
    lanes.spread: lambda number: Register(np.full(LANES, _plain(number), np.float64)),
    lanes.any_of: lambda mask: bool(np.any(_plain(mask))),
    lanes.least_of: lambda value: reduce(_lesser, np.ravel(_plain(value)).tolist()),
}

"""Arithmetic on vector registers in Numba, so that a compiled loop works on many pairs at once.

Arithmetic on `Lanes` is vector instructions by construction, not by the grace of an optimiser.
Comparisons give a mask, which `choose` takes in place of a branch. A number mixed with lanes
stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from symmfd._compile import tracing
from symmfd._compile.machine import LANES, WIDE_LANES
from symmfd._compile.numba_support import Vector, primitive

#: For annotations: a value with one number, or one truth value, in each lane.
Lanes = Any


_INDEX = ir.IntType(32)
_DOUBLES, _SINGLES = Vector(types.float64, LANES), Vector(types.float32, WIDE_LANES)
_MASKS = {kind: Vector(types.boolean, kind.llvm.count) for kind in (_DOUBLES, _SINGLES)}


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    return tracing.spread(builder, context.cast(builder, value, given, kind.scalar), kind.llvm)


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            kind = next((given for given in arguments if isinstance(given, Vector)), None)
            return kind and (_MASKS[kind] if compares else kind)(*arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = next(given for given in signature.args if isinstance(given, Vector))
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, kind) for pair in pairs))

    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lower)
    lower_builtin(function, Vector)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*values, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _call(builder: Any, name: str, value: Any) -> Any:
    signature = ir.FunctionType(value.type, [value.type])
    function = cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{LANES}f64")
    return builder.call(function, [value])


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _sign in ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="):
    _define(getattr(operator, _name), _comparison(_sign), compares=True)
_define(operator.neg, _arithmetic("fneg"))
_define(operator.and_, lambda builder, left, right: builder.and_(left, right))
_define(operator.or_, lambda builder, left, right: builder.or_(left, right))
_define(operator.invert, lambda builder, mask: builder.not_(mask))
_define(abs, lambda builder, value: _call(builder, "llvm.fabs", value))


def _binary_primitive(emit: Callable[..., Any]) -> Callable[..., Any]:
    @primitive
    def binary(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, values[0], _spread(context, builder, values[1], right, left))

        return left(left, right), generate

    return binary


#: Lane by lane; the second operand where the first is NaN.
lesser = _binary_primitive(_extreme("<"))
greater = _binary_primitive(_extreme(">"))


@primitive
def root(typing_context: Any, value: Any) -> Any:
    """The square root of each lane."""
    return value(value), lambda context, builder, _, values: _call(builder, "llvm.sqrt", values[0])


@primitive
def spread(typing_context: Any, number: Any) -> Any:
    """A number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], number, _DOUBLES)

    return _DOUBLES(number), generate


@primitive
def choose(typing_context: Any, mask: Any, if_set: Any, otherwise: Any) -> Any:
    """`if_set` in the lanes where the mask is set, and `otherwise` in the rest."""
    kind = _DOUBLES if mask == _MASKS[_DOUBLES] else _SINGLES

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(
            values[0], *(_spread(context, builder, *option, kind) for option in options)
        )

    return kind(mask, if_set, otherwise), generate


@primitive
def any_of(typing_context: Any, mask: Any) -> Any:
    """Whether the mask is set in some lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(mask.llvm.count)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), generate


@primitive
def least_of(typing_context: Any, value: Any) -> Any:
    """The least number in any lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = (builder.extract_element(values[0], _INDEX(k)) for k in range(value.llvm.count))
        return reduce(partial(_extreme("<"), builder), lanes)

    return value.scalar(value), generate


@primitive
def by_lane(typing_context: Any, registers: Any) -> Any:
    """The same memory as plain numbers: lane l of register r is at r * lanes + l."""
    plain = types.CPointer(registers.dtype.scalar)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(plain))

    return plain(registers), generate


@primitive
def run_kernel(
    typing_context: Any, address: Any, count: Any, inputs: Any, parameters: Any, outputs: Any
) -> Any:
    """Call the kernel at `address` on `count` consecutive blocks of inputs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [ir.IntType(64)(1), *values[1:]]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, inputs, parameters, outputs), generate

"""Run a kernel's source on values that write vector instructions instead of computing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from symmfd._compile.machine import ENTRY, LANES
from symmfd._compile.values import (
    DOUBLE,
    DOUBLES,
    KERNEL,
    LONG,
    POINTER,
    Address,
    Value,
    call,
    cast,
)

_LONGS = ir.VectorType(LONG, LANES)
_STEPS_IN_A_BLOCK = 16


class Traced(Value):
    """One vector register of the function being written: doubles, or a mask.

    A value that comes from parameters alone is written before the loop over the inputs.
    """

    def __init__(self, builder: Any, value: Any, varies: bool) -> None:
        self.builder, self.value, self.varies = builder, value, varies
        #: Results that several functions of this value share, such as its sine and cosine.
        self.shared: dict[str, Any] = {}

    def wrap(self, value: Any) -> Traced:
        return Traced(self.builder, value, self.varies)

    def write(self, instruction: str, *operands: Any, **options: Any) -> Traced:
        place = next((x for x in operands if isinstance(x, Traced) and x.varies), self)
        return place.wrap(Value.write(place, instruction, *operands, **options).value)

    def lift(self, other: Traced | float) -> Traced:
        return other if isinstance(other, Traced) else self.wrap(self._as(other, DOUBLES).value)

    def library(self, name: str, *others: Traced) -> Traced:
        """Apply a function of the C library, one lane at a time."""

        def by_lane(*given: Traced) -> Traced:
            result = given[0]
            for lane in map(LONG, range(LANES)):
                scalar = call(name, DOUBLE, *(x.write("extract_element", x, lane) for x in given))
                result = result.write("insert_element", result, scalar, lane)
            return result

        return self.through(f"{name}.lanes", by_lane, *others)

    def through(self, name: str, body: Callable[..., Traced], *others: Traced | float) -> Traced:
        """`body(self, *others)`, written once as a function of the module and then called."""
        operands = [self, *map(self.lift, others)]
        result = call(name, DOUBLES, *operands)
        function = self.builder.module.globals[name]
        if function.is_declaration:
            function.linkage = "internal"
            builder = ir.IRBuilder(function.append_basic_block())
            builder.ret(body(*(Traced(builder, x, True) for x in function.args)).value)
        return result

    def rarely(self, compute: Callable[[], Sequence[Traced]], *usual: Traced) -> list[Traced]:
        """As `choose`, but the values for the lanes set are computed only if there are any."""

        def chosen() -> list[Traced]:
            return [self.choose(*options) for options in zip(compute(), usual, strict=True)]

        if not self.varies:
            return chosen()
        builder, start, bits = self.builder, self.builder.block, ir.IntType(LANES)
        any_set = builder.icmp_unsigned("!=", builder.bitcast(self.value, bits), bits(0))
        with builder.if_then(any_set, likely=False):
            rare, end = chosen(), builder.block
        merged = [builder.phi(DOUBLES) for _ in usual]
        for node, first, second in zip(merged, usual, rare, strict=True):
            node.add_incoming(first.value, start)
            node.add_incoming(second.value, end)
        return [self.wrap(node) for node in merged]

    def power_of_two(self) -> Traced:
        """2**self, for whole numbers from -1022 to 1023."""
        bits = self.builder.bitcast((self + (2.0**52 + 1023)).value, _LONGS)
        return self.wrap(self.builder.bitcast(self.builder.shl(bits, _longs(52)), DOUBLES))

    def exponent(self) -> Traced:
        """floor(log2(self)), for positive normal numbers."""
        biased = self.builder.lshr(self.builder.bitcast(self.value, _LONGS), _longs(52))
        shifted = self.builder.or_(biased, _longs((1023 + 52) << 52))
        return self.wrap(self.builder.bitcast(shifted, DOUBLES)) - (2.0**52 + 1023)


class Stored(Value):
    """A step of a long kernel. It waits on the heap between uses, so the stack stays small."""

    def __init__(self, memory: Value, slots: Iterator[int], traced: Traced) -> None:
        self._memory, self._slots, self._slot = memory, slots, next(slots)
        memory.moved(self._slot).store(traced)
        if self._slot % _STEPS_IN_A_BLOCK == 0:
            # LLVM's time to compile a basic block grows as the square of its stores.
            memory.builder.branch(block := memory.builder.append_basic_block())
            memory.builder.position_at_end(block)

    def loaded(self) -> Traced:
        return Traced(self._memory.builder, self._memory.moved(self._slot).load().value, True)

    def __neg__(self) -> Any:
        return on_stored(Traced.__neg__)(self)

    def _apply(self, name: str, other: Any, reflected: bool = False) -> Any:
        return on_stored(lambda x, y: x._apply(name, y, reflected))(self, other)


def on_stored(function: Callable[..., Traced]) -> Callable[..., Any]:
    """The function, made to take and to give `Stored` values."""

    def apply(*given: Any) -> Any:
        result = function(*(x.loaded() if isinstance(x, Stored) else x for x in given))
        first = next((x for x in given if isinstance(x, Stored)), None)
        return result if first is None else Stored(first._memory, first._slots, result)

    return apply


def _longs(number: int) -> Any:
    return ir.Constant(_LONGS, [LONG(number)] * LANES)


def trace(
    body: Callable[..., Sequence[Any]],
    inputs: int,
    parameters: int,
    outputs: int = 0,
    registers: int = 0,
) -> str:
    """The LLVM IR of `kernel(rows, blocks, inputs, parameters, outputs)`.

    For each row of parameters, `body` runs on each block of inputs. A block is one register per
    input, and the outputs are laid out as (rows, blocks, outputs, lanes). With `registers`, the
    body works on up to that many `Stored` values.
    """
    builder, rows, blocks, source, settings, target = entry_function()
    if registers:
        memory, allocated = working_memory(builder, registers, target, rows * blocks * outputs)
    with loop(builder, rows) as row:
        before = ir.IRBuilder(builder.block)
        loaded = [settings[row * parameters + k].value for k in range(parameters)]
        with loop(builder, blocks) as block:
            before.position_before(before.block.terminator)
            constants = [
                Traced(before, cast(before, Value(before, x), DOUBLES).value, False) for x in loaded
            ]
            first = source.moved(block * inputs)
            given = [
                Traced(builder, first.moved(k).load(align=8).value, True) for k in range(inputs)
            ]
            if registers:
                slots = iter(range(registers))
                results = body(
                    *([Stored(memory, slots, x) for x in own] for own in (given, constants))
                )
            else:
                results = body(given, constants)
            first = target.moved((row * blocks + block) * len(results))
            for k, result in enumerate(results):
                value = result.loaded() if isinstance(result, Stored) else given[0].lift(result)
                first.moved(k).store(value, align=8)
    if registers:
        call("free", ir.VoidType(), allocated)
    builder.ret_void()
    return str(builder.module)


def entry_function() -> tuple[Any, ...]:
    """A builder at the start of a kernel's function, in a new module, and then its arguments."""
    function = ir.Function(ir.Module(), KERNEL, ENTRY)
    builder = ir.IRBuilder(function.append_basic_block())
    return builder, *(Value(builder, x) for x in function.args)


def working_memory(builder: Any, registers: int, target: Any, results: Any) -> tuple[Any, Any]:
    """Aligned room on the heap, and what to free. With no room, the kernel's results are NaN."""
    size = 8 * LANES
    start = call("malloc", Address(ir.IntType(8)), cast(builder, (registers + 1) * size, LONG))
    with builder.if_then(builder.icmp_unsigned("==", start.value, POINTER(None)), likely=False):
        with loop(builder, results) as k:
            target.moved(k).store(math.nan, align=8)
        builder.ret_void()
    aligned = start.moved(-start.write("ptrtoint", start, LONG) & (size - 1))
    return aligned.write("bitcast", aligned, Address(DOUBLES)), start


@contextmanager
def loop(builder: Any, count: Any) -> Iterator[Any]:
    before = builder.block
    test, body, after = (builder.append_basic_block() for _ in range(3))
    limit = cast(builder, count, LONG)
    builder.branch(test)
    builder.position_at_end(test)
    index = Value(builder, builder.phi(LONG))
    index.value.add_incoming(LONG(0), before)
    builder.cbranch((index < limit).value, body, after)
    builder.position_at_end(body)
    yield index
    index.value.add_incoming((index + 1).value, builder.block)
    builder.branch(test)
    builder.position_at_end(after)

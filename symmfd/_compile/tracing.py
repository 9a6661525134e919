"""Run a kernel's source on values that write vector instructions instead of computing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from symmfd._compile.machine import ENTRY, LANES

_LONG, _DOUBLE, _INDEX = ir.IntType(64), ir.DoubleType(), ir.IntType(32)
_DOUBLES, _LONGS = ir.VectorType(_DOUBLE, LANES), ir.VectorType(_LONG, LANES)


def _operator(instruction: str, reflected: bool = False) -> Callable[..., Traced]:
    def apply(self: Traced, other: Traced | float) -> Traced:
        operands = (self.value, self.lift(other).value)[:: -1 if reflected else 1]
        return self.wrap(getattr(self.builder, instruction)(*operands, flags=["contract"]))

    return apply


def _comparison(sign: str) -> Callable[..., Traced]:
    def apply(self: Traced, other: Traced | float) -> Traced:
        return self.wrap(self.builder.fcmp_ordered(sign, self.value, self.lift(other).value))

    return apply


class Traced:
    """One vector register of the function being written: doubles, or a mask."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        #: Results that several functions of this value share, such as its sine and cosine.
        self.shared: dict[str, Any] = {}

    __add__, __radd__ = _operator("fadd"), _operator("fadd", reflected=True)
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", reflected=True)
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reflected=True)
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")

    def __neg__(self) -> Traced:
        return self.wrap(self.builder.fneg(self.value))

    def __abs__(self) -> Traced:
        return self.instruction("fabs")

    def wrap(self, value: Any) -> Traced:
        return Traced(self.builder, value)

    def lift(self, other: Traced | float) -> Traced:
        return other if isinstance(other, Traced) else self.wrap(_constant(other))

    def choose(self, if_set: Traced | float, otherwise: Traced | float) -> Traced:
        """Pick, lane by lane, by this mask."""
        options = self.lift(if_set).value, self.lift(otherwise).value
        return self.wrap(self.builder.select(self.value, *options))

    def instruction(self, name: str) -> Traced:
        """Apply one of LLVM's own vector functions."""
        function = self._declare(f"llvm.{name}.v{LANES}f64", _DOUBLES, 1)
        return self.wrap(self.builder.call(function, [self.value]))

    def library(self, name: str, *others: Traced) -> Traced:
        """Apply a function of the C library, one lane at a time."""
        function = self._declare(name, _DOUBLE, 1 + len(others))
        result = self.value
        for lane in map(_INDEX, range(LANES)):
            scalars = [self.builder.extract_element(x.value, lane) for x in (self, *others)]
            result = self.builder.insert_element(result, self.builder.call(function, scalars), lane)
        return self.wrap(result)

    def power_of_two(self) -> Traced:
        """2**self, for whole numbers from -1022 to 1023."""
        bits = self.builder.bitcast((self + (2.0**52 + 1023)).value, _LONGS)
        return self.wrap(self.builder.bitcast(self.builder.shl(bits, _longs(52)), _DOUBLES))

    def exponent(self) -> Traced:
        """floor(log2(self)), for positive normal numbers."""
        biased = self.builder.lshr(self.builder.bitcast(self.value, _LONGS), _longs(52))
        shifted = self.builder.or_(biased, _longs((1023 + 52) << 52))
        return self.wrap(self.builder.bitcast(shifted, _DOUBLES)) - (2.0**52 + 1023)

    def _declare(self, name: str, kind: Any, arity: int) -> Any:
        module = self.builder.module
        return module.globals.get(name) or ir.Function(
            module, ir.FunctionType(kind, [kind] * arity), name
        )


def _constant(number: float) -> Any:
    return ir.Constant(_DOUBLES, [_DOUBLE(float(number))] * LANES)


def _longs(number: int) -> Any:
    return ir.Constant(_LONGS, [_LONG(number)] * LANES)


def trace(
    body: Callable[[list[Traced], list[Traced]], Sequence[Traced | float]],
    inputs: int,
    parameters: int,
) -> str:
    """The LLVM IR of `kernel(rows, blocks, inputs, parameters, outputs)`.

    For each row of parameters, `body` runs on each block of inputs. A block is one register per
    input, and the outputs are laid out as (rows, blocks, outputs, lanes).
    """
    module = ir.Module()
    arguments = [_LONG, _LONG, _DOUBLES.as_pointer(), _DOUBLE.as_pointer(), _DOUBLES.as_pointer()]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), arguments), ENTRY)
    rows, blocks, source, settings, target = function.args
    builder = ir.IRBuilder(function.append_basic_block())

    def slots(pointer: Any, record: Any, size: int) -> list[Any]:
        start = builder.gep(pointer, [builder.mul(record, _LONG(size))])
        return [builder.gep(start, [_LONG(index)]) for index in range(size)]

    def spread(slot: Any) -> Traced:
        first = builder.insert_element(_constant(0), builder.load(slot), _INDEX(0))
        everywhere = ir.Constant(ir.VectorType(_INDEX, LANES), None)
        return Traced(builder, builder.shuffle_vector(first, first, everywhere))

    with _loop(builder, rows) as row:
        constants = [spread(slot) for slot in slots(settings, row, parameters)]
        with _loop(builder, blocks) as block:
            given = [
                Traced(builder, builder.load(s, align=8)) for s in slots(source, block, inputs)
            ]
            results = body(given, constants)
            record = builder.add(builder.mul(row, blocks), block)
            for result, slot in zip(results, slots(target, record, len(results)), strict=True):
                builder.store(given[0].lift(result).value, slot, align=8)
    builder.ret_void()
    return str(module)


@contextmanager
def _loop(builder: Any, count: Any) -> Iterator[Any]:
    before = builder.block
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(_LONG)
    index.add_incoming(_LONG(0), before)
    builder.cbranch(builder.icmp_signed("<", index, count), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, _LONG(1)), builder.block)
    builder.branch(test)
    builder.position_at_end(after)

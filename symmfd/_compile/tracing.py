"""Run a kernel's source on values that write vector instructions instead of computing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from symmfd._compile.machine import ENTRY, LANES

LONG, _DOUBLE, _INDEX = ir.IntType(64), ir.DoubleType(), ir.IntType(32)
DOUBLES, _LONGS = ir.VectorType(_DOUBLE, LANES), ir.VectorType(LONG, LANES)


def _operator(instruction: str, reflected: bool = False) -> Callable[..., Traced]:
    def apply(self: Traced, other: Traced | float) -> Traced:
        place, operands = self.meet(other)
        emit = getattr(place.builder, instruction)
        return place.wrap(emit(*operands[:: -1 if reflected else 1], flags=["contract"]))

    return apply


def _comparison(sign: str) -> Callable[..., Traced]:
    def apply(self: Traced, other: Traced | float) -> Traced:
        place, operands = self.meet(other)
        return place.wrap(place.builder.fcmp_ordered(sign, *operands))

    return apply


class Traced:
    """One vector register of the function being written: doubles, or a mask.

    A value that comes from parameters alone is written before the loop over the inputs.
    """

    def __init__(self, builder: Any, value: Any, varies: bool) -> None:
        self.builder, self.value, self.varies = builder, value, varies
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
        return Traced(self.builder, value, self.varies)

    def meet(self, *others: Traced | float) -> tuple[Traced, list[Any]]:
        """The operand in whose place an operation on all of them belongs, and their values."""
        operands = [self, *map(self.lift, others)]
        return max(operands, key=lambda x: x.varies), [x.value for x in operands]

    def lift(self, other: Traced | float) -> Traced:
        return other if isinstance(other, Traced) else self.wrap(_constant(other))

    def choose(self, if_set: Traced | float, otherwise: Traced | float) -> Traced:
        """Pick, lane by lane, by this mask."""
        place, operands = self.meet(if_set, otherwise)
        return place.wrap(place.builder.select(*operands))

    def instruction(self, name: str) -> Traced:
        """Apply one of LLVM's own vector functions."""
        function = self._declare(f"llvm.{name}.v{LANES}f64", DOUBLES, 1)
        return self.wrap(self.builder.call(function, [self.value]))

    def library(self, name: str, *others: Traced) -> Traced:
        """Apply a function of the C library, one lane at a time."""

        def by_lane(*given: Traced) -> Traced:
            function = self._declare(name, _DOUBLE, len(given))
            builder, result = given[0].builder, given[0].value
            for lane in map(_INDEX, range(LANES)):
                scalars = [builder.extract_element(x.value, lane) for x in given]
                result = builder.insert_element(result, builder.call(function, scalars), lane)
            return given[0].wrap(result)

        return self.through(f"{name}.lanes", by_lane, *others)

    def through(self, name: str, body: Callable[..., Traced], *others: Traced | float) -> Traced:
        """`body(self, *others)`, written once as a function of the module and then called."""
        place, operands = self.meet(*others)
        function = self._declare(name, DOUBLES, len(operands))
        if function.is_declaration:
            function.linkage = "internal"
            builder = ir.IRBuilder(function.append_basic_block())
            builder.ret(body(*(Traced(builder, x, True) for x in function.args)).value)
        return place.wrap(place.builder.call(function, operands))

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

    def _declare(self, name: str, kind: Any, arity: int) -> Any:
        module = self.builder.module
        return module.globals.get(name) or ir.Function(
            module, ir.FunctionType(kind, [kind] * arity), name
        )


def _constant(number: float) -> Any:
    return ir.Constant(DOUBLES, [_DOUBLE(float(number))] * LANES)


def spread(builder: Any, scalar: Any, kind: Any) -> Any:
    """A vector of this kind with the scalar in every lane."""
    first = builder.insert_element(ir.Constant(kind, None), scalar, _INDEX(0))
    return builder.shuffle_vector(
        first, first, ir.Constant(ir.VectorType(_INDEX, kind.count), None)
    )


def _longs(number: int) -> Any:
    return ir.Constant(_LONGS, [LONG(number)] * LANES)


def trace(
    body: Callable[[list[Traced], list[Traced]], Sequence[Traced | float]],
    inputs: int,
    parameters: int,
) -> str:
    """The LLVM IR of `kernel(rows, blocks, inputs, parameters, outputs)`.

    For each row of parameters, `body` runs on each block of inputs. A block is one register per
    input, and the outputs are laid out as (rows, blocks, outputs, lanes).
    """
    function = entry_function()
    rows, blocks, source, settings, target = function.args
    builder = ir.IRBuilder(function.append_basic_block())

    def slots(pointer: Any, record: Any, size: int) -> list[Any]:
        start = builder.gep(pointer, [builder.mul(record, LONG(size))])
        return [builder.gep(start, [LONG(index)]) for index in range(size)]

    with loop(builder, rows) as row:
        before = ir.IRBuilder(builder.block)
        loaded = [builder.load(slot) for slot in slots(settings, row, parameters)]
        with loop(builder, blocks) as block:
            before.position_before(before.block.terminator)
            constants = [Traced(before, spread(before, x, DOUBLES), False) for x in loaded]
            given = [
                Traced(builder, builder.load(x, align=8), True)
                for x in slots(source, block, inputs)
            ]
            results = body(given, constants)
            record = builder.add(builder.mul(row, blocks), block)
            for result, slot in zip(results, slots(target, record, len(results)), strict=True):
                builder.store(given[0].lift(result).value, slot, align=8)
    builder.ret_void()
    return str(function.module)


def entry_function() -> Any:
    """A kernel's function with no body yet, in a new module."""
    arguments = [LONG, LONG, DOUBLES.as_pointer(), _DOUBLE.as_pointer(), DOUBLES.as_pointer()]
    return ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), arguments), ENTRY)


@contextmanager
def loop(builder: Any, count: Any) -> Iterator[Any]:
    before = builder.block
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(LONG)
    index.add_incoming(LONG(0), before)
    builder.cbranch(builder.icmp_signed("<", index, count), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, LONG(1)), builder.block)
    builder.branch(test)
    builder.position_at_end(after)

"""Numbers, lanes and pointers whose operators write instructions instead of computing.

Kinds mix as NumPy's do, and a number mixed with lanes stands for itself in every lane. Nothing
raises: reals follow IEEE 754, whole numbers wrap at 64 bits, and one divided by zero is zero.
"""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir

from symmfd._compile.machine import LANES

BOOL, INT32, LONG, SINGLE, DOUBLE = *map(ir.IntType, (1, 32, 64)), ir.FloatType(), ir.DoubleType()
DOUBLES, POINTER = ir.VectorType(DOUBLE, LANES), ir.PointerType()
_OF_CONSTANT = {bool: BOOL, int: LONG, float: DOUBLE, np.int64: LONG, np.float64: DOUBLE}
_SIGNS, _ON_BITS = ("==", "!=", "<", "<="), ("and_", "or_", "xor")
_ON_REALS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


class Address(ir.PointerType):
    """LLVM's untyped pointer, with the type of what it points to kept on our side."""

    def __init__(self, pointee: Any) -> None:
        super().__init__()
        self.pointee = pointee

    def __eq__(self, other: object) -> bool:
        is_pointer = isinstance(other, ir.PointerType)
        return self.pointee == other.pointee if isinstance(other, Address) else is_pointer

    def __hash__(self) -> int:
        return hash(Address)

    def moved(self, pointer: Value, count: Value) -> Any:
        return pointer.write("gep", pointer, [count.value], source_etype=self.pointee)

    def as_numbers(self, pointer: Value) -> Any:
        """The same memory, where this points to registers."""
        return pointer.write("bitcast", pointer, Address(self.pointee.element))

    def reach(self, pointer: Value, count: Any = 1, written: bool = False) -> Value:
        """The bare pointer, to read or write the next `count` entries. See `translation.bounds`."""
        return pointer

    def kernel_size(self, address: Value, which: int) -> Any:
        """What `reach` needs to check a call of a kernel. Here nothing is checked."""
        return 0


def _operators(name: str) -> tuple[Any, Any]:
    return lambda x, y: x._apply(name, y), lambda x, y: x._apply(name, y, reflected=True)


class Value:
    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def __bool__(self) -> bool:
        raise TypeError("this needs a constant")

    def __getitem__(self, index: Any) -> Any:
        entry = self.moved(index).load()
        return self.write("sext", entry, LONG) if entry.value.type == INT32 else entry

    def __setitem__(self, index: Any, value: Any) -> None:
        self.moved(index).store(value)

    def load(self, align: int | None = None) -> Any:
        kind = self.value.type
        return self.write("load", kind.reach(self), align=align, typ=kind.pointee)

    def store(self, value: Any, align: int | None = None) -> None:
        kind = self.value.type
        self.write("store", self._as(value, kind.pointee), kind.reach(self, 1, True), align=align)

    def __neg__(self) -> Any:
        return self.write("fneg", self) if is_real(self.value.type) else self._apply("mul", -1)

    def __abs__(self) -> Any:
        if is_real(self.value.type):
            return self.instruction("fabs")
        return self._apply("<", 0).choose(-self, self)

    def __invert__(self) -> Any:
        if self.value.type == BOOL:
            raise TypeError("use `not` on a truth value")
        return self._apply("xor", -1)

    def __pow__(self, exponent: Any) -> Any:
        if type(exponent) is not int or exponent < 1:
            raise TypeError("a power must be a whole constant from 1 up. Use `math.pow`")
        return reduce(operator.mul, [self] * exponent)

    def moved(self, count: Any) -> Any:
        if not self.value.type.is_pointer or type_of(count) not in (LONG, BOOL):
            raise TypeError("only an array takes an index, and that is a whole number")
        return self.value.type.moved(self, self._as(count, LONG))

    def choose(self, if_set: Any, otherwise: Any) -> Any:
        """Pick by this truth value, or lane by lane by this mask."""
        kind = common_type(if_set, otherwise)
        if width := getattr(self.value.type, "count", 0):
            kind = DOUBLES if width == LANES else ir.VectorType(SINGLE, width)
        return self.write("select", self, self._as(if_set, kind), self._as(otherwise, kind))

    def instruction(self, name: str) -> Any:
        """Apply one of LLVM's own functions of reals."""
        kind = self.value.type if is_real(self.value.type) else DOUBLE
        lanes = f"v{kind.count}" if isinstance(kind, ir.VectorType) else ""
        return call(
            f"llvm.{name}.{lanes}{scalar_of(kind).intrinsic_name}", kind, self._as(self, kind)
        )

    def write(self, instruction: str, *operands: Any, **options: Any) -> Any:
        given = [x.value if isinstance(x, Value) else x for x in operands]
        given = [given[0], given[1:]] if instruction == "call" else given
        return Value(self.builder, getattr(self.builder, instruction)(*given, **options))

    __add__, __radd__, __sub__, __rsub__ = *_operators("add"), *_operators("sub")
    __mul__, __rmul__, __truediv__, __rtruediv__ = *_operators("mul"), *_operators("truediv")
    __mod__, __rmod__, __floordiv__, __rfloordiv__ = *_operators("mod"), *_operators("floordiv")
    __lshift__, __rlshift__, __rshift__, __rrshift__ = *_operators("shl"), *_operators("ashr")
    __and__, __rand__, __or__, __ror__ = *_operators("and_"), *_operators("or_")
    __xor__, __rxor__, __eq__, __ne__ = *_operators("xor"), _operators("==")[0], _operators("!=")[0]
    __lt__, __gt__, __le__, __ge__ = *_operators("<"), *_operators("<=")

    def _as(self, value: Any, kind: Any) -> Any:
        return cast(self.builder, value, kind)

    def _apply(self, name: str, other: Any, reflected: bool = False) -> Any:
        kind = common_type(self, other)
        if kind in (BOOL, LONG) and name not in _ON_BITS:
            kind = DOUBLE if name == "truediv" else LONG
        a, b = [self._as(self, kind), self._as(other, kind)][:: -1 if reflected else 1]
        if is_real(kind) and name in _ON_REALS:
            # A product and a sum may be rounded once. Nothing is reordered.
            return self.write(_ON_REALS[name], a, b, flags=["contract"])
        if name in _SIGNS and (is_real(kind) or kind == LONG):
            on_reals = "fcmp_unordered" if name == "!=" else "fcmp_ordered"
            return self.write("icmp_signed" if kind == LONG else on_reals, name, a, b)
        if name in _ON_BITS and isinstance(scalar_of(kind), ir.IntType):
            return self.write(name, a, b)
        if kind != LONG:
            raise TypeError(f"`{name}` is not defined on {kind}")
        if name in ("shl", "ashr"):
            fits = self.write("icmp_unsigned", "<", b, LONG(64))
            return fits.choose(self.write(name, a, b), 0 if name == "shl" else -(a < 0))
        if name in ("floordiv", "mod"):
            return _divmod(a, b)[name == "mod"]
        return self.write(name, a, b)


def _divmod(a: Any, b: Any) -> tuple[Value, Value]:
    """Python's floor division and remainder.

    The processor's rounds to zero, and traps on 0 and -1.
    """
    traps = (b == 0) | (b == -1)
    quotient, rest = (a.write(name, a, traps.choose(1, b)) for name in ("sdiv", "srem"))
    over = (rest != 0) & ((rest ^ b) < 0)
    return traps.choose(a * b, quotient - over), rest + over * b


def type_of(value: Any) -> Any:
    if not isinstance(value, Value) and type(value) not in _OF_CONSTANT:
        raise TypeError(f"a number is needed, not {type(value).__name__}")
    return value.value.type if isinstance(value, Value) else _OF_CONSTANT[type(value)]


def scalar_of(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def is_real(kind: Any) -> bool:
    return scalar_of(kind) in (DOUBLE, SINGLE)


def common_type(*values: Any) -> Any:
    first, *others = kinds = list(map(type_of, values))
    if all(kind == first for kind in others):
        return first
    lanes = [kind for kind in kinds if isinstance(kind, ir.VectorType)]
    if any(kind.is_pointer for kind in kinds) or any(kind != lanes[0] for kind in lanes):
        raise TypeError(f"{' and '.join(map(str, kinds))} do not mix")
    return lanes[0] if lanes else DOUBLE if any(map(is_real, kinds)) else LONG


def cast(builder: Any, value: Any, kind: Any) -> Any:
    given = type_of(value)
    if (
        not isinstance(value, Value)
        and (is_real(kind) or not is_real(given))
        and not kind.is_pointer
    ):
        number = scalar_of(kind)(float(value) if is_real(kind) else int(value))
        return Value(builder, kind([number] * kind.count) if hasattr(kind, "count") else number)
    value = value if isinstance(value, Value) else Value(builder, given(value))
    if given == kind:
        return value
    if isinstance(given, ir.VectorType) or given.is_pointer or kind.is_pointer:
        raise TypeError(f"{given} cannot become {kind}")
    if isinstance(kind, ir.VectorType):
        first = value.write(
            "insert_element", kind(None), cast(builder, value, kind.element), LONG(0)
        )
        return value.write("shuffle_vector", first, first, ir.VectorType(INT32, kind.count)(None))
    if is_real(given) and not is_real(kind):
        # The plain instruction is undefined for NaN and out of range.
        return call(f"llvm.fptosi.sat.{kind}.{given.intrinsic_name}", kind, value)
    if is_real(given):
        return value.write("fpext" if kind == DOUBLE else "fptrunc", value, kind)
    unsigned, signed = (
        ("uitofp", "sitofp") if is_real(kind) else ("zext", "sext" if kind == LONG else "trunc")
    )
    return value.write(unsigned if given == BOOL else signed, value, kind)


#: The type of every kernel: (rows of parameters, blocks, inputs, parameters, outputs).
KERNEL = ir.FunctionType(
    ir.VoidType(), [LONG, LONG, Address(DOUBLES), Address(DOUBLE), Address(DOUBLES)]
)


def call(name: str, result: Any, *arguments: Value) -> Any:
    """Call an LLVM intrinsic, or a function of the C library."""
    module = arguments[0].builder.module
    if name not in module.globals:
        kinds = [POINTER if kind.is_pointer else kind for kind in map(type_of, arguments)]
        ir.Function(module, ir.FunctionType(result, kinds), name)
    return arguments[0].write("call", module.globals[name], *arguments)

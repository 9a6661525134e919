"""Pointers that carry their array's length, for machine code that checks every index.

A failed check reports to `checked.py`, and returns from the loop: all calls are inlined, so there
is only one function to leave.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from symmfd._compile.checked import KERNEL_SIZE, OUT_OF_BOUNDS
from symmfd._compile.values import LONG, POINTER, Address, Value, call, cast

# The start of the array, the offset in it, its length, the length that may be written, and the
# position of its field in the record.
_PARTS = POINTER, LONG, LONG, LONG, LONG


class Bounded(ir.LiteralStructType):
    """The counterpart of `Address`, with the same methods."""

    is_pointer = True

    def __init__(self, pointee: Any) -> None:
        super().__init__(_PARTS)
        self.pointee = pointee

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bounded) and self.pointee == other.pointee

    def __hash__(self) -> int:
        return hash(Bounded)

    def of(self, start: Value, *numbers: Any) -> Value:
        whole = Value(start.builder, self(None))
        for k, part in enumerate([start, *(cast(start.builder, x, LONG) for x in numbers)]):
            whole = whole.write("insert_value", whole, part, k)
        return whole

    def moved(self, pointer: Value, count: Value) -> Value:
        start, offset, *rest = _parts(pointer)
        return self.of(start, offset + count, *rest)

    def as_numbers(self, pointer: Value) -> Value:
        start, *sizes, field = _parts(pointer)
        in_numbers = (size * self.pointee.count for size in sizes)
        return Bounded(self.pointee.element).of(start, *in_numbers, field)

    def reach(self, pointer: Value, count: Any = 1, written: bool = False) -> Value:
        start, offset, length, writable, field = _parts(pointer)
        builder, end = pointer.builder, offset + count
        is_outside = (end > offset) & ((offset < 0) | (end > (writable if written else length)))
        with builder.if_then(is_outside.value, likely=False):
            index = (offset < 0).choose(offset, end - 1)
            call(OUT_OF_BOUNDS, ir.VoidType(), _text(builder, builder.line), field, index, length)
            builder.ret_void()
        return Address(self.pointee).moved(start, offset)

    def kernel_size(self, address: Value, which: int) -> Any:
        return call(KERNEL_SIZE, LONG, address, cast(address.builder, which, LONG))


def _parts(pointer: Value) -> list[Value]:
    return [pointer.write("extract_value", pointer, k) for k in range(len(_PARTS))]


def _text(builder: Any, text: str) -> Value:
    module, data = builder.module, bytearray(text.encode() + b"\0")
    if text not in module.globals:
        kind = ir.ArrayType(ir.IntType(8), len(data))
        constant = ir.GlobalVariable(module, kind, text)
        constant.initializer = kind(data)
        constant.linkage = "private"
        constant.global_constant = True
    return Value(builder, module.globals[text])

"""Arrays in the memory of the function that is being written, and loops over their entries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from symmfd._compile.tracing import Traced, loop
from symmfd._compile.values import DOUBLES, Value, cast
from symmfd._derive.arrays.operations import Shape

#: A number, or a value of the function that holds one.
Index = Any


@dataclass(frozen=True)
class Array:
    """Entries a stride apart along each axis, the last of which is that of the directions.

    An entry is a register with a point in each lane, or else one double that they all share.
    """

    builder: Any
    pointer: Any
    strides: Shape

    def moved(self, indices: Sequence[Index], strides: Shape | None = None) -> Array:
        """The array that starts at this entry. The indices are of its last axes, as in NumPy."""
        pointer, fixed = Value(self.builder, self.pointer), 0
        for index, stride in zip(indices[::-1], (strides or self.strides)[::-1], strict=False):
            if isinstance(index, int):
                fixed += index * stride
            elif stride:
                pointer = pointer.moved(index * stride)
        return replace(self, pointer=pointer.moved(fixed).value if fixed else pointer.value)

    def __getitem__(self, indices: Sequence[Index]) -> Traced:
        value = Value(self.builder, self.moved(indices).pointer).load(align=8).value
        return cast(self.builder, Traced(self.builder, value, True), DOUBLES)

    def __setitem__(self, indices: Sequence[Index], value: Traced | float) -> None:
        Value(self.builder, self.moved(indices).pointer).store(value, align=8)


def lifted(builder: Any, value: Traced | float) -> Traced:
    return Traced(builder, None, True).lift(value)


@contextmanager
def entries(builder: Any, shape: Sequence[int]) -> Iterator[list[Index]]:
    """Nested loops. The block is given the index along each axis."""
    with ExitStack() as loops:
        yield [loops.enter_context(loop(builder, size)) if size > 1 else 0 for size in shape]


def copy(source: Array, target: Array, shape: Shape) -> None:
    with entries(source.builder, shape) as index:
        target[index] = source[index]

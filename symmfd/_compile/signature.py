"""The one typed boundary to the compiled loops: a record of arguments, with dtypes and shapes.

A loop takes one `NamedTuple`, declared apart from its source. That declaration is all that it
is compiled for, that a call is checked against, and that working memory is sized by:

    class Scaling(NamedTuple):
        given: Annotated[Float64s, Given("rows, dim")]
        rows: int
        entries: Annotated[int, Size("rows * dim")]
        result: Annotated[Float64s, Made("entries")]

An axis that is a new name takes its length from the array. Any other axis must match its formula.
An array of indices states their range, as in `Given("listed", below="rows")`.
A subclass may run the same loop on other types of array, which it maps to in `kinds`.
"""

from __future__ import annotations

import math
import typing
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from symmfd._compile.machine import LANES, WIDE_LANES

_ALIGNMENT = 8 * LANES


class Pointer:
    """The start of a C-contiguous array. Inside a loop it is indexed flat: see `checked`."""

    dtype: ClassVar[type]
    #: The numbers in one entry. From Python they are a last axis, aligned for vector loads.
    lanes: ClassVar[int] = 1

    if typing.TYPE_CHECKING:

        def __getitem__(self, index: int) -> Any: ...
        def __setitem__(self, index: int, value: Any) -> None: ...


class Float64s(Pointer):
    dtype = np.float64


class Float32s(Pointer):
    dtype = np.float32


class Int64s(Pointer):
    dtype = np.int64


class Int32s(Pointer):
    dtype = np.int32


class Registers(Pointer):
    dtype, lanes = np.float64, LANES


class WideRegisters(Pointer):
    dtype, lanes = np.float32, WIDE_LANES


@dataclass(frozen=True)
class Given:
    """An array of this shape, from the caller. The loop may write to it only if `written`."""

    formula: str
    written: bool = False
    #: For an array of indices: a formula that every entry must be below, and the least allowed.
    below: str | None = None
    least: int = 0


@dataclass(frozen=True)
class Made:
    """An array of this shape that the call allocates, for results or for work."""

    formula: str


@dataclass(frozen=True)
class Size:
    """A whole number that follows from earlier fields. If the caller gives it, it must agree."""

    formula: str


@dataclass(frozen=True)
class Field:
    name: str
    kind: Any
    role: Given | Made | Size | None
    #: Each axis as written, and all of them compiled.
    axes: tuple[str, ...]
    sizes: Any
    #: The axes that are names, with their positions.
    named: tuple[tuple[int, str], ...]

    @property
    def is_written(self) -> bool:
        return not isinstance(self.role, Given) or self.role.written


@cache
def fields_of(record: Any) -> tuple[Field, ...]:
    fields, hints = [], typing.get_type_hints(record, include_extras=True)
    for name in record._fields:
        kind, role = typing.get_args(hints[name]) or (hints[name], None)
        kind = getattr(record, "kinds", {}).get(kind, kind)
        texts = [axis.strip() for axis in role.formula.split(",")] if role else []
        sizes = _compiled(f"[{', '.join(texts)}]")
        named = tuple((k, text) for k, text in enumerate(texts) if text.isidentifier())
        fields.append(Field(name, kind, role, tuple(texts), sizes, named))
    return tuple(fields)


def allocate(kind: type[Pointer], *shape: int) -> np.ndarray:
    if kind.lanes == 1:
        return np.empty(shape, kind.dtype)
    size = _ALIGNMENT * math.prod(shape)
    room = np.empty(size + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    return room[start : start + size].view(kind.dtype).reshape(*shape, kind.lanes)


def bind(record: type, given: dict[str, Any]) -> Any:
    """The record of these arguments, checked, with its sizes worked out and its arrays made."""
    fields = fields_of(record)
    if unknown := given.keys() - {f.name for f in fields if not isinstance(f.role, Made)}:
        raise TypeError(f"{record.__name__} takes no {', '.join(sorted(unknown))}")
    known: dict[str, Any] = {"__builtins__": {}, "LANES": LANES, "WIDE_LANES": WIDE_LANES}
    for field in fields:
        try:
            known[field.name] = _value(field, given.get(field.name), known)
        except TypeError as error:
            raise TypeError(f"{record.__name__}.{field.name} {error}") from None
    for field in fields:
        if isinstance(field.role, Given) and field.role.below and known[field.name].size:
            _require_in_range(
                f"{record.__name__}.{field.name}", field.role, known[field.name], known
            )
    return record(*(known[field.name] for field in fields))


def _require_in_range(name: str, role: Given, indices: np.ndarray, known: dict[str, Any]) -> None:
    end = eval(_compiled(str(role.below)), known)
    for index in indices.min(), indices.max():
        if not role.least <= index < end:
            raise IndexError(
                f"{name} holds {index}, outside the range from {role.least} to {end - 1}"
            )


@cache
def _compiled(formula: str) -> Any:
    return compile(formula, "<signature>", "eval")


def _value(field: Field, value: Any, known: dict[str, Any]) -> Any:
    if isinstance(field.role, Given):
        return _checked(field, field.role.written, value, known)
    sizes = eval(field.sizes, known) if field.axes else []
    if isinstance(field.role, Made):
        return allocate(field.kind, *sizes)
    if field.kind is float and isinstance(value, float):
        return value
    expected = sizes[0] if sizes else known.get(field.name, value)
    if field.kind is not int or not isinstance(expected, int | np.integer):
        raise TypeError(f"must be of type {field.kind.__name__}, not {value!r}")
    if value is not None and value != expected:
        raise TypeError(f"must be {expected}, not {value!r}")
    return int(expected)


def _checked(field: Field, written: bool, array: Any, known: dict[str, Any]) -> np.ndarray:
    kind = field.kind
    if kind is Int64s and not written and getattr(array, "dtype", None) == np.int32:
        # NumPy 1 on Windows counts in 32 bits.
        array = array.astype(np.int64)
    if not isinstance(array, np.ndarray) or array.dtype != kind.dtype:
        found = getattr(array, "dtype", type(array).__name__)
        raise TypeError(f"must be an array of {kind.dtype.__name__}, not {found}")
    lanes = (kind.lanes,) * (kind.lanes > 1)
    if array.ndim != len(field.axes) + len(lanes):
        raise TypeError(f"must have {len(field.axes) + len(lanes)} axes, not {array.ndim}")
    for position, name in field.named:
        known.setdefault(name, array.shape[position])
    if array.shape != (shape := (*eval(field.sizes, known), *lanes)):
        raise TypeError(f"must have shape {shape}, not {array.shape}")
    if not array.flags.c_contiguous or (lanes and array.size and array.ctypes.data % _ALIGNMENT):
        raise TypeError("must be C-contiguous, and aligned if it holds registers")
    if written and not array.flags.writeable:
        raise TypeError("must be writeable")
    return array

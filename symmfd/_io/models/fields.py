"""The fields of a model file: how each kind is written as JSON, and checked when read back.

A reader raises ValueError, or whatever its input provokes; `model_file` reports all as damage.
"""

import base64
import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from symmfd._base.errors import InputError
from symmfd._io.files import MAX_FILE_BYTES

Sizes = dict[str, int]
"""The named lengths of a model's arrays, such as "dim", each fixed by its first use."""


class Field(Protocol):
    """A kind of value."""

    def write(self, value: Any) -> Any: ...

    def read(self, stored: Any, sizes: Sizes) -> Any: ...


def require(condition: Any) -> None:
    """Refuse a stored value that no release would have written."""
    if not condition:
        raise ValueError("a field has an impossible value")


def _require_size(name: str, size: int, sizes: Sizes) -> None:
    require(size > 0 and sizes.setdefault(name, size) == size)


@dataclass(frozen=True)
class Number:
    """A finite number, not negative."""

    kind: type[int] | type[float]

    def write(self, value: Any) -> Any:
        return self.kind(value)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        require(type(stored) in (self.kind, int) and 0 <= stored < math.inf)
        return self.kind(stored)


@dataclass(frozen=True)
class Word:
    """One of a few words."""

    choices: tuple[str, ...]

    def write(self, value: Any) -> Any:
        return value

    def read(self, stored: Any, sizes: Sizes) -> Any:
        require(stored in self.choices)
        return stored


@dataclass(frozen=True)
class Array:
    """Little-endian, in base64: finite doubles or, with `index_of`, positions below that size."""

    shape: tuple[str, ...]
    index_of: str | None = None

    def write(self, value: Any) -> Any:
        array = np.asarray(value, dtype="<i8" if self.index_of else "<f8")
        return {"shape": list(array.shape), "base64": base64.b64encode(array.tobytes()).decode()}

    def read(self, stored: Any, sizes: Sizes) -> Any:
        for name, size in zip(self.shape, stored["shape"], strict=True):
            _require_size(name, size, sizes)
        data = base64.b64decode(stored["base64"], validate=True)
        array = np.frombuffer(data, "<i8" if self.index_of else "<f8").reshape(stored["shape"])
        if self.index_of is None:
            require(np.isfinite(array).all())
            return array.astype(np.float64)
        require(array.min() >= 0 and array.max() < sizes[self.index_of])
        return array.astype(np.int64)


@dataclass(frozen=True)
class Names:
    """Class labels or column names, as a list, with the kind of array that held them."""

    size: str

    def write(self, value: Any) -> Any:
        names = [name.item() if isinstance(name, np.generic) else name for name in value]
        if value.dtype.kind not in "biufUO" or not all(map(_is_name, names)):
            raise InputError(f"Labels of type {value.dtype} cannot be saved: use text or numbers.")
        return {"kind": value.dtype.kind, "names": names}

    def read(self, stored: Any, sizes: Sizes) -> Any:
        names = stored["names"]
        require(isinstance(names, list) and all(map(_is_name, names)))
        _require_size(self.size, len(names), sizes)
        # An array of text gives every entry the room of the longest, four bytes a character.
        require(4 * len(names) * max(len(str(name)) for name in names) <= MAX_FILE_BYTES)
        kinds = {"b": bool, "i": np.int64, "u": np.uint64, "f": float, "U": str, "O": object}
        return np.array(names, dtype=kinds[stored["kind"]])


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int | float)


@dataclass(frozen=True)
class Optional:
    """A field that may be None."""

    field: Field

    def write(self, value: Any) -> Any:
        return None if value is None else self.field.write(value)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        return None if stored is None else self.field.read(stored, sizes)

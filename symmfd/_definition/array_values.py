"""The value of an array parameter: from nested lists, a NumPy array, a file, or saved text."""

from __future__ import annotations

import base64
import binascii
import math
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._definition import limits
from symmfd._definition.arithmetic import value_of
from symmfd._definition.array_files import Stored, check_shape, read_array
from symmfd._definition.cell_sizes import cell_settings
from symmfd._definition.source import Place, Source
from symmfd._definition.syntax import FormulaError
from symmfd._definition.yaml_file import read_text

_MOST_ENTRIES_NAMED = 32
_LISTED = re.compile(r"\s*\[.*\]\s*|[-+\d.eE,\s]+", re.DOTALL)
_FORMS = "Write a number, a list such as [1, 2], or {file: weights.npz, key: W}."


def is_array(given: Any) -> bool:
    """Whether a parameter's entry is other than one number or formula."""
    return isinstance(given, Mapping | list | tuple | os.PathLike) or bool(
        getattr(given, "shape", ())
    )


def array_of(place: Place, given: Any, source: Source, number: Callable[[str], float]) -> Floats:
    """Return a private, read-only copy. `number` evaluates an entry that is a formula."""
    with source.at(*place):
        if isinstance(given, os.PathLike):
            given = {"file": os.path.abspath(given)}
        if isinstance(given, Mapping) and "base64" in given:
            given = _decoded(given)
        elif isinstance(given, Mapping):
            given = _from_file(str(place[-1]), given, source.folder).values
        return _numbers(given, number)


def require_finite(array: Floats) -> None:
    if (holes := ~np.isfinite(array)).any():
        first = np.unravel_index(holes.argmax(), array.shape)
        raise FormulaError(
            f"{holes.sum():,} of its entries have no finite value, the first at"
            f" [{', '.join(map(str, first))}]. Fill the holes, or cut them off."
        )


def replacements(
    values: Mapping[str, Any], present: Mapping[str, Any], source: Source
) -> dict[str, Any]:
    """Turn the values that `load` and `--set` take into those of a manifold file.

    `present` has the parameters and the definitions. For an array, text is a list or a path from
    the working folder, and one number fills it. A raster also sets the size of its cells.
    """
    changed = dict(values)
    for name, given in values.items():
        is_text, shape = isinstance(given, str), np.shape(present.get(name, 0))
        if name not in present or not (shape or is_array(given)):
            continue
        stored = None
        if isinstance(given, Mapping) and "file" in given:
            with source.at("parameters", name):
                stored = _from_file(name, given, Path())
        elif isinstance(given, os.PathLike) or (is_text and not _LISTED.fullmatch(given)):
            stored = read_array(Path(given).expanduser(), name)
        elif is_text and ("," in given or "[" in given):
            listed = given if given.lstrip().startswith("[") else f"[{given}]"
            changed[name] = read_text(f"list: {listed}", name)[0]["list"]
        elif not is_array(given):
            with source.at("parameters", name):
                changed[name] = np.full(shape, value_of(str(given), {}, {}))
        if stored:
            changed[name] = stored.values
            changed |= cell_settings(stored, changed, present) if stored.cells else {}
    return changed


def by_size(parameters: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, Floats]]:
    """Split the parameters into scalars and arrays.

    A small array becomes scalars: "w[0]", "w[1]".
    """
    numbers, arrays = dict[str, float](), {}
    for name, value in parameters.items():
        if np.size(value) > _MOST_ENTRIES_NAMED:
            arrays[name] = value
        else:
            names = entry_names(name, np.shape(value))
            numbers |= dict(zip(names, np.ravel(value).tolist(), strict=True))
    return numbers, arrays


def rows_at_once(arrays: Mapping[str, Floats]) -> int:
    """How many points share one gradient in the parameters, which may be far larger than they."""
    return 128 if arrays else 1


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{name}{list(index)}" for index in np.ndindex(*shape)] if shape else [name]


def encoded(array: Floats) -> dict[str, Any]:
    """Encode an array for JSON, without loss."""
    data = base64.b64encode(array.astype("<f8").tobytes()).decode()
    return {"shape": list(array.shape), "base64": data}


def _decoded(given: Mapping[str, Any]) -> Floats:
    try:
        data = np.frombuffer(base64.b64decode(given["base64"], validate=True), "<f8")
        return data.reshape([int(size) for size in given["shape"]])
    except (binascii.Error, KeyError, TypeError, ValueError):
        raise FormulaError("this saved array is damaged.") from None


def _from_file(name: str, given: Mapping[str, Any], folder: Path) -> Stored:
    file, key = given.get("file"), given.get("key")
    if (
        given.keys() - {"file", "key"}
        or not isinstance(file, str | os.PathLike)
        or not isinstance(key, str | None)
    ):
        raise FormulaError(f"found a mapping with {', '.join(map(str, given))}. {_FORMS}")
    try:
        return read_array(folder / Path(file).expanduser(), name, key)
    except InputError as error:
        raise FormulaError(str(error)) from None


def _numbers(given: Any, number: Callable[[str], float]) -> Floats:
    if hasattr(given, "detach"):
        given = given.detach().cpu()  # NumPy refuses a tensor that records its gradient.
    if np.ma.isMaskedArray(given):
        given = np.ma.filled(given.astype(float), np.nan)
    try:
        array = np.asarray(given)
    except ValueError:
        raise FormulaError("its rows differ in length. Give each the same.") from None
    check_shape(array.shape or (1,))
    if array.dtype.kind in "UO":
        array = np.reshape([_number(entry, number) for entry in array.flat], array.shape)
    if array.dtype.kind not in "biuf":
        raise FormulaError(f"it holds values of type {array.dtype.name}. Give real numbers.")
    # Definitions made from one another share their arrays, which nothing can change.
    if array.dtype != np.float64 or not isinstance(array.base, bytes):
        data = array.astype(np.float64, copy=False).tobytes()
        array = np.ndarray(array.shape, np.float64, data)
    return array


def _number(entry: Any, number: Callable[[str], float]) -> float:
    if entry is None:
        return math.nan
    if isinstance(entry, Mapping) or len(str(entry)) > limits.FORMULA_CHARACTERS:
        raise FormulaError(f"found a list with other than numbers in it. {_FORMS}")
    return number(str(entry))

"""Read a table from a MATLAB or Octave file: its variables of one length, side by side."""

import io
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symmfd._base.errors import InputError, warn
from symmfd._io.files import damaged
from symmfd._io.tables.arrays import side_by_side
from symmfd._io.tables.matlab_elements import screened
from symmfd._io.tables.table import MAX_CELLS, Table, check_count

# Version 4 has no signature. It opens with five 32-bit numbers: the type, the rows, the columns,
# 0 or 1 for "complex", and the length of the name.
MAGIC = re.compile(
    rb"MATLAB .{,20}MAT-file"
    rb"|[\x00-\x34]\0{3}.{8}[\0\1]\0{3}[\1-\x40]\0{3}[A-Za-z_]"
    rb"|\0\0(?:\x03[\xe8-\xff]|\x04[\0-\x1c]).{8}\0{3}[\0\1]\0{3}[\1-\x40][A-Za-z_]",
    re.DOTALL,
)
OCTAVE_TEXT = re.compile(r"(?:# Created by Octave.*\n)?# name: .+\n# type: ")

_OCTAVE_VARIABLE = re.compile(
    r"^# name: (.+)\n# type: (.+)\n((?:(?!# name: ).*\n?)*)", re.MULTILINE
)


def read_mat(where: str, data: bytes) -> Table:
    import scipy.io

    if data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{where}: version 7.3 is not read. In MATLAB, save it with '-v7'.")
    with damaged(where, "a MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # SciPy reads version 4 in Python, which needs no screen.
        sound = screened(where, data) if data.startswith(b"MATLAB") else data
        loaded = scipy.io.loadmat(io.BytesIO(sound))
        variables = {name: value for name, value in loaded.items() if not name.startswith("__")}
        sparse = [value.shape for value in variables.values() if hasattr(value, "toarray")]
        check_count(where, sum(rows * columns for rows, columns in sparse), MAX_CELLS, "cells")
        return _table(where, variables)


def read_octave(where: str, text: str) -> Table:
    """Read the text that Octave's `save` writes by default."""
    variables = {}
    for name, kind, body in _OCTAVE_VARIABLE.findall(text):
        if not re.fullmatch(r"(global )?((float|bool|u?int\d+) )?(matrix|scalar|bool)", kind):
            raise InputError(f"{where}: {name} is of type {kind}. In Octave, save it with '-v7'.")
        sizes = dict(re.findall(r"^# (\w+): (\d+)", body, re.MULTILINE))
        words = re.sub("#.*", "", body).replace("NA", "NaN").split()
        with damaged(where, "an Octave file"):
            if rank := int(sizes.get("ndims", 0)):
                shape = [int(word) for word in words[:rank]]
                variables[name] = np.array(words[rank:], float).reshape(shape, order="F")
            else:
                shape = [int(sizes.get(axis, 1)) for axis in ("rows", "columns")]
                variables[name] = np.array(words, float).reshape(shape)
    return _table(where, variables)


def _table(where: str, variables: dict[str, Any]) -> Table:
    found = {name: _as_rows(where, value) for name, value in variables.items()}
    arrays = {name: array for name, array in found.items() if array is not None}
    largest = max(arrays, key=lambda name: arrays[name].size, default=None)
    for name, array in list(arrays.items()):
        if array.ndim > 2 and name == largest:
            arrays[name] = _stack(f"{where}: {name}", array)
        elif array.ndim > 2:
            warn(f"{where}: read {largest}, and not {name}, which has shape {array.shape}.")
            del arrays[name]
    return side_by_side(where, arrays)


def _stack(place: str, array: NDArray[Any]) -> NDArray[Any]:
    """Put a stack's matrices along the first axis. MATLAB usually has them along the last."""
    readings = [a for a in (array, np.moveaxis(array, -1, 0)) if a.shape[1:] == (a.shape[1],) * 2]
    if not readings:
        raise InputError(f"{place} has shape {array.shape}. Save one row or square matrix a point.")
    if len(readings) == 2:
        readings = [a for a in readings if np.allclose(a, a.swapaxes(1, 2), rtol=1e-6, atol=0)]
    if not readings:
        raise InputError(
            f"{place} has shape {array.shape}, so its matrices may be (:, :, k) or (k, :, :). "
            "Save one row per matrix."
        )
    return readings[0]


def _as_rows(where: str, value: Any) -> NDArray[np.generic] | None:
    """Return an array, or None for scalars, structures and notes."""
    if hasattr(value, "toarray"):
        value = value.tocsc()
        value.check_format(full_check=True)
        value = value.toarray()
    if not isinstance(value, np.ndarray) or value.size < 2:
        return None
    if value.dtype == object and all(map(_is_text, value.flat)):
        texts = ["".join(cell.flat) for cell in value.flat]
        check_count(where, len(texts) * max(map(len, texts)), MAX_CELLS, "characters")
        value = np.array(texts).reshape(value.shape)
    if value.dtype.kind not in "biufU":
        return None
    return value.ravel() if value.size in value.shape else value


def _is_text(cell: object) -> bool:
    return isinstance(cell, np.ndarray) and (cell.dtype.kind == "U" or cell.size == 0)

"""Read a table from a MATLAB file: its variables of one length, side by side."""

import io
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symmfd._base.errors import InputError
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
        arrays = {name: _as_rows(where, value) for name, value in variables.items()}
    return side_by_side(where, {name: a for name, a in arrays.items() if a is not None})


def _as_rows(where: str, value: Any) -> NDArray[np.generic] | None:
    """Return a matrix or a vector, or None for what is neither: scalars, structures, notes."""
    if hasattr(value, "toarray"):
        value = value.tocsc()
        value.check_format(full_check=True)
        value = value.toarray()
    if not isinstance(value, np.ndarray) or value.size < 2 or value.ndim > 2:
        return None
    if value.dtype == object and all(map(_is_text, value.flat)):
        texts = ["".join(cell.flat) for cell in value.flat]
        check_count(where, len(texts) * max(map(len, texts)), MAX_CELLS, "characters")
        value = np.array(texts).reshape(value.shape)
    if value.dtype.kind not in "biufU":
        return None
    return value.ravel() if 1 in value.shape else value


def _is_text(cell: object) -> bool:
    return isinstance(cell, np.ndarray) and (cell.dtype.kind == "U" or cell.size == 0)

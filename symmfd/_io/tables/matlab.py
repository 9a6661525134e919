"""Read a table from a MATLAB file: its variables of one length, side by side."""

import io
import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._io.files import damaged
from symmfd._io.names import listing
from symmfd._io.tables.arrays import named_table
from symmfd._io.tables.matlab_elements import screened
from symmfd._io.tables.table import MAX_CELLS, Table, check_count

MAT_MAGIC = b"MATLAB "


def read_mat(where: str, data: bytes) -> Table:
    import scipy.io

    if data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{where}: version 7.3 is not read. In MATLAB, save it with '-v7'.")
    with damaged(where, "a MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        variables = scipy.io.loadmat(io.BytesIO(screened(where, data)))
        sparse = [value.shape for value in variables.values() if hasattr(value, "toarray")]
        check_count(where, sum(rows * columns for rows, columns in sparse), MAX_CELLS, "cells")
        arrays = {name: _as_rows(where, value) for name, value in variables.items()}
    return _side_by_side(where, {name: a for name, a in arrays.items() if a is not None})


def _side_by_side(where: str, arrays: dict[str, NDArray[np.generic]]) -> Table:
    """Keep the length that most of the numbers share."""
    if not arrays:
        raise InputError(f"{where}: has no matrix or vector of numbers. Save the points as one.")
    sizes: Counter[int] = Counter()
    for array in arrays.values():
        sizes[len(array)] += array.size
    length = sizes.most_common(1)[0][0]
    if left := [name for name, array in arrays.items() if len(array) != length and array.ndim > 1]:
        warnings.warn(
            f"{where}: read the variables with {length} rows, and not {listing(left)}.",
            SymmfdWarning,
            stacklevel=1,
        )
    return named_table(where, {name: a for name, a in arrays.items() if len(a) == length})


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

"""Read a table from a NumPy file, and make columns of arrays."""

import io
import os
import warnings

import numpy as np
from numpy.typing import NDArray

from symmfd._base.errors import InputError
from symmfd._io.files import damaged
from symmfd._io.tables.table import Column, Table, check_size, numbered_names

NPY_MAGIC = b"\x93NUMPY"
MAX_ARRAY_CELLS = 400_000_000


def read_npy(where: str, source: bytes | os.PathLike[str]) -> Table:
    """Read a file's content, or map the file itself, which may then be past the limit on bytes."""
    what = "a NumPy file of numbers or text (objects are never loaded)"
    with damaged(where, what), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About headers in the style of Python 2.
        if isinstance(source, bytes):
            array = np.load(io.BytesIO(source), allow_pickle=False)
        else:
            array = np.asarray(np.load(source, mmap_mode="r", allow_pickle=False))
    if array.ndim == 0:
        raise InputError(f"{where}: holds a single value. Save one row per point.")
    if array.dtype.names is None:
        columns = columns_of(where, array)
        return array_table(where, numbered_names(len(columns)), columns, has_header=False)
    return named_table(where, {name: array[name] for name in array.dtype.names})


def named_table(where: str, arrays: dict[str, NDArray[np.generic]]) -> Table:
    """Put arrays of one length side by side. A matrix "X" gives the group X_1, X_2, ..."""
    names: list[str] = []
    columns: list[Column] = []
    groups: dict[str, list[int]] = {}
    for name, array in arrays.items():
        added = columns_of(where, array)
        if len(added) == 1:
            names.append(name)
        else:
            groups[name] = list(range(len(columns), len(columns) + len(added)))
            names += [f"{name}_{number}" for number in range(1, len(added) + 1)]
        columns += added
    return array_table(where, tuple(names), columns, has_header=True, groups=groups)


def array_table(
    where: str,
    names: tuple[str, ...],
    columns: list[Column],
    *,
    has_header: bool,
    groups: dict[str, list[int]] | None = None,
) -> Table:
    if not columns:
        raise InputError(f"{where}: the file is empty.")
    lines = np.arange(1, len(columns[0]) + 1)
    return Table(where, names, tuple(columns), lines, has_header, groups or {})


def columns_of(where: str, array: NDArray[np.generic]) -> list[Column]:
    if array.ndim > 2:
        raise InputError(f"{where}: an array has shape {array.shape}. Save one row per point.")
    matrix = array[:, None] if array.ndim == 1 else array
    kind = matrix.dtype.kind
    if kind in "biuf":
        check_size(where, len(matrix), matrix.shape[1], MAX_ARRAY_CELLS)
        portable = np.uint8 if kind == "b" else np.float64 if matrix.itemsize > 8 else matrix.dtype
        return list(matrix.astype(portable, copy=False).T)
    if kind in "US":
        check_size(where, *matrix.shape)
        with damaged(where, "an array of text"):
            return [[cell.strip() for cell in column.astype(str).tolist()] for column in matrix.T]
    raise InputError(f"{where}: holds values of type {matrix.dtype.name}. Save real numbers.")

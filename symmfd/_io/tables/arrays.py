"""Read a table from NumPy's files, and make columns of arrays."""

import io
import os
import warnings
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from symmfd._base.errors import InputError, warn
from symmfd._io.files import MAX_FILE_BYTES, damaged, open_archive
from symmfd._io.names import listing
from symmfd._io.tables.table import Column, Table, check_size, numbered_names

NPY_MAGIC = b"\x93NUMPY"
MAX_ARRAY_CELLS = 400_000_000

_NUMPY_FILE = "a NumPy file of numbers or text (objects are never loaded)"


def read_npy(where: str, source: bytes | os.PathLike[str]) -> Table:
    """Read a file's content, or map the file itself, which may then be past the limit on bytes."""
    with damaged(where, _NUMPY_FILE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About headers in the style of Python 2.
        if isinstance(source, bytes):
            array = np.load(io.BytesIO(source), allow_pickle=False)
        else:
            array = np.asarray(np.load(source, mmap_mode="r", allow_pickle=False))
    if array.ndim == 0:
        raise InputError(f"{where}: holds a single value. Save one row per point.")
    if array.dtype.names is None:
        return unnamed_table(where, array)
    return named_table(where, {name: array[name] for name in array.dtype.names})


def is_npz(data: bytes) -> bool:
    """Whether a ZIP archive is NumPy's, by the name of its first member."""
    return data[30 : 30 + int.from_bytes(data[26:28], "little")].endswith(b".npy")


def read_npz(where: str, data: bytes) -> Table:
    with damaged(where, _NUMPY_FILE):
        open_archive(where, data, MAX_FILE_BYTES)
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
        return side_by_side(where, {name: a for name, a in arrays.items() if a.ndim})


def side_by_side(where: str, arrays: dict[str, NDArray[np.generic]]) -> Table:
    """Join arrays as columns. If their lengths differ, keep the one that holds the most numbers."""
    if not arrays:
        raise InputError(f"{where}: has no matrix or vector of numbers. Save the points as one.")
    sizes: Counter[int] = Counter()
    for array in arrays.values():
        sizes[len(array)] += array.size
    length = sizes.most_common(1)[0][0]
    if left := [name for name, array in arrays.items() if len(array) != length and array.ndim > 1]:
        warn(f"{where}: read the variables with {length} rows, and not {listing(left)}.")
    return named_table(where, {name: a for name, a in arrays.items() if len(a) == length})


def unnamed_table(where: str, array: NDArray[np.generic]) -> Table:
    columns = _columns_of(where, array)
    return _table(where, numbered_names(len(columns)), columns, [array], has_header=False)


def named_table(where: str, arrays: dict[str, NDArray[np.generic]]) -> Table:
    """Put arrays of one length side by side. A matrix "X" gives the group X_1, X_2, ..."""
    names: list[str] = []
    columns: list[Column] = []
    groups: dict[str, list[int]] = {}
    for name, array in arrays.items():
        added = _columns_of(where, array)
        if len(added) == 1:
            names.append(name)
        else:
            groups[name] = list(range(len(columns), len(columns) + len(added)))
            names += [f"{name}_{number}" for number in range(1, len(added) + 1)]
        columns += added
    return _table(
        where, tuple(names), columns, list(arrays.values()), has_header=True, groups=groups
    )


def _table(
    where: str,
    names: tuple[str, ...],
    columns: list[Column],
    arrays: list[NDArray[np.generic]],
    *,
    has_header: bool,
    groups: dict[str, list[int]] | None = None,
) -> Table:
    if not columns:
        raise InputError(f"{where}: the file is empty.")
    lines = np.arange(1, len(columns[0]) + 1)
    stack = next((array.shape[1] for array in arrays if array.ndim == 3), None)
    return Table(where, names, tuple(columns), lines, has_header, groups or {}, stack=stack)


def _columns_of(where: str, array: NDArray[np.generic]) -> list[Column]:
    """Split an array into columns. A stack of square matrices gives one for each entry."""
    if array.ndim == 3 and array.shape[1] == array.shape[2]:
        array = array.reshape(len(array), array.shape[1] ** 2)
    if array.ndim > 2:
        raise InputError(f"{where}: an array has shape {array.shape}. Save one row per point.")
    matrix = array[:, None] if array.ndim == 1 else array
    kind = matrix.dtype.kind
    if kind in "biuf":
        check_size(where, len(matrix), matrix.shape[1], MAX_ARRAY_CELLS)
        portable = np.uint8 if kind == "b" else np.float64 if matrix.itemsize > 8 else matrix.dtype
        return list(matrix.astype(portable, copy=False).T)
    if kind in "USO":
        check_size(where, *matrix.shape)
        with damaged(where, "an array of text"):
            text = matrix.astype(str) if kind == "S" else matrix
            return [[cell.strip() for cell in column.tolist()] for column in text.T]
    raise InputError(f"{where}: holds values of type {matrix.dtype.name}. Save real numbers.")

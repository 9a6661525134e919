"""Read a table from a file of any format that we know, which its first bytes tell."""

import os
from collections.abc import Collection
from pathlib import Path

from symmfd._base.errors import InputError
from symmfd._base.text import decode
from symmfd._io.files import read_bytes, read_start
from symmfd._io.tables import arrow, matlab
from symmfd._io.tables.arrays import NPY_MAGIC, is_npz, read_npy, read_npz, unnamed_table
from symmfd._io.tables.delimited import read_delimited
from symmfd._io.tables.headers import Arranger, arrange
from symmfd._io.tables.matrix_market import is_dense, parse_market
from symmfd._io.tables.table import Table
from symmfd._io.tables.workbooks import read_workbook

_ZIP_MAGIC = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x89HDF": "an HDF5 file",
    b"\xfd7zXZ": "packed with xz",
    b"BZh91AY": "packed with bzip2",
}


def read_table(
    path: str | os.PathLike[str], expected: Collection[str] = (), layout: Arranger = arrange
) -> Table:
    """Read text, a workbook, Parquet, Arrow, NumPy or MATLAB, gzipped or not.

    `layout` finds the table in rows of text, and `expected` names help it to find the header.
    """
    where = os.fspath(path)
    if os.path.isfile(path) and read_start(path, len(NPY_MAGIC)) == NPY_MAGIC:
        return read_npy(where, Path(path))
    return parse_table(where, read_bytes(path), expected, layout)


def parse_table(
    where: str, data: bytes, expected: Collection[str] = (), layout: Arranger = arrange
) -> Table:
    if (table := binary_table(where, data, expected, layout)) is not None:
        return table
    return text_table(where, decode(data, where), expected, layout)


def text_table(
    where: str, text: str, expected: Collection[str] = (), layout: Arranger = arrange
) -> Table:
    if is_dense(text):
        return unnamed_table(where, parse_market(text, where).entries)
    if matlab.OCTAVE_TEXT.match(text):
        return matlab.read_octave(where, text)
    return read_delimited(where, text, expected, layout)


def binary_table(
    where: str, data: bytes, expected: Collection[str] = (), layout: Arranger = arrange
) -> Table | None:
    """Return the table in a format other than text, or None."""
    if data.startswith(NPY_MAGIC):
        return read_npy(where, data)
    if matlab.MAGIC.match(data):
        return matlab.read_mat(where, data)
    if arrow.MAGIC.match(data) and b"\0" in data[:4096]:
        return arrow.read_arrow(where, data)
    if data.startswith(_ZIP_MAGIC):
        if is_npz(data):
            return read_npz(where, data)
        return layout(where, read_workbook(where, data, expected), expected)
    for magic, name in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError(f"{where}: is {name}. Save it as .csv, .xlsx, .parquet or .npy.")
    return None

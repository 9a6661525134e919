"""Read a table from a file of any format that we know, which its first bytes tell."""

import os
from collections.abc import Collection
from pathlib import Path

from symmfd._base.errors import InputError
from symmfd._base.text import decode
from symmfd._io.files import read_bytes, read_start
from symmfd._io.tables.arrays import NPY_MAGIC, read_npy
from symmfd._io.tables.delimited import read_delimited
from symmfd._io.tables.matlab import MAT_MAGIC, read_mat
from symmfd._io.tables.table import Table
from symmfd._io.tables.workbooks import read_workbook

_ZIP_MAGIC = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"PAR1": "a Parquet file",
    b"\x89HDF": "an HDF5 file",
    b"\xfd7zXZ": "packed with xz",
    b"BZh91AY": "packed with bzip2",
}


def read_table(path: str | os.PathLike[str], expected: Collection[str] = ()) -> Table:
    """Read text, .xlsx, .npy or .mat, gzipped or not. `expected` names help to find the header."""
    where = os.fspath(path)
    if os.path.isfile(path) and read_start(path, len(NPY_MAGIC)) == NPY_MAGIC:
        return read_npy(where, Path(path))
    return parse_table(where, read_bytes(path), expected)


def parse_table(where: str, data: bytes, expected: Collection[str] = ()) -> Table:
    if data.startswith(NPY_MAGIC):
        return read_npy(where, data)
    if data.startswith(MAT_MAGIC) and b"MAT-file" in data[:32]:
        return read_mat(where, data)
    if data.startswith(_ZIP_MAGIC):
        return read_workbook(where, data, expected)
    for magic, name in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError(f"{where}: is {name}. Save it as .csv, .xlsx, .npy or .mat.")
    return read_delimited(where, decode(data, where), expected)

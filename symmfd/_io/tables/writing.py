"""Write tables at full precision: to a file whole or not at all, or to standard output."""

import csv
import gzip
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from symmfd._base.atomic import replacing
from symmfd._base.errors import InputError
from symmfd._base.threads import blocks
from symmfd._io.files import suffix
from symmfd._io.tables.spreadsheet_text import protect
from symmfd._io.tables.table import Column

Row = Sequence[str | float]

_ROWS_AT_A_TIME = 4096
_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14
_NOT_TABLES = frozenset({".npy", ".npz", ".mat", ".xls", ".parquet", ".json", ".gml", ".yaml"})


def check_writable(path: Path, inputs: Iterable[str | os.PathLike[str] | None] = ()) -> None:
    """Refuse now what would fail after the work is done, or would overwrite an input."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give the name of a file to write.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path}: is read-only. Write to another file.")
    if path.exists() and not path.is_file():
        return
    for source in filter(None, inputs):
        if path.exists() and os.path.exists(source) and path.samefile(source):
            raise InputError(f"{path}: is also an input, and would be lost. Write to another file.")
    try:
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except FileNotFoundError:
        raise InputError(f"{path}: the folder {path.parent} does not exist. Make it.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def check_table_format(path: Path) -> None:
    if suffix(path) in _NOT_TABLES:
        raise InputError(f"{path}: a table is written as .csv, .tsv or .xlsx, not {suffix(path)}.")


def write_rows(path: Path | None, names: Sequence[str], rows: Iterable[Row]) -> None:
    """Write CSV, or what the suffix asks for: .tsv, .xlsx, or gzip. None is standard output."""
    if path is None:
        _write_delimited(sys.stdout, names, rows, ",")
        return
    separator = "\t" if suffix(path) == ".tsv" else ","
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(draft, str(path), names, rows)
            return
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            _write_delimited(file, names, rows, separator)


def rows_of(columns: Sequence[Column]) -> Iterator[Row]:
    for block in blocks(len(columns[0]), _ROWS_AT_A_TIME):
        parts = (column[block] for column in columns)
        yield from zip(
            *(p.tolist() if isinstance(p, np.ndarray) else p for p in parts), strict=True
        )


def _write_delimited(file: IO[str], names: Row, rows: Iterable[Row], separator: str) -> None:
    """`csv` writes a float as `repr` does: the fewest digits that read back as the same number."""
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(_protected(names))
    writer.writerows(map(_protected, rows))


def _protected(row: Row) -> Row:
    return [protect(cell) if isinstance(cell, str) else cell for cell in row]


def _write_workbook(draft: Path, where: str, names: Row, rows: Iterable[Row]) -> None:
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append([_sheet_cell(sheet, name) for name in names])
    for count, row in enumerate(rows, start=2):
        if count > _SHEET_ROWS or len(row) > _SHEET_COLUMNS:
            sheet.close()
            raise InputError(f"{where}: the table is too large for a sheet. Write it as .csv.")
        sheet.append([_sheet_cell(sheet, value) for value in row])
    workbook.save(draft)


def _sheet_cell(sheet: Any, value: str | float) -> Any:
    """State each cell's type: openpyxl would take "=A1" for a formula, and keep only 16 digits."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
    cell.data_type = "s" if isinstance(value, str) or not np.isfinite(value) else "n"
    return cell

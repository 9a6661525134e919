"""Write tables at full precision: to a file whole or not at all, or to standard output."""

import csv
import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from symmfd._base.atomic import draft_of, replacing
from symmfd._base.errors import InputError, unwritable
from symmfd._base.threads import blocks
from symmfd._io.files import suffix
from symmfd._io.tables import arrow
from symmfd._io.tables.spreadsheet_text import protect
from symmfd._io.tables.table import Column

Row = Sequence[str | float]

_ROWS_AT_A_TIME = 4096
_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14
_NOT_TABLES = frozenset({".npy", ".npz", ".mat", ".xls", ".json", ".gml", ".yaml"})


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
    draft = draft_of(path)
    try:  # Not by `tempfile`: on Windows it takes a refusal for a clash of names, and tries on.
        draft.touch(exist_ok=False)
    except FileNotFoundError:
        raise InputError(f"{path}: the folder {path.parent} does not exist. Make it.") from None
    except OSError as error:
        raise unwritable(path, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def check_table_format(path: Path) -> None:
    is_packed_binary = path.suffix.lower() == ".gz" and suffix(path) in (".xlsx", *arrow.SUFFIXES)
    if suffix(path) in _NOT_TABLES or is_packed_binary:
        raise InputError(
            f"{path}: a table is written as .csv, .tsv, .xlsx, .parquet or .arrow, "
            f"not {suffix(path)}{'.gz' * is_packed_binary}."
        )
    if keeps_types(path):
        arrow.pyarrow(path)


def keeps_types(path: Path | None) -> bool:
    """Tell whether the format has one type for each column, as Parquet has."""
    return path is not None and suffix(path) in arrow.SUFFIXES


def write_rows(path: Path | None, names: Sequence[str], rows: Iterable[Row]) -> None:
    """Write the format that the suffix names, or else CSV. None is standard output."""
    if path is None:
        _write_delimited(sys.stdout, names, rows, ",")
        return
    try:
        with replacing(path) as draft:
            if keeps_types(path):
                arrow.write_arrow(draft, names, rows)
            elif suffix(path) == ".xlsx":
                draft.write_bytes(_workbook(str(path), names, rows))
            else:
                opener = gzip.open if path.suffix.lower() == ".gz" else open
                with opener(draft, "wt", encoding="utf-8", newline="") as file:
                    _write_delimited(file, names, rows, "\t" if suffix(path) == ".tsv" else ",")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise unwritable(path, error) from None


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


def _workbook(where: str, names: Row, rows: Iterable[Row]) -> bytes:
    import openpyxl

    workbook, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    try:
        sheet.append([_sheet_cell(sheet, name) for name in names])
        for count, row in enumerate(rows, start=2):
            if count > _SHEET_ROWS or len(row) > _SHEET_COLUMNS:
                raise InputError(f"{where}: the table is too large for a sheet. Write it as .csv.")
            sheet.append([_sheet_cell(sheet, value) for value in row])
        workbook.save(file)
    except BaseException:
        # The sheet is streamed to a temporary file. Left open, it would fail again aloud at exit.
        for _ in range(2):
            with suppress(Exception):
                sheet.close()
        raise
    return file.getvalue()


def _sheet_cell(sheet: Any, value: str | float) -> Any:
    """State each cell's type: openpyxl would take "=A1" for a formula, and keep only 16 digits."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
    cell.data_type = "s" if isinstance(value, str) or not np.isfinite(value) else "n"
    return cell

"""Read an Excel workbook, by openpyxl: Calamine is quicker, but shows the code 007 as 7."""

import datetime
import io
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from symmfd._base.errors import InputError, warn
from symmfd._base.words import fold
from symmfd._io.files import MAX_FILE_BYTES, damaged, open_archive, too_large
from symmfd._io.names import listing
from symmfd._io.tables.headers import Cells
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.table import MAX_CELLS, SAMPLED_ROWS, check_count

MAX_UNPACKED_BYTES = 128 * 2**20

# openpyxl streams the sheets and their strings, and holds every other part as a tree.
_STREAMED_PART = re.compile(r"xl/(worksheets/[^/]+|sharedStrings\.xml|calcChain\.xml|media/.*)")
_MAX_OTHER_PART_BYTES = 16 * 2**20
_ROWS_OF_A_SHEET = 2**20
_SHEETS_COMPARED = 20


def read_workbook(where: str, data: bytes, expected: Collection[str]) -> list[tuple[int, Cells]]:
    """Return the filled rows of the sheet that is meant, each with its number."""
    import openpyxl

    with damaged(where, "an Excel workbook (.xlsx)"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
        _check_unpacked_size(where, data)
        workbook = openpyxl.load_workbook(
            io.BytesIO(data), read_only=True, data_only=True, keep_links=False
        )
        sheet, others = _choose_sheet(where, workbook.worksheets, expected)
        rows = [(line, cells) for line, cells in _rows(where, sheet) if any(cells)]
    if others:
        warn(
            f"{where}: read the sheet {sheet.title!r} and not {listing(others)}. "
            "To read another, save it as a file of its own."
        )
    return rows


def _check_unpacked_size(where: str, data: bytes) -> None:
    parts = open_archive(where, data, MAX_UNPACKED_BYTES).infolist()
    for part in parts:
        if part.file_size > _MAX_OTHER_PART_BYTES and not _STREAMED_PART.fullmatch(part.filename):
            raise too_large(f"{where}: {part.filename}", _MAX_OTHER_PART_BYTES)


def _choose_sheet(
    where: str, sheets: list[Any], expected: Collection[str]
) -> tuple[Any, list[str]]:
    """Choose the first sheet with the expected names, else with numbers.

    Also lists the others that fit.
    """
    wanted = set(map(fold, expected))

    def promise(sheet: Any) -> tuple[int, bool, bool]:
        top = {cell for _, cells in islice(_rows(where, sheet), SAMPLED_ROWS) for cell in cells}
        return len(wanted & set(map(fold, top))), any(map(is_number, top)), any(top)

    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"][:_SHEETS_COMPARED]
    if not visible:
        raise InputError(f"{where}: the workbook has no visible sheet.")
    promises = [promise(sheet) for sheet in visible]
    best = [sheet for sheet, its in zip(visible, promises, strict=True) if its == max(promises)]
    return best[0], [sheet.title for sheet in best[1:] if any(max(promises))]


def _rows(where: str, sheet: Any) -> Iterator[tuple[int, Cells]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, and rows past it would be lost.
    cell_count = characters = 0
    for line, row in enumerate(sheet.iter_rows(), start=1):
        cells = tuple(map(_text, row))
        cell_count += len(cells)
        characters += sum(map(len, cells))
        check_count(where, line, _ROWS_OF_A_SHEET, "rows")
        check_count(where, cell_count, MAX_CELLS, "cells")
        check_count(where, characters, MAX_FILE_BYTES, "characters")
        yield line, cells


def _text(cell: Any) -> str:
    """Return what the sheet shows, but numbers with all their digits."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).strip()

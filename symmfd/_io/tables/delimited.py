"""Read text whose cells are set apart by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice, tee
from typing import NamedTuple

from symmfd._base.errors import InputError, warn
from symmfd._base.words import fold
from symmfd._io.names import names_an_identifier
from symmfd._io.tables.headers import Arranger, Cells
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.spreadsheet_text import unprotect
from symmfd._io.tables.table import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_ROWS,
    SAMPLED_ROWS,
    Table,
    check_count,
    counts_rows,
)

SPACES = " "
SEPARATORS = ("\t", ";", ",", "|", SPACES)
_DECLARED_SEPARATOR = re.compile(r'\A"?sep=(.)"?$', re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(r".+\n?|\n")
_SAMPLED_CHARACTERS = 2**17
_LONGEST_LINE = 64 * MAX_COLUMNS


class _Score(NamedTuple):
    """How well a separator suits the text. Scores are compared field by field, in order."""

    splits: bool
    characters_in_numbers: int
    rows_of_one_width: int


def read_delimited(where: str, text: str, expected: Collection[str], layout: Arranger) -> Table:
    check_count(where, text.count("\n"), MAX_ROWS, "rows")
    declared, text = declared_separator(text)
    separator = declared or _separator(where, text, expected)
    if separator != SPACES:
        check_count(where, text.count(separator), MAX_CELLS, "cells")
    spelled = _with_index_named(where, text) if separator == SPACES else text
    table = layout(where, split_rows(where, spelled, separator), expected)
    if separator == SPACES and len(table) and not table.groups:
        _warn_of_short_rows(table)
    return replace(table, prefers_decimal_comma=separator == ";")


def declared_separator(text: str) -> tuple[str | None, str]:
    """Read a first line such as Excel's "sep=;", and leave it empty so that lines keep count."""
    declared = _DECLARED_SEPARATOR.match(text)
    return (declared[1], text[declared.end() :]) if declared else (None, text)


def _with_index_named(where: str, text: str) -> str:
    """Give a name to an unnamed index column, which shows only in the header's indent."""
    lines = [line.rstrip("\n") for line in islice(_lines(where, text), SAMPLED_ROWS)]
    indented = [at for at, line in enumerate(lines) if line[:1] == " " and line.strip()]
    if len(indented) != 1:
        return text
    header, rows = lines[indented[0]], [line for line in lines[indented[0] + 1 :] if line.strip()]
    index, names = [row.split()[0] for row in rows], header.split()
    if len(rows) < 2 or any(map(is_number, names)) or any("." in cell for cell in index):
        return text
    has_room = len(header) - len(header.lstrip()) >= max(map(len, index))
    has_more = any(row.count(" ") == header.count(" ") for row in rows)
    is_index = (counts_rows(index) or has_room or has_more) and not names_an_identifier(names[0])
    return text.replace(header, '""' + header, 1) if is_index else text


def _warn_of_short_rows(table: Table) -> None:
    last = table.text(-1)
    if "" in last:
        warn(
            f"{table.place(last.index(''))}: a cell is missing, and spaces do not show which. "
            "It was taken to be the last; commas between the cells would leave no doubt."
        )


def _separator(where: str, text: str, expected: Collection[str]) -> str:
    """Choose the separator that leaves the most cells readable as numbers.

    `csv.Sniffer` and CleverCSV do not know decimal commas, and silently split some numbers.
    """
    sample = "".join(islice(_lines(where, text.lstrip()), SAMPLED_ROWS))[:_SAMPLED_CHARACTERS]
    first, _, rest = sample.rstrip().partition("\n")
    if fold(first) in map(fold, expected) and is_number(rest.partition("\n")[0].strip()):
        return ";"  # One named column, in which a comma is a decimal mark.
    if first.strip().isdecimal() and _are_phylip_rows(rest):
        return SPACES
    rows = {
        separator: [
            cells for _, cells in split_rows(where, sample, separator, strict=False) if any(cells)
        ]
        for separator in SEPARATORS
    }
    scores = {separator: _score(rows[separator]) for separator in SEPARATORS}
    marked = max(SEPARATORS[:-1], key=scores.__getitem__)
    if scores[marked].splits and not _mostly(_has_spaced_number, rows[marked]):
        return marked  # Any spaces are part of the text, as in "Route 66".
    return max(marked, SPACES, key=scores.__getitem__) if scores[SPACES].splits else marked


def _are_phylip_rows(text: str) -> bool:
    """Whether these are PHYLIP's rows: set apart by spaces, perhaps wrapped, with any names."""
    entries = " ".join(line.strip().partition(" ")[2] for line in text.split("\n")).strip()
    return not any(mark in (entries or text) for mark in SEPARATORS[:-1])


def _score(rows: list[Cells]) -> _Score:
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return _Score(
        _mostly(lambda cells: len(cells) > 1, rows),
        sum(len(cell) for cells in rows for cell in cells if is_number(cell)),
        max(widths.values(), default=0),
    )


def _has_spaced_number(cells: Cells) -> bool:
    return any(is_number(cell.partition(" ")[0]) for cell in cells if " " in cell)


def _mostly(holds: Callable[[Cells], bool], rows: list[Cells]) -> bool:
    """Whether a test holds for most of the later rows. The first ones may be titles."""
    later = rows[len(rows) // 2 :]
    return 2 * sum(map(holds, later)) >= len(later)


def split_rows(
    where: str, text: str, separator: str, *, strict: bool = True
) -> Iterator[tuple[int, Cells]]:
    lines = _lines(where, text)
    if separator == SPACES:
        lines = map(_spaced, lines)
    lines, written = tee(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    clean = _unprotected if "'" in text else str.strip
    start = 1
    try:
        for cells in reader:
            record = list(islice(written, reader.line_num + 1 - start))
            if strict and len(record) > 1:
                _check_quotes(f"{where}:{start}", record, len(cells), separator)
            yield start, tuple(map(clean, cells))
            start = reader.line_num + 1
    except csv.Error:
        if strict:
            raise InputError(
                f"{where}:{start}: a cell is over {csv.field_size_limit():,} characters long. "
                "Is a closing quote missing?"
            ) from None


def _check_quotes(place: str, record: list[str], width: int, separator: str) -> None:
    """Refuse a record of several lines that a stray quote has joined.

    It then breaks RFC 4180, or else each of its lines would be a whole row that ends in a number.
    """
    rows = [line.strip().split(separator) for line in record]
    are_rows = all(len(row) == width and is_number(row[-1].strip(' "')) for row in rows)
    try:
        next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        are_rows = True
    if are_rows:
        raise InputError(f"{place}: a quote is opened and runs into the next row. Close it.")


def _lines(where: str, text: str) -> Iterator[str]:
    for line in _LINE.finditer(text):
        if line.end() - line.start() > _LONGEST_LINE:
            raise InputError(
                f"{where}: a line is over the limit of {_LONGEST_LINE:,} characters. "
                "Is it a table, with one row on each line?"
            )
        yield line[0]


def _spaced(line: str) -> str:
    """Make tabs into spaces, and keep a comment's mark with its first word."""
    line = line.replace("\t", " ").strip(" \n") + "\n"
    return re.sub(r'^([#%]+) +([^\s"]+)', r'"\1 \2"', line) if line[0] in "#%" else line


def _unprotected(cell: str) -> str:
    return unprotect(cell.strip())

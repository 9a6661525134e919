"""A table as its file holds it: named columns of text or of numbers, and the line of each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, suggestion
from symmfd._io.names import listing, matching, short
from symmfd._io.tables.numerals import Numeral, is_number, read_numeral

MAX_CELLS = 20_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 50_000
SAMPLED_ROWS = 200

_BLANKS = frozenset({"", "NA", "N/A", "#N/A"})
_MISSING = Numeral(np.nan)
_PADDED_CODE = re.compile(r"0\d+")

Column = Sequence[str] | NDArray[np.number]


@dataclass(frozen=True)
class Table:
    """Text is kept as it was written, and becomes numbers only in the columns asked for.

    `lines` has the file's line for each row, or the row counted from 1 where there are no lines.
    `groups` names runs of columns that belong together, as the matrices of a MATLAB file do.
    `prefers_decimal_comma` settles "1,234" when no other number does.
    `stack` is k where the file held an array (rows, k, k), whose entries are k² of the columns.
    """

    where: str
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    lines: Ints
    has_header: bool
    groups: dict[str, list[int]] = field(default_factory=dict)
    prefers_decimal_comma: bool = False
    stack: int | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.where}:{self.lines[row]}"

    def names_of(self, columns: Sequence[int]) -> list[str]:
        return [self.names[column] for column in columns]

    def rows(self, kept: slice) -> "Table":
        columns = tuple(column[kept] for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[kept])

    def find(self, name: str) -> int | None:
        """Return the column with this name, whatever its letter case."""
        found = matching(name, self.names)
        if len(found) > 1:
            raise InputError(
                f"{self.where}: columns {found[0] + 1} and {found[1] + 1} are both called "
                f"{name!r}. Rename one."
            )
        return found[0] if found else None

    def lookup(self, key: str) -> int | None:
        """Return the column that a user means: by its name, or else by its number from 1."""
        column = self.find(key)
        if column is None and key.isdecimal() and 1 <= float(key) <= len(self.names):
            return int(key) - 1
        return column

    def describe_missing(self, key: str) -> str:
        if not self.has_header:
            return f"It has no header: count its columns from 1 to {len(self.names)}."
        return f"{suggestion(key, self.names)} Its columns: {listing(self.names)}.".lstrip()

    def text(self, column: int, rows: slice = slice(None)) -> Sequence[str]:
        """Return a column as text. Whole numbers lose their ".0", and NaN is blank."""
        cells = self.columns[column][rows]
        if not isinstance(cells, np.ndarray):
            return cells
        return ["" if x != x else repr(x).removesuffix(".0") for x in cells.tolist()]

    def is_numeric(self, column: int) -> bool:
        cells = self.columns[column]
        return isinstance(cells, np.ndarray) or mostly_numbers(cells[:SAMPLED_ROWS])

    def numbers(self, columns: Sequence[int], *, blanks: bool = False) -> Floats:
        """Return these columns as finite numbers; with `blanks`, NaN where a cell has none."""
        values = np.empty((len(self), len(columns)))
        try:
            for position, column in enumerate(columns):
                values[:, position] = _plain_numbers(self.columns[column])
        except ValueError:
            self._read_spelled(columns, values, blanks)
        if not blanks and not np.isfinite(values).all():
            row, position = np.argwhere(~np.isfinite(values))[0]
            raise self._bad_cell(row, columns[position], "is not a finite number")
        return values

    def _read_spelled(self, columns: Sequence[int], values: Floats, blanks: bool) -> None:
        marks: set[str] = set()
        doubts: dict[str, tuple[int, int]] = {}
        for row, cells in enumerate(zip(*map(self.text, columns), strict=True)):
            for position, cell in enumerate(cells):
                numeral = _MISSING if blanks and is_blank(cell) else read_numeral(cell)
                if numeral is None:
                    raise self._bad_cell(row, columns[position], "is not a number")
                values[row, position] = numeral.value
                if numeral.ambiguous:
                    doubts.setdefault(numeral.mark, (row, columns[position]))
                elif numeral.mark:
                    marks.add(numeral.mark)
        decimal_marks = marks or {"," if self.prefers_decimal_comma else "."}
        for mark, (row, column) in doubts.items():
            if decimal_marks != {mark}:
                raise InputError(
                    f"{self._quote(row, column)} is ambiguous: is {mark!r} a decimal mark, or does "
                    "it group thousands? Save the file with decimal points and no grouping."
                )

    def _quote(self, row: int, column: int) -> str:
        cell = self.columns[column][row]
        name = short(self.names[column]) or f"column {column + 1}"
        return f"{self.place(row)}: {name} = {short(str(cell))!r}"

    def _bad_cell(self, row: int, column: int, fault: str) -> InputError:
        return InputError(f"{self._quote(row, column)} {fault}. Correct it, or remove the row.")


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether at least half are numbers. A typing error is then reported, and not read as text."""
    filled = [cell for cell in cells if not is_blank(cell)]
    numbers = sum(is_number(cell) and not _PADDED_CODE.fullmatch(cell) for cell in filled)
    return bool(filled) and 2 * numbers >= len(filled)


def counts_rows(cells: Sequence[str]) -> bool:
    """Tell whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(all(cell == str(n) for n, cell in enumerate(cells, first)) for first in (0, 1))


def cell_at(cells: Sequence[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def is_blank(cell: str) -> bool:
    return cell.upper() in _BLANKS


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"column{number}" for number in range(1, count + 1))


def check_size(where: str, rows: int, columns: int, most_cells: int = MAX_CELLS) -> None:
    check_count(where, rows, MAX_ROWS, "rows")
    check_count(where, columns, MAX_COLUMNS, "columns")
    check_count(where, rows * columns, most_cells, "cells")


def check_count(where: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"{where}: has more than the limit of {limit:,} {what}. "
            "Split it, or pass the data from Python."
        )


def _plain_numbers(cells: Column) -> NDArray[np.number]:
    """Convert plain numbers quickly. Python's forms such as "1_000" do not count as plain."""
    if isinstance(cells, np.ndarray):
        return cells
    if "_" in "".join(cells):
        raise ValueError
    return np.fromiter(map(float, cells), np.float64, len(cells))

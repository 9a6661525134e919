"""Find a matrix of dissimilarities in rows that hold one triangle of it, or in PHYLIP's layout."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from symmfd._base.errors import InputError
from symmfd._io.tables.headers import Cells, arrange, filled_rows, is_comment
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.table import Table, check_size, counts_rows, is_blank

_MOST_ROWS_ABOVE = 6
_DASHES = ("-", "–", "—")


@dataclass(frozen=True)
class _Shape:
    """Which entries each row lists: `part` is "lower", "upper" or "square"."""

    part: str
    diagonal: bool
    named: bool

    def span(self, row: int, size: int) -> range:
        if self.part == "lower":
            return range(row + self.diagonal)
        return range(row + (not self.diagonal) if self.part == "upper" else 0, size)


@dataclass(frozen=True)
class _Record:
    line: int
    name: str
    span: range
    entries: Sequence[str]


# Those with a diagonal come first: its zeros are evidence, where a row's name may be any number.
_TRIANGLES = [
    _Shape(part, diagonal, named)
    for diagonal, named, part in product((True, False), (True, False), ("lower", "upper"))
]
_SQUARES = [_Shape("square", True, True), _Shape("square", True, False)]


def arrange_matrix(
    where: str, rows: Iterable[tuple[int, Cells]], expected: Collection[str]
) -> Table:
    """Return a triangle as a square table with one half blank, and anything else as it is."""
    lines, body = filled_rows(where, rows)
    packed = [(n, _packed(cells)) for n, cells in zip(lines, body, strict=True)]
    packed = [(line, cells) for line, cells in packed if not is_comment(cells)]
    for header, records in _readings(where, packed):
        if names := _names(header, records):
            return _square(where, names, records)
    if (
        _is_counted(packed)
        and not is_number(packed[1][1][0])
        and _steps(packed[1:4]) in ({1}, {-1})
    ):
        raise InputError(
            f"{where}:{packed[0][0]}: the rows below are not a triangle of {packed[0][1][0]} "
            "nodes. Check the count, and that a space follows each name."
        )
    return arrange(where, zip(lines, body, strict=True), expected)


def _packed(cells: Cells) -> Cells:
    """Drop the blanks that stand for the lower half, after the row's name or in its place."""
    start = next((at for at, cell in enumerate(cells) if at and cell), len(cells))
    return (cells[0], *cells[start:]) if cells[0] else cells[start:]


def _is_counted(rows: list[tuple[int, Cells]]) -> bool:
    first = rows[0][1] if len(rows) > 2 else ()
    return len(first) == 1 and first[0].isdecimal() and len(first[0]) < 10


def _steps(rows: list[tuple[int, Cells]]) -> set[int]:
    counts = [sum(map(_is_entry, cells)) for _, cells in rows]
    return {later - earlier for earlier, later in pairwise(counts)}


def _readings(where: str, rows: list[tuple[int, Cells]]) -> Iterator[tuple[Cells, list[_Record]]]:
    """Yield each way to read the rows as a triangle, with the header that would stand above it."""
    if _is_counted(rows) and 1 < (size := int(rows[0][1][0])) <= len(rows):
        check_size(where, size, size)
        for shape in _SQUARES + _TRIANGLES:
            if records := _records(rows[1:], shape, size, wrapped=True):
                yield (), records
    if _steps(rows[-2:]) not in ({1}, {-1}):
        return
    for top in range(1 if _is_counted(rows) else min(_MOST_ROWS_ABOVE, len(rows) - 1)):
        header = rows[top - 1][1] if top else ()
        for shape, omitted in product(_TRIANGLES, (0, 1)):
            size = len(rows) - top + omitted
            records = _records(rows[top:], shape, size, wrapped=False) if size > 2 else None
            if records and (header or not _has_entries_for_names(records)):
                yield header, records
        if top and any(map(is_number, header[1:])):
            return  # Only a header may hold numbers, and no title follows a header.


def _records(
    rows: list[tuple[int, Cells]], shape: _Shape, size: int, *, wrapped: bool
) -> list[_Record] | None:
    """Split the rows into a name and entries each.

    A row with no entries may be left out. PHYLIP wraps long rows, and names may hold spaces.
    """
    spans = [shape.span(row, size) for row in range(size)]
    omitted = not shape.named if wrapped else len(rows) < size
    records, remaining = [], iter(rows)
    for row, span in enumerate(spans):
        if omitted and not span:
            records.append(_Record(rows[0][0], "", span, ()))
            continue
        if (found := next(remaining, None)) is None:
            return None
        line, cells = found
        words = int(shape.named)
        if shape.named and wrapped:
            words = next((at for at, c in enumerate(cells) if at and _is_entry(c)), len(cells))
            words += len(cells) == words + len(span) + 1 and _is_serial(cells[words])
        entries = list(cells[words:])
        while wrapped and len(entries) < len(span) and (found := next(remaining, None)):
            entries += found[1]
        if len(entries) != len(span) or not all(map(_is_entry, entries[:1])):
            return None
        if shape.diagonal and entries[span.index(row)].strip("0.,eE+" + "".join(_DASHES)):
            return None
        records.append(_Record(line, " ".join(cells[:words]), span, entries))
    return None if next(remaining, None) else records


def _has_entries_for_names(records: list[_Record]) -> bool:
    names = [record.name for record in records]
    return all(map(is_number, names)) and not counts_rows(names)


def _is_serial(cell: str) -> bool:
    """Tell the end of a name such as "isolate 12" from the zero on a diagonal."""
    return cell.isdecimal() and bool(cell.strip("0"))


def _is_entry(cell: str) -> bool:
    return is_number(cell) or is_blank(cell) or cell in _DASHES


def _names(header: Cells, records: list[_Record]) -> list[str] | None:
    """The nodes' names, or None if the header contradicts the rows. It may omit an empty column."""
    beside = [record.name for record in records]
    size = len(beside)
    for skip in (0, 1):  # The corner may have a word.
        above = list(header[skip:])
        padded = ["", *above] if records[0].span else [*above, ""]
        for names in (above, padded):
            if len(names) == size:
                both = [a or b for a, b in zip(beside, names, strict=True)]
                agree = all(a == b or not (a and b) for a, b in zip(beside, names, strict=True))
                if agree and all(both):
                    return both
    if len(set(header) & set(beside)) > 1 or any(map(is_number, header[1:])):
        return None
    if all(beside) and len(set(beside)) == size:
        return beside
    return None if any(beside) else [str(number) for number in range(size)]


def _square(where: str, names: list[str], records: list[_Record]) -> Table:
    check_size(where, len(names), len(names))
    rows = [[""] * len(names) for _ in names]
    for at, (row, record) in enumerate(zip(rows, records, strict=True)):
        row[record.span.start : record.span.stop] = record.entries
        row[at] = "0"
    columns = (names, *map(list, zip(*rows, strict=True)))
    lines = np.array([record.line for record in records], np.int64)
    return Table(where, ("", *names), columns, lines, True, {"": list(range(1, len(columns)))})

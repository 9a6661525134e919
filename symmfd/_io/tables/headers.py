"""Find the table in rows of cells: past titles and comments, with a header or without."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from operator import itemgetter

import numpy as np

from symmfd._base.errors import InputError, warn
from symmfd._base.words import fold
from symmfd._io.names import names_an_identifier
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.table import (
    SAMPLED_ROWS,
    Table,
    cell_at,
    check_size,
    counts_rows,
    is_blank,
    mostly_numbers,
    numbered_names,
)

Cells = tuple[str, ...]
Arranger = Callable[[str, Iterable[tuple[int, Cells]], Collection[str]], Table]

_COMMENT_STARTS = frozenset({"# ", "##", "% ", "%%"})
_MOST_TITLE_ROWS = 50
_ROWS_THAT_SHOW_A_HABIT = 5


@dataclass(frozen=True)
class _Shape:
    """What the rows of data look like: how many cells they fill, and which hold numbers."""

    width: int
    numeric: list[int]

    def fits_data(self, cells: Cells) -> bool:
        numbers = sum(is_number(cell_at(cells, column)) for column in self.numeric)
        return numbers == len(self.numeric) > 0 and not is_comment(cells)

    def fits_header(self, cells: Cells) -> bool:
        """Whether the cells are names for the columns of numbers.

        The first may be blank, for an index.
        """
        if not self.numeric:
            return len(cells) >= self.width
        names = [cell_at(cells, column) for column in self.numeric]
        named = names[1:] if self.numeric[0] == 0 and len(cells) > 1 else names
        if self.width > 1 and len(cells) == 1:
            return False
        missing = all(map(is_blank, names)) and any(names)
        return all(named) and not missing and not any(map(is_number, names))


def arrange(where: str, rows: Iterable[tuple[int, Cells]], expected: Collection[str]) -> Table:
    """Make a table of (line, cells). Names that are `expected` tell a header from a title."""
    lines, body = filled_rows(where, rows)
    shape = _shape(body)
    top = next((row for row, cells in enumerate(body[:SAMPLED_ROWS]) if shape.fits_data(cells)), 0)
    if not shape.numeric:
        top = min(len(body), SAMPLED_ROWS)
    wanted = {fold(name) for name in expected}
    header = _named_header_row(body, wanted)
    if header is None:
        header = _header_row(body[:top], lines, shape, wanted)
    if header is None:
        header = _irregular_header_row(where, body, lines, top, shape)
    if header is None:
        names, start = None, _count_titles(body[:top], shape)
    else:
        names, start = _names(body[header], body[header + 1 :], shape), header + 1
    kept = [row for row in range(start, len(body)) if not is_comment(body[row])]
    return _table(where, names, [body[row] for row in kept], [lines[row] for row in kept])


def filled_rows(where: str, rows: Iterable[tuple[int, Cells]]) -> tuple[list[int], list[Cells]]:
    """Drop empty rows, and empty cells at the end of a row."""
    lines: list[int] = []
    body: list[Cells] = []
    widest = 0
    for line, cells in rows:
        end = len(cells)
        while end and not cells[end - 1]:
            end -= 1
        if end and not (end == 1 and cells[0].startswith("```")):
            lines.append(line)
            body.append(cells[:end])
            if end > widest or len(body) % 1024 == 0:
                widest = max(widest, end)
                check_size(where, len(body), widest)
    if not body:
        raise InputError(f"{where}: the file is empty.")
    return lines, body


def _shape(body: list[Cells]) -> _Shape:
    """The shape of the data, from the later rows of a sample, since the first may be titles."""
    sample = [cells for cells in body[:SAMPLED_ROWS] if not is_comment(cells)] or body[-1:]
    sample = sample[len(sample) // 2 :]
    columns = list(zip_longest(*sample, fillvalue=""))
    numeric = [column for column, cells in enumerate(columns) if mostly_numbers(cells)]
    counts = Counter(map(len, sample))
    return _Shape(max(counts, key=lambda width: (counts[width], width)), numeric)


def _named_header_row(body: list[Cells], expected: set[str]) -> int | None:
    """Find a row with two of the expected names: one may be chance, as a node called "name" is."""
    for row, cells in enumerate(body[:_MOST_TITLE_ROWS]):
        numbers = sum(map(is_number, cells))
        if not numbers and len(expected & set(map(fold, _uncommented(cells)))) > 1:
            return row
        if numbers > 1 or is_number(cells[0]):
            break
    return None


def _header_row(
    top: list[Cells], lines: list[int], shape: _Shape, expected: set[str]
) -> int | None:
    """Choose among the rows above the data. Whatever follows the header must then be data."""
    candidates = [row for row, cells in enumerate(top) if shape.fits_header(_uncommented(cells))]
    for row in candidates if shape.numeric else candidates[:1]:
        if expected & set(map(fold, _uncommented(top[row]))):
            return row
    if not shape.numeric:
        return None
    plain = [row for row in candidates if not is_comment(top[row])]
    plain = [row for row in plain if len(top[row]) >= shape.width] or plain
    if not plain:
        # numpy.savetxt writes its header as the last comment.
        last = len(top) - 1
        return last if last in candidates and len(_uncommented(top[last])) == shape.width else None
    # Titles are mostly set off by an empty line: take the first of the last unbroken run.
    return next(row for row in plain if lines[plain[-1]] - lines[row] == plain[-1] - row)


def _irregular_header_row(
    where: str, body: list[Cells], lines: list[int], top: int, shape: _Shape
) -> int | None:
    """Find a header of numbers, as pandas writes, or one that is short of a name, as R writes."""
    if not shape.numeric:
        return None
    if top and body[top - 1][0] == "" and _counts_columns(body[top - 1][1:]):
        return top - 1
    if top and _is_short_header(body[top - 1], shape) and lines[top] == lines[top - 1] + 1:
        if _lacks_index_name(body[top - 1], body[top:], shape):
            return top - 1
        raise InputError(
            f"{where}:{lines[top]}: {len(body[top])} cells under a header of {len(body[top - 1])}. "
            "Name every column; with decimal commas, separate the cells by semicolons."
        )
    first, rest = body[top], body[top + 1 : SAMPLED_ROWS]
    if first[0] == "" and _counts_columns(first[1:]) and all(cells[0] for cells in rest):
        return top
    if _counts_columns(first) and _always_has_decimals(rest, shape):
        warn(
            f"{where}:{lines[top]}: read '0, 1, ...' as a header. If it is data, write it with "
            "decimal points or add a header."
        )
        return top
    return None


def _counts_columns(cells: Cells) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    return len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]


def _always_has_decimals(rows: list[Cells], shape: _Shape) -> bool:
    cells = (cell_at(cells, column) for cells in rows for column in shape.numeric[:2])
    return len(rows) >= _ROWS_THAT_SHOW_A_HABIT and not any(c.lstrip("-").isdigit() for c in cells)


def _is_short_header(cells: Cells, shape: _Shape) -> bool:
    named = 1 < len(cells) < shape.width and all(cells)
    return named and not is_comment(cells) and not any(map(is_number, cells))


def _lacks_index_name(header: Cells, rows: list[Cells], shape: _Shape) -> bool:
    index = [cells[0] for cells in rows[:SAMPLED_ROWS]]
    counts = counts_rows(index)
    is_named = names_an_identifier(header[0])
    return len(header) == shape.width - 1 and not is_named and (counts or 0 not in shape.numeric)


def _names(header: Cells, rows: list[Cells], shape: _Shape) -> Cells:
    names = _uncommented(header)
    if _is_short_header(names, shape) and _lacks_index_name(names, rows, shape):
        return ("", *names) if shape.numeric else names
    return names


def _count_titles(top: list[Cells], shape: _Shape) -> int:
    """Count the leading rows that cannot be data, not even with a cell missing or mistyped."""

    def is_title(cells: Cells) -> bool:
        if len(cells) >= shape.width and all(cell_at(cells, column) for column in shape.numeric):
            return False
        return not any(is_number(cell_at(cells, column)) for column in shape.numeric)

    data = (row for row, cells in enumerate(top) if not (is_comment(cells) or is_title(cells)))
    return next(data, len(top))


def _table(where: str, header: Cells | None, rows: list[Cells], lines: list[int]) -> Table:
    width = max(map(len, rows), default=0)
    check_size(where, len(rows), width)
    if header is not None and width > len(header):
        row = next(row for row, cells in enumerate(rows) if len(cells) > len(header))
        raise InputError(
            f"{where}:{lines[row]}: {len(rows[row])} cells under a header of {len(header)}. "
            "Name every column, and put a cell in quotes if it holds the separator."
        )
    count = max(width, len(header or ()))
    padded = [cells + ("",) * (count - len(cells)) for cells in rows]
    columns = [list(map(itemgetter(column), padded)) for column in range(count)]
    if (
        header
        and not any(columns[-1])
        and any(not header[c] and any(columns[c]) for c in range(1, count))
    ):
        raise InputError(
            f"{where}:{lines[0]}: the cells do not line up with the header, which has a gap. "
            "Put one separator between cells."
        )
    kept = [c for c in range(count) if any(columns[c]) or cell_at(header or (), c)]
    names = numbered_names(len(kept)) if header is None else tuple(cell_at(header, c) for c in kept)
    return Table(
        where, names, tuple(columns[c] for c in kept), np.array(lines, np.int64), header is not None
    )


def is_comment(cells: Cells) -> bool:
    """Whether a row is a comment such as "# note". "#12" is an id, and "#N/A" a missing value."""
    return cells[0][:2] in _COMMENT_STARTS or (len(cells) == 1 and cells[0] in ("#", "%"))


def _uncommented(cells: Cells) -> Cells:
    """Return ("u", "v") for "# u,v". A lone "#" stays: it heads a column of row numbers."""
    first = cells[0].lstrip("#%").strip() if cells[0][1:] else cells[0]
    return (first, *cells[1:])

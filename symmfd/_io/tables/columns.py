"""Decide which columns of a table hold which coordinates, and refuse where that is in doubt."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from symmfd._base.errors import InputError, warn
from symmfd._base.words import fold, words_of
from symmfd._io.names import listing, names_an_identifier
from symmfd._io.tables.table import SAMPLED_ROWS, Table, counts_rows

# Columns that describe a point and are not part of it, as our own output does.
_ANNOTATIONS = frozenset(
    {"label", "labels", "class", "target", "cluster", "predicted", "distance", "error"}
)
_SPELLINGS = {"latitude": "lat", "longitude": "lon", "long": "lon", "lng": "lon"}
_NUMBERED = re.compile(r"(.*?)(\d{1,9})")
_SHORTEST_ABBREVIATION = 3
_ROWS_THAT_SHOW_A_COUNT = 3


@dataclass(frozen=True)
class ColumnChoice:
    """What the user said: the columns of the coordinates, and any that are something else."""

    named: Sequence[str] = ()
    excluded: Collection[int] = ()


def match_columns(table: Table, coordinates: Sequence[str], choice: ColumnChoice) -> list[int]:
    """Return a column for each coordinate: as the user says, else by name, else in order."""
    if choice.named:
        columns = _named_columns(table, choice)
        if len(columns) != len(coordinates):
            raise InputError(
                f"{table.where}: --columns gives {len(columns)} columns, but there are "
                f"{len(coordinates)} coordinates: {listing(coordinates)}."
            )
        return columns
    by_name = columns_by_name(table, coordinates, choice)
    if None not in by_name:
        return [column for column in by_name if column is not None]
    if columns := _by_words(table, coordinates, choice):
        return columns
    columns = _in_order(table, coordinates, choice)
    if len(columns) != len(coordinates) or _contradicts(by_name, columns, table):
        raise _no_match(table, coordinates, by_name, columns)
    return columns


def count_coordinates(table: Table, choice: ColumnChoice, stems: Sequence[str]) -> int:
    """Count the columns that would be read if any number would do.

    `stems` are the names of vectors, whose components would be called x0, x1 and so on.
    """
    if choice.named:
        return len(_named_columns(table, choice))
    names = set(map(fold, table.names))
    components = 0
    while stems and all(f"{fold(stem)}{components}" in names for stem in stems):
        components += 1
    if components:
        return components * len(stems)
    if len(table.groups) > 1:
        raise _which_matrix(table)
    if table.groups:
        return len(next(iter(table.groups.values())))
    columns = _candidates(table, choice)
    if len(columns) > 1 and _is_counter(table, columns[0]):
        warn(
            f"{table.where}: {table.names[columns[0]]} counts the rows, so it was not read as a "
            "coordinate. If it is one, name the coordinates' columns with --columns."
        )
        return len(columns) - 1
    return len(columns)


def columns_by_name(
    table: Table, coordinates: Sequence[str], choice: ColumnChoice
) -> list[int | None]:
    """Return the column that bears each coordinate's name, or None."""
    found = [_column_called(table, name) if table.has_header else None for name in coordinates]
    # Coordinates r and R both fold to one column: it belongs to the one that it spells.
    return [
        None
        if column is None
        or column in choice.excluded
        or (found.count(column) > 1 and table.names[column] != name)
        else column
        for name, column in zip(coordinates, found, strict=True)
    ]


def _column_called(table: Table, coordinate: str) -> int | None:
    """Find a coordinate's column, also by a longer name such as "latitude" for lat."""
    column = table.find(coordinate)
    short = fold(coordinate)
    if column is not None or len(short) < _SHORTEST_ABBREVIATION or short[-1].isdigit():
        return column
    longer = [at for at, name in enumerate(table.names) if fold(name).startswith(short)]
    return longer[0] if len(longer) == 1 and table.is_numeric(longer[0]) else None


def _by_words(table: Table, coordinates: Sequence[str], choice: ColumnChoice) -> list[int]:
    """Find each coordinate as a word of a name: "start_lng", "lat1", "decimalLatitude".

    A pair has each coordinate twice, and takes those columns in order. Empty if this fails.
    """
    stems = [name.removeprefix("a_").removeprefix("b_").casefold() for name in coordinates]
    if not all(stem.isalpha() and len(stem) >= _SHORTEST_ABBREVIATION for stem in stems):
        return []
    found: dict[str, list[int]] = {stem: [] for stem in stems}
    for column in _candidates(table, choice):
        words = {_SPELLINGS.get(word, word) for word in words_of(table.names[column])}
        if len(named := words & found.keys()) == 1:
            found[named.pop()].append(column)
    if any(len(found[stem]) != stems.count(stem) for stem in stems):
        return []
    return [found[stem].pop(0) for stem in stems]


def _named_columns(table: Table, choice: ColumnChoice) -> list[int]:
    columns: list[int] = []
    for key in choice.named:
        column = table.lookup(key)
        if column is None and key not in table.groups:
            raise InputError(f"{table.where}: has no column {key!r}. {table.describe_missing(key)}")
        columns += table.groups[key] if column is None else [column]
    for column in columns:
        if column in choice.excluded or columns.count(column) > 1:
            raise InputError(
                f"{table.where}: the column {table.names[column]!r} is used twice. "
                "Give each coordinate, and the labels, a column of their own."
            )
    return columns


def _in_order(table: Table, coordinates: Sequence[str], choice: ColumnChoice) -> list[int]:
    fitting = [group for group in table.groups.values() if len(group) == len(coordinates)]
    if len(fitting) > 1:
        raise _which_matrix(table)
    if fitting and not set(fitting[0]) & set(choice.excluded):
        return fitting[0]
    columns = _candidates(table, choice)
    if len(columns) == len(coordinates) + 1 and _is_counter(table, columns[0]):
        return columns[1:]
    return columns


def _candidates(table: Table, choice: ColumnChoice) -> list[int]:
    return [
        column
        for column, name in enumerate(table.names)
        if column not in choice.excluded
        and not names_an_identifier(name)
        and fold(name) not in _ANNOTATIONS
        and (table.is_numeric(column) or not len(table))
    ]


def _is_counter(table: Table, column: int) -> bool:
    cells = table.text(column, slice(SAMPLED_ROWS))
    return len(cells) >= _ROWS_THAT_SHOW_A_COUNT and counts_rows(cells)


def _contradicts(by_name: list[int | None], columns: list[int], table: Table) -> bool:
    """Tell whether order would put a column under another coordinate than the one it names."""
    if all(named in (None, column) for named, column in zip(by_name, columns, strict=True)):
        return False
    # x1, x2 for x0, x1 is no contradiction: it only counts from 1.
    parts = [_NUMBERED.fullmatch(fold(name)) for name in table.names_of(columns)]
    last: dict[str, int] = {}
    for part in parts:
        if part is None or int(part[2]) != last.get(part[1], 0) + 1:
            return True
        last[part[1]] = int(part[2])
    return False


def _no_match(
    table: Table, coordinates: Sequence[str], by_name: list[int | None], columns: list[int]
) -> InputError:
    missing = [name for name, column in zip(coordinates, by_name, strict=True) if column is None]
    found = f"{len(columns)} ({listing(table.names_of(columns))})" if columns else "none"
    how = "names" if table.has_header else "numbers, from 1,"
    return InputError(
        f"{table.where}: no column is called {listing(missing)}, and order does not settle it: "
        f"{len(coordinates)} columns of numbers are needed ({listing(coordinates)}) and it has "
        f"{found}. Give their {how} with --columns."
    )


def _which_matrix(table: Table) -> InputError:
    return InputError(
        f"{table.where}: holds several matrices ({listing(list(table.groups))}). "
        "Name the one with the points with --columns."
    )

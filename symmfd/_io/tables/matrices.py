"""Read a square matrix of dissimilarities, with the names of its rows and columns or without."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._io.names import listing, short
from symmfd._io.tables.table import Table


@dataclass(frozen=True)
class Matrix:
    """Dissimilarities, with NaN for a missing one. Nodes without names are numbered from 0."""

    nodes: Sequence[str]
    values: Floats


@dataclass(frozen=True)
class _Frame:
    """Where the numbers are in a table, and the names above and beside them."""

    body: Table
    columns: list[int]
    above: Sequence[str] | None
    beside: Sequence[str] | None


def is_square(table: Table) -> bool:
    """Tell a matrix from a list of edges of the same shape by its diagonal of zeros."""
    frame = _frame(table)
    if frame is None or not frame.columns:
        return False
    body, columns = frame.body, _in_order_of_rows(frame)
    diagonal = (body.text(at, slice(row, row + 1))[0] for row, at in enumerate(columns[:4]))
    return len(frame.columns) > 4 or all(not cell.strip("0.,e+-") for cell in diagonal)


def read_matrix(table: Table) -> Matrix:
    frame = _frame(table)
    if frame is None:
        numeric = sum(map(table.is_numeric, range(len(table.names))))
        raise InputError(
            f"{table.where}: has {len(table)} rows and {numeric} columns of numbers, but a matrix "
            "of dissimilarities is square or a triangle. Give a row and a column for each node. "
            "If the rows are edges, add '--as graph'."
        )
    columns = _in_order_of_rows(frame)
    values = frame.body.numbers(columns, blanks=True)
    nodes = frame.beside or frame.above or [str(row) for row in range(len(values))]
    for wrong, fault in (
        (values < 0, "is negative. Dissimilarities are 0 or more."),
        (np.diag(np.diag(values) > 0), "is not 0. Are these similarities, not dissimilarities?"),
    ):
        if wrong.any():
            row, column = divmod(int(wrong.argmax()), len(values))
            raise InputError(
                f"{frame.body.place(row)}: the entry {values[row, column]:g} for "
                f"{short(nodes[row])!r} and {short(nodes[column])!r} {fault}"
            )
    return Matrix(nodes, _mirrored(values))


def _mirrored(values: Floats) -> Floats:
    """Fill in a half that is all blanks or, as `numpy.tril` leaves it, all zeros."""
    above = ~np.tri(len(values), dtype=bool)
    for half in (above, above.T):
        if not (values[half] > 0).any() and (values.T[half] > 0).any():
            return np.where(half, values.T, values)
    return values


def _frame(table: Table) -> _Frame | None:
    """Find the numbers and the names in a table. Names that are numbers show in its shape."""
    if "" in table.groups and len(table.groups[""]) == len(table):  # From a triangle.
        return _Frame(table, table.groups[""], None, table.text(0))
    if table.groups:
        return _square_group(table)
    columns = list(range(len(table.names)))
    above: Sequence[str] | None = table.names if table.has_header else None
    body = table
    if above is None and (len(table) == len(columns) + 1 or _is_named_both_ways(table)):
        above = [table.text(column, slice(1))[0] for column in columns]
        body = table.rows(slice(1, None))
    worded = [
        at for at in columns[:1] + columns[-1:] if not body.is_numeric(at) and any(body.text(at))
    ]
    if len(columns) == len(body) and not worded:
        return _Frame(body, columns, above, None)
    if len(columns) != len(body) + 1:
        return None
    if above is not None and not above[-1] and worded != columns[-1:]:
        above = ["", *above[:-1]]
    beside = columns.pop(worded[0] if worded else 0)
    return _Frame(body, columns, above and [above[at] for at in columns], body.text(beside))


def _is_named_both_ways(table: Table) -> bool:
    """Whether the first row and column hold the same names.

    As data, they would start with a zero.
    """
    if len(table) != len(table.names) or len(table) < 2:
        return False
    corner = table.text(0, slice(1))[0]
    first_row = [table.text(column, slice(1))[0] for column in range(1, len(table))]
    names = table.text(0)[1:]
    if corner:
        return (
            corner[0].isalpha()
            and corner.upper() not in ("NA", "NAN")
            and set(first_row) == set(names)
        )
    return bool(table.text(1, slice(1, 2))[0]) and set(first_row) == set(names)


def _square_group(table: Table) -> _Frame | None:
    square = {name: group for name, group in table.groups.items() if len(group) == len(table)}
    if len(square) > 1:
        raise InputError(
            f"{table.where}: holds several square matrices ({listing(list(square))}). "
            "Save the dissimilarities alone."
        )
    return _Frame(table, next(iter(square.values())), None, None) if square else None


def _in_order_of_rows(frame: _Frame) -> list[int]:
    """Put the columns in the order of the rows, which may have been sorted in a spreadsheet."""
    above, beside = frame.above, frame.beside
    if above is None or beside is None or len(set(above)) < len(above) or set(above) != set(beside):
        return frame.columns
    by_name = dict(zip(above, frame.columns, strict=True))
    return [by_name[name] for name in beside]

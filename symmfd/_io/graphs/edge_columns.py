"""Read what stands beside the two ends in a list of edges: a weight, a length, anything else."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symmfd._base.errors import warn
from symmfd._base.words import WEIGHT_NAMES, fold, names_a_length
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.table import Table, cell_at, is_blank

Row = tuple[int, tuple[str, ...]]

# Years, dates such as 20240131, and Unix times from 1980 to 2100 in seconds and finer units.
_TIMES = (
    (1850, 2100),
    (19000101, 21000101),
    *((3.2e8 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9)),
)


def headed(header: Sequence[str], ends: tuple[int, int]) -> dict[str, int]:
    """Name the further columns. One is the weight only if its name says so: it may be a year."""
    columns = {name: at for at, name in enumerate(header) if name and at not in ends}
    folded = {fold(name): name for name in columns}
    if weight := next((folded[name] for name in WEIGHT_NAMES if name in folded), None):
        columns["weight"] = columns.pop(weight)
    return columns


def unheaded(rows: Sequence[Row], where: str) -> dict[str, int]:
    """Name the further columns where there is no header.

    The third is the weight, unless it holds times.
    """
    cells = [cells[2] for _, cells in rows if len(cells) > 2]
    if cells and all(cell.isdecimal() for cell in cells):
        least, most = min(map(float, cells)), max(map(float, cells))
        if any(start <= least and most <= end for start, end in _TIMES):
            warn(
                f"{where}: the third column looks like times ({cells[0]}), so it was not read as "
                "weights. Add the header 'source,target,weight' or 'source,target,time'."
            )
            return {"time": 2, "column4": 3}
    return {"weight": 2, "column4": 3}


def attributes_of(
    rows: Sequence[Row], columns: Mapping[str, int], where: str, decimal_comma: bool
) -> Iterator[dict[str, Any]]:
    """Yield each row's attributes, of which a blank cell gives none."""
    values = {
        name: _values(name, rows, column, where, decimal_comma) for name, column in columns.items()
    }
    for row in range(len(rows)):
        yield {name: cells[row] for name, cells in values.items() if cells[row] is not None}


def _values(
    name: str, rows: Sequence[Row], column: int, where: str, decimal_comma: bool
) -> list[Any]:
    """Read one column. A weight or a length must be a number, and any other is kept as written."""
    cells = [cell_at(row, column) for _, row in rows]
    is_length = names_a_length(name) and any(map(is_number, cells))
    if name != "weight" and not is_length:
        return [cell or None for cell in cells]
    missing = [not c or (is_length and (is_blank(c) or c.lower() == "nan")) for c in cells]
    filled = [row for row, is_missing in enumerate(missing) if not is_missing]
    lines = np.array([rows[row][0] for row in filled], np.int64)
    texts = [cells[row] for row in filled]
    table = Table(where, (name,), (texts,), lines, True, prefers_decimal_comma=decimal_comma)
    numbers = iter(table.numbers([0])[:, 0].tolist())
    return [None if is_missing else next(numbers) for is_missing in missing]

"""Read a grid of numbers, such as heights: a NumPy file, a table, or an ESRI ASCII grid."""

import os
import re
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.text import decode
from symmfd._io.files import read_bytes
from symmfd._io.names import listing, names_an_identifier
from symmfd._io.tables.numerals import read_numeral
from symmfd._io.tables.reading import binary_table, parse_table
from symmfd._io.tables.table import Table, check_size

_ESRI_KEYS = r"ncols|nrows|[xy]ll(?:corner|center)|cellsize|d[xy]|nodata_value"
_ESRI_LINE = re.compile(rf"\s*({_ESRI_KEYS})[ \t]+(\S+)[ \t]*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Grid:
    """`values` is (rows, columns), in the file's order. `spacing` is of rows, then of columns."""

    values: Floats
    spacing: tuple[float, float] | None = None


def read_grid(path: str | os.PathLike[str]) -> Grid:
    """A table's header and its column of row names are left out. A hole is refused."""
    where, data = os.fspath(path), read_bytes(path)
    table = binary_table(where, data)
    if table is None and _ESRI_LINE.match(text := decode(data, where)):
        return _esri_grid(where, text)
    table = parse_table(where, data) if table is None else table
    return Grid(table.numbers(_grid_columns(table)))


def _grid_columns(table: Table) -> list[int]:
    if len(table.groups) > 1:
        raise InputError(
            f"{table.where}: holds several matrices ({listing(list(table.groups))}). "
            "Save the one that is meant on its own."
        )
    columns = next(iter(table.groups.values()), list(range(len(table.names))))
    if not len(table):
        raise InputError(f"{table.where}: has no rows of numbers. Check that it is the right file.")
    return [at for at in columns if not names_an_identifier(table.names[at])]


def _esri_grid(where: str, text: str) -> Grid:
    """Rows run from north to south. Line ends among the values mean nothing."""
    header, start = {}, 0
    while match := _ESRI_LINE.match(text, start):
        numeral = read_numeral(match[2])
        header[match[1].lower()], start = numeral.value if numeral else np.nan, match.end()
    steps = [header.get(key, header.get("cellsize", np.nan)) for key in ("dy", "dx")]
    sizes = [header.get(key, np.nan) for key in ("nrows", "ncols")]
    if not all(0 < x < np.inf for x in sizes + steps) or any(size % 1 for size in sizes):
        raise InputError(
            f"{where}: an ESRI grid needs ncols, nrows and cellsize above 0. Add them."
        )
    rows, columns = map(int, sizes)
    check_size(where, rows, columns)
    cells = text[start:].split(maxsplit=rows * columns)
    if len(cells) != rows * columns:
        found = f"{len(cells):,}" if len(cells) < rows * columns else "more"
        raise InputError(
            f"{where}: has {found} values, where {rows} rows of {columns} make {rows * columns:,}. "
            "Copy it again, or correct nrows and ncols."
        )
    first_line = text.count("\n", 0, start) + 2
    lines = np.repeat(np.arange(first_line, first_line + rows), columns)
    values = Table(where, ("value",), (cells,), lines, True).numbers([0], blanks=True)
    values = values.reshape(rows, columns)
    holes = np.argwhere(~np.isfinite(values) | (values == header.get("nodata_value", -9999)))
    if len(holes):
        raise InputError(
            f"{where}: the grid has a hole at row {holes[0, 0] + 1}, column {holes[0, 1] + 1}: "
            f"{len(holes):,} of its cells are NODATA. Fill them, or crop the grid."
        )
    return Grid(values, (steps[0], steps[1]))

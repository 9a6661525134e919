"""Read a grid of numbers from a GeoTIFF file, an ESRI ASCII grid or a table."""

import os
from dataclasses import dataclass

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.text import decode
from symmfd._io.files import read_bytes
from symmfd._io.grids import esri, geotiff
from symmfd._io.grids.cell_sizes import CellSizes, cell_sizes
from symmfd._io.grids.raster import Raster
from symmfd._io.names import listing, names_an_identifier
from symmfd._io.tables.reading import binary_table, text_table
from symmfd._io.tables.table import Table


@dataclass(frozen=True)
class Grid:
    """`values` is (rows, columns), in the file's order, with NaN where there is no data.

    `cells` is None for a table. Where the units of both are known, `values` are in the cells'.
    """

    values: Floats
    cells: CellSizes | None = None


def read_grid(path: str | os.PathLike[str]) -> Grid:
    """Read a grid of any format. A table's header and its column of row names are left out."""
    where, data = os.fspath(path), read_bytes(path)
    if geotiff.MAGIC.match(data):
        return _from_raster(where, geotiff.read_geotiff(where, data))
    if (table := binary_table(where, data)) is not None:
        return _from_table(table)
    if esri.HEADER_LINE.match(text := decode(data, where)):
        return _from_raster(where, esri.read_esri(where, text))
    return _from_table(text_table(where, text))


def _from_raster(where: str, raster: Raster) -> Grid:
    if raster.transform is None:
        doubt = "does not say how large its cells are. They were taken to be 1 by 1."
        return Grid(raster.values, CellSizes((1.0, 1.0), doubt=doubt))
    cells = cell_sizes(where, raster, raster.transform)
    factor = raster.height_unit / cells.unit if raster.height_unit and cells.unit else 1.0
    return Grid(raster.values * factor, cells)


def _from_table(table: Table) -> Grid:
    """Convert a table. NaN and NA mean no data; a blank is refused, as the row may be cut short."""
    if len(table.groups) > 1 or table.stack:
        raise InputError(
            f"{table.where}: holds several matrices ({listing(list(table.groups))}). "
            "Save the array that is meant on its own, as .npy."
        )
    if not len(table):
        raise InputError(f"{table.where}: has no rows of numbers. Check that it is the right file.")
    columns = next(iter(table.groups.values()), list(range(len(table.names))))
    columns = [at for at in columns if not names_an_identifier(table.names[at])]
    has_empty = any(isinstance(cells := table.columns[at], list) and "" in cells for at in columns)
    return Grid(table.numbers(columns, blanks=not has_empty))

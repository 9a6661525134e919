"""Read an ESRI ASCII grid, and the .prj file beside it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from symmfd._base.errors import InputError, warn
from symmfd._base.extras import MissingExtraError
from symmfd._base.text import decode
from symmfd._io.files import read_start
from symmfd._io.grids.raster import Raster, rasterio, without_markers
from symmfd._io.tables.numerals import read_numeral
from symmfd._io.tables.table import Table, check_size

_KEYS = r"ncols|nrows|[xy]ll(?:corner|center)|cellsize|d[xy]|nodata_value"
HEADER_LINE = re.compile(rf"\s*({_KEYS})[ \t]+(\S+)[ \t]*$", re.IGNORECASE | re.MULTILINE)


def read_esri(where: str, text: str) -> Raster:
    """Parse an ESRI ASCII grid. Rows run from north to south, and may be wrapped anywhere."""
    header, start = {}, 0
    while match := HEADER_LINE.match(text, start):
        numeral = read_numeral(match[2])
        header[match[1].lower()], start = numeral.value if numeral else np.nan, match.end()
    dx, dy = (header.get(key, header.get("cellsize", np.nan)) for key in ("dx", "dy"))
    sizes = [header.get(key, np.nan) for key in ("nrows", "ncols")]
    if not all(0 < x < np.inf for x in [*sizes, dx, dy]) or any(size % 1 for size in sizes):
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
    west = header.get("xllcorner", header.get("xllcenter", dx / 2) - dx / 2)
    south = header.get("yllcorner", header.get("yllcenter", dy / 2) - dy / 2)
    return Raster(
        without_markers(values.reshape(rows, columns), header.get("nodata_value")),
        np.array([[dx, 0, west], [0, -dy, south + rows * dy]]),
        _crs_beside(Path(where.removesuffix(".gz"))),
    )


def _crs_beside(grid: Path) -> Any:
    """Return the coordinate reference system in the grid's .prj file, or None."""
    for path in (grid.with_suffix(".prj"), grid.with_suffix(".PRJ")):
        if text := decode(read_start(path, 2**16), str(path)).strip():
            try:
                library = rasterio(str(path))
            except MissingExtraError as error:
                warn(f"{error}. It was not read.")
                return None
            with suppress(library.errors.CRSError), library.Env():
                return library.crs.CRS.from_wkt(text, morph_from_esri_dialect=True)
    return None

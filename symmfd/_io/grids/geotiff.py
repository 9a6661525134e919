"""Read a GeoTIFF file, through rasterio."""

import io
import re
import warnings
from pathlib import Path

import numpy as np

from symmfd._base.errors import InputError
from symmfd._definition.limits import ARRAY_SIZE
from symmfd._io.files import damaged, read_start
from symmfd._io.grids.raster import Raster, rasterio, without_markers
from symmfd._io.tables.table import check_size

MAGIC = re.compile(rb"II[*+]\0|MM\0[*+]")

_METRES_IN = {
    r"m|met(er|re)s?": 1.0,
    r"cm|centimet(er|re)s?": 0.01,
    r"ft|f(oo|ee)t": 0.3048,
    r"us.?ft|ft.?us|foot_us|us.survey.f(oo|ee)t": 1200 / 3937,
}


def read_geotiff(where: str, data: bytes) -> Raster:
    """Read the one band of values, with its mask, scale and offset applied."""
    library = rasterio(where)
    # Given a path, GDAL also finds a world file or a mask beside it.
    source = Path(where).resolve() if MAGIC.match(read_start(where, 4)) else io.BytesIO(data)
    with damaged(where, "a GeoTIFF file"), warnings.catch_warnings():
        warnings.simplefilter("ignore", library.errors.NotGeoreferencedWarning)
        with library.open(source, driver="GTiff") as file:
            bands = [kind.name for kind in file.colorinterp if kind.name != "alpha"]
            if len(bands) != 1 or file.dtypes[0].startswith("complex"):
                raise InputError(
                    f"{where}: has {len(bands)} band(s) of {file.dtypes[0]}, where a grid is one "
                    "band of real numbers. Save that band alone: gdal_translate -b 1."
                )
            check_size(where, file.height, file.width, ARRAY_SIZE)
            stored = file.read(1, masked=True).astype(np.float64).filled(np.nan)
            return Raster(
                without_markers(stored, file.nodata) * file.scales[0] + file.offsets[0],
                None if file.transform.is_identity else np.reshape(file.transform, (3, 3))[:2],
                file.crs or None,
                _metres_in(file.units[0] or ""),
            )


def _metres_in(unit: str) -> float | None:
    sizes = (size for name, size in _METRES_IN.items() if re.fullmatch(name, unit, re.IGNORECASE))
    return next(sizes, None)

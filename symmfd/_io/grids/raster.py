"""A grid as a GIS file holds it: values, a no-data marker, and its place on a map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.extras import import_extra

# Many files use these without declaring them.
_CUSTOMARY_MARKERS = (-9999.0, -32768.0)
# The ends of single precision, ±3.4e38, are markers however they were rounded.
_LARGEST_VALUE = 1e30
# A marker written with three digits is off by this share at most.
_ROUNDING = 5e-3


@dataclass(frozen=True)
class Raster:
    """`values` is (rows, columns), with NaN where there is no data.

    `transform` (2, 3) takes (column, row, 1), counted from the first cell's outer corner, to map
    coordinates (x, y). It is None if the file does not place the grid. `crs` is rasterio's
    coordinate reference system of the map, and `height_unit` the heights' unit in metres.
    """

    values: Floats
    transform: Floats | None
    crs: Any = None
    height_unit: float | None = None


def rasterio(where: str, part: str = "") -> Any:
    return import_extra(f"rasterio{part}", "geotiff", f"{where}: a GeoTIFF or .prj file")


def without_markers(values: Floats, declared: float | None) -> Floats:
    """Return the values with NaN in place of the no-data marker.

    Writers round the marker differently in the header and in the cells. So a value that is close
    to it counts too, unless real data is nearby, as depths are near -9999 in an ocean trench.
    """
    missing = ~(np.abs(values) < _LARGEST_VALUE) | (values == declared)
    for marker in _CUSTOMARY_MARKERS if declared is None else [declared]:
        with np.errstate(invalid="ignore"):
            distance = np.abs(values - marker)
        is_close = distance <= _ROUNDING * abs(marker)
        is_alone = not (distance[~is_close] < 10 * _ROUNDING * abs(marker)).any()
        if is_alone and len(np.unique(values[is_close])) <= 2:
            missing |= is_close
    return np.where(missing, np.nan, values)

"""Find how large a raster's cells are on the ground, whatever map they were published on."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._io.files import damaged
from symmfd._io.grids.raster import Raster, rasterio

# The equatorial radius in metres, and the inverse of the flattening.
_WGS84 = (6378137.0, 298.257223563)
_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([^,]+),([^,\]]+)')
_SAMPLED_ROWS = 33
# Steps of one cell as (columns, rows): down, across and diagonally.
_STEPS = np.array([[0, 1], [1, 0], [1, 1]])
# Survey projections such as UTM are this true to scale, and their users measure on the map.
_TRUE_TO_SCALE = 0.01
# Of cells whose size could be in degrees or in metres, smaller ones are more often degrees.
_FINEST_LINEAR_CELL = 0.1
# No regional grid has cells of this many degrees.
_COARSEST_ANGULAR_CELL = 2


@dataclass(frozen=True)
class CellSizes:
    """`spacing` is the distance between rows and between columns at the centre of the grid.

    `stretch` (n, 2) is their true size over `spacing`, on n rows spread evenly from the first to
    the last; None if all cells are alike. `unit` is the metres in the unit of `spacing`, if known.
    `doubt` says what had to be assumed.
    """

    spacing: tuple[float, float]
    stretch: Floats | None = None
    unit: float | None = None
    doubt: str | None = None


def cell_sizes(where: str, raster: Raster, transform: Floats) -> CellSizes:
    """The size of a raster's cells. In degrees, or on a map not true to scale, it is in metres."""
    steps = np.linalg.norm(_STEPS @ transform[:, :2].T, axis=1)
    on_map = CellSizes((float(steps[0]), float(steps[1])))
    places = _sampled_places(raster, transform)
    if raster.crs is None:
        return _without_crs(where, raster, transform, places, on_map)
    with damaged(where, "a grid with a coordinate reference system"):
        name, unit = raster.crs.units_factor
    if raster.crs.is_geographic:
        found = _ELLIPSOID.search(raster.crs.to_wkt())
        ellipsoid = (float(found[1]), float(found[2])) if found else _WGS84
        return _on_ground(where, places * unit, ellipsoid)
    with suppress(Exception):  # Local and planetary maps have no longitude on the Earth.
        angles = rasterio(where, ".warp").transform(raster.crs, 4326, *places.reshape(-1, 2).T)
        angles = np.radians(np.transpose(angles)).reshape(places.shape)
        if np.nanmax(abs(_step_lengths(angles, _WGS84) / (steps * unit) - 1)) > _TRUE_TO_SCALE:
            return _on_ground(where, angles, _WGS84)
    doubt = f"its cells are in the unit {name!r}, and its heights were taken to be in the same."
    return replace(on_map, unit=unit, doubt=None if unit == 1 or raster.height_unit else doubt)


def _without_crs(
    where: str, raster: Raster, transform: Floats, places: Floats, on_map: CellSizes
) -> CellSizes:
    """Tell degrees from lengths by where the grid lies, and by the size of its cells."""
    (rows, columns), size = raster.values.shape, max(on_map.spacing)
    x, y = np.abs(places.mean(axis=-2)).reshape(-1, 2).max(axis=0)
    is_placed = transform[0, 2] != 0 or transform[1, 2] not in (0, rows * on_map.spacing[0])
    is_global = np.isclose(columns * size, 360, rtol=0.01) and is_placed
    coarsest = _COARSEST_ANGULAR_CELL if is_placed else 1
    if not (x <= 360 and y <= 90 + 1e-6) or (size >= coarsest and not is_global):
        return on_map
    # Nobody surveys in cells of 0.000833333 m, but that is 3 seconds of arc.
    in_seconds = _has_few_digits(size * 3600, 1e-3) and not _has_few_digits(size, 1e-6)
    is_angle = in_seconds or is_global or (is_placed and size < _FINEST_LINEAR_CELL)
    sizes = _on_ground(where, np.radians(places), _WGS84) if is_angle else on_map
    if in_seconds and np.isclose(size * 3600, round(size * 3600, 2), rtol=1e-3):
        return sizes
    doubt = (
        f"does not say whether its cell size, {size:g}, is in degrees or in the unit of the "
        f"heights. It was taken to be in {'degrees' if is_angle else 'that unit'}."
    )
    return replace(sizes, doubt=doubt)


def _has_few_digits(number: float, tolerance: float) -> bool:
    return abs(float(f"{number:.2g}") / number - 1) < tolerance


def _sampled_places(raster: Raster, transform: Floats) -> Floats:
    """Map coordinates of the ends of each step, in some rows of the first, middle and last column.

    The shape is (rows, columns, steps, ends, 2).
    """
    rows, columns = raster.values.shape
    samples = np.linspace(0.5, columns - 0.5, 3), np.linspace(0.5, rows - 0.5, _SAMPLED_ROWS)
    centres = np.stack(np.meshgrid(*samples), axis=-1)
    cells = centres[:, :, None, None] + _STEPS[:, None] * np.array([-0.5, 0.5])[:, None]
    return np.asarray(cells @ transform[:, :2].T + transform[:, 2])


def _step_lengths(angles: Floats, ellipsoid: tuple[float, float]) -> Floats:
    """The metres between the two ends of each step, given as (longitude, latitude) in radians."""
    radius, flattening = ellipsoid[0], 1 / ellipsoid[1] if ellipsoid[1] else 0.0
    eccentricity2 = flattening * (2 - flattening)
    latitude = angles[..., 1].mean(axis=-1)
    east, north = np.moveaxis(angles[..., 1, :] - angles[..., 0, :], -1, 0)
    east = (east + np.pi) % (2 * np.pi) - np.pi
    w2 = 1 - eccentricity2 * np.sin(latitude) ** 2
    parallel, meridian = np.cos(latitude) / np.sqrt(w2), (1 - eccentricity2) / w2**1.5
    return np.asarray(radius * np.hypot(parallel * east, meridian * north))


def _on_ground(where: str, angles: Floats, ellipsoid: tuple[float, float]) -> CellSizes:
    """The cells' sizes on the ellipsoid.

    They may change by row, as in longitude or on Mercator's map.
    """
    lengths = _step_lengths(angles, ellipsoid)
    by_row = lengths[:, 1, :2]
    spacing = by_row[_SAMPLED_ROWS // 2]
    if not (np.isfinite(lengths).all() and (spacing > 0).all()):
        raise InputError(f"{where}: lies off its own map. Correct its origin, or give `spacing`.")
    modelled = np.c_[by_row, np.hypot(*by_row.T)][:, None]
    off = np.abs(lengths - modelled).max() / spacing.min()
    doubt = (
        f"its map distorts the cells unevenly, so lengths may be off by {off:.0%}. Reproject it "
        "to UTM, or to longitude and latitude."
    )
    return CellSizes(
        (float(spacing[0]), float(spacing[1])),
        by_row / spacing,
        unit=1.0,
        doubt=doubt if off > _TRUE_TO_SCALE else None,
    )

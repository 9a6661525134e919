"""Elevation models as they are published: their units, their gaps and their formats."""

import gzip
import sys

import numpy as np
import pytest
import rasterio
from rasterio.warp import transform as reproject

from symmfd import InputError, SymmfdWarning, load
from symmfd._io.grids.reading import read_grid

ESRI = "NCOLS 3\nnrows  2\nxllcorner 5\nyllcorner 6\ncellsize 30\nNODATA_value -1\n0 1 2\n3 4.5 5\n"
RAMP = 100 + 5.0 * np.arange(12)[:, None] + np.zeros((12, 12))


def grid_of(tmp_path, text):
    (tmp_path / "grid").write_text(text, encoding="utf-8")
    return read_grid(tmp_path / "grid")


def esri(path, heights, west, south, cell, more=""):
    head = f"ncols {heights.shape[1]}\nnrows {len(heights)}\nxllcorner {west}\nyllcorner {south}"
    np.savetxt(path, heights, "%.9g", header=f"{head}\ncellsize {cell}{more}", comments="")
    return path


def geotiff(path, heights, west, north, cell, crs, units=None, **options):
    bands = np.reshape(heights, (-1, *heights.shape[-2:]))
    sizes = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = {"transform": rasterio.Affine(cell, 0, west, 0, -cell, north), "crs": crs}
    with rasterio.open(
        path, "w", "GTiff", dtype=heights.dtype, **sizes, **place, **options
    ) as file:
        file.write(bands)
        if units:
            file.units, file.scales, file.offsets = zip(units, strict=True)
    return path


def on_the_earth(a, b):
    """Metres between two (longitude, latitude), by PROJ's map that is true from the first."""
    (x,), (y,) = reproject(4326, f"+proj=aeqd +lon_0={a[0]} +lat_0={a[1]}", [b[0]], [b[1]])
    return np.hypot(x, y)


@pytest.mark.parametrize(
    ("text", "spacing"),
    [
        (ESRI, (30, 30)),
        (ESRI.replace("cellsize 30", "dx 20\ndy 0,5").replace("2\n3 4.5", "\n2 3 4,5"), (0.5, 20)),
        ("0,1,2\n3,4.5,5\n", None),
        (",0,1,2\n0,0,1,2\n1,3,4.5,5\n", None),
        ("a;b;c\n0;1;2\n3;4,5;5\n", None),
    ],
)
def test_a_grid_is_read_row_by_row(tmp_path, text, spacing):
    grid = grid_of(tmp_path, text)
    assert grid.values.tolist() == [[0, 1, 2], [3, 4.5, 5]]
    assert (grid.cells and grid.cells.spacing) == spacing


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ESRI.replace("4.5", "x"), "grid:8: value = 'x' is not a number"),
        (ESRI[:-3], "has 5 values, where 2 rows of 3 make 6"),
        (ESRI.replace("NCOLS 3", "ncols 1e9"), "limit of 50,000 columns"),
        ("0,1,2\n3,,5\n6,7,8\n", "grid:2: column2 = '' is not a number"),
        ("II*\0 and no more", "cannot be read as a GeoTIFF file"),
    ],
)
def test_a_faulty_grid_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        grid_of(tmp_path, text)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("NODATA_value -1\n", "-1"),
        ("NODATA_value -3.4028234663852886e+38\n", "-3.40282e+38"),
        ("NODATA_value -3.4e38\n", "-3.402823466e+38"),
        ("NODATA_value -99999.999\n", "-1e5"),
        ("NODATA_value nan\n", "nan"),
        ("", "-9999"),
    ],
)
def test_no_data_is_found_however_its_marker_was_rounded(tmp_path, header, cell):
    text = ESRI.replace("NODATA_value -1\n", header).replace("4.5", cell)
    np.testing.assert_array_equal(grid_of(tmp_path, text).values, [[0, 1, 2], [3, np.nan, 5]])


def test_depths_near_the_marker_are_data(tmp_path):
    depths = np.array([[-9990.0, -9998, -10003], [-9999, -10050, -9900]])
    grid = read_grid(esri(tmp_path / "trench.asc", depths, 0, 0, 30, "\nNODATA_value -9999"))
    np.testing.assert_array_equal(grid.values, np.where(depths == -9999, np.nan, depths))


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: {"file": path}])
def test_every_way_to_name_a_raster_sets_the_spacing(tmp_path, form):
    path = form(esri(tmp_path / "ramp.asc", RAMP, 361000, 70200, 10))
    assert load("terrain", heights=path).parameters["spacing"].tolist() == [10, 10]
    assert load("terrain", heights=path, spacing="1,9").parameters["spacing"].tolist() == [1, 9]


@pytest.mark.parametrize(
    ("crs", "west", "north", "cell"),
    [(None, 10, 60.01, 1 / 1200), (4326, -71, -32, 0.1), (3857, 1e6, 8.4e6, 2e4)],
)
def test_lengths_on_level_ground_are_those_on_the_earth(tmp_path, crs, west, north, cell):
    level = np.full((12, 12), 300.0)
    path = esri(tmp_path / "dem.asc", level, west, north - 12 * cell, f"{cell:.12f}")
    path = geotiff(tmp_path / "dem.tif", level, west, north, cell, crs) if crs else path
    terrain = load("terrain", heights=path)
    for ends in np.array(
        [[[1, 1], [6, 6]], [[1, 0], [1, 11]], [[10, 2], [10, 9]], [[0, 3], [5, 3]]]
    ):
        x, y = west + (ends[:, 1] + 0.5) * cell, north - (ends[:, 0] + 0.5) * cell
        truth = on_the_earth(*np.transpose(reproject(crs or 4326, 4326, x, y)))
        line = np.linspace(*ends * terrain.parameters["spacing"], 101)
        steps = np.diff(line, axis=0)
        squares = np.einsum("ni,nij,nj->n", steps, terrain.metric(line[1:] - steps / 2), steps)
        assert np.sqrt(squares).sum() == pytest.approx(truth, rel=2e-4)


@pytest.mark.parametrize(
    ("west", "south", "cell", "taken"),
    [(10, 60, 0.001, "degrees"), (10, 60, 0.5, "that unit"), (0, 0, 0.05, "that unit")],
)
def test_a_unit_that_cannot_be_told_is_announced(tmp_path, west, south, cell, taken):
    path = esri(tmp_path / "dem.asc", RAMP, west, south, cell)
    with pytest.warns(SymmfdWarning, match=f"dem.asc: does not say .* to be in {taken}"):
        load("terrain", heights=path)
    load("terrain", heights=path, spacing=[1, 1])


def test_a_prj_file_settles_the_unit(tmp_path):
    (tmp_path / "dem.prj").write_text(rasterio.CRS.from_epsg(4326).to_wkt(version="WKT1_ESRI"))
    cells = read_grid(esri(tmp_path / "dem.asc", RAMP, 10, -3, 0.5)).cells
    assert cells.doubt is None
    assert cells.spacing == pytest.approx((110_574 / 2, 111_319 / 2), rel=1e-5)


def test_a_geotiff_is_read_with_its_marker_scale_and_unit(tmp_path):
    stored = np.where(np.eye(12), -32767, RAMP).astype(np.int16)
    options = {"units": ("ft", 0.5, 20), "nodata": -32767, "compress": "lzw", "predictor": 2}
    path = geotiff(tmp_path / "dem.tif", stored, 5e5, 44e5, 10, 32613, **options)
    (tmp_path / "dem.tif.gz").write_bytes(gzip.compress(path.read_bytes()))
    for grid in read_grid(path), read_grid(tmp_path / "dem.tif.gz"):
        expected = np.where(np.eye(12), np.nan, (RAMP / 2 + 20) * 0.3048)
        np.testing.assert_allclose(grid.values, expected)
        assert grid.cells.spacing == (10, 10)


def test_heights_beside_cells_in_feet_are_in_doubt_unless_they_have_a_unit(tmp_path):
    place = tmp_path / "dem.tif", RAMP, 6e6, 2.1e6, 3, 2227
    assert "US survey foot" in read_grid(geotiff(*place)).cells.doubt
    grid = read_grid(geotiff(*place, units=("metre", 1, 0)))
    np.testing.assert_allclose(grid.values, RAMP * 3937 / 1200)


def test_a_picture_is_no_grid_and_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = geotiff(tmp_path / "map.tif", np.zeros((3, 4, 4), np.uint8), 5e5, 44e5, 10, 32613)
    with pytest.raises(InputError, match=r"map\.tif: has 3 band"):
        read_grid(path)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ImportError, match=r"pip install 'symmfd\[geotiff\]'"):
        read_grid(path)

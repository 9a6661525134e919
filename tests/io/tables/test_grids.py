import pytest

from symmfd import InputError
from symmfd._io.tables.grids import read_grid

ESRI = "NCOLS 3\nnrows  2\nxllcorner 5\nyllcorner 6\ncellsize 30\nNODATA_value -1\n0 1 2\n3 4.5 5\n"


def grid_of(tmp_path, text):
    (tmp_path / "grid").write_text(text, encoding="utf-8")
    return read_grid(tmp_path / "grid")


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
    assert (grid.values.tolist(), grid.spacing) == ([[0, 1, 2], [3, 4.5, 5]], spacing)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ESRI.replace("4.5", "-1"), "a hole at row 2, column 2"),
        (ESRI.replace("4.5", "x"), "grid:8: value = 'x' is not a number"),
        (ESRI[:-3], "has 5 values, where 2 rows of 3 make 6"),
        (ESRI.replace("NCOLS 3", "ncols 1e9"), "limit of 50,000 columns"),
        ("0,1,2\n3,,5\n6,7,8\n", "grid:2: column2 = '' is not a number"),
    ],
)
def test_a_grid_with_a_hole_or_of_the_wrong_size_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        grid_of(tmp_path, text)

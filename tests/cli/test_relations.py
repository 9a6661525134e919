"""Distances reach `embed` whole, in whichever form a file has them."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

SIDES = ["a,b,3", "a,c,5", "a,d,4", "b,c,4", "b,d,5", "c,d,3"]
LONG = "from,to,distance\n" + "\n".join(SIDES)


def distances(done):
    rows = sorted(done.rows, key=lambda row: row["node"])
    return pdist([[float(row["x0"]), float(row["x1"])] for row in rows])


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (LONG, ""),
        (LONG.replace("from,to,distance", "town,other,km"), "--as matrix"),
        ("\n".join(SIDES), "--dissimilarity lengths"),
        ("4\na\nb 3\nc 5 4\nd 4 5 3\n", ""),
        ("4\na\nb 3\nc 5 4\nd 4 5 3\n", "--as matrix"),
    ],
)
def test_a_rectangle_comes_back(cli, text, flags):
    done = cli(f"embed euclidean d.txt --set dim=2 {flags}", d_txt=text)
    np.testing.assert_allclose(distances(done), [3, 5, 4, 4, 5, 3], rtol=1e-3)
    assert "warning" not in done.err


def test_a_tree_is_embedded_by_its_branch_lengths(cli):
    done = cli("embed euclidean t.nwk --set dim=2", t_nwk="((a:1)b:2,d:4)c;")
    np.testing.assert_allclose(distances(done), [1, 3, 7, 2, 6, 4], rtol=1e-3)


@pytest.mark.parametrize("column", ["weight", "year"])
def test_a_column_that_plays_no_part_gets_a_word(cli, column):
    done = cli("embed euclidean d.csv --set dim=2", d_csv=LONG.replace("distance", column))
    assert f"warning: d.csv: the dissimilarity hops does not use the edges' '{column}'" in done.err

import io

import numpy as np
import pytest
import scipy.io

from symmfd import InputError
from symmfd._io.tables.matrices import is_square, read_matrix
from symmfd._io.tables.reading import parse_table

VALUES = [[0, 1, 2.5], [1, 0, 3], [2.5, 3, 0]]
COUNTED, LETTERS = ["0", "1", "2"], ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("0,1,2.5\n1,0,3\n2.5,3,0\n", COUNTED),
        ("Distances\n0;1;2,5\n1;0;3\n2,5;3;0\n", COUNTED),
        ("a,b,c\n0,1,2.5\n1,0,3\n2.5,3,0\n", LETTERS),
        ("a,0,1,2.5\nb,1,0,3\nc,2.5,3,0\n", LETTERS),
        (",a,b,c\na,0,1,2.5\nb,1,0,3\nc,2.5,3,0\n", LETTERS),
        ("c,b,a,node\n2.5,1,0,a\n3,0,1,b\n0,3,2.5,c\n", LETTERS),
        ("a b c\na 0 1 2.5\nb 1 0 3\nc 2.5 3 0\n", LETTERS),
        ("node,c,a,b\na,2.5,0,1\nb,3,1,0\nc,0,2.5,3\n", LETTERS),
        ("0,1,2\n0,1,2.5\n1,0,3\n2.5,3,0\n", COUNTED),
        (",0,1,2\n0,0,1,2.5\n1,1,0,3\n2,2.5,3,0\n", COUNTED),
        ("node,007,8,9\n007,0,1,2.5\n8,1,0,3\n9,2.5,3,0\n", ["007", "8", "9"]),
        (",7,8,9\n7,0,1,2.5\n8,1,0,3\n9,2.5,3,0\n", ["7", "8", "9"]),
    ],
)
def test_names_may_stand_above_beside_both_or_nowhere(text, nodes):
    table = parse_table("m.csv", text.encode())
    matrix = read_matrix(table)
    assert (list(matrix.nodes), matrix.values.tolist()) == (nodes, VALUES)
    assert is_square(table)


@pytest.mark.parametrize("missing", ["", "NA", "nan"])
def test_a_missing_dissimilarity_is_nan(missing):
    matrix = read_matrix(parse_table("m", f"0,1,{missing}\n1,0,3\n{missing},3,0\n".encode()))
    np.testing.assert_array_equal(matrix.values, [[0, 1, np.nan], [1, 0, 3], [np.nan, 3, 0]])


def test_the_square_variable_of_a_matlab_file_is_the_matrix():
    file = io.BytesIO()
    scipy.io.savemat(file, {"X": np.ones((3, 2)), "D": VALUES})
    assert read_matrix(parse_table("m", file.getvalue())).values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1,0\n2,2\n3,3\n", "has 4 rows and 2 columns"),
        ("0,1\n-1,0\n", "m:2: the entry -1 for '1' and '0' is negative"),
        ("1,0.5\n0.5,1\n", "m:1: .* Are these similarities"),
    ],
)
def test_what_is_not_a_dissimilarity_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_matrix(parse_table("m", text.encode()))

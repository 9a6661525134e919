import io

import numpy as np
import pytest
import scipy.io

from symmfd import InputError
from symmfd._io.tables.matrices import is_square, read_matrix
from symmfd._io.tables.reading import parse_table
from symmfd._io.tables.triangles import arrange_matrix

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
    table = parse_table("m.csv", text.encode(), (), arrange_matrix)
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


RECTANGLE = [[0, 3, 5, 4], [3, 0, 4, 5], [5, 4, 0, 3], [4, 5, 3, 0]]


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("4\na\nb 3\nc 5 4\nd 4 5 3\n", "abcd"),
        ("   4\na         0\nb         3 0\nc         5 4 0\nd         4 5 3 0\n", "abcd"),
        ("4\na 3 5 4\nb 4 5\nc 3\nd\n", "abcd"),
        ("4\na\t0\t3\t5\t4\nb\t3\t0\t4\t5\nc\t5\t4\t0\t3\nd\t4\t5\t3\t0\n", "abcd"),
        ("4\na 0 3 5\n 4\nb 3 0 4\n 5\nc 5 4 0\n 3\nd 4 5 3\n 0\n", "abcd"),
        ("4\nH. sap\nb 3\nc c 5 4\nd 4 5\n3\n", ["H. sap", "b", "c c", "d"]),
        ("4\nbat 1\nbat 2 3\nc 5 4\nd 4 5 3\n", ["bat 1", "bat 2", "c", "d"]),
        ("4\n7\n8 3\n9 5 4\n6 4 5 3\n", "7896"),
        ("4\n3\n5 4\n4 5 3\n", "0123"),
        ("a\nb 3\nc 5 4\nd 4 5 3\n", "abcd"),
        ("0\n3 0\n5 4 0\n4 5 3 0\n", "0123"),
        ("3\n5,4\n4,5,3\n", "0123"),
        ("  a b c\nb 3\nc 5 4\nd 4 5 3\n", "abcd"),
        ("  1 2 3\n2 3\n3 5 4\n4 4 5 3\n", "1234"),
        ("Road distances\n\n,a,b,c,d\na,,,,\nb,3,,,\nc,5,4,,\nd,4,5,3,\n", "abcd"),
        ("town;a;b;c;d\na;-;3,0;5;4\nb;;-;4;5\nc;;;-;3\nd;;;;-\n", "abcd"),
        (",b,c,d\na,3,5,4\nb,,4,5\nc,,,3\n", "abcd"),
        ("a,b,c,d\n0,3,5,4\n,0,4,5\n,,0,3\n,,,0\n", "abcd"),
        ("0 0 0 0\n3 0 0 0\n5 4 0 0\n4 5 3 0\n", "0123"),
        (",a,b,c,d\na,0,NA,NA,NA\nb,3,0,NA,NA\nc,5,4,0,NA\nd,4,5,3,0\n", "abcd"),
    ],
)
def test_a_triangle_gives_the_whole_matrix(text, nodes):
    matrix = read_matrix(parse_table("m", text.encode(), (), arrange_matrix))
    assert (list(matrix.nodes), matrix.values.tolist()) == (list(nodes), RECTANGLE)


def test_a_triangle_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match="m:1: the rows below are not a triangle of 5 nodes"):
        parse_table("m", b"5\na\nb 3\nc 5 4\nd 4 5 3\n", (), arrange_matrix)

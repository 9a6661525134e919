"""Valid files that a reader which only skims its format would misread or refuse."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from symmfd import InputError, read_graph
from symmfd._io.kinds import matrix_unless_graph
from symmfd._io.tables.matrices import read_matrix
from symmfd._io.tables.reading import read_table


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return save


def tips(graph):
    return {node for node, degree in graph.degree if degree == 1}


@pytest.mark.parametrize(
    "body",
    [
        "begin trees; translate 1 ape, [it's; new] 2 'fruit bat', 3 cod; tree t = [&R] (1,2,3);",
        "[a [nested] draft:\ntree old = (x,y,z);]\nbegin trees;\ntree t = (ape,'fruit bat',cod);",
        "begin trees; tree t = (ape,'fruit bat',cod); end;\nbegin trees;\ntranslate ape elk;",
        "begin taxa; taxlabels ape 'fruit bat' cod; end; begin trees; tree * t=(1,2,3);",
    ],
)
def test_a_nexus_tree_has_the_tips_of_its_own_block(saved, body):
    assert tips(read_graph(saved("t.nex", f"#NEXUS\n{body}\nend;\n"))) == {
        "ape",
        "fruit bat",
        "cod",
    }


def test_a_pajek_project_may_start_with_other_objects(saved):
    text = '*Vector v\n*Vertices 2\n0.5\n1\n*Network n\n*Vertices 2\n1 "p"\n2 "q"\n*Arcs\n2 1\n'
    assert list(read_graph(saved("p.paj", text)).edges) == [("q", "p")]


@pytest.mark.parametrize(("encoding", "name"), [("ISO-8859-2", "Győr"), ("KOI8-R", "Тверь")])
def test_xml_is_read_in_the_encoding_that_it_declares(saved, encoding, name):
    text = f'<?xml version="1.0" encoding="{encoding}"?>'
    text += f'<graphml><graph><node id="{name}"/></graph></graphml>'
    assert list(read_graph(saved("g.graphml", text.encode(encoding)))) == [name]
    with pytest.raises(InputError, match="encoding"):
        read_graph(saved("g.graphml", text.replace(encoding, "UTF-8").encode(encoding)))


def test_a_dense_matrix_market_file_is_a_graph_too(saved):
    text = "%%MatrixMarket matrix array real symmetric\n3 3\n0\n2\n0\n0\n5\n0\n"
    edges = read_graph(saved("g.mtx", text)).edges(data="weight")
    assert {(frozenset((a, b)), w) for a, b, w in edges} == {
        (frozenset("12"), 2),
        (frozenset("23"), 5),
    }


@pytest.mark.parametrize("name", ["gi|7|x", "a;b", "a,b"])
def test_a_name_in_phylips_layout_may_hold_punctuation(saved, name):
    text = f"3\n{name}1 0 2 4\n{name}2 2 0 5\n{name}3 4 5 0\n"
    matrix = read_matrix(matrix_unless_graph(saved("d.dist", text)))
    assert list(matrix.nodes) == [f"{name}{k}" for k in "123"] and matrix.values[1, 2] == 5


def test_a_quoted_cell_may_hold_lines_with_numbers(saved):
    table = read_table(saved("n.csv", 'x,y,note\n1,2,"seen\n4, 5, or 6 times"\n3,4,no\n'))
    assert table.numbers([0, 1]).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("index", [pd.RangeIndex(7, 13, 2), pd.RangeIndex(3, name="site")])
def test_an_index_in_parquets_metadata_is_a_column(tmp_path, index):
    pd.DataFrame({"x": [0.5, 1, 2]}, index).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.names == (index.name or "", "x")
    assert table.numbers([0])[:, 0].tolist() == list(index)


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_stack_in_a_mat_file_is_read_along_either_axis(tmp_path, count, axis):
    factors = np.random.default_rng(0).normal(size=(count, 3, 3))
    stack = factors @ factors.transpose(0, 2, 1)
    savemat(tmp_path / "s.mat", {"C": np.moveaxis(stack, 0, axis), "y": np.arange(count)})
    table = read_table(tmp_path / "s.mat")
    assert table.stack == 3
    np.testing.assert_array_equal(table.numbers(table.groups["C"]), stack.reshape(count, 9))


def test_a_cube_that_could_be_read_both_ways_is_refused(tmp_path):
    savemat(tmp_path / "s.mat", {"R": np.arange(27.0).reshape(3, 3, 3)})
    with pytest.raises(InputError, match=r"\(:, :, k\) or \(k, :, :\)"):
        read_table(tmp_path / "s.mat")


def test_the_variables_of_an_octave_file_stand_side_by_side(saved):
    text = (
        "# Created by Octave 9\n# name: X\n# type: matrix\n# rows: 3\n# columns: 2\n 1 2\n 3 4\n"
        " 5 6\n\n\n# name: k\n# type: scalar\n2\n\n\n# name: y\n# type: int32 matrix\n# ndims: 2\n"
        " 1 3\n  7\n  8\n  9\n"
    )
    table = read_table(saved("o.mat", text))
    assert table.names == ("X_1", "X_2", "y")
    assert table.numbers([0, 1, 2]).tolist() == [[1, 2, 7], [3, 4, 8], [5, 6, 9]]

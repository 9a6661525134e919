import pytest

from symmfd import InputError, SymmfdWarning
from symmfd._io.kinds import matrix_unless_graph, points_unless_graph

NUMBERED_EDGES = "0 1\n1 2\n2 0\n2 3\n"


def written(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return str(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "is_graph"),
    [
        ("g.edges", NUMBERED_EDGES, True),
        ("g", 'graph [\n node [ id 0 label "a" ]\n]\n', True),
        ("g.csv", "source,target,weight\n0,1,0.5\n1,2,1.5\n", True),
        ("g.csv", "ann,bob\nbob,cy\ncy,ann\n", True),
        ("t.csv", "u,v\n0,1\n1,2\n2,0\n", False),
        ("t.txt", "0.5 1\n1 2\n", False),
        ("t.txt", "-1 1\n1 2\n", False),
        ("t.csv", "name,p,q\nann,1,2\nbob,2,1\n", False),
        ("t.csv", "p,q,target\n0.5,1,a\n1,2,b\n", False),
    ],
)
def test_a_graph_is_told_from_points(tmp_path, name, text, is_graph):
    table = points_unless_graph(written(tmp_path, name, text), ["u", "v"], None)
    assert (table is None) == is_graph


def test_whole_numbers_are_never_taken_for_either_in_silence(tmp_path):
    with pytest.raises(InputError, match="'--as table' or '--as graph'"):
        points_unless_graph(written(tmp_path, "g.csv", NUMBERED_EDGES), ["u", "v"], None)
    with pytest.warns(SymmfdWarning, match="read as the ends of edges"):
        assert points_unless_graph(written(tmp_path, "g.txt", NUMBERED_EDGES), "uv", None) is None


def test_a_file_of_labels_settles_whole_numbers_as_edges(tmp_path):
    labels = written(tmp_path, "labels.csv", "node,label\n0,a\n")
    assert points_unless_graph(written(tmp_path, "g.csv", NUMBERED_EDGES), "uv", labels) is None


@pytest.mark.parametrize(
    ("text", "is_graph"),
    [(NUMBERED_EDGES, True), ("0 1 1\n1 2 1\n2 0 1\n", True), ("0 1 1\n1 0 1\n1 1 0\n", False)],
)
def test_a_graph_is_told_from_a_matrix(tmp_path, text, is_graph):
    assert (matrix_unless_graph(written(tmp_path, "f.txt", text)) is None) == is_graph

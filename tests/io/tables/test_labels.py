import networkx as nx
import pytest

from symmfd import InputError, SymmfdWarning
from symmfd._io.tables.labels import attribute_labels, read_label_file, tidy

NODES = ["007", "7", "name", "NA"]


def labels_from(tmp_path, text, nodes=NODES):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    return read_label_file(str(tmp_path / "labels.csv")).for_nodes(nodes, "graph.gml")


@pytest.mark.parametrize(
    "text",
    [
        "node,label\n007,NA\nname,New York\nNA,NA\n7,\n",
        "007,NA\nname,New York\nNA,NA\n",
        "word;kind\n007;NA\nname;New York\nNA;NA\n",
        "Label\tNode\nNA\t007\nNew York\tname\nNA\tNA\n",
        "Our labels\n\n,node,label,note\n0,007,NA,x\n1,name,New York,y\n2,NA,NA,z\n3,NA,NA,z\n",
    ],
)
def test_names_and_labels_stay_text_and_the_rest_are_unknown(tmp_path, text):
    assert labels_from(tmp_path, text) == ["NA", "", "New York", "NA"]


@pytest.mark.parametrize("text", ["0,1\n1,0\n2,1\n", "0 1\n1 0\n2 1\n", "0.0,1\n1.0,0\n2.0,1\n"])
def test_numbered_nodes_need_no_header(tmp_path, text):
    assert labels_from(tmp_path, text, ["2", "1", "0"]) == ["1", "0", "1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,label\n7,a\n7,b\n", "labels.csv:3: '7' is labelled 'b' here and 'a' above"),
        ("node,label\nx,a\ny,b\n", r"none of its nodes \(x, y\) is in graph.gml"),
        ("label\na\nb\n", "needs rows under the columns node,label"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        labels_from(tmp_path, text)


def test_a_node_that_the_graph_lacks_is_announced(tmp_path):
    with pytest.warns(SymmfdWarning, match="labels.csv:3: '8' is not in graph.gml"):
        assert labels_from(tmp_path, "node,label\n7,a\n8,b\n") == ["", "a", "", ""]


def test_an_attribute_may_be_zero_or_missing():
    graph = nx.Graph()
    graph.add_nodes_from([("a", {"Value": 0}), ("b", {}), ("c", {"Value": float("nan")})])
    assert attribute_labels(graph, "value", "g") == ["0", "", ""]
    with pytest.raises(InputError, match="Did you mean 'Value'"):
        attribute_labels(graph, "valeu", "g")


@pytest.mark.parametrize("labels", [["north", "North"], ["1", "1.0"], ["0", "1", "NA"]])
def test_doubtful_classes_are_kept_and_announced(labels):
    with pytest.warns(SymmfdWarning, match="read as"):
        assert tidy(labels, "t") == labels


def test_equal_looking_labels_are_one_class_and_nan_among_numbers_is_unknown():
    assert tidy(["caf\u00e9", "cafe\u0301"], "t") == ["caf\u00e9"] * 2
    assert tidy(["1", "nan", "-1"], "t") == ["1", "", "-1"]

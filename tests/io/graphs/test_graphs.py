import gzip
import random
import re
import warnings

import networkx as nx
import openpyxl
import pytest

from symmfd import InputError, SymmfdWarning, read_graph
from symmfd._io.graphs import listing as graph_listing
from symmfd._io.graphs.reading import node_names

GML = """\
Creator "a test" # with a remark
graph [
  node [ id 0 label "Zoë &amp; co" value 7 graphics [ x 1.5 ] ]
  node [ id 1 label 007 value "NA" ]
  node [ id 2 label "alone [really]" value 01 ]
  edge [ source 0 target 1 weight 1e-3 ]
  edge [ source 0 target 1 weight 2 ]
  edge [ source 1 target 1 ]
]
"""
GRAPHML = """\
<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="c" for="node" attr.name="club" attr.type="string"><default>none</default></key>
  <key id="n" for="node" attr.name="name" attr.type="string"/>
  <key id="w" for="edge" attr.name="Weight" attr.type="double"/>
  <graph edgedefault="directed">
    <node id="007"><data key="c">red</data><data key="n">Zoë</data></node>
    <node id="7"><data key="n">Bob</data></node>
    <edge source="007" target="7"><data key="w">0.5</data></edge>
    <edge source="007" target="7"><data key="w">2</data></edge>
  </graph>
</graphml>
"""
EDGES = "Ann Lee,007,1.5\n007,Zoë,2\nZoë,NA,0.25\nNA,Ann Lee,4\n"
WEIGHTS = {("007", "Ann Lee"): 1.5, ("007", "Zoë"): 2, ("NA", "Zoë"): 0.25, ("Ann Lee", "NA"): 4}
NUMBERED = "1 2\n2 3\n3 10\n10 1\n"


def weights(graph):
    return {tuple(sorted((a, b))): weight for a, b, weight in graph.edges(data="weight")}


def test_gml_keeps_names_attributes_loops_and_lone_nodes_and_merges_repeats(read):
    graph = read(GML)
    assert list(graph) == ["Zoë & co", "007", "alone [really]"]
    assert [value for _, value in graph.nodes(data="value")] == [7, "NA", "01"]
    assert weights(graph) == {("007", "Zoë & co"): 2.001, ("007", "007"): None}
    assert type(graph) is nx.Graph


def test_gml_nodes_go_by_id_when_labels_repeat(read):
    graph = read('graph [ directed 1 node [ id 05 label "a" ] node [ id 5 label "a" ] ]')
    assert dict(graph.nodes(data="label")) == {"05": "a", "5": "a"}
    assert graph.is_directed()


def test_the_value_of_a_gml_edge_is_its_weight(read):
    graph = read("graph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 value 3 ] ]")
    assert weights(graph) == {("1", "2"): 3.0}


@pytest.mark.parametrize("text", [GRAPHML, GRAPHML.replace(" xmlns=", " about=")])
def test_graphml_keeps_ids_direction_and_defaults(read, text):
    graph = read(text)
    assert dict(graph.nodes(data="club")) == {"007": "red", "7": "none"}
    assert list(graph.edges(data="weight")) == [("007", "7", 2.5)]
    assert type(graph) is nx.DiGraph


@pytest.mark.parametrize("text", [GML, GRAPHML, EDGES])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encoding_line_ends_and_gzip_change_nothing(read, text, encoding):
    declared = re.sub("(?i)utf-8", encoding.removesuffix("-sig"), text)
    saved = gzip.compress(declared.replace("\n", "\r\n").encode(encoding))
    assert nx.utils.graphs_equal(read(saved, "graph.gz"), read(text))


@pytest.mark.parametrize(
    "write", [nx.write_gml, nx.write_graphml, nx.write_edgelist, nx.write_weighted_edgelist]
)
def test_what_networkx_writes_reads_back(tmp_path, write):
    club = nx.relabel_nodes(nx.karate_club_graph(), str)
    write(club, tmp_path / "club")
    assert weights(read_graph(tmp_path / "club")) == weights(club)


@pytest.mark.parametrize(
    "text",
    [
        EDGES,
        EDGES.replace(",", "\t"),
        EDGES.replace(",", " | "),
        EDGES.replace(",", ";").replace(".", ","),
        EDGES.replace(",", "  ").replace("Ann Lee", '"Ann Lee"'),
        EDGES.replace(",", ",,"),
        "sep=;\n" + EDGES.replace(",", ";"),
        " Source , TARGET ,Weight\n" + EDGES,
        "person,friend,count\n" + EDGES,
        'Who knows whom\n\n# a remark, with a " in it\nfrom,to,weight\n\n' + EDGES + ",,\n",
        "#source,target,weight\n" + EDGES,
        ",year,source,target,weight\n"
        + "".join(f"{row},1999,{line}\n" for row, line in enumerate(EDGES.splitlines())),
    ],
)
def test_a_list_of_edges_reads_the_same_however_it_was_saved(read, text):
    graph = read(text)
    assert list(graph) == ["Ann Lee", "007", "Zoë", "NA"]
    assert weights(graph) == WEIGHTS


@pytest.mark.parametrize(
    "text",
    [
        NUMBERED.replace(" ", ","),
        NUMBERED.replace(" ", "\t", 2),
        "u v\n" + NUMBERED,
        "The ring of four\n" + NUMBERED,
        "% sym\n#FromNodeId ToNodeId\n" + NUMBERED + "#3 4\n",
        NUMBERED.replace("\n", " # remark\n"),
        NUMBERED + "2 1\n1 2\n",
        ",0,1\n0,1,2\n1,2,3\n2,3,10\n3,10,1\n",
    ],
)
def test_numbered_nodes_are_told_from_titles_headers_and_comments(read, text):
    graph = read(text)
    assert list(graph) == ["1", "2", "3", "10"]
    assert weights(graph) == dict.fromkeys([("1", "2"), ("2", "3"), ("10", "3"), ("1", "10")])


@pytest.mark.parametrize(
    "text",
    ["a 1\n1 2\n2 a\n", "source,target\ntarget,x\nx,source\n", "#a,#b\n#b,#c\n#c,#a\n"],
)
def test_a_first_row_that_names_known_nodes_is_an_edge(read, text):
    assert read(text).number_of_edges() == 3


def test_an_edge_listed_from_both_ends_is_not_doubled(read):
    text = "a b 2\nb a 2\nb c 1\nb c 4\nlone\n"
    assert weights(read(text)) == {("a", "b"): 2, ("b", "c"): 5}
    assert list(read(text, directed=True).edges) == [("a", "b"), ("b", "a"), ("b", "c")]
    assert read(text).degree["lone"] == 0


def test_the_size_line_of_matrix_market_is_not_an_edge(read):
    graph = read("%%MatrixMarket matrix coordinate pattern symmetric\n% remark\n4 4 2\n2 1\n3 2\n")
    assert list(graph) == ["1", "2", "3", "4"]
    assert set(weights(graph)) == {("1", "2"), ("2", "3")}


def test_a_workbook_of_edges_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Source", "Target", "Weight"])
    for (a, b), weight in WEIGHTS.items():
        book.active.append([a, b, weight])
    book.save(tmp_path / "edges.xlsx")
    assert weights(read_graph(tmp_path / "edges.xlsx")) == WEIGHTS


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("person,friend\na,b\nb,c\nc,d\nd,e\ne,a\n", "If they are a header"),
        ("1,2.0\n2,3.0\n", "'2.0' and '2' as two nodes"),
    ],
)
def test_a_doubtful_reading_is_warned_of(read, text, doubt):
    with pytest.warns(SymmfdWarning, match=doubt):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no nodes and no edges"),
        ("a\nb\n", "no row names two nodes"),
        ("a,b\n,a\n", r":2: one end of this edge is blank"),
        ("a b 1\nb c nan\n", r":2: weight = 'nan' is not a finite"),
        ("a b\nNew York a\nb c\n", r":2: 'New York a' is not two names and a weight"),
        ("1 2 3 4\n2 3\n3 4 1\n", "is not two names and a weight"),
        ('a,b\n"b,c\nc,a\n', r":2: a quote is opened"),
        ("source,target\na,b,c\n", r":2: 3 cells under a header of 2"),
        ("digraph G {\na -> b\n}", "is a Graphviz file"),
        ('{"nodes": []}', "is JSON"),
        (GML[:-3], r":2: this '\[' is never closed"),
        (GML.replace("id 2", "id 1"), r":5: the id '1' is also that of the node on line 4"),
        (GML.replace("source 1", "source 9"), r":8: this edge's source '9' is the id of no node"),
        (GML.replace("weight 2", 'weight "heavy"'), r":7: the weight 'heavy' is not a finite"),
        (GML + GML, "has 2 'graph"),
        ("graph [" + " a [" * 10_000, "nest deeper than the limit"),
        ("%%MatrixMarket\n9999999999 9999999999 1\n1 2\n", "limit of 2,000,000 nodes"),
        (GRAPHML[:-20], "not well-formed XML"),
        (GRAPHML.replace(">0.5<", ">half<"), "not valid GraphML"),
        (GRAPHML.replace(' target="7"', "", 1), "no source or target"),
        (GRAPHML.replace("<graphml", '<!DOCTYPE g [<!ENTITY a "b">]><graphml'), "XML entities"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_file_gets_one_line_with_its_place_and_cause(read, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text)
    assert "graph.txt" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_too_many_edges_are_refused(read, monkeypatch):
    monkeypatch.setattr(graph_listing, "MAX_EDGES", 2)
    with pytest.raises(InputError, match="limit of 2 edges"):
        read(GML)


def test_nodes_are_named_in_the_way_that_the_labels_name_them(read):
    graph = read(GML)
    assert node_names(graph, ["007"]) == list(graph)
    assert node_names(graph, ["0", "2"]) == ["0", "1", "2"]
    assert node_names(read(GRAPHML), ["Bob"]) == ["Zoë", "Bob"]


def test_labels_win_over_ids_that_match_as_well(read):
    graph = read('graph [ node [ id 0 label "1" ] node [ id 1 label "0" ] ]')
    assert node_names(graph, ["0", "1"]) == ["1", "0"]


@pytest.mark.parametrize(
    "seed_text",
    [
        GML,
        GRAPHML,
        "source,target,weight\n" + EDGES,
        NUMBERED,
        "%%MatrixMarket\n4 4 4\n" + NUMBERED,
    ],
    ids=["gml", "graphml", "named", "numbered", "matrix market"],
)
def test_a_damaged_file_gives_a_graph_or_one_line(read, seed_text):
    rng = random.Random(0)
    pieces = [*'[]<>"#%&,;\t\n {}=/\0', "", "1e999", "9" * 5000, "&#99999999999;", "graph", "-"]
    outcomes = set()
    for _ in range(300):
        text = seed_text
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 3, 20]) :]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", SymmfdWarning)
                assert all(isinstance(node, str) for node in read(text))
            outcomes.add("read")
        except InputError as error:
            assert "\n" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_published_networks_have_their_known_sizes(public_data):
    football = read_graph(public_data / "football.gml")
    assert (len(football), football.number_of_edges()) == (115, 613)
    assert weights(read_graph(public_data / "football_with_duplicates.gml")) == weights(football)
    cora = read_graph(public_data / "cora.cites", directed=True)
    assert (len(cora), cora.number_of_edges()) == (2708, 5429)

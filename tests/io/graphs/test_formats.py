"""Each format is read as its specification has it."""

import random
import warnings
from contextlib import suppress

import networkx as nx
import pytest

from symmfd import InputError, SymmfdWarning, graph_dissimilarity, read_graph

NESTED = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="colour" for="all"><default> red </default></key>
<key id="big" for="node" attr.name="big" attr.type="boolean"/>
<key id="w" for="edge" attr.name="weight" attr.type="int"/>
<graph edgedefault="undirected">
  <node id="a"><data key="big">
     true
  </data><data key="colour"> blue </data></node>
  <node id="b"><graph edgedefault="undirected">
    <node id="b::c"><data key="big"> </data></node><node id="b::d"/>
    <edge source="b::c" target="b::d"/>
  </graph></node>
  <edge id="e" source="a" target="b"><data key="w"> 2 </data></edge>
  <edge id="e" source="b" target="a"><data key="w">3</data></edge>
</graph></graphml>"""
GEXF = """<?xml version="1.0"?><gexf xmlns="http://gexf.net/1.3" version="1.3">
<graph defaultedgetype="directed">
<attributes class="node"><attribute id="0" title="club" type="string"><default>none</default>
</attribute><attribute id="1" title="tags" type="listinteger"/></attributes>
<nodes><node id="0" label="Zoë"><attvalues><attvalue for="0" value="red"/></attvalues>
<nodes><node id="1" label="007"/></nodes></node><node id="2" label="c"/></nodes>
<edges><edge source="0" target="1" weight="2.5"/><edge source="1" target="2" type="mutual"/></edges>
</graph></gexf>"""
PAJEK = """% a remark
*Network two kinds
*Vertices 4
 1 "Ann Lee" 0.1 0.2 0.5 ic Red
 2 O'Neil
 3 "007"
 4 "alone"
*Arcs :1 "likes"
1 2 2.5 c Blue
*Edges
2 3
*Arcslist
3 1
*Partition clubs
*Vertices 4
1
"""
TREE = "((ant:1,bee:2)insects:0.5,cat:3)root;"
MARKET = (
    "%%MatrixMarket matrix coordinate real symmetric\n%a b c d e\n%\n%f\n\n3 3 2\n2 1 1.5\n3 2 2"
)


def arcs(graph, name="weight"):
    return {(a, b): value for a, b, value in graph.edges(data=name)}


def test_graphml_has_nested_graphs_padded_values_and_keys_without_names(read):
    graph = read(NESTED)
    assert dict(graph.nodes("colour")) == {"a": "blue", "b": "red", "b::c": "red", "b::d": "red"}
    assert [name for name, big in graph.nodes("big") if big is not None] == ["a"]
    assert arcs(graph) == {("a", "b"): 3, ("b::c", "b::d"): None}


def test_an_undirected_edge_among_directed_ones_goes_both_ways(read):
    graph = read(NESTED.replace('id="e"', 'directed="true"'))
    assert arcs(graph) == {("a", "b"): 2, ("b", "a"): 3} | dict.fromkeys(
        [("b::c", "b::d"), ("b::d", "b::c")]
    )


def test_gexf_keeps_labels_defaults_and_directions(read):
    graph = read(GEXF)
    assert dict(graph.nodes("club")) == {"Zoë": "red", "007": "none", "c": "none"}
    assert arcs(graph) == {("Zoë", "007"): 2.5, ("007", "c"): None, ("c", "007"): None}


def test_pajek_has_arcs_edges_and_lists_in_one_file(read):
    graph = read(PAJEK)
    assert list(graph) == ["Ann Lee", "O'Neil", "007", "alone"]
    assert arcs(graph) == {("Ann Lee", "O'Neil"): 2.5} | dict.fromkeys(
        [("O'Neil", "007"), ("007", "O'Neil"), ("007", "Ann Lee")]
    )


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ('*Vertices 3\n1 "a"\n2 "a"\n*Arcs\n*Edgeslist\n1 2 3\n', ["12", "13"]),
        ("*vertices 3\n*matrix\n0 1 0\n0 0 2.5\n0 0 0\n", ["12", "23"]),
        ("*Vertices 3 1\n*Matrix\n1 1\n", ["12", "13"]),
    ],
)
def test_pajek_nodes_go_by_number_without_labels_of_their_own(read, text, edges):
    assert [a + b for a, b in read(text).edges] == edges


@pytest.mark.parametrize("write", [nx.write_gexf, nx.write_pajek])
def test_what_networkx_writes_reads_back(tmp_path, write):
    club = nx.relabel_nodes(nx.karate_club_graph(), "member {}".format)
    write(club, tmp_path / "club")
    assert arcs(read_graph(tmp_path / "club")) == arcs(club)


@pytest.mark.parametrize(
    "text",
    [
        TREE,
        "[&R] (\n ('ant'[&rate=1,x=2]: 1e0 , bee:2)insects:.5,\n cat:3\n)root:0.1;\n",
        "#NEXUS\nbegin trees;\n translate\n 1 ant,\n 2 'bee';\n"
        " tree one [&p=1] = [&R] ((1:1,2:2)insects:0.5,cat:3)root;\nend;",
    ],
)
def test_a_newick_tree_has_branch_lengths(read, text):
    graph = read(text)
    assert list(graph) == ["root", "insects", "ant", "bee", "cat"]
    assert graph_dissimilarity(graph)[2].tolist() == [1.5, 1, 0, 3, 4.5]


def test_inner_nodes_with_supports_or_no_names_are_kept_apart(read):
    graph = read("(('O''Neil, J':1,node1:1)100:1,(c:1,7:1)100:1,(e:1,f:1):1);")
    assert list(graph)[:5] == ["node0", "node1_", "O'Neil, J", "node1", "node4"]
    assert len(graph) == 10 and nx.is_tree(graph)


def test_a_deep_tree_is_read(read):
    assert len(read("(" * 5000 + "a" + "".join(f",t{n})" for n in range(5000)) + ";")) == 10_001


def test_a_symmetric_matrix_has_both_directions(read):
    assert arcs(read(MARKET)) == {("1", "2"): 1.5, ("2", "3"): 2}
    both = {("1", "2"): 1.5, ("2", "1"): 1.5, ("2", "3"): 2, ("3", "2"): 2}
    assert arcs(read(MARKET, directed=True)) == both
    assert arcs(read(MARKET.replace("3 3 2", "3 3 3\n1 2 1.5"), directed=True)) == both
    assert len(read(MARKET.replace("symmetric", "general"), directed=True).edges) == 2
    assert arcs(read(MARKET.replace("symm", "skew-symm"), directed=True))["1", "2"] == -1.5


def test_konect_says_whether_a_graph_is_bipartite_or_directed(read):
    edges = "\n% 3 2 2\n1 1\n1 2\n2 2\n"
    graph = read("% bip unweighted" + edges)
    assert (len(graph), len(graph.edges), nx.is_bipartite(graph)) == (4, 3, True)
    assert read("% asym unweighted" + edges).is_directed()
    assert read("% sym unweighted" + edges, directed=True).has_edge("2", "1")


@pytest.mark.parametrize("time", [1082040961, 1082040961000, 20040415, 2004])
def test_times_are_not_weights(read, time):
    with pytest.warns(SymmfdWarning, match="looks like times"):
        assert set(arcs(read(f"1 2 {time}\n2 3 {time + 1}\n")).values()) == {None}
    assert arcs(read(f"source target weight\n1 2 {time}\n")) == {("1", "2"): time}


def test_one_word_above_the_edges_is_a_title(read):
    with pytest.warns(SymmfdWarning, match="'Friends' as a title"):
        assert list(read("Friends\nann bob\nbob cy\n")) == ["ann", "bob", "cy"]
    assert list(read("ann\nann bob\n")) == ["ann", "bob"]


def test_a_row_of_totals_is_no_node_and_an_accent_is_one_however_it_is_stored(read):
    with pytest.warns(SymmfdWarning, match=":4: this row sums up"):
        assert list(read("from,to,km\nZo\u00eb,b,1\nc,Zoe\u0308,2\nTotal,,3\n")) == [
            "Zoë",
            "b",
            "c",
        ]


@pytest.mark.parametrize(
    "text",
    [
        "from,to,Distance (km)\na,b,3\nb,c,4\nb,a,9\na,b,7\n",
        "town;other town;length_m\na;b;3,0\nb;c;4\n",
        "# from to distance\na b 3\nb c 4\n",
        "a b {'length': 3}\nb c {'length': 4}\n",
        "source,target,weight,dist\na,b,9,3\nb,c,9,4\n",
    ],
)
def test_a_column_named_as_a_length_is_one(read, text):
    assert graph_dissimilarity(read(text))[0].tolist() == [0, 3, 7]


def test_weights_taken_for_lengths_do_not_add_up_where_an_edge_repeats(read):
    graph = read("a b 3\na b 5\nb c 4\nc b 6\n")
    assert graph_dissimilarity(graph, "lengths")[0].tolist() == [0, 3, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MARKET.replace("3 3 2", "3 3 5"), "has 2 entries, .* promises 5"),
        (MARKET.replace("1.5", "1,5"), ":7: '2 1 1,5' is not an entry"),
        (MARKET + "x", ":8: '3 2 2x' is not an entry"),
        (MARKET.replace("2 1 ", "4 1 "), "outside the 3 by 3 matrix"),
        (MARKET.replace("2 1 ", "0 1 "), "outside the 3 by 3 matrix"),
        (PAJEK.replace("2 3", "2 9"), ":11: '9' is not the number of a vertex"),
        ("*Vertices 9999999999\n", "limit of 2,000,000 nodes"),
        (TREE[:20], "never closed"),
        (TREE.replace("bee", "ant"), "2 tips are called 'ant'"),
        (TREE.replace(":2", ":two"), "the branch length 'two'"),
        (NESTED.replace('<node id="b::d"/>', "<hyperedge/>"), "has hyperedges"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_a_bad_file_gets_its_place_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("seed_text", [NESTED, GEXF, PAJEK, TREE, MARKET], ids=lambda t: t[:12])
def test_a_damaged_file_raises_nothing_but_bad_input(read, seed_text):
    rng = random.Random(0)
    pieces = [*"[]()<>\"'#%&,;:*\t\n -", "", "1e999", "9" * 5000, "0"]
    sizes = set()
    for _ in range(200):
        text = seed_text
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 3, 20]) :]
        with warnings.catch_warnings(), suppress(InputError):
            warnings.simplefilter("ignore", SymmfdWarning)
            sizes.add(len(read(text)))
    assert sizes

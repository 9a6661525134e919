import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symmfd import InputError, SymmfdWarning, graph_dissimilarity
from symmfd._learn.embed import dissimilarity
from symmfd._learn.embed.dissimilarity import KINDS, edges_of, measure

CLUB = nx.karate_club_graph()


@st.composite
def graphs(draw):
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))()
    graph.add_nodes_from(range(draw(st.integers(1, 9))))
    nodes = st.sampled_from(list(graph))
    graph.add_weighted_edges_from(draw(st.lists(st.tuples(nodes, nodes, st.floats(0.01, 100)))))
    return graph


@pytest.mark.parametrize("kind", KINDS[:3])
@given(graph=graphs())
def test_any_graph_gives_a_finite_symmetric_matrix_that_follows_the_order_of_nodes(kind, graph):
    matrix = graph_dissimilarity(graph, kind)
    assert np.isfinite(matrix).all() and (matrix >= 0).all()
    assert (matrix == matrix.T).all() and not matrix.diagonal().any()
    backwards = type(graph)()
    backwards.add_nodes_from(reversed(list(graph)))
    backwards.add_edges_from(graph.edges(data=True))
    np.testing.assert_allclose(graph_dissimilarity(backwards, kind)[::-1, ::-1], matrix, atol=1e-6)


def test_hops_count_edges_whatever_their_weight_or_direction():
    expected = nx.floyd_warshall_numpy(CLUB, weight=None)
    one_way = nx.DiGraph()
    one_way.add_nodes_from(CLUB)
    one_way.add_edges_from(CLUB.edges(data=True))
    assert (graph_dissimilarity(one_way) == expected).all()


def test_unreachable_nodes_are_one_hop_beyond_the_farthest():
    graph = nx.path_graph(4)
    graph.add_node("lone")
    assert graph_dissimilarity(graph)[-1].tolist() == [4, 4, 4, 4, 0]


def test_neighbourhood_is_jaccards_distance():
    graph = nx.Graph(CLUB.edges)
    expected = [
        [1 - len({*graph[a]} & {*graph[b]}) / len({*graph[a], *graph[b]}) for a in graph]
        for b in graph
    ]
    np.testing.assert_allclose(graph_dissimilarity(graph, "neighbourhood"), expected, atol=1e-15)


def test_neighbourhood_tells_edges_in_from_edges_out():
    matrix = graph_dissimilarity(
        nx.DiGraph([("a", "hub"), ("b", "hub"), ("hub", "c")]), "neighbourhood"
    )
    assert (matrix[0, 2], matrix[0, 3]) == (0, 1)


@pytest.mark.parametrize("kind", KINDS[1:3])
def test_weights_count_but_their_unit_and_self_loops_do_not(kind):
    rescaled = CLUB.copy()
    for _, _, attributes in rescaled.edges(data=True):
        attributes["weight"] *= 1e-30
    rescaled.add_edge(0, 0, weight=5)
    matrix = graph_dissimilarity(CLUB, kind)
    np.testing.assert_allclose(graph_dissimilarity(rescaled, kind), matrix, atol=1e-6)
    assert np.abs(matrix - graph_dissimilarity(nx.create_empty_copy(CLUB), kind)).max() > 0.1
    unweighted = nx.from_numpy_array(nx.to_numpy_array(CLUB, weight=None))
    assert np.abs(matrix - graph_dissimilarity(unweighted, kind)).max() > 0.1


def test_a_lazy_walk_joins_neighbours_and_a_restless_one_joins_a_side():
    ring = nx.cycle_graph(12)
    lazy = graph_dissimilarity(ring, "diffusion")[0]
    restless = graph_dissimilarity(ring, "diffusion", lazy=False)[0]
    assert (np.diff(lazy[:6]) > 0).all()
    assert restless[2] < restless[1]


def test_the_sketch_of_a_large_graph_is_close_to_exact_diffusion(monkeypatch):
    exact = graph_dissimilarity(CLUB, "diffusion")
    monkeypatch.setattr(dissimilarity, "_MOST_NODES_FOR_EXACT_DIFFUSION", 10)
    np.testing.assert_allclose(graph_dissimilarity(CLUB, "diffusion"), exact, rtol=0.1, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_close_pairs_agree_with_the_matrix(kind):
    first, second = np.nonzero(np.isin(graph_dissimilarity(CLUB), [1, 2]))
    found = measure(edges_of(CLUB), kind).close(first, second)
    np.testing.assert_allclose(found, graph_dissimilarity(CLUB, kind)[first, second], atol=1e-6)


def test_negative_weights_are_ignored_with_a_warning():
    signed = nx.path_graph(4)
    signed.edges[0, 1]["weight"] = -2
    with pytest.warns(SymmfdWarning, match="negative"):
        matrix = graph_dissimilarity(signed, "diffusion")
    assert (matrix == graph_dissimilarity(nx.path_graph(4), "diffusion")).all()


@pytest.mark.parametrize(
    ("graph", "kind", "message"),
    [
        (CLUB, "neighborhood", "Did you mean 'neighbourhood'"),
        (nx.Graph(), "hops", "no nodes"),
        (np.eye(2), "hops", "give a NetworkX graph"),
        (nx.Graph([(0, 1, {"weight": "x"})]), "diffusion", "0 to 1 has weight 'x'"),
        (nx.empty_graph(25_001), "hops", "limited to 25,000"),
    ],
)
def test_bad_input_is_named(graph, kind, message):
    with pytest.raises(InputError, match=message):
        graph_dissimilarity(graph, kind)

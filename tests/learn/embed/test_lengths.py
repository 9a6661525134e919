import networkx as nx
import numpy as np
import pytest

from symmfd import InputError, SymmfdWarning, graph_dissimilarity
from symmfd._learn.embed import lengths
from symmfd._learn.embed.lengths import edge_lengths, warn_of_unused


def graph_of(name, *edges):
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(edges, weight=name)
    return graph


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_lengths_add_up_along_the_shortest_path(scale):
    graph, rng = nx.connected_watts_strogatz_graph(40, 4, 0.3, seed=0), np.random.default_rng(0)
    for _, _, data in graph.edges(data=True):
        data["length"] = scale * rng.integers(0, 9)
    expected = nx.floyd_warshall_numpy(nx.Graph(graph), weight="length")
    np.testing.assert_allclose(graph_dissimilarity(graph), expected, rtol=1e-12)


def test_near_pairs_have_their_shortest_distances(monkeypatch):
    monkeypatch.setattr(lengths, "_NUMBERS_AT_ONCE", 1)
    grid, rng = nx.grid_2d_graph(12, 12), np.random.default_rng(0)
    nx.set_edge_attributes(grid, {edge: rng.integers(4) ** 3 for edge in grid.edges}, "length")
    first, second = np.nonzero(np.isin(graph_dissimilarity(grid, "hops"), [1, 2]))
    expected = nx.floyd_warshall_numpy(grid, weight="length")[first, second]
    np.testing.assert_array_equal(edge_lengths(grid).close(first, second), expected)


def test_a_distance_for_every_pair_is_kept_though_a_detour_is_shorter():
    edges = (0, 1, 1), (1, 2, 1), (2, 0, 5)
    assert graph_dissimilarity(graph_of("distance", *edges))[0].tolist() == [0, 1, 5]
    assert graph_dissimilarity(graph_of("length", *edges))[0].tolist() == [0, 1, 2]


def test_parts_that_no_path_joins_lie_a_typical_edge_beyond_the_farthest():
    graph = graph_of("length", (0, 1, 0.01), (2, 3, 0.01))
    assert graph_dissimilarity(graph)[0].tolist() == [0, 0.01, 0.02, 0.02]


def test_weights_are_lengths_only_when_asked():
    graph = graph_of("weight", (0, 1, 2), (1, 0, 7), (1, 2, 3))
    assert graph_dissimilarity(graph)[0].tolist() == [0, 1, 2]
    assert graph_dissimilarity(graph, "lengths")[0].tolist() == [0, 2, 5]
    with pytest.warns(SymmfdWarning, match="hops does not use the edges' 'weight'. For lengths"):
        warn_of_unused(graph, "hops", "g")
    warn_of_unused(graph, "lengths", "g")


def test_an_edge_without_a_length_is_left_out_only_if_it_is_not_needed():
    with pytest.warns(SymmfdWarning, match="1 edges have no length, 0 to 2"):
        graph_dissimilarity(graph_of("length", (0, 1, 1), (1, 2, 1), (0, 2, np.nan)))
    for bad, message in [(np.nan, "have no length"), (-1, "0 or more"), ("far", "0 or more")]:
        with pytest.raises(InputError, match=message):
            graph_dissimilarity(graph_of("length", (0, 1, 1), (1, 2, bad)))

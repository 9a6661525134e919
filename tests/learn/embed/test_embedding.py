import tracemalloc

import networkx as nx
import numpy as np
import pytest
from scipy.stats import spearmanr

from symmfd import MDS, graph_dissimilarity
from symmfd._learn.embed import graphs as embedding
from symmfd._learn.embed.dissimilarity import KINDS
from symmfd._learn.embed.graphs import embed_graph


def test_a_small_graph_is_embedded_as_well_as_its_matrix_is():
    graph = nx.karate_club_graph()
    found = embed_graph("hyperboloid", graph, kind="diffusion", random_state=0)
    matrix = graph_dissimilarity(graph, "diffusion")
    model = MDS("hyperboloid", random_state=0).fit(matrix)
    assert found.stress == pytest.approx(model.stress_, rel=0.05)
    excess = found.manifold.pairwise(found.points) / found.scale - matrix
    assert found.stress == pytest.approx(np.linalg.norm(excess) / np.linalg.norm(matrix))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "lengths"])
@pytest.mark.parametrize("most_in_a_matrix", [0, 1000])
@pytest.mark.parametrize(
    "graph",
    [nx.empty_graph(1), nx.empty_graph(3), nx.DiGraph([(0, 0), (0, 1), (2, 3)])],
    ids=["one node", "no edges", "two parts"],
)
def test_the_barest_graphs_get_finite_points(monkeypatch, graph, most_in_a_matrix, kind):
    monkeypatch.setattr(embedding, "_MOST_NODES_IN_A_MATRIX", most_in_a_matrix)
    found = embed_graph("hyperboloid", graph, kind=kind, random_state=0)
    assert found.points.shape == (len(graph), 2)
    assert np.isfinite(found.points).all() and 0 <= found.stress < 1


@pytest.mark.slow
def test_a_large_graph_keeps_its_shape_in_much_less_memory_than_its_matrix():
    grid = nx.grid_2d_graph(80, 120)
    tracemalloc.start()
    try:
        points = embed_graph(None, grid, random_state=0).points
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(grid) ** 2 / 3
    hops = [x + y for x, y in grid]
    assert spearmanr(hops, np.linalg.norm(points - points[0], axis=1)).statistic > 0.97

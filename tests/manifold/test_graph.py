"""`method="graph"`, held against graphs that SciPy builds and searches."""

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import symmfd
from symmfd import InputError, Manifold, Status

GRAPH = {"method": "graph"}


def cloud(count, dim=2, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, dim))


def flat(dim=2, **keys):
    return Manifold({"x": dim}, metric=4, **keys)


def by_scipy(nodes):
    gaps = 2 * cdist(nodes, nodes)
    is_near = gaps <= np.sort(gaps, axis=1)[:, [15]]
    return shortest_path(gaps * is_near, directed=False)


def test_the_nodes_are_the_points_of_the_call():
    X = cloud(150)
    expected = by_scipy(X)
    np.testing.assert_allclose(flat().pairwise(X, **GRAPH), expected, rtol=1e-10)
    tall = flat().pairwise(X[7:], X[:7], **GRAPH)
    np.testing.assert_allclose(tall, expected[7:, :7], rtol=1e-10)
    each = flat().distance(X[:75], X[75:], **GRAPH)
    np.testing.assert_allclose(each, np.diag(expected, 75), rtol=1e-10)
    assert flat().distance(X[:0], X[:0], **GRAPH).shape == (0,)


def test_queries_are_joined_to_the_waypoints_and_not_to_each_other():
    nodes, queries = cloud(150), cloud(6, seed=1)
    gaps = 2 * cdist(queries, nodes)
    gaps[gaps > np.sort(gaps, axis=1)[:, [14]]] = np.inf
    to_nodes = (gaps[:, :, None] + by_scipy(nodes)).min(axis=1)
    expected = (to_nodes[:, None] + gaps).min(axis=2) * (1 - np.eye(6))
    np.testing.assert_allclose(flat(waypoints=nodes).pairwise(queries, **GRAPH), expected, 1e-10)


@pytest.mark.parametrize("k", [1, 4, 60])
@pytest.mark.parametrize("has_waypoints", [False, True])
def test_every_call_gives_the_same_number(k, has_waypoints):
    X = np.vstack([cloud(55), cloud(5)])
    queries = np.vstack([cloud(90, seed=1), X[:9]])
    space = flat(waypoints=cloud(30)) if has_waypoints else flat()
    matrix = space.pairwise(queries, X, **GRAPH)
    np.testing.assert_array_equal(space.distance(queries[:, None], X, **GRAPH), matrix)
    lengths, rows = space.nearest(X, queries, k, **GRAPH)
    np.testing.assert_array_equal(rows, np.argsort(matrix, axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(lengths, np.sort(matrix, axis=1)[:, :k])
    close = space.within(X, queries, lengths[0, -1], **GRAPH)
    assert close.nnz == (matrix <= lengths[0, -1]).sum()
    np.testing.assert_array_equal(close.toarray(), matrix * (matrix <= lengths[0, -1]))


def test_clusters_far_apart_are_joined_by_short_links():
    X = np.vstack([cloud(40, 3, seed) + 50 * cloud(1, 3, seed) for seed in range(20)])
    ratios = (flat(3).pairwise(X, **GRAPH) + 1e-9) / (2 * cdist(X, X) + 1e-9)
    assert ratios.min() >= 1 - 1e-12 and np.median(ratios) < 1.1 and ratios.max() < 2


@pytest.mark.parametrize("name", ["torus", "plane_with_hole", "klein_bottle"])
def test_a_length_is_that_of_its_path_and_a_little_above_the_distance(name, reference):
    space = reference(name)[0] if "hole" in name else symmfd.load(name)
    X = space.sample(400, random_state=0)
    found = space.geodesic(X[:200], X[200:], **GRAPH)
    ratios = found.length[:8] / space.distance(X[:8], X[200:208], rtol=1e-6)
    assert ratios.min() > 1 - 1e-5 and ratios.mean() < 1.1
    assert (found.status == Status.UNSEARCHED).all()
    path = found.path(np.linspace(0, 1, 1001))[:8]
    steps, metric = np.diff(path, axis=1), space.metric(path[:, 1:])
    speeds = np.sqrt(np.einsum("nti,ntij,ntj->nt", steps, metric, steps))
    np.testing.assert_allclose(speeds.sum(axis=1), found.length[:8], rtol=3e-3)
    assert space.distance(path[:, -1], X[200:208], rtol=1e-3).max() < 1e-6


def test_a_link_goes_round_an_obstacle(reference):
    space, a, b = reference("plane_with_hole")[0], [-2, 0.1], [2, 0]
    found = space.geodesic(a, b, **GRAPH)
    assert found.length == pytest.approx(space.distance(a, b, rtol=1e-6), rel=2e-4)
    assert np.linalg.norm(found.path(0.5)) == pytest.approx(1, abs=0.01)


def test_the_gradient_is_that_of_the_length():
    nodes = cloud(60)
    space = Manifold(["x", "y"], ["x", "y", "x^2 + y^2"], waypoints=nodes)
    a, b, steps = np.array([-0.8, 0.3]), np.array([0.7, -0.2]), 1e-5 * np.eye(2)
    slopes = space.distance(a, b + steps, **GRAPH) - space.distance(a, b - steps, **GRAPH)
    found = space.geodesic(a, b, **GRAPH)
    np.testing.assert_allclose(found.gradient[1], slopes / 2e-5, rtol=1e-4)
    with pytest.raises(InputError, match="no gradient in the parameters"):
        symmfd.load("torus").geodesic(a, b, **GRAPH).parameter_gradient  # noqa: B018


def test_it_serves_arrays_past_the_solvers_dimension():
    space = Manifold({"x": 80}, metric="1 + sum(x^2)")
    a, b = np.zeros(80), np.full(80, 80**-0.5)
    assert space.distance(a, b, **GRAPH) == pytest.approx((2**0.5 + np.arcsinh(1)) / 2)


def test_a_few_queries_get_the_neighbours_that_they_get_among_many():
    torus = symmfd.load("torus")
    X, queries = torus.sample(300, 0), torus.sample(200, 1)
    few, many = (torus.nearest(X, own, 5, method="graph") for own in (queries[:2], queries))
    np.testing.assert_array_equal(few, np.array(many)[:, :2])

import sys

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.neighbors import BallTree

import symmfd
from symmfd._manifold import lower_bounds, metric_tree
from symmfd._manifold.measure import Measure

OURS = {
    *(f"symmfd._manifold.{name}" for name in ("nearest", "lower_bounds", "metric_tree", "measure")),
    *(f"symmfd._learn.cluster.{name}" for name in ("clusters", "hamerly", "hartigan", "coresets")),
}
# Between them: a k-d tree of chords, a product of chords, a metric tree, and pivots.
SPACES = [
    ("sphere", {}, 3000),
    ("euclidean", {"dim": 40}, 1500),
    ("hyperboloid", {}, 3000),
    ("poincare_ball", {"dim": 12}, 1500),
    ("flat_torus", {"dim": 3}, 3000),
    ("projective_plane", {}, 1000),
    ("torus", {}, 40),
    ("beta_family", {}, 68),
]


def assert_agrees_with_the_matrix(manifold, X, queries, k):
    matrix = manifold.pairwise(queries, X)
    distances, indices = manifold.nearest(X, queries, k)
    assert np.array_equal(indices, np.argsort(matrix, axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(distances, np.sort(matrix, axis=1)[:, :k], rtol=2e-8)
    radius = 1.0001 * np.median(distances[:, -1])
    close = manifold.within(X, queries, radius).tocoo()
    assert sorted(zip(close.row, close.col, strict=True)) == [
        *map(tuple, np.argwhere(matrix <= radius))
    ]
    np.testing.assert_allclose(close.data, matrix[close.row, close.col], rtol=2e-8)


@pytest.mark.parametrize(("name", "parameters", "count"), SPACES)
@pytest.mark.slow_cases("beta_family-parameters7-68")
def test_the_neighbours_are_those_of_the_whole_matrix(name, parameters, count):
    manifold = symmfd.load(name, **parameters)
    points = np.random.default_rng(0).uniform(
        *manifold._domain.box, (count + count // 4, manifold.dim)
    )
    X, queries = points[:count], points[count:][:100]
    assert_agrees_with_the_matrix(manifold, X, queries, 4)
    assert_agrees_with_the_matrix(manifold, X, np.vstack([queries[:2], X[:1]]), 3)
    assert_agrees_with_the_matrix(manifold, X[:20], queries[:60:3], 20)


@pytest.mark.parametrize("name", ["euclidean", "hyperboloid"])
@pytest.mark.parametrize("dim", [2, 12])
def test_of_equal_points_the_first_come_first(name, dim):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7, dim))[rng.integers(7, size=2500)]
    assert_agrees_with_the_matrix(symmfd.load(name, dim=dim), X, X[:50], 3)


@pytest.mark.parametrize("dim", [2, 30])
def test_tight_clusters_far_apart_keep_their_order(dim):
    rng = np.random.default_rng(0)
    X = 1e-4 * rng.normal(size=(700, dim)) + 1e6 * rng.normal(size=(3, dim))[np.arange(700) % 3]
    assert_agrees_with_the_matrix(symmfd.load("euclidean", dim=dim), X[60:], X[:60], 3)


def test_points_far_out_in_hyperbolic_space_are_found():
    rng = np.random.default_rng(0)
    angles, radii = rng.uniform(0, 2 * np.pi, 4000), np.sinh(rng.uniform(0, 14, 4000))
    X = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    assert_agrees_with_the_matrix(symmfd.load("hyperboloid"), X[80:], X[:80], 700)


@pytest.mark.parametrize(
    "keys",
    [
        {"embedding": ["x"], "gluings": [["x + 4"]]},
        {"metric": 1, "gluings": [["-x"]]},
        {"embedding": ["cos(x)", "sin(x)"], "gluings": [["x + 2*pi"]]},
        {"embedding": ["x"], "distance": "abs(b_x - a_x - 3*floor((b_x - a_x)/3 + 1/2))"},
    ],
)
def test_a_chord_bounds_nothing_where_far_images_are_joined(keys):
    line, X = symmfd.Manifold(["x"], **keys), np.random.default_rng(0).uniform(-5, 5, (320, 1))
    assert_agrees_with_the_matrix(line, X[20:], X[:20], 3)


def test_default_integers_of_32_bits_do_no_harm(monkeypatch):
    """As on Windows before NumPy 2. 50,000 squared is past their range."""

    def narrowed(function):
        def call(*arguments, **options):
            made = function(*arguments, **options)
            is_default = not options.get("dtype") and not any(a is np.int64 for a in arguments)
            is_ours = sys._getframe(1).f_globals["__name__"] in OURS
            return made.astype(np.int32) if is_ours and is_default and made.dtype == int else made

        return call

    sphere, torus = symmfd.load("sphere"), symmfd.load("torus")
    X = sphere.sample(25_000, 0).repeat(2, axis=0)

    def results():
        close, few = sphere.within(X, X[:9000], 0.03), X[:60:2]
        clusters = symmfd.KMeans(sphere, 3, algorithm="lloyd", random_state=0).fit(X[:3000])
        found = torus.nearest(few, few, 2)[1], torus.pairwise(few[:4])
        return close.indices, sphere.nearest(X, X[:9000], 40)[1], clusters.labels_, *found

    expected = results()
    for name in "arange", "indices", "full", "repeat", "cumsum":
        monkeypatch.setattr(np, name, narrowed(getattr(np, name)))
    assert all(map(np.array_equal, results(), expected))


@pytest.mark.slow
def test_a_pivot_that_fails_for_some_points_loses_none_of_them(monkeypatch):
    sure = lower_bounds._sure
    monkeypatch.setattr(
        lower_bounds,
        "_sure",
        lambda *given: np.where(np.arange(len(given[0].length)) % 17 == 3, np.nan, sure(*given)),
    )
    manifold = symmfd.load("beta_family")
    assert_agrees_with_the_matrix(manifold, manifold.sample(60, 0), manifold.sample(20, 1), 2)


def test_places_cluster_as_by_scikit_learns_haversine():
    sphere = symmfd.load("sphere")
    X = sphere.sample(20_000, 0)
    X[:50], X[50:99, 0] = X[100:150], np.pi / 2
    close = sphere.within(X, X, 0.03)
    assert close.nnz == BallTree(X, metric="haversine").query_radius(X, 0.03, count_only=True).sum()
    ours = DBSCAN(0.03, metric="precomputed").fit_predict(close)
    assert np.array_equal(ours, DBSCAN(0.03, metric="haversine").fit_predict(X))
    assert ours.max() > 100


def test_a_radius_may_be_zero_or_infinite_and_a_table_empty():
    circle, X = symmfd.load("circle"), np.array([[0.0], [1.0], [0.0]])
    assert circle.within(X, [0.0], 0).indices.tolist() == [0, 2]
    assert circle.within(X, X, np.inf).nnz == 9
    assert circle.within(X[:0], X, 1).shape == (3, 0) and circle.within(X, X[:0], 1).shape == (0, 3)
    with pytest.raises(symmfd.InputError, match="radius = -1"):
        circle.within(X, X, -1)


@pytest.mark.parametrize(
    ("name", "count", "share"),
    [
        ("helicoid", 400, 0.02),
        ("beta_family", 200, 0.15),
        ("hyperboloid", 40_000, 0.08),
        ("hypersphere(dim=60)", 1000, 0.01),
    ],
)
@pytest.mark.slow_cases("hypersphere(dim=60)-1000-0.01", "beta_family-200-0.15")
def test_a_small_share_of_the_pairs_is_measured(name, count, share, monkeypatch):
    sizes = []

    def count_calls(owner, attribute, size):
        function = getattr(owner, attribute)

        def counted(*arguments, **options):
            sizes.append(size(*arguments))
            return function(*arguments, **options)

        monkeypatch.setattr(owner, attribute, counted)

    count_calls(Measure, "lengths", lambda _, pairs: len(pairs))
    count_calls(lower_bounds, "_sure", lambda solved, _: len(solved.length))
    count_calls(metric_tree, "_matrix", lambda _, a, b: len(a) * len(b) * (len(a) <= len(b)))
    manifold, asked = symmfd.load(name), min(count, 2000)
    manifold.nearest(manifold.sample(count, 0), manifold.sample(asked, 1), 3)
    assert 0 < sum(sizes) < share * count * asked

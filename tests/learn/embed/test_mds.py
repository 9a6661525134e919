import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.datasets import load_iris
from sklearn.manifold import smacof
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import symmfd
from symmfd import MDS, InputError, KNeighborsClassifier, graph_dissimilarity

TREE = graph_dissimilarity(nx.balanced_tree(3, 3))


def stress(model, matrix):
    excess = model.manifold_.pairwise(model.embedding_) / model.scale_ - matrix
    return np.linalg.norm(excess) / np.linalg.norm(matrix)


def distances(name, n_points, **parameters):
    manifold = symmfd.load(name, **parameters)
    return manifold, manifold.pairwise(manifold.sample(n_points, random_state=0))


@pytest.mark.usefixtures("array_api")
@parametrize_with_checks([MDS(random_state=0), MDS("hyperboloid", max_iter=10, random_state=0)])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name",
    [
        "euclidean",
        "hyperboloid",
        "poincare_ball",
        "half_plane",
        "sphere",
        "circle",
        "flat_torus",
        "cylinder",
    ],
)
def test_a_manifolds_own_distances_are_recovered_in_any_unit_and_new_points_fit_in(name):
    manifold, matrix = distances(name, 70)
    matrix *= 1000
    model = MDS(manifold, random_state=0).fit(matrix[:60, :60])
    assert stress(model, matrix[:60, :60]) < 1e-4
    assert model.scale_ == pytest.approx(1 if name == "euclidean" else 1e-3, rel=1e-3)
    new = manifold.pairwise(model.transform(matrix[60:, :60]), model.embedding_) / model.scale_
    np.testing.assert_allclose(new, matrix[60:, :60], atol=1e-3 * matrix.max())


def test_a_surface_with_no_closed_form_fits_its_own_distances_far_better_than_a_plane():
    manifold, matrix = distances("helicoid", 25)
    model = MDS(manifold, random_state=0).fit(matrix)
    assert model.stress_ == pytest.approx(stress(model, matrix), abs=1e-5)
    assert model.stress_ < MDS().fit(matrix).stress_ / 10


def test_points_stay_in_a_bounded_domain():
    square = symmfd.Manifold(
        coordinates=["x", "y"],
        metric=1,
        domain={"x": [0, 1], "y": [5, 6]},
        distance="hypot(a_x - b_x, a_y - b_y)",
    )
    model = MDS(square, random_state=0).fit(TREE[1:, 1:])
    assert square.contains(model.embedding_).all()
    assert square.contains(model.transform(10 * TREE[:1, 1:])).all()
    assert model.stress_ < 1.05 * MDS().fit(TREE[1:, 1:]).stress_


def test_a_tree_fits_the_hyperbolic_plane_and_its_points_stay_where_floats_work():
    model = MDS("hyperboloid", max_iter=1000, random_state=0).fit(TREE)
    assert model.stress_ == pytest.approx(stress(model, TREE), rel=1e-6)
    assert model.stress_ < MDS().fit(TREE).stress_ / 5
    assert np.abs(model.embedding_).max() < 1e7


@pytest.mark.parametrize("matrix", [TREE, squareform(pdist(load_iris().data))])
def test_flat_stress_is_no_worse_than_scikit_learns(matrix):
    theirs = smacof(matrix, n_init=1, random_state=0)[0]
    ours = MDS(random_state=0).fit(matrix)
    assert ours.scale_ == 1
    assert ours.stress_ == pytest.approx(stress(ours, matrix))
    assert ours.stress_ <= np.linalg.norm(cdist(theirs, theirs) - matrix) / np.linalg.norm(matrix)


@pytest.mark.parametrize("name", ["euclidean", "hyperboloid"])
@pytest.mark.parametrize("n_landmarks", [None, 15])
def test_missing_dissimilarities_are_filled_in_by_the_geometry(name, n_landmarks):
    manifold, matrix = distances(name, 120)
    partial = np.where(np.random.default_rng(0).random(matrix.shape) < 0.7, np.nan, matrix)
    model = MDS(manifold, n_landmarks=n_landmarks, random_state=0).fit(partial)
    assert stress(model, matrix) < 1e-3


def test_landmarks_lose_little():
    matrix = graph_dissimilarity(nx.barabasi_albert_graph(300, 2, seed=0))
    model = MDS(n_landmarks=60, random_state=0).fit(matrix)
    assert len(model.landmarks_) == 60
    assert stress(model, matrix) < 1.1 * MDS(random_state=0).fit(matrix).stress_
    assert (model.transform(matrix) == model.embedding_).all()


def test_a_new_point_needs_only_a_few_known_dissimilarities():
    _, matrix = distances("euclidean", 41)
    model = MDS(random_state=0).fit(matrix[1:, 1:])
    row = np.where(np.arange(40) < 6, matrix[:1, 1:], np.nan)
    np.testing.assert_allclose(
        cdist(model.transform(row), model.embedding_), matrix[:1, 1:], atol=1e-5
    )
    with pytest.raises(InputError, match=r"X\[0\] is all NaN"):
        model.transform(row * np.nan)


@pytest.mark.parametrize("name", [None, "hyperboloid", "sphere"])
@pytest.mark.parametrize(
    "points", [[0], [0, 0, 0], [0, 1], [0, 0, 1, 1, 3], [0, 1e-150], [0, 1e150]], ids=str
)
def test_one_point_duplicates_and_extreme_units_are_embedded(name, points):
    matrix = np.abs(np.subtract.outer(points, points))
    model = MDS(name, random_state=0).fit(matrix)
    found = model.manifold_.pairwise(model.embedding_) / model.scale_
    np.testing.assert_allclose(found, matrix, atol=1e-3 * matrix.max())


def test_twins_that_differ_only_from_each_other_are_parted():
    model = MDS(random_state=0).fit(graph_dissimilarity(nx.star_graph(8)))
    assert pdist(model.embedding_).min() > 0.5


@pytest.mark.parametrize(
    ("name", "n_points"), [(None, 1200), ("hyperboloid", 800), ("helicoid", 20)]
)
@pytest.mark.slow_cases("hyperboloid-800")
def test_the_result_does_not_depend_on_the_number_of_threads(name, n_points):
    matrix = squareform(pdist(np.random.default_rng(0).normal(size=(n_points, 3))))
    one, many = (
        MDS(name, max_iter=5, random_state=0, n_jobs=n).fit_transform(matrix) for n in (1, 3)
    )
    assert (one == many).all()


def test_the_dimension_is_set_where_it_is_free():
    assert MDS("hyperboloid", 4, max_iter=2).fit_transform(TREE).shape == (len(TREE), 4)
    assert MDS(symmfd.load("euclidean", dim=3)).fit_transform(TREE).shape == (len(TREE), 3)
    with pytest.raises(InputError, match="sphere always has 2"):
        MDS("sphere", 3).fit(TREE)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((3, 2)), "square matrix"),
        ([[0, -1], [-1, 0]], r"X\[0, 1\] = -1"),
        ([[0, np.inf], [np.inf, 0]], "write NaN"),
        ([[0, 1], [2, 0]], "symmetric"),
        ([[1, 0.5], [0.5, 1]], "similarities"),
        ([[0, 1, np.nan], [1, 0, np.nan], [np.nan] * 3], "joins row 0 to row 2"),
    ],
)
def test_a_matrix_that_is_not_of_dissimilarities_is_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        MDS().fit(matrix)


def test_a_grid_search_cuts_the_matrix_both_ways():
    graph = nx.karate_club_graph()
    clubs = [club for _, club in graph.nodes("club")]
    pipeline = make_pipeline(MDS(random_state=0), KNeighborsClassifier(n_neighbors=3))
    search = GridSearchCV(pipeline, {"mds__n_components": [1, 2]}, cv=3, error_score="raise")
    assert search.fit(graph_dissimilarity(graph), clubs).best_score_ > 0.85


@pytest.mark.parametrize(("name", "most"), [("football", 0.25), ("polbooks", 0.20)])
@pytest.mark.slow
def test_the_hyperbolic_plane_holds_the_classes_of_real_networks(public_data, name, most):
    graph = symmfd.read_graph(public_data / f"{name}.gml")
    points = MDS("hyperboloid", random_state=0).fit_transform(graph_dissimilarity(graph))
    labels = [label for _, label in graph.nodes("value")]
    splits = ShuffleSplit(20, test_size=0.3, random_state=0)
    scores = cross_val_score(KNeighborsClassifier("hyperboloid"), points, labels, cv=splits)
    assert 1 - scores.mean() <= most

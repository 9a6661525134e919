import pickle
from unittest.mock import patch

import numpy as np
import pytest
from sklearn import neighbors

import symmfd
from symmfd import InputError, KNeighborsClassifier, KNeighborsRegressor
from symmfd._manifold import lower_bounds


@pytest.mark.parametrize("name", ["euclidean", "hyperboloid", "helicoid"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_agrees_with_scikit_learn_given_the_matrix_of_distances(name, weights):
    rng, manifold = np.random.default_rng(0), symmfd.load(name)
    X, y = rng.normal(size=(50, 2)), rng.choice(list("abc"), 50)
    queries = np.vstack([rng.normal(size=(20, 2)), X[:3]])
    ours = KNeighborsClassifier(manifold, 4, weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsClassifier(4, weights=weights, metric="precomputed")
    theirs.fit(manifold.pairwise(X), y)
    D = manifold.pairwise(queries, X)
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(D), atol=1e-7)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(D))
    np.testing.assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])


def test_a_point_is_not_its_own_neighbour_even_among_duplicates():
    model = KNeighborsClassifier(n_neighbors=2).fit(np.ones((6, 2)), [0, 1] * 3)
    distances, indices = model.kneighbors()
    assert (distances == 0).all()
    assert (indices != np.arange(6)[:, None]).all()


def test_one_class_is_always_predicted():
    model = KNeighborsClassifier(n_neighbors=1).fit([[0], [1]], ["a", "a"])
    assert model.predict([[9]]).tolist() == ["a"]


def test_more_neighbours_than_points_are_refused():
    with pytest.raises(InputError, match="only 2 training points"):
        KNeighborsClassifier().fit([[0], [1]], [0, 1]).predict([[0]])


def test_changing_the_training_array_later_changes_nothing():
    X = np.array([[0.0], [1.0]])
    model = KNeighborsClassifier(n_neighbors=1).fit(X, [0, 1])
    X[:] = X[::-1]
    assert model.predict([[0]]).tolist() == [0]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("shape", [(80,), (80, 1), (80, 3)])
def test_regression_agrees_with_scikit_learns_haversine(weights, shape):
    sphere, y = symmfd.load("sphere"), np.random.default_rng(0).normal(size=shape)
    X = sphere.sample(80, 0)
    queries = np.vstack([sphere.sample(30, 1), X[:3]])
    ours = KNeighborsRegressor(sphere, 4, weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsRegressor(4, weights=weights, metric="haversine").fit(X, y)
    assert ours.predict(queries).shape == (len(queries), *shape[1:])
    np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries))
    graphs = (model.kneighbors_graph(mode="distance").toarray() for model in (ours, theirs))
    np.testing.assert_allclose(*graphs)


def test_the_index_is_built_once_for_each_fit_and_is_not_pickled():
    manifold = symmfd.load("beta_family")
    X, y = manifold.sample(40, 0), np.arange(40.0)
    model = KNeighborsRegressor(manifold, 1).fit(X, y)
    with patch.object(lower_bounds, "_far_apart", wraps=lower_bounds._far_apart) as build:
        assert model.predict(X[:20]).tolist() + model.predict(X[20:]).tolist() == y.tolist()
        assert build.call_count == 1
    assert b"Index" not in pickle.dumps(model)
    assert model.fit(X[::-1], y).predict(X[:1]) == 39


def test_a_missing_target_is_refused_by_row():
    with pytest.raises(InputError, match=r"y\[1\] is missing"):
        KNeighborsRegressor().fit([[0], [1]], [0, None])

import numpy as np
import pytest
from sklearn import neighbors

import symmfd
from symmfd import InputError, KNeighborsClassifier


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

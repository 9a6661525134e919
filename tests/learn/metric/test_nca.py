import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import symmfd
from symmfd import NCA
from symmfd._learn.distances import Distances
from symmfd._learn.metric.families import LinearMaps
from symmfd._learn.metric.soft_neighbours import soft_neighbours
from symmfd._learn.metric.supervision import Supervision

MATRIX = np.array([[1.2, 0.3], [-0.1, 0.8]])


@pytest.mark.usefixtures("array_api")
@parametrize_with_checks([NCA(tol=1e-2, random_state=0)])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["codes", "numbers"])
@pytest.mark.parametrize(("n", "slack"), [(30, 1e-9), (900, 0.01)])
def test_the_loss_is_that_over_all_pairs_and_has_its_gradient(kind, n, slack):
    manifold, rng = symmfd.load("hyperboloid"), np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    noisy = X[:, 0] + rng.normal(size=n)
    told = Supervision(**{kind: (noisy > 0).astype(int) if kind == "codes" else noisy[:, None]})
    loss = soft_neighbours(
        LinearMaps(manifold, X, np.eye(2), Distances(n_jobs=1)), MATRIX, told, 0.0, 0
    )

    logits = -(manifold.pairwise(X @ MATRIX.T) ** 2) / loss.temperature
    chances = softmax(logits - np.diag([np.inf] * n), axis=1)
    if kind == "codes":
        own = np.sum(chances * (told.codes == told.codes[:, None]), axis=1)
        expected = -np.log((own + 0.01) / 1.01).sum()
    else:
        expected = n / 2 * np.log(np.mean((chances @ noisy - noisy) ** 2) + 1e-3)
    evaluate = loss.objective()
    assert evaluate(MATRIX)[0] == pytest.approx(expected, abs=n * slack)
    differences = approx_fprime(MATRIX.ravel(), lambda L: evaluate(L.reshape(2, 2))[0], 1e-7)
    np.testing.assert_allclose(evaluate(MATRIX)[1].ravel(), differences, atol=1e-3)


def test_whole_numbers_are_classes_unless_there_are_many_or_it_is_told():
    X = np.random.default_rng(0).normal(size=(40, 2))
    few, many = np.round(X[:, 0]), np.round(100 * X[:, 0])

    def fitted(y, target):
        return NCA(target=target, tol=1e-2, random_state=0).fit(X, y).components_

    np.testing.assert_array_equal(fitted(few, "auto"), fitted(few, "classes"))
    np.testing.assert_array_equal(fitted(many, "auto"), fitted(many, "continuous"))
    assert not np.allclose(fitted(few, "auto"), fitted(few, "continuous"))

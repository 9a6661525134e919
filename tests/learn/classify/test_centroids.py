import numpy as np
from scipy.stats import norm
from sklearn import neighbors
from sklearn.datasets import load_wine

from symmfd import NearestCentroid


def test_flat_space_gives_scikit_learns_centroids():
    X, y = load_wine(return_X_y=True)
    ours, theirs = NearestCentroid().fit(X, y), neighbors.NearestCentroid().fit(X, y)
    np.testing.assert_allclose(ours.centroids_, theirs.centroids_, rtol=1e-7)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_class_may_surround_a_pole():
    ring = np.column_stack([np.full(6, 1.2), np.arange(6) * np.pi / 3])
    X, y = np.vstack([ring, [[0.5, 3.1], [0.5, -3.1]]]), ["pole"] * 6 + ["seam"] * 2
    model = NearestCentroid("sphere").fit(X, y)
    np.testing.assert_allclose(model.manifold_.embed(model.centroids_[0]), [0, 0, 1], atol=1e-7)
    assert model.predict(X).tolist() == y


def test_shares_are_those_of_equal_normal_distributions():
    model = NearestCentroid().fit([[-2], [2], [3], [7]], list("aabb"))
    densities = norm.pdf(1.5, [0, 5], 2)
    np.testing.assert_allclose(model.predict_proba([[1.5]])[0], densities / densities.sum())
    assert NearestCentroid().fit([[0], [1]], [0, 1]).predict_proba([[0.4]]).tolist() == [[1, 0]]

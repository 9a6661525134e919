"""The estimators on covariances, directions, shares and places."""

import numpy as np
import pytest
from scipy.linalg import eigh, expm, logm
from scipy.spatial.distance import pdist
from sklearn.neighbors import NearestNeighbors

import symmfd
from symmfd import InputError, KMeans, KNeighborsClassifier, NearestCentroid, TangentSpace

y = np.arange(30) % 2
SIGNALS = np.random.default_rng(0).normal(size=(30, 3, 40)) * (
    1 + 2 * y[:, None, None] * np.eye(3, 1)
)
MATRICES = SIGNALS @ SIGNALS.transpose(0, 2, 1) / 40


def whitened_logarithms(matrices, centre):
    values, vectors = eigh(centre)
    whiten = vectors / np.sqrt(values) @ vectors.T
    return np.array([logm(whiten @ matrix @ whiten) for matrix in matrices])


def karcher_mean(matrices):
    mean = matrices.mean(axis=0)
    for _ in range(12):
        values, vectors = eigh(mean)
        root = vectors * np.sqrt(values) @ vectors.T
        mean = root @ expm(whitened_logarithms(matrices, mean).mean(axis=0)) @ root
    return mean


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier("spd"), NearestCentroid("spd"), KMeans("spd", 2)]
)
def test_a_stack_of_matrices_sets_their_size_and_its_model_can_be_saved(model, tmp_path):
    symmfd.save_model(model.fit(MATRICES, y), tmp_path / "model")
    assert model.manifold_.parameters["n"] == 3
    assert symmfd.load_model(tmp_path / "model").predict(MATRICES).tolist() in (
        y.tolist(),
        (1 - y).tolist(),
    )
    with pytest.raises(InputError, match=r"X\[4\].*not positive definite"):
        model.predict(MATRICES * np.where(np.arange(30) == 4, -1, 1)[:, None, None])


def test_tangent_vectors_of_covariances_are_their_whitened_logarithms_turned():
    model = TangentSpace("spd")
    vectors = model.fit_transform(MATRICES[:10])
    expected = whitened_logarithms(MATRICES[:10], karcher_mean(MATRICES[:10])).reshape(10, 9)
    np.testing.assert_allclose(pdist(vectors), pdist(expected), rtol=1e-6)
    np.testing.assert_allclose(model.inverse_transform(vectors), MATRICES[:10], atol=1e-9)


@pytest.mark.parametrize("name", ["hypersphere", "simplex"])
@pytest.mark.slow_cases("hypersphere")
def test_directions_and_shares_have_the_neighbours_of_their_cosines(name):
    directions = np.abs(np.random.default_rng(0).normal(size=(700, 40)))
    directions[::3, :5] = 0
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    X, scale = (directions, 1) if name == "hypersphere" else (directions**2, 2)
    model = KNeighborsClassifier(name, ambient=True).fit(X[60:], np.zeros(640))
    gaps, rows = NearestNeighbors(metric="cosine").fit(directions[60:]).kneighbors(directions[:60])
    distances, indices = model.kneighbors(X[:60])
    assert np.array_equal(indices, rows)
    np.testing.assert_allclose(distances, scale * np.arccos(1 - gaps), rtol=1e-7)


def test_covariances_of_muscles_are_told_apart_better_than_in_flat_space(public_data):
    data = np.load(public_data / "emg_covariances.npz")
    own = data["recording"] == data["recording"][0]
    upper, gestures, held = data["upper"][own], data["gesture"][own], data["fold"][own] == 0
    matrices, (i, j) = np.empty((len(upper), 8, 8)), np.triu_indices(8)
    matrices[:, i, j] = matrices[:, j, i] = upper
    curved, flat = (
        NearestCentroid(name).fit(X[~held], gestures[~held]).score(X[held], gestures[held])
        for name, X in (("spd", matrices), (None, upper))
    )
    assert curved > flat

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import symmfd
from symmfd import TangentSpace


@pytest.mark.parametrize("centre", [[1, 2, -2], [-1, 0, 0], [0, 1e-9, 1], [0, 0, -1]])
def test_a_sphere_is_flattened_by_the_azimuthal_equidistant_projection(centre):
    centre = np.array(centre) / np.linalg.norm(centre)
    half = np.random.default_rng(0).normal(0, 0.4, (15, 3))
    tangents = np.vstack([half, -half]) @ (np.eye(3) - np.outer(centre, centre))
    angles = np.linalg.norm(tangents, axis=1, keepdims=True)
    X = np.cos(angles) * centre + np.sin(angles) * tangents / angles
    model = TangentSpace("sphere", ambient=True)
    vectors = model.fit_transform(X)
    np.testing.assert_allclose(pdist(vectors), pdist(tangents), atol=1e-7)
    np.testing.assert_allclose(model.inverse_transform(vectors), X, atol=1e-7)


@pytest.mark.parametrize("name", ["helicoid", "spd2"])
def test_vectors_are_centred_and_as_long_as_their_paths(name):
    manifold = symmfd.load(name)
    X = manifold.sample(20, 0)
    model = TangentSpace(manifold).fit(X)
    vectors = model.transform(X)
    np.testing.assert_allclose(vectors.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), manifold.distance(model.mean_, X))
    np.testing.assert_allclose(model.inverse_transform(vectors), X, atol=1e-6)


def test_points_come_back_in_the_order_of_the_frames_columns():
    frame = pd.DataFrame([[1.0, 0.2], [2.0, 0.3], [1.5, -0.4]], columns=["lon", "lat"])
    model = TangentSpace("sphere").set_output(transform="pandas")
    vectors = model.fit_transform(frame)
    assert list(vectors) == ["tangentspace0", "tangentspace1"]
    np.testing.assert_allclose(model.inverse_transform(vectors), frame, atol=1e-8)

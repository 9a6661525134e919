import pickle

import numpy as np
import pytest

import symmfd


@pytest.mark.parametrize(
    "names",
    [
        ("hyperboloid", "sphere", "euclidean"),
        ("half_plane", "circle"),
        ("normal_family",),
        ("hypersphere", "projective_plane"),
    ],
    ids=" * ".join,
)
def test_squared_distances_add_with_the_squared_weights(names):
    factors, weights = list(map(symmfd.load, names)), [2.0, 0.3, 5.0][: len(names)]
    ends = [factor.sample(10, random_state=0).reshape(2, 5, -1) for factor in factors]
    squares = [(w * m.distance(*x)) ** 2 for w, m, x in zip(weights, factors, ends, strict=True)]
    whole = pickle.loads(pickle.dumps(symmfd.product(*names, weights=weights)))
    np.testing.assert_allclose(whole.distance(*np.concatenate(ends, axis=2)), sum(squares) ** 0.5)
    assert whole.parameters["weights"].tolist() == weights


def test_a_weight_sets_its_factors_curvature_and_leaves_ambient_points_alone():
    whole = symmfd.product("sphere", "hyperboloid", weights=[2, 0.5])
    point = [0.1, 0.2, 0.3, 0.4]
    assert whole.curvature(point) == pytest.approx(2 / 2**2 - 2 / 0.5**2)
    np.testing.assert_allclose(whole.embed(point)[:3], symmfd.load("sphere").embed(point[:2]))


def test_a_factor_may_have_weights_of_its_own():
    whole = symmfd.product(symmfd.product("circle", "circle", weights=[3, 4]), "circle")
    assert whole.with_parameters(weights=[1, 12]).distance([0] * 3, [1] * 3) == pytest.approx(13)


@pytest.mark.parametrize("weights", [[1], [1, 0], [1, -2], [1, np.nan], "heavy"])
def test_weights_must_be_positive_and_one_for_each_factor(weights):
    with pytest.raises(symmfd.InputError, match="above 0 for each of the 2"):
        symmfd.product("circle", "circle", weights=weights)


def test_a_factor_may_have_an_empty_part_in_its_embedding():
    torus = symmfd.product("hypersphere(dim=1)", "hypersphere(dim=1)", weights=[3, 4])
    assert torus.distance([0, 0], [1, 1]) == pytest.approx(5)
    np.testing.assert_allclose(torus.metric([0.3, 2]), np.diag([9, 16]), atol=1e-12)


def test_a_family_of_distributions_is_a_factor_beside_one_with_arrays():
    poisson = symmfd.Manifold(
        ["rate"],
        density="rate^k*exp(-rate)/factorial(k)",
        support={"k": {"integers": [0, "inf"]}},
        domain={"rate": [0, "inf"]},
    )
    both = poisson * symmfd.load("rotation")
    assert both.distance([1, 0, 0, 0], [9, 0, 0, 3]) == pytest.approx(5)

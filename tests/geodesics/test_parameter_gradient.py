import numpy as np
import pytest

import symmfd
from symmfd import Manifold

PLANE = {"coordinates": ["x", "y"]}
RNG = np.random.default_rng(0)
LAYERS = {"W1": RNG.normal(size=(12, 3)), "W2": RNG.normal(size=(5, 12)) / 3, "c": [0.2] * 12}

CASES = {
    "a declared formula": (lambda: symmfd.load("sphere", radius=2.5), [[0.1, 0.2]], [[1, 2.5]]),
    "a derived formula": (
        lambda: Manifold(**PLANE, metric="k^2/y^2", domain={"y": [0, "inf"]}, parameters={"k": 2}),
        [[0, 1]],
        [[3, 0.5]],
    ),
    "a parameter at zero": (
        lambda: Manifold(**PLANE, metric="exp(k*x)", parameters={"k": 0.0}),
        [[0, 1]],
        [[1.5, 0.5]],
    ),
    "a searched surface": (lambda: symmfd.load("torus"), [[0, 0], [1, 2]], [[2.5, 1], [5.5, 5]]),
    "near a pole": (lambda: symmfd.load("ellipsoid"), [[1.3, 0.2]], [[1.35, 3.2]]),
    "a period": (
        lambda: Manifold(**PLANE, metric="2 + sin(y)", periodic={"x": "p"}, parameters={"p": 3}),
        [[0.2, 0]],
        [[8.7, 1]],
    ),
    "a gluing": (
        lambda: Manifold(
            **PLANE, metric="h^2", gluings=[["x + p", "-y"]], parameters={"p": 3, "h": 2}
        ),
        [[0.2, 0.3]],
        [[8.7, -0.4]],
    ),
    "weights on solved factors": (
        lambda: symmfd.product("helicoid", "circle", "euclidean", weights=[1.5, 2, 0.5]),
        [[0, 0, 1, 0, 0], [0, 0, 1, 1, 1]],
        [[1, 2, 6, 1, 2], [1, 2, 1, 1, 1]],
    ),
    "weights on formulas, some at rest": (
        lambda: symmfd.product("hyperboloid", "circle", "euclidean", weights=[1.5, 2, 0.5]),
        [[0, 0, 1, 0, 0], [1, 2, 1, 1, 1], [0, 0, 1, 1, 1]],
        [[1, 2, 6, 1, 2], [1, 2, 3, 0, 1], [1, 2, 1, 1, 1]],
    ),
    "a plane of a surface of rotation": (
        lambda: Manifold(
            coordinates={"x": 3}, embedding=["x", "k*dot(x, x)"], parameters={"k": 0.7}
        ),
        [[1, 0, 0.3]],
        [[-0.5, 1, 0.2]],
    ),
    "round a hole that moves": (
        lambda: Manifold(
            **PLANE,
            metric="1 + k*x^2",
            constraints=["(x - c)^2 + y^2 > r^2"],
            parameters={"r": 1.0, "c": 0.1, "k": 0.2},
        ),
        [[-2, 0.1], [-1.2, -0.3]],
        [[2, 0.3], [1.5, 0.1]],
    ),
    "along a bound that moves": (
        lambda: Manifold(
            **PLANE, metric="k/y^2", domain={"y": [0, "top"]}, parameters={"top": 1.5, "k": 1.0}
        ),
        [[-3, 1]],
        [[3, 0.7]],
    ),
    "across a crease that moves": (
        lambda: Manifold(
            **PLANE, metric="Piecewise((1, y < h), (n, True))", parameters={"h": 1.0, "n": 0.25}
        ),
        [[0, 0]],
        [[2, 2]],
    ),
    "a decoder": (
        lambda: Manifold(
            coordinates={"z": 3}, embedding="W2 @ tanh(W1 @ z + c)", parameters=LAYERS
        ),
        [[0.1, -0.3, 0.2], [0, 0, 0]],
        [[0.5, 0.1, -0.2], [0.3, 0.4, 0.1]],
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow_cases("a gluing", "near a pole")
def test_gradients_agree_with_finite_differences(case):
    make, a, b = CASES[case]
    manifold, rng = make(), np.random.default_rng(1)
    found = manifold.geodesic(a, b)
    # A path along a boundary is solved less finely, so its differences need a longer step.
    step = 3e-2 if "hole" in case or "bound" in case else 1e-3
    assert found.parameter_gradient
    for name, gradient in found.parameter_gradient.items():
        value = np.asarray(manifold.parameters[name], dtype=float)
        assert gradient.shape == (len(a), *value.shape)
        direction = rng.uniform(0.5, 1, value.shape)
        far, near, back, behind = (
            manifold.with_parameters(**{name: value + k * step * direction}).distance(
                a, b, rtol=1e-10
            )
            for k in (2, 1, -1, -2)
        )
        expected = (8 * (near - back) - (far - behind)) / (12 * step)
        along = (gradient * direction).reshape(len(a), -1).sum(axis=1)
        np.testing.assert_allclose(along, expected, rtol=1e-5, atol=1e-6, err_msg=name)


def test_the_way_round_a_disc_grows_by_the_angle_of_contact():
    hole = Manifold(**PLANE, metric=1, constraints=["x^2 + y^2 > r^2"], parameters={"r": 1.0})
    turn = np.pi - 0.2
    found = hole.geodesic([2, 0], [3 * np.cos(turn), 3 * np.sin(turn)]).parameter_gradient["r"]
    assert found == pytest.approx(turn - np.arccos(1 / 2) - np.arccos(1 / 3), rel=1e-5)


def test_gradients_have_the_batchs_shape_and_sizes_have_none():
    flat = symmfd.load("flat_torus", dim=2, period=4)
    found = flat.geodesic(np.zeros((2, 3, 2)), [3.5, 0]).parameter_gradient
    assert list(found) == ["period"]
    np.testing.assert_allclose(found["period"], np.ones((2, 3)))
    assert flat.geodesic([1, 1], [1, 1]).parameter_gradient["period"] == 0
    assert flat.geodesic(np.empty((0, 2)), [1, 1]).parameter_gradient["period"].shape == (0,)


def test_a_pair_with_no_path_has_no_gradient():
    apart = Manifold(**PLANE, metric="k", constraints=["x^2 > 1"], parameters={"k": 4.0})
    found = apart.geodesic([2, 0], [[-2, 0], [3, 0]], errors="nan").parameter_gradient["k"]
    np.testing.assert_allclose(found, [np.nan, 0.25])


def test_the_other_methods_give_it_too():
    torus, ends = symmfd.load("torus"), ([0, 0], [1, 1])
    found = torus.geodesic(*ends, method="bvp", rtol=1e-6).parameter_gradient
    assert found == pytest.approx(torus.geodesic(*ends).parameter_gradient, rel=1e-5)

from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import symmfd
from symmfd import Manifold, testing
from symmfd._definition.catalogue import builtins

load = cache(symmfd.load)
catalogue = pytest.mark.parametrize("name", builtins())
numbers = st.integers(-3000, 3000).map(lambda n: n / 1000)
ENTRIES = dict(zip("pqrs", [1, 0, 0, 1], strict=True))


def is_dear(name):
    """Whether the general solver takes long, and is not what the manifold is used with."""
    return bool(builtins()[name].keys.keys() & {"exp", "gluings"})


@catalogue
@pytest.mark.slow_except(
    "cylinder", "helicoid", "hyperboloid", "normal_family", "poincare_ball", "sphere", "torus"
)
def test_every_built_in_has_every_property(name):
    testing.check_manifold(load(name), max_examples=2 if is_dear(name) else 6)


@settings(max_examples=10)
@given(testing.surfaces())
@pytest.mark.slow
def test_random_surfaces_have_every_property(surface):
    a, b, c = surface.sample(24, 0).reshape(3, 8, 2)
    testing.check_zero_diagonal(surface, a)
    testing.check_symmetry(surface, a, b)
    testing.check_triangle_inequality(surface, a, b, c)
    testing.check_exp_undoes_log(surface, a, b)
    testing.check_transport_keeps_lengths(surface, a, b, c)
    testing.check_mean_is_midpoint(surface, a[0], b[0])


@pytest.mark.filterwarnings("ignore::symmfd.SymmfdWarning")
@pytest.mark.slow
def test_the_checks_catch_a_wrong_closed_form():
    with pytest.raises(AssertionError, match="by the closed form"):
        testing.check_manifold(Manifold(["x"], metric=4, distance="abs(a_x - b_x)"))


@catalogue
@pytest.mark.parametrize("method", ["auto", "spectral"])
@pytest.mark.slow
def test_points_1e_12_apart_keep_their_digits(name, method):
    manifold = load(name)
    a = manifold.sample(4, 0)
    b = a + 1e-12 * np.random.default_rng(0).normal(size=a.shape)
    expected = np.sqrt(np.einsum("ni,nij,nj->n", b - a, manifold.metric(a), b - a))
    assert manifold.distance(a, b, method=method) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    "name", [name for name, d in builtins().items() if "distance" in d.keys and not is_dear(name)]
)
@pytest.mark.slow_except("hyperboloid", "normal_family", "poincare_ball")
def test_each_solver_agrees_with_each_closed_form(name):
    manifold = load(name)
    a, b = manifold.sample(6, 0).reshape(2, 3, -1)
    exact = manifold.distance(a, b, method="closed_form")
    for method, rtol in ("spectral", 1e-8), ("bvp", 1e-8), ("sampling", 2e-2):
        assert manifold.distance(a, b, method=method, random_state=0) == pytest.approx(
            exact, rel=rtol
        )


@given(arrays(float, (2, 2), elements=numbers), arrays(float, (2, 2), elements=numbers))
def test_flat_space_under_a_linear_map_has_straight_paths(matrix, ends):
    assume(abs(np.linalg.det(matrix)) > 0.05)
    parameters = dict(zip(ENTRIES, matrix.ravel(), strict=True))
    flat = Manifold(["x", "y"], ["p*x + q*y", "r*x + s*y"], parameters=parameters)
    expected = np.linalg.norm(matrix @ (ends[1] - ends[0]))
    for method in "auto", "spectral":
        assert flat.distance(*ends, method=method) == pytest.approx(expected, rel=1e-10)


@given(arrays(float, (2, 3), elements=numbers))
def test_the_solver_finds_the_hyperboloids_arccosh(ends):
    heights = np.sqrt(1 + (ends**2).sum(axis=1))
    found = load("hyperboloid", dim=3).distance(*ends, method="spectral")
    assert np.cosh(found) == pytest.approx(heights.prod() - ends[0] @ ends[1], rel=1e-7)


@given(arrays(float, (2, 2), elements=numbers), st.integers(-50, 50))
def test_the_solver_unrolls_a_cylinder_whatever_the_period_given(ends, turns):
    step = ends[1] - ends[0]
    expected = np.hypot(np.angle(np.exp(1j * step[0])), step[1])
    moved = ends[1] + [2 * np.pi * turns, 0]
    assert load("cylinder").distance(ends[0], moved, method="spectral") == pytest.approx(
        expected, abs=1e-10
    )


@settings(max_examples=10)
@given(st.integers(-6, 6), st.integers(-6, 6), numbers, st.integers(-6, 6))
@pytest.mark.slow
def test_a_change_of_coordinates_or_units_keeps_distances(
    reference, sweep, first, second, shear, unit
):
    a, b, truth = (column[: 15 * sweep] for column in reference("sinusoid")[1:])
    matrix = np.array([[1, 3 * shear], [0, 1]]) * 10.0 ** np.array([first, second])
    changed = Manifold(
        ["u", "v"],
        ["c*x", "c*y", "c*(sin(x) + sin(y))"],
        parameters={"c": 10.0**unit, **dict(zip(ENTRIES, matrix.ravel(), strict=True))},
        definitions={"x": "p*u + q*v", "y": "r*u + s*v"},
    )
    ends = np.array([a, b]) @ np.linalg.inv(matrix).T
    assert changed.distance(*ends) == pytest.approx(truth * 10.0**unit, rel=2e-8)


def test_a_curved_change_of_coordinates_keeps_distances(reference):
    _, a, b, truth = reference("sinusoid")
    warped = Manifold(["u", "v"], ["sinh(u)", "v + sin(u)", "sin(sinh(u)) + sin(v + sin(u))"])
    ends = [np.c_[np.arcsinh(x), y - np.sin(np.arcsinh(x))] for x, y in (a.T, b.T)]
    assert warped.distance(*ends) == pytest.approx(truth, rel=2e-8)


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("sphere", [0.3, 1], [-0.3, 1 + np.pi]),
        ("sphere", [0, 0], [0, np.pi]),
        ("sphere", [1, 0], [1, np.pi]),
        ("ellipsoid", [0, 0], [0, np.pi]),
        ("circle", [0], [np.pi]),
        ("torus", [0, 0], [np.pi, np.pi]),
        ("torus", [0, 0], [np.pi, 0]),
        ("monge_patch", [-2, 0], [2, 0]),
    ],
)
@pytest.mark.slow_cases("ellipsoid-a3-b3")
def test_antipodes_and_other_ties_have_every_property(name, a, b):
    manifold = load(name)
    testing.check_symmetry(manifold, a, b)
    testing.check_closed_form(manifold, a, b)
    testing.check_exp_undoes_log(manifold, a, b)
    testing.check_transport_keeps_lengths(manifold, a, b, np.ones(manifold.dim))
    testing.check_mean_is_midpoint(manifold, a, b)

"""Distances on manifolds that hold data, against lengths that share no code with the solver."""

import numpy as np
import pytest
from matplotlib import cbook
from scipy.interpolate import RectBivariateSpline
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize

import symmfd
from symmfd import Manifold, Status

TIMES = np.linspace(0, 1, 20_001)


def polyline_length(images):
    return np.linalg.norm(np.diff(images, axis=-2), axis=-1).sum(axis=-1)


@pytest.mark.parametrize("dim", [2, 6])
@pytest.mark.slow
def test_a_network_that_only_bends_flat_space_has_flat_distances(dim):
    """Turning a chart's image into 50 dimensions changes no length."""
    generator = np.random.default_rng(dim)
    U, V = generator.normal(size=(40, dim)), generator.normal(size=(dim, 40)) / 25
    Q = np.linalg.qr(generator.normal(size=(50, dim)))[0]
    manifold = Manifold(
        {"z": dim}, "Q @ (2*z + V @ tanh(U @ z))", parameters={"U": U, "V": V, "Q": Q}
    )
    a, b = generator.uniform(-2, 2, (2, 12, dim))
    first, second = (2 * z + np.tanh(z @ U.T) @ V.T for z in (a, b))
    found = manifold.geodesic(a, b, rtol=1e-7)
    assert found.ok.all()
    np.testing.assert_allclose(found.length, np.linalg.norm(first - second, axis=1), rtol=1e-7)
    assert manifold.distance(a[3], b[3], rtol=1e-7) == pytest.approx(found.length[3], rel=1e-12)


@pytest.mark.slow
def test_one_steep_unit_among_many_is_not_stepped_over():
    U, V = np.full((40, 1), 0.01), np.full((1, 40), 0.01)
    U[7], V[0, 7] = 3000, 1
    curve = Manifold({"z": 1}, ["z", "V @ tanh(U @ z)"], parameters={"U": U, "V": V})
    z = np.sinh(np.linspace(*np.arcsinh([-41.3e4, 57.9e4]), 200_001))[:, None] / 1e4
    expected = polyline_length(np.hstack([z, np.tanh(z @ U.T) @ V.T]))
    assert curve.distance(z[0], z[-1]) == pytest.approx(expected, rel=1e-7)


def test_a_relu_network_gives_a_real_path_and_owns_up_to_its_error():
    generator = np.random.default_rng(1)
    U, c, V = (
        generator.normal(size=(12, 5)),
        generator.normal(size=12),
        generator.normal(size=(5, 12)) / 8,
    )
    manifold = Manifold({"z": 5}, "2*z + V @ relu(U @ z + c)", parameters={"U": U, "c": c, "V": V})
    a, b = generator.normal(size=(2, 3, 5))

    def image(z):
        return 2 * z + (z @ U.T + c).clip(0) @ V.T

    found, exact = manifold.geodesic(a, b), np.linalg.norm(image(a) - image(b), axis=1)
    assert (found.status == Status.IMPRECISE).all()
    assert (exact <= found.length * (1 + 1e-4)).all()
    assert (found.length - found.error <= exact).all() and (found.error < 3e-3 * exact).all()
    np.testing.assert_allclose(polyline_length(image(found.path(TIMES))), found.length, rtol=1e-4)


@pytest.mark.slow
def test_a_smooth_surface_on_a_fine_grid_has_its_formulas_distances():
    x, y = np.linspace(0, 6, 301), np.linspace(0, 4, 161)
    heights = np.sin(x)[:, None] * np.cos(1.3 * y)
    terrain = symmfd.load("terrain", heights=heights, spacing=[x[1], y[1]])
    formula = Manifold(
        ["x", "y"], ["x", "y", "sin(x)*cos(1.3*y)"], domain={"x": [0, 6], "y": [0, 4]}
    )
    a, b = np.random.default_rng(0).uniform(0, [6, 4], (2, 20, 2))
    np.testing.assert_allclose(terrain.distance(a, b), formula.distance(a, b), rtol=1e-6)


def test_no_local_minimum_beats_the_route_over_a_rugged_grid():
    generator = np.random.default_rng(0)
    heights = 3 * gaussian_filter(generator.normal(size=(90, 80)), 1.5)
    spline = RectBivariateSpline(range(90), range(80), heights)
    a, b = np.array([[3.0, 0.0], [84.0, 71.0]])
    found = symmfd.load("terrain", heights=heights).geodesic(a, b, rtol=1e-5)
    plan = found.path(TIMES)
    assert found.ok
    assert polyline_length(np.c_[plan, spline.ev(*plan.T)]) == pytest.approx(found.length, rel=1e-5)

    t, across = np.linspace(0, 1, 400), np.array([-71, 81]) / np.hypot(71, 81)

    waves = np.arange(1, 81)[:, None]
    bows = np.sin(np.pi * waves * t) / waves

    def length(amplitudes):
        plan = a + np.outer(t, b - a) + np.outer(amplitudes @ bows, across)
        steps = np.diff(np.c_[plan, spline.ev(*plan.T)], axis=0)
        sizes = np.linalg.norm(steps, axis=1, keepdims=True)
        rise = across[0] * spline.ev(*plan.T, dx=1) + across[1] * spline.ev(*plan.T, dy=1)
        turns = -np.diff(steps / sizes, axis=0)
        return sizes.sum(), bows[:, 1:-1] @ (turns[:, :2] @ across + turns[:, 2] * rise[1:-1])

    starts = 3 * generator.normal(size=(12, 80)) * (waves.T < 4)
    rivals = [minimize(length, start, jac=True, method="L-BFGS-B").fun for start in starts]
    assert np.ptp(rivals) > 1e-3 * found.length
    assert found.length < min(rivals) * (1 + 1e-4)


def test_a_route_goes_round_a_wall_that_no_march_along_the_chord_can():
    heights = 0.2 * gaussian_filter(np.random.default_rng(0).normal(size=(70, 70)), 1)
    heights[34:37, :52] += 40
    found = symmfd.load("terrain", heights=heights).geodesic([30, 40], [40, 40], rtol=1e-4)
    assert found.length < 35


@pytest.mark.slow
def test_a_joint_slides_on_a_crease_beside_an_array():
    """Snell's law, where the solver borrows two kernels that each read arrays of their own."""
    metric = "interpolate(H, x + 3, y + 3) * Piecewise((1, y < 1), (1/4, True))"
    manifold = Manifold(["x", "y"], metric=metric, parameters={"H": np.ones((9, 9))})
    assert manifold.distance([0, 0], [2, 2]) == pytest.approx(2.018821638)


@pytest.mark.slow
def test_long_routes_over_real_terrain_are_the_same_from_either_end():
    """Some have a rival that is longer by a few parts in a million."""
    heights = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"]
    terrain = symmfd.load("terrain", heights=heights, spacing=[92.6, 74.5])
    a, b = np.random.default_rng(0).uniform(0, [343 * 92.6, 402 * 74.5], (2, 60, 2))[:, :16]
    forth, back = (terrain.geodesic(*ends, rtol=1e-6) for ends in ((a, b), (b, a)))
    assert (np.abs(forth.length - back.length) <= forth.error + back.error).all()


@pytest.mark.parametrize(
    "layer", ["abs(h)", "Piecewise((h, h < -1 or h > 1), (h^3, h > 0 and h < 1), (h, True))"]
)
@pytest.mark.slow
def test_other_creases_of_a_layer_give_a_real_path_no_longer_than_the_chord(layer):
    rng, ends = np.random.default_rng(0), np.array([[-1, -1], [1, 0.7]])
    weights = {"W": rng.normal(size=(40, 2)), "c": rng.normal(size=40)}
    space = Manifold(
        {"z": 2}, ["z", f"{layer}/4"], parameters=weights, definitions={"h": "W @ z + c"}
    )
    found = space.geodesic(*ends, rtol=1e-2)
    path, chord = (
        np.linalg.norm(np.diff(space.embed(line), axis=0), axis=1).sum()
        for line in (found.path(np.linspace(0, 1, 20_001)), np.linspace(*ends, 20_001))
    )
    assert found.ok and abs(found.length - path) <= found.error
    assert found.length - found.error <= chord

"""Aiming by development in curved charts, against the formulas of the spaces that they name."""

import itertools

import numpy as np
import pytest

from symmfd import Manifold
from symmfd._geodesics.ivp.development import developed
from symmfd._geodesics.restarts.flat_torus import FlatTorus

A, B = np.random.default_rng(0).uniform(-0.6, 0.6, (2, 30, 2))
WAVY = {"x": "u + 0.4*sin(2*v)", "y": "v"}


def unwarped(points):
    return np.c_[points[:, 0] + 0.4 * np.sin(2 * points[:, 1]), points[:, 1]]


@pytest.mark.parametrize(
    ("curvature", "height", "signs"),
    [
        (0, "0", [1, 1, 1]),
        (1, "sqrt(4 - x^2 - y^2)", [1, 1, 1]),
        (-1, "sqrt(4 + x^2 + y^2)", [1, 1, -1]),
    ],
)
def test_a_developed_chord_gives_the_velocity_of_the_geodesic(curvature, height, signs):
    manifold = Manifold(
        ["u", "v"], ["x", "y", height], ambient_metric=np.diag(signs).tolist(), definitions=WAVY
    )
    a, b = (np.c_[p, np.sqrt(4 - curvature * (p**2).sum(axis=1))] for p in map(unwarped, (A, B)))
    half_chord = np.sqrt((a - b) ** 2 @ signs) / 4
    expected = 4 * {0: np.abs, 1: np.arcsin, -1: np.arcsinh}[curvature](half_chord)
    velocities = developed(manifold._space, A, B - A, curvature / 4, 1e-10)
    assert manifold._space.speed(A, velocities) == pytest.approx(expected, rel=1e-7)
    assert manifold.exp(A, velocities) == pytest.approx(B, abs=1e-7)


def test_a_flat_torus_in_a_wavy_chart_gives_its_nearest_image():
    skew, periods = np.array([[1, 0], [3.3, 0.5]]), np.diag([1, np.pi])
    slope = "0.8*cos(2*v) + 3.3"
    metric = [["1", slope], [slope, f"({slope})^2 + 0.25"]]
    torus = Manifold(["u", "v"], metric=metric, periodic={"u": 1, "v": "pi"})
    steps, is_sure = FlatTorus.of(torus._space, periods).nearest(A, 3 * B - A)
    turns = np.array(list(itertools.product(range(-40, 41), range(-3, 4)))) @ periods
    images = (unwarped(3 * B) - unwarped(A))[:, None] + turns
    found = np.linalg.norm((unwarped(A + steps) - unwarped(A)) @ skew, axis=1)
    assert is_sure.all()
    assert found == pytest.approx(np.linalg.norm(images @ skew, axis=2).min(axis=1))


def test_a_cone_is_flat_but_no_torus():
    cone = Manifold(
        ["r", "t"],
        metric=[["1", "0"], ["0", "r^2/4"]],
        domain={"r": [0, "oo"]},
        periodic={"t": "2*pi"},
    )
    assert FlatTorus.of(cone._space, np.array([[0, 2 * np.pi]])) is None

"""exp and transport with no formula: narrow features, boundaries, seams, and both back ends."""

import numpy as np
import pytest

import symmfd
from symmfd import InputError, Manifold

XY = ["x", "y"]


def test_a_geodesic_does_not_step_over_a_narrow_bump():
    curve = Manifold(["x"], ["x", "exp(-x^2)"])
    assert curve.exp([-60.288], [111.20076]) == pytest.approx([50.351], abs=1e-5)


def test_a_geodesic_crosses_a_narrow_step_in_a_flat_space():
    flat = Manifold(XY, ["x + tanh((x - 0.3)/0.001)", "y + x"])
    a, v = np.array([-1.051, -0.591]), np.array([5, -1])
    expected = flat.embed(a) + flat.jacobian(a) @ v
    assert flat.embed(flat.exp(a, v)) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("layer", ["abs(y - 1) < 0.001", "(y - 1)^2 < 0.001^2"])
def test_a_geodesic_is_slowed_by_a_thin_layer(layer):
    glass = Manifold(XY, metric=f"Piecewise((9, {layer}), (1, True))")
    assert glass.exp([0, 0], [0, 3]) == pytest.approx([0, 3 - 2 * 0.002], abs=1e-8)


def test_a_geodesic_stops_at_a_thin_obstacle_and_may_end_on_a_bound():
    keys = {"constraints": "((x - 0.3)/0.001)^2 + y^2 > 1", "domain": {"y": [-3, 2]}}
    plane = Manifold(XY, metric=1, **keys)
    with pytest.raises(InputError, match="leaves the domain"):
        plane.exp([-2, 0], [5, 0.1])
    assert plane.exp([-2, 0], [[1, 2], [0.2, -3]]) == pytest.approx(np.array([[-1, 2], [-1.8, -3]]))
    assert plane.exp([-2, 2], [5, 0]) == pytest.approx([3, 2])


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_transport_in_flat_space_is_the_identity_in_cartesian_terms(backend):
    wavy = ["x + 0.3*sin(y)", "y + 0.3*sin(z)", "z + 0.3*sin(x)"]
    flat, (a, b, w) = Manifold([*XY, "z"], wavy, backend=backend), np.eye(3) * 2 - 0.5
    assert flat.jacobian(b) @ flat.transport(a, b, w) == pytest.approx(flat.jacobian(a) @ w)


def test_transport_on_a_surface_agrees_with_the_flow():
    surface = symmfd.load("helicoid")
    bounded = symmfd.Manifold._of(surface._definition.replace(constraints="u < 99"), "auto")
    a, b, w = surface.sample(30, 0).reshape(3, 10, 2)
    assert surface.transport(a, b, w) == pytest.approx(bounded.transport(a, b, w), abs=1e-6)


def test_the_maps_pass_through_the_seam_of_a_mobius_band():
    band = Manifold(XY, metric=1, domain={"y": [-1, 1]}, gluings=[["x + 6", "-y"]])
    a, b = [5.5, 0.5], [0.5, -0.25]
    assert band.log(a, b) == pytest.approx([1, -0.25])
    assert band.distance(band.exp(a, [1, -0.25]), b) == pytest.approx(0, abs=1e-9)
    assert band.transport(a, b, [0.3, 1]) == pytest.approx([0.3, -1])
    assert band.distance(band.mean([a, b]), [6, 0.375]) == pytest.approx(0, abs=1e-7)


def test_the_maps_agree_at_the_pole_of_the_projective_plane():
    plane, a, b = symmfd.load("projective_plane"), [np.pi / 2, 0], [-1.2, 1]
    there = plane.log(a, b)
    assert plane.distance(plane.exp(a, there), b) == pytest.approx(0, abs=1e-7)
    assert plane.transport(a, b, there) == pytest.approx(-plane.log(b, a), abs=1e-6)

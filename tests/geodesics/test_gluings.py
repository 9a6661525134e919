"""Glued spaces against the minimum over their images, written out by hand."""

import itertools
import pickle

import numpy as np
import pytest

import symmfd
from symmfd import DefinitionError, Manifold

TURNS = np.arange(-12, 13)[:, None]


def random(count, scale, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (2, count, len(scale))) * scale


def klein_distance(a, b, length, height):
    along = b[:, 0] + length * TURNS - a[:, 0]
    across = b[:, 1] * (-1.0) ** TURNS - a[:, 1]
    if height:
        across = (across + height / 2) % height - height / 2
    return np.hypot(along, across).min(axis=0)


def band(**keys):
    return Manifold(["u", "v"], **{"metric": 1, "gluings": [["u + 3", "-v"]]} | keys)


@pytest.mark.parametrize("method", ["auto", "spectral"])
@pytest.mark.parametrize(
    ("keys", "width", "height"),
    [
        ({}, 20, 0),
        ({"domain": {"u": [0, 3], "v": [-1, 1]}}, 1, 0),
        ({"periodic": {"v": 7}}, 20, 7),
        ({"gluings": [["u + 3", "-v"], ["u", "v + 0.5"]]}, 20, 0.5),
    ],
)
def test_flat_bands_and_bottles_match_the_least_over_their_images(keys, width, height, method):
    a, b = random(200, [15, width])
    found = band(**keys).distance(a, b, method=method)
    assert found == pytest.approx(klein_distance(a, b, 3, height), rel=1e-10)


def test_a_flat_bottle_in_wavy_coordinates_needs_no_closed_form():
    wavy = Manifold(
        ["u", "v"],
        ["u + 0.3*sin(2*pi*u/3)*cos(v)", "v + 0.5*sin(v)"],
        gluings=[["u + 3", "-v"], ["u", "v + 2*pi"]],
    )
    a, b = random(40, [6, 9])
    expected = klein_distance(wavy.embed(a), wavy.embed(b), 3, 2 * np.pi)
    assert wavy.distance(a, b) == pytest.approx(expected, rel=1e-7)


def test_gluings_that_are_long_and_sheared_find_the_nearest_image():
    torus = band(gluings=[["u + 41.3", "v + 8"], ["u + 36.2", "v + 7"]])
    a, b = random(100, [3, 3])
    basis = np.array([[1, -1], [-7, 8]]) @ [[41.3, 8], [36.2, 7]]
    lattice = np.array(list(itertools.product(range(-9, 10), range(-99, 100)))) @ basis
    expected = np.linalg.norm(b - a + lattice[:, None], axis=2).min(axis=0)
    assert torus.distance(a, b) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("method", ["auto", "spectral"])
def test_the_projective_plane_measures_the_angle_between_axes(method):
    a, b = random(60, [np.pi / 2, 9])
    cosines = np.einsum("ni,ni->n", *symmfd.load("sphere").embed([a, b]))
    found = symmfd.load("projective_plane").distance(a, b, method=method)
    assert found == pytest.approx(np.arccos(np.abs(cosines)), rel=1e-8)


def test_a_gluing_may_be_a_moebius_map_of_the_hyperbolic_plane():
    # z -> (2z + 1)/(z + 1), whose inverse is found numerically.
    cylinder = Manifold(
        ["x", "y"],
        metric="1/y^2",
        domain={"y": [0, "inf"]},
        definitions={"size": "(x + 1)^2 + y^2"},
        gluings=[["((2*x + 1)*(x + 1) + 2*y^2)/size", "y/size"]],
    )
    a, b = symmfd.load("half_plane").sample(200, 0).reshape(2, -1, 2)
    z, w, lengths = a @ [1, 1j], b @ [1, 1j], []
    for power in range(-6, 7):
        (p, q), (r, s) = np.linalg.matrix_power([[2, 1], [1, 1]], power)
        image = (p * w + q) / (r * w + s)
        lengths.append(2 * np.arcsinh(abs(image - z) / np.sqrt(4 * z.imag * image.imag)))
    assert cylinder.distance(a, b) == pytest.approx(np.min(lengths, axis=0), rel=1e-9)


def test_a_point_may_be_given_a_million_copies_away():
    assert band().distance([0, 1], [3_000_003.5, -1]) == pytest.approx(0.5)


def test_a_path_crosses_the_seam_and_gradients_belong_to_the_given_copies():
    found = band().geodesic([2.9, 0.5], [0.2, -0.9])
    assert found.path([0, 1]) == pytest.approx(np.array([[2.9, 0.5], [3.2, 0.9]]))
    assert found.gradient == pytest.approx(np.array([[-0.6, -0.8], [0.6, -0.8]]))


def test_the_closed_bottle_is_never_farther_than_its_section():
    closed, section = symmfd.load("closed_klein_bottle"), symmfd.load("klein_bottle")
    a, b = section.sample(24, 0).reshape(2, -1, 2)
    gains = section.distance(a, b) - closed.distance(a, b)
    assert gains.min() > -1e-6 and gains.max() > 1
    assert pickle.loads(pickle.dumps(closed)).distance([0, 1], [2 * np.pi, -1]) < 1e-12


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gluings": [["u + 3", "2*v"]]}, r"gluings\[0\]: this is no isometry"),
        ({"metric": [1, "exp(v)"]}, "no isometry: it stretches"),
        ({"constraints": "v < 1"}, "out of the domain"),
        ({"domain": {"v": [0, 1]}}, "do not join v = 1"),
        ({"domain": {"u": [0, 2]}}, "do not join u = 0"),
        ({"gluings": ["u + 3", "-v"]}, "a list of its own"),
        ({"gluings": [["u + sqrt(2)", "v"]], "periodic": {"u": 1}}, "as near to any other"),
    ],
)
def test_a_false_gluing_is_refused(keys, message):
    with pytest.raises(DefinitionError, match=message):
        band(**keys)

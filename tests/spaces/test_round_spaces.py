"""Rotations, directions, shares and places, where their formulas are most likely to fail."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import symmfd
from symmfd import InputError


def unit_vectors(count, size):
    vectors = np.random.default_rng(0).normal(size=(count, size))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def angles(X):
    gaps, sums = (np.linalg.norm(X[:, None] + sign * X, axis=2) for sign in (-1, 1))
    return 2 * np.arctan2(gaps, sums)


def test_rotations_agree_with_scipy_at_the_identity_and_at_half_turns():
    axes = np.vstack([np.eye(3), unit_vectors(2, 3)])
    special = [turn * axes for turn in (np.pi, -np.pi, np.pi - 1e-9, 1e-9, 2 * np.pi + 1)]
    R = np.vstack([np.zeros(3), *special, Rotation.random(10, random_state=0).as_rotvec()])
    expected = [(Rotation.from_rotvec(r).inv() * Rotation.from_rotvec(R)).magnitude() for r in R]
    found = symmfd.load("rotation").pairwise(R)
    assert found == pytest.approx(np.array(expected), rel=1e-8, abs=1e-14)


def test_a_path_of_rotations_crosses_the_half_turn_and_their_mean_lies_on_it():
    space, ends = symmfd.load("rotation"), [[0, 0, 3.0], [0, 0, -2.9]]
    assert space.geodesic(*ends).path(0.5) == pytest.approx([0, 0, np.pi + 0.05])
    assert space.mean(ends) == pytest.approx([0, 0, 0.05 - np.pi])
    quaternions = Rotation.from_rotvec(ends).as_quat()
    assert space.locate(-quaternions) == pytest.approx(np.array(ends))


@pytest.mark.parametrize("dim", [1, 2, 4096])
def test_directions_agree_with_their_angles_on_every_axis_and_at_antipodes(dim):
    sphere, random = symmfd.load("hypersphere", dim=dim), unit_vectors(3, dim + 1)
    axes = np.zeros((3, dim + 1))
    axes[[0, 1, 2], [0, -2, -1]] = 1
    X = np.vstack([axes, -axes, random, -random, sphere.embed(np.zeros((1, dim)))])
    X = np.vstack([X, -X[-1:]])
    points = sphere.locate(X)
    assert sphere.pairwise(points) == pytest.approx(angles(X), rel=1e-8, abs=1e-14)
    a, b = points[:-2, None], points[:-2]
    assert np.abs(sphere.embed(sphere.exp(a, sphere.log(a, b))) - X[:-2]).max() < 1e-12


def test_samples_cover_the_whole_sphere_and_close_directions_keep_their_digits():
    sphere = symmfd.load("hypersphere", dim=4096)
    points = sphere.sample(20, 0)
    assert sphere.pairwise(points)[0, 1:] == pytest.approx(np.pi / 2, abs=0.08)
    assert sphere.distance(points, points * (1 + 2.0**-30)) == pytest.approx(
        2.0**-30 * np.linalg.norm(points, axis=1), rel=1e-6
    )
    assert all(finding.passed for finding in sphere.check())


@pytest.mark.parametrize("dim", [2, 200])
def test_shares_agree_with_the_formula_where_some_are_zero(dim):
    generator, simplex = np.random.default_rng(0), symmfd.load("simplex", dim=dim)
    counts = np.vstack([np.eye(3, dim + 1), np.ones(dim + 1), generator.poisson(2, (9, dim + 1))])
    shares = counts / counts.sum(axis=1, keepdims=True)
    points = simplex.locate(shares)
    assert simplex.pairwise(points) == pytest.approx(2 * angles(shares**0.5), rel=1e-8, abs=1e-14)
    middle = simplex.embed(simplex.mean(points[:2]))
    assert middle == pytest.approx(shares[:2].mean(axis=0), abs=1e-8)


# By GeographicLib 2.1, of C. F. F. Karney.
PLACES = [
    (40.64, -73.78, 1.36, 103.99, 15347512.94051294),
    (0, 0, 0, 180, 20003931.458625447),
    (0, 0, 0, 179.3, 19959584.699233953),
    (0, 0, 0, 179.5, 19980861.908890963),
    (90, 0, -90, 77, 20003931.458625447),
    (90, 10, -30, 50, 13322079.127253104),
    (-30, 0, 29.9, 179.8, 19989832.82760953),
    (89.99, 0, -89.990001, 179.9, 20003929.50712394),
    (1e-09, 0, 0, 179.6, 19989165.415952973),
    (10, 179.9999, 10, -179.9999, 21.927872814),
    (45, 7, -45, -173, 20003931.458625447),
    (5, 3, 60, 3, 6101187.368432152),
]


def test_places_agree_with_geographiclib():
    table = np.array(PLACES)
    for a, b in (table[:, :2], table[:, 2:4]), (-table[:, 2:4], -table[:, :2]):
        assert symmfd.load("earth").distance(a, b) == pytest.approx(table[:, 4], rel=1e-9)


@pytest.mark.parametrize(
    ("name", "good", "bad", "message"),
    [
        (
            "hypersphere",
            [0.577, 0.577, 0.577],
            [1, 1, 0],
            r"s\[1\]: this is far from a unit vector",
        ),
        ("simplex", [0.33, 0.33, 0.33], [50, 30, 20], r"s\[1\]: these shares do not sum to one"),
        ("simplex", [0.5, 0.5, -1e-9], [0.6, 0.6, -0.2], r"s\[1\]: a share is negative"),
        ("rotation", [0, 0, 0.707, 0.707], [0, 0, 0, 0], r"s\[1\]: this is not a unit quaternion"),
    ],
)
def test_a_bad_ambient_point_is_named_and_rounding_is_no_fault(name, good, bad, message):
    space = symmfd.load(name)
    assert space.embed(space.locate(np.float32(good))) == pytest.approx(good, abs=0.004)
    with pytest.raises(InputError, match=message):
        space.locate([good, bad])


def test_swapped_latitude_and_longitude_are_named():
    with pytest.raises(InputError, match=r"X\[1\]: lat = 139.7 .* swapped"):
        symmfd.load("earth").pairwise([[2.35, 48.86], [139.7, 35.7]])


def test_unit_vectors_given_as_base_points_get_a_hint():
    with pytest.raises(InputError, match="If these are ambient points, `locate` them"):
        symmfd.load("hypersphere").pairwise(unit_vectors(4, 3))


def test_the_general_solver_crosses_the_level_valley_between_near_antipodes(reference):
    generator = np.random.default_rng(0)
    a = np.c_[generator.uniform(1.4, 1.56, 60), generator.uniform(0, 1, 60)]
    offsets = generator.normal(size=a.shape) * np.geomspace(1e-6, 1e-4, len(a))[:, None]
    b = np.c_[-a[:, 0], a[:, 1] + np.pi] + offsets
    # The table's latitude is the reduced one.
    places = (
        np.degrees(np.c_[np.arctan(np.tan(x[:, 0]) / (1 - 1 / 298.257223563)), x[:, 1]])
        for x in (a, b)
    )
    expected = symmfd.load("earth").distance(*places)
    assert reference("wgs84")[0].distance(a, b) == pytest.approx(expected, rel=1e-8)


def test_the_general_solver_joins_near_antipodes_near_the_poles(reference):
    a, b = [1.5163323599300824, 0.17453292519943295], [-1.5163332523601607, 3.3161302126267738]
    assert reference("wgs84")[0].distance(a, b) == pytest.approx(20003925.760, rel=1e-8)

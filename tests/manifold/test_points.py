"""Every call, estimator and command reads points alike, and refuses what has two readings."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import symmfd
from symmfd import InputError, SymmfdWarning
from symmfd._io.tables.columns import ColumnChoice
from symmfd._io.tables.points import DataSpace, read_points
from symmfd._io.tables.reading import read_table

ROTATION = symmfd.load("rotation")
POSES = Rotation.random(6, random_state=0)
ANGLES = np.array([(pose.inv() * POSES).magnitude() for pose in POSES])


def from_file(path, manifold, ambient=False):
    return read_points(
        read_table(path), DataSpace(manifold, False, ambient), ColumnChoice()
    ).points[0]


@pytest.mark.slow
def test_rotation_matrices_are_points_for_calls_estimators_and_files(tmp_path):
    half = Rotation.from_rotvec(np.pi * np.array([0.6, 0, 0.8])).as_matrix()
    assert ROTATION.distance(np.eye(3), half) == pytest.approx(np.pi, abs=1e-12)
    matrices = POSES.as_matrix()
    np.testing.assert_allclose(ROTATION.pairwise(matrices), ANGLES, atol=1e-12)
    np.testing.assert_allclose(ROTATION.pairwise(matrices.round(4)), ANGLES, atol=2e-4)
    np.testing.assert_allclose(
        ROTATION.distance(matrices[0], POSES.as_rotvec()), ANGLES[0], 0, 1e-7
    )
    flat = symmfd.TangentSpace(ROTATION).fit(matrices)
    np.testing.assert_allclose(flat.inverse_transform(flat.transform(matrices)), matrices, 0, 1e-9)
    np.save(tmp_path / "poses.npy", matrices)
    np.testing.assert_allclose(from_file(tmp_path / "poses.npy", ROTATION), POSES.as_rotvec())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.distance(np.eye(3), [0, 0, 1]), "as matrices or as rows of base points"),
        (lambda m: m.distance(POSES[0].as_matrix(), 2 * np.eye(3)), "b could be meant as matrices"),
        (lambda m: m.pairwise(POSES[0].as_matrix()), "one matrix.*its rows are base points"),
        (lambda m: m.pairwise([np.eye(3), np.diag([1, 1, -1])]), r"X\[1\].*determinant 1"),
    ],
)
def test_a_square_array_with_two_readings_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(ROTATION)


def test_three_rotation_vectors_are_still_three_points():
    vectors = POSES.as_rotvec()
    np.testing.assert_allclose(ROTATION.pairwise(vectors[:3]), ANGLES[:3, :3], atol=1e-12)
    np.testing.assert_allclose(ROTATION.distance(np.eye(3)[:, None], [0, 0, 0]), np.ones((3, 1)))


@pytest.mark.parametrize("names", ["qw qx qy qz", "W X Y Z", "rot.w rot.x rot.y rot.z", "r i j k"])
def test_the_parts_of_a_quaternion_go_by_their_names_and_either_sign_is_valid(names, tmp_path):
    quaternions = -np.roll(POSES.as_quat(canonical=True), 1, axis=1)
    frame = pd.DataFrame(quaternions, columns=names.split())
    np.testing.assert_allclose(ROTATION.locate(frame), POSES.as_rotvec())
    frame.to_csv(tmp_path / "poses.csv", index=False)
    np.testing.assert_allclose(from_file(tmp_path / "poses.csv", ROTATION, True), POSES.as_rotvec())
    model = symmfd.KNeighborsClassifier(ROTATION, n_neighbors=1, ambient=True).fit(frame, range(6))
    distances = model.kneighbors(frame.iloc[:, ::-1], 6)[0]
    np.testing.assert_allclose(distances, np.sort(ANGLES), atol=1e-7)


def test_named_columns_are_read_by_name_everywhere():
    earth = symmfd.load("earth")
    places = np.array([[48.9, 2.4], [51.5, -0.1], [41.9, 12.5]])
    frame = pd.DataFrame(places[:, ::-1], columns=["Longitude", "Latitude"])
    right = earth.pairwise(places)
    assert (earth.pairwise(frame) == right).all()
    assert earth.distance(frame.iloc[0], frame.iloc[1]) == pytest.approx(right[0, 1])
    model = symmfd.KNeighborsClassifier(earth, n_neighbors=1).fit(frame, [0, 1, 2])
    renamed = pd.DataFrame(places, columns=["lat", "lon"])
    np.testing.assert_allclose(model.kneighbors(renamed, 3)[0], np.sort(right), 1e-9)
    with pytest.raises(InputError, match="lon by its name, but lat by its place"):
        earth.pairwise(frame.rename(columns={"Latitude": "north"}))


def test_ambient_points_in_another_order_are_refused_with_both_orders():
    time_first = [[np.cosh(1), np.sinh(1), 0], [np.cosh(2), 0, np.sinh(2)]]
    model = symmfd.KNeighborsClassifier("hyperboloid", n_neighbors=1, ambient=True)
    with pytest.raises(InputError, match=r"off hyperboloid as \(s0, s1, s2\), but on it as \(s2"):
        model.fit(time_first, [0, 1])


def test_ambient_data_in_other_units_gets_a_warning():
    directions = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.warns(SymmfdWarning, match="far from sphere"):
        symmfd.KNeighborsClassifier("sphere", ambient=True).fit(100 * directions, [0, 1] * 10)


@pytest.mark.parametrize("widen", [False, True])
def test_a_covariance_that_is_singular_in_single_precision_is_refused(widen):
    spd = symmfd.load("spd", n=8)
    signals = np.random.default_rng(0).normal(size=(100, 8, 200)).astype(np.float32)
    referenced = signals - signals.mean(axis=1, keepdims=True)
    regular, singular = (z @ z.transpose(0, 2, 1) / np.float32(200) for z in (signals, referenced))
    if widen:
        regular, singular = regular.astype(float), singular.astype(float)
    assert spd.contains(regular).all()
    assert not spd.contains(singular).any()
    with pytest.raises(InputError, match="at the precision of its numbers"):
        spd.distance(singular[0], singular[1])

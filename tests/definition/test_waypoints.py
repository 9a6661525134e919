import json
import pickle

import numpy as np
import pytest

import symmfd
from symmfd._definition.definition import Definition
from symmfd._manifold.manifold import internals

POINTS = np.array([[10.0, 1], [30, 2], [20, 5]])
PLANE = {"coordinates": ["x", "y"], "metric": ["1 + x^2", "1 + y^2"]}


def definition_of(manifold):
    return internals(manifold).definition


@pytest.mark.parametrize(
    "lines",
    [
        "waypoints: [[10, 1], [30, 2], [2*10, 5]]",
        "waypoints: {file: points.npy}",
        "waypoints: X\nparameters: {X: {file: points.npy}}",
    ],
)
def test_waypoints_are_given_as_arrays_are_and_give_the_box(lines, tmp_path):
    np.save(tmp_path / "points.npy", POINTS)
    (tmp_path / "m.yaml").write_text(f"format: 2\ncoordinates: [x, y]\nmetric: 1\n{lines}\n")
    manifold = symmfd.load(tmp_path / "m.yaml")
    (tmp_path / "points.npy").unlink()
    saved = json.loads(json.dumps(definition_of(manifold).plain_keys))
    for copy in manifold, pickle.loads(pickle.dumps(manifold)), symmfd.Manifold(**saved):
        assert copy == manifold
        np.testing.assert_array_equal(definition_of(copy).waypoints, POINTS)
        np.testing.assert_array_equal(internals(copy).domain.box, [[10, 1], [30, 5]])


def test_sample_and_periods_outrank_the_waypoints_and_a_box_is_never_empty():
    points = [[1, 2, 3, 4], [5, 3, 4, 4]]
    keys = {"metric": 1, "sample": {"x": [0, 9]}, "periodic": {"y": 7}, "waypoints": points}
    manifold = symmfd.Manifold(["x", "y", "z", "w"], **keys)
    np.testing.assert_array_equal(internals(manifold).domain.box, [[0, 0, 3, 2], [9, 7, 4, 6]])


def test_waypoints_tell_manifolds_apart_but_share_compiled_code():
    keys = PLANE | {"sample": {"x": [0, 1], "y": [0, 1]}}
    one, other, none = (Definition(keys | {"waypoints": w}) for w in (POINTS, POINTS[:2], None))
    assert one != other and none.waypoints is None
    assert one.fingerprint == other.fingerprint == none.fingerprint


def test_waypoints_follow_the_parameter_that_they_name():
    definition = Definition(PLANE | {"parameters": {"X": POINTS}, "waypoints": "X"})
    np.testing.assert_array_equal(definition.with_values({"X": -POINTS}).waypoints, -POINTS)


def test_each_factor_keeps_its_waypoints():
    def of_pieces(manifold):
        program = manifold._program
        return [program.on_piece(own).definition.waypoints for own in program.structure.factors]

    plane = symmfd.Manifold(**PLANE, waypoints=POINTS)
    np.testing.assert_array_equal(np.hstack(of_pieces(plane)), POINTS)
    for product in symmfd.load("circle") * plane, symmfd.product("circle", plane):
        saved = json.loads(json.dumps(definition_of(product).plain_keys))
        for copy in pickle.loads(pickle.dumps(product)), symmfd.Manifold(**saved):
            on_circle, on_plane = of_pieces(copy)
            assert on_circle is None and copy == product
            np.testing.assert_array_equal(on_plane, POINTS)
            assert internals(copy).domain.box[1][1:].tolist() == [30, 5]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"waypoints": [[1, 2, 3]]}, r"shape \(1, 3\).*each of the 2"),
        ({"waypoints": [[1, np.nan]]}, "no finite value"),
        ({"waypoints": "Y", "parameters": {"X": POINTS}}, "'Y' is not an array parameter"),
        ({"waypoints": POINTS, "domain": {"y": [0, 4]}}, "row 2 has y = 5, outside"),
    ],
)
def test_bad_waypoints_are_refused(keys, message):
    with pytest.raises(symmfd.DefinitionError, match=f"waypoints: .*{message}"):
        Definition(PLANE | keys)

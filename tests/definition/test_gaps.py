"""The cells of a grid that have no data lie outside the domain."""

import pickle

import numpy as np
import pytest

import symmfd
from symmfd import DefinitionError, InputError, Manifold

RAMP = 100 + 5.0 * np.arange(12)[:, None] + np.zeros((12, 12))


@pytest.fixture(scope="module")
def bay(tmp_path_factory):
    """A plane of slope 1/2, with no data in its last column and in an inlet from there."""
    heights = RAMP.copy()
    heights[:, -1] = heights[4:8, 6:] = -9999
    head = "ncols 12\nnrows 12\nxllcorner 361000\nyllcorner 70200\ncellsize 10\nNODATA_value -9999"
    path = tmp_path_factory.mktemp("bay") / "bay.asc"
    np.savetxt(path, heights, "%g", header=head, comments="")
    return symmfd.load("terrain", heights=path)


def on_the_plane(*corners):
    return np.linalg.norm(np.diff(corners, axis=0) * [1.25**0.5, 1], axis=1).sum()


def test_a_gap_does_not_bend_the_ground_beside_it(bay):
    ends = [[10, 10], [50, 40]], [[0, 103], [30, 103]], [[20, 53], [90, 53]]
    for a, b in ends:
        assert bay.distance(a, b) == pytest.approx(on_the_plane(a, b), rel=1e-6)


def test_a_path_goes_round_a_gap_and_cannot_start_in_one(bay):
    a, b = [20, 90], [90, 90]
    round_the_centres = on_the_plane(a, [40, 60], [70, 60], b)
    assert round_the_centres < bay.distance(a, b) <= on_the_plane(a, [35, 55], [75, 55], b)
    with pytest.raises(InputError, match="outside the domain"):
        bay.distance(a, [55, 80])


def test_gaps_survive_a_saved_model_and_a_pickle(bay, tmp_path):
    points = [[20, 90], [100, 30]]
    model = symmfd.KNeighborsClassifier(bay, n_neighbors=1).fit(points, ["across", "along"])
    symmfd.save_model(model, tmp_path / "model.json")
    opened = symmfd.load_model(tmp_path / "model.json")
    assert opened.predict([[80, 100]]).tolist() == ["along"]
    for copy in opened.manifold_, pickle.loads(pickle.dumps(bay)):
        assert copy == bay
        assert list(copy.parameters) == ["heights", "spacing"]
        assert np.isnan(copy.parameters["heights"]).sum() == 12 + 4 * 5


def test_new_heights_bring_their_own_gaps(bay):
    assert bay.with_parameters(**bay.parameters) == bay
    assert bay.with_parameters(heights=np.ma.masked_invalid(bay.parameters["heights"])) == bay
    assert bay.with_parameters(heights=RAMP) == symmfd.load("terrain", heights=RAMP, spacing=10)
    assert np.isnan(bay.with_parameters(spacing=[1, 1]).parameters["heights"]).any()


@pytest.mark.parametrize(
    ("metric", "hole"),
    [("interpolate(H, x, y) + H[0, 0]", np.nan), ("interpolate(H, x, y)", np.inf)],
)
def test_a_hole_that_is_no_gap_in_an_interpolated_grid_is_refused(metric, hole):
    with pytest.raises(DefinitionError, match=r"12 of its entries .* first at \[0, 0\]"):
        Manifold(["x", "y"], metric=metric, parameters={"H": np.where(np.eye(12), hole, RAMP)})

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import symmfd

TRIANGLE = "x0,x1\n0,0\n3,0\n0,4\n"
SIDES = [[0, 3, 4], [3, 0, 5], [4, 5, 0]]
TWO_ISLANDS = "coordinates: [x, y]\nmetric: 1\nconstraints: [x^2 > 1]\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("euclidean --from -1,-2 --to 2,2", 5),
        ("euclidean --from=-1,-2 --to '[2, 2]'", 5),
        ("euclidean --from '-0,5;0' --to '2.5 4'", 5),
        ("euclidean --from 0,0,0 --to 1,2,-2", 3),
        ("euclidean --from -1 --to 2", 3),
        ("sphere --from 0,0 --to '0,atan2(1, 0)' --set radius=2", np.pi),
        ("sphere --from 1,0,0 --to 0,1,0 --ambient", np.pi / 2),
        ("torus --from 0,0 --to 0,pi/2 --set R=5,r=2", np.pi),
        ("helicoid --from -1,0 --to 2,0 --backend numpy", 3),
        ("hyperboloid --from 0,0 --to 'sinh(1),0' --method spectral", 1),
        ("hyperboloid --from 0,0 --to 'sinh(1),0' --method bvp", 1),
    ],
)
def test_two_points_give_one_number(cli, arguments, expected):
    assert cli(f"distance {arguments}").number == pytest.approx(expected, rel=1e-7)


def test_the_number_has_every_digit_and_json_adds_its_error(cli):
    found = symmfd.load("helicoid").geodesic([0, 0], [1, 2])
    assert cli("distance helicoid --from 0,0 --to 1,2").number == found.length
    summary = cli("distance helicoid --from 0,0 --to 1,2 --json").json
    assert (summary["distance"], summary["error"]) == (found.length, found.error)


def test_sampling_follows_the_seed(cli):
    line = "distance helicoid --from 1,0 --to 1,2 --method sampling --n-points 4 --seed "
    assert cli(line + "1").number == cli(line + "1").number != cli(line + "2").number


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("torus", "Give two points"),
        ("torus --from 0,0", "Give two points"),
        ("torus p.csv --from 0,0", "do not go together"),
        ("torus --from 0,0,0 --to 1,1", "--from: torus has 2 coordinates (u, v), not 3"),
        ("euclidean --from 0,0,0 --to 1,1", "--to: euclidean has 3 coordinates"),
        ("euclidean --set dim=2 --from 0,0,0 --to 1,1,1", "has 2 coordinates"),
        ("torus --from 0,x --to 1,1", "a point is numbers"),
        ("torus --from 0,nan --to 1,1", "v = nan is not a finite number"),
        ("normal_family --from 0,1 --to 0,-0.2", "--to: sigma = -0.2"),
        ("sphere --from 51.5,0 --to 0,0", "radians"),
        ("torus --from 0,0 --to 1,1 --rtol -1", "rtol"),
        ("torus --from 0,0 --to 1,1 --n-points 3", "--method sampling"),
        ("helicoid --from 0,0 --to 1,1 --method closed_form", "closed form"),
        ("torus --from 0,0 --to 1,1 --scheduler unused", "give a FILE"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(cli, arguments, message):
    assert message in cli(f"distance {arguments}").refusal


def test_pairs_come_out_in_order_at_full_precision(cli):
    pairs = np.random.default_rng(0).normal(size=(20, 4))
    np.savetxt("p.csv", pairs[:, ::-1], delimiter=",", header="B_v,b_u,a_v,a_u", comments="")
    rows = cli("distance helicoid p.csv").rows
    expected = symmfd.load("helicoid").geodesic(pairs[:, :2], pairs[:, 2:])
    assert list(rows[0]) == ["distance", "error"]
    assert [float(row["distance"]) for row in rows] == expected.length.tolist()


def test_pairs_set_a_free_dimension_and_may_be_none(cli):
    text = "a_x0,a_x1,a_x2,b_x0,b_x1,b_x2,distance\n"
    assert cli("distance euclidean p.csv", p_csv=text).out == "distance,error\n"
    rows = cli("distance euclidean p.csv", p_csv=text + "0,0,0,1,2,2,9\n").rows
    assert float(rows[0]["distance"]) == 3


def test_a_bad_point_is_reported_on_its_line_of_the_file(cli):
    text = "Title\n\na_mu,a_sigma,b_mu,b_sigma\n0,1,1,1\n\n0,1,1,-0.2\n"
    message = cli("distance normal_family p.csv", p_csv=text).refusal
    assert message.startswith("error: p.csv:6: sigma = -0.2")


@pytest.mark.slow
def test_a_pair_with_no_path_stops_with_its_line_or_is_nan(cli):
    files = {"m_yaml": TWO_ISLANDS, "p_csv": "a_x,a_y,b_x,b_y\n2,0,5,4\n2,0,-2,0\n"}
    stopped = cli("distance m.yaml p.csv -o out.csv", **files)
    assert stopped.refusal.startswith("error: p.csv:3: no path")
    assert "--errors nan" in stopped.err
    assert not Path("out.csv").exists()
    lengths = [float(row["distance"]) for row in cli("distance m.yaml p.csv --errors nan").rows]
    np.testing.assert_allclose(lengths, [5, np.nan])


@pytest.mark.parametrize("text", ["u,v\n10,200\n", "u (deg),v\n1,2\n"])
def test_degrees_on_a_periodic_coordinate_get_a_hint(cli, text):
    done = cli("distance torus t.csv --pairwise", t_csv=text)
    assert done.status == 0
    assert "warning: t.csv: " in done.err
    assert "degrees" in done.err


@pytest.mark.parametrize(
    ("status", "doubt"), [("IMPRECISE", "did not reach --rtol"), ("UNSEARCHED", "shorter path")]
)
def test_a_doubtful_distance_is_announced_with_its_line(cli, monkeypatch, status, doubt):
    solve = symmfd.Manifold.geodesic

    def doubtful(*arguments, **keywords):
        return replace(solve(*arguments, **keywords), status=np.array([0, symmfd.Status[status]]))

    monkeypatch.setattr(symmfd.Manifold, "geodesic", doubtful)
    done = cli("distance euclidean p.csv", p_csv="a_x0,b_x0\n0,1\n0,2\n")
    assert len(done.rows) == 2
    assert done.err.splitlines()[-1].startswith("warning: p.csv:3: ")
    assert doubt in done.err


def test_a_file_of_points_or_of_ambient_points_gets_a_hint(cli):
    assert "add --pairwise" in cli("distance torus t.csv", t_csv="u,v\n1,2\n").refusal
    assert "add --ambient" in cli("distance torus t.csv --pairwise", t_csv="1.5,2,3\n").refusal
    named = "s0,s1,s2\n0,0,1\n"
    assert "add --ambient" in cli("distance hyperboloid t.csv --pairwise", t_csv=named).refusal


def test_the_matrix_goes_to_npy_or_csv(cli):
    assert cli("distance euclidean t.csv --pairwise -o D.npy --json", t_csv=TRIANGLE).json
    np.testing.assert_allclose(np.load("D.npy"), SIDES)
    assert cli("distance euclidean t.csv --pairwise -o D.csv").out == ""
    np.testing.assert_array_equal(np.loadtxt("D.csv", delimiter=",", skiprows=1), np.load("D.npy"))


def test_a_matrix_too_large_for_text_is_refused_before_any_work(cli):
    np.save("t.npy", np.zeros((10_001, 2)))
    assert "-o FILE.npy" in cli("distance torus t.npy --pairwise -o D.csv").refusal


def test_a_dask_cluster_computes_the_same_matrix(cli):
    distributed = pytest.importorskip("distributed")
    points = np.random.default_rng(0).normal(size=(40, 2))
    np.save("t.npy", points)
    with distributed.LocalCluster(
        n_workers=1, host="127.0.0.1", protocol="tcp", processes=False, dashboard_address=None
    ) as cluster:
        address = cluster.scheduler_address
        done = cli(f"distance helicoid t.npy --pairwise -o D.npy --scheduler {address} -j 1")
        assert done.status == 0, done.err
        assert cluster.workers[0].state.executed_count > 0
    np.testing.assert_array_equal(np.load("D.npy"), symmfd.load("helicoid").pairwise(points))


def test_without_dask_the_scheduler_option_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = cli("distance euclidean t.csv --pairwise --scheduler unused", t_csv=TRIANGLE)
    assert done.status == 1
    assert "pip install 'symmfd[dask]'" in done.err


def test_a_scheduler_that_does_not_answer_is_named(cli, monkeypatch):
    def silent(*_, **__):
        raise OSError("Timed out")

    monkeypatch.setattr(pytest.importorskip("distributed"), "Client", silent)
    done = cli("distance euclidean t.csv --pairwise --scheduler unused", t_csv=TRIANGLE)
    assert done.status == 1
    assert "--scheduler unused: no answer" in done.err

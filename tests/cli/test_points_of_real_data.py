"""Covariances, shares and places, as files hold them."""

from pathlib import Path

import numpy as np
import pytest

STACK = np.array([np.diag([1.0, 2, 3]), np.diag([2.0, 2, 1]), np.diag([3.0, 1, 1])])
QUICK = "--pairwise --backend numpy"


def first_row(done):
    return [float(cell) for cell in done.rows[0].values()]


def test_a_stack_of_matrices_sets_the_size_of_spd(cli):
    np.save("s.npy", STACK)
    np.savez("s.npz", covariance=STACK, subject=[4, 4, 7])
    logs = np.log(STACK.diagonal(axis1=1, axis2=2))
    for name in ("s.npy", "s.npz", "s.npz --columns covariance"):
        found = first_row(cli(f"distance spd {name} {QUICK}"))
        assert found == pytest.approx(np.linalg.norm(logs - logs[0], axis=1))


def test_a_stack_that_does_not_fit_is_refused(cli):
    np.save("s.npy", STACK * [[[1]], [[-1]], [[1]]])
    assert "s.npy:2: this matrix is not positive" in cli(f"distance spd s.npy {QUICK}").refusal
    for manifold in ("euclidean", "spd --set n=2"):
        assert "has shape (3, 3, 3)" in cli(f"distance {manifold} s.npy {QUICK}").refusal


def test_shares_set_the_dimension_and_a_bad_row_gets_its_line(cli):
    line = f"distance simplex t.csv --ambient {QUICK}"
    done = cli(line, t_csv="sand,silt,clay,rock\n1,0,0,0\n0,0.5,0.5,0\n")
    assert first_row(done) == pytest.approx([0, np.pi], abs=1e-7)
    assert "t.csv:3: " in cli(line, t_csv="p,q,r\n1,0,0\n-1,1,1\n").refusal


def test_places_are_read_in_degrees_whatever_the_order_of_their_columns(cli):
    done = cli(f"distance earth t.csv {QUICK}", t_csv="name,lng,Latitude\na,0,0\nb,90,0\n")
    assert first_row(done) == pytest.approx([0, 6378137 * np.pi / 2])
    assert "warning" not in done.err
    Path("t.csv").write_text("lat (rad),lon (rad)\n0,0\n0,1\n")
    assert "lon is in degrees" in cli(f"distance earth t.csv {QUICK}").err

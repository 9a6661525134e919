"""`time_limit` and `start`, with a clock that the tests move."""

import pickle
import time

import numpy as np
import pytest

import symmfd
from symmfd import InputError, SolverError, Status
from symmfd._base.locks import building
from symmfd._geodesics.solution import Effort


@pytest.fixture
def late(monkeypatch):
    """Every reading of the clock is a minute after the last."""
    minutes = iter(range(0, 10**9, 60))
    monkeypatch.setattr(building, "clock", lambda: next(minutes))


def test_the_clock_stands_still_while_compiling():
    with building:
        effort = Effort.lasting(5)
        time.sleep(0.01)
        assert effort.seconds_left == pytest.approx(5, abs=1e-6)
    time.sleep(0.01)
    assert effort.seconds_left < 4.995


def test_a_deadline_reaches_another_process_as_the_time_that_is_left(monkeypatch):
    monkeypatch.setattr(building, "clock", lambda: 100.0)
    sent = pickle.dumps(Effort.lasting(5, search=False))
    monkeypatch.setattr(building, "clock", lambda: 7.0)
    assert pickle.loads(sent) == Effort(False, 12.0)


@pytest.mark.parametrize("name", ["sinusoid", "euclidean"])
def test_pairs_that_start_late_fail(name, late):
    space = symmfd.load(name)
    X = space.sample(4, random_state=0)
    found = space.geodesic(X[:2], X[2:], time_limit=1, errors="nan")
    assert (found.status == Status.FAILED).all() and np.isnan(found.path([0.5])).all()
    assert all(np.isnan(each).all() for each in found.parameter_gradient.values())
    assert np.isnan(space.pairwise(X[:2], X[2:], time_limit=1, errors="nan")).all()
    with pytest.raises(SolverError, match="time_limit = 1 s ran out"):
        space.distance(X[0], X[1], time_limit=1)


def test_a_limit_that_is_not_reached_changes_nothing():
    space = symmfd.load("sinusoid")
    X = space.sample(5, random_state=0)
    np.testing.assert_array_equal(space.pairwise(X, time_limit=1e4), space.pairwise(X))


@pytest.mark.parametrize("limit", [0, -1, np.nan, "1", True])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(InputError, match="time_limit"):
        symmfd.load("euclidean").distance([0, 0], [1, 1], time_limit=limit)

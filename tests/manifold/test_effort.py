"""`time_limit` and `start`, with a clock that the tests move."""

import itertools
import pickle
import signal
import time

import numpy as np
import pytest

import symmfd
from symmfd import InputError, SolverError, Status
from symmfd._base.locks import building
from symmfd._compile import routines
from symmfd._geodesics.refinement import newton
from symmfd._geodesics.refinement.mesh import DEGREE, Mesh
from symmfd._geodesics.solution import Effort
from symmfd._geometry.paths import Paths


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


def test_a_limit_at_any_moment_gives_real_paths_and_only_the_statuses_they_earn(monkeypatch):
    space = symmfd.load("sinusoid")
    a, b = space.sample(12, random_state=0).reshape(2, 6, 2)
    truth, seen = space.distance(a, b), set()
    for readings in 2, 3, 4, 6, 9, 14, 20, 30, 10**6:
        monkeypatch.setattr(building, "clock", itertools.count().__next__)
        found = space.geodesic(a, b, time_limit=readings, errors="nan", n_jobs=1)
        has_path, seen = np.isfinite(found.length), seen | set(found.status)
        images = space.embed(found.path(np.linspace(0, 1, 2001))[has_path])
        measured = np.linalg.norm(np.diff(images, axis=1), axis=2).sum(axis=1)
        assert (abs(measured - found.length[has_path]) <= found.error[has_path] + 1e-4).all()
        np.testing.assert_allclose(found.length[found.ok], truth[found.ok], rtol=2e-8)
    assert seen >= {Status.OK, Status.UNSEARCHED, Status.FAILED}


def test_a_limit_that_is_not_reached_changes_nothing():
    space = symmfd.load("sinusoid")
    X = space.sample(5, random_state=0)
    np.testing.assert_array_equal(space.pairwise(X, time_limit=1e4), space.pairwise(X))


@pytest.mark.parametrize("limit", [0, -1, np.nan, "1", True])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(InputError, match="time_limit"):
        symmfd.load("euclidean").distance([0, 0], [1, 1], time_limit=limit)


@pytest.fixture(params=["numba", "numpy"])
def endless_solve(request, monkeypatch):
    """One compiled call on one path, with a tolerance that no number of steps can meet."""
    monkeypatch.setattr(newton, "_MOST_STEPS", 10**15)
    monkeypatch.setattr(newton, "_MOST_UNINTERRUPTED", 0)
    space = symmfd.load("helicoid", backend=request.param)._space
    chord = Paths.chords(np.zeros((1, 2)), np.ones((1, 2)), DEGREE)
    call = newton.NewtonCall(newton.Problem(space, 1e-8), Mesh.unmarked(chord), 1)
    call.job.order[:], call.job.tolerances[:] = 0, -1
    return call


def test_a_deadline_ends_a_compiled_call_with_its_path_so_far(endless_solve):
    endless_solve.solve(1, 1, Effort.lasting(0.2))
    expected = symmfd.load("helicoid").distance([0, 0], [1, 1])
    assert endless_solve.job.per_element[0, newton.columns.LENGTH] == pytest.approx(expected, 1e-4)


def test_ctrl_c_ends_a_compiled_call_and_leaves_it_fit_for_use(endless_solve, monkeypatch):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(routines, "checkpoint", lambda: signal.raise_signal(signal.SIGINT))
        endless_solve.solve(1, 1)
    signal.signal(signal.SIGINT, handler)
    endless_solve.job.tolerances[:], endless_solve.job.per_path[:] = 1e-9, np.inf
    endless_solve.solve(1, 1)
    assert endless_solve.job.per_path[0, newton.columns.REMAINING] < 1e-8

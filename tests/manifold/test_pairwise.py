import mmap
import os
import signal
import threading
import weakref
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import symmfd
from symmfd._manifold import pairwise
from symmfd._manifold.measure import Measure
from symmfd._manifold.request import Request


@pytest.mark.parametrize(
    ("name", "count"), [("torus", 70), ("hyperboloid", 500), ("helicoid", 120)]
)
def test_a_matrix_holds_the_distances_at_any_thread_count(name, count):
    manifold = symmfd.load(name)
    X = manifold.sample(count, 0)
    X[1] = X[0]
    matrix = manifold.pairwise(X, n_jobs=1)
    assert np.array_equal(matrix, manifold.pairwise(X, n_jobs=3)) and np.array_equal(
        matrix, matrix.T
    )
    np.testing.assert_allclose(matrix, manifold.distance(X[:, None], X), rtol=2e-8)
    np.testing.assert_allclose(matrix[:9], manifold.pairwise(X[:9], X), rtol=2e-8)
    assert manifold.pairwise(X[:0], X).shape == (0, count) and manifold.pairwise(X[:0]).shape == (
        0,
        0,
    )


@pytest.mark.parametrize("backend", ["numba", "numpy"])
@pytest.mark.parametrize(
    ("metric", "distance", "exact"),
    [
        ("exp(2*x)", "abs(exp(b_x) - exp(a_x))", np.exp),
        ("cosh(x)^2", "2*cosh((a_x + b_x)/2)*abs(sinh((b_x - a_x)/2))", np.sinh),
        ("1/x^2", "abs(log(b_x/a_x))", np.log),
    ],
)
def test_a_matrix_by_formula_holds_whichever_parts_need_one_point(metric, distance, exact, backend):
    line = symmfd.Manifold(
        ["x"], metric=[[metric]], domain={"x": [0.5, 3]}, distance=distance, backend=backend
    )
    X, Y = line.sample(11, 0), line.sample(13, 1)
    found = line.pairwise(X, Y, method="closed_form")
    np.testing.assert_allclose(found, abs(exact(X) - exact(Y).T), rtol=1e-10)


def test_a_memory_map_is_filled_in_place(tmp_path):
    helicoid = symmfd.load("helicoid")
    X, out = (
        helicoid.sample(30, 0),
        np.lib.format.open_memmap(tmp_path / "D.npy", "w+", shape=(30, 30)),
    )
    assert helicoid.pairwise(X, out=out) is out
    assert np.array_equal(np.load(tmp_path / "D.npy"), helicoid.pairwise(X))
    with pytest.raises(symmfd.InputError, match=r"shape \(5, 5\)"):
        helicoid.pairwise(X[:5], out=out)


def test_a_matrix_too_large_is_refused_at_once(tmp_path):
    X = np.zeros((5_000_000, 1))
    for out in None, tmp_path / "D.npy":
        with pytest.raises(symmfd.InputError, match="past the limit"):
            symmfd.load("circle").pairwise(X, out=out)


@pytest.mark.parametrize("same_job", [True, False])
def test_an_interrupted_run_keeps_the_old_file_and_resumes(tmp_path, monkeypatch, same_job):
    helicoid, path = symmfd.load("helicoid"), tmp_path / "D.npy"
    X, solved, solve = helicoid.sample(300, 0), [], Measure.tile
    path.write_bytes(b"earlier result")

    def interrupted_once(*arguments):
        solved.append(1)
        if len(solved) == 5:
            raise KeyboardInterrupt
        return solve(*arguments)

    monkeypatch.setattr(Measure, "tile", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        helicoid.pairwise(X, out=path, n_jobs=1)
    assert path.read_bytes() == b"earlier result"
    X[0] += not same_job
    matrix = helicoid.pairwise(X, out=path, n_jobs=1)
    every = len(pairwise.tiles_of(helicoid._geometry.best, 300, 300, symmetric=True))
    assert len(solved) == every + (1 if same_job else 5)
    assert np.array_equal(matrix, helicoid.pairwise(X)) and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_ctrl_c_ends_work_that_would_take_hours(python, backend):
    script = f"""
        import signal, symmfd
        signal.signal(signal.SIGINT, signal.default_int_handler)
        surface = symmfd.load("sinusoid", amplitude=3, backend="{backend}")
        X = surface.sample(8000, 0)
        surface.pairwise(X[:5])
        print("started", flush=True)
        surface.pairwise(X)
    """
    process = python(script)
    assert process.stdout.readline() == "started\n"
    threading.Timer(0.5, process.send_signal, [signal.SIGINT]).start()
    assert process.communicate(timeout=60)[0].strip().endswith("KeyboardInterrupt")


@pytest.fixture
def windows_rules(monkeypatch):
    """No file that is mapped may be renamed, replaced or removed."""
    maps, create = [], mmap.mmap

    def recorded(descriptor, *arguments, **options):
        made = create(descriptor, *arguments, **options)
        maps.append((os.fstat(descriptor).st_ino, weakref.ref(made)))
        return made

    def guarded(action):
        def act(*paths, **options):
            mapped = {inode for inode, held in maps if held() is not None and not held().closed}
            if any(os.path.exists(path) and os.stat(path).st_ino in mapped for path in paths):
                raise PermissionError(13, "The file is being used by another process")
            return action(*paths, **options)

        return act

    monkeypatch.setattr(mmap, "mmap", recorded)
    monkeypatch.setattr(os, "replace", guarded(os.replace))
    monkeypatch.setattr(Path, "unlink", guarded(Path.unlink))


def test_a_file_is_unmapped_before_it_takes_its_name(tmp_path, windows_rules):
    circle, path = symmfd.load("circle"), tmp_path / "D.npy"
    matrix = circle.pairwise([[0], [1]], out=path)
    assert matrix.tolist() == [[0, 1], [1, 0]] and list(tmp_path.iterdir()) == [path]
    with pytest.raises(symmfd.InputError, match="Close whatever has it open"):
        circle.pairwise([[0], [2]], out=path)
    del matrix
    with patch.object(Measure, "tile", side_effect=AssertionError("the matrix was not kept")):
        assert circle.pairwise([[0], [2]], out=path)[0, 1] == 2
    assert list(tmp_path.iterdir()) == [path]


def test_a_refused_matrix_is_unmapped_before_it_is_removed(tmp_path, windows_rules):
    refusal = patch.object(Measure, "tile", side_effect=symmfd.InputError("no path"))
    with refusal, pytest.raises(symmfd.InputError, match="no path"):
        symmfd.load("circle").pairwise([[0], [1]], out=tmp_path / "D.npy")
    assert not list(tmp_path.iterdir())


def test_no_run_resumes_from_one_at_slightly_other_array_values():
    def job(weights):
        plane = symmfd.Manifold({"x": 2}, "w*x", parameters={"w": np.array(weights)})
        return pairwise._job(plane._geometry, Request(), np.eye(2), None)

    assert job([1.0, 2.0]) == job([1.0, 2.0]) != job([1.0, 2.0 + 1e-12])

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import symmfd

# The length of the parabola z = c x^2 from 0 to 1, for c = 1.
PARABOLA = np.sqrt(5) / 2 + np.arcsinh(2) / 4
SCRIPT = """
    import sys, symmfd
    curve = symmfd.Manifold(["x"], ["x", "c*x^2"], parameters={"c": %s})
    length = curve.distance([0], [1])
    print(length, *(name in sys.modules for name in ("sympy", "numba", "sklearn")))
"""


@pytest.fixture
def cache(tmp_path):
    """A cache that holds the solver and no manifold."""
    symmfd.Manifold(["t"], ["t", "t^4"]).distance([0], [3])
    folder = tmp_path / "cache"
    folder.mkdir()
    for file in Path(os.environ["SYMMFD_CACHE"]).glob("*.o*"):
        if not file.name.startswith("kernel"):
            shutil.copy(file, folder)
    return folder


def answer(process):
    length, *imported = process.communicate()[0].split()
    return float(length), imported


@pytest.mark.slow
def test_a_cached_manifold_needs_no_sympy_and_no_compiling_for_a_new_parameter(python, cache):
    assert answer(python(SCRIPT % 2, SYMMFD_CACHE=cache))[1] == ["True", "False", "False"]
    files = sorted(cache.iterdir())
    assert answer(python(SCRIPT % 1, SYMMFD_CACHE=cache)) == (
        pytest.approx(PARABOLA),
        ["False"] * 3,
    )
    assert sorted(cache.iterdir()) == files


@pytest.mark.slow
def test_the_first_run_compiles_one_solver_and_needs_no_numba(python, tmp_path):
    found = answer(python(SCRIPT % 1, SYMMFD_CACHE="empty", NUMBA_DISABLE_JIT=1))
    assert found == (pytest.approx(PARABOLA), ["True", "False", "False"])
    assert len(list((tmp_path / "empty").glob("newton_solve-*.o"))) == 1


@pytest.mark.slow
def test_damaged_files_are_made_again(python, cache):
    solver = set(cache.iterdir())
    answer(python(SCRIPT % 1, SYMMFD_CACHE=cache))
    for index, file in enumerate(sorted(set(cache.iterdir()) - solver)):
        content = file.read_bytes()
        file.write_bytes([content[: len(content) // 2], b"", content[:-9] + b"0" * 9][index % 3])
    assert answer(python(SCRIPT % 1, SYMMFD_CACHE=cache))[0] == pytest.approx(PARABOLA)
    assert answer(python(SCRIPT % 1, SYMMFD_CACHE=cache))[1] == ["False"] * 3


def test_a_cache_that_cannot_be_written_changes_no_answer(monkeypatch, tmp_path):
    symmfd.load("helicoid").distance([0, 0], [1, 1])
    (tmp_path / "file").touch()
    monkeypatch.setenv("SYMMFD_CACHE", str(tmp_path / "file" / "cache"))
    assert symmfd.Manifold(["w"], ["w", "w^2"]).distance([0], [1]) == pytest.approx(PARABOLA)


@pytest.mark.slow
def test_eight_processes_may_compile_one_manifold_at_once(python, cache):
    processes = [python(SCRIPT % 1, SYMMFD_CACHE=cache) for _ in range(8)]
    assert [answer(process)[0] for process in processes] == pytest.approx([PARABOLA] * 8)
    assert not list(cache.glob(".*"))


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_threads_may_share_a_new_manifold(backend):
    ripple = symmfd.Manifold(["p", "q"], ["p", "q", "sin(p)*cos(q)"], backend=backend)
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 30, 2))
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: ripple.distance(a, b), range(6)))
    assert all(np.array_equal(result, ripple.distance(a, b)) for result in results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_a_forked_child_goes_on_computing(python):
    script = """
        import multiprocessing, numpy as np, symmfd
        torus = symmfd.load("torus")
        X = torus.sample(70, 0)
        def total(_):
            return torus.pairwise(X, n_jobs=2).sum() + symmfd.load("saddle").distance(X[0], X[1])
        before = total(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(total, range(2)) == [before] * 2)
    """
    assert python(script).communicate(timeout=200)[0].strip().endswith("True")

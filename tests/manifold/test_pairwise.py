import os
import signal
import threading

import joblib
import numpy as np
import pytest

import symmfd
from symmfd._manifold import nearest, pairwise, tiles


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
    X, solved, solve = helicoid.sample(300, 0), [], tiles.solve_tile
    path.write_bytes(b"earlier result")

    def interrupted_once(*arguments):
        solved.append(1)
        if len(solved) == 5:
            raise KeyboardInterrupt
        return solve(*arguments)

    monkeypatch.setattr(tiles, "solve_tile", interrupted_once)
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


def test_a_dask_cluster_gives_the_local_matrix_though_a_worker_is_lost():
    distributed = pytest.importorskip("distributed")
    torus = symmfd.load("torus")
    X = torus.sample(330, 0)
    local = torus.pairwise(X)
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        victim, killed = next(iter(client.run(os.getpid).values())), []

        class Killer(distributed.SchedulerPlugin):
            def transition(self, key, start, finish, *arguments, **details):
                if finish == "memory" and "_on_a_worker" in str(key) and not killed:
                    killed.append(os.kill(victim, signal.SIGKILL))

        cluster.scheduler.add_plugin(Killer())
        with joblib.parallel_config(backend="dask"):
            remote = torus.pairwise(X)
    assert killed and np.array_equal(remote, local)


@pytest.mark.parametrize("name", ["torus", "beta_family", "hyperboloid", "sinusoid"])
def test_nearest_is_exact(name):
    manifold = symmfd.load(name)
    X, queries = manifold.sample(120, 0), manifold.sample(30, 1)
    distances, indices = manifold.nearest(X, queries, 4)
    matrix = manifold.pairwise(queries, X)
    assert np.array_equal(indices, np.argsort(matrix, axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(matrix, axis=1)[:, :4], rtol=2e-8)


@pytest.mark.parametrize("name", ["helicoid", "beta_family"])
def test_nearest_solves_a_small_share_of_the_pairs(name, monkeypatch):
    manifold, sizes, solve = symmfd.load(name), [], nearest.solve_all

    def counted(solver, pairs, *arguments, **options):
        sizes.append(len(pairs))
        return solve(solver, pairs, *arguments, **options)

    monkeypatch.setattr(nearest, "solve_all", counted)
    manifold.nearest(manifold.sample(400, 0), manifold.sample(300, 1), 3)
    assert 0 < sum(sizes) < 0.1 * 400 * 300

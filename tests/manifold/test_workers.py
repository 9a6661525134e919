import os
import signal
import warnings

import joblib
import numpy as np
import pytest

import symmfd
from symmfd._manifold.workers import share_out

distributed = pytest.importorskip("distributed")


class Watcher(distributed.SchedulerPlugin):
    """Counts finished tasks, and can kill the worker that has just finished one."""

    def __init__(self):
        self.finished, self.victims = 0, {}

    def transition(self, key, start, finish, *arguments, worker=None, **details):
        if finish == "memory" and "_on_a_worker" in str(key):
            self.finished += 1
            if worker in self.victims:
                os.kill(self.victims[worker], signal.SIGTERM)
                self.victims = {}


@pytest.fixture(scope="module")
def cluster():
    """One worker with one thread, which is started again when it dies."""
    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        cluster.scheduler.add_plugin(watcher := Watcher())
        yield client, watcher


def calls():
    torus, hyperboloid = symmfd.load("torus"), symmfd.load("hyperboloid")
    X, many = torus.sample(40, 0), hyperboloid.sample(2000, 0)
    y = np.arange(len(X)) % 3
    fitted = [
        symmfd.KNeighborsClassifier(torus).fit(X, y).predict_proba,
        symmfd.KNeighborsRegressor(torus).fit(X, y).predict,
        symmfd.NearestCentroid(hyperboloid).fit(X, y).predict,
        symmfd.KMeans(hyperboloid, 3, algorithm="lloyd").fit(X).predict,
        symmfd.KMeans(hyperboloid, 3).fit(X).transform,
        symmfd.TangentSpace(hyperboloid).fit(X).transform,
    ]
    return [
        lambda: torus.distance(X[:5, None], X),
        lambda: torus.geodesic(X[:2], X[2:4]).path([0.5]),
        lambda: torus.geodesic(X[:2], X[2:4]).parameter_gradient["R"],
        lambda: torus.pairwise(X[:9]),
        lambda: np.hstack(hyperboloid.nearest(many, many, 3)),
        lambda: torus.within(X, X, 2).toarray(),
        *(lambda method=method: method(X) for method in fitted),
    ]


@pytest.mark.slow
def test_each_call_runs_on_a_cluster_of_one_worker_and_gives_the_same_bits(cluster):
    _, watcher = cluster
    for number, call in enumerate(calls()):
        local, before = call(), watcher.finished
        with joblib.parallel_config(backend="dask"):
            np.testing.assert_array_equal(call(), local)
        assert watcher.finished > before, number


def test_an_error_on_a_worker_arrives_as_itself(cluster):
    line = symmfd.Manifold(["x"], metric=1, constraints=["x^2 > 1"])
    with joblib.parallel_config(backend="dask"), pytest.raises(symmfd.SolverError, match="no path"):
        line.pairwise([[-2], [2]])


def test_a_warning_on_a_worker_reaches_the_caller(cluster):
    with joblib.parallel_config(backend="dask"), pytest.warns(symmfd.SymmfdWarning, match="doubt"):
        list(share_out(warnings.warn, "in doubt", [symmfd.SymmfdWarning], -1))


def test_a_task_on_the_cluster_does_its_own_measuring(cluster):
    def nested():
        with joblib.parallel_config(backend="dask"):
            return symmfd.load("circle").distance([0], [[1], [2]]).tolist()

    assert cluster[0].submit(nested).result(timeout=60) == [1, 2]


@pytest.mark.slow
def test_the_answer_survives_the_loss_of_the_worker_that_held_the_index(cluster):
    client, watcher = cluster
    sphere = symmfd.load("sphere")
    X = sphere.sample(20_000, 0)
    local, watcher.victims = sphere.within(X, X, 0.02), client.run(os.getpid)
    with joblib.parallel_config(backend="dask"):
        remote = sphere.within(X, X, 0.02)
    assert not watcher.victims
    assert np.array_equal(remote.data, local.data) and np.array_equal(remote.indices, local.indices)


def test_another_back_end_with_processes_serves_too():
    hyperboloid = symmfd.load("hyperboloid")
    X = hyperboloid.sample(500, 0)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        remote = hyperboloid.pairwise(X)
    assert np.array_equal(remote, hyperboloid.pairwise(X))

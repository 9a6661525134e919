"""Neighbours, k-means and covariances, on one thread, beside scikit-learn and pyRiemann.

    python benchmarks/neighbours.py [search] [kmeans] [places] [emg FILE]

Times are CPU seconds: the median of some rounds, in which the ways take turns.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import BallTree, NearestCentroid, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import duration, print_table

import symmfd

OPTIONS = {"rtol": 1e-6, "n_jobs": 1}
K = 5


def timed(rounds: int, *ways: Callable[[], Any]) -> tuple[np.ndarray, list[Any]]:
    seconds, results = np.empty((rounds, len(ways))), [None] * len(ways)
    for turn, way in np.ndindex(seconds.shape):
        started = time.process_time()
        results[way] = ways[way]()
        seconds[turn, way] = time.process_time() - started
    return np.median(seconds, axis=0), results


def checked_nearest(
    manifold: symmfd.Manifold, X: np.ndarray, queries: np.ndarray, found: Any
) -> None:
    matrix = manifold.pairwise(queries[:20], X, **OPTIONS)
    np.testing.assert_allclose(found[0][:20], np.sort(matrix, axis=1)[:, :K], rtol=3e-6)


def search() -> None:
    sphere = symmfd.load("sphere")
    X, queries = sphere.sample(100_000, 0), sphere.sample(5_000, 1)
    rows = []
    for k in 1, K, 50:
        (ours, theirs), (found, expected) = timed(
            5,
            partial(sphere.nearest, X, queries, k, **OPTIONS),
            lambda k=k: BallTree(X, metric="haversine").query(queries, k),
        )
        assert np.array_equal(found[1], expected[1])
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-6)
        rows.append([f"`sphere`, 5,000 in 100,000, k = {k}", "`BallTree`", ours, theirs])
    vectors = np.random.default_rng(0).normal(size=(21_000, 768))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    hypersphere = symmfd.load("hypersphere", dim=767)
    points = hypersphere.locate(vectors)
    (ours, theirs), (found, expected) = timed(
        3,
        partial(hypersphere.nearest, points[1000:], points[:1000], K, **OPTIONS),
        lambda: NearestNeighbors(n_neighbors=K).fit(vectors[1000:]).kneighbors(vectors[:1000]),
    )
    assert np.array_equal(found[1], expected[1])
    rows.append(["`hypersphere(dim=767)`, 1,000 in 20,000", "`NearestNeighbors`", ours, theirs])
    compared = [[*row[:2], *map(duration, row[2:]), f"{row[2] / row[3]:.2f}"] for row in rows]
    print_table("`nearest`, build included", ["Case", "Peer", "symmfd", "Peer", "Ratio"], compared)

    rows = []
    for name, count in ("hyperboloid", 10_000), ("hyperboloid", 100_000), ("helicoid", 10_000):
        manifold = symmfd.load(name)
        sets = [(manifold.sample(n, 0), manifold.sample(n // 20, 1)) for n in (count, 10 * count)]
        ways = (partial(manifold.nearest, *both, K, **OPTIONS) for both in sets)
        (few, many), found = timed(3, *ways)
        checked_nearest(manifold, *sets[0], found[0])
        rows.append([f"`{name}`", f"{count:,}", duration(few), duration(many), f"{many / few:.1f}"])
    header = [
        "Manifold",
        "Points, and a twentieth as many queries",
        "Time",
        "Ten times both",
        "Ratio",
    ]
    print_table("`nearest` as the data grows", header, rows)


def kmeans() -> None:
    sphere, rng, rows = symmfd.load("sphere"), np.random.default_rng(0), []
    lumps = sphere.embed(sphere.sample(20, 1))[rng.integers(20, size=100_000)]
    lumps += rng.normal(0, 0.15, lumps.shape)
    for label, X in ("uniform", sphere.sample(100_000, 0)), ("20 lumps", sphere.locate(lumps)):
        xyz, seeds = sphere.embed(X), iter(range(99))
        seconds, models = timed(
            5,
            lambda X=X, s=seeds: symmfd.KMeans(sphere, 20, random_state=next(s), n_jobs=1).fit(X),
            lambda xyz=xyz, s=seeds: cluster.KMeans(20, random_state=next(s)).fit(xyz),
            lambda xyz=xyz, s=seeds: cluster.KMeans(20, n_init=10, random_state=next(s)).fit(xyz),
        )
        centres = [
            sphere.embed(models[0].cluster_centers_),
            *(m.cluster_centers_ for m in models[1:]),
        ]
        costs = [cost_on_the_sphere(xyz, each) for each in centres]
        np.testing.assert_allclose(models[0].inertia_, costs[0], rtol=1e-6)
        rows.append(
            [label, *(f"{duration(s)}, {c:,.0f}" for s, c in zip(seconds, costs, strict=True))]
        )
        rows[-1].append(f"{seconds[0] / seconds[1]:.1f}")
    header = ["Points", "symmfd", "scikit-learn on xyz", "with `n_init=10`", "Ratio to its default"]
    print_table("`KMeans`, 100,000 points on `sphere`, k = 20: time, cost", header, rows)


def cost_on_the_sphere(xyz: np.ndarray, centres: np.ndarray) -> float:
    cosines = xyz @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T
    return float(np.sum(np.arccos(np.minimum(cosines.max(axis=1), 1)) ** 2))


def places() -> None:
    """Generated towns of very different sizes, over a thin scatter."""
    sphere, rng, rows = symmfd.load("sphere"), np.random.default_rng(0), []
    towns = sphere.embed(sphere.sample(2000, 0))[rng.zipf(1.1, 80_000) % 2000]
    X = np.vstack(
        [sphere.locate(towns + rng.normal(0, 0.01, towns.shape)), sphere.sample(20_000, 1)]
    )
    for radius in 0.001, 0.004:

        def ours(radius: float = radius) -> np.ndarray:
            close = sphere.within(X, X, radius, n_jobs=1)
            return cluster.DBSCAN(radius, metric="precomputed").fit_predict(close)

        theirs = partial(cluster.DBSCAN(radius, metric="haversine").fit_predict, X)
        seconds, labels = timed(1, ours, theirs)
        assert np.array_equal(*labels)
        tracemalloc.start()
        close = sphere.within(X, X, radius, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = (
            f"{size / 1e6:.0f} MB" for size in (close.data.nbytes + close.indices.nbytes, peak)
        )
        rows.append(
            [radius, f"{close.nnz:,}", labels[0].max() + 1, *map(duration, seconds), *sizes]
        )
    header = ["Radius", "Entries", "Clusters", "`within`, `DBSCAN`", "Haversine `DBSCAN`"]
    print_table("100,000 places, with equal labels", [*header, "Output", "Peak"], rows)


def emg(path: str) -> None:
    """Each recording alone, over the file's three folds."""
    from pyriemann.classification import MDM
    from pyriemann.tangentspace import TangentSpace

    data = np.load(path)
    upper, y, i, j = data["upper"].astype(float), data["gesture"], *np.triu_indices(8)
    matrices = np.empty((len(upper), 8, 8))
    matrices[:, i, j] = matrices[:, j, i] = upper

    def predicted(model: Any, X: np.ndarray) -> np.ndarray:
        found = np.empty_like(y)
        for recording in np.unique(data["recording"]):
            for fold in np.unique(data["fold"]):
                own, held = data["recording"] == recording, data["fold"] == fold
                found[own & held] = model.fit(X[own & ~held], y[own & ~held]).predict(X[own & held])
        return found

    def logistic(first: Any) -> Any:
        return make_pipeline(first, LogisticRegression(max_iter=2000))

    rows = []
    for name, ours, theirs, flat in (
        ("Nearest centroid", symmfd.NearestCentroid("spd", n_jobs=1), MDM(), NearestCentroid()),
        (
            "Logistic regression",
            *map(
                logistic, (symmfd.TangentSpace("spd", n_jobs=1), TangentSpace(), StandardScaler())
            ),
        ),
    ):
        ways = (
            partial(predicted, *way)
            for way in ((ours, matrices), (theirs, matrices), (flat, upper))
        )
        seconds, found = timed(3, *ways)
        scores = (f"{np.mean(each == y):.3f}" for each in found)
        rows.append(
            [name, *scores, f"{np.mean(found[0] == found[1]):.2%}", *map(duration, seconds[:2])]
        )
    header = ["Model", "`spd`", "pyRiemann", "Flat", "Same as pyRiemann", "Time", "pyRiemann's"]
    print_table("Accuracy on EMG covariances", header, rows)
    ways = (
        partial(way.fit_transform, matrices)
        for way in (symmfd.TangentSpace("spd", n_jobs=1), TangentSpace())
    )
    seconds, vectors = timed(5, *ways)
    np.testing.assert_allclose(*(np.linalg.norm(each, axis=1) for each in vectors), rtol=1e-6)
    print(f"\n`fit_transform`: {duration(seconds[0])}, pyRiemann's {duration(seconds[1])}")


if __name__ == "__main__":
    words = iter(sys.argv[1:] or ["search", "kmeans", "places"])
    parts = {"search": search, "kmeans": kmeans, "places": places, "emg": lambda: emg(next(words))}
    with threadpool_limits(1):
        for word in words:
            parts[word]()

"""The spaces of real data beside pyRiemann, GeographicLib and SciPy, on one thread.

Usage: python benchmarks/spaces.py [covariances] [places] [sizes]
It needs pyriemann and geographiclib. Times are the least of three, after a first call.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import symmfd


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[Any, float]:
    result, seconds = work(), []
    for _ in range(repeats):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def compare(title: str, ours: Callable[[], Any], theirs: Callable[[], Any], count: int) -> None:
    """Microseconds for each of `count` items, and the largest gap as a share of the usual value."""
    (found, own), (expected, other) = timed(ours), timed(theirs)
    gap = np.abs(found - expected).max() / np.abs(expected).mean()
    each = 1e6 / count
    print(f"| {title} | {own * each:.3g} | {other * each:.3g} | {other / own:.1f} | {gap:.0e} |")


def heading(peer: str) -> None:
    print(f"\n| | symmfd, µs | {peer}, µs | Ratio | Gap |\n|---|---|---|---|---|")


def covariances() -> None:
    from pyriemann.tangentspace import TangentSpace
    from pyriemann.utils.distance import pairwise_distance
    from pyriemann.utils.mean import mean_riemann

    def mean(space: symmfd.Manifold, X: np.ndarray) -> np.ndarray:
        return space.embed(space.mean(X, n_jobs=1)).reshape(X.shape[1:])

    def lengths(flatten: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
        """The two frames differ by a rotation."""
        return np.linalg.norm(flatten(X), axis=1)

    heading("pyRiemann")
    for n, count in (4, 600), (8, 500), (28, 250):
        samples = np.random.default_rng(n).normal(size=(count, n, 3 * n))
        samples = np.random.default_rng(0).normal(size=(n, n)) @ samples
        X, space = samples @ samples.transpose(0, 2, 1), symmfd.load("spd", n=n)
        jobs = partial(space.pairwise, X, n_jobs=1), partial(pairwise_distance, X)
        compare(f"n = {n}: `pairwise`, a pair", *jobs, count * (count - 1) // 2)
        compare(
            f"n = {n}: `mean`, a matrix", partial(mean, space, X), partial(mean_riemann, X), count
        )
        models = symmfd.TangentSpace(space, n_jobs=1), TangentSpace()
        for step in "fit_transform", "transform":
            jobs = [partial(lengths, getattr(model, step), X) for model in models]
            compare(f"n = {n}: `TangentSpace.{step}`, a matrix", *jobs, count)


def places() -> None:
    from geographiclib.geodesic import Geodesic
    from scipy.spatial.transform import Rotation

    def by_peer(a: np.ndarray, b: np.ndarray) -> list[float]:
        rows = np.hstack([a, b]).tolist()
        return [Geodesic.WGS84.Inverse(*row, Geodesic.DISTANCE)["s12"] for row in rows]

    heading("GeographicLib, SciPy")
    earth, count = symmfd.load("earth"), 5000
    a, b = earth.sample(2 * count, 0).reshape(2, count, 2)
    opposite = 0.99 * a * [-1, 1] + [0, 180] + b / 200
    for title, ends in ("anywhere", b), ("near antipodes", opposite):
        jobs = partial(earth.distance, a, ends, n_jobs=1), partial(by_peer, a, ends)
        compare(f"`earth`, {title}", *jobs, count)
    rotation = symmfd.load("rotation")
    a, b = rotation.sample(200_000, 0).reshape(2, -1, 3)
    compare(
        "`rotation`",
        partial(rotation.distance, a, b, n_jobs=1),
        lambda: (Rotation.from_rotvec(a).inv() * Rotation.from_rotvec(b)).magnitude(),
        len(a),
    )


def sizes() -> None:
    print("\n| `pairwise` | Points | µs a pair |\n|---|---|---|")
    band = symmfd.Manifold(
        ["u", "v"], name="flat Klein bottle", metric=1, gluings=[["u + 3", "-v"], ["u", "v + 2"]]
    )
    cases = [
        ("spd(n=64)", 100),
        ("spd_log_euclidean(n=28)", 1000),
        ("spd_bures(n=28)", 250),
        ("hypersphere(dim=4096)", 1000),
        ("simplex(dim=1000)", 1000),
        ("closed_klein_bottle", 30),
    ]
    for space, title, count in [
        *((symmfd.load(n), n, c) for n, c in cases),
        (band, band.name, 200),
    ]:
        seconds = timed(partial(space.pairwise, space.sample(count, 0), n_jobs=1), 1)[1]
        print(f"| {title} | {count} | {2e6 * seconds / count / (count - 1):.3g} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (covariances, places, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    given = parser.parse_args()
    with threadpool_limits(1):
        for name in given.parts or parts:
            parts[name]()

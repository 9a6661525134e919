"""The peers' side of `distances.py`. It runs in their environment, which has no symmfd.

Reads [surface, starts, ends] as JSON, and prints each peer's lengths and seconds per pair.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

MESH_SIDE = 120
CURVE_POINTS = 64
SECONDS_ALLOWED = 15
Solver = Callable[[np.ndarray, np.ndarray], float]


def embed(name: str, u: Any, v: Any, maths: Any) -> list[Any]:
    if name == "helicoid":
        return [u * maths.cos(v), u * maths.sin(v), v]
    if name == "sinusoid":
        return [u, v, maths.sin(u) + maths.sin(v)]
    return [(3 + maths.cos(v)) * maths.cos(u), (3 + maths.cos(v)) * maths.sin(u), maths.sin(v)]


def geomstats(name: str, points: np.ndarray) -> Solver:
    os.environ["GEOMSTATS_BACKEND"] = "autograd"
    import geomstats.backend as gs
    from geomstats.geometry.base import ImmersedSet
    from geomstats.geometry.euclidean import Euclidean
    from geomstats.geometry.pullback_metric import PullbackMetric

    class Surface(ImmersedSet):
        def immersion(self, point: Any) -> Any:
            return gs.stack(embed(name, point[..., 0], point[..., 1], gs), axis=-1)

        def _define_embedding_space(self) -> Any:
            return Euclidean(3)

    surface = Surface(dim=2, equip=False)
    surface.equip_with_metric(PullbackMetric)
    return lambda a, b: float(surface.metric.dist(a, b))


def discrete_energy(name: str, points: np.ndarray) -> Solver:
    """The usual recipe, as in stochman: the energy of a polyline, by autograd and L-BFGS."""
    import autograd
    import autograd.numpy as maths
    from scipy.optimize import minimize

    def solve(a: np.ndarray, b: np.ndarray) -> float:
        def legs(inner: Any) -> Any:
            curve = maths.concatenate([a[None], inner.reshape(-1, 2), b[None]])
            image = maths.stack(embed(name, curve[:, 0], curve[:, 1], maths), axis=1)
            return maths.sum((image[1:] - image[:-1]) ** 2, axis=1)

        energy = autograd.value_and_grad(lambda inner: CURVE_POINTS * maths.sum(legs(inner)))
        found = minimize(
            energy, np.linspace(a, b, CURVE_POINTS)[1:-1].ravel(), jac=True, method="L-BFGS-B"
        )
        return float(np.sqrt(legs(found.x)).sum())

    return solve


def pygeodesic(name: str, points: np.ndarray) -> Solver:
    """Exact distances on a triangle mesh that has the pairs' ends among its vertices."""
    from pygeodesic.geodesic import PyGeodesicAlgorithmExact
    from scipy.spatial import Delaunay

    axes = np.linspace(points.min(axis=0) - 1, points.max(axis=0) + 1, MESH_SIDE).T
    vertices = np.vstack([points, np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)])
    mesh = PyGeodesicAlgorithmExact(
        np.stack(embed(name, *vertices.T, np), axis=1), Delaunay(vertices).simplices
    )
    index = {tuple(point): row for row, point in enumerate(points)}
    return lambda a, b: float(mesh.geodesicDistance(index[tuple(a)], index[tuple(b)])[0])


def timed(solve: Solver, starts: np.ndarray, stops: np.ndarray) -> dict[str, Any] | str:
    """The lengths of as many pairs as fit in the time allowed, and the mean time of those."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SECONDS_ALLOWED)
    lengths, started, seconds = [], time.perf_counter(), 0.0
    with suppress(TimeoutError):
        for a, b in zip(starts, stops, strict=True):
            lengths.append(solve(a, b))
            seconds = time.perf_counter() - started
    signal.alarm(0)
    if not lengths:
        return f"no answer in {SECONDS_ALLOWED} s"
    return {"seconds": seconds / len(lengths), "lengths": lengths}


def main() -> None:
    name, *ends = json.load(sys.stdin)
    starts, stops = np.array(ends)
    results: dict[str, Any] = {}
    for peer in geomstats, discrete_energy, pygeodesic:
        label = peer.__name__.replace("_", " ")
        try:
            solve = peer(name, np.vstack([starts, stops]))
        except ImportError as error:
            results[label] = f"not run: {error}"
            continue
        results[label] = timed(solve, starts, stops)
    print(json.dumps(results))


if __name__ == "__main__":
    main()

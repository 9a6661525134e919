"""Time exp, log and transport, model spaces and the vector functions. One thread.

`python benchmarks/maps.py` runs it alone. Times are of the processor, and rivals take turns.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import duration, print_table

import symmfd
from symmfd._compile.kernel import NativeKernel

BATCH, SOLVED, ROUNDS = 20_000, 1000, 5


def timed(*ways: Callable[[], Any]) -> tuple[np.ndarray, list[Any]]:
    """The least seconds that each way takes, and its result."""
    results, least = [way() for way in ways], np.full(len(ways), np.inf)
    for _ in range(ROUNDS):
        for k, way in enumerate(ways):
            started = time.process_time()
            way()
            least[k] = min(least[k], time.process_time() - started)
    return least, results


def require(found: np.ndarray, truth: np.ndarray, tolerance: float, what: str) -> None:
    if not (error := np.abs(found - truth).max() / np.abs(truth).max()) <= tolerance:
        raise SystemExit(f"{what} is off by {error:.1e}")


def dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", x, y)[:, None]


def mobius_sum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    xy, xx, yy = dot(x, y), dot(x, x), dot(y, y)
    return ((1 + 2 * xy + yy) * x + (1 - xx) * y) / (1 + 2 * xy + xx * yy)


def ball_exp(a: np.ndarray, v: np.ndarray) -> np.ndarray:
    size = np.sqrt(dot(v, v))
    return mobius_sum(a, np.tanh(size / (1 - dot(a, a))) / size * v)


def ball_log(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    seen = mobius_sum(-a, b)
    size = np.sqrt(dot(seen, seen))
    return (1 - dot(a, a)) * np.arctanh(size) / size * seen


def ball_transport(a: np.ndarray, b: np.ndarray, v: np.ndarray) -> np.ndarray:
    """By Ungar's gyration, written out."""
    aa, bb, ab, av, bv = dot(a, a), dot(b, b), dot(a, b), dot(a, v), dot(b, v)
    turn = (2 * ab * av - bv * aa - av) * b + (bv - av * bb) * a
    return (1 - bb) / (1 - aa) * (v + 2 * turn / (1 - 2 * ab + aa * bb))


def against_numpy() -> None:
    ball, rows = symmfd.load("poincare_ball", dim=10), []
    a, b, v = np.random.default_rng(0).uniform(-0.28, 0.28, (3, BATCH, 10))
    calls = {
        "exp": (ball_exp, a, v),
        "log": (ball_log, a, b),
        "transport": (ball_transport, a, b, v),
    }
    for name, (formula, *given) in calls.items():
        ways = (lambda f=f, given=given: f(*given) for f in (getattr(ball, name), formula))
        (ours, theirs), results = timed(*ways)
        require(*results, 1e-12, name)
        rows.append(
            [name, duration(ours / BATCH), duration(theirs / BATCH), f"{ours / theirs:.2f}"]
        )
    print_table("poincare_ball(dim=10), per point", ["call", "symmfd", "NumPy", "ratio"], rows)


def without_a_formula(name: str, manifold: symmfd.Manifold) -> list[str]:
    a, b = manifold.sample(2 * SOLVED, 0).reshape(2, SOLVED, -1)
    v, back = manifold.log(a, b, n_jobs=1), manifold.log(b, a, n_jobs=1)
    seconds, (lengths, ends, carried) = timed(
        lambda: manifold.distance(a, b, n_jobs=1),
        lambda: manifold.exp(a, v),
        lambda: manifold.transport(a, b, v, n_jobs=1),
    )
    require(manifold.embed(ends), manifold.embed(b), 1e-6, f"exp on {name}")
    require(carried, -back, 1e-6, f"transport on {name}")
    require(np.sqrt(np.einsum("ni,nij,nj->n", v, manifold.metric(a), v)), lengths, 1e-6, "log")
    ratios = (f"{share:.2f}" for share in seconds[1:] / seconds[0])
    return [name, *(duration(s / SOLVED) for s in seconds), *ratios]


def in_degrees() -> None:
    lat, lon = "lat*pi/180", "lon*pi/180"
    globe = symmfd.Manifold(
        ["lon", "lat"],
        [f"cos({lat})*cos({lon})", f"cos({lat})*sin({lon})", f"sin({lat})"],
        domain={"lat": [-90, 90]},
        periodic={"lon": 360},
    )
    sphere, rows = symmfd.load("sphere"), []
    ends = sphere.sample(2 * BATCH, 0).reshape(2, BATCH, 2)
    places = np.degrees(ends[..., ::-1]).copy()
    for name, count in ("distance", BATCH), ("pairwise", 1000):
        pairs = (
            (getattr(globe, name), places[:, :count]),
            (getattr(sphere, name), ends[:, :count]),
        )
        seconds, results = timed(*(lambda f=f, x=x: f(*x, n_jobs=1) for f, x in pairs))
        require(*results, 1e-12, name)
        each = (duration(s / results[0].size) for s in seconds)
        rows.append([name, *each, f"{seconds[0] / seconds[1]:.2f}"])
    print_table("A sphere in degrees, per pair", ["call", "degrees", "built-in", "ratio"], rows)


def vector_functions() -> None:
    x, rows = np.random.default_rng(0).uniform(0, 1, (1000, 1)), []
    settings = np.zeros((200, 0))
    calls = {"asin(x)": np.arcsin, "acos(x)": np.arccos, "atan(x)": np.arctan}
    for call, truth in (calls | {"power(x, 2.7)": lambda x: x**2.7, "cbrt(x)": np.cbrt}).items():
        body = f"def kernel(inputs, parameters):\n    [x] = inputs\n    return [{call}]"
        kernel = NativeKernel(f"INPUTS, PARAMETERS, OUTPUTS = 1, 0, 1\n{body}", np.zeros(0))
        (seconds,), (values,) = timed(lambda kernel=kernel: kernel.sweep(settings, x))
        require(values, truth(x).T, 1e-15, call)
        rows.append([call, duration(seconds / values.size)])
    print_table("Per value in a kernel; cbrt still calls the C library", ["call", "time"], rows)


def main() -> None:
    against_numpy()
    spaces = {name: symmfd.load(name) for name in ("helicoid", "sinusoid", "torus", "ellipsoid")}
    spaces["3-d graph"] = symmfd.Manifold(["x", "y", "z"], ["x", "y", "z", "sin(x)*cos(y) + x*z/4"])
    header = ["manifold", "distance", "exp", "transport", "exp/distance", "transport/distance"]
    print_table(
        "With no formula, per pair", header, [without_a_formula(*s) for s in spaces.items()]
    )
    in_degrees()
    vector_functions()


if __name__ == "__main__":
    main()

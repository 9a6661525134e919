"""How time and memory grow: with threads, dimensions and points, and before the first answer."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from distances import OPTIONS, checked
from timing import best_of, duration, in_turns, print_table

import symmfd

ROUNDS = 15

loaded = lru_cache(symmfd.load)

# Linux's own count, because `ru_maxrss` starts from the peak of the parent process.
PEAK_MEMORY = """
import numpy as np, symmfd
helicoid = symmfd.load("helicoid")
X = helicoid.sample(10_000, 0)
D = helicoid.pairwise(X, rtol=1e-6)
assert np.allclose(D[7], helicoid.distance(X[7], X), rtol=1e-6, atol=0)
kilobytes = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print((kilobytes * 1024 - D.nbytes) / 1e6)
"""


def threads() -> None:
    """Two processes, each with a matrix of its own, show what the machine's two cores can give."""
    rows = []
    for name, count in ("helicoid", 1000), ("sinusoid", 600), ("torus", 600):
        X = symmfd.load(name).sample(count, 0)
        checked(matrix_on(name, X, 2), matrix_on(name, X, 1))
        with ProcessPoolExecutor(2) as pool:
            ways = (
                partial(matrix_on, name, X, 1),
                partial(matrix_on, name, X, 2),
                lambda name=name, X=X, pool=pool: list(pool.map(matrix_on, [name] * 2, [X] * 2)),
            )
            one, two, apart = in_turns(ROUNDS, *ways)
        gains = np.median(one / two), np.median(2 * one / apart)
        rows.append([name, *(f"{gain:.2f}×" for gain in gains)])
    print_table("Two cores against one", ["`pairwise`", "Two threads", "Two processes"], rows)


def matrix_on(name: str, X: np.ndarray, n_jobs: int = 1) -> np.ndarray:
    return loaded(name).pairwise(X, rtol=1e-6, n_jobs=n_jobs)


def closed_form() -> list[list[str]]:
    hyperboloid = symmfd.load("hyperboloid")
    X, Y = hyperboloid.sample(3000, 0), hyperboloid.sample(3000, 1)

    def by_hand(Y: np.ndarray) -> np.ndarray:
        heights = [np.sqrt(1 + (points**2).sum(axis=1)) for points in (X, Y)]
        return np.arccosh(np.maximum(np.outer(*heights) - X @ Y.T, 1))

    rows = []
    for label, other in ("X", None), ("X, Y", Y):
        ways = (
            partial(hyperboloid.pairwise, X, other, **OPTIONS),
            partial(by_hand, X if other is None else other),
        )
        checked(*(np.maximum(way(), 0.01) for way in ways))
        ours, theirs = np.median(in_turns(ROUNDS, *ways), axis=1) / len(X) ** 2
        each = f"{duration(ours)} against {duration(theirs)}"
        rows.append([f"hyperboloid `pairwise({label})` per entry, against NumPy by hand", each])
    return rows


def growth() -> list[list[str]]:
    helicoid = symmfd.load("helicoid")
    X = helicoid.sample(1581, 0)
    ways = (partial(helicoid.pairwise, X[:n], **OPTIONS) for n in (500, 1581))
    few, many = in_turns(ROUNDS, *ways)
    memory = float(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY]))
    return [
        ["helicoid, time for ten times the pairs", f"{np.median(many / few):.1f}×"],
        ["helicoid, 10,000 points: peak memory beyond the matrix", f"{memory:.0f} MB"],
    ]


def dimensions() -> None:
    rows = []
    for dim in 2, 5, 10, 20, 50:
        a, b = np.random.default_rng(0).uniform(-1, 1, (2, {2: 2000, 50: 16}.get(dim, 64), dim))
        rows.append([str(dim)])
        for height in "sum(sin(x[:-1])*x[1:])", "dot(x, x)/2":
            surface = symmfd.Manifold({"x": dim}, ["x", height])
            first, _ = best_of(1, lambda m=surface, a=a, b=b: m.distance(a[0], b[0], **OPTIONS))
            seconds, found = best_of(2, lambda m=surface, a=a, b=b: m.distance(a, b, **OPTIONS))
            checked(found[:16], surface.distance(a[:16], b[:16], method="spectral", rtol=1e-9))
            rows[-1] += [duration(first), duration(seconds / len(a))]
    header = ["Dimension", "No symmetry: compile", "per pair", "Rotational: compile", "per pair"]
    print_table("By dimension", header, rows)


def first_answers() -> None:
    rows = []
    for name, height in ("helicoid", "x^2/2 - y^2"), ("torus", "exp(-x^2 - y^2)*sin(x + y)"):
        with tempfile.TemporaryDirectory() as cache:
            new = Path(cache, "new.yaml")
            new.write_text(f"coordinates: [x, y]\nembedding: [x, y, {height}]\n")

            def run(manifold: object, cache: str = cache) -> float:
                command = [
                    sys.executable,
                    "-m",
                    "symmfd",
                    "distance",
                    str(manifold),
                    "--from",
                    "0,0",
                    "--to",
                    "1,2",
                ]
                return float(
                    subprocess.check_output(command, env=os.environ | {"SYMMFD_CACHE": cache})
                )

            (cold, first), (fresh, _) = (
                best_of(1, lambda n=name: run(n)),
                best_of(1, lambda n=new: run(n)),
            )
            cached, again = best_of(3, lambda n=name: run(n))
            checked(np.array([first]), np.array([again]))
            rows.append([name, *map(duration, (cold, fresh, cached))])
    print_table(
        "Time to the first answer",
        ["Manifold", "First run ever", "A new manifold like it", "Cached"],
        rows,
    )


def main() -> None:
    threads()
    print_table("Scaling", ["Measure", "Result"], [*closed_form(), *growth()])
    # An earlier run's kernels would make compiling look quicker than it is.
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, SYMMFD_CACHE=cache):
        dimensions()
    first_answers()

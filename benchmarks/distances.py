"""Time per distance, beside the `solve_bvp` baseline and the peers. One thread, rtol = 1e-6."""

import json
import subprocess
from pathlib import Path

import numpy as np
from baseline import Baseline
from timing import best_of, duration, print_table

import symmfd

HERE = Path(__file__).resolve().parent
OPTIONS = {"rtol": 1e-6, "n_jobs": 1}
PAIRS, BASELINE_PAIRS, MATRIX_POINTS, PEER_PAIRS = 2000, 100, 1000, 12

#: Heights with no symmetry, over a square of this half width. They have no reference table.
HEIGHTS = {
    "tilted waves": ("sin(x)*cos(0.7*y) + 0.1*x*y", 4),
    "ripples": ("0.4*sin(4*x + sin(y)) + 0.3*cos(3*y - x)", 3),
    "steep bumps": ("4*exp(-4*((x - 1)^2 + y^2)) + 3*exp(-6*((x + 1)^2 + (y - 1)^2))", 3),
}


def table_of(name: str) -> tuple[symmfd.Manifold, np.ndarray, np.ndarray, np.ndarray]:
    stem = HERE.parent / "tests" / "reference" / name
    rows = np.loadtxt(stem.with_suffix(".csv"), delimiter=",", skiprows=1)
    return symmfd.load(stem.with_suffix(".yaml")), rows[:, :2], rows[:, 2:4], rows[:, 4]


def problems() -> dict[str, tuple[symmfd.Manifold, np.ndarray, np.ndarray, np.ndarray]]:
    found = {name: table_of(name) for name in ("helicoid", "sinusoid", "torus", "egg_crate")}
    for name, (height, half) in HEIGHTS.items():
        surface = symmfd.load("monge_patch", height=height)
        a, b = np.random.default_rng(0).uniform(-half, half, (2, 200, 2))
        found[name] = surface, a, b, surface.distance(a, b, rtol=1e-10)
    return found


def nearest_image(name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The others know nothing of periods, so they are handed the nearest copy of b."""
    return a + np.angle(np.exp(1j * (b - a))) if name == "torus" else b


def checked(found: np.ndarray, truth: np.ndarray) -> float:
    error = float(np.max(np.abs(found - truth) / np.maximum(truth, 1e-300)))
    if not error <= OPTIONS["rtol"]:
        raise SystemExit(f"a benchmarked answer is off by {error:.1e}")
    return error


def against_baseline(name: str, problem: tuple) -> list[str]:
    manifold, a, b, truth = problem
    baseline = Baseline(manifold.symbolic.metric, manifold.symbolic.coordinates)
    ends = list(zip(a, nearest_image(name, a, b), strict=True))[:BASELINE_PAIRS]
    seconds, theirs = best_of(2, lambda: np.array([baseline.distance(*pair) for pair in ends]))
    slow = seconds / len(ends)
    wrong = np.mean(~(np.abs(theirs / truth[: len(ends)] - 1) < 1e-3))

    # The pairs with known answers come first, and more like them fill the batch.
    more = np.random.default_rng(1).uniform(a.min(axis=0), a.max(axis=0), (2, PAIRS - len(a), 2))
    many = np.concatenate([[a, b], more], axis=1)
    seconds, ours = best_of(5, lambda: manifold.distance(*many, **OPTIONS))
    error = max(checked(ours[: len(a)], truth), checked(ours, manifold.distance(*many, rtol=1e-9)))
    unrelated = seconds / PAIRS

    points = np.concatenate([a, b, more[0]])[: MATRIX_POINTS if name not in HEIGHTS else 400]
    seconds, matrix = best_of(1, lambda: manifold.pairwise(points, **OPTIONS))
    error = max(error, checked(np.diag(matrix, len(a))[: len(a)], truth))
    shared = seconds / (len(points) * (len(points) - 1) / 2)
    ratios = [f"{duration(each)} ({slow / each:,.0f}×)" for each in (unrelated, shared)]
    return [name, duration(slow), f"{wrong:.0%}", *ratios, f"{error:.0e}"]


def against_peers(python: str) -> None:
    rows = []
    for name in "helicoid", "sinusoid", "torus":
        manifold, a, b, truth = table_of(name)
        seconds, ours = best_of(5, lambda m=manifold, a=a, b=b: m.distance(a, b, **OPTIONS))
        results = {"symmfd": {"seconds": seconds / len(a), "lengths": ours[:PEER_PAIRS]}}
        ends = a[:PEER_PAIRS].tolist(), nearest_image(name, a, b)[:PEER_PAIRS].tolist()
        command = [python, str(HERE / "peer_distances.py")]
        reply = subprocess.run(
            command, input=json.dumps([name, *ends]), text=True, stdout=subprocess.PIPE, check=True
        )
        results |= json.loads(reply.stdout.splitlines()[-1])
        for solver, result in results.items():
            if isinstance(result, str):
                rows.append([name, solver, result, "0", "", ""])
                continue
            lengths = np.array(result["lengths"], float)
            errors = np.abs(lengths / truth[: len(lengths)] - 1)
            spread = [f"{summary(errors):.0e}" for summary in (np.median, np.max)]
            rows.append([name, solver, duration(result["seconds"]), str(len(lengths)), *spread])
    print_table(
        "Against the peers",
        ["Surface", "Solver", "Per pair", "Pairs checked", "Median error", "Worst error"],
        rows,
    )


def main(peers: str | None) -> None:
    header = [
        "Surface",
        "Baseline",
        "Baseline off by 0.1% or failed",
        "Unrelated pairs",
        "`pairwise`",
        "Our worst error",
    ]
    print_table(
        "Against the baseline", header, [against_baseline(*item) for item in problems().items()]
    )
    if peers:
        against_peers(peers)

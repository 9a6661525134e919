"""Distances through neural decoders, beside GEORCE, on one thread.

    python benchmarks/decoders.py [FOLDER]

FOLDER holds decoders with known distances: NAME.yaml, and NAME.csv with columns a, b, distance.
Two more are drawn at random. There a path is checked by measuring it again in NumPy. GEORCE needs
JAX, and is given the latent pairs one at a time, already compiled.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
ALL_CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, [min(ALL_CORES)])

import georce  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from timing import best_of, duration, in_turns, print_table  # noqa: E402

import symmfd  # noqa: E402
from symmfd._compile.arrays.kernel import ArrayKernel  # noqa: E402
from symmfd._derive.arrays.matrices import Triangle  # noqa: E402
from symmfd._derive.arrays.operations import Contract  # noqa: E402
from symmfd._manifold.manifold import internals  # noqa: E402

RTOL = 1e-6
FORMULA = "W3 @ tanh(W2 @ tanh(W1 @ z + c1) + c2) + c3"


def decoded(weights: dict[str, Any], z: Any, maths: Any = np) -> Any:
    for k in "12":
        z = maths.tanh(z @ weights[f"W{k}"].T + weights[f"c{k}"])
    return z @ weights["W3"].T + weights["c3"]


def drawn(*sizes: int) -> tuple[symmfd.Manifold, np.ndarray, np.ndarray]:
    generator, weights = np.random.default_rng(0), {}
    for k in range(1, 4):
        weights[f"W{k}"] = generator.normal(0, 1.3 / sizes[k - 1] ** 0.5, (sizes[k], sizes[k - 1]))
        weights[f"c{k}"] = generator.normal(0, 0.5, sizes[k])
    a, b = generator.normal(size=(2, 24, sizes[0]))
    return symmfd.Manifold({"z": sizes[0]}, FORMULA, parameters=weights), a, b


def measured_again(manifold: symmfd.Manifold, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each path as polylines of 256 and 512 segments, extrapolated."""
    points = manifold.geodesic(a, b, rtol=RTOL).path(np.linspace(0, 1, 513))
    images = decoded(manifold.parameters, points)
    fine, coarse = (np.linalg.norm(np.diff(images[:, ::k], axis=1), axis=2).sum(1) for k in (1, 2))
    return np.asarray(fine + (fine - coarse) / 3)


def compared(manifold: symmfd.Manifold, a: np.ndarray, b: np.ndarray, known: Any) -> list[str]:
    peer = georce.solver(lambda z: decoded(manifold.parameters, z, jnp))
    found = {}
    ways = (
        lambda: found.update(ours=manifold.distance(a, b, rtol=RTOL, n_jobs=1)),
        lambda: found.update(theirs=np.array([peer(*pair) for pair in zip(a, b, strict=True)])),
    )
    ways[0](), peer(a[0], b[0])
    ours, theirs = in_turns(2, *ways).min(axis=1) / len(a)
    error = np.abs(found["ours"] / known - 1).max()
    assert error < 3 * RTOL, f"a distance is off by {error:.1e}"
    excess = found["theirs"] / found["ours"] - 1
    assert excess.min() > -2e-3, "GEORCE found a shorter path"
    sizes = [manifold.dim, *(len(manifold.parameters[f"c{k}"]) for k in "123")]
    return [
        "-".join(map(str, sizes)),
        *(duration(ours), f"{error:.0e}", duration(theirs), f"{np.median(np.abs(excess)):.0e}"),
        *(f"{(excess > 0.01).sum()} of {len(a)}", f"{theirs / ours:.1f}×"),
    ]


def multiply_add_rate(manifold: symmfd.Manifold) -> tuple[float, float]:
    """Of the kernel with the Hessian: the seconds for a point, and its multiply-adds in a second.

    Only those in matrix products count, and a triangular matrix counts half.
    """
    kernel = internals(manifold).space.program.kernel("energy")
    assert isinstance(kernel, ArrayKernel)
    count = sum(
        np.prod(list(term.operation.sizes.values()))
        * term.directions
        / (1 + isinstance(term.operands[0].operation, Triangle))
        for term in kernel.steps.varying
        if isinstance(term.operation, Contract)
    )
    states = np.random.default_rng(0).normal(size=(256, kernel.inputs))
    seconds = best_of(50, lambda: kernel(states))[0] / len(states)
    return seconds, count / seconds


def first_answer(file: Path, dim: int) -> float:
    code = f"import symmfd; symmfd.load({str(file)!r}).distance({[0] * dim}, {[1] * dim})"
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | {"SYMMFD_CACHE": cache},
            check=True,
            preexec_fn=lambda: os.sched_setaffinity(0, ALL_CORES),
        )
        return time.perf_counter() - started


def main(folder: str | None) -> None:
    rows, manifolds, files = [], [], sorted(Path(folder).glob("*.yaml")) if folder else []
    for file in files:
        manifolds.append(manifold := symmfd.load(file))
        table = np.loadtxt(file.with_suffix(".csv"), delimiter=",", skiprows=1)
        rows.append(compared(manifold, *np.split(table[:, :-1], 2, axis=1), table[:, -1]))
    for sizes in (4, 48, 48, 100), (12, 64, 64, 128):
        manifold, a, b = drawn(*sizes)
        manifolds.append(manifold)
        rows.append(compared(manifold, a, b, measured_again(manifold, a, b)))
    header = ["Decoder", "symmfd", "Largest error", "GEORCE", "Median error", "Off by 1%", "Ratio"]
    print_table(f"Per pair at rtol={RTOL:g}, search included", header, rows)

    square = np.ones((1000, 1000))
    peak = 1e9 / best_of(5, lambda: square @ square.T.copy())[0]
    rates = [multiply_add_rate(manifold) for manifold in manifolds]
    print_table(
        f"The kernel with the Hessian. BLAS makes {peak / 1e9:.0f} billion multiply-adds a second",
        ["Decoder", "Per point", "Share of that rate"],
        [
            [row[0], duration(t), f"{rate / peak:.0%}"]
            for row, (t, rate) in zip(rows, rates, strict=True)
        ],
    )
    if files:
        seconds = first_answer(files[0], manifolds[0].dim)
        print(f"\nFirst answer on an empty cache: {duration(seconds)}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)

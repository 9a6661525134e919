"""Off the path of big batches on surfaces: lone pairs, more dimensions, boundaries, and GEORCE."""

import numpy as np
import sympy as sp
from baseline import Baseline
from distances import OPTIONS, checked, nearest_image, table_of
from timing import best_of, duration, print_table

import symmfd

LONE_PAIRS, BASELINE_PAIRS = 100, 40
SOLIDS = {3: "sin(x0)*x1 + cos(x1 + x2)", 4: "sin(x0)*x1 + cos(x1 + x2) + sin(x3 - x0)"}


def baseline_time(manifold: symmfd.Manifold, a: np.ndarray, b: np.ndarray) -> float:
    baseline = Baseline(manifold.symbolic.metric, manifold.symbolic.coordinates)
    ends = list(zip(a, b, strict=True))[:BASELINE_PAIRS]
    return best_of(2, lambda: [baseline.distance(*pair) for pair in ends])[0] / len(ends)


def row(call: str, slow: float, ours: float) -> list[str]:
    return [call, duration(slow), duration(ours), f"{slow / ours:.1f}×"]


def lone(name: str) -> list[str]:
    manifold, a, b, truth = table_of(name)
    ends = list(zip(a, b, strict=True))[:LONE_PAIRS]
    seconds, found = best_of(4, lambda: [manifold.distance(*pair, **OPTIONS) for pair in ends])
    checked(np.array(found), truth[:LONE_PAIRS])
    slow = baseline_time(manifold, a, nearest_image(name, a, b))
    return row(f"One pair per call, {name}", slow, seconds / LONE_PAIRS)


def solid(dim: int) -> list[str]:
    manifold = symmfd.Manifold({"x": dim}, ["x", SOLIDS[dim]])
    a, b = np.random.default_rng(0).uniform(-2, 2, (2, 400, dim))
    seconds, found = best_of(3, lambda: manifold.distance(a, b, **OPTIONS))
    checked(found, manifold.distance(a, b, rtol=1e-9))
    return row(f"Batch in {dim} dimensions", baseline_time(manifold, a, b), seconds / len(a))


def boundary() -> list[str]:
    manifold, a, b, truth = table_of("plane_with_hole")
    seconds, found = best_of(3, lambda: manifold.distance(a, b, **OPTIONS))
    checked(found, truth)
    slow = baseline_time(*table_of("helicoid")[:3])
    return row("Batch round a hole, beside the helicoid's baseline", slow, seconds / len(a))


def against_georce(name: str) -> list[str]:
    import georce
    import jax.numpy as jnp

    manifold, a, b, truth = table_of(name)
    symbolic = manifold.symbolic
    values = {s: manifold.parameters.get(s.name, s) for s in symbolic.embedding.free_symbols}
    image = sp.lambdify([symbolic.coordinates], list(symbolic.embedding.subs(values)), "jax")
    peer, ends = georce.solver(lambda x: jnp.array(image(x))), nearest_image(name, a, b)
    slow, theirs = best_of(2, lambda: [float(peer(*pair)) for pair in zip(a, ends, strict=True)])
    seconds, found = best_of(3, lambda: manifold.distance(a, b, **OPTIONS))
    checked(found, truth)
    errors = np.abs(np.array(theirs) / truth - 1)
    spread = f"{np.median(errors):.0e}", f"{np.mean(~(errors < 0.01)):.0%}"
    return [*row(name, slow / len(a), seconds / len(a)), *spread]


def main() -> None:
    surfaces = "helicoid", "sinusoid", "torus"
    rows = [*map(lone, surfaces), *map(solid, SOLIDS), boundary()]
    print_table("Other calls", ["Call", "Baseline", "symmfd", "Ratio"], rows)
    header = ["Surface", "GEORCE", "symmfd", "Ratio", "Its median error", "Off by over 1%"]
    print_table("Against GEORCE", header, [against_georce(name) for name in surfaces])


if __name__ == "__main__":
    main()

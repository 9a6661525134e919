"""Routes over elevation grids, beside SciPy's Dijkstra on the grid's eight-neighbour graph.

    python benchmarks/terrain.py

The real grid is the Jacksboro fault, from the US Geological Survey, as Matplotlib ships it. Every
route is measured again as a polyline on SciPy's spline.
"""

import time

import numpy as np
from matplotlib import cbook
from scipy.interpolate import RectBivariateSpline
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra
from timing import best_of, duration, print_table

import symmfd

PAIRS = 24
RTOL = 1e-4
SMOOTH = "sin(x)*cos(0.7*y) + 0.3*exp(-(x - 3)^2 - (y - 4)^2)"


def graph_of(heights: np.ndarray, spacing: np.ndarray) -> csr_array:
    nodes = np.arange(heights.size, dtype=np.int32).reshape(heights.shape)
    i, j = np.indices(heights.shape)
    places = np.stack([i * spacing[0], j * spacing[1], heights], axis=2).reshape(-1, 3)
    pairs = [(nodes[1:], nodes[:-1]), (nodes[:, 1:], nodes[:, :-1])]
    pairs += [(nodes[1:, 1:], nodes[:-1, :-1]), (nodes[1:, :-1], nodes[:-1, 1:])]
    first, second = (np.concatenate([pair[k].ravel() for pair in pairs]) for k in (0, 1))
    lengths = np.linalg.norm(places[first] - places[second], axis=1)
    edges = coo_array((lengths, (first, second)), shape=(heights.size, heights.size))
    return csr_array(edges + edges.T)


def on_real_grid(name: str, heights: np.ndarray, spacing: np.ndarray) -> list[str]:
    terrain, graph = (
        symmfd.load("terrain", heights=heights, spacing=spacing),
        graph_of(heights, spacing),
    )
    axes = (step * np.arange(size) for size, step in zip(heights.shape, spacing, strict=True))
    spline = RectBivariateSpline(*axes, heights)
    ends = np.random.default_rng(0).integers(0, heights.shape, (PAIRS, 2, 2))
    ends[0] = [0, 0], np.array(heights.shape) - 1
    terrain.distance(*ends[1] * spacing, rtol=RTOL)
    rows = []
    for pair, (a, b) in zip(ends, ends * spacing, strict=True):
        source, target = np.ravel_multi_index(pair.T, heights.shape)
        theirs, field = best_of(2, lambda source=source: dijkstra(graph, indices=source))
        ours, route = best_of(2, lambda a=a, b=b: terrain.geodesic(a, b, rtol=RTOL, n_jobs=1))
        plan = route.path(np.linspace(0, 1, 40_000))
        measured = np.linalg.norm(np.diff(np.c_[plan, spline.ev(*plan.T)], axis=0), axis=1).sum()
        tight = terrain.geodesic(a, b, rtol=RTOL / 100, n_jobs=1).length
        gaps = abs(route.length / measured - 1), route.length / tight - 1
        rows.append([ours, theirs, route.status == 0, *gaps, field[target] / route.length - 1])
    ours, theirs, is_ok, off, excess, longer = np.array(rows).T
    return [
        f"{name}, {heights.shape[0]} × {heights.shape[1]}",
        f"{duration(np.median(ours))}, {duration(ours.max())}",
        duration(np.median(theirs)),
        f"{is_ok.sum():.0f} of {PAIRS}",
        f"{off.max():.0e}",
        f"{excess.max():.0e}",
        f"{np.median(longer):.1%}",
    ]


def on_smooth_grid(side: int) -> list[str]:
    box = {"x": [0, 8], "y": [0, 8]}
    formula = symmfd.Manifold(["x", "y"], ["x", "y", SMOOTH], domain=box)
    axis = np.linspace(0, 8, side)
    heights = formula.embed(np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=2))[..., 2]
    a, b = np.random.default_rng(0).uniform(0, 8, (2, 100, 2))
    started = time.perf_counter()
    terrain = symmfd.load("terrain", heights=heights, spacing=axis[1])
    terrain.distance(a[0], b[0], rtol=1e-6)
    first = time.perf_counter() - started
    seconds, found = best_of(2, lambda: terrain.distance(a, b, rtol=1e-6, n_jobs=1))
    error = np.abs(found / formula.distance(a, b) - 1).max()
    return [f"{side} × {side}", duration(first), duration(seconds / len(a)), f"{error:.0e}"]


if __name__ == "__main__":
    with np.load(cbook.get_sample_data("jacksboro_fault_dem.npz", asfileobj=False)) as file:
        jacksboro = file["elevation"].astype(float)
    print_table(
        f"One route at rtol={RTOL:g}, on one thread",
        [
            *("Grid", "symmfd: median, most", "Dijkstra", "OK", "Off SciPy's spline by"),
            *(f"Above rtol={RTOL / 100:g} by", "Dijkstra longer by"),
        ],
        [
            on_real_grid("Jacksboro", jacksboro, np.array([92.5, 74.5])),
            on_real_grid("the same, twice as steep", 2 * jacksboro, np.array([92.5, 74.5])),
        ],
    )
    print_table(
        "A smooth surface on a grid, against its formula, at rtol=1e-6",
        ["Grid", "First answer", "Per pair", "Largest error"],
        [on_smooth_grid(side) for side in (200, 1000)],
    )

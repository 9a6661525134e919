"""Many pairs at a loose tolerance, beside the grids that users write; and costly learners.

    python benchmarks/many_points.py [--data FOLDER] [--only fields scaling learners]

The folder holds marmousi.npz, and the fields are timed beside scikit-fmm.
"""

import argparse
import itertools
import math
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
from hard_pairs import REFERENCE, table, unit
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from sklearn.metrics import adjusted_rand_score
from timing import best_of, duration, print_table

import symmfd

SIDE = 100
HEADER = ["Work", "symmfd", "Peer", "Ratio", "Our worst error", "The peer's"]


def by_a_grid(embed: Callable[[np.ndarray], np.ndarray], codes: np.ndarray) -> np.ndarray:
    """Dijkstra's method on ambient chords across up to three cells."""
    lower, upper = codes.min(axis=0), codes.max(axis=0)
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T
    images, parts = embed(lower + places * (upper - lower) / (SIDE - 1)), []
    for step in itertools.product(range(4), range(-3, 4)):
        if math.gcd(*step) == 1 and step > (0, 0):
            rows = np.flatnonzero(((places + step >= 0) & (places + step < SIDE)).all(axis=1))
            ends = rows + step[0] * SIDE + step[1]
            parts.append((np.linalg.norm(images[ends] - images[rows], axis=1), rows, ends))
    lengths, rows, ends = map(np.concatenate, zip(*parts, strict=True))
    nodes = np.rint((codes - lower) / (upper - lower) * (SIDE - 1)).astype(int) @ [SIDE, 1]
    graph = coo_array((lengths, (rows.astype(np.int32), ends.astype(np.int32))), (SIDE**2,) * 2)
    return dijkstra(graph.tocsr(), directed=False, indices=nodes)[:, nodes]


def matrix_row(
    name: str, space: symmfd.Manifold, codes: np.ndarray, rtol: float, checked: int = 300
) -> list[str]:
    i, j = np.random.default_rng(0).choice(len(codes), (2, checked))
    i, j = i[i != j], j[i != j]
    space.pairwise(codes[:40], rtol=0.1, n_jobs=1)
    ours, matrix = best_of(1, lambda: space.pairwise(codes, rtol=rtol, n_jobs=1))
    theirs, rough = best_of(1, lambda: by_a_grid(space.embed, codes))
    truth = space.geodesic(codes[i], codes[j], rtol=rtol / 5).length
    errors = [np.abs(found[i, j] / truth - 1).max() for found in (matrix, rough)]
    return compared(name, ours, theirs, errors, 1.2 * rtol)


def compared(
    name: str, ours: float, theirs: float, errors: list[float], allowed: float = 1e-2
) -> list[str]:
    assert errors[0] < allowed, errors
    times = [duration(ours), duration(theirs), f"{ours / theirs:.1f}"]
    return [name, *times, *(f"{error:.1e}" for error in errors)]


def marmousi_row(folder: Path) -> list[str]:
    import skfmm

    speeds, cell = np.load(folder / "marmousi.npz")["V"].astype(float), 0.0125
    ground = symmfd.load(REFERENCE / "applied/velocity_grid2.yaml", V=speeds, h=cell)
    rows = np.loadtxt(REFERENCE / "applied/marmousi.csv", delimiter=",", skiprows=1)
    source, known = rows[0, :2], rows[:, 2:4]
    more = np.random.default_rng(0).uniform(0, [17, 3.5], (5000 - len(rows), 2))
    receivers = np.vstack([known, more])
    ours, found = best_of(2, lambda: ground.distance(source, receivers, rtol=1e-2, n_jobs=1))
    front = np.ones(speeds.shape)
    front[tuple(np.rint(source / cell).astype(int))] = 0
    theirs, field = best_of(2, lambda: skfmm.travel_time(front, speeds, cell))
    read = field[tuple(np.rint(known / cell).astype(int).T)]
    errors = [np.abs(own / rows[:, 4] - 1).max() for own in (found[: len(rows)], read)]
    return compared("Marmousi, one source to 5,000 receivers, `rtol=1e-2`", ours, theirs, errors)


def volume_row() -> list[str]:
    """The speed rises linearly with depth, so the rays are arcs and the times are known."""
    import skfmm

    side, rng = 64, np.random.default_rng(0)
    speeds = np.broadcast_to(1 + 2 * np.arange(side) / side, (side,) * 3).copy()
    ground = symmfd.Manifold(
        ["x", "y", "z"],
        metric="1/interpolate(V, x, y, z)^2",
        parameters={"V": speeds},
        domain=dict.fromkeys("xyz", (0, side - 1)),
    )
    source, receivers = np.array([20, 30, 2]), rng.integers(0, [side, side, 40], (5000, 3))
    receivers = receivers[(receivers != source).any(axis=1)]
    ends = speeds[tuple(source)] * speeds[tuple(receivers.T)]
    squares = ((receivers - source) ** 2).sum(axis=1)
    truth = np.arccosh(1 + squares * (2 / side) ** 2 / (2 * ends)) * side / 2
    ours, found = best_of(2, lambda: ground.distance(source, receivers, rtol=1e-2, n_jobs=1))
    front = np.ones(speeds.shape)
    front[tuple(source)] = 0
    theirs, field = best_of(2, lambda: skfmm.travel_time(front, speeds))
    errors = [np.abs(own / truth - 1).max() for own in (found, field[tuple(receivers.T)])]
    return compared(
        "A grid of 64³, one source to 5,000 receivers, `rtol=1e-2`", ours, theirs, errors
    )


def memory_row(space: symmfd.Manifold, count: int) -> list[str]:
    tracemalloc.start()
    seconds, matrix = best_of(
        1, lambda: space.pairwise(space.sample(count, 0), rtol=1e-2, n_jobs=1)
    )
    peak = tracemalloc.get_traced_memory()[1] - matrix.nbytes
    tracemalloc.stop()
    return [f"{count:,}", duration(seconds), f"{peak / 1e6:.0f} MB"]


def tolerance_rows() -> list[list[str]]:
    """On lumps that overlap, so that there are close calls."""
    space, a, _, _ = table("applied/binormal")
    rng, lumps = np.random.default_rng(0), np.arange(200) % 4
    X, rows, exact = (
        0.3 * a[:4][lumps] + 0.7 * a[rng.integers(len(a), size=(3, 200))].mean(0),
        [],
        [],
    )
    for rtol in 1e-6, 1e-3, 1e-2, 1e-1:
        voter = symmfd.KNeighborsClassifier(space, rtol=rtol, n_jobs=1).fit(X[:100], lumps[:100])
        voting, votes = best_of(1, lambda voter=voter: voter.predict(X[100:]))
        means = symmfd.KMeans(space, 4, rtol=rtol, n_jobs=1, random_state=0)
        clustering, labels = best_of(1, lambda means=means: means.fit_predict(X))
        exact = exact or [votes, labels]
        agreements = (votes == exact[0]).mean(), adjusted_rand_score(exact[1], labels)
        rows.append([f"{rtol:.0e}", duration(voting), duration(clustering)])
        rows[-1] += [f"{share:.2f}" for share in agreements]
    return rows


def learner_rows() -> list[list[str]]:
    space, a, _, _ = table("applied/binormal")
    rng, lumps, one_unit = np.random.default_rng(0), np.arange(500) % 4, unit()
    X = a[:4][lumps] + 0.06 * a.std(axis=0) * rng.normal(size=(500, space.dim))
    space.distance(X[:8], X[8:16])
    seconds, labels = best_of(
        1, lambda: symmfd.KMeans(space, 4, n_jobs=1, random_state=0).fit_predict(X)
    )
    assert adjusted_rand_score(lumps, labels) == 1
    rows = [["`KMeans`, 500 points", duration(seconds), f"{seconds / one_unit:,.0f}"]]
    seconds, _ = best_of(
        1, lambda: symmfd.LMNN(space, n_jobs=1, random_state=0).fit(X[:200], lumps[:200])
    )
    return [*rows, ["`LMNN`, 200 points", duration(seconds), f"{seconds / one_unit:,.0f}"]]


def main() -> None:
    parser, parts = argparse.ArgumentParser(description=__doc__), ["fields", "scaling", "learners"]
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options, decoder = parser.parse_args(), table("decoders/decoder_2d")[0]
    if "fields" in options.only:
        codes = decoder.sample(300, 0)
        rows = [matrix_row(f"300 codes, `rtol={r:.0e}`", decoder, codes, r) for r in (1e-2, 1e-3)]
        rows += [marmousi_row(options.data)] if options.data else []
        print_table("Many points", HEADER, [*rows, volume_row()])
    if "scaling" in options.only:
        rows = [memory_row(decoder, count) for count in (300, 3000)]
        print_table("`pairwise` at `rtol=1e-2`", ["Codes", "Time", "Beyond the matrix"], rows)
    if "learners" in options.only:
        print_table("Bivariate normals in four lumps", ["Work", "Time", "Units"], learner_rows())
        header = ["`rtol`", "k-NN", "`KMeans`", "Same votes", "Rand index"]
        print_table("The same, in lumps that overlap", header, tolerance_rows())


if __name__ == "__main__":
    main()

"""Many pairs at a loose tolerance, beside the grids that users write; and costly learners.

    python benchmarks/many_points.py [--data FOLDER]

The folder holds marmousi.npz, which is timed beside scikit-fmm.
"""

import argparse
import itertools
import math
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
    assert errors[0] < 1.2 * rtol, errors
    return [
        name,
        duration(ours),
        duration(theirs),
        f"{ours / theirs:.1f}",
        *(f"{e:.1e}" for e in errors),
    ]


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
    assert errors[0] < 1e-2, errors
    name = "Marmousi, one source to 5,000 receivers, `rtol=1e-2`"
    return [
        name,
        duration(ours),
        duration(theirs),
        f"{ours / theirs:.1f}",
        *(f"{e:.1e}" for e in errors),
    ]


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    folder, decoder = parser.parse_args().data, table("decoders/decoder_2d")[0]
    rows = [
        matrix_row(f"{count:,} codes, `rtol={rtol:.0e}`", decoder, decoder.sample(count, 0), rtol)
        for count, rtol in ((300, 1e-2), (300, 1e-3), (3000, 1e-2))
    ]
    print_table("Many points", HEADER, rows + ([marmousi_row(folder)] if folder else []))
    print_table(
        "Learners on bivariate normals, in four lumps", ["Work", "Time", "Units"], learner_rows()
    )


if __name__ == "__main__":
    main()

"""Measure what learning gains on two real tables, beside the flat baseline.

    python benchmarks/real_tables.py DIR [--only emg weather]

DIR holds emg_covariances.npz (Guerard and Renault) and weather.csv.gz (Iowa Environmental Mesonet,
through Wickham's nycflights13). Accuracy is on whole repetitions, or weeks, that were held out.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import symmfd

WEIGHTS_ALONE = {"learn_parameters": ["weights"], "linear": False}
# The learner, its arguments, and whether it is told the groups.
LEARNERS = {
    "LMNN": (symmfd.LMNN, {}, False),
    "LMNN, groups": (symmfd.LMNN, {}, True),
    "LMNN, groups, validate": (symmfd.LMNN, {"validate": True}, True),
    "NCA, groups, validate": (symmfd.NCA, {"validate": True}, True),
    "NCA of weights": (symmfd.NCA, WEIGHTS_ALONE, False),
    "NCA of weights, groups": (symmfd.NCA, WEIGHTS_ALONE, True),
    "NCA of weights, groups, validate": (symmfd.NCA, {**WEIGHTS_ALONE, "validate": True}, True),
}


@dataclass(frozen=True)
class Table:
    """`splits` are the rows to learn from and the rows to score."""

    manifold: symmfd.Manifold
    points: np.ndarray
    flat: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]
    n_neighbors: int


def main(argv: Sequence[str] | None = None) -> None:
    tables = {"emg": emg, "weather": weather}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    arguments = parser.parse_args(argv)
    # A linear map tears the weather's circles. That is one of the things measured.
    warnings.simplefilter("ignore", symmfd.SymmfdWarning)
    for name in arguments.only:
        print(f"\n{name:<36}{'accuracy':>9}{'kept':>7}{'seconds':>9}")
        for row in rows(tables[name](arguments.data)):
            print(row, flush=True)


def rows(table: Table) -> Iterator[str]:
    for name, space, points in (
        ("flat", None, table.flat),
        ("manifold", table.manifold, table.points),
    ):
        hits = [correct(table, space, points, *split) for split in table.splits]
        yield f"{name:<36}{np.concatenate(hits).mean():9.3f}"
    for name, (learner, keywords, has_groups) in LEARNERS.items():
        if "learn_parameters" in keywords and "weights" not in table.manifold.parameters:
            continue
        started, hits, kept = time.process_time(), [], []
        for seen, scored in table.splits:
            model = learner(table.manifold, **keywords, random_state=0, n_jobs=1)
            groups = table.groups[seen] if has_groups else None
            model.fit(table.points[seen], table.labels[seen], groups=groups)
            hits.append(
                correct(table, model.manifold_, model.transform(table.points), seen, scored)
            )
            kept.append(model.kept_)
        seconds = (time.process_time() - started) / len(kept)
        yield f"{name:<36}{np.concatenate(hits).mean():9.3f}{np.mean(kept):7.2f}{seconds:9.1f}"


def correct(
    table: Table, space: object, points: np.ndarray, seen: np.ndarray, scored: np.ndarray
) -> np.ndarray:
    model = symmfd.KNeighborsClassifier(space, table.n_neighbors, n_jobs=1)
    return (
        model.fit(points[seen], table.labels[seen]).predict(points[scored]) == table.labels[scored]
    )


def emg(folder: Path) -> Table:
    """The log-Euclidean metric is flat in the matrix logarithm. Each recording stands alone."""
    data = dict(np.load(folder / "emg_covariances.npz"))
    i, j = np.triu_indices(8)
    matrices = np.empty((len(data["upper"]), 8, 8))
    matrices[:, i, j] = matrices[:, j, i] = data["upper"]
    values, axes = np.linalg.eigh(matrices)
    logs = (axes * np.log(values)[:, None]) @ axes.transpose(0, 2, 1)
    points, flat = (m[:, i, j] * np.where(i == j, 1, np.sqrt(2)) for m in (logs, matrices))
    splits = [
        tuple(np.flatnonzero((data["recording"] == one) & rows) for rows in (~held_out, held_out))
        for one in np.unique(data["recording"])
        for held_out in (data["fold"] == fold for fold in range(3))
    ]
    space = symmfd.load("euclidean", dim=36)
    return Table(space, points, flat, data["gesture"], data["repetition"], splits, 5)


def weather(folder: Path) -> Table:
    """Humidity in thirds, from hour, season and wind direction, wind speed and pressure."""
    data = np.genfromtxt(folder / "weather.csv.gz", delimiter=",", names=True)
    data = np.random.default_rng(0).choice(data, 2000, replace=False)
    turns = np.column_stack([data["hour"] / 24, data["day_of_year"] / 365, data["wind_dir"] / 360])
    plane = np.column_stack([data["wind_speed"], data["pressure"]])
    angles, plane = 2 * np.pi * turns, (plane - plane.mean(axis=0)) / plane.std(axis=0)
    labels = np.digitize(data["humid"], np.quantile(data["humid"], [1 / 3, 2 / 3]))
    weeks = (data["day_of_year"] // 7).astype(int)
    splits = [(np.flatnonzero(weeks % 5 != k), np.flatnonzero(weeks % 5 == k)) for k in range(5)]
    line = symmfd.load("euclidean", dim=1)
    space = symmfd.product("circle", "circle", "circle", line, line)
    flat = np.hstack([np.cos(angles), np.sin(angles), plane])
    return Table(space, np.hstack([angles, plane]), flat, labels, weeks, splits, 25)


if __name__ == "__main__":
    main(sys.argv[1:])

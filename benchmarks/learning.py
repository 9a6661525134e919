"""Measure the metric learners: beside metric-learn, at scale, and on curved manifolds.

    python benchmarks/learning.py [--peers PYTHON] [--splits 3]

PYTHON is the interpreter of an environment with metric-learn==0.7.0 and scikit-learn==1.7.2.
Times are CPU seconds on one thread. Accuracy is that of 3-NN on points that learning did not see.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn import datasets, neighbors
from sklearn.model_selection import train_test_split

import symmfd

# Manifolds with no closed form, and the middle of the region where their data lies.
CURVED = {"helicoid": (0.5, 0), "sinusoid": (0, 0), "paraboloid": (0, 0), "torus": (0, 0)}
STRETCH = np.array([[0.15, 0.0], [0.5, 2.5]])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", metavar="PYTHON", help="interpreter that has metric-learn")
    parser.add_argument("--splits", type=int, default=3, help="random splits to average over")
    arguments = parser.parse_args(argv)
    beside_the_peer(arguments.peers, arguments.splits)
    at_scale()
    on_curved_manifolds(arguments.splits)


def beside_the_peer(python: str | None, n_splits: int) -> None:
    print(f"Flat LMNN, 70% to train, mean of {n_splits} splits")
    print_row("data", "no learning", "symmfd", "seconds", "metric-learn", "seconds", "speed-up")
    for name, load in (("digits", datasets.load_digits), ("wine", datasets.load_wine)):
        X, y = load(return_X_y=True)
        splits = [
            train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
            for seed in range(n_splits)
        ]
        plain = np.mean([flat_accuracy(np.eye(X.shape[1]), *split) for split in splits])
        accuracy, seconds = np.mean([ours(*split) for split in splits], axis=0)
        cells = [f"{plain:.3f}", f"{accuracy:.3f}", f"{seconds:.2f}"]
        if python is not None:
            accuracy, slower = np.mean([theirs(python, *split) for split in splits], axis=0)
            cells += [f"{accuracy:.3f}", f"{slower:.2f}", f"{slower / seconds:.0f}x"]
        print_row(name, *cells)
    if python is None:
        print("metric-learn was not run: give --peers.")


def ours(*split: np.ndarray) -> tuple[float, float]:
    model = symmfd.LMNN(n_neighbors=3, random_state=0, n_jobs=1)
    model.fit(split[0][:50], split[2][:50])  # The peer's imports are not timed either.
    started = time.process_time()
    model.fit(split[0], split[2])
    seconds = time.process_time() - started
    return flat_accuracy(model.components_, *split), seconds


def theirs(python: str, *split: np.ndarray) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        data, result = Path(folder, "data.npz"), Path(folder, "result.npz")
        np.savez(data, X=split[0], y=split[2])
        script = Path(__file__).with_name("learning_peer.py")
        subprocess.run([python, script, data, result], check=True)
        with np.load(result) as fitted:
            return flat_accuracy(fitted["components"], *split), float(fitted["seconds"])


def flat_accuracy(matrix: np.ndarray, *split: np.ndarray) -> float:
    """Both libraries' maps are scored by scikit-learn's classifier."""
    train, test, train_labels, test_labels = split
    classifier = neighbors.KNeighborsClassifier(3).fit(train @ matrix.T, train_labels)
    return classifier.score(test @ matrix.T, test_labels)


def at_scale() -> None:
    X, y = datasets.make_classification(12_000, 30, n_informative=10, n_classes=5, random_state=0)
    split = train_test_split(X, y, train_size=10_000, random_state=0)
    accuracy, seconds = ours(*split)
    tracemalloc.start()
    symmfd.LMNN(n_neighbors=3, random_state=0, n_jobs=1).fit(split[0], split[2])
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print("\nFlat LMNN, 10,000 points in 30 dimensions, five overlapping classes")
    print_row("no learning", "symmfd", "seconds", "peak MB allocated")
    plain = flat_accuracy(np.eye(30), *split)
    print_row(f"{plain:.3f}", f"{accuracy:.3f}", f"{seconds:.1f}", f"{megabytes:.0f}")


def on_curved_manifolds(n_splits: int) -> None:
    print(f"\nFour classes, clean and under a known stretch, 120 to train, mean of {n_splits} sets")
    print_row("manifold", "data", "no learning", "MMC", "seconds", "LMNN", "seconds")
    for name, middle in CURVED.items():
        manifold = symmfd.load(name)
        for kind, stretch in (("clean", np.eye(2)), ("stretched", STRETCH)):
            sets = [four_classes(middle, stretch, seed) for seed in range(n_splits)]
            cells = []
            for learner in (None, symmfd.MMC, symmfd.LMNN):
                accuracy, seconds = np.mean([curved(manifold, learner, *s) for s in sets], axis=0)
                cells += [f"{accuracy:.3f}"] + [f"{seconds:.2f}"] * (learner is not None)
            print_row(name, kind, *cells)


def four_classes(middle: Sequence[float], stretch: np.ndarray, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    labels = np.arange(420) % 4
    points = np.column_stack([0.4 * labels - 0.6, 0 * labels]) + rng.normal(0, (0.1, 0.4), (420, 2))
    return train_test_split(
        (points + middle) @ stretch.T, labels, train_size=120, stratify=labels, random_state=seed
    )


def curved(
    manifold: symmfd.Manifold, learner: type | None, *split: np.ndarray
) -> tuple[float, float]:
    train, test, train_labels, test_labels = split
    started = time.process_time()
    if learner is not None:
        model = learner(manifold, random_state=0, n_jobs=1).fit(train, train_labels)
        train, test = model.transform(train), model.transform(test)
    seconds = time.process_time() - started
    classifier = symmfd.KNeighborsClassifier(manifold, 3).fit(train, train_labels)
    return classifier.score(test, test_labels), seconds


def print_row(*cells: str) -> None:
    print("".join(f"{cell:<14}" for cell in cells).rstrip(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

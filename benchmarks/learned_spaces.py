"""Pullbacks beside splines trained by Adam, and the density metric beside flat space.

    python benchmarks/learned_spaces.py [--data FOLDER] [--only paths matrix density]

It needs PyTorch. The folder holds uci_tables.npz.
"""

import argparse
import runpy
from pathlib import Path

import numpy as np
import torch
from hard_pairs import REFERENCE
from many_points import HEADER, matrix_row
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.semi_supervised import LabelSpreading
from timing import best_of, duration, print_table

import symmfd
import symmfd.torch

BASELINE = runpy.run_path(str(REFERENCE / "vae" / "decoder.py"))
TIMES, DRAWS = np.linspace(0, 1, 1025), 20


def trained(name: str) -> tuple[torch.nn.Module, np.ndarray]:
    return BASELINE["load"](REFERENCE / "vae" / f"{name}.npz")


def random_decoders() -> dict[str, tuple[torch.nn.Module, np.ndarray, int]]:
    torch.manual_seed(0)
    nn, codes = torch.nn, np.random.default_rng(0).normal(size=(1000, 32))
    large = nn.Sequential(
        *(
            nn.Linear(32, 128),
            nn.ReLU(),
            nn.Linear(128, 6272),
            nn.ReLU(),
            nn.Unflatten(1, (128, 7, 7)),
        ),
        *(nn.ConvTranspose2d(128, 64, 4, 2, 1), nn.ReLU(), nn.ConvTranspose2d(64, 1, 4, 2, 1)),
        *(nn.Sigmoid(), nn.Flatten()),
    )
    return {
        "32 dimensions, random weights": (BASELINE["Decoder"](32, nn.ReLU).eval(), codes, 20),
        "28 by 28 pixels, 0.9 million random weights": (large.eval(), codes, 1),
    }


def path_row(name: str, decoder: torch.nn.Module, codes: np.ndarray, count: int) -> list[str]:
    a, b = codes[np.random.default_rng(0).choice(len(codes), (2, count), replace=False)]

    def measured(paths: np.ndarray) -> np.ndarray:
        images = (decoder(torch.tensor(path).float()) for path in paths)
        return np.array([own.diff(dim=0).norm(dim=1).sum().item() for own in images])

    def ours(**options: str) -> symmfd.Geodesic:
        return symmfd.torch.pullback(decoder, codes).geodesic(a, b, n_jobs=1, **options)

    decoder.requires_grad_(False)
    adam, splines = best_of(1, lambda: BASELINE["splines"](decoder, a, b, TIMES))
    (searched, found), (from_chords, _) = best_of(1, ours), best_of(1, lambda: ours(start="chord"))
    lengths = measured(found.path(TIMES))
    assert np.abs(found.length / lengths - 1).max() < 1e-2
    times = (duration(seconds / count) for seconds in (adam, searched, from_chords))
    return [
        name,
        *times,
        f"{found.ok.mean():.0%}",
        f"{(lengths / measured(splines)).max() - 1:+.2%}",
    ]


def density_row(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    X, classes = PCA(min(16, X.shape[1]), random_state=0).fit_transform(X), np.unique(y)
    space, scores = symmfd.DensityMetric().fit(X).manifold_, []
    for seed in range(DRAWS):
        order = np.random.default_rng(seed).permutation(len(y))
        known = np.concatenate([order[y[order] == own][:2] for own in classes])
        is_known = np.isin(np.arange(len(y)), known)
        guesses = [
            symmfd.KNeighborsClassifier(None, 1).fit(X[known], y[known]).predict(X),
            LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=500)
            .fit(X, np.where(is_known, y, -1))
            .transduction_,
            symmfd.KNeighborsClassifier(space, 1, method="graph")
            .fit(X[known], y[known])
            .predict(X),
        ]
        scores.append([(own == y)[~is_known].mean() for own in guesses])
    clusterers = (
        symmfd.KMeans(None, len(classes), random_state=0),
        SpectralClustering(len(classes), affinity="nearest_neighbors", random_state=0),
        symmfd.KMeans(space, len(classes), method="graph", random_state=0),
    )
    return np.r_[
        np.mean(scores, axis=0), [adjusted_rand_score(y, c.fit_predict(X)) for c in clusterers]
    ]


def density(folder: Path | None) -> None:
    tables, stored = (
        {"digits": load_digits(return_X_y=True)},
        np.load(folder / "uci_tables.npz") if folder else {},
    )
    for name in (name for name in stored if f"{name}_labels" in stored):
        tables[name] = stored[name], np.unique(stored[f"{name}_labels"], return_inverse=True)[1]
    rows = {name: density_row(*table) for name, table in tables.items()}
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    header = [
        "Table",
        "1-NN: flat",
        "LabelSpreading",
        "density",
        "k-means: flat",
        "spectral",
        "density",
    ]
    print_table(
        "Two labels a class", header, [[k, *(f"{x:.3f}" for x in row)] for k, row in rows.items()]
    )

    def by_graph(X: np.ndarray) -> None:
        symmfd.DensityMetric().fit(X).manifold_.nearest(X[:20], X, method="graph", n_jobs=1)

    sizes = 10_000, 100_000
    clouds = (np.random.default_rng(0).normal(size=(size, 4)) for size in sizes)
    rows = [[f"{len(X):,}", duration(best_of(1, lambda X=X: by_graph(X))[0])] for X in clouds]
    print_table("Fit and label a normal cloud in four dimensions", ["Rows", "Time"], rows)


def main() -> None:
    parts = ("paths", "matrix", "density")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    torch.set_num_threads(1)
    if "paths" in options.only:
        cases = {"8 dimensions, trained": (*trained("vae_8_relu"), 20)} | random_decoders()
        header = ["Decoder", "Adam", "symmfd", "From the chord", "`OK`", "Longest, against Adam's"]
        print_table("A path through a decoder", header, [path_row(k, *x) for k, x in cases.items()])
    if "matrix" in options.only:
        decoder, codes = trained("vae_2_relu")
        space = symmfd.torch.pullback(decoder, codes)
        print_table(
            "A matrix", HEADER, [matrix_row("300 codes, `relu`", space, codes[:300], 1e-2, 60)]
        )
    if "density" in options.only:
        density(options.data)


if __name__ == "__main__":
    main()

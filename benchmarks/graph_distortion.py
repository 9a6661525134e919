"""Embed real graphs in 10 dimensions by distortion and by ranking, beside published figures.

    python benchmarks/graph_distortion.py DIR [--only phds power ranking given other scaling]

DIR holds CSPhDs.edges (de Nooy, Mrvar and Batagelj), power.edges (Watts and Strogatz),
usca312.edges (Burkardt) and football.gml (Girvan and Newman). The published figures are Shevkunov
and Prokhorenkova's (2021). Times are CPU seconds on one thread. Scores are computed here, from
`manifold_.pairwise`.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import networkx as nx
import numpy as np

import symmfd
from symmfd._learn.embed.graphs import embed_graph

# The file, the manifold, the loss, and what is published for that space, or the best product.
PARTS = {
    "phds": [("CSPhDs.edges", "auto", "distortion", 0.0337)],
    "power": [("power.edges", "auto", "distortion", 0.0249)],
    "ranking": [("CSPhDs.edges", "auto", "ranking", 0.994)],
    "given": [
        ("CSPhDs.edges", "euclidean", "distortion", 0.0475),
        ("CSPhDs.edges", "hyperboloid", "distortion", 0.0443),
    ],
    "other": [
        (name, space, "distortion", None)
        for name in ("football.gml", "usca312.edges")
        for space in ("euclidean", "auto")
    ],
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument(
        "--only", nargs="+", choices=[*PARTS, "scaling"], default=[*PARTS, "scaling"]
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    print(f"{'':<15}{'loss':<11}{'distortion':>11}{'mAP':>7}{'published':>10}{'seconds':>8}  space")
    for part in arguments.only:
        for name, space, loss, published in PARTS.get(part, []):
            print(f"{name:<15}{loss:<11}", end="")
            embed(arguments.data / name, space, loss, published, arguments.seed)
    if "scaling" in arguments.only:
        scaling(arguments.seed)


def embed(path: Path, space: str, loss: str, published: float | None, seed: int) -> None:
    kind = "lengths" if path.stem == "usca312" else "hops"
    matrix = symmfd.graph_dissimilarity(symmfd.read_graph(path), kind)
    started = time.process_time()
    model = symmfd.MDS(space, 10, loss=loss, random_state=seed, n_jobs=1).fit(matrix)
    seconds = time.process_time() - started
    lengths = model.manifold_.pairwise(model.embedding_) / model.scale_
    distortion = np.mean(np.abs(lengths[matrix > 0] / matrix[matrix > 0] - 1))
    precision = mean_average_precision(lengths, matrix == 1) if kind == "hops" else np.nan
    cells = f"{distortion:11.4f}{precision:7.3f}{published or '':>10}{seconds:8.0f}"
    weights = np.round(model.manifold_.parameters.get("weights", []), 2).tolist()
    print(f"{cells}  {model.manifold_.name} {weights or ''}", flush=True)


def mean_average_precision(lengths: np.ndarray, is_edge: np.ndarray) -> float:
    np.fill_diagonal(lengths, np.inf)
    hits = np.take_along_axis(is_edge, lengths.argsort(axis=1), axis=1)
    precisions = hits.cumsum(axis=1) / np.arange(1, len(hits) + 1)
    return float(np.mean(np.sum(precisions * hits, axis=1) / hits.sum(axis=1)))


def scaling(seed: int) -> None:
    print("\nSmall-world graphs in flat space, by distortion, with no matrix for the larger")
    for n_nodes in (1_000, 10_000):
        graph = nx.connected_watts_strogatz_graph(n_nodes, 4, 0.05, seed=seed)
        started = time.process_time()
        found = embed_graph(
            None, graph, n_components=10, loss="distortion", random_state=seed, n_jobs=1
        )
        seconds = time.process_time() - started
        print(f"{n_nodes:>8} nodes{found.scores().distortion:9.4f}{seconds:8.1f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

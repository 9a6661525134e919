"""Measure MDS beside scikit-learn's, the embedding of large graphs, and errors on real networks.

    python benchmarks/embedding.py [--data DIR] [--splits 10] [--nodes 100000] [--only PART ...]

DIR holds football.gml, polbooks.gml, adjnoun.gml, cora.cites and cora_labels.csv. Times are CPU
seconds on one thread. Every error is on nodes whose labels were withheld.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from sklearn import datasets, manifold
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import symmfd

PARTS = ("flat", "plane", "tuned", "large")
WITHHELD = 0.3
# Run by a fresh interpreter, so that the time and the memory are those of one command alone.
MEASURED = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Network:
    path: Path
    graph: nx.Graph
    labels: np.ndarray


@dataclass(frozen=True)
class Run:
    summary: dict
    rows: list[list[str]]
    seconds: float
    megabytes: float


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, metavar="DIR", help="folder of the public networks")
    parser.add_argument("--splits", type=int, default=10, help="random splits to average over")
    parser.add_argument("--nodes", type=int, default=100_000, help="size of the generated graph")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    arguments = parser.parse_args(argv)
    if arguments.data is None:
        print("The real networks were not run: give --data.")
    networks = [] if arguments.data is None else list(read_networks(arguments.data))
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        if "flat" in arguments.only:
            beside_scikit_learn(networks)
        if "plane" in arguments.only and networks:
            in_two_dimensions(networks[:-1], arguments.splits)
        if "tuned" in arguments.only and networks:
            tuned(networks, arguments.splits, Path(folder))
        if "large" in arguments.only:
            at_scale(networks[-1:], arguments.nodes, Path(folder))


def read_networks(folder: Path) -> Iterator[Network]:
    """Yield the small networks, then cora."""
    for name in ("football.gml", "polbooks.gml", "adjnoun.gml"):
        graph = symmfd.read_graph(folder / name)
        yield Network(folder / name, graph, np.array([str(v) for _, v in graph.nodes("value")]))
    graph = symmfd.read_graph(folder / "cora.cites")
    with open(folder / "cora_labels.csv", newline="") as file:
        labels = dict(csv.reader(file))
    yield Network(folder / "cora.cites", graph, np.array([labels[node] for node in graph]))


def beside_scikit_learn(networks: Sequence[Network]) -> None:
    print("\nFlat MDS in 2 dimensions. scikit-learn: one random start, the median of 3 seeds")
    print(f"{'':<14}{'points':>8}{'stress':>9}{'seconds':>9}{'theirs':>9}{'seconds':>9}")
    matrices = {n.path.stem: symmfd.graph_dissimilarity(n.graph) for n in networks[:-1]}
    matrices["iris"] = squareform(pdist(datasets.load_iris().data))
    matrices["digits"] = squareform(pdist(datasets.load_digits().data[:1000]))
    symmfd.MDS(n_jobs=1).fit(matrices["iris"])  # Neither side's start-up is timed.
    for name, matrix in matrices.items():
        cells = ""
        for fit in (our_mds, their_mds):
            results = []
            for seed in range(3):
                started = time.process_time()
                points = fit(matrix, seed)
                seconds = time.process_time() - started
                wanted = squareform(matrix)
                stress = np.linalg.norm(pdist(points) - wanted) / np.linalg.norm(wanted)
                results.append((stress, seconds))
            cells += "{:9.4f}{:9.3f}".format(*np.median(results, axis=0))
        print(f"{name:<14}{len(matrix):8}{cells}")


def our_mds(matrix: np.ndarray, seed: int) -> np.ndarray:
    return symmfd.MDS(random_state=seed, n_jobs=1).fit_transform(matrix)


def their_mds(matrix: np.ndarray, seed: int) -> np.ndarray:
    return manifold.smacof(matrix, n_init=1, random_state=seed)[0]


def in_two_dimensions(networks: Sequence[Network], n_seeds: int) -> None:
    print(f"\n5-NN error after MDS of hops in 2 dimensions: {n_seeds} embeddings, 10 splits each")
    print(f"{'':<14}{'flat':>16}{'hyperboloid':>16}")
    for network in networks:
        hops = symmfd.graph_dissimilarity(network.graph)
        cells = ""
        for space in ("euclidean", "hyperboloid"):
            errors = []
            for seed in range(n_seeds):
                points = symmfd.MDS(space, random_state=seed, n_jobs=1).fit_transform(hops)
                for number in range(10 * seed, 10 * seed + 10):
                    seen, withheld = split(network, number)
                    model = symmfd.KNeighborsClassifier(space, n_jobs=1)
                    model.fit(points[seen], network.labels[seen])
                    errors.append(1 - model.score(points[withheld], network.labels[withheld]))
            cells += f"{mean_and_spread(errors):>16}"
        print(f"{network.path.stem:<14}{cells}")


def tuned(networks: Sequence[Network], n_splits: int, folder: Path) -> None:
    print("\nsymmfd classify hyperboloid GRAPH --labels train.csv --tune")
    print(f"{'':<14}{'splits':>8}{'error':>16}{'reported':>10}{'seconds':>9}")
    for network in networks:
        nodes = np.array(network.graph)
        errors, runs = [], []
        # A large network's error varies little from split to split.
        for seed in range(n_splits if len(nodes) < 1000 else min(n_splits, 3)):
            seen, withheld = split(network, seed)
            with open(folder / "train.csv", "w", newline="") as file:
                rows = zip(nodes[seen], network.labels[seen], strict=True)
                csv.writer(file).writerows([("node", "label"), *rows])
            options = ["--labels", str(folder / "train.csv"), "--tune", "--seed", str(seed)]
            runs.append(run(folder, "classify", "hyperboloid", str(network.path), *options))
            predicted = dict(runs[-1].rows)
            errors.append(np.mean([predicted[nodes[i]] != network.labels[i] for i in withheld]))
        reported = np.mean([each.summary["error"] for each in runs])
        seconds = np.median([each.seconds for each in runs])
        cells = f"{len(runs):8}{mean_and_spread(errors):>16}{reported:10.3f}{seconds:9.1f}"
        print(f"{network.path.stem:<14}{cells}")


def at_scale(networks: Sequence[Network], n_nodes: int, folder: Path) -> None:
    print("\nsymmfd embed hyperboloid GRAPH, checked on the hops from 20 random nodes to all")
    print(f"{'':<14}{'nodes':>8}{'seconds':>9}{'MB':>7}{'stress':>9}{'checked':>9}{'Spearman':>10}")
    generated = nx.relabel_nodes(nx.barabasi_albert_graph(n_nodes, 3, seed=0), str)
    nx.write_edgelist(generated, folder / "scale_free.edges", data=False)
    hyperboloid = symmfd.load("hyperboloid")
    graphs = {network.path: network.graph for network in networks}
    for path, graph in {**graphs, folder / "scale_free.edges": generated}.items():
        result = run(folder, "embed", "hyperboloid", str(path))
        points = {node: list(map(float, point)) for node, *point in result.rows}
        hops, lengths = [], []
        for source in np.random.default_rng(0).choice(list(graph), 20):
            reached = nx.single_source_shortest_path_length(graph, source)
            hops += reached.values()
            lengths += hyperboloid.distance(points[source], [points[n] for n in reached]).tolist()
        excess = np.array(lengths) / result.summary["scale"] - hops
        print(
            f"{path.stem:<14}{len(graph):8}{result.seconds:9.1f}{result.megabytes:7.0f}"
            f"{result.summary['stress']:9.3f}{np.linalg.norm(excess) / np.linalg.norm(hops):9.3f}"
            f"{spearmanr(hops, lengths).statistic:10.2f}"
        )


def run(folder: Path, *arguments: str) -> Run:
    output = folder / "out.csv"
    command = [sys.executable, "-m", "symmfd", *arguments, "-o", str(output), "--json", "--jobs=1"]
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *command], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    summary, usage = done.stdout.rstrip().rsplit("\n", 1)
    seconds, size = map(float, usage.split())
    with open(output, newline="") as file:
        return Run(json.loads(summary), list(csv.reader(file))[1:], seconds, size / 1e6)


def split(network: Network, seed: int) -> list[np.ndarray]:
    return train_test_split(np.arange(len(network.labels)), test_size=WITHHELD, random_state=seed)


def mean_and_spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f} ± {np.std(values):.3f}"


if __name__ == "__main__":
    main()

"""Table 1: k-NN error on three networks, flat and hyperbolic, without and with LMNN."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from symmfd import plot
from symmfd._base.arrays import Floats
from symmfd._learn.distances import Distances
from symmfd._learn.embed.graphs import embed_graph
from symmfd._learn.folds import fold_numbers
from symmfd._learn.selection.evaluation import cross_validate, encode_labels
from symmfd._manifold.loading import resolve
from symmfd._reproduce.section import (
    Claim,
    Experiment,
    Run,
    Section,
    cell,
    spread,
    table,
    verdict_on_gain,
)
from symmfd._reproduce.sources import PUBLISHERS, Sources
from symmfd.plot._canvas import canvas_for
from symmfd.plot._sheets import sheet

_SPACES = ("euclidean", "hyperboloid")
_COLUMNS = {
    "euclidean": "Flat",
    "euclidean_lmnn": "with LMNN",
    "hyperboloid": "Hyperboloid",
    "hyperboloid_lmnn": "with LMNN",
}
#: Means and spreads as Aalto and Verma print them.
PRINTED = {
    "football": ((0.41, 0.01), (0.40, 0.09), (0.29, 0.09), (0.25, 0.10)),
    "polbooks": ((0.24, 0.05), (0.31, 0.12), (0.25, 0.06), (0.23, 0.06)),
    "adjnoun": ((0.58, 0.06), (0.56, 0.07), (0.55, 0.09), (0.49, 0.05)),
}
_ROWS = {"table1": "ours", "table1_authors": "the authors'", "table1_paper": "as printed"}
_NEIGHBOURS, _FOLDS = 5, 5

Errors = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _Network:
    """A graph to embed afresh for each seed, or the authors' points for each space."""

    name: str
    labels: Sequence[Any]
    graph: nx.Graph | None = None
    given: Mapping[str, Floats] | None = None

    def points(self, space: str, seed: int, n_jobs: int | None) -> Floats:
        if self.given is not None:
            return self.given[space]
        return embed_graph(space, self.graph, random_state=seed, n_jobs=n_jobs).points


def table_1(run: Run, sources: Sources) -> Experiment | None:
    networks, seeds = list(_networks(sources)), run.seeds(run.effort.table_seeds)

    def work(step: Callable[[], None]) -> Section:
        results: dict[str, Any] = {key: {} for key in (*_ROWS, "table1_guessing")}
        for network in networks:
            key = "table1" if network.given is None else "table1_authors"
            results[key][network.name] = _errors(network, seeds, run.n_jobs, step)
            results["table1_paper"][network.name] = {
                column: {"mean": mean, "std": std}
                for column, (mean, std) in zip(_COLUMNS, PRINTED[network.name], strict=True)
            }
            commonest = max(Counter(network.labels).values())
            results["table1_guessing"].setdefault(network.name, 1 - commonest / len(network.labels))
        graphs = [network for network in networks if network.graph is not None]
        figures = {"table1": _figure(graphs, seeds[0], run.n_jobs)} if graphs else {}
        text = [_method(len(seeds), list(results["table1_paper"])), _table(results)]
        return Section("Table 1: k-NN error", text, results, figures, list(_claims(results)))

    return Experiment(len(networks) * len(seeds), work) if networks else None


def _networks(sources: Sources) -> Iterator[_Network]:
    for name in PRINTED:
        if read := sources.network(f"{name}.gml"):
            yield _Network(name, read[1], graph=read[0])
        if found := sources.matrices(f"authors/{name}.mat", {"Beuc": 2, "Bhyp": 2, "Labels": 1}):
            given = dict(zip(_SPACES, found[:2], strict=True))
            yield _Network(name, found[2].ravel().tolist(), given=given)


def _errors(
    network: _Network, seeds: Sequence[int], n_jobs: int | None, step: Callable[[], None]
) -> Errors:
    codes = encode_labels(network.labels, len(network.labels))[1]
    errors: dict[str, list[float]] = {column: [] for column in _COLUMNS}
    for seed in seeds:
        folds = fold_numbers(codes, _FOLDS, seed)
        for space in _SPACES:
            points = network.points(space, seed, n_jobs)
            for column, learn in ((space, None), (f"{space}_lmnn", "lmnn")):
                predicted = cross_validate(
                    resolve(space), points, codes, folds, [_NEIGHBOURS],
                    learn=learn, random_state=seed, distances=Distances(n_jobs=n_jobs),
                )  # fmt: skip
                errors[column].append(float(np.mean(predicted[0] != codes)))
        step()
    return {column: spread(values) for column, values in errors.items()}


def _method(n_seeds: int, names: Sequence[str]) -> str:
    credits = ". ".join(f"{name}: {PUBLISHERS[f'{name}.gml'][0]}" for name in names)
    return (
        f"The error of {_NEIGHBOURS} nearest neighbours in {_FOLDS}-fold cross-validation, with "
        f"LMNN refitted in each fold. Mean and standard deviation over {n_seeds} seeds. A seed "
        "deals the folds, and starts our embedding: MDS of hop counts in two dimensions, which "
        "sees no label. Nothing is tuned. The paper does not give its k or its splits, so "
        f"its spreads and ours are not comparable. {credits}."
    )


def _table(results: Mapping[str, Any]) -> str:
    rows = (
        [name, source, *map(cell, results[key][name].values()), f"{guessing:.2f}"]
        for name, guessing in results["table1_guessing"].items()
        for key, source in _ROWS.items()
        if name in results[key]
    )
    return table(["Network", "Embedding", *_COLUMNS.values(), "Guessing the largest class"], rows)


def _claims(results: Mapping[str, Any]) -> Iterator[Claim]:
    comparisons = {
        "The hyperboloid errs less than flat space": ("euclidean", "hyperboloid"),
        "LMNN lowers the error on the hyperboloid": ("hyperboloid", "hyperboloid_lmnn"),
        "The hyperboloid with LMNN beats guessing": ("guessing", "hyperboloid_lmnn"),
    }
    for statement, (worse, better) in comparisons.items():
        for name, guessing in results["table1_guessing"].items():
            verdicts = []
            for key, whose in (("table1", "Ours"), ("table1_authors", "The authors'")):
                if name in results[key]:
                    errors = results[key][name] | {"guessing": spread([guessing])}
                    verdicts.append(f"{whose}: {verdict_on_gain(errors[worse], errors[better])}")
            yield Claim(f"{statement}: {name}", ". ".join(verdicts))


def _figure(networks: Sequence[_Network], seed: int, n_jobs: int | None) -> Figure:
    figure, axes = sheet([False] * len(networks))
    for ax, network in zip(axes, networks, strict=True):
        points = network.points("hyperboloid", seed, n_jobs)
        plot.network("hyperboloid", network.graph, points, network.labels, ax=ax, n_jobs=n_jobs)
        canvas_for(resolve("hyperboloid"), ax, None).set_title(f"{network.name}, our embedding")
    return figure

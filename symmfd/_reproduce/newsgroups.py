"""The clustering of 20 Newsgroups, on the authors' file and on real documents."""

from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from symmfd._base.arrays import Floats
from symmfd._learn.embed.graphs import embed_graph
from symmfd._manifold.loading import resolve
from symmfd._reproduce.clustering import Outcome, Trial, over_seeds, score_cells
from symmfd._reproduce.section import Claim, Experiment, Run, Section, table, verdict_on_gain
from symmfd._reproduce.sources import Sources

_WAYS = {
    "euclidean": "Flat",
    "euclidean_mmc": "with MMC",
    "hyperboloid": "Hyperboloid",
    "hyperboloid_mmc": "with MMC",
}
_TITLES = {
    "authors": "the authors' file",
    "documents": "documents, 2 dimensions",
    "documents_10d": "documents, 10 dimensions",
}
_LINKS = 10
_PRINTED_GAIN = 0.015


def newsgroups(run: Run, sources: Sources) -> Experiment | None:
    cases: dict[str, Callable[[int], dict[str, Outcome]]] = {}
    text = []
    seeds = run.seeds(run.effort.clustering_seeds)
    if found := sources.matrices("authors/20newsgroup.mat", {"Beuc": 2, "Bhyp": 2, "Labels": 1}):
        flat, hyperbolic, labels = found
        cases["authors"] = partial(_authors_trial, run, flat, hyperbolic, labels)
        text.append(
            f"The file of Aalto and Verma holds {len(found[0])} points, not documents: an embedded "
            "tree of categories, whose coordinates give the labels away."
        )
    if found := sources.matrices("20news_w1000.mat", {"trainW": 1000, "trainC": 20}):
        counts, classes = found[0], found[1].argmax(axis=1)
        cases["documents"] = partial(_documents_trial, run, counts, classes, 2)
        cases["documents_10d"] = partial(_documents_trial, run, counts, classes, 10)
        text.append(
            f"The documents are K. Lang's. Each seed draws {run.effort.documents_per_class} from "
            f"each group, links each to its {_LINKS} nearest by the cosine of tf-idf weights, and "
            "embeds the hop counts. The file's vocabulary was chosen with the labels, which "
            "flatters every column."
        )

    def work(step: Callable[[], None]) -> Section:
        scores = {}
        for name, trial in cases.items():
            trials = []
            for seed in seeds:
                trials.append(trial(seed))
                step()
            scores[name] = over_seeds(trials)
        method = (
            f"MMC learns from half of each group, and the other half is scored, over {len(seeds)} "
            f"seeds. The paper reports that it adds {_PRINTED_GAIN} to the NMI on the hyperboloid."
        )
        rows = (
            [_TITLES[name], score.upper(), *score_cells(scores[name], _WAYS, score)]
            for name in scores
            for score in ("nmi", "ari")
        )
        claims = [
            Claim(
                f"MMC raises the NMI of 20 Newsgroups on the hyperboloid: {_TITLES[name]}",
                verdict_on_gain(found["hyperboloid_mmc"]["nmi"], found["hyperboloid"]["nmi"]),
            )
            for name, found in scores.items()
        ]
        paragraphs = [method, *text, table(["Data", "Score", *_WAYS.values()], rows)]
        return Section("20 Newsgroups", paragraphs, {"newsgroups": scores}, claims=claims)

    return Experiment(len(cases) * len(seeds), work) if cases else None


def _authors_trial(
    run: Run, flat: Floats, hyperbolic: Floats, labels: Floats, seed: int
) -> dict[str, Outcome]:
    trial = Trial(labels.ravel(), seed, run.n_jobs)
    return {
        **trial.both("euclidean", resolve("euclidean"), flat),
        **trial.both("hyperboloid", resolve("hyperboloid"), hyperbolic),
    }


def _documents_trial(
    run: Run, counts: Floats, classes: np.ndarray, dim: int, seed: int
) -> dict[str, Outcome]:
    order = np.random.default_rng(seed).permutation(np.flatnonzero(counts.any(axis=1)))
    each = run.effort.documents_per_class
    drawn = np.concatenate([order[classes[order] == group][:each] for group in np.unique(classes)])
    graph, trial = _similarity_graph(counts[drawn]), Trial(classes[drawn], seed, run.n_jobs)
    results: dict[str, Outcome] = {}
    for space in ("euclidean", "hyperboloid"):
        found = embed_graph(space, graph, n_components=dim, random_state=seed, n_jobs=run.n_jobs)
        results |= trial.both(space, found.manifold, found.points)
    return results


def _similarity_graph(counts: Floats) -> nx.Graph:
    weights = TfidfTransformer().fit_transform(np.log1p(counts))
    cosines = (weights @ weights.T).toarray()
    np.fill_diagonal(cosines, -1)
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :_LINKS]
    return nx.from_dict_of_lists(dict(enumerate(nearest.tolist())))

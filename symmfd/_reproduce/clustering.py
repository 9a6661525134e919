"""Score Algorithm 2 without and with MMC, on the same rows, which learning did not see."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._learn.cluster.hartigan import best_partition
from symmfd._learn.estimator import single_threaded_blas
from symmfd._learn.folds import fold_numbers
from symmfd._learn.metric.linear_metric import SeamWarning
from symmfd._learn.metric.mmc import MMC
from symmfd._learn.selection.evaluation import encode_labels
from symmfd._manifold.manifold import Manifold
from symmfd._reproduce.section import cell, spread

Scores = dict[str, dict[str, Any]]

_STARTS, _MOST_SWEEPS = 10, 300
_RTOL = 1e-4


@dataclass(frozen=True)
class Outcome:
    """The points that were clustered, which are L·b after learning, and how that went."""

    points: Floats
    clusters: Ints
    nmi: float
    ari: float


class Trial:
    """One seed's division of the labels into a half that teaches and a half that is scored."""

    def __init__(self, labels: np.ndarray, seed: int, n_jobs: int | None) -> None:
        self._seed, self._n_jobs = seed, n_jobs
        self._codes = encode_labels(labels, len(labels))[1]
        self._scored: Mask = fold_numbers(self._codes, 2, seed) == 1

    def both(self, name: str, manifold: Manifold, points: Floats) -> dict[str, Outcome]:
        """The outcome under `name`, and that after MMC under `name`_mmc."""
        metric = MMC(manifold, random_state=self._seed, n_jobs=self._n_jobs)
        with warnings.catch_warnings():
            # The paper's method is a linear map, seam or no seam.
            warnings.simplefilter("ignore", SeamWarning)
            metric.fit(points[~self._scored], self._codes[~self._scored])
        return {
            name: self._cluster(manifold, points),
            f"{name}_mmc": self._cluster(manifold, metric.transform(points)),
        }

    def _cluster(self, manifold: Manifold, points: Floats) -> Outcome:
        """As in the paper, from the distances alone: no centres are needed."""
        squares = manifold.pairwise(points, rtol=_RTOL, n_jobs=self._n_jobs) ** 2
        count, rng = int(self._codes.max()) + 1, np.random.default_rng(self._seed)
        with single_threaded_blas:
            weights = np.ones(len(points))
            clusters = best_partition(squares, weights, count, _STARTS, _MOST_SWEEPS, rng).labels
        both = self._codes[self._scored], clusters[self._scored]
        nmi, ari = normalized_mutual_info_score(*both), adjusted_rand_score(*both)
        return Outcome(points, clusters, nmi, ari)


def over_seeds(trials: Sequence[Mapping[str, Outcome]]) -> Scores:
    return {
        way: {score: spread(getattr(t[way], score) for t in trials) for score in ("nmi", "ari")}
        for way in trials[0]
    }


def score_cells(scores: Scores, ways: Iterable[str], score: str) -> list[str]:
    return [cell(scores[way][score]) for way in ways]

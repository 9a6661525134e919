"""Predict a number for partly labelled points, and score that on targets it did not see."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError
from symmfd._base.progress import progress
from symmfd._learn.classify.neighbors import WEIGHTS, average
from symmfd._learn.distances import DEFAULT, Distances
from symmfd._learn.estimator import Seed
from symmfd._learn.folds import UNKNOWN, fold_numbers
from symmfd._learn.metric.linear_metric import LeftDomainWarning, LinearMetric, SeamWarning
from symmfd._learn.metric.nca import NCA
from symmfd._learn.selection.evaluation import (
    check_voters,
    count_groups,
    under,
)
from symmfd._learn.selection.setup import PLAIN, Setup
from symmfd._manifold.manifold import Manifold

_FOLDS = 5
_TUNED_COUNTS = (1, 2, 3, 5, 8, 12, 18, 25, 35, 50)
_LEAST_TO_LEARN_FROM = 3


@dataclass(frozen=True)
class Regression:
    """A number for every point. The scores are None with too few targets to cross-validate."""

    predicted: Floats
    #: The root of the mean squared error, the mean absolute error, and the variance explained.
    error: float | None
    mae: float | None
    r2: float | None
    n_folds: int
    n_neighbors: int
    weights: str
    n_labelled: int
    metric: LinearMetric | None


@dataclass(frozen=True)
class Regressor:
    """Checked points and their targets, NaN where unknown, with the way to predict them.

    `learn` fits NCA, and `metric` is a learner fitted already. `n_neighbors` defaults to 5;
    `tune` chooses it instead, and the weights, by cross-validation.
    """

    manifold: Manifold
    points: Floats
    targets: Floats
    n_neighbors: int | None = None
    learn: bool = False
    tune: bool = False
    metric: LinearMetric | None = None
    setup: Setup = PLAIN
    random_state: Seed = None
    distances: Distances = DEFAULT

    def run(self) -> Regression:
        """Predict from all the targets. For the scores, learning and tuning repeat in each fold."""
        known = ~np.isnan(self.targets)
        check_voters(self.n_neighbors or 1, n_labelled := int(known.sum()))
        if self.learn and not self._can_learn_from(known):
            raise InputError("Too few targets to learn from: give three or more, not all equal.")
        predicted, (count, weights), metric = self._predict(known, np.ones(len(known), bool))
        folds, misses = list(self._folds(known)), []
        with progress("Cross-validating", len(folds)) as advance, warnings.catch_warnings():
            # What these do to the predictions is part of the error being measured.
            warnings.simplefilter("ignore", LeftDomainWarning)
            warnings.simplefilter("ignore", SeamWarning)
            for fold in folds:
                misses.append(self._predict(known & ~fold, fold)[0] - self.targets[fold])
                advance(1)
        error = mae = r2 = None
        if misses:
            sizes, variance = np.abs(np.concatenate(misses)), float(self.targets[known].var())
            error, mae = float(np.sqrt(np.mean(sizes**2))), float(sizes.mean())
            r2 = 1 - error**2 / variance if np.ptp(self.targets[known]) else None
        return Regression(predicted, error, mae, r2, len(folds), count, weights, n_labelled, metric)

    def _can_learn_from(self, seen: Mask) -> bool:
        return bool(seen.sum() >= _LEAST_TO_LEARN_FROM and np.ptp(self.targets[seen]))

    def _folds(self, seen: Mask) -> Iterator[Mask]:
        codes, groups = np.where(seen, 0, UNKNOWN), self.setup.groups
        if (count := min(_FOLDS, count_groups(codes, groups))) > 1:
            folds = fold_numbers(codes, count, self.random_state, groups)
            yield from (folds == fold for fold in np.unique(folds[seen]))

    def _predict(
        self, seen: Mask, asked: Mask
    ) -> tuple[Floats, tuple[int, str], LinearMetric | None]:
        """The predictions from the `seen` targets alone, their k and weights, and their metric."""
        metric = self.metric
        if self.learn and self._can_learn_from(seen):
            learner = NCA(self.manifold, target="continuous", **self.setup.keywords)
            learner.set_params(random_state=self.random_state, **self.distances.keywords)
            groups = self.setup.groups_of(seen)
            metric = learner.fit(self.points[seen], self.targets[seen], groups=groups)
        view = under(metric, self.manifold, self.points)
        choices = [(min(self.n_neighbors or 5, int(seen.sum())), "uniform")]
        if self.tune and (folds := list(self._folds(seen))):
            counts = [self.n_neighbors] if self.n_neighbors else _TUNED_COUNTS
            choices = list(product([min(k, int(seen.sum())) for k in counts], WEIGHTS))
            misses = (self._averages(*view, seen & ~f, f, choices) - self.targets[f] for f in folds)
            choices = [choices[np.argmin(sum((each**2).sum(axis=1) for each in misses))]]
        return self._averages(*view, seen, asked, choices)[0], choices[0], metric

    def _averages(
        self,
        manifold: Manifold,
        points: Floats,
        seen: Mask,
        asked: Mask,
        choices: list[tuple[int, str]],
    ) -> Floats:
        """One row of predictions for each choice of k and weights."""
        most = min(max(k for k, _ in choices), int(seen.sum()))
        found = self.distances.nearest(manifold, points[seen], points[asked], most)
        distances, targets = found[0], self.targets[seen][found[1]]
        return np.array([average(distances[:, :k], targets[:, :k], how) for k, how in choices])

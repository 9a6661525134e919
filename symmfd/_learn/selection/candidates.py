"""Choose among views of the same points, ways of voting and learners, by the labels at hand."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SolverError, SymmfdWarning
from symmfd._learn.classify.neighbors import WEIGHTS, vote
from symmfd._learn.distances import Distances
from symmfd._learn.embed.layout.budget import has_quick_distances
from symmfd._learn.folds import UNKNOWN, fold_numbers
from symmfd._learn.metric.linear_metric import LinearMetric
from symmfd._learn.metric.supervision import nearest_elsewhere
from symmfd._learn.metric.validation import class_losses
from symmfd._learn.selection.evaluation import (
    can_learn_from,
    count_groups,
    fit_learner,
    predict_classes,
    under,
)
from symmfd._learn.selection.setup import PLAIN, Setup
from symmfd._manifold.manifold import Manifold

NEIGHBOR_COUNTS = (1, 3, 5, 7, 11, 15, 21, 31)

_INNER_FOLDS = 3
_ENOUGH_TRIAL_ROWS = 200
_MOST_ROWS_IN_A_TRIAL = 400
_MOST_ROWS_IN_A_SOLVED_TRIAL = 100
_LARGEST_HANDICAP = 8.0


@dataclass(frozen=True)
class View:
    """The points in one representation, with the labelled points nearest to each scored row."""

    manifold: Manifold
    points: Floats
    distances: Floats
    neighbors: Ints


@dataclass(frozen=True)
class Voting:
    n_neighbors: int
    weights: str


@dataclass(frozen=True)
class Choice:
    view: int
    voting: Voting
    learn: str | None


@dataclass(frozen=True)
class Selector:
    """What there is to choose from. `scored` are the labelled rows on which choices are compared.

    None among `learners` is the manifold's own metric. A learner sees at most `most_rows` rows.
    """

    scored: Ints
    neighbor_counts: Sequence[int]
    learners: Sequence[str | None]
    most_rows: int
    seed: int
    distances: Distances
    setup: Setup = PLAIN

    def view(self, manifold: Manifold, points: Floats, labelled: Ints) -> View:
        """Find neighbours once, and enough of them that some can be held out later."""
        depth = min(len(labelled), 2 * max(self.neighbor_counts) + 20)
        if (groups := self.setup.groups_of(labelled)) is not None:
            found = nearest_elsewhere(manifold, points[labelled], groups, depth, self.distances)
            found = labelled[found[np.searchsorted(labelled, self.scored)]]
            distances = self.distances.between(manifold, points[self.scored, None], points[found])
            return View(manifold, points, distances, found)
        distances, found = self.distances.nearest(
            manifold, points[labelled], points[self.scored], depth
        )
        return View(manifold, points, distances, labelled[found])

    def choose(self, views: Sequence[View], codes: Ints) -> Choice:
        """Choose by the labels in `codes` alone: first the view and the vote, then the learner."""
        votings = self._votings(codes)
        groups = None if self.setup.groups is None else self.setup.groups[self.scored]
        if count_groups(codes[self.scored], groups) < 2:
            return Choice(0, votings[0], None)
        losses = [self._left_out(view, codes, votings) for view in views]
        totals = np.array([_totals(each, votings) for each in losses])
        # The first view is the default: the best of many others would beat it by luck alone.
        totals[1:] += _handicap(losses[0]) / 4
        view, voting = np.unravel_index(totals.argmin(), totals.shape)
        plain = Choice(int(view), votings[voting], None)
        nothing_to_gain = None in self.learners and losses[view][voting].sum() < 1
        if nothing_to_gain or not any(self.learners) or not can_learn_from(codes):
            return plain
        return self._with_learner(plain, views[plain.view], codes, votings)

    def fit(self, choice: Choice, view: View, codes: Ints) -> LinearMetric | None:
        return self._learned(view, codes, choice.learn, self.most_rows)

    def predict(
        self, choice: Choice, view: View, metric: LinearMetric | None, codes: Ints, rows: Ints
    ) -> Ints:
        space, moved = under(metric, view.manifold, view.points)
        k, weights = choice.voting.n_neighbors, choice.voting.weights
        return predict_classes(space, moved, codes, moved[rows], [k], weights, self.distances)[0]

    def _votings(self, codes: Ints) -> list[Voting]:
        """More voters than the largest class has members could only outvote it."""
        largest = np.bincount(codes[codes != UNKNOWN]).max()
        counts = [k for k in self.neighbor_counts if k < largest] or self.neighbor_counts[:1]
        return [Voting(k, weights) for k in counts for weights in WEIGHTS]

    def _left_out(self, view: View, codes: Ints, votings: list[Voting]) -> Floats:
        """Return the losses of each seen row, voted on by the other seen rows."""
        is_seen = codes[self.scored] != UNKNOWN
        rows, neighbors = self.scored[is_seen], view.neighbors[is_seen]
        can_vote = (codes[neighbors] != UNKNOWN) & (neighbors != rows[:, None])
        order = np.argsort(~can_vote, axis=1, kind="stable")[
            :, : max(1, can_vote.sum(axis=1).min())
        ]
        distances = np.take_along_axis(view.distances[is_seen], order, axis=1)
        voters = codes[np.take_along_axis(neighbors, order, axis=1)]
        return _losses(distances, voters, codes[rows], votings)

    def _with_learner(
        self, plain: Choice, view: View, codes: Ints, votings: list[Voting]
    ) -> Choice:
        """Prefer a learner only if it gains more than a standard error, on rows it did not see."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SymmfdWarning)  # A trial is judged by its votes.
            baseline = self._trial(view, codes, None, votings)
            baseline = baseline[_totals(baseline, votings).argmin()]
            best, largest_gain = plain, 0.0 if None in self.learners else -np.inf
            for learn in filter(None, self.learners):
                try:
                    losses = self._trial(view, codes, learn, votings)
                except SolverError:
                    if None in self.learners:
                        continue
                    raise
                voting = _totals(losses, votings).argmin()
                gains = baseline - losses[voting]
                gain = gains.sum() - np.sqrt(len(gains)) * gains.std()
                if gain > largest_gain:
                    best, largest_gain = replace(plain, voting=votings[voting], learn=learn), gain
        return best

    def _trial(self, view: View, codes: Ints, learn: str | None, votings: list[Voting]) -> Floats:
        """Return the losses of held-out rows, from as many folds as it takes to have enough."""
        folds = fold_numbers(codes, _INNER_FOLDS, self.seed, self.setup.groups)
        is_quick = has_quick_distances(view.manifold)
        most = _MOST_ROWS_IN_A_TRIAL if is_quick else _MOST_ROWS_IN_A_SOLVED_TRIAL
        losses: list[Floats] = []
        for fold in range(folds.max() + 1):
            held_out = np.intersect1d(np.flatnonzero(folds == fold), self.scored)
            seen = np.where(folds == fold, UNKNOWN, codes)
            voters = np.flatnonzero(seen != UNKNOWN)
            metric = self._learned(view, seen, learn, min(most, self.most_rows))
            space, moved = under(metric, view.manifold, view.points)
            depth = min(votings[-1].n_neighbors, len(voters))
            distances, found = self.distances.nearest(space, moved[voters], moved[held_out], depth)
            losses.append(_losses(distances, codes[voters[found]], codes[held_out], votings))
            if sum(part.shape[1] for part in losses) >= _ENOUGH_TRIAL_ROWS:
                break
        return np.hstack(losses)

    def _learned(
        self, view: View, codes: Ints, learn: str | None, most: int
    ) -> LinearMetric | None:
        if learn is None:
            return None
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(codes != UNKNOWN))
        seen = codes.copy()
        seen[rows[most:]] = UNKNOWN
        if not can_learn_from(seen):
            return None
        return fit_learner(
            view.manifold, view.points, seen, learn, self.seed, self.distances, self.setup
        )


def _losses(distances: Floats, voters: Ints, truth: Ints, votings: list[Voting]) -> Floats:
    """Return each row's loss under each voting."""
    n_classes = max(voters.max(initial=0), truth.max(initial=0)) + 1
    losses = np.empty((len(votings), len(truth)))
    for loss, voting in zip(losses, votings, strict=True):
        k = voting.n_neighbors
        shares = vote(distances[:, :k], voters[:, :k], n_classes, voting.weights)
        loss[:] = class_losses(shares, truth)
    return losses


def _totals(losses: Floats, votings: list[Voting]) -> Floats:
    """Sum the losses, with a handicap of a few rows for votes that rest on few neighbours.

    Their losses vary most by chance, as 1/√k, so among many choices one of them tends to win by
    luck. Weighting by distance leaves fewer voters in effect.
    """
    luck = [1 / np.sqrt(v.n_neighbors) + (v.weights == "distance") / 4 for v in votings]
    return losses.sum(axis=1) + _handicap(losses) * np.array(luck)


def _handicap(losses: Floats) -> float:
    return min(_LARGEST_HANDICAP, losses.shape[1] ** 0.5)

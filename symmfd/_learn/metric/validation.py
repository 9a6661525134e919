"""How much of what a learner finds carries over to rows, or groups, that it has not seen."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SolverError
from symmfd._learn.distances import Distances
from symmfd._learn.folds import fold_numbers
from symmfd._learn.metric.learned import Learned, unlearned
from symmfd._learn.metric.supervision import Supervision
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold

N_FOLDS = 3

_SHARES = (0.25, 0.5, 1.0)
# One-sided, for each of the shares.
_CONFIDENCE = 0.98
# A loss this small counts as none, so a metric is kept where the vote was already perfect.
_HARMLESS = 0.001
_MOST_SCORED = 2000
_MOST_SCORED_BY_SOLVER = 200
_MOST_VOTERS = 50


def share_to_keep(
    learn: Callable[[Floats, Supervision], Learned],
    manifold: Manifold,
    points: Floats,
    supervision: Supervision,
    for_clusters: bool,
    rng: np.random.Generator,
    distances: Distances,
) -> float:
    """Learn without each fold, and let the nearest of the other rows predict that fold's.

    Of the shares of the way to the learned metric that are surely no worse than none, return the
    one that gains most. Rows of one group err together, so confidence is reckoned over groups.
    """
    groups = np.arange(len(points)) if supervision.groups is None else supervision.groups
    codes = np.zeros(len(points), np.int64) if supervision.codes is None else supervision.codes
    folds = fold_numbers(codes, N_FOLDS, rng, supervision.groups)
    most = _MOST_SCORED if distances.cost(manifold) < Cost.SOLVER else _MOST_SCORED_BY_SOLVER
    gains, scored = [], []
    for fold in np.unique(folds):
        seen, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if len(seen) and supervision.take(seen).is_informative:
            scored.append(rng.permutation(held_out)[:most])
            learned = learn(points[seen], supervision.take(seen))
            if for_clusters:
                seen = rng.permutation(seen)[: _MOST_VOTERS * len(np.unique(codes))]
            metrics: list[Learned | None] = [unlearned(manifold, points[seen], len(learned.matrix))]
            metrics += [learned.partly(share, points[seen]) for share in _SHARES]
            counts = _voter_counts(supervision.take(seen), len(seen), for_clusters)
            losses = np.array(
                [
                    _losses(m, points, supervision, seen, scored[-1], counts, distances)
                    for m in metrics
                ]
            )
            gains.append(losses[0] - losses[1:])
    if not gains:
        return 0.0
    return _best_share(np.hstack(gains), groups[np.concatenate(scored)])


def _voter_counts(seen: Supervision, n_seen: int, for_clusters: bool) -> Sequence[int]:
    """A vote of as many as a class holds shows whether the classes are compact."""
    size = (
        n_seen // 2 if seen.codes is None else int(np.median(np.bincount(seen.codes)[seen.codes]))
    )
    counts = (5, size // 2, size) if for_clusters else (3, 5, 10, 25)
    return sorted({int(np.clip(count, 1, max(size, 1))) for count in counts})


def _losses(
    metric: Learned | None,
    points: Floats,
    supervision: Supervision,
    seen: Ints,
    held_out: Ints,
    counts: Sequence[int],
    distances: Distances,
) -> Floats:
    """For classes the mean of the error and the Brier score; for numbers the squared error."""
    if metric is None:
        return np.full(len(held_out), np.nan)
    moved = metric.moved(points)[0]
    try:
        found = distances.nearest(metric.target, moved[seen], moved[held_out], counts[-1])[1]
    except SolverError:
        return np.full(len(held_out), np.nan)
    losses = np.zeros(len(held_out))
    for voters in (seen[found[:, :count]] for count in counts):
        if supervision.numbers is not None:
            errors = supervision.numbers[voters].mean(axis=1) - supervision.numbers[held_out]
            losses += np.mean(errors**2, axis=1)
        elif (codes := supervision.codes) is not None:
            shares = np.zeros((len(held_out), codes.max() + 1))
            rows = np.arange(len(held_out))
            np.add.at(shares, (rows[:, None], codes[voters]), 1 / voters.shape[1])
            losses += class_losses(shares, codes[held_out])
    return losses / len(counts)


def class_losses(shares: Floats, truth: Ints) -> Floats:
    """The mean of each row's error and its Brier score, from each class's share of its vote.

    On a hundred rows the count of errors alone is too coarse, and many choices tie on it.
    """
    brier = np.sum(shares**2, axis=1) - 2 * shares[np.arange(len(truth)), truth] + 1
    return np.asarray((brier + (shares.argmax(axis=1) != truth)) / 2)


def _best_share(gains: Floats, groups: Ints) -> float:
    """`gains` has a row for each of `_SHARES`, with NaN if that one could not be measured."""
    groups = np.unique(groups, return_inverse=True)[1]
    if (count := groups.max() + 1) < 2:
        return 0.0
    means = gains.mean(axis=1)
    sums = np.array([np.bincount(groups, row) for row in gains - means[:, None]])
    errors = np.sqrt(np.sum(sums**2, axis=1) * count / (count - 1)) / len(groups)
    is_safe = means - stats.t.ppf(_CONFIDENCE, count - 1) * errors > -_HARMLESS
    merits = np.where(is_safe, means + _HARMLESS * np.array(_SHARES), -np.inf)
    return _SHARES[merits.argmax()] if is_safe.any() else 0.0

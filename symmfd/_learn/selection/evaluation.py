"""Cluster or classify partly labelled points, and score the result on labels it did not learn from.

Everywhere here `labels` has one entry a point; None, NaN and "" mean unknown. `learn` names a
learner to fit ("mmc", "lmnn" or "nca"), and `metric` is one fitted already, such as a loaded model.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.errors import InputError
from symmfd._base.progress import progress
from symmfd._learn.classify.neighbors import vote
from symmfd._learn.cluster.kmeans import KMeans
from symmfd._learn.distances import DEFAULT, Distances
from symmfd._learn.estimator import Seed
from symmfd._learn.folds import UNKNOWN, fold_numbers
from symmfd._learn.metric.linear_metric import LeftDomainWarning, LinearMetric, SeamWarning
from symmfd._learn.metric.lmnn import LMNN
from symmfd._learn.metric.mmc import MMC
from symmfd._learn.metric.nca import NCA
from symmfd._learn.selection.setup import PLAIN, Setup
from symmfd._manifold.manifold import Manifold, internals

LEARNERS = {"mmc": MMC, "lmnn": LMNN, "nca": NCA}


@dataclass(frozen=True)
class Clustering:
    """A cluster for every point. The scores are None when no labelled row is left to score."""

    clusters: Ints
    n_clusters: int
    inertia: float
    nmi: float | None
    ari: float | None
    scored: Mask
    """The labelled rows that learning did not see, on which `nmi` and `ari` were measured."""
    metric: LinearMetric | None


@dataclass(frozen=True)
class Classification:
    """A class for every point. `error` is None when there are too few labels to cross-validate."""

    predicted: np.ndarray
    """The labels as they were given, in an array of objects."""
    error: float | None
    n_folds: int
    n_neighbors: int
    n_labelled: int
    n_classes: int
    metric: LinearMetric | None


def encode_labels(labels: Iterable[Any], n_points: int) -> tuple[np.ndarray, Ints]:
    """Return the classes, commonest first, and each point's position among them or UNKNOWN."""
    given = list(labels)
    if len(given) != n_points:
        raise InputError(f"There are {n_points} points but {len(given)} labels: give one a point.")
    counts = Counter(label for label in given if not _is_unknown(label))
    if not counts:
        raise InputError("No point has a label: label some points of each class.")
    # A tied vote goes to the first class, so this order gives it to the likelier one.
    positions = {label: code for code, (label, _) in enumerate(counts.most_common())}
    classes = np.fromiter(positions, dtype=object, count=len(positions))
    return classes, np.array([positions.get(label, UNKNOWN) for label in given], dtype=np.int64)


def _is_unknown(label: Any) -> bool:
    return label is None or label != label or (isinstance(label, str) and not label.strip())


def learn_metric(
    manifold: Manifold,
    X: Any,
    labels: Iterable[Any],
    learn: str,
    *,
    setup: Setup = PLAIN,
    random_state: Seed = None,
    distances: Distances = DEFAULT,
) -> LinearMetric:
    """Fit a learner on all the labelled points."""
    points = internals(manifold).points(X, "X")
    _, codes = encode_labels(labels, len(points))
    return fit_learner(manifold, points, codes, learn, random_state, distances, setup)


def fit_learner(
    manifold: Manifold,
    points: Floats,
    codes: Ints,
    learn: str,
    seed: Seed,
    distances: Distances,
    setup: Setup = PLAIN,
) -> LinearMetric:
    learner = LEARNERS[one_of("learn", learn, LEARNERS)]
    known = codes != UNKNOWN
    model = learner(manifold, random_state=seed, **distances.keywords, **setup.keywords)
    return model.fit(points[known], codes[known], groups=setup.groups_of(known))


def under(
    metric: LinearMetric | None, manifold: Manifold, points: Floats
) -> tuple[Manifold, Floats]:
    """Return the manifold and the points whose distances are those of the learned metric."""
    return (manifold, points) if metric is None else metric._image(points)


def _refuse_two_metrics(learn: str | None, metric: LinearMetric | None) -> None:
    if learn is not None and metric is not None:
        raise InputError("Give a learner or a saved model, not both.")


def cluster(
    manifold: Manifold,
    X: Any,
    labels: Iterable[Any] | None = None,
    *,
    n_clusters: int | None = None,
    learn: str | None = None,
    metric: LinearMetric | None = None,
    setup: Setup = PLAIN,
    random_state: Seed = None,
    distances: Distances = DEFAULT,
) -> Clustering:
    """Cluster all the points. A learner sees half of each class, and the other half is scored.

    `n_clusters` defaults to the number of classes.
    """
    _refuse_two_metrics(learn, metric)
    points = internals(manifold).points(X, "X")
    if labels is not None:
        classes, codes = encode_labels(labels, len(points))
        n_clusters = len(classes) if n_clusters is None else n_clusters
    elif learn is not None:
        raise InputError("Learning needs labels: give some, or cluster without learning.")
    elif n_clusters is None:
        raise InputError("Without labels the number of clusters is not known: give it.")
    else:
        codes = np.full(len(points), UNKNOWN)
    scored = codes != UNKNOWN
    if learn is not None:
        scored = fold_numbers(codes, 2, random_state, setup.groups) == 1
        seen = np.where(scored, UNKNOWN, codes)
        if not can_learn_from(seen):
            raise InputError(
                "Too few labels to learn from half and score on the rest: label at least two "
                "classes, with four points each."
            )
        metric = fit_learner(manifold, points, seen, learn, random_state, distances, setup)
    space, moved = under(metric, manifold, points)
    model = KMeans(space, n_clusters, random_state=random_state, **distances.keywords)
    clusters = model.fit_predict(moved)
    nmi = ari = None
    if scored.any():
        nmi = float(normalized_mutual_info_score(codes[scored], clusters[scored]))
        ari = float(adjusted_rand_score(codes[scored], clusters[scored]))
    return Clustering(clusters, n_clusters, model.inertia_, nmi, ari, scored, metric)


def can_learn_from(codes: Ints) -> bool:
    sizes = np.bincount(codes[codes != UNKNOWN])
    return bool(np.count_nonzero(sizes) >= 2 and sizes.max() >= 2)


def count_groups(codes: Ints, groups: Ints | None) -> int:
    """Return how many parts the labelled points can be held out in."""
    known = codes != UNKNOWN
    return int(known.sum()) if groups is None else len(np.unique(groups[known]))


def check_voters(n_neighbors: int, n_labelled: int) -> int:
    if whole_number("n_neighbors", n_neighbors) > n_labelled:
        raise InputError(
            f"{n_neighbors} neighbours were asked for, but only {n_labelled} points have a label: "
            "ask for fewer."
        )
    return n_neighbors


def classify(
    manifold: Manifold,
    X: Any,
    labels: Iterable[Any],
    *,
    n_neighbors: int | None = None,
    weights: str = "uniform",
    learn: str | None = None,
    metric: LinearMetric | None = None,
    n_folds: int = 5,
    setup: Setup = PLAIN,
    random_state: Seed = None,
    distances: Distances = DEFAULT,
) -> Classification:
    """Predict a class for every point by a vote of its nearest labelled points, itself included.

    `error` is cross-validated over the labelled points, with the learner refitted in each fold.
    `n_neighbors` defaults to 5, or to the size of the median class if that is smaller.
    """
    _refuse_two_metrics(learn, metric)
    points = internals(manifold).points(X, "X")
    classes, codes = encode_labels(labels, len(points))
    known = codes != UNKNOWN
    n_labelled = int(known.sum())
    if n_neighbors is None:
        n_neighbors = min(5, int(np.median(np.bincount(codes[known]))))
    check_voters(n_neighbors, n_labelled)
    folds = fold_numbers(
        codes, whole_number("n_folds", n_folds, least=2), random_state, setup.groups
    )
    n_folds = int(folds.max()) + 1
    if learn is not None:
        metric = fit_learner(manifold, points, codes, learn, random_state, distances, setup)
    space, moved = under(metric, manifold, points)
    predicted = predict_classes(space, moved, codes, moved, [n_neighbors], weights, distances)[0]
    error = None
    if n_folds >= 2:
        held_out = cross_validate(
            space if learn is None else manifold,
            moved if learn is None else points,
            codes,
            folds,
            [n_neighbors],
            weights=weights,
            learn=learn,
            setup=setup,
            random_state=random_state,
            distances=distances,
        )[0]
        error = float(np.mean(held_out[known] != codes[known]))
    return Classification(
        classes[predicted], error, n_folds, n_neighbors, n_labelled, len(classes), metric
    )


def cross_validate(
    manifold: Manifold,
    points: Floats,
    codes: Ints,
    folds: Ints,
    neighbor_counts: Sequence[int],
    *,
    weights: str = "uniform",
    learn: str | None = None,
    setup: Setup = PLAIN,
    random_state: Seed = None,
    distances: Distances = DEFAULT,
) -> Ints:
    """Predict each fold from the others, once for each number of neighbours.

    Returns codes of shape (len(neighbor_counts), len(points)), UNKNOWN for a point in no fold.
    A fold whose training part has nothing to learn from keeps the manifold's own metric.
    """
    predicted = np.full((len(neighbor_counts), len(points)), UNKNOWN)
    names = np.unique(folds[folds != UNKNOWN])
    with progress("Cross-validating", len(names)) as advance:
        for fold in names:
            held_out = folds == fold
            seen = np.where(held_out, UNKNOWN, codes)
            space, moved = manifold, points
            if learn is not None and can_learn_from(seen):
                with warnings.catch_warnings():
                    # What this does to the predictions is part of the error being measured.
                    warnings.simplefilter("ignore", LeftDomainWarning)
                    warnings.simplefilter("ignore", SeamWarning)
                    metric = fit_learner(
                        manifold, points, seen, learn, random_state, distances, setup
                    )
                    space, moved = metric._image(points)
            predicted[:, held_out] = predict_classes(
                space, moved, seen, moved[held_out], neighbor_counts, weights, distances
            )
            advance(1)
    return predicted


def predict_classes(
    manifold: Manifold,
    points: Floats,
    codes: Ints,
    queries: Floats,
    neighbor_counts: Sequence[int],
    weights: str,
    distances: Distances,
) -> Ints:
    """Let the labelled points vote on the queries: shape (len(neighbor_counts), len(queries))."""
    known = codes != UNKNOWN
    most = min(max(neighbor_counts), int(known.sum()))
    lengths, indices = distances.nearest(manifold, points[known], queries, most)
    voters, n_classes = codes[known][indices], int(codes.max()) + 1
    return np.array(
        [
            vote(lengths[:, :k], voters[:, :k], n_classes, weights).argmax(axis=1)
            for k in neighbor_counts
        ]
    )

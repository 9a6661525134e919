"""Coresets: small weighted samples that approximate the k-means cost of all the points."""

import numpy as np

from symmfd._base.arrays import Floats, Ints

_SPILLS = 6


def distinct(points: Floats, weights: Floats) -> tuple[Floats, Floats, Ints]:
    """Return the distinct points of weight above 0, their total weights, and each row's place.

    They are sorted, so neither the order of the rows nor repeating one changes a clustering.
    """
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(points[rows, 0])]
    # Only the rows that share their first coordinate need the slow sort by all of them.
    is_tied = np.append(False, np.diff(points[rows, 0]) == 0)
    tied = np.flatnonzero(is_tied | np.roll(is_tied, -1))
    rows[tied] = rows[tied][np.lexsort(points[rows[tied]].T[::-1])]
    ordered = points[rows]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    places = np.zeros(len(points), np.int64)
    places[rows] = np.cumsum(is_new) - 1
    return ordered[is_new], np.bincount(places[rows], weights[rows]).astype(float), places


def importance(labels: Ints, squares: Floats, weights: Floats) -> Floats:
    """Two measures (2, n) of each point's importance in a rough clustering.

    They are its share of the whole cost, from its squared distance, and its share of its cluster's
    weight.
    """
    return np.stack([weights * squares, weights / np.bincount(labels, weights)[labels]])


def coreset(
    shares: Floats, weights: Floats, size: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Return at least `size` rows, weighted so that the cost of any centres is kept on average.

    Half are drawn by each kind of `importance`, so that a few far points are not missed.
    """
    chances = np.minimum(sum(_chances(share, size / 2) for share in shares), 1)
    # Priority sampling: the rows of least rank, and a weight from the first rank that is left out.
    ranks = rng.random(len(weights)) / np.maximum(chances, 1e-300)
    threshold = max(1, np.partition(ranks, size)[size])
    rows = np.flatnonzero(ranks < threshold)
    return rows, weights[rows] / np.minimum(threshold * chances[rows], 1)


def _chances(shares: Floats, total: float) -> Floats:
    """Scale the shares to sum to `total`. What a row would have beyond 1 goes to the others."""
    is_sure = np.zeros(len(shares), bool)
    for _ in range(_SPILLS):
        chances = shares * ((total - is_sure.sum()) / (shares[~is_sure].sum() or 1))
        if not (chances[~is_sure] > 1).any():
            break
        is_sure |= chances > 1
    return np.where(is_sure, 1, chances)

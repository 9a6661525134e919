"""Choose the dissimilarities to fit: every pair if that is affordable, else a sample."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.errors import InputError
from symmfd._base.threads import blocks

N_NEAREST = 10
#: How many of each point's nearest a ranking puts in order, unless more tie for first place.
N_RANKED = 5

_LANDMARKS = (64, 256)
_MOST_ENTRIES_IN_ROWS = 30_000_000
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class TargetPairs:
    """Pairs of points, by index, with the dissimilarity of each and perhaps a weight."""

    first: Ints
    second: Ints
    values: Floats
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, kept: slice | np.ndarray) -> "TargetPairs":
        weights = None if self.weights is None else self.weights[kept]
        return TargetPairs(self.first[kept], self.second[kept], self.values[kept], weights)

    def weighted(self, weights: Floats | None) -> "TargetPairs":
        """With their weights from a matrix."""
        return self if weights is None else replace(self, weights=weights[self.first, self.second])

    def divided_by(self, unit: float) -> "TargetPairs":
        return replace(self, values=self.values / unit)

    def joined(self, other: "TargetPairs") -> "TargetPairs":
        return TargetPairs(
            np.concatenate([self.first, other.first]),
            np.concatenate([self.second, other.second]),
            np.concatenate([self.values, other.values]),
        )


@dataclass(frozen=True)
class Targets:
    """`pairs` are fitted. `rows` serve for starts: from each landmark to every point, no NaN.

    Targets are `anchored` when most of the pairs end at a landmark.
    """

    pairs: TargetPairs
    rows: Floats
    landmarks: Ints
    anchored: bool = False

    @property
    def n_points(self) -> int:
        return self.rows.shape[1]

    @property
    def has_every_pair(self) -> bool:
        n = self.n_points
        return len(self.rows) == n and 2 * len(self.pairs) == n * (n - 1)

    def divided_by(self, unit: float) -> "Targets":
        return replace(self, pairs=self.pairs.divided_by(unit), rows=self.rows / unit)


def nearest_share(n_partners: int) -> int:
    """Return how many near pairs to add for each point.

    They keep neighbours together. But they are far commoner than among all pairs, and where they
    cannot all be met, many of them would shrink the whole layout.
    """
    return int(np.clip(n_partners // 10, 2, N_NEAREST))


def choose_landmarks(n_points: int, rng: np.random.Generator, count: int | None = None) -> Ints:
    """Choose at random, so that the stress over their pairs estimates the stress over all."""
    if count is None:
        count = int(np.clip(_MOST_ENTRIES_IN_ROWS // n_points, *_LANDMARKS))
    return np.sort(rng.permutation(n_points)[:count])


def from_landmarks(
    rows: Floats, landmarks: Ints, near: TargetPairs, n_partners: int, rng: np.random.Generator
) -> Targets:
    """Tie each point to `n_partners` of the landmarks, and add the pairs that are `near`."""
    n_points = rows.shape[1]
    # Each point takes a run of a shuffled ring of landmarks: distinct ones, without a sort.
    ring = rng.permutation(len(landmarks))
    runs = rng.integers(len(ring), size=(n_points, 1)) + np.arange(min(n_partners, len(ring)))
    partners = ring[runs % len(ring)].ravel()
    points = np.repeat(np.arange(n_points), runs.shape[1])
    pairs = TargetPairs(points, landmarks[partners], rows[partners, points]).joined(near)
    return Targets(pairs[pairs.first != pairs.second], rows, landmarks, anchored=True)


def from_matrix(
    matrix: Floats, n_partners: int, rng: np.random.Generator, n_nearest: int | None = None
) -> Targets:
    """Take about `n_partners` pairs a point from a symmetric matrix; NaN is not known.

    If that is not all of them, they are a random sample, with each point's nearest added.
    """
    n_points = len(matrix)
    known = ~np.isnan(matrix)
    n_known = (int(np.count_nonzero(known)) - n_points) // 2
    share = n_points * n_partners / max(n_known, 1)
    pairs = _sampled_pairs(matrix, known, share, rng)
    if share < 1:
        pairs = pairs.joined(nearest_pairs(matrix, n_nearest or nearest_share(n_partners)))
    if known.all():
        return Targets(pairs, matrix, np.arange(n_points))
    tree = _spanning_pairs(matrix, known)
    if share < 1:
        pairs = pairs.joined(tree)
    landmarks = choose_landmarks(n_points, rng)
    detours = _detours(pairs, landmarks, n_points)
    return Targets(pairs, np.where(known[landmarks], matrix[landmarks], detours), landmarks)


def _sampled_pairs(
    matrix: Floats, known: Mask, share: float, rng: np.random.Generator
) -> TargetPairs:
    taken = np.triu(known, 1)
    if share < 1:
        for part in blocks(len(matrix), _ROWS_AT_ONCE):
            taken[part] &= rng.random(taken[part].shape, dtype=np.float32) < share
    first, second = np.nonzero(taken)
    return TargetPairs(first, second, matrix[first, second])


def nearest_columns(rows: Floats, count: int) -> Ints:
    """Return the columns of each row's `count` smallest entries, in no order. NaN is largest."""
    count = min(count, rows.shape[1])
    return np.argpartition(rows, count - 1, axis=1)[:, :count]


def nearest_pairs(matrix: Floats, count: int) -> TargetPairs:
    parts = blocks(len(matrix), _ROWS_AT_ONCE)
    columns = np.vstack([nearest_columns(matrix[part], count + 1) for part in parts])
    first, second = np.repeat(np.arange(len(matrix)), columns.shape[1]), columns.ravel()
    pairs = TargetPairs(first, second, matrix[first, second])
    return pairs[(first != second) & ~np.isnan(pairs.values)]


def ranked_pairs(matrix: Floats) -> TargetPairs:
    """Return each point with its few nearest. Points that tie are all taken, or none is."""
    found = []
    for part in blocks(len(matrix), _ROWS_AT_ONCE):
        rows = np.hstack([matrix[part], np.full((part.stop - part.start, N_RANKED), np.inf)])
        rows[np.isnan(rows)] = rows[np.arange(len(rows)), np.arange(part.start, part.stop)] = np.inf
        next_one = np.partition(rows, N_RANKED, axis=1)[:, N_RANKED, None]
        is_near = (rows < next_one) | (rows == rows.min(axis=1, keepdims=True)) & (rows < np.inf)
        found.append(np.add(np.nonzero(is_near), [[part.start], [0]]))
    first, second = np.hstack(found)
    return TargetPairs(first, second, matrix[first, second])


def _spanning_pairs(matrix: Floats, known: Mask) -> TargetPairs:
    """Return known pairs that tie all the points together."""
    reached, parents = csgraph.breadth_first_order(sparse.csr_matrix(known), 0)
    if len(reached) < len(matrix):
        apart = np.setdiff1d(np.arange(len(matrix)), reached)[0]
        raise InputError(
            f"No chain of known dissimilarities joins row 0 to row {apart}, so neither can be "
            "placed against the other: fill some in, or embed the parts one by one."
        )
    children = reached[1:].astype(np.int64)
    return TargetPairs(
        children, parents[children].astype(np.int64), matrix[children, parents[children]]
    )


def _detours(pairs: TargetPairs, landmarks: Ints, n_points: int) -> Floats:
    """Stand in for a missing dissimilarity with the shortest chain of known ones."""
    _, once = np.unique(pairs.first * n_points + pairs.second, return_index=True)
    pairs = pairs[once]
    lengths = np.maximum(pairs.values, np.finfo(float).tiny)  # A zero would be no edge.
    graph = sparse.csr_matrix((lengths, (pairs.first, pairs.second)), shape=(n_points, n_points))
    return csgraph.dijkstra(graph, directed=False, indices=landmarks)

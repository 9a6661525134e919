"""k-means from pairwise distances alone: Aalto and Verma's Algorithm 2, after Hartigan.

It departs from the printed algorithm in three ways. The cost uses ρ², as k-means does and as the
paper's own derivation has it. A point goes to its best cluster, where the printed loop never
updates its minimum. And starts are k-means++ seeds, not random labels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints

# A move must gain more than this share of the cost, or rounding could move a point to and fro.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Seeding:
    """Rows to start clusters from, and the sum of squared distances to the nearest of them."""

    rows: Ints
    cost: float


@dataclass(frozen=True)
class Partition:
    """Clusters that no move of one point improves, if `settled`."""

    labels: Ints
    cost: float
    variances: Floats
    """Each cluster's cost, divided by its size."""
    medoids: Ints
    n_sweeps: int
    settled: bool


def spread_seeds(
    squares_from: Callable[[Ints], Floats], n_points: int, count: int, rng: np.random.Generator
) -> Seeding:
    """Greedy k-means++. `squares_from(rows)` gives squared distances from rows to every point."""
    rows = [int(rng.integers(n_points))]
    nearest = squares_from(np.array(rows))[0]
    while len(rows) < count:
        chances = nearest.copy() if nearest.any() else np.ones(n_points)
        chances[rows] = 0
        candidates = rng.choice(n_points, 2 + int(np.log(count)), p=chances / chances.sum())
        after = np.minimum(squares_from(candidates), nearest)
        best = after.sum(axis=1).argmin()
        rows.append(int(candidates[best]))
        nearest = after[best]
    return Seeding(np.array(rows), float(nearest.sum()))


def best_partition(
    squares: Floats, count: int, n_starts: int, max_sweeps: int, rng: np.random.Generator
) -> Partition:
    """Return the best of several starts, given the symmetric matrix of squared distances."""

    def run() -> Partition:
        seeds = spread_seeds(squares.__getitem__, len(squares), count, rng).rows
        labels = squares[seeds].argmin(axis=0)
        labels[seeds] = np.arange(count)  # Two seeds may be one point of the manifold.
        return _improve(_Clusters(squares, labels, count), max_sweeps)

    return min((run() for _ in range(n_starts)), key=lambda partition: partition.cost)


class _Clusters:
    """Labels with running sums, so that a move is priced in O(k) and made in O(n)."""

    def __init__(self, squares: Floats, labels: Ints, count: int) -> None:
        self.squares, self.labels = squares, labels
        members = (labels == np.arange(count)[:, None]).astype(float)
        self.sizes = members.sum(axis=1)
        self.sums = members @ squares  # [c, i]: from point i to the members of c.
        self.within = (self.sums * members).sum(axis=1) / 2  # Over the pairs in each cluster.

    def cost(self) -> float:
        return float(np.sum(self.within / self.sizes))

    def changes(self, rows: Ints) -> Floats:
        """Return the change in cost from moving each row to each cluster: shape (k, len(rows))."""
        own, columns = self.labels[rows], np.arange(len(rows))
        excess = self.sums[:, rows] - (self.within / self.sizes)[:, None]
        alone = self.sizes[own] == 1
        leaving = np.where(alone, -np.inf, excess[own, columns] / (self.sizes[own] - 1 + alone))
        changes = excess / (self.sizes + 1)[:, None] - leaving
        changes[own, columns] = 0
        return changes

    def move(self, row: int, cluster: int) -> None:
        for which, sign in ((self.labels[row], -1), (cluster, 1)):
            self.within[which] += sign * self.sums[which, row]
            self.sums[which] += sign * self.squares[row]
            self.sizes[which] += sign
        self.labels[row] = cluster


def _improve(clusters: _Clusters, max_sweeps: int) -> Partition:
    everyone, n_sweeps = np.arange(len(clusters.labels)), 0
    least_gain = _ROUNDING * clusters.cost()
    while True:
        movable = np.flatnonzero(clusters.changes(everyone).min(axis=0) < -least_gain)
        if not len(movable) or n_sweeps == max_sweeps:
            break
        n_sweeps += 1
        for row in movable[:, None]:
            changes = clusters.changes(row)[:, 0]
            if changes.min() < -least_gain:
                clusters.move(row[0], int(changes.argmin()))
    count = len(clusters.sizes)
    exact = _Clusters(clusters.squares, clusters.labels, count)
    medoids = np.where(exact.labels == np.arange(count)[:, None], exact.sums, np.inf).argmin(axis=1)
    variances = exact.within / exact.sizes**2
    return Partition(
        exact.labels, exact.cost(), variances, medoids, max(n_sweeps, 1), not len(movable)
    )

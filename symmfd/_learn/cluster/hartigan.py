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
# A point counts as alone in its cluster if the others hold less than this share of the weight.
_ALONE = 1e-6


@dataclass(frozen=True)
class Partition:
    """Clusters that no move of one point improves, if `settled`."""

    labels: Ints
    cost: float
    variances: Floats
    """Each cluster's cost, divided by its weight."""
    medoids: Ints
    n_sweeps: int
    settled: bool


def spread_seeds(
    squares_from: Callable[[Ints], Floats], weights: Floats, count: int, rng: np.random.Generator
) -> Ints:
    """Greedy k-means++. `squares_from(rows)` gives squared distances from rows to every point."""
    rows = [int(_drawn(weights, 1, rng)[0])]
    nearest = squares_from(np.array(rows))[0]
    while len(rows) < count:
        chances = weights * nearest
        chances[rows] = 0
        if not chances.any():
            chances = 1.0 - np.isin(np.arange(len(weights)), rows)
        candidates = _drawn(chances, 2 + int(np.log(count)), rng)
        after = np.minimum(squares_from(candidates), nearest)
        best = (after @ weights).argmin()
        rows.append(int(candidates[best]))
        nearest = after[best]
    return np.array(rows)


def _drawn(chances: Floats, count: int, rng: np.random.Generator) -> Ints:
    totals = np.cumsum(chances)
    return np.searchsorted(totals / totals[-1], rng.random(count), side="right")


def best_partition(
    squares: Floats,
    weights: Floats,
    count: int,
    n_starts: int,
    max_sweeps: int,
    rng: np.random.Generator,
) -> Partition:
    """Return the best of several starts, given the symmetric matrix of squared distances."""

    def run() -> Partition:
        seeds = spread_seeds(squares.__getitem__, weights, count, rng)
        labels = squares[seeds].argmin(axis=0)
        labels[seeds] = np.arange(count)  # Two seeds may be one point of the manifold.
        return _improve(_Clusters(squares, weights, labels, count), max_sweeps)

    return min((run() for _ in range(n_starts)), key=lambda partition: partition.cost)


class _Clusters:
    """Labels with running sums, so that a move is priced in O(k) and made in O(n)."""

    def __init__(self, squares: Floats, weights: Floats, labels: Ints, count: int) -> None:
        self.squares, self.weights, self.labels = squares, weights, labels
        members = (labels == np.arange(count)[:, None]) * weights
        self.sizes = members.sum(axis=1)
        self.sums = members @ squares  # [c, i]: from point i to the members of c.
        self.within = (self.sums * members).sum(axis=1) / 2  # Over the pairs in each cluster.

    def cost(self) -> float:
        return float(np.sum(self.within / self.sizes))

    def movable(self, least_gain: float) -> Ints:
        """Return the points that `move` would move now."""
        own, everyone = self.labels, np.arange(len(self.labels))
        excess = self.sums - (self.within / self.sizes)[:, None]
        rest = self.sizes[own] - self.weights
        alone = rest <= _ALONE * self.weights
        leaving = np.where(alone, -np.inf, excess[own, everyone] / np.where(alone, 1, rest))
        joining = excess / (self.sizes[:, None] + self.weights)
        joining[own, everyone] = np.inf
        return np.flatnonzero(self.weights * (leaving - joining.min(axis=0)) > least_gain)

    def move(self, row: int, least_gain: float) -> None:
        """Move a point to its best cluster, if that lowers the cost by more than `least_gain`."""
        own, weight = self.labels[row], self.weights[row]
        if (rest := self.sizes[own] - weight) <= _ALONE * weight:
            return
        excess = self.sums[:, row] - self.within / self.sizes
        joining = excess / (self.sizes + weight)
        joining[own] = np.inf
        best = joining.argmin()
        if weight * (excess[own] / rest - joining[best]) > least_gain:
            for which, change in (own, -weight), (best, weight):
                self.within[which] += change * self.sums[which, row]
                self.sums[which] += change * self.squares[row]
                self.sizes[which] += change
            self.labels[row] = best


def _improve(clusters: _Clusters, max_sweeps: int) -> Partition:
    n_sweeps, least_gain = 0, _ROUNDING * clusters.cost()
    while len(movable := clusters.movable(least_gain)) and n_sweeps < max_sweeps:
        n_sweeps += 1
        for row in movable.tolist():
            clusters.move(row, least_gain)
    count = len(clusters.sizes)
    exact = _Clusters(clusters.squares, clusters.weights, clusters.labels, count)
    medoids = np.where(exact.labels == np.arange(count)[:, None], exact.sums, np.inf).argmin(axis=1)
    variances = exact.within / exact.sizes**2
    return Partition(
        exact.labels, exact.cost(), variances, medoids, max(n_sweeps, 1), not len(movable)
    )

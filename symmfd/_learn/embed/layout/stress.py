"""The stress of a layout, Σ (ρ/s − δ)² over pairs, at the best scale s, with its gradient.

The best s has a closed form, and at it the stress is stationary in s, or s is at a bound. Either
way the gradient in the points needs no term for s.
"""

from collections.abc import Sized
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, in_threads
from symmfd._geodesics.solution import Solution
from symmfd._learn.distances import Distances
from symmfd._learn.embed.layout.budget import has_quick_distances, tracker_for
from symmfd._learn.embed.layout.targets import TargetPairs
from symmfd._learn.parameters import Parameters
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.tracking import Tracker

_NUMBERS_AT_ONCE = 2**16
_BLOCKS_WORTH_THREADS = 8


@dataclass(frozen=True)
class Fit:
    """Points, with the stress there. `stress` is Kruskal's: √(Σ (ρ/s − δ)² / Σ δ²)."""

    points: Floats
    residual: float
    gradient: Floats
    scale: float
    stress: float
    n_unsolved: int = 0
    #: Where parameters are fitted too: their vector, the gradient in it, and the manifold there.
    u: Floats = field(default_factory=lambda: np.zeros(0))
    u_gradient: Floats = field(default_factory=lambda: np.zeros(0))
    manifold: Manifold | None = None


class Stress(Protocol):
    degrees: Floats
    """The number of pairs that each point is in, or the sum of their weights."""
    total: float
    """Σ δ², weighted."""
    parameters: Parameters | None

    def __call__(self, points: Floats, u: Floats) -> Fit:
        """`u` has an entry for each of `parameters`, and must give a manifold."""

    def search_afresh(self) -> bool:
        """Drop the warm starts, so that the next call searches. Returns whether there were any."""


class FlatStress:
    """The stress over every pair in Euclidean space, with a scale of 1, by matrix products."""

    parameters: Parameters | None = None

    def __init__(self, matrix: Floats, factor: Floats, n_jobs: int | None) -> None:
        self._matrix, self._factor, self._n_jobs = matrix, factor, n_jobs
        self.total = float(np.vdot(matrix, matrix)) / 2
        self._parts = blocks(len(matrix), max(16, _NUMBERS_AT_ONCE // len(matrix)))
        self.degrees = np.full(len(matrix), len(matrix) - 1.0)

    def __call__(self, points: Floats, u: Floats) -> Fit:
        moved = points @ self._factor.T
        padded = np.column_stack([moved, np.ones(len(moved))])

        def against_later_points(part: slice) -> tuple[float, Floats, Floats]:
            lengths = cdist(moved[part], moved[part.start :])
            excess = lengths - self._matrix[part, part.start :]
            width = part.stop - part.start
            own = excess[:, :width]
            residual = np.vdot(excess, excess) - np.einsum("ij,ij->", own, own) / 2
            lengths[lengths == 0] = np.inf
            excess /= lengths
            return residual, excess @ padded[part.start :], excess[:, width:].T @ padded[part]

        residual, sums = 0.0, np.zeros_like(padded)
        results = in_threads(against_later_points, self._parts, _jobs(self._parts, self._n_jobs))
        for part, (share, here, later) in zip(self._parts, results, strict=True):
            residual += share
            sums[part] += here
            sums[part.stop :] += later
        gradient = 2 * (sums[:, -1:] * moved - sums[:, :-1]) @ self._factor
        return Fit(points, residual, gradient, 1.0, np.sqrt(residual / self.total))

    def search_afresh(self) -> bool:
        return False


def _jobs(parts: Sized, n_jobs: int | None) -> int | None:
    """How many threads to use. For a few blocks, starting them costs more than it saves."""
    return n_jobs if len(parts) >= _BLOCKS_WORTH_THREADS else 1


class PairStress:
    """The stress over a list of pairs on any manifold. A pair with no path has length zero.

    `scales` bounds s. The points that are `fixed` get no gradient.
    """

    def __init__(
        self,
        manifold: Manifold,
        pairs: TargetPairs,
        n_points: int,
        scales: tuple[float, float],
        distances: Distances,
        fixed: Ints | None = None,
        parameters: Parameters | None = None,
    ) -> None:
        weights = np.ones(len(pairs)) if pairs.weights is None else pairs.weights
        pairs = replace(pairs, weights=weights / weights.mean())
        self.parameters = parameters
        self._fixed = np.empty(0, np.int64) if fixed is None else fixed
        self._manifold, self._scales, self._distances = manifold, scales, distances
        self._is_quick = has_quick_distances(manifold)
        # Adding up a block's gradient touches every point, so a block is not much smaller than n.
        size = max(_NUMBERS_AT_ONCE // manifold.dim, n_points)
        self._blocks = [_Block(pairs[part], n_points) for part in blocks(len(pairs), size)]
        self.total = float(weights @ pairs.values**2 / weights.mean())
        ends = np.concatenate([pairs.first, pairs.second])
        degrees = np.bincount(ends, np.tile(weights, 2), n_points) / weights.mean()
        self.degrees = np.where(degrees > 0, degrees, 1.0)
        self.search_afresh()

    def search_afresh(self) -> bool:
        # A closed form's blocks go to our threads; the solver's blocks are few, and use its own.
        inner = replace(self._distances, n_jobs=1) if self._is_quick else self._distances
        self._tracks = [tracker_for(self._manifold, inner) for _ in self._blocks]
        return not self._is_quick

    def __call__(self, points: Floats, u: Floats) -> Fit:
        outer = _jobs(self._blocks, self._distances.n_jobs) if self._is_quick else 1
        manifold = self._manifold if self.parameters is None else self.parameters.at(u)
        assert manifold is not None
        tasks = zip(self._blocks, self._tracks, strict=True)
        parts, by_length, by_target = [], np.zeros_like(points), np.zeros_like(points)
        for sums in in_threads(
            lambda task: task[0].measure(task[1], manifold, points), tasks, outer
        ):
            parts.append((sums.lengths, sums.measured))
            by_length += sums.by_length
            by_target += sums.by_target
        rows = [
            (rho, block.pairs.values, block.weights)
            for (rho, _), block in zip(parts, self._blocks, strict=True)
        ]
        squares = sum(rho @ (w * rho) for rho, _, w in rows)
        products = sum(rho @ (w * d) for rho, d, w in rows)
        scale = float(np.clip(squares / products if products else 0.0, *self._scales))
        residual = float(sum(np.sum(w * (rho / scale - d) ** 2) for rho, d, w in rows))
        gradient = 2 * (by_length / scale - by_target) / scale
        gradient[self._fixed] = 0.0
        u_gradient = np.zeros(len(u))
        if self.parameters is not None:
            for (rho, d, w), (_, measured) in zip(rows, parts, strict=True):
                slopes = 2 * w * (rho / scale - d) / scale
                u_gradient += self.parameters.gradient(u, measured, slopes)
        n_unsolved = sum(np.count_nonzero(~np.isfinite(found.length)) for _, found in parts)
        stress = float(np.sqrt(residual / self.total))
        return Fit(
            points, residual, gradient, scale, stress, int(n_unsolved), u, u_gradient, manifold
        )


@dataclass(frozen=True)
class _Sums:
    """A block's lengths ρ, and for each point Σ w ρ ∇ρ and Σ w δ ∇ρ over its pairs."""

    lengths: Floats
    by_length: Floats
    by_target: Floats
    measured: Solution


class _Block:
    def __init__(self, pairs: TargetPairs, n_points: int) -> None:
        assert pairs.weights is not None
        self.pairs, self.weights = pairs, pairs.weights
        # One column for each pair, with its weight in the row of one of its ends.
        starts = np.arange(len(pairs) + 1)
        self._ends = [
            sparse.csc_array((np.ones(len(pairs)), end, starts), shape=(n_points, len(pairs)))
            for end in (pairs.first, pairs.second)
        ]

    def measure(self, track: Tracker, manifold: Manifold, points: Floats) -> _Sums:
        first, second = (points.take(end, axis=0) for end in (self.pairs.first, self.pairs.second))
        measured = track(internals(manifold).geometry, first, second)
        lengths, gradients = measured.length, list(measured.gradient.swapaxes(0, 1))
        if not np.isfinite(lengths.sum() + sum(gradient.sum() for gradient in gradients)):
            lengths, *gradients = (
                np.nan_to_num(x, posinf=0, neginf=0) for x in (lengths, *gradients)
            )
        by_length, by_target = (self._gather(w, gradients) for w in (lengths, self.pairs.values))
        return _Sums(lengths, by_length, by_target, measured)

    def _gather(self, factors: Floats, gradients: list[Floats]) -> Floats:
        for end in self._ends:
            end.data = self.weights * factors
        return self._ends[0] @ gradients[0] + self._ends[1] @ gradients[1]

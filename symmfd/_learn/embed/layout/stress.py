"""The stress of a layout, Σ (ρ/s − δ)² over pairs, at the best scale s, with its gradient.

The best s has a closed form, and at it the stress is stationary in s, or s is at a bound. Either
way the gradient in the points needs no term for s.
"""

from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, in_threads
from symmfd._learn.embed.layout.budget import budget_of, has_quick_distances
from symmfd._learn.embed.layout.targets import TargetPairs
from symmfd._manifold.manifold import Manifold, internals

_NUMBERS_AT_ONCE = 2**16
_BLOCKS_WORTH_THREADS = 8

Tracker = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]


@dataclass(frozen=True)
class Fit:
    """Points, with the stress there. `stress` is Kruskal's: √(Σ (ρ/s − δ)² / Σ δ²)."""

    points: Floats
    residual: float
    gradient: Floats
    scale: float
    stress: float
    n_unsolved: int = 0


class Stress(Protocol):
    degrees: Floats
    """The number of pairs that each point is in."""

    def __call__(self, points: Floats) -> Fit: ...

    def search_afresh(self) -> bool:
        """Forget the paths that were being followed. Tell whether there were any."""


class FlatStress:
    """Over every pair in Euclidean space, where the scale is 1 and BLAS does the sums."""

    def __init__(self, matrix: Floats, factor: Floats, n_jobs: int | None) -> None:
        self._matrix, self._factor, self._n_jobs = matrix, factor, n_jobs
        self._total = float(np.vdot(matrix, matrix)) / 2
        self._parts = blocks(len(matrix), max(16, _NUMBERS_AT_ONCE // len(matrix)))
        self.degrees = np.full(len(matrix), len(matrix) - 1.0)

    def __call__(self, points: Floats) -> Fit:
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
        return Fit(points, residual, gradient, 1.0, np.sqrt(residual / self._total))

    def search_afresh(self) -> bool:
        return False


def _jobs(parts: Sized, n_jobs: int | None) -> int | None:
    """Starting threads costs more than a few blocks do."""
    return n_jobs if len(parts) >= _BLOCKS_WORTH_THREADS else 1


class PairStress:
    """Over a list of pairs on any manifold. A pair with no path counts as of length zero.

    `scales` bounds s. The points that are `fixed` get no gradient.
    """

    def __init__(
        self,
        manifold: Manifold,
        pairs: TargetPairs,
        n_points: int,
        scales: tuple[float, float],
        n_jobs: int | None,
        fixed: Ints | None = None,
    ) -> None:
        self._fixed = np.empty(0, np.int64) if fixed is None else fixed
        self._manifold, self._scales, self._n_jobs = manifold, scales, n_jobs
        self._is_quick = has_quick_distances(manifold)
        # Adding up a block's gradient touches every point, so a block is not much smaller than n.
        size = max(_NUMBERS_AT_ONCE // manifold.dim, n_points)
        self._blocks = [_Block(pairs[part], n_points) for part in blocks(len(pairs), size)]
        self._total = float(pairs.values @ pairs.values)
        ends = np.concatenate([pairs.first, pairs.second])
        self.degrees = np.maximum(np.bincount(ends, minlength=n_points), 1.0)
        self.search_afresh()

    def search_afresh(self) -> bool:
        # A closed form's blocks go to our threads; the solver's blocks are few, and use its own.
        inner = 1 if self._is_quick else self._n_jobs
        rtol = budget_of(self._manifold).rtol
        self._tracks = [
            internals(self._manifold).tracker(rtol=rtol, n_jobs=inner) for _ in self._blocks
        ]
        return not self._is_quick

    def __call__(self, points: Floats) -> Fit:
        outer = _jobs(self._blocks, self._n_jobs) if self._is_quick else 1
        tasks = zip(self._blocks, self._tracks, strict=True)
        lengths, by_length, by_target = [], np.zeros_like(points), np.zeros_like(points)
        n_unsolved = 0
        for sums in in_threads(lambda task: task[0].measure(task[1], points), tasks, outer):
            lengths.append(sums.lengths)
            by_length += sums.by_length
            by_target += sums.by_target
            n_unsolved += sums.n_unsolved
        both = [(rho, block.pairs.values) for rho, block in zip(lengths, self._blocks, strict=True)]
        squares, products = sum(rho @ rho for rho, _ in both), sum(rho @ d for rho, d in both)
        scale = float(np.clip(squares / products if products else 0.0, *self._scales))
        residual = float(sum(np.sum((rho / scale - d) ** 2) for rho, d in both))
        gradient = 2 * (by_length / scale - by_target) / scale
        gradient[self._fixed] = 0.0
        return Fit(points, residual, gradient, scale, np.sqrt(residual / self._total), n_unsolved)


@dataclass(frozen=True)
class _Sums:
    """A block's lengths ρ, and for each point Σ ρ ∇ρ and Σ δ ∇ρ over its pairs."""

    lengths: Floats
    by_length: Floats
    by_target: Floats
    n_unsolved: int


class _Block:
    def __init__(self, pairs: TargetPairs, n_points: int) -> None:
        self.pairs = pairs
        # One column for each pair, with its weight in the row of one of its ends.
        starts = np.arange(len(pairs) + 1)
        self._ends = [
            sparse.csc_array((np.ones(len(pairs)), end, starts), shape=(n_points, len(pairs)))
            for end in (pairs.first, pairs.second)
        ]

    def measure(self, track: Tracker, points: Floats) -> _Sums:
        first, second = (points.take(end, axis=0) for end in (self.pairs.first, self.pairs.second))
        lengths, *gradients = track(first, second)
        n_unsolved = int(np.count_nonzero(~np.isfinite(lengths)))
        if not np.isfinite(lengths.sum() + sum(gradient.sum() for gradient in gradients)):
            lengths, *gradients = (
                np.nan_to_num(x, posinf=0, neginf=0) for x in (lengths, *gradients)
            )
        by_length, by_target = (self._gather(w, gradients) for w in (lengths, self.pairs.values))
        return _Sums(lengths, by_length, by_target, n_unsolved)

    def _gather(self, weights: Floats, gradients: list[Floats]) -> Floats:
        for end in self._ends:
            end.data = weights
        return self._ends[0] @ gradients[0] + self._ends[1] @ gradients[1]

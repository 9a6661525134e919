"""The losses that add up over pairs: the stress and the distortion."""

from collections.abc import Callable

import numpy as np

from symmfd._base.arrays import Ints
from symmfd._base.threads import blocks
from symmfd._learn.embed.stochastic.adam import Placement
from symmfd._learn.embed.stochastic.known import Known

_PAIRS_IN_CACHE = 2**15
# The distortion's corner is rounded off within this relative error, at the start and at the end.
_ROUNDING = 0.1, 0.003
_SCORED_PAIRS = 2_000_000
# If less than this share of the pairs is known, steps use the list of pairs and not whole rows.
_SPARSE = 0.1


class PairLoss:
    """Each step moves all the points against the next few sources, or takes the list of pairs."""

    def __init__(
        self, known: Known, is_relative: bool, n_sources: int, rng: np.random.Generator
    ) -> None:
        self._known, self._is_relative, self._rng = known, is_relative, rng
        self._n_sources, self._waiting = min(n_sources, len(known.sources)), np.empty(0, np.int64)
        weights = known.weights
        self._is_sparse = weights is not None and np.count_nonzero(weights) < _SPARSE * weights.size

    def pull(self, placement: Placement, progress: float) -> None:
        known, rounding = self._known, _ROUNDING[0] * (_ROUNDING[1] / _ROUNDING[0]) ** progress
        if self._is_sparse or not placement.is_quick:
            lengths, backward = placement.between(known.pairs.first, known.pairs.second)
            backward(self._slopes(lengths, known.pairs.values, known.pairs.weights, rounding))
            return
        if len(self._waiting) < self._n_sources:
            self._waiting = self._rng.permutation(len(known.sources))
        rows, self._waiting = np.split(self._waiting, [self._n_sources])
        for part in blocks(known.n_points, max(1, _PAIRS_IN_CACHE // len(rows))):
            lengths, backward = placement.across(known.sources[rows], part)
            weights = None if known.weights is None else known.weights[rows, part]
            slopes = self._slopes(lengths, known.rows[rows, part], weights, rounding)
            backward(slopes)

    def value(self, placement: Placement) -> float:
        return pair_loss(self._known, placement.lengths, self._is_relative)

    def _slopes(
        self, lengths: np.ndarray, wanted: np.ndarray, weights: np.ndarray | None, rounding: float
    ) -> np.ndarray:
        slopes = lengths - wanted
        if self._is_relative:
            # A dissimilarity of 0 has no relative error, and is left out.
            inverse = (wanted > 0) / (wanted + np.float32(1e-20))
            slopes *= inverse
            np.clip(slopes, -rounding, rounding, out=slopes)
            slopes *= inverse
            slopes /= rounding
        return slopes if weights is None else slopes * weights


def pair_loss(known: Known, lengths: Callable[[Ints], np.ndarray], is_relative: bool) -> float:
    """The distortion, or Kruskal's stress, on evenly spread rows."""
    rows = slice(None, None, 1 + known.rows.size // _SCORED_PAIRS)
    wanted, weights = known.rows[rows], 1.0 if known.weights is None else known.weights[rows]
    excess = (lengths(known.sources[rows]) - wanted) * (wanted > 0)
    if is_relative:
        total = np.sum(weights * np.abs(excess) / (wanted + (wanted == 0)))
        return float(total / max(np.sum(weights * (wanted > 0)), 1e-30))
    return float(np.sqrt(np.sum(weights * excess**2) / max(np.sum(weights * wanted**2), 1e-30)))

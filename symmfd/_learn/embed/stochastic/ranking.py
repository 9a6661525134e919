"""The ranking loss: each point's nearest should come first, and in their order.

For a point i and one of its nearest, j, it is -log of j's share of exp(-ρ(i, ·)/τ) among j and the
points that should come after j. Of those, only the hard negatives count: the few now closest to i.
"""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._learn.embed.layout.targets import N_RANKED
from symmfd._learn.embed.stochastic.adam import Placement
from symmfd._learn.embed.stochastic.known import Known

_NEGATIVES = 8
_STEPS_BETWEEN_SEARCHES = 20
# A search looks at this many points, and the next at as many others.
_SEARCHED, _PAIRS_SEARCHED_BY_SOLVER = 1280, 40_000
_PAIRS_AT_ONCE = 2**21
# τ, in mean dissimilarities from the point to its nearest.
_TEMPERATURE = 0.15


class RankingLoss:
    def __init__(self, known: Known, rng: np.random.Generator) -> None:
        near, n = known.near, known.n_points
        self._known, self._rng, self._n_steps = known, rng, 0
        self._waiting = np.empty(0, np.int64)
        counts = np.bincount(near.first, minlength=n)
        spacings = np.bincount(near.first, near.values, n) / np.maximum(counts, 1)
        #: The typical dissimilarity from a point to its nearest.
        self.spacing = float(np.median(spacings[spacings > 0])) if spacings.any() else 1.0
        self._temperatures = _TEMPERATURE * np.maximum(spacings, self.spacing / 10)[near.first]
        # The pairs after each in the list that have the same point and a larger dissimilarity.
        self._later = np.minimum(np.arange(len(near))[:, None] + np.arange(N_RANKED), len(near) - 1)
        self._is_later = near.first[self._later] == near.first[:, None]
        self._is_later &= near.values[self._later] > near.values[:, None]
        # A point's very nearest share a weight of 1, and the rest count less and less.
        ranks = np.arange(len(near)) - (np.cumsum(counts) - counts)[near.first]
        is_first = near.values == near.values[np.arange(len(near)) - ranks]
        ties = np.bincount(near.first, is_first, n)[near.first]
        self._weights = np.where(is_first, 1 / np.sqrt(ties), 1 / (1 + ranks) ** 2)
        self._weights *= 1.0 if near.weights is None else near.weights
        self._negatives = np.repeat(np.arange(n)[:, None], _NEGATIVES, axis=1)
        self._pairs = near.first, near.second

    def pull(self, placement: Placement, progress: float) -> None:
        if self._n_steps % _STEPS_BETWEEN_SEARCHES == 0:
            self._search(placement)
        self._n_steps += 1
        lengths, backward = placement.between(*self._pairs)
        others, odds = self._odds(lengths)
        totals = 1 + odds.sum(axis=1)
        chances = odds * (self._weights / self._temperatures / totals)[:, None]
        slopes = -np.bincount(others.ravel(), chances.ravel(), len(lengths))
        slopes[: len(chances)] += chances.sum(axis=1)
        backward(slopes)

    def value(self, placement: Placement) -> float:
        """About 1 less the mean precision, counting only negatives as wrong."""
        self._search(placement)
        wrong = np.sum(self._odds(placement.between(*self._pairs).lengths)[1] >= 1, axis=1)
        return float(self._weights @ (wrong / (1 + wrong)) / max(self._weights.sum(), 1e-30))

    def _odds(self, lengths: np.ndarray) -> tuple[Ints, Floats]:
        """For each near pair: the pairs that should be longer, and how far each outweighs it."""
        near = self._known.near
        negatives = len(near) + _NEGATIVES * near.first[:, None] + np.arange(_NEGATIVES)
        others = np.hstack([self._later, negatives])
        counted = np.hstack([self._is_later, self._negatives[near.first] != near.first[:, None]])
        logits = (lengths[: len(near), None] - lengths[others]) / self._temperatures[:, None]
        # Shifted where they would overflow, which leaves the shares as they are.
        logits = np.where(counted, logits, -np.inf)
        return others, np.exp(logits - np.maximum(logits.max(axis=1, keepdims=True) - 30, 0))

    def _search(self, placement: Placement) -> None:
        """Mine hard negatives: keep the closest among the old ones and the next batch of points."""
        known, near, n = self._known, self._known.near, self._known.n_points
        count = _SEARCHED if placement.is_quick else max(_NEGATIVES, _PAIRS_SEARCHED_BY_SOLVER // n)
        if len(self._waiting) == 0:
            self._waiting = self._rng.permutation(n)
        searched, self._waiting = np.split(self._waiting, [count])
        own = np.repeat(np.arange(n), _NEGATIVES)
        negatives = self._negatives
        closest = (
            placement.between(own, negatives.ravel()).lengths.reshape(n, -1).astype(np.float32)
        )
        closest[np.isin(negatives, searched) | (negatives == own.reshape(n, -1))] = np.inf
        for part in blocks(len(searched), max(1, _PAIRS_AT_ONCE // n)):
            sources = searched[part]
            lengths = np.array(placement.lengths(sources).T, np.float32, order="C")
            columns = np.full(n, -1)
            columns[sources] = np.arange(len(sources))
            lengths[sources, columns[sources]] = np.inf
            listed = columns[near.second] >= 0
            lengths[near.first[listed], columns[near.second[listed]]] = np.inf
            if known.weights is not None:  # Only a whole matrix has weights.
                lengths[known.weights[sources].T == 0] = np.inf
            lengths = np.hstack([closest, lengths])
            best = np.argpartition(lengths, _NEGATIVES - 1, axis=1)[:, :_NEGATIVES]
            old = np.take_along_axis(negatives, np.minimum(best, _NEGATIVES - 1), axis=1)
            negatives = np.where(best < _NEGATIVES, old, sources[np.maximum(best - _NEGATIVES, 0)])
            closest = np.take_along_axis(lengths, best, axis=1)
        self._negatives = np.where(closest < np.inf, negatives, own.reshape(n, -1))
        self._pairs = np.append(near.first, own), np.append(near.second, self._negatives)

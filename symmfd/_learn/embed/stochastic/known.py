"""The dissimilarities that a stochastic descent draws its pairs from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.embed.layout.starts import classical
from symmfd._learn.embed.layout.targets import TargetPairs, Targets

#: One for each sphere that a product may have.
SPARE_AXES = 2

_ROWS_FOR_A_START = 256
_JITTER = 1e-3


@dataclass(frozen=True)
class Known:
    """The known dissimilarities, in units of their mean."""

    #: From each of `sources` to every point, in single precision. 0 where `weights` is.
    rows: np.ndarray
    sources: Ints
    #: Like `rows`, and 0 for what is not known. None if every pair counts alike.
    weights: np.ndarray | None
    #: Each point with its nearest, in rising order of the point and then of the dissimilarity.
    near: TargetPairs
    #: A list of pairs that stands for the rows, where those are too expensive or mostly unknown.
    pairs: TargetPairs
    dim: int
    #: Classical MDS, with `SPARE_AXES` more than `dim`.
    flat: Floats
    unit: float

    @property
    def n_points(self) -> int:
        return int(self.rows.shape[1])

    @property
    def n_pairs(self) -> float:
        """How many are known."""
        n = self.n_points
        if self.weights is None:
            return n * (n - 1) / 2
        return (np.count_nonzero(self.weights) - np.count_nonzero(self.weights.diagonal())) / 2

    def thinned(self, count: int, rng: np.random.Generator) -> Known:
        """The dissimilarities among `count` of the points, with as many sources as possible."""
        order = np.lexsort(
            (rng.random(self.n_points), ~np.isin(range(self.n_points), self.sources))
        )
        kept = np.sort(order[:count])
        renumbered = np.full(self.n_points, -1)
        renumbered[kept] = np.arange(len(kept))
        rows = np.flatnonzero(renumbered[self.sources] >= 0)

        def among(pairs: TargetPairs) -> TargetPairs:
            pairs = replace(pairs, first=renumbered[pairs.first], second=renumbered[pairs.second])
            return pairs[(pairs.first >= 0) & (pairs.second >= 0)]

        return Known(
            self.rows[np.ix_(rows, kept)],
            renumbered[self.sources[rows]],
            None if self.weights is None else self.weights[np.ix_(rows, kept)],
            among(self.near),
            among(self.pairs),
            self.dim,
            self.flat[kept],
            self.unit,
        )


def known_from(
    targets: Targets,
    matrix: Floats | None,
    weights: Floats | None,
    near: TargetPairs,
    dim: int,
) -> Known:
    """Collect the known dissimilarities: a `matrix`, with NaN, or else the landmarks' rows."""
    rows = targets.rows if matrix is None else matrix
    sources = targets.landmarks if matrix is None else np.arange(len(matrix))
    unit = float(targets.pairs.values.mean())
    scaled = np.divide(rows, unit, out=np.empty(rows.shape, np.float32), casting="same_kind")
    is_known = ~np.isnan(scaled)
    counted = None
    if weights is not None or not is_known.all():
        counted = np.where(is_known, 1 if weights is None else weights, 0).astype(np.float32)
        scaled[~is_known] = 0
    rng = np.random.default_rng(0)
    few = np.sort(rng.permutation(len(targets.rows))[: max(_ROWS_FOR_A_START, 4 * dim)])
    start = replace(targets, rows=targets.rows[few] / unit, landmarks=targets.landmarks[few])
    # Two points at the same place have no direction in which to part.
    flat = classical(start, dim + SPARE_AXES, rng)
    flat += _JITTER * rng.standard_normal(flat.shape)
    near = near[np.lexsort((near.values, near.first))].divided_by(unit)
    return Known(scaled, sources, counted, near, targets.pairs.divided_by(unit), dim, flat, unit)

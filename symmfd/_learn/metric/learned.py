"""A learned metric ρ(La, Lb), and the metrics on the way to it from the manifold's own."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.metric.regions import put_back
from symmfd._learn.parameters import Parameters
from symmfd._learn.seams import cut_open, in_one_copy
from symmfd._manifold.loading import resolve
from symmfd._manifold.manifold import Manifold, internals

_RIDGE = 1e-3


@dataclass(frozen=True)
class Learned:
    """`manifold` holds the learned values, which are those of `parameters` at `u`."""

    manifold: Manifold
    matrix: Floats
    seams: Floats
    parameters: Parameters | None = None
    u: Floats | None = None
    n_steps: int = 0
    settled: bool = True

    @property
    def is_identity(self) -> bool:
        return np.array_equal(self.matrix, np.eye(self.manifold.dim))

    @property
    def target(self) -> Manifold:
        """Where L takes the points: Euclidean space, if it drops dimensions."""
        rows, columns = self.matrix.shape
        return self.manifold if rows == columns else resolve(None, dim=rows)

    def moved(self, points: Floats) -> tuple[Floats, Ints]:
        """L·b for each point, and the rows that left the domain and were put back."""
        if self.is_identity:
            return points.copy(), np.empty(0, np.int64)
        periods = internals(self.manifold).domain.periods
        moved = cut_open(in_one_copy(self.manifold, points), periods, self.seams) @ self.matrix.T
        outside = np.flatnonzero(~internals(self.target).domain.contains(moved))
        if len(outside):
            moved[outside] = put_back(self.manifold, moved[outside])
        return moved, outside

    def partly(self, share: float, points: Floats) -> Learned | None:
        """The metric this share of the way from no learning; None if `points` have none there."""
        if share == 1:
            return self
        if self.target is not self.manifold:
            return None
        result = replace(self, matrix=self._partial_map(share))
        if self.parameters is not None and self.u is not None:
            if (manifold := self.parameters.at(share * self.u)) is None:
                return None
            result = replace(result, manifold=manifold, u=share * self.u)
        is_sound = np.linalg.slogdet(result.matrix)[0] > 0 and not len(result.moved(points)[1])
        return result if is_sound else None

    def _partial_map(self, share: float) -> Floats:
        if self.is_identity:
            return self.matrix
        if not internals(self.manifold).is_scale_free:
            return (1 - share) * np.eye(len(self.matrix)) + share * self.matrix
        # In flat space a rotation changes nothing, so only the singular values are raised to the
        # power.
        factor = _factor(self.manifold)
        _, stretches, axes = np.linalg.svd(factor @ self.matrix @ np.linalg.inv(factor))
        return np.asarray(np.linalg.solve(factor, axes.T * stretches**share @ axes @ factor))


def unlearned(manifold: Manifold, points: Floats, n_components: int) -> Learned:
    """The manifold's own metric, or in fewer dimensions the points' principal components."""
    matrix = np.eye(manifold.dim)
    if n_components < manifold.dim:
        factor = _factor(manifold)
        centred = (points - points.mean(axis=0)) @ factor.T
        matrix = np.linalg.eigh(centred.T @ centred)[1].T[::-1][:n_components] @ factor
    return Learned(manifold, matrix, np.zeros(manifold.dim))


def discriminants(points: Floats, similar: Ints, count: int) -> Floats:
    """Fisher's directions, as rows of about unit length: similar points differ least along them."""
    sizes = points.std(axis=0)
    scaled = (points - points.mean(axis=0)) / np.where(sizes > 0, sizes, 1.0)
    differences = scaled[similar[:, 0]] - scaled[similar[:, 1]]
    within = differences.T @ differences / max(len(similar), 1) + _RIDGE * np.eye(len(sizes))
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    axes = np.linalg.eigh(whitening @ scaled.T @ scaled @ whitening.T)[1].T[::-1][:count]
    rows = axes @ whitening / np.where(sizes > 0, sizes, np.inf)
    rows[~rows.any(axis=1)] = axes[~rows.any(axis=1)]
    return np.asarray(rows / np.exp(np.log(np.linalg.norm(rows, axis=1)).mean()))


def _factor(manifold: Manifold) -> Floats:
    """C, where a flat manifold's distance is |C (a - b)|."""
    return np.asarray(np.linalg.cholesky(manifold.metric(np.zeros(manifold.dim))).T, np.float64)

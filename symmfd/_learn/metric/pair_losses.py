"""MMC's two objectives, as functions of the squared distances of its pairs."""

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._learn.metric.families import Family, log_volume
from symmfd._learn.metric.pairs import PairSample
from symmfd._manifold.pair_lengths import Lengths

PAPER_STRETCH = 4.0

_SOFTENING = 0.5
_RESIZING_COST = 0.25
_GROWING_COST = 2.5


@dataclass(frozen=True)
class Ratio:
    """The default objective. The first `n_similar` pairs are the similar ones."""

    n_similar: int
    push_weight: float
    stiffness: float
    keep_volume: bool
    #: The map at which the penalty is zero.
    rest: Floats

    def normalize(self, matrix: Floats) -> Floats | None:
        is_turned_over = len(matrix) == len(matrix.T) and np.linalg.slogdet(matrix)[0] <= 0
        if is_turned_over or (volume := log_volume(matrix)) is None:
            return None
        return matrix * np.exp(-volume[0] / len(matrix)) if self.keep_volume else matrix

    def __call__(self, matrix: Floats, squared: Lengths) -> tuple[float, Floats]:
        dim = len(matrix)
        value, weights, degree = self._spread(squared.values)
        # Scaling flat space by e^t adds degree·t to the above. Take that back, so that L changes
        # size only to gain room. That would reward growth where distances grow more slowly than
        # L, as on a sphere, so growth costs more.
        if (volume := log_volume(matrix)) is None:
            return np.inf, np.zeros_like(matrix)
        t, t_gradient = volume[0] / dim, volume[1] / dim
        cost = _RESIZING_COST + (_GROWING_COST * abs(degree) if t > 0 else 0)
        offset = matrix - self.rest
        root = np.sqrt(1 + np.sum(offset**2) / dim)
        value += cost * t**2 - degree * t + 2 * self.stiffness * dim * (root - 1)
        gradient = squared.gradient(weights) + 2 * self.stiffness * offset / root
        gradient += (2 * cost * t - degree) * t_gradient
        if self.keep_volume:
            gradient -= np.vdot(gradient, matrix) * t_gradient  # The chain rule of `normalize`.
        return float(value), gradient

    def of_parameters(
        self, family: Family, size: float, matrix: Floats, squared: Lengths
    ) -> tuple[float, Floats]:
        """Parameters have no determinant. The mean square, `size` at first, stands for it."""
        value, weights, degree = self._spread(squared.values)
        if not (total := squared.values.sum()) > 0:
            return np.inf, np.zeros_like(matrix)
        t = np.log(total / (size * len(weights))) / 2
        penalty, penalty_gradient = family.penalty(matrix)
        value += _RESIZING_COST * t**2 - degree * t + self.stiffness * penalty
        weights += (2 * _RESIZING_COST * t - degree) / (2 * total)
        return float(value), squared.gradient(weights) + self.stiffness * penalty_gradient

    def _spread(self, squares: Floats) -> tuple[float, Floats, float]:
        """Return log S - λ log Q, its derivatives in the squares, and its degree in the lengths.

        A harmonic mean attends to the classes that are nearest. An arithmetic one would merge two
        of them to put a third farther off.
        """
        value, slopes, degree = 0.0, np.zeros_like(squares), 0.0
        similar, dissimilar = slice(self.n_similar), slice(self.n_similar, None)
        # Skip a kind of pair that is absent, or whose points are all equal.
        if pulls := squares[similar].any():
            total = squares[similar].sum()
            value, slopes[similar], degree = np.log(total), 1 / total, 2.0
        if squares[dissimilar].any():
            gauge = similar if pulls else dissimilar
            closeness = 1 / (squares[dissimilar] + _SOFTENING * squares[gauge].mean())
            value += self.push_weight * np.log(closeness.sum())
            slopes[dissimilar] = -self.push_weight * closeness * (closeness / closeness.sum())
            slopes[gauge] += _SOFTENING * slopes[dissimilar].sum() / len(squares[gauge])
            degree -= 2 * self.push_weight
        return value, slopes, degree


@dataclass(frozen=True)
class Paper:
    """Σ ρ(similar) - λ Σ ρ(dissimilar), in units of the size of its terms at L = I."""

    weights: Floats

    @staticmethod
    def of(
        pulled: PairSample, pushed: PairSample, push_weight: float, at_identity: Floats
    ) -> "Paper":
        counts = [len(pulled.rows), len(pushed.rows)]
        totals = np.array([pulled.total, -push_weight * pushed.total])
        weights = np.repeat(totals / np.maximum(counts, 1), counts)
        return Paper(weights / (np.abs(weights) @ np.sqrt(at_identity) or 1.0))

    def normalize(self, matrix: Floats) -> Floats:
        left, stretches, right = np.linalg.svd(matrix, full_matrices=False)
        return left * np.clip(stretches, 1 / PAPER_STRETCH, PAPER_STRETCH) @ right

    def __call__(self, matrix: Floats, squared: Lengths) -> tuple[float, Floats]:
        lengths = squared.unsquared()
        return float(self.weights @ lengths.values), lengths.gradient(self.weights)

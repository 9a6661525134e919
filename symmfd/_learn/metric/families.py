"""The two families of metrics that a learner searches: linear maps, and parameter values.

Either is a function of one matrix, so every loss and descent serves for both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SolverError
from symmfd._base.locks import cached_property
from symmfd._learn.distances import Distances
from symmfd._learn.metric.descent import Region
from symmfd._learn.metric.regions import search_region, shrunk_angles
from symmfd._learn.parameters import Parameters
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.pair_lengths import Lengths
from symmfd._manifold.tracking import Tracker

# The bound on each entry of u. A weight of 1e-4 is as good as none, and still gives a metric.
_FARTHEST = 9.0
# A descent's steps are shares of this.
_PARAMETER_REACH = 2.0


class Family(Protocol):
    @property
    def manifold(self) -> Manifold:
        """The manifold on which distances are measured at `start`."""

    @property
    def points(self) -> Floats: ...

    @property
    def start(self) -> Floats: ...

    @property
    def distances(self) -> Distances: ...

    @property
    def region(self) -> Region: ...

    @property
    def is_scale_free(self) -> bool:
        """Whether a multiple of the matrix only scales all distances."""

    def other_starts(self) -> list[Floats]: ...

    def at(self, matrix: Floats) -> tuple[Manifold, Floats]:
        """The manifold, and the points on it, whose distances this matrix stands for."""

    def squared_lengths(self, pairs: Ints) -> Callable[[Floats], Lengths]: ...

    def penalty(self, matrix: Floats) -> tuple[float, Floats]:
        """How far the metric is from the manifold's own, and the gradient of that."""


@dataclass(frozen=True)
class LinearMaps:
    """ρ(La, Lb) on `manifold`, which has as many dimensions as L has rows."""

    manifold: Manifold
    points: Floats
    start: Floats
    distances: Distances

    @cached_property
    def region(self) -> Region:
        return search_region(self.manifold, self.points)

    @property
    def is_scale_free(self) -> bool:
        return internals(self.manifold).is_scale_free

    def other_starts(self) -> list[Floats]:
        return shrunk_angles(self.manifold, self.region)

    def at(self, matrix: Floats) -> tuple[Manifold, Floats]:
        return self.manifold, self.points @ matrix.T

    def squared_lengths(self, pairs: Ints) -> Callable[[Floats], Lengths]:
        request = self.distances.descent_request(self.manifold)
        return internals(self.manifold).squared_lengths(self.points, pairs, request)

    def penalty(self, matrix: Floats) -> tuple[float, Floats]:
        """dim · log(arithmetic / geometric mean of the squared stretches): 0 for an even one.

        Where the size of L matters, a change in it is penalised too, so L cannot collapse to 0.
        """
        dim, mean_square = len(matrix), np.sum(matrix**2) / len(matrix)
        if (volume := log_volume(matrix)) is None:
            return np.inf, np.zeros_like(matrix)
        value = dim * np.log(mean_square) - 2 * volume[0]
        gradient = 2 * (matrix / mean_square - volume[1])
        if not self.is_scale_free:
            value += np.log(mean_square) ** 2 / 4
            gradient += np.log(mean_square) * matrix / (dim * mean_square)
        return value, gradient


def log_volume(matrix: Floats) -> tuple[float, Floats] | None:
    """The log of the product of the singular values, and its gradient. None if one of them is 0."""
    if matrix.shape[0] == matrix.shape[1]:
        sign, logarithm = np.linalg.slogdet(matrix)
        return (logarithm, np.asarray(np.linalg.inv(matrix).T, dtype=np.float64)) if sign else None
    left, stretches, right = np.linalg.svd(matrix, full_matrices=False)
    if not stretches[-1] > 0:
        return None
    return np.log(stretches).sum(), np.asarray(left / stretches @ right, dtype=np.float64)


@dataclass(frozen=True)
class ParameterValues:
    """ρ(a, b) at other values of the parameters. The matrix is u, as one column."""

    parameters: Parameters
    points: Floats
    start: Floats
    distances: Distances
    is_scale_free = False

    @cached_property
    def manifold(self) -> Manifold:
        return self.at(self.start)[0]

    @property
    def region(self) -> Region:
        return self.within(_FARTHEST)

    def within(self, farthest: float) -> Region:
        def restore(candidate: Floats) -> Floats | None:
            u = candidate.clip(-farthest, farthest)
            manifold = self.parameters.at(u[:, 0])
            is_sound = manifold and internals(manifold).domain.contains(self.points).all()
            return u if is_sound else None

        return Region(np.eye(1), np.eye(1), restore, _PARAMETER_REACH)

    def other_starts(self) -> list[Floats]:
        return []

    def at(self, matrix: Floats) -> tuple[Manifold, Floats]:
        manifold = self.parameters.at(matrix[:, 0])
        assert manifold is not None, "a descent stays in its region"
        return manifold, self.points

    def squared_lengths(self, pairs: Ints) -> Callable[[Floats], Lengths]:
        track = Tracker(self.distances.descent_request(self.manifold))
        first, second = self.points[pairs[:, 0]], self.points[pairs[:, 1]]

        def measure(matrix: Floats) -> Lengths:
            found = track(internals(self.at(matrix)[0]).geometry, first, second)

            def gradient(weights: Floats) -> Floats:
                slopes = 2 * weights * found.length
                return self.parameters.gradient(matrix[:, 0], found, slopes)[:, None]

            return Lengths(found.length**2, gradient)

        return measure

    def penalty(self, matrix: Floats) -> tuple[float, Floats]:
        """Σ u² for small u. It grows only linearly, so that the data can switch a factor off."""
        roots = np.sqrt(1 + matrix**2)
        return float(2 * np.sum(roots - 1)), 2 * matrix / roots


def require_solved(lengths: Floats, pairs: Ints) -> None:
    """Refuse to learn from a pair of training points whose distance is not known."""
    if len(unsolved := np.flatnonzero(~np.isfinite(lengths))):
        first, second = pairs[unsolved[0]]
        raise SolverError(
            f"No distance could be computed between X[{first}] and X[{second}]: check that the "
            "domain joins them, and that their coordinates are not too large."
        )

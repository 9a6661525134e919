"""A metric under which travel is cheap where the data is dense."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import validate_data

from symmfd._base.arguments import whole_number
from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._learn.estimator import input_errors
from symmfd._manifold.manifold import Manifold

# Both were chosen on the tables of docs/benchmark.md, where a wide range does about as well. A
# kernel reaches this many times the distance to its `n_neighbors`-th neighbour, and is then close
# to a Gaussian of a fifth of that distance.
_REACH = 0.9
# The density of empty space. One point's own kernel is 1 at its centre.
_FLOOR = 1e-3
_MOST_WIDER = 3.0


@dataclass(eq=False, repr=False)
class DensityMetric(BaseEstimator):
    """Learn a conformal metric from unlabelled points, so that paths keep to where the data is.

    A step at x costs its flat length over 0.001 + Σᵢ kᵢ(x). Each point has a kernel kᵢ of height 1,
    whose width follows the distance to its neighbours. Copies of a point count once.

    Parameters
    ----------
    n_neighbors : int
        Which neighbour's distance sets the width of a point's kernel. More gives a smoother metric.

    Attributes
    ----------
    manifold_ : Manifold
        A manifold of arrays with the coordinates of X, shape (n, dim), and X for its waypoints.
        Measure on it with `method="graph"` to learn, and with the solver to draw a path.

    Examples
    --------
    >>> line = np.linspace([0, 0], [1, 0], 30)
    >>> space = DensityMetric().fit(np.vstack([line, line + [0, 0.9]])).manifold_
    >>> along, across = space.distance([0, 0], [[1, 0], [0, 0.9]], method="graph")
    >>> bool(along < across / 100)
    True
    """

    n_neighbors: int = 10

    manifold_: Manifold = field(init=False)
    n_features_in_: int = field(init=False)

    def fit(self, X: Any, y: Any = None) -> "DensityMetric":
        """Learn from the rows of X, shape (n, dim). y is ignored."""
        count = whole_number("n_neighbors", self.n_neighbors)
        with input_errors():
            points = np.unique(validate_data(self, X, dtype=np.float64) + 0.0, axis=0)
        if len(points) < 2:
            raise InputError(
                f"X has {len(points)} sample that differs from the rest: give two or more."
            )
        self.manifold_ = Manifold(
            {"x": points.shape[1]},
            metric=f"1/({_FLOOR} + kernel_sum(x, centres, radii, 1))^2",
            parameters={"centres": points, "radii": _REACH * _neighbour_distances(points, count)},
            waypoints="centres",
            name="density",
        )
        return self


def _neighbour_distances(points: Floats, count: int) -> Floats:
    """To each point's `count`-th neighbour, but no more than a few times its neighbours' own.

    Otherwise an outlier's kernel would cover the clusters near it, and bridge the gaps between
    them.
    """
    search = NearestNeighbors(n_neighbors=min(count, len(points) - 1))
    rows = search.fit(points - points.mean(axis=0)).kneighbors(return_distance=False)
    own = np.linalg.norm(points - points[rows[:, -1]], axis=1)
    return np.asarray(np.minimum(own, _MOST_WIDER * np.median(own[rows], axis=1)))

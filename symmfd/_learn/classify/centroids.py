"""Classification by the nearest of the classes' Fréchet means."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from symmfd._base.arrays import Floats
from symmfd._learn.estimator import (
    ManifoldEstimator,
    encode_classes,
    single_threaded_blas,
)


class NearestCentroid(ClassifierMixin, ManifoldEstimator):
    """Predict the class whose Fréchet mean is nearest: "minimum distance to mean".

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    $shared

    Attributes
    ----------
    classes_ : array (n_classes,)
    centroids_ : array (n_classes, dim)
        In base coordinates.
    variance_ : float
        The mean squared distance from a training point to its centroid, divided by dim.

    Examples
    --------
    >>> model = NearestCentroid("circle").fit([[0.3], [6.0], [2.0], [3.0]], list("aabb"))
    >>> model.predict([[5.0]]).tolist()
    ['a']
    """

    def fit(self, X: Any, y: Any) -> "NearestCentroid":
        """Find the mean of each class, from the points X, one a row, and their labels y."""
        points = self._training_points(X)
        classes, codes = encode_classes(y, len(points))
        centroids, total = np.empty((len(classes), points.shape[1])), 0.0
        with single_threaded_blas, self._progress_bars():
            for code in range(len(classes)):
                members = points[codes == code]
                centroids[code] = self.manifold_.mean(members, n_jobs=self.n_jobs)
                total += self._squares(members, centroids[code, None]).sum()
        self.classes_, self.centroids_, self.variance_ = classes, centroids, total / points.size
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each point, shape (len(X),). A tie goes to the first."""
        nearest = self._to_centroids(X).argmin(axis=1)
        return np.asarray(self.classes_[nearest])

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share, in proportion to exp(-ρ² / (2 · `variance_`))."""
        squares = self._to_centroids(X)
        excess = squares - squares.min(axis=1, keepdims=True)
        with np.errstate(over="ignore"):
            return np.asarray(softmax(-excess / max(2 * self.variance_, 1e-300), axis=1))

    def _to_centroids(self, X: Any) -> Floats:
        points = self._new_points(X)
        with self._progress_bars():
            return self._squares(points, self.centroids_)

    def _squares(self, points: Floats, centroids: Floats) -> Floats:
        """The squared distances. Centroids are the rows, so that work on each is done once."""
        return self._distances.pairwise(self.manifold_, centroids, points).T ** 2

"""Flatten data on a manifold into the tangent space at its mean."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, SolverError
from symmfd._base.threads import even_blocks
from symmfd._learn.estimator import ManifoldEstimator, single_threaded_blas
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.points import as_vectors
from symmfd._manifold.workers import share_out


class TangentSpace(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ManifoldEstimator):
    """Map each point to its logarithm at the data's Fréchet mean, in an orthonormal frame.

    The result suits any flat estimator. The norm of a row is its point's distance from the mean.

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    $shared

    Attributes
    ----------
    mean_ : array (dim,)
        In base coordinates.

    Examples
    --------
    >>> TangentSpace("circle").fit_transform([[0.1], [-0.3 + 2 * np.pi]]).round(6).tolist()
    [[0.2], [-0.2]]
    """

    def fit(self, X: Any, y: Any = None) -> "TangentSpace":
        """Find the mean of the points X, one a row. y is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """`fit` and `transform`, reading X once."""
        return self._vectors(self._fit(X))

    def transform(self, X: Any) -> Floats:
        """Return a vector for each point, shape (len(X), dim)."""
        return self._vectors(self._new_points(X))

    def inverse_transform(self, X: Any) -> Floats:
        """Return the point of each vector, as `fit` had them: base, ambient or matrices."""
        self._require_fitted()
        vectors = as_vectors(X, "X", list(self.get_feature_names_out()))
        if vectors.ndim != 2:
            raise InputError(f"X has shape {vectors.shape}. Give one vector a row.")
        with single_threaded_blas, self._progress_bars():
            velocities = solve_triangular(self._factor, vectors.T, lower=True, trans="T").T
            points = self.manifold_.exp(self.mean_, velocities)
        return self._as_given(internals(self.manifold_).wrap(points), self._point_axes)

    @property
    def _n_features_out(self) -> int:
        return len(self.mean_)

    def _fit(self, X: Any) -> Floats:
        points = self._training_points(X)
        with single_threaded_blas, self._progress_bars():
            mean = self.manifold_.mean(points, n_jobs=self.n_jobs)
            try:
                # The frame is that of the coordinate axes, made orthonormal by Gram and Schmidt.
                factor = np.linalg.cholesky(self.manifold_.metric(mean))
            except np.linalg.LinAlgError:
                raise SolverError(
                    f"the metric of {self.manifold_.name} is singular at the mean of X, so its axes"
                    " give no frame there. Use a chart that is regular at the mean."
                ) from None
        self.mean_, self._factor, self._point_axes = mean, factor, np.asarray(X).ndim - 1
        return points

    def _vectors(self, points: Floats) -> Floats:
        tasks = even_blocks(len(points), internals(self.manifold_).geometry.best.batch)
        shared, parts = (self.manifold_, self.mean_), (points[task] for task in tasks)
        with single_threaded_blas, self._progress_bars():
            velocities = np.concatenate(list(share_out(_logarithms, shared, parts, self.n_jobs)))
            return np.asarray(velocities @ self._factor)


def _logarithms(shared: tuple[Manifold, Floats], points: Floats) -> Floats:
    manifold, mean = shared
    return manifold.log(mean, points, n_jobs=1)

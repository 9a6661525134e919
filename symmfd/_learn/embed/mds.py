"""Multidimensional scaling onto a manifold."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from symmfd._base.arguments import real_number, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._base.threads import blocks
from symmfd._learn.embed.layout.fitting import Effort
from symmfd._learn.embed.layout.placement import place
from symmfd._learn.embed.layout.targets import (
    Targets,
    choose_landmarks,
    from_landmarks,
    from_matrix,
    nearest_pairs,
    nearest_share,
    ranked_pairs,
)
from symmfd._learn.embed.request import Request
from symmfd._learn.embed.scores import matrix_rows, scores_of
from symmfd._learn.estimator import (
    ManifoldEstimator,
    Seed,
    generator,
    input_errors,
    single_threaded_blas,
)
from symmfd._manifold.loading import ManifoldLike

_ROWS_AT_ONCE = 256
# Asymmetry or negative entries up to this share of the largest are rounding: of float32, or of five
# printed digits.
_ROUNDING = 1e-4


class MDS(TransformerMixin, ManifoldEstimator):
    """Find base points whose distances on a manifold follow a matrix of dissimilarities.

    Fits the points and a scale s so that ρ(b_i, b_j)/s follows δ_ij.

    Parameters
    ----------
    manifold : Manifold, name, path, None or "auto"
        None is flat space. "auto" chooses a product of hyperbolic, spherical and flat factors,
        and learns their weights.
    n_components : int or None
        The dimension, for a manifold with a `dim` parameter. By default that of a Manifold, or 2.
    loss : "stress", "distortion" or "ranking"
        "stress" is Σ (ρ/s − δ)², and "distortion" the mean of |ρ/s − δ| / δ. "ranking" asks only
        that each point's nearest come first.
    learn_parameters : names or None
        Parameters of the manifold to fit too.
    n_landmarks : int or None
        Embed this many random points first, and fit the rest to them and to their nearest.
        With NaN in the matrix, fit this many known pairs a point instead. By default every pair
        is fitted while that is quick, and beyond that a random sample of pairs.
    max_iter : int
        The most steps of a descent on the stress. The other losses, and "auto", take many more
        on sampled pairs, in proportion to this.
    tol : float or None
        Stop when three steps in a row each lower the squared stress by less than this share of it.
        By default 1e-5, or 3e-4 when not every pair is fitted.
    rtol : float or None
        The relative error allowed in the distances that a descent follows. None is 1e-5 where
        there is no closed form.
    method : str
        As in `Manifold.distance`. A graph has no gradients, so "graph" is taken as "auto".
    random_state : int, Generator or None
    n_jobs : int
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool
        Show a progress bar on long work.

    Attributes
    ----------
    manifold_ : the manifold, as chosen and with the learned parameters.
    embedding_ : (n, dim) base points.
    scale_ : s. Distances are about s times the dissimilarities. It is 1 in flat space, and
        where learned parameters can take its place.
    stress_ : √(Σ (ρ/s − δ)² / Σ δ²) over the fitted pairs: 0 is a perfect fit.
    distortion_ : the mean of |ρ/s − δ| / δ over all known pairs, or a large sample of them.
    landmarks_ : the rows that new points are fitted to, besides their nearest.
    n_iter_ : the steps taken.

    Examples
    --------
    >>> star = [[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]]
    >>> MDS("hyperboloid", random_state=0).fit(star).stress_ < MDS().fit(star).stress_ / 5
    True
    """

    metric = "precomputed"  # Tells scikit-learn that X holds distances, not a kernel.

    # These defaults serve models that were stored without them.
    loss: str = "stress"
    learn_parameters: Any = None
    distortion_: float | None = None

    embedding_: Floats
    landmarks_: Ints

    def __init__(
        self,
        manifold: ManifoldLike = None,
        n_components: int | None = None,
        *,
        loss: str = "stress",
        learn_parameters: Any = None,
        n_landmarks: int | None = None,
        max_iter: int = Effort.max_steps,
        tol: float | None = None,
        rtol: float | None = None,
        method: str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.manifold = manifold
        self.n_components = n_components
        self.loss = loss
        self.learn_parameters = learn_parameters
        self.n_landmarks = n_landmarks
        self.max_iter = max_iter
        self.tol = tol
        self.rtol = rtol
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, weights: Any = None) -> "MDS":
        """Embed the symmetric matrix X, shape (n, n), in which NaN or a mask means not known.

        `weights`, of the same shape, say how much each pair counts. A weight of 0 is as NaN.
        """
        tolerance = None if self.tol is None else real_number("tol", self.tol)
        effort = Effort(whole_number("max_iter", self.max_iter), tolerance, self._distances)
        request = Request.of(
            self.manifold, self.n_components, self.loss, self.learn_parameters, effort
        )
        matrix = self._matrix(_unmasked(X), reset=True)
        if weights is not None and len(matrix) == len(matrix.T):
            weights = _checked_weights(weights, len(matrix))
            matrix = np.where(weights > 0, matrix, np.nan)
        matrix, rng = symmetric(_nonnegative(matrix)), generator(self.random_state)
        with single_threaded_blas, self._progress_bars():
            targets, landmarks = self._targets(request, matrix, weights, rng)
            known = None if targets.anchored else matrix
            layout = request.layout(
                targets, lambda: ranked_pairs(matrix).weighted(weights), rng, known, weights
            )
            scores = scores_of(layout, matrix_rows(matrix, weights), rng, self.n_jobs)
        self.manifold_, self.landmarks_ = layout.manifold, landmarks
        self.embedding_, self.scale_, self.n_iter_ = layout.points, layout.scale, layout.n_steps
        self.stress_ = scores.stress if request.is_stochastic else layout.stress
        self.distortion_, self._precision = scores.distortion, scores.precision
        return self

    def _targets(
        self, request: Request, matrix: Floats, weights: Floats | None, rng: np.random.Generator
    ) -> tuple[Targets, Ints]:
        """Return what to fit, and the points that new ones will be fitted to."""
        n_points = len(matrix)
        if self.n_landmarks is None:
            count = request.partners(n_points)
        else:
            count = whole_number("n_landmarks", self.n_landmarks, least=request.manifold.dim + 1)
        landmarks = choose_landmarks(n_points, rng, count)
        is_uneven = weights is not None or np.isnan(matrix).any()
        if self.n_landmarks is None or count >= n_points or is_uneven:
            targets = from_matrix(matrix, count, rng)
            return replace(targets, pairs=targets.pairs.weighted(weights)), landmarks
        near = nearest_pairs(matrix, nearest_share(count))
        return from_landmarks(matrix[landmarks], landmarks, near, count, rng), landmarks

    def fit_transform(self, X: Any, y: Any = None, *, weights: Any = None) -> Floats:
        """Fit, and return `embedding_`."""
        return self.fit(X, weights=weights).embedding_.copy()

    def transform(self, X: Any) -> Floats:
        """Place new points from their dissimilarities to the fitted ones, shape (n_new, n).

        The fitted points stay where they are. NaN means not known.
        """
        self._require_fitted()
        rows = _nonnegative(self._matrix(_unmasked(X), reset=False))
        if len(empty := np.flatnonzero(np.isnan(rows).all(axis=1))):
            raise InputError(f"X[{empty[0]}] is all NaN: a new point needs a known dissimilarity.")
        with single_threaded_blas, self._progress_bars():
            wanted = self.scale_ * rows
            is_relative = self.loss != "stress"
            return place(
                self.manifold_,
                self.embedding_,
                wanted,
                self.landmarks_,
                is_relative,
                self._distances,
            )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the manifold's coordinates."""
        self._require_fitted()
        return np.array(self.manifold_.coordinates, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.allow_nan = tags.input_tags.positive_only = True
        return tags


def _unmasked(X: Any) -> Any:
    """Replace masked entries by NaN."""
    if not np.ma.isMaskedArray(X):
        return X
    with input_errors():
        return np.ma.filled(X.astype(np.float64), np.nan)


def _checked_weights(weights: Any, n_points: int) -> Floats:
    """Return each pair's weight, the sum of its two entries, scaled to at most 2."""
    with input_errors():
        given = np.array(np.ma.filled(weights, 0), dtype=np.float64)
    if given.shape != (n_points, n_points):
        raise InputError(f"weights has shape {given.shape}: give one for each entry of X.")
    np.fill_diagonal(given, 0.0)  # As in weights=1/X, where it is infinite.
    given[np.isnan(given)] = 0.0
    if len(bad := np.argwhere((given < 0) | np.isinf(given))):
        i, j = bad[0]
        raise InputError(f"weights[{i}, {j}] = {given[i, j]:g}: give finite weights of 0 or more.")
    given /= given.max(initial=0.0) or 1.0
    return given + given.T


def _nonnegative(matrix: Floats) -> Floats:
    """Refuse negative or infinite entries. Those negative by rounding alone become 0."""
    if (matrix < 0).any():
        largest = matrix.max(initial=0.0, where=np.isfinite(matrix))
        matrix = np.where((matrix < 0) & (matrix >= -_ROUNDING * largest), 0.0, matrix)
    for fault, cure, is_bad in (
        ("Negative values in data", "dissimilarities are at least 0", matrix < 0),
        ("Infinite values in data", "write NaN for what is not known", np.isinf(matrix)),
    ):
        if is_bad.any():
            row, column = np.unravel_index(is_bad.argmax(), matrix.shape)
            raise InputError(f"{fault}: X[{row}, {column}] = {matrix[row, column]:g}, but {cure}.")
    return matrix


def symmetric(matrix: Floats) -> Floats:
    """Return a copy with a zero diagonal, and an entry that is given once on both sides of it."""
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"X has shape {matrix.shape}, but MDS takes a square matrix of dissimilarities: for "
            "points, pass their pairwise distances."
        )
    slack = _ROUNDING * np.fmax.reduce(matrix, axis=None, initial=0.0)
    if len(rows := np.flatnonzero(matrix.diagonal() > slack)):
        raise InputError(
            f"X[{rows[0]}, {rows[0]}] = {matrix[rows[0], rows[0]]:g}, but a point's dissimilarity "
            "to itself is 0: if these are similarities, convert them first."
        )
    result = np.empty_like(matrix)
    for part in blocks(len(matrix), _ROWS_AT_ONCE):
        above, below = matrix[part], matrix[:, part].T
        if (differs := np.abs(above - below) > slack).any():
            i, j = np.argwhere(differs)[0] + (part.start, 0)
            raise InputError(
                f"X[{i}, {j}] = {matrix[i, j]:g} but X[{j}, {i}] = {matrix[j, i]:g}: make the "
                "matrix symmetric, or leave one half of it NaN."
            )
        result[part] = np.fmax(above, below)
    np.fill_diagonal(result, 0.0)
    return result

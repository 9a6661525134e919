"""Multidimensional scaling onto a manifold."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from symmfd._base.arguments import real_number, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._base.threads import blocks
from symmfd._learn.embed.layout.budget import affordable_partners
from symmfd._learn.embed.layout.fitting import Effort, Layout, lay_out
from symmfd._learn.embed.layout.placement import place
from symmfd._learn.embed.layout.targets import (
    Targets,
    choose_landmarks,
    from_landmarks,
    from_matrix,
    nearest_pairs,
    nearest_share,
)
from symmfd._learn.estimator import (
    ManifoldEstimator,
    Seed,
    generator,
    single_threaded_blas,
)
from symmfd._manifold.loading import ManifoldLike, has_free_dimension, resolve, with_dimension
from symmfd._manifold.manifold import Manifold

_DEFAULT_DIMENSION = 2
_ROWS_AT_ONCE = 256
# Of the largest entry: wide enough for the rounding of float32, or of five printed digits.
_ROUNDING = 1e-4


class MDS(TransformerMixin, ManifoldEstimator):
    """Find base points whose distances on a manifold follow a matrix of dissimilarities.

    Minimises Σ (ρ(b_i, b_j)/s − δ_ij)² over the points and the scale s.

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    n_components : int or None
        The dimension, for a manifold with a `dim` parameter. By default that of a Manifold, or 2.
    n_landmarks : int or None
        Embed this many random points first, and fit the rest to them and to their nearest.
        With NaN in the matrix, fit this many known pairs a point instead. By default every pair
        is fitted while that is quick, and beyond that a random sample of pairs.
    max_iter : int
        The most steps of the descent.
    tol : float or None
        Stop when three steps in a row each lower the squared stress by less than this share of it.
        By default 1e-5, or 3e-4 when not every pair is fitted.
    random_state : int, Generator or None
    n_jobs : int
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool
        Show a progress bar on long work.

    Attributes
    ----------
    embedding_ : (n, dim) base points.
    scale_ : s. Distances are about s times the dissimilarities. It is 1 in flat space.
    stress_ : √(Σ (ρ/s − δ)² / Σ δ²) over the fitted pairs: 0 is a perfect fit.
    landmarks_ : the rows that new points are fitted to, besides their nearest.
    n_iter_ : the steps taken.

    Examples
    --------
    >>> star = [[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]]
    >>> MDS("hyperboloid", random_state=0).fit(star).stress_ < MDS().fit(star).stress_ / 5
    True
    """

    metric = "precomputed"  # Tells scikit-learn that X holds distances, not a kernel.

    embedding_: Floats
    landmarks_: Ints

    def __init__(
        self,
        manifold: ManifoldLike = None,
        n_components: int | None = None,
        *,
        n_landmarks: int | None = None,
        max_iter: int = Effort.max_steps,
        tol: float | None = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.manifold = manifold
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> "MDS":
        """Embed the symmetric matrix X, shape (n, n), in which NaN means not known."""
        tolerance = None if self.tol is None else real_number("tol", self.tol)
        effort = Effort(whole_number("max_iter", self.max_iter), tolerance)
        manifold = sized_manifold(self.manifold, self.n_components)
        matrix = symmetric(_nonnegative(self._matrix(X, reset=True)))
        rng = generator(self.random_state)
        with single_threaded_blas, self._progress_bars():
            targets, landmarks = self._targets(manifold, matrix, rng)
            layout = lay_out(manifold, targets, effort, rng, self.n_jobs)
        warn_of_unsolved_pairs(layout)
        self.manifold_, self.landmarks_ = manifold, landmarks
        self.embedding_, self.scale_, self.stress_ = layout.points, layout.scale, layout.stress
        self.n_iter_ = layout.n_steps
        return self

    def _targets(
        self, manifold: Manifold, matrix: Floats, rng: np.random.Generator
    ) -> tuple[Targets, Ints]:
        """Return what to fit, and the points that new ones will be fitted to."""
        n_points = len(matrix)
        if self.n_landmarks is None:
            count = affordable_partners(manifold, n_points)
        else:
            count = whole_number("n_landmarks", self.n_landmarks, least=manifold.dim + 1)
        landmarks = choose_landmarks(n_points, rng, count)
        if self.n_landmarks is None or count >= n_points or np.isnan(matrix).any():
            return from_matrix(matrix, count, rng), landmarks
        near = nearest_pairs(matrix, nearest_share(count))
        return from_landmarks(matrix[landmarks], landmarks, near, count, rng), landmarks

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and return `embedding_`."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Floats:
        """Place new points from their dissimilarities to the fitted ones, shape (n_new, n).

        The fitted points stay where they are. NaN means not known.
        """
        self._require_fitted()
        rows = _nonnegative(self._matrix(X, reset=False))
        if len(empty := np.flatnonzero(np.isnan(rows).all(axis=1))):
            raise InputError(f"X[{empty[0]}] is all NaN: a new point needs a known dissimilarity.")
        with single_threaded_blas, self._progress_bars():
            wanted = self.scale_ * rows
            return place(self.manifold_, self.embedding_, wanted, self.landmarks_, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the manifold's coordinates."""
        self._require_fitted()
        return np.array(self.manifold_.coordinates, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.allow_nan = tags.input_tags.positive_only = True
        return tags


def sized_manifold(manifold: ManifoldLike, n_components: int | None) -> Manifold:
    """Return the manifold with `n_components` coordinates, if its dimension is free."""
    dim = None if n_components is None else whole_number("n_components", n_components)
    if not isinstance(manifold, Manifold) and has_free_dimension(manifold):
        return resolve(manifold, dim=dim or _DEFAULT_DIMENSION)
    resolved = resolve(manifold)
    if dim is None or dim == resolved.dim:
        return resolved
    if "dim" not in resolved.parameters:
        raise InputError(
            f"{dim} dimensions were asked for, but {resolved.name} always has {resolved.dim}: "
            "leave the dimension out."
        )
    return with_dimension(resolved, dim)


def warn_of_unsolved_pairs(layout: Layout) -> None:
    if layout.n_unsolved:
        warnings.warn(
            f"No path was found between {layout.n_unsolved} pairs of the embedded points, so they "
            "were not fitted. Check that the manifold's domain is in one piece.",
            SymmfdWarning,
            stacklevel=3,
        )


def _nonnegative(matrix: Floats) -> Floats:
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

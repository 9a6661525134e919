"""Predict a class or a number from the nearest points on a manifold."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._learn.distances import without_self
from symmfd._learn.estimator import ManifoldEstimator, encode_classes, encode_targets
from symmfd._manifold.manifold import internals
from symmfd._manifold.nearest import Index

WEIGHTS = ("uniform", "distance")


@dataclass(eq=False, repr=False)
class _KNeighbors(ManifoldEstimator):
    """Keeps the training points, and an index of them."""

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str = "uniform"

    _points: Floats = field(init=False)

    def _checked(self, X: Any) -> Floats:
        whole_number("n_neighbors", self.n_neighbors)
        one_of("weights", self.weights, WEIGHTS)
        return self._training_points(X)

    def _keep(self, points: Floats) -> None:
        self._points = points.copy()
        self._index = self._new_index()

    def _new_index(self) -> Index:
        return Index(internals(self.manifold_).geometry, self._points)

    @cached_property
    def _index(self) -> Index:
        """The index of the training points. It is rebuilt after unpickling or loading."""
        return self._new_index()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    @property
    def n_samples_fit_(self) -> int:
        return len(self._points)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return (distances, indices) of the nearest training points, each (len(X), n_neighbors).

        Without X, those of each training point, itself left out.
        """
        self._require_fitted()
        queries = None if X is None else self._new_points(X)
        k = whole_number("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        available = len(self._points) - (queries is None)
        if k > available:
            raise InputError(
                f"n_neighbors = {k}, but there are only {available} training points to choose "
                "from: lower n_neighbors."
            )
        request = self._distances.request(self.manifold_)
        with self._progress_bars():
            if queries is None:
                found = without_self(*self._index.nearest(self._points, k + 1, request))
            else:
                found = self._index.nearest(queries, k, request)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """Return `kneighbors` as a sparse matrix, of ones or, with `mode`, of each "distance"."""
        is_ones = one_of("mode", mode, ("connectivity", "distance")) == "connectivity"
        distances, indices = self.kneighbors(X, n_neighbors)
        values = np.ones(distances.size) if is_ones else distances.ravel()
        starts = np.arange(len(indices) + 1, dtype=np.int64) * indices.shape[1]
        return csr_matrix((values, indices.ravel(), starts), (len(indices), len(self._points)))

    def _neighbors_of(self, X: Any) -> tuple[Floats, Ints]:
        if X is None:
            raise InputError("X is None: give the points to predict for.")
        return self.kneighbors(X)


class KNeighborsClassifier(ClassifierMixin, _KNeighbors):
    """Predict the commonest class among the nearest training points, by manifold distance.

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    n_neighbors : int
        How many points vote.
    weights : "uniform" or "distance"
        With "distance" a vote counts 1/distance, and points at distance 0 alone decide.
        A tie goes to the first class in `classes_`.
    $shared

    Examples
    --------
    >>> model = KNeighborsClassifier("circle", n_neighbors=1).fit([[0.1], [3.0]], ["a", "b"])
    >>> model.predict([[6.2]]).tolist()
    ['a']
    """

    def fit(self, X: Any, y: Any) -> "KNeighborsClassifier":
        """Store the points X, one a row, and their labels y, shape (n,)."""
        points = self._checked(X)
        self.classes_, self._codes = encode_classes(y, len(points))
        self._keep(points)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of the vote, shape (len(X), len(classes_))."""
        distances, indices = self._neighbors_of(X)
        return vote(distances, self._codes[indices], len(self.classes_), self.weights)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each point, shape (len(X),)."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, _KNeighbors):
    """Predict the mean target of the nearest training points, by manifold distance.

    The parameters are those of `KNeighborsClassifier`.

    Examples
    --------
    >>> model = KNeighborsRegressor("circle", 2).fit([[0.1], [3.0], [6.2]], [10, 50, 20])
    >>> model.predict([[0.0]]).tolist()
    [15.0]
    """

    def fit(self, X: Any, y: Any) -> "KNeighborsRegressor":
        """Store the points X, one a row, and their targets y, shape (n,) or (n, outputs)."""
        points = self._checked(X)
        targets = encode_targets(y, len(points))
        self._targets, self._target_axes = targets.reshape(len(points), -1), targets.ndim
        self._keep(points)
        return self

    def predict(self, X: Any) -> Floats:
        """Return the target of each point, shaped as y was."""
        distances, indices = self._neighbors_of(X)
        means = average(distances, self._targets[indices], self.weights)
        return means[:, 0] if self._target_axes == 1 else means

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_targets")


def vote(distances: Floats, codes: Ints, n_classes: int, weights: str) -> Floats:
    """Return each class's share of the vote, from the sorted distances and classes of voters."""
    cells = np.arange(len(codes), dtype=np.int64)[:, None] * n_classes + codes
    totals = np.bincount(cells.ravel(), _votes(distances, weights).ravel(), len(codes) * n_classes)
    shares = totals.reshape(len(codes), n_classes)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def average(distances: Floats, targets: Floats, weights: str) -> Floats:
    """Return the mean of each row of neighbours' targets, from their sorted distances."""
    votes = _votes(distances, weights)
    return np.asarray(np.einsum("nk,nk...->n...", votes / votes.sum(axis=1)[:, None], targets))


def _votes(distances: Floats, weights: str) -> Floats:
    votes = np.ones_like(distances)
    if one_of("weights", weights, WEIGHTS) == "distance":
        # Weights are relative to the nearest's, so nothing overflows, and a distance of 0 gets all
        # the weight.
        np.divide(distances[:, :1], distances, out=votes, where=distances > 0)
    return votes

"""Classification by a vote of the nearest points on a manifold."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._learn.estimator import RTOL, ManifoldEstimator, Seed, encode_classes
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold

WEIGHTS = ("uniform", "distance")


class KNeighborsClassifier(ClassifierMixin, ManifoldEstimator):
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
    random_state
        Unused: the search is exact.
    n_jobs : int
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool
        Show a progress bar on long work.

    Examples
    --------
    >>> model = KNeighborsClassifier("circle", n_neighbors=1).fit([[0.1], [3.0]], ["a", "b"])
    >>> model.predict([[6.2]]).tolist()
    ['a']
    """

    def __init__(
        self,
        manifold: ManifoldLike = None,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.manifold = manifold
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> "KNeighborsClassifier":
        """Store base points X, shape (n, dim), and their labels y, shape (n,)."""
        whole_number("n_neighbors", self.n_neighbors)
        one_of("weights", self.weights, WEIGHTS)
        points = self._training_points(X)
        self.classes_, self._codes = encode_classes(y, len(points))
        self._points = points.copy()
        return self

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
        with self._progress_bars():
            if queries is None:
                found = nearest_others(self.manifold_, self._points, k, self.n_jobs)
            else:
                found = self.manifold_.nearest(
                    self._points, queries, k, rtol=RTOL, n_jobs=self.n_jobs
                )
        return found if return_distance else found[1]

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of the vote, shape (len(X), len(classes_))."""
        if X is None:
            raise InputError("X is None: give the points to classify.")
        distances, indices = self.kneighbors(X)
        return vote(distances, self._codes[indices], len(self.classes_), self.weights)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each point, shape (len(X),)."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]


def vote(distances: Floats, codes: Ints, n_classes: int, weights: str) -> Floats:
    """Return each class's share of the vote, from the sorted distances and classes of voters."""
    votes = np.ones_like(distances)
    if one_of("weights", weights, WEIGHTS) == "distance":
        # Relative to the nearest, so that nothing overflows and a distance of 0 takes all.
        np.divide(distances[:, :1], distances, out=votes, where=distances > 0)
    shares = np.zeros((len(codes), n_classes))
    np.add.at(shares, (np.arange(len(codes))[:, None], codes), votes)
    return shares / shares.sum(axis=1, keepdims=True)


def nearest_others(
    manifold: Manifold, points: Floats, k: int, n_jobs: int | None
) -> tuple[Floats, Ints]:
    """Return the distances and indices of each point's k nearest, itself left out."""
    distances, indices = manifold.nearest(points, points, k + 1, rtol=RTOL, n_jobs=n_jobs)
    others = indices != np.arange(len(points))[:, None]
    others[others.all(axis=1), -1] = False  # Duplicates can crowd a point out of its own list.
    return distances[others].reshape(-1, k), indices[others].reshape(-1, k)

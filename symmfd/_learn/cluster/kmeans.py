"""k-means on a manifold."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._base.progress import progress
from symmfd._base.threads import blocks
from symmfd._learn.cluster.hartigan import Partition, best_partition, spread_seeds
from symmfd._learn.cluster.lloyd import Centred, lloyd
from symmfd._learn.estimator import (
    RTOL,
    ManifoldEstimator,
    Seed,
    generator,
    single_threaded_blas,
)
from symmfd._manifold.internals import Cost
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import internals

# The most points for which "auto" computes all pairwise distances.
_CLOSED_FORM_POINTS = 2_000
_SOLVER_POINTS = 800
_TILE_NUMBERS = 2**20


class KMeans(ClusterMixin, ManifoldEstimator):
    """Cluster points by their squared distances on a manifold.

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    n_clusters : int
    n_init : int
        How many k-means++ starts to try.
    algorithm : "auto", "hartigan" or "lloyd"
        "hartigan" is Aalto and Verma's Algorithm 2. It moves one point at a time to lower
        Σ_clusters Σ_{i, j} ρ(i, j)² / (2 · size), and needs all pairwise distances. "lloyd"
        lowers Σ ρ(point, its centre)², with Fréchet means. On flat space the two costs are equal.
        "auto" is "hartigan" up to 800 points, or 2,000 if the distance has a closed form.
    max_iter : int
        The most sweeps over the points in one start.
    random_state : int, RandomState, Generator or None
    n_jobs : int
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool
        Show a progress bar on long work.

    Attributes
    ----------
    labels_ : array (n,)
    inertia_ : float
        The algorithm's cost.
    cluster_centers_ : array (n_clusters, dim)
        The Fréchet mean of each cluster, in base coordinates.
    algorithm_ : "hartigan" or "lloyd"
    n_iter_ : int

    Examples
    --------
    >>> labels = KMeans("circle", 2, random_state=0).fit_predict([[0.1], [6.2], [3.0], [3.2]])
    >>> bool(labels[0] == labels[1] != labels[2] == labels[3])
    True
    """

    # What the pairwise rule of `predict` needs; None where the centres are enough.
    _members: Floats | None
    _variances: Floats | None

    def __init__(
        self,
        manifold: ManifoldLike = None,
        n_clusters: int = 8,
        *,
        n_init: int = 10,
        algorithm: str = "auto",
        max_iter: int = 300,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.manifold = manifold
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> "KMeans":
        """Cluster base points X, shape (n, dim). y is ignored."""
        for name in ("n_clusters", "n_init", "max_iter"):
            whole_number(name, getattr(self, name))
        algorithm = one_of("algorithm", self.algorithm, ("auto", "hartigan", "lloyd"))
        points = self._in_one_period(self._training_points(X))
        self._require_enough(points)
        rng = generator(self.random_state)
        limit = (
            _CLOSED_FORM_POINTS if internals(self.manifold_).cost < Cost.SOLVER else _SOLVER_POINTS
        )
        if algorithm == "auto":
            algorithm = "hartigan" if len(points) <= limit else "lloyd"
        with single_threaded_blas, self._progress_bars():
            if algorithm == "hartigan":
                self._fit_pairwise(points, rng)
            else:
                self._fit_centred(points, limit // 2, rng)
        self.algorithm_ = algorithm
        return self

    def _require_enough(self, points: Floats) -> None:
        if self.n_clusters > len(points):
            raise InputError(
                f"n_clusters = {self.n_clusters}, but n_samples = {len(points)}: there cannot be "
                "more clusters than points."
            )
        if self.n_clusters > (distinct := len(np.unique(points, axis=0))):
            raise InputError(
                f"n_clusters = {self.n_clusters}, but only {distinct} of the {len(points)} points "
                "are distinct: ask for fewer clusters."
            )

    def _partition(self, points: Floats, rng: np.random.Generator) -> tuple[Partition, Floats]:
        """Run Algorithm 2, and return its result with the clusters' Fréchet means."""
        squares = self.manifold_.pairwise(points, rtol=RTOL, n_jobs=self.n_jobs)
        np.square(squares, out=squares)
        best = best_partition(squares, self.n_clusters, self.n_init, self.max_iter, rng)
        centres = internals(self.manifold_).means(
            points, best.labels, self.n_clusters, start=points[best.medoids], n_jobs=self.n_jobs
        )
        return best, centres

    def _fit_pairwise(self, points: Floats, rng: np.random.Generator) -> None:
        best, centres = self._partition(points, rng)
        self._keep(Centred(best.labels, centres, best.cost, best.n_sweeps, best.settled))
        flat = internals(self.manifold_).is_scale_free
        self._members = None if flat else points
        self._variances = best.variances

    def _fit_centred(self, points: Floats, sample_size: int, rng: np.random.Generator) -> None:
        """Run Lloyd's steps from two starts: a sample's clusters, and the best seeding of all.

        The first knows where the bulk of the points is; the second notices a few far ones.
        """

        def squares_from(rows: Ints) -> Floats:
            return self.manifold_.pairwise(points[rows], points, rtol=RTOL, n_jobs=self.n_jobs) ** 2

        seedings = (
            spread_seeds(squares_from, len(points), self.n_clusters, rng)
            for _ in range(self.n_init)
        )
        seeds = min(seedings, key=lambda seeding: seeding.cost).rows
        sample = np.union1d(seeds, rng.permutation(len(points))[:sample_size])
        starts = self._partition(points[sample], rng)[1], points[seeds]
        runs = [lloyd(self.manifold_, points, at, self.max_iter, self.n_jobs) for at in starts]
        self._keep(min(runs, key=lambda run: run.cost))
        self._members = self._variances = None

    def _keep(self, result: Centred) -> None:
        self.labels_, self.inertia_, self.n_iter_ = result.labels, result.cost, result.n_steps
        self.cluster_centers_ = result.centres
        if not result.settled:
            self._warn_unsettled(self.max_iter)

    def predict(self, X: Any) -> Ints:
        """Return the nearest cluster to each point, by the measure that `fit` used.

        For "lloyd" that is the squared distance to the centre. For "hartigan" it is its pairwise
        form: the mean squared distance to the members, less half of that among the members.
        """
        return self._nearest_clusters(X)[1]

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the cost of X in the fitted clusters: -`inertia_` for the training set."""
        return -float(self._nearest_clusters(X)[0].sum())

    def _nearest_clusters(self, X: Any) -> tuple[Floats, Ints]:
        points = self._new_points(X)
        if self._members is None or self._variances is None:
            found = self.manifold_.nearest(
                self.cluster_centers_, points, 1, rtol=RTOL, n_jobs=self.n_jobs
            )
            return found[0][:, 0] ** 2, found[1][:, 0]
        shares = np.eye(len(self.cluster_centers_))[self.labels_] / np.bincount(self.labels_)
        costs, clusters = np.empty(len(points)), np.empty(len(points), dtype=np.int64)
        tiles = blocks(len(points), max(1, _TILE_NUMBERS // len(self._members)))
        with single_threaded_blas, progress("Predicting", len(tiles), verbose=self.verbose) as step:
            for tile in tiles:
                lengths = self.manifold_.pairwise(
                    points[tile], self._members, rtol=RTOL, n_jobs=self.n_jobs
                )
                each = lengths**2 @ shares - self._variances
                costs[tile], clusters[tile] = each.min(axis=1), each.argmin(axis=1)
                step(1)
        return costs, clusters

"""k-means on a manifold."""

import warnings
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._base.progress import progress
from symmfd._base.threads import blocks
from symmfd._learn.cluster.clusters import nearest_centres
from symmfd._learn.cluster.coresets import coreset, distinct, importance
from symmfd._learn.cluster.elkan import SolvedClusters
from symmfd._learn.cluster.hartigan import Partition, best_partition, spread_seeds
from symmfd._learn.cluster.lloyd import Centred, lloyd
from symmfd._learn.distances import Distances
from symmfd._learn.estimator import (
    ManifoldEstimator,
    checked_weights,
    generator,
    single_threaded_blas,
)
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import internals

# The most points for which "auto" computes all pairwise distances.
_CLOSED_FORM_POINTS = 2_000
_SURFACE_POINTS = 800
_TILE_NUMBERS = 2**22
# The sample in which the starts of "lloyd" compete: so many points a cluster, within limits.
_SAMPLED_PER_CLUSTER, _LEAST_SAMPLED = 50, 400
_THINNEST = 10
_SEEDED = 100
# Each later sample is this many times the one before.
_GROWTH = 8


@dataclass(eq=False, repr=False)
class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, ManifoldEstimator):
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
        "auto" is "hartigan" where the matrix is cheap: up to 2,000 distinct points with a closed
        form or a graph, and 800 on a surface given by a formula.
    max_iter : int
        The most sweeps over the points in one start.
    $shared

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

    n_clusters: int = 8
    _: KW_ONLY
    n_init: int = 10
    algorithm: str = "auto"
    max_iter: int = 300

    # What the pairwise rule of `predict` needs; None where the centres are enough.
    _members: Floats | None = field(init=False)
    _variances: Floats | None = field(init=False)
    _weights: Floats | None = field(init=False)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeans":
        """Cluster the points X, one a row. y is ignored.

        A weight of 2 is the point given twice, and a weight of 0 is the point left out.
        """
        for name in ("n_clusters", "n_init", "max_iter"):
            whole_number(name, getattr(self, name))
        algorithm = one_of("algorithm", self.algorithm, ("auto", "hartigan", "lloyd"))
        given = self._in_one_period(self._training_points(X))
        given_weights = checked_weights(sample_weight, len(given))
        points, weights, copy_of = distinct(given, given_weights)
        count = self._cluster_count(len(given), len(points), is_weighted=sample_weight is not None)
        rng, inner = generator(self.random_state), internals(self.manifold_)
        if algorithm == "auto":
            algorithm = "hartigan" if len(points) <= self._most_points_for_a_matrix() else "lloyd"
        self._members = self._variances = self._weights = None
        with single_threaded_blas, self._progress_bars():
            if algorithm == "lloyd":
                result = self._by_centres(points, weights, count, rng)
            else:
                best = self._partition(points, weights, count, self._distances, rng)
                centres = self._means(points, weights, best)
                result = Centred(best.labels, centres, best.cost, best.n_sweeps, best.settled)
                self._variances = np.pad(best.variances, (0, self.n_clusters - count))
                if not inner.is_scale_free:
                    self._members, self._weights = given, given_weights
        self._keep(replace(result, labels=result.labels[copy_of]), algorithm)
        if len(unweighted := np.flatnonzero(given_weights == 0)):
            self.labels_[unweighted] = self._nearest_clusters(given[unweighted])[1]
        return self

    def _cluster_count(self, n_points: int, n_distinct: int, *, is_weighted: bool) -> int:
        if self.n_clusters > n_points:
            raise InputError(
                f"n_clusters = {self.n_clusters}, but n_samples = {n_points}: there cannot be "
                "more clusters than points."
            )
        if self.n_clusters > n_distinct:
            fault = (
                f"n_clusters = {self.n_clusters}, but only {n_distinct} of the {n_points} points"
            )
            if not is_weighted:
                raise InputError(f"{fault} are distinct: ask for fewer clusters.")
            # Boosting and bagging make the weights, and scikit-learn requires that any will do.
            message = f"{fault} are distinct and have a weight: the other clusters stay empty."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return min(self.n_clusters, n_distinct)

    def _most_points_for_a_matrix(self) -> int:
        if self._distances.by_graph or self._distances.cost(self.manifold_) < Cost.SOLVER:
            return _CLOSED_FORM_POINTS
        is_surface = self.manifold_.dim <= 2 and internals(self.manifold_).space.has_formula
        return _SURFACE_POINTS if is_surface else 0

    def _partition(
        self,
        points: Floats,
        weights: Floats,
        count: int,
        distances: Distances,
        rng: np.random.Generator,
    ) -> Partition:
        """Run Algorithm 2."""
        squares = distances.pairwise(self.manifold_, points)
        np.square(squares, out=squares)
        return best_partition(squares, weights, count, self.n_init, self.max_iter, rng)

    def _means(self, points: Floats, weights: Floats, partition: Partition) -> Floats:
        """The clusters' Fréchet means. On a graph those are the medoids."""
        manifold, labels, medoids = self.manifold_, partition.labels, points[partition.medoids]
        if self._distances.by_graph:
            return medoids
        if self._distances.cost(manifold) < Cost.SOLVER:
            means = internals(manifold).means
            return means(points, labels, medoids, self.n_jobs, weights)
        clusters = SolvedClusters(manifold, points, weights, medoids, self._distances, labels)
        clusters.move_to_means()
        return internals(manifold).wrap(clusters.centres)

    def _by_centres(
        self, points: Floats, weights: Floats, count: int, rng: np.random.Generator
    ) -> Centred:
        """Choose among the starts on a small sample, then run Lloyd's steps on ever larger ones.

        If distances need the solver, the choice uses distances along a graph, and only the last run
        searches for shortest paths.
        """
        manifold, exact = self.manifold_, self._distances
        is_solved = exact.cost(manifold) == Cost.SOLVER
        rough = replace(exact, method="graph") if is_solved else exact
        size, most = max(_SAMPLED_PER_CLUSTER * count, _LEAST_SAMPLED), _CLOSED_FORM_POINTS // 2
        is_thin = _THINNEST * count > most  # No matrix that we can afford would tell starts apart.
        size = size if is_thin else min(size, most)
        sample, levels = (points, weights), int(np.log(len(points) / size / 3) / np.log(_GROWTH))
        if len(points) > size:
            shares = self._importance(points, weights, count, rough, rng)
            rows, scaled = coreset(shares, weights, size, rng)
            sample = points[rows], scaled
        if is_thin and len(points) > most:
            centres = self._seeds(*sample, count, rough, rng)
        else:
            best = self._partition(*sample, count, rough, rng)
            centres = sample[0][best.medoids] if is_solved else self._means(*sample, best)
        quick, labels = exact, None
        if is_solved and not exact.search_matters(manifold, points):
            quick = exact.unsearched()
        for level in range(levels, 0, -1):
            rows, scaled = coreset(shares, weights, len(points) // _GROWTH**level, rng)
            centres = lloyd(manifold, points[rows], scaled, centres, self.max_iter, quick).centres
        if is_solved:
            found = lloyd(manifold, points, weights, centres, self.max_iter, quick)
            centres, labels = found.centres, found.labels
        return lloyd(manifold, points, weights, centres, self.max_iter, exact, labels)

    def _importance(
        self,
        points: Floats,
        weights: Floats,
        count: int,
        distances: Distances,
        rng: np.random.Generator,
    ) -> Floats:
        """Each point's importance for a coreset, from seeds chosen among a few of the points."""
        few = rng.choice(len(points), min(len(points), 2 * count + _SEEDED), replace=False)
        seeds = self._seeds(points[few], weights[few], count, distances, rng)
        labels, lengths = nearest_centres(self.manifold_, seeds, points, 1, distances)
        return importance(labels, lengths**2, weights)

    def _seeds(
        self,
        points: Floats,
        weights: Floats,
        count: int,
        distances: Distances,
        rng: np.random.Generator,
    ) -> Floats:
        def squares_from(rows: Ints) -> Floats:
            return distances.pairwise(self.manifold_, points[rows], points) ** 2

        return points[spread_seeds(squares_from, weights, count, rng)]

    def _keep(self, result: Centred, algorithm: str) -> None:
        self.labels_, self.inertia_, self.n_iter_ = result.labels, result.cost, result.n_steps
        # An empty cluster repeats an earlier centre, which wins every tie.
        self.cluster_centers_ = np.resize(result.centres, (self.n_clusters, self.manifold_.dim))
        self.algorithm_ = algorithm
        if not result.settled:
            self._warn_unsettled(self.max_iter)

    def predict(self, X: Any) -> Ints:
        """Return the nearest cluster to each point, by the measure that `fit` used.

        For "lloyd" that is the squared distance to the centre. For "hartigan" it is its pairwise
        form: the mean squared distance to the members, less half of that among the members.
        """
        return self._nearest_clusters(self._new_points(X))[1]

    def transform(self, X: Any) -> Floats:
        """Return the distance from each point to each centre, shape (len(X), n_clusters)."""
        points = self._new_points(X)
        with self._progress_bars():
            return self._distances.pairwise(self.manifold_, points, self.cluster_centers_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the cost of X in the fitted clusters: -`inertia_` for the training set."""
        costs = self._nearest_clusters(self._new_points(X))[0]
        return -float(np.sum(costs * checked_weights(sample_weight, len(costs))))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _nearest_clusters(self, points: Floats) -> tuple[Floats, Ints]:
        if self._members is None or self._variances is None:
            with self._progress_bars():
                found = self._distances.nearest(self.manifold_, self.cluster_centers_, points, 1)
            return found[0][:, 0] ** 2, found[1][:, 0]
        weights = np.ones(len(self._members)) if self._weights is None else self._weights
        rows = np.flatnonzero(weights)
        sizes = np.bincount(self.labels_[rows], weights[rows])
        shares = np.eye(len(sizes))[self.labels_[rows]] * weights[rows, None] / sizes
        costs, clusters = np.empty(len(points)), np.empty(len(points), dtype=np.int64)
        tiles = blocks(len(points), max(1, _TILE_NUMBERS // len(rows)))
        with single_threaded_blas, progress("Predicting", len(tiles), verbose=self.verbose) as step:
            for tile in tiles:
                squares = (
                    self._distances.pairwise(self.manifold_, points[tile], self._members[rows]) ** 2
                )
                each = squares @ shares - self._variances[: len(sizes)]
                costs[tile], clusters[tile] = each.min(axis=1), each.argmin(axis=1)
                step(1)
        return costs, clusters

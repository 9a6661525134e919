"""Lloyd's steps with Fréchet means: k-means without the matrix of distances."""

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._learn.cluster.clusters import Clusters
from symmfd._learn.cluster.elkan import SolvedClusters
from symmfd._learn.cluster.hamerly import BoundedClusters
from symmfd._learn.distances import Distances
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold, internals

# Among many points, a few keep changing clusters for no real gain. So a step must lower the cost by
# `_LEAST_GAIN` times the number of points, clipped to `_GAIN_LIMITS`. The upper limit is near
# scikit-learn's tolerance.
_LEAST_GAIN, _GAIN_LIMITS = 1e-9, (1e-5, 1e-4)
# Beyond this many dimensions, Hamerly's bounds exclude little, and a gradient costs more than all
# the distances.
_MOST_BOUNDED_DIMENSIONS = 16


@dataclass(frozen=True)
class Centred:
    """Clusters with their centres."""

    labels: Ints
    centres: Floats
    cost: float
    n_steps: int
    settled: bool


def lloyd(
    manifold: Manifold,
    points: Floats,
    weights: Floats,
    centres: Floats,
    max_steps: int,
    distances: Distances,
    labels: Ints | None = None,
) -> Centred:
    """Alternate moving centres to their clusters' means, and points to their nearest centres.

    `labels` are a guess, which spares a solver some work.
    """
    kind = BoundedClusters if manifold.dim <= _MOST_BOUNDED_DIMENSIONS else Clusters
    if distances.cost(manifold) == Cost.SOLVER:
        kind = SolvedClusters
    clusters, is_close = kind(manifold, points, weights, centres, distances, labels), False
    least_gain = np.clip(_LEAST_GAIN * len(points), *_GAIN_LIMITS)
    cost = float(clusters.costs().sum())
    with progress("k-means", max_steps) as advance:
        for n_steps in range(1, max_steps + 1):
            before, is_exact = cost, is_close or n_steps == max_steps or kind is Clusters
            if is_exact:
                clusters.move_to_means()
            else:
                clusters.descend()
            n_moved, cost = clusters.assign(), float(clusters.costs().sum())
            is_close = not n_moved or before - cost < least_gain * cost
            advance(1)
            if is_exact and is_close:
                break
    return Centred(
        clusters.labels, internals(manifold).wrap(clusters.centres), cost, n_steps, is_close
    )

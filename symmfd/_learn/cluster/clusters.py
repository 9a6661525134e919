"""The two halves of a step of Lloyd's: centres to their means, and points to their centres."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, in_threads
from symmfd._learn.distances import Distances
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.measure import Measure
from symmfd._manifold.nearest import FEW_NUMBERS

# Up to this many centres, measuring to all by a formula is quicker than an index.
_FEW_CENTRES = 128
_POINTS_IN_CACHE = 4096


def nearest_centres(
    manifold: Manifold, centres: Floats, points: Floats, rank: int, distances: Distances
) -> tuple[Ints, Floats]:
    """Return each point's nearest centre, and its distance to that (`rank` 1) or the next (2)."""
    cost = distances.cost(manifold)
    is_flat = cost == Cost.MATRIX_PRODUCT and centres.size > FEW_NUMBERS
    if cost == Cost.SOLVER or len(centres) > _FEW_CENTRES or is_flat:
        lengths, nearest = distances.nearest(manifold, centres, points, rank)
        return nearest[:, 0].copy(), lengths[:, -1].copy()
    labels, lengths = np.empty(len(points), np.int64), np.empty(len(points))
    measure = Measure(internals(manifold).geometry, distances.request(manifold))

    def choose(part: slice) -> None:
        values = measure.tile((centres, points[part]))[0]
        labels[part] = (values == values.min(axis=0)).argmax(axis=0)
        if rank == 2:
            values[labels[part], np.arange(values.shape[1])] = np.inf
        lengths[part] = values.min(axis=0)

    list(in_threads(choose, blocks(len(points), _POINTS_IN_CACHE), distances.n_jobs))
    return labels, lengths


class Clusters:
    """Centres, and for each point the nearest of them and its distance."""

    def __init__(
        self,
        manifold: Manifold,
        points: Floats,
        weights: Floats,
        centres: Floats,
        distances: Distances,
        labels: Ints | None = None,
    ) -> None:
        self._inner, self._points, self._weights = internals(manifold), points, weights
        self._manifold, self._distances, self.centres = manifold, distances, centres.copy()
        self.labels, self._lengths = np.zeros(len(points), np.int64), np.zeros(len(points))
        self._start(labels)

    def costs(self, lengths: Floats | None = None) -> Floats:
        squares = (self._lengths if lengths is None else lengths) ** 2
        return np.bincount(self.labels, self._weights * squares, len(self.centres)).astype(float)

    def move_to_means(self) -> None:
        self.centres = self._means()

    def descend(self) -> bool:
        """Move each centre towards its cluster's mean. Returns whether any has further to go."""
        self.move_to_means()
        return False

    def assign(self) -> int:
        """Give each point to its nearest centre, and return how many changed."""
        before = self.labels
        self.labels, self._lengths = self._nearest(self._points, 1)
        self._fill_empty()
        return int(np.count_nonzero(self.labels != before))

    def _start(self, labels: Ints | None) -> None:
        self.assign()

    def _means(self) -> Floats:
        return self._inner.means(
            self._points, self.labels, self.centres, self._distances.n_jobs, self._weights
        )

    def _nearest(self, points: Floats, rank: int) -> tuple[Ints, Floats]:
        return nearest_centres(self._manifold, self.centres, points, rank, self._distances)

    def _fill_empty(self) -> int:
        """Give the farthest point to each centre that has no points."""
        empty = np.flatnonzero(np.bincount(self.labels, minlength=len(self.centres)) == 0)
        for cluster in empty:
            row = np.where(np.bincount(self.labels)[self.labels] > 1, self._lengths, -1).argmax()
            self._restart_at(int(cluster), int(row))
        return len(empty)

    def _restart_at(self, cluster: int, row: int) -> None:
        self.centres[cluster], self.labels[row], self._lengths[row] = self._points[row], cluster, 0

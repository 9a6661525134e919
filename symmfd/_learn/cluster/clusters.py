"""The two halves of a step of Lloyd's: centres to their means, and points to their centres."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, in_threads
from symmfd._learn.estimator import RTOL
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.measure import Measure
from symmfd._manifold.nearest import FEW_NUMBERS, Index
from symmfd._manifold.request import Request

# A formula measures to this many centres sooner than an index chooses among them.
_FEW_CENTRES = 128
_POINTS_IN_CACHE = 4096


def nearest_centres(
    manifold: Manifold, centres: Floats, points: Floats, rank: int, n_jobs: int | None
) -> tuple[Ints, Floats]:
    """Return each point's nearest centre, and its distance to that (`rank` 1) or the next (2)."""
    inner, request = internals(manifold), Request(rtol=RTOL, n_jobs=n_jobs)
    is_flat = inner.cost == Cost.MATRIX_PRODUCT and centres.size > FEW_NUMBERS
    if inner.cost == Cost.SOLVER or len(centres) > _FEW_CENTRES or is_flat:
        lengths, nearest = Index(inner.geometry, centres).nearest(points, rank, request)
        return nearest[:, 0].copy(), lengths[:, -1].copy()
    labels, lengths = np.empty(len(points), np.int64), np.empty(len(points))
    measure = Measure(inner.geometry, request)

    def choose(part: slice) -> None:
        values = measure.tile((centres, points[part]))[0]
        labels[part] = (values == values.min(axis=0)).argmax(axis=0)
        if rank == 2:
            values[labels[part], np.arange(values.shape[1])] = np.inf
        lengths[part] = values.min(axis=0)

    list(in_threads(choose, blocks(len(points), _POINTS_IN_CACHE), n_jobs))
    return labels, lengths


class Clusters:
    """Centres, and for each point the nearest of them and its distance."""

    def __init__(
        self,
        manifold: Manifold,
        points: Floats,
        weights: Floats,
        centres: Floats,
        n_jobs: int | None,
    ) -> None:
        self._inner, self._points, self._weights = internals(manifold), points, weights
        self._manifold, self._n_jobs, self.centres = manifold, n_jobs, centres.copy()
        self.labels, self._lengths = np.zeros(len(points), np.int64), np.zeros(len(points))
        self._start()

    def costs(self, lengths: Floats | None = None) -> Floats:
        squares = (self._lengths if lengths is None else lengths) ** 2
        return np.bincount(self.labels, self._weights * squares, len(self.centres)).astype(float)

    def move_to_means(self) -> None:
        self.centres = self._means()

    def descend(self) -> None:
        """Move each centre at least some of the way to its mean."""
        self.move_to_means()

    def assign(self) -> int:
        """Give each point to its nearest centre, and return how many changed."""
        before = self.labels
        self.labels, self._lengths = self._nearest(self._points, 1)
        self._fill_empty()
        return int(np.count_nonzero(self.labels != before))

    def _start(self) -> None:
        self.assign()

    def _means(self) -> Floats:
        return self._inner.means(
            self._points, self.labels, len(self.centres), self.centres, self._n_jobs, self._weights
        )

    def _nearest(self, points: Floats, rank: int) -> tuple[Ints, Floats]:
        return nearest_centres(self._manifold, self.centres, points, rank, self._n_jobs)

    def _fill_empty(self) -> int:
        """A centre that nothing chose takes the farthest point."""
        empty = np.flatnonzero(np.bincount(self.labels, minlength=len(self.centres)) == 0)
        for cluster in empty:
            row = np.where(np.bincount(self.labels)[self.labels] > 1, self._lengths, -1).argmax()
            self._found(int(cluster), int(row))
        return len(empty)

    def _found(self, cluster: int, row: int) -> None:
        self.centres[cluster], self.labels[row], self._lengths[row] = self._points[row], cluster, 0

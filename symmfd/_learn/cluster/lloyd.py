"""Lloyd's steps with Fréchet means: k-means without the matrix of distances.

While points still change sides, a centre takes one step of descent towards its mean. Each point
keeps a lower bound on its distance to the other centres, as in Hamerly's method, and looks at them
again only once its own centre is no nearer than that. So a step costs about one distance a point.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_matrix

from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._base.threads import blocks, in_threads
from symmfd._geodesics.maps.mean import regular
from symmfd._geodesics.solution import Pairs
from symmfd._learn.estimator import RTOL
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.measure import Measure
from symmfd._manifold.nearest import FEW_NUMBERS, Index
from symmfd._manifold.request import Request
from symmfd._manifold.tangents import stepped

# Among many points a few change sides for a long time, to no purpose. So a step must gain this
# share of the cost for each point, within limits. The upper is near scikit-learn's tolerance.
_LEAST_GAIN, _GAIN_LIMITS = 1e-9, (1e-5, 1e-4)
# A centre that keeps its course steps this far past its mean. Below 2, that still lowers the cost.
_OVERRELAXATION = 1.8
_NUMBERS_AT_ONCE = 2**21
_POINTS_IN_CACHE = 4096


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
    n_jobs: int | None,
) -> Centred:
    """Alternate moving centres to their clusters' means, and points to their nearest centres."""
    clusters, is_close = _Clusters(manifold, points, weights, centres, n_jobs), False
    least_gain = np.clip(_LEAST_GAIN * len(points), *_GAIN_LIMITS)
    cost = float(clusters.costs().sum())
    with progress("k-means", max_steps) as advance:
        for n_steps in range(1, max_steps + 1):
            before, is_exact = cost, is_close or n_steps == max_steps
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


def nearest_centres(
    manifold: Manifold, centres: Floats, points: Floats, rank: int, n_jobs: int | None
) -> tuple[Ints, Floats]:
    """Return each point's nearest centre, and its distance to that (`rank` 1) or the next (2)."""
    inner, request = internals(manifold), Request(rtol=RTOL, n_jobs=n_jobs)
    if inner.cost == Cost.SOLVER or centres.size > FEW_NUMBERS:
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


class _Clusters:
    def __init__(
        self,
        manifold: Manifold,
        points: Floats,
        weights: Floats,
        centres: Floats,
        n_jobs: int | None,
    ) -> None:
        self._inner, self._points, self._weights = internals(manifold), points, weights
        self._manifold, self._n_jobs = manifold, n_jobs
        self._measure = Measure(self._inner.geometry, Request(rtol=RTOL, n_jobs=n_jobs))
        self.centres, self._everyone = centres.copy(), np.arange(len(points), dtype=np.int64)
        #: For each point, its centre, and a lower bound on its distance to the others.
        self.labels, self._others = self._two_nearest(points)
        #: For each point its distance, and for each centre the sum of its points' logarithms,
        #: as a covector.
        self._lengths, self._pulls = self._measured(self.centres, self._everyone, self.labels)
        #: Each centre's last step, and the share of its pull that its curvature allows.
        self._steps, self._rates = np.zeros(centres.shape), np.ones(len(centres))
        self._fill_empty()

    def costs(self, lengths: Floats | None = None) -> Floats:
        squares = (self._lengths if lengths is None else lengths) ** 2
        return np.bincount(self.labels, self._weights * squares, len(self.centres)).astype(float)

    def move_to_means(self) -> None:
        count, n_jobs = len(self.centres), self._n_jobs
        means = self._inner.means(
            self._points, self.labels, count, self.centres, n_jobs, weights=self._weights
        )
        self._move(means, *self._measured(means, self._everyone, self.labels))

    def descend(self) -> None:
        """A step that would raise its cluster's cost is not taken, and the next one is shorter."""
        geometry = self._inner.geometry
        totals = np.bincount(self.labels, self._weights, len(self.centres))
        velocities = geometry.space.raise_index(self.centres, self._pulls / totals[:, None])
        on_course = np.einsum("ki,ki->k", self._pulls, self._steps) > 0
        rates = self._rates * np.where(on_course, _OVERRELAXATION, 1)
        steps = rates[:, None] * velocities
        trial = regular(geometry, stepped(geometry, self.centres, steps))
        lengths, pulls = self._measured(trial, self._everyone, self.labels, is_trial=True)
        costs = self.costs()
        gains = costs - self.costs(lengths)
        if (refused := ~(gains >= 0)).any():
            trial[refused], pulls[refused] = self.centres[refused], self._pulls[refused]
            lengths = np.where(refused[self.labels], self._lengths, lengths)
        # A step of t times the pull gains (2 - h t) t times the pull's square, and 1/h is best.
        promised = np.einsum("ki,ki->k", self._pulls, steps)
        is_clear = promised > RTOL * costs
        bends = (2 - gains[is_clear] / promised[is_clear]) / rates[is_clear]
        self._rates[is_clear] = 1 / np.clip(
            np.nan_to_num(bends, nan=np.inf), 1, 4 / rates[is_clear]
        )
        self._steps = np.where(refused[:, None], 0, steps)
        self._move(trial, lengths, pulls)

    def assign(self) -> int:
        """Give each point to its nearest centre, and return how many changed."""
        rows = np.flatnonzero(self._lengths * (1 + 4 * RTOL) >= self._others)
        labels, self._others[rows] = self._two_nearest(self._points[rows])
        changed = labels != self.labels[rows]
        self._relabel(rows[changed], labels[changed])
        return int(changed.sum()) + self._fill_empty()

    def _move(self, centres: Floats, lengths: Floats, pulls: Floats) -> None:
        shifts = self._measure.solve(Pairs.of(self.centres, centres)).length
        self._others -= np.nan_to_num(shifts, nan=np.inf).max()
        self.centres, self._lengths, self._pulls = centres, lengths, pulls

    def _relabel(self, rows: Ints, labels: Ints) -> None:
        both = np.tile(rows, 2), np.concatenate([labels, self.labels[rows]])
        lengths, change = self._measured(self.centres, *both, np.repeat([1, -1], len(rows)))
        self.labels[rows], self._lengths[rows] = labels, lengths[: len(rows)]
        self._pulls += change

    def _fill_empty(self) -> int:
        """A centre that nothing chose takes the farthest point."""
        empty = np.flatnonzero(np.bincount(self.labels, minlength=len(self.centres)) == 0)
        for cluster in empty[:, None]:
            row = np.where(np.bincount(self.labels)[self.labels] > 1, self._lengths, -1).argmax()
            self.centres[cluster], self._others[:] = self._points[row], 0
            self._relabel(np.array([row]), cluster)
        return len(empty)

    def _two_nearest(self, points: Floats) -> tuple[Ints, Floats]:
        """The nearest centre to each point, and the distance to the next."""
        if len(self.centres) == 1:
            return np.zeros(len(points), np.int64), np.full(len(points), np.finfo(float).max)
        return nearest_centres(self._manifold, self.centres, points, 2, self._n_jobs)

    def _measured(
        self,
        centres: Floats,
        rows: Ints,
        labels: Ints,
        signs: Ints | int = 1,
        *,
        is_trial: bool = False,
    ) -> tuple[Floats, Floats]:
        """The distances of these points to these centres, and their pull on each centre."""
        lengths, pulls = np.empty(len(rows)), np.zeros(centres.shape)
        weights = signs * self._weights[rows]
        for part in blocks(len(rows), _NUMBERS_AT_ONCE // centres.shape[1]):
            count = part.stop - part.start
            ends = np.concatenate([centres, self._points.take(rows[part], axis=0)])
            pairs = Pairs(ends, labels[part], len(centres) + np.arange(count, dtype=np.int64))
            solved = self._measure.solve(pairs)
            if not is_trial:
                self._measure.request.doubts(self._inner.space, pairs, solved.status)
            lengths[part] = solved.length
            entries = weights[part] * solved.length, labels[part], np.arange(count + 1)
            pulls -= csc_matrix(entries, (len(centres), count)) @ solved.gradient[:, 0]
        return lengths, pulls

"""Lloyd's steps at about one distance a point.

A centre takes one step of descent towards its mean. Each point keeps a lower bound on its distance
to the other centres, as in Hamerly's method, and looks at them again only once its own centre is no
nearer than that.
"""

import numpy as np
from scipy.sparse import csc_matrix

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._geodesics.maps.mean import regular
from symmfd._geodesics.solution import Pairs
from symmfd._learn.cluster.clusters import Clusters
from symmfd._manifold.measure import Measure
from symmfd._manifold.tangents import stepped

# Over-relaxation: a centre that keeps its direction takes this multiple of the step to its mean.
# Below 2, that still lowers the cost.
_OVERRELAXATION = 1.8
_NUMBERS_AT_ONCE = 2**21


class BoundedClusters(Clusters):
    def _start(self, labels: Ints | None) -> None:
        self._begin(*self._reconsidered(np.arange(len(self._points))))

    def _begin(self, labels: Ints, others: Floats) -> None:
        request = self._distances.descent_request(self._manifold)
        self._measure, self._rtol = Measure(self._inner.geometry, request), request.rtol
        #: For each point, its centre, and a lower bound on its distance to the others.
        self.labels, self._others = labels, others
        #: Each point's distance; and each centre's pull, which is minus the gradient of its
        #: cluster's cost.
        self._lengths, self._pulls = self._measure_all(self.centres)
        #: Each centre's last step, and its step size as a multiple of its pull.
        self._steps, self._rates = np.zeros(self.centres.shape), np.ones(len(self.centres))
        self._fill_empty()

    def move_to_means(self) -> None:
        means = self._means()
        self._move(means, *self._measure_all(means))

    def descend(self) -> bool:
        """One descent step.

        If it would raise a cluster's cost, it is dropped and the next is shorter.
        """
        geometry = self._inner.geometry
        totals = np.bincount(self.labels, self._weights, len(self.centres))
        velocities = geometry.space.raise_index(self.centres, self._pulls / totals[:, None])
        on_course = np.einsum("ki,ki->k", self._pulls, self._steps) > 0
        rates = self._rates * np.where(on_course, _OVERRELAXATION, 1)
        steps = rates[:, None] * velocities
        trial = regular(geometry, stepped(geometry, self.centres, steps))
        lengths, pulls = self._measure_all(trial, is_trial=True)
        costs = self.costs()
        gains = costs - self.costs(lengths)
        if (refused := ~(gains >= 0)).any():
            trial[refused], pulls[refused] = self.centres[refused], self._pulls[refused]
            lengths = np.where(refused[self.labels], self._lengths, lengths)
        # A step of t times the pull gains (2 - h t) t times the pull's square, and 1/h is best.
        promised = np.einsum("ki,ki->k", self._pulls, steps)
        is_clear = promised > self._rtol * costs
        bends = (2 - gains[is_clear] / promised[is_clear]) / rates[is_clear]
        self._rates[is_clear] = 1 / np.clip(
            np.nan_to_num(bends, nan=np.inf), 1, 4 / rates[is_clear]
        )
        self._steps = np.where(refused[:, None], 0, steps)
        self._move(trial, lengths, pulls)
        return bool(is_clear.any())

    def assign(self) -> int:
        rows = np.flatnonzero(self._lengths * (1 + 4 * self._rtol) >= self._others)
        if len(self.centres) == 1 or not len(rows):
            return 0
        labels, self._others[rows] = self._reconsidered(rows)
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

    def _restart_at(self, cluster: int, row: int) -> None:
        self.centres[cluster], self._others[:] = self._points[row], 0
        self._relabel(*np.array([[row], [cluster]], np.int64))

    def _reconsidered(self, rows: Ints) -> tuple[Ints, Floats]:
        """The nearest centre to each of these points, and a lower bound on the next distance."""
        return self._nearest(self._points[rows], min(2, len(self.centres)))

    def _measure_all(self, centres: Floats, *, is_trial: bool = False) -> tuple[Floats, Floats]:
        everyone = np.arange(len(self._points), dtype=np.int64)
        return self._measured(centres, everyone, self.labels, is_trial=is_trial)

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
                self._measure.request.checked_statuses(self._inner.space, pairs, solved.status)
            lengths[part] = solved.length
            pulls += self._pulls_of(
                labels[part], weights[part] * solved.length, solved.gradient[:, 0]
            )
        return lengths, pulls

    def _pulls_of(self, labels: Ints, weights: Floats, gradients: Floats) -> Floats:
        """Minus the weighted sum, for each centre, of the gradients of its points' distances."""
        entries = weights, labels, np.arange(len(labels) + 1)
        return np.asarray(-(csc_matrix(entries, (len(self.centres), len(labels))) @ gradients))

"""Lloyd's steps where each distance takes a solver.

Each point's path to its centre is followed as the centre moves, with no new search. As in Elkan's
method, a point is measured to another centre only if the triangle inequality lets that be nearer.
"""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._geodesics.solution import Pairs
from symmfd._learn.cluster.hamerly import BoundedClusters
from symmfd._manifold.measure import Measure
from symmfd._manifold.tracking import Tracker

_ENTRIES_AT_ONCE = 2**18
_MOST_STEPS_TO_A_MEAN = 50


class SolvedClusters(BoundedClusters):
    def _start(self, labels: Ints | None) -> None:
        """Begin with the given labels. Without any, guess them and then correct the guess."""
        self._tracker = Tracker(self._distances.descent_request(self._manifold))
        self._tracked = self._guessed() if labels is None else labels.copy()
        self._begin(self._tracked.copy(), np.zeros(len(self._points)))
        if labels is None:
            self.assign()

    def move_to_means(self) -> None:
        for _ in range(_MOST_STEPS_TO_A_MEAN):
            self._steps[:] = 0
            if not self.descend():
                break

    def _guessed(self) -> Ints:
        """Each point's nearest centre, by straight segments measured at their midpoints."""
        labels, space = np.empty(len(self._points), np.int64), self._inner.space
        for part in blocks(len(labels), max(1, _ENTRIES_AT_ONCE // self.centres.size)):
            starts = self._points[part].repeat(len(self.centres), axis=0)
            ends = np.tile(self.centres, (part.stop - part.start, 1))
            lengths = space.segment_lengths(starts, space.domain.difference(starts, ends), 1)
            labels[part] = (
                np.nan_to_num(lengths, nan=np.inf).reshape(-1, len(self.centres)).argmin(1)
            )
        return labels

    def _measure_all(self, centres: Floats, *, is_trial: bool = False) -> tuple[Floats, Floats]:
        found = self._tracker(self._inner.geometry, centres[self._tracked], self._points)
        lengths, gradients = found.length.copy(), found.gradient[:, 0]
        afresh = (self.labels != self._tracked) | np.isnan(lengths)
        kept, rows = np.flatnonzero(~afresh), np.flatnonzero(afresh)
        lengths[rows], pulls = self._measured(centres, rows, self.labels[rows], is_trial=is_trial)
        weights = self._weights[kept] * lengths[kept]
        return lengths, pulls + self._pulls_of(self.labels[kept], weights, gradients[kept])

    def _reconsidered(self, rows: Ints) -> tuple[Ints, Floats]:
        count, own, lengths = len(self.centres), self.labels[rows], self._lengths[rows, None]
        request = self._distances.request(self._manifold)
        measure, margin = Measure(self._inner.geometry, request), 1 + 2 * request.rtol

        def measured(points: Floats, first: Ints, second: Ints) -> Floats:
            ends = np.concatenate([self.centres, points])
            return np.nan_to_num(
                measure.solve(Pairs(ends, first, second + count)).length, nan=np.inf
            )

        between, upper = np.zeros((count, count)), np.triu_indices(count, 1)
        between[upper] = between[upper[::-1]] = measured(self.centres, *upper)
        bounds = between[own] / margin - lengths
        is_own = own[:, None] == np.arange(count)
        bounds[is_own] = lengths[:, 0]
        points, centres = np.nonzero(~is_own & (bounds <= lengths))
        bounds[points, centres] = measured(self._points[rows], centres, points)
        return bounds.argmin(axis=1), np.partition(bounds, 1, axis=1)[:, 1]

"""Exact nearest neighbours, solving only the pairs that cheap lower bounds cannot rule out."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._base.threads import blocks, in_threads
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Pairs, Status, is_direct
from symmfd._manifold.request import NoPathError, Request, warn_of
from symmfd._manifold.tiles import solve_tile

_ENTRIES_AT_ONCE = 1 << 20
_PIVOTS = 8


def nearest_points(
    geometry: Geometry, request: Request, X: Floats, queries: Floats, k: int
) -> tuple[Floats, Ints]:
    finder = _Finder(geometry, request, X, queries, k)
    distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    tasks = blocks(len(queries), max(1, min(512, _ENTRIES_AT_ONCE // len(X))))
    counts = np.zeros(len(Status), np.int64)
    with progress("neighbours", len(tasks)) as advance:
        for task, found in zip(tasks, in_threads(finder.find, tasks, request.n_jobs), strict=True):
            distances[task], indices[task] = found[:2]
            counts += found[2]
            advance(1)
    if np.isinf(distances).any():
        row = int(np.isinf(distances).any(axis=1).argmax())
        raise NoPathError(f"queries[{row}]: no path leads to as many as {k} points. Lower k.")
    warn_of(counts)
    return distances, indices


class _Finder:
    def __init__(
        self, geometry: Geometry, request: Request, X: Floats, queries: Floats, k: int
    ) -> None:
        self._geometry, self._request, self._solver = geometry, request, request.solver(geometry)
        self._points, self._count, self._k = np.concatenate([X, queries]), len(X), k
        self._images = self._to_pivots = np.empty((0, len(self._points)))
        if is_direct(self._solver):
            return
        if geometry.program.outline.is_euclidean:
            self._images = geometry.space.embed(self._points).T
        # Pivots cost a solve for every point, which only enough queries repay.
        if min(len(X), len(queries)) > (50 if len(self._images) else 3) * _PIVOTS:
            self._to_pivots = self._pivot_distances()

    def find(self, task: slice) -> tuple[Floats, Ints, Ints]:
        rows = self._count + np.arange(task.start, task.stop)
        if is_direct(self._solver):
            ends = self._points[rows], self._points[: self._count]
            known, counts = solve_tile(self._geometry, self._solver, self._request, *ends)
        else:
            known, counts = self._pruned(rows)
        # Of equally near points the first in X wins, so that the result is well defined.
        kth = np.partition(known, self._k - 1, axis=1)[:, self._k - 1, None]
        i, j = np.divmod(np.flatnonzero(known <= kth), self._count)
        order = np.lexsort((known[i, j], i))
        indices = j[order][np.searchsorted(i, np.arange(len(rows)))[:, None] + np.arange(self._k)]
        return np.take_along_axis(known, indices, axis=1), indices, counts

    def _pruned(self, rows: Ints) -> tuple[Floats, Ints]:
        """Distances, infinite where a pair was ruled out. Each round tries twice as many."""
        bounds = self._lower_bounds(rows)
        known, counts = np.full(bounds.shape, np.inf), np.zeros(len(Status), np.int64)
        kth, width = np.full((len(rows), 1), np.finfo(float).max), self._k
        while True:
            width = min(2 * width, self._count)
            lowest = np.argpartition(bounds, width - 1, axis=1)[:, :width]
            i, slot = np.nonzero(np.take_along_axis(bounds, lowest, axis=1) <= kth)
            if not len(i):
                return known, counts
            j = lowest[i, slot]
            pairs = Pairs(self._points, rows[i], j)
            solved = solve_all(self._solver, pairs, self._request.rtol, n_jobs=1)
            joined = solved.status != Status.NO_PATH
            counts += self._request.doubts(
                self._geometry.space, pairs.take(joined), solved.status[joined]
            )
            known[i, j], bounds[i, j] = np.where(joined, solved.length, np.inf), np.inf
            kth = np.minimum(kth, np.partition(known, self._k - 1, axis=1)[:, self._k - 1, None])

    def _lower_bounds(self, rows: Ints) -> Floats:
        """No path beats the ambient chord, nor the difference of two distances to a pivot."""
        squares = np.zeros((len(rows), self._count))
        for image in self._images:
            squares += (image[rows, None] - image[: self._count]) ** 2
        slack = 4 * self._request.rtol
        bounds = np.sqrt(np.nan_to_num(squares)) * (1 - slack)
        for lengths in self._to_pivots:
            gaps = np.abs(lengths[rows, None] - lengths[: self._count])
            bounds = np.fmax(bounds, gaps - slack * np.fmax.reduce(lengths) - 1e-6 * gaps)
        return bounds

    def _pivot_distances(self) -> Floats:
        """From each of a few far-apart points to all; NaN wherever a length is in any doubt."""
        everyone, pivot, found = np.arange(len(self._points)), 0, []
        for _ in range(_PIVOTS):
            pairs = Pairs(self._points, np.full(len(everyone), pivot), everyone)
            solved = solve_all(self._solver, pairs, self._request.rtol, self._request.n_jobs)
            with np.errstate(invalid="ignore"):
                sure = (solved.status == Status.OK) & (
                    solved.error <= 2 * self._request.rtol * solved.length
                )
            found.append(np.where(sure, solved.length, np.nan))
            pivot = int(np.nan_to_num(np.fmin.reduce(found), nan=np.inf).argmax())
        return np.array(found)

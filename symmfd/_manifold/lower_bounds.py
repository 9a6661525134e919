"""Rule pairs out by a map into a normed space that lengthens no distance.

An embedding in Euclidean space is such a map, since no path beats the chord. On any manifold so
are the distances to a few pivots, in the maximum norm, by the triangle inequality. The images go
into SciPy's k-d tree, or in many dimensions into a matrix product.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.solution import ROUNDING, Pairs, Solution, Status, is_direct
from symmfd._manifold.chords import Chords, chord_images
from symmfd._manifold.measure import Measure
from symmfd._manifold.metric_tree import Lengths, smallest

PIVOTS = 8

#: Beyond this many dimensions of the manifold, a k-d tree visits most of its leaves.
TREE_DIMENSIONS = 8
_PIVOT_RTOL = 1e-6
_GROWTH = 3
# The square of an image must be finite too.
_LARGEST = 1e150
_ENTRIES_AT_ONCE = 2**20
_PRODUCTS_AT_ONCE = 2**22
_QUERIES_TO_SOLVE = 512

#: For some rows of the queries, their lowest bounds in order, and the points: each (rows, width).
Ranking = Callable[[Ints, int], tuple[Floats, Ints]]


@dataclass(frozen=True)
class _Pivots:
    points: Floats
    #: Stands for the distance to a pivot that no path reaches. Any one number would be sound.
    unreached: float

    def images(self, measure: Measure, points: Floats) -> Floats:
        count = len(self.points)
        second, first = np.indices((len(points), count), np.int64).reshape(2, -1)
        pairs = Pairs(np.concatenate([self.points, points]), first, second + count)
        solved = solve_all(measure.solver, pairs, _PIVOT_RTOL, 1, effort=measure.effort)
        lengths = _sure(solved, measure)
        return np.where(lengths == np.inf, self.unreached, lengths).reshape(len(points), count)


def _far_apart(measure: Measure, points: Floats) -> tuple[_Pivots, Floats]:
    """Pivots, each the farthest point from those before, and the images of `points`."""
    coarse = Measure(measure.geometry, replace(measure.request, rtol=_PIVOT_RTOL))
    everyone, rows, found = np.arange(len(points), dtype=np.int64), [0], []
    for _ in range(PIVOTS):
        pairs = Pairs(points, np.full_like(everyone, rows[-1]), everyone)
        found.append(_sure(coarse.solve(pairs), measure))
        rows.append(int(np.nan_to_num(np.fmin.reduce(found), nan=0).argmax()))
    images = np.column_stack(found)
    unreached = -images[np.isfinite(images)].max(initial=0)
    return _Pivots(points[rows[:-1]], unreached), np.where(images == np.inf, unreached, images)


def _sure(solved: Solution, measure: Measure) -> Floats:
    """The solved lengths: infinite where there is no path, and NaN where they are not certain.

    If the call asks for no search, the lengths from chords count as certain.
    """
    worst = Status.IMPRECISE if measure.effort.search else Status.UNSEARCHED
    with np.errstate(invalid="ignore"):
        sure = (solved.status <= worst) & (solved.error <= 2 * _PIVOT_RTOL * solved.length)
    return np.select([sure, solved.status == Status.NO_PATH], [solved.length, np.inf], np.nan)


class LowerBounds:
    """Lower bounds on the distances from queries to points.

    The bound is 0 for a point or a query that has no image, and for all if there are neither chords
    nor pivots.
    """

    def __init__(
        self, measure: Measure, points: Floats, chords: Chords | None, *, pivots: bool = False
    ) -> None:
        from scipy.spatial import KDTree

        geometry, self._count, self._pivots = measure.geometry, len(points), None
        self._has_chords, self._chords = chords is not None, chords or Chords()
        if pivots:
            self._pivots, images = _far_apart(measure, points)
        else:
            images = self._images(measure, points)
        known = np.isfinite(images).all(axis=1)
        self._rows, self._strays = np.flatnonzero(known), np.flatnonzero(~known)
        images = images[known] if len(self._strays) else images
        self._norm: float = 2 if self._has_chords else np.inf
        #: The relative error of an image.
        self._error = 8 * ROUNDING if self._has_chords else _PIVOT_RTOL
        sample = images[:: len(images) // 255 + 1]
        self._size = np.median(np.abs(sample).max(axis=1)) if known.any() else 0
        self._tree, self.block = None, max(256, measure.solver.batch)
        if not self._has_chords or geometry.space.dim <= TREE_DIMENSIONS or not known.any():
            self._tree = KDTree(images, 24, compact_nodes=False, balanced_tree=False)
        else:
            # Centred, since the product loses digits in proportion to the squares.
            self._centre = np.median(sample, axis=0)
            centred, squares = self._centred(images)
            self._factor = np.column_stack([-2 * centred, np.ones(len(images)), squares])
            self.block = max(64, min(self.block, _PRODUCTS_AT_ONCE // len(points)))
        if not is_direct(measure.solver):
            expected = 8 if known.any() else len(points)
            self.block = int(np.clip(4 * measure.solver.batch // expected, 1, _QUERIES_TO_SOLVE))

    def nearest(
        self, measure: Measure, queries: Floats, k: int, lengths: Lengths
    ) -> tuple[Ints, Ints, Floats]:
        """Pairs (query, point) and their distances, among which are each query's `k` nearest.

        Each round measures the next points by their bounds, until a bound passes the k-th distance.
        """
        ranked, margin = self._ranking(measure, queries), 1 + 4 * measure.request.rtol
        best, done = np.full((len(queries), k), np.inf), np.full(len(queries), -np.inf)
        waiting, width, found = np.arange(len(queries)), k + 1, []
        while len(waiting):
            width = min(width, self._count)
            for part in blocks(len(waiting), max(1, _ENTRIES_AT_ONCE // width)):
                checkpoint()
                who = waiting[part]
                bounds, rows = ranked(who, width)
                # Points that tie with the last may be missing, so they all wait for a later round.
                cut = bounds[:, -1] if width < self._count else np.full(len(who), np.inf)
                reach = margin * best[who].max(axis=1, keepdims=True)
                new = (bounds >= done[who, None]) & (bounds < cut[:, None]) & (bounds <= reach)
                i, j = who[np.nonzero(new)[0]], rows[new]
                values = np.full(bounds.shape, np.inf)
                values[new] = measured = lengths(i, j)
                best[who], done[who] = smallest(best[who], values), cut
                found.append((i, j, measured))
            is_open = done[waiting] <= margin * best[waiting].max(axis=1)
            waiting, width = waiting[is_open & (width < self._count)], _GROWTH * width
        i, j, values = map(np.concatenate, zip(*found, strict=True))
        kept = values <= best.max(axis=1)[i]
        return i[kept], j[kept], values[kept]

    def within(self, measure: Measure, queries: Floats, radius: float) -> Ints:
        """Pairs (2, n) of a query and a point, among which are all within `radius`."""
        from scipy.spatial import KDTree

        images = self._images(measure, queries)
        radius = self._chords.chord(radius * (1 + 4 * measure.request.rtol))
        known = np.isfinite(images).all(axis=1)
        asking, images = np.flatnonzero(known), images[known]
        unbounded = [
            _every_pair(np.flatnonzero(~known), np.arange(self._count)),
            _every_pair(asking, self._strays),
        ]
        if not len(asking):
            return unbounded[0]
        if self._tree is None:
            i, j = np.nonzero(self._squared_bounds(images) <= (radius + self._slack(images)) ** 2)
        else:
            reach = (radius + self._slack(images).max()) / (1 - 4 * self._error)
            close = KDTree(images).sparse_distance_matrix(
                self._tree, reach, self._norm, output_type="ndarray"
            )
            i, j = close["i"], close["j"]
        return np.concatenate([*unbounded, np.stack([asking[i], self._rows[j]])], axis=1)

    def _images(self, measure: Measure, points: Floats) -> Floats:
        if self._has_chords:
            images = chord_images(measure.geometry, points)
            return np.where(np.abs(images) < _LARGEST, images, np.nan)
        if self._pivots is None:
            return np.full((len(points), 1), np.nan)
        return self._pivots.images(measure, points)

    def _slack(self, images: Floats) -> Floats:
        """What errors in the images of a query and of its neighbours may add to a bound."""
        sizes = np.abs(images).max(axis=1, keepdims=True)
        return np.asarray(4 * self._error * (sizes + self._size))

    def _ranking(self, measure: Measure, queries: Floats) -> Ranking:
        images = self._images(measure, queries)
        known = np.isfinite(images).all(axis=1, keepdims=True)
        images = np.where(known, images, 0)
        slack = np.where(known, self._slack(images), np.inf)
        # Made once: a product of fewer rows may round otherwise, and the rounds must agree.
        squares = self._squared_bounds(images) if self._tree is None else images

        def ranked(who: Ints, width: int) -> tuple[Floats, Ints]:
            strays = self._strays[:width]
            bounds, rows = np.zeros((len(who), width)), np.empty((len(who), width), np.int64)
            rows[:, : len(strays)] = strays
            if not (more := width - len(strays)):
                return bounds, rows
            if self._tree is None:
                gaps, at = _lowest(squares if len(who) == len(squares) else squares[who], more)
            else:
                gaps, at = self._tree.query(images[who], range(1, more + 1), p=self._norm)
            gaps = np.maximum(gaps * (1 - 4 * self._error) - slack[who], 0)
            bounds[:, len(strays) :] = self._chords.arcs(gaps)
            rows[:, len(strays) :] = self._rows[at]
            return bounds, rows

        return ranked

    def _squared_bounds(self, images: Floats) -> Floats:
        """|a|² + |b|² - 2 a·b, as one product."""
        centred, squares = self._centred(images)
        return np.asarray(
            np.column_stack([centred, squares, np.ones(len(images))]) @ self._factor.T
        )

    def _centred(self, images: Floats) -> tuple[Floats, Floats]:
        """The centred images, and their squared norms less a bound on the product's rounding."""
        centred, shrink = images - self._centre, 1 - ROUNDING * (8 + images.shape[1]) / 4
        return centred, shrink * np.einsum("ij,ij->i", centred, centred)


def _lowest(squares: Floats, count: int) -> tuple[Floats, Ints]:
    """The roots of the `count` least in each row, in order, and their columns.

    The columns are dealt into groups, and only the groups with the least minima are looked into.
    """
    rows, size = squares.shape
    depth = math.isqrt(size // count) // 2
    if depth < 2:
        at, values = np.broadcast_to(np.arange(size), squares.shape), squares
    else:
        groups = size // depth
        minima = squares[:, : depth * groups].reshape(rows, depth, groups).min(axis=1)
        best = np.argpartition(minima, count - 1, axis=1)[:, :count]
        members = (best[:, :, None] + groups * np.arange(depth)).reshape(rows, -1)
        at = np.hstack([members, np.tile(np.arange(depth * groups, size), (rows, 1))])
        values = np.take_along_axis(squares, at, axis=1)
    least = np.argsort(values, axis=1)[:, :count]
    roots = np.sqrt(np.maximum(np.take_along_axis(values, least, axis=1), 0))
    return roots, np.take_along_axis(at, least, axis=1)


def _every_pair(first: Ints, second: Ints) -> Ints:
    return np.stack([np.repeat(first, len(second)), np.tile(second, len(first))])

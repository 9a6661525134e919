"""The images of points under the group that the gluings generate.

The manifold without its gluings is the covering space. All images of a point there are one point.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.errors import InputError
from symmfd._base.threads import checkpoint
from symmfd._geometry import isometries
from symmfd._geometry.isometries import Affine, Isometry
from symmfd._geometry.space import Space

#: How far images are from the goals of the given rows. NaN for an image that does not count.
Gauge = Callable[[Ints, Floats], Floats]

#: The most images of one point. A finite group up to this order is searched whole.
MOST_IMAGES = 2048
_MOST_DESCENTS = 2000
# Images closer than this share of a gluing's step are one.
_RESOLUTION = 1e-10
_PREFERENCE_FOR_THE_BOX = 1e3


@dataclass(frozen=True)
class Images:
    """Images of some of a batch's points. `rows` says whose each is."""

    rows: Ints
    points: Floats
    #: Where a step along each base axis at the original point goes: (n, dim, dim).
    slopes: Floats
    #: Each image's value under the gauge that found it.
    values: Floats

    def take(self, which: Ints | Mask) -> Images:
        return Images(*(values[which] for values in vars(self).values()))

    @classmethod
    def joined(cls, parts: list[Images]) -> Images:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def least(self) -> Images:
        """For each row in order, its image of least value."""
        order = np.lexsort((self.values, self.rows))
        return self.take(order[np.diff(self.rows[order], prepend=-1) > 0])


@dataclass(frozen=True)
class Descent:
    """Points after some gluings, with the maps that were applied to each, in order."""

    images: Images
    steps: list[tuple[Ints, Isometry]]

    def undone(self, others: Images) -> Images:
        """Apply the inverses of each row's maps, in reverse order, to another point."""
        points, slopes = others.points.copy(), others.slopes.copy()
        for rows, move in reversed(self.steps):
            points[rows], turned = move.inverse()(points[rows])
            slopes[rows] = slopes[rows] @ turned
        return Images(others.rows, points, slopes, others.values)


class Gluings:
    def __init__(self, space: Space, maps: list[Isometry]) -> None:
        self._space, self._domain = space, space.domain
        metrics = space.metric(space.probes)
        self._typical_metric = metrics[np.isfinite(metrics).all(axis=(1, 2))].mean(axis=0)
        affine = [move for move in maps if isinstance(move, Affine)]
        maps = [move for move in maps if not isinstance(move, Affine)]
        maps += isometries.reduced(space, affine, self._norm) if affine else []
        inverses = [inverse for move in maps if (inverse := move.inverse()) is not move]
        self._moves = maps + inverses
        # The way round a corner of a fundamental domain is no longer than this.
        self._patience = len(maps) + 2
        self._salts = np.random.default_rng(0).integers(2**62, size=space.dim + 1) * 2 + 1
        self._is_finite = True
        level: Gauge = lambda rows, _: np.zeros(len(rows))  # noqa: E731
        orbit, cut = self.around(self._given(space.probes[:1]), level)
        # An orbit also seems to close where it crowds towards a point that a gluing leaves fixed.
        shrinks = np.linalg.slogdet(orbit.slopes)[1].min() < space.dim * np.log(_RESOLUTION) / 2
        self._is_finite = not (cut.any() or shrinks)

    def nearest(self, points: Floats, gauge: Gauge, far: Mask | None = None) -> tuple[Images, Mask]:
        """Each point's image of least gauge, and the points whose search was cut short."""
        starts = self._descended(self.brought_home(points, far).images, gauge).images
        images, cut = self.around(starts, gauge)
        return images.least(), cut

    def brought_home(self, points: Floats, far: Mask | None = None) -> Descent:
        """Images near the sample box, of all points or of the `far` ones.

        Searches belong there, where a gluing's step is short.
        """
        gauge = self.in_coordinates(np.broadcast_to(np.mean(self._domain.box, 0), points.shape))
        return self._descended(self._given(points), gauge, far)

    def onto(self, points: Floats, vectors: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The image of each point that is nearest to its target, and of a vector at it."""
        home = self.brought_home(targets)
        found = home.undone(self.nearest(points, self.in_coordinates(home.images.points))[0])
        ends = targets + self._domain.difference(targets, found.points)
        return ends, np.einsum("ni,nij->nj", vectors, found.slopes)

    def wrap(self, points: Floats) -> Floats:
        """The image of each point (..., dim) in the sample box, or else the nearest to it."""
        lower, upper = self._domain.box

        def gauge(_: Ints, images: Floats) -> Floats:
            offsets = self._domain.difference((lower + upper) / 2, images)
            outside = np.maximum(np.abs(offsets) - (upper - lower) / 2, 0)
            outside, offsets = (self._length(images, steps) for steps in (outside, offsets))
            return _PREFERENCE_FOR_THE_BOX * outside + offsets

        found = self.nearest(points.reshape(-1, self._space.dim), gauge)[0]
        return self._domain.wrap(found.points).reshape(points.shape)

    def in_coordinates(self, targets: Floats) -> Gauge:
        """Roughly the length of the straight step to each target."""
        difference = self._domain.difference
        return lambda rows, images: self._length(images, difference(targets[rows], images))

    def around(
        self, starts: Images, gauge: Gauge, limits: Floats | None = None
    ) -> tuple[Images, Mask]:
        """Images found outwards from one start for each row, and the rows that had too many.

        They hold all those within `limits`, or else the least. The search goes on past the limit
        for a few steps, and by no more than the farthest of the start's own neighbours.
        """
        count = len(starts.rows)
        limit = starts.values.copy() if limits is None else limits
        steps = [move(starts.points)[0] - starts.points for move in self._moves]
        unit = _RESOLUTION * np.fmax.reduce(np.abs([*steps, 1e-5 * starts.points]), (0, 2)) + 1e-300

        def keys(images: Images) -> Ints:
            offsets = self._domain.difference(starts.points[images.rows], images.points)
            cells = np.rint(offsets / unit[images.rows, None])
            # Half a period either way is one image.
            halves = np.rint(self._domain.periods / 2 / unit[images.rows, None])
            cells = np.where((halves > 0) & (cells == -halves), halves, cells).clip(-4e18, 4e18)
            return np.asarray(np.c_[cells.astype(np.int64), images.rows] @ self._salts)

        found, seen, tally = [starts], keys(starts), np.ones(count, np.int64)
        front, idle, slack = starts, np.zeros(count, np.int64), np.zeros(count)
        while len(front.rows) and self._moves:
            checkpoint()
            new = Images.joined([self._moved(front, move, gauge) for move in self._moves])
            idle, valid = np.tile(idle + 1, len(self._moves)), np.isfinite(new.values)
            new, idle = new.take(valid), idle[valid]
            labels, first = np.unique(np.concatenate([seen, keys(new)]), return_index=True)
            fresh, seen = first[first >= len(seen)] - len(seen), labels
            new, idle = new.take(fresh), idle[fresh]
            if len(found) == 1:
                np.maximum.at(slack, new.rows, new.values)
            found.append(new)
            tally += np.bincount(new.rows, minlength=count)
            if limits is None:
                np.minimum.at(limit, new.rows, new.values)
            idle[new.values <= limit[new.rows]] = 0
            promising = (idle < self._patience) & (new.values <= (limit + slack)[new.rows])
            going = (promising | self._is_finite) & (tally[new.rows] <= MOST_IMAGES)
            front, idle = new.take(going), idle[going]
        return Images.joined(found), tally > MOST_IMAGES

    def _norm(self, steps: Floats) -> Floats:
        return np.sqrt(np.abs(np.einsum("...i,...i", steps @ self._typical_metric, steps)))

    def _length(self, images: Floats, steps: Floats) -> Floats:
        """A rough length for each step.

        The metric at its image counts too, or the rim of a hyperbolic chart would seem near.
        """
        if self._space.program.outline.is_constant:
            return self._norm(steps)
        return np.asarray(self._norm(steps) + np.fmax(self._space.speed(images, steps), 0))

    def _given(self, points: Floats) -> Images:
        rows, eye = np.arange(len(points)), np.eye(self._space.dim)
        return Images(rows, points, np.tile(eye, (len(points), 1, 1)), np.zeros(len(rows)))

    def _moved(self, images: Images, move: Isometry, gauge: Gauge) -> Images:
        with np.errstate(all="ignore"):
            points, slopes = move(images.points)
            return Images(images.rows, points, images.slopes @ slopes, gauge(images.rows, points))

    def _descended(self, starts: Images, gauge: Gauge, which: Mask | None = None) -> Descent:
        """Images that no one gluing brings nearer. An affine one is doubled while that gains."""
        points, active, steps = starts.points, starts.rows, []
        best = Images(active.copy(), points.copy(), starts.slopes.copy(), gauge(active, points))
        active = active if which is None else active[which]
        for _ in range(_MOST_DESCENTS):
            gained = np.zeros(len(points), bool)
            for move in self._moves:
                rows = active
                while len(rows):
                    trial = self._moved(best.take(rows), move, gauge)
                    trial = trial.take(trial.values < best.values[rows] * (1 - 1e-14))
                    rows, gained[trial.rows] = trial.rows, True
                    for own, new in zip(vars(best).values(), vars(trial).values(), strict=True):
                        own[rows] = new
                    steps += [(rows, move)] if len(rows) else []
                    if not isinstance(move, Affine):
                        break
                    move = move.then(move)
            if not len(active := np.flatnonzero(gained)):
                return Descent(best, steps)
        raise InputError(
            f"{points[active[0]].tolist()} lies more than {_MOST_DESCENTS} gluings away from the"
            " `sample` box. Give it in a nearer copy."
        )

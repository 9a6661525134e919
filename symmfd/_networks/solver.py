"""Shortest paths through a model: relax polylines, halve their segments, and measure them.

A length is that of a real path, as the model measures it. Its error is what the last halving
gained, with the error of the measuring. That is an estimate: a model offers no bounds between its
samples.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.locks import cached_property
from symmfd._geodesics.graph.segments import Segments
from symmfd._geodesics.solution import FULL_EFFORT, Curves, Effort, Pairs, Solution, Status
from symmfd._networks.relaxation import relaxed, resampled
from symmfd._networks.routes import WaypointRoutes
from symmfd._networks.space import NetworkSpace

# A pair starts with `_SEGMENTS_PER_SPREAD` segments for each typical distance between waypoints,
# within the range `_FIRST_SEGMENTS`. Below half of the most, it is too short to need a search.
_SEGMENTS_PER_SPREAD, _FIRST_SEGMENTS = 24, (2, 16)
_MOST_SEGMENTS, _MOST_CHORDS = 512, 4096
# The shares of the tolerance that the descent and the measuring each get.
_DESCENT, _MEASURING = 0.15, 0.3
# A candidate is dropped once it is longer than the best by this many of its errors. Before the
# first halving, its relative error is taken to be `_FIRST_ERROR`.
_ERRORS_TO_LOSE, _FIRST_ERROR = 1.0, 0.03
_METRICS, _RIDGE = 32, 1e-5


@dataclass(frozen=True)
class Polylines:
    """For each pair its vertices, and the length of each segment."""

    lines: list[tuple[Floats, Floats]]

    def at(self, t: Floats) -> Floats:
        found = np.empty((len(self.lines), len(t), self.lines[0][0].shape[1]))
        for row, (line, lengths) in enumerate(self.lines):
            clock = np.r_[0, lengths.cumsum() / (lengths.sum() + 1e-300)]
            found[row] = np.column_stack([np.interp(t, clock, axis) for axis in line.T])
        return found


class PolylineSolver:
    batch = 128

    def __init__(self, space: NetworkSpace) -> None:
        self._space = space

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        space, count = self._space, len(pairs)
        steps = space.domain.difference(pairs.a, pairs.b)
        length, error = np.where(steps.any(axis=1), np.inf, 0), np.zeros(count)
        gradient = np.zeros((count, 2, space.dim))
        paths = [(ends, np.ones(1)) for ends in np.stack([pairs.a, pairs.a + steps], 1)]
        # Each candidate's vertices, its pair, and its length with half as many segments.
        waiting = [(*start, np.inf) for start in self._starts(pairs, steps, previous, effort)]
        while waiting:
            fewest = min(len(line) for line, _, _ in waiting)
            now = [own for own in waiting if len(own[0]) == fewest]
            lines, owners, before = map(np.array, zip(*now, strict=True))
            found = relaxed(space, self._metric, lines, _DESCENT * rtol, effort)
            lengths, estimates, chords = self._measured(
                found.lines, found.squares, _MEASURING * rtol
            )
            segments, is_first = lines.shape[1] - 1, np.isinf(before)
            gains = (
                np.abs(before - lengths)
                + estimates
                + np.nan_to_num(found.unfinished * lengths, posinf=0)
            )
            for row in np.argsort(lengths)[::-1]:
                pair = owners[row]
                if lengths[row] <= length[pair] or (
                    before[row] == length[pair] and np.isfinite(gains[row])
                ):
                    length[pair], error[pair] = lengths[row], gains[row]
                    gradient[pair] = found.gradient[row, [0, -1]] * segments / (2 * lengths[row])
                    paths[pair] = found.lines[row], chords[row]
            margins = np.where(is_first, _FIRST_ERROR * lengths, _ERRORS_TO_LOSE * gains)
            goes_on = (gains > rtol * lengths) & (lengths - margins < length[owners])
            goes_on &= _is_distinct(found.lines, owners, lengths)
            goes_on &= segments < _MOST_SEGMENTS and not effort.is_late
            lines = resampled(found.lines[goes_on], chords[goes_on], 2 * segments)
            waiting = [own for own in waiting if len(own[0]) > fewest]
            waiting += zip(lines, owners[goes_on], lengths[goes_on], strict=True)
        status = np.where(error <= rtol * length, Status.OK, Status.IMPRECISE)
        if effort.is_late or not (effort.search or previous):
            status[length > 0] = Status.UNSEARCHED
        failed = np.isinf(length)
        status[failed], length[failed], gradient[failed] = Status.FAILED, np.nan, np.nan
        return Solution(length, np.minimum(error, length), status, gradient, Polylines(paths))

    def _starts(
        self, pairs: Pairs, steps: Floats, previous: Curves | None, effort: Effort
    ) -> Iterator[tuple[Floats, int]]:
        """Yield each start with its pair.

        That is the previous path if there is one, and otherwise the chord and routes through
        waypoints.
        """
        domain, waypoints = self._space.domain, self._waypoints
        spread = 2 * float((np.atleast_2d(np.cov(waypoints.T, bias=True)) * self._metric).sum())
        with np.errstate(all="ignore"):
            shares = np.sqrt(((steps @ self._metric) * steps).sum(axis=1) / spread)
            counts = (2 ** np.ceil(np.log2(_SEGMENTS_PER_SPREAD * shares))).clip(*_FIRST_SEGMENTS)
        for row in np.flatnonzero(steps.any(axis=1)).tolist():
            a, b, t = pairs.a[row], pairs.b[row], np.linspace(0, 1, int(counts[row]) + 1)
            if isinstance(previous, Polylines):
                last = Polylines([previous.lines[row]]).at(t)[0]
                first, second = domain.difference(last[[0, -1]], np.array([a, b]))
                moved = last + first + t[:, None] * (second - first)
                yield moved.clip(domain.lower, domain.upper), row
                continue
            yield a + t[:, None] * steps[row], row
            if effort.search and not effort.is_late and 2 * counts[row] >= _FIRST_SEGMENTS[1]:
                yield from ((line, row) for line in self._routes.between(a, b, len(t) - 1))

    def _measured(
        self, lines: Floats, squares: Floats, tolerance: float
    ) -> tuple[Floats, Floats, Floats]:
        """Lengths, their errors, and each segment's length, by ever shorter chords.

        Each halving adds a quarter of the last on a smooth model, and a half across creases.
        """
        chords, pieces = np.sqrt(squares), 1
        rises, rows = np.full(len(lines), np.inf), np.flatnonzero(np.isfinite(squares.sum(axis=1)))
        while len(rows) and (pieces := 2 * pieces) * chords.shape[1] <= _MOST_CHORDS:
            own, t = lines[rows], np.arange(pieces)[:, None] / pieces
            finer = own[:, :-1, None] + t * np.diff(own, axis=1)[:, :, None]
            finer = np.concatenate([finer.reshape(len(rows), -1, own.shape[2]), own[:, -1:]], 1)
            new = np.sqrt(self._space.network.chords(finer)).reshape(len(rows), -1, pieces).sum(2)
            rises[rows], chords[rows] = (new - chords[rows]).sum(axis=1), new
            rows = rows[rises[rows] > 2 * tolerance * new.sum(axis=1)]
        return (
            np.nan_to_num(chords.sum(axis=1) + rises / 2, nan=np.inf, posinf=np.inf),
            np.abs(rises) / 2,
            chords,
        )

    @property
    def _waypoints(self) -> Floats:
        points = self._space.program.definition.waypoints
        assert points is not None
        return points

    @cached_property
    def _metric(self) -> Floats:
        """The mean at some waypoints, stiffened where the model hardly moves."""
        points = self._waypoints
        mean = np.nanmean(self._space.metric(points[:: len(points) // _METRICS + 1]), axis=0)
        ranges = np.ptp(self._space.domain.box, axis=0) ** 2
        return np.asarray(mean + np.diag(_RIDGE * (mean.diagonal() * ranges).mean() / ranges))

    @cached_property
    def _routes(self) -> WaypointRoutes:
        return WaypointRoutes(Segments(self._space, None, lambda: self), self._space)


def _is_distinct(lines: Floats, owners: Ints, lengths: Floats) -> np.ndarray:
    """Which polylines are not within a segment's length of a shorter one of their pair."""
    reach = np.linalg.norm(np.diff(lines, axis=1), axis=2).mean(axis=1)
    rows, others = np.nonzero((owners[:, None] == owners) & (lengths[:, None] > lengths))
    gaps = np.linalg.norm(lines[rows] - lines[others], axis=2).max(axis=1, initial=0)
    return ~np.isin(np.arange(len(lines)), rows[gaps < reach[rows]])

"""Distances from a formula. Where the formula loses digits, the general solver takes over."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SymmfdWarning
from symmfd._base.locks import cached_property
from symmfd._base.threads import blocks
from symmfd._compile.program import Program
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.declared import DeclaredCurves, DeclaredMaps
from symmfd._geodesics.solution import (
    FULL_EFFORT,
    ROUNDING,
    Curves,
    Effort,
    Pairs,
    Solution,
    Solver,
    Status,
)
from symmfd._geometry import isometries, matrix_free
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_EPSILON = float(np.finfo(float).eps)
# The general solver could do no better than a formula that is this accurate.
_GOOD_ENOUGH = 1e-11
# In a matrix, entries below this share of the largest get their rounding error examined.
_SMALL = 2e-4
_SLOPE_TOLERANCE = 1e-5
_USELESS = 1e-2
_SAME_LENGTH = 1e-3
_STRIP = 64


@dataclass(frozen=True)
class LazyCurves:
    """A formula gives no path, so one is solved for when it is first asked for."""

    solver: ClosedForm
    pairs: Pairs
    rtol: float

    @cached_property
    def _parts(self) -> list[Curves]:
        space, a, b = self.solver.space, self.pairs.a, self.pairs.b
        is_glued = "gluings" in self.solver.program.definition.keys
        if space.program.outline.is_constant and not (space.domain.constrained or is_glued):
            return [Paths.chords(a, space.domain.difference(a, b))]
        if (maps := self.solver.maps) and {"exp", "log"} <= set(maps.trusted):
            velocities = maps.apply("log", a, b)
            if np.isfinite(velocities).all():
                return [DeclaredCurves(maps, a, velocities)]
        parts = self.solver.solve_generally(self.pairs, self.rtol)
        found = np.concatenate([part.length for part in parts])
        length, error, _ = self.solver.evaluate(a, b)
        allowed = _SAME_LENGTH * length + error
        if count := np.count_nonzero(~(np.abs(found - length) <= allowed) & (length > error)):
            message = f"{count} path(s) were not found. Their lengths, from a formula, still hold."
            warnings.warn(message, SymmfdWarning, stacklevel=2)
        return [part.curves for part in parts]

    def at(self, t: Floats) -> Floats:
        return np.concatenate([part.at(t) for part in self._parts])


class ClosedForm:
    def __init__(
        self,
        space: Space,
        program: Program,
        general: Callable[[], Solver],
        maps: DeclaredMaps | None = None,
    ) -> None:
        """`program` is the space's own, or a copy with a derived formula under `distance`."""
        self.space, self.program, self._general, self.maps = space, program, general, maps
        self.batch = max(64, 65536 // space.dim)

    def evaluate(self, a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
        """The formula's value, its rounding error, and its gradient."""
        values = self.program.kernel("distance")(self._as_read(a), self._as_read(b))
        length = values[:, 0].copy()
        error = _EPSILON * values[:, 1] + ROUNDING * length
        return length, error, values[:, 2:].reshape(len(a), 2, self.space.dim).copy()

    @cached_property
    def is_plausible(self) -> bool:
        """Whether the formula is 0 from a point to itself and grows at unit speed, at the probes.

        A declared formula must also respect the periods, the gluings and the constraints.
        """
        points = self.space.probes
        points = points[matrix_free.is_positive(self.space, points)]
        if len(points) < 2:
            return len(self.space.probes) < 2
        others = np.roll(points, 1, axis=0)
        length, _, gradient = self.evaluate(points, others)
        direction = matrix_free.raise_index(self.space, points, gradient[:, 0])
        slope = np.einsum("ni,ni->n", gradient[:, 0], direction)
        at_rest = np.nan_to_num(self.evaluate(points, points)[0])
        is_level = np.abs(at_rest) <= _SLOPE_TOLERANCE * length
        if not ((np.abs(slope - 1) <= _SLOPE_TOLERANCE).all() and is_level.all()):
            return False
        is_declared = (
            self.program is self.space.program and "factors" not in self.program.definition.keys
        )
        return not is_declared or (
            self._respects_seams(points, others) and self._respects_constraints(points, others)
        )

    def _respects_seams(self, points: Floats, others: Floats) -> bool:
        """Whether two copies of a point, on either side of a seam, are equally far from others."""
        domain, twins = self.space.domain, []
        for axis in domain.periodic:
            first, last = points.copy(), points.copy()
            first[:, axis] = domain.box[0][axis] + 1e-9 * domain.periods[axis]
            last[:, axis] = first[:, axis] - 2e-9 * domain.periods[axis]
            twins.append((first, last))
        if "gluings" in self.program.definition.keys:
            twins += [(points, move(points)[0]) for move in isometries.declared(self.space)]
        for first, last in twins:
            inside = domain.contains(first) & domain.contains(last)
            if _differ(*(self.evaluate(own, others)[0][inside] for own in (first, last))):
                return False
        return True

    def _respects_constraints(self, points: Floats, others: Floats) -> bool:
        """Where a chord leaves the domain, the solver must confirm the formula's length."""
        space = self.space
        if not space.domain.constrained or space.dim > SOLVER_DIMENSION:
            return True
        along = Paths.chords(points, space.domain.difference(points, others)).at(
            np.linspace(0, 1, 65)
        )
        is_clear = space.domain.contains(along.reshape(-1, space.dim)).reshape(len(points), -1)
        if not len(rows := np.flatnonzero(~is_clear.all(axis=1))):
            return True
        found = self._general().solve(Pairs.of(points[rows], others[rows]), _SAME_LENGTH / 10)
        length, is_sure = self.evaluate(points[rows], others[rows])[0], found.status == Status.OK
        is_parted = (found.status == Status.NO_PATH).any()
        return not (is_parted or _differ(length[is_sure], found.length[is_sure]))

    def _as_read(self, points: Floats) -> Floats:
        """The points, wrapped into the first period if the formula is not periodic itself."""
        return points if self._repeats else self.space.domain.wrap(points)

    @cached_property
    def _repeats(self) -> bool:
        if not len(self.space.domain.periodic):
            return True
        a, kernel = self.space.probes, self.program.kernel("distance")
        b, turns = np.roll(a, 1, axis=0), 3 * self.space.domain.periods
        return not _differ(kernel(a, b)[:, 0], kernel(a + turns, b)[:, 0])

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        length, error, gradient = self.evaluate(pairs.a, pairs.b)
        status = np.full(len(pairs), int(Status.OK))
        with np.errstate(invalid="ignore"):
            trusted = (error <= max(rtol, _GOOD_ENOUGH) * length) & np.isfinite(error)
        rows = np.flatnonzero(~trusted | (length == 0))
        same = ~self.space.domain.difference(pairs.a[rows], pairs.b[rows]).any(axis=1)
        length[rows[same]] = error[rows[same]] = gradient[rows[same]] = 0
        rows = rows[~same]
        status[rows] = Status.IMPRECISE
        found = Solution(length, error, status, gradient, LazyCurves(self, pairs, rtol))
        if len(rows) and "factors" not in self.program.definition.keys:
            rows = self._left_for_the_solver(pairs, rows, found, rtol)
        if len(rows):
            parts = self.solve_generally(pairs.take(rows), rtol, effort)
            solved = [
                np.concatenate([getattr(part, name) for part in parts]) for name in Solution.NUMBERS
            ]
            better = ~(error[rows] < np.fmin(solved[1], _USELESS * length[rows]))
            # If the solver failed, keep a formula's length that is as accurate as the points'
            # rounding allows.
            better &= (solved[2] < Status.FAILED) | ~(error[rows] <= self._rounding(pairs.a[rows]))
            for values, new in zip((length, error, status, gradient), solved, strict=True):
                values[rows[better]] = new[better]
        return found

    def _left_for_the_solver(self, pairs: Pairs, rows: Ints, found: Solution, rtol: float) -> Ints:
        """Of the rows where the formula lost digits, those that the general solver would improve.

        With arrays that solver is slow or unavailable, so close pairs get the lengths of their
        chords, written into `found`.
        """
        length, error, status, kernel = found.length, found.error, found.status, self.program.kernel
        if kernel("distance").has_arrays:
            chords = matrix_free.short_chords(self.space, pairs.a[rows], pairs.b[rows])
            better = (chords[1] < _USELESS * chords[0]) & ~(error[rows] < chords[1])
            for values, new in zip((length, error, found.gradient), chords, strict=True):
                values[rows[better]] = new[better]
            error[rows[better]] += ROUNDING * length[rows[better]]
            status[rows[error[rows] <= max(rtol, _GOOD_ENOUGH) * length[rows]]] = Status.OK
            rows = rows[status[rows] != Status.OK]
            if self.space.program.kernel("density").has_arrays:
                rows = rows[np.isnan(length[rows])]
        if self.space.dim > SOLVER_DIMENSION:
            status[rows[np.isnan(length[rows])]] = Status.FAILED
            return rows[:0]
        return rows[~(error[rows] < self._noise(pairs.take(rows)) * length[rows])]

    def _noise(self, pairs: Pairs) -> Floats:
        """The relative error that rounding in the metric would leave the general solver with."""
        if not len(pairs):
            return np.zeros(len(pairs))
        least = np.minimum(*map(self.space.least_eigenvalue, (pairs.a, pairs.b)))
        noise = np.minimum(ROUNDING / np.maximum(least, ROUNDING), _USELESS)
        with np.errstate(all="ignore"):
            for ends in pairs.a, pairs.b:
                # Beside a pole, the last digit of a coordinate changes the metric.
                change = np.abs(
                    self.space.scales(ends * (1 - ROUNDING)) / self.space.scales(ends) - 1
                )
                noise = np.fmax(noise, np.where(change < 1, change, 0).max(axis=1))
        return noise

    def _rounding(self, points: Floats) -> Floats:
        """How far the last digits of its coordinates can move each point."""
        return np.asarray(ROUNDING * (self.space.scales(points) * np.abs(points)).sum(axis=1))

    def solve_generally(
        self, pairs: Pairs, rtol: float, effort: Effort = FULL_EFFORT
    ) -> list[Solution]:
        general = self._general()
        parts = blocks(len(pairs), general.batch)
        return [general.solve(pairs.take(part), rtol, None, effort) for part in parts]

    def matrix(self, rows: Floats, columns: Floats) -> tuple[Floats, Pairs]:
        """All distances by the bare formula, and the pairs that need `solve`'s closer look."""
        kernel = self.program.kernel
        is_square, rows, columns = rows is columns, self._as_read(rows), self._as_read(columns)
        prepared, by_row = kernel("distance_column")(columns), kernel("distance_row")
        if is_square and by_row.broadcasts:
            # Here a pair is expensive, so little more than the upper triangle is computed.
            values = np.zeros((len(rows), len(rows)))
            for strip in blocks(len(rows), _STRIP):
                values[strip, strip.start :] = by_row.sweep(rows[strip], prepared[strip.start :])
                values[strip.stop :, strip] = values[strip, strip.stop :].T
        else:
            values = by_row.sweep(rows, prepared)
        sample = values[0][np.isfinite(values[0])]
        small = _SMALL * sample.max(initial=0)
        suspects = np.flatnonzero(~((values.min(axis=1) > small) & (values.max(axis=1) < np.inf)))
        i, j = np.nonzero(~((values[suspects] > small) & (values[suspects] < np.inf)))
        return values, Pairs(np.concatenate([rows, columns]), suspects[i], j + len(rows))


def _differ(first: Floats, second: Floats) -> bool:
    return bool((np.abs(first - second) > _SAME_LENGTH * np.abs(first)).any())

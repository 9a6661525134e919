"""The manifold and options of one call, in a form that can be sent to another machine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.locks import cached_property
from symmfd._base.progress import progress
from symmfd._base.threads import even_blocks
from symmfd._definition.definition import Definition
from symmfd._geodesics.batches import JoinedCurves, solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Curves, Effort, Pairs, Solution, Status, is_direct
from symmfd._manifold.request import Request, require_a_metric
from symmfd._manifold.workers import has_workers, share_out


class Measure:
    """A manifold, the options of a call, and the solver that they choose."""

    def __init__(self, geometry: Geometry, request: Request, effort: Effort | None = None) -> None:
        self.effort = effort or request.effort()
        self.geometry, self.request = geometry, request
        if request.method == "graph":
            # It needs no solver, and so has no limit on the dimension.
            require_a_metric(geometry)
        else:
            self.solver = request.solver(geometry)

    def __reduce__(self) -> tuple[Any, ...]:
        program = self.geometry.program
        if not self.geometry.space.has_formula:
            return Measure, (self.geometry, self.request, self.effort)
        return _taken_up, (program.definition.keys, program.backend, self.request, self.effort)

    def solve(self, pairs: Pairs, keep_curves: bool = False) -> Solution:
        """Solve any number of pairs, on threads or on a cluster. The tasks are the same on both."""
        request = self.request
        if len(pairs) < 2 or not has_workers():
            return solve_all(
                self.solver,
                pairs,
                request.rtol,
                request.n_jobs,
                keep_curves=keep_curves,
                effort=self.effort,
            )
        tasks = (pairs.take(task).compact() for task in even_blocks(len(pairs), self.solver.batch))
        parts = []
        with progress("distances", len(pairs)) as advance:
            for part in share_out(Measure._numbers, self, tasks, request.n_jobs):
                parts.append(part)
                advance(len(part[0]))
        length, error, status, gradient = map(np.concatenate, zip(*parts, strict=True))
        curves = JoinedCurves(pairs.points.shape[1], _CurvesAtHome(self, pairs))
        return Solution(length, error, status, gradient, curves)

    def tile(self, ends: tuple[Floats, Floats | None]) -> tuple[Floats, Ints]:
        """One tile of a matrix, and the count of each status. A diagonal one has rows alone."""
        rows, columns = ends
        other = rows if columns is None else columns
        if is_direct(self.solver) and not self.effort.is_late:
            values, pairs = self.solver.matrix(rows, other)
        else:
            values = np.zeros((len(rows), len(other)))
            i, j = np.indices(values.shape, np.int64).reshape(2, -1)
            pairs = Pairs(np.concatenate([rows, other]), i, j + len(rows))
        if columns is None:
            pairs = pairs.take(pairs.first < pairs.second - len(rows))
        solved = solve_all(
            self.solver, pairs, self.request.rtol, n_jobs=1, whole=True, effort=self.effort
        )
        values[pairs.first, pairs.second - len(rows)] = solved.length
        if columns is None:
            values = np.triu(values, 1)
            values += values.T
        return values, self.checked(pairs, solved.status)

    def lengths(self, pairs: Pairs) -> tuple[Floats, Ints]:
        """On this thread: lengths, infinite where no path leads, and the count of each status."""
        solved = solve_all(self.solver, pairs, self.request.rtol, n_jobs=1, effort=self.effort)
        lengths, status = solved.length, solved.status
        if (parted := status == Status.NO_PATH).any():
            lengths, status = np.where(parted, np.inf, lengths), np.where(parted, Status.OK, status)
        return lengths, self.checked(pairs, status)

    def checked(self, pairs: Pairs, status: Ints) -> Ints:
        """Raise for a failed pair unless NaN was asked for. Returns the statuses to warn of."""
        return self.request.checked_statuses(
            self.geometry.space, pairs, status, self.effort.is_late
        )

    def _numbers(self, pairs: Pairs) -> list[np.ndarray]:
        solved = solve_all(
            self.solver, pairs, self.request.rtol, n_jobs=1, whole=True, effort=self.effort
        )
        return [getattr(solved, name) for name in Solution.NUMBERS]


@dataclass(frozen=True)
class _CurvesAtHome(Sequence[Curves]):
    """The paths of pairs that a cluster solved. They are solved again here, when asked for."""

    measure: Measure
    pairs: Pairs

    @cached_property
    def _curves(self) -> Curves:
        solver, request = self.measure.solver, self.measure.request
        return solve_all(
            solver,
            self.pairs,
            request.rtol,
            request.n_jobs,
            keep_curves=True,
            effort=self.measure.effort.untimed,
        ).curves

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: Any) -> Any:
        return [self._curves][index]


def _taken_up(keys: dict[str, Any], backend: str, request: Request, effort: Effort) -> Measure:
    return Measure(_rebuilt(Definition(keys), backend), request, effort)


@lru_cache(maxsize=4)
def _rebuilt(definition: Definition, backend: str) -> Geometry:
    """The geometry on a worker. It is cached, with its kernels and roadmaps, between calls."""
    return Geometry.of(definition, backend)

"""Solve any number of pairs, in tasks of a fixed size so that threads do not change the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.progress import progress
from symmfd._base.threads import blocks, even_blocks, in_threads
from symmfd._geodesics.solution import (
    FULL_EFFORT,
    Curves,
    Effort,
    Pairs,
    Solution,
    Solver,
    is_direct,
)

# A task finishes its current round after the deadline, so timed calls use small tasks.
_TIMED_BATCH = 128


@dataclass(frozen=True)
class JoinedCurves:
    dim: int
    parts: Sequence[Curves]

    def at(self, t: Floats) -> Floats:
        return np.concatenate(
            [np.empty((0, len(t), self.dim)), *(part.at(t) for part in self.parts)]
        )


def solve_all(
    solver: Solver,
    pairs: Pairs,
    rtol: float,
    n_jobs: int | None,
    *,
    whole: bool = False,
    keep_curves: bool = False,
    previous: Curves | None = None,
    effort: Effort = FULL_EFFORT,
) -> Solution:
    """Solve all the pairs, on `n_jobs` threads.

    With `whole`, they form a single task. Curves take much memory, so they are dropped unless
    `keep_curves` is set. A task that would start after the deadline fails at once.
    """
    count, dim = len(pairs), pairs.points.shape[1]
    is_timed = effort.deadline < np.inf and not is_direct(solver)
    size = min(solver.batch, _TIMED_BATCH) if is_timed else solver.batch
    tasks = blocks(count, max(1, count)) if whole else even_blocks(count, size)
    earlier = previous.parts if isinstance(previous, JoinedCurves) else [None] * len(tasks)
    kept: list[Curves] = []
    numbers = np.empty(count), np.empty(count), np.empty(count, np.int64), np.empty((count, 2, dim))

    def work(index: int) -> Solution:
        own = pairs.take(tasks[index]).compact()
        if effort.is_late:
            return Solution.failed(own)
        return solver.solve(own, rtol, earlier[index], effort)

    with progress("distances", count) as advance:
        for task, part in zip(tasks, in_threads(work, range(len(tasks)), n_jobs), strict=True):
            for name, values in zip(Solution.NUMBERS, numbers, strict=True):
                values[task] = getattr(part, name)
            if keep_curves:
                kept.append(part.curves)
            advance(len(part.length))
    return Solution(*numbers, JoinedCurves(dim, kept))

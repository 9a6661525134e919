"""Add to each length's error that of the quadrature rule in a Fisher metric."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.threads import blocks
from symmfd._compile.program import Program
from symmfd._definition.facts import Piece
from symmfd._geodesics.solution import FULL_EFFORT, Curves, Effort, Pairs, Solution, Solver, Status
from symmfd._geometry.space import Space

_TIMES = np.linspace(0, 1, 7)
# Rules that differ by more than this may both be far off.
_USELESS = 1e-2
_NODES_AT_ONCE = 1 << 15


def with_quadrature_error(solver: Solver, space: Space) -> Solver:
    return solver if space.program.outline.integrand is None else _Counting(solver, space)


@lru_cache(maxsize=16)
def _integrand(program: Program) -> Space:
    assert program.outline.integrand is not None
    return Space(program.on_piece(Piece([], program.outline.integrand["keys"])))


class _Counting:
    """Along each path the metric is integrated again, by a finer rule that reaches further."""

    def __init__(self, solver: Solver, space: Space) -> None:
        self._solver, self._space, self.batch = solver, space, solver.batch
        facts = space.program.outline.integrand or {}
        self._nodes, self._weights = np.array(facts["nodes"]), np.array(facts["weights"])

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        solved = self._solver.solve(pairs, rtol, previous, effort)
        rows, share = np.flatnonzero(solved.length > 0), np.zeros(len(pairs))
        points = solved.curves.at(_TIMES)[rows] if len(rows) else pairs.a[:0, None]
        for part in blocks(len(rows), max(1, _NODES_AT_ONCE // len(self._nodes) // len(_TIMES))):
            share[rows[part]] = self._relative_error(points[part])
        error = solved.error + share * solved.length
        is_rough = (
            (solved.status == Status.OK) & (error > rtol * solved.length) & (share > rtol / 10)
        )
        return replace(
            solved, error=error, status=np.where(is_rough, Status.IMPRECISE, solved.status)
        )

    def _relative_error(self, paths: Floats) -> Floats:
        """The largest relative error of q on each path, plus any mass that the rule misses."""
        dim, count = paths.shape[2], len(self._nodes)
        points, velocities = paths.reshape(-1, dim), np.gradient(paths, axis=1).reshape(-1, dim)
        at = np.column_stack([points.repeat(count, axis=0), np.tile(self._nodes, len(points))])
        values = _integrand(self._space.program).embed(at).reshape(len(points), count, 1 + dim)
        with np.errstate(all="ignore"):
            mass = np.nan_to_num(self._weights * np.exp(values[..., 0]))
            scores = np.einsum("nki,ni->nk", values[..., 1:], velocities)
            finer = np.where(mass > 0, mass * scores**2, 0).sum(axis=1)
            gap = np.abs(self._space.speed(points, velocities) ** 2 - finer) / (finer + 1e-300)
            gap += np.abs(mass.sum(axis=1) - 1)
        return np.where(gap < _USELESS, gap, np.inf).reshape(len(paths), -1).max(axis=1)

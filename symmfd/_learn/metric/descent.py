"""Minimise over matrices, never leaving the set of allowed ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._learn.lbfgs import LBFGS

Objective = Callable[[Floats], tuple[float, Floats]]
"""Value and gradient. A value that is not finite rejects the matrix."""

_SUFFICIENT_DECREASE = 1e-4
_FIRST_STEP = 0.1
# The longest step, relative to the matrix. Warm starts hold only through moderate steps.
_LONGEST_STEP = 0.5
_CALM_STEPS = 3


@dataclass(frozen=True)
class Region:
    """Where to search. The size of a step S is |S @ inverse_root|; `root` is its inverse."""

    root: Floats
    inverse_root: Floats
    restore: Callable[[Floats], Floats | None]
    """An allowed matrix near the one given, or None."""
    least_reach: float = 0.0
    """Steps are shares of the matrix's size, or of this if it is larger."""

    def size(self, step: Floats) -> float:
        return float(np.linalg.norm(step @ self.inverse_root))


@dataclass(frozen=True)
class Iterate:
    """A matrix, with the objective there."""

    matrix: Floats
    value: float
    gradient: Floats


@dataclass(frozen=True)
class Descent:
    """Where a descent ended, and whether it had stopped making progress by then."""

    matrix: Floats
    value: float
    n_steps: int
    settled: bool


def descend(
    objective: Objective,
    start: Floats,
    region: Region,
    max_steps: int,
    tolerance: float,
    advance: Callable[[int], None],
) -> Descent:
    """Descend from an allowed matrix until a few steps in a row each gain under `tolerance`."""
    here = Iterate(start, *objective(start))
    lbfgs, calm = LBFGS(_InRegion(objective, region)), 0
    for n_steps in range(1, max_steps + 1):
        there = lbfgs.step(here)
        advance(1)
        if there is None:
            return Descent(here.matrix, here.value, n_steps, settled=True)
        calm = calm + 1 if here.value - there.value < tolerance else 0
        here = there
        if calm == _CALM_STEPS:
            return Descent(here.matrix, here.value, n_steps, settled=True)
    return Descent(here.matrix, here.value, max_steps, settled=False)


class _InRegion:
    memory, halvings = 12, 12

    def __init__(self, objective: Objective, region: Region) -> None:
        self._objective, self._region = objective, region

    def precondition(self, gradient: Floats) -> Floats:
        return gradient @ self._region.root.T @ self._region.root

    def first_trial(self, here: Iterate, direction: Floats, is_scaled: bool) -> Floats | None:
        size = self._region.size(direction)
        reach = max(self._region.size(here.matrix), self._region.least_reach)
        if not (0 < size < np.inf and reach > 0):
            return None
        wanted = min(size, _LONGEST_STEP * reach) if is_scaled else _FIRST_STEP * reach
        return direction * (wanted / size)

    def attempt(self, here: Iterate, step: Floats) -> tuple[Iterate, Floats] | None:
        matrix = self._region.restore(here.matrix + step)
        if matrix is None or (slope := np.vdot(here.gradient, matrix - here.matrix)) >= 0:
            return None
        value, gradient = self._objective(matrix)
        if np.isfinite(value) and value < here.value + _SUFFICIENT_DECREASE * slope:
            return Iterate(matrix, value, gradient), matrix - here.matrix
        return None

"""Minimise over matrices by L-BFGS, never leaving the set of allowed ones.

SciPy's L-BFGS-B knows only bounds on single entries, and gives up on an infinite value. Here the
allowed matrices are those that keep every point in a domain of any shape, and the objective
cannot even be evaluated at the others.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
"""Value and gradient. A value that is not finite rejects the matrix."""

_MEMORY = 12
_HALVINGS = 12
_SUFFICIENT_DECREASE = 1e-4
_FIRST_STEP = 0.1
# Relative to the matrix. A warm-started path follows its ends only through moderate steps.
_LONGEST_STEP = 0.5
_CALM_STEPS = 3


@dataclass(frozen=True)
class Region:
    """Where to search. The size of a step S is |S @ inverse_root|; `root` is its inverse."""

    root: Floats
    inverse_root: Floats
    restore: Callable[[Floats], Floats | None]
    """An allowed matrix near the one given, or None."""

    def size(self, step: Floats) -> float:
        return float(np.linalg.norm(step @ self.inverse_root))

    def steepest(self, gradient: Floats) -> Floats:
        return gradient @ self.root.T @ self.root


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
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    calm = 0
    for n_steps in range(1, max_steps + 1):
        there = _line_search(objective, here, _direction(here, history, region), region)
        if there is None and history:
            # At a kink or against the domain's edge, only the gradient is sure to lead down.
            history.clear()
            there = _line_search(objective, here, _direction(here, history, region), region)
        advance(1)
        if there is None:
            return Descent(here.matrix, here.value, n_steps, settled=True)
        step, change = there.matrix - here.matrix, there.gradient - here.gradient
        if np.vdot(step, change) > 1e-8 * abs(np.vdot(step, here.gradient)):
            history.append((step, change))
        calm = calm + 1 if here.value - there.value < tolerance else 0
        here = there
        if calm == _CALM_STEPS:
            return Descent(here.matrix, here.value, n_steps, settled=True)
    return Descent(here.matrix, here.value, max_steps, settled=False)


def _direction(here: Iterate, history: deque[tuple[Floats, Floats]], region: Region) -> Floats:
    direction = -(newton_step(here.gradient, history, region))
    size, reach = region.size(direction), region.size(here.matrix)
    if not 0 < size < np.inf:
        return np.zeros_like(direction)
    wanted = min(size, _LONGEST_STEP * reach) if history else _FIRST_STEP * reach
    return direction * (wanted / size)


def newton_step(gradient: Floats, history: deque[tuple[Floats, Floats]], region: Region) -> Floats:
    """Apply the inverse Hessian that the past steps imply: Nocedal's two-loop recursion."""
    result = gradient.copy()
    shares = []
    for step, change in reversed(history):
        shares.append(np.vdot(step, result) / np.vdot(step, change))
        result -= shares[-1] * change
    result = region.steepest(result)
    if history:
        step, change = history[-1]
        result *= np.vdot(step, change) / np.vdot(change, region.steepest(change))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        result += (share - np.vdot(change, result) / np.vdot(step, change)) * step
    return result


def _line_search(
    objective: Objective, here: Iterate, direction: Floats, region: Region
) -> Iterate | None:
    if not direction.any():
        return None
    for halvings in range(_HALVINGS):
        matrix = region.restore(here.matrix + direction / 2**halvings)
        if matrix is None or (slope := np.vdot(here.gradient, matrix - here.matrix)) >= 0:
            continue
        value, gradient = objective(matrix)
        if np.isfinite(value) and value < here.value + _SUFFICIENT_DECREASE * slope:
            return Iterate(matrix, value, gradient)
    return None

"""L-BFGS with a backtracking line search, for problems that say what a step may be.

SciPy's L-BFGS-B knows only bounds on single entries, and gives up on an infinite value. Here
points must stay in a domain of any shape, outside which the objective cannot even be evaluated.
"""

from collections import deque
from typing import Generic, Protocol, TypeVar

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.two_loop import two_loop


class HasGradient(Protocol):
    @property
    def gradient(self) -> Floats: ...


State = TypeVar("State", bound=HasGradient)


class Problem(Protocol[State]):
    #: How many past steps to remember, and how often to halve a step that fails.
    memory: int
    halvings: int

    def precondition(self, gradient: Floats) -> Floats:
        """The gradient times the first guess at the inverse Hessian."""

    def first_trial(self, here: State, direction: Floats, is_scaled: bool) -> Floats | None:
        """The longest step to try. Unless `is_scaled`, the direction's length means nothing."""

    def attempt(self, here: State, step: Floats) -> tuple[State, Floats] | None:
        """Where a step leads and the step that this amounts to, if it is a good enough one."""


class LBFGS(Generic[State]):
    def __init__(self, problem: Problem[State]) -> None:
        self._problem = problem
        self._history: deque[tuple[Floats, Floats, float]] = deque(maxlen=problem.memory)

    def step(self, here: State) -> State | None:
        """The next iterate, or None where no step leads down."""
        found = self._line_search(here)
        if found is None and self._history:
            # At a kink or against a boundary, only the gradient is sure to lead down.
            self._history.clear()
            found = self._line_search(here)
        if found is None:
            return None
        there, step = found
        change = there.gradient - here.gradient
        if (curvature := float(np.vdot(step, change))) > 1e-8 * abs(np.vdot(step, here.gradient)):
            self._history.append((step, change, curvature))
        return there

    def _line_search(self, here: State) -> tuple[State, Floats] | None:
        problem = self._problem
        direction = -two_loop(here.gradient, self._history, self._first_guess, np.vdot)
        step = problem.first_trial(here, direction, bool(self._history))
        if step is None:
            return None
        trials = (problem.attempt(here, step / 2**k) for k in range(problem.halvings))
        return next((found for found in trials if found is not None), None)

    def _first_guess(self, gradient: Floats) -> Floats:
        """The problem's preconditioner, scaled to the curvature along the last step."""
        result = self._problem.precondition(gradient)
        if self._history:
            _, change, curvature = self._history[-1]
            result *= curvature / np.vdot(change, self._problem.precondition(change))
        return result

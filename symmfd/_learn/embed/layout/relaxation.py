"""Minimise the stress by L-BFGS, in orthonormal frames of the metric.

In coordinates the problem can be as badly scaled as the chart: on the hyperboloid a unit step
outwards changes a coordinate by the coordinate's own size. In frames, with each point weighted by
its number of pairs, the first step is SMACOF's and the later ones improve on it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._learn.embed.layout.budget import budget_of
from symmfd._learn.embed.layout.chart import Frames, frames_at, stepped
from symmfd._learn.embed.layout.stress import Fit, Stress
from symmfd._learn.lbfgs import LBFGS
from symmfd._manifold.manifold import Manifold, internals

# No point moves by more than this share of the layout's diameter. A long trial step is slow to
# solve.
_LONGEST_MOVE = 0.25
_LONGEST_CHANGE_OF_PARAMETERS = 0.5
_CALM_STEPS = 3
_STEPS_BETWEEN_SEARCHES = 20


@dataclass(frozen=True)
class Relaxed:
    fit: Fit
    n_steps: int


def relax(
    manifold: Manifold,
    stress: Stress,
    start: Floats,
    max_steps: int,
    tolerance: float,
    advance: Callable[[int], None] = lambda steps: None,
) -> Relaxed:
    """Descend until a few steps in a row each lower the residual by under `tolerance` of it."""
    stress.search_afresh()
    first = stress(start, np.zeros(len(stress.parameters or ())))
    problem = _Layout(manifold, stress, first.points)
    lbfgs, here = LBFGS(problem), problem.arrive(first)
    calm, exact = 0, budget_of(manifold).exact
    for n_steps in range(1, max_steps + 1):
        there = lbfgs.step(here) if here.fit.stress > exact else None
        advance(1)
        if there is not None:
            calm = calm + 1 if there.fit.residual > (1 - tolerance) * here.fit.residual else 0
            here = there
        is_done = there is None or calm == _CALM_STEPS
        if (is_done or n_steps % _STEPS_BETWEEN_SEARCHES == 0) and stress.search_afresh():
            # A path that follows its ends stays a geodesic, but need not stay the shortest.
            followed, here = here.fit, problem.arrive(stress(here.fit.points, here.fit.u))
            if abs(here.fit.stress - followed.stress) > 1e-3 * followed.stress + 1e-6:
                is_done, calm = False, 0
        if is_done:
            return Relaxed(here.fit, n_steps)
    return Relaxed(
        stress(here.fit.points, here.fit.u) if stress.search_afresh() else here.fit, max_steps
    )


@dataclass(frozen=True)
class _Iterate:
    fit: Fit
    gradient: Floats
    """In the frames, weighted and flattened, and then in the parameters."""


class _Layout:
    """The stress as a problem for L-BFGS. It keeps the frames at the latest points."""

    memory, halvings = 8, 8

    def __init__(self, manifold: Manifold, stress: Stress, start: Floats) -> None:
        self._manifold, self._stress = manifold, stress
        self._weights = 1 / np.sqrt(stress.degrees)[:, None]
        self._is_scale_free = internals(manifold).is_scale_free
        self._frames: Frames = frames_at(manifold, start)
        self._steps_in_frames = 0
        # A unit of u changes every length by about itself.
        self._u_weight = 1 / np.sqrt(stress.total)

    def arrive(self, fit: Fit) -> _Iterate:
        self._manifold = fit.manifold or self._manifold
        # A frame costs dim³, which in many dimensions is more than the point's share of the stress.
        is_stale = self._frames.vary or len(fit.u)
        if is_stale and 4 * self._steps_in_frames >= self._manifold.dim:
            self._frames, self._steps_in_frames = frames_at(self._manifold, fit.points), 0
        slope = self._weights * self._frames.apply(fit.gradient)
        if internals(self._manifold).domain.boundaries:
            # Project the gradient of each point on a boundary onto the directions that it can move
            # in.
            allowed = -2 * self._move(fit, -slope * fit.scale**2 / 2)[1] / fit.scale**2
            leads_down = np.einsum("ij,ij->i", allowed, slope) > 0
            slope = np.where(leads_down[:, None], allowed, 0.0)
        return _Iterate(fit, np.append(slope, fit.u_gradient * self._u_weight / fit.scale))

    def precondition(self, gradient: Floats) -> Floats:
        return gradient

    def first_trial(self, here: _Iterate, direction: Floats, is_scaled: bool) -> Floats | None:
        step = direction if is_scaled else direction * here.fit.scale**2 / 2
        if not (np.isfinite(step).all() and np.vdot(step, here.gradient) < 0):
            return None
        if self._is_scale_free and not len(here.fit.u):
            return step
        moves, change = self._parts(here.fit, step)
        lengths = self._weights * np.linalg.norm(moves, axis=1, keepdims=True)
        moves = moves / np.maximum(1, lengths / (_LONGEST_MOVE * here.fit.scale))
        excess = np.abs(change).max(initial=0) / _LONGEST_CHANGE_OF_PARAMETERS
        return np.append(moves, step[moves.size :]) / max(1, excess)

    def attempt(self, here: _Iterate, step: Floats) -> tuple[_Iterate, Floats] | None:
        moves, change = self._parts(here.fit, step)
        (points, taken), u = self._move(here.fit, moves), here.fit.u + change
        if self._stress.parameters is not None:
            if (manifold := self._stress.parameters.at(u)) is None:
                return None
            points = internals(manifold).domain.project(points)
        there = self._stress(points, u)
        if not (there.residual < here.fit.residual and there.n_unsolved <= here.fit.n_unsolved):
            return None
        self._steps_in_frames += 1
        return self.arrive(there), np.append(taken, step[taken.size :])

    def _parts(self, fit: Fit, step: Floats) -> tuple[Floats, Floats]:
        """A step's part for the points, and the change in u that the rest of it stands for."""
        moves, rest = np.split(step, [fit.points.size])
        return moves.reshape(fit.points.shape), rest * self._u_weight / fit.scale

    def _move(self, fit: Fit, step: Floats) -> tuple[Floats, Floats]:
        """Return where a step leads within the domain, and the step that this amounts to."""
        moves = self._frames.apply(self._weights * step)
        points, held = stepped(self._manifold, fit.points, moves)
        if len(held):
            step = step.copy()
            shortened = self._frames.undo(points[held] - fit.points[held], held)
            step[held] = shortened / self._weights[held]
        return points, step

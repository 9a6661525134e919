"""Move all the points downhill on the stress, by L-BFGS in frames that the metric makes square.

In coordinates the problem can be as badly scaled as the chart: on the hyperboloid a unit step
outwards changes a coordinate by the coordinate's own size. In frames, with each point weighted by
its number of pairs, the first step is SMACOF's and the later ones improve on it.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._learn.descent import Region, newton_step
from symmfd._learn.layout.budget import budget_of
from symmfd._learn.layout.chart import Frames, frames_at, stepped
from symmfd._learn.layout.stress import Fit, Stress
from symmfd._manifold.manifold import Manifold

_MEMORY = 8
_HALVINGS = 8
# Of the layout's diameter, for any one point. A wild trial step can take the solver very long.
_LONGEST_MOVE = 0.25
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
    here = stress(start)
    walker = _Walker(manifold, stress, here)
    calm, exact = 0, budget_of(manifold).exact
    for n_steps in range(1, max_steps + 1):
        there = walker.step() if here.stress > exact else None
        advance(1)
        if there is not None:
            calm = calm + 1 if there.residual > (1 - tolerance) * here.residual else 0
            here = there
        is_done = there is None or calm == _CALM_STEPS
        if (is_done or n_steps % _STEPS_BETWEEN_SEARCHES == 0) and stress.search_afresh():
            # A path that follows its ends stays a geodesic, but need not stay the shortest.
            followed, here = here, stress(here.points)
            walker.arrive(here)
            if abs(here.stress - followed.stress) > 1e-3 * followed.stress + 1e-6:
                is_done, calm = False, 0
        if is_done:
            return Relaxed(here, n_steps)
    if stress.search_afresh():
        here = stress(here.points)
    return Relaxed(here, max_steps)


class _Walker:
    """The state of the descent: where it is, the frames there, and its memory of past steps."""

    def __init__(self, manifold: Manifold, stress: Stress, start: Fit) -> None:
        self._manifold, self._stress = manifold, stress
        self._weights = 1 / np.sqrt(stress.degrees)[:, None]
        self._history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        self._region = Region(np.eye(manifold.dim), np.eye(manifold.dim), np.asarray)
        self._is_flat = manifold._flat_factor is not None
        self._frames: Frames = frames_at(manifold, start.points)
        self._steps_in_frames = 0
        self.arrive(start)

    def arrive(self, fit: Fit) -> None:
        # A frame costs dim³, which in many dimensions is more than the point's share of the stress.
        if not self._is_flat and 4 * self._steps_in_frames >= self._manifold.dim:
            self._frames, self._steps_in_frames = frames_at(self._manifold, fit.points), 0
        self._here = fit
        self._slope = self._weights * self._frames.apply(fit.gradient)
        if not self._is_flat:
            self._respect_edges()

    def step(self) -> Fit | None:
        """Take one step, or return None where no step leads down."""
        found = None
        if self._history:
            found = self._line_search(-newton_step(self._slope, self._history, self._region))
        if found is None:
            self._history.clear()
            found = self._line_search(self._majorizing_step())
        if found is None:
            return None
        there, step = found
        before = self._slope
        self._steps_in_frames += 1
        self.arrive(there)
        change = self._slope - before
        if np.vdot(step, change) > 1e-8 * abs(np.vdot(step, before)):
            self._history.append((step, change))
        return there

    def _majorizing_step(self) -> Floats:
        return -self._slope * self._here.scale**2 / 2

    def _respect_edges(self) -> None:
        """Keep, of the slope at a point that an edge holds back, the part that it can follow."""
        _, taken = self._move(self._majorizing_step())
        allowed = -2 * taken / self._here.scale**2
        leads_down = np.einsum("ij,ij->i", allowed, self._slope) > 0
        self._slope = np.where(leads_down[:, None], allowed, 0.0)

    def _move(self, step: Floats) -> tuple[Floats, Floats]:
        """Return where a step leads within the domain, and the step that this amounts to."""
        origin = self._here.points
        moves = self._frames.apply(self._weights * step)
        if self._is_flat:
            return origin + moves, step
        points, held = stepped(self._manifold, origin, moves)
        if len(held):
            step = step.copy()
            shortened = self._frames.undo(points[held] - origin[held], held)
            step[held] = shortened / self._weights[held]
        return points, step

    def _shortened(self, direction: Floats) -> Floats:
        lengths = self._weights * np.linalg.norm(direction, axis=1, keepdims=True)
        return direction / np.maximum(1, lengths / (_LONGEST_MOVE * self._here.scale))

    def _line_search(self, direction: Floats) -> tuple[Fit, Floats] | None:
        if not (np.isfinite(direction).all() and np.vdot(direction, self._slope) < 0):
            return None
        if not self._is_flat:
            direction = self._shortened(direction)
        for halvings in range(_HALVINGS):
            points, step = self._move(direction / 2**halvings)
            there = self._stress(points)
            if there.residual < self._here.residual and there.n_unsolved <= self._here.n_unsolved:
                return there, step
        return None

"""Minimise the energy of polylines by L-BFGS, which needs no second derivative of the metric.

Through the layers of a network, a gradient of the energy costs four passes, and a Hessian about as
many for each dimension. The unknowns are a polyline's steps, each measured at its midpoint.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import checkpoint
from symmfd._base.two_loop import History, two_loop
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_MOST_ITERATIONS = 60
_MEMORY = 6
# The share of the gain promised by the slope that a move must make.
_ARMIJO = 1e-3
# No point is moved by more than this share of the polyline's length at once.
_LONGEST_MOVE = 0.25


@dataclass(frozen=True)
class Polylines:
    """Polylines with the same number of steps, each of which takes equal time."""

    origins: Floats
    #: Of shape (polylines, steps, dim).
    steps: Floats

    @classmethod
    def along(cls, paths: Paths, count: int) -> Polylines:
        offsets = replace(paths, origins=0 * paths.origins).at(np.linspace(0, 1, count + 1))
        return cls(paths.origins, np.diff(offsets, axis=1))

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, which: Ints | Mask) -> Polylines:
        return Polylines(self.origins[which], self.steps[which])

    @property
    def middles(self) -> Floats:
        count = self.steps.shape[1]
        return np.asarray(self.origins[:, None] + (np.tri(count) - np.eye(count) / 2) @ self.steps)

    def as_paths(self, whole_steps: Floats) -> Paths:
        """Ending exactly this far from their origins, whatever rounding has done."""
        offsets = np.concatenate([0 * self.steps[:, :1], self.steps.cumsum(axis=1)], axis=1)
        offsets[:, -1] = whole_steps
        return replace(Paths.polylines(offsets), origins=np.ascontiguousarray(self.origins))


@dataclass(frozen=True)
class Stiffness:
    """The Hessian of the energy if the metric stayed as it is at each step's middle."""

    inverses: Floats
    #: The inverse of their sum, and the mean of the metrics.
    in_series: Floats
    mean: Floats

    @classmethod
    def of(cls, space: Space, lines: Polylines) -> Stiffness:
        count, dim = lines.steps.shape[1:]
        metrics = space.metric(lines.middles.reshape(-1, dim)).reshape(-1, count, dim, dim)
        metrics[~np.isfinite(metrics).all(axis=(2, 3))] = np.eye(dim)
        # Blended with the polyline's mean, as a step may move to where the metric is far larger.
        mean = metrics.mean(axis=1)
        metrics = metrics + 0.1 * mean[:, None]
        diagonal = np.einsum("...ii->...i", metrics)
        diagonal += 1e-9 * np.abs(diagonal) + 1e-290
        inverses = np.linalg.inv(metrics)
        return cls(inverses, np.linalg.inv(inverses.sum(axis=1)), mean)

    def take(self, which: Ints | Mask) -> Stiffness:
        return Stiffness(self.inverses[which], self.in_series[which], self.mean[which])

    def solve(self, gradient: Floats) -> Floats:
        """The Newton move of the steps that keeps their sum."""
        count, dim = gradient.shape[1:]
        columns = self.inverses.reshape(-1, count * dim, dim)
        tension = gradient.reshape(-1, 1, count * dim) @ columns @ self.in_series
        return np.asarray(np.einsum("pnij,pnj->pni", self.inverses, gradient - tension)) / 2

    def gaps(self, changes: Floats) -> Floats:
        """How far these changes of the steps move a point at most."""
        moves = np.tri(changes.shape[1]) @ changes
        squares = np.einsum("pni,pni->pn", moves @ self.mean, moves)
        return np.sqrt(np.abs(squares).max(axis=1))


@dataclass(frozen=True)
class Progress:
    """The polylines that are still moving, and their numbers among all."""

    rows: Ints
    #: The steps that the next move of each aims at.
    aims: Floats
    stiffness: Stiffness
    lengths: Floats
    #: The share of its length that the next move of each promises to save.
    gains: Floats


def relaxed(
    space: Space,
    lines: Polylines,
    stiffness: Stiffness,
    tolerance: float,
    is_needless: Callable[[Progress], Mask] = lambda now: now.rows < 0,
) -> tuple[Polylines, Floats]:
    """Minimise each polyline's energy to the relative `tolerance`. Also returns the lengths.

    A polyline that `is_needless` stops gets an infinite length. One that never converges is
    returned as it was left.
    """
    origins, result, lengths = lines.origins, lines.steps.copy(), np.empty(len(lines))
    rows, count = np.arange(len(lines)), lines.steps.shape[1]
    energy, gradient = _energy(space, lines)
    history: History = []
    share = np.ones(len(lines))
    for left in reversed(range(_MOST_ITERATIONS)):
        checkpoint()
        move = two_loop(gradient, history, stiffness.solve, dots)
        gain = dots(move, gradient).ravel()
        is_at_rest = np.abs(gain) <= 2 * tolerance * energy
        done = is_at_rest | ~np.isfinite(gain) | (left == 0)
        lengths[rows[done]] = np.sqrt(count * energy[done])
        now = Progress(
            rows, lines.steps - move, stiffness, np.sqrt(count * energy), gain / energy / 4
        )
        stopped = is_needless(now)
        lengths[rows[stopped]], done = np.inf, done | stopped
        result[rows[done]] = lines.steps[done] - is_at_rest[done, None, None] * move[done]
        if done.all():
            break
        if done.any():
            rows, energy, gain, share = rows[~done], energy[~done], gain[~done], share[~done]
            gradient, move = gradient[~done], move[~done]
            history = [(s[~done], y[~done], product[~done]) for s, y, product in history]
            lines, stiffness = lines.take(~done), stiffness.take(~done)

        share = np.minimum(share, _LONGEST_MOVE * np.sqrt(count * energy) / stiffness.gaps(move))
        change = -share[:, None, None] * move
        new_energy, new_gradient = _energy(space, replace(lines, steps=lines.steps + change))
        accepted = new_energy <= energy - _ARMIJO * share * gain
        turn = np.nan_to_num(new_gradient - gradient, posinf=0, neginf=0)
        # A move that failed has still measured the curvature along itself.
        curvature = dots(change, turn)
        curvature[~(curvature.ravel() > 0.01 * share**2 * gain)] = np.inf
        history = [*history[1 - _MEMORY :], (change, turn, curvature)]
        lines = replace(lines, steps=lines.steps + accepted[:, None, None] * change)
        energy = np.where(accepted, new_energy, energy)
        gradient = np.where(accepted[:, None, None], new_gradient, gradient)
        share = np.where(accepted, np.minimum(3 * share, 1), share / 2)
    return Polylines(origins, result), lengths


def _energy(space: Space, lines: Polylines) -> tuple[Floats, Floats]:
    """The sum of the squares of the steps' lengths, and its gradient in the steps."""
    count, dim = lines.steps.shape[1:]
    kernel = space.program.kernel("slopes")
    found = kernel(lines.middles.reshape(-1, dim), lines.steps.reshape(-1, dim))
    found = found.reshape(len(lines), count, -1)
    squares, pulls, momenta = found[..., 0], found[..., 1 : 1 + dim], found[..., 1 + dim :]
    energy = np.where(squares >= 0, squares, np.nan).sum(axis=1)
    return energy, momenta + (np.tri(count) - np.eye(count) / 2).T @ pulls


def dots(first: Floats, second: Floats) -> Floats:
    """The inner product for each polyline, in the shape (polylines, 1, 1)."""
    return np.asarray(np.einsum("pnd,pnd->p", first, second))[:, None, None]

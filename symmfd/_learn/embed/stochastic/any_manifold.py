"""Points on any manifold, with a scale to learn and perhaps parameters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.distances import Distances
from symmfd._learn.embed.layout.budget import has_quick_distances, tracker_for
from symmfd._learn.embed.layout.chart import frames_at, stepped
from symmfd._learn.embed.layout.starts import lengths_between
from symmfd._learn.embed.stochastic.adam import MOMENTUM, Adam, Measured, RootMeanSquare
from symmfd._learn.parameters import Parameters
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.tracking import Tracker

# Frames and parameters are updated once in this many steps, since each costs as much as a step.
_STEPS_IN_A_ROUND = 3
_STEPS_BETWEEN_SEARCHES = 21
# Where a frame's axes differ by this factor, its point has few digits left to move with.
_WORST_FRAME = 1e6


class AnyManifold:
    """A length on the manifold is `scale` times one of the descent's, within `scales`."""

    def __init__(
        self,
        manifold: Manifold,
        points: Floats,
        scale: float,
        scales: tuple[float, float],
        names: list[str],
        distances: Distances,
    ) -> None:
        self.manifold, self.points, self.scale = manifold, points, scale
        self.is_quick = has_quick_distances(manifold)
        self.parameters = Parameters(manifold, names, points) if names else None
        self._scales, self._distances, self._n_steps = scales, distances, 0
        self._u = np.zeros(len(self.parameters or ()))
        self._gradient, self._momentum = np.zeros_like(points), np.zeros_like(points)
        self._in_scale, self._in_u = 0.0, np.zeros_like(self._u)
        self._size, self._scale_adam, self._u_adam = RootMeanSquare(MOMENTUM), Adam(), Adam()
        self._frames = frames_at(manifold, points)
        self._followed: tuple[Ints, Tracker] | None = None

    def across(self, sources: Ints, part: slice) -> Measured:
        own = self.points[part]
        first, second = np.tile(own, (len(sources), 1)), self.points[sources].repeat(len(own), 0)
        lengths, backward = self._measure(self._tracker(), first, second)

        def pull(slopes: np.ndarray) -> None:
            forces = backward(slopes.ravel())[0]
            self._gradient[part] += forces.reshape(len(sources), *own.shape).sum(axis=0)

        return Measured(lengths.reshape(len(sources), -1), pull)

    def between(self, first: Ints, second: Ints) -> Measured:
        # A path that follows its ends stays a geodesic, but need not stay the shortest.
        is_due = self._n_steps % _STEPS_BETWEEN_SEARCHES == 0
        if is_due or self._followed is None or self._followed[0] is not first:
            self._followed = first, self._tracker()
        lengths, backward = self._measure(
            self._followed[1], self.points[first], self.points[second]
        )

        def pull(slopes: np.ndarray) -> None:
            for ends, forces in zip((first, second), backward(slopes), strict=True):
                for axis, column in enumerate(forces.T):
                    self._gradient[:, axis] += np.bincount(ends, column, len(self.points))

        return Measured(lengths, pull)

    def lengths(self, sources: Ints) -> np.ndarray:
        found = lengths_between(
            self.manifold, self.points[sources], self.points, self._distances.n_jobs
        )
        return found / self.scale

    def step(self, length: float, growth: float) -> None:
        gradient = self._frames.apply(self._gradient) * self.scale
        self._momentum = MOMENTUM * self._momentum + (1 - MOMENTUM) * gradient
        rates = -length * self.scale / self._size(np.einsum("ij,ij->i", gradient, gradient))
        moves = self._frames.apply(self._momentum * rates[:, None])
        self.points = stepped(self.manifold, self.points, moves)[0]
        if self._frames.vary:
            axes = np.linalg.norm(self._frames.bases, axis=1)
            growth *= np.quantile(axes.max(axis=1), 0.99) < _WORST_FRAME * np.median(
                axes.min(axis=1)
            )
        factor = np.exp(growth * self._scale_adam(self._in_scale))
        self.scale = float(np.clip(self.scale * factor, *self._scales))
        self._gradient[:], self._in_scale = 0, 0.0
        if self._n_steps % _STEPS_IN_A_ROUND == 0:
            self._move_parameters(_STEPS_IN_A_ROUND * growth)
            self._frames = frames_at(self.manifold, self.points)
        self._n_steps += 1

    def _move_parameters(self, growth: float) -> None:
        if self.parameters is not None:
            u = self._u + growth * self._u_adam(self._in_u)
            self._in_u = np.zeros_like(u)
            if (manifold := self.parameters.at(u)) is not None:
                self._u, self.manifold = u, manifold
                self.points = internals(manifold).domain.project(self.points)

    def _tracker(self) -> Tracker:
        own = replace(self._distances, n_jobs=1) if self.is_quick else self._distances
        return tracker_for(self.manifold, own)

    def _measure(
        self, track: Tracker, first: Floats, second: Floats
    ) -> tuple[Floats, Callable[[np.ndarray], tuple[Floats, Floats]]]:
        """Lengths with gradients. A pair with no path has length 0 and no gradient."""
        found = track(internals(self.manifold).geometry, first, second)
        lengths = np.nan_to_num(found.length / self.scale, posinf=0)

        def backward(slopes: np.ndarray) -> tuple[Floats, Floats]:
            self._in_scale -= float(slopes @ lengths)
            weights = slopes.astype(np.float64) / self.scale
            if self.parameters is not None and self._n_steps % _STEPS_IN_A_ROUND == 0:
                self._in_u += np.nan_to_num(self.parameters.gradient(self._u, found, weights))
            forces = found.gradient * weights[:, None, None]
            if not np.isfinite(forces.sum()):
                forces = np.nan_to_num(forces, posinf=0, neginf=0)
            return forces[:, 0], forces[:, 1]

        return lengths, backward

"""`method="sampling"`: Algorithm 1 of Aalto and Verma, a polyline improved by random moves."""

import math
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError
from symmfd._compile.kernel import registers
from symmfd._compile.machine import LANES
from symmfd._compile.routines import Routine
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.methods.alternative import Alternative, Attempt
from symmfd._geodesics.spectral.solver import SpectralCurves
from symmfd._geometry.paths import Paths

_RELAX = Routine("symmfd._geodesics.methods.loops.relaxation", "relax")

# The paper says "until convergence". Here: until a round of sweeps gains less than this share.
_CONVERGED = 2e-6
_SMALLEST_RADIUS = 1e-3
_SWEEPS_PER_ROUND = 25
_MOST_ROUNDS = 60
_NODES = 9
_SAMPLES_PER_CALL = 100_000


@cache
def _lobatto() -> Floats:
    """Nodes, then weights, on [0, 1]. The ends are nodes, so a segment is checked all along."""
    top = legendre.Legendre.basis(_NODES - 1)
    nodes = np.concatenate([[-1], top.deriv().roots().real, [1]])
    return np.concatenate([(nodes + 1) / 2, 1 / (_NODES * (_NODES - 1) * top(nodes) ** 2)])


class Sampling(Alternative):
    def __init__(
        self, geometry: Geometry, from_search: bool, n_points: int, n_samples: int, seed: int
    ) -> None:
        super().__init__(geometry, from_search)
        self._points, self._samples, self._seed = n_points, n_samples, seed

    def tolerance(self, rtol: float) -> float:
        """Its accuracy is set by the number of points, not by `rtol`."""
        return math.inf

    def attempt(self, searched: SpectralCurves, wanted: Mask, rtol: float) -> Attempt:
        vertices = self._first_vertices(searched, wanted)
        active, lengths = np.flatnonzero(wanted), self._segment_lengths(vertices, pieces=1)
        # Every pair sees the same draws, so its result does not depend on its place in a batch.
        generator = np.random.default_rng(self._seed)
        for _ in range(_MOST_ROUNDS if self._points else 0):
            if not len(active):
                break
            self._sweep(vertices, active, generator)
            before = lengths[active].sum(axis=1)
            lengths[active] = self._segment_lengths(vertices[active], pieces=1)
            active = active[lengths[active].sum(axis=1) < before * (1 - _CONVERGED)]
        lengths = self._segment_lengths(vertices, pieces=16)
        paths = Paths.polylines(vertices).timed_by(np.nan_to_num(lengths).ravel())
        return Attempt(paths, lengths.sum(axis=1), np.diff(vertices, axis=1)[:, [0, -1]])

    def _sweep(self, vertices: Floats, rows: np.ndarray, generator: np.random.Generator) -> None:
        space, domain = self.space, self.space.domain
        kernel, dim = space.program.kernel("constraints"), space.dim
        blocks = self._samples // LANES + 1
        work = registers(blocks * (dim + 1 + 2 * _NODES * (kernel.inputs + kernel.outputs)))
        sweeps = min(_SWEEPS_PER_ROUND, max(1, _SAMPLES_PER_CALL // (self._points * self._samples)))
        for _ in range(_SWEEPS_PER_ROUND // sweeps):
            ball = self._draw(generator, sweeps * self._points, blocks)
            for row in rows:
                kernel.lend(
                    _RELAX, dim, space.program.outline.constraints, _NODES, _lobatto(),
                    np.concatenate([domain.lower, domain.upper]),
                    self._points, vertices[row], sweeps, blocks, ball, work,
                )  # fmt: skip

    def _draw(self, generator: np.random.Generator, moves: int, blocks: int) -> Floats:
        """For each move: the centre, then points of the unit ball, in registers.

        The paper leaves their distribution open. Uniform points almost never improve a path that
        is nearly right, so the radius is log-uniform instead.
        """
        dim = self.space.dim
        normal = generator.normal(size=(moves, self._samples, dim))
        radii = _SMALLEST_RADIUS ** generator.random((moves, self._samples, 1))
        points = np.zeros((moves, blocks * LANES, dim))
        points[:, 1 : 1 + self._samples] = (
            normal * radii / np.linalg.norm(normal, axis=2, keepdims=True)
        )
        ball = registers(moves * blocks * dim)
        ball[:] = points.reshape(moves, blocks, LANES, dim).transpose(0, 1, 3, 2).ravel()
        return ball

    def _segment_lengths(self, vertices: Floats, pieces: int) -> Floats:
        steps = np.diff(vertices, axis=1)[:, :, None] / pieces
        starts = vertices[:, :-1, None] + np.arange(pieces)[:, None] * steps
        first, step = (x.reshape(-1, self.space.dim) for x in np.broadcast_arrays(starts, steps))
        lengths = self.space.segment_lengths(first, step, nodes=8)
        return np.asarray(lengths.reshape(starts.shape[:3]).sum(axis=2))

    def _first_vertices(self, searched: SpectralCurves, wanted: Mask) -> Floats:
        """Line 1: evenly spaced on the chord or the search's route, and inside the domain."""
        domain, a, b = self.space.domain, searched.pairs.a, searched.pairs.b
        start = searched.routes if self.from_search else Paths.chords(a, domain.difference(a, b))
        vertices = start.at(np.linspace(0, 1, self._points + 2))
        for row in np.flatnonzero(wanted & domain.leaves(Paths.polylines(vertices))):
            route = searched.routes.take(np.array([row]))
            vertices[row] = self._taut(a[row] + np.vstack([0 * a[row], route.coefficients[:, 1]]))
        return vertices

    def _taut(self, corners: Floats) -> Floats:
        """A route with every corner dropped that can be, and its longest legs then halved."""
        kept = [0]
        while kept[-1] < len(corners) - 1:
            steps = corners[kept[-1] + 1 :] - corners[kept[-1]]
            chords = Paths.chords(np.broadcast_to(corners[kept[-1]], steps.shape), steps)
            kept.append(
                kept[-1] + 1 + np.flatnonzero(~self.space.domain.leaves(chords)).max(initial=0)
            )
        vertices = corners[kept]
        if len(vertices) > self._points + 2:
            raise InputError(
                f"n_points = {self._points} is too few to stay inside the domain between"
                f" {corners[0].tolist()} and {corners[-1].tolist()}. Use at least {len(kept) - 2}."
            )
        while len(vertices) < self._points + 2:
            leg = np.linalg.norm(np.diff(vertices, axis=0), axis=1).argmax()
            vertices = np.insert(vertices, leg + 1, vertices[leg : leg + 2].mean(axis=0), axis=0)
        return np.asarray(vertices)

"""`method="sampling"`: Algorithm 1 of Aalto and Verma, a polyline improved by random moves."""

import math
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.methods.alternative import Alternative, Attempt
from symmfd._geodesics.refinement.curves import SpectralCurves
from symmfd._geometry.basis import gauss
from symmfd._geometry.paths import Paths

# The paper says "until convergence". Here: until a round of sweeps gains less than this share.
_CONVERGED = 2e-6
_SMALLEST_RADIUS = 1e-3
_SWEEPS_PER_ROUND = 25
_MOST_ROUNDS = 60
_NODES = 9
# Between this many points segments are short, and a coarser rule picks the samples worth measuring.
_SCREENED_POINTS = 6
_SCREENING_NODES = 3
_SHORTLIST = 3
_NUMBERS_AT_ONCE = 48_000


@cache
def _lobatto(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]. The ends are nodes, so a segment is checked all along."""
    top = legendre.Legendre.basis(count - 1)
    nodes = np.concatenate([[-1], top.deriv().roots().real, [1]])
    return (nodes + 1) / 2, 1 / (count * (count - 1) * top(nodes) ** 2)


class Sampling(Alternative):
    batch = 32

    def __init__(
        self, geometry: Geometry, from_search: bool, n_points: int, n_samples: int, seed: int
    ) -> None:
        super().__init__(geometry, from_search)
        self._points, self._samples, self._seed = n_points, n_samples, seed
        self._screens = n_points >= _SCREENED_POINTS and not self.space.domain.constrained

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
            vertices[active] = self._swept(vertices[active], generator)
            before = lengths[active].sum(axis=1)
            lengths[active] = self._segment_lengths(vertices[active], pieces=1)
            active = active[lengths[active].sum(axis=1) < before * (1 - _CONVERGED)]
        lengths = self._segment_lengths(vertices, pieces=16)
        paths = Paths.polylines(vertices).timed_by(np.nan_to_num(lengths).ravel())
        return Attempt(paths, lengths.sum(axis=1), np.diff(vertices, axis=1)[:, [0, -1]])

    def _swept(self, vertices: Floats, generator: np.random.Generator) -> Floats:
        """Lines 3 to 10: sweep along the path, moving each point in turn to its best sample.

        A move needs only the point's two neighbours. So each sweep starts two points behind the
        one before, and they advance together, with the result of running them one after another.
        """
        nodes = _SCREENING_NODES if self._screens else _NODES
        most = max(1, _NUMBERS_AT_ONCE // (2 * nodes * (self._samples + 1) * self.space.dim))
        for front in range(1, self._points + 2 * _SWEEPS_PER_ROUND - 1):
            places = front - 2 * np.arange(_SWEEPS_PER_ROUND)
            places = places[(places >= 1) & (places <= self._points)]
            balls = self._draw(generator, len(places))
            rows, moves = np.divmod(np.arange(len(vertices) * len(places)), max(1, len(places)))
            for part in blocks(len(rows), most):
                checkpoint()
                row, k = rows[part], places[moves[part]]
                triples = vertices[row[:, None], k[:, None] + np.arange(-1, 2)]
                vertices[row, k] = self._best_sample(triples, balls[:, moves[part]])
        return vertices

    def _draw(self, generator: np.random.Generator, moves: int) -> Floats:
        """For each move, the centre and then points of the unit ball: (dim, moves, 1 + samples).

        The paper leaves their distribution open. Uniform points almost never improve a path that
        is nearly right, so the radius is log-uniform instead.
        """
        normal = generator.normal(size=(self.space.dim, moves, 1 + self._samples))
        radii = _SMALLEST_RADIUS ** generator.random(normal.shape[1:])
        radii[:, 0] = 0
        return np.asarray(normal * radii / np.linalg.norm(normal, axis=0))

    def _best_sample(self, triples: Floats, balls: Floats) -> Floats:
        """The best sample for the middle of each three vertices, if it beats the vertex itself."""
        by_axis = triples.T.copy()[..., None]
        radius = 2 * np.sqrt((np.diff(by_axis, axis=1) ** 2).sum(axis=0).max(axis=0))
        samples = np.ascontiguousarray(by_axis[:, 1] + radius * balls)
        if self._screens:
            costs = self._costs(by_axis[:, ::2], samples, _SCREENING_NODES)
            costs[:, 0] = -1
            shortlist = np.argsort(costs, axis=1)[None, :, :_SHORTLIST]
            samples = np.take_along_axis(samples, shortlist, axis=2)
        best = self._costs(by_axis[:, ::2], samples, _NODES).argmin(axis=1)
        return np.asarray(samples[:, np.arange(len(best)), best].T)

    def _costs(self, neighbours: Floats, samples: Floats, nodes: int) -> Floats:
        """The length from one neighbour through each sample to the other; inf if it leaves."""
        costs = self._checked_lengths(neighbours, samples[:, None] - neighbours, nodes).sum(axis=0)
        lower = self.space.domain.lower[:, None, None]
        upper = self.space.domain.upper[:, None, None]
        allowed = ((samples >= lower) & (samples <= upper)).all(axis=0) & ~np.isnan(costs)
        return np.where(allowed, costs, np.inf)

    def _checked_lengths(self, starts: Floats, steps: Floats, count: int) -> Floats:
        """The paper's sigma; NaN if a margin is negative at a node, or may be so between two.

        Coordinates come first in the arguments, so that each is contiguous for the formulas.
        """
        nodes, weights = (values[:, None, None, None] for values in _lobatto(count))
        points = np.moveaxis(starts[:, None] + nodes * steps[:, None], 0, -1)
        velocities = np.moveaxis(steps, 0, -1)
        lengths = (weights * self.formulas.speed(points, velocities)).sum(axis=0)
        if not self.space.program.outline.constraints:
            return np.asarray(lengths)
        margins, rates = self.formulas.margins(points, velocities)
        left, right, falling, rising = margins[:-1], margins[1:], rates[:-1], rates[1:]
        with np.errstate(all="ignore"):
            # A convex dip stays above the point where the tangents at its two ends meet.
            gaps = np.diff(nodes, axis=0)[..., None]
            meeting = left * rising - right * falling + falling * rising * gaps
        dips = (falling < 0) & (rising > 0) & (meeting < 0)
        return np.where(((right >= 0) & ~dips).all(axis=(0, -1)), lengths, np.nan)

    def _segment_lengths(self, vertices: Floats, pieces: int) -> Floats:
        steps = np.diff(vertices, axis=1)[:, :, None] / pieces
        starts = vertices[:, :-1, None] + np.arange(pieces)[:, None] * steps
        rule = zip(*gauss(8), strict=True)
        lengths = sum(weight * self.formulas.speed(starts + s * steps, steps) for s, weight in rule)
        return np.asarray(np.sum(lengths, axis=2))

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

"""The edges of a graph: segments that are straight in base space, measured in the metric."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.progress import progress
from symmfd._base.threads import blocks, checkpoint, in_threads
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.solution import FULL_EFFORT, Effort, Pairs, Solution, Solver
from symmfd._geometry.gluings import Gluings
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_RTOL, _DETOUR_RTOL = 1e-6, 1e-4
_NUMBERS_AT_ONCE = 2**12
# Gauss's rule squares its error when its nodes double, so the finer rule is then good to 1e-4.
_NODES, _AGREEMENT, _MOST_HALVINGS = 4, 1e-2, 10


@dataclass(frozen=True)
class Segments:
    """Each runs from a point to the nearest image of another, under the periods and gluings."""

    space: Space
    gluings: Gluings | None
    #: For the few links that must go round an obstacle.
    solver: Callable[[], Solver]
    n_jobs: int | None = 1
    effort: Effort = FULL_EFFORT

    def steps(self, starts: Floats, ends: Floats) -> Floats:
        if self.gluings is None or not len(starts):
            return self.space.domain.difference(starts, ends)
        return self.gluings.onto(ends, np.zeros_like(ends), starts)[0] - starts

    def lengths(self, pairs: Pairs) -> Floats:
        """Infinite where a segment leaves the domain, has no length, or is past the deadline."""

        def measure(part: slice) -> Floats:
            checkpoint()
            own = pairs.take(part)
            if self.effort.is_late:
                return np.full(len(own), np.inf)
            return self.along(own.a, self.steps(own.a, own.b))

        parts = blocks(len(pairs), max(64, _NUMBERS_AT_ONCE // self.space.dim))
        lengths = np.empty(len(pairs))
        with progress("edges", len(parts)) as advance:
            for part, found in zip(parts, in_threads(measure, parts, self.n_jobs), strict=True):
                lengths[part] = found
                advance(1)
        return lengths

    def along(self, starts: Floats, steps: Floats) -> Floats:
        """As `lengths`, of given steps and on this thread."""
        space, found = self.space, np.full(len(starts), np.inf)
        if (inside := ~self.are_blocked(starts, steps)).any():
            starts, steps = starts[inside], steps[inside]
            # Interval bounds find what nodes would miss, but over arrays they cost far more.
            if space.has_formula and not space.program.kernel("density").has_arrays:
                found[inside] = element_lengths(space, Paths.chords(starts, steps), _RTOL)
            else:
                found[inside] = self._by_halving(starts, steps)
        return np.where(found >= 0, found, np.inf)

    def are_blocked(self, starts: Floats, steps: Floats) -> Mask:
        """A box is convex, so only constraints can be in the way."""
        if not self.space.domain.constrained:
            return np.zeros(len(starts), bool)
        return self.space.domain.leaves(Paths.chords(starts, steps))

    def detours(self, pairs: Pairs) -> Solution:
        """The shortest paths of pairs whose segments are blocked."""
        if not self.space.domain.constrained:
            return Solution.failed(pairs)
        return solve_all(
            self.solver(), pairs, _DETOUR_RTOL, self.n_jobs, keep_curves=True, effort=self.effort
        )

    def _by_halving(self, starts: Floats, steps: Floats) -> Floats:
        """Adaptive quadrature: a piece is halved until two rules agree on it."""
        owners, lengths = np.arange(len(starts)), np.zeros(len(starts))
        allowed = None
        for depth in range(_MOST_HALVINGS + 1):
            coarse, fine = (
                self.space.segment_lengths(starts, steps, nodes) for nodes in (_NODES, 2 * _NODES)
            )
            allowed = _AGREEMENT * fine if allowed is None else allowed
            gaps = np.abs(fine - coarse)
            is_rough = (gaps > allowed[owners] / 2 ** (depth / 2)) & (depth < _MOST_HALVINGS)
            # A model's lengths are sums of chords, which fall short by less than their last rise.
            fine = fine if self.space.has_formula else fine + gaps
            lengths += np.bincount(owners[~is_rough], fine[~is_rough], len(lengths))
            if not is_rough.any():
                break
            starts, steps = starts[is_rough], steps[is_rough] / 2
            starts, steps = np.concatenate([starts, starts + steps]), np.tile(steps, (2, 1))
            owners = np.tile(owners[is_rough], 2)
        return lengths

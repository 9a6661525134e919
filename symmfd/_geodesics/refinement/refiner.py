"""The one door to the local solver: routes go in, and each pair's shortest geodesic comes out."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.solution import Curves, Pairs
from symmfd._geodesics.spectral import candidates, fallbacks
from symmfd._geodesics.spectral.barrier import BOUNDARY_TOLERANCE
from symmfd._geodesics.spectral.curves import DEGREE, PolarPaths, SpectralCurves
from symmfd._geodesics.spectral.loops.round_signatures import MOST_ELEMENTS
from symmfd._geodesics.spectral.newton import newton_solve
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geodesics.spectral.pool import Pool, is_ordinary, refine_quickly
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.restarts import STRICTNESS, cut_corners, push_sideways
from symmfd._geodesics.spectral.singular_sets import round_the_corners
from symmfd._geodesics.spectral.truncated import approached
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

__all__ = ["BOUNDARY_TOLERANCE", "DEGREE", "Incumbents", "Minima", "Poles", "Refiner"]

_SKETCH_DEGREE, _SKETCH_RTOL = 2, 1e-6


@dataclass(frozen=True)
class Incumbents:
    """The shortest path found so far for each pair. Its length is infinite until there is one."""

    _found: fallbacks.Found

    @property
    def length(self) -> Floats:
        return self._found.best.length

    @property
    def error(self) -> Floats:
        return self._found.best.error

    @property
    def gradient(self) -> Floats:
        """Of the length in the two ends: (pairs, 2, dim)."""
        return self._found.best.gradient

    @property
    def lower_bound(self) -> Floats:
        """The least length that a required route which never converged might have come to."""
        return self._found.best.doubt

    @property
    def on_boundary(self) -> Mask:
        return self._found.best.on_boundary

    @property
    def has_path(self) -> Mask:
        return self._found.best.route >= 0

    def paths(self, rows: Ints) -> Paths:
        """Of these pairs, which must all have one."""
        return self._found.best.paths(rows)

    def without_lower_bounds(self) -> Incumbents:
        best = replace(self._found.best, doubt=np.full(len(self.length), np.inf))
        return Incumbents(replace(self._found, best=best))


@dataclass(frozen=True)
class Minima:
    """Where each start came to rest. The length is NaN for one that diverged."""

    paths: Paths
    length: Floats
    gradient: Floats


class Refiner:
    def __init__(self, space: Space, poles: Poles | None) -> None:
        self._space, self._poles = space, poles
        self._per_thread = threading.local()

    def nothing(self, pairs: Pairs) -> Incumbents:
        """The length 0 for two names of one point, and no path yet for the rest."""
        same = ~self._space.domain.difference(pairs.a, pairs.b).any(axis=1)
        if self._poles is not None:
            same |= self._poles.share_a_pole(pairs.a, pairs.b)
        return Incumbents(fallbacks.Found.nothing(np.where(same, 0, np.inf), self._space.dim))

    def refine(
        self,
        best: Incumbents,
        routes: Routes,
        rtol: float,
        effort: Any = None,
        *,
        starts: Paths | None = None,
        required: bool = True,
        searching: bool = True,
    ) -> Incumbents:
        """The incumbents, improved by the geodesics that these routes lead to."""
        if not len(routes.pairs):
            return best
        space, found = self._space, best._found
        problem = Problem(space, rtol, self._poles, find_modes=searching and space.dim == 2)
        starts, before = starts and starts.raised(DEGREE), found.best.length
        if self._is_ordinary and np.isinf(before[routes.pairs]).all():
            starts = routes.smoothed(DEGREE) if starts is None else starts
            found, left = refine_quickly(problem, found, routes, starts)
            routes, starts = routes.take(left), starts.take(left)
        how = fallbacks.Effort.ALL if required else fallbacks.Effort.ONCE
        found = fallbacks.refine_routes(problem, found, routes, starts, how)
        rows = np.flatnonzero((found.best.length < before * (1 - 1e-7)) & (found.best.route >= 0))
        if searching and space.dim > 1:
            found = cut_corners(problem, found, rows)
            found = push_sideways(problem, found, rows) if space.dim == 2 else found
        return Incumbents(found)

    def follow(self, best: Incumbents, pairs: Pairs, previous: Curves, rtol: float) -> Incumbents:
        """With the geodesics that an earlier solve's paths lead to, once their ends are moved."""
        if not isinstance(previous, SpectralCurves):
            return best
        moved = previous.moved_to(pairs, best.length > 0)
        followed = refine_freely(Problem(self._space, rtol, self._poles), best._found.best, moved)
        return Incumbents(fallbacks.Found(followed.incumbents, polar=tuple(followed.polar)))

    def sketch(self, lines: Paths, counts: Ints) -> Minima:
        """One cheap Newton solve of each polyline on so many quadratic elements."""
        near = approached(self._space, lines.fitted(counts, _SKETCH_DEGREE), _SKETCH_RTOL)
        rested = newton_solve(self._space.program.kernel("energy"), near, _SKETCH_RTOL)
        return Minima(rested.paths, rested.length, rested.gradient)

    def lone(self, routes: Routes, rtol: float, searching: bool = True) -> float | None:
        """The length that `refine` gives one pair, if it is within `rtol`."""
        pool = self._pool(rtol, searching)
        return pool and pool.length_from_routes(routes)

    def lone_chord(self, a: Floats, step: Floats, rtol: float) -> float | None:
        """As `lone`, from one straight route and with no search."""
        pool = self._pool(rtol, False)
        return pool and pool.length_from_chord(a, step)

    def finish(
        self, best: Incumbents, pairs: Pairs, rtol: float
    ) -> tuple[Incumbents, Curves, Mask]:
        """The last step of a solve. The mask marks paths with a corner on a singular set."""
        problem, cornered = Problem(self._space, rtol, self._poles), np.zeros(len(pairs), bool)
        found, rows = round_the_corners(problem, best._found, np.arange(len(pairs)))
        cornered[rows] = True
        final, at_poles = self._finish_at_poles(found, pairs, rtol)
        final = self._doubting_corners(final, at_poles)
        curves = SpectralCurves(pairs, final, found.lines, self._space, at_poles)
        return Incumbents(replace(found, best=final)), curves, cornered

    @cached_property
    def _is_ordinary(self) -> bool:
        return is_ordinary(self._space)

    def _pool(self, rtol: float, searching: bool) -> Pool | None:
        if not self._is_ordinary:
            return None
        pools: dict[Any, Pool] = vars(self._per_thread)
        if (rtol, searching) not in pools:
            pools.clear()
            problem = Problem(self._space, rtol, find_modes=searching and self._space.dim == 2)
            pools[rtol, searching] = Pool(problem, 1, 256, 32 * MOST_ELEMENTS)
        return pools[rtol, searching]

    def _finish_at_poles(
        self, found: fallbacks.Found, pairs: Pairs, rtol: float
    ) -> tuple[candidates.Incumbents, PolarPaths | None]:
        """Refine in the regular chart the paths that came near a pole, and keep any that win."""
        best = found.best
        if self._poles is None or not found.polar:
            return best, None
        chart, near = self._poles.chart, candidates.Candidates.joined(list(found.polar))
        regular = refine_freely(
            Problem(chart, rtol, strictness=STRICTNESS),
            replace(
                candidates.Incumbents.none(best.length, chart.dim),
                error=best.error,
                doubt=best.doubt,
            ),
            replace(near, paths=self._poles.unfolded(near.paths)),
        ).in_doubt(near)
        best = replace(best, length=regular.length, error=regular.error, doubt=regular.doubt)
        if not len(rows := np.flatnonzero(regular.route >= 0)):
            return best, None
        ends = np.stack([pairs.a[rows], pairs.b[rows]], axis=1)
        gradient = self._poles.pulled_back(ends, regular.gradient[rows])
        best = best.updated(rows, gradient=gradient, route=-1, on_boundary=False)
        return best, PolarPaths(self._poles, rows, regular.paths(rows))

    def _doubting_corners(
        self, best: candidates.Incumbents, at_poles: PolarPaths | None
    ) -> candidates.Incumbents:
        if self._poles is None or not self._poles.is_uneven:
            return best
        gains = np.zeros(len(best.length))
        if len(rows := np.flatnonzero(best.route >= 0)):
            gains[rows] = self._poles.corner_gains(best.paths(rows), is_regular=False)
        if at_poles is not None:
            gains[at_poles.rows] = self._poles.corner_gains(at_poles.paths, is_regular=True)
        return best.doubting(np.flatnonzero(gains), (best.length * (1 - gains))[gains > 0])

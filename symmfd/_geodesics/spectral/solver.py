"""The general solver: search for routes, refine each by Newton's method, keep the shortest."""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.search.landscape import Landscape
from symmfd._geodesics.search.search import Search
from symmfd._geodesics.search.space_forms import constant_curvature
from symmfd._geodesics.solution import FULL_EFFORT, Curves, Effort, Pairs, Solution, Status
from symmfd._geodesics.spectral.basin_hopping import basin_hopping
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.curves import DEGREE, PolarPaths, SpectralCurves
from symmfd._geodesics.spectral.fallbacks import Effort as Retries
from symmfd._geodesics.spectral.fallbacks import Found, refine_routes
from symmfd._geodesics.spectral.images import Images
from symmfd._geodesics.spectral.loops.round_signatures import MOST_ELEMENTS
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geodesics.spectral.pool import Pool, is_ordinary, refine_quickly
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.restarts import (
    STRICTNESS,
    cut_corners,
    push_sideways,
    visit_features,
)
from symmfd._geodesics.spectral.screening import is_worth_screening, screened
from symmfd._geodesics.spectral.shots import shoot_in_a_space_form
from symmfd._geodesics.spectral.singular_sets import round_the_corners
from symmfd._geodesics.spectral.status import judged
from symmfd._geodesics.spectral.subpaths import MANY_ROUTES, count_rivals, shorten_by_parts
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry.features import MOST_VISITED, narrow_levels
from symmfd._geometry.space import Space

# In three dimensions and more, restarts cannot try every way to combine more narrow features.
_MOST_FEATURES = 3
# From this dimension on, a shot costs less than the Newton steps that it saves.
_SHOOT_FIRST = 5
# The error estimate needs a resolved path.
_LOOSEST_RTOL = 1e-3


class Spectral:
    def __init__(self, space: Space, poles: Poles | None) -> None:
        if space.dim > SOLVER_DIMENSION:
            raise InputError(
                f"{space.program.definition.name} has {space.dim} dimensions, past the solver's"
                f" limit of {SOLVER_DIMENSION}. Declare its closed form under `distance`."
            )
        self._space, self._domain = space, space.domain
        self._search, self._poles = Search(space), poles
        self._landscape = Landscape(space)
        self._per_thread = threading.local()
        self.needs_no_search = self._search.is_needless
        self.batch = max(
            16, (16384 if self._search.is_needless or space.dim < 3 else 8192) // space.dim**2
        )

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        space, status = self._space, np.zeros(len(pairs), np.int64)
        rtol = min(rtol, _LOOSEST_RTOL)
        problem = Problem(space, rtol, self._poles)
        found = Found(self._coincident(pairs))
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            if isinstance(previous, SpectralCurves):
                moved = previous.moved_to(pairs, found.best.length > 0)
                followed = refine_freely(problem, found.best, moved)
                found = Found(followed.incumbents, polar=tuple(followed.polar))
            rows = np.flatnonzero(np.isinf(found.best.length))
            if len(rows) and self._landscape.is_rugged:
                routes, is_sure = self._landscape.routes(pairs, rows, rtol)
                found, rows = refine_routes(problem, found, routes), rows[~is_sure]
            elif len(rows) and self._curvature is not None:
                found, rows = self._in_a_space_form(problem, found, pairs, rows, status)
            if len(rows):
                found, rivals = self._by_search(self._search, problem, found, pairs, rows, status)
                of_parts = partial(self._of_parts, problem)
                rivals *= self._curvature is None
                found, unsure = shorten_by_parts(problem, found, rivals, of_parts)
                status[unsure] = np.maximum(status[unsure], Status.UNSEARCHED)
            found, cornered = round_the_corners(problem, found, np.arange(len(pairs)))
            status[cornered] = np.maximum(status[cornered], Status.UNSEARCHED)
            best, at_poles = self._finish_at_poles(found, pairs, rtol)
            best = self._doubting_corners(best, at_poles)
            error, verdict = judged(space, pairs, best, rtol)

        status = np.maximum(status, verdict)
        failed = status >= Status.FAILED
        gradient = np.where((best.length == 0)[:, None, None], 0, best.gradient)
        return Solution(
            length=np.where(failed, np.nan, best.length),
            error=np.where(failed, np.nan, error),
            status=status,
            gradient=np.where(failed[:, None, None], np.nan, gradient),
            curves=SpectralCurves(pairs, best, found.lines, space, at_poles),
        )

    def lone(self, a: Floats, b: Floats, rtol: float) -> float | None:
        """The length that `solve` gives one pair, if it is `OK` and can be had at once."""
        search, rtol = self._search, min(rtol, _LOOSEST_RTOL)
        if not (search.is_needless or self._needs_no_restarts) or not self._is_ordinary:
            return None
        pools: dict[Any, Pool] = vars(self._per_thread)
        if rtol not in pools:
            pools.clear()
            problem = Problem(
                self._space, rtol, find_modes=not search.is_needless and self._space.dim == 2
            )
            pools[rtol] = Pool(problem, 1, 256, 32 * MOST_ELEMENTS)
        if search.is_needless:
            step = self._domain.difference(a, b) if len(self._domain.periodic) else b - a
            return pools[rtol].length_from_chord(a, step)
        routes = search.lone(a, b)
        if routes is None or (len(routes.pairs) >= MANY_ROUTES and count_rivals(routes, 1)[0]):
            return None
        return pools[rtol].length_from_routes(routes)

    @cached_property
    def _needs_no_restarts(self) -> bool:
        return self._space.dim <= 2 and not len(self._narrow)

    @cached_property
    def _curvature(self) -> float | None:
        """The constant curvature, where knowing it saves a search."""
        space = self._space
        if self._search.is_needless or self._domain.constrained or self._poles is not None:
            return None
        return 0.0 if space.program.outline.is_constant else constant_curvature(space)

    @cached_property
    def _is_ordinary(self) -> bool:
        return (
            is_ordinary(self._space) and self._curvature is None and not self._landscape.is_rugged
        )

    @cached_property
    def _images(self) -> Images:
        return Images(self._space, is_flat=self._curvature == 0)

    @cached_property
    def _narrow(self) -> Ints:
        return narrow_levels(self._space)[0]

    def _coincident(self, pairs: Pairs) -> Incumbents:
        """The length 0 for two names of one point, and nothing yet for the rest."""
        same = ~self._domain.difference(pairs.a, pairs.b).any(axis=1)
        if self._poles is not None:
            same |= self._poles.share_a_pole(pairs.a, pairs.b)
        return Incumbents.none(np.where(same, 0, np.inf), self._space.dim)

    def _in_a_space_form(
        self, problem: Problem, found: Found, pairs: Pairs, rows: Ints, status: Ints
    ) -> tuple[Found, Ints]:
        """Any geodesic to the right image will do. Also returns the pairs that found none."""
        routes, sure = self._images.chords(pairs, rows)
        if self._space.dim < _SHOOT_FIRST and is_ordinary(self._space):
            found, left = refine_quickly(problem, found, routes, routes.smoothed(DEGREE))
            routes = routes.take(left)
        if len(routes.pairs) and not self._space.program.outline.is_constant:
            found, left = shoot_in_a_space_form(problem, found, routes, self._curvature or 0.0)
            routes = routes.take(left)
        found = refine_routes(problem, found, routes, effort=Retries.RETRY)
        found, unsure = self._images.improve(problem, found, rows)
        status[rows[~sure]] = status[unsure] = Status.UNSEARCHED
        length, turn = found.best.length[rows], np.sqrt(max(self._curvature or 0, 0))
        solved = (found.best.error[rows] <= problem.rtol * length) & (length * turn < 3.14)
        doubt = np.full(len(pairs), np.inf)
        return replace(found, best=replace(found.best, doubt=doubt)), rows[~solved]

    def _by_search(
        self, search: Search, problem: Problem, found: Found, pairs: Pairs, rows: Ints, status: Ints
    ) -> tuple[Found, Ints]:
        """Lowers no `status`, and raises it where the search cannot vouch for a pair.

        Also returns, on a surface, how many long routes each pair has.
        """
        dim, searches = self._space.dim, not search.is_needless
        problem = replace(problem, find_modes=searches and dim == 2)
        routes, searched = search.routes(pairs.take(rows))
        if search.uses_grid and self._domain.constrained:
            searched[np.setdiff1d(np.arange(len(rows)), routes.pairs)] = Status.NO_PATH
        status[rows] = np.maximum(status[rows], searched)
        routes, starts = replace(routes, pairs=rows[routes.pairs]), None
        if len(routes.pairs) and is_worth_screening(self._space):
            routes, starts = screened(self._space, routes)
        rivals = count_rivals(routes, len(pairs))
        if self._is_ordinary and len(routes.pairs):
            starts = routes.smoothed(DEGREE) if starts is None else starts
            found, left = refine_quickly(problem, found, routes, starts)
            routes, starts = routes.take(left), starts.take(left)
        found = refine_routes(problem, found, routes, starts)
        if not searches or dim == 1:
            return found, 0 * rivals

        rows = rows[found.best.route[rows] >= 0]
        found = visit_features(problem, found, rows, self._narrow[:MOST_VISITED])
        found = cut_corners(problem, found, rows)
        if dim == 2:
            return push_sideways(problem, found, rows), rivals
        found, unsure = self._images.improve(problem, found, rows)
        narrow = len(self._narrow) > 0
        found, cut_short = basin_hopping(problem, found, rows, narrow, search.uses_grid)
        for doubted in unsure, cut_short, rows[: len(rows) * (len(self._narrow) > _MOST_FEATURES)]:
            status[doubted] = np.maximum(status[doubted], Status.UNSEARCHED)
        return found, 0 * rivals

    def _of_parts(self, problem: Problem, pairs: Pairs) -> Incumbents:
        rows, status = np.arange(len(pairs)), np.zeros(len(pairs), np.int64)
        search, nothing = self._search.thorough, Found(self._coincident(pairs))
        return self._by_search(search, problem, nothing, pairs, rows, status)[0].best

    def _finish_at_poles(
        self, found: Found, pairs: Pairs, rtol: float
    ) -> tuple[Incumbents, PolarPaths | None]:
        """Refine in the regular chart the paths that came near a pole, and keep any that win."""
        best = found.best
        if self._poles is None or not found.polar:
            return best, None
        chart, candidates = self._poles.chart, Candidates.joined(list(found.polar))
        regular = refine_freely(
            Problem(chart, rtol, strictness=STRICTNESS),
            replace(Incumbents.none(best.length, chart.dim), error=best.error, doubt=best.doubt),
            replace(candidates, paths=self._poles.unfolded(candidates.paths)),
        ).in_doubt(candidates)
        best = replace(best, length=regular.length, error=regular.error, doubt=regular.doubt)
        if not len(rows := np.flatnonzero(regular.route >= 0)):
            return best, None
        ends = np.stack([pairs.a[rows], pairs.b[rows]], axis=1)
        gradient = self._poles.pulled_back(ends, regular.gradient[rows])
        best = best.updated(rows, gradient=gradient, route=-1, on_boundary=False)
        return best, PolarPaths(self._poles, rows, regular.paths(rows))

    def _doubting_corners(self, best: Incumbents, at_poles: PolarPaths | None) -> Incumbents:
        if self._poles is None or not self._poles.is_uneven:
            return best
        gains = np.zeros(len(best.length))
        if len(rows := np.flatnonzero(best.route >= 0)):
            gains[rows] = self._poles.corner_gains(best.paths(rows), is_regular=False)
        if at_poles is not None:
            gains[at_poles.rows] = self._poles.corner_gains(at_poles.paths, is_regular=True)
        return best.doubting(np.flatnonzero(gains), (best.length * (1 - gains))[gains > 0])

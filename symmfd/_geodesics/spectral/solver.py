"""The general solver: search for routes, refine each by Newton's method, keep the shortest."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._base.errors import InputError
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.search.routes import Search
from symmfd._geodesics.solution import Curves, Pairs, Solution, Status
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.curves import PolarPaths, SpectralCurves
from symmfd._geodesics.spectral.fallbacks import refine_routes
from symmfd._geodesics.spectral.loops.signatures import NEWTON
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.restarts import STRICTNESS, basin_hopping, push_sideways
from symmfd._geodesics.spectral.status import judged
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry.loops.signatures import SPLIT
from symmfd._geometry.space import Space

MOST_DIMENSIONS = SOLVER_DIMENSION


def prepare_solver() -> None:
    """On a first run, start compiling the largest loop while there is other work to do."""
    NEWTON.prepare(SPLIT)


class Spectral:
    def __init__(self, space: Space, poles: Poles | None) -> None:
        if space.dim > MOST_DIMENSIONS:
            raise InputError(
                f"{space.program.definition.name} has {space.dim} dimensions, past the solver's"
                f" limit of {MOST_DIMENSIONS}. Declare its closed form under `distance`."
            )
        self._space, self._domain = space, space.domain
        self._search, self._poles = Search(space), poles
        self.needs_no_search = self._search.is_needless
        self.batch = max(16, (16384 if self._search.is_needless else 8192) // space.dim**2)

    def solve(self, pairs: Pairs, rtol: float, previous: Curves | None = None) -> Solution:
        prepare_solver()
        space, searches = self._space, not self._search.is_needless
        problem = Problem(space, rtol, self._poles, find_modes=searches and space.dim == 2)
        best, polar = self._coincident(pairs), []
        with np.errstate(invalid="ignore", over="ignore"):
            if isinstance(previous, SpectralCurves):
                followed = refine_freely(problem, best, previous.moved_to(pairs, best.length > 0))
                best, polar = followed.incumbents, followed.polar

            rows = np.flatnonzero(np.isinf(best.length))
            routes, searched = self._search.routes(pairs.take(rows))
            routes = replace(routes, pairs=rows[routes.pairs])
            best, from_routes = refine_routes(problem, best, routes)
            polar += from_routes
            if searches and space.dim > 1:
                restart = push_sideways if space.dim == 2 else basin_hopping
                best, from_restarts = restart(problem, best, rows[best.route[rows] >= 0])
                polar += from_restarts
            best, at_poles = self._finish_at_poles(best, polar, pairs, rtol)
            error, status = judged(space, pairs, best, rtol)

        status[rows] = np.maximum(status[rows], searched)
        if self._search.uses_grid and self._domain.constrained:
            status[np.setdiff1d(rows, routes.pairs)] = Status.NO_PATH
        failed = status >= Status.FAILED
        gradient = np.where((best.length == 0)[:, None, None], 0, best.gradient)
        return Solution(
            length=np.where(failed, np.nan, best.length),
            error=np.where(failed, np.nan, error),
            status=status,
            gradient=np.where(failed[:, None, None], np.nan, gradient),
            curves=SpectralCurves(pairs, best, routes.lines, space, at_poles),
        )

    def _coincident(self, pairs: Pairs) -> Incumbents:
        """The length 0 for two names of one point, and nothing yet for the rest."""
        same = ~self._domain.difference(pairs.a, pairs.b).any(axis=1)
        if self._poles is not None:
            same |= self._poles.share_a_pole(pairs.a, pairs.b)
        return Incumbents.none(np.where(same, 0, np.inf), self._space.dim)

    def _finish_at_poles(
        self, best: Incumbents, polar: list[Candidates], pairs: Pairs, rtol: float
    ) -> tuple[Incumbents, PolarPaths | None]:
        """Refine in the regular chart the paths that came near a pole, and keep any that win."""
        if self._poles is None or not polar:
            return best, None
        chart, candidates = self._poles.chart, Candidates.joined(polar)
        found = refine_freely(
            Problem(chart, rtol, strictness=STRICTNESS),
            replace(Incumbents.none(best.length, chart.dim), error=best.error, doubt=best.doubt),
            replace(candidates, paths=self._poles.unfolded(candidates.paths)),
        ).in_doubt(candidates)
        best = replace(best, length=found.length, error=found.error, doubt=found.doubt)
        if not len(rows := np.flatnonzero(found.route >= 0)):
            return best, None
        ends = np.stack([pairs.a[rows], pairs.b[rows]], axis=1)
        gradient = self._poles.pulled_back(ends, found.gradient[rows])
        best = best.updated(rows, gradient=gradient, route=-1, on_boundary=False)
        return best, PolarPaths(self._poles, rows, found.paths(rows))

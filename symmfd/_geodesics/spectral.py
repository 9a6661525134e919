"""The general solver: search for routes, refine each by Newton's method, keep the shortest.

It is a spectral element method: a path is a chain of polynomials of high degree.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._base.threads import OutOfTime
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.plan import Plan
from symmfd._geodesics.refinement.attempts import attempt
from symmfd._geodesics.refinement.curves import SpectralCurves
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.polar_paths import finished_at_poles
from symmfd._geodesics.refinement.poles import Poles
from symmfd._geodesics.refinement.refiner import refine
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.single_pair import SinglePairSolver
from symmfd._geodesics.solution import FULL_EFFORT, Curves, Effort, Pairs, Solution, Status
from symmfd._geodesics.status import Searched, verdict
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# The error estimate holds only on a path that is resolved at least this well.
_LOOSEST_RTOL = 1e-2
_PLANS_KEPT = 32


class Spectral:
    def __init__(self, space: Space, poles: Poles | None) -> None:
        if space.dim > SOLVER_DIMENSION:
            raise InputError(
                f"{space.program.definition.name} has {space.dim} dimensions, past the solver's"
                f" limit of {SOLVER_DIMENSION}. Declare its closed form under `distance`."
            )
        self._space, self._poles, self._plan = space, poles, Plan(space)
        self._plan_in = lru_cache(_PLANS_KEPT)(
            lambda box: Plan(space.with_box(*np.reshape(box, (2, -1))))
        )
        self.needs_no_search = self._plan.search.is_needless
        entries = 16384 if self.needs_no_search or space.dim < 3 else 8192
        self.batch = max(16, entries // space.dim**2)

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        problem = Problem(self._space, min(rtol, _LOOSEST_RTOL), effort, self._poles)
        best = self._coincident(pairs)
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            if isinstance(previous, SpectralCurves):
                warm_starts = previous.moved_to(pairs, best.length > 0)
                best = attempt(problem.with_constraints(), best, warm_starts).best
            found = self._within_effort(problem, best, pairs)
            best, at_poles = finished_at_poles(problem, found.best, pairs)
            error, status = verdict(self._space, pairs, replace(found, best=best), rtol)

        length, gradient = best.length.copy(), best.gradient.copy()
        gradient[length == 0] = 0
        failed = np.flatnonzero(status >= Status.FAILED)
        length[failed] = error[failed] = gradient[failed] = np.nan
        curves = SpectralCurves(pairs, best, self._space, at_poles)
        return Solution(length, error, status, gradient, curves)

    def single(self, a: Floats, b: Floats, rtol: float) -> float | None:
        """The length that `solve` would give one pair, or None if the pair needs `solve` itself."""
        return self._single.length(a, b, min(rtol, _LOOSEST_RTOL))

    @cached_property
    def _single(self) -> SinglePairSolver:
        return SinglePairSolver(self._plan, self._poles)

    def _coincident(self, pairs: Pairs) -> Incumbents:
        """The length 0 where both ends are the same point, and no path yet for the other pairs."""
        same = ~self._space.domain.difference(pairs.a, pairs.b).any(axis=1)
        if self._poles is not None:
            same |= self._poles.share_a_pole(pairs.a, pairs.b)
        return Incumbents.none(np.where(same, 0, np.inf), self._space.dim)

    def _within_effort(self, problem: Problem, best: Incumbents, pairs: Pairs) -> Searched:
        """Solve the pairs that have no length yet, with as much search as the effort allows."""
        effort, is_open = problem.effort, np.isinf(best.length)
        if effort == FULL_EFFORT:
            return self._search(problem, Searched.before(best, is_open), pairs, is_open)
        local = self._from_chords(problem, best, pairs, np.flatnonzero(is_open))
        if effort.is_late or not effort.search:
            # The chord's geodesic is the answer. Only a pair whose chord is blocked is searched.
            is_open &= ~(self.needs_no_search & local.has_path & ~local.on_boundary)
            is_blocked = is_open & ~local.has_path
            return self._search(problem, Searched.before(local, is_open), pairs, is_blocked)
        # The search starts afresh, so that a generous limit changes no answer. Only if time runs
        # out are the chords' geodesics merged in, and for that their paths must stay in `stores`.
        best = replace(best, stores=local.stores)
        found = self._search(problem, Searched.before(best, is_open), pairs, is_open)
        if effort.is_late:
            merged = local.without_lower_bounds().merged(found.best, np.arange(len(pairs)))
            return replace(found, best=merged)
        return found

    def _search(self, problem: Problem, found: Searched, pairs: Pairs, chosen: Mask) -> Searched:
        """Search for the chosen pairs, one region at a time, until the deadline."""
        if problem.effort.is_late or not chosen.any():
            return found
        with suppress(OutOfTime):
            for plan, rows in self._by_region(pairs, np.flatnonzero(chosen)):
                if plan is None:
                    own = Searched.complete(self._from_chords(problem, found.best, pairs, rows))
                else:
                    own = plan.solve(problem, found.best, pairs, rows)
                    own.is_unsearched[rows] |= problem.effort.is_late
                found = found.updated(rows, own)
        return found

    def _from_chords(
        self, problem: Problem, best: Incumbents, pairs: Pairs, rows: Ints
    ) -> Incumbents:
        a, b = pairs.a[rows], pairs.b[rows]
        chords = Paths.chords(a, self._space.domain.difference(a, b))
        return refine(problem, best, Routes.of(chords, rows)).best

    def _by_region(self, pairs: Pairs, rows: Ints) -> Iterator[tuple[Plan | None, Ints]]:
        """Each region's plan with its pairs. The plan is None for pairs with only one geodesic."""
        if self.needs_no_search and self._plan.is_smooth:
            yield None, rows
            return
        fits_sample_box, is_short, boxes = self._plan.regions.sort(pairs.a[rows], pairs.b[rows])
        groups: list[tuple[Plan | None, Mask]] = [(self._plan, fits_sample_box), (None, is_short)]
        yield from ((plan, rows[own]) for plan, own in groups if own.any())
        if len(rest := rows[~fits_sample_box & ~is_short]):
            distinct, numbers = np.unique(boxes.reshape(len(rest), -1), axis=0, return_inverse=True)
            for number, box in enumerate(distinct):
                yield self._plan_in(tuple(box.tolist())), rest[numbers.ravel() == number]

"""The general solver: search for routes, refine each by Newton's method, keep the shortest."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._base.threads import OutOfTime
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.plan import Plan
from symmfd._geodesics.refinement.curves import SpectralCurves
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.lone import LonePair
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.polar_paths import finished_at_poles
from symmfd._geodesics.refinement.poles import Poles
from symmfd._geodesics.refinement.refiner import attempt, posed, refine
from symmfd._geodesics.refinement.truncated import is_worth_approaching
from symmfd._geodesics.search.regions import Regions
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.solution import FULL_EFFORT, Curves, Effort, Pairs, Solution, Status
from symmfd._geodesics.status import verdict
from symmfd._geometry.features import has_sharp_ridge
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# The error estimate needs a resolved path.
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
        self._per_thread = threading.local()
        self.needs_no_search = self._plan.search.is_needless
        self.batch = max(
            16, (16384 if self.needs_no_search or space.dim < 3 else 8192) // space.dim**2
        )

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        space, problem = (
            self._space,
            Problem(self._space, min(rtol, _LOOSEST_RTOL), effort, self._poles),
        )
        best, in_reserve = self._coincident(pairs), None
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            if isinstance(previous, SpectralCurves):
                best = attempt(posed(problem), best, previous.moved_to(pairs, best.length > 0)).best
            is_unsearched, has_no_route = np.isinf(best.length), np.zeros(len(pairs), bool)
            if not effort.search or effort.deadline < np.inf:
                quick = self._from_chords(problem, best, pairs, np.flatnonzero(is_unsearched))
                if effort.search and not effort.is_late:
                    # Kept aside, so that a limit which is not reached changes no answer.
                    best, in_reserve = (
                        replace(best, stores=quick.stores),
                        quick.without_lower_bounds(),
                    )
                else:
                    best = quick
                    is_unsearched &= ~(self.needs_no_search & best.has_path & ~best.on_boundary)
            rows = np.flatnonzero(is_unsearched & (effort.search | ~best.has_path))
            with suppress(OutOfTime):
                rows = rows[:0] if effort.is_late else rows
                for plan, own in self._by_region(pairs, rows):
                    if plan is None:
                        best, is_unsearched[own] = (
                            self._from_chords(problem, best, pairs, own),
                            False,
                        )
                        continue
                    best, is_unfinished, is_cut_off = plan.solve(problem, best, pairs, own)
                    is_unsearched[own], has_no_route[own] = (
                        is_unfinished[own] | effort.is_late,
                        is_cut_off[own],
                    )
            if in_reserve is not None and effort.is_late:
                best = in_reserve.merged(best, np.arange(len(best)))
            best, at_poles = finished_at_poles(problem, best, pairs)
            error, status = verdict(space, pairs, best, rtol, is_unsearched, has_no_route)

        failed = status >= Status.FAILED
        gradient = np.where((best.length == 0)[:, None, None], 0, best.gradient)
        return Solution(
            length=np.where(failed, np.nan, best.length),
            error=np.where(failed, np.nan, error),
            status=status,
            gradient=np.where(failed[:, None, None], np.nan, gradient),
            curves=SpectralCurves(pairs, best, space, at_poles),
        )

    def lone(self, a: Floats, b: Floats, rtol: float) -> float | None:
        """The length that `solve` gives one pair, if it is `OK` and can be had at once."""
        domain, rtol = self._space.domain, min(rtol, _LOOSEST_RTOL)
        is_usual = self.needs_no_search or self._regions.holds(a, b)
        is_direct = self.needs_no_search if is_usual else self._regions.sort(a[None], b[None])[1][0]
        if is_direct and self._needs_one_attempt:
            step = domain.difference(a, b) if len(domain.periodic) else b - a
            return self._lone_pair(rtol).from_chord(a, step)
        if not is_usual or (routes := self._plan.lone_routes(a, b)) is None:
            return None
        return self._lone_pair(rtol).from_routes(routes)

    def _lone_pair(self, rtol: float) -> LonePair:
        kept: dict[Any, LonePair] = vars(self._per_thread)
        if rtol not in kept:
            kept.clear()
            find_modes = not self.needs_no_search and self._space.dim == 2
            kept[rtol] = LonePair(
                Problem(self._space, rtol, poles=self._poles, find_modes=find_modes)
            )
        return kept[rtol]

    @cached_property
    def _needs_one_attempt(self) -> bool:
        problem = posed(Problem(self._space, 1.0))
        return not (
            problem.has_marks or has_sharp_ridge(self._space) or is_worth_approaching(problem)
        )

    @cached_property
    def _regions(self) -> Regions:
        return Regions(self._space)

    def _coincident(self, pairs: Pairs) -> Incumbents:
        """The length 0 for two names of one point, and nothing yet for the rest."""
        same = ~self._space.domain.difference(pairs.a, pairs.b).any(axis=1)
        if self._poles is not None:
            same |= self._poles.share_a_pole(pairs.a, pairs.b)
        return Incumbents.none(np.where(same, 0, np.inf), self._space.dim)

    def _from_chords(
        self, problem: Problem, best: Incumbents, pairs: Pairs, rows: Ints
    ) -> Incumbents:
        a, b = pairs.a[rows], pairs.b[rows]
        chords = Paths.chords(a, self._space.domain.difference(a, b))
        return refine(problem, best, Routes.of(chords, rows)).best

    def _by_region(self, pairs: Pairs, rows: Ints) -> Iterator[tuple[Plan | None, Ints]]:
        """Each plan with its pairs. None stands for the chord, which serves a short pair."""
        if not len(rows):
            return
        if self.needs_no_search and self._needs_one_attempt:
            yield None, rows
            return
        is_usual, is_short, boxes = self._regions.sort(pairs.a[rows], pairs.b[rows])
        groups: list[tuple[Plan | None, Mask]] = [(self._plan, is_usual), (None, is_short)]
        yield from ((plan, rows[own]) for plan, own in groups if own.any())
        if len(rest := rows[~is_usual & ~is_short]):
            distinct, numbers = np.unique(boxes.reshape(len(rest), -1), axis=0, return_inverse=True)
            for number, box in enumerate(distinct):
                yield self._plan_in(tuple(box.tolist())), rest[numbers.ravel() == number]

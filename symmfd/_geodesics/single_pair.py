"""One pair through the same compiled loops as a batch, without the batch's NumPy overhead.

It serves the pairs for which `Plan.solve` would only refine a chord, or a roadmap's routes.
"""

from __future__ import annotations

import threading
from typing import Any

from symmfd._base.arrays import Floats
from symmfd._geodesics.plan import Plan
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.poles import Poles
from symmfd._geodesics.refinement.single_pair import SingleRefinement
from symmfd._geodesics.restarts.subpaths import has_many_routes


class SinglePairSolver:
    def __init__(self, plan: Plan, poles: Poles | None) -> None:
        self._plan, self._poles, self._per_thread = plan, poles, threading.local()

    def length(self, a: Floats, b: Floats, rtol: float) -> float | None:
        """An `OK` length, or None if the pair needs more than this short cut offers."""
        plan, domain = self._plan, self._plan.space.domain
        if not plan.is_smooth:
            return None
        fits_sample_box = plan.search.is_needless or plan.regions.holds(a, b)
        is_short = not fits_sample_box and plan.regions.sort(a[None], b[None])[1][0]
        if plan.search.is_needless or is_short:
            step = domain.difference(a, b) if len(domain.periodic) else b - a
            return self._refinement(rtol).from_chord(a, step)
        routes = plan.search.single(a, b) if fits_sample_box and plan.needs_only_a_roadmap else None
        if routes is None or has_many_routes(routes, 1)[0]:
            return None
        return self._refinement(rtol).from_routes(routes)

    def _refinement(self, rtol: float) -> SingleRefinement:
        """Each thread keeps the one for its latest tolerance."""
        kept: dict[Any, SingleRefinement] = vars(self._per_thread)
        if rtol not in kept:
            kept.clear()
            space = self._plan.space
            tries_both_sides = not self._plan.search.is_needless and space.dim == 2
            problem = Problem(space, rtol, poles=self._poles, tries_both_sides=tries_both_sides)
            kept[rtol] = SingleRefinement(problem)
        return kept[rtol]

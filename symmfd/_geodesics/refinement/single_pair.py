"""One pair through the refinement loop, with arrays that are bound once and filled in place."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.loops import pool_signature as at
from symmfd._geodesics.refinement.mesh import DEGREE
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.pool import FIRST_STATE, Pool
from symmfd._geodesics.search.routes import CELLS_PER_ELEMENT, Routes
from symmfd._geometry.basis import fitting
from symmfd._geometry.loops.signatures import FIT

_ROUTES, _ELEMENTS, _LARGEST = 64, 512, 64


class SingleRefinement:
    """For one thread, and for a problem with no walls or junctions.

    Each method returns the length that a batch would, or None if the pair needs Python's
    inspection.
    """

    def __init__(self, problem: Problem) -> None:
        dim, segments = problem.space.dim, CELLS_PER_ELEMENT * _ELEMENTS
        self._pool = Pool(problem, np.array([1, _ROUTES, 4 * _ROUTES, 4 * _ELEMENTS, _LARGEST]))
        self._nothing = Incumbents.none(np.array([np.inf]), dim).table
        self._tolerances, self._counts = np.array(problem.tolerances), [0] * (at.COUNTS - at.KEPT)
        self._fit = FIT.bound(
            ends=np.empty((segments, 2, dim)),
            spans=np.empty(segments),
            weights=np.empty(segments),
            lines=4 * _ROUTES,
            starts=np.empty(4 * _ROUTES + 1, np.int64),
            elements=_ELEMENTS,
            element_starts=self._pool.job.starts,
            degree=DEGREE,
            fit=fitting(DEGREE)[1],
        )

    def from_chord(self, a: Floats, step: Floats) -> float | None:
        job = self._pool.job
        job.origins[0], job.coefficients[0], job.spans[0] = a, 0, 1
        job.coefficients[0, -1], job.starts[1], job.order[0] = step, 1, 0
        return self._length(1, 1, 1)

    def from_routes(self, routes: Routes) -> float | None:
        """Refine the routes from the same starts as `routes.smoothed` gives."""
        lines, fit, job = routes.lines, self._fit.record, self._pool.job
        count, segments = len(routes.pairs), len(lines.spans)
        starts = [0, *accumulate(lines.counts.tolist())]
        counts = [int(needed) + 1 for needed in np.add.reduceat(routes.needs, starts[:-1]).tolist()]
        if count > _ROUTES or segments > len(fit.spans) or (used := sum(counts)) > _ELEMENTS:
            return None
        job.starts[1 : count + 1], job.origins[:count] = list(accumulate(counts)), lines.origins
        job.order[:count] = sorted(range(count), key=counts.__getitem__)
        if segments == count:
            job.starts[1 : count + 1], job.order[:count] = starts[1:], starts[:-1]
            job.coefficients[:count] = lines.raised(DEGREE).coefficients
            job.spans[:count] = lines.spans
            return self._length(count, count, 1)
        fit.ends[:segments], fit.spans[:segments] = lines.coefficients, lines.spans
        fit.weights[:segments], fit.starts[: count + 1] = routes.needs, starts
        self._fit.limit("lines", count)
        self._fit()
        job.coefficients[:used] = fit.coefficients[:used]
        job.spans[:used] = fit.element_spans[:used]
        return self._length(count, used, max(counts))

    def _length(self, paths: int, elements: int, largest: int) -> float | None:
        pool, job = self._pool, self._pool.job
        job.states[:paths, : at.INSPECTED], job.tolerances[:paths] = FIRST_STATE, self._tolerances
        job.best[:], job.counts[:] = self._nothing, [paths, elements, largest, *self._counts]
        while job.counts[at.PATHS]:
            if pool.run_round() != 0:
                return None
        length = float(job.best[0, at.BEST_LENGTH])
        return length if length < np.inf and not job.counts[at.UNRESOLVED] else None

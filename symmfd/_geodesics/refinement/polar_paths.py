"""Finish the paths that came near a pole in the chart that is regular there."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._geodesics.refinement.attempts import attempt
from symmfd._geodesics.refinement.curves import PolarPaths
from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents
from symmfd._geodesics.refinement.loops.pool_signature import STALLED
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.tolerances import STRICTNESS
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.features import has_sharp_ridge


def finished_at_poles(
    problem: Problem, best: Incumbents, pairs: Pairs
) -> tuple[Incumbents, PolarPaths | None]:
    """The incumbents, and those of their paths that lie in the regular chart."""
    poles, found = problem.poles, None
    if poles is None:
        return best, None
    if best.polar:
        near = Candidates.joined(list(best.polar))
        to_beat = Incumbents.none(best.length, poles.chart.dim)
        to_beat.error[:], to_beat.lower_bound[:] = best.error, best.lower_bound
        in_chart = Problem(poles.chart, problem.rtol, problem.effort, strictness=STRICTNESS)
        if has_sharp_ridge(problem.space):
            in_chart = replace(in_chart, is_sliding=True, is_graded=True)
        outcome = attempt(in_chart, to_beat, replace(near, paths=poles.unfolded(near.paths)))
        stalled = outcome.ending == STALLED
        regular = outcome.best.with_lower_bounds(near.pairs[stalled], outcome.least[stalled])
        rows = np.flatnonzero(regular.has_path)
        ends = np.stack([pairs.a[rows], pairs.b[rows]], axis=1)
        best = best.without_paths(rows, regular, poles.pulled_back(ends, regular.gradient[rows]))
        found = PolarPaths(poles, rows, regular.paths(rows)) if len(rows) else None
    if not poles.is_uneven:
        return best, found
    gains = np.zeros(len(best))
    if len(rows := np.flatnonzero(best.has_path)):
        gains[rows] = poles.corner_gains(best.paths(rows), is_regular=False)
    if found is not None:
        gains[found.rows] = poles.corner_gains(found.paths, is_regular=True)
    return best.with_lower_bounds(
        np.flatnonzero(gains), (best.length * (1 - gains))[gains > 0]
    ), found

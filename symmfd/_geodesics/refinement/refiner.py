"""Take each route to its geodesic, and keep each pair's shortest.

A smoothed copy of the route is refined first. If that reaches no geodesic inside the domain, the
route is pulled taut and retried with what it lacked: a start that suits a badly scaled chart, a
mesh that follows narrow features, or walls on the bounds.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Ints, Mask
from symmfd._geodesics.refinement.attempts import attempt
from symmfd._geodesics.refinement.continuation import level_set_start, polyline_start
from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents
from symmfd._geodesics.refinement.loops.pool_signature import (
    BEATEN,
    CONVERGED,
    DIVERGED,
    INFEASIBLE,
    STALLED,
)
from symmfd._geodesics.refinement.mesh import DEGREE
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.pool import Outcome
from symmfd._geodesics.refinement.starts import first_start, must_be_taut, taut
from symmfd._geodesics.refinement.tolerances import UNREFINED
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.solution import Effort
from symmfd._geometry.features import has_sharp_ridge, ridges
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# Taut routes of equal length are compared this share of the way along. It is off centre, so that
# mirror images differ.
_COMPARED_AT = np.array([0.43])


@dataclass(frozen=True)
class Retry:
    """Another attempt for the candidates that ended in one of these ways."""

    endings: tuple[int, ...]
    problem: Problem
    #: Turns taut routes into the paths to start from. By default they are used as they are.
    start: Callable[[Space, Paths, Effort], Paths] | None = None


def refine(
    problem: Problem,
    best: Incumbents,
    routes: Routes,
    starts: Paths | None = None,
    *,
    required: bool = True,
) -> Outcome:
    """Improve the incumbents by the geodesics that these routes lead to.

    `starts` are smooth paths to try first, one for each route. A `required` route gets every retry,
    and if it still fails it leaves a lower bound on its pair's distance.
    """
    space, count = problem.space, len(routes.pairs)
    found = Outcome(best, np.tile([DIVERGED, 0.0, np.inf], (count, 1)))
    if not count or problem.effort.is_late:
        return found
    lines = Candidates(routes.lines, routes.pairs, sum(map(len, best.lines)) + np.arange(count))
    found = replace(found, best=replace(best, lines=(*best.lines, routes.lines)))
    problem = replace(problem, is_optional=not required).with_constraints()

    # No smooth start crosses a sharp ridge, so there every route goes straight to the retries.
    if not has_sharp_ridge(space):
        if starts is None and must_be_taut(space):
            found = _retried(Retry((DIVERGED,), problem), found, lines)
        else:
            smooth = first_start(space, routes) if starts is None else starts
            found = attempt(problem, found.best, replace(lines, paths=smooth))
    if ((found.ending == CONVERGED) | (found.ending == BEATEN)).all():
        return found
    for retry in _retries(problem, required):
        found = _retried(retry, found, lines)
    return _with_lower_bounds(space, found, lines) if required else found


def _retries(problem: Problem, required: bool) -> list[Retry]:
    """In the order in which they are tried."""
    space, is_sharp, retries = problem.space, has_sharp_ridge(problem.space), []
    # A layer of a network has no level sets to follow, but a narrow unit needs the graded mesh too.
    if ridges(space) or problem.has_walls or space.program.kernel("density").has_arrays:
        endings = (DIVERGED, STALLED, *[INFEASIBLE] * (problem.has_walls and required))
        graded = replace(problem, is_sliding=True, is_graded=not space.is_polynomial)
        start = level_set_start if ridges(space) and not problem.has_walls else None
        retries.append(Retry(endings, graded, start))
    if required and not problem.is_sliding:
        if is_sharp:
            retries.append(Retry((DIVERGED, STALLED), problem, polyline_start))
        else:
            retries.insert(0, Retry((DIVERGED,), problem, polyline_start))
    if required and space.domain.boundaries and not problem.has_walls:
        walled = replace(problem, has_walls=True, is_sliding=is_sharp, is_graded=is_sharp)
        retries.append(Retry((INFEASIBLE, DIVERGED), walled))
    return retries


def _retried(retry: Retry, found: Outcome, lines: Candidates) -> Outcome:
    space, effort = retry.problem.space, retry.problem.effort
    if not len(rows := _could_still_win(found, lines, retry.endings)) or effort.is_late:
        return found
    table = found.table.copy()
    pulled, is_copy = _distinct(space, lines.take(rows))
    table[rows[is_copy]] = BEATEN, np.inf, np.inf
    rows = rows[~is_copy]
    paths = retry.start(space, pulled.paths, effort) if retry.start else pulled.paths.raised(DEGREE)
    outcome = attempt(retry.problem, found.best, replace(pulled, paths=paths))
    # If the retry fails outright, a path that stalled is still the best that is known of its route.
    is_kept = (found.ending[rows] == STALLED) & np.isin(outcome.ending, (DIVERGED, INFEASIBLE))
    table[rows[~is_kept]] = outcome.table[~is_kept]
    return Outcome(outcome.best, table)


def _could_still_win(found: Outcome, lines: Candidates, endings: tuple[int, ...]) -> Ints:
    """The candidates that ended in one of these ways, unless they are surely too long."""
    has_lost = (found.ending != DIVERGED) & (found.least >= found.best.length[lines.pairs])
    return np.flatnonzero((found.ending[:, None] == endings).any(axis=1) & ~has_lost)


def _with_lower_bounds(space: Space, found: Outcome, lines: Candidates) -> Outcome:
    """Record, for each candidate that did not converge, the least length that it might reach."""
    best = found.best
    if len(rows := _could_still_win(found, lines, (INFEASIBLE, DIVERGED))):
        lengths = np.nan_to_num(taut(space, lines.paths.take(rows))[1], nan=np.inf)
        best = best.with_lower_bounds(lines.pairs[rows], UNREFINED * lengths)
    stalled = found.ending == STALLED
    return replace(found, best=best.with_lower_bounds(lines.pairs[stalled], found.least[stalled]))


def _distinct(space: Space, lines: Candidates) -> tuple[Candidates, Mask]:
    """Pull the routes taut, and drop those that then repeat another. Also returns which did."""
    pulled, lengths = taut(space, lines.paths)
    shapes = np.c_[lengths, pulled.at(_COMPARED_AT)[:, 0] - pulled.origins].astype(np.float32)
    firsts = np.unique(np.c_[lines.pairs, pulled.counts, shapes], axis=0, return_index=True)[1]
    is_copy = np.ones(len(lines), bool)
    is_copy[firsts] = False
    return replace(lines, paths=pulled).take(~is_copy), is_copy

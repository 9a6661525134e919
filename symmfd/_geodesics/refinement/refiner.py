"""Take each route to its geodesic, and keep each pair's shortest.

A route's smoothed copy is refined first. If that comes to no geodesic inside the domain, the route
is pulled taut and tried again with what it lacked: a start that suits a badly scaled chart, a mesh
that follows narrow features, or walls on the bounds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Ints
from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents
from symmfd._geodesics.refinement.joints import escapes, jointed
from symmfd._geodesics.refinement.loops.pool_signature import (
    BEATEN,
    CONVERGED,
    DIVERGED,
    INFEASIBLE,
    STALLED,
)
from symmfd._geodesics.refinement.mesh import DEGREE, Mesh
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.pool import Outcome, refine_candidates
from symmfd._geodesics.refinement.starts import held_start, polyline_start, simplified, taut
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.solution import Effort
from symmfd._geometry.features import has_sharp_ridge, ridges
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# A route that could not be refined is taken to shrink to no less than this share of itself.
_TAUT = 0.95
# Two paths that are never further apart than this share of their length are one.
_ALONGSIDE = 1e-3
# Two routes of one length are the same if they are at the same place at this time.
_MARK = np.array([0.43])
# A path that a crease or a face holds is followed further if it is within this share of the best.
_WITHIN_REACH = 0.05
_MOST_ESCAPES = 12

#: The endings that it is for, its problem, and how it starts from a taut route.
Attempt = tuple[tuple[int, ...], Problem, Callable[[Space, Paths, Effort], Paths]]


def posed(problem: Problem) -> Problem:
    """With the walls and the sliding joints that every path on its space needs."""
    outline = problem.space.program.outline
    has_walls = problem.has_walls or problem.space.domain.constrained or outline.has_creases
    is_sliding = problem.is_sliding or outline.has_creases or outline.has_corners
    return replace(problem, has_walls=has_walls, is_sliding=is_sliding)


def refine(
    problem: Problem,
    best: Incumbents,
    routes: Routes,
    starts: Paths | None = None,
    *,
    required: bool = True,
) -> Outcome:
    """The incumbents, improved by the geodesics that these routes lead to, and how each ended.

    `starts` are smooth paths to try first. A route that is `required` gets every second start, and
    if it still fails it leaves a lower bound on its pair's distance.
    """
    space, count, first = problem.space, len(routes.pairs), sum(map(len, best.lines))
    found = Outcome(best, np.tile([DIVERGED, 0.0, np.inf], (count, 1)))
    if not count or problem.effort.is_late:
        return found
    lines = Candidates(routes.lines, routes.pairs, first + np.arange(count))
    best = replace(best, lines=(*best.lines, routes.lines))
    problem = posed(replace(problem, is_optional=not required))
    is_sharp, pulled_first = has_sharp_ridge(space), starts is None and _must_be_taut(space)
    if not (is_sharp or pulled_first):
        smooth = _first_start(space, routes) if starts is None else starts
        found = attempt(problem, best, replace(lines, paths=smooth))
        best = found.best

    def still_open(*endings: int) -> Ints:
        has_lost = (found.ending != DIVERGED) & (found.least >= best.length[lines.pairs])
        return np.flatnonzero(np.isin(found.ending, endings) & ~has_lost)

    again: list[Attempt] = (
        [((DIVERGED,), problem, _raised)] if pulled_first and not is_sharp else []
    )
    again += _second_attempts(problem, required) if (found.ending != CONVERGED).any() else ()
    for endings, harder, start in again:
        if len(rows := still_open(*endings)) and not problem.effort.is_late:
            pulled, is_copy = _distinct(space, lines.take(rows))
            found.table[rows[is_copy]], rows = (BEATEN, np.inf, np.inf), rows[~is_copy]
            pulled = replace(pulled, paths=start(space, pulled.paths, problem.effort))
            outcome = attempt(harder, best, pulled)
            # A path that stalled is still the best that is known of its route, if a new try fails.
            has_failed = np.isin(outcome.ending, (DIVERGED, INFEASIBLE))
            is_news = (found.ending[rows] != STALLED) | ~has_failed
            found.table[rows[is_news]], best = outcome.table[is_news], outcome.best
    if required and len(rows := still_open(INFEASIBLE, DIVERGED)):
        failed, lengths = taut(space, lines.paths.take(rows))
        lengths = np.nan_to_num(lengths, nan=np.inf)
        lengths[_are_the_best(space, best, failed, lines.pairs[rows])] = np.inf
        best = best.with_lower_bounds(lines.pairs[rows], _TAUT * lengths)
    stalled = np.flatnonzero((found.ending == STALLED) & required)
    return Outcome(best.with_lower_bounds(lines.pairs[stalled], found.least[stalled]), found.table)


def _are_the_best(space: Space, best: Incumbents, paths: Paths, pairs: Ints) -> Ints:
    """The paths that run along their incumbents, and so lead nowhere new."""
    if not len(rows := np.flatnonzero(best.has_path[pairs])):
        return rows
    times = np.linspace(0, 1, 33)
    points, others = (own.at(times) for own in (best.paths(pairs[rows]), paths.take(rows)))
    gaps = space.speed(*(x.reshape(-1, space.dim) for x in (points, others - points)))
    return rows[gaps.reshape(len(rows), -1).max(axis=1) < _ALONGSIDE * best.length[pairs[rows]]]


def _must_be_taut(space: Space) -> bool:
    """Smoothing would cut corners, and could take a path through a thin wall or out of a layer."""
    outline = space.program.outline
    return outline.has_corners or (outline.has_creases and space.domain.constrained)


def _first_start(space: Space, routes: Routes) -> Paths:
    if _must_be_taut(space):
        return taut(space, routes.lines)[0].raised(DEGREE)
    if space.program.outline.has_creases:
        return simplified(space, routes.lines).raised(DEGREE)
    return routes.smoothed(DEGREE)


def _second_attempts(problem: Problem, required: bool) -> Iterator[Attempt]:
    space = problem.space
    may_be_badly_scaled, is_sharp = required and not problem.is_sliding, has_sharp_ridge(space)
    if may_be_badly_scaled and not is_sharp:
        yield (DIVERGED,), problem, polyline_start
    # The units of a layer have no levels to keep to, but a narrow one still needs the graded mesh.
    if ridges(space) or problem.has_walls or space.program.kernel("density").has_arrays:
        endings = (DIVERGED, STALLED, *[INFEASIBLE] * (problem.has_walls and required))
        sliding = replace(problem, is_sliding=True, is_graded=not space.is_plain)
        yield endings, sliding, held_start if ridges(space) and not problem.has_walls else _raised
    if may_be_badly_scaled and is_sharp:
        yield (DIVERGED, STALLED), problem, polyline_start
    if required and space.domain.boundaries and not problem.has_walls:
        walled = replace(problem, has_walls=True, is_sliding=is_sharp, is_graded=is_sharp)
        yield (INFEASIBLE, DIVERGED), walled, _raised


def _raised(space: Space, lines: Paths, effort: Effort) -> Paths:
    return lines.raised(DEGREE)


def _distinct(space: Space, lines: Candidates) -> tuple[Candidates, np.ndarray]:
    """The routes pulled taut, without those that then coincide; and a mask of those."""
    pulled, lengths = taut(space, lines.paths)
    shapes = np.c_[lengths, pulled.at(_MARK)[:, 0] - pulled.origins].astype(np.float32)
    is_copy = np.ones(len(lines), bool)
    is_copy[np.unique(np.c_[lines.pairs, pulled.counts, shapes], axis=0, return_index=True)[1]] = (
        False
    )
    return replace(lines, paths=pulled).take(~is_copy), is_copy


def attempt(problem: Problem, best: Incumbents, candidates: Candidates) -> Outcome:
    """Refine smooth paths on the mesh that a `posed` problem needs."""
    outline = problem.space.program.outline
    if not len(candidates):
        return Outcome(best, np.empty((0, 3)))
    if not (outline.has_creases or outline.has_corners):
        return _on_a_new_mesh(problem, best, candidates)
    # A path that a false wall holds may be longer than another until it escapes. So each runs
    # alone.
    count, reach = len(candidates), 1 + _WITHIN_REACH
    own = Incumbents.none(reach * best.length[candidates.pairs], problem.space.dim)
    first = _on_a_new_mesh(
        problem, replace(own, stores=best.stores), replace(candidates, pairs=np.arange(count))
    )
    own = first.best
    rows = np.sort(
        np.unique(
            np.c_[candidates.pairs, own.length.astype(np.float32)], axis=0, return_index=True
        )[1]
    )
    for _ in range(_MOST_ESCAPES):
        shortest = best.length.copy()
        np.minimum.at(shortest, candidates.pairs, own.length)
        if not len(
            rows := rows[(own.has_path & (own.length < reach * shortest[candidates.pairs]))[rows]]
        ):
            break
        starts, held = escapes(
            problem.space, own.mesh(rows), own.length[rows], problem.tolerances[1]
        )
        if not len(held):
            break
        rows, before = rows[held], own
        if outline.has_creases:
            # The fine mesh along a crease is of no use once the path has left it.
            chords = replace(starts, coefficients=starts.coefficients[:, [0, -1]])
            starts = _first_start(problem.space, Routes.of(chords, rows))
        outcome = _on_a_new_mesh(problem, own, Candidates(starts, rows, candidates.routes[rows]))
        own = outcome.best
        is_better = (own.length + own.error < before.length + before.error)[rows]
        first.table[rows[is_better]] = outcome.table[is_better]
        rows = rows[own.length[rows] < before.length[rows] - own.error[rows]]
    else:
        own = own.with_lower_bounds(rows, _TAUT * own.length[rows])
    return replace(first, best=best.merged(own, candidates.pairs))


def _on_a_new_mesh(problem: Problem, best: Incumbents, candidates: Candidates) -> Outcome:
    if not problem.has_marks:
        return refine_candidates(problem, best, candidates)
    if problem.is_sliding:
        mesh = jointed(problem.space, candidates.paths, problem.rtol if problem.is_graded else None)
    else:
        mesh = Mesh.marked(candidates.paths)
    return refine_candidates(problem, best, replace(candidates, paths=mesh.paths), mesh.marks)

"""One attempt at refining some paths: mesh them, run the loop, and release false constraints.

An element is kept on one side of each crease, and of one face of each obstacle. That constraint is
false where the path would be shorter through the crease, or where the face has ended. Such a path
is moved past it and refined again.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents
from symmfd._geodesics.refinement.junctions import with_junctions
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.pool import Outcome, refine_candidates
from symmfd._geodesics.refinement.releasing import released
from symmfd._geodesics.refinement.starts import first_start
from symmfd._geodesics.refinement.tolerances import UNREFINED
from symmfd._geodesics.search.routes import Routes

# A path is released only while it is at most so many times as long as its pair's shortest.
_WITHIN_REACH = 1.05
_MOST_RELEASES = 12


def attempt(problem: Problem, best: Incumbents, candidates: Candidates) -> Outcome:
    """Refine smooth paths. The problem must be `with_constraints`."""
    outline = problem.space.program.outline
    if not len(candidates):
        return Outcome(best, np.empty((0, 3)))
    if outline.has_creases or outline.has_corners:
        return _with_releases(problem, best, candidates)
    return _on_a_new_mesh(problem, best, candidates)


def _on_a_new_mesh(problem: Problem, best: Incumbents, candidates: Candidates) -> Outcome:
    if not problem.has_marks:
        return refine_candidates(problem, best, candidates)
    if problem.is_sliding:
        rtol = problem.rtol if problem.is_graded else None
        mesh = with_junctions(problem.space, candidates.paths, rtol)
    else:
        mesh = Mesh.marked(candidates.paths)
    return refine_candidates(problem, best, replace(candidates, paths=mesh.paths), mesh.marks)


def _with_releases(problem: Problem, best: Incumbents, candidates: Candidates) -> Outcome:
    """A candidate may trail until it is released, so each has a row of incumbents to itself."""
    space, pairs = problem.space, candidates.pairs
    own = replace(
        Incumbents.none(_WITHIN_REACH * best.length[pairs], space.dim), stores=best.stores
    )
    first = _on_a_new_mesh(problem, own, replace(candidates, pairs=np.arange(len(pairs))))
    own, table = first.best, first.table
    # Candidates of one pair that came to the same length are followed once.
    keys = np.c_[pairs, own.length.astype(np.float32)]
    rows = np.sort(np.unique(keys, axis=0, return_index=True)[1])
    for _ in range(_MOST_RELEASES):
        shortest = best.length.copy()
        np.minimum.at(shortest, pairs, own.length)
        is_close = own.has_path & (own.length < _WITHIN_REACH * shortest[pairs])
        if not len(rows := rows[is_close[rows]]):
            break
        starts, moved = released(space, own.mesh(rows), own.length[rows], problem.tolerances[1])
        if not len(rows := rows[moved]):
            break
        if space.program.outline.has_creases:
            # The fine mesh along a crease is of no use once the path has left it.
            chords = replace(starts, coefficients=starts.coefficients[:, [0, -1]])
            starts = first_start(space, Routes.of(chords, rows))
        outcome = _on_a_new_mesh(problem, own, Candidates(starts, rows, candidates.routes[rows]))
        before, own = own, outcome.best
        is_better = (own.length + own.error < before.length + before.error)[rows]
        table[rows[is_better]] = outcome.table[is_better]
        rows = rows[own.length[rows] < before.length[rows] - own.error[rows]]
    else:
        own = own.with_lower_bounds(rows, UNREFINED * own.length[rows])
    return Outcome(best.merged(own, pairs), table)

"""The refinement loop: solve, estimate, drop the candidates that cannot win, split, and repeat.

Both halves of a round are compiled, `loops.solve` and `loops.rounds`. Python only makes room, and
inspects the few paths for which the compiled bounds settle nothing.
"""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import checkpoint
from symmfd._geodesics.refinement import tolerances
from symmfd._geodesics.refinement.grading import graded, turned_back
from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents, Store
from symmfd._geodesics.refinement.loops import pool_signature as at
from symmfd._geodesics.refinement.loops import signatures as newton
from symmfd._geodesics.refinement.mesh import DEGREE, Mesh
from symmfd._geodesics.refinement.newton import NewtonCall, Problem
from symmfd._geodesics.refinement.truncated import truncated_newton, uses_truncated_newton
from symmfd._geodesics.solution import FULL_EFFORT, Effort
from symmfd._geometry.basis import basis, restrictions
from symmfd._geometry.features import has_grids
from symmfd._geometry.measuring import missed_by_nodes
from symmfd._geometry.paths import MOST_PIECES, Paths, ranks

#: The columns of a state that hold its history, before its first round.
FIRST_STATE = np.where(np.arange(at.INSPECTED) < at.LAST_LENGTH, 0, np.inf)

_HALFWAY = np.ascontiguousarray(basis(DEGREE, np.array([0.5]))[0][0])
_GAINS = np.arange(MOST_PIECES) ** (2.0 * DEGREE)
_PUSHES = np.array(tolerances.PUSHES)
# A path is split no further once it has this many elements, or entries in its banded Hessian. With
# sliding breakpoints the limit is lower: steps cost more, and the junctions cause any error left.
_MOST_ELEMENTS, _MOST_ENTRIES, _MOST_SLIDING_ELEMENTS = 1500, 2e6, 400
# Limits on memory, in coefficients: of one round, beyond which its pairs are halved; and of the
# pools that a thread keeps.
_MOST_AT_ONCE, _MOST_KEPT, _POOLS_KEPT = 1 << 21, 1 << 23, 4
# The rounds from which Python inspects a path for hidden length, and for nearby poles. Two rounds
# of splitting cost less than the first test, and a path far from any pole converges in four.
_MEASURE_FROM, _POLES_FROM, _NEVER = 2, 4, 1 << 30
# The share of the tolerance that one element may hide unexamined.
_NEGLIGIBLE = 2e-3
# The relative error that is charged to a path which a junction keeps from moving.
_HELD_BACK = 0.1
# The safety factor on the gap between two quadratures of a spline. At its knots they may err alike.
_ACROSS_KNOTS = 5.0

_per_thread = threading.local()


@dataclass(frozen=True)
class Outcome:
    """The incumbents after some candidates were refined, and how each candidate ended."""

    best: Incumbents
    #: A row for each candidate, with the three properties below.
    table: Floats

    @property
    def ending(self) -> Floats:
        """Why each ended, as in `loops.pool_signature`."""
        return self.table[:, 0]

    @property
    def least(self) -> Floats:
        """The least length that each might have come to."""
        return self.table[:, 1]

    @property
    def length(self) -> Floats:
        return self.table[:, 2]


@dataclass(frozen=True)
class _Round:
    """Paths that wait for a round, with a state and two tolerances each."""

    mesh: Mesh
    states: Floats
    tolerances: Floats

    def take(self, which: Mask) -> _Round:
        return _Round(self.mesh.take(which), self.states[which], self.tolerances[which])


class Pool:
    """Memory for one round's paths and their successors, bound to the two compiled loops."""

    def __init__(self, problem: Problem, sizes: Ints) -> None:
        """`sizes`: the most pairs, routes, paths, elements, and elements in one path."""
        space, dim, self.sizes = problem.space, problem.space.dim, sizes
        pairs, routes, paths, elements, largest = sizes.tolist()
        room = Paths(
            np.empty((paths, dim)),
            np.zeros(paths, np.int64),
            np.empty((elements, DEGREE + 1, dim)),
            np.empty(elements),
        )
        marks = np.empty((elements, (newton.NORMAL + 2 * dim) * problem.has_marks))
        self._newton = NewtonCall(problem, Mesh(room, marks), largest)
        shared = "origins starts coefficients spans marks tolerances order solved per_element"
        shared += " per_path end_gradients modes"
        most = _MOST_SLIDING_ELEMENTS if problem.is_sliding else _MOST_ELEMENTS
        self._rounds = at.ROUNDS.bound(
            **{name: getattr(self._newton.job, name) for name in shared.split()},
            kernel=None if space.is_polynomial else space.program.kernel("enclosure"),
            jumps=float(_jumps_hide(problem)),
            rtol=problem.rtol,
            quadrature_safety=_ACROSS_KNOTS if has_grids(space) else 1.0,
            lower=space.domain.lower,
            upper=space.domain.upper,
            has_walls=problem.has_walls,
            is_sliding=problem.is_sliding,
            measure_from=0 if problem.is_sliding else _MEASURE_FROM,
            inspect_from=0 if problem.is_graded else _POLES_FROM if problem.poles else _NEVER,
            most_elements=int(min(most, _MOST_ENTRIES / ((DEGREE + 1) * dim) ** 2)),
            is_optional=problem.is_optional,
            are_distinct=problem.are_distinct,
            halfway=_HALFWAY,
            most_pieces=MOST_PIECES,
            restrictions=restrictions(DEGREE, MOST_PIECES),
            gains=_GAINS,
            pushes=_PUSHES,
            pairs=pairs,
            routes=routes,
        )
        self.job = self._rounds.record
        self._room = paths // MOST_PIECES, elements // MOST_PIECES, largest

    def run_round(self, effort: Effort = FULL_EFFORT) -> int | None:
        """Solve and judge each path.

        Returns how many paths need inspection before `end_round`, or None if the pool is too small.
        """
        paths, elements, largest, kept = self.job.counts.tolist()[: at.STORE]
        most_paths, most_elements, most_in_one = self._room
        if paths > most_paths or max(elements, kept // 3) > most_elements or largest > most_in_one:
            return None
        self._newton.solve(paths, elements, effort)
        self._rounds()
        return int(self.job.counts[at.INSPECTING])

    def end_round(self) -> None:
        self._rounds()

    def load(self, waiting: _Round) -> None:
        job, paths = self.job, waiting.mesh.paths
        count, elements = len(paths), len(paths.spans)
        job.origins[:count], job.starts[: count + 1] = paths.origins, paths.starts
        job.coefficients[:elements], job.spans[:elements] = paths.coefficients, paths.spans
        job.marks[:elements], job.tolerances[:count] = waiting.mesh.marks, waiting.tolerances
        job.states[:count, : at.INSPECTED] = waiting.states
        job.order[:count] = np.argsort(paths.counts, kind="stable")
        job.counts[:] = 0
        job.counts[: at.KEPT] = count, elements, paths.counts.max()

    def mesh(self, coefficients: Floats) -> Mesh:
        """A view of the paths, with their `coefficients` from before the solve or after it."""
        job, (count, elements) = self.job, self.job.counts[: at.LARGEST]
        counts = np.diff(job.starts[: count + 1])
        paths = Paths(job.origins[:count], counts, coefficients[:elements], job.spans[:elements])
        return Mesh(paths, job.marks[:elements])

    def unloaded(self) -> _Round:
        job, count = self.job, self.job.counts[at.PATHS]
        own = _Round(
            self.mesh(job.coefficients), job.states[:count, : at.INSPECTED], job.tolerances[:count]
        )
        return own.take(np.ones(count, bool))


def refine_candidates(
    problem: Problem, best: Incumbents, candidates: Candidates, marks: Floats | None = None
) -> Outcome:
    """Refine each candidate until it ends. `marks` are those of a `Mesh`, if there are any."""
    count = len(candidates)
    states, endings = np.tile(FIRST_STATE, (count, 1)), np.zeros((count, 3))
    states[:, at.PAIR], states[:, at.ROUTE] = candidates.pairs, np.arange(count)
    mesh = Mesh.unmarked(candidates.paths) if marks is None else Mesh(candidates.paths, marks)
    waiting = [_Round(mesh, states, np.tile(problem.tolerances, (count, 1)))] * (count > 0)
    while waiting:
        own = waiting.pop()
        pairs = own.states[:, at.PAIR]
        if own.mesh.paths.coefficients.size > _MOST_AT_ONCE and np.ptp(pairs):
            is_early = pairs < pairs.mean()
            waiting += [own.take(~is_early), own.take(is_early)]
            continue
        if problem.is_graded:
            own = replace(own, mesh=graded(problem.space, own.mesh, problem.rtol))
        pool = _pool_for(problem, len(best), count, own.mesh.paths)
        pool.load(own)
        pool.job.best[: len(best)], pool.job.endings[:count] = best.table, endings
        pool.job.counts[at.STORE] = len(best.stores)
        polar = _run(problem, pool, candidates.routes)
        best = _taken_out(pool, best, candidates.routes, polar)
        endings = pool.job.endings[:count].copy()
        if pool.job.counts[at.PATHS]:
            waiting.append(pool.unloaded())
    return Outcome(best, endings)


def _run(problem: Problem, pool: Pool, routes: Ints) -> list[Candidates]:
    """Run rounds until no path is left, or the paths need a new mesh or a larger pool.

    Returns the candidates that came near a pole.
    """
    job, polar, approaches = pool.job, [], uses_truncated_newton(problem)
    while job.counts[at.PATHS]:
        checkpoint()
        job.counts[at.IS_LAST] = problem.effort.is_late
        if approaches:
            paths = pool.mesh(job.coefficients).paths
            paths.coefficients[:] = truncated_newton(problem, paths).coefficients
        if (to_inspect := pool.run_round(problem.effort)) is None:
            break
        if to_inspect:
            polar += _inspect(problem, pool, routes)
            pool.end_round()
        if problem.is_graded:
            break
    return polar


def _jumps_hide(problem: Problem) -> bool:
    """Whether an element may cross a crease. Walls prevent that, except for creases in arrays."""
    return not problem.has_walls or problem.space.program.structure.has_creased_arrays


def _inspect(problem: Problem, pool: Pool, routes: Ints) -> list[Candidates]:
    """Replace the compiled bounds by measurements. Returns the paths that are near a pole."""
    space, job, whole = problem.space, pool.job, pool.mesh(pool.job.solved)
    rows = np.flatnonzero(job.states[: len(whole), at.INSPECTED])
    mesh, elements = whole.take(rows), whole.paths.elements_of(rows)
    paths, found = mesh.paths, job.findings[elements]
    lengths = job.per_element[elements, newton.LENGTH]
    allowed = _NEGLIGIBLE * problem.rtol * paths.total(lengths)[paths.owners]
    if (found[:, at.HIDDEN] > allowed).any():
        missed = missed_by_nodes(space, paths, allowed, _jumps_hide(problem))
        found[:, at.MISSED], found[:, at.HIDDEN] = missed.length, missed.error
    if space.domain.constrained or found[:, at.LEAVES].any():
        is_suspect = space.domain.constrained | (found[:, at.LEAVES] > 0)
        is_suspect &= paths.total(job.per_element[elements, newton.DEPTH])[paths.owners] == 0
        found[:, at.LEAVES] = is_suspect & space.domain.blocked(paths)
    job.findings[elements] = found
    if problem.is_graded:
        held_back = np.unique(paths.owners[turned_back(space, mesh)])
        job.per_path[rows[held_back], newton.REMAINING] += (
            2 * _HELD_BACK * paths.total(lengths)[held_back] ** 2
        )
    if problem.poles is None or not (is_near := problem.poles.are_approached(paths)).any():
        return []
    job.states[rows[is_near], at.IS_POLAR] = 1
    pairs, own = job.states[rows[is_near]][:, [at.PAIR, at.ROUTE]].T.astype(np.int64)
    return [Candidates(paths.timed_by(lengths).take(is_near), pairs, routes[own])]


def _taken_out(pool: Pool, best: Incumbents, routes: Ints, polar: list[Candidates]) -> Incumbents:
    """The incumbents, with the paths that the pool has accepted copied into a new store."""
    job, table = pool.job, pool.job.best[: len(best)].copy()
    rows = np.flatnonzero(table[:, at.SOURCE] == len(best.stores))
    firsts, counts, own = (table[:, k] for k in (at.FIRST_ELEMENT, at.ELEMENT_COUNT, at.BEST_ROUTE))
    sizes = counts[rows].astype(np.int64)
    elements = ranks(sizes, firsts[rows].astype(np.int64))
    firsts[rows], own[rows] = sizes.cumsum() - sizes, routes[own[rows].astype(np.int64)]
    store = Store(*(x.take(elements, axis=0) for x in (job.kept, job.kept_spans, job.kept_marks)))
    return replace(best, table=table, stores=(*best.stores, store), polar=(*best.polar, *polar))


def _pool_for(problem: Problem, pairs: int, routes: int, paths: Paths) -> Pool:
    """A thread keeps its last few pools, because a new one costs as much as hundreds of pairs."""
    settings = replace(problem, space=None, effort=None, poles=problem.poles is None)  # type: ignore[arg-type]
    key = weakref.ref(problem.space), settings
    last: dict[Any, Any] = vars(_per_thread)
    needed = np.array([pairs, routes, len(paths), len(paths.spans), paths.counts.max()])
    needed[2:4] *= MOST_PIECES
    pool: Pool | None = last.pop(key, None)
    if pool is None or (pool.sizes < needed).any():
        # Room for the rounds to come. Most of it is never touched.
        pool = Pool(problem, np.maximum(needed * [2, 2, 2, 4, 4], pool.sizes if pool else 0))
    last[key] = pool
    while (
        len(last) > _POOLS_KEPT or sum(p.job.coefficients.size for p in last.values()) > _MOST_KEPT
    ):
        del last[next(iter(last))]
    return pool

"""The adaptive loop in machine code, for the pairs that meet no trouble: see `loops.rounds`."""

from __future__ import annotations

import threading
import weakref
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.locks import cached_property
from symmfd._base.threads import checkpoint
from symmfd._compile.kernel import NativeKernel
from symmfd._compile.machine import LANES
from symmfd._compile.routines import Call, address_of
from symmfd._geodesics.search.routes import CELLS_PER_ELEMENT, Routes
from symmfd._geodesics.spectral import tolerances
from symmfd._geodesics.spectral.curves import DEGREE
from symmfd._geodesics.spectral.fallbacks import Found
from symmfd._geodesics.spectral.loops import round_signatures as at
from symmfd._geodesics.spectral.loops.round_signatures import MOST_ELEMENTS, ROUNDS
from symmfd._geodesics.spectral.loops.signatures import NEWTON
from symmfd._geodesics.spectral.newton import Iterate, elements_per_call, newton_arguments
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geometry.basis import basis, fitting, restrictions
from symmfd._geometry.features import has_sharp_ridge
from symmfd._geometry.loops.signatures import FIT
from symmfd._geometry.paths import MOST_PIECES, Paths
from symmfd._geometry.space import Space

# The working memory for paths of `MOST_ELEMENTS` grows as the square of the dimension.
_MOST_DIMENSIONS = 12
_HALFWAY = np.ascontiguousarray(basis(DEGREE, np.array([0.5]))[0][0])
_GAINS = np.arange(MOST_PIECES) ** (2.0 * DEGREE)
_FRESH_PAIR, _ONE_PATH = np.array([-1, -1, 0, at.BEGUN]), np.array([1, 1, 0])
_UNSOLVED = np.array([np.nan, np.nan, 0, np.inf])
_PUSHES = np.array(tolerances.PUSHES)
# Of a pool's coefficients. Most of that room is never touched.
_MOST_BYTES_KEPT = 1 << 27

_per_thread = threading.local()


def is_ordinary(space: Space) -> bool:
    """Whether the metric is smooth and compiled, and has no narrow ridge or constraint."""
    program = space.program
    if space.domain.constrained or program.outline.has_creases or space.dim > _MOST_DIMENSIONS:
        return False
    names = ("energy",) if space.is_plain else ("energy", "enclosure")
    is_native = all(isinstance(program.kernel(name), NativeKernel) for name in names)
    return is_native and not has_sharp_ridge(space)


class Pool:
    """Room for some pairs' paths through all their rounds, and the two loops bound to it."""

    def __init__(self, problem: Problem, pairs: int, paths: int, elements: int) -> None:
        space, dim = problem.space, problem.space.dim
        energy = space.program.kernel("energy")
        enclosure = None if space.is_plain else space.program.kernel("enclosure")
        self.paths = Paths(
            np.empty((paths, dim)),
            np.zeros(paths, np.int64),
            np.empty((elements, DEGREE + 1, dim)),
            np.empty(elements),
        )
        given = newton_arguments(energy, self.paths, problem.rtol, find_modes=problem.find_modes)
        self._newton = NEWTON.bound(
            **given,
            kernel=address_of(energy),
            parameters=energy.parameters,
            order=np.empty(paths, np.int64),
            most_elements=MOST_ELEMENTS,
        )
        shared = ("origins", "starts", "coefficients", "spans", "order", "per_element", "per_path")
        self._rounds = ROUNDS.bound(
            **{
                name: getattr(self._newton.record, name)
                for name in (*shared, "end_gradients", "modes")
            },
            kernel=address_of(enclosure) if enclosure else 0,
            parameters=(enclosure or energy).parameters,
            rtol=problem.rtol,
            lower=space.domain.lower,
            upper=space.domain.upper,
            halfway=_HALFWAY,
            most_pieces=MOST_PIECES,
            restrictions=restrictions(DEGREE, MOST_PIECES),
            gains=_GAINS,
            pushes=_PUSHES,
            pairs=pairs,
        )
        self.job = self._rounds.record
        self._at_once = LANES * (1 + int(elements_per_call(energy, self.paths) / (8 * LANES)))

    def fill(self, starts: Paths, pairs: Ints) -> None:
        job, count, elements = self.job, len(starts), len(starts.spans)
        job.origins[:count], job.starts[: count + 1] = starts.origins, starts.starts
        job.coefficients[:elements], job.spans[:elements] = starts.coefficients, starts.spans
        job.order[:count] = np.argsort(starts.counts, kind="stable")
        facts = job.path_facts[:count]
        facts[:, at.PAIR], facts[:, at.ROUTE], facts[:, at.ROUND] = pairs, np.arange(count), 0
        job.path_numbers[:count] = _UNSOLVED
        job.pair_facts[:], job.counts[:] = _FRESH_PAIR, (count, count, 0)

    def length_from_chord(self, a: Floats, step: Floats) -> float | None:
        """In a pool for one pair, with as little Python as may be. None if the pair is left."""
        job = self.job
        job.origins[0], job.coefficients[0], job.spans[0] = a, 0, 1
        job.coefficients[0, -1], job.starts[1], job.order[0] = step, 1, 0
        job.path_facts[0], job.path_numbers[0] = 0, _UNSOLVED
        job.pair_facts[0], job.counts[:] = _FRESH_PAIR, _ONE_PATH
        return self._length()

    def length_from_routes(self, routes: Routes) -> float | None:
        """As `fill` with `routes.smoothed`, in a pool for one pair."""
        lines, fit, job = routes.lines, self._fit.record, self.job
        count, segments = len(routes.pairs), len(lines.spans)
        if 4 * count > job.paths or segments > len(fit.spans):
            return None
        if segments == count:
            self.fill(routes.smoothed(DEGREE), routes.pairs)
            return self._length()
        starts = [0, *accumulate(lines.counts.tolist())]
        counts = [int(needed) + 1 for needed in np.add.reduceat(routes.needs, starts[:-1]).tolist()]
        used = sum(counts)
        if 8 * used > job.all_elements or max(counts) > MOST_ELEMENTS:
            return None
        fit.ends[:segments], fit.spans[:segments] = lines.coefficients, lines.spans
        fit.weights[:segments], fit.starts[: count + 1] = routes.needs, starts
        job.starts[1 : count + 1], job.origins[:count] = list(accumulate(counts)), lines.origins
        self._fit.limit("lines", count)
        self._fit()
        job.coefficients[:used] = fit.coefficients[:used]
        job.spans[:used] = fit.element_spans[:used]
        job.order[:count] = sorted(range(count), key=counts.__getitem__)
        job.path_facts[:count], job.path_numbers[:count] = 0, _UNSOLVED
        job.pair_facts[0], job.counts[:] = _FRESH_PAIR, (count, count, 0)
        return self._length()

    @cached_property
    def _fit(self) -> Call:
        job, segments = self.job, CELLS_PER_ELEMENT * self.job.all_elements
        return FIT.bound(
            ends=np.empty((segments, 2, job.dim)),
            spans=np.empty(segments),
            weights=np.empty(segments),
            lines=job.paths,
            starts=np.empty(job.paths + 1, np.int64),
            elements=job.all_elements,
            element_starts=job.starts,
            degree=DEGREE,
            fit=fitting(DEGREE)[1],
        )

    def _length(self) -> float | None:
        job = self.job
        has_room, (winner, _, _, state) = self.run(), job.pair_facts[0].tolist()
        is_solved = has_room and state != at.LEFT and winner >= 0
        return float(job.path_numbers[winner, at.TOTAL]) if is_solved else None

    def run(self) -> bool:
        """Whether there was room."""
        counts, newton = self.job.counts, self._newton
        while listed := int(counts[at.LISTED]):
            if listed <= self._at_once:
                newton.limit("listed", listed)
                newton()
            for first in range(0, listed * (listed > self._at_once), self._at_once):
                checkpoint()
                newton.limit_to("order", "listed", first, min(listed - first, self._at_once))
                newton()
                newton.limit_to("order", "listed", 0, 0)
            self._rounds()
        return not counts[at.OVERFLOW]

    def answers(self, pairs: int) -> tuple[Ints, Ints, Iterate]:
        """Of so many pairs, those that were solved; and copies of their routes and their paths."""
        job, facts = self.job, self.job.pair_facts[:pairs]
        solved = np.flatnonzero((facts[:, at.STATE] != at.LEFT) & (facts[:, at.WINNER] >= 0))
        rows = facts[solved, at.WINNER]
        firsts = job.starts[rows]
        counts = job.starts[rows + 1] - firsts
        ends = counts.cumsum()
        elements = (firsts + counts - ends).repeat(counts) + np.arange(counts.sum())
        origins, numbers, gradients = (
            own.take(rows, axis=0) for own in (job.origins, job.path_numbers, job.end_gradients)
        )
        paths = Paths(origins, counts, job.coefficients.take(elements, axis=0), job.spans[elements])
        length, error = numbers[:, at.TOTAL], numbers[:, at.ERROR]
        modes = np.empty((0, *job.modes.shape[1:]))
        iterate = Iterate(paths, length, error, job.indicators[elements], gradients, length, modes)
        return solved, job.path_facts[rows, at.ROUTE], iterate


def _pool_for(problem: Problem, pairs: int, paths: int, elements: int) -> Pool:
    """A thread keeps its last pool, because a new one costs as much as hundreds of pairs."""
    key = weakref.ref(problem.space), problem.rtol, problem.find_modes
    last: dict[Any, Pool] = vars(_per_thread)
    pool = last.get(key)
    if (
        not pool
        or pool.job.pairs < pairs
        or pool.job.paths < paths
        or pool.job.all_elements < elements
    ):
        last.clear()
        pool = Pool(problem, pairs + pairs // 4, paths + paths // 4, elements + elements // 4)
        if pool.job.coefficients.nbytes <= _MOST_BYTES_KEPT:
            last[key] = pool
    return pool


def refine_quickly(
    problem: Problem, found: Found, routes: Routes, starts: Paths
) -> tuple[Found, Ints]:
    """For pairs that have no path yet. Also returns the routes of the pairs that are left."""
    best, room, usable = found.best, 4, np.arange(len(starts))
    if (too_long := starts.counts > MOST_ELEMENTS).any():
        usable = usable[~np.isin(routes.pairs, routes.pairs[too_long])]
        starts = starts.take(usable)
    while True:
        sizes = room * len(starts) + 16, 3 * room * len(starts.spans) + 4 * MOST_ELEMENTS
        pool = _pool_for(problem, len(best.length), *sizes)
        pool.fill(starts, routes.pairs[usable])
        if pool.run():
            break
        room *= 3
    solved, winners, new = pool.answers(len(best.length))
    best = replace(best, iterates=(*best.iterates, new)).updated(
        solved,
        length=new.length,
        error=new.error,
        gradient=new.gradient / (2 * new.length[:, None, None]),
        route=sum(map(len, found.lines)) + usable[winners],
        steps=new.paths.steps,
        sources=len(best.iterates),
        rows=np.arange(len(solved)),
    )
    left = np.flatnonzero(best.route[routes.pairs] < 0)
    return replace(found, best=best, lines=(*found.lines, routes.lines)), left

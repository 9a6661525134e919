"""The adaptive loop in machine code, for the pairs that meet no trouble: see `loops.rounds`."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from symmfd._base.arrays import Floats, Ints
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
        # On a first run this is compiled while a second process compiles the Newton solve.
        ROUNDS.load()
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
        counts, segments = routes.elements(), len(lines.spans)
        count, ends = len(counts), counts.cumsum()
        if 4 * count > job.paths or 8 * ends[-1] > job.all_elements or counts.max() > MOST_ELEMENTS:
            return None
        if segments > len(fit.spans):
            return None
        fit.ends[:segments], fit.spans[:segments] = lines.coefficients, lines.spans
        fit.weights[:segments], fit.starts[: count + 1] = routes.needs, lines.starts
        job.starts[1 : count + 1], job.origins[:count] = ends, lines.origins
        self._fit.limit("lines", count)
        self._fit()
        used = ends[-1]
        job.coefficients[:used], job.spans[:used] = (
            fit.coefficients[:used],
            fit.element_spans[:used],
        )
        job.order[:count] = counts.argsort()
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

    def answers(self) -> tuple[Ints, Ints, Iterate]:
        """The pairs that were solved, their paths' rows, and all the paths."""
        job, used = self.job, int(self.job.counts[at.USED])
        facts, elements = job.pair_facts, job.starts[used]
        solved = np.flatnonzero((facts[:, at.STATE] != at.LEFT) & (facts[:, at.WINNER] >= 0))
        counts = np.diff(job.starts[: used + 1])
        paths = Paths(job.origins[:used], counts, job.coefficients[:elements], job.spans[:elements])
        length, error = job.path_numbers[:used, at.TOTAL], job.path_numbers[:used, at.ERROR]
        iterate = Iterate(
            paths, length, error, job.indicators, job.end_gradients, length, job.modes[:0]
        )
        return solved, facts[solved, at.WINNER], iterate


def refine_quickly(
    problem: Problem, found: Found, routes: Routes, starts: Paths
) -> tuple[Found, Ints]:
    """For pairs that have no path yet. Also returns the routes of the pairs that are left."""
    best, room = found.best, 4
    usable = np.flatnonzero(~np.isin(routes.pairs, routes.pairs[starts.counts > MOST_ELEMENTS]))
    starts = starts if len(usable) == len(starts) else starts.take(usable)
    while True:
        sizes = room * len(starts) + 16, 3 * room * len(starts.spans) + 4 * MOST_ELEMENTS
        pool = Pool(problem, len(best.length), *sizes)
        pool.fill(starts, routes.pairs[usable])
        if pool.run():
            break
        room *= 3
    solved, rows, new = pool.answers()
    length: Floats = new.length[rows]
    best = replace(best, iterates=(*best.iterates, new)).updated(
        solved,
        length=length,
        error=new.error[rows],
        gradient=new.gradient[rows] / (2 * length[:, None, None]),
        route=sum(map(len, found.lines)) + usable[pool.job.path_facts[rows, at.ROUTE]],
        steps=new.paths.steps[rows],
        sources=len(best.iterates),
        rows=rows,
    )
    left = np.flatnonzero(best.route[routes.pairs] < 0)
    return replace(found, best=best, lines=(*found.lines, routes.lines)), left

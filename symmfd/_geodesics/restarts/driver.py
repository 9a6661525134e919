"""Restart from each move's proposals, round after round, until the stopping rule is met.

A round is quiet if it finds no shorter path, and no new local minimum that is nearly as short. A
pair's search ends after n + 1 quiet rounds in a row, where n is the most new local minima that any
one round has met. If a random move has ever found something, it takes at least `_QUIET_ROUNDS`. So
the more rugged the metric, the longer the search.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import OutOfTime, checkpoint, until
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.refiner import refine
from symmfd._geodesics.refinement.tolerances import SAME_LENGTH
from symmfd._geodesics.restarts.minima import Minima
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.paths import Paths

_MOST_ROUNDS, _QUIET_ROUNDS = 24, 3
# A local minimum within this share of the best length is a sign that there may be a shorter one.
_CLOSE = 0.05


def _no_rows() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Proposal:
    """Routes to refine, as `refine` takes them."""

    routes: Routes | None = None
    starts: Paths | None = None
    required: bool = False
    #: The pair of each start that led to a new local minimum, but was skipped as too long.
    passed_over: Ints = field(default_factory=_no_rows)
    #: The pairs for which the move could not try everything that it should.
    given_up: Ints = field(default_factory=_no_rows)


@dataclass(frozen=True)
class Move:
    #: Takes the incumbents, and the rows of the pairs to propose for.
    propose: Callable[[Incumbents, Ints], Proposal]
    #: The pairs that it serves.
    rows: Ints
    #: A random move runs in every round. Any other runs once, and again for each new best path if
    #: it `uses_the_path`.
    is_random: bool = False
    uses_the_path: bool = True


def restarted(problem: Problem, best: Incumbents, moves: Sequence[Move]) -> tuple[Incumbents, Mask]:
    """The improved incumbents, and the pairs whose search did not meet the stopping rule."""
    count, minima = len(best), Minima(len(best))
    if not moves:
        return best, np.zeros(count, bool)
    quiet, needed = np.zeros(count), np.ones(count)
    has_improved, is_open = np.ones((2, count), bool)
    given_up = np.zeros((len(moves), count), bool)
    for number in range(_MOST_ROUNDS):
        before, met, quiet = best.length, np.zeros(count), quiet + 1
        is_at_random = np.zeros(count, bool)
        for move, abandoned in zip(moves, given_up, strict=True):
            is_due = is_open if move.is_random else has_improved
            is_due = is_due & (best.has_path if move.uses_the_path else number == 0)
            if not len(rows := move.rows[is_due[move.rows]]):
                continue
            try:
                with until(problem.effort.deadline):
                    checkpoint()
                    proposal = move.propose(best, rows)
            except OutOfTime:
                return best, np.ones(count, bool)
            abandoned[rows], is_at_random[rows] = False, is_at_random[rows] | move.is_random
            abandoned[proposal.given_up], tried, new = True, rows[:0], rows[:0]
            if (routes := proposal.routes) is not None:
                outcome = refine(problem, best, routes, proposal.starts, required=proposal.required)
                if move.is_random:
                    tried, is_new = routes.pairs, minima.add(best, outcome, routes.pairs)
                    is_close = outcome.length < (1 + _CLOSE) * outcome.best.length[tried]
                    new, quiet[tried[is_new & is_close]] = tried[is_new], 0
                best = outcome.best
            met += _new_minima(count, tried, new, proposal.passed_over)
        has_improved = best.length < before * (1 - max(SAME_LENGTH, problem.rtol))
        quiet[has_improved] = 0
        needed = np.max([needed, 1 + met, _QUIET_ROUNDS * (is_at_random & (quiet == 0))], axis=0)
        is_open &= quiet < needed
        if not is_open.any():
            break
    return best, is_open | given_up.any(axis=0)


def _new_minima(count: int, *pairs: Ints) -> Floats:
    """For each pair, the new local minima that a round met.

    The starts that were passed over are assumed to lead to new ones as often as those that were
    tried.
    """
    tried, new, passed_over = (np.bincount(own, minlength=count) for own in pairs)
    return np.asarray(new + np.floor(passed_over * np.where(tried, new / tried.clip(1), 1)))

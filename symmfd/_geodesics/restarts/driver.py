"""Restart from each move's proposals, round after round, until the stopping rule is met.

A pair's search ends after a round that finds no shorter path and no new local minimum. Once a
random move has found either, it takes `_QUIET_ROUNDS` such rounds in a row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from symmfd._base.arrays import Ints, Mask
from symmfd._base.threads import OutOfTime, checkpoint, until
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.refiner import refine
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.paths import Paths

_MOST_ROUNDS, _QUIET_ROUNDS = 16, 3
# A path is new if it is shorter by this share, or by the tolerance.
_SHORTER = 1e-7


def _no_rows() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Proposal:
    """Routes to refine, as `refine` takes them, and what the move has learned of some pairs."""

    routes: Routes | None = None
    starts: Paths | None = None
    required: bool = False
    #: The pairs for which it met a new local minimum that is nearly as short as the best.
    close_calls: Ints = field(default_factory=_no_rows)
    #: Those for which it met any other, and so wants one more round.
    once_more: Ints = field(default_factory=_no_rows)
    #: Those for which it cannot try all that it should. They get no further round from it.
    given_up: Ints = field(default_factory=_no_rows)


@dataclass(frozen=True)
class Move:
    #: From the incumbents and some pairs' rows.
    propose: Callable[[Incumbents, Ints], Proposal]
    #: The pairs that it serves.
    rows: Ints
    #: A random move runs in every round. Any other runs again only for a new path, if it uses that.
    is_random: bool = False
    uses_the_path: bool = True


def restarted(problem: Problem, best: Incumbents, moves: Sequence[Move]) -> tuple[Incumbents, Mask]:
    """The improved incumbents, and the pairs whose search did not meet the stopping rule."""
    count = len(best)
    patience, is_new = np.ones(count, np.int64), np.ones(count, bool)
    given_up, has_random = np.zeros((len(moves), count), bool), np.zeros(count, bool)
    for number in range(_MOST_ROUNDS):
        before, is_close, once_more = best.length, np.zeros(count, bool), np.zeros(count, bool)
        for move, abandoned in zip(moves, given_up, strict=True):
            is_due = (patience > 0) & ~abandoned if move.is_random else is_new
            is_due = is_due & (best.has_path if move.uses_the_path else number == 0)
            if not len(rows := move.rows[is_due[move.rows]]):
                continue
            try:
                with until(problem.effort.deadline):
                    checkpoint()
                    proposal = move.propose(best, rows)
            except OutOfTime:
                return best, np.ones(count, bool)
            if proposal.routes is not None:
                best = refine(
                    problem, best, proposal.routes, proposal.starts, required=proposal.required
                )
            abandoned[rows], has_random[rows] = False, has_random[rows] | move.is_random
            abandoned[proposal.given_up] = is_close[proposal.close_calls] = once_more[
                proposal.once_more
            ] = True
        is_new = best.length < before * (1 - max(_SHORTER, problem.rtol))
        patience = np.where(
            is_new | is_close,
            np.where(has_random, _QUIET_ROUNDS, 1),
            np.maximum(patience - 1, once_more),
        )
        if not patience.any():
            break
    return best, is_new | (patience == _QUIET_ROUNDS) | given_up.any(axis=0)

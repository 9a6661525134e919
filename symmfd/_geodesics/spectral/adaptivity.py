"""The adaptive loop: solve, estimate, drop the candidates that cannot win, split, and repeat.

What a round solves, and when a path is finished, is up to a strategy: `unconstrained` or `barrier`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import count
from typing import Protocol

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.meshing import refined
from symmfd._geodesics.spectral.newton import Iterate
from symmfd._geometry.paths import Paths


class Fate(IntEnum):
    """What became of a candidate."""

    GOING = 0
    #: Its error is within the tolerance.
    SETTLED = 1
    #: It was given up with a larger error.
    STALLED = 2
    #: It is surely longer than another, or the same path.
    BEATEN = 3
    #: It ended outside the domain.
    OUTSIDE = 4
    #: It never came near a geodesic.
    DIVERGED = 5
    #: It came too close to a pole of the chart to go on in it.
    POLAR = 6
    #: It has not been tried.
    UNTRIED = 7


@dataclass(frozen=True)
class Round:
    """A strategy's verdict on each path after one Newton solve."""

    #: The paths that the solve began from. A round that is not `sound` is undone.
    old: Paths
    new: Iterate
    sound: Mask
    #: Whether its length plus its error bounds the distance, and whether it may be the answer.
    valid: Mask
    ready: Mask
    #: What its length may still come down to.
    least: Floats
    fate: Ints
    #: The error that splitting aims at.
    target: Floats


class Strategy(Protocol):
    """Holds what it has seen of each path. Both methods return a new strategy."""

    @property
    def on_boundary(self) -> bool: ...

    def solve(self, paths: Paths, number: int) -> tuple[Round, Strategy]:
        """Round `number`, from 1. By some round, no fate is `GOING`."""

    def take(self, which: Mask) -> Strategy: ...


@dataclass(frozen=True)
class Outcome:
    incumbents: Incumbents
    #: Per candidate.
    fate: Ints
    least: Floats
    #: The candidates of the fate `POLAR`, as they were left.
    polar: list[Candidates]

    def in_doubt(self, candidates: Candidates) -> Incumbents:
        """The incumbents, doubted by the candidates that stalled and will not be tried again."""
        stalled = self.fate == Fate.STALLED
        return self.incumbents.doubting(candidates.pairs[stalled], self.least[stalled])


def refine(incumbents: Incumbents, candidates: Candidates, strategy: Strategy) -> Outcome:
    rows, polar = np.arange(len(candidates)), []
    fates, leasts = np.zeros(len(rows), np.int64), np.zeros(len(rows))
    known = np.isfinite(incumbents.length[candidates.pairs]).any()
    compete = known or np.bincount(candidates.pairs).max(initial=0) > 1
    for number in count(1):
        if not len(rows):
            break
        result, strategy = strategy.solve(candidates.paths, number)
        new, pairs, fate, least = result.new, candidates.pairs, result.fate, result.least
        if compete:
            longer, duplicate = incumbents.rule_out(new, pairs, result.valid, least)
            fate = np.where((longer | duplicate) & (fate == Fate.GOING), Fate.BEATEN, fate)
            incumbents = incumbents.counting_others(pairs[longer])
        incumbents = incumbents.accepting(new, candidates, result.ready, strategy.on_boundary)
        if (fate == Fate.POLAR).any():
            polar.append(replace(candidates, paths=new.paths).take(fate == Fate.POLAR))
        fates[rows], leasts[rows], going = fate, least, fate == Fate.GOING
        paths = refined(result.old, new, result.sound, going, result.target)
        candidates = Candidates(paths, pairs[going], candidates.routes[going])
        rows, strategy = rows[going], strategy.take(going)
    return Outcome(incumbents, fates, leasts, polar)

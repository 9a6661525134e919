"""The strategy that minimises each path with no regard for the domain's boundary."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.spectral.adaptivity import Fate, Outcome, Round, refine
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.meshing import is_full
from symmfd._geodesics.spectral.newton import Iterate
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.tolerances import ERRORS_TO_LOSE
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_MOST_ROUNDS = 40
# Sliding is dear, and a path that is still rough on so many elements is held by its pins.
_MOST_ROUGH_ELEMENTS = 150
# The most that a length is taken to move in all later rounds, per its last two moves.
_STALLED = 5.0
# A path is given up after so many rounds with an error above its length, or without halving it.
_DIVERGING_ROUNDS = 3
_PATIENCE = 5
# A path creeps while a round gains more than its elements hide, and this share of its whole error.
_CREEP = 1e-4
# After so many moves that its error did not allow, a path's error is never believed again.
_HABIT = 3
# A path that creeps by less than this share of its length leaps ahead: by so much of its size, or
# by so many of its last moves.
_SMALL_MOVE, _LEAP, _MOST_LEAP = 1e-5, 0.1, 100.0


def refine_freely(problem: Problem, incumbents: Incumbents, candidates: Candidates) -> Outcome:
    return refine(incumbents, candidates, _Unconstrained(problem, _History.blank(len(candidates))))


@dataclass(frozen=True)
class _Unconstrained:
    problem: Problem
    history: _History
    on_boundary = False

    def solve(self, paths: Paths, number: int) -> tuple[Round, _Unconstrained]:
        problem, domain, rtol = self.problem, self.problem.space.domain, self.problem.rtol
        paths, new = problem.solve(paths)
        # A round is unsound if it made the path longer: its nodes hid length between them.
        sound = new.length - new.error <= self.history.ceiling
        history = self.history.after(new, sound)
        new = replace(new, error=new.error + history.creep)
        valid = sound & ~domain.leaves(new.paths) if domain.boundaries else sound
        settled = sound & (new.error <= rtol * new.length)
        ending = settled | is_full(paths) | (number == _MOST_ROUNDS)
        if problem.sliding:
            ending |= (paths.counts > _MOST_ROUGH_ELEMENTS) & ~(new.error < 1e-3 * new.length)
        hidden = paths.total(new.indicator)
        creeps = history.creeps(np.maximum(hidden, rtol * new.length / 100)) & (not problem.sliding)
        if number > _PATIENCE:
            # On a nearly level floor a path creeps on, whatever its error does meanwhile.
            floor = np.where(creeps, rtol * new.length, np.maximum(hidden, _CREEP * new.error))
            ending |= history.is_stuck() & (problem.sliding | ~(history.moves[:, 0] > floor))

        fate = np.where(valid, np.where(settled, Fate.SETTLED, Fate.STALLED), Fate.OUTSIDE) * ending
        if number >= _DIVERGING_ROUNDS:
            fate[history.has_diverged() & ~settled] = Fate.DIVERGED
        if problem.poles is not None:
            fate[~(settled & valid) & problem.poles.are_approached(new.paths)] = Fate.POLAR
        ready = (fate == Fate.SETTLED) | (fate == Fate.STALLED)
        creeping, least = (fate == Fate.GOING) & valid & creeps, history.least
        if creeping.any():
            least = least * (1 - ERRORS_TO_LOSE * _SMALL_MOVE * creeping)
            new = replace(new, paths=_extrapolated(problem.space, paths, new.paths, creeping))
        result = Round(paths, new, sound, valid, ready, least, fate, rtol * new.length)
        return result, replace(self, history=history)

    def take(self, which: Mask) -> _Unconstrained:
        return replace(self, history=self.history.take(which))


def _extrapolated(space: Space, old: Paths, new: Paths, chosen: Mask) -> Paths:
    """The chosen paths, moved on the way that they went. A level valley that bends allows Newton's
    method only tiny steps along it, but it finds the floor again at once.
    """
    moves = new.coefficients - old.coefficients
    moved, size = (
        np.maximum.reduceat(np.abs(x).max(axis=(1, 2)), new.starts[:-1])
        for x in (moves, new.coefficients)
    )
    times = np.where(chosen, np.minimum(_LEAP * size / moved, _MOST_LEAP), 0)

    def leapt(times: Floats) -> Paths:
        leaps = np.where(
            times[new.owners, None, None] > 1, times[new.owners, None, None] * moves, 0
        )
        return replace(new, coefficients=new.coefficients + leaps)

    return leapt(times * ~space.domain.leaves(leapt(times)))


@dataclass(frozen=True)
class _History:
    """Per path: its last sound length, and its recent errors and moves, newest first."""

    length: Floats
    ceiling: Floats
    errors: Floats
    moves: Floats
    #: What a path may still gain that has moved by more than its error allowed, and how often.
    creep: Floats
    surprises: Floats

    @classmethod
    def blank(cls, count: int) -> _History:
        shapes = count, count, (count, _PATIENCE + 1), (count, 2)
        length, ceiling, errors, moves = (np.full(shape, np.inf) for shape in shapes)
        return cls(length, ceiling, errors, moves, np.zeros(count), np.zeros(count))

    def after(self, new: Iterate, sound: Mask) -> _History:
        error, move = np.where(sound, [new.error, np.abs(self.length - new.length)], np.inf)
        surprised = sound & (move > ERRORS_TO_LOSE * self.errors[:, 0])
        creep = np.where(surprised, ERRORS_TO_LOSE * move, self.creep * (self.surprises >= _HABIT))
        return _History(
            np.where(sound, new.length, self.length),
            np.where(sound, new.length + new.error, self.ceiling),
            np.column_stack([error, self.errors[:, :-1]]),
            np.column_stack([move, self.moves[:, 0]]),
            creep,
            self.surprises + surprised,
        )

    def take(self, which: Mask) -> _History:
        return _History(*(values[which] for values in vars(self).values()))

    @property
    def least(self) -> Floats:
        """What a path may come down to. At a corner its error stays large after it stops moving."""
        margin = np.minimum(self.errors[:, 0], _STALLED * (self.moves[:, 0] + self.moves[:, 1]))
        return np.fmax(self.length - ERRORS_TO_LOSE * margin, 0)

    def creeps(self, floor: Floats) -> Mask:
        """Two small moves in a row, the later one above this floor and not much the smaller."""
        latest, before = self.moves.T
        return np.asarray(
            (latest > np.maximum(before / 2, floor)) & (latest < _SMALL_MOVE * self.length)
        )

    def has_diverged(self) -> Mask:
        return ~(self.errors[:, :_DIVERGING_ROUNDS].min(axis=1) < self.length)

    def is_stuck(self) -> Mask:
        return ~(self.errors[:, :-1].min(axis=1) < self.errors[:, -1] / 2)

"""Refine rival paths, with no regard for edges, until each settles, loses or is given up."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.spectral.candidates import HOPELESS, Contest
from symmfd._geodesics.spectral.meshing import is_full, refined
from symmfd._geodesics.spectral.newton import Polished, polish
from symmfd._geometry.paths import Paths

_MOST_ROUNDS = 40
# The most that a length is taken to move in all later rounds, per its last two moves.
_STALLED = 5.0
# A path is given up after so many rounds with an error above its length, or without halving it.
_WILD_ROUNDS = 3
_PATIENCE = 5
# A path creeps while a round gains more than its elements hide, and this share of its whole error.
_CREEP = 1e-4


@dataclass(frozen=True)
class Leftovers:
    """The entrants that did not finish, and might yet be best."""

    #: Those that ended outside the domain.
    strayed: Mask
    #: Those that never came near a geodesic.
    wild: Mask


@dataclass(frozen=True)
class _History:
    """Per path: its last sound length, and its recent errors and moves, newest first."""

    length: Floats
    ceiling: Floats
    errors: Floats
    moves: Floats

    @classmethod
    def blank(cls, count: int) -> _History:
        shapes = count, count, (count, _PATIENCE + 1), (count, 2)
        return cls(*(np.full(shape, np.inf) for shape in shapes))

    def after(self, new: Polished, sound: Mask) -> _History:
        error, move = np.where(sound, [new.error, np.abs(self.length - new.length)], np.inf)
        return _History(
            np.where(sound, new.length, self.length),
            np.where(sound, new.length + new.error, self.ceiling),
            np.column_stack([error, self.errors[:, :-1]]),
            np.column_stack([move, self.moves[:, 0]]),
        )

    def take(self, which: Mask) -> _History:
        return _History(
            self.length[which], self.ceiling[which], self.errors[which], self.moves[which]
        )

    @property
    def least(self) -> Floats:
        """What a path may come down to. At a corner its error stays large after it stops moving."""
        margin = np.minimum(self.errors[:, 0], _STALLED * (self.moves[:, 0] + self.moves[:, 1]))
        return np.fmax(self.length - HOPELESS * margin, 0)

    def is_wild(self) -> Mask:
        return ~(self.errors[:, :_WILD_ROUNDS].min(axis=1) < self.length)

    def is_stuck(self) -> Mask:
        return ~(self.errors[:, :-1].min(axis=1) < self.errors[:, -1] / 2)


def refine(
    contest: Contest, paths: Paths, pairs: Ints, labels: Ints, strictness: float = 1.0
) -> Leftovers:
    """Enter a path for each of `pairs`. A winner's label is kept in the contest."""
    kernel, domain, rtol = (
        contest.space.program.kernel("energy"),
        contest.space.domain,
        contest.rtol,
    )
    entrants, history = np.arange(len(paths)), _History.blank(len(paths))
    strayed, wild = np.full(len(paths), np.inf), np.zeros(len(paths), bool)
    has_rivals = np.bincount(pairs).max(initial=0) > 1 or (contest.length[pairs] < np.inf).any()
    for rounds in range(1, _MOST_ROUNDS + 1):
        if not len(paths):
            break
        new = polish(kernel, paths, rtol, strictness=strictness, find_modes=contest.find_modes)
        # A round is unsound if it made the path longer: its nodes hid length between them.
        sound = new.length - new.error <= history.ceiling
        history, owners = history.after(new, sound), pairs[entrants]
        valid = sound & ~domain.leaves(new.paths) if domain.boundaries else sound
        settled, least = sound & (new.error <= rtol * new.length), history.least

        lost = history.is_wild() & ~settled if rounds >= _WILD_ROUNDS else np.zeros_like(settled)
        ending = settled | lost | is_full(paths) | (rounds == _MOST_ROUNDS)
        if rounds > _PATIENCE:
            # On a nearly level floor a path creeps on, whatever its error does meanwhile.
            creeps = history.moves[:, 0] > np.maximum(
                paths.total(new.shortfall), _CREEP * new.error
            )
            ending |= history.is_stuck() & ~creeps
        going = ~ending
        if has_rivals:
            going &= ~contest.outdone(new, owners, valid, least)
        if contest.poles is not None:
            polar = ~(settled & valid) & contest.poles.are_approached(new.paths)
            if polar.any():
                contest.near_poles.append((new.paths.take(polar), owners[polar]))
            going, ending = going & ~polar, ending & ~polar

        finished, outside = ending & ~lost & valid, ending & ~lost & ~valid
        contest.enter(new, owners, labels[entrants], finished)
        contest.abandon(owners[finished & ~settled], least[finished & ~settled])
        strayed[entrants[outside]] = least[outside]
        wild[entrants[ending & lost]] = True
        paths = refined(paths, new, sound, going, rtol * new.length)
        entrants, history = entrants[going], history.take(going)
    return Leftovers(strayed < contest.length[pairs], wild)

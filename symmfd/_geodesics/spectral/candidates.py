"""The standings among rival paths: which is shortest for each pair, and which cannot be."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.spectral.newton import Polished
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

#: A rival is dropped once it is longer than the best by this many of its own errors.
HOPELESS = 3.0
# An estimated error above this share of the length is too rough to drop a rival by.
_ROUGH = 0.02
_SAME_DIRECTION = 3e-3


class Contest:
    """The best path so far for each of `count` pairs. Its length is infinite until one is found."""

    def __init__(
        self,
        space: Space,
        count: int,
        rtol: float,
        *,
        find_modes: bool = False,
        poles: Poles | None = None,
    ) -> None:
        self.space, self.rtol, self.find_modes, self.poles = space, rtol, find_modes, poles
        #: Entrants that came too close to a pole to go on with here, and their pairs.
        self.near_poles: list[tuple[Paths, Ints]] = []
        self.length, self.error = np.full(count, np.inf), np.full(count, np.inf)
        self.gradient = np.full((count, 2, space.dim), np.nan)
        self.firmness = np.ones(count)
        self.follows_edge = np.zeros(count, bool)
        #: How many rivals settled on a geodesic that is not the best.
        self.others = np.zeros(count, np.int64)
        #: The label that the best path was entered with.
        self.label = np.full(count, -1)
        #: Lower estimates from rivals that never settled; the error must reach down to them.
        self.doubt = np.full(count, np.inf)
        self._steps = np.full((count, space.dim), np.nan)
        self._rounds: list[Polished] = []
        self._where = np.full((count, 2), -1)

    def best(self, pairs: Ints) -> tuple[Paths, Floats]:
        """The best paths of these pairs, which must all have one, and their sideways modes."""
        rounds, rows = self._where[pairs].T
        order, parts, modes = np.argsort(rounds, kind="stable"), [], []
        for index in np.unique(rounds):
            polished, chosen = self._rounds[index], rows[rounds == index]
            parts.append(polished.paths.take(chosen))
            modes.append(polished.modes[polished.paths.elements_of(chosen)])
        paths, back = Paths.joined(parts), np.argsort(order)
        return paths.take(back), np.concatenate(modes)[paths.elements_of(back)]

    def abandon(self, pairs: Ints, least: Floats) -> None:
        """Note rivals that were given up unbeaten, and the least that each might have come to."""
        np.minimum.at(self.doubt, pairs, least)

    def forget_directions(self, pairs: Ints) -> None:
        """Stop taking rivals for twins of these pairs' best paths."""
        self._steps[pairs] = np.nan

    def outdone(self, new: Polished, pairs: Ints, valid: Mask, least: Floats) -> Mask:
        """The rivals that cannot win: surely longer than another, or the same path as a shorter."""
        ceiling = np.where(valid, new.length + new.error, np.inf)
        lowest = self.length + self.error
        np.minimum.at(lowest, pairs, ceiling)
        precise = new.error < _ROUGH * new.length
        longer = (least > (1 - HOPELESS * _ROUGH) * new.length) & (least > lowest[pairs])
        np.add.at(self.others, pairs[longer], 1)

        leader = np.full(len(lowest), -1)
        leads = np.flatnonzero(valid & (ceiling <= lowest[pairs]))
        leader[pairs[leads]] = leads
        rows = np.flatnonzero(precise & ~longer & (leader[pairs] != np.arange(len(pairs))))
        longer[rows] = self._are_twins(new, rows, pairs[rows], leader[pairs[rows]])
        return np.asarray(longer)

    def _are_twins(self, new: Polished, rows: Ints, pairs: Ints, leaders: Ints) -> Mask:
        """Whether each of these paths leaves and arrives as its leader does; -1 is the old best."""
        is_new, steps, gradient = leaders[:, None] >= 0, new.paths.steps, new.gradient[rows]
        their_steps = np.where(is_new, steps[leaders], self._steps[pairs])
        their_gradient = np.where(is_new[:, None], new.gradient[leaders], self.gradient[pairs])
        same_end = np.abs(steps[rows] - their_steps) <= 1e-9 * np.abs(steps[rows])
        gap = np.abs(gradient - their_gradient).max(axis=1)
        same_way = gap <= _SAME_DIRECTION * np.abs(gradient).max(axis=1)
        return np.asarray((same_end & same_way).all(axis=1))

    def enter(self, new: Polished, pairs: Ints, labels: Ints, ready: Mask) -> Ints:
        """Keep those of the ready paths that give their pair a lower ceiling; return the pairs."""
        ceiling = np.where(ready, new.length + new.error, np.inf)
        lowest = self.length + self.error
        np.minimum.at(lowest, pairs, ceiling)
        rows = np.flatnonzero(ready & (ceiling <= lowest[pairs]))
        winners = pairs[rows]
        if len(rows):
            self.length[winners], self.error[winners] = new.length[rows], new.error[rows]
            self.gradient[winners], self.firmness[winners] = new.gradient[rows], new.firmness[rows]
            self.label[winners], self.follows_edge[winners] = labels[rows], False
            self._where[winners, 0], self._where[winners, 1] = len(self._rounds), rows
            self._steps[winners] = new.paths.steps[rows]
            self._rounds.append(new)
        return winners

"""Candidate paths, and the incumbents: the shortest found so far for each pair."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.spectral.newton import Iterate
from symmfd._geodesics.spectral.tolerances import ERRORS_TO_LOSE, ROUGH, SAME_DIRECTION
from symmfd._geometry.paths import Paths


@dataclass(frozen=True)
class Candidates:
    """Paths to refine. Each has its pair, and the number of the route that it came from."""

    paths: Paths
    pairs: Ints
    routes: Ints

    @classmethod
    def joined(cls, parts: list[Candidates]) -> Candidates:
        return cls(
            Paths.joined([part.paths for part in parts]),
            np.concatenate([part.pairs for part in parts]),
            np.concatenate([part.routes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.pairs)

    def take(self, which: Ints | Mask) -> Candidates:
        return Candidates(self.paths.take(which), self.pairs[which], self.routes[which])


@dataclass(frozen=True)
class Incumbents:
    """Per pair. A length is infinite until a path is found. No method changes anything."""

    length: Floats
    error: Floats
    gradient: Floats
    second_variation: Floats
    on_boundary: Mask
    #: The route that the path came from; -1 where there is no path.
    route: Ints
    #: How many candidates settled on a geodesic that is not the best.
    others: Ints
    #: The least length that a candidate which never settled might have come to.
    doubt: Floats
    #: From the path's start to its end, which tells the periodic image.
    steps: Floats
    #: The path is row `rows[pair]` of `iterates[sources[pair]]`.
    sources: Ints
    rows: Ints
    iterates: tuple[Iterate, ...] = ()

    @classmethod
    def none(cls, lengths: Floats, dim: int) -> Incumbents:
        """No paths yet. A candidate must beat these lengths, which are taken as exact."""
        count, absent = len(lengths), np.full(len(lengths), -1)
        return cls(
            length=lengths,
            error=np.where(np.isinf(lengths), np.inf, 0),
            gradient=np.full((count, 2, dim), np.nan),
            second_variation=np.ones(count),
            on_boundary=np.zeros(count, bool),
            route=absent,
            others=np.zeros(count, np.int64),
            doubt=np.full(count, np.inf),
            steps=np.full((count, dim), np.nan),
            sources=absent,
            rows=absent,
        )

    def paths(self, pairs: Ints) -> Paths:
        """Of these pairs, which must all have one."""
        return self.paths_and_modes(pairs)[0]

    def paths_and_modes(self, pairs: Ints) -> tuple[Paths, Floats]:
        """With the sideways mode of each path, if those were asked for."""
        sources, rows = self.sources[pairs], self.rows[pairs]
        order, parts, modes = np.argsort(sources, kind="stable"), [], []
        for index in np.unique(sources):
            iterate, chosen = self.iterates[index], rows[sources == index]
            parts.append(iterate.paths.take(chosen))
            given = iterate.modes[iterate.paths.elements_of(chosen)] if len(iterate.modes) else None
            modes.append(np.zeros_like(parts[-1].coefficients) if given is None else given)
        paths, back = Paths.joined(parts), np.argsort(order)
        return paths.take(back), np.concatenate(modes)[paths.elements_of(back)]

    def updated(self, pairs: Ints, **values: object) -> Incumbents:
        """With new values of some fields for these pairs."""
        changed = {name: getattr(self, name).copy() for name in values}
        for name, value in values.items():
            changed[name][pairs] = value
        return replace(self, **changed)

    def doubting(self, pairs: Ints, least: Floats) -> Incumbents:
        """Note candidates that were given up unbeaten, and the least that each might come to."""
        if not len(pairs):
            return self
        doubt = self.doubt.copy()
        np.minimum.at(doubt, pairs, least)
        return replace(self, doubt=doubt)

    def counting_others(self, pairs: Ints) -> Incumbents:
        return replace(self, others=self.others + np.bincount(pairs, minlength=len(self.others)))

    def accepting(
        self, new: Iterate, candidates: Candidates, ready: Mask, on_boundary: bool
    ) -> Incumbents:
        """With those of the ready paths that give their pair a lower ceiling."""
        rows = np.flatnonzero(self._leaders(new, candidates.pairs, ready)[0])
        if not len(rows):
            return self
        return replace(self, iterates=(*self.iterates, new)).updated(
            candidates.pairs[rows],
            length=new.length[rows],
            error=new.error[rows],
            gradient=new.gradient[rows],
            second_variation=new.second_variation[rows],
            on_boundary=on_boundary,
            route=candidates.routes[rows],
            # A path behind a barrier is accepted every round, and must not be its own duplicate.
            steps=np.nan if on_boundary else new.paths.steps[rows],
            sources=len(self.iterates),
            rows=rows,
        )

    def rule_out(self, new: Iterate, pairs: Ints, valid: Mask, least: Floats) -> tuple[Mask, Mask]:
        """The candidates that are surely longer than another, and the duplicates of a shorter."""
        leads, ceilings = self._leaders(new, pairs, valid)
        longer = (least > (1 - ERRORS_TO_LOSE * ROUGH) * new.length) & (least > ceilings[pairs])
        leader = np.full(len(ceilings), -1)
        leader[pairs[leads]] = np.flatnonzero(leads)
        precise = new.error < ROUGH * new.length
        rows = np.flatnonzero(precise & ~longer & (leader[pairs] != np.arange(len(pairs))))
        duplicate = np.zeros(len(pairs), bool)
        duplicate[rows] = self._are_duplicates(new, rows, pairs[rows], leader[pairs[rows]])
        return longer, duplicate

    def _leaders(self, new: Iterate, pairs: Ints, counted: Mask) -> tuple[Mask, Floats]:
        """The paths with their pair's lowest ceiling, length plus error; and those ceilings."""
        ceiling, lowest = (
            np.where(counted, new.length + new.error, np.inf),
            self.length + self.error,
        )
        np.minimum.at(lowest, pairs, ceiling)
        return counted & (ceiling <= lowest[pairs]), lowest

    def _are_duplicates(self, new: Iterate, rows: Ints, pairs: Ints, leaders: Ints) -> Mask:
        """Whether each path leaves and arrives as its leader does; -1 is the incumbent."""
        is_new, steps, gradient = leaders[:, None] >= 0, new.paths.steps, new.gradient[rows]
        their_steps = np.where(is_new, steps[leaders], self.steps[pairs])
        their_gradient = np.where(is_new[:, None], new.gradient[leaders], self.gradient[pairs])
        same_end = np.abs(steps[rows] - their_steps) <= 1e-9 * np.abs(steps[rows])
        gap = np.abs(gradient - their_gradient).max(axis=1)
        same_way = gap <= SAME_DIRECTION * np.abs(gradient).max(axis=1)
        return np.asarray((same_end & same_way).all(axis=1))

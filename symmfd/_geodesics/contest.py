"""Refine rival paths between the same pairs until each pair's shortest is known."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.paths import MOST_PIECES, Paths
from symmfd._geodesics.poles import Poles
from symmfd._geodesics.polishing import Polished, polish
from symmfd._geodesics.space import Space

_MOST_ROUNDS = 40
_MOST_ROUNDS_ALONG_EDGES = 150
# A rival is dropped once it is longer than the best by this many of its own errors.
_HOPELESS = 3.0
# An estimated error above this share of the length is too rough to drop a rival by.
_ROUGH = 0.02
# The most that a length is taken to move in all later rounds, per its last two moves.
_STALLED = 5.0
# An entrant is given up after so many rounds with an error above its length, or without halving it.
_WILD_ROUNDS = 3
_PATIENCE = 5
# Against an edge the estimate rests on a path's highest terms, and can fall short tenfold.
_EDGE_SAFETY = 20.0
_PATIENCE_ALONG_EDGES = 60
_SLIPS = 2
_FIRST_BARRIER = 3e-3
_BARRIER_STEP = 8.0
_SAME_DIRECTION = 3e-3
# Entries of the banded Hessian, each one register: this caps the memory of a thread.
_MOST_ENTRIES = 2e6
_MOST_ELEMENTS = 1500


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
        self._space, self.rtol, self._find_modes, self._poles = space, rtol, find_modes, poles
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

    def run(
        self, paths: Paths, pairs: Ints, labels: Ints, strictness: float = 1.0
    ) -> tuple[Mask, Mask]:
        """Refine with no regard for edges. Returns two sets of entrants that might yet be best:
        those that ended outside the domain, and those that never came near a geodesic.
        """
        kernel, domain = self._space.program.kernel("energy"), self._space.domain
        entrant, previous = np.arange(len(paths)), np.full(len(paths), np.inf)
        strayed, ceiling = np.full(len(paths), np.inf), previous
        errors, wild = np.full((len(paths), _PATIENCE + 1), np.inf), np.zeros(len(paths), bool)
        owners, change = pairs, np.full(len(paths), np.inf)
        has_rivals = np.bincount(pairs).max(initial=0) > 1 or (self.length[pairs] < np.inf).any()
        for finished_rounds in range(_MOST_ROUNDS):
            if not len(paths):
                break
            new = polish(
                kernel, paths, self.rtol, strictness=strictness, find_modes=self._find_modes
            )
            # A round is unsound if it made the path longer: its nodes hid length between them.
            sound = new.length - new.error <= ceiling
            inside = ~domain.leaves(new.paths) if domain.edges else np.ones(len(paths), bool)
            settled = sound & (new.error <= self.rtol * new.length)
            errors = np.column_stack([np.where(sound, new.error, np.inf), errors[:, :-1]])
            is_wild = ~(errors[:, :_WILD_ROUNDS] < new.length[:, None]).any(axis=1)
            is_wild &= finished_rounds + 1 >= _WILD_ROUNDS
            is_stuck = ~(errors[:, :-1].min(axis=1) < errors[:, -1] / 2) & (
                finished_rounds >= _PATIENCE
            )
            last = is_wild | is_stuck | self._is_full(paths) | (finished_rounds == _MOST_ROUNDS - 1)
            # At a corner the error estimate stays large though the length has stopped moving.
            recent, change = change, np.where(sound, np.abs(previous - new.length), np.inf)
            margin = _HOPELESS * np.minimum(new.error, _STALLED * (change + recent))
            least = np.where(sound, new.length - margin, 0)
            going = ~settled & ~last
            if has_rivals:
                going &= ~self._outdone(new, owners, sound & inside, least)
            if self._poles is not None:
                polar = ~(settled & inside) & self._poles.are_approached(new.paths)
                if polar.any():
                    self.near_poles.append((new.paths.take(polar), owners[polar]))
                going, last, settled = going & ~polar, last & ~polar, settled & ~polar
            wild[entrant[last & is_wild]] = True
            ended = (settled | last) & sound & inside & ~is_wild
            self._enter(new, owners, labels[entrant], ended)
            np.minimum.at(self.doubt, owners[ended & ~settled], least[ended & ~settled])
            outside = (settled | last) & ~(sound & inside) & ~is_wild
            strayed[entrant[outside]] = least[outside]
            ceiling = np.where(sound, new.length + new.error, ceiling)[going]
            previous = np.where(sound, new.length, previous)[going]
            paths = self._refined(paths, new, sound, going, self.rtol * new.length)
            entrant, owners, change, errors = (x[going] for x in (entrant, owners, change, errors))
        return strayed < self.length[pairs], wild

    def run_along_edges(self, paths: Paths, pairs: Ints, labels: Ints, lengths: Floats) -> None:
        """Refine paths that are inside the domain behind a logarithmic barrier, which fades.

        A round that lets a path slip out between its nodes is undone and tried on a finer mesh, so
        each path stays a true path and its length a true upper bound.
        """
        kernel, domain = self._space.program.kernel("barrier"), self._space.domain
        barrier, rtol = np.full(len(paths), _FIRST_BARRIER), max(self.rtol, 1e-7) / _EDGE_SAFETY
        smallest = np.full(len(paths), np.inf)
        waited = slips = np.zeros(len(paths), np.int64)
        for remaining in reversed(range(_MOST_ROUNDS_ALONG_EDGES)):
            if not len(paths):
                break
            weights = barrier * lengths**2
            new = polish(kernel, paths, rtol, barriers=weights, find_modes=self._find_modes)
            blocked = domain.blocked(new.paths)
            sound = np.isfinite(new.length) & (paths.total(blocked.astype(float)) == 0)
            # A barrier of weight w leaves the energy at most w above the least, for each edge.
            held_off = barrier * lengths * domain.edges / 2
            resolved = sound & (new.error <= _BARRIER_STEP * held_off)
            new = replace(new, error=_EDGE_SAFETY * new.error + held_off)
            settled = sound & (new.error <= _EDGE_SAFETY * rtol * new.length)
            least = np.where(sound, new.length - _HOPELESS * new.error, 0)
            gained = sound & (new.error < smallest / 2)
            smallest, waited = (
                np.where(gained, new.error, smallest),
                np.where(gained, 0, waited + 1),
            )
            going = (
                ~settled
                & (remaining > 0)
                & ~self._is_full(paths)
                & (waited < _PATIENCE_ALONG_EDGES)
            )
            # The path on record may be this entrant's own, from an earlier round.
            self._steps[pairs] = np.nan
            going &= ~(sound & self._outdone(new, pairs, sound, least))
            self.follows_edge[self._enter(new, pairs, labels, sound)] = True
            unsure = np.where(blocked | np.isnan(new.shortfall), np.inf, 0)
            slips = np.where(sound, 0, slips + 1)
            if (sliding := slips > _SLIPS).any():
                # It slid right through a thin obstacle, from where it had least room before.
                tightness = domain.tightness(paths)
                tightest = tightness == np.fmax.reduceat(tightness, paths.starts[:-1])[paths.owners]
                unsure[tightest & sliding[paths.owners]] = np.inf
            new = replace(new, shortfall=np.where(sound[paths.owners], new.shortfall, unsure))
            target = np.maximum(rtol * lengths / 2, 4 * held_off)
            paths = self._refined(paths, new, sound, going, target)
            floor = rtol / (100 * domain.edges)
            barrier = np.where(resolved, np.maximum(barrier / _BARRIER_STEP, floor), barrier)[going]
            lengths = np.where(sound, new.length, lengths)[going]
            pairs, labels, smallest = pairs[going], labels[going], smallest[going]
            waited, slips = waited[going], slips[going]

    def _is_full(self, paths: Paths) -> Mask:
        band = (paths.degree + 1) * self._space.dim
        return paths.counts > min(_MOST_ELEMENTS, _MOST_ENTRIES / band**2)

    def _outdone(self, new: Polished, pairs: Ints, valid: Mask, least: Floats) -> Mask:
        """The rivals that cannot win: surely longer than another, or the same path as a shorter."""
        ceiling = np.where(valid, new.length + new.error, np.inf)
        lowest = self.length + self.error
        np.minimum.at(lowest, pairs, ceiling)
        precise = new.error < _ROUGH * new.length
        longer = (least > (1 - _HOPELESS * _ROUGH) * new.length) & (least > lowest[pairs])
        np.add.at(self.others, pairs[longer], 1)

        leader = np.full(len(lowest), -1)
        leads = np.flatnonzero(valid & (ceiling <= lowest[pairs]))
        leader[pairs[leads]] = leads
        leader, steps = leader[pairs], new.paths.steps
        is_new = (leader >= 0)[:, None]
        same_end = np.abs(
            steps - np.where(is_new, steps[leader], self._steps[pairs])
        ) <= 1e-9 * np.abs(steps)
        gap = np.abs(
            new.gradient - np.where(is_new[:, None], new.gradient[leader], self.gradient[pairs])
        )
        same_way = gap.max(axis=1) <= _SAME_DIRECTION * np.abs(new.gradient).max(axis=1)
        twin = (same_end & same_way).all(axis=1) & (leader != np.arange(len(pairs)))
        return np.asarray(longer | (twin & precise))

    def _enter(self, new: Polished, pairs: Ints, labels: Ints, ready: Mask) -> Ints:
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

    def _refined(
        self, old: Paths, new: Polished, sound: Mask, going: Mask, target: Floats
    ) -> Paths:
        """The paths that go on, split where their error is. An unsound round is undone first."""
        chosen = np.flatnonzero(going)
        elements, paths = old.elements_of(chosen), new.paths.take(chosen)
        undone = ~sound[chosen][paths.owners]
        paths.coefficients[undone] = old.coefficients[elements[undone]]
        paths.spans[undone] = old.spans[elements[undone]]
        shortfall = new.shortfall[elements]
        with np.errstate(invalid="ignore", divide="ignore"):
            excess = shortfall / (target[chosen] / paths.counts)[paths.owners]
            # An element's error falls as its length to the power of twice the degree.
            pieces = np.ceil((2 * excess) ** (0.5 / paths.degree))
            # Where one element holds nearly all the error, the rest may be its echo: they wait.
            worst = np.fmax.reduceat(shortfall, paths.starts[:-1]) if len(paths) else shortfall
            pieces[shortfall < 1e-4 * worst[paths.owners]] = 1
        pieces = np.nan_to_num(pieces, nan=2, posinf=3)
        return paths.split(np.clip(pieces, 1, MOST_PIECES).astype(np.int64))

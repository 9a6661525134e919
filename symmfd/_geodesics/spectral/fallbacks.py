"""Take each route to its geodesic, by the cheapest means that works for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.spectral.adaptivity import Fate, Outcome
from symmfd._geodesics.spectral.barrier import off_the_bounds, refine_behind_barrier
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.curves import DEGREE
from symmfd._geodesics.spectral.joints import crosses_a_crease
from symmfd._geodesics.spectral.polyline_start import held_start, polyline_start, taut
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry.features import has_sharp_ridge, ridges
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# A route that could not be refined is taken to shrink to no less than this share of itself.
_TAUT = 0.95
# Two routes of one length are the same if they are at the same place at this time.
_MARK = np.array([0.43])


class Effort(IntEnum):
    """For a route that comes to no geodesic inside the domain at the first try."""

    #: Drop it.
    ONCE = 0
    #: Try other starts, and then drop it.
    RETRY = 1
    #: Let it follow a boundary too. If it is lost even so, it casts doubt on the answer.
    ALL = 2


@dataclass(frozen=True)
class Found:
    """All that a solve has found so far."""

    best: Incumbents
    #: The routes that `best.route` numbers, end to end.
    lines: tuple[Paths, ...] = ()
    #: The candidates that came near a pole.
    polar: tuple[Candidates, ...] = ()

    @classmethod
    def nothing(cls, lengths: Floats, dim: int) -> Found:
        return cls(Incumbents.none(lengths, dim))


def refine_routes(
    problem: Problem,
    found: Found,
    routes: Routes,
    starts: Paths | None = None,
    effort: Effort = Effort.ALL,
) -> Found:
    """`starts` are smooth paths to try first."""
    insist, retry = effort == Effort.ALL, effort > Effort.ONCE
    space, count, first = problem.space, len(routes.pairs), sum(map(len, found.lines))
    if not count:
        return found
    lines = Candidates(routes.lines, routes.pairs, first + np.arange(count))
    state = _Progress(
        lines,
        Outcome(found.best, np.full(count, Fate.UNTRIED), np.zeros(count), []),
        np.zeros(count, bool),
    )
    creased = space.program.outline.has_creases
    # The units of a layer have no levels to keep to, but a narrow one still needs the graded mesh.
    slides = creased or bool(ridges(space)) or space.program.kernel("density").has_arrays
    sliding = replace(problem, sliding=True, find_modes=False)

    def again(way: Problem, rows: Ints, start: Callable[[Space, Paths], Paths]) -> _Progress:
        if not len(rows):
            return state
        distinct, chosen = state.tautened(space, rows)
        starts = replace(
            distinct.lines.take(chosen), paths=start(space, distinct.lines.paths.take(chosen))
        )
        return distinct.after(chosen, refine_freely(way, state.best, starts))

    if not creased and not has_sharp_ridge(space):
        smooth = replace(lines, paths=routes.smoothed(DEGREE) if starts is None else starts)
        outcome = refine_freely(problem, state.best, smooth)
        state = state.after(slice(None), outcome)
    narrow = state.outcome.fate == Fate.UNTRIED
    state = again(problem, state.open(Fate.DIVERGED, among=retry), polyline_start)
    if slides:
        state = again(
            sliding,
            state.open(Fate.UNTRIED, Fate.DIVERGED, Fate.STALLED),
            held_start if ridges(space) else _as_they_are,
        )
    if retry and not creased:
        lost = state.open(Fate.DIVERGED, Fate.STALLED, among=narrow)
        state = again(problem, lost, polyline_start)

    def behind(way: Problem, rows: Ints) -> _Progress:
        if not len(rows):
            return state
        distinct, chosen = state.tautened(space, rows)
        return distinct.after(chosen, _behind_barrier(way, state.best, distinct.lines.take(chosen)))

    # Off a boundary; and off a crease, which a path may follow on its cheaper side. A barrier at
    # the nodes is best along a smooth boundary, and one on the closest approach at a sharp tip.
    if insist and (space.domain.boundaries or creased):
        held = Fate.OUTSIDE, Fate.DIVERGED, *[Fate.STALLED] * creased
        if creased and len(rows := state.open(*held)):
            narrow[rows] = crosses_a_crease(space, state.lines.paths.take(rows))
        state = behind(problem, state.open(*held, among=~narrow))
        state = behind(sliding, state.open(*held, among=narrow))
        if space.domain.constrained:
            state = behind(replace(sliding, closest=True), state.open(*held, Fate.STALLED))

    best = state.outcome.in_doubt(lines) if retry else state.best
    if insist and len(rows := state.open(Fate.OUTSIDE, Fate.DIVERGED, Fate.UNTRIED)):
        given = state.lines.paths.take(rows)
        lengths = np.nan_to_num(given.total(element_lengths(space, given, 1e-3)), nan=np.inf)
        best = best.doubting(lines.pairs[rows], _TAUT * lengths)
    return Found(best, (*found.lines, routes.lines), (*found.polar, *state.outcome.polar))


@dataclass(frozen=True)
class _Progress:
    """The routes, and what has become of each so far."""

    lines: Candidates
    outcome: Outcome
    is_taut: Mask

    @property
    def best(self) -> Incumbents:
        return self.outcome.incumbents

    def open(self, *fates: Fate, among: Mask | bool = True) -> Ints:
        """The routes of these fates that could still be the shortest."""
        fate, least = self.outcome.fate, self.outcome.least
        has_lost = (fate == Fate.OUTSIDE) | (fate == Fate.STALLED)
        has_lost &= least >= self.best.length[self.lines.pairs]
        return np.flatnonzero(np.isin(fate, fates) & among & ~has_lost)

    def tautened(self, space: Space, rows: Ints) -> tuple[_Progress, Ints]:
        """With these routes pulled taut, and those of them that are still distinct."""
        if not len(loose := rows[~self.is_taut[rows]]):
            return self, rows
        pulled, lengths = taut(space, self.lines.paths.take(loose))
        order = np.arange(len(self.lines))
        order[loose] = len(order) + np.arange(len(loose))
        lines = replace(self.lines, paths=Paths.joined([self.lines.paths, pulled]).take(order))
        marks = np.c_[
            lines.pairs[loose],
            pulled.counts,
            lengths.astype(np.float32),
            pulled.at(_MARK)[:, 0].astype(np.float32),
        ]
        copies = np.delete(loose, np.unique(marks, axis=0, return_index=True)[1])
        fate, is_taut = self.outcome.fate.copy(), self.is_taut.copy()
        fate[copies], is_taut[loose] = Fate.BEATEN, True
        return _Progress(lines, replace(self.outcome, fate=fate), is_taut), np.setdiff1d(
            rows, copies
        )

    def after(self, rows: Ints | slice, new: Outcome) -> _Progress:
        fate, least = self.outcome.fate.copy(), self.outcome.least.copy()
        # A path that stalled is still the best that is known of its route, if a new try fails.
        kept = (fate[rows] == Fate.STALLED) & (new.fate == Fate.DIVERGED)
        fate[rows], least[rows] = (
            np.where(kept, fate[rows], new.fate),
            np.where(kept, least[rows], new.least),
        )
        return replace(
            self, outcome=Outcome(new.incumbents, fate, least, self.outcome.polar + new.polar)
        )


def _as_they_are(space: Space, lines: Paths) -> Paths:
    return lines.raised(DEGREE)


def _behind_barrier(problem: Problem, best: Incumbents, lines: Candidates) -> Outcome:
    paths = off_the_bounds(problem.space.domain, lines.paths)
    legs = element_lengths(problem.space, paths, 1e-3)
    starts = replace(lines, paths=paths.timed_by(legs).raised(DEGREE))
    return refine_behind_barrier(problem, best, starts, paths.total(legs))

"""The general solver: search for routes, refine each by Newton's method, keep the shortest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._geodesics.search.routes import Candidates, Search
from symmfd._geodesics.solution import ROUNDING, Curves, Pairs, Solution, Status
from symmfd._geodesics.spectral.adaptivity import refine
from symmfd._geodesics.spectral.barrier import EDGE_TOLERANCE, refine_along_edges
from symmfd._geodesics.spectral.candidates import Contest
from symmfd._geodesics.spectral.newton import POLISH
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geodesics.spectral.polyline_start import tamed
from symmfd._geodesics.spectral.restarts import STRICTNESS, hop, push_soft_paths
from symmfd._geometry.paths import SPLIT, Paths
from symmfd._geometry.space import Space

DEGREE = 6
MOST_DIMENSIONS = 64
# A route that could not be refined is taken to shrink to no less than this share of itself.
_TAUT = 0.95
_UNIT_SLOPE = 1e-3
_BEFORE_THE_FIRST_NODE = 0.02
# Beyond this share of the length, an error estimate is itself no longer to be trusted.
_USELESS = 1e-2


@dataclass(frozen=True)
class PolarPaths:
    """The best paths of some pairs, in the regular chart."""

    poles: Poles
    rows: Ints
    paths: Paths


@dataclass(frozen=True)
class SpectralCurves:
    pairs: Pairs
    contest: Contest
    candidates: Candidates
    space: Space
    polar: PolarPaths | None

    @cached_property
    def paths(self) -> Paths:
        """Each pair's best path, or its chord where it has none."""
        solved = np.flatnonzero(self.contest.label >= 0)
        return self._completed(
            solved, self.contest.best(solved)[0] if len(solved) else None, DEGREE
        )

    @cached_property
    def routes(self) -> Paths:
        """The polyline that each best path was refined from."""
        solved = np.flatnonzero(self.contest.label >= 0)
        return self._completed(solved, self.candidates.routes.take(self.contest.label[solved]), 1)

    def at(self, t: Floats) -> Floats:
        points = self.paths.at(t)
        if self.polar is not None:
            # These rows hold chords so far, which say what period each point belongs in.
            chords, folded = (
                points[self.polar.rows],
                self.polar.poles.folded(self.polar.paths.at(t)),
            )
            inner = ((t > 0) & (t < 1))[:, None]
            points[self.polar.rows] += inner * self.space.domain.difference(chords, folded)
        return points

    def _completed(self, solved: Ints, paths: Paths | None, degree: int) -> Paths:
        rest = np.flatnonzero(self.contest.label < 0)
        a, b = self.pairs.a[rest], self.pairs.b[rest]
        chords = Paths.chords(a, self.space.domain.difference(a, b), degree)
        if paths is None or not len(rest):
            return chords if paths is None else paths
        return Paths.joined([paths, chords]).take(np.argsort(np.concatenate([solved, rest])))


def prepare_solver() -> None:
    """On a first run, start compiling the largest loop while there is other work to do."""
    POLISH.prepare(SPLIT)


class Spectral:
    def __init__(self, space: Space, poles: Poles | None) -> None:
        if space.dim > MOST_DIMENSIONS:
            raise InputError(
                f"{space.program.definition.name} has {space.dim} dimensions, past the solver's"
                f" limit of {MOST_DIMENSIONS}. Declare its closed form under `distance`."
            )
        self._space, self._domain = space, space.domain
        self._search, self._poles = Search(space), poles
        self.needs_no_search = self._search.is_needless
        self.batch = max(16, (16384 if self._search.is_needless else 8192) // space.dim**2)

    def solve(self, pairs: Pairs, rtol: float, previous: Curves | None = None) -> Solution:
        space, searches = self._space, not self._search.is_needless
        if self._search.uses_grid:
            prepare_solver()
        find_modes = searches and space.dim == 2
        contest = Contest(space, len(pairs), rtol, find_modes=find_modes, poles=self._poles)
        same = ~self._domain.difference(pairs.a, pairs.b).any(axis=1)
        if self._poles is not None:
            same |= self._poles.share_a_pole(pairs.a, pairs.b)
        contest.length[same] = contest.error[same] = 0
        with np.errstate(invalid="ignore", over="ignore"):
            if isinstance(previous, SpectralCurves):
                self._follow(contest, pairs, previous)
            rows = np.flatnonzero(np.isinf(contest.length))
            found, vouched = self._search.candidates(pairs.take(rows))
            found = replace(found, pairs=rows[found.pairs])
            self._refine(contest, found)
            solved = rows[contest.label[rows] >= 0]
            if searches and space.dim == 2:
                push_soft_paths(contest, solved)
            elif searches and space.dim > 2:
                hop(contest, solved)
            polar = self._finish_at_poles(contest, pairs)
            status = self._status(contest, pairs, rtol)
        status[rows] = np.maximum(status[rows], vouched)
        if space.dim <= 4 and self._domain.constrained:
            status[np.setdiff1d(rows, found.pairs)] = Status.NO_PATH
        failed = status >= Status.FAILED
        contest.gradient[contest.length == 0] = 0
        return Solution(
            length=np.where(failed, np.nan, contest.length),
            error=np.where(failed, np.nan, contest.error),
            status=status,
            gradient=np.where(failed[:, None, None], np.nan, contest.gradient),
            curves=SpectralCurves(pairs, contest, found, space, polar),
        )

    def _follow(self, contest: Contest, pairs: Pairs, previous: SpectralCurves) -> None:
        """Start from earlier paths, moved to the new ends, unless a shorter way round opened."""
        old, steps = previous.paths, self._domain.difference(pairs.a, pairs.b)
        change = self._domain.difference(old.steps, steps)
        crossed = (
            np.abs(self._domain.nearest_image(old.steps) + change - steps)
            > self._domain.periods / 2
        )
        usable = (previous.contest.label >= 0) & (contest.length > 0)
        rows = np.flatnonzero(usable & ~crossed[:, self._domain.periodic].any(axis=1))
        moved = replace(old, origins=pairs.a).stretched(change, old.spans).take(rows)
        refine(contest, moved, rows, np.zeros_like(rows))

    def _refine(self, contest: Contest, found: Candidates) -> None:
        """Refine each route freely. Where that fails, tame it first, or keep it off the edges."""
        routes, labels = found.routes, np.arange(len(found.pairs))
        left = refine(contest, found.smoothed(DEGREE), found.pairs, labels)
        unfinished, wild = left.strayed.copy(), left.wild
        if wild.any():
            starts = tamed(self._space, routes.take(wild), DEGREE)
            left = refine(contest, starts, found.pairs[wild], labels[wild])
            unfinished[wild] = left.strayed | left.wild
        if not unfinished.any():
            return
        routes, pairs = self._off_the_bounds(routes.take(unfinished)), found.pairs[unfinished]
        ends = routes.coefficients
        points = routes.origins[routes.owners] + ends[:, 0]
        legs = self._space.segment_lengths(points, ends[:, 1] - ends[:, 0], nodes=4)
        lengths, failed = routes.total(legs), np.ones(len(routes), bool)
        if self._domain.boundaries:
            starts = routes.timed_by(legs).raised(DEGREE)
            failed = refine_along_edges(contest, starts, pairs, labels[unfinished], lengths)
        contest.abandon(pairs[failed], _TAUT * np.nan_to_num(lengths[failed], nan=np.inf))

    def _off_the_bounds(self, routes: Paths) -> Paths:
        """Halve each chord and lift its middle: it may lie on a bound, and a barrier needs room."""
        is_chord = routes.counts == 1
        routes = routes.split(1 + is_chord[routes.owners])
        first, origins = routes.starts[:-1][is_chord], routes.origins[is_chord]
        lower, upper = self._domain.lower - origins, self._domain.upper - origins
        room = np.minimum(
            1e-3 * np.abs(routes.steps[is_chord]).max(axis=1)[:, None], (upper - lower) / 4
        )
        middles = routes.coefficients[first, 1].clip(lower + room, upper - room)
        routes.coefficients[first, 1] = routes.coefficients[first + 1, 0] = middles
        return routes

    def _finish_at_poles(self, contest: Contest, pairs: Pairs) -> PolarPaths | None:
        """Refine in the regular chart the paths that came near a pole, and keep any that win."""
        if self._poles is None or not contest.near_poles:
            return None
        paths = Paths.joined([paths for paths, _ in contest.near_poles])
        owners = np.concatenate([owners for _, owners in contest.near_poles])
        polar = Contest(self._poles.chart, len(pairs), contest.rtol)
        polar.length, polar.error = contest.length, contest.error
        refine(polar, self._poles.unfolded(paths), owners, np.zeros_like(owners), STRICTNESS)
        contest.doubt = np.minimum(contest.doubt, polar.doubt)
        if not len(rows := np.flatnonzero(polar.label >= 0)):
            return None
        ends = np.stack([pairs.a[rows], pairs.b[rows]], axis=1)
        contest.gradient[rows] = self._poles.pulled_back(ends, polar.gradient[rows])
        contest.label[rows], contest.follows_edge[rows] = -1, False
        return PolarPaths(self._poles, rows, polar.best(rows)[0])

    def _hidden_at_the_ends(self, contest: Contest, pairs: Pairs) -> Floats:
        """No node sees a jump in the metric just beside an end. The gradient there shows it, by
        not having unit length.
        """
        rows = np.flatnonzero(np.isfinite(contest.length) & (contest.length > 0))
        hidden = np.zeros(len(pairs))
        for side, ends in enumerate((pairs.a, pairs.b)):
            gradient = contest.gradient[rows, side]
            square = (gradient * self._space.raise_index(ends[rows], gradient)).sum(axis=1)
            excess = np.abs(square - 1)
            hidden[rows] += np.where(excess > _UNIT_SLOPE, excess * _BEFORE_THE_FIRST_NODE, 0)
        return hidden * np.nan_to_num(contest.length, posinf=0)

    def _status(self, contest: Contest, pairs: Pairs, rtol: float) -> Ints:
        contest.error = np.maximum(
            contest.error, np.nan_to_num(contest.length - contest.doubt, neginf=0)
        )
        if self._space.program.outline.has_creases:
            contest.error += self._hidden_at_the_ends(contest, pairs)
        allowed = np.where(contest.follows_edge, max(rtol, EDGE_TOLERANCE), rtol) * contest.length
        status = np.where(contest.error <= allowed, Status.OK, Status.IMPRECISE)
        status[~(contest.error <= _USELESS * contest.length) | np.isinf(contest.length)] = (
            Status.FAILED
        )
        if len(rows := np.flatnonzero(status)):
            # Two names for one point, such as a pole at two longitudes, are only rounding apart.
            sizes = np.abs(pairs.a[rows]) + np.abs(pairs.b[rows])
            rounding = ROUNDING * (self._space.scales(pairs.a[rows]) * sizes).sum(axis=1)
            status[rows[contest.error[rows] <= rounding]] = Status.OK
        return status

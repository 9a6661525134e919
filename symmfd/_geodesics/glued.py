"""Distances under gluings: the least over the images of b that a lower bound cannot exclude."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._compile.program import Program
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.solution import FULL_EFFORT, Curves, Effort, Pairs, Solution, Solver, Status
from symmfd._geometry.gluings import Gauge, Gluings, Images
from symmfd._geometry.space import Space

_MOST_SOLVES = 64
_MOST_PAIRS = 4096
_CLOUD = 4096
_CLOSE = 1e-4
# A safety factor, since the least sampled metric may be a little above the true minimum.
_CAUTION = 0.9


@dataclass(frozen=True)
class GluedCurves:
    """Paths in the covering space, from a to the nearest image of b. Solved when first used."""

    solver: Solver
    lifted: Pairs
    rtol: float
    #: The original ends, and the space whose gluings made their images.
    b: Floats
    program: Program
    effort: Effort

    @cached_property
    def cover(self) -> Curves:
        return solve_all(
            self.solver, self.lifted, self.rtol, 1, keep_curves=True, effort=self.effort
        ).curves

    def at(self, t: Floats) -> Floats:
        return self.cover.at(t)


class Glued:
    def __init__(self, space: Space, gluings: Gluings, cover: Solver) -> None:
        self._space, self._gluings, self.cover = space, gluings, cover
        self.batch = min(cover.batch, _MOST_PAIRS)

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        """`previous` is not used: a point that has moved may have another nearest image."""
        # Moving two close points would round away the step between them.
        steps = np.abs(self._space.domain.difference(pairs.a, pairs.b))
        close = (steps <= _CLOSE * np.ptp(self._space.domain.box, axis=0)).all(axis=1)
        home, given = self._gluings.brought_home(pairs.a, ~close), pairs
        a, formula = home.images.points, getattr(self.cover, "evaluate", None)
        # Pairs that shared their first point still do, so that they share its search.
        count = len(given.points)
        pairs = Pairs(
            np.tile(given.points, (2, 1)), given.first + count * close, given.second + count
        )
        pairs.points[given.first[~close]] = a[~close]
        gauge: Gauge = self._gluings.in_coordinates(a)
        if formula is not None:
            gauge = lambda rows, images: formula(a[rows], images)[0]  # noqa: E731
        chosen, unsure = self._gluings.nearest(pairs.b, gauge, ~close)
        best = self._solved(pairs, chosen, rtol, effort)
        if formula is None:
            unsure = self._improve(pairs, chosen, best, rtol, effort)
        best.status[unsure] = np.maximum(best.status[unsure], Status.UNSEARCHED)
        for end, images in enumerate([home.images, chosen]):
            best.gradient[:, end] = np.einsum("nij,nj->ni", images.slopes, best.gradient[:, end])
        lifted = Pairs.of(given.a, home.undone(chosen).points)
        curves = GluedCurves(self.cover, lifted, rtol, given.b, self._space.program, effort.untimed)
        return Solution(best.length, best.error, best.status, best.gradient, curves)

    def _solved(self, pairs: Pairs, images: Images, rtol: float, effort: Effort) -> Solution:
        ends = len(pairs.points) + np.arange(len(images.rows))
        lifted = Pairs(
            np.concatenate([pairs.points, images.points]), pairs.first[images.rows], ends
        )
        return solve_all(self.cover, lifted, rtol, 1, effort=effort)

    def _improve(
        self, pairs: Pairs, chosen: Images, best: Solution, rtol: float, effort: Effort
    ) -> Mask:
        """Try the other images, likeliest first, and update `chosen` and `best` in place.

        Returns the pairs that have an image which could be neither solved nor excluded.
        """
        bound, lengths = self._lower_bound(pairs.a), np.nan_to_num(best.length, nan=np.inf)
        starts = Images(
            chosen.rows, chosen.points, chosen.slopes, bound(chosen.rows, chosen.points)
        )
        limits = np.where(np.isfinite(lengths), lengths, starts.values)
        others, unsure = self._gluings.around(starts, bound, limits)
        others = others.take(np.arange(len(pairs), len(others.rows)))
        # The least length that an image which could not be solved might have.
        lower_bound = np.where(best.status == Status.FAILED, starts.values, np.inf)
        order = np.lexsort((others.values, others.rows))
        ranks = np.arange(len(order)) - np.searchsorted(others.rows[order], others.rows[order])
        for rank in range(_MOST_SOLVES + 1):
            tried = others.take(order[ranks == rank])
            tried = tried.take(tried.values < lengths[tried.rows])
            if rank == _MOST_SOLVES or not len(rows := tried.rows):
                unsure[tried.rows] = True
                break
            new = self._solved(pairs, tried, rtol, effort)
            floor = np.where(new.status == Status.IMPRECISE, new.length - new.error, tried.values)
            shorter = new.length < lengths[rows]
            open_question = (new.status > Status.OK) & (new.status < Status.NO_PATH) & ~shorter
            lower_bound[rows] = np.minimum(
                lower_bound[rows], np.where(open_question, floor, np.inf)
            )
            rows = rows[shorter]
            for name in Solution.NUMBERS:
                getattr(best, name)[rows] = getattr(new, name)[shorter]
            lengths[rows] = new.length[shorter]
            chosen.points[rows], chosen.slopes[rows] = tried.points[shorter], tried.slopes[shorter]
        return np.asarray(unsure | (lower_bound < lengths * (1 - 2 * rtol)))

    def _lower_bound(self, a: Floats) -> Gauge:
        """A path is at least as long as any one coordinate's change, over its greatest rate."""
        at_starts = np.fmax(self._rates(a), self._greatest_rates)

        def bound(rows: Ints, images: Floats) -> Floats:
            steps = np.abs(self._space.domain.difference(a[rows], images))
            rates = np.fmax(at_starts[rows], self._rates(images))
            return np.asarray(_CAUTION * (steps / rates).max(axis=1))

        return bound

    def _rates(self, points: Floats) -> Floats:
        """How fast each coordinate can change at unit speed: the roots of the diagonal of g^-1."""
        axes = np.eye(self._space.dim)
        raised = self._space.raise_index(
            points.repeat(len(axes), 0), np.tile(axes, (len(points), 1))
        )
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.einsum("nii->ni", raised.reshape(len(points), *axes.shape)))

    @cached_property
    def _greatest_rates(self) -> Floats:
        """Over the sample box, and one that is three times as wide."""
        domain, (lower, upper) = self._space.domain, self._space.domain.box
        wide = (
            np.maximum(2 * lower - upper, domain.lower),
            np.minimum(2 * upper - lower, domain.upper),
        )
        cloud = np.random.default_rng(0).uniform(*wide, (_CLOUD, self._space.dim))
        cloud = np.concatenate([self._space.scattered(_CLOUD), cloud[domain.contains(cloud)]])
        return np.asarray(np.fmax.reduce(self._rates(cloud)))

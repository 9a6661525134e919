"""The search in one region: where its pairs' routes come from, and which moves follow."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from symmfd._base.arrays import Ints
from symmfd._base.locks import cached_property
from symmfd._base.threads import until
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.pool import Outcome
from symmfd._geodesics.refinement.refiner import refine
from symmfd._geodesics.refinement.truncated import uses_truncated_newton
from symmfd._geodesics.restarts.bends import Bends
from symmfd._geodesics.restarts.driver import Move, restarted
from symmfd._geodesics.restarts.features import Features
from symmfd._geodesics.restarts.head_waves import head_waves
from symmfd._geodesics.restarts.images import Images
from symmfd._geodesics.restarts.landmarks import Landmarks, landmarks
from symmfd._geodesics.restarts.minima import Minima
from symmfd._geodesics.restarts.screening import is_worth_screening, screened
from symmfd._geodesics.restarts.subpaths import (
    MANY_ROUTES,
    SEVERAL_MINIMA,
    TOO_MANY_MINIMA,
    by_parts,
    has_many_routes,
)
from symmfd._geodesics.search.regions import Regions
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.search.search import COMPLETE, PARTIAL, UNRESOLVED, Search
from symmfd._geodesics.search.terrain import TIGHT, TerrainSearch
from symmfd._geodesics.solution import Pairs
from symmfd._geodesics.status import Searched
from symmfd._geometry.features import has_sharp_ridge
from symmfd._geometry.space import Space


class Plan:
    """The region is the space's sample box. Each part is made when it is first needed."""

    def __init__(self, space: Space) -> None:
        self.space, self.search, self._terrain = space, Search(space), TerrainSearch(space)

    def solve(self, problem: Problem, best: Incumbents, pairs: Pairs, rows: Ints) -> Searched:
        """Find routes for these rows of the pairs, refine them, and restart from each move.

        Raises `OutOfTime` if the deadline passes before there are routes.
        """
        space = self.space
        searches = not self.search.is_needless or space.domain.constrained
        problem = replace(problem, space=space, tries_both_sides=searches and space.dim == 2)
        if self._is_a_flat_torus:
            return self._by_nearest_images(problem, best, pairs, rows)
        if self._terrain.is_rugged:
            best, rows = self._over_terrain(problem, best, pairs, rows)
            if not len(rows):
                return Searched.complete(best)

        coverage = np.full(len(best), COMPLETE)
        with until(problem.effort.deadline):
            routes, coverage[rows] = self.search.routes(pairs.take(rows))
        routes = replace(routes, pairs=rows[routes.pairs])
        has_no_route = np.full(len(best), self.search.uses_grid)
        has_no_route[routes.pairs] = False
        outcome, owners = self._refined(problem, best, routes)
        if not searches or space.dim == 1:
            return Searched(outcome.best, np.zeros(len(best), bool), has_no_route)

        first, minima = outcome.best, np.zeros(len(best), np.int64)
        if space.dim == 2 and (has_many := has_many_routes(routes, len(best))).any():
            is_new = Minima(len(best)).add(best, outcome, owners)
            minima = np.bincount(owners[is_new], minlength=len(best))
            minima *= has_many & ~first.on_boundary
        moves = self._moves(problem, first, pairs, rows, coverage, minima)
        best, is_unsearched = restarted(problem, first, moves)
        # If a restart beat the best of very many local minima, others may have been missed too.
        is_beaten = best.length + best.error < first.length - first.error
        is_unsearched |= is_beaten & (minima > TOO_MANY_MINIMA)
        return Searched(best, is_unsearched | (coverage == UNRESOLVED), has_no_route)

    def _by_nearest_images(
        self, problem: Problem, best: Incumbents, pairs: Pairs, rows: Ints
    ) -> Searched:
        """On a flat torus the shortest path is the chord to the nearest point of a lattice."""
        chords, is_certain = self._images.chords(pairs, rows)
        found = Searched.complete(
            refine(replace(problem, tries_both_sides=False), best, chords).best
        )
        found.is_unsearched[rows] = ~is_certain
        return found

    def _over_terrain(
        self, problem: Problem, best: Incumbents, pairs: Pairs, rows: Ints
    ) -> tuple[Incumbents, Ints]:
        """Refine the routes of `TerrainSearch`. Also returns the rows that it could not settle."""
        with until(problem.effort.deadline):
            routes, is_certain = self._terrain.routes(pairs, rows, problem.rtol)
        problem = replace(problem, tries_both_sides=problem.rtol < TIGHT, are_distinct=True)
        return refine(problem, best, routes).best, rows[~is_certain]

    def _refined(self, problem: Problem, best: Incumbents, routes: Routes) -> tuple[Outcome, Ints]:
        """Refine the routes that pass screening. Also returns the pair of each of those."""
        starts = None
        if len(routes.pairs) and is_worth_screening(self.space):
            routes, starts = screened(self.space, routes)
        return refine(problem, best, routes, starts), routes.pairs

    def _moves(
        self,
        problem: Problem,
        best: Incumbents,
        pairs: Pairs,
        rows: Ints,
        coverage: Ints,
        minima: Ints,
    ) -> list[Move]:
        """The moves that apply to these rows.

        For a pair on a surface that has many long routes, `minima` counts the local minima that
        they led to besides the best. For any other pair it is 0.
        """
        space, moves = self.space, []
        if self._landmarks is not None:
            moves.append(Move(partial(self._landmarks.propose, pairs), rows, uses_the_path=False))
        if self._features.projections:
            moves.append(Move(self._features, rows))
        if space.program.outline.has_creases:
            moves.append(Move(partial(head_waves, space), rows))
        if space.dim > 2 and len(space.domain.periodic):
            moves.append(Move(self._images, rows))
        # Among creases every route is refined to its end, so each of `MANY_ROUTES` shows its own
        # minimum.
        fewest = MANY_ROUTES if problem.with_constraints().is_sliding else SEVERAL_MINIMA
        # A pair that did not converge is flagged already, and its parts would be as slow to fail.
        has_many = (minima >= fewest) & (best.error <= problem.rtol * best.length)
        if has_many.any():
            solve = partial(self._of_parts, problem)
            moves.append(Move(partial(by_parts, space, solve), np.flatnonzero(has_many)))
        if len(partly_covered := rows[(coverage[rows] == PARTIAL) | (space.dim > 2)]):
            bends = Bends(space, best, self.search.uses_grid)
            moves.append(Move(bends, partly_covered, is_random=True))
        return moves

    def _of_parts(self, problem: Problem, pairs: Pairs) -> Incumbents:
        nothing = Incumbents.none(np.full(len(pairs), np.inf), self.space.dim)
        return self._refined(problem, nothing, self.search.thorough.routes(pairs)[0])[0].best

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.space)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether plain Newton steps from a smooth start are all that refinement needs."""
        problem = Problem(self.space, 1.0).with_constraints()
        return not (
            problem.has_marks or has_sharp_ridge(self.space) or uses_truncated_newton(problem)
        )

    @cached_property
    def needs_only_a_roadmap(self) -> bool:
        """Whether, on a smooth space, `solve` would refine a roadmap's routes and do no more."""
        if self.space.dim > 2 or is_worth_screening(self.space):
            return False
        has_moves = self._features.projections or self._landmarks is not None
        return not (has_moves or self._terrain.is_rugged or self._is_a_flat_torus)

    @property
    def _is_a_flat_torus(self) -> bool:
        is_free = self.space.program.outline.is_constant and not self.space.domain.constrained
        return is_free and self._images.has_lattice

    @cached_property
    def _images(self) -> Images:
        return Images(self.space)

    @cached_property
    def _features(self) -> Features:
        return Features(self.space)

    @cached_property
    def _landmarks(self) -> Landmarks | None:
        nodes = landmarks(self.space, self.search.uses_grid)
        return Landmarks(self.space, nodes) if len(nodes) else None

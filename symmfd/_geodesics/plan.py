"""The search in one region: where its pairs' routes come from, and which moves follow."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._base.threads import until
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.pool import Outcome
from symmfd._geodesics.refinement.refiner import posed, refine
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
    TOO_MANY_RIVALS,
    TWO_CHOICES,
    by_parts,
    has_many_routes,
)
from symmfd._geodesics.search.landscape import TIGHT, Landscape
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.search.search import COMPLETE, PARTIAL, UNRESOLVED, Search
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.features import has_sharp_ridge
from symmfd._geometry.space import Space


class Plan:
    """The space's sample box is the region. Each part is made when it is first needed."""

    def __init__(self, space: Space) -> None:
        self.space, self.search, self._landscape = space, Search(space), Landscape(space)

    def solve(
        self, problem: Problem, best: Incumbents, pairs: Pairs, rows: Ints
    ) -> tuple[Incumbents, Mask, Mask]:
        """Search for these pairs' shortest paths.

        Also returns, for all the pairs, which searches were not finished and which found no route.
        Raises `OutOfTime` if the deadline passes before there are routes.
        """
        space, searches = self.space, not self.search.is_needless or self.space.domain.constrained
        problem = replace(problem, space=space, find_modes=searches and space.dim == 2)
        coverage, has_route = np.full(len(best), COMPLETE), np.ones(len(best), bool)
        best, rows = self._without_a_roadmap(problem, best, pairs, rows, coverage)
        if not len(rows):
            return best, coverage > COMPLETE, ~has_route
        with until(problem.effort.deadline):
            routes, covered = self.search.routes(pairs.take(rows))
        coverage[rows] = np.maximum(
            coverage[rows], covered if space.dim < 3 else np.maximum(covered, PARTIAL)
        )
        routes = replace(routes, pairs=rows[routes.pairs])
        has_route[rows], has_route[routes.pairs] = not self.search.uses_grid, True
        outcome, owners = self._refined(problem, best, routes)
        if not searches or space.dim == 1:
            return outcome.best, np.zeros(len(best), bool), ~has_route
        first, rivals = outcome.best, np.zeros(len(best), np.int64)
        if space.dim == 2 and (has_many := has_many_routes(routes, len(best))).any():
            is_rival = Minima(len(best)).add(best, outcome, owners)
            rivals = np.bincount(owners[is_rival], minlength=len(best))
            rivals *= has_many & ~first.on_boundary
        moves = self._moves(problem, first, pairs, rows, coverage, rivals)
        best, is_unfinished = restarted(problem, first, moves)
        # Where the best of very many local minima was not the best path, more may have been missed.
        is_beaten = best.length + best.error < first.length - first.error
        is_unfinished |= is_beaten & (rivals > TOO_MANY_RIVALS)
        return best, is_unfinished | (coverage == UNRESOLVED), ~has_route

    def lone_routes(self, a: Floats, b: Floats) -> Routes | None:
        """One pair's routes, if refining them is all that `solve` would do."""
        routes = self.search.lone(a, b) if self._needs_routes_alone else None
        return None if routes is None or has_many_routes(routes, 1)[0] else routes

    def _without_a_roadmap(
        self, problem: Problem, best: Incumbents, pairs: Pairs, rows: Ints, coverage: Ints
    ) -> tuple[Incumbents, Ints]:
        """Where the kind of space has a surer way than a roadmap. Returns the other pairs too."""
        if self._landscape.is_rugged:
            with until(problem.effort.deadline):
                routes, is_sure = self._landscape.routes(pairs, rows, problem.rtol)
            problem = replace(problem, find_modes=problem.rtol < TIGHT, are_distinct=True)
            return refine(problem, best, routes).best, rows[~is_sure]
        if not self._is_a_flat_torus:
            return best, rows
        chords, is_listed = self._images.chords(pairs, rows)
        coverage[rows[~is_listed]] = UNRESOLVED
        return refine(replace(problem, find_modes=False), best, chords).best, rows[:0]

    def _refined(self, problem: Problem, best: Incumbents, routes: Routes) -> tuple[Outcome, Ints]:
        """Also returns the pair of each route that was refined."""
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
        rivals: Ints,
    ) -> list[Move]:
        """`rivals` counts each pair's other local minima, if it is long and on a surface."""
        space, moves = self.space, []
        if self._landmarks is not None:
            moves.append(Move(partial(self._landmarks.propose, pairs), rows, uses_the_path=False))
        if self._features.projections:
            moves.append(Move(self._features, rows))
        if space.program.outline.has_creases:
            moves.append(Move(partial(head_waves, space), rows))
        if space.dim > 2 and len(space.domain.periodic):
            moves.append(Move(self._images, rows))
        # A pair that did not converge is flagged already, and its parts would be as slow to fail.
        # Among creases every route is followed to its end, so none of the rivals goes uncounted.
        fewest = MANY_ROUTES if posed(problem).is_sliding else TWO_CHOICES
        has_many = (rivals >= fewest) & (best.error <= problem.rtol * best.length)
        if has_many.any():
            solve = partial(self._of_parts, problem)
            moves.append(Move(partial(by_parts, space, solve), np.flatnonzero(has_many)))
        if len(partly_seen := rows[(coverage[rows] == PARTIAL) | (space.dim > 2)]):
            bends = Bends(space, best, self.search.uses_grid)
            moves.append(Move(bends, partly_seen, is_random=True))
        return moves

    def _of_parts(self, problem: Problem, pairs: Pairs) -> Incumbents:
        nothing = Incumbents.none(np.full(len(pairs), np.inf), self.space.dim)
        return self._refined(problem, nothing, self.search.thorough.routes(pairs)[0])[0].best

    @cached_property
    def _needs_routes_alone(self) -> bool:
        space = self.space
        if space.dim > 2 or posed(Problem(space, 1.0)).has_marks or is_worth_screening(space):
            return False
        has_moves = self._features.projections or self._landmarks is not None
        return not (
            has_moves
            or has_sharp_ridge(space)
            or self._landscape.is_rugged
            or self._is_a_flat_torus
        )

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

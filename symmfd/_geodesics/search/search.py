"""The global search: for each pair, a route into every valley where the shortest path may lie."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._geodesics.search import boxes
from symmfd._geodesics.search.boxes import BoundingBox
from symmfd._geodesics.search.cache import Discretisation, RoadmapCache
from symmfd._geodesics.search.detail import meets_a_crease
from symmfd._geodesics.search.grid import MOST_GRID_DIMENSIONS, USUAL_SHARE
from symmfd._geodesics.search.roadmap import GraphRoutes
from symmfd._geodesics.search.routes import Routes, detours, with_images
from symmfd._geodesics.search.shear import Shear
from symmfd._geodesics.search.single_pair import SingleSearch
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

#: How well a pair's routes cover the ways between its ends. COMPLETE: every valley has one.
#: PARTIAL: the grid is too coarse, too small or missing, so restarts must do the rest. UNRESOLVED:
#: a shorter way may lead through cells whose detail could not be resolved.
COMPLETE, PARTIAL, UNRESOLVED = range(3)

_GROWTHS = (1, 2.5, 5, 15, 60, 500)
# If cells are this many times wider than the metric's detail, pairs that fit a smaller box use
# that.
_COARSE = 1.5
# On a surface, cells this many times wider than the metric's usual detail hide its valleys.
# In more dimensions the grid is only a first guess, and restarts do the rest.
_TOO_COARSE = 2.0
_TOO_OBLIQUE = 12.0
# A route stays half a cell off a crease. Across fewer cells than this, that costs more than the
# margin.
_FEW_CELLS = 20


class Search:
    def __init__(self, space: Space) -> None:
        structure, self._original = space.program.structure, space
        # A conserved momentum never changes sign, so such a coordinate goes the short way round.
        goes_one_way = set(structure.conserved).issuperset(space.domain.periodic)
        self._per_thread, self._is_thorough = threading.local(), False
        self.is_needless = structure.has_unique_geodesics and goes_one_way
        # Through a decoder, restarts find what a coarse grid does in a twentieth of the time.
        self._is_too_wide = space.dim > MOST_GRID_DIMENSIONS or (
            space.dim > 2
            and space.program.outline.is_euclidean
            and not space.domain.constrained
            and space.program.kernel("density").is_costly
        )
        self.uses_grid = not self._is_too_wide and (
            space.domain.constrained or not self.is_needless
        )

    @cached_property
    def shear(self) -> Shear | None:
        return Shear.of(self._original) if self.uses_grid else None

    @cached_property
    def cache(self) -> RoadmapCache:
        return RoadmapCache(self._original, self.shear)

    @cached_property
    def thorough(self) -> Search:
        """The same search on the same roadmaps, but with routes that lie closer together."""
        twin = copy.copy(self)
        twin.cache, twin._is_thorough = self.cache, True
        return twin

    @property
    def _space(self) -> Space:
        return self.shear.space if self.shear else self._original

    def routes(self, pairs: Pairs) -> tuple[Routes, Ints]:
        """The routes, and for each pair how well they cover its ways."""
        if self.shear is None:
            return self._find(pairs)
        found, coverage = self._find(replace(pairs, points=self.shear.into(pairs.points)))
        ends = pairs.take(found.pairs)
        routes = self.shear.back(found.lines, ends.a, ends.b, self._original.domain.periods)
        return replace(found, lines=routes), coverage

    def single(self, a: Floats, b: Floats) -> Routes | None:
        """One pair's routes, or None if its first roadmap is not enough to cover it."""
        if not self.uses_grid:
            return None
        shear, domain = self.shear, self._space.domain
        ends = (a, b) if shear is None else shear.into(np.array([a, b]))
        level = boxes.level_of(domain, *ends)
        known: dict[Any, Any] = vars(self._per_thread)
        if level not in known:
            discrete = self.cache.over(boxes.widened(domain, level))
            serves = (
                not (self.is_coarse(discrete) or self.misses_valleys(discrete))
                and discrete.roadmap.has_compiled_links
            )
            known[level] = SingleSearch(self._space, discrete) if serves else None
        found: Routes | None = known[level] and known[level].routes(*ends)
        if found is None or shear is None:
            return found
        a, b = (end[None].repeat(len(found.pairs), axis=0) for end in (a, b))
        return replace(found, lines=shear.back(found.lines, a, b, self._original.domain.periods))

    def misses_valleys(self, discrete: Discretisation) -> bool:
        grid = discrete.grid
        is_poor = grid.usual_coarseness > _TOO_COARSE or grid.anisotropy > _TOO_OBLIQUE
        return self._original.dim <= 2 and is_poor

    def is_coarse(self, discrete: Discretisation) -> bool:
        """Whether short pairs should have a smaller box."""
        grid = discrete.grid
        if self._original.dim > 2:
            return False
        if grid.usual_coarseness > (_COARSE if self._original.dim == 1 else 1.01 * USUAL_SHARE):
            return True
        if grid.worst_coarseness <= _COARSE:
            return grid.anisotropy > _TOO_OBLIQUE
        return not discrete.cells.has_detail

    def _find(self, pairs: Pairs) -> tuple[Routes, Ints]:
        space, domain = self._space, self._space.domain
        coverage, rows = np.full(len(pairs), COMPLETE), np.arange(len(pairs))
        straight = Routes.of(Paths.chords(pairs.a, domain.difference(pairs.a, pairs.b)), rows)
        clear = ~domain.leaves(straight.lines) if domain.constrained else rows >= 0
        if self.is_needless and not domain.constrained:
            return straight, coverage
        if self._is_too_wide:
            parts = [straight.take(rows[clear]), detours(space, straight.lines, rows[~clear])]
            return with_images(space, Routes.joined(parts), margin=0.5), coverage
        # With a constant metric a clear chord is shortest; else it may curve into an obstacle.
        done = clear & (self.is_needless and space.program.outline.is_constant)
        parts, of_points = [straight.take(rows[done])], boxes.levels(domain, pairs.points)
        levels = np.maximum(of_points[pairs.first], of_points[pairs.second])
        for level in np.unique(levels[~done]):
            box, group = boxes.widened(domain, level), rows[~done & (levels == level)]
            parts += self._in_box(pairs, straight, clear, group, box, coverage)
        return Routes.joined(parts), coverage

    def _in_box(
        self,
        pairs: Pairs,
        straight: Routes,
        clear: Mask,
        rows: Ints,
        box: BoundingBox,
        coverage: Ints,
    ) -> Iterator[Routes]:
        """The routes of these rows.

        A pair that this box cannot serve moves to a smaller one, if it fits.
        """
        discrete = self.cache.over(box)

        def smaller(chosen: Ints) -> tuple[list[Routes], Ints]:
            """The routes of those that fit, and the rest."""
            found: list[Routes] = []
            stays, ends = np.ones(len(chosen), bool), pairs.take(chosen)
            domain, scales = self._space.domain, discrete.grid.scales
            for half, fits in boxes.halves(domain, box, scales, ends.a, ends.b):
                coverage[chosen[fits]], stays = COMPLETE, stays & ~fits
                found += self._in_box(pairs, straight, clear, chosen[fits], half, coverage)
            return found, chosen[stays]

        if self.is_coarse(discrete):
            found, rows = smaller(rows)
            yield from found
        elif (is_short := self._is_short_by_a_crease(discrete, straight.lines, rows)).any():
            found, stayed = smaller(rows[is_short])
            rows = np.union1d(rows[~is_short], stayed)
            yield from found
        if not len(rows):
            return
        near = clear[rows] & discrete.cells.holds(straight.lines.take(rows))
        yield straight.take(rows[near])
        routes = Routes.joined(
            [straight.take(rows[:0]), *self._on_grids(pairs, rows[~near], box, coverage)]
        )
        unsettled = rows[(coverage[rows] > COMPLETE) | ~(near | np.isin(rows, routes.pairs))]
        if len(unsettled):
            found, stayed = smaller(unsettled)
            yield from found
            routes = routes.take(
                np.flatnonzero(~np.isin(routes.pairs, np.setdiff1d(unsettled, stayed)))
            )
        yield routes

    def _is_short_by_a_crease(self, discrete: Discretisation, chords: Paths, rows: Ints) -> Mask:
        """A crease has no width, so however short a pair is, a way along one may be shorter."""
        if self._original.dim != 2 or not self._original.program.outline.has_creases:
            return np.zeros(len(rows), bool)
        grid, chords = discrete.grid, chords.take(rows)
        cell = (grid.upper - grid.lower) / grid.shape
        cells = np.abs(chords.steps / cell).max(axis=1)
        middles, widths = chords.origins + chords.steps / 2, 4 * cells[:, None] * cell
        return (cells < _FEW_CELLS) & meets_a_crease(self._space, middles, widths)

    def _on_grids(
        self, pairs: Pairs, rows: Ints, box: BoundingBox, coverage: Ints
    ) -> Iterator[Routes]:
        """Routes on ever wider roadmaps, until no way outside could be shorter."""
        for growth in _GROWTHS:
            if not len(rows):
                return
            discrete = self.cache.over(box, growth)
            routes = discrete.roadmap.routes(pairs.take(rows), self._is_thorough)
            yield self._as_routes(discrete, routes, rows)
            if growth == 1:
                coverage[rows] = np.where(
                    routes.may_miss, UNRESOLVED, PARTIAL * self.misses_valleys(discrete)
                )
            may_be_finer = growth == 1 and self._space.dim > 2
            if may_be_finer and len(cut_off := np.delete(rows, routes.pairs)):
                # A passage may be too narrow for this grid. Look closer before looking further.
                finer = self.cache.over(box, adaptive=True)
                found = self._as_routes(finer, finer.roadmap.routes(pairs.take(cut_off)), cut_off)
                routes.may_leave[np.isin(rows, found.pairs)] = False
                yield found
            rows = rows[routes.may_leave]
        coverage[rows] = np.maximum(coverage[rows], PARTIAL)

    def _as_routes(self, discrete: Discretisation, routes: GraphRoutes, rows: Ints) -> Routes:
        found = Routes(routes.paths, rows[routes.pairs], routes.needs)
        return with_images(self._space, found, 2 * discrete.roadmap.margin)

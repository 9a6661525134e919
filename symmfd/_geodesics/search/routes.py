"""The global search: for each pair, a route into every valley where the shortest path may lie."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.search.grid import (
    MOST_GRID_DIMENSIONS,
    Grid,
    Window,
    grid_over,
    lattice,
    window_round,
)
from symmfd._geodesics.search.roadmap import GraphRoutes, Roadmap
from symmfd._geodesics.search.shear import Shear
from symmfd._geodesics.solution import Pairs, Status
from symmfd._geometry.curvature import scalar_curvature
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_CELLS_PER_ELEMENT = 7
_GROWTHS = (1, 2, 4, 12, 48, 400)
_ROADMAPS_KEPT = 12
# Cells this many times wider than the metric's usual detail hide its valleys.
# In more than two dimensions the grid is only a first guess, and basin hopping does the rest.
_TOO_COARSE = (2.0, 12.0)
_TOO_OBLIQUE = 12.0
_DETOURS = 64


@dataclass(frozen=True)
class Routes:
    """Polylines inside the domain. Per route, its pair; per segment, the elements that it needs."""

    lines: Paths
    pairs: Ints
    needs: Floats

    @classmethod
    def joined(cls, parts: list[Routes]) -> Routes:
        parts = [part for part in parts if len(part.pairs)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        return cls(
            Paths.joined([part.lines for part in parts]),
            np.concatenate([part.pairs for part in parts]),
            np.concatenate([part.needs for part in parts]),
        )

    def take(self, chosen: Ints) -> Routes:
        needs = self.needs[self.lines.elements_of(chosen)]
        return Routes(self.lines.take(chosen), self.pairs[chosen], needs)

    def smoothed(self, degree: int) -> Paths:
        if len(self.needs) == len(self.pairs):
            return self.lines.raised(degree)
        counts = np.ceil(self.lines.total(self.needs)).astype(np.int64).clip(1)
        return self.lines.fitted(counts, degree, self.needs)


def _middles(routes: Paths) -> Floats:
    ends = routes.coefficients
    return np.asarray(routes.origins.repeat(routes.counts, axis=0) + (ends[:, 0] + ends[:, 1]) / 2)


class Search:
    def __init__(self, space: Space) -> None:
        structure = space.program.structure
        # A conserved momentum never changes sign, so such a coordinate goes the short way round.
        self._conserved = set(structure.conserved)
        goes_one_way = self._conserved.issuperset(space.domain.periodic)
        self.is_needless = structure.has_unique_geodesics and goes_one_way
        self.uses_grid = space.dim <= MOST_GRID_DIMENSIONS and (
            space.domain.constrained or not self.is_needless
        )
        self._shear = Shear.of(space) if self.uses_grid else None
        self._plain, self._space = space, self._shear.space if self._shear else space
        self._domain = self._space.domain
        self._roadmaps: OrderedDict[tuple[Window, float, bool], Roadmap] = OrderedDict()
        self._recalling = threading.Lock()

    def routes(self, pairs: Pairs) -> tuple[Routes, Ints]:
        """The routes, and for each pair the best status that the search can vouch for."""
        if self._shear is None:
            return self._find(pairs)
        found, status = self._find(replace(pairs, points=self._shear.into(pairs.points)))
        ends = pairs.take(found.pairs)
        routes = self._shear.back(found.lines, ends.a, ends.b, self._domain.periods)
        return replace(found, lines=routes), status

    def _find(self, pairs: Pairs) -> tuple[Routes, Ints]:
        status, rows = np.full(len(pairs), int(Status.OK)), np.arange(len(pairs))
        chords = Paths.chords(pairs.a, self._domain.difference(pairs.a, pairs.b))
        clear = ~self._domain.leaves(chords) if self._domain.constrained else rows >= 0
        straight = Routes(chords, rows, np.ones(len(pairs)))
        if self.is_needless and not self._domain.constrained:
            return straight, status
        if self._space.dim > MOST_GRID_DIMENSIONS:
            parts = [straight.take(rows[clear]), self._detours(chords, rows[~clear])]
            return self._with_images(Routes.joined(parts), margin=0.5), status
        # With a constant metric a clear chord is shortest; else it may curve into an obstacle.
        done = clear & (self.is_needless and self._space.program.outline.is_constant)
        parts = [straight.take(rows[done])]
        for roadmap, window, group in self._groups(pairs, rows[~done]):
            near = clear[group] & roadmap.fits_a_cell(chords.take(group))
            parts.append(straight.take(group[near]))
            parts += self._routes(pairs, group[~near], window, status)
        return Routes.joined(parts), status

    def _roadmap(self, window: Window, growth: float, finest: bool = False) -> Roadmap:
        """A roadmap depends on its window alone, so no result depends on earlier calls."""
        key = window, growth, finest
        roadmap = self._roadmaps.get(key) or Roadmap(self._space, grid_over(self._space, *key))
        with self._recalling:
            self._roadmaps[key] = roadmap
            self._roadmaps.move_to_end(key)
            if len(self._roadmaps) > _ROADMAPS_KEPT:
                self._roadmaps.popitem(last=False)
        return roadmap

    def _groups(self, pairs: Pairs, rows: Ints) -> Iterator[tuple[Roadmap, Window, Ints]]:
        """One roadmap for all, unless it would be too coarse: then short pairs get closer ones."""
        if not len(rows):
            return
        a, b = pairs.a[rows], pairs.b[rows]
        window = window_round(self._space, np.concatenate([a, b]))
        roadmap = self._roadmap(window, 1)
        lower, upper = np.array(window)
        is_open = (self._domain.periods == 0) & (upper > lower)
        short = (np.abs(b - a) <= (upper - lower) / 4)[:, is_open].all(axis=1)
        extent = np.abs(b - a)[:, is_open] / (upper - lower)[is_open]
        if self._domain.constrained and roadmap.grid.worst_coarseness <= 1:
            # Nothing tells how fine a constraint's detail is, except the pairs that meet it.
            short &= (extent <= 1 / 24).all(axis=1)
            short[short] = self._domain.leaves(
                Paths.chords(a[short], self._domain.difference(a, b)[short])
            )
        elif roadmap.grid.worst_coarseness <= 1.5 or self._space.dim > 2:
            short[:] = False
        short &= is_open.any()
        if not short.all():
            yield roadmap, window, rows[~short]
        beyond_middle = (a + b > lower + upper)[:, is_open]
        part = beyond_middle @ (1 << np.arange(is_open.sum()))
        for index in np.unique(part[short]):
            yield from self._groups(pairs, rows[short & (part == index)])

    def _routes(self, pairs: Pairs, rows: Ints, window: Window, status: Ints) -> list[Routes]:
        """Routes on ever wider roadmaps, until no way outside could be shorter."""
        found = []
        for growth in _GROWTHS:
            if not len(rows):
                break
            roadmap = self._roadmap(window, growth)
            routes = roadmap.routes(pairs.take(rows))
            found.append(self._as_routes(roadmap, routes, rows))
            grid = roadmap.grid
            is_blind = (
                grid.usual_coarseness > _TOO_COARSE[self._space.dim > 2]
                or grid.anisotropy > _TOO_OBLIQUE
            )
            if growth == 1 and is_blind and not self._seems_to_have_one_valley(grid):
                status[rows] = Status.UNSEARCHED
            if growth == 1 and self._domain.constrained:
                # A passage may be too narrow for this grid. Look closer before looking further.
                cut_off = np.delete(rows, routes.pairs)
                if len(cut_off):
                    finest = self._roadmap(window, growth, finest=True)
                    found.append(
                        self._as_routes(finest, finest.routes(pairs.take(cut_off)), cut_off)
                    )
                    routes.may_leave[np.isin(rows, found[-1].pairs)] = False
            rows = rows[routes.may_leave]
        if len(rows) and not self._seems_to_have_one_valley(grid):
            status[rows] = Status.UNSEARCHED
        return found

    def _seems_to_have_one_valley(self, grid: Grid) -> bool:
        """Whether curvature is negative at every node: then a poor grid has nothing to miss."""
        if self._space.dim != 2 or self._domain.constrained or len(self._domain.periodic):
            return False
        nodes = lattice(grid.axes)
        if self._shear is not None:
            nodes = self._shear.out_of(nodes)
        return bool((scalar_curvature(self._plain, nodes) < 0).all())

    def _as_routes(self, roadmap: Roadmap, routes: GraphRoutes, rows: Ints) -> Routes:
        found = Routes(routes.paths, rows[routes.pairs], routes.cells / _CELLS_PER_ELEMENT)
        return self._with_images(found, 2 * roadmap.margin)

    def _with_images(self, found: Routes, margin: float) -> Routes:
        """Add the routes that go the other way round a period, where that is nearly as short.

        A grid cannot tell them apart on a thin tube, or close to a pole. The extra turn is spread
        as a conserved momentum would spread it: most where that coordinate is cheapest.
        """
        for axis in self._domain.periodic.tolist():
            routes, period = found.lines, self._domain.periods[axis]
            turn, change = routes.steps[:, axis], np.zeros_like(routes.origins)
            if axis in self._conserved:
                change[:, axis] = -period * np.rint(turn / period)
                rows = np.flatnonzero(change[:, axis])
                long = routes.take(rows)
                short = long.stretched(change[rows], self._ease(long, _middles(long), axis))
                routes.coefficients[routes.elements_of(rows)] = short.coefficients
                continue
            ends, middles = routes.coefficients, _middles(routes)
            ease = self._ease(routes, middles, axis)
            change[:, axis] = -np.copysign(period, turn)
            length = routes.total(self._space.speed(middles, ends[:, 1] - ends[:, 0]))
            extra_energy = ((turn + change[:, axis]) ** 2 - turn**2) / routes.total(ease)
            close = np.flatnonzero(extra_energy < 2 * margin * length**2)
            images = found.take(close)
            twisted = images.lines.stretched(change[close], ease[routes.elements_of(close)])
            images = replace(images, lines=twisted)
            if self._domain.constrained:
                images = images.take(np.flatnonzero(~self._domain.leaves(twisted)))
            found = Routes.joined([found, images])
        return found

    def _ease(self, routes: Paths, middles: Floats, axis: int) -> Floats:
        """Each segment's time, over the square of a unit step's length along the axis there."""
        unit = np.broadcast_to(np.eye(self._space.dim)[axis], middles.shape)
        return routes.spans / np.maximum(self._space.speed(middles, unit) ** 2, 1e-200)

    def _detours(self, chords: Paths, rows: Ints) -> Routes:
        """With too many dimensions for a grid: two-legged ways round whatever blocks a chord."""
        dim = self._space.dim
        directions = np.random.default_rng(0).normal(size=(_DETOURS, dim))
        offsets: Floats = directions * np.geomspace(0.1, 4, _DETOURS)[:, None] / np.sqrt(dim)
        a, steps = chords.origins[rows, None], chords.steps[rows, None]
        via = a + steps / 2 + offsets * np.linalg.norm(steps, axis=2, keepdims=True)
        vertices = np.stack(np.broadcast_arrays(a, via, a + steps), axis=2).reshape(-1, 3, dim)
        routes = Paths.polylines(vertices)
        clear = ~self._domain.leaves(routes).reshape(len(rows), _DETOURS)
        chosen = np.flatnonzero(clear & (clear.cumsum(axis=1) <= 4))
        return Routes(routes.take(chosen), rows[chosen // _DETOURS], np.ones(2 * len(chosen)))

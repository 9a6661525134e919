"""Routes: polylines from which the solver starts, and ways to make them without a roadmap."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

#: Of a roadmap, in each element of a route's first smooth path.
CELLS_PER_ELEMENT = 7
_DETOURS = 64
_MOST_ELEMENTS = 100


@dataclass(frozen=True)
class Routes:
    """Polylines inside the domain. Per route, its pair; per segment, the elements that it needs."""

    lines: Paths
    pairs: Ints
    needs: Floats

    @classmethod
    def of(cls, lines: Paths, pairs: Ints, elements: int = 1) -> Routes:
        """With about so many elements for each, and one for a chord."""
        return cls(lines, pairs, np.minimum(elements / lines.counts[lines.owners], 1) * (1 - 1e-9))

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
        return self.lines.fitted(self.elements(), degree, self.needs)

    def elements(self) -> Ints:
        needed = np.add.reduceat(self.needs, self.lines.starts[:-1])
        return np.minimum(needed.astype(np.int64) + 1, _MOST_ELEMENTS)


def with_images(space: Space, found: Routes, margin: float) -> Routes:
    """Add the routes that go the other way round a period, where that is nearly as short.

    A grid cannot tell them apart on a thin tube, or close to a pole. The extra turn is spread
    as a conserved momentum would spread it: most where that coordinate is cheapest.
    """
    for axis in space.domain.periodic.tolist():
        routes, period = found.lines, space.domain.periods[axis]
        turn, change = routes.steps[:, axis], np.zeros_like(routes.origins)
        if axis in space.program.structure.conserved:
            change[:, axis] = -period * np.rint(turn / period)
            rows = np.flatnonzero(change[:, axis])
            long = routes.take(rows)
            short = long.stretched(change[rows], _ease(space, long, _middles(long), axis))
            routes.coefficients[routes.elements_of(rows)] = short.coefficients
            continue
        ends, middles = routes.coefficients, _middles(routes)
        ease = _ease(space, routes, middles, axis)
        change[:, axis] = -np.copysign(period, turn)
        length = routes.total(space.speed(middles, ends[:, 1] - ends[:, 0]))
        extra_energy = ((turn + change[:, axis]) ** 2 - turn**2) / routes.total(ease)
        close = np.flatnonzero(extra_energy < 2 * margin * length**2)
        images = found.take(close)
        twisted = images.lines.stretched(change[close], ease[routes.elements_of(close)])
        images = replace(images, lines=twisted)
        if space.domain.constrained:
            images = images.take(np.flatnonzero(~space.domain.leaves(twisted)))
        found = Routes.joined([found, images])
    return found


def _ease(space: Space, routes: Paths, middles: Floats, axis: int) -> Floats:
    """Each segment's time, over the square of a unit step's length along the axis there."""
    unit = np.broadcast_to(np.eye(space.dim)[axis], middles.shape)
    return routes.spans / np.maximum(space.speed(middles, unit) ** 2, 1e-200)


def _middles(routes: Paths) -> Floats:
    ends = routes.coefficients
    return np.asarray(routes.origins.repeat(routes.counts, axis=0) + (ends[:, 0] + ends[:, 1]) / 2)


def detours(space: Space, chords: Paths, rows: Ints) -> Routes:
    """With too many dimensions for a grid: two-legged ways round whatever blocks a chord."""
    dim = space.dim
    directions = np.random.default_rng(0).normal(size=(_DETOURS, dim))
    offsets: Floats = directions * np.geomspace(0.1, 4, _DETOURS)[:, None] / np.sqrt(dim)
    a, steps = chords.origins[rows, None], chords.steps[rows, None]
    via = a + steps / 2 + offsets * np.linalg.norm(steps, axis=2, keepdims=True)
    vertices = np.stack(np.broadcast_arrays(a, via, a + steps), axis=2).reshape(-1, 3, dim)
    routes = Paths.polylines(vertices)
    clear = ~space.domain.leaves(routes).reshape(len(rows), _DETOURS)
    chosen = np.flatnonzero(clear & (clear.cumsum(axis=1) <= 4))
    return Routes(routes.take(chosen), rows[chosen // _DETOURS], np.ones(2 * len(chosen)))

"""Routes: polylines from which the solver starts, and ways to make them without a roadmap."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.search.loops.signatures import TURN
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

#: How many cells of a roadmap each element of a route's first smooth path spans.
CELLS_PER_ELEMENT = 7
# Of so many random detours, the shortest few that are clear are kept.
_DETOURS, _MOST_DETOURS = 64, 12
_MOST_ELEMENTS = 100


@dataclass(frozen=True)
class Routes:
    """Polylines inside the domain. Per route, its pair; per segment, the elements that it needs."""

    lines: Paths
    pairs: Ints
    needs: Floats

    @classmethod
    def of(cls, lines: Paths, pairs: Ints, elements: int = 1) -> Routes:
        """Routes that need about `elements` elements each, or one a segment if that is fewer."""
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
        found = _turned(space, found, axis, margin)
    return found


def _turned(space: Space, found: Routes, axis: int, margin: float) -> Routes:
    def with_room(given: np.ndarray) -> np.ndarray:
        room = np.empty_like(given, order="C", shape=(2 * len(given), *given.shape[1:]))
        room[: len(given)] = given
        return room

    lines, count = found.lines, np.array([len(found.pairs)], np.int64)
    origins, pairs = with_room(lines.origins), with_room(found.pairs.astype(np.int64))
    ends, spans, needs = map(with_room, (lines.coefficients, lines.spans, found.needs))
    starts = with_room(lines.starts)[:-1]
    TURN(
        **turning(space, axis, margin),
        routes=count,
        pairs=pairs,
        starts=starts,
        origins=origins,
        ends=ends,
        spans=spans,
        needs=needs,
    )
    total, segments = count[0], starts[count[0]]
    lines = Paths(origins[:total], np.diff(starts[: total + 1]), ends[:segments], spans[:segments])
    turned = Routes(lines, pairs[:total], needs[:segments])
    if not space.domain.constrained or total == len(found.pairs):
        return turned
    images = np.arange(len(found.pairs), total)
    return turned.take(np.delete(np.arange(total), images[space.domain.leaves(lines.take(images))]))


def turning(space: Space, axis: int, margin: float) -> dict[str, Any]:
    """The arguments of the compiled loop, but for the routes."""
    return {
        "kernel": space.program.kernel("density"),
        "chart": chart_of(space),
        "axis": axis,
        "period": float(space.domain.periods[axis]),
        "is_conserved": axis in space.program.structure.conserved,
        "margin": margin,
    }


def chart_of(space: Space) -> Floats:
    """A row for each axis, in the coordinates that the kernels take."""
    axes = np.eye(space.dim)
    return space.in_own_chart(Paths.chords(axes, axes)).origins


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
    chosen = np.flatnonzero(clear & (clear.cumsum(axis=1) <= _MOST_DETOURS))
    return Routes(routes.take(chosen), rows[chosen // _DETOURS], np.ones(2 * len(chosen)))


def way_to_the_source(previous: Ints, node: int) -> list[int]:
    """The nodes from this one back to a source, by its predecessors as SciPy gives them."""
    way = [node]
    while previous[way[-1]] >= 0:
        way.append(int(previous[way[-1]]))
    return way

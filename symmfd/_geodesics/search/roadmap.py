"""A graph over a grid, whose shortest routes show where the shortest paths run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._base.threads import blocks, checkpoint
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.signature import WideRegisters, allocate
from symmfd._geodesics.search.all_pairs import MOST_NODES, DistanceTable
from symmfd._geodesics.search.cells import Cells, block, stencil
from symmfd._geodesics.search.loops.signatures import DRAW, FIND, LINK, SPREAD
from symmfd._geodesics.search.routes import CELLS_PER_ELEMENT, chart_of
from symmfd._geodesics.search.sampled import SampledMetric
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.basis import gauss
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import Paths, offsets
from symmfd._geometry.resolution import hidden_length
from symmfd._geometry.space import Space

# By dimension: the nodes per axis that a point is linked to.
_LINKED = {1: 2, 2: 4, 3: 4, 4: 2}
# A graph's routes overstate lengths unevenly. Any route within this share of the best may win.
_MARGIN = {1: 0.02, 2: 0.05, 3: 0.08, 4: 0.15}
# 1 - cos of the sharpest corner at which a route still counts as lying in a valley.
_CORNER = {1: 0.1, 2: 0.1, 3: 0.2, 4: 0.4}
# Routes within this many cells of each other count as one.
_COVER = 2
# A thorough search merges only routes in adjacent cells, and allows corners this many times
# sharper.
_THOROUGH_COVER, _THOROUGH_CORNER = 1, 2.5
# A route keeps up to a cell off each obstacle, which may cost it so many edges' lengths in all.
_CLEARANCE = 3.0
_ISOTROPIC = 2.5
_MOST_ROUTES = {1: 4, 2: 64, 3: 24, 4: 24}
# Cells are small at an obstacle's corners, so many routes pass each on the same side.
_MOST_AMONG_OBSTACLES = 512
_FIELD_ENTRIES = 1 << 22
_EDGES_AT_ONCE = 1 << 15
_ROUGH = 0.02


@dataclass(frozen=True)
class GraphRoutes:
    """Polylines. Per route, its pair; per segment, the elements that it needs."""

    paths: Paths
    pairs: Ints
    needs: Floats
    #: Per pair: whether a path that leaves the box could be shorter.
    may_leave: Mask
    #: Per pair: whether a path through an unresolved cell could be shorter.
    may_miss: Mask


def _upstream_blocks(neighbours: np.ndarray) -> tuple[Ints, np.ndarray]:
    """For each block of nodes and each half of the stencil, the blocks of those neighbours."""
    halves = neighbours.reshape(-1, WIDE_LANES, 2, neighbours.shape[1] // 2).swapaxes(1, 2)
    listed = np.sort(halves.reshape(2 * len(halves), -1) // WIDE_LANES)
    is_new = np.diff(listed, prepend=-1) > 0
    return offsets(is_new.sum(axis=1)), listed[is_new]


class Roadmap:
    def __init__(self, space: Space, cells: Cells, cheapest: Floats) -> None:
        """`cheapest` is the least length of a unit step along each axis, in or near the grid."""
        self._space, self._cells, self.cheapest, grid = space, cells, cheapest, cells.grid
        is_costly = space.program.kernel("density").is_costly
        self._sampled: Any = SampledMetric(space, cells) if is_costly else None
        #: Whether a compiled loop can link points to their nearest nodes.
        self.has_compiled_links = not (space.domain.constrained or cells.has_detail)
        self.has_compiled_links &= space.program.kernel("density").is_native
        self._link_nodes = 2 if cells.spans.max() == 1 else 4
        is_among_obstacles = space.dim == 2 and space.domain.constrained
        self._most_routes = _MOST_AMONG_OBSTACLES if is_among_obstacles else _MOST_ROUTES[space.dim]
        steps = stencil(space.dim)
        reaches = np.abs(steps).max(axis=1)
        self._close = [int((reaches <= cover).sum()) // 2 for cover in (_COVER, _THOROUGH_COVER)]
        neighbours, exists = cells.neighbours(steps)
        lengths = self._edge_lengths(neighbours, exists)
        usable = lengths[::7][np.isfinite(lengths[::7])]
        self.unit = float(np.median(usable)) if len(usable) and usable.any() else 1.0

        self._allowance = _CLEARANCE * space.domain.constrained
        if space.program.outline.has_corners:
            # Halved cells may be the majority, but a corner may lie among cells of full size.
            unhalved = lengths[cells.spans >= 1][::7]
            usable = unhalved[np.isfinite(unhalved)]
            self._allowance *= float(np.median(usable)) / self.unit if len(usable) else 1.0

        self._nodes = -(-len(cells) // WIDE_LANES) * WIDE_LANES
        self.has_table = self.has_compiled_links and self._nodes <= MOST_NODES
        self._neighbours = np.arange(self._nodes, dtype=np.int32)[:, None].repeat(len(steps), 1)
        np.copyto(self._neighbours[: len(cells)], neighbours, where=exists)
        self._weights = np.full(self._neighbours.shape, np.inf, np.float32)
        # No edge is free, even at a pole: a route is traced by going strictly downhill.
        least = max(1e-6 * float(grid.scales @ (grid.upper - grid.lower)) / self.unit, 1e-6)
        floor = np.maximum(1e-3 * cells.spans.clip(0, 1), min(least, 1e-2))
        self._weights[: len(cells)] = np.maximum(lengths / self.unit, floor[:, None])
        self._upstream = _upstream_blocks(self._neighbours)

        # Stretched cells leave wider angles between a node's edges, and routes zigzag across them.
        slack = float(np.clip(grid.anisotropy / _ISOTROPIC, 1, 3)) ** 2
        self.margin, self._corner = min(_MARGIN[space.dim] * slack, 0.4), _CORNER[space.dim] * slack
        margins = _MARGIN[space.dim] * (cells.stretches / _ISOTROPIC).clip(1, 3)
        self._discounts = allocate(WideRegisters, self._nodes // WIDE_LANES)
        self._discounts[:] = 1
        self._discounts.reshape(-1)[: len(cells)] /= 1 + margins.clip(self.margin, 0.4)

        self._open_faces = []
        for axis in np.flatnonzero(space.domain.periods == 0):
            if grid.lower[axis] > space.domain.lower[axis]:
                face = np.flatnonzero(cells.on_faces[0][:, axis])
                self._open_faces.append((axis, cells.centres[face, axis].max(), face))
            if grid.upper[axis] < space.domain.upper[axis]:
                face = np.flatnonzero(cells.on_faces[1][:, axis])
                self._open_faces.append((axis, cells.centres[face, axis].min(), face))

    @cached_property
    def table(self) -> DistanceTable:
        return DistanceTable(self._nodes, self._spread)

    def routes(self, pairs: Pairs, thorough: bool = False) -> GraphRoutes:
        """The routes of these pairs. Distances are computed once for each distinct point."""
        used, rows = np.unique(np.concatenate([pairs.first, pairs.second]), return_inverse=True)
        if len(used) * self._nodes > _FIELD_ENTRIES and len(pairs) > 1:
            middle = len(pairs) // 2
            early = self.routes(pairs.take(slice(middle)), thorough)
            late = self.routes(pairs.take(slice(middle, None)), thorough)
            return GraphRoutes(
                Paths.joined([early.paths, late.paths]),
                np.concatenate([early.pairs, late.pairs + middle]),
                np.concatenate([early.needs, late.needs]),
                np.concatenate([early.may_leave, late.may_leave]),
                np.concatenate([early.may_miss, late.may_miss]),
            )
        if not self.has_table:
            # Sources that share a register settle sooner when they lie close together.
            order = np.argsort(self._cells.containing(pairs.points[used]), kind="stable")
            used, rows = used[order], np.argsort(order)[rows]
        fields = self._fields(pairs.points[used])
        sources, targets = rows[: len(pairs)], rows[len(pairs) :]
        count, room = -1, 32 * len(pairs) + self._nodes
        while count < 0:
            room *= 4
            found = FIND(**self.routing(fields, sources, targets, room, thorough))
            count = found.routes[0]
        owners, starts = found.route_pairs[:count], found.route_starts[: count + 1]
        paths, needs = self._polylines(
            pairs.take(owners), starts, found.route_nodes, found.progress
        )
        fields = fields.reshape(len(used), -1)
        may_leave = self.may_leave(pairs, fields, sources, targets, found.best)
        to_unresolved = fields[:, np.flatnonzero(self._cells.unresolved)].min(
            axis=1, initial=np.inf
        )
        may_miss = to_unresolved[sources] + to_unresolved[targets] < found.best * (1 + self.margin)
        may_miss |= np.bincount(owners, minlength=len(pairs)) == _MOST_AMONG_OBSTACLES
        return GraphRoutes(paths, owners, needs, may_leave, may_miss)

    def _edge_lengths(self, neighbours: Ints, exists: Mask) -> Floats:
        """The length of the edge to each neighbour. One that both ends list is measured once."""
        centres = self._cells.centres
        sizes = self._cells.spans.clip(1)
        half = neighbours.shape[1] // 2
        later, slots = neighbours[:, half:], np.arange(half)
        mutual = (neighbours[later, slots] == np.arange(len(sizes))[:, None]) & exists[later, slots]
        mutual &= exists[:, half:]
        wanted, lengths = exists.copy(), np.full(neighbours.shape, np.inf)
        wanted[:, half:] &= ~mutual
        is_near = np.abs(stencil(self._space.dim)).max(axis=1) == 1
        # Larger cells get more quadrature: an edge from one may run on over finer ones.
        for size in np.unique(sizes):
            node, slot = np.nonzero(wanted & (sizes == size)[:, None])
            for part in blocks(len(node), _EDGES_AT_ONCE):
                edge = node[part], slot[part]
                ends = centres.take(edge[0], axis=0), centres.take(neighbours[edge], axis=0)
                lengths[edge] = self._link(*ends, 3 * min(int(size), 4), is_near[edge[1]])
        np.copyto(lengths[:, half:], lengths[later, slots], where=mutual)
        return lengths

    def _link(self, starts: Floats, ends: Floats, nodes: int, needed: Mask | bool) -> Floats:
        """The lengths of straight segments, by `nodes` Gauss points; infinite where one is blocked.

        A segment that those points do not resolve is measured adaptively if it is `needed`, and
        dropped otherwise.
        """
        checkpoint()
        domain = self._space.domain
        steps = domain.difference(starts, ends)
        is_sampled = self._sampled is not None and needed is not True
        measure = self._sampled.lengths if is_sampled else self._space.segment_lengths
        lengths = measure(starts, steps, nodes)
        # Off a surface the routes are a first guess, and restarts find what the edges miss.
        if (
            self._cells.has_detail
            and self._space.dim <= 2
            and not (self._space.is_polynomial or is_sampled)
        ):
            kernel, chords = self._space.program.kernel("enclosure"), Paths.chords(starts, steps)
            hidden = hidden_length(kernel, self._space.in_own_chart(chords), nodes + 1, jumps=True)
            rows = np.flatnonzero((rough := hidden > _ROUGH * lengths) & needed)
            lengths[rough] = np.inf
            lengths[rows] = element_lengths(self._space, chords.take(rows), _ROUGH)
        if domain.constrained:
            lengths[domain.blocked(Paths.chords(starts, steps), max(4, nodes + 1))] = np.inf
        return np.where(lengths >= 0, lengths, np.inf)

    def _fields(self, points: Floats) -> np.ndarray:
        """For each point, its distance to every node."""
        if self.has_compiled_links:
            linked = LINK(**self.linking(points))
            spread = self.table.fields if self.has_table else self._spread
            return spread(linked.seeds, linked.seed_lengths)
        seeds, exists = self._cells.around(points, _LINKED[self._space.dim])
        starts, ends = points.repeat(seeds.shape[1], axis=0), self._cells.centres[seeds.ravel()]
        lengths = self._link(starts, ends, self._link_nodes, True)
        lengths = np.where(exists.ravel(), lengths / self.unit, np.inf).astype(np.float32)
        return self._spread(seeds, lengths.reshape(seeds.shape))

    def _spread(self, seeds: Ints, seed_lengths: np.ndarray) -> np.ndarray:
        return SPREAD(**self.spreading(seeds, seed_lengths)).fields

    def linking(self, points: Floats) -> dict[str, Any]:
        """The arguments of the loop `LINK`. The next two methods serve `SPREAD` and `FIND`."""
        return {"given": points, **self._grid_for_links}

    def spreading(self, seeds: Ints, seed_lengths: np.ndarray) -> dict[str, Any]:
        return {
            "neighbours": self._neighbours,
            "weights": self._weights,
            "upstream_starts": self._upstream[0],
            "upstream": self._upstream[1],
            "seeds": seeds,
            "seed_lengths": seed_lengths,
        }

    def routing(
        self, fields: np.ndarray, sources: Ints, targets: Ints, room: int, thorough: bool = False
    ) -> dict[str, Any]:
        return {
            "neighbours": self._neighbours,
            "weights": self._weights,
            "fields": fields,
            "discounts": self._discounts,
            "sources": sources.astype(np.int64, copy=False),
            "targets": targets.astype(np.int64, copy=False),
            "corner": self._corner * (_THOROUGH_CORNER if thorough else 1),
            "allowance": self._allowance,
            "close": self._close[thorough],
            "most_routes": self._most_routes,
            "room": room,
        }

    @cached_property
    def _grid_for_links(self) -> dict[str, Any]:
        cells, kernel = self._cells, self._space.program.kernel("density")
        most, side = max(cells.grid.shape) + 1, _LINKED[self._space.dim]
        return {
            "kernel": kernel,
            "periods": self._space.domain.periods,
            "shape": np.array(cells.grid.shape, np.int64),
            "edges": np.array([np.pad(own, (0, most - len(own))) for own in cells.grid.edges]),
            "owners": cells.owners,
            "spans": cells.spans.astype(np.int64),
            "centres": cells.centres,
            "chart": chart_of(self._space),
            "side": side,
            "steps": block(self._space.dim, side) + side // 2,
            "rule": np.array(gauss(self._link_nodes)),
            "unit": self.unit,
        }

    def _polylines(
        self, pairs: Pairs, starts: Ints, nodes: Ints, progress: Floats
    ) -> tuple[Paths, Floats]:
        drawn = DRAW(
            centres=self._cells.centres,
            widths=self._cells.widths,
            periods=self._space.domain.periods,
            a=pairs.a,
            b=pairs.b,
            starts=starts,
            nodes=nodes[: starts[-1]],
            progress=progress[: starts[-1]],
            cells_per_element=CELLS_PER_ELEMENT,
        )
        return Paths(pairs.a, np.diff(starts) + 1, drawn.ends, drawn.spans), drawn.needs

    def is_near_a_face(self, a: Floats, b: Floats, best: float) -> bool:
        """A quick test for one pair. If it is false, so is `may_leave`."""
        sums, reach = (a + b).tolist(), best * (1 - self.margin) * self.unit
        return any(
            abs(sums[axis] - 2 * level) * self.cheapest[axis] < reach
            for axis, level, _ in self._open_faces
        )

    def may_leave(
        self, pairs: Pairs, fields: Floats, sources: Ints, targets: Ints, best: Floats
    ) -> Mask:
        """Whether a path that leaves the box could be shorter than `best`.

        It must reach an open face from both ends, and also cover the way along that face, which
        is charged at the cheapest rate that the metric has anywhere in the box.
        """
        cheapest, best = self.cheapest / self.unit, best * (1 - self.margin)
        squares = (self._space.domain.difference(pairs.a, pairs.b) * cheapest) ** 2
        may_leave = np.zeros(len(pairs), bool)
        for axis, level, face in self._open_faces:
            room = np.sqrt(np.maximum(best**2 - squares @ (np.arange(len(cheapest)) != axis), 0))
            at_least = np.abs(pairs.a[:, axis] + pairs.b[:, axis] - 2 * level) * cheapest[axis]
            rows = np.flatnonzero((at_least < room) & ~may_leave)
            to_face = (fields[ends[rows, None], face].min(axis=1) for ends in (sources, targets))
            may_leave[rows] = sum(to_face) < room[rows]
        return may_leave

"""A roadmap's nodes: a grid's cells, merged where the metric is plain and halved at its detail."""

from __future__ import annotations

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.search.detail import hides_boundary, hides_metric, holds_one_ridge
from symmfd._geodesics.search.grid import Grid
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# By dimension: how many cells a step to a neighbour may span.
_RADIUS = {1: 1, 2: 3, 3: 2, 4: 1}
_UNIT, _LEAST = 1 << 20, 1 << 4
# A nonlinear step may pass `_SWEEPS[0]` of its own widths within a cell. If that takes more than
# `_MOST_CELLS[0]` cells, the second entries apply.
_SWEEPS, _MOST_CELLS = (1.5, 3.0), (30_000, 100_000)
_SINGULAR_BAND = 3


@cache
def stencil(dim: int) -> Ints:
    """Steps to the neighbours that come earlier, shortest first, and then their opposites."""
    span = range(-_RADIUS[dim], _RADIUS[dim] + 1)
    steps = [s for s in itertools.product(span, repeat=dim) if math.gcd(*s) == 1 and s < (0,) * dim]
    steps.sort(key=lambda step: (max(map(abs, step)), any(step[:-1])))
    # The sweep takes neighbours two at a time.
    steps += steps[: len(steps) % 2]
    return np.concatenate([steps, np.negative(steps)])


def block(dim: int, side: int) -> Ints:
    """The steps to a block of cells, from the corner in its middle."""
    return np.ascontiguousarray(np.indices([side] * dim, np.int64).reshape(dim, -1).T - side // 2)


class Cells:
    """Places and sizes are whole numbers, with `_UNIT` to a cell of the grid's own.

    Cells are numbered row by row. If `is_adaptive`, those that may hide a feature are halved
    until none does. Where that takes too many, the rest are `unresolved`.
    """

    def __init__(self, space: Space, grid: Grid, is_adaptive: bool) -> None:
        self._domain, self.grid = space.domain, grid
        self._ends = np.array(grid.shape) * _UNIT
        first, sizes, hides, exempt = self._coarse(space)
        #: Whether an edge may pass over something that its few nodes miss.
        self.has_detail = bool(hides.any())
        # Among the many units of a layer, no one matters enough for the finer cells.
        is_costly = space.program.kernel("density").is_costly
        for sweep, most in zip(_SWEEPS[is_costly:], _MOST_CELLS, strict=False):
            tree = self._halved(space, first, sizes, hides & is_adaptive, exempt, sweep, most)
            if not tree.unresolved.any() or space.dim > 2:
                break
        self._tree, leaves = tree, np.flatnonzero(tree.children < 0)
        self._middles = self._middles_of(tree.first[leaves], tree.sizes[leaves])
        order = np.lexsort(self._middles.T[::-1])
        leaves, self._middles = leaves[order], self._middles[order]
        self._numbers = np.empty(len(tree.sizes), np.int64)
        self._numbers[leaves] = np.arange(len(leaves))

        self._sizes, first = tree.sizes[leaves], tree.first[leaves]
        self.centres, self.widths = self._boxes(first, self._sizes)
        self.unresolved = tree.unresolved[leaves]
        #: Per cell: how many of the grid's own it spans, and if it lies on each face of the grid.
        self.spans = self._sizes / _UNIT
        self.on_faces = first == 0, first + self._sizes[:, None] >= self._ends
        self.stretches = grid.stretches[tuple(self._middles.T // _UNIT)]

    def __len__(self) -> int:
        return len(self._sizes)

    def neighbours(self, steps: Ints) -> tuple[Ints, Mask]:
        """The cell at each step from each cell, in its own size, and whether there is one."""
        return self._shifted(self._middles, self._sizes, steps)

    def around(self, points: Floats, side: int) -> tuple[Ints, Mask]:
        """A block of `side` cells per axis round each point, and which of them exist."""
        places, dim = self._places(points), points.shape[1]
        sizes = self._sizes[self._at(list(places.T))]
        return self._shifted(places + (sizes[:, None] >> 1), sizes, block(dim, side))

    @property
    def owners(self) -> Ints:
        """The cell that each of the grid's own belongs to, if none was halved."""
        return self._numbers[self._roots]

    def containing(self, points: Floats) -> Ints:
        return self._at(list(self._places(points).T))

    def holds(self, chords: Paths) -> Mask:
        """The metric barely changes over a cell, so within one there is a single geodesic."""
        cells = self.containing(chords.origins + chords.steps / 2)
        fits = (np.abs(chords.steps) <= self.widths[cells]).all(axis=1)
        return np.asarray(fits & ~self.unresolved[cells])

    def _coarse(self, space: Space) -> tuple[Ints, Ints, Mask, Mask]:
        """The grid's cells, merged only where that hides nothing.

        Per cell: its first corner, its size, whether it may hide a feature, and whether it lies by
        a boundary where the metric is singular, which no grid resolves.
        """
        shape, largest = self.grid.shape, self.grid.largest_cells
        own = np.indices(shape).reshape(len(shape), -1).T
        while True:
            spans = _merged(largest).ravel()
            corners = own & -spans[:, None]
            is_first = (corners == own).all(axis=1)
            self._roots = (np.cumsum(is_first) - 1)[np.ravel_multi_index(tuple(corners.T), shape)]
            first, sizes = own[is_first] * _UNIT, spans[is_first] * _UNIT
            centres, widths = self._boxes(first, sizes)
            hides, unbounded = hides_metric(space, centres, widths, _SWEEPS[space.dim > 2])
            tangled, outside = hides_boundary(space, centres, widths)
            outside |= (centres - widths <= self._domain.lower).any(axis=1)
            outside |= (centres + widths >= self._domain.upper).any(axis=1)
            singular = unbounded & (outside | ~np.isfinite(space.scales(centres)).all(axis=1))
            exempt = _dilated(singular[self._roots].reshape(shape)).ravel()[is_first]
            hides = (hides & ~exempt) | tangled
            if not (too_large := hides & (sizes > _UNIT)).any():
                return first, sizes, hides, exempt
            largest = np.where(too_large[self._roots], spans // 2, largest.ravel()).reshape(shape)

    def _halved(
        self,
        space: Space,
        first: Ints,
        sizes: Ints,
        hides: Mask,
        exempt: Mask,
        sweep: float,
        most: int,
    ) -> _Tree:
        """Halve the cells that hide detail, up to `most` cells in all.

        What still hides at the least size is a point, such as a corner or a cone's apex.
        """
        corners = np.indices([2] * space.dim).reshape(space.dim, -1).T

        def to_halve(first: Ints, sizes: Ints, exempt: Mask) -> Mask:
            centres, widths = self._boxes(first, sizes)
            hides = hides_metric(space, centres, widths, sweep)[0] & ~exempt
            hides[hides] = ~holds_one_ridge(space, centres[hides], widths[hides], sweep)
            return hides | hides_boundary(space, centres, widths)[0]

        if (hides := hides.copy()).any():
            hides[hides] = to_halve(first[hides], sizes[hides], exempt[hides])
        layers, total = [(first, sizes, hides)], len(sizes)
        while hides.any() and total <= most and sizes[hides][0] > _LEAST:
            size = sizes[hides][0] // 2
            first = (first[hides, None] + size * corners).reshape(-1, space.dim)
            sizes, exempt = np.full(len(first), size), exempt[hides].repeat(len(corners))
            hides = to_halve(first, sizes, exempt)
            layers.append((first, sizes, hides))
            total += len(sizes)
        is_resolved = not hides.any() or total <= most
        # Finer cells are of little use if they do not finish the job.
        while not is_resolved and len(layers) > 1 and total > most / 8:
            total -= len(layers.pop()[1])
        first, sizes, hides = map(np.concatenate, zip(*layers, strict=True))
        is_split = hides & (np.arange(total) < total - len(layers[-1][1]))
        children = len(layers[0][1]) + (np.cumsum(is_split) - 1) * len(corners)
        return _Tree(first, sizes, np.where(is_split, children, -1), hides & (not is_resolved))

    def _middles_of(self, first: Ints, sizes: Ints) -> Ints:
        """A merged cell at the far end may be cut short."""
        return (first + np.minimum(first + sizes[:, None], self._ends)) >> 1

    def _boxes(self, first: Ints, sizes: Ints) -> tuple[Floats, Floats]:
        lower, upper = np.empty((2, *first.shape))
        for axis, edges in enumerate(self.grid.edges):
            places = np.arange(len(edges)) * _UNIT
            lower[:, axis] = np.interp(first[:, axis], places, edges)
            upper[:, axis] = np.interp(first[:, axis] + sizes, places, edges)
        return (lower + upper) / 2, upper - lower

    def _places(self, points: Floats) -> Ints:
        columns = zip(self._domain.wrap(points).T, self.grid.edges, strict=True)
        places = [np.interp(x, edges, np.arange(len(edges)) * _UNIT) for x, edges in columns]
        return np.minimum(np.stack(places, axis=1).astype(np.int64), self._ends - 1)

    def _at(self, places: list[Ints]) -> Ints:
        tree, own = self._tree, tuple(index // _UNIT for index in places)
        nodes = self._roots[np.ravel_multi_index(own, self.grid.shape)]
        flat = nodes.reshape(-1)
        rows = np.flatnonzero(tree.children[flat] >= 0)
        while len(rows):
            parents, corner = flat[rows], 0
            for index in places:
                corner = 2 * corner + (index.ravel()[rows] & (tree.sizes[parents] >> 1) > 0)
            flat[rows] = tree.children[parents] + corner
            rows = rows[tree.children[flat[rows]] >= 0]
        return self._numbers[nodes]

    def _shifted(self, places: Ints, sizes: Ints, steps: Ints) -> tuple[Ints, Mask]:
        indices, exists = [], np.ones((len(places), len(steps)), bool)
        for axis, end in enumerate(self._ends):
            index = places[:, axis, None] + sizes[:, None] * steps[:, axis]
            if self._domain.periods[axis]:
                index %= end
            else:
                # A merged cell at the far end may be cut short of where a step into it lands.
                exists &= (index >= 0) & (index < end + (-end & sizes[:, None] - 1))
                index = np.minimum(np.maximum(index, 0), end - 1)
            indices.append(index)
        return self._at(indices), exists


class _Tree(NamedTuple):
    """Cells of every generation. `children` is the first of a cell's own, or -1."""

    first: Ints
    sizes: Ints
    children: Ints
    unresolved: Mask


def _dilated(marked: Mask) -> Mask:
    for axis in range(marked.ndim):
        along = np.moveaxis(marked, axis, 0)
        for _ in range(_SINGULAR_BAND):
            both = along[1:] | along[:-1]
            along[1:] |= both
            along[:-1] |= both
    return marked


def _merged(largest: Ints) -> Ints:
    """The size of the merged cell at each place: the largest that its neighbours also allow."""
    sizes, size = np.ones_like(largest), 2
    while size <= largest.max():
        allowed = largest >= size
        for axis, count in enumerate(largest.shape):
            whole = np.logical_and.reduceat(allowed, np.arange(0, count, size), axis=axis)
            whole &= np.roll(whole, 1, axis) & np.roll(whole, -1, axis)
            allowed = whole.take(np.arange(count) // size, axis=axis)
        sizes[allowed], size = size, 2 * size
    return sizes

"""A roadmap's nodes: the cells of a grid, merged into larger ones where the metric is plain."""

from __future__ import annotations

import itertools
import math
from functools import cache

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.search.grid import Grid
from symmfd._geometry.domain import Domain

# By dimension: how many cells a step to a neighbour may span.
_RADIUS = {1: 1, 2: 3, 3: 2, 4: 1}


@cache
def stencil(dim: int) -> Ints:
    """Steps to the neighbours that come earlier, shortest first, and then their opposites."""
    span = range(-_RADIUS[dim], _RADIUS[dim] + 1)
    steps = [s for s in itertools.product(span, repeat=dim) if math.gcd(*s) == 1 and s < (0,) * dim]
    steps.sort(key=lambda step: (max(map(abs, step)), any(step[:-1])))
    # The sweep takes neighbours two at a time.
    steps += steps[: len(steps) % 2]
    return np.concatenate([steps, np.negative(steps)])


class Cells:
    """A cell of size n is n of the grid's own along each axis. They are numbered row by row."""

    def __init__(self, domain: Domain, grid: Grid) -> None:
        self._domain, self._grid = domain, grid
        sizes = _merged(grid.largest_cells).ravel()
        own = np.indices(grid.shape).reshape(len(grid.shape), -1).T
        first = own & -sizes[:, None]
        last = np.minimum(first + sizes[:, None], grid.shape) - 1
        middles = np.ravel_multi_index(tuple((first + last).T >> 1), grid.shape)
        is_middle = middles == np.arange(len(own))
        self._owners = (np.cumsum(is_middle) - 1)[middles]
        #: Per cell: its size, and the indices on the grid of its two corners.
        self.sizes, self.first, self.last = sizes[is_middle], first[is_middle], last[is_middle]
        self.stretches = grid.stretches.ravel()[is_middle]
        ends = list(zip(grid.axes, self.first.T, self.last.T, strict=True))
        self.centres = np.stack([(axis[i] + axis[j]) / 2 for axis, i, j in ends], axis=1)
        self.widths = np.stack([np.gradient(axis)[i] * self.sizes for axis, i, _ in ends], axis=1)

    def __len__(self) -> int:
        return len(self.sizes)

    def neighbours(self, steps: Ints) -> tuple[Ints, Mask]:
        """The cell at each step from each cell, in its own size, and whether there is one."""
        return self._shifted((self.first + self.last) >> 1, self.sizes, steps)

    def around(self, points: Floats, side: int) -> tuple[Ints, Mask]:
        """A block of `side` cells per axis round each point, and which of them exist."""
        places, dim = self._places(points), points.shape[1]
        sizes = self.sizes[self._at(places)]
        steps = np.indices([side] * dim).reshape(dim, -1).T - side // 2
        return self._shifted(places + (sizes[:, None] >> 1), sizes, steps)

    def containing(self, points: Floats) -> Ints:
        return self._at(self._places(points))

    def _places(self, points: Floats) -> Ints:
        """Along each axis, the index of the first of the grid's nodes that is past each point."""
        columns = zip(self._grid.axes, self._domain.wrap(points).T, strict=True)
        return np.stack([np.searchsorted(*both) for both in columns], axis=1)

    def _at(self, places: Ints) -> Ints:
        return self._owners[np.ravel_multi_index(tuple(places.T), self._grid.shape, mode="clip")]

    def _shifted(self, places: Ints, sizes: Ints, steps: Ints) -> tuple[Ints, Mask]:
        flat, exists = np.zeros((len(places), len(steps)), np.int64), np.ones((1, 1), bool)
        for axis, count in enumerate(self._grid.shape):
            index = places[:, axis, None] + sizes[:, None] * steps[:, axis]
            if self._domain.periods[axis]:
                index %= count
            else:
                # A merged cell at the far end may be cut short of where a step into it lands.
                exists = exists & (index >= 0) & (index < count + (-count & sizes[:, None] - 1))
                index = np.minimum(np.maximum(index, 0), count - 1)
            flat = flat * count + index
        return self._owners[flat], np.broadcast_to(exists, flat.shape)


def _merged(largest: Ints) -> Ints:
    """The size of cell that each place ends up in: one that its neighbours could have too."""
    sizes, size = np.ones_like(largest), 2
    while size <= largest.max():
        allowed = largest >= size
        for axis, count in enumerate(largest.shape):
            whole = np.logical_and.reduceat(allowed, np.arange(0, count, size), axis=axis)
            whole &= np.roll(whole, 1, axis) & np.roll(whole, -1, axis)
            allowed = whole.take(np.arange(count) // size, axis=axis)
        sizes[allowed], size = size, 2 * size
    return sizes

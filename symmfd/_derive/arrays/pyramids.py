"""Bound a derivative of a spline over any box with one look at a table, as a mipmap does.

The derivative is a weighted mean of differences of the coefficients near it. Each level of the
pyramid cuts the grid into blocks, and holds for each block the largest difference in it and in the
blocks next to it. The blocks of the next level are twice as wide, and the last level has one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy

from symmfd._derive.arrays.operations import Operation, Shape


def levels(table: Shape) -> list[tuple[int, Shape]]:
    """For a table of coefficients: each level's cells to a block, and its blocks per axis."""
    sides = (2**k for k in range(1, max(max(table) - 4, 1).bit_length() + 1))
    return [(side, tuple(-(-(size - 3) // side) for size in table)) for side in sides]


@dataclass(frozen=True)
class Pyramid(Operation):
    """coefficients -> all the levels for the derivative of these orders, end to end."""

    table: Shape
    orders: tuple[int, ...]

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.table,)

    @property
    def shape(self) -> Shape:
        return (sum(math.prod(blocks) for _, blocks in levels(self.table)),)

    def evaluate(self, *arrays: Any) -> Any:
        from scipy.ndimage import maximum_filter

        most, axes = arrays[0], range(len(self.table))
        for axis, order in enumerate(self.orders):
            most = numpy.diff(most, order, axis)
        most = numpy.abs(most)
        for axis, order in enumerate(self.orders):
            # A cell uses 4 - order differences. The fourth derivative lies on its two faces.
            lines = numpy.moveaxis(most, axis, 0)
            if order > 3:
                lines = numpy.pad(lines, [(1, order - 3)] + [(0, 0)] * (most.ndim - 1))
            cells = self.table[axis] - 3
            used = [lines[k : k + cells] for k in range(4 - order if order < 4 else 2)]
            most = numpy.moveaxis(numpy.max(used, axis=0), 0, axis)
        found = []
        for _ in levels(self.table):
            for axis in axes:
                most = numpy.maximum.reduceat(most, range(0, most.shape[axis], 2), axis)
            around = maximum_filter(most, (*[3] * len(axes), 1, 1), mode="nearest")
            found.append(around.reshape(-1, *most.shape[-2:]))
        return numpy.concatenate(found)


@dataclass(frozen=True)
class Lookup(Operation):
    """(table, numbers) -> the entries with these numbers. The last stands for any that is not."""

    size: int
    places: Shape

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.size,), self.places

    @property
    def shape(self) -> Shape:
        return self.places

    def evaluate(self, *arrays: Any) -> Any:
        table, numbers = arrays
        rows = numpy.where((numbers >= 0) & (numbers < self.size), numbers, self.size - 1)
        copies = math.prod(table.shape[-2:])
        own = numpy.arange(copies).reshape(table.shape[-2:])
        return table.reshape(-1)[rows.astype(numpy.intp) * copies + own]

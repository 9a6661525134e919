"""The cubic spline through a grid, as a sum of B-splines on the whole numbers.

Along an axis of n nodes there are n + 2 coefficients, of which cell i uses numbers i to i + 3.
Beyond the grid the spline keeps its value on the boundary.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy

from symmfd._derive.arrays.operations import Operation, Shape

#: A point this many cells outside the grid is on its boundary, to rounding.
SLACK = 1e-9
_NOT_A_KNOT = (1, -4, 6, -4, 1)


def cell_weights(order: int, t: Any) -> list[Any]:
    """A derivative of each of a cell's four B-splines, at the share t of the way across."""
    s = 1 - t
    if order == 0:
        inner = [u * u * (0.5 * u - 1) + 2 / 3 for u in (t, s)]
        return [s * s * s * (1 / 6), *inner, t * t * t * (1 / 6)]
    if order == 1:
        return [-0.5 * s * s, t * (1.5 * t - 2), s * (2 - 1.5 * s), 0.5 * t * t]
    if order == 2:
        return [s, 3 * t - 2, 3 * s - 2, t]
    return [0 * t + (order == 3) * step for step in (-1, 3, -3, 1)]


@dataclass(frozen=True)
class SplineFit(Operation):
    """The coefficients for a grid of values; or the adjoint of that."""

    grid: Shape
    is_adjoint: bool = False
    is_linear = True

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (tuple(size + 2 * self.is_adjoint for size in self.grid),)

    @property
    def shape(self) -> Shape:
        return tuple(size + 2 * (not self.is_adjoint) for size in self.grid)

    def evaluate(self, *arrays: Any) -> Any:
        from scipy.linalg import solve_banded

        values = arrays[0]
        for axis, size in enumerate(self.grid):
            lines = numpy.moveaxis(values, axis, -1)
            sides = numpy.zeros((*lines.shape[:-1], size + 2))
            sides[..., slice(None) if self.is_adjoint else slice(1, -1)] = lines
            columns = sides.reshape(-1, size + 2).T
            solved = solve_banded((4, 4), self._bands(size + 2), columns, False, True, False)
            lines = solved.T.reshape(sides.shape)
            values = numpy.moveaxis(lines[..., 1:-1] if self.is_adjoint else lines, -1, axis)
        return values

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return replace(self, is_adjoint=not self.is_adjoint)(rate)

    def _bands(self, count: int) -> Any:
        """The banded matrix: a row for each node, and a not-a-knot condition at each end."""
        inner, end = numpy.arange(1, count - 1), numpy.arange(5)
        entries: list[Any] = [(inner, inner + step, (4 - 3 * abs(step)) / 6) for step in (-1, 0, 1)]
        ends = [(0 * end, end, _NOT_A_KNOT), (0 * end + count - 1, end + count - 5, _NOT_A_KNOT)]
        bands = numpy.zeros((9, count))
        for rows, columns, weights in (*entries, *ends):
            i, j = (columns, rows) if self.is_adjoint else (rows, columns)
            bands[4 + i - j, j] = weights
        return bands


@dataclass(frozen=True)
class Spline(Operation):
    """(coefficients, x, y, ...) -> a derivative of the spline at each of an array of places."""

    table: Shape
    places: Shape
    orders: tuple[int, ...]

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.table, *[self.places] * len(self.table))

    @property
    def shape(self) -> Shape:
        return self.places

    def derivative(self, axis: int) -> Spline:
        return replace(self, orders=tuple(n + (k == axis) for k, n in enumerate(self.orders)))

    def evaluate(self, *arrays: Any) -> Any:
        table, *places = arrays
        copies = math.prod(table.shape[-2:])
        own = numpy.arange(copies).reshape(table.shape[-2:])
        entries, (indices, weights) = table.reshape(-1), self.stencil(places)
        return (weights * entries[indices * copies + own]).sum(axis=0)

    def stencil(self, places: Sequence[Any]) -> tuple[Any, Any]:
        """The index and weight of each coefficient that a place uses, along a new first axis."""
        places = numpy.broadcast_arrays(*places)
        indices: Any = numpy.zeros((1, *places[0].shape), numpy.intp)
        weights: Any = numpy.ones(indices.shape)
        for x, size, order in zip(places, self.table, self.orders, strict=True):
            inside = numpy.clip(x, 0, size - 3)
            cell = numpy.minimum(numpy.nan_to_num(inside).astype(numpy.intp), size - 4)
            counts = (abs(x - inside) < SLACK) | (order == 0)
            indices = numpy.concatenate([indices * size + (cell + k) for k in range(4)])
            own = cell_weights(order, inside - cell)
            weights = numpy.concatenate([weights * (weight * counts) for weight in own])
        return indices, weights

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return self.derivative(k - 1)(*operands) * rate if k else self(rate, *operands[1:])

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        if k:
            return self.forward(k, rate, operands, result)
        return SplineAdjoint(self)(rate, *operands[1:])


@dataclass(frozen=True)
class SplineAdjoint(Operation):
    """(weights, x, y, ...) -> the gradient in the coefficients, summed over the directions."""

    spline: Spline

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.spline.places, *self.spline.sources[1:])

    @property
    def shape(self) -> Shape:
        return self.spline.table

    def directions(self, given: Sequence[int]) -> int:
        return 1

    def evaluate(self, *arrays: Any) -> Any:
        weights, *places = numpy.broadcast_arrays(*arrays)
        points = numpy.arange(weights.shape[-1])
        indices, shares = self.spline.stencil(places)
        numbers, size = indices * len(points) + points, math.prod(self.shape) * len(points)
        sums = numpy.bincount(numbers.ravel(), (shares * weights).ravel(), size)
        return sums.reshape(*self.shape, 1, len(points))

"""Sums of radial kernels of compact support, such as a density estimate, with their derivatives.

Row i adds h_i t^8, where t = max(0, 1 - |x - c_i|^2 / r_i^2). That is close to a Gaussian of width
r_i / 4.3, but is exactly 0 beyond r_i, so only the rows near x need be visited.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy

from symmfd._derive.arrays.operations import Contract, Operation, Shape

POWER = 8
#: Derivatives up to this order are bounded by a multiple of t^(POWER - BOUNDED_ORDERS).
BOUNDED_ORDERS = 4

_NUMBERS_AT_ONCE = 1 << 23
# As a measure of cost: about how many rows a search tests for one point.
_ROWS_VISITED = 256


def kernel_derivative(
    axes: Sequence[Any], t: Any, slope: Callable[[Any], Any], bend: Callable[[Any, Any], Any]
) -> Any:
    """The derivative of t^POWER along these axes, from the first and second derivatives of t."""

    def of_power(axes: Sequence[Any], power: int) -> Any:
        if not axes:
            return t**power
        first, *rest = axes
        total = slope(first) * of_power(rest, power - 1)
        for k, other in enumerate(rest):
            total = total + bend(first, other) * of_power(rest[:k] + rest[k + 1 :], power - 1)
        return power * total

    return of_power(axes, POWER)


def finite_rows(centres: Any, radii: Any, heights: Any) -> tuple[Any, Any, Any]:
    """The rows' arrays without the axes of directions and points. Any NaN makes every sum NaN."""
    centres, radii, heights = (array[..., 0, 0] for array in (centres, radii, heights))
    if all(numpy.isfinite(array).all() for array in (centres, radii, heights)):
        return centres, abs(radii), heights
    return numpy.zeros(centres.shape), numpy.full(len(radii), numpy.inf), heights * numpy.nan


# NumPy's stubs do not admit a tuple of indices.
_add_at: Any = numpy.add.at


@dataclass(frozen=True)
class OverKernels(Operation):
    """An operation on a point, and on three constant arrays: centres, radii and heights."""

    rows: int
    dim: int

    @property
    def row_shapes(self) -> tuple[Shape, ...]:
        return (self.rows, self.dim), (self.rows,), (self.rows,)

    @property
    def work(self) -> int:
        return min(self.rows, _ROWS_VISITED) * self.dim


@dataclass(frozen=True)
class KernelSum(OverKernels):
    """(x, centres, radii, heights) -> the array of the sum's derivatives in x of one order."""

    order: int = 0

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.dim,), *self.row_shapes

    @property
    def shape(self) -> Shape:
        return (self.dim,) * self.order

    def evaluate(self, *arrays: Any) -> Any:
        points = arrays[0].reshape(self.dim, -1)
        (centres, radii, heights) = finite_rows(*arrays[1:])
        sums = numpy.zeros((*self.shape, 1)) * points.sum(axis=0)
        for i, j in _near_pairs(points, centres, radii, math.prod(self.shape)):
            terms = _terms(self.order, points[:, j] - centres[i].T, radii[i])
            _add_at(sums, (..., j), heights[i] * terms)
        return sums.reshape(self.shape + arrays[0].shape[1:])

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        own, slope = "abcdefgh"[: self.order], replace(self, order=self.order + 1)
        return Contract(f"{own}i,i->{own}", slope.shape, (self.dim,))(slope(*operands), rate)

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        if k:
            return KernelSumAdjoint(self, k)(rate, *operands)
        own, slope = "abcdefgh"[: self.order], replace(self, order=self.order + 1)
        if not own:
            return slope(*operands) * rate
        return Contract(f"i{own},{own}->i", slope.shape, self.shape)(slope(*operands), rate)


@dataclass(frozen=True)
class KernelSumAdjoint(Operation):
    """(weights, x, centres, radii, heights) -> the gradient of sum(weights * total).

    It is taken in operand number `operand` of the total, and summed over the directions.
    """

    total: KernelSum
    operand: int

    @property
    def sources(self) -> tuple[Shape, ...]:
        return self.total.shape, *self.total.sources

    @property
    def shape(self) -> Shape:
        return self.total.sources[self.operand]

    def directions(self, given: Sequence[int]) -> int:
        return 1

    def evaluate(self, *arrays: Any) -> Any:
        dim, order = self.total.dim, self.total.order
        weights, points, count = _flattened(arrays[:2])
        centres, radii, heights = finite_rows(*arrays[2:])
        sums = numpy.zeros((*self.shape[::-1], count[-1]))
        for i, j in _near_pairs(points, centres, radii, dim * len(weights)):
            offsets = points[:, j] - centres[i].T
            value, slope = (
                (
                    _terms(m, offsets, radii[i]).reshape(-1, len(weights), len(i)) * weights[:, j]
                ).sum(1)
                for m in (order, order + 1)
            )
            # A derivative of order m is r^-m times a function of (x - c) / r.
            stretch = (order * value[0] + (offsets * slope).sum(axis=0)) / arrays[3][i, 0, 0]
            terms = (-heights[i] * slope, -heights[i] * stretch, value[0])[self.operand - 1]
            _add_at(sums, (..., i, j % count[-1]), terms)
        return sums.swapaxes(0, -2)[..., None, :]


@dataclass(frozen=True)
class KernelSumBounds(OverKernels):
    """(x, half the sides of a box round x, a radius, centres, radii, heights) -> bounds in the box.

    They are for the rows of a smaller radius than that: the least and the greatest sum, then for
    each order m from 1 the sum of |h| t^(POWER - BOUNDED_ORDERS) / r^m, with t at its greatest.
    """

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.dim,), (self.dim,), (), *self.row_shapes

    @property
    def shape(self) -> Shape:
        return (2 + BOUNDED_ORDERS,)

    def evaluate(self, *arrays: Any) -> Any:
        points, sides, (limits,), count = _flattened(arrays[:3])
        centres, radii, heights = finite_rows(*arrays[3:])
        sums = numpy.zeros((*self.shape, 1)) * (points + sides).sum(axis=0)
        reach = radii + numpy.nan_to_num(numpy.linalg.norm(sides, axis=0), posinf=0).max(initial=0)
        for i, j in _near_pairs(points, centres, reach, self.dim):
            offsets, h = abs(points[:, j] - centres[i].T), heights[i] * (radii[i] < limits[j])
            most, least = (
                numpy.fmax(0, 1 - (numpy.maximum(gap, 0) ** 2).sum(axis=0) / radii[i] ** 2)
                for gap in (offsets - sides[:, j], offsets + sides[:, j])
            )
            ends = numpy.sort([h * most**POWER, h * least**POWER], axis=0)
            envelope, r = abs(h) * most ** (POWER - BOUNDED_ORDERS), radii[i] + (radii[i] == 0)
            slopes = [envelope / r ** (m + 1) for m in range(BOUNDED_ORDERS)]
            _add_at(sums, (..., j), [*ends, *slopes])
        return sums.reshape(self.shape + count)


def _flattened(arrays: Sequence[Any]) -> tuple[Any, ...]:
    """Reshape each array to (entries, directions * points). Also returns (directions, points)."""
    count = numpy.broadcast_shapes(*(array.shape[-2:] for array in arrays))
    spread = (numpy.broadcast_to(array, array.shape[:-2] + count) for array in arrays)
    return *(array.reshape(-1, math.prod(count)) for array in spread), count


def _near_pairs(points: Any, centres: Any, radii: Any, numbers: int) -> Iterator[tuple[Any, Any]]:
    """Yield batches of rows with the points that they reach, sized for `numbers` values a pair."""
    from scipy.spatial import KDTree

    (finite,) = numpy.nonzero((abs(points) < 1e150).all(axis=0))
    tree = KDTree(points.T[finite])
    counts = tree.query_ball_point(centres, radii, return_length=True) * (radii > 0)
    (rows,) = numpy.nonzero(counts)
    batches = numpy.cumsum(counts[rows]) * numbers // _NUMBERS_AT_ONCE
    for batch in numpy.unique(batches):
        own = rows[batches == batch]
        found = chain.from_iterable(tree.query_ball_point(centres[own], radii[own]))
        yield numpy.repeat(own, counts[own]), finite[numpy.fromiter(found, int)]


def _terms(order: int, offsets: Any, radii: Any) -> Any:
    """The derivatives of t^POWER for pairs, which lie along the last axis. `offsets` are x - c."""
    t, bend = numpy.maximum(1 - ((offsets / radii) ** 2).sum(axis=0), 0), -2 / radii**2
    axes = numpy.ix_(*[range(len(offsets))] * order)
    return kernel_derivative(
        axes, t, lambda i: bend * offsets[i], lambda i, j: bend * (i == j)[..., None]
    )

"""Splines and tables in vector code, where each lane reads a place of its own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from llvmlite import ir

from symmfd._compile.arrays.memory import Array
from symmfd._compile.machine import LANES
from symmfd._compile.tracing import Traced
from symmfd._compile.values import INT32, LONG, Value, cast
from symmfd._derive.arrays.operations import Shape
from symmfd._derive.arrays.splines import SLACK, cell_weights


class Cell:
    """The coefficients round a place. All the derivatives there share them and their sums."""

    def __init__(self, table: Array, shape: Shape, place: Sequence[Traced]) -> None:
        self._axes = len(shape)
        self._strides, self._shares, self._is_inside = table.strides[:-1], [], []
        start = place[0].lift(0.0)
        for x, size, stride in zip(place, shape, self._strides, strict=True):
            inside = (x < 0).choose(0.0, (x > size - 3).choose(size - 3, x))
            # Written so that NaN finds a cell too.
            cell = (inside < size - 4).choose(inside.instruction("floor"), size - 4)
            self._shares.append(inside - cell)
            self._is_inside.append(abs(x - inside) < SLACK)
            start = start + cell * stride
        self._corners = _addresses(table, start)
        self._any, self._weights, self._sum = start, cache(self._weigh), cache(self._add_up)

    def derivative(self, orders: tuple[int, ...]) -> Traced:
        return self._sum(orders, 0)

    def _weigh(self, axis: int, order: int) -> list[Traced]:
        weights = cell_weights(order, self._shares[axis])
        return [self._is_inside[axis].choose(w, 0.0) for w in weights] if order else weights

    def _add_up(self, orders: tuple[int, ...], offset: int) -> Traced:
        """Sum the weighted coefficients over the last axes, one for each of the `orders`."""
        axis = self._axes - len(orders)
        if not orders:
            return _gathered(self._corners, offset, self._any)
        first, *rest = (
            weight * self._sum(orders[1:], offset + k * self._strides[axis])
            for k, weight in enumerate(self._weights(axis, orders[0]))
        )
        return sum(rest, first)


def looked_up(table: Array, size: int, number: Traced) -> Traced:
    """Read an entry of a table in each lane, as `Lookup` does."""
    number = (number < size).choose((number < 0).choose(size - 1, number), size - 1)
    return _gathered(_addresses(table, number * table.strides[0]), 0, number)


def _addresses(table: Array, offsets: Traced) -> list[Value]:
    """The address of one entry of the table for each lane."""
    builder, whole = table.builder, offsets.write("fptosi", offsets, ir.VectorType(INT32, LANES))
    lanes = (whole.write("extract_element", whole, LONG(lane)) for lane in range(LANES))
    return [Value(builder, table.pointer).moved(cast(builder, own, LONG)) for own in lanes]


def _gathered(addresses: list[Value], offset: int, like: Traced) -> Traced:
    value = like.value
    for lane, address in enumerate(addresses):
        value = address.builder.insert_element(value, address[offset].value, LONG(lane))
    return like.wrap(value)

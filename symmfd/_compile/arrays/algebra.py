"""Loops for products, inverses and determinants of matrices, with one point in each lane."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from symmfd._compile.arrays.memory import Array, Index, entries, lifted
from symmfd._compile.machine import vector_registers
from symmfd._compile.tracing import Traced, loop
from symmfd._compile.values import DOUBLES, LONG, Value
from symmfd._derive.arrays.operations import Contract

_DIRECTIONS = "."
# More rows than this at once evict one another from the cache, when they lie a power of two apart.
_MOST_ROWS = 8


@dataclass(frozen=True)
class _Axis:
    size: int = 1
    #: The strides in the left operand, the right one and the result.
    strides: tuple[int, ...] = (0, 0, 0)


def contract(operation: Contract, arrays: list[Array], directions: int, is_upper: bool) -> None:
    """Write the loops of a contraction. `arrays` are its operands and its result.

    `is_upper` says that the left operand is triangular. A block of the result stays in registers
    while it is summed, so that each entry that is loaded serves a whole row or column of
    multiply-adds.
    """
    steps = [
        dict(zip(letters + _DIRECTIONS, array.strides, strict=True))
        for letters, array in zip(operation.letters, arrays, strict=True)
    ]
    axes = {
        letter: _Axis(size, tuple(own.get(letter, 0) for own in steps))
        for letter, size in (operation.sizes | {_DIRECTIONS: directions}).items()
    }
    free = [axes.pop(letter) for letter in operation.letters[2] + _DIRECTIONS]
    rows, columns = (_take_longest(free, absent_from=side) for side in (1, 0))
    summed = sorted(axes.values(), key=lambda axis: axis.size) or [_Axis()]
    is_upper &= operation.sizes == dict.fromkeys("ij", rows.size) and len(summed) == 1
    builder, (height, width) = arrays[0].builder, _block(rows.size, columns.size)
    with entries(builder, [axis.size for axis in free]) as outer:
        arrays = _along(arrays, free, outer)
        for row, tall in _blocks(arrays[0], rows.size, height):
            for column, wide in _blocks(arrays[0], columns.size, width):
                corner = _along(arrays, [rows, columns], [row, column])
                block = replace(rows, size=tall), replace(columns, size=wide)
                _sum_block(
                    corner, *block, summed, row if is_upper and summed[0].strides[0] == 1 else 0
                )


def _take_longest(axes: list[_Axis], absent_from: int) -> _Axis:
    own = [axis for axis in axes if not axis.strides[absent_from]]
    longest = max(own, key=lambda axis: axis.size, default=_Axis())
    if own:
        axes.remove(longest)
    return longest


def _block(rows: int, columns: int) -> tuple[int, ...]:
    """The sides of the block of sums that needs the fewest loads, and fits in the registers."""

    def loads(block: tuple[int, ...]) -> tuple[int, int]:
        return -(-rows // block[0]) * columns + -(-columns // block[1]) * rows, block[0] * block[1]

    sides = (range(1, min(size, _MOST_ROWS) + 1) for size in (rows, columns))
    return min(
        (
            block
            for block in product(*sides)
            if block[0] * block[1] + min(block) < vector_registers()
        ),
        key=loads,
    )


def _blocks(array: Array, size: int, step: int) -> Iterator[tuple[Index, int]]:
    """The start and the size of the whole blocks, inside a loop over them; then of the rest."""
    with entries(array.builder, [size // step]) as (count,):
        yield count * step, step
    if size % step:
        yield size - size % step, size % step


def _along(arrays: list[Array], axes: list[_Axis], index: list[Index]) -> list[Array]:
    return [
        array.moved(index, tuple(axis.strides[k] for axis in axes))
        for k, array in enumerate(arrays)
    ]


def _sum_block(
    arrays: list[Array], rows: _Axis, columns: _Axis, summed: list[_Axis], first: Index
) -> None:
    builder, (*outer, inner) = arrays[0].builder, summed
    result = replace(arrays[2], strides=(rows.strides[2], columns.strides[2]))
    places = list(product(range(rows.size), range(columns.size)))
    for place in places if outer else ():
        result[place] = 0.0
    with entries(builder, [axis.size for axis in outer]) as index:
        left, right, _ = _along(arrays, outer, index)
        left = replace(left, strides=(inner.strides[0], rows.strides[0]))
        right = replace(right, strides=(inner.strides[1], columns.strides[1]))
        starts = [result[place] if outer else lifted(builder, 0.0) for place in places]
        before, body, after = builder.block, *(builder.append_basic_block() for _ in range(2))
        builder.branch(body)
        builder.position_at_end(body)
        k, sums = builder.phi(LONG), [builder.phi(DOUBLES) for _ in places]
        factors = (
            [left[Value(builder, k), i] for i in range(rows.size)],
            [right[Value(builder, k), j] for j in range(columns.size)],
        )
        totals = [
            Traced(builder, total, True) + factors[0][i] * factors[1][j]
            for total, (i, j) in zip(sums, places, strict=True)
        ]
        following = builder.add(k, LONG(1))
        k.add_incoming(LONG(first) if isinstance(first, int) else first.value, before)
        k.add_incoming(following, body)
        for total, start, grown in zip(sums, starts, totals, strict=True):
            total.add_incoming(start.value, before)
            total.add_incoming(grown.value, body)
        builder.cbranch(builder.icmp_signed("<", following, LONG(inner.size)), body, after)
        builder.position_at_end(after)
        for place, grown in zip(places, totals, strict=True):
            result[place] = grown


def invert(matrix: Array, size: int, determinant: Array) -> None:
    """Gauss-Jordan elimination of (M | I), rows of 2 * size entries, to (I | inverse of M).

    Lanes need different pivots, so rows are exchanged by selection and not by a branch.
    """
    builder = matrix.builder
    determinant[()] = 1.0
    with loop(builder, size) as k:
        with loop(builder, size - 1 - k) as below:
            i = k + below + 1
            swaps = abs(matrix[i, k]) > abs(matrix[k, k])
            determinant[()] = determinant[()] * swaps.choose(-1.0, 1.0)
            with loop(builder, 2 * size) as j:
                upper, lower = matrix[k, j], matrix[i, j]
                matrix[k, j], matrix[i, j] = swaps.choose(lower, upper), swaps.choose(upper, lower)
        pivot, so_far = matrix[k, k], determinant[()]
        determinant[()] = (abs(so_far) <= 0).choose(0.0, so_far * pivot)
        scale = 1 / pivot
        with loop(builder, 2 * size) as j:
            matrix[k, j] = matrix[k, j] * scale
        with loop(builder, size) as i, builder.if_then((i != k).value):
            factor = matrix[i, k]
            with loop(builder, 2 * size) as j:
                matrix[i, j] = matrix[i, j] - factor * matrix[k, j]

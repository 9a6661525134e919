"""LDL^T for the block-banded Hessian of a path, and for one small metric, in every lane at once.

Entry (row, column) of the lower triangle is at row * band + column - row + band - 1. The unknowns
of an element are `stride` apart from those of the next, and the two share one vertex.
"""

from symmfd._compile.lanes import Lanes, choose, spread
from symmfd._compile.numba_support import beyond, compiled
from symmfd._compile.signature import Registers


@compiled
def row_of(matrix: Registers, band: int, row: int) -> Registers:
    """A pointer that takes column numbers as its index."""
    return beyond(matrix, (row + 1) * (band - 1))


@compiled
def factor(
    matrix: Registers,
    inverse: Registers,
    rows: int,
    band: int,
    stride: int,
    fixed: int,
    free: Lanes,
) -> Lanes:
    """Factor in place, with 1/D in `inverse`. Returns the lanes that are positive definite.

    The first `fixed` rows, and in each lane those from `free` on, are held at zero.
    """
    positive = spread(1.0) > 0.0
    first = 0
    for row in range(rows):
        if row >= first + band:
            first += stride
        entries = row_of(matrix, band, row)
        for column in range(first + 1, row):
            above = row_of(matrix, band, column)
            total = entries[column]
            for k in range(first, column):
                total -= entries[k] * above[k]
            entries[column] = total
        pivot = entries[row]
        for column in range(first, row):
            scaled = entries[column] * inverse[column]
            pivot -= scaled * entries[column]
            entries[column] = scaled
        unknown = (free > row) & (spread(row) >= fixed)
        positive = positive & ((pivot > 0.0) | ~unknown)
        inverse[row] = choose(unknown & (pivot > 0.0), 1.0 / pivot, 0.0)
    return positive


@compiled
def solve(
    matrix: Registers, inverse: Registers, rows: int, band: int, stride: int, vector: Registers
) -> Lanes:
    """Replace r by H^-1 r, and return r^T H^-1 r."""
    work = spread(0.0)
    first = 0
    for row in range(rows):
        if row >= first + band:
            first += stride
        entries = row_of(matrix, band, row)
        total = vector[row]
        for column in range(first, row):
            total -= entries[column] * vector[column]
        vector[row] = total
    for row in range(rows):
        scaled = vector[row] * inverse[row]
        work += scaled * vector[row]
        vector[row] = scaled
    for row in range(rows - 1, 0, -1):
        if row < first + band - stride and first > 0:
            first -= stride
        entries = row_of(matrix, band, row)
        known = vector[row]
        for column in range(first, row):
            vector[column] -= entries[column] * known
    return work

"""LDL^T for the block-banded Hessian of a path, and for one small metric, in every lane at once.

Entry (row, column) of the lower triangle is at row * band + column - row + band - 1. The unknowns
of an element are `stride` apart from those of the next, and the two share one vertex.
"""

from symmfd._compile.lanes import Lanes, choose, spread
from symmfd._compile.marks import beyond, compiled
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

    The first and last `fixed` rows, and in each lane those from `free` on, are held at zero.
    """
    positive = spread(1.0) > 0.0
    for base in range(0, rows - band + 1, stride):
        first, end = max(base, fixed), min(base + band, rows - fixed)
        # Two rows at a time share the loads of the rows above them.
        for row in range(base + band - stride, end, 2):
            last = min(row + 1, end - 1)
            upper, lower = row_of(matrix, band, row), row_of(matrix, band, last)
            for column in range(first + 1, row):
                above = row_of(matrix, band, column)
                total, other = upper[column], lower[column]
                for k in range(first, column):
                    total -= upper[k] * above[k]
                    other -= lower[k] * above[k]
                upper[column], lower[column] = total, other
            positive = positive & _pivot(upper, inverse, first, row, free)
            if last > row:
                other = lower[row]
                for k in range(first, row):
                    other -= lower[k] * upper[k]
                lower[row] = other
                positive = positive & _pivot(lower, inverse, first, last, free)
    return positive


@compiled
def _pivot(entries: Registers, inverse: Registers, first: int, row: int, free: Lanes) -> Lanes:
    """Scale a row of L D to one of L. Returns the lanes whose pivot is positive, or is not used."""
    pivot = entries[row]
    for column in range(first, row):
        scaled = entries[column] * inverse[column]
        pivot -= scaled * entries[column]
        entries[column] = scaled
    unknown = free > row
    inverse[row] = choose(unknown & (pivot > 0.0), 1.0 / pivot, 0.0)
    return (pivot > 0.0) | ~unknown


@compiled
def solve(
    matrix: Registers,
    inverse: Registers,
    rows: int,
    band: int,
    stride: int,
    fixed: int,
    vector: Registers,
) -> Lanes:
    """Replace r by H^-1 r, and return r^T H^-1 r."""
    work = spread(0.0)
    for base in range(0, rows - band + 1, stride):
        for row in range(base + band - stride, min(base + band, rows - fixed)):
            entries, total = row_of(matrix, band, row), vector[row]
            for column in range(max(base, fixed), row):
                total -= entries[column] * vector[column]
            vector[row] = total
    for row in range(fixed, rows - fixed):
        scaled = vector[row] * inverse[row]
        work += scaled * vector[row]
        vector[row] = scaled
    for base in range(rows - band, -1, -stride):
        for row in range(min(base + band, rows - fixed) - 1, base + band - stride - 1, -1):
            entries, known = row_of(matrix, band, row), vector[row]
            for column in range(max(base, fixed), row):
                vector[column] -= entries[column] * known
    for row in range(fixed):
        vector[row] = vector[rows - 1 - row] = spread(0.0)
    return work

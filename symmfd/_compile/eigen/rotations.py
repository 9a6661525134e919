"""Jacobi's method on a matrix in every lane. `_derive/arrays/jacobi.py` says when and why."""

import math

from symmfd._compile.lanes import Lanes, any_of, choose, greater, lesser, root
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._derive.arrays.jacobi import GRADED, MOST_SWEEPS, NEGLIGIBLE

_GRADED_LOGARITHM = math.log(GRADED)


@compiled
def any_graded(matrix: Registers, n: int, is_logarithm: int) -> bool:
    least, largest = matrix[0], matrix[0]
    for i in range(1, n):
        least, largest = lesser(matrix[i * n + i], least), greater(matrix[i * n + i], largest)
    if is_logarithm:
        return any_of(largest - least > _GRADED_LOGARITHM)
    return any_of(choose(least > 0.0, largest, least) > GRADED * abs(least))


@compiled
def _natural_size(first: Lanes, second: Lanes, is_logarithm: int) -> Lanes:
    """The size against which the entry between two diagonal entries is judged negligible.

    (1 + x / 128)^-128 stands in for exp(-x).
    """
    if not is_logarithm:
        return root(abs(first)) * root(abs(second))
    size = 1.0 / (1.0 + abs(second - first) / 256.0)
    for _ in range(7):
        size *= size
    return size


@compiled
def _turn(upper: Registers, lower: Registers, n: int, cosine: Lanes, sine: Lanes) -> None:
    for k in range(n):
        first, second = upper[k], lower[k]
        upper[k], lower[k] = cosine * first - sine * second, sine * first + cosine * second


@compiled
def rotate(matrix: Registers, n: int, is_logarithm: int, rows: Registers) -> None:
    """Make the whole symmetric matrix diagonal, and apply the same rotations to `rows`."""
    for _ in range(MOST_SWEEPS):
        rotations = 0
        for p in range(n - 1):
            for q in range(p + 1, n):
                upper, lower = beyond(matrix, p * n), beyond(matrix, q * n)
                first, second, entry = upper[p], lower[q], upper[q]
                turns = abs(entry) > NEGLIGIBLE * _natural_size(first, second, is_logarithm)
                if not any_of(turns):
                    continue
                rotations += 1
                ratio = 0.5 * (second - first) / entry
                tangent = 1.0 / (abs(ratio) + root(1.0 + ratio * ratio))
                tangent = choose(turns, choose(ratio < 0.0, -tangent, tangent), 0.0)
                cosine = 1.0 / root(1.0 + tangent * tangent)
                _turn(upper, lower, n, cosine, tangent * cosine)
                _turn(beyond(rows, p * n), beyond(rows, q * n), n, cosine, tangent * cosine)
                upper[p], lower[q] = first - tangent * entry, second + tangent * entry
                upper[q] = lower[p] = 0.0 * entry
                for k in range(n):
                    matrix[k * n + p], matrix[k * n + q] = upper[k], lower[k]
        if rotations == 0:
            break

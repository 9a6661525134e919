"""Householder's reduction and the QL iteration, on a matrix in every lane at once.

LAPACK spends most of a small matrix's time in overhead and in chains of dependent divisions, which
the lanes share. Matrices are stored row by row, and only their lower triangles are read.
"""

import math

from symmfd._compile.eigen.rotations import any_graded, rotate
from symmfd._compile.eigen.signatures import Block, Congruences, Decomposing
from symmfd._compile.lanes import Lanes, any_of, by_lane, choose, greater, root, spread
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s, Registers

# For a matrix scaled to a largest entry of 1: an entry below the first counts as 0, and so does a
# square below the second.
_NEGLIGIBLE, _UNDERFLOW = 2e-17, 1e-200
_MOST_SWEEPS = 40


@compiled
def _load(matrices: Float64s, left: int, n: int, matrix: Registers) -> None:
    """Load a matrix into each lane. If too few are `left`, the last one is repeated."""
    numbers = by_lane(matrix)
    for lane in range(LANES):
        given = beyond(matrices, min(lane, left - 1) * n * n)
        for entry in range(n * n):
            numbers[entry * LANES + lane] = given[entry]


@compiled
def _symmetrise(matrix: Registers, n: int, asymmetry: float) -> Lanes:
    """Make the matrix symmetric. Returns 1, or NaN where it was too far from symmetric."""
    size, skew = spread(0.0), spread(0.0)
    for i in range(n):
        for j in range(i + 1):
            below, above = matrix[i * n + j], matrix[j * n + i]
            size, skew = greater(abs(below), size), skew + abs(below - above)
            matrix[i * n + j] = matrix[j * n + i] = 0.5 * (below + above)
    return choose(skew <= asymmetry * size, 1.0, math.nan)


@compiled
def _tridiagonalise(matrix: Registers, n: int, vectors: Registers) -> Lanes:
    """Householder's reduction. Returns the scale that was divided out.

    `vectors` gets the diagonal, the subdiagonal, and each reflection's 2 / |u|^2. Row i of the
    matrix keeps the reflection u that cleared it.
    """
    diagonal, beside, factors = vectors, beyond(vectors, n), beyond(vectors, 2 * n)
    pull, size = beyond(vectors, 3 * n), spread(1e-300)
    for i in range(n):
        for j in range(i + 1):
            size = greater(abs(matrix[i * n + j]), size)
    shrink = 1.0 / size
    for i in range(n):
        for j in range(i + 1):
            matrix[i * n + j] *= shrink
    for i in range(n - 1, 0, -1):
        u, square = beyond(matrix, i * n), spread(0.0)
        diagonal[i], beside[i - 1] = u[i], u[i - 1]
        if i == 1:
            break
        for k in range(i):
            square += u[k] * u[k]
        beside[i - 1] = root(square) * choose(u[i - 1] > 0.0, -1.0, 1.0)
        factor = choose(square > _UNDERFLOW, 1.0 / (square - u[i - 1] * beside[i - 1]), 0.0)
        factors[i], u[i - 1], along = factor, u[i - 1] - beside[i - 1], spread(0.0)
        for j in range(i):
            row, weight = beyond(matrix, j * n), u[j]
            total = row[j] * weight
            for k in range(j):
                total += row[k] * u[k]
                pull[k] += row[k] * weight
            pull[j] = total
        for k in range(i):
            along += pull[k] * u[k]
        along *= 0.5 * factor
        for j in range(i):
            row, weight = beyond(matrix, j * n), u[j]
            pull[j] = own = factor * (pull[j] - along * weight)
            for k in range(j + 1):
                row[k] = row[k] - weight * pull[k] - own * u[k]
    diagonal[0] = matrix[0]
    return size


@compiled
def _diagonalise(vectors: Registers, n: int, rows: Registers, width: int) -> None:
    """QL sweeps with Wilkinson's shift, which also rotate the first `width` entries of `rows`.

    The shift is explicit, so a sweep passes through zeros and no lane needs a split of its own.
    """
    diagonal, beside = vectors, beyond(vectors, n)
    for top in range(n - 1):
        for _ in range(_MOST_SWEEPS):
            unsettled = abs(beside[top]) > _NEGLIGIBLE
            if not any_of(unsettled):
                break
            beside[top] = coupling = choose(unsettled, beside[top], 0.0)
            half = 0.5 * (diagonal[top + 1] - diagonal[top])
            reach = root(half * half + coupling * coupling + _UNDERFLOW)
            shift = diagonal[top] - coupling * coupling / (half + choose(half < 0.0, -reach, reach))
            pivot, cosine, sine = diagonal[n - 1] - shift, spread(1.0), spread(0.0)
            for i in range(n - 2, top - 1, -1):
                entry, coupling = diagonal[i] - shift, beside[i]
                turned, kept = cosine * coupling, cosine * pivot
                square = pivot * pivot + coupling * coupling
                length, usable = root(square), square > _UNDERFLOW
                beside[i + 1], inverse = sine * length, 1.0 / length
                cosine = choose(usable, pivot * inverse, 1.0)
                sine = choose(usable, coupling * inverse, 0.0)
                pivot = cosine * entry - sine * turned
                diagonal[i + 1] = kept + sine * (cosine * turned + sine * entry) + shift
                upper, lower = beyond(rows, i * n), beyond(rows, (i + 1) * n)
                for k in range(width):
                    first, second = upper[k], lower[k]
                    upper[k] = cosine * first - sine * second
                    lower[k] = sine * first + cosine * second
            beside[top], diagonal[top] = sine * pivot, cosine * pivot + shift


@compiled
def _store(registers: Registers, entries: int, left: int, results: Float64s) -> None:
    numbers = by_lane(registers)
    for lane in range(min(LANES, left)):
        for entry in range(entries):
            results[lane * entries + entry] = numbers[entry * LANES + lane]


@compiled
def _accumulate(matrix: Registers, n: int, factors: Registers, rows: Registers) -> None:
    """Apply the reflections to `rows`."""
    for i in range(2, n):
        u = beyond(matrix, i * n)
        for j in range(i):
            row, total = beyond(rows, j * n), spread(0.0)
            for k in range(i):
                total += row[k] * u[k]
            total *= factors[i]
            for k in range(i):
                row[k] -= total * u[k]


@compiled
def _decompose(room: Registers, n: int, asymmetry: float, is_logarithm: int) -> None:
    """Decompose the matrices in the working memory that `Block` describes."""
    vectors, matrix = beyond(room, n * n), beyond(room, (n + 4) * n)
    usable = _symmetrise(matrix, n, asymmetry)
    for entry in range(n * n):
        room[entry] = spread(1.0 * (entry % (n + 1) == 0))
    if any_graded(matrix, n, is_logarithm):
        rotate(matrix, n, is_logarithm, room)
        for i in range(n):
            vectors[i] = usable * matrix[i * n + i]
        return
    size = usable * _tridiagonalise(matrix, n, vectors)
    _accumulate(matrix, n, beyond(vectors, 2 * n), room)
    _diagonalise(vectors, n, room, n)
    for i in range(n):
        vectors[i] *= size


@compiled
def decompose_block(job: Block) -> None:
    _decompose(job.room, job.n, job.asymmetry, job.is_logarithm)


@compiled
def decompose(job: Decomposing) -> None:
    n = job.n
    for first in range(0, job.batch, LANES):
        left = job.batch - first
        _load(beyond(job.matrices, first * n * n), left, n, beyond(job.work, (n + 4) * n))
        _decompose(job.work, n, job.asymmetry, job.is_logarithm)
        _store(job.work, (n + 1) * n, left, beyond(job.tables, first * (n + 1) * n))


@compiled
def _congruence(w: Float64s, given: Registers, n: int, half: Registers, matrix: Registers) -> None:
    """W B W^T, a row of W B at a time."""
    for i in range(n):
        for j in range(i + 1):
            total = spread(0.0)
            for k in range(i + 1):
                total += w[i * n + k] * given[j * n + k]
            half[j], total = total, spread(0.0)
            for k in range(j + 1):
                total += w[j * n + k] * half[k]
            matrix[i * n + j] = total


@compiled
def congruent_eigenvalues(job: Congruences) -> None:
    n, matrix = job.n, job.work
    given, vectors = beyond(matrix, n * n), beyond(matrix, 2 * n * n)
    for first in range(0, job.batch, LANES):
        left = job.batch - first
        _load(beyond(job.matrices, first * n * n), left, n, given)
        usable = _symmetrise(given, n, job.asymmetry)
        for row in range(job.rows):
            _congruence(beyond(job.whitenings, row * n * n), given, n, vectors, matrix)
            size = usable * _tridiagonalise(matrix, n, vectors)
            _diagonalise(vectors, n, matrix, n - n)
            for i in range(n):
                vectors[i] *= size
            _store(vectors, n, left, beyond(job.values, (row * job.batch + first) * n))

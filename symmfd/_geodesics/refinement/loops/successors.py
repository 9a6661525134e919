"""Make the next round's paths: each one split where its error is, or pushed sideways."""

import math

from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geodesics.refinement import tolerances as limits
from symmfd._geodesics.refinement.loops import pool_signature as at
from symmfd._geodesics.refinement.loops import signatures as newton
from symmfd._geodesics.refinement.loops.pool_signature import FINDINGS, Rounds
from symmfd._geodesics.refinement.loops.signatures import ELEMENT_COLUMNS, PATH_COLUMNS
from symmfd._geodesics.solution import ROUNDING
from symmfd._geometry.loops.splitting import restrict

# An element is not split while its error is below this share of the worst one's, which may cause
# it.
_NEGLIGIBLE = 1e-4
# A slowly converging path is extrapolated by this share of its size, or by `_MOST_MOVES` times its
# last move if that is less.
_EXTRAPOLATION, _MOST_MOVES = 0.1, 100.0


@compiled
def _successor(job: Rounds, path: int, number: int) -> Float64s:
    """A row of `next_rows` that starts as the path's own."""
    row = beyond(job.next_rows, number * (job.state_size + job.dim + 2))
    for k in range(job.state_size):
        row[k] = job.states[path * job.state_size + k]
    for i in range(job.dim):
        row[job.state_size + i] = job.origins[path * job.dim + i]
    for k in range(2):
        row[job.state_size + job.dim + k] = job.tolerances[2 * path + k]
    return row


@compiled
def _append(job: Rounds, element: int, piece: int, span: float, is_first: bool) -> None:
    """Write a new element's span and marks. A junction stays with the first piece."""
    job.next_spans[piece], marks = span, beyond(job.next_marks, piece * job.mark_columns)
    for k in range(job.mark_columns):
        marks[k] = job.marks[element * job.mark_columns + k]
    if job.mark_columns and not is_first:
        marks[newton.LEVEL], marks[newton.VALUE] = -1.0, 0.0
        for i in range(job.dim):
            marks[newton.NORMAL + i] = 0.0


@compiled
def _span(job: Rounds, element: int, state: Float64s) -> float:
    return max(job.per_element[element * ELEMENT_COLUMNS + newton.LENGTH] / state[at.TOTAL], 1e-13)


@compiled
def split(job: Rounds, path: int, number: int) -> int:
    """Add the path to the next round as successor `number`, with its rough elements split.

    If the solve was unsound, the path from before it is used. Returns the new count of successors.
    """
    state, first, last = _successor(job, path, number), job.starts[path], job.starts[path + 1]
    is_sound, worst, piece = state[at.IS_SOUND] > 0.0, 0.0, job.next_starts[number]
    for element in range(first, last):
        worst = max(worst, job.findings[element * FINDINGS + at.INDICATOR])
    if is_sound:
        _extrapolate(job, path, state)
    # The walls' clearance takes its part of the tolerance.
    target = state[at.AIM] * state[at.TOTAL] / (last - first) * (0.5 if job.has_walls else 1.0)
    for element in range(first, last):
        pieces = _pieces(job, element, target, worst)
        span = _span(job, element, state) if is_sound else job.spans[element]
        for rank in range(pieces):
            matrix = beyond(job.restrictions, (pieces * job.most_pieces + rank) * job.terms**2)
            new = beyond(job.next_coefficients, piece * job.band)
            restrict(job.terms, job.dim, matrix, beyond(job.coefficients, element * job.band), new)
            _append(job, element, piece, span / pieces, rank == 0)
            piece += 1
    job.next_starts[number + 1] = piece
    return number + 1


@compiled
def _pieces(job: Rounds, element: int, target: float, worst: float) -> int:
    """How many pieces to split an element into.

    Its error falls as its length to twice the degree. Its depth past a wall falls at least as the
    square of its length.
    """
    found = beyond(job.findings, element * FINDINGS)
    indicator = found[at.INDICATOR]
    depth = job.per_element[element * ELEMENT_COLUMNS + newton.DEPTH]
    if math.isnan(indicator + target):
        return 2
    pieces, crosses = 1, depth > 0.0 or (found[at.LEAVES] > 0.0 and job.has_walls > 0)
    for count in range(1, job.most_pieces):
        is_rough = indicator >= _NEGLIGIBLE * worst and 2 * indicator > target * job.gains[count]
        pieces += int(is_rough or (crosses and depth >= (count - 1) ** 2))
    return pieces


@compiled
def _extrapolate(job: Rounds, path: int, state: Float64s) -> None:
    """Copy the solved path to `coefficients`, extrapolated along its last move if that was slow.

    In a flat, curved valley Newton's method takes only tiny steps along the floor, but it returns
    to the floor at once from beside it.
    """
    first, last, times = job.starts[path] * job.band, job.starts[path + 1] * job.band, 0.0
    if state[at.IS_SLOW] > 0.0:
        moved = size = 0.0
        for k in range(first, last):
            moved = max(moved, abs(job.solved[k] - job.coefficients[k]))
            size = max(size, abs(job.solved[k]))
        times = min(_EXTRAPOLATION * size / moved, _MOST_MOVES)
    for k in range(first, last):
        ahead = times * (job.solved[k] - job.coefficients[k]) if times > 1.0 else 0.0
        job.coefficients[k] = job.solved[k] + ahead


@compiled
def push_sideways(job: Rounds, path: int, number: int) -> int:
    """If an accepted path is soft, add copies that are displaced along its softest mode."""
    stiffness = job.per_path[path * PATH_COLUMNS + newton.SECOND_VARIATION]
    if stiffness > limits.SOFT or job.states[path * job.state_size + at.IS_PUSHED] > 0.0:
        return number
    first, count = job.starts[path], job.starts[path + 1] - job.starts[path]
    for k in range(job.most_pieces):
        state, start = _successor(job, path, number + k), job.next_starts[number + k]
        for column in range(at.ROUND, at.INSPECTED):
            state[column] = 0.0 if column < at.LAST_LENGTH else math.inf
        state[at.IS_PUSHED] = 1.0
        if not stiffness > limits.LEVEL_FLOOR:
            state[job.state_size + job.dim] = max(limits.STRICTNESS * job.rtol / 4, ROUNDING)
        for entry in range(count * job.band):
            mode = job.modes[first * job.band + entry]
            push = job.pushes[k] * mode if math.isfinite(mode) else 0.0
            job.next_coefficients[start * job.band + entry] = (
                job.solved[first * job.band + entry] + push
            )
        for element in range(count):
            _append(job, first + element, start + element, _span(job, first + element, state), True)
        job.next_starts[number + k + 1] = start + count
    return number + job.most_pieces


@compiled
def begin_next_round(job: Rounds, count: int) -> None:
    """Move the successors into the pool, and list them by rising size."""
    elements, largest = job.next_starts[count], 0
    for k in range(elements * job.band):
        job.coefficients[k] = job.next_coefficients[k]
    for k in range(elements * job.mark_columns):
        job.marks[k] = job.next_marks[k]
    for k in range(elements):
        job.spans[k] = job.next_spans[k]
    for path in range(count):
        row = beyond(job.next_rows, path * (job.state_size + job.dim + 2))
        for k in range(job.state_size):
            job.states[path * job.state_size + k] = row[k]
        for i in range(job.dim):
            job.origins[path * job.dim + i] = row[job.state_size + i]
        for k in range(2):
            job.tolerances[2 * path + k] = row[job.state_size + job.dim + k]
        job.starts[path + 1] = job.next_starts[path + 1]
        largest = max(largest, job.starts[path + 1] - job.starts[path])
    for size in range(largest + 2):
        job.tally[size] = 0
    for path in range(count):
        job.tally[job.starts[path + 1] - job.starts[path] + 1] += 1
    for size in range(largest + 1):
        job.tally[size + 1] += job.tally[size]
    for path in range(count):
        size = job.starts[path + 1] - job.starts[path]
        job.order[job.tally[size]] = path
        job.tally[size] += 1
    job.counts[at.PATHS], job.counts[at.ELEMENTS], job.counts[at.LARGEST] = count, elements, largest

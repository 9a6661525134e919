"""What lies between two Newton solves, for the pairs that meet no trouble.

Estimate each path's error, drop those that cannot win, keep the settled ones, and split the rest.
These are the rules of `adaptivity` and `unconstrained`, less all that they do for a path that
misbehaves: here its pair is left to them.
"""

import math

from symmfd._compile.lanes import by_lane, run_kernel
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.solution import ROUNDING
from symmfd._geodesics.spectral import tolerances as limits
from symmfd._geodesics.spectral.loops.round_signatures import (
    CEILING,
    ERROR,
    FLOOR,
    GOING,
    LEADER,
    LEFT,
    LISTED,
    MOST_ELEMENTS,
    OVERFLOW,
    PAIR,
    PAIR_FACTS,
    PATH_FACTS,
    PATH_NUMBERS,
    PUSHED,
    ROUND,
    ROUTE,
    STATE,
    TOTAL,
    USED,
    WINNER,
    Rounds,
)
from symmfd._geodesics.spectral.loops.signatures import (
    ELEMENT_COLUMNS,
    ENERGY,
    LENGTH,
    MINIMISED,
    PATH_COLUMNS,
    REMAINING,
    RESIDUAL,
    SECOND_VARIATION,
)
from symmfd._geometry.loops.splitting import restrict
from symmfd._geometry.resolution import SEEN

_MOST_ROUNDS = 8


@compiled
def between_rounds(job: Rounds) -> None:
    """Judge the listed paths, and list those of the next round by rising size."""
    listed, first_new = job.counts[LISTED], job.counts[USED]
    _enclose(job, listed)
    for k in range(listed):
        _estimate(job, job.order[k])
    for k in range(listed):
        _decide(job, job.order[k], first_new - listed)
    for k in range(listed):
        _push_if_soft(job, job.path_facts[job.order[k] * PATH_FACTS + PAIR])
    for size in range(MOST_ELEMENTS + 2):
        job.tally[size] = 0
    for path in range(first_new, job.counts[USED]):
        job.tally[job.starts[path + 1] - job.starts[path] + 1] += 1
        job.pair_facts[job.path_facts[path * PATH_FACTS + PAIR] * PAIR_FACTS + GOING] = 0
    for size in range(MOST_ELEMENTS + 1):
        job.tally[size + 1] += job.tally[size]
    for path in range(first_new, job.counts[USED]):
        size = job.starts[path + 1] - job.starts[path]
        job.order[job.tally[size]] = path
        job.tally[size] += 1
    job.counts[LISTED] = job.counts[USED] - first_new


@compiled
def _enclose(job: Rounds, listed: int) -> None:
    """Put each element's hidden length in `indicators`, as `resolution.hidden_length` finds it.

    It is NaN if the element may leave the bounds.
    """
    dim, boxes, lane = job.dim, by_lane(job.boxes), 0
    for k in range(listed):
        path = job.order[k]
        for element in range(job.starts[path], job.starts[path + 1]):
            own, inside = beyond(job.coefficients, element * job.terms * dim), True
            for i in range(dim):
                slope, bend = own[job.degree * dim + i] - own[i], 0.0
                middle = job.origins[path * dim + i] + own[i] + 0.5 * slope
                for m in range(1, job.degree):
                    bend += math.sqrt(2 * m + 1) * abs(own[m * dim + i])
                    middle += job.halfway[m] * own[m * dim + i]
                radius = 0.5 * (abs(slope) + bend)
                inside &= job.lower[i] < middle - radius and middle + radius < job.upper[i]
                for part in range(3):
                    boxes[(2 * part * dim + i) * LANES + lane] = slope if part else middle
                    boxes[((2 * part + 1) * dim + i) * LANES + lane] = bend if part else radius
            job.indicators[element] = 0.0 if inside else math.nan
            job.waiting[lane], lane = element, lane + 1
            if lane == LANES or (k == listed - 1 and element == job.starts[path + 1] - 1):
                _add_hidden(job, lane)
                lane = 0


@compiled
def _add_hidden(job: Rounds, lanes: int) -> None:
    if job.kernel:
        settings, found = beyond(by_lane(job.boxes), 6 * job.dim * LANES), by_lane(job.enclosed)
        for lane in range(LANES):
            settings[lane], settings[LANES + lane], settings[2 * LANES + lane] = SEEN, 0.0, 1.0
        run_kernel(job.kernel, 1, job.boxes, job.parameters, job.enclosed)
        for lane in range(lanes):
            least, hidden = found[lane] if found[lane] > 0.0 else 0.0, found[LANES + lane]
            length = hidden / (math.sqrt(least) + math.sqrt(hidden) + 1e-300)
            job.indicators[job.waiting[lane]] += length if length >= 0.0 else math.inf


@compiled
def _estimate(job: Rounds, path: int) -> None:
    """As `newton.newton_solve` does. The path with its pair's lowest ceiling becomes the leader."""
    first, last, length, energy, error = job.starts[path], job.starts[path + 1], 0.0, 0.0, 0.0
    for element in range(first, last):
        length += job.per_element[element * ELEMENT_COLUMNS + LENGTH]
    for element in range(first, last):
        own, span = beyond(job.per_element, element * ELEMENT_COLUMNS), job.spans[element]
        job.indicators[element] += limits.RESIDUAL_SAFETY * own[RESIDUAL] / (2 * span * length)
        job.indicators[element] += abs(own[LENGTH] - own[MINIMISED])
        energy, error = energy + own[ENERGY] / span, error + job.indicators[element]
        job.spans[element] = max(own[LENGTH] / length, 1e-13)
    error += job.per_path[path * PATH_COLUMNS + REMAINING] / (2 * length)
    error += abs(math.sqrt(energy) - length) + ROUNDING * length
    numbers = beyond(job.path_numbers, path * PATH_NUMBERS)
    pair = beyond(job.pair_facts, job.path_facts[path * PATH_FACTS + PAIR] * PAIR_FACTS)
    # Its nodes hid length between them, or it creeps: it fell by more than its last error allowed.
    if not length - error <= numbers[CEILING] or length < numbers[FLOOR]:
        pair[STATE] = LEFT
    numbers[TOTAL], numbers[ERROR], numbers[CEILING] = length, error, length + error
    numbers[FLOOR] = length - limits.ERRORS_TO_LOSE * error
    if pair[LEADER] < 0 or length + error < job.path_numbers[pair[LEADER] * PATH_NUMBERS + CEILING]:
        pair[LEADER] = path


@compiled
def _decide(job: Rounds, path: int, first_listed: int) -> None:
    """Accept it, drop it, split it, or leave its pair."""
    facts, numbers = (
        beyond(job.path_facts, path * PATH_FACTS),
        beyond(job.path_numbers, path * PATH_NUMBERS),
    )
    pair, length, error = (
        beyond(job.pair_facts, facts[PAIR] * PAIR_FACTS),
        numbers[TOTAL],
        numbers[ERROR],
    )
    if pair[STATE] == LEFT:
        return
    if error <= job.rtol * length:
        winner = pair[WINNER]
        if winner < 0 or numbers[CEILING] < job.path_numbers[winner * PATH_NUMBERS + CEILING]:
            pair[WINNER] = path
        return
    if pair[LEADER] != path and error < limits.ROUGH * length:
        lowest = job.path_numbers[pair[LEADER] * PATH_NUMBERS + CEILING]
        if length - limits.ERRORS_TO_LOSE * error > lowest:
            return
        is_alive = pair[LEADER] >= first_listed or pair[LEADER] == pair[WINNER]
        if is_alive and _is_duplicate(job, path, pair[LEADER]):
            return
    pieces, has_diverged = _plan(job, path, job.rtol * length), facts[ROUND] > 1 and error > length
    if pieces > MOST_ELEMENTS or facts[ROUND] >= _MOST_ROUNDS or has_diverged:
        pair[STATE] = LEFT
        return
    child = _appended(job, path, pieces)
    if child >= 0:
        _split(job, path, child)


@compiled
def _plan(job: Rounds, path: int, target: float) -> int:
    """Choose each element's `pieces`, as `meshing.refined` does. Returns their sum."""
    first, count = job.starts[path], job.starts[path + 1] - job.starts[path]
    worst, total = 0.0, 0
    for k in range(count):
        worst = max(worst, job.indicators[first + k])
    for k in range(count):
        job.pieces[k] = 1
        if job.indicators[first + k] >= 1e-4 * worst:
            for pieces in range(1, job.most_pieces):
                job.pieces[k] += 2 * job.indicators[first + k] * count > target * job.gains[pieces]
        total += job.pieces[k]
    return total


@compiled
def _is_duplicate(job: Rounds, path: int, leader: int) -> bool:
    """Whether it leaves and arrives as its leader does."""
    dim, same = job.dim, True
    own, theirs = (
        beyond(job.end_gradients, path * 2 * dim),
        beyond(job.end_gradients, leader * 2 * dim),
    )
    ratio = (
        job.path_numbers[path * PATH_NUMBERS + TOTAL]
        / job.path_numbers[leader * PATH_NUMBERS + TOTAL]
    )
    for i in range(dim):
        step = job.coefficients[(job.starts[path + 1] * job.terms - 1) * dim + i]
        other = job.coefficients[(job.starts[leader + 1] * job.terms - 1) * dim + i]
        gap = max(abs(own[i] - ratio * theirs[i]), abs(own[dim + i] - ratio * theirs[dim + i]))
        same &= abs(step - other) <= 1e-9 * abs(step)
        same &= gap <= limits.SAME_DIRECTION * max(abs(own[i]), abs(own[dim + i]))
    return same


@compiled
def _appended(job: Rounds, parent: int, elements: int) -> int:
    """A new path with its parent's ends and history; -1 if there is no room."""
    child = job.counts[USED]
    if child >= job.paths or job.starts[child] + elements > job.all_elements:
        job.counts[OVERFLOW] = 1
        return -1
    job.counts[USED], job.starts[child + 1] = child + 1, job.starts[child] + elements
    for i in range(job.dim):
        job.origins[child * job.dim + i] = job.origins[parent * job.dim + i]
    facts, old = (
        beyond(job.path_facts, child * PATH_FACTS),
        beyond(job.path_facts, parent * PATH_FACTS),
    )
    facts[PAIR], facts[ROUTE], facts[ROUND] = old[PAIR], old[ROUTE], old[ROUND] + 1
    for k in range(PATH_NUMBERS):
        job.path_numbers[child * PATH_NUMBERS + k] = job.path_numbers[parent * PATH_NUMBERS + k]
    job.pair_facts[facts[PAIR] * PAIR_FACTS + GOING] = 1
    return child


@compiled
def _split(job: Rounds, path: int, child: int) -> None:
    dim, terms, piece = job.dim, job.terms, job.starts[child]
    for element in range(job.starts[path], job.starts[path + 1]):
        old, pieces = (
            beyond(job.coefficients, element * terms * dim),
            job.pieces[element - job.starts[path]],
        )
        for rank in range(pieces):
            matrix = beyond(job.restrictions, (pieces * job.most_pieces + rank) * terms * terms)
            restrict(terms, dim, matrix, old, beyond(job.coefficients, piece * terms * dim))
            job.spans[piece], piece = job.spans[element] / pieces, piece + 1


@compiled
def _push_if_soft(job: Rounds, index: int) -> None:
    """Once a pair's paths have all ended, as `restarts.push_sideways` does."""
    pair, size = beyond(job.pair_facts, index * PAIR_FACTS), job.terms * job.dim
    if pair[GOING] or pair[STATE] == LEFT:
        return
    winner, lowest = pair[WINNER], job.path_numbers[pair[LEADER] * PATH_NUMBERS + CEILING]
    numbers = beyond(job.path_numbers, winner * PATH_NUMBERS)
    if winner < 0 or numbers[TOTAL] - numbers[ERROR] > lowest:
        pair[STATE] = LEFT
        return
    stiffness = job.per_path[winner * PATH_COLUMNS + SECOND_VARIATION]
    if pair[STATE] == PUSHED or stiffness > limits.SOFT:
        return
    pair[STATE] = PUSHED if stiffness > limits.LEVEL else LEFT
    first, count = job.starts[winner], job.starts[winner + 1] - job.starts[winner]
    for k in range(job.pushes_each * (pair[STATE] == PUSHED)):
        child = _appended(job, winner, count)
        if child >= 0:
            job.path_facts[child * PATH_FACTS + ROUND] = 0
            job.path_numbers[child * PATH_NUMBERS + CEILING] = math.inf
            job.path_numbers[child * PATH_NUMBERS + FLOOR] = 0.0
            for at in range(count * size):
                moved = (
                    job.coefficients[first * size + at]
                    + job.pushes[k] * job.modes[first * size + at]
                )
                job.coefficients[job.starts[child] * size + at] = moved
            for element in range(count):
                job.spans[job.starts[child] + element] = job.spans[first + element]

"""Estimate each path's error after a Newton solve, and tell whether its refinement ends."""

import math

from symmfd._compile.lanes import by_lane, run_kernel
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geodesics.refinement import tolerances as limits
from symmfd._geodesics.refinement.loops import pool_signature as at
from symmfd._geodesics.refinement.loops import signatures as newton
from symmfd._geodesics.refinement.loops.pool_signature import FINDINGS, Rounds
from symmfd._geodesics.refinement.loops.signatures import ELEMENT_COLUMNS, PATH_COLUMNS
from symmfd._geodesics.solution import ROUNDING
from symmfd._geometry.resolution import SEEN

#: With `Rounds.most_elements`, this is the budget of work for one candidate.
MOST_ROUNDS = 40
# A path is given up after this many rounds with an error above its length, or after `_PATIENCE`
# rounds that do not halve its error.
_DIVERGING_ROUNDS, _PATIENCE = 3, 5
# After this many changes of length beyond its error estimate, that estimate stays inflated.
_MOST_SURPRISES = 3
# All later rounds are assumed to change a length by at most this multiple of its last two changes.
_MOVES_LEFT = 5.0
# A path converges slowly if a round changes its length by less than `_SLOW_MOVE` of that. It has
# stopped if the change is less than `_NO_MOVE` of its error.
_SLOW_MOVE, _NO_MOVE = 1e-5, 1e-4
# A path has jumped through a wall, between two contact points, if it meets the wall at a sine above
# `_STEEP` and ends `_DEEP` clearances past it. Up to `_MOST_UNDONE` such rounds are undone.
_STEEP, _DEEP, _MOST_UNDONE = 0.3, 10.0, 3
# Where a path leaves a wall its curvature jumps, and its highest terms can fall short tenfold.
_TAIL_SAFETY = 10.0
# By how much the clearance widens for a path that stalls just outside a wall.
_WIDENING = 8.0
# An optional candidate that trails its incumbent gets as many elements as that has, or this many.
_FEW_ELEMENTS = 32.0


@compiled
def enclose(job: Rounds) -> None:
    """Bound each element's hidden length, as `resolution.hidden_length` does.

    Also marks the elements whose bounding boxes reach a bound of the domain.
    """
    dim, boxes, lane = job.dim, by_lane(job.boxes), 0
    for path in range(job.counts[at.PATHS]):
        for element in range(job.starts[path], job.starts[path + 1]):
            own, inside = beyond(job.solved, element * job.band), True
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
            found = beyond(job.findings, element * FINDINGS)
            found[at.MISSED] = found[at.HIDDEN] = 0.0
            found[at.LEAVES] = 0.0 if inside or job.has_walls else 1.0
            job.waiting[lane], lane = element, lane + 1
            if lane == LANES or element == job.counts[at.ELEMENTS] - 1:
                _bound_hidden(job, lane)
                lane = 0


@compiled
def _bound_hidden(job: Rounds, lanes: int) -> None:
    if job.kernel:
        settings, found = beyond(by_lane(job.boxes), 6 * job.dim * LANES), by_lane(job.enclosed)
        for lane in range(LANES):
            settings[lane] = SEEN
            settings[LANES + lane] = 0.0
            settings[2 * LANES + lane] = job.jumps
        run_kernel(job.kernel, 1, job.boxes, job.parameters, job.enclosed)
        for lane in range(lanes):
            least, hidden = found[lane] if found[lane] > 0.0 else 0.0, found[LANES + lane]
            length = hidden / (math.sqrt(least) + math.sqrt(hidden) + 1e-300)
            job.findings[job.waiting[lane] * FINDINGS + at.HIDDEN] = (
                length if length >= 0.0 else math.inf
            )


@compiled
def needs_inspection(job: Rounds, path: int) -> bool:
    """Whether the cheap bounds leave open what length a path hides, or if it is feasible."""
    state = beyond(job.states, path * job.state_size)
    length = hidden = leaves = depth = 0.0
    for element in range(job.starts[path], job.starts[path + 1]):
        own = beyond(job.per_element, element * ELEMENT_COLUMNS)
        found = beyond(job.findings, element * FINDINGS)
        length, depth = length + own[newton.LENGTH], depth + own[newton.DEPTH]
        hidden, leaves = hidden + found[at.HIDDEN], leaves + found[at.LEAVES]
    measures = state[at.ROUND] >= job.measure_from or hidden == math.inf
    needs = leaves > 0.0 or (measures and hidden > 0.1 * job.rtol * length)
    needs = needs or (job.has_walls > 0 and depth == 0.0) or state[at.ROUND] >= job.inspect_from
    state[at.INSPECTED], state[at.IS_POLAR] = float(needs), 0.0
    return needs


@compiled
def estimate(job: Rounds, path: int) -> None:
    """Fill in this round's findings, and bring the path's history up to date."""
    state, tolerances = beyond(job.states, path * job.state_size), beyond(job.tolerances, 2 * path)
    length, error, hidden, wall_cost = _measure(job, path, state)
    is_outside, is_touching, has_jumped = _feasibility(job, path)
    is_undone = has_jumped and state[at.UNDONE] < _MOST_UNDONE
    # A round that made the path longer is undone: its nodes hid length between them.
    is_sound = length - error <= state[at.CEILING] and error < math.inf and not is_undone
    move_before, move = state[at.MOVE], math.inf
    if is_sound:
        move = abs(state[at.LAST_LENGTH] - length)
    is_surprise = is_sound and move > limits.ERRORS_TO_LOSE * state[at.LAST_ERROR]
    if is_surprise:
        state[at.EXTRA_ERROR] = limits.ERRORS_TO_LOSE * move
    elif state[at.SURPRISES] < _MOST_SURPRISES:
        state[at.EXTRA_ERROR] = 0.0
    state[at.SURPRISES] += float(is_surprise)
    state[at.UNDONE] += float(is_undone)
    state[at.ROUND] += 1.0
    state[at.MOVE], state[at.LAST_ERROR] = move, error if is_sound else math.inf
    is_bad = not (is_sound and error < length) and not is_undone
    state[at.BAD_ROUNDS] = state[at.BAD_ROUNDS] + 1.0 if is_bad else 0.0
    if is_sound and not has_jumped:
        # A path that is a little past a wall has still to get longer.
        slack = limits.ROUGH if is_touching else 2.0 * tolerances[1] * job.has_walls
        state[at.LAST_LENGTH], state[at.CEILING] = length, (1.0 + slack) * length + error
    if is_sound and error < 0.5 * state[at.SMALLEST_ERROR]:
        state[at.SMALLEST_ERROR], state[at.LAST_GAIN] = error, state[at.ROUND]

    # At a corner the error stays large after the length has stopped moving.
    margin = min(state[at.LAST_ERROR], _MOVES_LEFT * (move + move_before))
    least = state[at.LAST_LENGTH] - limits.ERRORS_TO_LOSE * margin
    is_slow = max(move_before / 2, hidden, job.rtol * length / 100) < move < _SLOW_MOVE * length
    is_slow = is_slow and not job.mark_columns
    if is_slow:
        # It is about to be extrapolated, and must then converge anew.
        state[at.SMALLEST_ERROR], state[at.LAST_GAIN] = math.inf, state[at.ROUND]
    least *= 1.0 - limits.ERRORS_TO_LOSE * _SLOW_MOVE * float(is_slow)
    error += state[at.EXTRA_ERROR]
    aim = max(job.rtol, tolerances[1]) if wall_cost > 0.01 * job.rtol * length else job.rtol
    is_valid = is_sound and not (is_outside or has_jumped)
    is_converged = is_sound and error <= aim * length and (is_valid or not job.has_walls)
    is_converged = is_converged and not is_touching

    # Where the energy is nearly flat, a path may still be moving while its error does not fall.
    is_moving = move > max(hidden, _NO_MOVE * error)
    is_stuck = state[at.ROUND] - state[at.LAST_GAIN] >= _PATIENCE
    is_stuck = is_stuck and (job.mark_columns > 0 or not is_moving)
    if is_stuck and is_valid and is_touching and tolerances[1] < limits.WALL_TOLERANCES[1]:
        tolerances[1], is_stuck = _WIDENING * tolerances[1], False
        state[at.LAST_GAIN], state[at.CEILING] = state[at.ROUND] - _PATIENCE + 2.0, math.inf
        state[at.LAST_ERROR] = math.inf
    pair, most = beyond(job.best, int(state[at.PAIR]) * job.pair_size), float(job.most_elements)
    if job.is_optional and not length < (1.0 - job.rtol) * pair[at.BEST_LENGTH]:
        most = min(most, max(pair[at.ELEMENT_COUNT], _FEW_ELEMENTS))
    is_lost = job.is_optional > 0 and has_jumped and state[at.ROUND] > 1.0
    is_spent = is_lost or job.starts[path + 1] - job.starts[path] > most
    is_spent = is_spent or state[at.ROUND] >= MOST_ROUNDS or job.counts[at.IS_LAST] > 0
    ending, is_inside = at.GOING, is_valid and not is_touching
    if state[at.IS_POLAR] > 0.0 and not (is_converged and is_inside):
        ending = at.POLAR
    elif state[at.BAD_ROUNDS] >= _DIVERGING_ROUNDS and not is_converged:
        ending = at.DIVERGED
    elif is_converged or is_stuck or is_spent:
        ending = (at.CONVERGED if is_converged else at.STALLED) if is_inside else at.INFEASIBLE
    state[at.TOTAL], state[at.ERROR], state[at.AIM] = length, error, aim
    # A path that has had no sound length yet may still come to any.
    state[at.LEAST], state[at.ENDING] = least if 0.0 < least < math.inf else 0.0, ending
    state[at.IS_SOUND], state[at.IS_VALID] = float(is_sound), float(is_valid)
    state[at.IS_READY] = float(ending == at.CONVERGED or ending == at.STALLED)
    state[at.IS_SLOW] = float(is_slow and is_valid)


@compiled
def _measure(job: Rounds, path: int, state: Float64s) -> tuple[float, float, float, float]:
    """Returns the length, its error, and the parts of that due to the mesh and to the walls.

    The energy is the square of the length, so an error in it is divided by twice the length.
    """
    first, last, length = job.starts[path], job.starts[path + 1], 0.0
    for element in range(first, last):
        length += job.per_element[element * ELEMENT_COLUMNS + newton.LENGTH]
    for i in range(job.dim):
        state[at.CENTROID + i] = 0.0
    energy = hidden = wall_cost = missed = 0.0
    for element in range(first, last):
        own = beyond(job.per_element, element * ELEMENT_COLUMNS)
        found = beyond(job.findings, element * FINDINGS)
        share = max(own[newton.LENGTH] / length, 1e-13)
        span, residual = share if job.is_sliding else job.spans[element], own[newton.RESIDUAL]
        if own[newton.WALL_COST] > 0.0:
            # Along a wall the residual is the wall's own force. The highest terms judge instead.
            residual = min(residual, _TAIL_SAFETY * own[newton.TAIL])
        found[at.INDICATOR] = limits.RESIDUAL_SAFETY * residual / (2 * span * length)
        found[at.INDICATOR] += job.quadrature_safety * own[newton.QUADRATURE] + found[at.HIDDEN]
        energy, hidden = energy + own[newton.ENERGY] / span, hidden + found[at.INDICATOR]
        wall_cost = wall_cost + own[newton.WALL_COST] / (2 * length)
        missed = missed + found[at.MISSED]
        terms = beyond(job.solved, element * job.band)
        for i in range(job.dim):
            ends = 0.5 * (terms[i] + terms[job.degree * job.dim + i])
            state[at.CENTROID + i] += share * (ends - terms[job.dim + i] / math.sqrt(12.0))
    strictness = job.tolerances[2 * path] / max(job.rtol / 4, ROUNDING)
    unfinished = job.per_path[path * PATH_COLUMNS + newton.REMAINING] / (2 * length * strictness)
    uneven_speed = abs(math.sqrt(energy) - length)
    error = (
        hidden
        + limits.CLEARANCE_IN_ERROR * wall_cost
        + unfinished
        + uneven_speed
        + ROUNDING * length
    )
    return length + missed, error, hidden, wall_cost


@compiled
def _feasibility(job: Rounds, path: int) -> tuple[bool, bool, bool]:
    """Whether it left the domain unchecked, went a little past a wall, or jumped through one."""
    is_outside = is_touching = has_jumped = False
    for element in range(job.starts[path], job.starts[path + 1]):
        own = beyond(job.per_element, element * ELEMENT_COLUMNS)
        leaves = job.findings[element * FINDINGS + at.LEAVES] > 0.0
        is_outside, is_touching = is_outside or leaves, is_touching or own[newton.DEPTH] > 0.0
        has_jumped = has_jumped or (own[newton.DEPTH] > _DEEP and own[newton.SINE] > _STEEP)
    return is_outside, is_touching, has_jumped

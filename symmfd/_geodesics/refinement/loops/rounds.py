"""After each Newton solve: accept the best paths, drop those that cannot win, split the rest."""

from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geodesics.refinement import tolerances as limits
from symmfd._geodesics.refinement.loops import pool_signature as at
from symmfd._geodesics.refinement.loops import signatures as newton
from symmfd._geodesics.refinement.loops.estimates import enclose, estimate, needs_inspection
from symmfd._geodesics.refinement.loops.pool_signature import Rounds
from symmfd._geodesics.refinement.loops.successors import begin_next_round, push_sideways, split


@compiled
def end_round(job: Rounds) -> None:
    """Judge the solved paths, and make the next round's.

    If some path needs inspection, this returns early with `INSPECTING` set, and is called again.
    """
    count = job.counts[at.PATHS]
    if not job.counts[at.INSPECTING]:
        enclose(job)
        for path in range(count):
            job.counts[at.INSPECTING] += int(needs_inspection(job, path))
        if job.counts[at.INSPECTING]:
            return
    job.counts[at.INSPECTING] = 0
    for path in range(count):
        estimate(job, path)
        pair = _pair_of(job, path)
        pair[at.LEADER] = pair[at.WINNER] = -1.0
        pair[at.LOWEST] = pair[at.BEST_LENGTH] + pair[at.BEST_ERROR]
    for path in range(count):
        _rank(job, path)
    for path in range(count):
        _drop_if_beaten(job, path)
    job.next_starts[0] = following = 0
    for path in range(count):
        state, pair = beyond(job.states, path * job.state_size), _pair_of(job, path)
        if state[at.ENDING] == at.GOING:
            following = split(job, path, following)
            continue
        _record_ending(job, state, pair)
        if pair[at.WINNER] == path:
            is_new = state[at.TOTAL] < (1.0 - limits.SAME_LENGTH) * pair[at.BEST_LENGTH]
            _accept(job, path, state, pair)
            is_free = pair[at.ON_BOUNDARY] == 0.0
            if job.with_modes and is_new and is_free and not job.counts[at.IS_LAST]:
                following = push_sideways(job, path, following)
    begin_next_round(job, following)


@compiled
def _pair_of(job: Rounds, path: int) -> Float64s:
    return beyond(job.best, int(job.states[path * job.state_size + at.PAIR]) * job.pair_size)


@compiled
def _ceiling(job: Rounds, path: int) -> float:
    return (
        job.states[path * job.state_size + at.TOTAL] + job.states[path * job.state_size + at.ERROR]
    )


@compiled
def _rank(job: Rounds, path: int) -> None:
    state, pair = beyond(job.states, path * job.state_size), _pair_of(job, path)
    ceiling, to_beat = _ceiling(job, path), pair[at.BEST_LENGTH] + pair[at.BEST_ERROR]
    if state[at.IS_VALID] > 0.0 and ceiling < pair[at.LOWEST]:
        pair[at.LEADER], pair[at.LOWEST] = path, ceiling
    if pair[at.WINNER] >= 0.0:
        to_beat = _ceiling(job, int(pair[at.WINNER]))
    if state[at.IS_READY] > 0.0 and ceiling < to_beat:
        pair[at.WINNER] = path


@compiled
def _drop_if_beaten(job: Rounds, path: int) -> None:
    state, pair = beyond(job.states, path * job.state_size), _pair_of(job, path)
    length, least = state[at.TOTAL], state[at.LEAST]
    is_longer = (
        least > (1.0 - limits.ERRORS_TO_LOSE * limits.ROUGH) * length and least > pair[at.LOWEST]
    )
    if state[at.ENDING] == at.GOING and pair[at.LEADER] != path:
        is_precise = state[at.ERROR] < limits.ROUGH * length and not job.are_distinct
        if is_longer or (is_precise and _is_duplicate(job, path, state, pair)):
            state[at.ENDING] = at.BEATEN


@compiled
def _is_duplicate(job: Rounds, path: int, state: Float64s, pair: Float64s) -> bool:
    """Whether a path has the same end directions and centroid as its pair's best."""
    dim, leader, vectors = job.dim, int(pair[at.LEADER]), beyond(pair, at.VECTORS)
    own, same = beyond(job.end_gradients, path * 2 * dim), True
    for i in range(dim):
        step, middle = vectors[at.STEP * dim + i], vectors[at.MIDDLE * dim + i]
        first, last = vectors[at.GRADIENTS * dim + i], vectors[(at.GRADIENTS + 1) * dim + i]
        if leader >= 0:
            theirs = beyond(job.states, leader * job.state_size)
            energy = beyond(job.end_gradients, leader * 2 * dim)
            step, middle = _step(job, leader, i), theirs[at.CENTROID + i]
            first = 0.5 * energy[i] / theirs[at.TOTAL]
            last = 0.5 * energy[dim + i] / theirs[at.TOTAL]
        twice = 2.0 * state[at.TOTAL]
        gap = max(abs(own[i] - twice * first), abs(own[dim + i] - twice * last))
        same &= gap <= limits.SAME_PATH * max(abs(own[i]), abs(own[dim + i]))
        same &= abs(_step(job, path, i) - step) <= 1e-9 * abs(step)
        # Among walls, two paths may share their first and last stretches and still differ.
        is_apart = abs(state[at.CENTROID + i] - middle) > limits.SAME_PATH * (
            abs(step) + abs(middle)
        )
        same &= not (is_apart and job.has_walls > 0)
    return same


@compiled
def _step(job: Rounds, path: int, i: int) -> float:
    return job.solved[job.starts[path + 1] * job.band - job.dim + i]


@compiled
def _record_ending(job: Rounds, state: Float64s, pair: Float64s) -> None:
    ending = state[at.ENDING]
    job.counts[at.UNRESOLVED] += int(ending != at.CONVERGED and ending != at.BEATEN)
    if state[at.IS_PUSHED] == 0.0:
        route = beyond(job.endings, 3 * int(state[at.ROUTE]))
        route[0], route[1], route[2] = ending, state[at.LEAST], state[at.TOTAL]
    elif ending == at.STALLED:
        pair[at.LOWER_BOUND] = min(pair[at.LOWER_BOUND], state[at.LEAST])


@compiled
def _accept(job: Rounds, path: int, state: Float64s, pair: Float64s) -> None:
    dim, first, kept = job.dim, job.starts[path], job.counts[at.KEPT]
    count, vectors = job.starts[path + 1] - first, beyond(pair, at.VECTORS)
    pair[at.BEST_LENGTH], pair[at.BEST_ERROR] = state[at.TOTAL], state[at.ERROR]
    pair[at.BEST_ROUTE], pair[at.SOURCE] = state[at.ROUTE], job.counts[at.STORE]
    pair[at.FIRST_ELEMENT], pair[at.ELEMENT_COUNT], pair[at.ON_BOUNDARY] = kept, count, 0.0
    for i in range(dim):
        vectors[at.ORIGIN * dim + i] = job.origins[path * dim + i]
        vectors[at.STEP * dim + i] = _step(job, path, i)
        vectors[at.MIDDLE * dim + i] = state[at.CENTROID + i]
    for i in range(2 * dim):
        vectors[at.GRADIENTS * dim + i] = (
            0.5 * job.end_gradients[path * 2 * dim + i] / state[at.TOTAL]
        )
    for k in range(count * job.band):
        job.kept[kept * job.band + k] = job.solved[first * job.band + k]
    for k in range(count * job.mark_columns):
        job.kept_marks[kept * job.mark_columns + k] = job.marks[first * job.mark_columns + k]
    for k in range(count):
        own = beyond(job.per_element, (first + k) * newton.ELEMENT_COLUMNS)
        job.kept_spans[kept + k] = max(own[newton.LENGTH] / state[at.TOTAL], 1e-13)
        pair[at.ON_BOUNDARY] = 1.0 if own[newton.WALL_COST] > 0.0 else pair[at.ON_BOUNDARY]
        pair[at.BEST_LENGTH] -= (
            limits.CLEARANCE_TAKEN * own[newton.WALL_COST] / (2.0 * state[at.TOTAL])
        )
    job.counts[at.KEPT] = kept + count

"""The flow's compiled entry: adaptive Runge-Kutta steps, with one geodesic in each lane.

Each takes steps of its own, so its end does not depend on the others. A lane is refilled as soon
as its geodesic stops.
"""

from symmfd._compile.lanes import Lanes, by_lane, choose, greater, lesser, root, spread
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s, Registers
from symmfd._geodesics.ivp.loops.boundaries import INSIDE, MAY_DIP, verdict
from symmfd._geodesics.ivp.loops.equation import differentiate
from symmfd._geodesics.ivp.loops.features import may_hide
from symmfd._geodesics.ivp.loops.signatures import (
    ARRIVED,
    AT_A_CREASE,
    CONDITION,
    CUTS_LEFT,
    ERROR,
    LIMIT,
    LOST,
    NO_LIMIT,
    OUTCOME,
    PAUSED,
    PROGRESS_COLUMNS,
    SLACK,
    STAGES,
    STEP,
    STEPS_LEFT,
    TIME,
    UNDER_WAY,
    Flow,
)

_ROUGHEST_TOLERANCE = 1e-7
# Steps this short are caused by rounding. Each loosens the tolerance, by a digit in 120 steps.
_SHORT_STEP, _MORE_SLACK = 1e-5, 10 ** (1 / 120)
_SHORTEST_STEP = 1e-15
# A change of speed within one step that only a jump in the metric explains.
_JUMP = 1e-7
# A crease or a boundary is bracketed to within this time.
_BRACKET = 1e-12


@compiled
def follow(job: Flow) -> None:
    taken = 0
    for lane in range(LANES):
        job.row_in_lane[lane] = -1
    while True:
        busy = False
        for lane in range(LANES):
            row = job.row_in_lane[lane]
            if row >= 0 and by_lane(job.standing)[OUTCOME * LANES + lane] != UNDER_WAY:
                _store(job, lane, row)
                row = -1
            if row < 0:
                # An idle lane repeats the first geodesic, to keep its arithmetic ordinary.
                _load(job, lane, job.order[taken if taken < job.listed else 0])
                row = job.order[taken] if taken < job.listed else -1
                taken += 1
            job.row_in_lane[lane] = row
            busy = busy or row >= 0
        if not busy:
            return
        _advance(job)


@compiled
def _load(job: Flow, lane: int, row: int) -> None:
    for k in range(job.dim):
        by_lane(job.origin)[k * LANES + lane] = job.origins[row * job.dim + k]
    for k in range(job.size):
        by_lane(job.state)[k * LANES + lane] = job.states[row * job.size + k]
    for k in range(PROGRESS_COLUMNS):
        by_lane(job.standing)[k * LANES + lane] = job.progress[row * PROGRESS_COLUMNS + k]


@compiled
def _store(job: Flow, lane: int, row: int) -> None:
    for k in range(job.size):
        job.states[row * job.size + k] = by_lane(job.state)[k * LANES + lane]
        job.crossed[row * job.size + k] = by_lane(job.trial)[k * LANES + lane]
    for k in range(PROGRESS_COLUMNS):
        job.progress[row * PROGRESS_COLUMNS + k] = by_lane(job.standing)[k * LANES + lane]


@compiled
def _advance(job: Flow) -> None:
    """Try one step, keep it where it is good, and choose the next."""
    standing = job.standing
    time, limit, left = standing[TIME], standing[LIMIT], 1.0 - standing[TIME]
    bracketed = limit - time < _BRACKET
    step = lesser(lesser(standing[STEP], left), (limit - time) * choose(bracketed, 1.0, 0.5))
    condition = _try(job, step)
    # Rounding in a nearly singular metric is noise as well.
    allowed = standing[SLACK] * greater(1e-16 / condition, job.tolerance)
    allowed = lesser(allowed, max(job.tolerance, _ROUGHEST_TOLERANCE))
    error = _error(job, step)
    ratio = lesser(error / allowed, 1e9)
    place = verdict(job, step)
    change = abs(root(job.squares[1]) / job.sizes[0] - 1.0) * job.has_creases
    jumps = change > greater(100.0 * allowed, _JUMP)
    is_smooth = (ratio <= 1.0) | (step < _BRACKET)
    blocked = is_smooth & (jumps | (place > MAY_DIP))
    good = (ratio <= 1.0) & ~jumps & (place <= INSIDE)
    if job.enclosure_outputs:
        cut = good & may_hide(job, step, allowed) & (standing[CUTS_LEFT] > 0.0)
        standing[CUTS_LEFT] -= choose(cut, 1.0, 0.0)
        good = good & ~cut

    for k in range(job.size):
        job.state[k] = choose(good, job.trial[k], job.state[k])
    growth = greater(lesser(0.9 / root(root(root(ratio))), 10.0), 0.2)
    standing[STEP] = step * choose(good | (ratio > 1.0), growth, 0.5)
    standing[TIME] = choose(good, choose(step >= left, 1.0, time + step), time)
    standing[LIMIT] = choose(blocked, time + step, choose(bracketed & good, NO_LIMIT, limit))
    standing[ERROR] += choose(good, error, 0.0)
    standing[SLACK] *= choose((step < _SHORT_STEP) & (ratio > 0.1) & ~jumps, _MORE_SLACK, 1.0)
    standing[STEPS_LEFT] -= 1.0
    standing[CONDITION] = choose(time > 0.0, standing[CONDITION], condition)
    going = choose(standing[STEPS_LEFT] > 0.0, UNDER_WAY, PAUSED)
    outcome = choose(standing[STEP] > _SHORTEST_STEP, going, LOST)
    outcome = choose(standing[TIME] >= 1.0, ARRIVED, outcome)
    stopped = choose(place > MAY_DIP, LOST, AT_A_CREASE)
    standing[OUTCOME] = choose(blocked & (step < _BRACKET), stopped, outcome)


@compiled
def _try(job: Flow, step: Lanes) -> Lanes:
    """Leave the step's end in `trial`. Returns the metric's least relative pivot at its start."""
    condition = spread(1.0)
    for stage in range(STAGES):
        weights = beyond(job.tableau, stage * STAGES)
        for k in range(job.size):
            slope = _combined(weights, beyond(job.rates, k), stage, job.size)
            job.trial[k] = job.state[k] + step * slope
        least = differentiate(job, beyond(job.rates, stage * job.size))
        if stage == 0:
            condition = least
            for part in range(job.parts):
                job.sizes[part] = root(job.squares[max(part, 1)]) + 1e-300
    return condition


@compiled
def _error(job: Flow, step: Lanes) -> Lanes:
    """Of the step, in lengths, relative to each vector's own. NaN if the end has no value."""
    worst, finite = spread(0.0), spread(0.0)
    for part in range(job.parts):
        for i in range(job.dim):
            k, scale = part * job.dim + i, step * root(job.diagonal[i]) / job.sizes[part]
            rates, weights = beyond(job.rates, k), beyond(job.tableau, STAGES * STAGES)
            fifth = scale * _combined(weights, rates, STAGES, job.size)
            third = scale * _combined(beyond(weights, STAGES), rates, STAGES, job.size)
            slip = fifth * fifth / (root(fifth * fifth + 0.01 * third * third) + 1e-300)
            worst = greater(slip, worst)
            finite += 0.0 * (slip + job.trial[k])
    return worst + finite


@compiled
def _combined(weights: Float64s, rates: Registers, stages: int, stride: int) -> Lanes:
    total = spread(0.0)
    for stage in range(stages):
        total += weights[stage] * rates[stage * stride]
    return total

"""Dynamic programming over a terrain, column by column from one end of a chord to the other.

The best move to each node is placed between nodes by a parabola, as in a semi-Lagrangian scheme.
So no direction is favoured, as those of a graph's edges are.
"""

import math

from symmfd._compile.lanes import by_lane, run_kernel
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.search.loops.marching_signature import LENGTH, STEEPEST, Marching, Tracing


@compiled
def march(job: Marching) -> None:
    run, side = math.hypot(job.along[0], job.along[1]), math.hypot(job.across[0], job.across[1])
    _sample(job, job.columns, job.half, job.half)
    final_height = job.heights[(job.columns & 1) * job.width + job.half]
    _sample(job, 0, job.half, job.half)
    job.lengths[job.half], job.results[LENGTH], job.results[STEEPEST] = 0.0, math.inf, 0.0
    first = last = job.half
    for k in range(job.keeps_all * (job.columns + 1) * job.width):
        job.reached[k] = math.inf
    for column in range(1, job.columns + 1):
        room = min(job.half, (job.columns - column) * job.reach)
        low, high = max(first - job.reach, job.half - room), min(last + job.reach, job.half + room)
        _sample(job, column, low, high)
        _list_options(job, column, first, last, low, high, run, side)
        lengths = beyond(job.lengths, (column & 1) * job.width)
        heights = beyond(job.heights, (column & 1) * job.width)
        first, last = high + 1, low - 1
        for node in range(low, high + 1):
            lengths[node] = _choose(job, column, node, run)
            if job.keeps_all:
                job.reached[column * job.width + node] = lengths[node]
            rest = ((job.columns - column) * run) ** 2 + ((node - job.half) * side) ** 2
            if lengths[node] + math.sqrt(rest + (heights[node] - final_height) ** 2) < job.ceiling:
                first, last = min(first, node), node
        if first > last:
            return
    job.results[LENGTH] = job.lengths[(job.columns & 1) * job.width + job.half]
    _trace_back(job, float(job.half))


@compiled
def _sample(job: Marching, column: int, low: int, high: int) -> None:
    """The heights and the rises of these nodes. Outside the domain the height is NaN."""
    states, images, count = by_lane(job.states), by_lane(job.images), high - low + 1
    blocks = (count + LANES - 1) // LANES
    for k in range(blocks * LANES):
        state, aside = beyond(states, k // LANES * 4 * LANES + k % LANES), low + k - job.half
        for i in range(2):
            state[i * LANES] = job.origin[i] + column * job.along[i] + aside * job.across[i]
            state[(2 + i) * LANES] = job.along[i]
    run_kernel(job.kernel, blocks, job.states, job.parameters, job.images)
    for k in range(count):
        image, place = beyond(images, k // LANES * 6 * LANES + k % LANES), low + k
        x, y = image[0], image[LANES]
        is_inside = job.lower[0] <= x <= job.upper[0] and job.lower[1] <= y <= job.upper[1]
        place += (column & 1) * job.width
        job.heights[place] = image[2 * LANES] if is_inside or low + k == job.half else math.nan
        job.rises[place] = image[5 * LANES]


@compiled
def _list_options(
    job: Marching, column: int, first: int, last: int, low: int, high: int, run: float, side: float
) -> None:
    """From the nodes `first` to `last` of the column before, to the nodes `low` to `high`."""
    now, before = (column & 1) * job.width, (1 - (column & 1)) * job.width
    for option in range(2 * job.reach + 1):
        move, options = option - job.reach, beyond(job.options, option * job.width)
        for node in range(low, high + 1):
            options[node] = math.inf
        level = run * run + (move * side) ** 2
        lengths, heights = beyond(job.lengths, before + move), beyond(job.heights, before + move)
        for node in range(max(low, first - move), min(high, last - move) + 1):
            rise = job.heights[now + node] - heights[node]
            options[node] = lengths[node] + math.sqrt(level + rise * rise)


@compiled
def _choose(job: Marching, column: int, node: int, run: float) -> float:
    """The least length to a node. Notes the move that gives it."""
    options, best, length = beyond(job.options, node), job.reach, math.inf
    for option in range(2 * job.reach + 1):
        is_better = options[option * job.width] < length
        best = option if is_better else best
        length = options[option * job.width] if is_better else length
    move = float(best - job.reach)
    if 0 < best < 2 * job.reach:
        left, right = options[(best - 1) * job.width], options[(best + 1) * job.width]
        bend = left + right - 2 * length
        if 0.0 < bend < math.inf:
            move += 0.5 * (left - right) / bend
            length -= 0.125 * (left - right) ** 2 / bend
    job.moves[(column - 1) * job.width + node] = move
    if length == math.inf:
        return length
    rise = job.rises[(column & 1) * job.width + node]
    job.results[STEEPEST] = max(job.results[STEEPEST], abs(rise) / run)
    # A step is longer than its chord by the variance of its slope.
    change = rise - job.rises[(1 - (column & 1)) * job.width + node + best - job.reach]
    return float(length + change * change / (24 * math.sqrt(run * run + rise * rise)))


@compiled
def trace(job: Tracing) -> None:
    _trace_back(job, job.place)


@compiled
def _trace_back(job: Marching | Tracing, place: float) -> None:
    for column in range(job.columns, 0, -1):
        job.offsets[column] = place - job.half
        moves, node = beyond(job.moves, (column - 1) * job.width), int(place)
        share = place - node
        left, right = moves[node], moves[node + 1] if share > 0.0 else moves[node]
        # Two moves that differ much lead into different valleys, with no way between them.
        if abs(left - right) < 1.5:
            place += left + share * (right - left)
        else:
            place = node + left if share < 0.5 else node + 1 + right
        place = min(max(place, 0.0), job.width - 1.0)
    job.offsets[0] = 0.0

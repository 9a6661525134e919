"""Link points to the nodes round them, on a roadmap whose cells were merged but never halved."""

import math

from symmfd._compile.lanes import by_lane, choose, root, run_kernel, spread
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.search.loops.charts import into_own_chart
from symmfd._geodesics.search.loops.signatures import Linking


@compiled
def link_points(job: Linking) -> None:
    """As `Cells.around` chooses the nodes, and as `Space.segment_lengths` measures the way."""
    dim, each = job.dim, job.seeds_each
    for point in range(job.points):
        _list_nearby(job, point)
        for i in range(dim):
            job.ways[i] = spread(job.given[point * dim + i])
        into_own_chart(dim, job.chart, job.ways, job.here)
        for first in range(0, each, LANES):
            for lane in range(LANES):
                _choose_seed(job, point, min(first + lane, each - 1), lane)
            _measure(job)
            for lane in range(min(LANES, each - first)):
                job.seed_lengths[point * each + first + lane] += by_lane(job.squares)[lane]


@compiled
def _list_nearby(job: Linking, point: int) -> None:
    """Along each axis, the indices of the block of cells round it; less the count if outside."""
    own = 0
    for i in range(job.dim):
        job.places[i] = _place(job, i, job.given[point * job.dim + i])
        own = own * job.shape[i] + int(job.places[i])
    span = job.spans[job.owners[own]]
    for i in range(job.dim):
        count = job.shape[i]
        for k in range(job.side):
            index = math.floor(job.places[i] + span * (k + 0.5 - 0.5 * job.side))
            if job.periods[i] > 0.0:
                index -= count * math.floor(index / count)
            exists = index >= 0 and index < count + (-count & span - 1)
            job.nearby[i * job.side + k] = min(max(index, 0), count - 1) - (0 if exists else count)


@compiled
def _choose_seed(job: Linking, point: int, k: int, lane: int) -> None:
    dim, at, exists = job.dim, 0, True
    for i in range(dim):
        index = job.nearby[i * job.side + job.steps[k * dim + i]]
        exists &= index >= 0
        at = at * job.shape[i] + (index if index >= 0 else index + job.shape[i])
    seed = job.owners[at]
    job.seeds[point * job.seeds_each + k] = seed
    job.seed_lengths[point * job.seeds_each + k] = 0.0 if exists else math.inf
    for i in range(dim):
        step, period = job.centres[seed * dim + i] - job.given[point * dim + i], job.periods[i]
        if period > 0.0 and abs(step) > 0.5 * period:
            step -= math.floor(step / period + 0.5) * period
        by_lane(job.ways)[i * LANES + lane] = step


@compiled
def _measure(job: Linking) -> None:
    """Put the lengths of `ways` in the first of `squares`."""
    dim, length = job.dim, spread(0.0)
    for node in range(job.nodes):
        state = beyond(job.states, 2 * dim * node)
        into_own_chart(dim, job.chart, job.ways, beyond(state, dim))
        for i in range(dim):
            state[i] = job.here[i] + job.rule[node] * state[dim + i]
    run_kernel(job.kernel, job.nodes, job.states, job.parameters, job.squares)
    for node in range(job.nodes):
        length += job.rule[job.nodes + node] * root(job.squares[node])
    job.squares[0] = choose(length >= 0.0, length / job.unit, math.inf)


@compiled
def _place(job: Linking, axis: int, x: float) -> float:
    """In cells from the grid's lower face."""
    edges, low, high = beyond(job.edges, axis * job.most_edges), 0, job.shape[axis]
    if job.periods[axis] > 0.0:
        x -= math.floor((x - edges[0]) / job.periods[axis]) * job.periods[axis]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if edges[middle] <= x else (low, middle)
    return low + min(max((x - edges[low]) / (edges[high] - edges[low]), 0.0), 0.999999)

"""Link points to the nodes round them, on a roadmap whose cells were merged but never halved."""

import math

from symmfd._compile.lanes import by_lane, run_kernel
from symmfd._compile.machine import LANES
from symmfd._compile.numba_support import beyond, compiled
from symmfd._geodesics.search.loops.signatures import Linking


@compiled
def link_points(job: Linking) -> None:
    """As `Cells.around` chooses the nodes, and as `Space.segment_lengths` measures the way."""
    dim, states, squares = job.dim, by_lane(job.states), by_lane(job.squares)
    for point in range(job.points):
        here, own = beyond(job.given, point * dim), 0
        for i in range(dim):
            job.places[i] = _place(job, i, here[i])
            own = own * job.shape[i] + int(job.places[i])
        span = job.spans[job.owners[own]]
        for k in range(job.seeds_each):
            at, exists = 0, True
            for i in range(dim):
                count = job.shape[i]
                index = math.floor(job.places[i] + span * (job.steps[k * dim + i] + 0.5))
                if job.periods[i] > 0.0:
                    index -= count * math.floor(index / count)
                exists &= index >= 0 and index < count + (-count & span - 1)
                at = at * count + min(max(index, 0), count - 1)
            seed = job.owners[at]
            job.seeds[point * job.seeds_each + k] = seed
            job.seed_lengths[point * job.seeds_each + k] = 0.0 if exists else math.inf
            for i in range(dim):
                step = job.centres[seed * dim + i] - here[i]
                if job.periods[i] > 0.0:
                    step -= math.floor(step / job.periods[i] + 0.5) * job.periods[i]
                for node in range(job.nodes):
                    row = k * job.nodes + node
                    state = beyond(states, (row // LANES) * 2 * dim * LANES + row % LANES)
                    state[i * LANES], state[(dim + i) * LANES] = (
                        here[i] + job.rule[node] * step,
                        step,
                    )
        run_kernel(job.kernel, job.blocks, job.states, job.parameters, job.squares)
        for k in range(job.seeds_each):
            length = 0.0
            for node in range(job.nodes):
                length += job.rule[job.nodes + node] * math.sqrt(squares[k * job.nodes + node])
            job.seed_lengths[point * job.seeds_each + k] += (
                length / job.unit if length >= 0.0 else math.inf
            )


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

"""Distances over a roadmap from many sources at once, one source to a lane.

Sweeping the nodes forwards and backwards until nothing changes does more relaxations than
Dijkstra's method, but has no queue and no branch, so sixteen sources cost what one does. A sweep
passes over any block of nodes whose neighbours have not changed since its last visit. That is
decided lane by lane, so no source's distances depend on which others share its register.
"""

import math

from symmfd._compile.lanes import Lanes, any_of, by_lane, choose, greater, lesser
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float32s, Int32s, WideRegisters
from symmfd._geodesics.search.loops.signatures import Spreading

# Sweeping stops when no distance falls by more than this allows: far less than a grid's own error.
_SETTLED = 0.997


@compiled
def spread_fields(job: Spreading) -> None:
    """Fill one row of `fields` per source."""
    flat, nodes, blocks = by_lane(job.work), job.nodes, job.blocks
    changed, visited = job.changed, job.visited
    for first in range(0, job.sources, WIDE_LANES):
        used = min(WIDE_LANES, job.sources - first)
        for k in range(nodes * WIDE_LANES):
            flat[k] = math.inf
        for k in range(blocks * WIDE_LANES):
            by_lane(changed)[k] = by_lane(visited)[2 * k] = by_lane(visited)[2 * k + 1] = 0.0
        for lane in range(used):
            for k in range((first + lane) * job.seeds_each, (first + lane + 1) * job.seeds_each):
                at = job.seeds[k] * WIDE_LANES + lane
                flat[at] = min(flat[at], job.seed_lengths[k])
                by_lane(changed)[job.seeds[k] // WIDE_LANES * WIDE_LANES + lane] = 1.0
        now, side, quiet = 1, 0, 0
        while quiet < 2:
            quiet += 1
            for step in range(blocks):
                block = blocks - 1 - step if side else step
                half, now = 2 * block + side, now + 1
                latest = visited[half]
                for k in range(job.upstream_starts[half], job.upstream_starts[half + 1]):
                    latest = greater(changed[job.upstream[k]], latest)
                due = latest > visited[half]
                if any_of(due):
                    fell = _relax(
                        block, side, job.reach, job.neighbours, job.weights, job.work, due
                    )
                    visited[half] = choose(due, now, visited[half])
                    changed[block] = choose(fell, now, changed[block])
                    quiet = 0 if any_of(fell) else quiet
            side = 1 - side
        for block in range(0, nodes, WIDE_LANES):
            for lane in range(used):
                row = beyond(by_lane(job.fields), (first + lane) * nodes + block)
                for node in range(WIDE_LANES):
                    row[node] = flat[(block + node) * WIDE_LANES + lane]


@compiled
def _relax(
    block: int,
    side: int,
    reach: int,
    neighbours: Int32s,
    weights: Float32s,
    work: WideRegisters,
    due: Lanes,
) -> Lanes:
    """Relax each node from the half of its neighbours that the sweep has already passed."""
    changed, half = work[0] < work[0], reach >> 1
    for step in range(WIDE_LANES):
        node = block * WIDE_LANES + (WIDE_LANES - 1 - step if side else step)
        first = node * reach + side * half
        near, far = beyond(neighbours, first), beyond(weights, first)
        best = other = work[node]
        # The nearest come last, so that only they wait for the node before.
        for k in range(half - 2, -1, -2):
            other = lesser(work[near[k + 1]] + far[k + 1], other)
            best = lesser(work[near[k]] + far[k], best)
        best = lesser(other, best)
        best = choose(due, best, work[node])
        changed, work[node] = changed | (best < _SETTLED * work[node]), best
    return changed

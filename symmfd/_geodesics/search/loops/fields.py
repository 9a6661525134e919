"""Distances over a roadmap from many sources at once, one source to a lane.

Sweeping the nodes forwards and backwards until nothing changes does more relaxations than
Dijkstra's method, but has no queue and no branch, so sixteen sources cost what one does. A sweep
passes over any block of nodes whose neighbours have not changed since its last visit.
"""

import math

from symmfd._compile.lanes import any_of, by_lane, choose, lesser
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.numba_support import beyond, compiled, inlined
from symmfd._compile.signature import Float32s, Int32s, WideRegisters
from symmfd._geodesics.search.loops.signatures import Spreading

# Sweeping stops when no distance falls by more than this allows: far less than a grid's own error.
_SETTLED = 0.9995


@compiled
def spread_fields(job: Spreading) -> None:
    """Fill one row of `fields` per source."""
    flat, nodes, blocks = by_lane(job.work), job.nodes, job.blocks
    changed, visited = job.changed, job.visited
    for first in range(0, job.sources, WIDE_LANES):
        used = min(WIDE_LANES, job.sources - first)
        for k in range(nodes * WIDE_LANES):
            flat[k] = math.inf
        for k in range(blocks):
            changed[k] = visited[2 * k] = visited[2 * k + 1] = 0
        for lane in range(used):
            for k in range((first + lane) * job.seeds_each, (first + lane + 1) * job.seeds_each):
                at = job.seeds[k] * WIDE_LANES + lane
                flat[at], changed[job.seeds[k] // WIDE_LANES] = (
                    min(flat[at], job.seed_lengths[k]),
                    1,
                )
        now, side, quiet = 1, 0, 0
        while quiet < 2:
            quiet += 1
            for step in range(blocks):
                block, latest = blocks - 1 - step if side else step, 0
                half = 2 * block + side
                for k in range(job.upstream_starts[half], job.upstream_starts[half + 1]):
                    latest = max(latest, changed[job.upstream[k]])
                if latest > visited[half]:
                    visited[half] = now = now + 1
                    if _relax(block, side, job.reach, job.neighbours, job.weights, job.work):
                        changed[block], quiet = now, 0
            side = 1 - side
        for block in range(0, nodes, WIDE_LANES):
            for lane in range(used):
                row = beyond(by_lane(job.fields), (first + lane) * nodes + block)
                for node in range(WIDE_LANES):
                    row[node] = flat[(block + node) * WIDE_LANES + lane]


@inlined
def _relax(
    block: int, side: int, reach: int, neighbours: Int32s, weights: Float32s, work: WideRegisters
) -> bool:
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
        # A smaller gain is not kept, so a sweep for another lane's sake changes nothing in this.
        falls = best < _SETTLED * work[node]
        changed, work[node] = changed | falls, choose(falls, best, work[node])
    return any_of(changed)

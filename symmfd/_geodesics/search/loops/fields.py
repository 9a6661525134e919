"""Distances over a roadmap from many sources at once, one source to a lane.

Sweeping the nodes forwards and backwards until nothing changes does more relaxations than
Dijkstra's method, but has no queue and no branch, so sixteen sources cost what one does. A sweep
passes over any block of nodes whose neighbours have not changed since its last visit.
"""

import math

from symmfd._compile.lanes import WideRegisters, any_of, by_lane, lesser
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.numba_support import Longs, Shorts, Singles, beyond, compiled, inlined

# Sweeping stops when no distance falls by more than this allows: far less than a grid's own error.
_SETTLED = 0.997


@compiled
def spread_fields(
    nodes: int,
    reach: int,
    neighbours: Shorts,
    weights: Singles,
    upstream_starts: Longs,
    upstream: Shorts,
    sources: int,
    seeds_each: int,
    seeds: Longs,
    seed_lengths: Singles,
    fields: Singles,
    work: WideRegisters,
    clocks: Longs,
) -> None:
    """Fill one row of `fields` per source. A node's first `reach` / 2 neighbours come before it.

    `upstream` lists, for each block of nodes and each half, the blocks that hold those neighbours.
    """
    flat, blocks = by_lane(work), nodes // WIDE_LANES
    changed, visited = clocks, beyond(clocks, blocks)
    for first in range(0, sources, WIDE_LANES):
        used = min(WIDE_LANES, sources - first)
        for k in range(nodes * WIDE_LANES):
            flat[k] = math.inf
        for k in range(3 * blocks):
            clocks[k] = 0
        for lane in range(used):
            for k in range((first + lane) * seeds_each, (first + lane + 1) * seeds_each):
                at = seeds[k] * WIDE_LANES + lane
                flat[at], changed[seeds[k] // WIDE_LANES] = min(flat[at], seed_lengths[k]), 1
        now, side, quiet = 1, 0, 0
        while quiet < 2:
            quiet += 1
            for step in range(blocks):
                block, latest = blocks - 1 - step if side else step, 0
                half = 2 * block + side
                for k in range(upstream_starts[half], upstream_starts[half + 1]):
                    latest = max(latest, changed[upstream[k]])
                if latest > visited[half]:
                    visited[half] = now = now + 1
                    if _relax(block, side, reach, neighbours, weights, work):
                        changed[block], quiet = now, 0
            side = 1 - side
        for block in range(0, nodes, WIDE_LANES):
            for lane in range(used):
                row = beyond(fields, (first + lane) * nodes + block)
                for node in range(WIDE_LANES):
                    row[node] = flat[(block + node) * WIDE_LANES + lane]


@inlined
def _relax(
    block: int, side: int, reach: int, neighbours: Shorts, weights: Singles, work: WideRegisters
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
        changed = changed | (best < _SETTLED * work[node])
        work[node] = best
    return any_of(changed)

"""Distances over a roadmap from many sources at once, one source to a lane.

Sweeping the nodes forwards and backwards until nothing changes does more relaxations than
Dijkstra's method, but has no queue and no branch, so sixteen sources cost what one does.
"""

import math

from symmfd._compile.lanes import WideRegisters, any_of, by_lane, lesser
from symmfd._compile.machine import LANES
from symmfd._compile.numba_support import Longs, Shorts, Singles, beyond, compiled

_WIDTH = 2 * LANES
# Sweeping stops when no distance falls by more than this allows: far less than a grid's own error.
_SETTLED = 0.997


@compiled
def spread_fields(
    nodes: int,
    reach: int,
    neighbours: Shorts,
    weights: Singles,
    sources: int,
    seeds_each: int,
    seeds: Longs,
    seed_lengths: Singles,
    fields: Singles,
    work: WideRegisters,
) -> None:
    """Fill one row of `fields` per source. A node's first `reach` / 2 neighbours come before it."""
    flat, half = by_lane(work), reach >> 1
    for first in range(0, sources, _WIDTH):
        used = min(_WIDTH, sources - first)
        for k in range(nodes * _WIDTH):
            flat[k] = math.inf
        for lane in range(used):
            for k in range((first + lane) * seeds_each, (first + lane + 1) * seeds_each):
                at = seeds[k] * _WIDTH + lane
                flat[at] = min(flat[at], seed_lengths[k])
        sweeps, changed = 0, True
        while changed or sweeps < 2:
            backwards = sweeps & 1
            changed = _sweep(nodes, reach, neighbours, weights, backwards * half, work)
            sweeps += 1
        for block in range(0, nodes, _WIDTH):
            for lane in range(used):
                row = beyond(fields, (first + lane) * nodes + block)
                for node in range(_WIDTH):
                    row[node] = flat[(block + node) * _WIDTH + lane]


@compiled
def _sweep(
    nodes: int, reach: int, neighbours: Shorts, weights: Singles, side: int, work: WideRegisters
) -> bool:
    """Relax each node from the half of its neighbours that the sweep has already passed."""
    changed = work[0] < work[0]
    for step in range(nodes):
        node = nodes - 1 - step if side else step
        near, far = beyond(neighbours, node * reach + side), beyond(weights, node * reach + side)
        best = other = work[node]
        for k in range(0, reach >> 1, 2):
            best = lesser(work[near[k]] + far[k], best)
            other = lesser(work[near[k + 1]] + far[k + 1], other)
        best = lesser(other, best)
        changed = changed | (best < _SETTLED * work[node])
        work[node] = best
    return any_of(changed)

"""Lines 3 to 10 of Aalto and Verma's Algorithm 1, with one sample to a lane."""

import math

from symmfd._compile.lanes import (
    Lanes,
    Registers,
    by_lane,
    choose,
    root,
    run_kernel,
    spread,
)
from symmfd._compile.machine import LANES
from symmfd._compile.numba_support import Doubles, beyond, compiled


@compiled
def relax(
    kernel: int,
    parameters: Doubles,
    dim: int,
    constraints: int,
    nodes: int,
    rule: Doubles,
    bounds: Doubles,
    count: int,
    points: Doubles,
    sweeps: int,
    blocks: int,
    ball: Registers,
    work: Registers,
) -> None:
    """Move each of `count` intermediate points to its best sample, `sweeps` times over.

    `ball` holds `blocks` registers of points in the unit ball for each move. The first is the
    centre, so a point stays where it is unless a sample is strictly better.
    """
    samples, costs = work, beyond(work, blocks * dim)
    states = beyond(costs, blocks)
    records = beyond(states, 2 * blocks * nodes * 2 * dim)
    for move in range(sweeps * count):
        before = beyond(points, move % count * dim)
        point, after = beyond(before, dim), beyond(before, 2 * dim)
        radius = 2 * max(_gap(dim, before, point), _gap(dim, point, after))
        for block in range(blocks):
            for i in range(dim):
                sample = point[i] + radius * ball[(move * blocks + block) * dim + i]
                samples[block * dim + i] = sample
                for node in range(nodes):
                    state = beyond(states, (2 * block * nodes + node) * 2 * dim + i)
                    for fixed in before[i], after[i]:
                        state[0], state[dim] = fixed + rule[node] * (sample - fixed), sample - fixed
                        state = beyond(state, nodes * 2 * dim)
        run_kernel(kernel, 2 * blocks * nodes, states, parameters, records)
        for block in range(blocks):
            cost = spread(0.0)
            for side in range(2 * block, 2 * block + 2):
                own = beyond(records, side * nodes * (1 + 2 * constraints))
                cost += _segment_length(constraints, nodes, rule, own)
            for i in range(dim):
                sample = samples[block * dim + i]
                cost = choose((sample >= bounds[i]) & (sample <= bounds[dim + i]), cost, math.nan)
            costs[block] = cost
        best, lowest = 0, math.inf
        for k in range(blocks * LANES):
            if by_lane(costs)[k] < lowest:
                best, lowest = k, by_lane(costs)[k]
        for i in range(dim):
            point[i] = by_lane(samples)[(best // LANES * dim + i) * LANES + best % LANES]


@compiled
def _gap(dim: int, first: Doubles, second: Doubles) -> float:
    square = 0.0
    for i in range(dim):
        square += (first[i] - second[i]) * (first[i] - second[i])
    return math.sqrt(square)


@compiled
def _segment_length(constraints: int, nodes: int, rule: Doubles, records: Registers) -> Lanes:
    """The paper's sigma; NaN if a margin is negative at a node, or may be so between two."""
    size, length = 1 + 2 * constraints, spread(0.0)
    for node in range(nodes):
        record = beyond(records, node * size)
        length += rule[nodes + node] * root(record[0])
        for c in range(1, 1 + constraints if node else 0):
            left, falling = record[c - size], record[c + constraints - size]
            right, rising = record[c], record[c + constraints]
            # A convex dip stays above the point where the tangents at its two ends meet.
            meeting = (
                left * rising - right * falling + falling * rising * (rule[node] - rule[node - 1])
            )
            dips = (falling < 0.0) & (rising > 0.0) & (meeting < 0.0)
            length = choose((right >= 0.0) & ~dips, length, math.nan)
    return length

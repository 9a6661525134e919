"""Fast sweeping, with another source in each lane of a register.

Gauss-Seidel passes cross the lattice in each diagonal direction in turn, and update the nodes that
are due: those with a neighbour that has changed. As in delta-stepping, one band of times settles
before the next starts. So the fields end soon after their last target.
"""

import math

from symmfd._compile.lanes import any_of, by_lane, choose, least_of, lesser
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.marks import compiled
from symmfd._geodesics.fields.signatures import Sweeping
from symmfd._geodesics.fields.tracing import trace
from symmfd._geodesics.fields.upwind import SEEDS, UNREACHED, arrival

# A band is about so many steps wide.
_BAND = 20.0
# A change of less than this share of a time is rounding.
_ROUNDING = 4e-7
# A node may switch between the two orders for ever. So after these passes a time may only fall.
_FREE_PASSES = 24
_LAST_FRONT = UNREACHED / 2
# Each limit is at most a fifth of a second's work, so that Ctrl-C is heard.
_UPDATES_AT_ONCE, _PAIRS_AT_ONCE = 1 << 21, 1 << 11


@compiled
def sweep(job: Sweeping) -> None:
    """Resume from `progress`, until all pairs are traced or the work for one call is done."""
    pair, passes, updates = job.progress[0], job.progress[1], 0
    last = min(job.pairs, pair + _PAIRS_AT_ONCE)
    if passes < 0:
        _start(job)
        job.front[0], passes = _next_front(job), 0
    while pair < last and updates < _UPDATES_AT_ONCE:
        due = _pass(job, passes, job.front[0])
        passes, updates = passes + 1, updates + due
        while not due and pair < last:
            if not trace(job, pair, job.front[0]) and job.front[0] < _LAST_FRONT:
                job.front[0], passes = _next_front(job), 0
                break
            pair += 1
    job.progress[0], job.progress[1] = pair, passes


@compiled
def _start(job: Sweeping) -> None:
    for node in range(job.nodes + 1):
        job.times[node] = UNREACHED
    for block in range(job.blocks):
        job.keys[block] = job.least_keys[block // WIDE_LANES] = math.inf
    for lane in range(job.lanes):
        for number in range((2 * SEEDS) ** 2 * (2 * SEEDS if job.dim == 3 else 1)):
            _make_due(job, _seed(job, lane, number), 0.0)


@compiled
def _seed(job: Sweeping, lane: int, number: int) -> int:
    """One of the nodes in the block round a source."""
    node, side = 0, 2 * SEEDS
    for axis in range(job.dim):
        index = (
            math.floor(by_lane(job.sources)[axis * job.lanes + lane]) + 1 - SEEDS + number % side
        )
        size = job.shape[axis]
        index = index % size if job.is_periodic[axis] else min(max(index, 0), size - 1)
        node, number = node * size + index, number // side
    return node


@compiled
def _next_front(job: Sweeping) -> float:
    """A band's width past the first node that is due."""
    count, rates, first = 0, 0.0, math.inf
    for block in range(job.blocks):
        if any_of(job.keys[block] < math.inf):
            for node in range(block * WIDE_LANES, (block + 1) * WIDE_LANES):
                if by_lane(job.keys)[node] < math.inf:
                    total = 0.0
                    for term in range(node * job.terms, (node + 1) * job.terms):
                        total += job.weights[term]
                    count, rates = count + 1, rates + math.sqrt(total)
                    first = min(first, by_lane(job.keys)[node])
    return min(_LAST_FRONT, first + _BAND * count / rates)


@compiled
def _pass(job: Sweeping, number: int, front: float) -> int:
    """One Gauss-Seidel pass. Returns how many nodes were due.

    Each bit of the Gray code of `number` reverses one axis.
    """
    backwards, last, due = number ^ number >> 1, job.dim - 1, 0
    width, way = job.shape[last], -1 if backwards >> last & 1 else 1
    for line in range(job.nodes // width):
        start, stride, rest = 0, width, line
        for back in range(last):
            axis = last - 1 - back
            size = job.shape[axis]
            index = size - 1 - rest % size if backwards >> axis & 1 else rest % size
            _move_to(job, axis, index)
            start, stride, rest = start + index * stride, stride * size, rest // size
        node = start if way > 0 else start + width - 1
        while start <= node < start + width:
            if by_lane(job.keys)[node] <= front:
                _move_to(job, last, node - start)
                _update(job, node, number < _FREE_PASSES)
                due += 1
            else:
                last_idle = _idle_around(job, node, front) - 1
                node = node | last_idle if way > 0 else node & ~last_idle
            node += way
    return due


@compiled
def _idle_around(job: Sweeping, node: int, front: float) -> int:
    """The size of the largest aligned run of nodes round this one, none of which is due."""
    block, least_keys = node // WIDE_LANES, by_lane(job.least_keys)
    if least_keys[block] <= front:
        if any_of(job.keys[block] <= front):
            return 1
        least_keys[block] = least_of(job.keys[block])
    return WIDE_LANES if any_of(job.least_keys[block // WIDE_LANES] <= front) else WIDE_LANES**2


@compiled
def _make_due(job: Sweeping, node: int, key: float) -> None:
    keys, least_keys = by_lane(job.keys), by_lane(job.least_keys)
    keys[node], block = min(keys[node], key), node // WIDE_LANES
    least_keys[block] = min(least_keys[block], key)


@compiled
def _move_to(job: Sweeping, axis: int, index: int) -> None:
    offset = index - job.sources[axis]
    if job.is_periodic[axis]:
        size = job.shape[axis]
        offset += choose(2.0 * offset > size, -size, choose(2.0 * offset < -size, size, 0.0))
    job.offsets[axis] = offset


@compiled
def _update(job: Sweeping, node: int, may_rise: bool) -> None:
    keys, old = by_lane(job.keys), job.times[node]
    time, step = arrival(job, node)
    change = abs(old - time) if may_rise else old - time
    has_changed, keys[node] = change > job.tolerance * step + _ROUNDING * time, math.inf
    if any_of(has_changed):
        job.times[node], least = choose(has_changed, time, old), least_of(lesser(time, old))
        for k in range(job.starts[node], job.starts[node + 1]):
            _make_due(job, job.dependents[k], least)

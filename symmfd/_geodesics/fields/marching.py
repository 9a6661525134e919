"""Fast marching of second order, with the cone round the source factored out."""

import math

from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geodesics.fields.signatures import Marching
from symmfd._geodesics.heap import SETTLED, UNSEEN, clear, lower_key, settle_first

# The cone is factored out of this share of the nodes, and of so many more. With a fixed number
# alone the error would fall only as the cell does.
_SHARE_IN_THE_CONE, _NODES_IN_THE_CONE = 0.06, 500
_MOST_EXPOSED = 0.25


@compiled
def march(job: Marching) -> None:
    corners = 1 << job.dim
    for run in range(job.runs):
        clear(job, job.nodes)
        for node in range(job.nodes):
            job.times[node], job.is_wanted[node], job.is_seed[node] = math.inf, 0, 0
        waiting = 0
        for k in range(job.firsts[run] * corners, job.firsts[run + 1] * corners):
            node = _near(job, beyond(job.targets, k // corners * job.dim), k % corners, 2)
            waiting += 1 - job.is_wanted[node]
            job.is_wanted[node] = 1
        size, settled, has_touched = _seed(job, run), 0, False
        while size > 0 and waiting > 0:
            node = job.items[0]
            job.times[node], size = job.keys[0], settle_first(job, size)
            waiting, settled = waiting - job.is_wanted[node], settled + 1
            has_touched = has_touched or job.is_open[node] > 0.0
            job.exposures[node] = _exposure(job, node) if has_touched else 0.0
            in_the_cone = settled < _SHARE_IN_THE_CONE * job.nodes + _NODES_IN_THE_CONE
            if in_the_cone:
                cone = beyond(job.cones, node * (job.dim + 1))
                _offset(job, run, node, cone)
                cone[job.dim] = math.sqrt(_inner(job, run, cone, cone))
            for k in range(job.starts[node], job.starts[node + 1]):
                other = job.dependents[k]
                place = job.places[other]
                if place != SETTLED and not job.is_seed[other]:
                    offer = _arrival(job, other, run if in_the_cone else -1)
                    if offer < (math.inf if place == UNSEEN else job.keys[place]):
                        size = lower_key(job, size, other, offer)
        for pair in range(job.firsts[run], job.firsts[run + 1]):
            job.lengths[pair] = _read(job, run, beyond(job.targets, pair * job.dim))


@compiled
def _near(job: Marching, point: Float64s, number: int, side: int) -> int:
    """One of the nodes in a block of this side round a point."""
    node = 0
    for axis in range(job.dim):
        index, size = math.floor(point[axis]) + 1 - side // 2 + number % side, job.shape[axis]
        index = index % size if job.is_periodic[axis] else min(max(index, 0), size - 1)
        node, number = node * size + index, number // side
    return node


@compiled
def _offset(job: Marching, run: int, node: int, step: Float64s) -> None:
    """From the source to a node."""
    for back in range(job.dim):
        axis = job.dim - 1 - back
        step[axis], node = node % job.shape[axis], node // job.shape[axis]
    _from_the_source(job, run, step)


@compiled
def _from_the_source(job: Marching, run: int, point: Float64s) -> None:
    for axis in range(job.dim):
        point[axis] -= job.sources[run * job.dim + axis]
        if job.is_periodic[axis]:
            point[axis] -= job.shape[axis] * math.floor(point[axis] / job.shape[axis] + 0.5)


@compiled
def _inner(job: Marching, run: int, first: Float64s, second: Float64s) -> float:
    """In the metric at the source."""
    total = 0.0
    for i in range(job.dim):
        for j in range(job.dim):
            total += job.source_metrics[(run * job.dim + i) * job.dim + j] * first[i] * second[j]
    return total


@compiled
def _seed(job: Marching, run: int) -> int:
    """Reach the nodes round the source by straight steps. Returns the heap's size."""
    size = 0
    for number in range(1 << 2 * job.dim):
        node, square = _near(job, beyond(job.sources, run * job.dim), number, 4), 0.0
        _offset(job, run, node, job.here)
        for i in range(job.dim):
            for j in range(job.dim):
                square += (
                    job.metrics[(node * job.dim + i) * job.dim + j] * job.here[i] * job.here[j]
                )
        length = 0.5 * (math.sqrt(square) + math.sqrt(_inner(job, run, job.here, job.here)))
        if job.places[node] == UNSEEN and length < math.inf:
            size, job.is_seed[node] = lower_key(job, size, node, length), 1
    return size


@compiled
def _arrival(job: Marching, node: int, run: int) -> float:
    """Solve Σ weight (time - upwind time)² = 1. With `run` from 0, its cone is factored out."""
    count = 0
    if run >= 0:
        _find_slope(job, run, node)
    for term in range(node * job.terms, (node + 1) * job.terms):
        slot, value = -1, math.inf
        for side in range(2):
            other = job.neighbours[4 * term + 2 * side]
            if other >= 0 and job.times[other] < value:
                slot, value = 4 * term + 2 * side, job.times[other]
        if slot < 0:
            continue
        factor, further = float(job.weights[term]), job.neighbours[slot + 1]
        is_second_order = further >= 0 and job.times[further] <= value
        if run >= 0:
            value -= _bend(job, job.neighbours[slot])
        if is_second_order:
            before = job.times[further] - (_bend(job, further) if run >= 0 else 0.0)
            value, factor = (4.0 * value - before) / 3.0, 2.25 * factor
        place = count
        while place > 0 and job.values[place - 1] > value:
            job.values[place], job.factors[place] = job.values[place - 1], job.factors[place - 1]
            place -= 1
        job.values[place], job.factors[place], count = value, factor, count + 1
    rise, total, linear, constant = math.inf, 0.0, 0.0, -1.0
    for k in range(count):
        gap, factor = job.values[k] - job.values[0], job.factors[k]
        if gap >= rise:
            break
        total, linear, constant = total + factor, linear + factor * gap, constant + factor * gap**2
        rise = (linear + math.sqrt(max(linear**2 - total * constant, 0.0))) / total
    return job.values[0] + rise


@compiled
def _exposure(job: Marching, node: int) -> float:
    """The mean of its upwind neighbours' exposures, by their parts in its time."""
    total, exposed = 1e-30, 0.0
    for slot in range(2 * node * job.terms, 2 * (node + 1) * job.terms):
        other = job.neighbours[2 * slot]
        if other >= 0 and job.times[other] < job.times[node]:
            part = job.weights[slot >> 1] * (job.times[node] - job.times[other])
            total, exposed = total + part, exposed + part * job.exposures[other]
    return max(exposed / total, float(job.is_open[node]))


@compiled
def _find_slope(job: Marching, run: int, node: int) -> None:
    _offset(job, run, node, job.here)
    scale = 1.0 / (math.sqrt(_inner(job, run, job.here, job.here)) + 1e-300)
    for i in range(job.dim):
        job.slope[i] = 0.0
        for j in range(job.dim):
            job.slope[i] += job.source_metrics[(run * job.dim + i) * job.dim + j] * job.here[j]
        job.slope[i] *= scale


@compiled
def _bend(job: Marching, other: int) -> float:
    """How far the cone at a settled node lies above its tangent plane at `here`."""
    cone = beyond(job.cones, other * (job.dim + 1))
    height = cone[job.dim]
    for axis in range(job.dim):
        height -= job.slope[axis] * cone[axis]
    return height


@compiled
def _read(job: Marching, run: int, target: Float64s) -> float:
    """Interpolate the time and the cone alike, and take their ratio.

    NaN if the window may have held the path back.
    """
    time = cone = 0.0
    for corner in range(1 << job.dim):
        node, weight = _near(job, target, corner, 2), 1.0
        for axis in range(job.dim):
            share = target[axis] - math.floor(target[axis])
            weight *= share if corner >> axis & 1 else 1.0 - share
        _offset(job, run, node, job.here)
        if weight > 0.0:
            is_held = job.times[node] < math.inf and job.exposures[node] > _MOST_EXPOSED
            time += math.nan if is_held else weight * job.times[node]
            cone += weight * math.sqrt(_inner(job, run, job.here, job.here))
    for axis in range(job.dim):
        job.here[axis] = target[axis]
    _from_the_source(job, run, job.here)
    return math.sqrt(_inner(job, run, job.here, job.here)) * time / cone

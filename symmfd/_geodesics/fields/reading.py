"""Read one lane's field between the nodes."""

import math

from symmfd._compile.lanes import by_lane
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geodesics.fields.signatures import Sweeping


@compiled
def read_around(job: Sweeping, lane: int, pair: int, front: float) -> bool:
    """Fill a pair's lengths. Returns whether the front has passed all their places."""
    target, found = beyond(job.targets, pair * job.dim), beyond(job.lengths, pair * job.readings)
    found[0] = total = _read(job, lane, target, front)
    for k in range(job.readings - 1):
        for axis in range(job.dim):
            job.moved[axis] = target[axis]
        axis, sign = k % job.dim, 1 - 2 * (k // job.dim & 1)
        move = sign * job.multiples[pair * job.moves + k // (2 * job.dim)] * job.strides[axis]
        job.moved[axis] = min(
            max(target[axis] + move, job.bounds[axis]), job.bounds[job.dim + axis]
        )
        found[1 + k] = _read(job, lane, job.moved, front)
        total = max(total, found[1 + k])
    return total != math.inf


@compiled
def _read(job: Sweeping, lane: int, target: Float64s, front: float) -> float:
    """Interpolate the time and the cone alike, and take their ratio. Infinite past the front."""
    time = cone = 0.0
    for corner in range(1 << job.dim):
        own, weight = by_lane(job.times)[near(job, target, corner, 2) * job.lanes + lane], 1.0
        for axis in range(job.dim):
            below, is_above = math.floor(target[axis]), corner >> axis & 1
            weight *= target[axis] - below if is_above else 1.0 - (target[axis] - below)
            job.here[axis] = below + is_above
        if weight > 0.0:
            time += weight * own if own <= front else math.inf
            cone += weight * _cone(job, lane, job.here)
    return _cone(job, lane, target) * time / cone


@compiled
def near(job: Sweeping, point: Float64s, number: int, side: int) -> int:
    """One of the nodes in a block of this side round a point."""
    node = 0
    for axis in range(job.dim):
        index, size = math.floor(point[axis]) + 1 - side // 2 + number % side, job.shape[axis]
        index = index % size if job.is_periodic[axis] else min(max(index, 0), size - 1)
        node, number = node * size + index, number // side
    return node


@compiled
def _cone(job: Sweeping, lane: int, point: Float64s) -> float:
    """The distance from the source, in the metric there. It overwrites `here`."""
    square, metric = 0.0, by_lane(job.source_metrics)
    for axis in range(job.dim):
        step = point[axis] - by_lane(job.sources)[axis * job.lanes + lane]
        if job.is_periodic[axis]:
            step -= job.shape[axis] * math.floor(step / job.shape[axis] + 0.5)
        job.here[axis] = step
    for i in range(job.dim):
        for j in range(job.dim):
            square += metric[(i * job.dim + j) * job.lanes + lane] * job.here[i] * job.here[j]
    return math.sqrt(square)

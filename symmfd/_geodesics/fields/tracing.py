"""Follow one lane's field downhill from a target to its source, and measure that path on the table.

A geodesic's length is stationary, so the path errs by about the square of the field's error.
"""

import math

from symmfd._compile.lanes import by_lane
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geodesics.fields.signatures import Sweeping
from symmfd._geodesics.fields.stencils import adjugate
from symmfd._geodesics.fields.upwind import SEEDS

# A path that takes so many steps for each node along the table's sides is going round in circles.
_MOST_STEPS = 4
# The straight step among the source's seeds is measured in so many pieces.
_PIECES = 4
# The cone is factored out within so many cells of the source. At its tip, the ratio is 1.
_NEAR, _TINY = 8, 1e-4
# Weights of the nodes round a point: in the parabolas through them, and in their B-spline.
# Any other number is an axis, and stands for the spline's slope along it.
_PARABOLAS, _SPLINE = -1, -2
# In place of a node's number: the point that they lie round.
_MIDDLE = -1


@compiled
def trace(job: Sweeping, pair: int, front: float) -> bool:
    """Fill the pair's time and length. Returns whether the front has passed all of its path."""
    lane, here, step, sides, length = job.owners[pair], job.here, job.step, 0, 0.0
    for axis in range(job.dim):
        here[axis], step[axis] = job.targets[pair * job.dim + axis], 0.0
        sides += job.shape[axis]
    job.arrivals[pair], job.lengths[pair] = _time(job, lane), math.nan
    square = math.inf
    for turn in range(_MOST_STEPS * sides):
        # Beside a jump in the metric, the bottom of the smoothed field lies off the source.
        before, square = square, _to_the_source(job, lane, job.rest)
        has_arrived = square < SEEDS**2 or before < square < (2 * SEEDS) ** 2
        if has_arrived:
            for axis in range(job.dim):
                step[axis] = job.rest[axis] / _PIECES
        elif not _turn_downhill(job, lane, front):
            return False
        # The first turn only tells where the middle of the first step will be.
        for _ in range(_PIECES if has_arrived else min(turn, 1)):
            length += _advance(job)
        if has_arrived:
            job.lengths[pair] = length
            break
    return True


@compiled
def _to_the_source(job: Sweeping, lane: int, step: Float64s) -> float:
    """Fill the step from `here`. Returns the square of its length in cells."""
    square = 0.0
    for axis in range(job.dim):
        step[axis] = by_lane(job.sources)[axis * job.lanes + lane] - job.here[axis]
        if job.is_periodic[axis]:
            step[axis] -= job.shape[axis] * math.floor(step[axis] / job.shape[axis] + 0.5)
        square += step[axis] ** 2
    return square


@compiled
def _time(job: Sweeping, lane: int) -> float:
    _locate_the_middle(job)
    time = 0.0
    for corner in range(job.corners):
        own = by_lane(job.times)[_node(job, corner) * job.lanes + lane]
        time += _weight(job, corner, _PARABOLAS) * own
    return time


@compiled
def _turn_downhill(job: Sweeping, lane: int, front: float) -> bool:
    """Aim `step` one cell down the gradient at its middle. Returns whether the front has passed."""
    _locate_the_middle(job)
    dim, matrix = job.dim, job.matrix
    is_near = _to_the_source(job, lane, job.rest) < _NEAR**2
    latest = _slope(job, lane, True) if is_near else _slope(job, lane, False)
    for k in range(9):
        matrix[9 + k] = float(k == 8 and dim == 2)
    for corner in range(job.corners):
        metric = beyond(job.metrics, _node(job, corner) * dim**2)
        weight = _weight(job, corner, _SPLINE)
        for i in range(dim):
            for j in range(dim):
                matrix[9 + 3 * i + j] += weight * metric[dim * min(i, j) + max(i, j)]
    adjugate(beyond(matrix, 9), matrix)
    square = 0.0
    for i in range(dim):
        job.step[i] = 0.0
        for j in range(dim):
            job.step[i] -= matrix[3 * i + j] * job.slope[j]
        square += job.step[i] ** 2
    for axis in range(dim):
        step = job.step[axis] / math.sqrt(square) if 0.0 < square < math.inf else 0.0
        here = job.here[axis]
        is_free = job.is_periodic[axis] or 0.0 <= here + step <= job.shape[axis] - 1
        job.step[axis] = step if is_free else (job.shape[axis] - 1) * (step > 0.0) - here
    return latest <= front


@compiled
def _slope(job: Sweeping, lane: int, is_factored: bool) -> float:
    """Fill `slope`, and return the latest time that it rests on.

    A spline would round off the cone round the source, so near it the field is divided by that.
    """
    latest = mean = 0.0
    for axis in range(job.dim):
        job.slope[axis] = 0.0
    for corner in range(job.corners):
        time = by_lane(job.times)[_node(job, corner) * job.lanes + lane]
        latest = max(latest, time)
        if is_factored:
            time = (time + _TINY) / (_cone(job, lane, corner) + _TINY)
            mean += _weight(job, corner, _SPLINE) * time
        for axis in range(job.dim):
            job.slope[axis] += _weight(job, corner, axis) * time
    if is_factored:
        height = _cone(job, lane, _MIDDLE)
        for axis in range(job.dim):
            job.slope[axis] = height * job.slope[axis] + mean * job.covector[axis] / height
    return latest


@compiled
def _cone(job: Sweeping, lane: int, corner: int) -> float:
    """The distance from the source in the metric there. It leaves its `covector`."""
    metric, square, digits = by_lane(job.source_metrics), 0.0, corner
    for axis in range(job.dim):
        shift = 0.0 if corner == _MIDDLE else digits % 3 - 1 - job.shares[axis]
        job.offset[axis], digits = 0.5 * job.step[axis] - job.rest[axis] + shift, digits // 3
    for i in range(job.dim):
        job.covector[i] = 0.0
        for j in range(job.dim):
            job.covector[i] += metric[(i * job.dim + j) * job.lanes + lane] * job.offset[j]
        square += job.covector[i] * job.offset[i]
    return math.sqrt(square)


@compiled
def _advance(job: Sweeping) -> float:
    """Take `step`, and return its length. A parabola must not dip below the nodes beside a jump."""
    _locate_the_middle(job)
    square, least = 0.0, math.inf
    for corner in range(job.corners):
        metric, own = beyond(job.metrics, _node(job, corner) * job.dim**2), 0.0
        for i in range(job.dim):
            for j in range(i + 1):
                own += metric[job.dim * j + i] * ((1 + (i != j)) * job.step[i] * job.step[j])
        square, least = square + _weight(job, corner, _PARABOLAS) * own, min(least, own)
    for axis in range(job.dim):
        job.here[axis] += job.step[axis]
    return math.sqrt(max(square, least))


@compiled
def _locate_the_middle(job: Sweeping) -> None:
    """Fill `indices` and `shares`, for the middle of `step` from `here`."""
    for axis in range(job.dim):
        place, size = job.here[axis] + 0.5 * job.step[axis], job.shape[axis]
        nearest = math.floor(place + 0.5)
        if job.is_periodic[axis]:
            for k in range(3):
                job.indices[3 * axis + k] = (nearest + k - 1) % size
        else:
            nearest = min(max(nearest, 1), size - 2)
            for k in range(3):
                job.indices[3 * axis + k] = nearest + k - 1
        job.shares[axis] = place - nearest


@compiled
def _node(job: Sweeping, corner: int) -> int:
    node = 0
    for axis in range(job.dim):
        node, corner = node * job.shape[axis] + job.indices[3 * axis + corner % 3], corner // 3
    return node


@compiled
def _weight(job: Sweeping, corner: int, kind: int) -> float:
    weight = 1.0
    for axis in range(job.dim):
        side, u = corner % 3 - 1, job.shares[axis]
        if kind == axis:
            weight *= u + 0.5 * side if side else -2.0 * u
        elif kind == _PARABOLAS:
            weight *= 0.5 * u * (u + side) if side else 1.0 - u**2
        else:
            weight *= 0.5 * (u + 0.5 * side) ** 2 if side else 0.75 - u**2
        corner //= 3
    return weight

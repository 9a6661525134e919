"""The time at a node from its neighbours' times, by upwind differences of second order.

Near a source the field is a cone, which no difference resolves. There the scheme is factored, as
Luo and Qian's is ("Fast sweeping methods for factored anisotropic eikonal equations", 2012).
"""

from symmfd._compile.lanes import Lanes, any_of, choose, greater, lesser, root
from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.fields.signatures import Sweeping

#: The time of a node that has not been reached. Its square is within single precision.
UNREACHED = 1e15
#: The nodes within so many cells of a source are reached by a straight step.
SEEDS = 2
# A cone that is so many times steeper than the field is no longer factored out.
_STEEPEST = 3.0


@compiled
def arrival(job: Sweeping, node: int) -> tuple[Lanes, Lanes]:
    """The time and its last step, at the node that `offsets` lead to."""
    zero = square = 0.0 * job.offsets[0]
    for i in range(job.dim):
        covector = zero
        for j in range(job.dim):
            covector += job.source_metrics[i * job.dim + j] * job.offsets[j]
        job.covectors[i], square = covector, square + covector * job.offsets[i]
    if not any_of(square < job.factored[0]):
        _upwind_times(job, node, square, False)
        return _solved(job)
    # If a time could be below all its neighbours', two nodes could lower each other for ever.
    earliest = _upwind_times(job, node, square, True)
    time, step = _solved(job)
    return _seeded(job, node, square, greater(time, earliest)), step


@compiled
def _upwind_times(job: Sweeping, node: int, square: Lanes, is_near: bool) -> Lanes:
    """Fill `values` and `factors`. Returns the earliest time at a neighbour."""
    earliest = UNREACHED + 0.0 * square
    for k in range(job.terms):
        term = node * job.terms + k
        around = beyond(job.neighbours, 4 * term)
        ahead, back = job.times[around[0]], job.times[around[2]]
        value = lesser(ahead, back)
        further = choose(ahead < back, job.times[around[1]], job.times[around[3]])
        is_second_order, earliest = further <= value, lesser(value, earliest)
        if is_near:
            once, twice = _bends(job, term, square, choose(ahead < back, 1.0, -1.0))
            value, further = value - once, further - twice
        job.values[k] = choose(is_second_order, value + (value - further) * (1 / 3), value)
        job.factors[k] = choose(is_second_order, 2.25, 1.0) * job.weights[term]
    return earliest


@compiled
def _solved(job: Sweeping) -> tuple[Lanes, Lanes]:
    """Solve Σ factor max(time - value, 0)² = 1. A term counts if at its value the sum is less."""
    least = job.values[0]
    for k in range(1, job.terms):
        least = lesser(job.values[k], least)
    total = linear = constant = 0.0 * least
    for k in range(job.terms):
        value, so_far = job.values[k], 0.0 * least
        for other in range(job.terms):
            if other != k:
                so_far += job.factors[other] * greater(value - job.values[other], 0.0) ** 2
        factor, gap = choose(so_far < 1.0, job.factors[k], 0.0), value - least
        total, linear, constant = total + factor, linear + factor * gap, constant + factor * gap**2
    step = (linear + root(greater(linear**2 - total * (constant - 1.0), 0.0))) / total
    return lesser(least + step, UNREACHED), lesser(step, UNREACHED)


@compiled
def _bends(job: Sweeping, term: int, square: Lanes, sign: Lanes) -> tuple[Lanes, Lanes]:
    """How far the cone lies above its tangent plane, one and two steps away."""
    step, along, own = beyond(job.steps, term * job.dim), 0.0 * square, 0.0 * square
    for i in range(job.dim):
        along += job.covectors[i] * step[i]
        for j in range(job.dim):
            own += job.source_metrics[i * job.dim + j] * step[i] * step[j]
    along, height = sign * along, root(square)
    slope = along * (1.0 / height)
    once = root(abs(square + 2.0 * along + own)) - height - slope
    twice = root(abs(square + 4.0 * (along + own))) - height - 2.0 * slope
    counts = (square < job.factored[0]) & (own * job.weights[term] < _STEEPEST**2)
    return choose(counts, once, 0.0), choose(counts, twice, 0.0)


@compiled
def _seeded(job: Sweeping, node: int, square: Lanes, time: Lanes) -> Lanes:
    """Next to a source, the time of a straight step by the trapezoidal rule."""
    cells = there = 0.0 * square
    for axis in range(job.dim):
        cells = greater(abs(job.offsets[axis]), cells)
    if not any_of(cells < SEEDS):
        return time
    metric = beyond(job.metrics, node * job.dim * job.dim)
    for i in range(job.dim):
        for j in range(job.dim):
            there += metric[i * job.dim + j] * job.offsets[i] * job.offsets[j]
    straight = 0.5 * (root(there) + root(square))
    return choose((cells < SEEDS) & (straight < UNREACHED), straight, time)

"""A logarithmic barrier on the closest approach of each stretch of a path to the boundary.

A barrier at fixed nodes lets a path slip out between them, or right through a thin obstacle. So
each element is cut into `STRETCHES`, and the least margin on each is found by bracketing. By the
envelope theorem the barrier's gradient is that at the closest point, as if that stood still.
"""

import math

from symmfd._compile.lanes import Lanes, any_of, choose, lesser, run_kernel, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._geodesics.spectral.loops.banded import row_of
from symmfd._geodesics.spectral.loops.group import Group
from symmfd._geodesics.spectral.loops.signatures import STRETCHES, Newton

# A sample: its place s, the margin's rate in s, then the outputs of the kernel `clearance`.
_PLACE, _RATE, _MARGIN, _LOG, _GRADIENT = range(5)
_MOST_BRACKETS = 40
_TIGHT = 1e-5
# A path may begin, end or be pinned on a boundary. This share of the element there is left out.
_AT_AN_END = 1e-3


@compiled
def barrier_of(job: Newton, group: Group, path: Registers) -> Lanes:
    """Keeps each stretch's closest sample. NaN in the lanes whose path is outside."""
    dim, terms, size, total = group.dim, group.degree + 1, job.sample_size, spread(0.0)
    low, high, following = job.brackets, beyond(job.brackets, size), beyond(job.brackets, 3 * size)
    for element in range(group.elements):
        for k in range(terms):
            for i in range(dim):
                power = group.origin[i] if k == 0 else spread(0.0)
                for m in range(terms):
                    power += (
                        job.monomials[k * terms + m] * path[element * group.stride + m * dim + i]
                    )
                job.powers[k * dim + i] = power
        side, first = group.barriers[element], spread(_AT_AN_END if element == 0 else 0.0)
        first = choose(job.at_joints[element * (dim + 1) + dim] >= 0.0, _AT_AN_END, first)
        ends = group.free[0] <= (element + 1) * group.stride
        if element + 1 < group.elements:
            ends = ends | (job.at_joints[(element + 1) * (dim + 1) + dim] >= 0.0)
        last, part = choose(ends, 1.0 - _AT_AN_END, 1.0), spread(0.0)
        _sample(job, first, side, following)
        for k in range(STRETCHES):
            _copy(size, following, low, spread(1.0) > 0.0)
            _sample(job, lesser(last, (k + 1) / STRETCHES), side, following)
            _copy(size, following, high, spread(1.0) > 0.0)
            closest = beyond(job.closest, (element * STRETCHES + k) * size)
            _narrow(job, side, group.rates[element] > 0.0, closest)
            part += choose(closest[_MARGIN] > 0.0, closest[_LOG], math.nan)
        total -= choose(group.rates[element] > 0.0, _weight(group, element) * part, 0.0)
    return total


@compiled
def add_barrier(job: Newton, group: Group, element: int, to_hessian: bool) -> None:
    """To the gradient, or else to the Hessian. The margin's own curvature is left out."""
    dim, terms, base = group.dim, group.degree + 1, element * group.stride
    weight, real, pull = _weight(group, element), group.rates[element] > 0.0, job.element_gradient
    for k in range(STRETCHES):
        closest = beyond(job.closest, (element * STRETCHES + k) * job.sample_size)
        for m in range(terms):
            value = spread(0.0)
            for power in range(terms - 1, -1, -1):
                value = value * closest[_PLACE] + job.monomials[power * terms + m]
            value /= closest[_MARGIN]
            for i in range(dim):
                own = value * closest[_GRADIENT + i]
                pull[m * dim + i] = choose(real & (abs(own) < math.inf), own, 0.0)
        for row in range(group.band):
            if to_hessian:
                entries, scaled = row_of(group.matrix, group.band, base + row), weight * pull[row]
                for column in range(row + 1):
                    entries[base + column] += scaled * pull[column]
            else:
                group.step[base + row] -= weight * pull[row]


@compiled
def _weight(group: Group, element: int) -> Lanes:
    weight = group.rates[element] * abs(group.barriers[element]) / STRETCHES
    return choose(group.rates[element] > 0.0, weight, 0.0)


@compiled
def _narrow(job: Newton, side: Lanes, real: Lanes, closest: Registers) -> None:
    """Close the bracket on a dip: by the secant on the rates, exact for a parabola, and in turn by
    the meeting of the two tangents, exact for a corner.
    """
    size = job.sample_size
    low, high, new = job.brackets, beyond(job.brackets, size), beyond(job.brackets, 2 * size)
    dips = going = real & (low[_RATE] < 0.0) & (high[_RATE] > 0.0)
    for attempt in range(_MOST_BRACKETS):
        width, turn = high[_PLACE] - low[_PLACE], high[_RATE] - low[_RATE]
        meeting = (low[_MARGIN] - high[_MARGIN] + high[_RATE] * width) / turn
        least = lesser(low[_MARGIN], high[_MARGIN])
        floor = low[_MARGIN] + low[_RATE] * meeting
        going = going & (least > 0.0) & (abs(least - floor) > _TIGHT * least)
        if not any_of(going):
            break
        step = meeting if attempt & 1 else -low[_RATE] * width / turn
        step = choose((step > 0.0) & (step < width), step, 0.5 * width)
        _sample(job, low[_PLACE] + step, side, new)
        _copy(size, new, low, going & ~(new[_RATE] > 0.0))
        _copy(size, new, high, going & (new[_RATE] > 0.0))
    _copy(size, low, closest, spread(1.0) > 0.0)
    _copy(size, high, closest, ~(high[_MARGIN] >= low[_MARGIN]))
    # The blend of the two gradients that has no part along the path.
    share = high[_RATE] / (high[_RATE] - low[_RATE])
    for k in range(size):
        if k == _PLACE or k >= _GRADIENT:
            closest[k] = choose(dips, high[k] + share * (low[k] - high[k]), closest[k])


@compiled
def _sample(job: Newton, s: Lanes, side: Lanes, sample: Registers) -> None:
    dim, point = job.dim, job.at_sample
    for i in range(dim):
        x = rate = spread(0.0)
        for k in range(job.degree, -1, -1):
            rate, x = rate * s + x, x * s + job.powers[k * dim + i]
        point[i], point[dim + 1 + i] = x, rate
    point[dim], rate = side, spread(0.0)
    run_kernel(job.clearance_kernel, 1, point, job.clearance_parameters, beyond(sample, _MARGIN))
    for i in range(dim):
        rate += sample[_GRADIENT + i] * point[dim + 1 + i]
    sample[_PLACE], sample[_RATE] = s, rate


@compiled
def _copy(size: int, source: Registers, target: Registers, lanes: Lanes) -> None:
    for k in range(size):
        target[k] = choose(lanes, source[k], target[k])

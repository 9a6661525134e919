"""Whether a step of the flow leaves the domain."""

from symmfd._compile.lanes import Lanes, choose, greater, root, run_kernel, spread
from symmfd._compile.marks import compiled
from symmfd._geodesics.ivp.loops.signatures import Flow

#: The verdicts on a step, from best to worst.
INSIDE, MAY_DIP, OUTSIDE = 0.0, 1.0, 2.0
# A geodesic that runs along a boundary strays over it by this share of its position and its speed.
_STRAYING = 1e-12


@compiled
def verdict(job: Flow, step: Lanes) -> Lanes:
    dim, state, trial, worst = job.dim, job.state, job.trial, spread(INSIDE)
    for i in range(dim):
        first, last = job.origin[i] + state[i], job.origin[i] + trial[i]
        steepest = greater(abs(state[dim + i]), abs(trial[dim + i]))
        allowed = _STRAYING * (abs(first) + job.sizes[0] / root(job.diagonal[i]))
        for sign, bound in (1.0, job.lower[i]), (-1.0, job.upper[i]):
            own = _judged(sign * (first - bound), sign * (last - bound), steepest * step, allowed)
            worst = greater(own, worst)
        job.inputs[i], job.inputs[dim + i] = first, state[dim + i]
        job.inputs[2 * dim + i], job.inputs[3 * dim + i] = last, trial[dim + i]
    count, values = job.constraints, job.margin_values
    if count:
        run_kernel(job.margins_kernel, 2, job.inputs, job.margins_parameters, values)
    for k in range(1, count + 1):
        later = k + 2 * count + 1
        steepest = greater(abs(values[k + count]), greater(abs(values[later + count]), 0.0))
        allowed = _STRAYING * (steepest + 1e-3)
        worst = greater(_judged(values[k], values[later], steepest * step, allowed), worst)
    return worst


@compiled
def _judged(first: Lanes, last: Lanes, fall: Lanes, allowed: Lanes) -> Lanes:
    """The verdict on a step, from a margin at both ends and the most that it could fall between."""
    dips = first + last + 2.0 * allowed < 0.9 * fall
    return choose(last >= -allowed, choose(dips, MAY_DIP, INSIDE), OUTSIDE)

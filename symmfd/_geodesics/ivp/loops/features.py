"""Whether a step of the flow could pass over a narrow feature, by the kernel `enclosure`."""

from symmfd._compile.lanes import Lanes, choose, greater, run_kernel, spread
from symmfd._compile.marks import compiled
from symmfd._geodesics.ivp.loops.signatures import Flow

# How many of its own widths a nonlinear function may sweep in one step.
_SWEEP = 5.0
# No step is cut below `_SHORTEST`. Where cutting may never help, as at a singular point or along a
# crease, the limit is `_SHORTEST_UNBOUNDED`.
_SHORTEST, _SHORTEST_UNBOUNDED = 1e-9, 1e-4


@compiled
def may_hide(job: Flow, step: Lanes, allowed: Lanes) -> Lanes:
    dim, box, found = job.dim, job.box, job.enclosed
    for i in range(dim):
        chord = job.trial[i] - job.state[i]
        first, last = step * job.state[dim + i] - chord, step * job.trial[dim + i] - chord
        bend = greater(abs(first), abs(last))
        box[i] = job.origin[i] + job.state[i] + 0.5 * chord
        box[dim + i] = 0.5 * (abs(chord) + bend)
        box[2 * dim + i] = box[4 * dim + i] = chord
        box[3 * dim + i] = box[5 * dim + i] = bend
    box[6 * dim], box[6 * dim + 1], box[6 * dim + 2] = spread(_SWEEP), spread(0.0), spread(0.0)
    run_kernel(job.enclosure_kernel, 1, box, job.enclosure_parameters, found)
    hidden, creases, monotone = found[1], found[2], found[3]
    # One crease, crossed once, shows in the speeds at the step's ends.
    may_hide = ~(hidden <= allowed * step * job.sizes[0] * job.sizes[0]) | (creases > 1.0)
    is_bounded = (hidden < 1e300) & (monotone >= creases)
    return (may_hide | ~is_bounded) & (step > choose(is_bounded, _SHORTEST, _SHORTEST_UNBOUNDED))

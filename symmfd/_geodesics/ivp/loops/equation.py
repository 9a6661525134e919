"""The equations of a geodesic and of parallel transport, in every lane at once."""

from symmfd._compile.lanes import Lanes, choose, lesser, root, run_kernel, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._geodesics.ivp.loops.signatures import Flow


@compiled
def differentiate(job: Flow, rates: Registers) -> Lanes:
    """The rates of the trial state. Returns the metric's least pivot, relative to its diagonal."""
    dim, state, inputs = job.dim, job.trial, job.inputs
    for i in range(dim):
        inputs[i] = job.origin[i] + state[i]
    if job.beside > 0:
        on_axis = inputs[0] * inputs[0] + inputs[1] * inputs[1] < job.beside * job.beside
        inputs[0] = choose(on_axis, job.beside, inputs[0])
        inputs[1] = choose(on_axis, 0.0, inputs[1])
    for block in range(dim + 3):
        for i in range(dim):
            inputs[2 * dim * block + i] = inputs[i]
            inputs[2 * dim * block + dim + i] = spread(1.0 if i == block else 0.0)
    run_kernel(job.momentum_kernel, dim, inputs, job.momentum_parameters, job.metric)
    _measure(job)
    _push(job, rates)
    return _raise_indices(job, rates)


@compiled
def _measure(job: Flow) -> None:
    dim = job.dim
    for part in range(1, job.parts):
        vector, square = beyond(job.trial, part * dim), spread(0.0)
        for i in range(dim):
            momentum = spread(0.0)
            for j in range(dim):
                momentum += job.metric[i * dim + j] * vector[j]
            square += momentum * vector[i]
        job.squares[part] = abs(square)


@compiled
def _push(job: Flow, rates: Registers) -> None:
    """The velocity, -g Gamma(v, v) and -g Gamma(v, w).

    The last comes from polarising the force, with w scaled to v so that no digits cancel.
    """
    dim, blocks, carries = job.dim, beyond(job.inputs, 2 * job.dim * job.dim), job.parts > 2
    scale = spread(1.0)
    if carries:
        ratio = job.squares[1] / job.squares[2]
        scale = choose((ratio > 0.0) & (ratio < 1e300), root(ratio), 1.0)
    for i in range(dim):
        velocity = job.trial[dim + i]
        rates[i] = blocks[dim + i] = velocity
        if carries:
            blocks[3 * dim + i] = velocity + scale * job.trial[2 * dim + i]
            blocks[5 * dim + i] = velocity - scale * job.trial[2 * dim + i]
    run_kernel(job.force_kernel, 3 if carries else 1, blocks, job.force_parameters, job.forces)
    for i in range(dim):
        rates[dim + i] = job.forces[i]
        if carries:
            rates[2 * dim + i] = (job.forces[dim + i] - job.forces[2 * dim + i]) / (4.0 * scale)


@compiled
def _raise_indices(job: Flow, rates: Registers) -> Lanes:
    """Gaussian elimination. The diagonal is raised a little, so that a null axis feels no force."""
    dim, metric, least = job.dim, job.metric, spread(1.0)
    for i in range(dim):
        job.diagonal[i] = metric[i * dim + i] * (1 + 1e-15) + 1e-290
        metric[i * dim + i] = job.diagonal[i]
    for k in range(dim):
        least = lesser(abs(metric[k * dim + k] / job.diagonal[k]), least)
        job.inverse[k] = 1.0 / metric[k * dim + k]
        for i in range(k + 1, dim):
            share = metric[k * dim + i] * job.inverse[k]
            for j in range(i, dim):
                metric[i * dim + j] -= share * metric[k * dim + j]
            for part in range(1, job.parts):
                rates[part * dim + i] -= share * rates[part * dim + k]
    for part in range(1, job.parts):
        vector = beyond(rates, part * dim)
        for k in range(dim - 1, -1, -1):
            total = vector[k]
            for j in range(k + 1, dim):
                total -= metric[k * dim + j] * vector[j]
            vector[k] = total * job.inverse[k]
    return least

"""Truncated Newton steps: conjugate gradients on products with the Hessian, which is never formed.

The kernel is `hessian_product`. Its record holds the product after the gradient, in the same form.
As in `newton`, a lane that has finished is frozen.
"""

from symmfd._compile.lanes import Lanes, any_of, by_lane, choose, lesser, root, run_kernel, spread
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.routines import ABANDON
from symmfd._compile.signature import Registers
from symmfd._geodesics.refinement.loops.energy import at_node, differentiate, evaluate
from symmfd._geodesics.refinement.loops.group import Group, Rule, loaded, store, unpack_rule
from symmfd._geodesics.refinement.loops.newton import descend
from symmfd._geodesics.refinement.loops.signatures import Newton

# The most that an inner solve leaves of its residual's square.
_FORCING = 0.03
# A path that takes more products than this in one step is better served by a factorisation.
_MOST_PRODUCTS = 60


@compiled
def truncated_newton(job: Newton) -> None:
    rule = unpack_rule(job.rule, job.degree, job.nodes)
    for first in range(0, job.listed, LANES):
        if job.stop[0] == ABANDON:
            break
        group = loaded(job, first)
        _load_compliances(job, group, first)
        _minimise(job, group, rule)
        for lane in range(min(LANES, job.listed - first)):
            path = job.order[first + lane]
            start, own = job.starts[path], job.starts[path + 1] - job.starts[path]
            store(group, group.path, lane, own, beyond(job.solved, start * job.band))


@compiled
def _load_compliances(job: Newton, group: Group, first: int) -> None:
    for lane in range(LANES):
        path = job.order[min(first + lane, job.listed - 1)]
        for element in range(group.elements):
            own = job.starts[path] + element
            for i in range(job.dim):
                value = 0.0
                if own < job.starts[path + 1]:
                    value = 0.5 * job.spans[own] / job.diagonals[own * job.dim + i]
                by_lane(job.compliances)[(element * job.dim + i) * LANES + lane] = value


@compiled
def _minimise(job: Newton, group: Group, rule: Rule) -> None:
    energy = evaluate(group, rule, group.path)
    active = abs(energy) < 1e300
    for _ in range(job.most_steps):
        if job.stop[0] or not any_of(active):
            break
        gain, unsolved = _conjugate_gradients(job, group, rule, energy, active)
        lowered, _, fraction = descend(
            job, group, rule, energy, gain, choose(active & (gain > 0.0), 1.0, 0.0)
        )
        energy = choose(fraction > 0.0, lowered, energy)
        active = (fraction > 0.0) & ~unsolved & (gain > job.own_tolerances[0] * energy)


@compiled
def _conjugate_gradients(
    job: Newton, group: Group, rule: Rule, energy: Lanes, active: Lanes
) -> tuple[Lanes, Lanes]:
    """Fill `group.step`. Returns its product with the gradient, and the lanes that ran out.

    A lane stops at a direction of negative curvature, and takes it only if it is the first.
    """
    rows, step, residual = group.rows, group.step, job.krylov
    direction, other = beyond(residual, rows), beyond(residual, 2 * rows)
    differentiate(group, rule, residual)
    square = _precondition(job, group, residual, direction)
    enough = square * lesser(spread(_FORCING), root(square / energy))
    gain, going = spread(0.0), active & (square > 0.0)
    for row in range(rows):
        step[row] = spread(0.0)
    for number in range(_MOST_PRODUCTS):
        if not any_of(going):
            break
        curvature = _multiply(group, rule, direction, other)
        size = choose(curvature > 0.0, square / curvature, 0.0 if number else 1.0)
        for row in range(rows):
            step[row] = choose(going, step[row] + size * direction[row], step[row])
            residual[row] -= size * other[row]
        gain = choose(going, gain + size * square, gain)
        before, square = square, _precondition(job, group, residual, other)
        going = going & (curvature > 0.0) & (square > enough)
        ratio = square / before
        for row in range(rows):
            direction[row] = choose(going, other[row] + ratio * direction[row], 0.0)
    return gain, going


@compiled
def _multiply(group: Group, rule: Rule, vector: Registers, product: Registers) -> Lanes:
    """The Hessian times a vector, at the path last evaluated. Returns their inner product."""
    dim, nodes = group.dim, rule.nodes
    for element in range(group.elements):
        own = beyond(vector, element * group.stride)
        for node in range(nodes):
            rates = beyond(group.states, (element * nodes + node) * group.state_size + 2 * dim)
            for i in range(dim):
                rates[i], rates[dim + i] = at_node(group, rule, own, node, i)
    run_kernel(group.kernel, group.elements * nodes, group.states, group.parameters, group.records)
    differentiate(group, rule, product, 2 * dim)
    total = spread(0.0)
    for row in range(group.rows):
        total += vector[row] * product[row]
    return total


@compiled
def _precondition(job: Newton, group: Group, force: Registers, move: Registers) -> Lanes:
    """Solve exactly for a metric that is diagonal, and constant on each element.

    Then an inner coefficient moves alone, and each coordinate of the vertices is a chain of springs
    with fixed ends. Returns the inner product of the two vectors.
    """
    dim, stride, work = group.dim, group.stride, spread(0.0)
    for i in range(dim):
        load = moment = whole = spread(0.0)
        for element in range(group.elements):
            compliance, row = job.compliances[element * dim + i], element * stride + i
            if element > 0:
                load += force[row]
            moment, whole = moment + load * compliance, whole + compliance
            for k in range(1, group.degree):
                move[row + k * dim] = compliance * force[row + k * dim]
        tension, move[i] = moment / whole, spread(0.0)
        for element in range(group.elements):
            row = element * stride + i
            moved = move[row] + tension * job.compliances[element * dim + i]
            move[row + stride] = choose(group.free[0] > row + stride, moved, 0.0)
            tension -= force[row + stride]
    for row in range(group.rows):
        work += force[row] * move[row]
    return work

"""The energy of a path and its gradient, by quadrature over its elements.

An element with span h contributes (1/h) * integral of q(x, dx/ds) over s in [0, 1]. At each node
the kernel gives a record, as `_emit.layout` describes it.
"""

import math

from symmfd._compile.lanes import Lanes, choose, run_kernel, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._emit import layout
from symmfd._emit.layout import DENSITY, GRADIENT
from symmfd._geodesics.refinement.loops.group import Group, Rule, reference_of

second = compiled(layout.second)


@compiled
def at_node(group: Group, rule: Rule, own: Registers, node: int, i: int) -> tuple[Lanes, Lanes]:
    """Coordinate i of an element with the coefficients `own`, and its slope."""
    v = own[group.stride + i] - own[i]
    x = own[i] + rule.values[group.degree * rule.nodes + node] * v
    for k in range(1, group.degree):
        x += rule.values[k * rule.nodes + node] * own[k * group.dim + i]
        v += rule.slopes[k * rule.nodes + node] * own[k * group.dim + i]
    return x, v


@compiled
def evaluate(group: Group, rule: Rule, path: Registers) -> Lanes:
    """Run the kernel at every node. The energy is NaN where q is negative or has no value."""
    dim, nodes = group.dim, rule.nodes
    for element in range(group.elements):
        own, real = beyond(path, element * group.stride), group.rates[element] > 0.0
        for node in range(nodes):
            state = beyond(group.states, (element * nodes + node) * group.state_size)
            for i in range(dim):
                x, v = at_node(group, rule, own, node, i)
                # Padding borrows the first node's place, where the kernel is known to be finite.
                state[i], state[dim + i] = choose(real, group.origin[i] + x, group.states[i]), v
            for i in range(dim * (group.state_size == 3 * dim)):
                state[2 * dim + i] = reference_of(group, element)[i]
    run_kernel(group.kernel, group.elements * nodes, group.states, group.parameters, group.records)
    energy = spread(0.0)
    for element in range(group.elements):
        total = spread(0.0)
        for node in range(nodes):
            record = beyond(group.records, (element * nodes + node) * group.size)
            total += rule.weights[node] * choose(record[DENSITY] >= 0.0, record[DENSITY], math.nan)
        energy += group.rates[element] * total
    return energy


@compiled
def differentiate(group: Group, rule: Rule, gradient: Registers, shift: int = 0) -> None:
    """The gradient of the energy in every coefficient, the two ends included.

    Each inner basis function is even or odd about s = 1/2, so half of the nodes serve. With a
    `shift`, what stands that far past the gradient in each record is summed in its place.
    """
    dim, degree, nodes, size = group.dim, group.degree, rule.nodes, group.size
    half = (nodes + 1) >> 1
    for i in range(dim):
        shared = spread(0.0)
        for element in range(group.elements):
            own = beyond(group.records, element * nodes * size + GRADIENT + shift + i)
            whole = at_end = spread(0.0)
            for node in range(half):
                near, far = beyond(own, node * size), beyond(own, (nodes - 1 - node) * size)
                weight = rule.weights[node] * (0.5 if 2 * node + 1 == nodes else 1.0)
                pull, tilt = weight * (near[0] + far[0]), weight * (near[0] - far[0])
                momentum = weight * (near[dim] + far[dim])
                four = beyond(group.folded, 4 * node)
                four[3] = weight * (near[dim] - far[dim])
                four[0], four[1], four[2] = tilt, momentum, pull
                whole += pull
                at_end += (rule.values[degree * nodes + node] - 0.5) * tilt + momentum
            rate, row = group.rates[element], element * group.stride + i
            for k in range(1, degree):
                two, total = beyond(group.folded, 2 * (k & 1)), spread(0.0)
                for node in range(half):
                    total += rule.values[k * nodes + node] * two[4 * node]
                    total += rule.slopes[k * nodes + node] * two[4 * node + 1]
                gradient[row + k * dim] = rate * total
            gradient[row] = shared + rate * (0.5 * whole - at_end)
            shared = rate * (0.5 * whole + at_end)
        gradient[group.elements * group.stride + i] = shared

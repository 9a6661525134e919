"""The energy of a path and its derivatives, by quadrature over its elements.

An element with span h contributes (1/h) * integral of q(x, dx/ds) over s in [0, 1]. At each node
the kernel gives a record, as `_emit.layout` describes it.
"""

import math

from symmfd._compile.lanes import Lanes, choose, run_kernel, spread
from symmfd._compile.numba_support import beyond, compiled, inlined
from symmfd._compile.signature import Registers
from symmfd._emit import layout
from symmfd._emit.layout import DENSITY, GRADIENT, INTEGRAND
from symmfd._geodesics.spectral.loops.banded import row_of
from symmfd._geodesics.spectral.loops.group import Group, Rule

second = compiled(layout.second)


@compiled
def evaluate(group: Group, rule: Rule, path: Registers) -> Lanes:
    """Run the kernel at every node. The energy is NaN where q is negative or has no value."""
    dim, degree, nodes = group.dim, group.degree, rule.nodes
    for element in range(group.elements):
        own, real = beyond(path, element * group.stride), group.rates[element] > 0.0
        for node in range(nodes):
            state = beyond(group.states, (element * nodes + node) * group.state_size)
            for i in range(dim):
                v = own[group.stride + i] - own[i]
                x = own[i] + rule.values[degree * nodes + node] * v
                for k in range(1, degree):
                    x += rule.values[k * nodes + node] * own[k * dim + i]
                    v += rule.slopes[k * nodes + node] * own[k * dim + i]
                # Padding borrows the first node's place, where the kernel is known to be finite.
                state[i], state[dim + i] = choose(real, group.origin[i] + x, group.states[i]), v
            state[2 * dim] = choose(real, group.barriers[element], 0.0)
    run_kernel(group.kernel, group.elements * nodes, group.states, group.parameters, group.records)
    energy = spread(0.0)
    for element in range(group.elements):
        total = spread(0.0)
        for node in range(nodes):
            record = beyond(group.records, (element * nodes + node) * group.size)
            total += rule.weights[node] * choose(
                record[DENSITY] >= 0.0, record[INTEGRAND], math.nan
            )
        energy += group.rates[element] * total
    return energy


@compiled
def differentiate(group: Group, rule: Rule, gradient: Registers) -> None:
    """The gradient of the energy in every coefficient, the two ends included."""
    dim, nodes, size = group.dim, rule.nodes, group.size
    for i in range(dim):
        shared = spread(0.0)
        for element in range(group.elements):
            own = beyond(group.records, element * nodes * size + GRADIENT + i)
            for k in range(group.degree + 1):
                total = spread(0.0)
                for node in range(nodes):
                    pull = rule.values[k * nodes + node] * own[node * size]
                    momentum = rule.slopes[k * nodes + node] * own[node * size + dim]
                    total += rule.weights[node] * (pull + momentum)
                shared = group.rates[element] * total + (shared if k == 0 else spread(0.0))
                gradient[element * group.stride + k * dim + i] = shared


@compiled
def assemble(group: Group, rule: Rule, damping: Lanes) -> None:
    """The Hessian of the energy. Damping adds a multiple of its always positive part, q_vv."""
    dim, nodes = group.dim, rule.nodes
    for element in range(group.elements):
        for i in range(dim):
            for j in range(dim):
                xx, xv = second(dim, i, j), second(dim, i, dim + j)
                vx, vv = second(dim, dim + i, j), second(dim, dim + i, dim + j)
                for node in range(nodes):
                    record = beyond(group.records, (element * nodes + node) * group.size)
                    weight = rule.weights[node] * group.rates[element]
                    four = beyond(group.weighted, 4 * node)
                    four[0], four[1] = weight * record[xx], weight * record[xv]
                    four[2], four[3] = weight * record[vx], weight * record[vv] * (1.0 + damping)
                _project(group, rule, element, i, j)


@inlined
def _project(group: Group, rule: Rule, element: int, i: int, j: int) -> None:
    """Sum the weighted second derivatives against each pair of basis functions."""
    nodes, base = rule.nodes, element * group.stride
    against = group.against
    for m in range(group.degree + 1):
        for node in range(nodes):
            value, slope = rule.values[m * nodes + node], rule.slopes[m * nodes + node]
            four = beyond(group.weighted, 4 * node)
            against[2 * node] = value * four[0] + slope * four[1]
            against[2 * node + 1] = value * four[2] + slope * four[3]
        column = base + m * group.dim + j
        for k in range(m + (j > i), group.degree + 1):
            entries = row_of(group.matrix, group.band, base + k * group.dim + i)
            total = entries[column] if k == 0 and element > 0 else spread(0.0)
            other = spread(0.0)
            for node in range(nodes):
                total += rule.values[k * nodes + node] * against[2 * node]
                other += rule.slopes[k * nodes + node] * against[2 * node + 1]
            entries[column] = total + other

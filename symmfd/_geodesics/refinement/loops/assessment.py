"""How far a path is from a geodesic, and its second variation."""

import math

from symmfd._compile.lanes import Lanes, choose, root, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._emit.layout import DENSITY, GRADIENT
from symmfd._geodesics.refinement.loops.banded import factor, row_of, solve
from symmfd._geodesics.refinement.loops.energy import second
from symmfd._geodesics.refinement.loops.group import Group, Rule

# At a pole an entry of the metric is exactly zero. This keeps the metric invertible there.
_POLE_GUARD = 1e-200


@compiled
def integrals_of(group: Group, rule: Rule, element: int) -> tuple[Lanes, Lanes, Lanes]:
    """An element's length, its energy times its span, and the first moment of its speed.

    The moment is taken with the orthonormal Legendre polynomial of degree 1.
    """
    length = energy = moment = spread(0.0)
    for node in range(rule.nodes):
        density = group.records[(element * rule.nodes + node) * group.size + DENSITY]
        speed, s = root(density), rule.values[group.degree * rule.nodes + node]
        length += rule.weights[node] * speed
        energy += rule.weights[node] * density
        moment += rule.weights[node] * (2.0 * s - 1.0) * speed
    return length, energy, math.sqrt(3.0) * moment


@compiled
def residual_of(group: Group, rule: Rule, element: int) -> Lanes:
    """The energy that an exact geodesic would save over one element, times the element's span.

    On a geodesic the momentum q_v less the integral of q_x is constant. The saving is the square
    of its departure from a constant, in the inverse metric. It is NaN where g is not positive.
    """
    dim, nodes, size = group.dim, rule.nodes, group.size
    records = beyond(group.records, element * nodes * size)
    departures, metric, inverse = group.departures, group.metric, group.metric_inverse
    for i in range(dim):
        mean = mass = spread(0.0)
        for node in range(nodes):
            departure = records[node * size + GRADIENT + dim + i]
            for k in range(nodes):
                departure -= rule.integrals[node * nodes + k] * records[k * size + GRADIENT + i]
            departures[node * dim + i] = departure
            stiffness = records[node * size + second(dim, dim + i, dim + i)]
            weight = rule.weights[node] / (stiffness + _POLE_GUARD)
            mean, mass = mean + weight * departure, mass + weight
        for node in range(nodes):
            departures[node * dim + i] -= mean / mass
    total = spread(0.0)
    for node in range(nodes):
        for i in range(dim):
            entries = row_of(metric, dim, i)
            for j in range(i + 1):
                entries[j] = records[node * size + second(dim, dim + i, dim + j)]
            entries[i] += _POLE_GUARD
        positive = factor(metric, inverse, dim, dim, dim, dim - dim, spread(dim))
        square = solve(metric, inverse, dim, dim, dim, dim - dim, beyond(departures, node * dim))
        total += rule.weights[node] * choose(positive, square, math.nan)
    return 0.5 * total


@compiled
def tail_of(group: Group, rule: Rule, element: int) -> Lanes:
    """The energy in an element's two highest terms, times its span."""
    dim, total = group.dim, spread(0.0)
    middle = beyond(group.records, (element * rule.nodes + (rule.nodes >> 1)) * group.size)
    for k in range(max(1, group.degree - 2), group.degree):
        term = beyond(group.path, element * group.stride + k * dim)
        for i in range(dim):
            for j in range(dim):
                total += middle[second(dim, dim + i, dim + j)] * term[i] * term[j]
    return 0.5 * total


@compiled
def second_variation_of(group: Group, rule: Rule, mode: Registers) -> Lanes:
    """A path's sideways stiffness on a surface: 1 when flat, 0 at a conjugate point.

    `mode` gets the shape that the path yields in, about as high as the path is long.
    """
    dim, nodes = group.dim, rule.nodes
    for row in range(group.rows):
        mode[row] = spread(0.0)
    began = square = spread(0.0)
    for element in range(group.elements):
        rate = group.rates[element]
        span = choose(rate > 0.0, 1.0 / rate, 0.0)
        for node in range(nodes):
            record = beyond(group.records, (element * nodes + node) * group.size)
            state = beyond(group.states, (element * nodes + node) * group.state_size)
            t = began + span * rule.values[group.degree * nodes + node]
            bow = 4.0 * t * (1.0 - t)
            e, f = record[second(dim, dim, dim)], record[second(dim, dim + 1, dim)]
            area = root(abs(e * record[second(dim, dim + 1, dim + 1)] - f * f))
            force = (0.5 * rule.weights[node]) * bow * area
            square += rule.weights[node] * bow * bow * record[DENSITY] * rate
            for k in range(group.degree + 1):
                row = element * group.stride + k * dim
                mode[row] += rule.values[k * nodes + node] * force * state[3]
                mode[row + 1] -= rule.values[k * nodes + node] * force * state[2]
        began += span
    work = solve(group.matrix, group.inverse, group.rows, group.band, group.stride, dim, mode)
    for row in range(group.rows):
        mode[row] *= square / work
    return square / (2 * math.pi**2 * work)

"""The paths that share a register, and the memory that they are worked on in."""

from typing import NamedTuple

from symmfd._compile.lanes import by_lane
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s, Registers
from symmfd._geodesics.spectral.loops.signatures import Newton


class Rule(NamedTuple):
    """A quadrature rule. Basis function k has `values[k * nodes + node]`, and slopes likewise."""

    nodes: int
    weights: Float64s
    values: Float64s
    slopes: Float64s
    #: Row n integrates, from 0 to node n, a function given at the nodes.
    integrals: Float64s


class Group(NamedTuple):
    """The part of a `Newton` record that the steps work on, for paths of up to `elements`."""

    kernel: int
    parameters: Float64s
    dim: int
    degree: int
    elements: int
    rows: int
    stride: int
    band: int
    state_size: int
    size: int
    origin: Registers
    free: Registers
    rates: Registers
    barriers: Registers
    path: Registers
    trial: Registers
    step: Registers
    inverse: Registers
    matrix: Registers
    states: Registers
    records: Registers
    products: Float64s
    folded: Registers
    departures: Registers
    metric: Registers
    metric_inverse: Registers


@compiled
def unpack_rule(table: Float64s, degree: int, nodes: int) -> Rule:
    values, basis = beyond(table, nodes), nodes * (degree + 1)
    return Rule(nodes, table, values, beyond(values, basis), beyond(values, 2 * basis))


@compiled
def group_of(job: Newton, elements: int) -> Group:
    return Group(
        job.kernel, job.parameters, job.dim, job.degree,
        elements, elements * job.stride + job.dim, job.stride, job.band,
        job.state_size, job.record_size, job.origin, job.free, job.rates, job.barrier_weights,
        job.path, job.trial, job.step, job.inverse, job.matrix, job.states, job.records,
        job.products, job.folded, job.departures, job.metric, job.metric_inverse,
    )  # fmt: skip


@compiled
def load(
    group: Group,
    lane: int,
    own: int,
    origin: Float64s,
    coefficients: Float64s,
    spans: Float64s,
    barriers: Float64s,
) -> None:
    """Put a path of `own` elements into a lane. Padding stands still at its end."""
    path, dim, stride = by_lane(group.path), group.dim, group.stride
    by_lane(group.free)[lane] = own * stride
    for i in range(dim):
        by_lane(group.origin)[i * LANES + lane] = origin[i]
    for element in range(own):
        by_lane(group.rates)[element * LANES + lane] = 1.0 / spans[element]
        by_lane(group.barriers)[element * LANES + lane] = barriers[element] * spans[element] / own
        for k in range(group.band):
            path[(element * stride + k) * LANES + lane] = coefficients[element * group.band + k]
    for element in range(own, group.elements):
        by_lane(group.rates)[element * LANES + lane] = 0.0
        for k in range(dim, group.band):
            end = path[(own * stride + k - stride) * LANES + lane] if k >= stride else 0.0
            path[(element * stride + k) * LANES + lane] = end


@compiled
def store(group: Group, source: Registers, lane: int, own: int, coefficients: Float64s) -> None:
    for element in range(own):
        for k in range(group.band):
            at = (element * group.stride + k) * LANES + lane
            coefficients[element * group.band + k] = by_lane(source)[at]

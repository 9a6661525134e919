"""The paths that share a register, and the memory that they are worked on in."""

from typing import NamedTuple

from symmfd._compile.lanes import by_lane
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s, Registers
from symmfd._geodesics.refinement.loops.signatures import NORMAL, Newton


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
    marks: Registers
    mark_columns: int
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
        job.state_size, job.record_size, job.origin, job.free, job.rates,
        job.own_marks, job.mark_columns, job.path, job.trial, job.step, job.inverse, job.matrix,
        job.states, job.records, job.products, job.folded, job.departures, job.metric,
        job.metric_inverse,
    )  # fmt: skip


@compiled
def loaded(job: Newton, first: int) -> Group:
    """The next paths, one to a lane. The last of all fills the lanes that are left over."""
    largest = job.order[min(first + LANES, job.listed) - 1]
    group = group_of(job, job.starts[largest + 1] - job.starts[largest])
    for lane in range(LANES):
        _load(job, group, lane, job.order[min(first + lane, job.listed - 1)])
    return group


@compiled
def _load(job: Newton, group: Group, lane: int, number: int) -> None:
    """Put a path into a lane. Padding stands still at the path's end, and has no junction."""
    path, dim, stride, columns = by_lane(group.path), group.dim, group.stride, job.mark_columns
    start, own = job.starts[number], job.starts[number + 1] - job.starts[number]
    coefficients = beyond(job.coefficients, start * group.band)
    by_lane(group.free)[lane] = own * stride
    for k in range(2):
        by_lane(job.own_tolerances)[k * LANES + lane] = job.tolerances[2 * number + k]
    for i in range(dim):
        by_lane(group.origin)[i * LANES + lane] = job.origins[number * dim + i]
    for element in range(own):
        by_lane(group.rates)[element * LANES + lane] = 1.0 / job.spans[start + element]
        for k in range(group.band):
            path[(element * stride + k) * LANES + lane] = coefficients[element * group.band + k]
    for element in range(own, group.elements):
        by_lane(group.rates)[element * LANES + lane] = 0.0
        for k in range(dim, group.band):
            end = path[(own * stride + k - stride) * LANES + lane] if k >= stride else 0.0
            path[(element * stride + k) * LANES + lane] = end
    for element in range(group.elements):
        for k in range(columns):
            mark = job.marks[(start + (element if element < own else 0)) * columns + k]
            by_lane(group.marks)[(element * columns + k) * LANES + lane] = mark


@compiled
def reference_of(group: Group, element: int) -> Registers:
    return beyond(group.marks, element * group.mark_columns + NORMAL + group.dim)


@compiled
def store(group: Group, source: Registers, lane: int, own: int, coefficients: Float64s) -> None:
    for element in range(own):
        for k in range(group.band):
            at = (element * group.stride + k) * LANES + lane
            coefficients[element * group.band + k] = by_lane(source)[at]

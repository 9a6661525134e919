"""The paths that share a register, and the memory that they are worked on in."""

from typing import NamedTuple

from symmfd._compile.lanes import Registers, by_lane
from symmfd._compile.machine import LANES
from symmfd._compile.numba_support import Doubles, beyond, compiled


class Rule(NamedTuple):
    """A quadrature rule. Basis function k has `values[k * nodes + node]`, and slopes likewise."""

    nodes: int
    weights: Doubles
    values: Doubles
    slopes: Doubles
    #: Row n integrates, from 0 to node n, a function given at the nodes.
    integrals: Doubles


class Group(NamedTuple):
    kernel: int
    parameters: Doubles
    dim: int
    degree: int
    elements: int
    #: Coefficients in a path; between the starts of two elements; in one element.
    rows: int
    stride: int
    band: int
    #: Registers in the kernel's record for one node.
    size: int
    origin: Registers
    #: The first row of each lane's last vertex.
    free: Registers
    #: 1 / span for each element, and 0 for padding.
    rates: Registers
    barriers: Registers
    path: Registers
    trial: Registers
    step: Registers
    inverse: Registers
    matrix: Registers
    states: Registers
    records: Registers
    scratch: Registers


@compiled
def unpack_rule(table: Doubles, degree: int) -> Rule:
    nodes = int(table[0])
    values = beyond(table, 1 + nodes)
    basis = nodes * (degree + 1)
    return Rule(nodes, beyond(table, 1), values, beyond(values, basis), beyond(values, 2 * basis))


@compiled
def lay_out(
    kernel: int,
    parameters: Doubles,
    dim: int,
    degree: int,
    elements: int,
    nodes: int,
    work: Registers,
) -> Group:
    """Divide up `work`, whose size `polishing.py` sets."""
    stride, size = degree * dim, 2 + 2 * dim + dim * (2 * dim + 1)
    rows, band = elements * stride + dim, stride + dim
    rates = beyond(work, dim + 1)
    path = beyond(rates, 2 * elements)
    states = beyond(path, (4 + band) * rows)
    records = beyond(states, elements * nodes * (2 * dim + 1))
    return Group(
        kernel, parameters, dim, degree, elements, rows, stride, band, size,
        work, beyond(work, dim), rates, beyond(rates, elements),
        path, beyond(path, rows), beyond(path, 2 * rows), beyond(path, 3 * rows),
        beyond(path, 4 * rows), states, records, beyond(records, elements * nodes * size),
    )  # fmt: skip


@compiled
def load(
    group: Group,
    lane: int,
    own: int,
    origin: Doubles,
    coefficients: Doubles,
    spans: Doubles,
    barrier: float,
) -> None:
    """Put a path of `own` elements into a lane. Padding stands still at its end."""
    path, dim, stride = by_lane(group.path), group.dim, group.stride
    by_lane(group.free)[lane] = own * stride
    for i in range(dim):
        by_lane(group.origin)[i * LANES + lane] = origin[i]
    for element in range(own):
        by_lane(group.rates)[element * LANES + lane] = 1.0 / spans[element]
        by_lane(group.barriers)[element * LANES + lane] = barrier * spans[element] / own
        for k in range(group.band):
            path[(element * stride + k) * LANES + lane] = coefficients[element * group.band + k]
    for element in range(own, group.elements):
        by_lane(group.rates)[element * LANES + lane] = 0.0
        for k in range(dim, group.band):
            end = path[(own * stride + k - stride) * LANES + lane] if k >= stride else 0.0
            path[(element * stride + k) * LANES + lane] = end


@compiled
def store(group: Group, source: Registers, lane: int, own: int, coefficients: Doubles) -> None:
    for element in range(own):
        for k in range(group.band):
            at = (element * group.stride + k) * LANES + lane
            coefficients[element * group.band + k] = by_lane(source)[at]

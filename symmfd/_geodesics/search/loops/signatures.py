"""What the loops on a roadmap take and give. Nodes come in blocks, one node to a lane."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import (
    Float32s,
    Float64s,
    Given,
    Int32s,
    Int64s,
    Made,
    Registers,
    Size,
    WideRegisters,
)


class Linking(NamedTuple):
    #: The address of the kernel `density`.
    kernel: int
    parameters: Annotated[Float64s, Given("any_number")]
    given: Annotated[Float64s, Given("points, dim")]
    points: int
    dim: int
    periods: Annotated[Float64s, Given("dim")]
    #: A row for each axis, in the coordinates that the kernel takes.
    chart: Annotated[Float64s, Given("dim, dim")]
    #: The grid; the cell that each of its own belongs to; and per cell, its span and its centre.
    shape: Annotated[Int64s, Given("dim")]
    edges: Annotated[Float64s, Given("dim, most_edges")]
    most_edges: int
    owners: Annotated[Int64s, Given("grid_cells")]
    spans: Annotated[Int64s, Given("cells")]
    centres: Annotated[Float64s, Given("cells, dim")]
    #: A point is linked to a block with so many cells per axis, at these places in it.
    side: int
    steps: Annotated[Int64s, Given("seeds_each, dim")]
    seeds_each: int
    #: The rule's nodes and weights.
    rule: Annotated[Float64s, Given("2, nodes")]
    nodes: int
    unit: float
    seeds: Annotated[Int64s, Made("points, seeds_each")]
    seed_lengths: Annotated[Float32s, Made("points, seeds_each")]
    places: Annotated[Float64s, Made("dim")]
    nearby: Annotated[Int64s, Made("dim, side")]
    #: The point, and the steps from it to a register of seeds.
    here: Annotated[Registers, Made("dim")]
    ways: Annotated[Registers, Made("dim")]
    states: Annotated[Registers, Made("nodes, 2 * dim")]
    squares: Annotated[Registers, Made("nodes")]

    def constants(self) -> tuple[str, ...]:
        return ("dim",)


class Spreading(NamedTuple):
    #: The first half of a node's neighbours come before it.
    neighbours: Annotated[Int32s, Given("nodes, reach")]
    weights: Annotated[Float32s, Given("nodes, reach")]
    nodes: int
    reach: int
    blocks: Annotated[int, Size("nodes // WIDE_LANES")]
    #: For each block of nodes and each half, the blocks that hold those neighbours.
    upstream_starts: Annotated[Int64s, Given("2 * blocks + 1")]
    upstream: Annotated[Int32s, Given("listed")]
    #: The nodes that each source is linked to.
    seeds: Annotated[Int64s, Given("sources, seeds_each")]
    seed_lengths: Annotated[Float32s, Given("sources, seeds_each")]
    sources: int
    seeds_each: int
    fields: Annotated[WideRegisters, Made("sources, blocks")]
    work: Annotated[WideRegisters, Made("nodes")]
    #: When each block last changed, and when each of its halves was last visited.
    changed: Annotated[WideRegisters, Made("blocks")]
    visited: Annotated[WideRegisters, Made("blocks, 2")]


class Combining(NamedTuple):
    #: From each node to every other, for the nodes that are marked as known.
    table: Annotated[WideRegisters, Given("nodes, blocks")]
    is_known: Annotated[Int32s, Given("nodes")]
    blocks: int
    seeds: Annotated[Int64s, Given("sources, seeds_each")]
    seed_lengths: Annotated[Float32s, Given("sources, seeds_each")]
    #: In which the sources are taken.
    order: Annotated[Int64s, Given("sources")]
    sources: int
    seeds_each: int
    #: If so, nothing was done.
    lacks_a_row: Annotated[Int64s, Made("1")]
    fields: Annotated[WideRegisters, Made("sources, blocks")]


class Routing(NamedTuple):
    neighbours: Annotated[Int32s, Given("nodes, reach")]
    weights: Annotated[Float32s, Given("nodes, reach")]
    nodes: int
    reach: int
    fields: Annotated[WideRegisters, Given("points, nodes // WIDE_LANES")]
    #: A node is tried if the best route through it, times this, is below the best of all.
    discounts: Annotated[WideRegisters, Given("nodes // WIDE_LANES")]
    sources: Annotated[Int64s, Given("pairs")]
    targets: Annotated[Int64s, Given("pairs")]
    pairs: int
    corner: float
    #: What a route may be longer by, on top of the margin.
    allowance: float
    #: A route covers this many neighbours, in each half of the list, of each of its nodes.
    close: int
    most_routes: int
    room: int
    #: How many routes were found; -1 if their nodes did not fit in `room`.
    routes: Annotated[Int64s, Made("1")]
    best: Annotated[Float64s, Made("pairs")]
    route_pairs: Annotated[Int64s, Made("pairs * most_routes")]
    route_starts: Annotated[Int64s, Made("pairs * most_routes + 1")]
    route_nodes: Annotated[Int64s, Made("room")]
    #: How far along its route each node is.
    progress: Annotated[Float64s, Made("room")]
    covered: Annotated[Int64s, Made("nodes")]
    band: Annotated[Int64s, Made("nodes + 1")]

    def constants(self) -> tuple[str, ...]:
        return ("reach",)


class Drawing(NamedTuple):
    centres: Annotated[Float64s, Given("all_cells, dim")]
    widths: Annotated[Float64s, Given("all_cells, dim")]
    periods: Annotated[Float64s, Given("dim")]
    a: Annotated[Float64s, Given("routes, dim")]
    b: Annotated[Float64s, Given("routes, dim")]
    starts: Annotated[Int64s, Given("routes + 1")]
    nodes: Annotated[Int64s, Given("visits")]
    progress: Annotated[Float64s, Given("visits")]
    dim: int
    routes: int
    ends: Annotated[Float64s, Made("visits + routes, 2, dim")]
    spans: Annotated[Float64s, Made("visits + routes")]
    #: Where each route's segments start.
    line_starts: Annotated[Int64s, Made("routes + 1")]
    #: The elements that each segment needs, by the cells that it crosses along any one axis.
    needs: Annotated[Float64s, Made("visits + routes")]
    cells_per_element: int


class Turning(NamedTuple):
    #: The address of the kernel `density`; and a row for each axis, in the coordinates it takes.
    kernel: int
    parameters: Annotated[Float64s, Given("any_number")]
    chart: Annotated[Float64s, Given("dim, dim")]
    dim: int
    axis: int
    period: float
    is_conserved: int
    margin: float
    #: How many routes there are, and those as in `Routes`. There must be room for as many again.
    routes: Annotated[Int64s, Given("1", written=True)]
    origins: Annotated[Float64s, Given("room, dim", written=True)]
    pairs: Annotated[Int64s, Given("room", written=True)]
    starts: Annotated[Int64s, Given("room + 1", written=True)]
    ends: Annotated[Float64s, Given("segments, 2, dim", written=True)]
    spans: Annotated[Float64s, Given("segments", written=True)]
    needs: Annotated[Float64s, Given("segments", written=True)]
    eases: Annotated[Float64s, Made("segments")]
    given: Annotated[Registers, Made("2 * dim")]
    states: Annotated[Registers, Made("2, 2 * dim")]
    squares: Annotated[Registers, Made("2")]


LINK = Routine(Linking, "links.link_points")
SPREAD = Routine(Spreading, "fields.spread_fields")
COMBINE = Routine(Combining, "rows.combine_rows")
FIND = Routine(Routing, "routes.find_routes")
DRAW = Routine(Drawing, "polylines.draw_routes")
TURN = Routine(Turning, "turning.turn_routes")

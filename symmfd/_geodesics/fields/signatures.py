"""What the two compiled loops take and give.

A lattice has three axes, of which the last has one node on a surface. Positions and metrics are in
units of its cells.
"""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float32s, Float64s, Given, Int32s, Int64s, Made, Size


class Stencils(NamedTuple):
    """Write each node's inverse metric as a weighted sum of squares of whole steps."""

    #: NaN at a node that cannot be entered.
    metrics: Annotated[Float32s, Given("nodes, dim, dim")]
    shape: Annotated[Int64s, Given("3")]
    is_periodic: Annotated[Int64s, Given("3")]
    nodes: int
    dim: int
    terms: Annotated[int, Size("3 * dim - 3")]

    weights: Annotated[Float32s, Made("nodes, terms")]
    #: The nodes one and two steps ahead, and one and two steps back; -1 where there is none.
    neighbours: Annotated[Int32s, Made("nodes, terms, 4")]
    #: For each node, the nodes that have it as a neighbour, in compressed rows.
    starts: Annotated[Int32s, Made("nodes + 2")]
    dependents: Annotated[Int32s, Made("2 * nodes * terms")]
    dual: Annotated[Float64s, Made("18")]
    superbase: Annotated[Int64s, Made("15")]

    def constants(self) -> tuple[str, ...]:
        return "dim", "terms"


class Marching(NamedTuple):
    """From each source until all its targets are reached."""

    metrics: Annotated[Float32s, Given("nodes, dim, dim")]
    shape: Annotated[Int64s, Given("3")]
    is_periodic: Annotated[Int64s, Given("3")]
    weights: Annotated[Float32s, Given("nodes, terms")]
    neighbours: Annotated[Int32s, Given("nodes, terms, 4")]
    starts: Annotated[Int32s, Given("nodes + 2")]
    dependents: Annotated[Int32s, Given("2 * nodes * terms")]
    #: 1 at each node on a face of the window beyond which the space goes on, and 0 elsewhere.
    is_open: Annotated[Float32s, Given("nodes")]
    sources: Annotated[Float64s, Given("runs, dim")]
    source_metrics: Annotated[Float64s, Given("runs, dim, dim")]
    #: Source k has the targets from `firsts[k]` up to `firsts[k + 1]`.
    firsts: Annotated[Int64s, Given("runs + 1")]
    targets: Annotated[Float64s, Given("pairs, dim")]
    nodes: int
    dim: int
    terms: int
    runs: int

    lengths: Annotated[Float64s, Made("pairs")]
    #: Infinite until a node is settled.
    times: Annotated[Float64s, Made("nodes")]
    is_wanted: Annotated[Int32s, Made("nodes")]
    is_seed: Annotated[Int32s, Made("nodes")]
    #: For each settled node, the share of the ways to it that have touched an open face.
    exposures: Annotated[Float32s, Made("nodes")]
    keys: Annotated[Float64s, Made("nodes")]
    items: Annotated[Int32s, Made("nodes")]
    places: Annotated[Int32s, Made("nodes")]
    values: Annotated[Float64s, Made("terms")]
    factors: Annotated[Float64s, Made("terms")]
    here: Annotated[Float64s, Made("3")]
    #: The gradient of the cone at `here`; and the place and height of each settled node in it.
    slope: Annotated[Float64s, Made("3")]
    cones: Annotated[Float64s, Made("nodes, dim + 1")]

    def constants(self) -> tuple[str, ...]:
        return "dim", "terms"


STENCILS = Routine(Stencils, "stencils.build")
MARCH = Routine(Marching, "marching.march")

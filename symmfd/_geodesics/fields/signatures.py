"""What the two compiled loops take and give.

A lattice has three axes, of which the last has one node on a surface. Positions and metrics are in
units of its cells.
"""

from typing import Annotated, ClassVar, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import (
    Float32s,
    Float64s,
    Given,
    Int32s,
    Int64s,
    Made,
    Size,
    WideRegisters,
)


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
    steps: Annotated[Float32s, Made("nodes, terms, dim")]
    #: The nodes one and two steps ahead, and one and two steps back; `nodes` where there is none.
    neighbours: Annotated[Int32s, Made("nodes, terms, 4")]
    #: For each node, the nodes that have it as a neighbour, in compressed rows.
    starts: Annotated[Int32s, Made("nodes + 2")]
    dependents: Annotated[Int32s, Made("2 * nodes * terms")]
    place: Annotated[Int64s, Made("3")]
    dual: Annotated[Float64s, Made("18")]
    superbase: Annotated[Int64s, Made("15")]

    def constants(self) -> tuple[str, ...]:
        return "dim", "terms"


class BySource(WideRegisters):
    """An array with one number for each source."""


class Sweeping(NamedTuple):
    """From a source in each lane, until all its targets are reached."""

    metrics: Annotated[Float32s, Given("nodes, dim, dim")]
    shape: Annotated[Int64s, Given("3")]
    is_periodic: Annotated[Int64s, Given("3")]
    weights: Annotated[Float32s, Given("nodes, terms")]
    steps: Annotated[Float32s, Given("nodes, terms, dim")]
    neighbours: Annotated[Int32s, Given("nodes, terms, 4")]
    starts: Annotated[Int32s, Given("nodes + 2")]
    dependents: Annotated[Int32s, Given("2 * nodes * terms")]
    sources: Annotated[BySource, Given("dim")]
    source_metrics: Annotated[BySource, Given("dim, dim")]
    #: The cone round a source is factored out where the square of its height is less than this.
    factored: Annotated[BySource, Given("1")]
    lanes: int
    #: A change at a node counts if it is more than this share of the last step to it.
    tolerance: float
    #: The lane of each target's source.
    owners: Annotated[Int64s, Given("pairs")]
    targets: Annotated[Float64s, Given("pairs, dim")]
    #: The pairs that have been traced, and the passes over the present band: -1 before the start.
    progress: Annotated[Int64s, Given("2", written=True)]
    #: Room for the fields, which serves many calls.
    times: Annotated[BySource, Given("nodes + 1", written=True)]
    nodes: int
    dim: int
    terms: int
    pairs: int
    corners: Annotated[int, Size("3**dim")]
    blocks: Annotated[int, Size("nodes // WIDE_LANES + 1")]

    #: The field at each target, and the length of the path that leads down it from there.
    arrivals: Annotated[Float64s, Made("pairs")]
    lengths: Annotated[Float64s, Made("pairs")]
    #: The end of the present band of times.
    front: Annotated[Float64s, Made("1")]
    #: For each node that is due, the least time at a neighbour that changed; else infinity.
    keys: Annotated[WideRegisters, Made("blocks")]
    #: For each register of keys, a lower bound on them.
    least_keys: Annotated[WideRegisters, Made("blocks // WIDE_LANES + 1")]
    #: From each source to the present node, and the same times the source's metric.
    offsets: Annotated[BySource, Made("dim")]
    covectors: Annotated[BySource, Made("dim")]
    values: Annotated[BySource, Made("terms")]
    factors: Annotated[BySource, Made("terms")]
    #: Of the path that is being traced: its end, its next step, and the way left to the source.
    here: Annotated[Float64s, Made("3")]
    step: Annotated[Float64s, Made("3")]
    rest: Annotated[Float64s, Made("3")]
    #: Round the middle of that step: three nodes an axis, and the offsets from the central one.
    indices: Annotated[Int64s, Made("9")]
    shares: Annotated[Float64s, Made("3")]
    slope: Annotated[Float64s, Made("3")]
    #: From the source to a point there, and the same times the source's metric.
    offset: Annotated[Float64s, Made("3")]
    covector: Annotated[Float64s, Made("3")]
    matrix: Annotated[Float64s, Made("18")]

    def constants(self) -> tuple[str, ...]:
        return "dim", "terms", "lanes", "corners"


class SingleSweeping(Sweeping):
    """The sweep from one source. It takes a third of the time of a whole register."""

    kinds: ClassVar = {BySource: Float64s}


STENCILS = Routine(Stencils, "stencils.build")
SWEEP = Routine(Sweeping, "sweeping.sweep")
SWEEP_ALONE = Routine(SingleSweeping, "sweeping.sweep")

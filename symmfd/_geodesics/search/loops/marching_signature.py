"""What the march over terrain takes and gives."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float32s, Float64s, Given, Made, Registers, Size

#: The least length, and the steepest slope that was met along the chord's direction.
LENGTH, STEEPEST, RESULTS = range(3)


class Marching(NamedTuple):
    """A lattice of columns across a chord. The chord runs through node `half` of each."""

    #: The address of the kernel `embedding` of a surface (x, y, height).
    kernel: int
    parameters: Annotated[Float64s, Given("any_number")]
    origin: Annotated[Float64s, Given("2")]
    #: From one column to the next, and from one node of a column to the next.
    along: Annotated[Float64s, Given("2")]
    across: Annotated[Float64s, Given("2")]
    lower: Annotated[Float64s, Given("2")]
    upper: Annotated[Float64s, Given("2")]
    columns: int
    half: int
    #: The most nodes by which a path moves aside in one step.
    reach: int
    #: No path longer than this is followed.
    ceiling: float
    keeps_all: int

    #: How many nodes aside of the chord the best path is, at its start and in each column.
    offsets: Annotated[Float64s, Made("columns + 1")]
    results: Annotated[Float64s, Made(f"{RESULTS}")]

    width: Annotated[int, Size("2 * half + 1")]
    #: The least length to each node, if `keeps_all`. It is infinite where no short path leads.
    reached: Annotated[Float64s, Made("keeps_all * (columns + 1), width")]
    #: For each node, how far aside the best path to it came from.
    moves: Annotated[Float32s, Made("columns, width")]
    #: In the last two columns: each node's least length, its height, and its rise in one step.
    lengths: Annotated[Float64s, Made("2, width")]
    heights: Annotated[Float64s, Made("2, width")]
    rises: Annotated[Float64s, Made("2, width")]
    #: For each move, the length to each node by it.
    options: Annotated[Float64s, Made("2 * reach + 1, width")]
    states: Annotated[Registers, Made("width, 4")]
    images: Annotated[Registers, Made("width, 6")]


class Tracing(NamedTuple):
    """Follow the moves of a march back from a place in their last column."""

    moves: Annotated[Float32s, Given("columns, width")]
    place: float
    columns: int
    width: int
    half: Annotated[int, Size("width // 2")]
    offsets: Annotated[Float64s, Made("columns + 1")]


MARCH = Routine(Marching, "marching.march")
TRACE = Routine(Tracing, "marching.trace")

"""What the compiled geodesic flow takes and gives, and the memory that it works in."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float64s, Given, Int64s, Made, Registers, Size

#: A geodesic's outcome. One `AT_A_CREASE` waits to be refracted, and one `PAUSED` waits for the
#: next call.
UNDER_WAY, ARRIVED, LOST, AT_A_CREASE, PAUSED = range(5)
#: The columns of `progress`. The step is the next to try, and the limit a time that is known to be
#: past a crease or a boundary. The slack multiplies the tolerance. The cuts are the steps that
#: may still be halved for fear of a narrow feature. The condition is the metric's, at the start.
OUTCOME, TIME, STEP, LIMIT, STEPS_LEFT, SLACK, ERROR, CUTS_LEFT, CONDITION = range(9)
PROGRESS_COLUMNS = 9
NO_LIMIT = 9.0
#: Evaluations in a step of order 8 by Dormand and Prince. The last is at the step's end.
STAGES = 13


class Flow(NamedTuple):
    #: Kernels, by address, and their parameters. The last two are called only if they are needed.
    momentum_kernel: int
    momentum_parameters: Annotated[Float64s, Given("for_momentum")]
    force_kernel: int
    force_parameters: Annotated[Float64s, Given("for_force")]
    margins_kernel: int
    margins_parameters: Annotated[Float64s, Given("for_margins")]
    constraints: int
    enclosure_kernel: int
    enclosure_parameters: Annotated[Float64s, Given("for_enclosure")]
    enclosure_outputs: int

    #: A state is a point, measured from its origin so that a short geodesic keeps its digits, a
    #: velocity, and perhaps a carried vector. Those listed in `order` are advanced in place.
    origins: Annotated[Float64s, Given("rows, dim")]
    states: Annotated[Float64s, Given("rows, parts, dim", written=True)]
    progress: Annotated[Float64s, Given(f"rows, {PROGRESS_COLUMNS}", written=True)]
    #: For a geodesic at a crease, its state just past it, not yet refracted.
    crossed: Annotated[Float64s, Given("rows, parts, dim", written=True)]
    order: Annotated[Int64s, Given("listed")]
    listed: int
    parts: int
    dim: int
    size: Annotated[int, Size("parts * dim")]

    lower: Annotated[Float64s, Given("dim")]
    upper: Annotated[Float64s, Given("dim")]
    tolerance: float
    has_creases: int
    #: The metric is read no nearer than this to the axis of the first two coordinates.
    beside: float
    #: The weights of the earlier stages in each stage, then in the errors of order 5 and 3.
    tableau: Annotated[Float64s, Given(f"{STAGES + 2}, {STAGES}")]

    #: Working memory, with one geodesic in each lane. An idle lane has row -1.
    row_in_lane: Annotated[Int64s, Made("WIDE_LANES")]
    origin: Annotated[Registers, Made("dim")]
    state: Annotated[Registers, Made("size")]
    trial: Annotated[Registers, Made("size")]
    standing: Annotated[Registers, Made(f"{PROGRESS_COLUMNS}")]
    rates: Annotated[Registers, Made(f"{STAGES}, size")]
    #: Blocks (x, v) for the kernels, and their results.
    inputs: Annotated[Registers, Made("dim + 3, 2 * dim")]
    metric: Annotated[Registers, Made("dim, dim")]
    forces: Annotated[Registers, Made("3, dim")]
    margin_values: Annotated[Registers, Made("2, 1 + 2 * constraints")]
    box: Annotated[Registers, Made("6 * dim + 3")]
    enclosed: Annotated[Registers, Made("enclosure_outputs")]
    #: Of the last metric: its diagonal, the inverse of its pivots, and each vector's square in it.
    diagonal: Annotated[Registers, Made("dim")]
    inverse: Annotated[Registers, Made("dim")]
    squares: Annotated[Registers, Made("parts")]
    #: Each part's size at the start of the step.
    sizes: Annotated[Registers, Made("parts")]


FLOW = Routine(Flow, "stepping.follow")

"""What the loop between two Newton solves takes and gives. The pool holds one round's paths."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float64s, Given, Int64s, Made, Registers, Size
from symmfd._geodesics.refinement.loops.signatures import ELEMENT_COLUMNS, PATH_COLUMNS

#: Why a candidate's refinement ended. CONVERGED: its error is within the tolerance. STALLED: it was
#: given up with a larger error. BEATEN: another is surely shorter, or is the same path. INFEASIBLE:
#: it lies outside the domain. DIVERGED: it never came near a geodesic. POLAR: it came too close to
#: a pole of the chart.
GOING, CONVERGED, STALLED, BEATEN, INFEASIBLE, DIVERGED, POLAR = range(7)

#: `counts`: the paths in the pool, their elements, and the most that one has; the elements kept,
#: and the number that `Incumbents` will give their store; whether `inspection` is due or done; the
#: candidates that ended neither converged nor beaten; and whether this round is the last.
PATHS, ELEMENTS, LARGEST, KEPT, STORE, INSPECTING, UNRESOLVED, IS_LAST, COUNTS = range(9)

#: The columns of a path's state. First its identity and its history: see `estimates`.
PAIR, ROUTE, IS_PUSHED, ROUND, LAST_GAIN, BAD_ROUNDS, SURPRISES, UNDONE, EXTRA_ERROR = range(9)
LAST_LENGTH, LAST_ERROR, CEILING, SMALLEST_ERROR, MOVE = range(9, 14)
#: Then the findings of this round. The centroid follows them.
INSPECTED, IS_POLAR, TOTAL, ERROR, LEAST, AIM, IS_SOUND, IS_VALID, IS_READY = range(14, 23)
IS_SLOW, ENDING, CENTROID = range(23, 26)

#: Per element: what its nodes miss of its length, a bound on the error of that, whether it leaves
#: the domain, and its error indicator.
MISSED, HIDDEN, LEAVES, INDICATOR, FINDINGS = range(5)

#: A pair's row in `Incumbents`, as its properties describe. The vectors follow.
BEST_LENGTH, BEST_ERROR, ON_BOUNDARY, BEST_ROUTE, LOWER_BOUND = range(5)
SOURCE, FIRST_ELEMENT, ELEMENT_COUNT = range(5, 8)
#: Used within one round: the path with the lowest upper bound (length plus error), that bound, and
#: the path to accept. A path of -1 means none.
LEADER, LOWEST, WINNER, VECTORS = range(8, 12)
#: The vectors, in units of the dimension: the origin, the step, the centroid and two gradients.
ORIGIN, STEP, MIDDLE, GRADIENTS = range(4)


class Rounds(NamedTuple):
    #: The kernel `enclosure`, unless the metric is a polynomial; and whether a jump counts as
    #: hidden.
    kernel: int
    parameters: Annotated[Float64s, Given("any_number")]
    jumps: float
    rtol: float
    #: The error of an element's length, as a multiple of the gap between its two quadratures.
    quadrature_safety: float
    lower: Annotated[Float64s, Given("dim")]
    upper: Annotated[Float64s, Given("dim")]
    has_walls: int
    is_sliding: int
    #: The rounds from which `inspection` measures what may hide, and looks at every path.
    measure_from: int
    inspect_from: int
    most_elements: int
    #: Whether a path that trails its incumbent may be given up early.
    is_optional: int
    #: Whether no path is dropped as a duplicate.
    are_distinct: int

    #: The pool, which the Newton solve shares: see its record.
    origins: Annotated[Float64s, Given("paths, dim", written=True)]
    starts: Annotated[Int64s, Given("paths + 1", written=True)]
    coefficients: Annotated[Float64s, Given("elements, terms, dim", written=True)]
    spans: Annotated[Float64s, Given("elements", written=True)]
    marks: Annotated[Float64s, Given("elements, mark_columns", written=True)]
    tolerances: Annotated[Float64s, Given("paths, 2", written=True)]
    order: Annotated[Int64s, Given("paths", written=True)]
    solved: Annotated[Float64s, Given("elements, terms, dim")]
    per_element: Annotated[Float64s, Given(f"elements, {ELEMENT_COLUMNS}")]
    per_path: Annotated[Float64s, Given(f"paths, {PATH_COLUMNS}")]
    end_gradients: Annotated[Float64s, Given("paths, 2, dim")]
    modes: Annotated[Float64s, Given("with_modes, terms, dim")]
    paths: int
    elements: int
    with_modes: int
    dim: int
    terms: int
    mark_columns: int
    degree: Annotated[int, Size("terms - 1")]
    band: Annotated[int, Size("terms * dim")]
    state_size: Annotated[int, Size(f"{CENTROID} + dim")]
    pair_size: Annotated[int, Size(f"{VECTORS} + 5 * dim")]

    #: The basis at s = 1/2; `basis.restrictions`; the factor by which each number of pieces cuts an
    #: error; and `tolerances.PUSHES`.
    halfway: Annotated[Float64s, Given("terms")]
    most_pieces: int
    restrictions: Annotated[Float64s, Given("most_pieces + 1, most_pieces, terms, terms")]
    gains: Annotated[Float64s, Given("most_pieces")]
    pushes: Annotated[Float64s, Given("most_pieces")]

    pairs: int
    routes: int
    counts: Annotated[Int64s, Made(f"{COUNTS}")]
    states: Annotated[Float64s, Made("paths, state_size")]
    findings: Annotated[Float64s, Made(f"elements, {FINDINGS}")]
    best: Annotated[Float64s, Made("pairs, pair_size")]
    #: For each route: why it ended, the least length that it might have come to, and its last.
    endings: Annotated[Float64s, Made("routes, 3")]
    #: The elements of the accepted paths.
    kept: Annotated[Float64s, Made("elements, terms, dim")]
    kept_spans: Annotated[Float64s, Made("elements")]
    kept_marks: Annotated[Float64s, Made("elements, mark_columns")]

    #: The next round's paths. A row holds a state, an origin and two tolerances.
    next_starts: Annotated[Int64s, Made("paths + 1")]
    next_coefficients: Annotated[Float64s, Made("elements, terms, dim")]
    next_spans: Annotated[Float64s, Made("elements")]
    next_marks: Annotated[Float64s, Made("elements, mark_columns")]
    next_rows: Annotated[Float64s, Made("paths, state_size + dim + 2")]
    tally: Annotated[Int64s, Made("elements + 2")]
    #: The elements in the lanes of the kernel's inputs and outputs.
    waiting: Annotated[Int64s, Made("LANES")]
    boxes: Annotated[Registers, Made("6 * dim + 3")]
    enclosed: Annotated[Registers, Made("4")]

    def constants(self) -> tuple[str, ...]:
        """Only on a smooth surface does this loop take long beside the Newton solve."""
        sizes = ("dim", "terms", "degree", "band", "state_size", "pair_size", "mark_columns")
        return sizes if self.dim == 2 and not self.mark_columns else ()


ROUNDS = Routine(Rounds, "rounds.end_round")

"""What the loop between two Newton solves takes and gives. New paths follow the old in one pool."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float64s, Given, Int64s, Made, Registers, Size
from symmfd._geodesics.spectral.loops.signatures import ELEMENT_COLUMNS, PATH_COLUMNS

#: Of one path. A pair that needs more is left to the general loop.
MOST_ELEMENTS = 64

#: `counts`: the paths in this round and in the pool, and whether the pool ran out of room.
LISTED, USED, OVERFLOW, COUNTS = range(4)
#: Per path: its pair, its route, and the rounds before this one.
PAIR, ROUTE, ROUND, PATH_FACTS = range(4)
#: Per path: its length, its error, and the range that they allow; its parent's until it is solved.
TOTAL, ERROR, FLOOR, CEILING, PATH_NUMBERS = range(5)
#: Per pair: the best settled path and the one with the lowest ceiling, or -1; whether it has paths
#: in the next round; and its state.
WINNER, LEADER, GOING, STATE, PAIR_FACTS = range(5)
#: The states: as it began, pushed sideways, and left to the general loop.
BEGUN, PUSHED, LEFT = range(3)


class Rounds(NamedTuple):
    #: The address of the kernel `enclosure`, or 0 if nothing can hide.
    kernel: int
    parameters: Annotated[Float64s, Given("any_number")]
    rtol: float
    lower: Annotated[Float64s, Given("dim")]
    upper: Annotated[Float64s, Given("dim")]

    #: The pool, which the Newton solve shares: see its record.
    origins: Annotated[Float64s, Given("paths, dim", written=True)]
    starts: Annotated[Int64s, Given("paths + 1", written=True)]
    coefficients: Annotated[Float64s, Given("all_elements, terms, dim", written=True)]
    spans: Annotated[Float64s, Given("all_elements", written=True)]
    order: Annotated[Int64s, Given("paths", written=True)]
    per_element: Annotated[Float64s, Given(f"all_elements, {ELEMENT_COLUMNS}")]
    per_path: Annotated[Float64s, Given(f"paths, {PATH_COLUMNS}")]
    end_gradients: Annotated[Float64s, Given("paths, 2, dim")]
    modes: Annotated[Float64s, Given("with_modes, terms, dim")]
    paths: int
    all_elements: int
    dim: int
    terms: int
    degree: Annotated[int, Size("terms - 1")]

    #: The basis at s = 1/2; `basis.restrictions`; what so many pieces gain; the pushes.
    halfway: Annotated[Float64s, Given("terms")]
    most_pieces: int
    restrictions: Annotated[Float64s, Given("most_pieces + 1, most_pieces, terms, terms")]
    gains: Annotated[Float64s, Given("most_pieces")]
    pushes: Annotated[Float64s, Given("pushes_each")]
    pushes_each: int

    pairs: int
    counts: Annotated[Int64s, Made(f"{COUNTS}")]
    path_facts: Annotated[Int64s, Made(f"paths, {PATH_FACTS}")]
    path_numbers: Annotated[Float64s, Made(f"paths, {PATH_NUMBERS}")]
    pair_facts: Annotated[Int64s, Made(f"pairs, {PAIR_FACTS}")]
    indicators: Annotated[Float64s, Made("all_elements")]

    pieces: Annotated[Int64s, Made(f"{MOST_ELEMENTS}")]
    tally: Annotated[Int64s, Made(f"{MOST_ELEMENTS} + 2")]
    #: The elements in the lanes of the kernel's inputs and outputs.
    waiting: Annotated[Int64s, Made("LANES")]
    boxes: Annotated[Registers, Made("6 * dim + 3")]
    enclosed: Annotated[Registers, Made("4")]


ROUNDS = Routine(Rounds, "rounds.between_rounds")

"""What the loops over a tree of kernels take and give. Kernels call them on their own memory."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Given, Registers

#: Registers for the nodes that wait: 7 at each of at most 9 levels, and room to push 8 more.
STACK = 9


class Search(NamedTuple):
    """One point or box in each lane."""

    #: See `tree.py`.
    tree: Annotated[Registers, Given("size")]
    #: The point; for bounds, also half the sides of its box, and the radius that rows are below.
    given: Annotated[Registers, Given("operands")]
    results: Annotated[Registers, Given("entries", written=True)]
    #: For the point in hand, with a row in each lane: the terms summed so far, and x - c.
    sums: Annotated[Registers, Given("entries", written=True)]
    offsets: Annotated[Registers, Given("dim", written=True)]
    #: A register that says which children are near, and then the `STACK`.
    work: Annotated[Registers, Given("room", written=True)]
    size: int
    end_of_leaves: int
    dim: int
    entries: int


DERIVATIVES = Routine(Search, "loops.derivatives")
BOUNDS = Routine(Search, "loops.bounds")

"""What the loops on symmetric matrices take and give. An asymmetric one gets NaN eigenvalues."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float64s, Given, Made, Registers


class Decomposing(NamedTuple):
    matrices: Annotated[Float64s, Given("batch, n, n")]
    batch: int
    n: int
    #: How far from symmetric a matrix may be, as a share of its largest entry.
    asymmetry: float
    #: 1 if the exponentials of the matrices will be taken, else 0.
    is_logarithm: int
    #: A row for each eigenvector, then the row of eigenvalues.
    tables: Annotated[Float64s, Made("batch, n + 1, n")]
    work: Annotated[Registers, Made("2 * n + 4, n")]


class Block(NamedTuple):
    """One matrix in each lane, in the memory of a kernel."""

    #: The eigenvectors, the eigenvalues, three rows to work in, and then the matrix.
    room: Annotated[Registers, Given("rows, n", written=True)]
    n: int
    asymmetry: float
    is_logarithm: int


class Congruences(NamedTuple):
    """The eigenvalues of W B W^T, for each lower triangular W with each symmetric B."""

    whitenings: Annotated[Float64s, Given("rows, n, n")]
    matrices: Annotated[Float64s, Given("batch, n, n")]
    rows: int
    batch: int
    n: int
    asymmetry: float
    values: Annotated[Float64s, Made("rows, batch, n")]
    work: Annotated[Registers, Made("2 * n + 4, n")]


DECOMPOSE = Routine(Decomposing, "loops.decompose")
DECOMPOSE_BLOCK = Routine(Block, "loops.decompose_block")
CONGRUENT_EIGENVALUES = Routine(Congruences, "loops.congruent_eigenvalues")

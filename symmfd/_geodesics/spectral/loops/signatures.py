"""What the Newton solve takes and gives, and the memory that it works in."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import (
    Float64s,
    Given,
    Int64s,
    Made,
    Registers,
    Size,
)

#: Per element: its length and energy, its length on the minimised rule, and two error indicators.
LENGTH, ENERGY, MINIMISED, RESIDUAL, TAIL, ELEMENT_COLUMNS = range(6)
#: Per path: the energy that Newton's method has still to gain, and the second variation.
REMAINING, SECOND_VARIATION, PATH_COLUMNS = range(3)
#: The parts of an element that each have a closest approach to the boundary.
STRETCHES = 6


class Newton(NamedTuple):
    #: The address of the kernel `energy` or `barrier`, and its sizes: see `_emit.layout`.
    kernel: int
    parameters: Annotated[Float64s, Given("any_number")]
    state_size: int
    record_size: int

    #: The paths, as in `Paths`. Those listed in `order`, by rising size, are improved in place.
    origins: Annotated[Float64s, Given("paths, dim")]
    starts: Annotated[Int64s, Given("paths + 1")]
    coefficients: Annotated[Float64s, Given("all_elements, terms, dim", written=True)]
    spans: Annotated[Float64s, Given("all_elements")]
    barriers: Annotated[Float64s, Given("all_elements")]
    order: Annotated[Int64s, Given("listed")]
    listed: int
    dim: int
    degree: Annotated[int, Size("terms - 1")]
    most_elements: int
    tolerance: float
    most_steps: int
    find_modes: int

    #: The rule that is minimised, and the finer one that measures: see `basis.rule_table`.
    rule: Annotated[Float64s, Given("rule_rows, nodes")]
    fine_rule: Annotated[Float64s, Given("fine_rows, fine_nodes")]
    nodes: int
    fine_nodes: int
    #: See `products.product_table`.
    products: Annotated[Float64s, Given("terms, terms, (nodes + 1) // 2, 4")]

    #: Results. The first two have the columns named below.
    per_element: Annotated[Float64s, Given(f"all_elements, {ELEMENT_COLUMNS}", written=True)]
    per_path: Annotated[Float64s, Given(f"paths, {PATH_COLUMNS}", written=True)]
    end_gradients: Annotated[Float64s, Given("paths, 2, dim", written=True)]
    modes: Annotated[Float64s, Given("all_elements * find_modes, terms, dim", written=True)]

    #: Unknowns: between the starts of two elements, in one element, and in the longest path.
    stride: Annotated[int, Size("degree * dim")]
    band: Annotated[int, Size("stride + dim")]
    most_rows: Annotated[int, Size("most_elements * stride + dim")]

    #: Working memory, with one path in each lane.
    origin: Annotated[Registers, Made("dim")]
    #: The first row of each lane's last vertex.
    free: Annotated[Registers, Made("1")]
    #: 1 / span for each element, and 0 for padding.
    rates: Annotated[Registers, Made("most_elements")]
    barrier_weights: Annotated[Registers, Made("most_elements")]
    path: Annotated[Registers, Made("most_rows")]
    trial: Annotated[Registers, Made("most_rows")]
    step: Annotated[Registers, Made("most_rows")]
    inverse: Annotated[Registers, Made("most_rows")]
    matrix: Annotated[Registers, Made("most_rows, band")]
    states: Annotated[Registers, Made("most_elements, fine_nodes, state_size")]
    records: Annotated[Registers, Made("most_elements, fine_nodes, record_size")]
    #: The even and odd parts of some derivatives, over the nodes of one element.
    folded: Annotated[Registers, Made("fine_nodes + 1, 4")]
    #: One element's residual at each node, and one factored metric.
    departures: Annotated[Registers, Made("fine_nodes, dim")]
    metric: Annotated[Registers, Made("dim, dim")]
    metric_inverse: Annotated[Registers, Made("dim")]
    element_results: Annotated[Registers, Made(f"most_elements, {ELEMENT_COLUMNS}")]
    path_results: Annotated[Registers, Made(f"{PATH_COLUMNS}")]

    #: For `sliding_solve` alone: the address of the kernel `level`, or 0, and the joints.
    level_kernel: int
    level_parameters: Annotated[Float64s, Given("of_level")]
    level_size: Annotated[int, Size("1 + dim + dim * dim")]
    joints: Annotated[int, Size("most_elements * (level_kernel != 0)")]
    levels: Annotated[Int64s, Given("all_elements * (level_kernel != 0)")]
    values: Annotated[Float64s, Given("all_elements * (level_kernel != 0)")]
    #: At the start of each element: the kernel's inputs and outputs, and the level to keep to.
    at_joints: Annotated[Registers, Made("joints, dim + 1")]
    on_levels: Annotated[Registers, Made("joints, level_size")]
    targets: Annotated[Registers, Made("joints")]
    ways: Annotated[Registers, Made("joints, dim")]
    multipliers: Annotated[Registers, Made("joints")]
    energies: Annotated[Registers, Made("joints")]
    element_gradient: Annotated[Registers, Made("band")]
    #: For each element, one over the metric's diagonal.
    ease: Annotated[Registers, Made("joints, dim")]

    #: For `holding`: each element's level or -1; the basis at the places that are held, if any;
    #: and the matrix from moves there to the inner coefficients.
    held: Annotated[Int64s, Given("all_elements * (level_kernel != 0)")]
    place_values: Annotated[Float64s, Given("places, terms")]
    place_fit: Annotated[Float64s, Given("places, places")]
    places: int
    held_levels: Annotated[Registers, Made("joints")]
    at_places: Annotated[Registers, Made("joints, places, dim + 1")]
    on_places: Annotated[Registers, Made("joints, places, level_size")]
    place_targets: Annotated[Registers, Made("joints, places")]

    #: For `closest`: the address of the kernel `clearance`, or 0; and the matrix from an element's
    #: coefficients to those of the powers of s.
    clearance_kernel: int
    clearance_parameters: Annotated[Float64s, Given("of_clearance")]
    monomials: Annotated[Float64s, Given("terms, terms")]
    sample_size: Annotated[int, Size("4 + dim")]
    powers: Annotated[Registers, Made("band")]
    at_sample: Annotated[Registers, Made("2 * dim + 1")]
    brackets: Annotated[Registers, Made("4, sample_size")]
    closest: Annotated[Registers, Made(f"joints, {STRETCHES}, sample_size")]

    #: For `truncated_newton` alone: the metric's diagonal on each element, how far each element
    #: yields to a force along each coordinate, and the vectors of conjugate gradients.
    diagonals: Annotated[Float64s, Given("with_diagonals, dim")]
    compliances: Annotated[Registers, Made("most_elements * (with_diagonals != 0), dim")]
    krylov: Annotated[Registers, Made("3 * (with_diagonals != 0), most_rows")]

    def constants(self) -> tuple[str, ...]:
        """Small blocks gain most from unrolling: a quarter of the time."""
        sizes = (
            "dim",
            "degree",
            "stride",
            "band",
            "state_size",
            "record_size",
            "nodes",
            "fine_nodes",
        )
        return sizes if self.dim <= 4 and self.degree > 1 and not self.level_kernel else ()


SLIDING = Routine(Newton, "sliding.sliding_solve")
TRUNCATED = Routine(Newton, "truncated.truncated_newton")
NEWTON = Routine(Newton, "solve.newton_solve")

"""What the Newton solve takes and gives, and the memory that it works in."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float64s, Given, Int64s, Made, Registers, Size

#: Results per element: its length and energy, the error of its quadrature, and two more error
#: indicators. With walls also: the energy that their forces cost, how far the element goes past
#: one, in units of the clearance that it should keep, and the sine of its angle to the wall there.
LENGTH, ENERGY, QUADRATURE, RESIDUAL, TAIL, WALL_COST, DEPTH, SINE, ELEMENT_COLUMNS = range(9)
#: Results per path: the energy that Newton's method has still to gain, and the second variation.
REMAINING, SECOND_VARIATION, PATH_COLUMNS = range(3)
#: An element's marks. If its start is a junction, that stays where `level + normal . x` equals
#: `VALUE`. Its inner points may be constrained to `INNER_LEVEL`. A level of -1 means none. The
#: normal starts at column `NORMAL`, and the reference point of `_emit.walls` follows it.
LEVEL, VALUE, INNER_LEVEL, NORMAL = range(4)
#: The places in an element at which the walls are checked. Every other one is a contact point, at
#: which they push.
SAMPLES, CONTACTS = 13, 7


class Newton(NamedTuple):
    #: The address of the kernel `energy` or `branch_energy`, and its sizes: see `_emit.layout`.
    kernel: int
    parameters: Annotated[Float64s, Given("any_number")]
    state_size: int
    record_size: int

    #: The paths, as in `Paths`. Those listed in `order`, by rising size, are solved.
    origins: Annotated[Float64s, Given("paths, dim")]
    starts: Annotated[Int64s, Given("paths + 1")]
    coefficients: Annotated[Float64s, Given("all_elements, terms, dim")]
    spans: Annotated[Float64s, Given("all_elements")]
    marks: Annotated[Float64s, Given("all_elements, mark_columns")]
    #: Per path, as shares of its energy: what Newton's steps and what the walls may leave ungained.
    tolerances: Annotated[Float64s, Given("paths, 2")]
    order: Annotated[Int64s, Given("listed")]
    listed: int
    dim: int
    degree: Annotated[int, Size("terms - 1")]
    #: 0 for paths with no walls and no junctions.
    mark_columns: int
    most_elements: int
    most_steps: int
    #: Another thread may set it while the loop runs: see `Call.interruptibly`.
    stop: Annotated[Int64s, Given("1")]
    #: Whether to find each path's second variation and softest mode. Only on a smooth surface.
    find_modes: int

    #: The rule that is minimised, and the finer one that measures: see `basis.rule_table`.
    rule: Annotated[Float64s, Given("rule_rows, nodes")]
    fine_rule: Annotated[Float64s, Given("fine_rows, fine_nodes")]
    nodes: int
    fine_nodes: int
    #: See `products.product_table`.
    products: Annotated[Float64s, Given("terms, terms, (nodes + 1) // 2, 4")]

    #: Results.
    solved: Annotated[Float64s, Made("all_elements, terms, dim")]
    per_element: Annotated[Float64s, Made(f"all_elements, {ELEMENT_COLUMNS}")]
    per_path: Annotated[Float64s, Made(f"paths, {PATH_COLUMNS}")]
    end_gradients: Annotated[Float64s, Made("paths, 2, dim")]
    modes: Annotated[Float64s, Made("all_elements * find_modes, terms, dim")]

    #: Unknowns: between the starts of two elements, in one element, and in the longest path.
    stride: Annotated[int, Size("degree * dim")]
    band: Annotated[int, Size("stride + dim")]
    most_rows: Annotated[int, Size("most_elements * stride + dim")]

    #: Working memory, with one path in each lane.
    origin: Annotated[Registers, Made("dim")]
    #: The first row of each lane's last vertex.
    free: Annotated[Registers, Made("1")]
    own_tolerances: Annotated[Registers, Made("2")]
    #: 1 / span for each element, and 0 for padding.
    rates: Annotated[Registers, Made("most_elements")]
    own_marks: Annotated[Registers, Made("most_elements, mark_columns")]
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
    #: For each element, one over the metric's diagonal.
    inverse_diagonals: Annotated[Registers, Made("most_elements, dim")]

    #: For `walls`: how many there are, or 0, and the first that is a crease's; two kernels; and
    #: each basis function's values and slopes at the samples.
    walls: int
    first_crease: int
    wall_kernel: int
    wall_parameters: Annotated[Float64s, Given("of_walls")]
    curvature_kernel: int
    curvature_parameters: Annotated[Float64s, Given("of_curvature")]
    samples: Annotated[Float64s, Given(f"2, {SAMPLES}, terms")]
    wall_size: Annotated[int, Size("walls * (1 + dim)")]
    at_walls: Annotated[Registers, Made(f"{SAMPLES}, 2 * dim")]
    on_walls: Annotated[Registers, Made(f"most_elements * {CONTACTS} + {SAMPLES}, wall_size")]
    #: For each contact point and wall: the seven numbers that `walls` names.
    contacts: Annotated[Registers, Made(f"most_elements, {CONTACTS}, walls, 7")]
    #: Whether any wall pushes each contact point; and the contacts that bear on a step.
    is_pushed: Annotated[Int64s, Made(f"most_elements * (walls != 0), {CONTACTS}")]
    ahead: Annotated[Int64s, Made(f"most_elements, {CONTACTS}, walls")]
    springs: Annotated[Registers, Made("1")]
    at_curvature: Annotated[Registers, Made("2 * dim + walls")]
    wall_hessian: Annotated[Registers, Made("dim, dim")]
    #: The multipliers, if they are wanted.
    find_forces: int
    forces: Annotated[Float64s, Made(f"all_elements * find_forces, {CONTACTS}, walls")]
    junction_forces: Annotated[Float64s, Made("all_elements * find_forces")]

    #: For `junctions`: the address of the kernel `level`, or 0 if no breakpoint slides.
    level_kernel: int
    level_parameters: Annotated[Float64s, Given("of_level")]
    level_size: Annotated[int, Size("1 + dim + dim * dim")]
    breakpoints: Annotated[int, Size("most_elements * (mark_columns != 0)")]
    #: At the start of each element: the kernel's inputs and outputs, the move that raises the
    #: level by 1, and the multiplier.
    at_breakpoints: Annotated[Registers, Made("breakpoints, dim + 1")]
    on_levels: Annotated[Registers, Made("breakpoints, level_size")]
    projections: Annotated[Registers, Made("breakpoints, dim")]
    multipliers: Annotated[Registers, Made("breakpoints")]
    #: For each element: its energy, the gradient of that, and its stiffness along the path.
    energies: Annotated[Registers, Made("breakpoints")]
    energy_gradients: Annotated[Registers, Made("breakpoints, band")]
    retained: Annotated[Registers, Made("breakpoints")]

    #: For `level_sets`: the basis at the inner points that are constrained, if any, and the matrix
    #: from moves of those points to the inner coefficients.
    place_values: Annotated[Float64s, Given("places, terms")]
    place_fit: Annotated[Float64s, Given("places, places")]
    places: int
    pull: Annotated[Registers, Made("band")]
    at_places: Annotated[Registers, Made("breakpoints, places, dim + 1")]
    on_places: Annotated[Registers, Made("breakpoints, places, level_size")]
    place_targets: Annotated[Registers, Made("breakpoints, places")]

    #: For `truncated_newton` alone: the metric's diagonal on each element, how far each element
    #: yields to a force along each coordinate, and the vectors of conjugate gradients.
    diagonals: Annotated[Float64s, Given("with_diagonals, dim")]
    compliances: Annotated[Registers, Made("most_elements * (with_diagonals != 0), dim")]
    krylov: Annotated[Registers, Made("3 * (with_diagonals != 0), most_rows")]

    def constants(self) -> tuple[str, ...]:
        """The sizes to compile in. On small blocks, unrolled loops save a quarter of the time."""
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
        # A field that is 0 is compiled in too, which drops the code for it.
        unused: tuple[str, ...] = ("find_modes",) if self.level_kernel or self.dim != 2 else ()
        if self.level_kernel:
            return unused + sizes if self.dim == 2 and self.degree > 1 else unused
        unused += ("level_kernel",) if self.walls else ("level_kernel", "walls", "mark_columns")
        if self.dim <= 4 and self.degree > 1:
            return (*unused, *sizes, "mark_columns") if self.walls else unused + sizes
        return unused


TRUNCATED = Routine(Newton, "truncated.truncated_newton")
NEWTON = Routine(Newton, "solve.newton_solve")

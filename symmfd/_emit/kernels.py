"""The kernels that a manifold can have. Each function's docstring states its inputs and outputs.

All are built from the energy density q(x, v) = v^T g(x) v, so their size follows the formula's and
not the number of entries in g or its derivatives.
"""

from collections.abc import Callable

from symmfd._definition import limits
from symmfd._definition.array_values import rows_at_once
from symmfd._derive.arrays.matrices import transposed
from symmfd._derive.arrays.operations import Contract, Gather, Scatter, Stack
from symmfd._derive.formulas import Formulas, formulas_of
from symmfd._emit import branches, contacts, declared, enclosure, pullbacks
from symmfd._emit.clearance import clearance
from symmfd._emit.graph import (
    Term,
    TooLarge,
    directional,
    gradient,
    sensitivities,
    substituted,
)
from symmfd._emit.printer import source
from symmfd._emit.terms import Signature, Terms, parts_in, whole


def energy(terms: Terms) -> Signature:
    """(x, v, unused) -> q, q, and the first and second derivatives of q in (x, v)."""
    q = terms.density()
    return [*terms.x, *terms.v, *terms.graph.inputs("w", 1)], [], terms.record(q, q)


def barrier(terms: Terms) -> Signature:
    """(x, v, w) -> as `energy`, for q - w sum(log(margin)); the second output stays q."""
    q, (weight,) = terms.density(), terms.graph.inputs("w", 1)
    value = q - weight * terms.graph.total(margin.call("log") for margin in terms.margins())
    return [*terms.x, *terms.v, weight], [], terms.record(value, q)


def hessian_product(terms: Terms) -> Signature:
    """(x, v, unused, dx, dv) -> q, q, q's gradient in (x, v), and its Hessian times (dx, dv)."""
    q, state, coordinates = terms.density(), terms.x + terms.v, terms.formulas.coordinates
    slope, way = gradient(q, state), terms.like(coordinates, "dx") + terms.like(coordinates, "dv")
    product = directional(slope, dict(zip(state, way, strict=True)))
    return [*state, *terms.graph.inputs("w", 1), *way], [], [q, q, *slope, *product]


def density(terms: Terms) -> Signature:
    """(x, v) -> q."""
    return terms.x + terms.v, [], [terms.density()]


def momentum(terms: Terms) -> Signature:
    """(x, v) -> g v."""
    return terms.x + terms.v, [], [0.5 * slope for slope in gradient(terms.density(), terms.v)]


def slopes(terms: Terms) -> Signature:
    """(x, v) -> q, and its gradient in (x, v)."""
    q = terms.density()
    return terms.x + terms.v, [], [q, *gradient(q, terms.x + terms.v)]


def force(terms: Terms) -> Signature:
    """(x, v) -> g x'' along a geodesic, by the Euler-Lagrange equations."""
    q, along = terms.density(), dict(zip(terms.x, terms.v, strict=True))
    drift = directional(gradient(q, terms.v), along)
    pairs = zip(gradient(q, terms.x), drift, strict=True)
    return terms.x + terms.v, [], [0.5 * (pull - change) for pull, change in pairs]


def embedding(terms: Terms) -> Signature:
    """(x, v) -> F(x), J(x) v."""
    image, rate = terms.pushed()
    return terms.x + terms.v, [], image + rate


def inverse(terms: Terms) -> Signature:
    """An ambient point -> its base point."""
    point = terms.like(terms.formulas.ambient, "s")
    return point, [], whole(terms.lowering(terms.formulas.ambient, point), terms.formulas.inverse)


def asymmetry(terms: Terms) -> Signature:
    """x -> for a metric M that is one array: the sums of |M - M^T| and of |M|."""
    (square,) = whole(terms.lower, [terms.formulas.square])
    gap = square - transposed(square.shape)(square)
    return terms.x, [], [gap.call("abs").summed(), square.call("abs").summed()]


def constraints(terms: Terms) -> Signature:
    """(x, v) -> q, each constraint's margin, then the rate of each along v."""
    margins = [terms.lower(margin) for margin in terms.formulas.constraints]
    rates = directional(margins, dict(zip(terms.x, terms.v, strict=True)))
    return terms.x + terms.v, [], [terms.density(), *margins, *rates]


def distance(terms: Terms) -> Signature:
    """(a, b) -> the closed form, its rounding error in epsilons, and its gradient in (a, b)."""
    length, ends = terms.closed_form(), terms.a + terms.b
    slopes = sensitivities(length, ends)
    # Each operation errs by an epsilon of its result, and that reaches the length by its slope.
    rounded = (term for term in slopes if term.operands and not _is_exact(term))
    errors = (_scaled(slopes[term], _magnitude(term)).call("abs").summed() for term in rounded)
    found = (slopes.get(end, terms.graph.zero).broadcast(end.shape) for end in ends)
    return ends, [], [length, terms.graph.total(errors), *found]


def _magnitude(term: Term) -> Term:
    """What its rounding error is a share of. The terms of a sum may be far larger than the sum."""
    if isinstance(term.operation, Contract | Scatter):
        return term.graph.apply(term.operation, *(x.call("abs") for x in term.operands))
    return term


def _scaled(slope: Term, value: Term) -> Term:
    """Their product, but 0 in a branch that is not taken."""
    if slope.operation == "if_positive" and slope.operands[2] is slope.graph.zero:
        return slope.graph.apply("if_positive", slope.operands[0], slope.operands[1] * value, 0)
    return slope * value


def _is_exact(term: Term) -> bool:
    scaling = term.operation == "*" and abs(term.operands[0].constant or 0) in (0.5, 1, 2)
    is_copy = isinstance(term.operation, Gather | Stack)
    return scaling or is_copy or term.operation in ("abs", "floor", "if_positive")


def distance_column(terms: Terms) -> Signature:
    """b -> b, then the costly parts of the closed form that depend on b alone."""
    return terms.b, [], terms.b + _parts_in_b(terms)


def distance_row(terms: Terms) -> Signature:
    """The outputs of `distance_column` -> the closed form, with a among the parameters."""
    parts = _parts_in_b(terms)
    given = terms.graph.arrays("c", [part.shape for part in parts])
    length = substituted(terms.closed_form(), dict(zip(parts, given, strict=True)))
    return terms.b + given, terms.a, [length]


def _parts_in_b(terms: Terms) -> list[Term]:
    """Every row of a matrix would compute these again. Tracing lifts out the parts in a."""
    return parts_in(terms.b, terms.a, [terms.closed_form()])


_KERNELS: dict[str, Callable[[Terms], Signature]] = {
    kernel.__name__: kernel
    for kernel in (
        *(energy, barrier, hessian_product, clearance, density, momentum, slopes, force),
        *(embedding, inverse, constraints, distance, distance_column, distance_row),
        *(declared.gluings, *declared.KERNELS),
        *(*enclosure.KERNELS, *branches.KERNELS, *contacts.KERNELS, *pullbacks.KERNELS, asymmetry),
    )
}


def kernel_source(formulas: Formulas, name: str) -> str:
    if _KERNELS[name] in declared.KERNELS:
        formulas = formulas_of(formulas.definition, keeps_vectors=formulas.definition.dim > 2)
    terms = Terms(
        formulas, rows_at_once(formulas.definition.arrays) if name.endswith("_pullback") else 1
    )
    try:
        inputs, further, outputs = _KERNELS[name](terms)
    except TooLarge:
        raise formulas.definition.source.error(
            ("embedding" if formulas.embedding else "metric",),
            f"with its derivatives, this is past the limit of {limits.KERNEL_SIZE:,} operations."
            " Simplify it, or give its numbers as array parameters.",
        ) from None
    return source(
        f"{name}: {_KERNELS[name].__doc__}", inputs, terms.p + further, outputs, terms.arrays
    )

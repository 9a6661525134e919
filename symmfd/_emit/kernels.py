"""The kernels that a manifold can have. Each function's docstring states its inputs and outputs.

All are built from the energy density q(x, v) = v^T g(x) v, so their size follows the formula's and
not the number of entries in g or its derivatives.
"""

from collections.abc import Callable

from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.symmetry import can_be_examined, is_small, reduced_metric
from symmfd._emit import layout
from symmfd._emit.graph import (
    Graph,
    Term,
    dependents,
    directional,
    gradient,
    in_order,
    sensitivities,
    substituted,
)
from symmfd._emit.lowering import Lowering
from symmfd._emit.printer import source

#: Inputs, further parameters, and outputs.
Signature = tuple[list[Term], list[Term], list[Term]]


class _Terms:
    """A manifold's formulas, lowered into one graph."""

    def __init__(self, formulas: Formulas) -> None:
        self.formulas, self.graph = formulas, Graph()
        dim = len(formulas.coordinates)
        self.x, self.v, self.a, self.b = (self.graph.inputs(prefix, dim) for prefix in "xvab")
        self.p = self.graph.inputs("p", len(formulas.parameters))
        self.lower = self.lowering(formulas.coordinates, self.x)

    def lowering(self, symbols: list[object], terms: list[Term]) -> Lowering:
        pairs = zip([*symbols, *self.formulas.parameters], [*terms, *self.p], strict=True)
        return Lowering(self.graph, dict(pairs))

    def pushed(self) -> tuple[list[Term], list[Term]]:
        """F(x) and J(x) v."""
        image = [self.lower(entry) for entry in self.formulas.embedding]
        return image, directional(image, dict(zip(self.x, self.v, strict=True)))

    def quadratic(self, entries: Entries, w: list[Term]) -> Term:
        """w^T M w. Equal entries are multiplied once, so a conformal factor costs one product."""
        by_entry: dict[Term, list[Term]] = {}
        for (i, j), entry in entries.items():
            by_entry.setdefault(self.lower(entry), []).append((2.0 - (i == j)) * (w[i] * w[j]))
        return self.graph.total(g * self.graph.total(terms) for g, terms in by_entry.items())

    def density(self) -> Term:
        """q, through the embedding or through the reduced metric, whichever takes fewer steps."""
        formulas = self.formulas
        forms = [self.quadratic(formulas.form, self.pushed()[1] if formulas.embedding else self.v)]
        if is_small(formulas) and can_be_examined(formulas):
            forms.append(self.quadratic(reduced_metric(formulas), self.v))
        return min(forms, key=lambda q: sum(_cost(term) for term in in_order([q])))

    def margins(self) -> list[Term]:
        formulas, lower = self.formulas, self.lower
        return [
            *(self.x[i] - lower(bound) for i, bound in formulas.lower.items()),
            *(lower(bound) - self.x[i] for i, bound in formulas.upper.items()),
            *map(lower, formulas.constraints),
        ]

    def record(self, integrand: Term, q: Term) -> list[Term]:
        """The integrand to second order, as `layout` places it."""
        dim, variables = len(self.x), self.x + self.v
        slope, record = gradient(integrand, variables), [q] * layout.record_size(dim)
        record[layout.INTEGRAND], record[layout.DENSITY] = integrand, q
        for i, z in enumerate(variables):
            record[layout.GRADIENT + i] = slope[i]
            for j, entry in enumerate(directional(slope[: i + 1], {z: self.graph.one})):
                record[layout.second(dim, i, j)] = entry
        return record

    def closed_form(self) -> Term:
        formulas = self.formulas
        return self.lowering(formulas.start + formulas.end, self.a + self.b)(formulas.distance)


def _cost(term: Term) -> int:
    return 1 if term.operation in ("+", "-", "*") else 10 * len(term.operands)


def energy(terms: _Terms) -> Signature:
    """(x, v, unused) -> q, q, and the first and second derivatives of q in (x, v)."""
    q = terms.density()
    return [*terms.x, *terms.v, *terms.graph.inputs("w", 1)], [], terms.record(q, q)


def barrier(terms: _Terms) -> Signature:
    """(x, v, w) -> as `energy`, for q - w sum(log(margin)); the second output stays q."""
    q, (weight,) = terms.density(), terms.graph.inputs("w", 1)
    value = q - weight * terms.graph.total(margin.call("log") for margin in terms.margins())
    return [*terms.x, *terms.v, weight], [], terms.record(value, q)


def density(terms: _Terms) -> Signature:
    """(x, v) -> q."""
    return terms.x + terms.v, [], [terms.density()]


def momentum(terms: _Terms) -> Signature:
    """(x, v) -> g v."""
    return terms.x + terms.v, [], [0.5 * slope for slope in gradient(terms.density(), terms.v)]


def force(terms: _Terms) -> Signature:
    """(x, v) -> g x'' along a geodesic, by the Euler-Lagrange equations."""
    q, along = terms.density(), dict(zip(terms.x, terms.v, strict=True))
    drift = directional(gradient(q, terms.v), along)
    pairs = zip(gradient(q, terms.x), drift, strict=True)
    return terms.x + terms.v, [], [0.5 * (pull - change) for pull, change in pairs]


def embedding(terms: _Terms) -> Signature:
    """(x, v) -> F(x), J(x) v."""
    image, rate = terms.pushed()
    return terms.x + terms.v, [], image + rate


def inverse(terms: _Terms) -> Signature:
    """An ambient point -> its base point."""
    point = terms.graph.inputs("s", len(terms.formulas.ambient))
    return (
        point,
        [],
        list(map(terms.lowering(terms.formulas.ambient, point), terms.formulas.inverse)),
    )


def constraints(terms: _Terms) -> Signature:
    """(x, v) -> q, each constraint's margin, then the rate of each along v."""
    margins = [terms.lower(margin) for margin in terms.formulas.constraints]
    rates = directional(margins, dict(zip(terms.x, terms.v, strict=True)))
    return terms.x + terms.v, [], [terms.density(), *margins, *rates]


def distance(terms: _Terms) -> Signature:
    """(a, b) -> the closed form, its rounding error in epsilons, and its gradient in (a, b)."""
    length, ends = terms.closed_form(), terms.a + terms.b
    slopes = sensitivities(length, ends)
    # Each operation errs by an epsilon of its result, and that reaches the length by its slope.
    rounded = (term for term in slopes if term.operands and not _is_exact(term))
    error = terms.graph.total((slopes[term] * term).call("abs") for term in rounded)
    return ends, [], [length, error, *(slopes.get(end, terms.graph.zero) for end in ends)]


def _is_exact(term: Term) -> bool:
    scaling = term.operation == "*" and abs(term.operands[0].constant or 0) in (0.5, 1, 2)
    return scaling or term.operation in ("abs", "floor", "if_positive")


def distance_column(terms: _Terms) -> Signature:
    """b -> b, then the costly parts of the closed form that depend on b alone."""
    return terms.b, [], terms.b + _parts_in_b(terms)


def distance_row(terms: _Terms) -> Signature:
    """The outputs of `distance_column` -> the closed form, with a among the parameters."""
    parts = _parts_in_b(terms)
    given = terms.graph.inputs("c", len(parts))
    length = substituted(terms.closed_form(), dict(zip(parts, given, strict=True)))
    return terms.b + given, terms.a, [length]


def _parts_in_b(terms: _Terms) -> list[Term]:
    """Every row of a matrix would compute these again. Tracing lifts out the parts in a."""
    program = in_order([terms.closed_form()])
    in_a, in_b = dependents(program, terms.a), dependents(program, terms.b)
    costly = dependents(program, [term for term in in_b - in_a if _cost(term) > 1])
    used = {operand for term in in_a for operand in term.operands}
    return [term for term in program if term in used and term in costly and term not in in_a]


_KERNELS: dict[str, Callable[[_Terms], Signature]] = {
    kernel.__name__: kernel
    for kernel in (
        *(energy, barrier, density, momentum, force),
        *(embedding, inverse, constraints, distance, distance_column, distance_row),
    )
}


def kernel_source(formulas: Formulas, name: str) -> str:
    terms = _Terms(formulas)
    inputs, further, outputs = _KERNELS[name](terms)
    return source(f"{name}: {_KERNELS[name].__doc__}", inputs, terms.p + further, outputs)

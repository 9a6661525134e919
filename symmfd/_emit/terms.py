"""A manifold's formulas as terms of one graph, from which every kernel is built."""

from symmfd._derive.arrays.calls import shape_of
from symmfd._derive.arrays.matrices import Triangle
from symmfd._derive.arrays.operations import Contract
from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.symmetry import can_be_examined, is_small, reduced_metric
from symmfd._emit.fourier import fourier_form
from symmfd._emit.graph import Graph, Term, dependents, directional, in_order
from symmfd._emit.hessian import second_order
from symmfd._emit.lowering import Lowering

# A Fourier series is tried only for a formula of at least this many steps. A shorter one costs less
# than the rest of a Newton step.
_WORTH_A_SERIES = 80

#: Inputs, further parameters, and outputs.
Signature = tuple[list[Term], list[Term], list[Term]]


class Terms:
    """A manifold's formulas, lowered into one graph."""

    def __init__(self, formulas: Formulas, rows: int = 1) -> None:
        """With several `rows`, each input holds as many points, on its axis of directions."""
        self.formulas, self.graph, self.rows = formulas, Graph(), rows
        self.x, self.v, self.a, self.b = (self.like(formulas.coordinates, name) for name in "xvab")
        self.p = self.graph.inputs("p", len(formulas.parameters))
        self.arrays = self.graph.arrays("A", [formulas.shapes[A] for A in formulas.arrays])
        #: Whether derivatives in the parameters will be taken.
        self.in_parameters = False
        self.along = dict(zip(self.x, self.v, strict=True))
        self.lower = self.lowering(formulas.coordinates, self.x, self.along)

    def like(self, symbols: list[object], prefix: str) -> list[Term]:
        """An input for each symbol."""
        shapes = [self.formulas.shapes.get(symbol, ()) for symbol in symbols]
        return self.graph.arrays(prefix, shapes, self.rows)

    def lowering(
        self, symbols: list[object], terms: list[Term], velocity: dict[Term, Term] | None = None
    ) -> Lowering:
        formulas, known = self.formulas, [*terms, *self.p, *self.arrays]
        pairs = zip([*symbols, *formulas.parameters, *formulas.arrays], known, strict=True)
        return Lowering(self.graph, dict(pairs), velocity)

    def pushed(self) -> tuple[list[Term], list[Term]]:
        """F(x) and J(x) v."""
        image = whole(self.lower, self.formulas.embedding)
        rates = directional(image, self.along)
        return image, [rate.broadcast(f.shape) for rate, f in zip(rates, image, strict=True)]

    def quadratic(self, entries: Entries, w: list[Term]) -> Term:
        """w^T M w. Equal entries are multiplied once, so a conformal factor costs one product."""
        by_entry: dict[Term, list[Term]] = {}
        for (i, j), entry in entries.items():
            products = by_entry.setdefault(self.lower(entry), [])
            products.append(self._square(w[i]) if i == j else 2.0 * (w[i] * w[j]))
        return self.graph.total(g * self.graph.total(terms) for g, terms in by_entry.items())

    def _square(self, w: Term) -> Term:
        """|w|^2. If w ends in a layer W, W's triangular factor is used, which has fewer rows."""
        if isinstance(w.operation, Contract) and not self.in_parameters:
            matrix, u = w.operands
            indices = w.operation.indices
            is_constant = not set(in_order([matrix])) & {*self.x, *self.v}
            if indices == "ij,j->i" and is_constant and matrix.shape[0] >= matrix.shape[1]:
                factor = Triangle(matrix.shape)
                w = Contract(indices, factor.shape, u.shape)(factor(matrix), u)
        return (w * w).summed()

    def density(self) -> Term:
        """q, in whichever of its forms has the cheaper derivatives."""
        formulas = self.formulas
        if formulas.line_element is not None:
            forms = [self.lower(formulas.line_element)]
        else:
            velocity = self.pushed()[1] if formulas.embedding else self.v
            forms = [self.quadratic(formulas.form, velocity)]
            if is_small(formulas) and can_be_examined(formulas):
                forms.append(self.quadratic(reduced_metric(formulas), self.v))
        q = min(forms, key=lambda q: sum(map(cost, in_order([q]))))
        series = fourier_form(q, self.x, self.v) if len(in_order([q])) > _WORTH_A_SERIES else q
        return q if series is q else min(q, series, key=self._cost_of_hessian)

    def _cost_of_hessian(self, q: Term) -> int:
        """Estimate the Hessian's cost: each step counts once more for each variable it uses."""
        program = in_order([q])
        return sum(len(dependents(program, [variable])) for variable in self.x + self.v)

    def margins(self) -> list[Term]:
        formulas, lower = self.formulas, self.lower
        return [
            *(self.x[i] - lower(bound) for i, bound in formulas.lower.items()),
            *(lower(bound) - self.x[i] for i, bound in formulas.upper.items()),
            *map(lower, formulas.constraints),
        ]

    def record(self, q: Term) -> list[Term]:
        """q with its gradient and Hessian, in the order of `layout`."""
        slope, triangle = second_order(q, self.x, self.v)
        return [q, *slope, *triangle]

    def closed_form(self) -> Term:
        formulas = self.formulas
        return self.lowering(formulas.start + formulas.end, self.a + self.b)(formulas.distance)


def whole(lower: Lowering, expressions: list[object]) -> list[Term]:
    """The expressions lowered to terms, each broadcast to its full shape, as an output needs."""
    return [lower(entry).broadcast(shape_of(entry)) for entry in expressions]


def parts_in(own: list[Term], others: list[Term], outputs: list[Term]) -> list[Term]:
    """The costly values that depend on `own` inputs alone, and are used with the `others`."""
    program = in_order(outputs)
    in_others, in_own = dependents(program, others), dependents(program, own)
    costly = dependents(program, [term for term in in_own - in_others if cost(term) > 1])
    used = {operand for term in in_others for operand in term.operands}
    return [term for term in program if term in used and term in costly and term not in in_others]


def cost(term: Term) -> int:
    """The rough cost of a term, in additions."""
    return 1 if term.operation in ("+", "-", "*") else 10 * len(term.operands)

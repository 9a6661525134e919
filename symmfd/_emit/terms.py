"""A manifold's formulas as terms of one graph, from which every kernel is built."""

from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.symmetry import can_be_examined, is_small, reduced_metric
from symmfd._emit import layout
from symmfd._emit.graph import Graph, Term, directional, gradient, in_order
from symmfd._emit.lowering import Lowering

#: Inputs, further parameters, and outputs.
Signature = tuple[list[Term], list[Term], list[Term]]


class Terms:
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
        return min(forms, key=lambda q: sum(cost(term) for term in in_order([q])))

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


def cost(term: Term) -> int:
    """Roughly, in additions."""
    return 1 if term.operation in ("+", "-", "*") else 10 * len(term.operands)

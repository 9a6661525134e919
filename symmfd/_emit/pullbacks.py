"""Kernels for the gradient in the parameters of a weighted sum of some outputs.

Each takes a weight for every output after its other inputs, and gives the gradient in the scalar
parameters and then in the arrays. It is summed over the rows that the inputs hold.
"""

from collections.abc import Callable

from symmfd._emit.graph import Term, gradient
from symmfd._emit.terms import Signature, Terms
from symmfd._emit.walls import reference, wall_margins


def _pulled_back(terms: Terms, inputs: list[Term], find: Callable[[], list[Term]]) -> Signature:
    terms.in_parameters = True
    outputs = find()
    weights = terms.graph.arrays("w", [()] * len(outputs), terms.rows)
    total = terms.graph.total(w * output for w, output in zip(weights, outputs, strict=True))
    return inputs + weights, [], gradient(total, terms.p + terms.arrays)


def density_pullback(terms: Terms) -> Signature:
    """(x, v, weight): of q."""
    return _pulled_back(terms, terms.x + terms.v, lambda: [terms.density()])


def distance_pullback(terms: Terms) -> Signature:
    """(a, b, weight): of the closed form."""
    return _pulled_back(terms, terms.a + terms.b, lambda: [terms.closed_form()])


def walls_pullback(terms: Terms) -> Signature:
    """(x, reference, weights): of the margins of the walls."""
    return _pulled_back(terms, terms.x + reference(terms), lambda: wall_margins(terms))


def periods_pullback(terms: Terms) -> Signature:
    """(x, weights): of the periods, in the order of their coordinates."""
    periods = terms.formulas.periods
    return _pulled_back(terms, terms.x, lambda: [terms.lower(periods[i]) for i in sorted(periods)])


KERNELS = (density_pullback, distance_pullback, walls_pullback, periods_pullback)

"""The kernels of a closed form for the distance: one pair with its error, and a whole matrix."""

from symmfd._derive.arrays.eigenvalues import Eigenvalues
from symmfd._derive.arrays.operations import Contract, Gather, Scatter, Stack
from symmfd._derive.arrays.symmetric import MatrixFunction
from symmfd._emit.graph import Term, sensitivities, substituted
from symmfd._emit.terms import Signature, Terms, parts_in


def distance(terms: Terms) -> Signature:
    """(a, b) -> the closed form, its rounding error in epsilons, and its gradient in (a, b)."""
    length, ends = terms.closed_form(), terms.a + terms.b
    slopes = sensitivities(length, ends)
    # Each operation errs by an epsilon of its result, and that reaches the length by its slope.
    unread = _read_by_eigenvectors(list(slopes))
    rounded = (x for x in slopes if x.operands and not (_is_exact(x) or x in unread))
    errors = (_scaled(slopes[term], _magnitude(term)).call("abs").summed() for term in rounded)
    found = (slopes.get(end, terms.graph.zero).broadcast(end.shape) for end in ends)
    return ends, [], [length, terms.graph.total(errors), *found]


def _read_by_eigenvectors(terms: list[Term]) -> set[Term]:
    """The matrix functions whose entries nothing reads, since `Eigenvalues` takes their table."""
    read = {
        operand
        for term in terms
        for k, operand in enumerate(term.operands)
        if not (isinstance(term.operation, Eigenvalues) and k == 1)
    }
    return {x for x in terms if isinstance(x.operation, MatrixFunction) and x not in read}


def _magnitude(term: Term) -> Term:
    """The size that a term's rounding error is relative to. For a sum, that is its terms' size."""
    if isinstance(term.operation, Contract | Scatter):
        return term.graph.apply(term.operation, *(x.call("abs") for x in term.operands))
    if isinstance(term.operation, Eigenvalues):
        return term.operation.rounding_scales(term)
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
    """The costly values that depend on b alone, which each row of a matrix would compute again."""
    return parts_in(terms.b, terms.a, [terms.closed_form()])


KERNELS = (distance, distance_column, distance_row)

"""The kernels of what a definition declares beside its geometry: maps, gluings and checks."""

import math
from itertools import accumulate

from symmfd._derive.arrays.operations import Gather, Scatter, Shape, strides_of
from symmfd._derive.declared import EPSILON, declared, gluings_of, requirements
from symmfd._emit.graph import Term, directional, gradient, substituted
from symmfd._emit.terms import Signature, Terms, parts_in, whole

# The inverse has given a point back if it is this close, as a share of its size.
_SAME_COPY = 1e-6


def gluings(terms: Terms) -> Signature:
    """(x, v) -> for each gluing, the image of x and then that of v."""
    outputs: list[Term] = []
    for formulas in gluings_of(terms.formulas):
        image = [terms.lower(entry) for entry in formulas]
        outputs += image + directional(image, terms.along)
    return terms.x + terms.v, [], outputs


def declared_exp(terms: Terms) -> Signature:
    """(a, v) -> where the geodesic ends."""
    return terms.a + terms.v, [], _point(terms, *_lowered(terms, "exp"))


def declared_log(terms: Terms) -> Signature:
    """(a, b) -> the velocity at a."""
    return terms.a + terms.b, [], _logarithm(terms)


def declared_log_from(terms: Terms) -> Signature:
    """b -> the velocity at a, which is among the parameters."""
    return terms.b, terms.a, _logarithm(terms)


def declared_transport(terms: Terms) -> Signature:
    """(a, b, v) -> v, carried to b."""
    return terms.a + terms.b + terms.v, [], _vector(terms, terms.b, *_lowered(terms, "transport"))


def declared_log_column(terms: Terms) -> Signature:
    """b -> b, then the costly parts of the distance and the logarithm that depend on b alone."""
    return terms.b, [], terms.b + parts_in(terms.b, terms.a, _towards(terms))


def declared_log_row(terms: Terms) -> Signature:
    """The outputs of `declared_log_column` -> the distance and the velocity, from a parameter a."""
    outputs = _towards(terms)
    parts = parts_in(terms.b, terms.a, outputs)
    given = terms.graph.arrays("c", [part.shape for part in parts])
    known = dict(zip(parts, given, strict=True))
    return terms.b + given, terms.a, [substituted(output, known) for output in outputs]


def declared_sampler(terms: Terms) -> Signature:
    """Standard normal numbers -> a base point."""
    formulas = terms.formulas
    found = declared(formulas, "sampler")
    symbols = formulas.ambient if found.is_ambient else formulas.coordinates
    draws = terms.like(symbols, "s")
    return (
        draws,
        [],
        _point(terms, whole(terms.lowering(symbols, draws), found.members), found.is_ambient),
    )


def declared_requires(terms: Terms) -> Signature:
    """(s, its epsilon) -> a margin for each requirement, negative if unmet; then any `inverse`."""
    formulas = terms.formulas
    given = terms.like([*formulas.ambient, EPSILON], "s")
    lower = terms.lowering([*formulas.ambient, EPSILON], given)
    return given, [], whole(lower, [*requirements(formulas), *formulas.inverse])


def inverse_gradient(terms: Terms) -> Signature:
    """(s, a gradient in the base point of s) -> the same gradient in s."""
    point = terms.like(terms.formulas.ambient, "s")
    back = _regrouped(_point(terms, point, True), terms.v)
    product = terms.graph.total((x * p).summed() for x, p in zip(back, terms.v, strict=True))
    return point + terms.v, [], gradient(product, point)


def _lowered(terms: Terms, key: str) -> tuple[list[Term], bool]:
    formulas, velocity = terms.formulas, dict(zip(terms.a, terms.v, strict=True))
    lower = terms.lowering(formulas.start + formulas.end, terms.a + terms.b, velocity)
    found = declared(formulas, key)
    return whole(lower, found.members), found.is_ambient


def _logarithm(terms: Terms) -> list[Term]:
    return _vector(terms, terms.a, *_lowered(terms, "log"))


def _towards(terms: Terms) -> list[Term]:
    return [terms.closed_form(), *_logarithm(terms)]


def _point(terms: Terms, members: list[Term], is_ambient: bool) -> list[Term]:
    if not is_ambient:
        return members
    formulas = terms.formulas
    point = _regrouped(members, terms.like(formulas.ambient, "s"))
    return whole(terms.lowering(formulas.ambient, point), formulas.inverse)


def _vector(terms: Terms, point: list[Term], members: list[Term], is_ambient: bool) -> list[Term]:
    """A declared vector in base coordinates.

    An ambient one is pulled back by the derivative of the `inverse`. That holds only at the copy of
    the point that the inverse gives, so at any other copy the result is NaN.
    """
    if not is_ambient:
        return members
    formulas, graph = terms.formulas, terms.graph
    ambient = terms.like(formulas.ambient, "s")
    image = whole(terms.lowering(formulas.coordinates, point), formulas.embedding)
    known = dict(zip(ambient, _regrouped(image, ambient), strict=True))
    back = _regrouped(_point(terms, ambient, True), point)
    rates = directional(back, dict(zip(ambient, _regrouped(members, ambient), strict=True)))
    pairs = zip(point, back, strict=True)
    gap = graph.total(((x - y).call("abs") - _SAME_COPY * x.call("abs")).summed() for x, y in pairs)
    kept = (graph.apply("if_positive", _SAME_COPY - gap, rate, math.nan) for rate in rates)
    return [
        substituted(rate, known).broadcast(x.shape) for rate, x in zip(kept, point, strict=True)
    ]


def _regrouped(members: list[Term], like: list[Term]) -> list[Term]:
    """The same entries in order, as terms of the shapes of others."""
    if [term.size for term in members] == [term.size for term in like]:
        return [_reshaped(x, y.shape) for x, y in zip(members, like, strict=True)]
    size, joined = sum(term.size for term in members), members[0].graph.zero
    for term, offset in zip(
        members, accumulate((x.size for x in members), initial=0), strict=False
    ):
        joined += Scatter(Gather((size,), term.shape, strides_of(term.shape), offset))(term)
    offsets = accumulate((term.size for term in like), initial=0)
    return [
        Gather((size,), term.shape, strides_of(term.shape), offset)(joined)
        for term, offset in zip(like, offsets, strict=False)
    ]


def _reshaped(term: Term, shape: Shape) -> Term:
    """Reshape a term. A flattened matrix gets its old term back, so it is decomposed only once."""
    if term.operation == Gather.reshape(shape, term.shape):
        return term.operands[0]
    return Gather.reshape(term.shape, shape)(term)


#: These are made from formulas whose vectors are kept whole, which stay short at any dimension.
KERNELS = (
    *(declared_exp, declared_log, declared_transport, declared_log_column, declared_log_row),
    *(declared_log_from, declared_sampler, declared_requires, inverse_gradient),
)

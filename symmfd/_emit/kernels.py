"""The kernels that a manifold can have. Each function's docstring states its inputs and outputs.

All are built from the energy density q(x, v) = v^T g(x) v, so their size follows the formula's and
not the number of entries in g or its derivatives.
"""

from collections.abc import Callable

from symmfd._definition import limits
from symmfd._definition.array_values import rows_at_once
from symmfd._derive.arrays.matrices import transposed
from symmfd._derive.formulas import Formulas, formulas_of
from symmfd._emit import branches, closed_form, declared, enclosure, pullbacks, walls
from symmfd._emit.graph import (
    TooLarge,
    directional,
    gradient,
)
from symmfd._emit.printer import source
from symmfd._emit.terms import Signature, Terms, whole


def energy(terms: Terms) -> Signature:
    """(x, v) -> q, and its first and second derivatives in (x, v)."""
    return terms.x + terms.v, [], terms.record(terms.density())


def hessian_product(terms: Terms) -> Signature:
    """(x, v, dx, dv) -> q, its gradient in (x, v), and its Hessian times (dx, dv)."""
    q, state, coordinates = terms.density(), terms.x + terms.v, terms.formulas.coordinates
    slope, way = gradient(q, state), terms.like(coordinates, "dx") + terms.like(coordinates, "dv")
    product = directional(slope, dict(zip(state, way, strict=True)))
    return state + way, [], [q, *slope, *product]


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


_KERNELS: dict[str, Callable[[Terms], Signature]] = {
    kernel.__name__: kernel
    for kernel in (
        *(energy, hessian_product, density, momentum, slopes, force),
        *(embedding, inverse, constraints, *closed_form.KERNELS),
        *(declared.gluings, *declared.KERNELS),
        *(*enclosure.KERNELS, *branches.KERNELS, *walls.KERNELS, *pullbacks.KERNELS, asymmetry),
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

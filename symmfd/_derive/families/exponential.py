"""The Fisher metric of an exponential family, with no integral.

There log p = c(t) + sum of eta_k(t) T_k(x) + h(x). The score has mean zero, which gives as many
linear equations for the means of the T_k as there are coordinates. The metric is minus the mean
Hessian of log p.
"""

from typing import Any

import sympy as sp

from symmfd._derive.families.family import Family
from symmfd._derive.families.separation import separated
from symmfd._derive.proofs import has_creases, seems_zero, tidied
from symmfd._derive.size import operations, symbols_in

# The most coordinates for which the linear equations are solved symbolically.
_MOST_DIMENSIONS = 4
_MOST_OPERATIONS = 400


def exponential_metric(family: Family) -> Any | None:
    """The Fisher metric of an exponential family. None for any other, a curved one included."""
    t, dim = family.coordinates, len(family.coordinates)
    terms = separated(family.logarithm, {family.support.variable}, {*t})
    if terms is None or dim > _MOST_DIMENSIONS:
        return None
    offset = terms.pop(sp.S.One, sp.S.Zero)
    # Statistics whose coefficients are in proportion count as one.
    varying = (sp.factor_terms(c) for c in terms.values() if symbols_in(c) & {*t})
    natural = list(dict.fromkeys(c.as_independent(*t, as_Add=False)[1] for c in varying))
    if len(natural) != dim or has_creases(offset, *natural):
        return None
    if sum(map(operations, (offset, *natural))) > _MOST_OPERATIONS:
        return None
    slopes = sp.Matrix(natural).jacobian(t).T
    if seems_zero(determinant := slopes.det(method="berkowitz")):
        return None
    means = (-slopes.adjugate() * sp.Matrix([offset.diff(z) for z in t]) / determinant).applyfunc(
        tidied
    )

    def entry(i: int, j: int) -> Any:
        bends = (mean * eta.diff(t[i], t[j]) for mean, eta in zip(means, natural, strict=True))
        return tidied(-sp.Add(offset.diff(t[i], t[j]), *bends))

    return sp.Matrix(dim, dim, lambda i, j: entry(i, j) if i <= j else 0)

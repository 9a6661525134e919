"""A pass that proves a surface's curvature is never positive, so that geodesics are unique."""

from typing import Any

import sympy as sp

from symmfd._derive.formulas import Formulas, symmetric_matrix
from symmfd._derive.proofs import has_sign, is_smooth, sampled
from symmfd._derive.size import operations
from symmfd._derive.symbolic import gaussian_curvature
from symmfd._derive.symmetry import reduced_metric

_MOST_OPERATIONS = 250
_SCREENING_POINTS = 3


def is_never_positively_curved(formulas: Formulas) -> bool:
    """Whether the metric is smooth, positive and of curvature at most 0 throughout its bounds.

    Smoothness is part of the proof: a cone is flat except at its tip, and has two ways round it.
    """
    if len(formulas.coordinates) != 2:
        return False
    metric = symmetric_matrix(reduced_metric(formulas), 2)
    if (
        sum(map(operations, metric)) > 4 * _MOST_OPERATIONS
        or sp.count_ops(metric) > _MOST_OPERATIONS
    ):
        return False
    known = _assumptions(formulas)
    curvature = gaussian_curvature(metric, formulas.coordinates).xreplace(known)
    if any(sampled(curvature, seed).real > 1e-20 for seed in range(_SCREENING_POINTS)):
        return False
    e, f, _, g = metric.xreplace(known)
    return (
        all(map(is_smooth, (e, f, g)))
        and has_sign(e * g - f**2, "positive")
        and has_sign(curvature, "nonpositive")
    )


def _assumptions(formulas: Formulas) -> dict[Any, Any]:
    """Each symbol in terms of a positive one, where its sign or a bound allows."""
    values = formulas.definition.scalars
    known = {
        symbol: sp.sign(values[symbol.name]) * sp.Symbol(symbol.name, positive=True)
        for symbol in formulas.parameters
    }
    for side, bounds in (-1, formulas.upper), (1, formulas.lower):
        for index, bound in bounds.items():
            x = formulas.coordinates[index]
            known[x] = bound.xreplace(known) + side * sp.Symbol(x.name, positive=True)
    return known

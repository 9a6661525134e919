"""A second chart for a surface in polar coordinates, in which its poles are ordinary points.

With one pole the chart is the plane (rho cos w, rho sin w). With two it is three-dimensional space
round a unit sphere; the extra direction, log |u|, is a factor of its own that no path moves in.
"""

from typing import Any

import sympy as sp

from symmfd._definition.as_text import formula_text
from symmfd._definition.facts import Piece
from symmfd._derive.formulas import Formulas, symmetric_matrix
from symmfd._derive.symmetry import reduced_metric


def regular_chart(formulas: Formulas, at_lower: bool, at_upper: bool) -> Piece:
    """The old coordinates become ambient ones, and the old metric becomes the ambient metric."""
    (turning,) = formulas.periods
    radial = 1 - turning
    taken = {symbol.name for symbol in (*formulas.coordinates, *formulas.parameters)}
    prefix = "u" + "_" * max(map(len, taken))
    x, y, z, extra = (sp.Symbol(f"{prefix}{index}", real=True) for index in range(4))
    lower, upper = formulas.lower.get(radial, -sp.oo), formulas.upper.get(radial, sp.oo)
    across = sp.sqrt(x**2 + y**2)
    metric = symmetric_matrix(reduced_metric(formulas), 2)
    old: dict[int, Any] = {turning: formulas.periods[turning] * sp.atan2(y, x) / (2 * sp.pi)}
    margins = list(formulas.constraints)
    if at_lower and at_upper:
        old[radial] = lower + (upper - lower) * sp.atan2(across, z) / sp.pi
        old[2] = sp.log(x**2 + y**2 + z**2) / 2
        equator = {
            formulas.coordinates[radial]: (lower + upper) / 2,
            formulas.coordinates[turning]: 0,
        }
        metric = sp.diag(
            metric, metric[radial, radial].xreplace(equator) * ((upper - lower) / sp.pi) ** 2
        )
    else:
        old[radial] = lower + across if at_lower else upper - across
        if radial in formulas.lower and radial in formulas.upper:
            margins.append(upper - lower - across)
    moved = {symbol: old[index] for index, symbol in enumerate(formulas.coordinates)}
    keys = {
        "coordinates": [symbol.name for symbol in (x, y, z)[: len(old)]],
        "embedding": [formula_text(old[index]) for index in range(len(old))],
        "ambient_coordinates": [
            symbol.name for symbol in (*formulas.coordinates, extra)[: len(old)]
        ],
        "ambient_metric": [list(map(formula_text, row)) for row in metric.tolist()],
        "constraints": [f"{formula_text(margin.xreplace(moved))} > 0" for margin in margins],
    }
    return Piece([0, 1], keys)

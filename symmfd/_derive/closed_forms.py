"""A pass that gives the distance of a constant metric, or of a model of constant curvature."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symmfd._definition import limits
from symmfd._definition.as_text import formula_text
from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.models import charts, warped
from symmfd._derive.models.hyperspherical import hyperspherical
from symmfd._derive.models.matching import Model, step_of
from symmfd._derive.size import operations

_MODELS = (
    hyperspherical,
    *(charts.hyperboloid, charts.half_space, charts.ball, charts.klein_ball),
    charts.stereographic_sphere,
    *(warped.flat_polar, warped.hyperbolic_polar, warped.fermi, warped.horocyclic),
)


def flat_distance(formulas: Formulas, metric: Entries) -> Any | None:
    """The distance formula of a constant metric. A box is convex, so its bounds do not matter."""
    coupled = {index for i, j in metric if i != j for index in (i, j)}
    if formulas.constraints or coupled & formulas.periods.keys():
        return None
    step = step_of(formulas)
    terms = ((2 - (i == j)) * entry * step[i] * step[j] for (i, j), entry in metric.items())
    return sp.sqrt(sp.Add(*terms))


def constant_curvature(formulas: Formulas) -> Model | None:
    """The model space that this metric is a chart of, or None."""
    for recognise in _MODELS if len(formulas.coordinates) > 1 and not formulas.integrand else ():
        model = recognise(formulas)
        # With a constant of the wrong sign, the same formula is another space's metric.
        if model and not any(sp.sympify(x).has(sp.I) for x in (model.distance, *model.scales)):
            return model
    return None


def facts_of(model: Model) -> dict[str, Any]:
    """The fields `closed_form` and `model` of a `Structure`."""
    # The formula is stored as text, so it must be within the parser's limits.
    is_short = operations(model.distance) <= limits.FORMULA_CHARACTERS // 4
    text = formula_text(model.distance) if is_short else None
    facts: dict[str, Any] = {}
    if text and len(text) <= limits.FORMULA_CHARACTERS:
        facts["closed_form"] = text
    if model.chart:
        numbers = (formula_text(sp.sympify(x)) for x in (*model.scales, *model.shifts))
        facts["model"] = {"chart": model.chart, "order": [*model.order], "numbers": [*numbers]}
    return facts

"""What every model needs to read its constants, and to prove that it fits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symmfd._derive.constants import ROUNDING, as_meant
from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.proofs import is_zero
from symmfd._derive.size import operations, parts, symbols_in
from symmfd._derive.symmetry import can_be_examined, reduced_metric

#: The most operations in a formula that is differentiated more than once. The models' are far
#: shorter.
MOST_OPERATIONS = 150
#: For a metric whose entries are compared one by one.
MOST_DIMENSIONS_BY_ENTRY = 16
_CIRCULAR, _HYPERBOLIC = (sp.sin, sp.cos), (sp.sinh, sp.cosh)


@dataclass(frozen=True)
class Model:
    """Coordinate k of the standard chart is scales[k] * (x[order[k]] - shifts[k])."""

    name: str
    distance: Any
    #: One of `_emit.charts.CHARTS`. None for a cone or a cylinder, which is only locally a model.
    chart: str | None
    order: Sequence[int]
    scales: Sequence[Any]
    shifts: Sequence[Any]


def step_of(formulas: Formulas) -> list[Any]:
    """The step from the start to the end, the shorter way round each period."""
    step = [b - a for a, b in zip(formulas.start, formulas.end, strict=True)]
    for index, period in formulas.periods.items():
        step[index] -= period * sp.floor(step[index] / period + sp.S.Half, evaluate=False)
    return step


def metric_of(formulas: Formulas) -> Entries:
    """The metric's entries, or none if they are too long to examine."""
    if formulas.embedding and not can_be_examined(formulas):
        return {}
    return {position: as_meant(entry) for position, entry in reduced_metric(formulas).items()}


def is_number(value: Any) -> bool:
    """Whether a constant is real, finite and not zero."""
    return value is not None and value != 0 and not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)


def constant(expression: Any, point: dict[Any, Any]) -> Any | None:
    """The expression's value at a point, if it provably has that value everywhere."""
    if not symbols_in(expression) & point.keys():
        return expression if is_number(expression) else None
    if operations(expression) > 10 * MOST_OPERATIONS:
        return None
    value = expression.xreplace(point)
    return value if is_number(value) and is_identity(expression - value) else None


def is_identity(gap: Any) -> bool:
    """As `is_zero`, and through the formulas for double angles too."""
    if is_zero(gap):
        return True
    angles = {part.args[0] for part in parts([gap]) if isinstance(part, (*_CIRCULAR, *_HYPERBOLIC))}
    doubled = any(2 * angle in angles or angle.as_coeff_Mul()[0] == 2 for angle in angles)
    small = all(abs(angle.as_coeff_Mul()[0]) <= 4 and not angle.is_Add for angle in angles)
    return doubled and small and operations(gap) <= MOST_OPERATIONS and is_zero(sp.expand_trig(gap))


def common(constants: Sequence[Any]) -> Any | None:
    """The one value that all of these have, to rounding."""
    first, *others = dict.fromkeys(constants)
    if not all(map(is_number, (first, *others))):
        return None
    for other in others:
        ratio = other / first
        if not (abs(ratio.evalf(20) - 1) <= ROUNDING if ratio.is_number else is_zero(ratio - 1)):
            return None
    return first


def either_root(square: Any) -> Any:
    """The positive or the negative square root, whichever has the simpler form."""
    return sp.sqrt(square).replace(sp.Abs, lambda inner: inner)


def shifted(expression: Any, substitution: dict[Any, Any]) -> Any:
    """Apply an affine substitution, and multiply out the arguments of functions."""
    moved = expression.xreplace(substitution)
    calls = (part for part in parts([moved]) if isinstance(part, (*_CIRCULAR, *_HYPERBOLIC)))
    short = (call for call in calls if operations(call) <= MOST_OPERATIONS)
    return moved.xreplace({call: call.func(sp.expand_mul(call.args[0])) for call in short})


def arguments_of_sines(expressions: Sequence[Any]) -> list[Any]:
    return [part.args[0] for part in parts(expressions) if isinstance(part, _CIRCULAR)]

"""The derived formulas as text or LaTeX, as far as they are short enough to read."""

from collections.abc import Iterable
from typing import Any

import sympy as sp

from symmfd._derive.proofs import tidied
from symmfd._derive.size import operations
from symmfd._derive.symbolic import Symbolic
from symmfd._derive.symmetry import is_short

_MOST_OPERATIONS = 400
_ESCAPES = str.maketrans({"_": r"\_", "^": "**", "&": r"\&"})

#: For each member of `Symbolic`: its title, and the most dimensions in which it is quick to derive.
_MEMBERS = {
    "embedding": ("embedding", 64),
    "jacobian": ("Jacobian", 6),
    "metric": ("metric", 6),
    "arc_length": ("arc-length integrand", 6),
    "christoffel": ("Christoffel symbols [k, i, j]", 3),
    "euler_lagrange": ("Euler-Lagrange equations (each = 0)", 3),
    "scalar_curvature": ("scalar curvature", 3),
}


def displayed(
    symbolic: Symbolic, latex: bool, members: Iterable[str] = _MEMBERS
) -> dict[str, str | None]:
    """Each formula under its title, or None in place of one that is too long."""
    shown: dict[str, str | None] = {}
    if symbolic._formulas.has_arrays:
        return _as_written(symbolic._formulas.definition.keys, latex)
    for member in members:
        if symbolic.embedding is not None or member not in ("embedding", "jacobian"):
            formula = _readable(symbolic, member)
            shown[_MEMBERS[member][0]] = (
                None if formula is None else sp.latex(formula) if latex else _plain(formula)
            )
    return shown


def _as_written(keys: dict[str, Any], latex: bool) -> dict[str, str | None]:
    """Show an array formula as its author wrote it, which is shorter than its expansion."""
    given = {key: keys[key] for key in ("embedding", "metric", "line_element") if key in keys}
    shown: dict[str, str | None] = {}
    for title, value in (given | keys.get("definitions", {})).items():
        text = str(value).replace("'", "")
        shown[title] = rf"\texttt{{{text.translate(_ESCAPES)}}}" if latex else text
    return shown


def latex_name(name: str) -> str:
    return str(sp.latex(sp.Symbol(name)))


def _readable(symbolic: Symbolic, member: str) -> Any:
    if len(symbolic.coordinates) > _MEMBERS[member][1]:
        return None
    if member != "embedding" and not is_short(symbolic._formulas):
        return None
    if member != "embedding" and _operations(symbolic.metric) > _MOST_OPERATIONS:
        return None
    formula = getattr(symbolic, member)
    if member in ("christoffel", "euler_lagrange", "scalar_curvature"):
        formula = formula.applyfunc(tidied) if hasattr(formula, "applyfunc") else tidied(formula)
    return formula if _operations(formula) <= 4 * _MOST_OPERATIONS else None


def _operations(formula: Any) -> int:
    """The number of operations that a reader would count. For a long formula, an estimate."""
    entries = sp.flatten(formula.tolist()) if hasattr(formula, "tolist") else [formula]
    estimate = sum(map(operations, entries))
    return estimate if estimate > 20 * _MOST_OPERATIONS else int(sp.count_ops(entries))


def _plain(formula: Any) -> str:
    if not hasattr(formula, "tolist"):
        return str(formula)
    return "\n".join(str(row[0] if len(row) == 1 else row) for row in formula.tolist())

"""What was derived for a manifold, as text and as LaTeX."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from symmfd._geodesics.closed_form import ClosedForm

if TYPE_CHECKING:
    from symmfd._manifold.manifold import Manifold

# Longer formulas are of no use to read, and slow to derive.
_MOST_OPERATIONS = 400
_MOST_DIMENSIONS = 6
_LATEX_ESCAPES = {ord(character): " " for character in "\\{}$%#&^~<>"} | {ord("_"): r"}\_\text{"}


def describe(manifold: Manifold, latex: bool = False) -> str:
    import sympy as sp

    definition = manifold._definition
    lines = [": ".join(filter(None, [manifold.name, manifold.description]))]
    constraints = definition.keys.get("constraints", [])
    facts = {
        "coordinates": manifold.coordinates,
        "parameters": [f"{name} = {value:g}" for name, value in manifold.parameters.items()],
        "domain": [
            f"{low.text} <= {manifold.coordinates[index]} <= {high.text}"
            for index, (low, high) in definition.bounds.items()
        ],
        "periods": [f"{manifold.coordinates[i]}: {p.text}" for i, p in definition.periods.items()],
        "constraints": [constraints] if isinstance(constraints, str) else constraints,
    }
    lines += [f"{title}: {', '.join(items)}" for title, items in facts.items() if items]
    for title, formula in _formulas(manifold):
        if formula is None:
            lines += ["", f"{title}: too long to show; see `Manifold.symbolic`."]
        else:
            text = sp.latex(formula) if latex else _plain(formula)
            lines += ["", f"{title}:", *(f"  {line}" for line in text.splitlines())]
    notes = [*manifold._program.structure.findings, _method(manifold)]
    return "\n".join([*lines, "", "what the compiler found:", *(f"  {note}" for note in notes)])


def generated_source(manifold: Manifold) -> str:
    """The source of the kernels that a distance uses."""
    names = ["energy", *(["barrier"] if manifold._domain.edges else [])]
    if manifold.dim > 64:
        names.clear()
    if "distance" in manifold._definition.keys:
        names.append("distance")
    return "\n\n".join(manifold._program.source(name) for name in names or ["density"])


def typeset(manifold: Manifold) -> str:
    """For a notebook."""
    import sympy as sp

    settings = [f"{sp.latex(sp.Symbol(n))} = {value:g}" for n, value in manifold.parameters.items()]
    rows = [rf"\text{{{manifold.name.translate(_LATEX_ESCAPES)}}} &\quad " + r",\ ".join(settings)]
    for title, formula in _formulas(manifold):
        if formula is not None and title in ("embedding", "metric", "scalar curvature"):
            rows.append(rf"\text{{{title}}} &= {sp.latex(formula)}")
    return "$$\\begin{aligned}" + r" \\ ".join(rows) + "\\end{aligned}$$"


def _formulas(manifold: Manifold) -> Iterator[tuple[str, Any]]:
    """Each derived formula, or None in place of one that is too long."""
    import sympy as sp

    from symmfd._derive.proofs import tidied

    symbolic = manifold.symbolic
    is_short = (
        manifold.dim <= _MOST_DIMENSIONS and sp.count_ops(symbolic.metric) <= _MOST_OPERATIONS
    )
    members = {
        "embedding": "embedding",
        "Jacobian": "jacobian",
        "metric": "metric",
        "arc-length integrand": "arc_length",
        "Christoffel symbols [k, i, j]": "christoffel",
        "Euler-Lagrange equations (each = 0)": "euler_lagrange",
        "scalar curvature": "scalar_curvature",
    }
    for rank, (title, member) in enumerate(members.items()):
        if rank < 2 and symbolic.embedding is None:
            continue
        is_cheap = rank == 0 or (is_short and (rank < 4 or manifold.dim <= 3))
        formula: Any = getattr(symbolic, member) if is_cheap else None
        if formula is not None and rank > 3:
            formula = (
                formula.applyfunc(tidied) if hasattr(formula, "applyfunc") else tidied(formula)
            )
        entries = sp.flatten(formula.tolist()) if hasattr(formula, "tolist") else [formula]
        is_readable = formula is not None and sp.count_ops(entries) <= 4 * _MOST_OPERATIONS
        yield title, formula if is_readable else None


def _plain(formula: Any) -> str:
    if not hasattr(formula, "tolist"):
        return str(formula)
    rows = formula.tolist()
    return "\n".join(str(row[0] if len(row) == 1 else row) for row in rows)


def _method(manifold: Manifold) -> str:
    geometry = manifold._geometry
    if isinstance(geometry.best, ClosedForm):
        origin = "declared" if "distance" in manifold._definition.keys else "derived"
        return f"Distances use the {origin} closed form, which fits the metric at the points tried."
    if geometry.general is not geometry.spectral:
        return "Distances are solved on the smaller manifolds named above."
    search = (
        "no global search is needed"
        if geometry.spectral.needs_no_search
        else "with a global search"
    )
    return f"Distances use the spectral solver; {search}."

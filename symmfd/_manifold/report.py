"""What was derived for a manifold, as text and as LaTeX."""

from __future__ import annotations

import numpy as np

from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import is_direct
from symmfd._manifold.manifold import Manifold


def describe(manifold: Manifold, latex: bool = False) -> str:
    from symmfd._derive.display import displayed

    definition = manifold._definition
    lines = [": ".join(filter(None, [manifold.name, manifold.description]))]
    constraints = definition.keys.get("constraints", [])
    facts = {
        "coordinates": manifold.coordinates,
        "parameters": [setting.replace("=", " = ", 1) for setting in definition.settings()],
        "domain": [
            f"{low.text} <= {manifold.coordinates[index]} <= {high.text}"
            for index, (low, high) in definition.bounds.items()
        ],
        "periods": [f"{manifold.coordinates[i]}: {p.text}" for i, p in definition.periods.items()],
        "gluings": [f"({', '.join(np.ravel(g))})" for g in definition.keys.get("gluings", [])],
        "constraints": [constraints] if isinstance(constraints, str) else constraints,
    }
    lines += [f"{title}: {', '.join(items)}" for title, items in facts.items() if items]
    for title, text in displayed(manifold.symbolic, latex).items():
        if text is None:
            lines += ["", f"{title}: too long to show; see `Manifold.symbolic`."]
        else:
            lines += ["", f"{title}:", *(f"  {line}" for line in text.splitlines())]
    notes = [*manifold._program.structure.findings, _method(manifold)]
    return "\n".join([*lines, "", "what the compiler found:", *(f"  {note}" for note in notes)])


def generated_source(manifold: Manifold) -> str:
    """The source of the kernels that a distance uses."""
    return "\n\n".join(_sources(manifold._geometry))


def _sources(geometry: Geometry) -> list[str]:
    program, formula = geometry.program, geometry.closed_form
    if formula is not None and geometry.best is formula:
        return [formula.program.source("distance")]
    if pieces := geometry.pieces:
        return [source for piece in pieces for source in _sources(piece)]
    if program.definition.dim > SOLVER_DIMENSION:
        return [program.source("density")]
    names = ["energy", *(["walls"] if geometry.space.domain.boundaries else [])]
    return [program.source(name) for name in names]


def numpy_module(manifold: Manifold) -> str:
    """The source of `lambdified`, as a module that needs no symmfd."""
    return manifold._program.numpy_module()


def _method(manifold: Manifold) -> str:
    geometry = manifold._geometry
    if is_direct(geometry.best):
        origin = "declared" if "distance" in manifold._definition.keys else "derived"
        return f"Distances use the {origin} closed form, which fits the metric at the points tried."
    if geometry.program.structure.has_creased_arrays:
        return "Paths are found with the creases rounded off, and measured without."
    if geometry.gluings is not None:
        return "That is before gluing. Distances are the least over the images under the gluings."
    if geometry.pieces:
        return "Distances are solved on the smaller manifolds named above."
    search = "and need no" if geometry.spectral.needs_no_search else "with a"
    return f"Distances use the spectral solver, {search} global search."

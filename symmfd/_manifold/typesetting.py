"""A manifold's formulas as LaTeX, for a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from symmfd._derive.symbolic import Symbolic

_LATEX_ESCAPES = {ord(character): " " for character in "\\{}$%#&^~<>"} | {ord("_"): r"}\_\text{"}


def typeset(name: str, settings: list[str], symbolic: Symbolic) -> str:
    from symmfd._derive.display import displayed, latex_name

    settings = [f"{latex_name(n)} = {value}" for n, value in (s.split("=", 1) for s in settings)]
    rows = [rf"\text{{{name.translate(_LATEX_ESCAPES)}}} &\quad " + r",\ ".join(settings)]
    shown = displayed(symbolic, True, ("embedding", "metric", "scalar_curvature"))
    rows += [rf"\text{{{title}}} &= {text}" for title, text in shown.items() if text]
    return "$$\\begin{aligned}" + r" \\ ".join(rows) + "\\end{aligned}$$"

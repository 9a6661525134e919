"""Turn Python and SymPy values into the lists, mappings and text that a file would give."""

import re
from collections.abc import Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any

from symmfd._definition import limits
from symmfd._definition.source import Place, Source


def as_text(value: Any, place: Place, source: Source) -> Any:
    if len(place) > limits.NESTING:
        raise source.error(place[:1], f"nested deeper than the limit of {limits.NESTING} levels.")
    if isinstance(value, str):
        return re.sub(r"^([-+]?)\.(?:inf|Inf|INF)$", r"\1inf", value)
    if value is None:
        return ""
    if isinstance(value, Mapping):
        return {str(key): as_text(item, (*place, str(key)), source) for key, item in value.items()}
    if hasattr(value, "tolist"):
        # A SymPy column is a list of formulas, where any other matrix is a list of rows.
        is_line = getattr(value, "is_Matrix", False) and 1 in value.shape
        return as_text(list(value) if is_line else value.tolist(), place, source)
    if isinstance(value, list | tuple):
        return [as_text(item, (*place, index), source) for index, item in enumerate(value)]
    if hasattr(value, "free_symbols"):
        return formula_text(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return str(value) if isinstance(value, Integral) else repr(float(value))
    raise source.error(
        place, f"expected a formula, a number or a list, not {type(value).__name__}."
    )


def formula_text(expression: Any) -> str:
    """A SymPy expression as text that the parser reads back without loss."""
    return str(_printer().doprint(expression))


@cache
def _printer() -> Any:
    from sympy.printing.str import StrPrinter

    class Printer(StrPrinter):
        def _print_Float(self, number: Any) -> str:
            return repr(float(number))

        def _print_Exp1(self, number: Any) -> str:
            return "exp(1)"

        def _print_Dummy(self, symbol: Any) -> str:
            return str(symbol.name)

    return Printer({"order": "none"})

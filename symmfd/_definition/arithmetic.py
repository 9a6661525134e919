"""The value of a formula that depends on parameters alone: a bound, a period or a size."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from symmfd._definition import limits
from symmfd._definition.syntax import (
    CONSTANTS,
    FormulaError,
    Node,
    function_of,
    parse,
    unknown_name,
)

#: Evaluates a formula, and reports a fault at the place that follows it: (text, *place).
Evaluator = Callable[..., float]

_FUNCTIONS: dict[str, Callable[..., float]] = {"Abs": abs, "Min": min, "Max": max}


def value_of(text: str, parameters: Mapping[str, Any], definitions: Mapping[str, str]) -> float:
    known = {name: value if np.ndim(value) else float(value) for name, value in parameters.items()}

    def evaluate(node: Node, depth: int) -> Any:
        if depth > limits.FORMULA_DEPTH:
            raise FormulaError("its definitions refer to themselves, or are nested too deeply.")
        operands = [evaluate(child, depth + 1) for child in node.children]
        match node.kind:
            case "index" if np.ndim(operands[0]) == len(operands) - 1:
                return float(operands[0][tuple(map(_whole, operands[1:]))])
            case "call" if function_of(node) == "size":
                return float(np.size(operands[0], *map(_whole, operands[1:])))
            case _ if any(map(np.ndim, operands)):
                raise FormulaError("this must be one number. Take an entry of the array, as A[0].")
            case "number":
                return float(node.value)
            case "name":
                return look_up(str(node.value), depth)
            case "sum":
                return sum(operands)
            case "product":
                return math.prod(operands)
            case "negative":
                return -operands[0]
            case "reciprocal":
                return 1 / operands[0]
            case "power":
                return math.pow(*operands)
            case "call":
                name = function_of(node)
                if function := _FUNCTIONS.get(name) or getattr(math, name, None):
                    return float(function(*operands))
        raise FormulaError("this must be a number, or simple arithmetic on parameters.")

    def look_up(name: str, depth: int) -> Any:
        if name not in known and name in definitions:
            known[name] = evaluate(parse(definitions[name]), depth + 1)
        if name in known or name in CONSTANTS:
            return known[name] if name in known else CONSTANTS[name]
        raise unknown_name(name, [*parameters, *definitions])

    try:
        value = evaluate(Node("sum", (parse(text),)), -1)
    except IndexError:
        raise FormulaError(
            f"{text[:60]!r} asks for an entry or an axis that is not there."
        ) from None
    except OverflowError:
        raise FormulaError(f"{text[:60]!r} is too large for double precision.") from None
    except (ArithmeticError, ValueError, TypeError):
        value = math.nan
    if math.isnan(value):
        raise FormulaError(f"{text[:60]!r} is not a real number.")
    return float(value)


def _whole(number: float) -> int:
    if np.ndim(number) or not number.is_integer():
        raise FormulaError("a subscript must be a whole number.")
    return int(number)

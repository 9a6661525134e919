"""How large a formula and its derivative are, found without walking a shared part twice.

SymPy's own walks take time in proportion to the formula with all its shared parts written out. So
each pass asks here first, and holds back from a formula that is past its budget.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

_REMEMBERED = 1 << 18


def parts(expressions: Iterable[Any]) -> set[Any]:
    """The expressions, and everything inside them."""
    found, waiting = set(), list(expressions)
    while waiting:
        if (part := waiting.pop()) not in found:
            found.add(part)
            waiting += part.args
    return found


@lru_cache(maxsize=_REMEMBERED)
def symbols_in(expression: Any) -> frozenset[Any]:
    if expression.is_Symbol:
        return frozenset([expression])
    return frozenset().union(*map(symbols_in, expression.args))


@lru_cache(maxsize=_REMEMBERED)
def operations(expression: Any) -> int:
    """The number of operations in an expression, with every shared part written out."""
    return 1 + sum(map(operations, expression.args))


@lru_cache(maxsize=_REMEMBERED)
def derivative_operations(expression: Any, x: Any) -> int:
    """Estimate the operations in the derivative in x. The chain and product rules copy operands."""
    if x not in symbols_in(expression):
        return 0
    inner = (derivative_operations(part, x) for part in expression.args if x in symbols_in(part))
    copied = 0 if expression.is_Add else operations(expression)
    return 1 + sum(copied + count for count in inner)

"""Write a formula as a short sum of products: a coefficient, times a function of other symbols."""

from typing import Any

import sympy as sp

from symmfd._derive.size import symbols_in

_MOST_TERMS = 32
_HIGHEST_POWER = 4


def separated(expression: Any, inner: set[Any], outer: set[Any]) -> dict[Any, Any] | None:
    """Each function, which holds no `outer` symbol, with its coefficient, which holds no `inner`.

    None if no such sum is found.
    """
    used = symbols_in(expression)
    if not used & inner:
        return {sp.S.One: expression}
    factors: list[Any] = []
    if expression.is_Add or expression.is_Mul:
        factors = list(expression.args)
    elif not used & outer:
        return {expression: sp.S.One}
    elif expression.is_Pow and expression.exp in range(2, _HIGHEST_POWER + 1):
        factors = [expression.base] * int(expression.exp)
    elif isinstance(expression, sp.sin | sp.cos) and expression.args[0].is_Add:
        p, q = expression.args[0].as_independent(*inner, as_Add=True)
        if p != 0:
            turned = expression.func(p) * sp.cos(q) + expression.func(p + sp.pi / 2) * sp.sin(q)
            return separated(turned, inner, outer)
    total: dict[Any, Any] = {} if expression.is_Add else {sp.S.One: sp.S.One}
    for factor in factors:
        if (terms := separated(factor, inner, outer)) is None:
            return None
        if expression.is_Add:
            pairs = [*total.items(), *terms.items()]
        else:
            pairs = [(f * g, c * d) for f, c in total.items() for g, d in terms.items()]
        total = {}
        for function, coefficient in pairs:
            total[function] = total.get(function, sp.S.Zero) + coefficient
        if len(total) > _MOST_TERMS:
            return None
    return total if factors else None

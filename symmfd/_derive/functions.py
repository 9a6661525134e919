"""The language's functions in terms of the few that code is generated for."""

from functools import reduce
from typing import Any

import sympy as sp


def _cases(*cases: tuple[Any, Any]) -> Any:
    return sp.Piecewise(*cases, evaluate=False)


def _above(left: Any, right: Any) -> Any:
    """left > right, left unevaluated: SymPy's attempt at a proof can take minutes."""
    return sp.StrictGreaterThan(left, right, evaluate=False)


def _over(above: Any, below: Any) -> Any:
    return sp.Mul(above, sp.Pow(below, -1, evaluate=False), evaluate=False)


_BASIC: dict[Any, Any] = {
    sp.tan: lambda x: _over(sp.sin(x), sp.cos(x)),
    sp.cot: lambda x: _over(sp.cos(x), sp.sin(x)),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.coth: lambda x: 1 / sp.tanh(x),
    sp.sech: lambda x: 1 / sp.cosh(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
    # SymPy writes these when it cannot tell that a value is real. Here every value is.
    sp.re: lambda x: x,
    sp.conjugate: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
    sp.arg: lambda x: _cases((sp.pi, _above(0, x)), (0, True)),
    sp.Abs: lambda x: _cases((-x, _above(0, x)), (x, True)),
    sp.sign: lambda x: _cases((1, _above(x, 0)), (-1, _above(0, x)), (0, True)),
    sp.Max: lambda *x: reduce(lambda p, q: _cases((q, _above(q, p)), (p, True)), x),
    sp.Min: lambda *x: reduce(lambda p, q: _cases((q, _above(p, q)), (p, True)), x),
}


def in_basic_functions(expression: Any) -> Any:
    """The same value with its outermost function rewritten, or else the same object."""
    rewrite = _BASIC.get(type(expression))
    return rewrite(*expression.args) if rewrite else expression

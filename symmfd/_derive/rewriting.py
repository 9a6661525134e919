"""Rewrite a formula, one operation at a time, into the form that code is generated from.

That form uses few functions. It also has a value, with all its derivatives, where the formula as
written would come to inf / inf or 0 / 0 on the way to an ordinary number.
"""

from functools import lru_cache, reduce
from typing import Any

import sympy as sp

from symmfd._derive.functions import loggamma, sigmoid, sinc_root, softplus

_MOST_TERMS = 8
_MULTIPLES = [sign * k for k in range(1, 9) for sign in (1, -1)]


@lru_cache(maxsize=65536)
def rewritten(expression: Any) -> Any | None:
    """The same value with its outermost operation rewritten, or None if that needs no change."""
    if expression.is_Mul or expression.is_Pow:
        powers = {
            factor.base if factor.is_Pow else factor: factor.exp if factor.is_Pow else sp.S.One
            for factor in sp.Mul.make_args(expression)
        }
        below = [base for base, power in powers.items() if power.is_Number and power < 0]
        for rule in (_logistic, _hyperbolic, _cardinal) if below else ():
            if replacements := rule(powers, below):
                parts = (
                    part**power
                    for base, power in powers.items()
                    for part in sp.Mul.make_args(replacements.get(base, base))
                )
                result = sp.Mul(*parts)
                return None if result == expression else result
        return None
    rewrite = _FUNCTIONS.get(type(expression))
    return rewrite(*expression.args) if rewrite else None


def _logistic(powers: dict[Any, Any], below: list[Any]) -> dict[Any, Any]:
    """1 / (a + b exp(u)), with exp(u) = sigmoid(u) / sigmoid(-u) so that nothing grows."""
    for base in below:
        if (u := _common_exponent(base)) is not None:
            found = {other: _in_sigmoids(other, u) for other in powers}
            return {old: new for old, new in found.items() if new is not None}
    return {}


def _common_exponent(total: Any) -> Any | None:
    if not total.is_Add or len(total.args) > _MOST_TERMS:
        return None
    exponents = (_exponential(term)[1] for term in total.args)
    growing = [u for u in exponents if u != 0 and not u.is_number and not u.is_nonpositive]
    return next((u for u in growing if _in_sigmoids(total, u) is not None), None)


def _exponential(term: Any) -> tuple[Any, Any]:
    """(c, u) such that the term is c exp(u)."""
    factors = sp.sift(sp.Mul.make_args(term), lambda factor: isinstance(factor, sp.exp))
    return sp.Mul(*factors[False]), sp.Add(*(factor.args[0] for factor in factors[True]))


def _in_sigmoids(total: Any, u: Any) -> Any | None:
    """Rewrite a polynomial in exp(u) in terms of sigmoids."""
    coefficients: dict[int, Any] = {}
    for term in sp.Add.make_args(total)[: _MOST_TERMS + 1]:
        coefficient, exponent = _exponential(term)
        multiple = next((k for k in (0, *_MULTIPLES) if exponent - k * u == 0), None)
        if multiple is None:
            return None
        coefficients[multiple] = coefficients.get(multiple, 0) + coefficient
    low, high = min(coefficients), max(coefficients)
    if low == high == 0 or len(sp.Add.make_args(total)) > _MOST_TERMS:
        return None
    up, down = sigmoid(u), sigmoid(-u)
    if high == low + 1 and coefficients[low] == coefficients[high]:
        rest = coefficients[low]
    else:
        rest = sp.Add(*(c * up ** (k - low) * down ** (high - k) for k, c in coefficients.items()))
    return sp.Mul(up**low, down**-high, rest)


def _hyperbolic(powers: dict[Any, Any], below: list[Any]) -> dict[Any, Any]:
    """1 / cosh(u) and sinh(u) / cosh(u), by functions that stay bounded."""
    found = {}
    for u in (base.args[0] for base in below if isinstance(base, sp.cosh | sp.sinh)):
        found[sp.cosh(u)], found[sp.sinh(u)] = 1 / sp.sech(u), sp.tanh(u) / sp.sech(u)
    return found


def _cardinal(powers: dict[Any, Any], below: list[Any]) -> dict[Any, Any]:
    """sin(t) / t, sinh(t) / t and (1 - cos(t)) / t^2, which have limits at t = 0."""
    found = {}
    for base in (base for base, power in powers.items() if power.is_Integer and power > 0):
        function = base
        if base.is_Add and len(base.args) == 2 and abs(one := base.as_coeff_Add()[0]) == 1:
            function = 1 - base * one
            if not isinstance(function, sp.cos | sp.cosh):
                continue
        elif not isinstance(base, sp.sin | sp.sinh):
            continue
        t, sign = function.args[0], 1 if isinstance(function, sp.sin | sp.cos) else -1
        factors = [t] if t in below else sp.Mul.make_args(t)
        if any(factor.as_base_exp()[0] in below for factor in factors):
            found[base] = (
                t * sinc_root(0, sign * t**2)
                if function is base
                else one * sign * t**2 * sinc_root(0, sign * t**2 / 4) ** 2 / 2
            )
    return found


def _logarithm(x: Any) -> Any | None:
    if isinstance(x, sp.cosh):
        return softplus(2 * x.args[0]) - x.args[0] - sp.log(2)
    if isinstance(x, sigmoid):
        return -softplus(-x.args[0])
    if (u := _common_exponent(x)) is None:
        return None
    logarithms = {sigmoid(u): -softplus(-u), sigmoid(-u): -softplus(u)}
    factors = sp.Mul.make_args(_in_sigmoids(x, u))
    known = [f.as_base_exp() for f in factors if f.as_base_exp()[0] in logarithms]
    rest = sp.Mul(*(f for f in factors if f.as_base_exp()[0] not in logarithms))
    return sp.Add(sp.log(rest), *(power * logarithms[base] for base, power in known))


def _even(sign: int, t: Any) -> Any | None:
    """Rewrite cos(t) or cosh(t) as a function of t^2, which is smooth where t = norm(w) is not."""
    roots = [f for f in sp.Mul.make_args(t) if f.is_Pow and f.exp == sp.S.Half and not f.is_number]
    return sinc_root(-1, sign * t**2) if any(root.base.is_nonnegative for root in roots) else None


def _cases(*cases: tuple[Any, Any]) -> Any:
    return sp.Piecewise(*cases, evaluate=False)


def _above(left: Any, right: Any) -> Any:
    """left > right, left unevaluated: SymPy's attempt at a proof can take minutes."""
    return sp.StrictGreaterThan(left, right, evaluate=False)


def _beta(x: Any, y: Any) -> Any:
    signs = (
        _cases((1, _above(z, 0)), (sp.sign(sp.sin(sp.pi * z)), True))
        for z in (x, y, x + y)
        if not z.is_positive
    )
    first, second, both = map(loggamma, (x, y, x + y))
    return sp.Mul(sp.exp(first + second - both, evaluate=False), *signs)


#: Rewritten only for the check by `lambdify`: a kernel has an operation for each.
CASES: dict[Any, Any] = {
    sp.Abs: lambda x: _cases((-x, _above(0, x)), (x, True)),
    sp.sign: lambda x: _cases((1, _above(x, 0)), (-1, _above(0, x)), (0, True)),
    sp.Max: lambda *x: reduce(lambda p, q: _cases((q, _above(q, p)), (p, True)), x),
    sp.Min: lambda *x: reduce(lambda p, q: _cases((q, _above(p, q)), (p, True)), x),
}

_FUNCTIONS: dict[Any, Any] = {
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.coth: lambda x: 1 / sp.tanh(x),
    sp.csch: lambda x: sp.sech(x) / sp.tanh(x),
    sp.sinc: lambda x: sinc_root(0, x**2),
    sp.cos: lambda x: _even(1, x),
    sp.cosh: lambda x: _even(-1, x),
    sp.log: _logarithm,
    sp.beta: _beta,
    # SymPy writes these when it cannot tell that a value is real. Here every value is.
    sp.re: lambda x: x,
    sp.conjugate: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
    sp.arg: lambda x: _cases((sp.pi, _above(0, x)), (0, True)),
    sp.Heaviside: lambda x, *_: (1 + sp.sign(x)) / 2,
}

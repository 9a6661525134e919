"""Prove small identities and signs, at a bounded cost.

`simplify` can run for hours, so nothing here calls it. Each proof expands to a normal form after
checking that the form is small. "Not proved" is always a safe answer: it costs speed alone.
"""

import math
import random
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import sympy as sp

from symmfd._derive.functions import sigmoid, softplus
from symmfd._derive.size import derivative_operations, operations, parts, symbols_in

_MOST_TERMS = 4000
_MOST_OPERATIONS = 1500
_MOST_OPERATIONS_TO_DIFFERENTIATE = 6000
_MOST_TERMS_TO_FACTOR = 24
_HIGHEST_DEGREE = 16
_DIGITS = 40
_LARGEST_ARGUMENT = 1e6

_QUOTIENTS = {
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.tanh: lambda x: sp.sinh(x) / sp.cosh(x),
    sp.coth: lambda x: sp.cosh(x) / sp.sinh(x),
    sp.sech: lambda x: 1 / sp.cosh(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
}
_SQUARES = {sp.cos: lambda x: 1 - sp.sin(x) ** 2, sp.cosh: lambda x: 1 + sp.sinh(x) ** 2}
_ENTIRE = (
    sp.sin,
    sp.cos,
    sp.sinh,
    sp.cosh,
    sp.tanh,
    sp.exp,
    sp.atan,
    sp.asinh,
    sp.erf,
    sp.erfc,
    sp.sech,
    sigmoid,
    softplus,
)
_JUMPS = (
    sp.Abs,
    sp.sign,
    sp.Heaviside,
    sp.floor,
    sp.Min,
    sp.Max,
    sp.Piecewise,
    sp.re,
    sp.im,
    sp.arg,
    sp.conjugate,
)


def exact(expression: Any) -> Any:
    """Replace each float by the fraction that it equals, if it is in the range of a double."""
    floats = (x for x in expression.atoms(sp.Float) if 0 < abs(float(x)) < math.inf)
    return expression.xreplace({x: sp.Rational(x) for x in floats})


def has_creases(*expressions: Any) -> bool:
    return any(isinstance(part, _JUMPS) for part in parts(expressions))


def may_jump(expressions: Iterable[Any]) -> bool:
    """Whether a value may change by a step that its derivative does not show."""
    return any(
        isinstance(part, sp.sign | sp.Heaviside | sp.floor | sp.Piecewise | sp.arg | sp.atan2)
        or (isinstance(part, sp.atan | sp.tanh | sp.erf | sigmoid) and not is_entire(part.args))
        for part in parts(expressions)
    )


def sampled(expression: Any, seed: int = 0, moved: Any = None) -> complex:
    """The value at an arbitrary point in the unit box, or NaN. The symbol `moved` is drawn anew."""

    @cache
    def value(part: Any) -> Any:
        if part.is_Symbol:
            generator = random.Random(f"{part.name}{seed}{'!' * (part == moved)}")
            return sp.Float(generator.uniform(0.1, 0.9), _DIGITS)
        operands = [value(operand) for operand in part.args]
        # Huge arguments are skipped: the sine of a number with n digits needs n digits of pi.
        risky = operands[1:] if part.is_Pow else operands if part.is_Function else []
        if any(abs(complex(operand)) > _LARGEST_ARGUMENT for operand in risky):
            raise OverflowError
        return part.func(*operands) if operands else part

    try:
        result = complex(value(exact(expression)))
        return math.nan if 1e300 < abs(result) < math.inf else result
    except (TypeError, ValueError, ArithmeticError):
        return math.nan


def seems_zero(expression: Any, tolerance: float = 1e-20) -> bool:
    """Whether it is zero at a sample point. This proves nothing, but spares most failing proofs."""
    return not abs(sampled(expression)) > tolerance


@lru_cache(maxsize=4096)
def is_zero(expression: Any) -> bool:
    if expression.is_Number:
        return bool(expression.is_zero)
    if operations(expression) > _MOST_OPERATIONS or not seems_zero(expression):
        return False
    return bool(_normal_form(_fraction(expression)[0]) == 0)


def is_free_of(expression: Any, x: Any) -> bool:
    """Whether the derivative in x is provably zero."""
    if x not in symbols_in(expression):
        return True
    is_short = derivative_operations(expression, x) <= _MOST_OPERATIONS_TO_DIFFERENTIATE
    return is_short and not _seems_to_vary(expression, x) and is_zero(expression.diff(x))


def _seems_to_vary(expression: Any, x: Any) -> bool:
    first, second = (sampled(expression, moved=moved) for moved in (None, x))
    return abs(first - second) > 1e-12 * abs(first)


def has_sign(expression: Any, sign: str) -> bool:
    """Whether it is provably "positive", "nonpositive" and so on, by its symbols' assumptions."""
    if operations(expression) > _MOST_OPERATIONS:
        return False
    if getattr(expression, f"is_{sign}"):
        return True
    return bool(getattr(_as_factors(expression), f"is_{sign}"))


def tidied(expression: Any) -> Any:
    """A shorter form of the same expression, where one is found cheaply."""
    if operations(expression) > _MOST_OPERATIONS or expression.has(sp.Float, *_JUMPS):
        return expression
    return min(expression, _as_factors(expression), key=operations)


def _as_factors(expression: Any) -> Any:
    numerator, denominator = (_normal_form(part) for part in _fraction(expression))
    if numerator is None or denominator is None:
        return expression
    return _factored(numerator) / _factored(denominator)


def is_entire(expressions: Iterable[Any]) -> bool:
    """Whether they use only functions that have a value everywhere."""
    return all(
        part.exp.is_Integer and part.exp > 0 if part.is_Pow else isinstance(part, _ENTIRE)
        for part in parts(expressions)
        if part.is_Pow or isinstance(part, sp.Function)
    )


def is_smooth(expression: Any) -> bool:
    """Whether it provably has no pole, branch point or crease, by its symbols' assumptions."""
    for part in expression.atoms(sp.Pow, sp.Function, sp.Min, sp.Max):
        if part.is_Pow and part.exp.is_Integer:
            regular = part.exp > 0 or has_sign(part.base, "nonzero")
        elif part.is_Pow or isinstance(part, sp.log):
            regular = has_sign(part.args[0], "positive")
        else:
            regular = isinstance(part, _ENTIRE)
        if not regular:
            return False
    return True


def _fraction(expression: Any) -> tuple[Any, Any]:
    rewritten = exact(expression)
    for function, quotient in _QUOTIENTS.items():
        rewritten = rewritten.replace(function, quotient)
    numerator, denominator = sp.together(rewritten).as_numer_denom()
    return numerator, denominator


def _normal_form(polynomial: Any) -> Any | None:
    """Expanded, with no cosine squared left; None when that would be too long."""
    for _ in range(2):
        if _terms(polynomial) > _MOST_TERMS:
            return None
        expanded = polynomial.expand(power_exp=False, log=False, power_base=False)
        polynomial = expanded.replace(_is_cosine_power, _without_squares)
    return polynomial


def _is_cosine_power(part: Any) -> bool:
    return bool(
        part.is_Pow and type(part.base) in _SQUARES and part.exp.is_Integer and part.exp > 1
    )


def _without_squares(power: Any) -> Any:
    square = _SQUARES[type(power.base)](*power.base.args)
    return square ** (power.exp // 2) * power.base ** (power.exp % 2)


def _factored(polynomial: Any) -> Any:
    degrees = [abs(power.exp) for power in polynomial.atoms(sp.Pow) if power.exp.is_Number]
    simple = not polynomial.has(sp.exp) and max(degrees, default=0) <= _HIGHEST_DEGREE
    small = len(sp.Add.make_args(polynomial)) <= _MOST_TERMS_TO_FACTOR
    return sp.factor(polynomial) if simple and small else sp.factor_terms(polynomial)


@lru_cache(maxsize=65536)
def _terms(expression: Any) -> int:
    """An upper bound on the terms that expanding makes, anywhere in the expression."""
    inner = [_terms(part) for part in expression.args]
    if expression.is_Add:
        count = sum(inner)
    elif expression.is_Mul:
        count = math.prod(inner)
    elif expression.is_Pow and expression.exp.is_Rational:
        degree = int(abs(expression.exp))
        count = math.comb(inner[0] + degree - 1, degree) if inner[0] <= _MOST_TERMS else inner[0]
    else:
        count = 1 if max(inner, default=0) <= _MOST_TERMS // 20 else _MOST_TERMS + 1
    return min(count, _MOST_TERMS + 1)

"""Exact numbers for the floats in a formula, so that its identities can be proved."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp

from symmfd._derive.size import parts

#: Two constants this close differ by rounding, or by pi written with fifteen digits.
ROUNDING = 2e-15
_LARGEST_DENOMINATOR = 200_000


@lru_cache(maxsize=4096)
def as_meant(expression: Any) -> Any:
    """Replace each float by the simple number that rounds to it, such as pi/180."""
    floats = (part for part in parts([expression]) if part.is_Float and 0 < abs(part) < 1e300)
    meant = {number: _simplest(float(number)) for number in floats}
    return expression.xreplace(meant) if meant else expression


def _simplest(number: float) -> Any:
    for most in 1000, _LARGEST_DENOMINATOR:
        for power in 0, 1, -1, 2:
            fraction = Fraction(number / math.pi**power).limit_denominator(most)
            # A fraction with no pi may be a shift of the origin, so it must match to its last
            # digit.
            allowed = ROUNDING if power else ROUNDING / 8
            if math.isclose(fraction * math.pi**power, number, rel_tol=allowed):
                return sp.Rational(fraction) * sp.pi**power
    return sp.Rational(number)

"""Elementary functions without branches, so that they stay in vector registers.

Each reduces its argument to a short interval and sums a series there, to a few units in the last
place. Those not written here call the C library once per lane.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from numpy.polynomial import Polynomial

from symmfd._compile.tracing import Traced

_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910487")
_LOG_TWO = Fraction("0.693147180559945309417232121458176568075500134360255254120")

# B2, B4, ... B16, for the asymptotic series of the polygamma functions.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_POLYGAMMA_SHIFT = 14
# Beyond this, `_reduce` is no longer exact.
_LARGEST_ANGLE = 1e7
# The error of `power` grows by a third of an epsilon for each unit of the exponent.
_LARGEST_EXPONENT = 16
# Up to this square, `sinc_root` sums its series: the recurrence would lose digits.
_SERIES_SQUARE = 16


def _polynomial(x: Traced, coefficients: Sequence[float]) -> Traced:
    """Evaluate a polynomial by Horner's rule on its even and odd terms, which run in parallel."""
    square = x * x
    halves = []
    for terms in coefficients[::2], coefficients[1::2]:
        total = x.lift(terms[-1])
        for coefficient in reversed(terms[:-1]):
            total = total * square + coefficient
        halves.append(total)
    return halves[0] + x * halves[1]


def _reduce(x: Traced, unit: Fraction) -> tuple[Traced, Traced]:
    """(k, x - k unit). The unit is taken off in pieces so short that k times each is exact."""
    count = (x * float(1 / unit)).instruction("rint")
    for bits in (26, 52):
        piece = Fraction(round(unit * 2**bits), 2**bits)
        x, unit = x - count * float(piece), unit - piece
    return count, x - count * float(unit)


def _sine_and_cosine(x: Traced) -> tuple[Traced, Traced]:
    if "circular" not in x.shared:
        quarters, r = _reduce(x, _HALF_PI)
        square = r * r
        sine = r * _polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in range(9)])
        cosine = _polynomial(square, [(-1) ** k / math.factorial(2 * k) for k in range(9)])
        quadrant = quarters - 4 * floor(quarters * 0.25)
        sine = (quadrant > 1.5).choose(-sine, sine)
        cosine = (quadrant > 1.5).choose(-cosine, cosine)
        odd = abs(abs(quadrant - 2) - 1) < 0.5
        x.shared["circular"] = (abs(x) > _LARGEST_ANGLE).rarely(
            lambda: [x.library("sin"), x.library("cos")],
            odd.choose(cosine, sine),
            odd.choose(-sine, cosine),
        )
    return x.shared["circular"]


def _exponential(x: Traced) -> tuple[Traced, Traced]:
    """(exp(x), exp(x) - 1), the second without cancellation near 0."""
    if "exponential" not in x.shared:
        clipped = (x < -750).choose(-750, (x > 750).choose(750, x))
        count, r = _reduce(clipped, _LOG_TWO)
        excess = r * _polynomial(r, [1 / math.factorial(k) for k in range(1, 14)])
        half = floor(count * 0.5)
        value = (1 + excess) * half.power_of_two() * (count - half).power_of_two()
        # Subnormal numbers would slow every later instruction a hundredfold.
        value = (x < -708).choose(0, value)
        x.shared["exponential"] = value, (abs(count) < 0.5).choose(excess, value - 1)
    return x.shared["exponential"]


def _exponent_and_logarithm(x: Traced) -> tuple[Traced, Traced]:
    """e and log(m), where x = m 2^e with m near 1. For x from 1e-300 to 1e300."""
    exponent = (x * math.sqrt(2)).exponent()
    mantissa = x * (-exponent).power_of_two()
    s = (mantissa - 1) / (mantissa + 1)
    return exponent, s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(11)])


def _logarithm(x: Traced) -> Traced:
    exponent, logarithm = _exponent_and_logarithm(x)
    return exponent * math.log(2) + logarithm


def log(x: Traced) -> Traced:
    shift = (x < 1e-300).choose(200, (x > 1e300).choose(-200, 0))
    value = _logarithm(x * shift.power_of_two()) - shift * math.log(2)
    at_or_below_zero = (x >= 0).choose(-math.inf, math.nan)
    return (x > 0).choose((x < math.inf).choose(value, x), at_or_below_zero)


def _log1p(x: Traced) -> Traced:
    rounded = 1 + x
    # What rounding took from x matters only while x is small, where 1 / (1 + x) is near 1 - x.
    lost = (x - (rounded - 1)) * (1 - x)
    return log(rounded) + (abs(x) < 0.5).choose(lost, 0)


def _with_sign_of(x: Traced, magnitude: Traced) -> Traced:
    return (x < 0).choose(-magnitude, magnitude)


def sinh(x: Traced) -> Traced:
    value, excess = _exponential(abs(x))
    return _or_library(_with_sign_of(x, 0.5 * (excess + excess / value)), "sinh", x)


def cosh(x: Traced) -> Traced:
    value = _exponential(abs(x))[0]
    return _or_library(0.5 * (value + 1 / value), "cosh", x)


def _or_library(value: Traced, name: str, x: Traced) -> Traced:
    """Call the C library near the end of the range, where an intermediate step may overflow."""
    return ((abs(value) > 1e300) | (value != value)).rarely(lambda: [x.library(name)], value)[0]


def _tanh_and_sech(x: Traced) -> tuple[Traced, Traced]:
    if "hyperbolic" not in x.shared:
        value, excess = _exponential(-abs(x))
        twice = excess * (excess + 2)
        scale = 1 / (twice + 2)
        x.shared["hyperbolic"] = _with_sign_of(x, -twice * scale), 2 * value * scale
    return x.shared["hyperbolic"]


def sigmoid(x: Traced) -> Traced:
    small = _exponential(-abs(x))[0]
    return (x < 0).choose(small, 1) / (1 + small)


def softplus(x: Traced) -> Traced:
    return (x < 0).choose(0, x) + _log1p(_exponential(-abs(x))[0])


def sinc_root(order: float, square: Traced) -> Traced:
    """j_n(t) / t^n at t^2 = square: by its series, or upwards from cos(t) and sin(t) / t."""
    n = int(order)
    if "spherical" not in square.shared:
        t = sqrt(abs(square))
        sine, cosine = _sine_and_cosine(t)
        cosine, sine = (square < 0).rarely(lambda: [cosh(t), sinh(t)], cosine, sine)
        square.shared["spherical"] = cosine, sine / t
    value, following = square.shared["spherical"]
    for k in range(n + 1):
        value, following = following, ((2 * k + 1) * following - value) / square
    series = [
        (-0.5) ** k / math.factorial(k) / math.prod(range(1, 2 * (n + k) + 2, 2)) for k in range(18)
    ]
    return (abs(square) < _SERIES_SQUARE).choose(_polynomial(square, series), value)


def asinh(x: Traced) -> Traced:
    size, square = abs(x), x * x
    # Near 0 the logarithm would lose digits, and a series is cheaper than repairing them.
    terms = [(-1) ** k * math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(10)]
    grown = size + (size > 1e150).choose(size, sqrt(1 + square))
    far = (grown < 1e300).choose(_logarithm(grown), math.inf)
    value = (size < 0.16).choose(x * _polynomial(square, terms), _with_sign_of(x, far))
    return _or_library(value, "asinh", x)


def acosh(x: Traced) -> Traced:
    return _or_library(_log1p((x - 1) + sqrt(x - 1) * sqrt(x + 1)), "acosh", x)


def atanh(x: Traced) -> Traced:
    return _with_sign_of(x, 0.5 * _log1p(2 * abs(x) / (1 - abs(x))))


def atan2(y: Traced, x: Traced) -> Traced:
    """The angle within an octant, measured from the nearest of the slopes 0, 1/2 and 1."""
    steep = abs(y) > abs(x)
    rise, run = steep.choose(abs(x), abs(y)), steep.choose(abs(y), abs(x))
    low, high = rise < 0.25 * run, rise > 0.75 * run
    slope = low.choose(0, high.choose(1, 0.5))
    r = (rise - slope * run) / (run + slope * rise)
    angle = r * _polynomial(r * r, [(-1) ** k / (2 * k + 1) for k in range(13)])
    angle = angle + low.choose(0, high.choose(math.pi / 4, math.atan(0.5)))
    angle = steep.choose(math.pi / 2 - angle, angle)
    angle = _with_sign_of(y, (x < 0).choose(math.pi - angle, angle))
    # The library knows the limits at infinity, and the sign of a zero on the cut.
    size = (run > 1e300).choose(0, (x < 0).choose(abs(y), run))
    return (size < 1e-300).rarely(lambda: [y.library("atan2", x)], angle)[0]


def asin(x: Traced) -> Traced:
    return atan2(x, sqrt((1 - x) * (1 + x)))


def acos(x: Traced) -> Traced:
    return atan2(sqrt((1 - x) * (1 + x)), x)


def power(x: Traced, y: Traced) -> Traced:
    """With x = m 2^e, this is 2^(y e) m^y. Plain exp(y log x) would err by up to 700 epsilons."""
    exponent, logarithm = _exponent_and_logarithm(x)
    # So short that its product with the exponent is exact.
    leading = (y * 2.0**30).instruction("rint") * 2.0**-30
    whole = (leading * exponent).instruction("rint")
    rest = (leading * exponent - whole) + (y - leading) * exponent
    value = _exponential(rest * math.log(2) + y * logarithm)[0] * whole.power_of_two()
    size = (x > 1e-300).choose((x < 1e300).choose(abs(whole), math.inf), math.inf)
    size = (abs(y) <= _LARGEST_EXPONENT).choose(size, math.inf)
    return (size > 950).rarely(lambda: [x.library("pow", y)], value)[0]


def sqrt(x: Traced) -> Traced:
    return x.instruction("sqrt")


def floor(x: Traced) -> Traced:
    return x.instruction("floor")


def polygamma(order: float, x: Traced) -> Traced:
    n = int(order)

    def reflected(x: Traced) -> Traced:
        """By psi(x) = psi(1 - x) - pi cot(pi x), whose derivatives are polynomials in the cot."""
        sine, cosine = _sine_and_cosine(math.pi * (x - x.instruction("rint")))
        derivative = Polynomial([0, math.pi])
        for _ in range(n):
            derivative = derivative.deriv() * Polynomial([-math.pi, 0, -math.pi])
        cotangent = _polynomial(cosine / sine, derivative.coef.real.tolist())
        return (-1) ** n * _polygamma_of_positive(n, 1 - x) - cotangent

    usual = _polygamma_of_positive(n, x)
    return (x <= 0).rarely(lambda: [x.through(f"polygamma.{n}", reflected)], usual)[0]


def _polygamma_of_positive(n: int, x: Traced) -> Traced:
    """The recurrence moves x up to where the asymptotic series is exact."""

    def inverse_power(base: Traced, exponent: int) -> Traced:
        return _polynomial(1 / base, [0.0] * exponent + [1.0])

    far = x + _POLYGAMMA_SHIFT
    series = [
        number * math.factorial(2 * k + n - 1) / math.factorial(2 * k)
        for k, number in enumerate(_BERNOULLI, 1)
    ]
    total = math.factorial(n - 1) * inverse_power(far, n) if n else -log(far)
    total = total + math.factorial(n) / 2 * inverse_power(far, n + 1)
    total = total + inverse_power(far, n + 2) * _polynomial(inverse_power(far, 2), series)
    for step in reversed(range(_POLYGAMMA_SHIFT)):
        total = total + math.factorial(n) * inverse_power(x + step, n + 1)
    return total if n % 2 else -total


def _of_two(function: Callable[[Traced, Traced], Traced]) -> Callable[..., Traced]:
    """Wrap a function of two registers, so that either argument may be a plain number."""

    def call(*arguments: Traced | float) -> Traced:
        traced = next(argument for argument in arguments if isinstance(argument, Traced))
        return function(*map(traced.lift, arguments))

    return call


def _from_library(name: str) -> Callable[[Traced], Traced]:
    return lambda x: x.library(name)


FUNCTIONS: dict[str, Callable[..., Traced]] = {
    **{f.__name__: f for f in (sqrt, floor, log, sinh, cosh, asinh, acosh, atanh, polygamma)},
    **{f.__name__: f for f in (sigmoid, softplus, sinc_root, asin, acos)},
    **{name: _from_library(name) for name in ("erf", "erfc", "cbrt")},
    **{f.__name__: _of_two(f) for f in (atan2, power)},
    "atan": lambda x: atan2(x, x.lift(1)),
    "tanh": lambda x: _tanh_and_sech(x)[0],
    "sech": lambda x: _tanh_and_sech(x)[1],
    "gamma": _from_library("tgamma"),
    "loggamma": _from_library("lgamma"),
    "sin": lambda x: _sine_and_cosine(x)[0],
    "cos": lambda x: _sine_and_cosine(x)[1],
    "exp": lambda x: _exponential(x)[0],
    "abs": abs,
    "if_positive": lambda test, then, otherwise: (test > 0).choose(then, otherwise),
}


def _called(name: str) -> Callable[..., Traced]:
    if name in ("atan2", "power"):
        return _of_two(lambda x, y: x.through(f"{name}.called", FUNCTIONS[name], y))

    def call(*arguments: Traced | float) -> Traced:
        *order, x = arguments
        if name in ("polygamma", "sinc_root") or not order:
            assert isinstance(x, Traced)
            return x.through(f"{name}{order}", lambda given: FUNCTIONS[name](*order, given))
        return FUNCTIONS[name](*arguments)

    return call


#: The same, each written once and then called, which keeps a long kernel quick to compile.
CALLED = {name: _called(name) for name in FUNCTIONS}

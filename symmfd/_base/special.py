"""The elementwise functions of the formula language that NumPy does not have by that name."""

from typing import Any

import numpy


def cbrt(x: Any) -> Any:
    return numpy.cbrt(x)


def sigmoid(x: Any) -> Any:
    small = numpy.exp(-numpy.abs(x))
    return numpy.where(x < 0, small, 1) / (1 + small)


def softplus(x: Any) -> Any:
    return numpy.logaddexp(x, 0)


def sech(x: Any) -> Any:
    return 1 / numpy.cosh(x)


def sinc_root(order: float, square: Any) -> Any:
    """j_n(t) / t^n at t^2 = square, where j_n is the spherical Bessel function."""
    from scipy import special

    n, t = int(order), numpy.sqrt(numpy.abs(square))
    if n < 0:
        return numpy.where(square < 0, numpy.cosh(t), numpy.cos(t))
    with numpy.errstate(all="ignore"):
        value = numpy.where(square < 0, special.spherical_in(n, t), special.spherical_jn(n, t))
        return numpy.where(t < 1e-9, 1 / special.factorial2(2 * n + 1), value / t**n)


def LambertW(x: Any) -> Any:
    from scipy import special

    value = special.lambertw(x)
    return numpy.where(value.imag == 0, value.real, numpy.nan)

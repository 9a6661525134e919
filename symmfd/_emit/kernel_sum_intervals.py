"""Bounds on a `kernel_sum` and its derivatives over a box."""

from __future__ import annotations

import math
from collections.abc import Sequence

from symmfd._derive.arrays.kernel_sums import BOUNDED_ORDERS, POWER, KernelSum, KernelSumBounds
from symmfd._derive.arrays.operations import Gather
from symmfd._emit.graph import Term
from symmfd._emit.intervals import Interval

#: Near its centre, a kernel is a Gaussian whose width is its radius over this.
WIDTHS_PER_RADIUS = math.sqrt(2 * POWER)


def enclose_kernel_sum(term: Term, x: Interval) -> Interval:
    """Enclose a kernel sum term by term, which keeps it positive.

    A derivative of the sum is enclosed by the mean value form.
    """
    operation = term.operation
    assert isinstance(operation, KernelSum)
    middle = operation(x.middle, *term.operands[1:])
    if x.is_point:
        return Interval.point(middle)
    if operation.order:
        return Interval(middle, kernel_sum_change(term, x, x.radius))
    return Interval.between(*_bounds(term, x, math.inf)[:2])


def kernel_sum_change(term: Term, x: Interval, change: Term) -> Term:
    """The most that it changes inside the box, when each coordinate changes by so much."""
    assert isinstance(term.operation, KernelSum)
    order = term.operation.order + 1
    return _largest_derivative(_bounds(term, x, math.inf), order) * _length(term, change)


def hidden_kernels(term: Term, x: Interval, speed: Term, allowed: Term) -> Term:
    """The range of those kernels of which a step at this speed crosses more widths than allowed."""
    assert isinstance(term.operation, KernelSum)
    bounds = _bounds(term, x, WIDTHS_PER_RADIUS * _length(term, speed) / allowed)
    order = term.operation.order
    return 2 * _largest_derivative(bounds, order) if order else bounds[1] - bounds[0]


def _length(term: Term, vector: Term) -> Term:
    return (vector * vector).broadcast(term.operands[0].shape).summed().call("sqrt")


def _bounds(term: Term, x: Interval, radius: Term | float) -> list[Term]:
    operation = KernelSumBounds(*term.operands[1].shape)
    found = operation(x.middle, x.radius, radius, *term.operands[1:])
    return [Gather(operation.shape, (), (), k)(found) for k in range(*operation.shape)]


def _largest_derivative(bounds: Sequence[Term], order: int) -> Term:
    """Bound a derivative of the sum along any unit vectors.

    With s = 1 - t, the first derivative of t is 2 sqrt(s) / r and the second 2 / r^2. By Faà di
    Bruno's formula the result is a sum over the number j of second derivatives in a term. Each term
    is at most the envelope in `bounds`, times the maximum of some s^a t^b.
    """
    factor = 0.0
    for j in range(order // 2 + 1):
        ways = math.perm(order, 2 * j) / (2**j * math.factorial(j))
        a, b = order / 2 - j, BOUNDED_ORDERS - order + j
        peak = a**a * b**b / (a + b) ** (a + b)
        factor += ways * math.perm(POWER, order - j) * 2 ** (order - j) * peak
    return factor * bounds[1 + order]

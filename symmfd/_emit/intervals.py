"""Interval arithmetic as terms of a graph, in midpoint-radius form.

Rounding is not directed: an enclosure decides where to look, and is never a result. One that cannot
be bounded has an infinite or NaN radius, and every test on it fails towards looking closer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from symmfd._emit.graph import Term

_RISING = ("exp", "tanh", "sinh", "atan", "asinh", "erf", "erfc", "sigmoid", "softplus", "cbrt")
# Functions that are monotone from this argument on. A lower one is in a branch that is not taken.
_DOMAINS = {"sqrt": 0.0, "log": 0.0, "acosh": 1.0}
_ON_THE_UNIT_INTERVAL = ("asin", "acos", "atanh")
_OF_WIDTH_ONE = ("sin", "cos", "sinh", "cosh", "tanh", "sech", "sigmoid", "softplus", "erf", "erfc")
_GAMMAS = ("gamma", "loggamma", "polygamma")


def select(test: Term, then: Term | float, otherwise: Term | float) -> Term:
    if test.constant is not None:
        return test.graph.zero + (then if test.constant > 0 else otherwise)
    return test.graph.apply("if_positive", test, then, otherwise)


def larger(a: Term, b: Term | float) -> Term:
    """The larger of two terms, or the first if either is NaN. `smaller` does likewise."""
    return select(b - a, b, a)


def smaller(a: Term, b: Term | float) -> Term:
    return select(a - b, b, a)


def magnitude(x: Term) -> Term:
    return x.call("abs") if x.constant is None else x.graph.zero + abs(x.constant)


@dataclass(frozen=True)
class Interval:
    middle: Term
    radius: Term

    @classmethod
    def point(cls, x: Term) -> Interval:
        return cls(x, x.graph.zero)

    @classmethod
    def between(cls, first: Term, second: Term) -> Interval:
        return cls(0.5 * (first + second), 0.5 * magnitude(second - first))

    @property
    def is_point(self) -> bool:
        return self.radius is self.radius.graph.zero

    @property
    def lower(self) -> Term:
        return self.middle - self.radius

    @property
    def upper(self) -> Term:
        return self.middle + self.radius

    @property
    def largest(self) -> Term:
        """The largest absolute value in the interval."""
        return magnitude(self.middle) + self.radius

    @property
    def least(self) -> Term:
        return larger(magnitude(self.middle) - self.radius, 0.0)

    @property
    def straddles(self) -> Term:
        """1 if it holds both a positive number and one that is not, else 0."""
        return select(self.upper, select(self.lower, 0.0, 1.0), 0.0)

    def __add__(self, other: Interval) -> Interval:
        return Interval(self.middle + other.middle, self.radius + other.radius)

    def __sub__(self, other: Interval) -> Interval:
        return Interval(self.middle - other.middle, self.radius + other.radius)

    def __mul__(self, other: Interval) -> Interval:
        if other == self and not self.is_point:
            return Interval.between(self.least * self.least, self.largest * self.largest)
        radius = magnitude(self.middle) * other.radius + self.radius * other.largest
        return Interval(self.middle * other.middle, radius)

    def hull(self, other: Interval) -> Interval:
        both = self.lower + other.lower, self.upper + other.upper
        gaps = magnitude(self.lower - other.lower), magnitude(self.upper - other.upper)
        return Interval.between(0.5 * (both[0] - gaps[0]), 0.5 * (both[1] + gaps[1]))

    def unless(self, test: Term, other: Interval) -> Interval:
        """This interval, or `other` where the test is positive."""
        return Interval(
            select(test, other.middle, self.middle), select(test, other.radius, self.radius)
        )

    def only_if(self, test: Term) -> Interval:
        """This interval where the test is positive, and an unbounded one elsewhere."""
        return Interval(self.middle, select(test, self.radius, math.inf))


def enclose(operation: str, operands: list[Interval]) -> Interval:
    """An interval that holds the result of a graph's operation on any numbers from these."""
    first, x = operands[0], operands[-1]
    apply = x.middle.graph.apply
    if all(operand.is_point for operand in operands):
        return Interval.point(apply(operation, *(operand.middle for operand in operands)))

    def at(value: Term) -> Term:
        return apply(operation, *(operand.middle for operand in operands[:-1]), value)

    match operation:
        case "+":
            return first + x
        case "-":
            return first - x
        case "*" | "times":
            return first * x
        case "/" if x.is_point:
            return first * Interval.point(1 / x.middle)
        case "/":
            return first * Interval.between(1 / x.lower, 1 / x.upper).only_if(x.least)
        case "if_positive":
            then = operands[1]
            return x.unless(first.upper, then.hull(x).unless(first.lower, then))
        case "abs":
            return Interval.between(x.least, x.largest)
        case "cosh" | "sech":
            return Interval.between(at(x.least), at(x.largest))
        case "sin" | "cos":
            slope = magnitude(x.middle.call("cos" if operation == "sin" else "sin"))
            value, reach = at(x.middle), x.radius * (slope + 0.5 * x.radius)
            return Interval.between(larger(value - reach, -1.0), smaller(value + reach, 1.0))
        case "power" if x.is_point:
            ends = larger(first.lower, 0.0), first.upper
            return Interval.between(*(apply("power", end, x.middle) for end in ends))
        case "power":
            return enclose("exp", [x * enclose("log", [first])])
        case "atan2":
            # Unwrapped: the jump of a whole turn is the chart's, and no feature of the metric.
            turn = (first.radius + x.radius) * steepness(operation, operands)
            return Interval(apply("atan2", first.middle, x.middle), smaller(turn, 2 * math.pi))
        case _ if operation in _DOMAINS:
            return Interval.between(at(larger(x.lower, _DOMAINS[operation])), at(x.upper))
        case _ if operation in _ON_THE_UNIT_INTERVAL:
            return Interval.between(at(larger(x.lower, -1.0)), at(smaller(x.upper, 1.0)))
        case _ if operation in (*_RISING, "floor"):
            return Interval.between(at(x.lower), at(x.upper))
    return _by_three_values(operation, operands, at)


def _by_three_values(name: str, operands: list[Interval], at: Callable[[Term], Term]) -> Interval:
    """Enclose a special function, over an interval in which it turns at most once."""
    x = operands[-1]
    middle, first, last = at(x.middle), at(x.lower), at(x.upper)
    near = Interval(middle, magnitude(first - middle) + magnitude(last - middle))
    near = near.only_if(1 - x.radius * steepness(name, operands))
    return near.unless(x.lower, Interval.between(first, last)) if name == "polygamma" else near


def steepness(operation: str, operands: list[Interval]) -> Term:
    """One over the least width of any feature that a nonlinear operation has on these intervals.

    The width is measured in the operation's argument: 1 for a sine or a step, and the distance to
    the pole for a quotient, a root or a logarithm.
    """
    first, x = operands[0], operands[-1]
    match operation:
        case _ if operation in _OF_WIDTH_ONE:
            return x.middle.graph.one
        case "exp":
            # So that a Gaussian has one width throughout: its tails fall fast, but hide nothing.
            return 1 / (1 + 2 * larger(-x.upper, 0.0).call("sqrt"))
        case "atan" | "asinh":
            return 1 / larger(x.least, 1.0)
        case "/" | "sqrt" | "cbrt" | "log":
            return 1 / x.least
        case "power":
            return larger(x.largest, 1.0) / first.least
        case "atan2":
            return 1 / larger(first.least, x.least)
        case "acosh":
            return 1 / larger(x.lower - 1, 0.0)
        case "LambertW":
            return 1 / larger(x.lower + 1 / math.e, 0.0)
        case "sinc_root":
            return 1 / (1 + 2 * x.least.call("sqrt"))
        case _ if operation in _ON_THE_UNIT_INTERVAL:
            return 1 / larger(1 - x.largest, 0.0)
        case _ if operation in _GAMMAS:
            pole = smaller((x.middle + 0.5).call("floor"), 0.0)
            growth = (2 + x.largest).call("log") if operation == "gamma" else 0.0
            return 1 / (x - Interval.point(pole)).least + growth
        case _ if operation.startswith("bessel"):
            order = first.middle.constant
            is_entire = operation[-1] in "ji" and order is not None and order.is_integer()
            return x.middle.graph.one if is_entire else 1 + (1 + first.largest) / x.least
    return x.middle.graph.zero + math.inf

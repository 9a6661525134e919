"""The quadratic that a Cartesian chart is built on: it gives the chart's centre and its scales."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symmfd._derive.constants import as_meant
from symmfd._derive.models.matching import MOST_OPERATIONS, is_number
from symmfd._derive.size import operations, parts, symbols_in

_MOST_CANDIDATES = 3


@dataclass(frozen=True)
class Quadric:
    """`written` is peak * (1 + sum of weights[j] * (x[j] - centre[j])^2)."""

    written: Any
    peak: Any
    weights: list[Any]
    centre: list[Any]

    @classmethod
    def of(cls, expression: Any, x: Sequence[Any]) -> Quadric | None:
        expression = as_meant(expression)
        terms = _coefficients(expression, frozenset(x))
        if terms is None or not all(is_number(terms.get(z**2)) for z in x):
            return None
        centre = [-terms.get(z, sp.S.Zero) / (2 * terms[z**2]) for z in x]
        lift = sp.Add(*(terms[z**2] * m**2 for z, m in zip(x, centre, strict=True)))
        peak = sp.expand_mul(terms.get(sp.S.One, 0) - lift)
        if not is_number(peak):
            return None
        return cls(expression, peak, [terms[z**2] / peak for z in x], centre)

    @property
    def unit(self) -> Any:
        """The same quadric, scaled to 1 at its centre."""
        return self.written / self.peak

    def centred(self, point: Sequence[Any]) -> list[Any]:
        return [z - m for z, m in zip(point, self.centre, strict=True)]

    def dot(self, left: Sequence[Any], right: Sequence[Any]) -> Any:
        """The weighted inner product, with equal weights factored out."""
        by_weight: dict[Any, list[Any]] = {}
        for weight, p, q in zip(self.weights, left, right, strict=True):
            by_weight.setdefault(weight, []).append(p * q)
        return sp.Add(*(weight * sp.Add(*terms) for weight, terms in by_weight.items()))


def quadrics_in(expressions: Iterable[Any], x: Sequence[Any]) -> Iterator[Quadric]:
    """The quadrics among the sums here that hold every coordinate, shortest first."""
    sums = [part for part in parts(expressions) if part.is_Add and symbols_in(part) >= {*x}]
    ordered = sorted(sums, key=lambda part: (operations(part), str(part.args[0])))
    found = (Quadric.of(part, x) for part in ordered[: 2 * _MOST_CANDIDATES])
    return (quadric for quadric in found if quadric)


def _coefficients(expression: Any, x: frozenset[Any]) -> dict[Any, Any] | None:
    """The coefficients of 1, of each coordinate and of its square; None if other terms occur."""
    used = symbols_in(expression) & x
    if not used:
        return {sp.S.One: expression}
    varying = [part for part in expression.args if not symbols_in(part).isdisjoint(used)]
    if expression.is_Add:
        total: dict[Any, Any] = {}
        for part in expression.args:
            if (terms := _coefficients(part, symbols_in(part) & used)) is None:
                return None
            total |= {term: total.get(term, 0) + value for term, value in terms.items()}
        return total
    if expression.is_Mul and len(varying) == 1:
        terms, factor = _coefficients(varying[0], used), expression / varying[0]
        return terms and {term: factor * value for term, value in terms.items()}
    powers = (part for part in parts([expression]) if part.is_Pow and symbols_in(part) & used)
    if len(used) > 1 or operations(expression) > MOST_OPERATIONS // 4:
        return None
    (z,) = used
    if any(power.exp != 2 for power in powers) or not expression.is_polynomial(z):
        return None
    terms = {z**n: value for (n,), value in sp.Poly(expression, z).terms()}
    return terms if terms.keys() <= {sp.S.One, z, z**2} else None

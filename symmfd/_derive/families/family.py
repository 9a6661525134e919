"""A density, read and brought to one form: a log density over the integers or the whole line."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symmfd._base.arrays import Floats
from symmfd._base.locks import cached_property
from symmfd._definition.definition import Definition
from symmfd._definition.syntax import parse
from symmfd._derive.constants import as_meant
from symmfd._derive.functions import sigmoid, softplus
from symmfd._derive.size import operations, parts, symbols_in

_MOST_OPERATIONS = 1000
_PROBES = 24


@dataclass(frozen=True)
class Support:
    variable: Any
    is_discrete: bool
    lower: float
    upper: float
    #: The finite bounds as formulas.
    ends: tuple[Any, Any]

    @classmethod
    def of(cls, definition: Definition, read: Callable[..., Any]) -> Support:
        error, given = definition.source.error, definition.keys["support"]
        if len(given) != 1:
            raise error(
                ("support",),
                f"found {len(given)} variables, and the limit is one. For independent variables,"
                " take the product of their families.",
            )
        ((name, bounds),) = given.items()
        place, is_discrete = ("support", name), isinstance(bounds, dict)
        own = {*definition.coordinates, *(axes.name for axes in definition.axes)}
        if not name.isidentifier() or name in {
            *own,
            *definition.parameters,
            *definition.definitions,
        }:
            raise error(place, "give the random variable a name of its own.")
        texts = bounds["integers"] if is_discrete else bounds
        with definition.source.at(*place):
            if moving := {used for text in texts if text for used in parse(text).names()} & own:
                raise error(
                    place,
                    f"the support moves with the coordinate {min(moving)}, so the family has no"
                    " Fisher metric. Make that a parameter.",
                )
        lower, upper = (
            definition.value(text or absent, *place)
            for text, absent in zip(texts, ("-inf", "inf"), strict=True)
        )
        if not lower < upper:
            raise error(place, "the lower bound must be below the upper.")
        if is_discrete and any(math.isfinite(end) and end % 1 for end in (lower, upper)):
            raise error(place, "the bounds of `integers` must be whole numbers.")
        first, last = (
            as_meant(read(text, *place)) if math.isfinite(value) else None
            for text, value in zip(texts, (lower, upper), strict=True)
        )
        return cls(sp.Symbol(name, real=True), is_discrete, lower, upper, (first, last))

    def typical(self) -> float:
        """A value well inside the support."""
        if math.isfinite(self.lower + self.upper):
            value = 0.6 * self.lower + 0.4 * self.upper
        else:
            value = self.lower + 1.1 if self.lower > -math.inf else min(self.upper - 1.1, 0.7)
        return round(value) if self.is_discrete else value

    def on_the_line(self, logarithm: Any) -> Any:
        """The log density of x itself, of log(x - lower), or of the logit of x's place."""
        x, (lower, upper) = self.variable, self.ends
        if self.is_discrete or (lower is None and upper is None):
            return logarithm
        if lower is None or upper is None:
            moved, slope = upper - sp.exp(x) if lower is None else lower + sp.exp(x), x
            gaps = [(end, x) for end in self.ends if end is not None]
        else:
            moved, width = lower + (upper - lower) * sigmoid(x), sp.log(upper - lower)
            gaps = [(lower, width - softplus(-x)), (upper, width - softplus(x))]
            slope = width - softplus(x) - softplus(-x)
        # Much of the mass may lie closer to a bound than rounding can tell.
        exact = {
            call: sp.log(abs(call.args[0].diff(x))) + gap
            for call in parts([logarithm])
            for end, gap in gaps
            if isinstance(call, sp.log) and root_of(call.args[0], x) == end
        }
        return logarithm.xreplace(exact | {x: moved}) + slope


@dataclass(frozen=True)
class Family:
    """A family of densities. Its symbols assume the signs that the domain and parameters give."""

    support: Support
    coordinates: list[Any]
    values: dict[Any, float]
    #: Maps those symbols back to the manifold's own.
    plain: dict[Any, Any]
    #: Points of the sample box, at which the density is tried.
    probes: Floats
    logarithm: Any

    @classmethod
    def of(
        cls,
        definition: Definition,
        support: Support,
        density: Any,
        x: list[Any],
        margins: list[Any],
    ) -> Family:
        if not isinstance(density, sp.Expr) or operations(density) > _MOST_OPERATIONS:
            raise definition.source.error(
                ("density",), f"give one number, within the limit of {_MOST_OPERATIONS} operations."
            )
        used = set().union(
            *map(symbols_in, (density, *margins, *(end for end in support.ends if end is not None)))
        )
        numbers = {
            symbol: float(definition.scalars[symbol.name])
            for symbol in sorted(used - {*x, support.variable}, key=str)
        }
        positive = [x[i] for i, (lower, _) in definition.bounds.items() if lower.value >= 0]
        positive += [symbol for symbol, value in numbers.items() if value > 0]
        signed = {symbol: sp.Symbol(symbol.name, positive=True) for symbol in positive}
        probes = _probes(definition, x, [margin.xreplace(numbers) for margin in margins])
        typical = dict(zip(x, probes[0], strict=True)) | numbers
        typical |= {support.variable: support.typical()}
        logarithm = _logarithm(as_meant(density), typical, support.variable)
        return cls(
            support,
            [signed.get(symbol, symbol) for symbol in x],
            {signed.get(symbol, symbol): value for symbol, value in numbers.items()},
            {new: old for old, new in signed.items()},
            probes,
            logarithm.xreplace(signed),
        )

    @cached_property
    def on_the_line(self) -> Any:
        signed = {old: new for new, old in self.plain.items()}
        moved = self.support.on_the_line(self.logarithm.xreplace(self.plain))
        return moved.xreplace(signed)

    def function(self, formula: Any) -> Callable[[Floats, Floats], Floats]:
        """The formula as a NumPy function, whose result has shape (n, m).

        It takes points (n, dim), and values (n, m) or (m,) of the random variable.
        """
        symbols = [*self.coordinates, self.support.variable, *self.values]
        compiled = sp.lambdify(symbols, formula, ["scipy", "numpy"], cse=True, dummify=True)

        def evaluate(points: Floats, at: Floats) -> Floats:
            with np.errstate(all="ignore"):
                found = compiled(*points.T[:, :, None], at, *map(np.float64, self.values.values()))
            return np.broadcast_to(found, (len(points), at.shape[-1])).astype(float)

        return evaluate


def root_of(expression: Any, x: Any) -> Any | None:
    """Where it is zero, if it is affine in x."""
    if x not in symbols_in(expression) or x in symbols_in(slope := expression.diff(x)):
        return None
    return sp.expand_mul(-expression.xreplace({x: sp.S.Zero}) / slope) if slope != 0 else None


def _probes(definition: Definition, x: list[Any], margins: list[Any]) -> Floats:
    """Points at which to test the density: in the sample box, or else at moderate values."""
    shares = np.random.default_rng(0).uniform(size=(200 * _PROBES, definition.dim))
    shares[1:3] = [[0.01], [0.99]]
    columns = []
    for i, share in enumerate(shares.T):
        lower, upper = (
            (end.value for end in definition.bounds[i])
            if i in definition.bounds
            else (
                -math.inf,
                math.inf,
            )
        )
        if i in definition.sample:
            first, last = (end.value for end in definition.sample[i])
            first, last = max(first, lower), min(last, upper)
        elif math.isfinite(upper - lower):
            first, last = 0.98 * lower + 0.02 * upper, 0.02 * lower + 0.98 * upper
        elif math.isfinite(lower) or math.isfinite(upper):
            first, last = (
                (lower + 0.25, lower + 4) if lower > -math.inf else (upper - 4, upper - 0.25)
            )
        else:
            first, last = -2, 2
        if math.isfinite(lower) and first > lower and upper == math.inf:
            columns.append(lower + (first - lower) * ((last - lower) / (first - lower)) ** share)
        else:
            columns.append(first + (last - first) * share)
    points = np.column_stack(columns)
    for margin in margins:
        with np.errstate(all="ignore"):
            points = points[np.broadcast_to(sp.lambdify(x, margin)(*points.T) > 0, len(points))]
    if not len(points):
        message = "no point of the sample box meets them. Give a `sample` box inside the domain."
        raise definition.source.error(("constraints",), message)
    return points[:_PROBES]


def _logarithm(density: Any, typical: dict[Any, float], x: Any) -> Any:
    """The logarithm of a density as a sum, so that nothing overflows.

    Each factor is assumed to keep the sign that it has at `typical`.
    """

    def is_negative(part: Any) -> bool:
        return bool(part.xreplace({s: sp.Float(v) for s, v in typical.items()}).evalf().is_negative)

    def of_size(part: Any) -> Any:
        if part.is_Mul:
            return sp.Add(*map(of_size, part.args))
        if isinstance(part, sp.exp):
            return _powers_as_exponentials(part.args[0], x)
        if part.is_Pow and part.exp.is_even and root_of(part.base, x) not in (None, 0):
            return part.exp / 2 * sp.log(part.base**2)
        if part.is_Pow:
            return part.exp * of_size(part.base)
        if isinstance(part, sp.gamma):
            return sp.loggamma(part.args[0])
        if isinstance(part, sp.beta):
            return sp.Add(*map(sp.loggamma, part.args)) - sp.loggamma(sp.Add(*part.args))
        if isinstance(part, sp.cosh):
            return softplus(2 * part.args[0]) - part.args[0] - sp.log(2)
        if isinstance(part, sp.sech):
            return -of_size(sp.cosh(part.args[0]))
        if isinstance(part, sigmoid):
            return -softplus(-part.args[0])
        if isinstance(part, sp.Piecewise):
            cases = ((of_size(value) if value else -sp.oo, test) for value, test in part.args)
            return sp.Piecewise(*cases)
        if isinstance(part, sp.Abs):
            return sp.log(part.args[0] ** 2) / 2
        if part.is_Add and _may_underflow(part, x) and not any(map(is_negative, part.args)):
            first, *others = map(of_size, sorted(part.args, key=operations))
            for other in others:
                first += softplus(other - first)
            return first
        return sp.log(-part if is_negative(part) else part)

    return sp.log(density) if is_negative(density) else of_size(density)


def _may_underflow(total: Any, x: Any) -> bool:
    exponents = (part.exp for part in parts([total]) if part.is_Pow or isinstance(part, sp.exp))
    return any(x in symbols_in(exponent) for exponent in exponents)


def _powers_as_exponentials(exponent: Any, x: Any) -> Any:
    """(x / s)^k is exp(k log x - k log s), which shows a location and a scale for log x."""

    def split(base: Any) -> Any:
        if base.is_Mul and not base.could_extract_minus_sign():
            return sp.Add(*map(split, base.args))
        return base.exp * split(base.base) if base.is_Pow and base.exp == -1 else sp.log(base)

    holding = [part for part in parts([exponent]) if x in symbols_in(part)]
    powers = (part for part in holding if part.is_Pow and not part.exp.is_number)
    logarithms = (part for part in holding if isinstance(part, sp.log))
    return exponent.xreplace(
        {part: sp.exp(part.exp * split(part.base), evaluate=False) for part in powers}
        | {part: split(part.args[0]) for part in logarithms}
    )

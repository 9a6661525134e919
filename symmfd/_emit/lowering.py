"""Turn SymPy expressions into terms of a graph."""

import math
import operator
import sys
from functools import reduce
from typing import Any

import sympy as sp

from symmfd._derive.arrays.calls import Call, d
from symmfd._derive.rewriting import rewritten
from symmfd._emit.graph import Graph, Term, directional

# Added to a margin, this turns > into >=.
_TINY = sys.float_info.min


class Lowering:
    """Turns an expression into a term, given the term that stands for each symbol."""

    def __init__(
        self, graph: Graph, symbols: dict[Any, Term], velocity: dict[Term, Term] | None = None
    ) -> None:
        """A differential is taken along `velocity`, which gives the rates of some inputs."""
        self._graph, self._known, self._velocity = graph, dict(symbols), velocity or {}

    def __call__(self, expression: Any) -> Term:
        if expression not in self._known:
            self._known[expression] = self._lower(expression)
        return self._known[expression]

    def _lower(self, expression: Any) -> Term:
        graph, parts = self._graph, expression.args
        if isinstance(expression, Call):
            return graph.apply(expression.operation, *map(self, expression.operands))
        if isinstance(expression, d):
            return directional([self(parts[0])], self._velocity)[0]
        if expression.is_number:
            return graph.term(float(expression) if expression.is_extended_real else math.nan)
        if (better := rewritten(expression)) is not None:
            return self(better)
        if expression.is_Add:
            return graph.total(map(self, parts))
        if expression.is_Mul:
            return reduce(operator.mul, map(self, parts))
        if expression.is_Pow:
            return self._power(self(expression.base), expression.exp)
        if isinstance(expression, sp.Piecewise):
            result = graph.term(math.nan)
            for value, test in reversed(parts):
                result = self._choose(test, self(value), result)
            return result
        return self._function(type(expression).__name__, [self(part) for part in parts])

    def _function(self, name: str, operands: list[Term]) -> Term:
        apply, x = self._graph.apply, operands[0]
        match name:
            case "Abs":
                return x.call("abs")
            case "sign":
                return apply("if_positive", x, 1, apply("if_positive", -x, -1, 0))
            case "Max":
                return reduce(lambda p, q: apply("if_positive", q - p, q, p), operands)
            case "Min":
                return reduce(lambda p, q: apply("if_positive", p - q, q, p), operands)
        return apply(name, *operands)

    def _choose(self, test: Any, then: Term, otherwise: Term) -> Term:
        if test in (sp.true, sp.false):
            return then if test else otherwise
        if isinstance(test, sp.And):
            return reduce(lambda inner, part: self._choose(part, inner, otherwise), test.args, then)
        if isinstance(test, sp.Or):
            return reduce(lambda outer, part: self._choose(part, then, outer), test.args, otherwise)
        if isinstance(test, sp.Eq | sp.Ne):
            branches = (then, otherwise) if isinstance(test, sp.Ne) else (otherwise, then)
            gap = self(test.lhs) - self(test.rhs)
            return self._graph.apply("if_positive", gap.call("abs"), *branches)
        if not hasattr(test, "gts"):
            return self._choose(test.to_nnf(), then, otherwise)
        margin = self(test.gts) - self(test.lts)
        margin = margin + _TINY if test.rel_op.endswith("=") else margin
        return self._graph.apply("if_positive", margin, then, otherwise)

    def _power(self, base: Term, exponent: Any) -> Term:
        """Whole and half powers become products and one square root, which stay vectorised."""
        if not (exponent.is_Rational and exponent.q <= 2):
            if base.constant is not None and base.constant > 0:
                return (self(exponent) * math.log(base.constant)).call("exp")
            return self._graph.apply("power", base, self(exponent))
        count = abs(exponent.p)
        if exponent.q == 2 and exponent > 1:
            # As x**1.5, whose slope at 0 is 0; as sqrt(x)**3 that slope would be 0/0.
            return self._graph.apply("power", base, float(exponent))
        base = base.call("sqrt") if exponent.q == 2 else base
        base = 1 / base if exponent < 0 else base
        result = self._graph.one
        for bit in f"{count:b}":
            result = result * result * base if bit == "1" else result * result
        return result

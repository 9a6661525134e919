"""Formulas as a list of short SymPy assignments, which SymPy differentiates one at a time.

The derivative of a whole tree repeats every shared part, and that of twelve chained definitions
does not fit in memory. Joined by the chain rule, the steps' derivatives are as short as the steps.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import sympy as sp

from symmfd._derive.arrays.calls import Call, d
from symmfd._derive.rewriting import CASES, rewritten


class Steps:
    def __init__(self, inputs: dict[Any, Any], velocity: dict[Any, Any] | None = None) -> None:
        """`inputs` gives what stands in the steps for each symbol of the formulas.

        A differential is taken along `velocity`, which gives the rates of the steps' own symbols.
        """
        #: Each step's symbol and formula, in the order in which they are computed.
        self.assignments: dict[Any, Any] = {}
        self._short: dict[Any, Any] = {}
        self._velocity = velocity or {}
        self._symbols: dict[Any, Any] = {}
        self._operands: dict[Any, set[Any]] = {}
        self._slopes: dict[Any, dict[Any, Any]] = {}
        self._short |= {symbol: self.add(given) for symbol, given in inputs.items()}

    def add(self, expression: Any) -> Any:
        """A symbol or a number for the expression's value."""
        return self._assigned(self._shortened(expression))

    def rates(self, outputs: Iterable[Any], direction: dict[Any, Any]) -> list[Any]:
        """The rate of each of these symbols, when each input in `direction` moves at its rate."""
        outputs, rates = list(outputs), dict(direction)
        for symbol, _ in self.needed(outputs):
            moving = sorted(self._operands[symbol] & rates.keys(), key=str)
            if moving and (rate := self.add(self._chain(symbol, moving, rates))) != 0:
                rates[symbol] = rate
        return [rates.get(output, sp.S.Zero) for output in outputs]

    def needed(self, outputs: Iterable[Any]) -> list[tuple[Any, Any]]:
        """The assignments that these symbols are computed from, in order."""
        found, waiting = set(), list(outputs)
        while waiting:
            if (symbol := waiting.pop()) in self.assignments and symbol not in found:
                found.add(symbol)
                waiting += self._operands[symbol]
        return [pair for pair in self.assignments.items() if pair[0] in found]

    def _chain(self, symbol: Any, moving: list[Any], rates: dict[Any, Any]) -> Any:
        formula = self.assignments[symbol]
        if isinstance(formula, sp.Piecewise):
            # Selected, not multiplied by 0 or 1: the branch not taken may have no value.
            return sp.Piecewise(*((rates.get(value, 0), test) for value, test in formula.args))
        if isinstance(formula, Call):
            given = {k: rates[x] for k, x in enumerate(formula.operands) if x in rates}
            return sp.sympify(formula.operation.rate(given, formula.operands, symbol))
        if isinstance(formula, sp.floor):
            return sp.S.Zero
        if isinstance(formula, sp.tanh):
            # SymPy's 1 - tanh^2 has no digits left where the function levels off.
            return sp.sech(*moving) ** 2 * rates[moving[0]]
        if symbol not in self._slopes:
            self._slopes[symbol] = {}
            for term in sp.Add.make_args(formula):
                for x in term.free_symbols:
                    self._slopes[symbol].setdefault(x, []).append(_slope(term, x))
        return sp.Add(*(slope * rates[x] for x in moving for slope in self._slopes[symbol][x]))

    def _shortened(self, expression: Any) -> Any:
        """A product of powers of symbols: each sum and each function becomes a step."""
        if expression not in self._short:
            self._short[expression] = self._shorten(expression)
        return self._short[expression]

    def _shorten(self, expression: Any) -> Any:
        if not expression.args:
            return expression
        if isinstance(expression, d):
            return self.rates([self.add(expression.args[0])], self._velocity)[0]
        if expression.is_number:
            return sp.Float(float(expression)) if expression.is_extended_real else sp.nan
        if type(expression) in CASES:
            return self._shortened(CASES[type(expression)](*map(self.add, expression.args)))
        if (better := rewritten(expression)) is not None:
            return self._shortened(better)
        if isinstance(expression, sp.ITE):
            return self._shortened(expression.to_nnf())
        if isinstance(expression, sp.Piecewise):
            cases = ((self.add(value), self._shortened(test)) for value, test in expression.args)
            return self._assigned(sp.Piecewise(*cases))
        if not isinstance(expression, sp.Expr):
            return expression.func(*map(self._shortened, expression.args))
        is_product = expression.is_Mul or (expression.is_Pow and expression.exp.is_Integer)
        shorten = self._shortened if is_product or expression.is_Add else self._operand
        rebuilt = expression.func(*map(shorten, expression.args))
        return rebuilt if is_product else self._assigned(rebuilt)

    def _operand(self, expression: Any) -> Any:
        return expression if expression.is_Number else self.add(expression)

    def _assigned(self, formula: Any) -> Any:
        if not formula.args:
            return formula
        if formula not in self._symbols:
            symbol = sp.Symbol(f"t{len(self.assignments)}")
            self._symbols[formula], self.assignments[symbol] = symbol, formula
            self._operands[symbol] = formula.free_symbols
        return self._symbols[formula]


def _slope(term: Any, x: Any) -> Any:
    """The derivative of a term.

    A product of powers is done by hand, ten times faster than `diff`.
    """
    powers = dict(factor.as_base_exp() for factor in sp.Mul.make_args(term))
    if all(base.is_Atom and power.is_Integer for base, power in powers.items()):
        return sp.Mul(powers[x], term, 1 / x)
    return term.diff(x)

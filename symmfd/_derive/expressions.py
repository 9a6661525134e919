"""Turn parsed formulas into SymPy expressions, refusing any that would grow without limit."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp

from symmfd._definition import limits
from symmfd._definition.definition import Definition
from symmfd._definition.syntax import (
    CONSTANTS,
    FormulaError,
    Node,
    function_of,
    parse,
    unknown_name,
)
from symmfd._derive import functions
from symmfd._derive.arrays import language, symmetric_language
from symmfd._derive.arrays.calls import Call, entries_of, packed, shape_of, size_of
from symmfd._derive.arrays.language import elementwise
from symmfd._derive.arrays.operations import Gather
from symmfd._derive.size import symbols_in

#: A SymPy expression, which may be an array; or a list of them for a short vector.
Value = Any

_CONSTANTS = {math.pi: sp.pi, math.e: sp.E, math.inf: sp.oo}
_EXACT_BITS = 64
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "log2": lambda x: sp.log(x, 2),
    "log10": lambda x: sp.log(x, 10),
    "hypot": lambda x, y: sp.sqrt(x**2 + y**2),
    "beta": lambda x, y: sp.beta(x, y).evalf(20) if (x + y).is_number else sp.beta(x, y),
    "exp": lambda x: sp.exp(_exact_constant(x)),
    "factorial": lambda n: sp.gamma(_inexact(n + 1)),
    "binomial": lambda n, k: (
        _apply("factorial", (n,)) / (_apply("factorial", (k,)) * _apply("factorial", (n - k,)))
    ),
    "relu": lambda x: sp.Max(x, 0, evaluate=False),
    **{name: getattr(functions, name) for name in ("cbrt", "sigmoid", "softplus")},
    **{name: getattr(functions, name) for name in ("besselj", "besseli", "loggamma")},
    # Left unevaluated: SymPy would try to prove which argument is larger, which can take minutes.
    "Min": lambda *options: sp.Min(*options, evaluate=False),
    "Max": lambda *options: sp.Max(*options, evaluate=False),
}
_EXACT_AT_WHOLE_NUMBERS = ("gamma", "loggamma", "digamma", "trigamma", "polygamma", "beta")
_HIGHEST_POLYGAMMA = 10
_COMPARISONS = {"greater": sp.Gt, "at_least": sp.Ge}


class TooLong(FormulaError):
    """A formula is past the limit on its operations."""


class Scope:
    """The names that a formula may use, and the meaning of each."""

    def __init__(self, definition: Definition, names: Mapping[str, Value]) -> None:
        self._definition = definition
        self._names = dict(names)
        self._expanding: list[str] = []
        self._extents: dict[Any, tuple[int, int]] = {}

    def read(self, text: str, *place: str | int) -> Value:
        with self._definition.source.at(*place):
            return self._value(parse(text))

    def margins(self, text: str, *place: str | int) -> list[Any]:
        """Expressions that are all positive just where an inequality holds."""
        with self._definition.source.at(*place):
            return self._margins(parse(text))

    def _margins(self, node: Node) -> list[Any]:
        if node.kind == "all":
            return [margin for child in node.children for margin in self._margins(child)]
        if node.kind == "any":
            return [_ELEMENTWISE["Max"](*map(self._margin, node.children))]
        return as_list(self._difference(node))

    def _difference(self, node: Node) -> Value:
        if node.kind not in _COMPARISONS:
            raise FormulaError("expected an inequality, such as x^2 + y^2 > 1.")
        return elementwise(lambda a, b: a - b, *map(self._value, node.children))

    def _margin(self, node: Node) -> Any:
        return _ELEMENTWISE["Min"](*self._margins(node))

    def _value(self, node: Node) -> Value:
        try:
            return elementwise(self._bounded, self._build(node))
        except (ArithmeticError, TypeError, ValueError) as error:
            if type(error).__module__.startswith("symmfd"):
                raise
            raise FormulaError("part of this formula has no real value.") from None

    def _build(self, node: Node) -> Value:
        match node.kind:
            case "number":
                return sp.Integer(node.value) if type(node.value) is int else sp.Float(node.value)
            case "name":
                return self._look_up(str(node.value))
            case "call":
                return self._call(node)
            case "index":
                array, *parts = node.children
                return language.subscript(self._value(array), list(map(self._subscript, parts)))
            case "matmul":
                return language.matmul(*map(self._value, node.children))
            case "list":
                return language.stack(*map(self._value, node.children))
        operations: dict[str, Callable[..., Any]] = {
            "sum": sp.Add,
            "product": sp.Mul,
            "negative": lambda x: -x,
            "reciprocal": lambda x: 1 / x,
            "power": _power,
        }
        if node.kind not in operations:
            raise FormulaError("expected a number here, not a comparison or a pair.")
        return elementwise(operations[node.kind], *map(self._value, node.children))

    def _look_up(self, name: str) -> Value:
        definitions = self._definition.definitions
        if name not in self._names and name in definitions:
            if name in self._expanding or len(self._expanding) > limits.FORMULA_DEPTH:
                chain = " -> ".join([*self._expanding[-5:], name])
                raise FormulaError(f"definitions go in a circle, or too deep: {chain}.")
            self._expanding.append(name)
            self._names[name] = self.read(definitions[name], "definitions", name)
            self._expanding.pop()
        if name in self._names:
            return self._names[name]
        # The components of a vector that is one symbol are made only when they are asked for.
        for vector, value in self._names.items():
            place = name.removeprefix(vector).split("_")
            if isinstance(value, Call) and name.startswith(vector) and "".join(place).isdecimal():
                return language.subscript(value, list(map(int, place)))
        if name in CONSTANTS:
            return _CONSTANTS[CONSTANTS[name]]
        raise unknown_name(name, list(dict.fromkeys([*self._names, *definitions])))

    def _call(self, node: Node) -> Value:
        if node.value in self._names or node.value in self._definition.definitions:
            raise FormulaError(
                f"{node.value!r} is declared here, so it is not a function."
                f" For a product write {node.value}*(...)."
            )
        name = function_of(node)
        if name == "Piecewise":
            return self._piecewise(node.children)
        arguments = [self._value(child) for child in node.children if child.kind != "axis"]
        if (last := node.children[-1]).kind == "axis":
            arguments.append(self._whole_number(last.children[0], "an axis"))
        elif name in ("Min", "Max") and len(arguments) > 1:
            return elementwise(_ELEMENTWISE[name], *arguments)
        if name == "kernel_sum" and not all(map(self._is_constant, arguments[1:])):
            raise FormulaError(
                "the centres, radii and heights of kernel_sum must be made of parameters alone."
            )
        if function := language.FUNCTIONS.get(name) or symmetric_language.FUNCTIONS.get(name):
            return function(*arguments)
        if name == "dot" and max(len(shape_of(argument)) for argument in arguments) > 1:
            return language.matmul(*arguments)
        if name == "dot":
            return language.total(elementwise(sp.Mul, *arguments))
        return elementwise(_power if name == "pow" else lambda *x: _apply(name, x), *arguments)

    def _is_constant(self, value: Value) -> bool:
        known = self._definition.scalars.keys() | self._definition.arrays.keys()
        return {symbol.name for symbol in symbols_in(packed(value))} <= known

    def _piecewise(self, pieces: tuple[Node, ...]) -> Any:
        if any(piece.kind != "pair" for piece in pieces):
            raise FormulaError("write it as Piecewise((x, x > 0), (0, True)).")
        values = [self._value(piece.children[0]) for piece in pieces]
        # In format 1, a number is chosen where a test holds for all of a vector's components.
        by_entry = any(map(shape_of, values)) or self._compares_arrays(pieces)
        tests = [self._test(piece.children[1], by_entry) for piece in pieces]

        def choose(*parts: Any) -> Any:
            return sp.Piecewise(*zip(parts[: len(pieces)], parts[len(pieces) :], strict=True))

        return elementwise(choose, *values, *tests)

    def _compares_arrays(self, pieces: tuple[Node, ...]) -> bool:
        tests = (node for piece in pieces for node in piece.children[1].walk())
        margins = (self._difference(node) for node in tests if node.kind in _COMPARISONS)
        return self._definition.array_use is not None and any(map(shape_of, margins))

    def _test(self, node: Node, by_entry: bool) -> Any:
        if node.value == "True":
            return sp.true
        if node.kind in ("all", "any"):
            join = sp.And if node.kind == "all" else sp.Or
            return elementwise(join, *(self._test(child, by_entry) for child in node.children))
        margin = self._difference(node)

        def holds(m: Any) -> Any:
            return _COMPARISONS[node.kind](m, 0, evaluate=m.is_number)

        return (
            elementwise(holds, packed(margin)) if by_entry else sp.And(*map(holds, as_list(margin)))
        )

    def _subscript(self, node: Node) -> int | slice | None:
        if node.kind == "slice":
            return slice(*(self._whole_number(end, "a subscript") for end in node.children))
        return self._whole_number(node, "a subscript")

    def _whole_number(self, node: Node, what: str) -> int | None:
        is_absent = node.kind == "absent" or node.value in ("None", "newaxis")
        return None if is_absent else language.whole_number(self._value(node), what)

    def _bounded(self, expression: Any) -> Any:
        """Return the expression. Raises unless it is real, finite and within the limits on size."""
        size, depth = self._extent(expression)
        if size > limits.FORMULA_SIZE or depth > limits.FORMULA_DEPTH:
            raise TooLong(
                f"with its definitions written out, this is past the limit of"
                f" {limits.FORMULA_SIZE:,} operations or {limits.FORMULA_DEPTH} levels."
                " Simplify it."
            )
        coefficient, rest = expression.as_coeff_Mul()
        if coefficient.is_Rational and max(abs(coefficient.p), coefficient.q) >> _EXACT_BITS:
            return sp.Float(coefficient) * rest
        return expression

    def _extent(self, expression: Any) -> tuple[int, int]:
        if expression not in self._extents:
            if expression.is_number and not math.isfinite(float(expression)):
                raise FormulaError("part of this formula is infinite, or too large a number.")
            if expression.is_Pow:
                _check_exponent(expression.exp)
            # A vector of coordinates is one operand, however many it has.
            is_plain = all(entry.is_Symbol for entry in entries_of(expression) or [expression])
            parts = [] if is_plain else [self._extent(part) for part in expression.args]
            self._extents[expression] = (
                1 + sum(size for size, _ in parts),
                1 + max((depth for _, depth in parts), default=0),
            )
        return self._extents[expression]


def as_list(value: Value) -> list[Any]:
    """The entries of a value, row by row."""
    if (entries := entries_of(value)) is not None:
        return entries
    if (size := size_of([value])) > limits.WRITTEN_OUT_DIMENSION:
        raise FormulaError(
            f"its {size:,} entries are past the limit of {limits.WRITTEN_OUT_DIMENSION:,} here."
        )
    return [Gather(shape_of(value), (), (), k)(value) for k in range(size)]


def as_blocks(value: Value) -> list[Any]:
    """As `as_list`, but an array stays one expression, flattened."""
    entries = entries_of(value)
    return [language.flat(value)] if entries is None else entries


def _power(base: Any, exponent: Any) -> Any:
    if exponent.is_Float and float(2 * exponent).is_integer() and abs(exponent) < limits.EXPONENT:
        exponent = sp.Rational(exponent)
    _check_exponent(exponent)
    return base ** _inexact(exponent)


def _check_exponent(exponent: Any) -> None:
    if exponent.is_Number and abs(exponent) > limits.EXPONENT:
        raise FormulaError(
            f"the exponent {float(exponent):g} is past the limit of {limits.EXPONENT}."
        )


def _inexact(expression: Any) -> Any:
    """Make large whole numbers floats: SymPy would work out exp(10**9*log(2)) digit by digit."""
    # Only a term's coefficient can become an exponent.
    coefficients = (term.as_coeff_Mul() for term in sp.Add.make_args(expression))
    terms = [
        (sp.Float(n) if n.is_Rational and max(abs(n.p), n.q) > limits.EXPONENT else n, rest)
        for n, rest in coefficients
    ]
    return sp.Add(*(n * rest for n, rest in terms))


def _exact_constant(exponent: Any) -> Any:
    """Make an exponent's constant exact, or SymPy splits exp(1000.0 - x) and overflows."""
    constant, rest = exponent.as_coeff_Add()
    return (
        sp.Rational(constant) + rest
        if rest != 0 and 0 < abs(float(constant)) < math.inf
        else exponent
    )


def _apply(name: str, arguments: tuple[Any, ...]) -> Any:
    if name == "polygamma" and arguments[0] not in range(_HIGHEST_POLYGAMMA + 1):
        raise FormulaError(f"polygamma's order must be a whole number up to {_HIGHEST_POLYGAMMA}.")
    if name.startswith("bessel") and not (arguments[0].is_Number and abs(arguments[0]) <= 100):
        raise FormulaError(f"{name}'s order must be a number from -100 to 100.")
    if name == "exp" or name in _EXACT_AT_WHOLE_NUMBERS:
        arguments = tuple(map(_inexact, arguments))
    return (_ELEMENTWISE.get(name) or getattr(sp, name))(*arguments)

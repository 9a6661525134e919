"""Read a formula into a tree of allowed forms. Nothing in it is ever run."""

from __future__ import annotations

import ast
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from symmfd._base.errors import suggestion
from symmfd._definition import limits

CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, "E": math.e}
CONSTANTS |= dict.fromkeys(("inf", "oo", "infinity", "Inf"), math.inf)

#: With a parameter of this name, the metric's creases are rounded off over that width.
ROUNDING_WIDTH = "_rounding_width"

_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_ANY = 1000

#: The least and the most arguments of each function.
FUNCTIONS = {
    **dict.fromkeys((*_CIRCULAR, *(f"a{name}" for name in _CIRCULAR)), (1, 1)),
    **dict.fromkeys(("cot", "sec", "csc", "coth", "sech", "csch"), (1, 1)),
    **dict.fromkeys(("sqrt", "cbrt", "exp", "log2", "log10", "Abs", "sign", "floor"), (1, 1)),
    **dict.fromkeys(("erf", "erfc", "gamma", "loggamma", "digamma", "trigamma"), (1, 1)),
    **dict.fromkeys(("sinc", "sigmoid", "softplus", "relu", "factorial"), (1, 1)),
    **dict.fromkeys(("LambertW", "sum", "prod", "norm"), (1, 1)),
    **dict.fromkeys(("atan2", "hypot", "pow", "beta", "polygamma", "dot", "binomial"), (2, 2)),
    **dict.fromkeys(("besselj", "bessely", "besseli", "besselk"), (2, 2)),
    **dict.fromkeys(("Min", "Max", "Piecewise"), (1, _ANY)),
    "log": (1, 2),
}
#: The same for the functions of arrays, which came with format 2.
ARRAY_FUNCTIONS = {
    **dict.fromkeys(("transpose", "trace", "det", "inv", "diag", "eye"), (1, 1)),
    **dict.fromkeys(("softmax", "logsumexp", "d"), (1, 1)),
    **dict.fromkeys(("solve", "outer"), (2, 2)),
    **dict.fromkeys(("reshape", "concatenate"), (2, _ANY)),
    "interpolate": (2, 4),
    "kernel_sum": (4, 4),
    **dict.fromkeys(("size", "eigvalsh"), (1, 2)),
    **dict.fromkeys(("expm", "logm", "sqrtm", "smat", "svec"), (1, 1)),
    **dict.fromkeys(("powm", "lyapunov", "sqdist"), (2, 2)),
    "spheroid_distance": (4, 4),
}
FUNCTIONS |= ARRAY_FUNCTIONS
#: These take `axis=`.
REDUCTIONS = ("sum", "prod", "norm", "Min", "Max", "softmax", "logsumexp")
_ALIASES = {
    **{f"arc{name}": f"a{name}" for name in (*_CIRCULAR, "tan2")},
    **{"ln": "log", "abs": "Abs", "min": "Min", "max": "Max", "lgamma": "loggamma"},
}

_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "≤": "<=", "≥": ">=", "^": "**"}
)
_WORD = re.compile(r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|[^\W\d]\w*")
_STRAY = re.compile(r"[^\w\s+\-*/()\[\],:<>=&|@]")
_LARGEST_EXACT = 2**53


class FormulaError(Exception):
    """What is wrong with a formula. The caller adds the file and the line."""


@dataclass(frozen=True)
class Node:
    """A node of a formula's syntax tree. `value` holds its number or its name."""

    kind: str
    children: tuple[Node, ...] = ()
    value: float | str = 0

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def names(self) -> set[str]:
        return {str(node.value) for node in self.walk() if node.kind == "name"}

    @property
    def is_array_syntax(self) -> bool:
        if self.kind == "call":
            return self.value in ARRAY_FUNCTIONS
        if self.kind == "index":
            first, *others = self.children[1:]
            return bool(others) or (first.kind == "slice" and first.children[2].kind != "absent")
        return self.kind in ("matmul", "axis", "list")

    def whole_numbers(self) -> tuple[Node, ...]:
        """The operands that give a shape or a position, and so must be known when compiling."""
        if self.kind == "index" or (self.kind == "call" and self.value in ("reshape", "size")):
            return self.children[1:]
        is_size = self.kind == "axis" or (self.kind == "call" and self.value == "eye")
        return self.children if is_size else ()


def canonical(text: str) -> str:
    """One spelling for what looks the same, such as the micro sign and the Greek mu."""
    return unicodedata.normalize("NFKC", text).strip()


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    if len(text) > limits.FORMULA_CHARACTERS:
        raise FormulaError(
            f"longer than the limit of {limits.FORMULA_CHARACTERS:,} characters."
            " Name its parts under `definitions`."
        )
    plain = _SUPERSCRIPTS.sub(lambda power: f"**({power[0]})", text)
    plain = canonical(plain).translate(_TYPOGRAPHY)
    if not plain:
        raise FormulaError("the formula is empty.")
    words: dict[str, Node] = {}

    def disguise(word: re.Match[str]) -> str:
        # Python's parser sees no word of the user's, so `lambda` is a name like any other.
        if word[0] in ("and", "or"):
            return f" {word[0]} "
        key = f"w{len(words)}"
        words[key] = _number(word[0]) if word["number"] else Node("name", value=word[0])
        return f" {key} "

    disguised = " ".join(_WORD.sub(disguise, plain).split())
    shown = repr(text if len(text) <= 60 else text[:57] + "...")
    if stray := _STRAY.search(disguised):
        if re.search(r"\.T\b", plain):
            raise FormulaError(f"write transpose(A) in place of A.T, in {shown}.")
        raise FormulaError(
            f"{stray[0]!r} is not allowed in a formula, in {shown}. Write only maths."
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(disguised, mode="eval").body
    except (SyntaxError, ValueError):
        raise FormulaError(f"cannot read {shown}. {_syntax_advice(disguised)}") from None
    except (RecursionError, MemoryError):
        raise FormulaError(_TOO_DEEP) from None
    return _Reader(words).read(tree, 0)


_TOO_DEEP = f"nested deeper than the limit of {limits.FORMULA_DEPTH} levels. Simplify it."


def _syntax_advice(text: str) -> str:
    if text.count("(") != text.count(")") or text.count("[") != text.count("]"):
        return "Its brackets do not match."
    if re.search(r"[\d)] w", text):
        return "Write each product with `*`, as in 2*x."
    return "Check its operators and brackets."


def _number(digits: str) -> Node:
    value = float(digits)
    if math.isinf(value):
        raise FormulaError(f"the number {digits[:30]} is too large for double precision.")
    exact = digits.isdigit() and value < _LARGEST_EXACT
    return Node("number", value=int(value) if exact else value)


@dataclass
class _Reader:
    words: dict[str, Node]

    def read(self, tree: ast.AST | None, depth: int) -> Node:
        if depth > limits.FORMULA_DEPTH:
            raise FormulaError(_TOO_DEEP)

        def each(*trees: ast.AST | None) -> tuple[Node, ...]:
            return tuple(self.read(child, depth + 1) for child in trees)

        match tree:
            case ast.Name(id=key) if key in self.words:
                return self.words[key]
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._chain(tree, depth, "sum", ast.Add, ast.Sub, "negative")
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                return self._chain(tree, depth, "product", ast.Mult, ast.Div, "reciprocal")
            case ast.BinOp(op=ast.Pow()):
                return Node("power", each(tree.left, tree.right))
            case ast.BinOp(op=ast.MatMult()):
                return Node("matmul", each(tree.left, tree.right))
            case ast.UnaryOp(op=ast.USub()):
                return Node("negative", each(tree.operand))
            case ast.UnaryOp(op=ast.UAdd()):
                return each(tree.operand)[0]
            case ast.Call(func=ast.Name(id=key)) if key in self.words:
                return Node("call", each(*tree.args, *tree.keywords), self.words[key].value)
            case ast.keyword(arg=str(key)) if self.words.get(key) == Node("name", value="axis"):
                return Node("axis", each(tree.value))
            case ast.keyword():
                raise FormulaError("the only argument that takes a name is axis, as in axis=1.")
            case ast.Subscript(slice=ast.Tuple(elts=parts)):
                return Node("index", each(tree.value, *parts))
            case ast.Subscript():
                return Node("index", each(tree.value, tree.slice))
            case ast.Slice():
                return Node("slice", each(tree.lower, tree.upper, tree.step))
            case ast.List(elts=[_, *_]):
                return Node("list", each(*tree.elts))
            case ast.Compare():
                return _comparison(each(tree.left, *tree.comparators), tree.ops)
            case ast.BoolOp():
                return Node("all" if isinstance(tree.op, ast.And) else "any", each(*tree.values))
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                kind = "all" if isinstance(tree.op, ast.BitAnd) else "any"
                return Node(kind, each(tree.left, tree.right))
            case ast.Tuple(elts=[_, _]):
                return Node("pair", each(*tree.elts))
            case None:
                return Node("absent")
        raise FormulaError("only numbers, names, + - * / ^ @, functions and x[i] are allowed.")

    def _chain(
        self, tree: ast.AST, depth: int, kind: str, plain: type, inverse: type, inverted: str
    ) -> Node:
        """Read a + b - c + ... as one level, however long."""
        terms = []
        while isinstance(tree, ast.BinOp) and isinstance(tree.op, (plain, inverse)):
            term = self.read(tree.right, depth + 1)
            terms.append(Node(inverted, (term,)) if isinstance(tree.op, inverse) else term)
            tree = tree.left
        return Node(kind, (self.read(tree, depth + 1), *reversed(terms)))


def _comparison(sides: tuple[Node, ...], signs: list[ast.cmpop]) -> Node:
    tests = []
    for left, sign, right in zip(sides, signs, sides[1:], strict=False):
        if not isinstance(sign, ast.Gt | ast.GtE | ast.Lt | ast.LtE):
            raise FormulaError("only the comparisons < <= > >= are allowed.")
        rising = isinstance(sign, ast.Lt | ast.LtE)
        kind = "greater" if isinstance(sign, ast.Gt | ast.Lt) else "at_least"
        tests.append(Node(kind, (right, left) if rising else (left, right)))
    return tests[0] if len(tests) == 1 else Node("all", tuple(tests))


def function_of(call: Node) -> str:
    """The usual name of the function that a call names, with its arguments counted."""
    name = _ALIASES.get(str(call.value), str(call.value))
    if isinstance(call.value, int | float):
        raise FormulaError(f"write each product with `*`, as in {call.value}*(...).")
    if name not in FUNCTIONS:
        raise FormulaError(f"unknown function {name!r}.{suggestion(name, FUNCTIONS)}")
    least, most = FUNCTIONS[name]
    count = sum(child.kind != "axis" for child in call.children)
    if not least <= count <= most:
        further = "" if least == most else " or more" if most == _ANY else f" to {most}"
        raise FormulaError(f"{name} takes {least}{further} argument(s), not {count}.")
    if count < len(call.children) and not (name in REDUCTIONS and len(call.children) == 2):
        raise FormulaError(f"{name} takes no axis here. Write it like sum(A, axis=1).")
    return name


def unknown_name(name: str, declared: list[str]) -> FormulaError:
    listed = ", ".join(declared[:12]) + (", ..." if len(declared) > 12 else "")
    hint = suggestion(name, [*declared, "pi"])
    return FormulaError(f"unknown name {name!r}.{hint} Declared: {listed or 'nothing'}.")

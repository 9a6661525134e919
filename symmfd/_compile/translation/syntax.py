"""The part of Python that a loop is written in, made ready to be run on `Value`s.

It has assignments, `if`, `while`, `for` over a range or a tuple, `break`, `continue` and `return`;
numbers, tuples, and arrays that are indexed flat and unchecked; and calls of `compiled` functions,
primitives and `BUILT_IN`. Globals are constants. Anything else is refused, with its file and line.
"""

import ast
import inspect
import linecache
from functools import cache, reduce
from typing import Any

_KNOWN = (
    *(ast.Assign, ast.AugAssign, ast.Expr, ast.Pass, ast.Return, ast.Break, ast.Continue),
    *(ast.If, ast.For, ast.While, ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.IfExp, ast.Compare, ast.Call, ast.keyword),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
    *(ast.expr_context, ast.operator, ast.unaryop, ast.boolop),
)


class TranslationError(TypeError):
    def __init__(self, function: Any, node: Any, reason: object) -> None:
        super().__init__(f"{function.__code__.co_filename}:{node.lineno}: {reason}.")


@cache
def body_of(function: Any) -> list[Any]:
    body = definition_of(function).body
    for statement in body:
        for node in ast.walk(statement):
            if not isinstance(node, _KNOWN):
                place = node if hasattr(node, "lineno") else statement
                raise TranslationError(function, place, f"a loop has no {type(node).__name__}")
    return [ast.fix_missing_locations(_Lazy().visit(statement)) for statement in body]


def definition_of(function: Any) -> Any:
    """A fresh syntax tree of the function, with the line numbers of its file."""
    code = function.__code__
    lines = inspect.getblock(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :])
    return ast.parse("\n" * (code.co_firstlineno - 1) + "".join(lines)).body[0]


class _Lazy(ast.NodeTransformer):
    """Rewrites the syntax that no class can overload as calls of `__call__` or `__either__`."""

    def visit_Call(self, node: Any) -> Any:
        self.generic_visit(node)
        return ast.Call(ast.Name("__call__", ast.Load()), [node.func, *node.args], node.keywords)

    def visit_IfExp(self, node: Any) -> Any:
        return _either(*map(self.visit, (node.test, node.body, node.orelse)))

    def visit_UnaryOp(self, node: Any) -> Any:
        self.generic_visit(node)
        is_not = isinstance(node.op, ast.Not)
        return _either(node.operand, ast.Constant(False), ast.Constant(True)) if is_not else node

    def visit_BoolOp(self, node: Any) -> Any:
        order = 1 if isinstance(node.op, ast.And) else -1
        return reduce(lambda a, b: _either(a, *(b, None)[::order]), map(self.visit, node.values))

    def visit_Compare(self, node: Any) -> Any:
        if len(node.ops) == 1:
            return self.generic_visit(node)
        name = f"operand {id(node)} {len(node.ops)}"
        middle = ast.NamedExpr(ast.Name(name, ast.Store()), node.comparators[0])
        first = ast.Compare(node.left, node.ops[:1], [middle])
        rest = ast.Compare(ast.Name(name, ast.Load()), node.ops[1:], node.comparators[1:])
        return _either(self.visit(first), self.visit(rest), None)


def _either(test: Any, *ways: Any) -> Any:
    nothing = ast.arguments([], [], None, [], [], None, [])
    lazy = (ast.Lambda(nothing, way) if way else ast.Constant(None) for way in ways)
    return ast.Call(ast.Name("__either__", ast.Load()), [test, *lazy], [])

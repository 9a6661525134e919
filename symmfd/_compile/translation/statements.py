"""Write a `compiled` function in place of each call to it.

Python itself runs the simple statements, on `Value`s. Only branches and loops are written here.
"""

import ast
import builtins
import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from symmfd._compile.marks import COMPILED, PRIMITIVES
from symmfd._compile.translation.built_ins import BUILT_IN
from symmfd._compile.translation.joins import Branch, Names, common_kinds, joined, lead_to, phis
from symmfd._compile.translation.syntax import TranslationError, body_of
from symmfd._compile.values import BOOL, LONG, Value, common_type


def inline(builder: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """The value of a call, whose instructions are written where the builder stands."""
    if function in COMPILED:
        given = inspect.signature(function).bind(*arguments, **keywords)
        given.apply_defaults()
        line = getattr(builder, "line", "")
        result = _Writer(builder, function, given.arguments).result()
        builder.line = line
        return result
    if function is range:
        return slice(*[0][: len(arguments) == 1], *arguments)
    if function in BUILT_IN and any(isinstance(x, Value) for x in arguments):
        return BUILT_IN[function](builder, *arguments, **keywords)
    if function in BUILT_IN or hasattr(function, "_fields"):
        return function(*arguments, **keywords)
    if function not in PRIMITIVES:
        raise TypeError(f"`{getattr(function, '__name__', function)}` is not `compiled`")
    return function(builder, *arguments, **keywords)


class _Writer:
    def __init__(self, builder: Any, function: Any, arguments: Names) -> None:
        self._builder, self._function, own = builder, function, function.__code__.co_varnames
        outer = {n: x for n, x in (vars(builtins) | function.__globals__).items() if n not in own}
        outer |= {"__call__": partial(inline, builder), "__either__": self._either}
        self._names = {"__builtins__": outer, **arguments}
        self._exits: dict[type, list[Branch]] = {ast.Return: []}

    def result(self) -> Any:
        ends = [Branch(end.block, {"": None}) for end in self._run(body_of(self._function))]
        return self._one_of(self._exits[ast.Return] + ends)

    def _run(self, body: Sequence[Any]) -> list[Branch]:
        """Write a list of statements. Returns the branch that reaches its end, if any does."""
        for node in body:
            self._builder.line = f"{self._function.__module__}:{node.lineno}"
            try:
                if not self._write(node):
                    return []
            except TranslationError:
                raise
            except RecursionError:
                raise TranslationError(self._function, node, "a function calls itself") from None
            except NameError as error:
                reason = f"`{error.name}` needs a value of one kind on every way here"
                raise TranslationError(self._function, node, reason) from None
            except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
                raise TranslationError(self._function, node, error) from None
        return [Branch(self._builder.block, self._names)]

    def _write(self, node: Any) -> bool:
        """Write one statement. Returns whether control can pass beyond it."""
        if isinstance(node, ast.If):
            ways = [partial(self._run, body) for body in (node.body, node.orelse)]
            return self._meet(self._fork(self._value(node.test), *ways))
        if isinstance(node, ast.For | ast.While) and node.orelse:
            raise TypeError("a loop has no `else`")
        if isinstance(node, ast.While):
            return self._loop(node, partial(self._value, node.test), partial(self._turn, node))
        if isinstance(node, ast.For):
            return self._for(node, self._value(node.iter))
        if isinstance(node, ast.Return):
            self._names = {"": node.value and self._value(node.value)}
        if isinstance(node, ast.Return | ast.Break | ast.Continue):
            self._exits[type(node)].append(Branch(self._builder.block, self._names))
            return False
        self._value(node)
        return True

    def _value(self, node: Any) -> Any:
        return eval(_code(node), self._names)

    def _fork(self, test: Any, *ways: Callable[[], list[Branch]]) -> list[Branch]:
        """Write a conditional jump. Returns the branches for a true test and for a false one."""
        if not isinstance(test, Value):
            return ways[not test]()
        if hasattr(test.value.type, "count"):
            raise TypeError("lanes cannot decide a branch. Use `choose` or `any_of`")
        test = test if test.value.type == BOOL else test != 0
        names, ends, blocks = self._names, [], [self._builder.append_basic_block() for _ in ways]
        self._builder.cbranch(test.value, *blocks)
        for block, way in zip(blocks, ways, strict=True):
            self._builder.position_at_end(block)
            self._names = dict(names)
            ends += way()
        self._names = names
        return ends

    def _either(self, test: Any, *ways: Any) -> Any:
        """Write a short-circuit choice, since the side not taken may read past an array.

        A side that is None stands for the test's own value.
        """

        def end_of(way: Any) -> list[Branch]:
            value = way() if way else test
            return [Branch(self._builder.block, {"": value})]

        return self._one_of(self._fork(test, *(partial(end_of, way) for way in ways)))

    def _one_of(self, ends: list[Branch]) -> Any:
        if not ends or "" not in (found := joined(self._builder, ends)):
            raise TypeError("every way must give a value of one kind")
        return found[""]

    def _meet(self, ends: list[Branch]) -> bool:
        self._names = joined(self._builder, ends) if ends else self._names
        return bool(ends)

    def _turn(self, node: Any, breaks: list[Branch]) -> list[Branch]:
        """One pass through the body of a loop. Returns the branches that go round again."""
        outer, again = self._exits, list[Branch]()
        self._exits = outer | {ast.Break: breaks, ast.Continue: again}
        again += self._run(node.body)
        self._exits = outer
        return again

    def _for(self, node: Any, over: Any) -> bool:
        def turn(item: Any, breaks: list[Branch]) -> list[Branch]:
            self._names["__item__"] = item
            self._value(ast.Assign([node.target], ast.Name("__item__", ast.Load())))
            return self._turn(node, breaks)

        if isinstance(over, tuple):
            breaks: list[Branch] = []
            finishes = all(self._meet(turn(item, breaks)) for item in over)
            return self._meet(breaks + self._run([]) * finishes)
        step = 1 if getattr(over, "step", None) is None else over.step
        if not isinstance(over, slice) or common_type(0, over.start, over.stop, step) != LONG:
            raise TypeError("a loop goes over a tuple, or a range of whole numbers")
        self._names[counter := f"count {node.lineno}"] = over.start

        def has_more() -> Any:
            count = self._names[counter]
            return self._either(
                step > 0, lambda: count < over.stop, lambda: (count > over.stop) & (step < 0)
            )

        def advance(breaks: list[Branch]) -> list[Branch]:
            count, self._names[counter] = self._names[counter], self._names[counter] + step
            return turn(count, breaks)

        return self._loop(node, has_more, advance)

    def _loop(self, node: Any, test: Callable[[], Any], turn: Callable[..., list[Branch]]) -> bool:
        """Write a loop.

        Each name keeps its type; if the body widens one, the loop is written again.
        """
        builder, entry, returns = self._builder, *self._run([]), self._exits[ast.Return]
        assigned, counts = _assigned(node), (len(builder.function.blocks), len(returns))
        kept = {name: value for name, value in entry.names.items() if name not in assigned}
        kinds = common_kinds(sorted(assigned), [entry.names])
        while True:
            builder.position_at_end(head := builder.append_basic_block())
            self._names, ends = kept | (merged := phis(builder, kinds)), list[Branch]()
            again = self._fork(test(), partial(turn, ends), partial(self._leave, ends))
            wider = common_kinds(list(kinds), [merged, *(branch.names for branch in again)])
            if wider == kinds:
                lead_to(builder, [entry, *again], head, merged)
                for branch in again:
                    branch.block.terminator.set_metadata("llvm.loop", _loop_hints(builder.module))
                return self._meet(ends)
            kinds = wider
            del builder.function.blocks[counts[0] :], returns[counts[1] :]

    def _leave(self, ends: list[Branch]) -> list[Branch]:
        ends += self._run([])
        return []


def _loop_hints(module: Any) -> Any:
    """Unroll only loops of a constant count. Unrolling others slows compiling, for no gain."""
    if not module.metadata:
        hints = module.add_metadata([])
        hints.operands = hints, module.add_metadata(["llvm.loop.unroll.runtime.disable"])
    return module.metadata[0]


@cache
def _assigned(loop: Any) -> set[str]:
    names = (node for node in ast.walk(loop) if isinstance(node, ast.Name))
    return {f"count {loop.lineno}", *(n.id for n in names if isinstance(n.ctx, ast.Store))}


@cache
def _code(node: Any) -> Any:
    if isinstance(node, ast.expr):
        return compile(ast.Expression(node), "<loop>", "eval")
    return compile(ast.fix_missing_locations(ast.Module([node], [])), "<loop>", "exec")

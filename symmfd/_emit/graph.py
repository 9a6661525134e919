"""A straight-line program in which each value is computed once, and its derivatives.

SymPy differentiates a tree, which repeats every shared part: the Hessian of a surface in twenty
dimensions takes minutes. Here the chain rule runs over the shared values themselves.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import numpy as np

from symmfd._definition import limits
from symmfd._derive.arrays.operations import (
    Contract,
    Gather,
    Operation,
    Scatter,
    Shape,
    Stack,
    Unfold,
    applied,
)
from symmfd._emit.slopes import slope_of

_FOLDED = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


# The most entries of an array that is written out: enough for the 4 by 4 matrices of rigid motions.
_MOST_WRITTEN_OUT = 16

Label = str | float | Operation


class TooLarge(Exception):
    """A graph has reached its limit."""


class Term:
    """One value: an input, a constant, or an operation on earlier values.

    It is a number or an array of some `shape`; a named operation acts on each entry. A derivative
    may be taken along several `directions` at once, which are one more axis.
    """

    def __init__(self, graph: Graph, operation: Label, operands: tuple[Term, ...]) -> None:
        self.graph, self.operation, self.operands = graph, operation, operands
        self.index = len(graph.terms)
        self.constant = None if isinstance(operation, str | Operation) else operation
        self.shape: Shape = ()
        self.directions = 1
        if isinstance(operation, Operation):
            self.shape = operation.shape
            self.directions = operation.directions([x.directions for x in operands])
        elif arrays := [x for x in operands if x.is_array]:
            self.shape = np.broadcast_shapes(*(x.shape for x in arrays))
            self.directions = max(x.directions for x in arrays)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.directions

    @property
    def is_array(self) -> bool:
        return bool(self.shape) or self.directions > 1

    def broadcast(self, shape: Shape) -> Term:
        """Broadcast to a shape.

        Simplification may have left a smaller one, such as the scalar 0.
        """
        is_whole = self.shape == shape
        return self if is_whole else self.graph.term(Gather.broadcast(self.shape, shape), self)

    def summed(self) -> Term:
        """The sum of its entries."""
        return self.graph.apply(Scatter.total(self.shape), self) if self.shape else self

    def __add__(self, other: Term | float) -> Term:
        return self.graph.apply("+", self, other)

    def __sub__(self, other: Term | float) -> Term:
        return self.graph.apply("-", self, other)

    def __mul__(self, other: Term | float) -> Term:
        return self.graph.apply("*", self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.graph.apply("/", self, other)

    def __rsub__(self, other: float) -> Term:
        return self.graph.apply("-", other, self)

    def __rtruediv__(self, other: float) -> Term:
        return self.graph.apply("/", other, self)

    def __neg__(self) -> Term:
        return self * -1.0

    __radd__, __rmul__ = __add__, __mul__

    def call(self, function: str) -> Term:
        return self.graph.apply(function, self)


class Graph:
    def __init__(self) -> None:
        self.terms: dict[tuple[Label, tuple[Term, ...]], Term] = {}
        self.zero, self.one = self.term(0.0), self.term(1.0)

    def term(self, operation: Label, *operands: Term) -> Term:
        key = operation, operands
        if key not in self.terms:
            if len(self.terms) >= limits.KERNEL_SIZE:
                raise TooLarge
            self.terms[key] = Term(self, operation, operands)
        return self.terms[key]

    def inputs(self, prefix: str, count: int) -> list[Term]:
        return [self.term(f"{prefix}{index}") for index in range(count)]

    def arrays(self, prefix: str, shapes: Sequence[Shape], directions: int = 1) -> list[Term]:
        """Inputs of these shapes."""
        terms = [self.term(f"{prefix}{index}") for index, _ in enumerate(shapes)]
        for term, shape in zip(terms, shapes, strict=True):
            term.shape, term.directions = shape, directions
        return terms

    def apply(self, operation: str | Operation, *given: Term | float) -> Term:
        operands = [x if isinstance(x, Term) else self.term(float(x)) for x in given]
        if (written_out := self._entry_by_entry(operation, operands)) is not None:
            return written_out
        if isinstance(operation, Operation):
            return self._on_arrays(operation, operands)
        if operation in ("+", "*"):
            operands.sort(key=lambda x: (x.constant is None, x.index))
        if operation in _FOLDED and (simpler := self._simplified(operation, *operands)):
            return simpler
        if operation == "if_positive" and operands[0].constant is not None:
            return operands[1 if operands[0].constant > 0 else 2]
        if operation == "if_positive" and operands[1] is operands[2]:
            return operands[1]
        return self.term(operation, *operands)

    def total(self, terms: Iterable[Term]) -> Term:
        return reduce(operator.add, terms, self.zero)

    def _entry_by_entry(self, operation: str | Operation, operands: list[Term]) -> Term | None:
        """Apply an operation to small arrays entry by entry, so that their zeros simplify away."""
        stacks = [x for x in operands if isinstance(x.operation, Stack)]
        if not stacks or any(x.directions > 1 or (x.shape and x not in stacks) for x in operands):
            return None
        arrays = [
            np.array(x.operands if x.shape else [x], object).reshape(x.shape) for x in operands
        ]
        if isinstance(operation, Gather | Scatter | Contract):
            shapes, shape = operation.sources, operation.shape
        elif isinstance(operation, str):
            shape = np.broadcast_shapes(*(x.shape for x in operands))
            shapes = (shape,) * len(operands)
        else:
            return None
        if max(map(math.prod, (shape, *shapes))) > _MOST_WRITTEN_OUT:
            return None
        arrays = [
            np.broadcast_to(x, own).copy()[..., None, None]
            for x, own in zip(arrays, shapes, strict=True)
        ]
        if isinstance(operation, str):
            entries = [
                self.apply(operation, *own) for own in zip(*(x.flat for x in arrays), strict=True)
            ]
        else:
            entries = [self.zero + x for x in operation.evaluate(*arrays).flat]
        return self.term(Stack(shape), *entries) if shape else entries[0]

    def _on_arrays(self, operation: Operation, operands: list[Term]) -> Term:
        zeros = [x is self.zero for x in operands]
        if any(zeros) if isinstance(operation, Contract) else operation.is_linear and all(zeros):
            return self.zero
        if isinstance(operation, Gather):
            (x,) = operands
            if operation.is_identity or not x.shape:
                return x
            if (
                isinstance(x.operation, Stack)
                and x.shape == operation.source
                and not operation.shape
            ):
                return x.operands[operation.offset]
        return self.term(operation, *map(Term.broadcast, operands, operation.sources))

    def _simplified(self, operation: str, left: Term, right: Term) -> Term | None:
        if operation == "/" and right is self.zero:
            return None
        if left.constant is not None and right.constant is not None:
            return self.term(_FOLDED[operation](left.constant, right.constant))
        if operation == "+":
            return right if left is self.zero else None
        if operation == "-":
            return left if right is self.zero else -right if left is self.zero else None
        if left is self.zero or right is self.one:
            return left
        if operation == "*" and left is self.one:
            return right
        if operation == "*" and left.constant is not None and right.operation == "*":
            inner, rest = right.operands
            return None if inner.constant is None else (left * inner) * rest
        return None


@applied.register(Term)
def _applied(first: Term, operation: Operation, operands: Sequence[Term | float]) -> Term:
    return first.graph.apply(operation, *operands)


def in_order(outputs: Iterable[Term]) -> list[Term]:
    """All that the outputs are computed from, each after its operands."""
    needed, waiting = set(), list(outputs)
    while waiting:
        if (term := waiting.pop()) not in needed:
            needed.add(term)
            waiting += term.operands
    return sorted(needed, key=lambda term: term.index)


def dependents(program: Sequence[Term], sources: Iterable[Term]) -> set[Term]:
    """The sources, and each term of an ordered program that is computed from one."""
    found = set(sources)
    for term in program:
        if found.intersection(term.operands):
            found.add(term)
    return found


def substituted(output: Term, replacements: dict[Term, Term]) -> Term:
    copies = dict(replacements)
    for term in in_order([output]):
        if term not in copies:
            copies[term] = term.graph.term(term.operation, *map(copies.__getitem__, term.operands))
    return copies[output]


def directional(outputs: Sequence[Term], direction: dict[Term, Term]) -> list[Term]:
    """The rate of each output when each input in `direction` moves at its rate (forward mode)."""
    rates = dict(direction)
    for term in in_order(outputs):
        graph, moving = term.graph, [k for k, x in enumerate(term.operands) if x in rates]
        if moving and term.operation == "if_positive":
            # Selected, not multiplied by 0 or 1: the branch not taken may be NaN.
            test, *branches = term.operands
            rates[term] = graph.apply("if_positive", test, *(rates.get(x, 0.0) for x in branches))
        elif moving and isinstance(term.operation, Operation):
            given = {k: rates[term.operands[k]] for k in moving}
            rates[term] = graph.zero + term.operation.rate(given, term.operands, term)
        elif moving:
            rates[term] = graph.total(rates[term.operands[k]] * slope_of(term, k) for k in moving)
    return [rates.get(term, term.graph.zero) for term in outputs]


def sensitivities(
    output: Term, inputs: Sequence[Term], holds: Callable[[Term], bool] = lambda term: False
) -> dict[Term, Term]:
    """The derivative of one output in each value that depends on the inputs (reverse mode).

    Inside a branch that is not taken a derivative may be NaN, as the values there may. So each is
    found with a flag that is positive where its term is used, and is dropped elsewhere.

    What passes back through a term that `holds` is constant to a later forward mode.
    """
    graph, program = output.graph, in_order([output])
    varying = dependents(program, inputs)
    found: dict[Term, Term] = {}
    arriving = {output: [(graph.one, graph.one)]}

    def where(used: Term, rate: Term) -> Term:
        return rate if used is graph.one else graph.apply("if_positive", used, rate, 0.0)

    for term in (term for term in reversed(program) if term in arriving):
        flags = list(dict.fromkeys(used for used, _ in arriving[term]))
        used = graph.one if graph.one in flags else graph.total(flags)
        rate = graph.total(r if u is used else where(u, r) for u, r in arriving[term])
        found[term] = where(used, rate)
        for k, operand in enumerate(term.operands):
            if operand not in varying or (term.operation == "if_positive" and not k):
                continue
            flag, extent = used, (term.shape, term.directions)
            if isinstance(term.operation, Operation):
                # This operation mixes entries, so flags for single entries must be applied before
                # it.
                flag, own = (graph.one, found[term]) if used.is_array else (used, rate)
                passed = graph.zero + term.operation.backward(k, own, term.operands, term)
                passed = passed.call("held") if holds(term) else passed
                extent = operand.shape, passed.directions
            elif term.operation == "if_positive":
                sides = (used, graph.zero) if k == 1 else (graph.zero, used)
                flag = graph.apply("if_positive", term.operands[0], *sides)
                passed = rate
            else:
                passed = rate * slope_of(term, k)
            if extent != (operand.shape, operand.directions):
                flag, passed = (graph.one, where(flag, passed)) if flag.is_array else (flag, passed)
                passed = _folded(passed, extent[0], operand)
            arriving.setdefault(operand, []).append((flag, passed))
    return found


def _folded(rate: Term, shape: Shape, operand: Term) -> Term:
    """The sum over all that an operand was broadcast along."""
    if shape != operand.shape:
        rate = Scatter(Gather.broadcast(operand.shape, shape))(rate)
    if rate.directions <= operand.directions:
        return rate
    if isinstance(rate.operation, Contract) and all(x.directions > 1 for x in rate.operands):
        left, right = map(unfolded, rate.operands)
        indices = "{}r,{}r->{}".format(*rate.operation.letters)
        return rate.graph.apply(Contract(indices, left.shape, right.shape), left, right)
    whole = unfolded(rate)
    return rate.graph.apply(Scatter.total(whole.shape, [len(rate.shape)]), whole)


def unfolded(term: Term) -> Term:
    return term.graph.apply(Unfold(term.shape, term.directions), term)


def gradient(output: Term, inputs: Sequence[Term]) -> list[Term]:
    found = sensitivities(output, inputs)
    return [found.get(term, output.graph.zero).broadcast(term.shape) for term in inputs]

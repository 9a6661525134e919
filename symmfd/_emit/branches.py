"""Kernels for the level sets that a path's junctions slide on: creases, and narrow features.

A crease is where a condition changes, so that the metric or its slope may jump. A narrow feature
is where the argument of a nonlinear step runs quickly through that step's active range. The levels
are numbered: the creases' tests first, then the arguments.
"""

from collections.abc import Iterable
from itertools import accumulate

from symmfd._derive.arrays.kernel_sums import POWER, KernelSum
from symmfd._derive.arrays.operations import Scatter
from symmfd._emit.graph import Term, dependents, directional, gradient, in_order
from symmfd._emit.intervals import magnitude, select
from symmfd._emit.terms import Signature, Terms

#: The operations that choose between branches by their first operand.
SWITCHES = ("if_positive", "abs", "floor")
_STEPS = ("exp", "tanh", "cosh", "sech", "sigmoid", "softplus", "erf", "erfc", "atan", "asinh")
_POLES = ("/", "sqrt", "log", "cbrt", "power")
_MOST_ENTRIES = 4096


def varying(outputs: Iterable[Term], terms: Terms) -> list[Term]:
    """The steps towards these outputs that depend on the point, in order."""
    program = in_order(outputs)
    moving = dependents(program, terms.x)
    return [term for term in program if term in moving and term.operands]


def switches(outputs: Iterable[Term], terms: Terms) -> list[tuple[Term, bool]]:
    """Each distinct test, and whether it switches at every whole number rather than at 0."""
    steps = varying(outputs, terms)
    moving, found = {*steps, *terms.x}, dict[object, tuple[Term, bool]]()
    for step in steps:
        if step.operation in SWITCHES and (test := step.operands[0]) in moving and not test.shape:
            is_floor = step.operation == "floor"
            found.setdefault(test if is_floor else _direction(test), (test, is_floor))
    return list(found.values())


def _direction(test: Term) -> frozenset[tuple[Term, float]]:
    """A key that is equal for tests which differ by a constant factor, as x - 1 and 2 - 2 x."""
    weights: dict[Term, float] = {}
    waiting = [(test, 1.0)]
    while waiting:
        term, weight = waiting.pop()
        if term.operation in ("+", "-") and len(weights) + len(waiting) < 64:
            sign = 1 if term.operation == "+" else -1
            waiting += zip(term.operands, (weight, sign * weight), strict=True)
        elif term.operation == "*" and term.operands[0].constant is not None:
            waiting.append((term.operands[1], weight * term.operands[0].constant))
        else:
            leaf = term if term.constant is None else term.graph.one
            share = 1.0 if term.constant is None else term.constant
            weights[leaf] = weights.get(leaf, 0) + weight * share
    kept = sorted((term for term in weights if weights[term]), key=lambda term: term.index)
    return frozenset((term, float(f"{weights[term] / weights[kept[0]]:.12g}")) for term in kept)


def _arguments(terms: Terms) -> dict[Term, float]:
    """The arguments of steps and of poles, each with the width of its feature at 0."""
    steps = varying([terms.density()], terms)
    moving = {*steps, *terms.x} - dependents(steps, terms.v)
    found = {
        step.operands[0 if step.operation == "power" else -1]: float(step.operation in _STEPS)
        for step in steps
        if step.operation in _STEPS + _POLES
    }
    return {x: width for x, width in found.items() if x in moving and not x.shape}


def creases(terms: Terms) -> Signature:
    """x -> for each crease: the side of it that x is on, its test, and 1 for a floor's."""
    outputs = []
    for test, is_floor in switches([terms.density()], terms):
        side = test.call("floor") if is_floor else select(test, 0.0, -1.0)
        outputs += [side, test, terms.graph.zero + float(is_floor)]
    return terms.x, [], outputs or [terms.graph.zero] * 3


def level(terms: Terms) -> Signature:
    """(x, a level's number) -> its value, its gradient, and its whole Hessian."""
    (number,), chosen = terms.graph.inputs("k", 1), terms.graph.zero
    levels = [test for test, _ in switches([terms.density()], terms)] + list(_arguments(terms))
    for index, function in enumerate(levels):
        chosen += select(0.5 - magnitude(number - index), function, 0.0)
    slope = gradient(chosen, terms.x)
    rows = (directional(slope, {x: terms.graph.one}) for x in terms.x)
    return [*terms.x, number], [], [chosen, *slope, *(entry for row in rows for entry in row)]


def level_widths(terms: Terms) -> Signature:
    """x -> 0, then the width of each level's feature: 1 at a step, 0 at a pole, -1 at a crease."""
    widths = [0.0, *[-1.0] * len(switches([terms.density()], terms)), *_arguments(terms).values()]
    return terms.x, [], [terms.graph.zero + width for width in widths]


def array_levels(terms: Terms) -> Signature:
    """x -> the entries of every array that a nonlinear step acts on, after a leading 0.

    Their values come first, then their first derivatives along each axis, then their second.
    """
    graph, steps = terms.graph, varying([terms.density()], terms)
    moving, found = {*steps} - dependents(steps, terms.v), dict[Term, None]()
    for step in steps:
        if step.operation in _STEPS and step.operands[-1] in moving and step.operands[-1].shape:
            found[step.operands[-1]] = None
        elif isinstance(step.operation, KernelSum):
            x, centres, radii = step.operands[:3]
            gaps = centres - x
            found[
                graph.apply(Scatter.total(gaps.shape, [1]), gaps * gaps) * POWER / (radii * radii)
            ] = None
    sizes = accumulate(term.size for term in found)
    levels = [
        graph.zero,
        *(term for term, size in zip(found, sizes, strict=True) if size <= _MOST_ENTRIES),
    ]
    slopes = [directional(levels, {x: graph.one}) for x in terms.x]
    bends = [directional(own, {x: graph.one}) for x, own in zip(terms.x, slopes, strict=True)]
    parts = (zip(part, levels, strict=True) for part in (levels, *slopes, *bends))
    return terms.x, [], [term.broadcast(level.shape) for part in parts for term, level in part]


KERNELS = (creases, level, level_widths, array_levels)

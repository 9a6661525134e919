"""Kernels for the inequalities that one element of a path must keep: its walls.

Each element has a reference point, which fixes the branch of every condition in the formulas. So an
element sees one smooth metric and smooth walls, and each kink of a path lies at a breakpoint.

The walls are numbered: the bounds, the constraints, and then one for each crease, which keeps the
element on its reference point's side.
"""

from collections.abc import Container
from functools import reduce

from symmfd._emit.branches import SWITCHES, switches
from symmfd._emit.graph import Term, dependents, directional, gradient, in_order
from symmfd._emit.intervals import select, smaller
from symmfd._emit.terms import Signature, Terms


def reference(terms: Terms) -> list[Term]:
    return terms.like(terms.formulas.coordinates, "r")


def _fixed_branches(
    outputs: list[Term], terms: Terms, free: Container[Term] = ()
) -> tuple[list[Term], list[Term]]:
    """The outputs with each switch, but the `free` ones, as it is at the reference point.

    Also returns the outputs' values at that point.
    """
    graph, program = terms.graph, in_order(outputs)
    moving, with_velocity = dependents(program, terms.x), dependents(program, terms.v)
    there, here = dict(zip(terms.x, reference(terms), strict=True)), dict[Term, Term]()
    for term in (term for term in program if term in moving and term.operands):
        there[term] = graph.term(term.operation, *(there.get(x, x) for x in term.operands))
        operands, test = [here.get(x, x) for x in term.operands], term.operands[0]
        is_fixed = test in moving and test not in with_velocity and term not in free
        if not (is_fixed and term.operation in SWITCHES):
            here[term] = graph.term(term.operation, *operands)
        elif term.operation == "floor":
            here[term] = there[term]
        elif term.operation == "abs":
            here[term] = select(-there[test], -operands[0], operands[0])
        else:
            here[term] = select(there[test], *operands[1:])
    return [here.get(x, x) for x in outputs], [there.get(x, x) for x in outputs]


def _inner_corners(margin: Term) -> set[Term]:
    """The switches that take the lesser of two margins. No shortest path rests in such a corner."""
    found, seen, waiting = set(), set(), [(margin, 1)]
    while waiting:
        if (entry := waiting.pop()) in seen:
            continue
        seen.add(entry)
        (term, sign), operands = entry, entry[0].operands
        if term.operation in ("+", "-"):
            waiting += [
                (operands[0], sign),
                (operands[1], sign if term.operation == "+" else -sign),
            ]
        elif term.operation == "*" and (factor := operands[0].constant) is not None:
            waiting.append((operands[1], sign if factor > 0 else -sign))
        elif term.operation == "abs" and sign < 0:
            found.add(term)
        elif term.operation == "if_positive":
            test, then, otherwise = operands
            if test is (otherwise - then if sign > 0 else then - otherwise):
                found.add(term)
            waiting += [(then, sign), (otherwise, sign)]
    return found


def wall_margins(terms: Terms) -> list[Term]:
    """The margins of the walls, positive inside. None is above its constraint's true margin."""
    margins = []
    for margin in terms.margins():
        (fixed,), _ = _fixed_branches([margin], terms, _inner_corners(margin))
        margins.append(smaller(fixed, margin))
    creases = switches([terms.density()], terms)
    tests = zip(creases, *_fixed_branches([test for test, _ in creases], terms), strict=True)
    for (_, is_floor), test, there in tests:
        rest = test - there.call("floor")
        margins.append(rest * (1 - rest) if is_floor else select(there, test, -test))
    return margins or [terms.graph.one]


def branch_energy(terms: Terms) -> Signature:
    """(x, v, reference) -> as `energy`, on the reference point's side of every crease."""
    (q,), _ = _fixed_branches([terms.density()], terms)
    return [*terms.x, *terms.v, *reference(terms)], [], terms.record(q)


def walls(terms: Terms) -> Signature:
    """(x, reference) -> for each wall: its margin, then the margin's gradient."""
    rows = [[margin, *gradient(margin, terms.x)] for margin in wall_margins(terms)]
    return terms.x + reference(terms), [], [entry for row in rows for entry in row]


def wall_curvature(terms: Terms) -> Signature:
    """(x, reference, weights) -> the whole Hessian of the weighted sum of the margins."""
    margins, graph = wall_margins(terms), terms.graph
    weights = graph.inputs("w", len(margins))
    slope = gradient(
        graph.total(select(w, w * m, 0.0) for w, m in zip(weights, margins, strict=True)), terms.x
    )
    rows = (directional(slope, {x: graph.one}) for x in terms.x)
    return terms.x + reference(terms) + weights, [], [entry for row in rows for entry in row]


def alternatives(terms: Terms) -> Signature:
    """x -> margins, each with its gradient.

    The first is the least of all the constraints'. Then comes that of each alternative in an `or`.
    """
    margins = [terms.lower(margin) for margin in terms.formulas.constraints]
    found, waiting = [reduce(smaller, margins)], list(margins)
    for term in waiting:
        if term.operation == "if_positive" and not term.shape:
            test, then, otherwise = term.operands
            if test is then - otherwise:
                found += [then, otherwise]
                waiting += [then, otherwise]
    rows = [[margin, *gradient(margin, terms.x)] for margin in found]
    return terms.x, [], [entry for row in rows for entry in row]


KERNELS = (branch_energy, walls, wall_curvature, alternatives)

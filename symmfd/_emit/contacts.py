"""Kernels that find the force with which a boundary or a crease holds a path."""

import math

from symmfd._emit.branches import switches
from symmfd._emit.graph import Term, gradient
from symmfd._emit.terms import Signature, Terms


def contact_functions(terms: Terms) -> list[Term]:
    """Functions of x that are 0 where a path may be held: at a boundary, or at a crease."""
    tests = switches([terms.density()], terms)
    creases = [(math.pi * test).call("sin") if is_floor else test for test, is_floor in tests]
    return terms.margins() + creases or [terms.graph.one]


def contacts(terms: Terms) -> Signature:
    """x -> for each of `contact_functions`: its value, then its gradient."""
    rows = [[function, *gradient(function, terms.x)] for function in contact_functions(terms)]
    return terms.x, [], [entry for row in rows for entry in row]


def density_gradient(terms: Terms) -> Signature:
    """(x, v) -> the gradient of q in (x, v)."""
    return terms.x + terms.v, [], gradient(terms.density(), terms.x + terms.v)


KERNELS = (contacts, density_gradient)

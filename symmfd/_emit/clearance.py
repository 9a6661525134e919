"""The kernel for how far a point is from all that a path must keep off."""

import math
from functools import reduce

from symmfd._emit.branches import switches
from symmfd._emit.graph import gradient
from symmfd._emit.intervals import magnitude, select, smaller
from symmfd._emit.terms import Signature, Terms


def clearance(terms: Terms) -> Signature:
    """(x, w) -> the least margin of any bound, constraint or crease; its logarithm; its gradient.

    The sign of w is that of the product of the creases' tests, so across one the margin is < 0.
    """
    (side,), margins, gaps = terms.graph.inputs("w", 1), terms.margins(), []
    sign = side
    for test, is_floor in switches([terms.density()], terms):
        signed = (math.pi * test).call("sin") if is_floor else test
        gaps.append(magnitude(signed))
        sign = select(signed, sign, -sign)
    if gaps:
        margins.append(select(sign, 1.0, -1.0) * reduce(smaller, gaps))
    least = reduce(smaller, margins) if margins else terms.graph.one
    return [*terms.x, side], [], [least, least.call("log"), *gradient(least, terms.x)]

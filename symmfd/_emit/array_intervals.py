"""How the operations on arrays carry an uncertainty in their operands to their result."""

from __future__ import annotations

from collections.abc import Sequence

from symmfd._derive.arrays.kernel_sums import KernelSum
from symmfd._derive.arrays.matrices import Determinant, Inverse
from symmfd._derive.arrays.operations import Contract, Operation
from symmfd._derive.arrays.splines import Spline
from symmfd._emit.graph import Term
from symmfd._emit.intervals import Interval, larger, magnitude
from symmfd._emit.kernel_sum_intervals import enclose_kernel_sum, kernel_sum_change
from symmfd._emit.spline_intervals import spline_change


def enclose_array(term: Term, operands: list[Interval]) -> Interval:
    """An interval that holds the result of an array operation, as `intervals.enclose` gives."""
    assert isinstance(term.operation, Operation)
    if isinstance(term.operation, KernelSum):
        return enclose_kernel_sum(term, operands[0])
    middle = term.graph.apply(term.operation, *(x.middle for x in operands))
    if isinstance(term.operation, Contract):
        left, right = operands
        if not (left.is_point or right.is_point):
            by_left = term.operation(left.radius, right.largest)
            return Interval(middle, by_left + term.operation(magnitude(left.middle), right.radius))
        return Interval(middle, spread(term, operands, [left.radius, right.radius]))
    radius = spread(term, operands, [x.radius for x in operands])
    is_enclosed = term.operation.is_sum or isinstance(term.operation, Spline)
    return Interval(middle if is_enclosed else term, radius)


def spread(term: Term, operands: list[Interval], changes: Sequence[Term]) -> Term:
    """The most that the result changes, when operands in these intervals change by so much.

    For an inverse or a determinant that holds to first order. Other functions of whole matrices
    are taken as constant, and so is a `Greatest`, which cancels in the functions that use it.
    """
    operation, graph = term.operation, term.graph
    given = {k: change for k, change in enumerate(changes) if change is not graph.zero}
    if not given or not isinstance(operation, Operation):
        return graph.zero
    if isinstance(operation, Contract) and len(given) == 1:
        ((k, change),) = given.items()
        if operands[1 - k].is_point:
            return _through_a_layer(operation, k, change, operands[1 - k].middle)
    if operation.is_sum or isinstance(operation, Contract):
        return graph.zero + operation.rate(given, [x.largest for x in operands], term)
    if isinstance(operation, KernelSum):
        return kernel_sum_change(term, operands[0], changes[0])
    if isinstance(operation, Spline):
        return spline_change(term, operands[1:], changes[1:])
    if isinstance(operation, Inverse | Determinant):
        inverse = magnitude(Inverse(operation.source)(term.operands[0]))
        if isinstance(operation, Inverse):
            return magnitude(operation.forward(0, changes[0], [], inverse))
        return magnitude(term) * operation.trace_of_product(inverse, changes[0])
    return graph.zero


def _through_a_layer(layer: Contract, k: int, change: Term, weights: Term) -> Term:
    """Estimate the change in a layer's output.

    It is the larger of the inputs' root sum of squares and their plain sum. That is exact when one
    input alone changes, as in a narrow feature. The strict bound takes the worst sign for every
    weight, and is too large by about the product of the layers' widths.
    """
    squares, together = (
        layer.forward(k, rate, [factor, factor], change)
        for rate, factor in ((change * change, weights * weights), (change, weights))
    )
    return larger(squares.call("sqrt"), magnitude(together))

"""How much a spline can change in a box, and how fine the features of its grid are."""

from __future__ import annotations

import math
from collections.abc import Sequence

from symmfd._derive.arrays.operations import strides_of
from symmfd._derive.arrays.pyramids import Lookup, Pyramid, levels
from symmfd._derive.arrays.splines import Spline
from symmfd._emit.graph import Term
from symmfd._emit.intervals import Interval, larger, select, smaller


def spline_change(term: Term, places: Sequence[Interval], changes: Sequence[Term]) -> Term:
    """The most that it changes, when places in these intervals change by so much."""
    spline, table, graph = term.operation, term.operands[0], term.graph
    assert isinstance(spline, Spline)
    entry = _entry_for(table, places)
    slopes = (
        _bound(table, spline.derivative(axis).orders, entry) * change
        for axis, change in enumerate(changes)
        if change is not graph.zero
    )
    return smaller(graph.total(slopes), 2 * _bound(table, spline.orders, entry))


def spline_sweep(term: Term, speeds: Sequence[Term]) -> Term:
    """How many of the narrowest features of a spline's grid these speeds cross.

    A wave of width w has a first derivative w^3 times its fourth. None is narrower than a cell.
    """
    table, graph = term.operands[0], term.graph
    axes = [tuple(int(i == k) for i in range(len(speeds))) for k in range(len(speeds))]
    anywhere = graph.zero + math.inf
    slope = graph.total(_bound(table, axis, anywhere) for axis in axes) + 1e-300
    fourths = (_bound(table, tuple(4 * n for n in axis), anywhere) for axis in axes)
    return graph.total(
        speed * smaller((fourth / slope).call("cbrt"), 1.0)
        for speed, fourth in zip(speeds, fourths, strict=True)
    )


def _bound(table: Term, orders: tuple[int, ...], entry: Term) -> Term:
    pyramid = table.graph.apply(Pyramid(table.shape, orders), table)
    return table.graph.apply(Lookup(pyramid.size, entry.shape), pyramid, entry)


def _entry_for(table: Term, places: Sequence[Interval]) -> Term:
    """The block that holds the box's middle, in the lowest level whose blocks span its radius."""
    graph, (*lower, _) = table.graph, levels(table.shape)
    middles = [
        smaller(larger(place.middle, 0.0), size - 3.5)
        for place, size in zip(places, table.shape, strict=True)
    ]
    first = sum(math.prod(blocks) for _, blocks in lower)
    entry = graph.zero + first
    for side, blocks in reversed(lower):
        first -= math.prod(blocks)
        steps = zip(middles, strides_of(blocks), strict=True)
        own = first + graph.total((x / side).call("floor") * stride for x, stride in steps)
        for place in places:
            own = select(side - place.radius, own, entry)
        entry = own
    return entry

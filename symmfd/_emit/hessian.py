"""The gradient and the Hessian of a function of a point x and a velocity v."""

from __future__ import annotations

from symmfd._derive.arrays.operations import Contract, Gather, Stack, Unit
from symmfd._emit.graph import (
    Term,
    dependents,
    directional,
    gradient,
    in_order,
    sensitivities,
    unfolded,
)


def second_order(output: Term, x: list[Term], v: list[Term]) -> tuple[list[Term], list[Term]]:
    """The gradient in (x, v), and the Hessian's lower triangle in pieces, row by row."""
    variables = x + v
    varying = dependents(in_order([output]), variables)
    if any(term.shape for term in varying):
        return _through_layers(output, x, v, varying)
    slope, one = gradient(output, variables), output.graph.one
    rows = (directional(slope[: i + 1], {z: one}) for i, z in enumerate(variables))
    return slope, [entry for row in rows for entry in row]


def _through_layers(
    output: Term, x: list[Term], v: list[Term], varying: set[Term]
) -> tuple[list[Term], list[Term]]:
    """Forward over reverse, along all the axes at once, and with no way back through a layer.

    A layer y = W h is linear, so it adds no curvature. With the gradient that passes back through
    each held constant, the Hessian is the sum over the layers and the inputs of (dy)^T d(df/dy).
    That takes half the products with weights that a full forward mode over the gradient would.
    """
    graph, dim = output.graph, len(x)

    def is_layer(term: Term) -> bool:
        return isinstance(term.operation, Contract) and not varying.issuperset(term.operands)

    slopes = sensitivities(output, x + v, holds=is_layer)
    slope = [slopes.get(z, graph.zero) for z in x + v]
    layers = [term for term in slopes if is_layer(term)]
    # Rates in x and in v are taken apart: those of J v in v are those of F in x, made only once.
    seeds = [{z: graph.apply(Unit(i, dim)) for i, z in enumerate(part)} for part in (x, v)]
    moves = [directional(layers, seed) for seed in seeds]
    changes = [directional([slopes[layer] for layer in layers], seed) for seed in seeds]
    halves = [graph.apply(Stack((dim,)), *slope[k : k + dim]) for k in (0, dim)]

    def block(row: int, column: int) -> Term:
        parts = zip(layers, moves[row], changes[column], strict=True)
        (direct,) = directional([halves[row]], seeds[column])
        return unfolded(direct) + graph.total(_inner(*part, dim) for part in parts)

    def start_of_row(matrix: Term, i: int, count: int) -> Term:
        return graph.apply(Gather((dim, dim), (count,), (1,), i * dim), matrix).broadcast((count,))

    xx, vx, vv = block(0, 0), block(1, 0), block(1, 1)
    upper = [start_of_row(xx, i, i + 1) for i in range(dim)]
    lower = ((start_of_row(vx, i, dim), start_of_row(vv, i, i + 1)) for i in range(dim))
    return slope, upper + [part for row in lower for part in row]


def _inner(layer: Term, first: Term, second: Term, dim: int) -> Term:
    """The inner product of each direction of one with each direction of the other."""
    if layer.graph.zero in (first, second):
        return layer.graph.zero
    own, shape = "abcdef"[: len(layer.shape)], (*layer.shape, dim)
    operands = (unfolded(rate.broadcast(layer.shape)) for rate in (first, second))
    return layer.graph.apply(Contract(f"{own}i,{own}j->ij", shape, shape), *operands)

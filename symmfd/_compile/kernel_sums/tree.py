"""The tree over a kernel sum's rows, and the steps of a kernel that search it.

Every node has one child in each lane. A leaf is dim + 2 registers: the centres of its rows, then
1 / r^2, then the heights. An inner node is 2 dim + 2: the middles of the boxes round its children's
centres, half their sides, the largest r^2 in each, and the register at which each child starts.
The leaves come first, and the root last.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._compile.arrays.reading import Steps
from symmfd._compile.kernel_sums.signatures import STACK
from symmfd._compile.machine import LANES
from symmfd._compile.signature import Registers, allocate
from symmfd._derive.arrays.kernel_sums import (
    BOUNDED_ORDERS,
    KernelSum,
    KernelSumBounds,
    OverKernels,
    finite_rows,
)
from symmfd._derive.arrays.operations import Gather, Operation, Shape, strides_of
from symmfd._emit.graph import Term, in_order

#: Higher derivatives are left to NumPy.
HIGHEST_ORDER = 2
# A box reaches as far as its largest radius, so rows are split by radius too. For a normal cloud
# in six dimensions, weights of 0, 2, 4, 8 and 16 visit 956, 759, 643, 662 and 737 nodes.
_WEIGHT_OF_RADII = 4


@dataclass(frozen=True)
class KernelTree(OverKernels):
    """(centres, radii, heights) -> the registers of the tree."""

    @property
    def sources(self) -> tuple[Shape, ...]:
        return self.row_shapes

    @property
    def shape(self) -> Shape:
        leaves, *inner = self._levels
        return leaves * (self.dim + 2) + sum(inner) * (2 * self.dim + 2), LANES

    @property
    def end_of_leaves(self) -> int:
        return self._levels[0] * (self.dim + 2)

    @property
    def _levels(self) -> list[int]:
        """The number of nodes on each level, from the leaves up. The root is never a leaf."""
        counts = [-(-self.rows // LANES)]
        while len(counts) < 2 or counts[-1] > 1:
            counts.append(-(-counts[-1] // LANES))
        return counts

    def evaluate(self, *arrays: Any) -> Any:
        centres, radii, heights = finite_rows(*arrays)
        order = _kd_order(np.column_stack([centres, _WEIGHT_OF_RADII * radii]))
        low = high = centres[order]
        squares = radii[order] ** 2
        levels = [_nodes(low, 1 / squares, heights[order])]
        for _ in self._levels[1:]:
            firsts, size = np.arange(0, len(low), LANES), levels[-1].shape[1]
            low, high = np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)
            squares = np.maximum.reduceat(squares, firsts)
            below = sum(level.size for level in levels[:-1]) // LANES
            starts = below + size * np.arange(len(firsts))
            levels.append(_nodes((high + low) / 2, (high - low) / 2, squares, starts))
        tree = allocate(Registers, self.shape[0])
        np.concatenate([level.reshape(-1, LANES) for level in levels], out=tree)
        return tree[..., None, None]


def _kd_order(points: Floats) -> Ints:
    """An order in which each aligned run of 2^k points is a cell of a k-d tree."""
    order, positions = np.arange(len(points)), np.arange(len(points))
    for bits in range((len(points) - 1).bit_length(), LANES.bit_length() - 1, -1):
        placed, firsts, runs = points[order], positions[:: 1 << bits], positions >> bits
        sides = np.maximum.reduceat(placed, firsts) - np.minimum.reduceat(placed, firsts)
        order = order[np.lexsort((placed[positions, sides.argmax(axis=1)[runs]], runs))]
    return order


def _nodes(*columns: Any) -> Floats:
    """(nodes, columns, LANES). The spare lanes of the last node have height 0, or radius 0."""
    table = np.column_stack(columns)
    return (
        np.pad(table, [(0, -len(table) % LANES), (0, 0)])
        .reshape(-1, LANES, table.shape[1])
        .swapaxes(1, 2)
    )


@dataclass(frozen=True)
class TreeSearch(Operation):
    """One walk down a tree, which is the last operand. Only machine code has this step.

    With an `order`, it gives the derivatives of a `KernelSum` up to that order, one after another.
    With none, it gives `KernelSumBounds`.
    """

    tree: KernelTree
    order: int | None

    @property
    def sources(self) -> tuple[Shape, ...]:
        point = (self.tree.dim,)
        return *([point, point, ()] if self.order is None else [point]), self.tree.shape

    @property
    def shape(self) -> Shape:
        if self.order is None:
            return (2 + BOUNDED_ORDERS,)
        return (self.start_of(self.order + 1),)

    @property
    def room(self) -> list[int]:
        """Registers for the fields `results`, `sums`, `offsets`, `work` and `given` of `Search`."""
        return [*self.shape * 2, self.tree.dim, 1 + STACK, 2 * self.tree.dim + 1]

    def start_of(self, order: int) -> int:
        return sum(self.tree.dim**m for m in range(order))


def with_trees(steps: Steps) -> Steps:
    """Rewrite kernel sums as searches of trees. All derivatives at one point share one search."""
    searched = {term for term in steps.varying if isinstance(term.operation, OverKernels)}
    if not searched:
        return steps
    highest: dict[tuple[Term, ...], int] = {}
    for term in searched:
        if isinstance(term.operation, KernelSum):
            highest[term.operands] = max(highest.get(term.operands, 0), term.operation.order)
    new: dict[Term, Term] = {}
    for term in in_order(steps.outputs):
        operation, operands = term.operation, [new[x] for x in term.operands]
        order = highest.get(term.operands) if isinstance(operation, KernelSum) else None
        if term not in searched or (order or 0) > HIGHEST_ORDER:
            new[term] = term.graph.term(operation, *operands) if operands else term
            continue
        assert isinstance(operation, KernelSum | KernelSumBounds)
        search = TreeSearch(KernelTree(operation.rows, operation.dim), order)
        found = search(*operands[:-3], search.tree(*operands[-3:]))
        start = search.start_of(operation.order) if isinstance(operation, KernelSum) else 0
        part = Gather(search.shape, term.shape, strides_of(term.shape), start)
        new[term] = part(found).broadcast(term.shape)
    return replace(steps, outputs=[new[term] for term in steps.outputs])

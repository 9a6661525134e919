"""A kernel's call of a loop that searches a tree, written as LLVM IR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from symmfd._compile.arrays.memory import Array, Index, entries
from symmfd._compile.kernel_sums.signatures import BOUNDS, DERIVATIVES, Search
from symmfd._compile.kernel_sums.tree import TreeSearch
from symmfd._compile.values import LONG, Value, call
from symmfd._emit.graph import Term

_ROUTINES = {"symmfd_kernel_sum": DERIVATIVES, "symmfd_kernel_sum_bounds": BOUNDS}


def link(search: TreeSearch) -> None:
    """Register the search loop, which must be done before a kernel that calls it is loaded."""
    llvm.add_symbol(_symbol(search), _ROUTINES[_symbol(search)].address())


def write(
    term: Term, entry: Callable[[Term, Sequence[Index]], Any], tree: Array, result: Array
) -> None:
    """Write a call of the search.

    `entry` reads an operand, and working memory follows the result.
    """
    search, builder = term.operation, result.builder
    assert isinstance(search, TreeSearch)
    starts = accumulate([0, *search.room[:-1]])
    results, sums, offsets, work, given = (result.moved([start], (1,)) for start in starts)
    for k, operand in enumerate(term.operands[:-1]):
        with entries(builder, [operand.size]) as (i,):
            given.moved([k * search.tree.dim + i], (1,))[()] = entry(operand, [i, 0])
    sizes = search.tree.shape[0], search.tree.end_of_leaves, search.tree.dim, term.size
    arrays = (array.pointer for array in (tree, given, results, sums, offsets, work))
    fields = Search(*arrays, *map(LONG, sizes))
    call(_symbol(search), ir.VoidType(), *(Value(builder, field) for field in fields))


def _symbol(search: TreeSearch) -> str:
    return list(_ROUTINES)[search.order is None]

"""The steps on symmetric matrices that a kernel's loops take whole, written as LLVM IR."""

from __future__ import annotations

import math
from dataclasses import replace

import llvmlite.binding as llvm
from llvmlite import ir

from symmfd._compile.arrays.memory import Array, copy, entries
from symmfd._compile.eigen.signatures import DECOMPOSE_BLOCK
from symmfd._compile.tracing import loop
from symmfd._compile.values import DOUBLE, LONG, Value, call
from symmfd._derive.arrays.eigenvalues import Rising
from symmfd._derive.arrays.symmetric import ASYMMETRY, Eigen, Triangular
from symmfd._emit.graph import Term

_SYMBOL = "symmfd_decompose_block"


def link() -> None:
    """Register the loop for eigenvectors, before a kernel that calls it is loaded."""
    llvm.add_symbol(_SYMBOL, DECOMPOSE_BLOCK.address())


def write(term: Term, given: Array, result: Array) -> None:
    operation = term.operation
    assert isinstance(operation, Eigen | Rising | Triangular)
    if isinstance(operation, Triangular):
        _fold(operation, given, result, term.directions)
    elif isinstance(operation, Eigen):
        _decompose(operation, given, result)
    else:
        _sort(operation.n, given, result)


def _decompose(operation: Eigen, given: Array, result: Array) -> None:
    """Write a call of the eigendecomposition. The result needs the room that `Block` describes."""
    builder, n = result.builder, operation.n
    copy(given, replace(result.moved([(n + 4) * n], (1,)), strides=(n, 1, 0)), (n, n, 1))
    fields = result.pointer, LONG(n), DOUBLE(ASYMMETRY), LONG(int(operation.is_logarithm))
    call(_SYMBOL, ir.VoidType(), *(Value(builder, field) for field in fields))


def _sort(n: int, given: Array, result: Array) -> None:
    """Sort by branch-free exchanges, since each lane has an order of its own."""
    builder = result.builder
    copy(given, result, (n, 1))
    with entries(builder, (n,)) as (i,), entries(builder, (n,)) as (j,):
        first, second = result[i, 0], result[j, 0]
        swaps = first < second
        result[i, 0], result[j, 0] = swaps.choose(second, first), swaps.choose(first, second)


def _fold(operation: Triangular, given: Array, result: Array, directions: int) -> None:
    builder, n = result.builder, operation.n
    matrix, vector = (result, given) if operation.unfolds else (given, result)
    with entries(builder, (directions,)) as (k,), loop(builder, n) as i:
        # Rows above this one hold i (2n + 1 - i) / 2 entries.
        start = i * (2 * n + 1 - i) // 2
        with loop(builder, n - i) as step:
            j, place = i + step, start + step
            if operation.unfolds:
                matrix[i, j, k] = matrix[j, i, k] = vector[place, k] * math.sqrt(0.5)
            else:
                vector[place, k] = (matrix[i, j, k] + matrix[j, i, k]) * math.sqrt(0.5)
        if operation.unfolds:
            matrix[i, i, k] = vector[start, k]
        else:
            vector[start, k] = matrix[i, i, k]

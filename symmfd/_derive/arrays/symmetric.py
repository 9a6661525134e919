"""Functions of symmetric matrices, through their eigenvalues, with derivatives of any order.

Eigenvectors have no derivative where eigenvalues meet, as at the identity, but f(A) has. So its
derivatives are taken by the formula of Daleckii and Krein, from divided differences of f.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from typing import Any

import numpy

from symmfd._derive.arrays.jacobi import decomposed
from symmfd._derive.arrays.operations import Contract, Operation, Shape

#: The largest asymmetry that is allowed. Rounding leaves far less in a symmetric product.
ASYMMETRY = 1e-3
# Nodes closer than this share of f's own scale are differenced by Taylor's series.
_CONFLUENT = 1e-3
_LETTERS = "abcdefgh"


def stacked(array: Any) -> Any:
    """Matrices as `numpy.linalg` takes them, with their own axes last."""
    return numpy.moveaxis(array, (0, 1), (-2, -1))


def unstacked(matrices: Any) -> Any:
    return numpy.moveaxis(matrices, (-2, -1), (0, 1))


def symmetric_parts(matrices: Any) -> tuple[Any, Any]:
    """Their symmetric parts, and 1 for each that was symmetric or NaN for one that was not."""
    turned = matrices.swapaxes(-1, -2)
    skew, size = (numpy.abs(x).max((-2, -1), keepdims=True) for x in (matrices - turned, matrices))
    usable = (skew <= ASYMMETRY * size) & numpy.isfinite(size)
    parts = numpy.where(usable, (matrices + turned) / 2, numpy.eye(matrices.shape[-1]))
    return parts, numpy.where(usable, 1, numpy.nan)


@cache
def _multisets(n: int, size: int) -> tuple[Any, Any]:
    """The tuples of indices in rising order, as columns, and each tuple's place among them."""
    tuples = numpy.sort(numpy.indices((n,) * size), axis=0).reshape(size, -1)
    codes, places = numpy.unique(
        numpy.ravel_multi_index(tuple(tuples), (n,) * size), return_inverse=True
    )
    return numpy.array(numpy.unravel_index(codes, (n,) * size)), places.reshape((n,) * size)


@dataclass(frozen=True)
class OnSymmetric(Operation):
    n: int

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.square,)

    @property
    def shape(self) -> Shape:
        return self.square

    @property
    def square(self) -> Shape:
        return self.n, self.n

    @property
    def table(self) -> Shape:
        """The shape of an eigendecomposition: a row for each eigenvector, then the eigenvalues."""
        return self.n + 1, self.n

    def times(self, left: Any, right: Any, indices: str = "ij,jk->ik") -> Any:
        return Contract(indices, self.square, self.square)(left, right)


@dataclass(frozen=True)
class OnTable(OnSymmetric):
    """An operation that maps one eigendecomposition to another."""

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.table,)

    @property
    def shape(self) -> Shape:
        return self.table


@dataclass(frozen=True)
class Eigen(OnSymmetric):
    """The eigendecomposition, in no order.

    It is not differentiated: each operation that uses it has a derivative rule of its own.
    """

    #: Whether the matrix's exponential will be taken. That decides which entries must keep their
    #: relative accuracy.
    is_logarithm: bool = False

    @property
    def shape(self) -> Shape:
        return self.table

    def evaluate(self, *arrays: Any) -> Any:
        matrices, usable = symmetric_parts(stacked(arrays[0]))
        values, rows = decomposed(matrices, self.is_logarithm)
        return unstacked(numpy.concatenate([rows, values[..., None, :] * usable], axis=-2))


@dataclass(frozen=True)
class _WithFunction(OnSymmetric):
    #: "exp" for exp(c x), "power" for x^c, or "log".
    function: str
    c: float

    def derivative(self, order: int, x: Any) -> Any:
        if self.function == "exp":
            return self.c**order * numpy.exp(self.c * x)
        if self.function == "log":
            return (
                (-1) ** (order - 1) * math.factorial(order - 1) / x**order
                if order
                else numpy.log(x)
            )
        return math.prod(self.c - k for k in range(order)) * x ** (self.c - order)

    def divided(self, nodes: Sequence[Any]) -> Any:
        """The divided difference over nodes in rising order."""
        order, low, spread = len(nodes) - 1, nodes[0], nodes[-1] - nodes[0]
        if order == 1:
            rise = spread if self.function == "exp" else numpy.log1p(spread / low)
            if self.function != "log":
                rise = self.derivative(0, low) * numpy.expm1(self.c * rise)
            return numpy.where(spread > 0, rise / spread, self.derivative(1, low))
        mean = sum(nodes) / len(nodes)
        variation = sum((node - mean) ** 2 for node in nodes) / 2
        series = self.derivative(order, mean) / math.factorial(order)
        series += self.derivative(order + 2, mean) / math.factorial(order + 2) * variation
        quotient = (self.divided(nodes[1:]) - self.divided(nodes[:-1])) / spread
        scale = 1 / abs(self.c) if self.function == "exp" else numpy.abs(low)
        return numpy.where(spread > _CONFLUENT * scale, quotient, series)


@dataclass(frozen=True)
class MappedEigen(_WithFunction, OnTable):
    """The eigendecomposition of f(A) from that of A, with no digits lost."""

    def evaluate(self, *arrays: Any) -> Any:
        table = arrays[0].copy(order="K")
        table[-1] = self.derivative(0, table[-1])
        return table


@dataclass(frozen=True)
class MatrixFunction(_WithFunction):
    """f(A), or its derivative along `order` directions.

    The operands are A, its eigendecomposition, and those directions.
    """

    order: int = 0

    @property
    def sources(self) -> tuple[Shape, ...]:
        return self.square, self.table, *[self.square] * self.order

    def evaluate(self, *arrays: Any) -> Any:
        table = numpy.ascontiguousarray(stacked(arrays[1]))
        rows, values = table[..., :-1, :], table[..., -1, :]
        columns = rows.swapaxes(-1, -2)
        if not self.order:
            return unstacked(columns @ (self.derivative(0, values)[..., None] * rows))
        turned = [rows @ numpy.ascontiguousarray(stacked(x)) @ columns for x in arrays[2:]]
        turned = [x + x.swapaxes(-1, -2) for x in turned]
        return unstacked(columns @ self._in_eigenvectors(values, turned) @ rows)

    def _in_eigenvectors(self, values: Any, doubled: list[Any]) -> Any:
        """Entry (a, c) sums f[a, b, ..., c] E[a, b] ... E'[., c] over b, ... and orders of E."""
        if self.order == 1:
            ends = values[..., None], values[..., None, :]
            return self.divided([numpy.minimum(*ends), numpy.maximum(*ends)]) / 2 * doubled[0]
        distinct, places = _multisets(self.n, self.order + 1)
        nodes = numpy.sort(values[..., distinct], axis=-2)
        weights = self.divided(list(numpy.moveaxis(nodes, -2, 0))) / 2**self.order
        weights = weights[..., places]
        chain = _LETTERS[: self.order + 1]
        links = ",".join(f"...{chain[k : k + 2]}" for k in range(self.order))
        indices = f"...{chain},{links}->...{chain[0]}{chain[-1]}"
        # An order and its reverse give a matrix and its transpose.
        orders = (o for o in permutations(range(self.order)) if o[0] < o[-1])
        half = sum(numpy.einsum(indices, weights, *(doubled[k] for k in o)) for o in orders)
        return half + numpy.swapaxes(half, -1, -2)

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        if k == 0:
            return replace(self, order=self.order + 1)(*operands, rate)
        return 0 if k == 1 else self(*operands[:k], rate, *operands[k + 1 :])

    # These are the derivatives of the one number trace(F(A)), where F' = f, so they are symmetric.
    backward = forward


@dataclass(frozen=True)
class Triangular(OnSymmetric):
    """svec, or with `unfolds` its inverse and adjoint smat.

    svec lists the upper triangle row by row, times sqrt(2) off the diagonal, which keeps the norm.
    """

    unfolds: bool
    is_linear = True

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (replace(self, unfolds=not self.unfolds).shape,)

    @property
    def shape(self) -> Shape:
        return self.square if self.unfolds else (self.n * (self.n + 1) // 2,)

    def evaluate(self, *arrays: Any) -> Any:
        (array,), (i, j) = arrays, numpy.triu_indices(self.n)
        if not self.unfolds:
            return (array[i, j] + array[j, i]) * numpy.where(i == j, 0.5, 0.5**0.5)[:, None, None]
        places = numpy.empty(self.square, int)
        places[i, j] = places[j, i] = numpy.arange(len(i))
        return (array * numpy.where(i == j, 1, 0.5**0.5)[:, None, None])[places]

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return replace(self, unfolds=not self.unfolds)(rate)

"""The eigenvalues of symmetric matrices, and the eigenvectors that their derivatives need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy

from symmfd._derive.arrays.jacobi import decomposed, singular_values
from symmfd._derive.arrays.operations import Contract, Gather, Shape
from symmfd._derive.arrays.symmetric import (
    Eigen,
    MatrixFunction,
    OnSymmetric,
    OnTable,
    stacked,
    symmetric_parts,
    unstacked,
)

# Below this share of the largest, an eigenvalue has lost too many digits.
_SMALLEST_SHARE = 1e-6


def whitenings(table: Any) -> Any:
    """From the eigendecomposition of A, a W with W A W^T = I, as `numpy.linalg` takes it."""
    rows = stacked(table)
    return rows[..., :-1, :] / numpy.sqrt(rows[..., -1, :, None])


@dataclass(frozen=True)
class Eigenvalues(OnSymmetric):
    """The eigenvalues x of B v = x A v, for symmetric B and positive definite A, in rising order.

    The operands are B, A, and the eigendecomposition of A. The value reads A only through the last.
    """

    @property
    def sources(self) -> tuple[Shape, ...]:
        return self.square, self.square, self.table

    @property
    def shape(self) -> Shape:
        return (self.n,)

    def evaluate(self, *arrays: Any) -> Any:
        (first, usable), whitening = symmetric_parts(stacked(arrays[0])), whitenings(arrays[2])
        whitened, finite = symmetric_parts(whitening @ first @ whitening.swapaxes(-1, -2))
        values = numpy.linalg.eigvalsh(whitened) * (usable * finite)[..., 0]
        return self.refined(numpy.moveaxis(values, -1, 0), first, whitening)

    def refined(self, values: Any, first: Any, whitening: Any) -> Any:
        """Recompute eigenvalues that span many decades, more exactly, from singular values."""
        is_small = numpy.abs(values[0]) < _SMALLEST_SHARE * values[-1]
        if is_small.any():
            first, whitening = (
                numpy.broadcast_to(matrices, is_small.shape + self.square)[is_small]
                for matrices in (first, whitening)
            )
            own, rows = decomposed(symmetric_parts(first)[0])
            product = whitening @ (numpy.sqrt(own)[..., None] * rows).swapaxes(-1, -2)
            is_small[is_small] = definite = numpy.isfinite(product).all(axis=(1, 2))
            values[:, is_small] = singular_values(product[definite]).T ** 2
        return values

    def rounding_scales(self, values: Any) -> Any:
        """Each eigenvalue's rounding error in epsilons: the largest one, unless `refined`."""
        largest, most = Gather(self.shape, (), (), self.n - 1)(values), values / _SMALLEST_SHARE
        return values.graph.apply("if_positive", most - largest, largest, most)

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        if k == 2:
            return 0
        rows = self._eigenvectors(*operands)
        along = self.times(self.times(rows, rate), rows, "ij,ij->i")
        return -result * along if k else along

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        if k == 2:
            return 0
        rows, weights = self._eigenvectors(*operands), -result * rate if k else rate
        weighted = Contract("i,ij->ij", self.shape, self.square)(weights, rows)
        return self.times(rows, weighted, "ji,jk->ik")

    def _eigenvectors(self, first: Any, second: Any, table: Any) -> Any:
        """The eigenvectors as rows, each with v A v = 1."""
        whitening = MatrixFunction(self.n, "power", -0.5)(second, table)
        whitened = self.times(self.times(whitening, first), whitening)
        rows = Eigenvectors(self.n)(whitened, Sorted(self.n)(Eigen(self.n)(whitened)))
        return self.times(rows, whitening)


@dataclass(frozen=True)
class Sorted(OnTable):
    """An eigendecomposition with its eigenvalues in rising order."""

    def evaluate(self, *arrays: Any) -> Any:
        table = stacked(arrays[0])
        order = table[..., -1, :].argsort(axis=-1)
        rows = numpy.take_along_axis(table[..., :-1, :], order[..., None], axis=-2)
        return unstacked(numpy.concatenate([rows, numpy.sort(table[..., -1:, :])], axis=-2))


@dataclass(frozen=True)
class Rising(OnSymmetric):
    """Eigenvalues in rising order. It has no derivative, so it is added after differentiation."""

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.shape,)

    @property
    def shape(self) -> Shape:
        return (self.n,)

    def evaluate(self, *arrays: Any) -> Any:
        return numpy.sort(arrays[0], axis=0)


@dataclass(frozen=True)
class Eigenvectors(OnSymmetric):
    """The eigenvectors of A as rows. Their derivative assumes distinct eigenvalues."""

    @property
    def sources(self) -> tuple[Shape, ...]:
        return self.square, self.table

    def evaluate(self, *arrays: Any) -> Any:
        return arrays[1][:-1]

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        if k:
            return 0
        turned = self.times(self.times(result, rate), result, "ij,kj->ik")
        return self.times(turned * self._inverse_gaps(operands[0], result), result)

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        if k:
            return 0
        turned = self.times(rate, result, "ij,kj->ik") * self._inverse_gaps(operands[0], result)
        return self.times(result, self.times(turned, result), "ji,jk->ik")

    def _inverse_gaps(self, matrix: Any, rows: Any) -> Any:
        values = self.times(self.times(rows, matrix), rows, "ij,ij->i")
        down, across = (Gather((self.n,), self.square, step)(values) for step in ((1, 0), (0, 1)))
        gaps = down - across
        return gaps / (gaps * gaps + 1e-300)

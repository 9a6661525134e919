"""Operations on the last two axes of an array."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy

from symmfd._derive.arrays.operations import Contract, Gather, Operation, Scatter, Shape, strides_of

_STACKED = "abcdef"


def on_matrices(function: Callable[[Any], Any], array: Any, kept: int = 2) -> Any:
    """A function of `numpy.linalg`, whose result has `kept` axes for each matrix."""
    result = function(numpy.moveaxis(array, (-4, -3), (-2, -1)))
    return numpy.moveaxis(result, range(-kept, 0), range(-kept - 2, -2))


def transposed(shape: Shape) -> Gather:
    *outer, row, column = strides_of(shape)
    return Gather(shape, (*shape[:-2], shape[-1], shape[-2]), (*outer, column, row))


@dataclass(frozen=True)
class _OnMatrix(Operation):
    source: Shape

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)

    @property
    def shape(self) -> Shape:
        return self.source


@dataclass(frozen=True)
class Inverse(_OnMatrix):
    """The inverse of a matrix, or NaN for a singular one."""

    def evaluate(self, *arrays: Any) -> Any:
        def invert(matrices: Any) -> Any:
            # One singular matrix would make NumPy refuse them all.
            regular = numpy.isfinite(numpy.linalg.slogdet(matrices)[1])[..., None, None]
            inverses = numpy.linalg.inv(numpy.where(regular, matrices, numpy.eye(self.source[-1])))
            return numpy.where(regular, inverses, numpy.nan)

        return on_matrices(invert, arrays[0])

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        outer = _STACKED[: len(self.source) - 2]
        product = Contract(f"{outer}ij,{outer}jk->{outer}ik", self.source, self.source)
        return -product(product(result, rate), result)

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return self.forward(k, rate, operands, transposed(self.source)(result))


@dataclass(frozen=True)
class Determinant(_OnMatrix):
    @property
    def shape(self) -> Shape:
        return self.source[:-2]

    def evaluate(self, *arrays: Any) -> Any:
        return on_matrices(numpy.linalg.det, arrays[0], kept=0)

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return result * self.trace_of_product(Inverse(self.source)(operands[0]), rate)

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        inverse = Inverse(self.source)(operands[0])
        return self._total.gather(result * rate) * transposed(self.source)(inverse)

    def trace_of_product(self, left: Any, right: Any) -> Any:
        return self._total(transposed(self.source)(left) * right)

    @property
    def _total(self) -> Scatter:
        return Scatter.total(self.source, (len(self.shape), len(self.shape) + 1))


@dataclass(frozen=True)
class Triangle(_OnMatrix):
    """R of a tall matrix W = Q R, so that |R u| = |W u|. It is for constants only."""

    @property
    def shape(self) -> Shape:
        return self.source[-1:] * 2

    def evaluate(self, *arrays: Any) -> Any:
        return on_matrices(lambda matrices: numpy.linalg.qr(matrices, mode="r"), arrays[0])

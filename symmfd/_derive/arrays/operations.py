"""The operations on arrays that are not elementwise, each with its value and its derivatives.

One can be called on SymPy expressions, on the terms of a graph, or on NumPy arrays. So its rules
are written once, as calls of other operations. A NumPy operand has two further axes at its end,
which operations pass through: the directions of a derivative, and the points.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, ClassVar

import numpy

Shape = tuple[int, ...]

# Multiply-adds from which it pays to let NumPy look for a matrix product.
_WORTH_BLAS = 30_000


class Operation:
    """An operation on arrays. Each kind is a frozen dataclass, whose `repr` is its source code."""

    #: Every kind, by the name that a kernel's source calls it.
    KINDS: ClassVar[dict[str, type[Operation]]] = {}
    #: Whether it is linear in all its operands together, and whether it only adds their entries.
    is_linear: ClassVar[bool] = False
    is_sum: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        Operation.KINDS[cls.__name__] = cls

    def __call__(self, *operands: Any) -> Any:
        first = next((x for x in operands if not isinstance(x, int | float)), None)
        return applied(first, self, operands)

    @property
    def sources(self) -> tuple[Shape, ...]:
        """The shape of each operand. A smaller one is broadcast to it."""
        raise NotImplementedError

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    @property
    def work(self) -> int:
        """About how many entries it computes on the way to its result: a measure of its cost."""
        return 0

    def directions(self, given: Sequence[int]) -> int:
        """How many directions the result holds, when the operands hold these."""
        return max(given, default=1)

    def evaluate(self, *arrays: Any) -> Any:
        raise NotImplementedError

    def rate(self, rates: dict[int, Any], operands: Sequence[Any], result: Any) -> Any:
        """The rate of the result, when the operands in these positions move at these rates."""
        if self.is_linear:
            return self(*(rates.get(k, 0) for k in range(len(operands))))
        return sum(self.forward(k, rate, operands, result) for k, rate in rates.items())

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        """The rate of the result, when operand k alone moves. By default it has none."""
        return 0

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        """The adjoint of `forward`: the gradient in operand k, given that in the result."""
        return 0


@singledispatch
def applied(first: Any, operation: Operation, operands: Sequence[Any]) -> Any:
    """Apply an operation. Dispatches on the first operand's type: SymPy, graph term or NumPy."""
    return operation.evaluate(*map(shaped, operands, operation.sources))


def shaped(value: Any, shape: Shape) -> Any:
    """A NumPy value broadcast to this shape, before its own two last axes."""
    value = numpy.asarray(value)
    wanted = shape + (1, 1, *value.shape)[-2:]
    return value if value.shape == wanted else numpy.broadcast_to(value, wanted)


def strides_of(shape: Shape, within: Shape | None = None) -> Shape:
    """The steps between entries that are stored row by row, once broadcast `within` a shape."""
    own = tuple(math.prod(shape[k + 1 :]) * (size > 1) for k, size in enumerate(shape))
    return own if within is None else (0,) * (len(within) - len(shape)) + own


@dataclass(frozen=True)
class Gather(Operation):
    """Entry i is the source's entry number offset + strides . i, counted row by row.

    That is any subscript, slice, transpose, diagonal, reshaping or broadcast.
    """

    source: Shape
    target: Shape
    strides: Shape
    offset: int = 0
    is_linear = is_sum = True

    @classmethod
    def broadcast(cls, source: Shape, target: Shape) -> Gather:
        return cls(source, target, strides_of(source, target))

    @classmethod
    def reshape(cls, source: Shape, target: Shape) -> Gather:
        return cls(source, target, strides_of(target))

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)

    @property
    def shape(self) -> Shape:
        return self.target

    @property
    def is_identity(self) -> bool:
        return self == Gather.reshape(self.source, self.source)

    def evaluate(self, *arrays: Any) -> Any:
        rows = arrays[0].reshape(math.prod(self.source), *arrays[0].shape[-2:])
        steps = [stride * rows.strides[0] for stride in self.strides] + list(rows.strides[1:])
        shape = self.target + rows.shape[1:]
        return numpy.lib.stride_tricks.as_strided(rows[self.offset :], shape, steps)

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return Scatter(self)(rate)


@dataclass(frozen=True)
class Scatter(Operation):
    """The adjoint of a gather: each entry is added, from zero, where that would have read it."""

    gather: Gather
    is_linear = is_sum = True

    @classmethod
    def total(cls, source: Shape, axes: Sequence[int] | None = None) -> Scatter:
        """The sum over some axes, or over all."""
        kept = [axis for axis in range(len(source)) if axes is not None and axis not in axes]
        target = tuple(source[axis] for axis in kept)
        strides = dict(zip(kept, strides_of(target), strict=True))
        return cls(Gather(target, source, tuple(strides.get(k, 0) for k in range(len(source)))))

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.gather.target,)

    @property
    def shape(self) -> Shape:
        return self.gather.source

    def evaluate(self, *arrays: Any) -> Any:
        repeated = tuple(axis for axis, stride in enumerate(self.gather.strides) if not stride)
        sums = arrays[0].sum(axis=repeated, keepdims=True)
        result = numpy.zeros(self.shape + sums.shape[-2:], sums.dtype)
        places = Gather(self.shape, sums.shape[:-2], self.gather.strides, self.gather.offset)
        places.evaluate(result)[...] = sums
        return result

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return self.gather(rate)


@dataclass(frozen=True)
class Stack(Operation):
    """An array from its entries, row by row."""

    target: Shape
    is_linear = is_sum = True

    @property
    def sources(self) -> tuple[Shape, ...]:
        return ((),) * math.prod(self.target)

    @property
    def shape(self) -> Shape:
        return self.target

    def evaluate(self, *arrays: Any) -> Any:
        rows = numpy.stack(numpy.broadcast_arrays(*arrays))
        return rows.reshape(self.target + rows.shape[1:])

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return Gather(self.target, (), (), k)(rate)


@dataclass(frozen=True)
class Contract(Operation):
    """A contraction of two arrays, in `einsum` notation.

    Each index appears in exactly two of the left operand, the right operand and the result.
    """

    indices: str
    left: Shape
    right: Shape

    @property
    def sources(self) -> tuple[Shape, ...]:
        return self.left, self.right

    @property
    def letters(self) -> list[str]:
        """The subscripts of the left operand, the right one and the result."""
        return self.indices.replace("->", ",").split(",")

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip("".join(self.letters[:2]), self.left + self.right, strict=True))

    @property
    def shape(self) -> Shape:
        return tuple(self.sizes[letter] for letter in self.letters[2])

    def evaluate(self, *arrays: Any) -> Any:
        letters, batch = self.letters, numpy.broadcast_shapes(*(x.shape[-2:] for x in arrays))
        arguments = []
        for own, array in zip(letters, arrays, strict=False):
            # Without the axes that it is broadcast along, an operand can go to BLAS whole.
            kept = [k for k in (-2, -1) if array.shape[k] == batch[k]]
            shape = array.shape[:-2] + tuple(batch[k] for k in kept)
            arguments.append((own + "".join("YZ"[k] for k in kept), array.reshape(shape)))
        (first, left), (second, right) = arguments
        is_large = math.prod([*self.sizes.values(), *batch]) > _WORTH_BLAS
        return numpy.einsum(f"{first},{second}->{letters[2]}YZ", left, right, optimize=is_large)

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return self(operands[0], rate) if k else self(rate, operands[1])

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        letters = self.letters
        if not letters[2] and letters[0] == letters[1]:
            return operands[1 - k] * rate
        indices = f"{letters[1 - k]},{letters[2]}->{letters[k]}"
        return Contract(indices, self.sources[1 - k], self.shape)(operands[1 - k], rate)


@dataclass(frozen=True)
class Greatest(Operation):
    """The largest entry along the axes where `target` has size 1. It counts as a constant."""

    source: Shape
    target: Shape
    #: Whether it is only a shift that keeps exponentials in range, and so cancels in the result.
    cancels: bool

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)

    @property
    def shape(self) -> Shape:
        return self.target

    def evaluate(self, *arrays: Any) -> Any:
        axes = tuple(axis for axis, size in enumerate(self.target) if size == 1)
        return arrays[0].max(axis=axes, keepdims=True)


@dataclass(frozen=True)
class Unit(Operation):
    """The unit vector of coordinate `axis`, laid along `count` directions of differentiation."""

    axis: int
    count: int

    @property
    def sources(self) -> tuple[Shape, ...]:
        return ()

    @property
    def shape(self) -> Shape:
        return ()

    def directions(self, given: Sequence[int]) -> int:
        return self.count

    def evaluate(self, *arrays: Any) -> Any:
        return numpy.eye(self.count)[self.axis, :, None]


@dataclass(frozen=True)
class Unfold(Operation):
    """The directions of a derivative become the last axis of its shape."""

    source: Shape
    count: int
    is_linear = True

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)

    @property
    def shape(self) -> Shape:
        return (*self.source, self.count)

    def directions(self, given: Sequence[int]) -> int:
        return 1

    def evaluate(self, *arrays: Any) -> Any:
        return numpy.broadcast_to(arrays[0], self.shape + arrays[0].shape[-1:])[..., None, :]

"""A distance with its derivatives, on plain arrays, as PyTorch and JAX both need it.

The inputs are a and b, with a flattened point in each row, and then the values of some parameters.
Under `vmap` all arrays also have the same number of leading axes, of length 1 where not mapped.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._geodesics.sensitivity.gradients import each_gradient, grouped_gradients
from symmfd._manifold.ambient import located
from symmfd._manifold.conversion import conversion_errors, matrix_gradients, with_conversion
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.measure import Measure
from symmfd._manifold.points import as_base_points
from symmfd._manifold.request import Request, warn_of
from symmfd._manifold.traced import End, read_arguments
from symmfd._manifold.vectors import paired

# The paths of this many recent calls are kept, so that a backward pass need not solve again.
_REMEMBERED = 16


class Distance:
    """One call's distances, as a function of its traced arguments.

    The input for a constant end is a placeholder, whose values are not read.
    """

    def __init__(
        self, manifold: ManifoldLike, a: Any, b: Any, parameters: Mapping[str, Any]
    ) -> None:
        #: `shapes` has the parameters whose values are inputs, in order.
        self.manifold, self.ends, self.shapes = read_arguments(manifold, a, b, parameters)
        try:
            self.batch = np.broadcast_shapes(*(end.batch for end in self.ends))
        except ValueError:
            first, second = (end.batch + end.point for end in self.ends)
            raise InputError(f"a {first} and b {second} do not broadcast together.") from None

    def lengths(self, *inputs: np.ndarray) -> Floats:
        lead = _leading(inputs, inputs)
        lengths = np.empty((*lead, inputs[0].shape[-2]))
        for index, solved in self._solutions(inputs, lead):
            lengths[index] = solved.solution.length.reshape(lengths[index].shape)
        return lengths

    def push(self, *arrays: np.ndarray) -> Floats:
        """The rate of each length, from the inputs and then a rate for each."""
        inputs, rates = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
        lead, n = _leading(inputs, arrays), inputs[0].shape[-2]
        result = np.zeros((*lead, n))
        for index, solved in self._solutions(inputs, lead):
            shape, own = result[index].shape, [_spread(rate, lead)[index] for rate in rates]
            gradients = each_gradient(solved.solution, solved.parameters).values()
            for gradient, rate in zip(solved.end_gradients, own[:2], strict=True):
                result[index] += np.sum(gradient.reshape(rate.shape) * rate, axis=-1)
            for gradient, rate in zip(gradients, own[2:], strict=True):
                rate = rate.reshape(*shape[:-1], 1, -1)
                result[index] += np.sum(gradient.reshape(*shape, rate.shape[-1]) * rate, axis=-1)
        return result

    def pull(self, *arrays: np.ndarray) -> list[Floats]:
        """The gradient in each input of a weighted sum of lengths. The weights come last."""
        inputs, lead = arrays[:-1], _leading(arrays[:-1], arrays)
        results = [np.empty(lead + array.shape[len(lead) :]) for array in inputs]
        for index, solved in self._solutions(inputs, lead):
            weights = _spread(arrays[-1], lead)[index].astype(np.float64)
            count = math.prod(weights.shape[:-1])
            groups = np.arange(count).repeat(weights.shape[-1])
            parts = [gradient * weights.reshape(-1, 1) for gradient in solved.end_gradients]
            parts += grouped_gradients(
                solved.solution, solved.parameters, weights.ravel(), groups, count
            ).values()
            for result, part in zip(results, parts, strict=True):
                result[index] = part.reshape(result[index].shape)
        return results

    def _solutions(
        self, inputs: Sequence[np.ndarray], lead: tuple[int, ...]
    ) -> Iterator[tuple[Any, _Solved]]:
        """One solve for all of the leading axes, if only the points differ along them."""
        depth = len(lead)
        is_shared = all(math.prod(value.shape[:depth]) == 1 for value in inputs[2:])
        is_one_batch = is_shared and _leading(inputs, inputs) == lead
        points = [self._rows(end, x) for end, x in zip(self.ends, inputs[:2], strict=True)]
        for index in [...] if is_one_batch else np.ndindex(lead):
            ends = [_spread(x, lead)[index].reshape(-1, x.shape[-1]) for x in points]
            values = [
                value.reshape(value.shape[depth:]) if is_shared else _spread(value, lead)[index]
                for value in inputs[2:]
            ]
            yield index, _solved(_Call(self, ends + values))

    def _rows(self, end: End, given: np.ndarray) -> np.ndarray:
        if end.constant is None:
            return given
        return np.broadcast_to(end.constant, self.batch + end.point).reshape(
            (1,) * (given.ndim - 2) + given.shape[-2:]
        )


def _leading(inputs: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(array.shape[: inputs[0].ndim - 2] for array in arrays))


def _spread(array: np.ndarray, lead: tuple[int, ...]) -> np.ndarray:
    return np.broadcast_to(array, lead + array.shape[len(lead) :])


class _Call:
    """The inputs of one call, as a key that compares by value.

    The arrays are copied, since an optimiser will overwrite its own.
    """

    def __init__(self, distance: Distance, arrays: Sequence[np.ndarray]) -> None:
        self.distance, self.arrays = distance, [np.array(array) for array in arrays]
        self._key = (
            (distance.manifold, *distance.shapes),
            tuple((end.point, end.constant is None) for end in distance.ends),
            *((x.shape, hashlib.blake2b(x.tobytes()).digest()) for x in self.arrays),
        )

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Call) and self._key == other._key


class _Solved:
    """The paths of one call."""

    def __init__(self, call: _Call) -> None:
        manifold, self._ends = call.distance.manifold, call.distance.ends
        values = (value.astype(np.float64)[()] for value in call.arrays[2:])
        self.parameters = dict(zip(call.distance.shapes, values, strict=True))
        if self.parameters:
            manifold = _at(manifold.with_parameters(**self.parameters))
        self._space, self._rows, self._points = internals(manifold).space, call.arrays[:2], []
        errors = []
        for end, rows in zip(self._ends, self._rows, strict=True):
            given, read = rows.reshape(-1, *end.point), located if end.is_matrix else as_base_points
            self._points.append(read(self._space, given, end.name))
            errors.append(conversion_errors(self._space, given, self._points[-1]))
        measure = Measure(internals(manifold).geometry, Request(rtol=self._space.default_rtol))
        (_, pairs) = paired(*self._points)
        solution = measure.solve(pairs, keep_curves=True)
        self.solution = with_conversion(solution, errors[0], errors[1], measure.request.rtol)
        warn_of(measure.checked(pairs, self.solution.status))

    @cached_property
    def end_gradients(self) -> list[Floats]:
        """The gradient of each length in its row of a, and in its row of b."""
        gradients = [self.solution.gradient[:, 0], self.solution.gradient[:, 1]]
        for k, (end, rows) in enumerate(zip(self._ends, self._rows, strict=True)):
            if end.constant is not None:
                gradients[k] = np.zeros(rows.shape)
            elif end.is_matrix:
                gradients[k] = matrix_gradients(self._space, rows, self._points[k], gradients[k])
        return gradients


_solved = lru_cache(maxsize=_REMEMBERED)(_Solved)


@lru_cache(maxsize=2)
def _at(manifold: Manifold) -> Manifold:
    """The equal manifold that was used last, which has its roadmap already."""
    return manifold

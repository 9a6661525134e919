"""A distance with its derivatives, on plain arrays, as PyTorch and JAX both need it.

The inputs are a and b, of shape (pairs, dim), and then the values of some parameters. Under `vmap`
every array also has the same number of leading axes, of length 1 where it is not mapped.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._geodesics.sensitivity.gradients import each_gradient, grouped_gradients
from symmfd._geodesics.solution import Solution
from symmfd._manifold.loading import ManifoldLike, resolve
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.request import Request, warn_of

# The paths of this many recent calls are kept, so that a backward pass need not solve again.
_REMEMBERED = 16


@dataclass(frozen=True)
class Distance:
    manifold: Manifold
    #: The parameters whose values are inputs.
    names: tuple[str, ...]

    @classmethod
    def of(cls, manifold: ManifoldLike, dim: int, parameters: Mapping[str, Any]) -> Distance:
        """Plain numbers among `parameters` are set once and for all."""
        given = resolve(manifold, dim=dim)
        real = internals(given).definition.real_parameters
        fixed = {k: v for k, v in parameters.items() if k not in real or isinstance(v, Real | str)}
        names = tuple(name for name in parameters if name not in fixed)
        return cls(given.with_parameters(**fixed) if fixed else given, names)

    def batch_of(self, a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
        """Check the shapes of two arrays of points, and return that of their distances."""
        dim = self.manifold.dim
        for name, shape in ("a", tuple(a)), ("b", tuple(b)):
            if shape[-1:] != (dim,):
                raise InputError(f"{name} has shape {shape}: give base points, as (..., {dim}).")
        try:
            return np.broadcast_shapes(tuple(a)[:-1], tuple(b)[:-1])
        except ValueError:
            raise InputError(f"a {tuple(a)} and b {tuple(b)} do not broadcast together.") from None

    def lengths(self, *inputs: np.ndarray) -> Floats:
        lead = _leading(inputs, inputs)
        lengths = np.empty((*lead, inputs[0].shape[-2]))
        for index, _, solution in self._solutions(inputs, lead):
            lengths[index] = solution.length.reshape(lengths[index].shape)
        return lengths

    def push(self, *arrays: np.ndarray) -> Floats:
        """The rate of each length, from the inputs and then a rate for each."""
        inputs, rates = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
        lead, n = _leading(inputs, arrays), inputs[0].shape[-2]
        result = np.zeros((*lead, n))
        for index, values, solution in self._solutions(inputs, lead):
            shape = result[index].shape
            own = [_spread(rate, lead)[index] for rate in rates]
            for end in (0, 1):
                result[index] += np.sum(
                    solution.gradient[:, end].reshape(own[0].shape) * own[end], -1
                )
            for gradient, rate in zip(
                each_gradient(solution, values).values(), own[2:], strict=True
            ):
                rate = rate.reshape(*shape[:-1], 1, -1)
                result[index] += np.sum(gradient.reshape(*shape, rate.shape[-1]) * rate, axis=-1)
        return result

    def pull(self, *arrays: np.ndarray) -> list[Floats]:
        """The gradient in each input of a weighted sum of lengths. The weights come last."""
        inputs, lead = arrays[:-1], _leading(arrays[:-1], arrays)
        results = [np.empty(lead + array.shape[len(lead) :]) for array in inputs]
        for index, values, solution in self._solutions(inputs, lead):
            weights = _spread(arrays[-1], lead)[index].astype(np.float64)
            count = math.prod(weights.shape[:-1])
            groups = np.arange(count).repeat(weights.shape[-1])
            parts = [solution.gradient[:, end] * weights.reshape(-1, 1) for end in (0, 1)]
            parts += grouped_gradients(solution, values, weights.ravel(), groups, count).values()
            for result, part in zip(results, parts, strict=True):
                result[index] = part.reshape(result[index].shape)
        return results

    def _solutions(
        self, inputs: Sequence[np.ndarray], lead: tuple[int, ...]
    ) -> Iterator[tuple[Any, dict[str, Any], Solution]]:
        """One solve for all of the leading axes, if only the points differ along them."""
        depth = len(lead)
        is_shared = all(math.prod(value.shape[:depth]) == 1 for value in inputs[2:])
        is_one_batch = is_shared and _leading(inputs, inputs) == lead
        for index in [...] if is_one_batch else np.ndindex(lead):
            ends = [_spread(points, lead)[index] for points in inputs[:2]]
            values = [
                value.reshape(value.shape[depth:]) if is_shared else _spread(value, lead)[index]
                for value in inputs[2:]
            ]
            call = _Call(self, [end.reshape(-1, end.shape[-1]) for end in ends] + values)
            yield index, dict(zip(self.names, values, strict=True)), _solved(call)


def _leading(inputs: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(array.shape[: inputs[0].ndim - 2] for array in arrays))


def _spread(array: np.ndarray, lead: tuple[int, ...]) -> np.ndarray:
    return np.broadcast_to(array, lead + array.shape[len(lead) :])


class _Call:
    """Equal for equal numbers. The arrays are copied, since an optimiser will overwrite its own."""

    def __init__(self, distance: Distance, arrays: Sequence[np.ndarray]) -> None:
        self.distance, self.arrays = distance, [np.array(array) for array in arrays]
        self._key = (
            distance,
            *((x.shape, hashlib.blake2b(x.tobytes()).digest()) for x in self.arrays),
        )

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Call) and self._key == other._key


@lru_cache(maxsize=_REMEMBERED)
def _solved(call: _Call) -> Solution:
    (a, b, *values), manifold = call.arrays, call.distance.manifold
    if values:
        named = zip(call.distance.names, values, strict=True)
        manifold = _at(manifold.with_parameters(**{k: v.astype(np.float64)[()] for k, v in named}))
    ends = manifold._points(a, "a"), manifold._points(b, "b")
    _, solution, counts = manifold._solve(*ends, Request(), keep_curves=True, given=(a, b))
    warn_of(counts)
    return solution


@lru_cache(maxsize=2)
def _at(manifold: Manifold) -> Manifold:
    """The equal manifold that was used last, which has its roadmap already."""
    return manifold

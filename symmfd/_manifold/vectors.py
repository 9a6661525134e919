"""Check arrays of numbers as they enter the package, and broadcast them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.memory import physical_memory
from symmfd._geodesics.solution import Pairs
from symmfd._manifold.columns import column_names, column_order, listed


class PointError(InputError):
    """One point is at fault. `row` counts through the batch, and is None for a lone point."""

    def __init__(self, argument: str, row: int | None, reason: str) -> None:
        super().__init__(f"{argument}{'' if row is None else f'[{row}]'}: {reason}")
        self.argument, self.row, self.reason = argument, row, reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.argument, self.row, self.reason)


def as_array(values: Any, argument: str) -> Floats:
    """Real numbers of any shape, as float64. A tensor is read unless its gradient would be lost."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    try:
        is_tensor = getattr(values, "requires_grad", None) is False
        given = np.asarray(values.cpu().double() if is_tensor else values)
        if given.dtype.kind in "cmM" or np.ma.is_masked(values):
            raise TypeError
        return given.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        if _is_traced(values):
            raise InputError(
                f"{argument} is a tensor with gradients or under a transform, and this call takes"
                " plain numbers. Detach it, or use symmfd.torch.distance or symmfd.jax.distance."
            ) from None
        raise InputError(f"{argument}: expected real numbers, in rows of equal length.") from None


def _is_traced(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_is_traced, values))
    is_tracer = any(kind.__name__ == "Tracer" for kind in type(values).__mro__)
    return is_tracer or getattr(values, "requires_grad", False) is True


def as_vectors(values: Any, argument: str, names: Sequence[str]) -> Floats:
    """Finite float64 of shape (..., len(names)). A data frame's columns are matched by name."""
    array, size = as_array(values, argument), len(names)
    if array.shape == (0,) or (array.ndim == 0 and size == 1):
        array = array.reshape((0, size) if array.ndim else (1,))
    if array.shape[-1:] != (size,):
        raise InputError(
            f"{argument} has shape {array.shape}, but its last axis must hold the {size}"
            f" coordinate(s) {listed(names)}. Give shape ({size},) or (n, {size})."
        )
    if array is not values and (order := column_order(column_names(values), names, argument)):
        array = array[..., order]
    if not np.isfinite(array).all():
        row, column = divmod(int(np.argmin(np.isfinite(array))), size)
        value = str(array.reshape(-1, size)[row, column]).replace("nan", "NaN")
        reason = f"{names[column]} is {value}, not a finite number. Remove or fill in this point."
        raise PointError(argument, row if array.ndim > 1 else None, reason)
    return array


def flattened(**arrays: Floats) -> tuple[tuple[int, ...], list[Floats]]:
    """The arrays' common batch shape, and each broadcast to it as (n, dim)."""
    batch = _common_batch(arrays)
    return batch, [
        np.broadcast_to(array, (*batch, array.shape[-1])).reshape(-1, array.shape[-1])
        for array in arrays.values()
    ]


def paired(a: Floats, b: Floats) -> tuple[tuple[int, ...], Pairs]:
    """Broadcast two arrays of points into pairs of indices, so that each point is stored once."""
    batch = _common_batch({"a": a, "b": b})
    # Each pair has two indices, a length, an error, a status and two gradients.
    if (size := 8 * (5 + 2 * a.shape[-1]) * math.prod(batch)) > physical_memory():
        raise InputError(
            f"a {a.shape} and b {b.shape} make {math.prod(batch):,} pairs, which need"
            f" {size / 1e9:,.0f} GB, past the limit of this machine's memory. Use `pairwise` with"
            " `out`, or `nearest`."
        )
    tables = [array.reshape(-1, array.shape[-1]) for array in (a, b)]
    first, second = (
        np.broadcast_to(np.arange(len(table)).reshape(array.shape[:-1]), batch).ravel()
        for table, array in zip(tables, (a, b), strict=True)
    )
    return batch, Pairs(np.concatenate(tables), first, second + len(tables[0]))


def _common_batch(arrays: dict[str, Floats]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*(array.shape[:-1] for array in arrays.values()))
    except ValueError:
        shapes = " and ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"the shapes of {shapes} do not broadcast. Give equally many, or use `pairwise`."
        ) from None

"""Check arrays of points as they enter the package."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.interior import all_clear
from symmfd._geometry.space import Space

# Single precision's rounding, in the units of `Domain.clearance`.
_SINGLE_PRECISION = 1.2e5
_MOST_RADIANS = 4 * np.pi


class PointError(InputError):
    """One point is at fault. `row` counts through the batch, and is None for a lone point."""

    def __init__(self, argument: str, row: int | None, reason: str) -> None:
        super().__init__(f"{argument}{'' if row is None else f'[{row}]'}: {reason}")
        self.argument, self.row, self.reason = argument, row, reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.argument, self.row, self.reason)


def as_vectors(values: Any, argument: str, names: Sequence[str]) -> Floats:
    """Finite float64 of shape (..., len(names)). A data frame's columns are matched by name."""
    columns = list(getattr(values, "columns", ()))
    if len(columns) == len(names) and set(columns) == set(names):
        values = values[list(names)]
    try:
        given = np.asarray(values)
        if given.dtype.kind in "cmM" or np.ma.is_masked(values):
            raise TypeError
        array = given.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{argument}: expected real numbers, in rows of equal length.") from None
    size = len(names)
    if array.shape == (0,) or (array.ndim == 0 and size == 1):
        array = array.reshape((0, size) if array.ndim else (1,))
    if array.shape[-1:] != (size,):
        raise InputError(
            f"{argument} has shape {array.shape}, but its last axis must hold the {size}"
            f" coordinate(s) {listed(names)}. Give shape ({size},) or (n, {size})."
        )
    if not np.isfinite(array).all():
        row, column = divmod(int(np.argmin(np.isfinite(array))), size)
        value = str(array.reshape(-1, size)[row, column]).replace("nan", "NaN")
        reason = f"{names[column]} is {value}, not a finite number. Remove or fill in this point."
        raise PointError(argument, row if array.ndim > 1 else None, reason)
    return array


def as_points(space: Space, values: Any, argument: str) -> Floats:
    """The same, for base points, which must lie in the domain."""
    domain = space.domain
    points = as_vectors(values, argument, space.program.definition.coordinates)
    if domain.boundaries:
        points = _inside(space, points, argument)
    _hint_at_degrees(space, points, argument)
    if space.program.outline.may_be_undefined:
        # The metric can have a value where the embedding has none, as for sqrt(x) at x < 0.
        flat = points.reshape(-1, space.dim)
        if len(rows := np.flatnonzero(~np.isfinite(space.embed(flat)).all(axis=1))):
            reason = (
                f"({shown(space, flat[rows[0]])}) is outside the domain of"
                f" {space.program.definition.name}: its embedding has no value there."
            )
            raise PointError(argument, int(rows[0]) if points.ndim > 1 else None, reason)
    return points


def _inside(space: Space, points: Floats, argument: str) -> Floats:
    """The points, with any that rounding has put just over a boundary moved onto it."""
    domain, flat = space.domain, points.reshape(-1, space.dim)
    if all_clear(space, flat):
        return points
    clearance = domain.clearance(flat)
    near = np.flatnonzero(~(clearance > 1).all(axis=1))
    if not len(near):
        return points
    # A boundary itself belongs to the domain only where the metric has a value there.
    inside = _within_rounding(flat[near], clearance[near])
    on_it = domain.project(flat[near[inside]])
    inside[inside] = np.isfinite(space.speed(on_it, np.ones(on_it.shape))) & np.isfinite(
        space.speed(flat[near[inside]], np.ones(on_it.shape))
    )
    if not inside.all():
        row = int(near[np.argmin(inside)])
        reason = _outside(
            space, flat[row], int(np.nan_to_num(clearance[row], nan=-np.inf).argmin())
        )
        raise PointError(argument, row if points.ndim > 1 else None, reason)
    return domain.project(points)


def are_inside(space: Space, points: Floats) -> Mask:
    """Whether each of the points (n, dim) meets the bounds and constraints, but for rounding."""
    inside = space.domain.contains(points)
    inside[~inside] = _within_rounding(points[~inside], space.domain.clearance(points[~inside]))
    return inside


def _within_rounding(points: Floats, clearance: Floats) -> Mask:
    """A number that was once in single precision, as it is or as printed, gets its rounding."""
    over = (clearance < -1).any(axis=1) & (clearance >= -_SINGLE_PRECISION).all(axis=1)
    with np.errstate(over="ignore"):
        rounded = points[over].astype(np.float32)
    single = (rounded == points[over]) | (rounded.astype(str).astype(float) == points[over])
    constraints = clearance.shape[1] - 2 * points.shape[1]
    excused = np.hstack([single, single, single.all(axis=1, keepdims=True).repeat(constraints, 1)])
    inside = clearance >= -1
    inside[over] |= excused
    return np.asarray(inside.all(axis=1))


def _hint_at_degrees(space: Space, points: Floats, argument: str) -> None:
    """A longitude may be given in any period, but a round number many turns away is in degrees."""
    domain = space.domain
    if not len(domain.periodic) or not (domain.upper - domain.lower == np.pi).any():
        return
    for index in np.flatnonzero(domain.periods == 2 * np.pi):
        values = points[..., index]
        values = values[(np.abs(values) > _MOST_RADIANS) & (np.abs(values) <= 360)]
        if len(values) and ((values.round(8) == values) | (values.astype("f") == values)).all():
            message = (
                f"{argument}: {space.program.definition.coordinates[index]} is an angle in radians,"
                f" but it reaches {values[0]:g}. If these are degrees, multiply them by pi/180."
            )
            warnings.warn(message, SymmfdWarning, stacklevel=5)


def as_table(space: Space, values: Any, argument: str) -> Floats:
    """Base points of shape (n, dim)."""
    points = as_points(space, values, argument)
    if points.ndim != 2:
        raise InputError(
            f"{argument} has shape {points.shape}. Give a table of shape (n, {space.dim})."
        )
    return points


def flattened(**arrays: Floats) -> tuple[tuple[int, ...], list[Floats]]:
    """The arrays' common batch shape, and each broadcast to it as (n, dim)."""
    batch = _common_batch(arrays)
    return batch, [
        np.broadcast_to(array, (*batch, array.shape[-1])).reshape(-1, array.shape[-1])
        for array in arrays.values()
    ]


def paired(a: Floats, b: Floats) -> tuple[tuple[int, ...], Pairs]:
    """Indices are broadcast rather than points, so that a repeated point is searched from once."""
    batch = _common_batch({"a": a, "b": b})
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


def listed(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:3], "...", names[-1]])


def shown(space: Space, point: Floats) -> str:
    named = zip(space.program.definition.coordinates[:8], point, strict=False)
    return ", ".join(f"{name} = {value:g}" for name, value in named) + (
        ", ..." if len(point) > 8 else ""
    )


def _outside(space: Space, point: Floats, boundary: int) -> str:
    definition = space.program.definition
    side, index = divmod(boundary, space.dim)
    if side > 1:
        given = definition.keys["constraints"]
        rule = given if isinstance(given, str) else ", ".join(given)
        return f"({shown(space, point)}) is outside the domain of {definition.name} ({rule[:80]})."
    name, bound = definition.coordinates[index], definition.bounds[index][side]
    in_degrees = "pi" in bound.text and abs(bound.value) < abs(point[index]) <= np.degrees(
        abs(bound.value)
    )
    return (
        f"{name} = {point[index]:.15g} is outside the domain of {definition.name}"
        f" ({name} {'><'[side]} {bound.text})."
        + (" If it is in degrees, convert it to radians." if in_degrees else "")
    )

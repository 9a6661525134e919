"""The key `waypoints`: base points that shortest paths are likely to pass near."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import suggestion
from symmfd._definition.bounds import Interval, Number
from symmfd._definition.syntax import FormulaError, canonical


def named_array(name: str, parameters: Mapping[str, Any]) -> Floats:
    arrays = {key: value for key, value in parameters.items() if np.ndim(value)}
    if canonical(name) not in arrays:
        raise FormulaError(
            f"{name[:40]!r} is not an array parameter.{suggestion(name, arrays)} Give the name of"
            " one, a list of points, or {file: points.csv}."
        )
    return np.asarray(arrays[canonical(name)])


def as_rows(array: Floats, coordinates: tuple[str, ...]) -> Floats:
    """Reshape waypoints to (n, dim). A vector is one point, or n points of one coordinate."""
    dim = len(coordinates)
    if array.ndim == 1 and dim in (1, array.size):
        return array.reshape(-1, dim)
    if array.ndim != 2 or array.shape[1] != dim:
        raise FormulaError(
            f"found an array of shape {array.shape}. Give one base point in each row, with a"
            f" column for each of the {dim} coordinate(s)."
        )
    return array


def require_within(column: Floats, name: str, lower: float, upper: float) -> None:
    outside = (column < lower) | (column > upper)
    if outside.any():
        row = int(outside.argmax())
        raise FormulaError(
            f"row {row} has {name} = {column[row]:g}, outside the `domain` [{lower:g}, {upper:g}]."
            " Remove it, or widen the domain."
        )


def bounding_box(points: Floats) -> list[Interval]:
    """The box round the points. A side of zero width is made as wide as the widest."""
    lower, upper = points.min(axis=0), points.max(axis=0)
    widest = (upper - lower).max() or np.abs(points).max() or 1.0
    half = np.maximum(widest / 2, 4 * np.spacing(np.abs(lower)))
    margin = np.where(lower == upper, half, 0)
    ends = zip((lower - margin).tolist(), (upper + margin).tolist(), strict=True)
    return [(Number(repr(low), low), Number(repr(high), high)) for low, high in ends]


def with_each(keys: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """The keys with `change` applied to the waypoints and to each factor's. None removes them."""
    changed = {key: value for key, value in keys.items() if key != "waypoints"}
    if "waypoints" in keys and (waypoints := change(keys["waypoints"])) is not None:
        changed["waypoints"] = waypoints
    if "factors" in keys:
        changed["factors"] = [with_each(factor, change) for factor in keys["factors"]]
    return changed

"""Set a manifold's size from the shape of its data: `dim`, or `n` where points are matrices."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from symmfd._definition.arithmetic import value_of
from symmfd._definition.definition import Definition
from symmfd._manifold.vectors import as_array

# A matrix counts as symmetric if it differs from its transpose by at most this share of its
# diagonal.
_NEARLY_SYMMETRIC = 0.02


def matrix_shape(definition: Definition) -> tuple[int, ...] | None:
    """The shape of an ambient point, if that is one matrix. Such matrices serve as base points."""
    axes = definition.ambient_axes
    return axes[0].shape if len(axes) == 1 and len(axes[0].shape) == 2 else None


def size_name(definition: Definition) -> str | None:
    """The parameter that data may set."""
    names = ["dim", *["n"] * bool(matrix_shape(definition))]
    return next((name for name in names if name in definition.parameters), None)


def sized(definition: Definition, shape: tuple[int, ...], ambient: bool = False) -> Definition:
    """The definition at the size that fits points of this shape, or unchanged if none does."""
    if (name := size_name(definition)) is None:
        return definition
    is_ambient = (ambient or len(shape) > 1) and definition.ambient_axes
    declared = definition.keys["ambient_coordinates" if is_ambient else "coordinates"]

    def count(size: int) -> int:
        known, total = definition.parameters | {name: size}, 0.0
        for entry in declared if isinstance(declared, list) else [declared]:
            for given in entry.values() if isinstance(entry, dict) else ["1"]:
                texts = given if isinstance(given, list) else [given]
                total += math.prod(value_of(text, known, definition.definitions) for text in texts)
        return round(total)

    wanted = math.prod(shape)
    size = 1 + bisect_left(range(1, wanted + 1), wanted, key=count)
    fits = count(size) == wanted != count(definition.parameters[name])
    return definition.with_values({name: size}) if fits else definition


def sized_for(definition: Definition, arguments: dict[str, Any]) -> Definition:
    """As `sized`, for the points among a method's arguments. A matrix decides before a vector."""
    shapes = [
        (point_shape(definition, values, name in "XY", name), name == "s")
        for name, values in arguments.items()
        if name in ("a", "b", "s", "X", "Y", "queries")
    ]
    shape, ambient = max(shapes, key=lambda found: len(found[0]), default=((), False))
    return sized(definition, shape, ambient) if shape else definition


def point_shape(
    definition: Definition, values: Any, is_table: bool, argument: str = "points"
) -> tuple[int, ...]:
    """The shape of one of these points: a square matrix, or else a vector."""
    if values is None:
        return ()
    array = as_array(values, argument)
    if array.ndim < 2 + is_table or array.shape[-1] != array.shape[-2] or array.shape[-1] < 2:
        return array.shape[-1:]
    side = array.shape[-1]
    is_triangular = math.isqrt(8 * side + 1) ** 2 == 8 * side + 1
    if not is_triangular or (side != definition.dim and array.ndim > 2):
        return side, side
    # Three base points of three coordinates make a square too, but hardly a symmetric one.
    sizes = np.sqrt(np.abs(np.diagonal(array, 0, -1, -2)))
    allowed = _NEARLY_SYMMETRIC * sizes[..., None] * sizes[..., None, :]
    is_symmetric = ~(np.abs(array - array.swapaxes(-1, -2)) > allowed).any(axis=(-1, -2))
    return (side, side) if (is_symmetric & sizes.any(axis=-1)).any() else (side,)

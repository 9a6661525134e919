"""Check ambient points as they enter the package, and find their base points."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, SolverError
from symmfd._definition.definition import Axes
from symmfd._geometry.projection import locate
from symmfd._geometry.space import Space
from symmfd._manifold.sizing import matrix_shape
from symmfd._manifold.vectors import PointError, as_vectors, flattened


def ambient_names(space: Space) -> tuple[str, ...]:
    return _names(space.program.definition.ambient_axes, space.program.outline.ambient_dim)


@lru_cache(maxsize=32)
def _names(declared: tuple[Axes, ...], count: int) -> tuple[str, ...]:
    names = tuple(name for axes in declared for name in axes.components)
    return names or tuple(f"s{k}" for k in range(count))


def require_embedding(space: Space, method: str) -> None:
    if not space.program.outline.ambient_dim:
        name = space.program.definition.name
        raise InputError(f"{method} needs an `embedding`, and {name} has only a `metric`.")


def are_matrices(space: Space, values: Any) -> bool:
    shape = matrix_shape(space.program.definition)
    with suppress(ValueError):
        # A column of numbers is a table of base points, though it ends as a 1 by 1 matrix does.
        return (
            shape is not None
            and np.shape(values)[-2:] == shape
            and np.ndim(values) > 2 * (shape[1] == space.dim)
        )
    return False


def are_met(space: Space, values: Any) -> Any:
    """Whether each ambient point meets all that the definition `requires`."""
    batch, targets = _rows(space, values, "b")
    met = (_required(space, targets)[0] >= 0).all(axis=1)
    return met.reshape(batch) if batch else bool(met.all())


def located(space: Space, values: Any, argument: str) -> Floats:
    """With `requires`, a point is taken to lie on the manifold, and so `inverse` settles it."""
    require_embedding(space, "locate")
    definition, (batch, targets) = space.program.definition, _rows(space, values, argument)
    margins, points = _required(space, targets)
    met = np.c_[margins >= 0, np.isfinite(points).all(axis=1)]
    if not met.all():
        row, fault = np.argwhere(~met)[0].tolist()
        faults = [*definition.keys["requires"], f"the `inverse` of {definition.name} has no value."]
        raise PointError(argument, row if batch else None, faults[fault])
    if not points.shape[1] and np.isnan(points := locate(space, targets)).any():
        raise SolverError(
            f"{definition.name}: the embedding has no value in its `sample` box. Move the box."
        )
    return np.ascontiguousarray(points).reshape(*batch, space.dim)


def _rows(space: Space, values: Any, argument: str) -> tuple[tuple[int, ...], Floats]:
    if are_matrices(space, values):
        values = np.reshape(values, (*np.shape(values)[:-2], space.program.outline.ambient_dim))
    batch, (targets,) = flattened(s=as_vectors(values, argument, ambient_names(space)))
    return batch, targets


def _required(space: Space, targets: Floats) -> tuple[Floats, Floats]:
    """Each requirement's margin, and the inverse. Neither has columns without `requires`."""
    count = len(space.program.definition.keys.get("requires", ()))
    found = space.program.kernel("declared_requires")(targets) if count else targets[:, :0]
    return found[:, :count], found[:, count:]

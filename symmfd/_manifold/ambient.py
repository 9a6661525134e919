"""Check ambient points as they enter the package, and find their base points."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask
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
    batch, _, unmet = _examined(space, values, "b")
    return ~unmet.any(axis=1).reshape(batch) if batch else not unmet.any()


def _examined(space: Space, values: Any, argument: str) -> tuple[tuple[int, ...], Floats, Mask]:
    """The batch's shape, the points as rows, and for each the requirements that it fails."""
    if are_matrices(space, values):
        values = np.reshape(values, (*np.shape(values)[:-2], space.program.outline.ambient_dim))
    batch, (targets,) = flattened(s=as_vectors(values, argument, ambient_names(space)))
    if "requires" not in space.program.definition.keys:
        return batch, targets, np.zeros((len(targets), 0), bool)
    return batch, targets, ~(space.program.kernel("declared_requires")(targets) >= 0)


def located(space: Space, values: Any, argument: str) -> Floats:
    """With `requires`, a point is taken to lie on the manifold, and so `inverse` settles it."""
    require_embedding(space, "locate")
    program, keys = space.program, space.program.definition.keys
    batch, targets, unmet = _examined(space, values, argument)
    if unmet.any():
        row, fault = np.argwhere(unmet)[0].tolist()
        raise PointError(argument, row if batch else None, list(keys["requires"])[fault])
    if "requires" in keys and "inverse" in keys:
        points = np.ascontiguousarray(program.kernel("inverse")(targets))
        if len(rows := np.flatnonzero(~np.isfinite(points).all(axis=1))):
            reason = f"the `inverse` of {program.definition.name} has no value here."
            raise PointError(argument, int(rows[0]) if batch else None, reason)
    else:
        points = locate(space, targets)
    if np.isnan(points).any():
        raise SolverError(
            f"{space.program.definition.name}: the embedding has no value in its `sample` box."
            " Move the box."
        )
    return points.reshape(*batch, space.dim)

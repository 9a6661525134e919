"""Check ambient points as they enter the package, and find their base points."""

from __future__ import annotations

from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, SolverError
from symmfd._geometry.projection import locate
from symmfd._geometry.space import Space
from symmfd._manifold.points import as_vectors, flattened


def ambient_names(space: Space) -> tuple[str, ...]:
    program = space.program
    declared = tuple(name for axes in program.definition.ambient_axes for name in axes.components)
    return declared or tuple(f"s{k}" for k in range(program.outline.ambient_dim))


def require_embedding(space: Space, method: str) -> None:
    if not space.program.outline.ambient_dim:
        name = space.program.definition.name
        raise InputError(f"{method} needs an `embedding`, and {name} has only a `metric`.")


def located(space: Space, values: Any, argument: str) -> Floats:
    require_embedding(space, "locate")
    batch, (targets,) = flattened(s=as_vectors(values, argument, ambient_names(space)))
    points = locate(space, targets)
    if np.isnan(points).any():
        raise SolverError(
            f"{space.program.definition.name}: the embedding has no value in its `sample` box."
            " Move the box."
        )
    return points.reshape(*batch, space.dim)

"""Get a `Manifold` from a built-in name or a file."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any

from symmfd._definition.catalogue import find
from symmfd._definition.definition import Definition
from symmfd._manifold.manifold import Manifold

#: What an estimator takes as its manifold. None is flat space.
ManifoldLike = Manifold | str | os.PathLike[str] | None


def load(
    name_or_path: str | os.PathLike[str], *, backend: str = "auto", **parameters: Any
) -> Manifold:
    """A built-in manifold, or the one in a YAML file, with other values for some parameters.

    A name under `definitions` may be given another formula in the same way.

    >>> load("torus", R=4).distance([0, 0], [0, 1])
    1.0
    """
    return Manifold._of(find(name_or_path).with_values(parameters), backend)


def resolve(
    manifold: ManifoldLike,
    dim: int | None = None,
    *,
    shape: tuple[int, ...] | None = None,
    ambient: bool = False,
) -> Manifold:
    """The manifold that an estimator's argument means for points of this `dim` or `shape`."""
    if isinstance(manifold, Manifold):
        return manifold
    definition = find("euclidean" if manifold is None else manifold)
    if shape is not None:
        extra = sum(len(axes.components) for axes in definition.ambient_axes) - definition.dim
        dim = shape[0] - (extra if ambient and definition.ambient_axes else 0)
    if dim is not None and "dim" in definition.parameters:
        definition = definition.with_values({"dim": dim})
    return _shared(definition, "auto")


def has_free_dimension(manifold: ManifoldLike) -> bool:
    if isinstance(manifold, Manifold):
        return False
    return manifold is None or "dim" in find(manifold).parameters


def with_dimension(manifold: Manifold, dim: int) -> Manifold:
    return _shared(manifold._definition.with_values({"dim": dim}), manifold.backend)


@lru_cache(maxsize=32)
def _shared(definition: Definition, backend: str) -> Manifold:
    """One manifold for all the fits of a grid search, with its kernels and roadmaps."""
    return Manifold._of(definition, backend)

"""Get a `Manifold` from a built-in name or a file."""

from __future__ import annotations

import os
from functools import lru_cache, reduce
from operator import mul
from typing import Any

from symmfd._definition.catalogue import factors_named
from symmfd._definition.definition import Definition
from symmfd._manifold.manifold import Manifold, shared
from symmfd._manifold.sizing import matrix_shape, size_name, sized

#: What an estimator takes as its manifold. None is flat space.
ManifoldLike = Manifold | str | os.PathLike[str] | None


def load(
    name_or_path: str | os.PathLike[str], *, backend: str = "auto", **parameters: Any
) -> Manifold:
    """A built-in manifold, or the one in a YAML file, with other values for some parameters.

    A name under `definitions` may be given another formula in the same way. A product is
    written out, with values in brackets: "hyperboloid(dim=5) * hypersphere(dim=5)".

    >>> round(load("torus", R=4).distance([0, 0], [0, 1]), 12)
    1.0
    """
    factors = factors_named(name_or_path)
    if len(factors) > 1:
        return reduce(mul, (Manifold._of(own, backend) for own, _ in factors)).with_parameters(
            **parameters
        )
    definition, given = factors[0]
    manifold = Manifold._of(definition.with_values(parameters), backend)
    is_open = size_name(definition) not in {None, *given, *parameters}
    manifold._has_open_size = is_open and matrix_shape(definition) is not None
    return manifold


def resolve(
    manifold: ManifoldLike,
    dim: int | None = None,
    *,
    shape: tuple[int, ...] | None = None,
    ambient: bool = False,
) -> Manifold:
    """The manifold that an estimator's argument means for points of this `dim` or `shape`."""
    shape = shape or (() if dim is None else (dim,))
    if isinstance(manifold, Manifold):
        if not (manifold._has_open_size and shape):
            return manifold
        return shared(sized(manifold._definition, shape, ambient), manifold.backend)
    factors = factors_named("euclidean" if manifold is None else manifold)
    if len(factors) > 1:
        return _shared_product(tuple(definition for definition, _ in factors))
    definition = factors[0][0]
    if shape and has_free_dimension(manifold):
        definition = sized(definition, shape, ambient)
    return shared(definition, "auto")


def has_free_dimension(manifold: ManifoldLike) -> bool:
    """Whether data may set the size of a manifold that is only named."""
    if manifold is None or isinstance(manifold, Manifold):
        return manifold is None
    (definition, given), *others = factors_named(manifold)
    return not others and size_name(definition) not in {None, *given}


def named_factors(manifold: ManifoldLike) -> list[Manifold]:
    """The factors of a product that is written out; else the one manifold."""
    if manifold is None or isinstance(manifold, Manifold):
        return [resolve(manifold)]
    return [shared(definition, "auto") for definition, _ in factors_named(manifold)]


def with_dimension(manifold: Manifold, dim: int) -> Manifold:
    return with_shape(manifold, (dim,))


def with_shape(manifold: Manifold, shape: tuple[int, ...], ambient: bool = False) -> Manifold:
    """The manifold at the size whose points have this shape, if there is one."""
    return shared(sized(manifold._definition, shape, ambient), manifold.backend)


@lru_cache(maxsize=32)
def _shared_product(factors: tuple[Definition, ...]) -> Manifold:
    return reduce(mul, (shared(definition, "auto") for definition in factors))

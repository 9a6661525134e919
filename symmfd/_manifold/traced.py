"""Read the arguments of a differentiable distance, some of whose values are not known yet.

An argument that PyTorch or JAX tracks arrives as a `Traced`. Every other one is a constant: it is
kept here in double precision, whatever precision that library works in.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.errors import InputError
from symmfd._definition.definition import Definition
from symmfd._definition.syntax import parse
from symmfd._manifold.ambient import are_matrices, order_of_columns
from symmfd._manifold.columns import column_names
from symmfd._manifold.loading import ManifoldLike, resolve
from symmfd._manifold.manifold import Manifold, internals, shared
from symmfd._manifold.points import refuse_two_readings
from symmfd._manifold.sizing import matrix_shape, point_shape
from symmfd._manifold.vectors import as_array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Traced:
    shape: Shape
    #: None under a transform that hides them, such as `jit` or `vmap`.
    values: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class End:
    """The points at one end of the paths."""

    name: str
    batch: Shape
    #: Of one point: a base point's, or a matrix's.
    point: Shape
    constant: np.ndarray | None

    @property
    def size(self) -> int:
        return math.prod(self.point)

    @property
    def is_matrix(self) -> bool:
        return len(self.point) == 2


def read_arguments(
    manifold: ManifoldLike, a: Any, b: Any, parameters: Mapping[str, Any]
) -> tuple[Manifold, tuple[End, End], dict[str, Shape]]:
    """The manifold with the constants set, the two ends, and the shape of each traced parameter."""
    values, named = [_values(a, "a"), _values(b, "b")], resolve(manifold)
    has_matrices = matrix_shape(internals(named).definition)
    shapes = [
        point_shape(internals(named).definition, x, False) if has_matrices else x.shape[-1:]
        for x in values
    ]
    sized = resolve(manifold, shape=max(shapes, key=len))
    traced = {name: x.shape for name, x in parameters.items() if isinstance(x, Traced)}
    constants = {name: x for name, x in parameters.items() if name not in traced}
    definition = _with_inputs(internals(sized).definition.with_values(constants), traced)
    sized = shared(definition, sized.backend) if parameters else sized

    ends = _end(sized, "a", a, values[0]), _end(sized, "b", b, values[1])
    if not any(isinstance(x, Traced) and x.values is None for x in (a, b)):
        known = (x.values if isinstance(x, Traced) else x for x in (a, b))
        refuse_two_readings(internals(sized).space, *known)
    if any(end.is_matrix for end in ends) and (moved := _in_the_embedding(definition) & {*traced}):
        raise InputError(
            f"{min(moved)} moves the embedding, so matrices have no fixed base points while it is"
            " differentiated. Give base points."
        )
    present = {name: np.shape(definition.parameters[name]) for name in traced}
    return sized, ends, {k: present[k] if math.prod(s) == 1 else s for k, s in traced.items()}


def _values(points: Any, name: str) -> np.ndarray:
    """The points' values. Traced ones become identity matrices, so that their shape can be read."""
    if not isinstance(points, Traced):
        return as_array(points, name)
    if points.values is not None:
        return points.values
    shape = points.shape
    return np.broadcast_to(np.eye(shape[-2], shape[-1]) if len(shape) > 1 else 0.0, shape)


def _end(manifold: Manifold, name: str, given: Any, values: np.ndarray) -> End:
    space, is_traced = internals(manifold).space, isinstance(given, Traced)
    axes = 2 if are_matrices(space, values if is_traced else given, name) else 1
    if axes == 1 and values.shape[-1:] != (manifold.dim,):
        raise InputError(
            f"{name} has shape {values.shape}: give base points, as (..., {manifold.dim})."
        )
    if order := order_of_columns(space, column_names(given), name, ambient=False):
        values = values[..., order]
    return End(
        name, values.shape[:-axes], values.shape[-axes:], None if is_traced else values.copy()
    )


def _with_inputs(definition: Definition, traced: Mapping[str, Shape]) -> Definition:
    """The same with each traced name as a real parameter, also one from under `definitions`."""
    for name, shape in traced.items():
        if name in definition.definitions:
            value = np.ones(shape) if math.prod(shape) > 1 else definition.value(name)
            definition = definition.replace(
                definitions={k: text for k, text in definition.definitions.items() if k != name},
                parameters={**definition.keys.get("parameters", {}), name: value},
            )
        elif name not in definition.parameters:
            definition.with_values({name: 0})  # This refuses it, and suggests another name.
        if name not in definition.real_parameters:
            raise InputError(f"{name} is a size or an index, so it has no gradient. Give an int.")
    return definition


def _in_the_embedding(definition: Definition) -> set[str]:
    """The names that the embedding uses, directly or through definitions."""
    names, texts = set[str](), [text for _, text in definition.listed("embedding")]
    while texts:
        new = parse(texts.pop()).names() - names
        names |= new
        texts += [definition.definitions[name] for name in new & definition.definitions.keys()]
    return names

"""Check ambient points as they enter the package, and find their base points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, SolverError, warn
from symmfd._definition.definition import Axes
from symmfd._geometry.projection import locate
from symmfd._geometry.space import Space
from symmfd._manifold import quaternions
from symmfd._manifold.columns import column_names, column_order, listed, named_positions
from symmfd._manifold.precision import DOUBLE, row_epsilons
from symmfd._manifold.sizing import matrix_shape
from symmfd._manifold.vectors import PointError, as_array, as_vectors

# A point is on the manifold within this share of its norm, which allows for five printed digits.
_ON_THE_MANIFOLD = 1e-4
# Data is far from the manifold past this share of its own spread, and of the manifold's.
_FAR = 0.25
_ROWS_REORDERED = 8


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


def order_of_columns(
    space: Space, columns: Sequence[str], argument: str, ambient: bool
) -> list[int] | None:
    """The column of each base or ambient coordinate, if their names settle it."""
    if not len(columns):
        return None
    names, others = space.program.definition.coordinates, ambient_names(space)
    if ambient:
        names, others = others, names
        if order := quaternions.quaternion_order(space, columns):
            return order
    if len(columns) == len(names) == len(others) and (
        None in named_positions(columns, names) and None not in named_positions(columns, others)
    ):
        named, wanted = ("base", "ambient") if ambient else ("ambient", "base")
        raise InputError(
            f"{argument}: its columns are named as the {named} coordinates, but are in the place"
            f" of the {wanted} ones, {listed(names)}. Convert them with `embed` or `locate`, or"
            " rename them."
        )
    return column_order(columns, names, argument)


def point_matrix_shape(space: Space) -> tuple[int, ...] | None:
    """The shape of the matrices that are taken wherever base points are, if there are any."""
    is_rotation = quaternions.quaternion_places(space)
    return (3, 3) if is_rotation else matrix_shape(space.program.definition)


def are_matrices(space: Space, values: Any, argument: str = "b") -> bool:
    """Whether these points are matrices. Three rotation vectors are hardly ever orthonormal."""
    if not (shape := point_matrix_shape(space)) or column_names(values):
        return False
    array = as_array(values, argument)
    if array.shape[-2:] != shape:
        return False
    if quaternions.quaternion_places(space):
        return bool((quaternions.orthonormality_gaps(array) <= quaternions.ORTHONORMAL).any())
    # A column of numbers is a table of base points, though it ends as a 1 by 1 matrix does.
    return array.ndim > 2 * (shape[1] == space.dim)


def as_matrices(space: Space, points: Floats) -> Floats:
    """The matrix of each of the base points (n, dim)."""
    images = space.embed(points)
    if places := quaternions.quaternion_places(space):
        return quaternions.to_matrices(images[:, places])
    return images.reshape(len(points), *point_matrix_shape(space) or ())


def are_met(space: Space, values: Any) -> Any:
    """Whether each ambient point meets all that the definition `requires`."""
    if quaternions.quaternion_places(space) and are_matrices(space, values):
        met = _is_rotation(as_array(values, "b"))
    else:
        batch, targets = ambient_rows(space, values, "b")
        met = (_required(space, targets, values)[0] >= 0).all(axis=1).reshape(batch)
    return met if met.ndim else bool(met)


def located(space: Space, values: Any, argument: str, are_data: bool = False) -> Floats:
    """The base points of ambient points.

    With `requires`, a point is taken to lie on the manifold, and `inverse` gives it. Otherwise
    the nearest is searched for, and points that `are_data` should not be far from it.
    """
    require_embedding(space, "locate")
    definition, (batch, targets) = space.program.definition, ambient_rows(space, values, argument)
    margins, points = _required(space, targets, values)
    met = np.c_[margins >= 0, np.isfinite(points).all(axis=1)]
    if not met.all():
        row, fault = np.argwhere(~met)[0].tolist()
        faults = [*definition.keys["requires"], f"the `inverse` of {definition.name} has no value."]
        raise PointError(argument, row if batch else None, faults[fault])
    if not points.shape[1]:
        if np.isnan(points := locate(space, targets)).any():
            raise SolverError(
                f"{definition.name}: the embedding has no value in its `sample` box. Move the box."
            )
        _question_far_points(space, targets, points, argument, are_data)
    return np.ascontiguousarray(points).reshape(*batch, space.dim)


def ambient_rows(space: Space, values: Any, argument: str) -> tuple[tuple[int, ...], Floats]:
    """The shape of the batch, and its ambient points as rows."""
    names, array = ambient_names(space), as_array(values, argument)
    if array.shape[-2:] == (3, 3) and quaternions.quaternion_places(space):
        array = _as_quaternions(space, array, argument)
    elif are_matrices(space, array, argument) and len(column_names(values)) != len(names):
        array = array.reshape(*array.shape[:-2], len(names))
    elif order := order_of_columns(space, column_names(values), argument, ambient=True):
        array = array[..., order]
    array = as_vectors(array, argument, names)
    return array.shape[:-1], array.reshape(-1, len(names))


def _is_rotation(matrices: Floats) -> Any:
    is_orthonormal = quaternions.orthonormality_gaps(matrices) <= quaternions.ORTHONORMAL
    return np.asarray(is_orthonormal & (np.linalg.det(np.nan_to_num(matrices)) > 0))


def _as_quaternions(space: Space, matrices: Floats, argument: str) -> Floats:
    if not (valid := _is_rotation(matrices)).all():
        raise PointError(
            argument,
            int(valid.argmin()) if valid.ndim else None,
            "this is no rotation matrix: it must be orthonormal, with determinant 1. If its rows"
            " are three rotation vectors, give the array the shape (..., 1, 3).",
        )
    found = np.empty((valid.size, 4))
    found[:, quaternions.quaternion_places(space)] = quaternions.from_matrices(matrices)
    return found.reshape(*valid.shape, 4)


def _required(space: Space, targets: Floats, values: Any) -> tuple[Floats, Floats]:
    """Each requirement's margin, and the inverse. Neither has columns without `requires`."""
    rules = space.program.definition.keys.get("requires", {})
    if not rules:
        return targets[:, :0], targets[:, :0]
    epsilons = np.full(len(targets), DOUBLE)
    if any("eps" in rule for rule in rules.values()):
        epsilons = row_epsilons(targets, getattr(values, "dtype", None))
    found = space.program.kernel("declared_requires")(targets, epsilons[:, None])
    return found[:, : len(rules)], found[:, len(rules) :]


def _question_far_points(
    space: Space, targets: Floats, points: Floats, argument: str, are_data: bool
) -> None:
    """Refuse points whose columns seem to be in the wrong order, and warn of far-off data."""
    gaps, name = _gaps(space, targets, points), space.program.definition.name
    is_off = gaps > _ON_THE_MANIFOLD * np.linalg.norm(targets, axis=1)
    if 2 * is_off.sum() <= len(targets):
        return
    rows = targets[:: -(-len(targets) // _ROWS_REORDERED)]
    # A few round numbers, such as (1, 0, 0), lie on many a surface in some order.
    is_telling = (rows.round(2) != rows).any() or (are_data and len(rows) > 2)
    if is_telling and (order := _order_on_the_manifold(space, rows)):
        names = ambient_names(space)
        raise InputError(
            f"{argument}: these points lie off {name} as ({listed(names)}), but on it as"
            f" ({listed([names[k] for k in np.argsort(order)])}). Put the columns in the first"
            " order."
        )
    images = space.embed(space.probes)
    spreads = [np.linalg.norm(np.nan_to_num(cloud).std(axis=0)) for cloud in (targets, images)]
    if are_data and np.median(gaps) > _FAR * max(spreads):
        warn(
            f"{argument}: most of these points are far from {name}, by up to {gaps.max():.3g}, and"
            " the nearest points on it were used. Check the order and the units of the columns,"
            " and the parameters."
        )


def _order_on_the_manifold(space: Space, rows: Floats) -> list[int] | None:
    """An order of the columns that puts all the rows on the manifold, if there is one.

    It tries the reverse, the two rotations by one place and, for up to three columns, every order.
    """
    columns = list(range(rows.shape[1]))
    orders = [columns[1:] + columns[:1], columns[-1:] + columns[:-1], columns[::-1]]
    orders += [list(order) for order in permutations(columns)][1:] if len(columns) <= 3 else []
    moved = np.concatenate([rows[:, order] for order in orders])
    gaps = _gaps(space, moved, locate(space, moved))
    fits = (gaps <= _ON_THE_MANIFOLD * np.linalg.norm(moved, axis=1)).reshape(len(orders), -1)
    return next((order for order, fit in zip(orders, fits, strict=True) if fit.all()), None)


def _gaps(space: Space, targets: Floats, points: Floats) -> Floats:
    return np.asarray(np.linalg.norm(space.embed(points) - targets, axis=1))

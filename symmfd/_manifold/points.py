"""The one place where a user's points are read: by every call, estimator and command."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._geometry.interior import all_clear
from symmfd._geometry.space import Space
from symmfd._manifold.ambient import are_matrices, located, order_of_columns, point_matrix_shape
from symmfd._manifold.columns import column_names
from symmfd._manifold.precision import fit_single
from symmfd._manifold.vectors import PointError, as_array, as_vectors

# Single precision's rounding, in the units of `Domain.clearance`.
_SINGLE_PRECISION = 1.2e5
_MOST_RADIANS = 4 * np.pi


def as_points(space: Space, values: Any, argument: str) -> Floats:
    """Base points (..., dim), which must lie in the domain. Matrices are located first."""
    if are_matrices(space, values, argument):
        return located(space, values, argument, are_data=True)
    return as_base_points(space, values, argument)


def as_base_points(space: Space, values: Any, argument: str) -> Floats:
    """As `as_points`, for values that cannot be matrices, such as the rows of a file."""
    domain, points = space.domain, as_array(values, argument)
    if points is not values and (
        order := order_of_columns(space, column_names(values), argument, ambient=False)
    ):
        points = points[..., order]
    try:
        points = as_vectors(points, argument, space.program.definition.coordinates)
    except InputError as error:
        size = space.program.outline.ambient_dim
        if size in (0, space.dim) or points.shape[-1:] != (size,):
            raise
        advice = "If these are ambient points, `locate` them, or give an estimator ambient=True."
        raise InputError(f"{error} {advice}") from None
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


def as_ends(space: Space, a: Any, b: Any) -> tuple[Floats, Floats]:
    """The two ends of some paths."""
    refuse_two_readings(space, a, b)
    return as_points(space, a, "a"), as_points(space, b, "b")


def refuse_two_readings(space: Space, a: Any, b: Any) -> None:
    """Where a matrix has the shape of a table of base points, the two ends must settle which."""
    shape = point_matrix_shape(space)
    if not shape or shape[1] != space.dim or space.dim == 1:
        return
    if are_matrices(space, a, "a") == are_matrices(space, b, "b"):
        return
    for name, values in ("a", a), ("b", b):
        array = as_array(values, name)
        if array.shape[-2:] != shape or column_names(values):
            continue
        # The rows of the identity are as likely a set of points as any.
        if not are_matrices(space, values) or (array.ndim == 2 and not (array % 1).any()):
            raise InputError(
                f"{name} could be meant as matrices or as rows of base points. For rows, give it"
                f" the shape (..., 1, {space.dim}). For matrices, give valid ones at both ends."
            )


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
        if space.dim == 2 and len(domain.periodic) == 1 and domain.contains(flat[:, ::-1]).all():
            first, second = space.program.definition.coordinates
            reason += f" Are {first} and {second} swapped? {first} comes first."
        raise PointError(argument, row if points.ndim > 1 else None, reason)
    return domain.project(points)


def are_inside(space: Space, points: Floats) -> Mask:
    """Whether each of the points (n, dim) meets the bounds and constraints, but for rounding."""
    inside = space.domain.contains(points)
    inside[~inside] = _within_rounding(points[~inside], space.domain.clearance(points[~inside]))
    return inside


def _within_rounding(points: Floats, clearance: Floats) -> Mask:
    """Which points are inside but for the rounding of the precision that they came in."""
    over = (clearance < -1).any(axis=1) & (clearance >= -_SINGLE_PRECISION).all(axis=1)
    single = fit_single(points[over])
    constraints = clearance.shape[1] - 2 * points.shape[1]
    excused = np.hstack([single, single, single.all(axis=1, keepdims=True).repeat(constraints, 1)])
    inside = clearance >= -1
    inside[over] |= excused
    return np.asarray(inside.all(axis=1))


def _hint_at_degrees(space: Space, points: Floats, argument: str) -> None:
    """A longitude may be given in any period, but a round number many turns away is in degrees."""
    domain = space.domain
    if not len(domain.periodic) or (
        points.ndim == 1 and max(map(abs, points.tolist())) <= _MOST_RADIANS
    ):
        return
    if not (domain.upper - domain.lower == np.pi).any():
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
    if points.ndim == 1 and are_matrices(space, values):
        raise InputError(
            f"{argument} is one matrix, and a table of points is needed. Give {argument}[None]; or,"
            " if its rows are base points, a data frame with the coordinates as its columns."
        )
    if points.ndim != 2:
        raise InputError(
            f"{argument} has shape {points.shape}. Give a table of shape (n, {space.dim})."
        )
    return points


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

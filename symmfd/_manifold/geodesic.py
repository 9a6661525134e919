"""The record that `Manifold.geodesic` returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._geodesics.solution import Solution, Status
from symmfd._geometry.space import Space


@dataclass(frozen=True, eq=False)
class Geodesic:
    """Shortest paths, batched like the points that were given: scalars for one pair.

    Attributes
    ----------
    length : the distance; NaN where it was not found.
    error : an estimated bound on the absolute error of `length`.
    status : a `symmfd.Status`, or an integer array of them.
    gradient : the gradients of `length` in `a` and in `b`, stacked to shape (2, ..., dim).
    parameter_gradient : for each real parameter's name, the gradient of `length` in it, with the
        batch's shape and then the parameter's. It is found on first use, from the same paths.

    Examples
    --------
    >>> found = symmfd.load("sphere").geodesic([0, 0], [0, 1])
    >>> round(found.length, 6), found.status.name
    (1.0, 'OK')
    """

    length: Any
    error: Any
    status: Any
    gradient: Floats
    _at: Callable[[Floats], Floats] = field(repr=False)
    _in_parameters: Callable[[], dict[str, Any]] = field(repr=False)

    @cached_property
    def parameter_gradient(self) -> dict[str, Any]:
        """Each real parameter's name, with the gradient of `length` in it.

        >>> found = symmfd.load("sphere").geodesic([0, 0], [0, 0.5])
        >>> round(float(found.parameter_gradient["radius"]), 6)
        0.5
        """
        return self._in_parameters()

    @property
    def ok(self) -> Any:
        """Whether `status` is `Status.OK`."""
        return self.status == Status.OK

    def path(self, t: Any) -> Floats:
        """The base points at times `t` in [0, 1], at constant speed: (..., *t.shape, dim).

        A path is continuous across a periodic seam, so it may end whole periods away from `b`.

        >>> symmfd.load("euclidean").geodesic([0, 0], [2, 4]).path(0.5)
        array([1., 2.])
        """
        try:
            times = np.asarray(t, dtype=np.float64)
        except (TypeError, ValueError):
            times = np.array(np.nan)
        if not ((times >= 0) & (times <= 1)).all():
            raise InputError("t must lie between 0 and 1, as in np.linspace(0, 1, 50).")
        shape = *np.shape(self.length), *times.shape, self.gradient.shape[-1]
        return self._at(times.ravel()).reshape(shape) if times.size else np.empty(shape)


def shaped(values: Any, batch: tuple[int, ...]) -> Any:
    """One value per pair in the batch's shape, or a Python number for a single pair."""
    return values.reshape(batch) if batch else values.item()


def record(solution: Solution, batch: tuple[int, ...], space: Space) -> Geodesic:
    def at(t: Floats) -> Floats:
        # Rounding alone can put a point of a path just over a boundary.
        points = space.domain.project(solution.curves.at(t))
        points[np.isnan(solution.length)] = np.nan
        return points

    def in_parameters() -> dict[str, Any]:
        from symmfd._geodesics.sensitivity.gradients import each_gradient

        found = each_gradient(solution, space.program.definition.real_parameters)
        return {name: each.reshape(batch + each.shape[1:])[()] for name, each in found.items()}

    gradient = np.moveaxis(solution.gradient, 1, 0)
    return Geodesic(
        length=shaped(solution.length, batch),
        error=shaped(solution.error, batch),
        status=solution.status.reshape(batch) if batch else Status(solution.status.item()),
        gradient=gradient.reshape(2, *batch, gradient.shape[-1]),
        _at=at,
        _in_parameters=in_parameters,
    )

"""A manifold's geometry in NumPy, from functions that `sympy.lambdify` wrote.

Each of those takes coordinates x, velocities v and u, and parameters p. A coordinate is an array
with one value for each point.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy


class Lambdified:
    """Functions of points (..., dim). Where a formula has no value, the result is NaN."""

    def __init__(
        self, dim: int, parameters: Sequence[Any], functions: Callable[[str], Callable[..., Any]]
    ) -> None:
        self._dim, self._functions = dim, functions
        self._parameters = [numpy.asarray(value, float)[..., None, None] for value in parameters]
        self._constants = cache(lambda: functions("constants")(self._parameters))

    def embedding(self, points: Any) -> Any:
        """F[k]."""
        return self._evaluate("embedding", points)

    def jacobian(self, points: Any) -> Any:
        """J[k, i] = dF[k]/dx[i]."""
        return self._along_axes("pushforward", points).swapaxes(-1, -2)

    def metric(self, points: Any) -> Any:
        """g[i, j]."""
        columns = self._along_axes("momentum", points)
        return (columns + columns.swapaxes(-1, -2)) / 2

    def christoffel(self, points: Any) -> Any:
        """Gamma[k, i, j], upper index first."""
        points, axes = self._vectors(points), numpy.eye(self._dim)
        # slope[i, j, m] is the derivative of g[j, m] in x[i].
        slope = self._evaluate("momentum_rate", points[..., None, None, :], axes, axes[:, None])
        lowered = slope + slope.swapaxes(-2, -3) - numpy.moveaxis(slope, -3, -1)
        return numpy.einsum("...km,...ijm->...kij", self._inverse_metric(points), lowered / 2)

    def acceleration(self, points: Any, velocities: Any) -> Any:
        """x'' on the geodesic through each point with each velocity: -Gamma(v, v)."""
        force = self._evaluate("force", points, velocities)
        return numpy.einsum("...km,...m->...k", self._inverse_metric(points), force)

    def speed(self, points: Any, velocities: Any) -> Any:
        """The integrand sqrt(v^T g v) of a path's length."""
        with numpy.errstate(invalid="ignore"):
            return numpy.sqrt(self._evaluate("density", points, velocities)[..., 0])

    def margins(self, points: Any, velocities: Any) -> Any:
        """Each constraint's margin, which is positive inside the domain, and its rate along v."""
        return numpy.split(self._evaluate("margins", points, velocities), 2, axis=-1)

    def _inverse_metric(self, points: Any) -> Any:
        metric = self.metric(points)
        with numpy.errstate(all="ignore"):
            # One singular matrix would make NumPy refuse them all.
            regular = numpy.isfinite(numpy.linalg.slogdet(metric)[1])[..., None, None]
        inverse = numpy.linalg.inv(numpy.where(regular, metric, numpy.eye(self._dim)))
        return numpy.where(regular, inverse, numpy.nan)

    def _along_axes(self, name: str, points: Any) -> Any:
        return self._evaluate(name, self._vectors(points)[..., None, :], numpy.eye(self._dim))

    def _evaluate(self, name: str, *vectors: Any) -> Any:
        given = numpy.broadcast_arrays(*map(self._vectors, vectors))
        rows = [numpy.moveaxis(array, -1, 0).reshape(self._dim, -1) for array in given]
        with numpy.errstate(all="ignore"):
            values = self._functions(name)(*rows, self._constants())
        blocks = [numpy.atleast_2d(value) for value in values]
        blocks = [block.reshape(math.prod(block.shape[:-1]), block.shape[-1]) for block in blocks]
        table, row = numpy.empty((sum(map(len, blocks)), rows[0].shape[1])), 0
        for block in blocks:
            table[row : row + len(block)] = block
            row += len(block)
        return table.T.reshape(*given[0].shape[:-1], len(table))

    def _vectors(self, values: Any) -> Any:
        vectors = numpy.asarray(values, float)
        if vectors.shape[-1:] != (self._dim,):
            raise ValueError(f"expected an array of shape (..., {self._dim}), not {vectors.shape}.")
        return vectors

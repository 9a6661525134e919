"""What the rest of the package may ask of a manifold, beyond its public members.

`internals(manifold)` returns one of the two implementations here. Points are checked base points
of shape (n, dim), except where `points` does the checking.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import is_direct
from symmfd._geometry.sampling import sample
from symmfd._manifold import close_pairs, pair_lengths, tangents
from symmfd._manifold.ambient import (
    ambient_names,
    as_matrices,
    located,
    order_of_columns,
    point_matrix_shape,
    require_embedding,
)
from symmfd._manifold.pair_lengths import Lengths
from symmfd._manifold.points import as_base_points, as_points, as_table
from symmfd._manifold.quaternions import quaternion_order
from symmfd._manifold.request import Request
from symmfd._manifold.vectors import as_vectors


class Cost(IntEnum):
    """What one distance takes. Budgets are set by it."""

    MATRIX_PRODUCT = 0
    FORMULA = 1
    SOLVER = 2


class Internals:
    """The general implementation, for any manifold."""

    #: Whether moving and scaling all the points together only scales their distances.
    is_scale_free = False

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.definition = geometry.program.definition
        #: The metric and the embedding at points that are not checked.
        self.space = geometry.space
        self.domain = geometry.space.domain

    @property
    def cost(self) -> Cost:
        return Cost.FORMULA if is_direct(self.geometry.best) else Cost.SOLVER

    def points(self, values: Any, argument: str) -> Floats:
        """A user's base points, checked. An error names `argument` and the row."""
        return as_points(self.space, values, argument)

    def base_points(self, values: Any, argument: str) -> Floats:
        """As `points`, for values that cannot be matrices."""
        return as_base_points(self.space, values, argument)

    def table(self, values: Any, argument: str) -> Floats:
        """As `points`, for a table of shape (n, dim) or a stack of matrices."""
        return as_table(self.space, values, argument)

    def quaternion_order(self, columns: Sequence[str]) -> list[int] | None:
        """The column of each ambient coordinate, if these name the parts of a quaternion."""
        return quaternion_order(self.space, columns)

    def column_order(
        self, columns: Sequence[str], ambient: bool, argument: str
    ) -> list[int] | None:
        """The column of each base or ambient coordinate, if the names of the columns settle it."""
        return order_of_columns(self.space, columns, argument, ambient)

    @property
    def matrix_shape(self) -> tuple[int, ...] | None:
        """The shape of the matrices that `points` takes in place of base points, or None."""
        return point_matrix_shape(self.space)

    def matrices(self, points: Floats) -> Floats:
        """Base points as such matrices."""
        return as_matrices(self.space, points)

    def located(self, values: Any, argument: str, are_data: bool = True) -> Floats:
        """The base points of a user's ambient points. Data far from the manifold gets a warning."""
        if self.geometry.has_whole_factors:
            require_embedding(self.space, "locate")
            targets, pieces = as_vectors(values, argument, ambient_names(self.space)), self._factors
            ends = np.cumsum([piece.space.program.outline.ambient_dim for piece in pieces])
            parts = zip(pieces, np.split(targets, ends[:-1], axis=-1), strict=True)
            return np.concatenate(
                [piece.located(own, argument, are_data) for piece, own in parts], axis=-1
            )
        points = located(self.space, values, argument, are_data)
        return points if self.geometry.gluings is None else self.wrap(points)

    def sample(self, count: int, generator: np.random.Generator) -> Floats:
        if self.geometry.has_whole_factors:
            return np.hstack([piece.sample(count, generator) for piece in self._factors])
        points = sample(self.space, count, generator)
        return points if self.geometry.gluings is None else self.wrap(points)

    @property
    def _factors(self) -> list[Internals]:
        return list(map(Internals, self.geometry.pieces))

    def wrap(self, points: Floats) -> Floats:
        """The copy of each point, under the periods and the gluings, in or near the sample box."""
        gluings = self.geometry.gluings
        return self.domain.wrap(points) if gluings is None else gluings.wrap(points)

    def metrics(self, points: Floats) -> Floats:
        """The metric at each point, or one matrix (1, dim, dim) that serves for all of them."""
        return self.space.metric(points)

    def means(
        self, points: Floats, groups: Ints, starts: Floats, n_jobs: int | None, weights: Floats
    ) -> Floats:
        """The Frechet mean of each group, by descent from its start."""
        return tangents.group_means(self.geometry, points, groups, starts, n_jobs, weights)

    def squared_lengths(
        self, points: Floats, pairs: Ints, request: Request
    ) -> Callable[[Floats], Lengths]:
        """The map from a matrix L to ρ(La, Lb)² for `pairs` of rows, shape (n_pairs, 2)."""
        return pair_lengths.by_tracking(self.geometry, request, points, pairs)

    def close_pairs(
        self, points: Floats, codes: Ints, squared_radii: Floats, request: Request
    ) -> Iterator[Ints]:
        """Batches of pairs of rows with different codes, the second within the first's radius."""
        return close_pairs.by_radius(self.geometry, points, codes, squared_radii, request)


class FlatInternals(Internals):
    """The implementation for unbounded flat space, where a distance is |C (a - b)|."""

    is_scale_free = True

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        self._metric = self.space.metric(np.zeros((1, self.space.dim)))
        self._factor = np.linalg.cholesky(self._metric[0]).T

    @property
    def cost(self) -> Cost:
        return Cost.MATRIX_PRODUCT

    def metrics(self, points: Floats) -> Floats:
        return self._metric

    def squared_lengths(
        self, points: Floats, pairs: Ints, request: Request
    ) -> Callable[[Floats], Lengths]:
        return pair_lengths.in_flat_space(self._factor, points, pairs)

    def close_pairs(
        self, points: Floats, codes: Ints, squared_radii: Floats, request: Request
    ) -> Iterator[Ints]:
        return close_pairs.by_products(self._factor, points, codes, squared_radii, request.n_jobs)


def internals_for(geometry: Geometry) -> Internals:
    space, domain = geometry.space, geometry.space.domain
    is_flat = (
        geometry.program.outline.is_constant
        and not (domain.boundaries or len(domain.periodic) or geometry.gluings)
        and space.is_positive(np.zeros((1, space.dim)))[0]
    )
    return FlatInternals(geometry) if is_flat else Internals(geometry)

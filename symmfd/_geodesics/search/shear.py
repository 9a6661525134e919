"""A sheared copy of a chart for the search, whose grid needs axes that are nearly orthogonal."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.search.lattice import Lattice
from symmfd._geometry.domain import Domain
from symmfd._geometry.paths import Paths
from symmfd._geometry.resolution import Box
from symmfd._geometry.space import Space

# The cosine of the angle between two axes above which a shear is worth making.
_OBLIQUE = 0.5


class _ShearedSpace(Space):
    """Offers what the search asks of a space: speeds, the metric, and the domain."""

    def __init__(self, space: Space, matrix: Floats) -> None:
        super().__init__(space.program)
        self._original, self._matrix = space, matrix
        self.domain = _ShearedDomain(space, matrix)

    def speed(self, points: Floats, velocities: Floats) -> Floats:
        return self._original.speed(points @ self._matrix, velocities @ self._matrix)

    def metric(self, points: Floats) -> Floats:
        return np.asarray(
            self._matrix @ self._original.metric(points @ self._matrix) @ self._matrix.T
        )

    def in_own_chart(self, paths: Paths) -> Paths:
        origins, coefficients = paths.origins @ self._matrix, paths.coefficients @ self._matrix
        return replace(paths, origins=origins, coefficients=coefficients)

    def own_box(self, box: Box) -> Box:
        return box[0] @ self._matrix, box[1] @ np.abs(self._matrix)

    @property
    def own(self) -> Space:
        return self._original

    def scales(self, points: Floats) -> Floats:
        return np.sqrt(np.einsum("nii->ni", self.metric(points)))


class _ShearedDomain(Domain):
    def __init__(self, space: Space, matrix: Floats) -> None:
        super().__init__(space.program)
        self._matrix = matrix

    def margins(self, points: Floats, directions: Floats) -> tuple[Floats, Floats]:
        return super().margins(points @ self._matrix, directions @ self._matrix)


def usual_metric(space: Space) -> Floats | None:
    """The mean over the probes, with each at the same size, so that a steep one does not rule."""
    metrics = space.metric(space.probes[space.is_positive(space.probes)])
    if not len(metrics):
        return None
    units = np.sqrt(np.median(np.einsum("nii->ni", metrics), axis=0))
    sizes = np.einsum("nii,i->n", metrics, units**-2.0)
    return np.asarray(np.median(sizes) * (metrics / sizes[:, None, None]).mean(axis=0))


class Shear:
    """x = y @ matrix.

    Bounds and periods stay as they are: a free coordinate takes a share of another, and periodic
    ones go over to a reduced basis of their lattice.
    """

    def __init__(self, space: Space, matrix: Floats) -> None:
        self.space: Space = _ShearedSpace(space, matrix)
        self._matrix, self._inverse = matrix, np.linalg.inv(matrix)

    @classmethod
    def of(cls, space: Space) -> Shear | None:
        """The shear that makes the average metric's axes orthogonal, if they are far from it."""
        domain, matrix = space.domain, np.eye(space.dim)
        if (usual := usual_metric(space)) is None:
            return None
        if len(turning := np.setdiff1d(domain.periodic, space.program.structure.conserved)) > 1:
            block, periods = np.ix_(turning, turning), domain.periods[turning]
            basis = Lattice(usual[block] * np.outer(periods, periods)).basis
            if (np.count_nonzero(basis, axis=1) > 1).any():
                matrix[block] = basis * periods / periods[:, None]
        free = np.isinf(domain.lower) & np.isinf(domain.upper) & (domain.periods == 0)
        others = set(np.flatnonzero(domain.periods == 0))
        for i in np.flatnonzero(free):
            others.remove(i)
            for j in sorted(others):
                gram = matrix @ usual @ matrix.T
                if gram[i, j] ** 2 > _OBLIQUE**2 * gram[i, i] * gram[j, j]:
                    matrix[j] -= gram[i, j] / gram[i, i] * matrix[i]
        return cls(space, matrix) if (matrix != np.eye(space.dim)).any() else None

    def into(self, points: Floats) -> Floats:
        return np.asarray((points[:, :, None] * self._inverse).sum(axis=1))

    def out_of(self, points: Floats) -> Floats:
        return points @ self._matrix

    def back(self, routes: Paths, a: Floats, b: Floats, periods: Floats) -> Paths:
        """The routes in the original chart, ending exactly at these points or their images."""
        coefficients = routes.coefficients @ self._matrix
        ends, steps = routes.starts[1:] - 1, b - a
        turns = np.rint((coefficients[ends, -1] - steps) / np.where(periods > 0, periods, np.inf))
        coefficients[ends, -1] = steps + turns * periods
        return replace(routes, origins=a, coefficients=coefficients)

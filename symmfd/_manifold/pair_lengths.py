"""Distances between fixed pairs of points as a function of L, with their gradient in L."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._geodesics.dispatch import Geometry
from symmfd._manifold.request import Request
from symmfd._manifold.tracking import Tracker

_NUMBERS_IN_CACHE = 2**15


@dataclass(frozen=True)
class Lengths:
    """The pairs' distances under one L, squared or not. NaN where no path was found."""

    values: Floats
    gradient: Callable[[Floats], Floats]
    """Maps one weight a pair to the gradient in L of the weighted sum of `values`."""

    def unsquared(self) -> "Lengths":
        """Take square roots of squared distances. Equal points have no gradient."""
        roots = np.sqrt(self.values)
        slopes = np.divide(0.5, roots, out=np.zeros_like(roots), where=roots > 0)
        return Lengths(roots, lambda weights: self.gradient(weights * slopes))


def by_tracking(
    geometry: Geometry, request: Request, points: Floats, pairs: Ints
) -> Callable[[Floats], Lengths]:
    """The first call searches for the shortest paths; later calls start from the last one's."""
    track, first, second = Tracker(request), points[pairs[:, 0]], points[pairs[:, 1]]

    def measure(matrix: Floats) -> Lengths:
        moved = points @ matrix.T
        found = track(geometry, moved[pairs[:, 0]], moved[pairs[:, 1]])
        length, (at_first, at_second) = found.length, found.gradient.swapaxes(0, 1)

        def gradient(weights: Floats) -> Floats:
            slopes = (2 * weights * length)[:, None]
            return (slopes * at_first).T @ first + (slopes * at_second).T @ second

        return Lengths(length**2, gradient)

    return measure


def in_flat_space(factor: Floats, points: Floats, pairs: Ints) -> Callable[[Floats], Lengths]:
    """|C L (a - b)|², with the gradient summed through the pairs' graph Laplacian."""
    from scipy import sparse

    n, dim = points.shape
    centred = points - np.median(points, axis=0)
    first, second = np.ascontiguousarray(pairs.T)
    tiles = blocks(len(pairs), max(1, _NUMBERS_IN_CACHE // dim))

    def measure(matrix: Floats) -> Lengths:
        moved = centred @ (factor @ matrix).T
        values = np.empty(len(pairs))
        for tile in tiles:
            difference = moved.take(first[tile], axis=0)
            difference -= moved.take(second[tile], axis=0)
            values[tile] = np.einsum("ij,ij->i", difference, difference)

        def gradient(weights: Floats) -> Floats:
            used = np.flatnonzero(weights)
            weights, rows, columns = weights[used], first[used], second[used]
            graph = sparse.coo_array((weights, (rows, columns)), shape=(n, n))
            degrees = np.bincount(rows, weights, n) + np.bincount(columns, weights, n)
            forces = degrees[:, None] * moved - graph @ moved - graph.T @ moved
            return 2 * factor.T @ (forces.T @ centred)

        return Lengths(values, gradient)

    return measure

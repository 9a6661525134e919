"""Curvature as numbers, from the same kernel that the solver uses."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._emit import layout
from symmfd._geometry.space import Space


def scalar_curvature(space: Space, points: Floats) -> Floats:
    dim, kernel = space.dim, space.program.kernel("energy")
    in_x = [[layout.second(dim, i, j) for j in range(dim)] for i in range(dim)]

    def derivatives(direction: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives in x of q(x, direction)."""
        record = kernel(points, np.tile(direction, (len(points), 1)))
        return record[:, layout.GRADIENT : layout.GRADIENT + dim], record[:, in_x]

    # slope[n, i, j, k] is the derivative of g_ij in x_k, and bend[n, i, j, k, l] that in x_l too.
    slope = np.empty((len(points), dim, dim, dim))
    bend = np.empty((len(points), dim, dim, dim, dim))
    axes = np.eye(dim)
    for i, j in zip(*np.triu_indices(dim), strict=True):
        both = zip(
            (slope, bend),
            derivatives(axes[i] + axes[j]),
            derivatives(axes[i] - axes[j]),
            strict=True,
        )
        for array, plus, minus in both:
            array[:, i, j] = array[:, j, i] = (plus - minus) / 4
    inverse = np.stack(
        [space.raise_index(points, np.tile(axis, (len(points), 1))) for axis in axes], 1
    )
    lowered = (slope + slope.transpose(0, 1, 3, 2) - slope.transpose(0, 3, 1, 2)) / 2
    traced = np.einsum("nij,nkij->nk", inverse, lowered)
    raised = np.einsum(
        "nak,nbi,ncj,nkij->nabc", inverse, inverse, inverse, lowered, optimize="greedy"
    )
    return np.asarray(
        np.einsum("nik,njl,nijkl->n", inverse, inverse, bend - bend.transpose(0, 1, 3, 2, 4))
        + np.einsum("nabc,nabc->n", raised, lowered)
        - np.einsum("nk,nkl,nl->n", traced, inverse, traced)
    )

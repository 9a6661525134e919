"""How turning a user's matrices into base points changes the error and gradient of a distance."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import warn
from symmfd._base.threads import blocks
from symmfd._derive.arrays.jacobi import backward_errors
from symmfd._geodesics.solution import Solution, Status
from symmfd._geometry.space import Space
from symmfd._manifold import quaternions
from symmfd._manifold.ambient import are_matrices
from symmfd._manifold.precision import DOUBLE
from symmfd._manifold.vectors import as_array

# As for a closed form, a tolerance below this is treated as this.
_LEAST_RTOL = 1e-11
_ENTRIES_AT_ONCE = 1 << 20


def conversion_errors(space: Space, values: Any, points: Floats) -> Floats:
    """How far each base point may lie from the user's point that it was read from.

    That is 0 except for matrices. Their decomposition is exact for a slightly different matrix, so
    the estimate is how far such a change moves the base point, plus the rounding of that point.
    """
    if not are_matrices(space, values):
        return np.zeros(points.shape[:-1])
    rows = points.reshape(-1, space.dim)
    steps = 2 * DOUBLE * (np.abs(rows) + 1)
    matrices = as_array(values, "b")
    matrices = matrices.reshape(-1, *matrices.shape[-2:])
    keys, n = space.program.definition.keys, matrices.shape[-1]
    if "inverse" in keys and n * n == space.program.outline.ambient_dim:
        changed = matrices + backward_errors(matrices)[:, None] * np.eye(n)
        moved = space.program.kernel("inverse")(changed.reshape(len(rows), n * n))
        steps = np.nan_to_num(space.domain.difference(rows, moved)) + 2 * DOUBLE * np.abs(rows)
    return np.nan_to_num(space.speed(rows, steps)).reshape(points.shape[:-1])


def with_conversion(solution: Solution, first: Floats, second: Floats, rtol: float) -> Solution:
    """The solution with the `conversion_errors` of its two ends in its error and status."""
    if not (first.any() or second.any()):
        return solution
    # Equal matrices give equal base points.
    added = np.where(solution.length == 0, 0, (first + second).ravel())
    error = solution.error + added
    is_imprecise = (added > 0) & (error > max(rtol, _LEAST_RTOL) * solution.length)
    status = np.maximum(solution.status, np.where(is_imprecise, Status.IMPRECISE, Status.OK))
    return replace(solution, error=error, status=status)


def warn_of_conversion(lengths: Floats, first: Floats, second: Floats, rtol: float) -> None:
    """As `with_conversion`, for bare lengths. The errors of the ends broadcast against them."""
    if not (first.any() or second.any()) or not lengths.size:
        return
    count, tolerance = 0, max(rtol, _LEAST_RTOL)
    first, second = (np.broadcast_to(errors, lengths.shape) for errors in (first, second))
    for part in blocks(len(lengths), _ENTRIES_AT_ONCE * len(lengths) // lengths.size + 1):
        own = lengths[part]
        count += int(((own > 0) & (first[part] + second[part] > tolerance * own)).sum())
    if count:
        warn(
            f"{count} distance(s) did not reach the tolerance: their matrices are nearly singular,"
            " or nearly equal. `geodesic` gives the error of each."
        )


def matrix_gradients(space: Space, matrices: Floats, points: Floats, gradients: Floats) -> Floats:
    """Gradients in base points, as gradients in the flattened matrices that those came from."""
    places, keys = quaternions.quaternion_places(space), space.program.definition.keys
    if not places and "requires" in keys and "inverse" in keys:
        return space.program.kernel("inverse_gradient")(matrices.astype(float), gradients)
    # The nearest point moves by the pseudoinverse of the Jacobian.
    ambient = (gradients[:, None] @ np.linalg.pinv(space.jacobian(points)))[:, 0]
    if not places:
        return np.asarray(ambient)
    return quaternions.matrix_gradients(space.embed(points)[:, places], ambient[:, places])

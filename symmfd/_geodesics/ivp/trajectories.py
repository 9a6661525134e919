"""Geodesics as paths, with an element for each step that the flow took."""

from functools import cache

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.ivp.development import MOST_STEPS
from symmfd._geodesics.ivp.flow import integrated
from symmfd._geometry.basis import monomials
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_DEGREE = 5
_USUAL_STEPS = 128


def trajectories(
    space: Space, origins: Floats, velocities: Floats, tolerance: float
) -> tuple[Paths, Ints]:
    """The paths of those that were not lost, and their rows. The metric must have no creases."""
    states, dim = np.stack([origins, velocities], axis=1), space.dim
    logged = np.array([_USUAL_STEPS * len(states) + MOST_STEPS], np.int64)
    log = np.empty((0, 0))
    while logged[0] > len(log):
        log, logged[0] = np.empty((logged[0], 2 + 6 * dim)), 0
        flight = integrated(space, states, MOST_STEPS, tolerance=tolerance, log=log, logged=logged)
    owners = log[: logged[0], 0].astype(np.int64)
    order = np.argsort(owners, kind="stable")
    log = log[order[np.isfinite(flight.error)[owners[order]]]]
    rows, counts = np.unique(log[:, 0].astype(np.int64), return_counts=True)

    spans, ends = log[:, 1].copy(), log[:, 2:].reshape(-1, 2, 3, dim)
    # From each element's own start, so that a short one keeps its digits.
    own = ends * spans[:, None, None, None] ** np.arange(3)[:, None]
    own[:, :, 0] -= ends[:, :1, 0]
    coefficients = _hermite() @ own.reshape(-1, 6, dim)
    coefficients[:, [0, -1]] = ends[:, :, 0]
    return Paths(origins[rows], counts, coefficients, spans), rows


@cache
def _hermite() -> Floats:
    """The matrix from x, x' and x'' at both ends of an element to its coefficients."""
    polynomial = np.polynomial.polynomial
    rates = [polynomial.polyder(monomials(_DEGREE), order) for order in range(3)]
    conditions = [polynomial.polyval(end, rate) for end in (0, 1) for rate in rates]
    return np.asarray(np.linalg.inv(conditions), np.float64)

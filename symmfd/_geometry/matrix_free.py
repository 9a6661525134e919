"""What takes the metric's entries in few dimensions, and only its products with vectors in many."""

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geometry.space import Space

_MOST_STEPS = 300
_SETTLED = 1e-20
_DIRECTIONS = 4
#: Past this the metric is never formed just to test it.
_DENSE_DIMENSION = 2 * SOLVER_DIMENSION


def raise_index(space: Space, points: Floats, covectors: Floats) -> Floats:
    """g^-1 p, in many dimensions by conjugate gradients."""
    if space.dim <= _DENSE_DIMENSION:
        return space.raise_index(points, covectors)
    momentum, found = space.program.kernel("momentum"), np.zeros(covectors.shape)
    residual, direction = covectors.copy(), covectors.copy()
    first = (residual**2).sum(axis=1, keepdims=True)
    square, rows = first.copy(), np.flatnonzero(first > 0)
    for _ in range(_MOST_STEPS):
        if not len(rows):
            break
        pushed = momentum(points[rows], direction[rows])
        step = square[rows] / (pushed * direction[rows]).sum(axis=1, keepdims=True)
        found[rows] += step * direction[rows]
        residual[rows] -= step * pushed
        left = (residual[rows] ** 2).sum(axis=1, keepdims=True)
        direction[rows] = residual[rows] + left / square[rows] * direction[rows]
        square[rows], rows = left, rows[(left > _SETTLED * first[rows])[:, 0]]
    return np.where(np.isfinite(first), found, np.nan)


def is_positive(space: Space, points: Floats) -> Mask:
    """Whether the metric is positive definite at each point.

    In many dimensions only some random directions, and the first and last axes, are tried.
    """
    if space.dim <= _DENSE_DIMENSION:
        return space.is_positive(points)
    directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, space.dim))
    directions[:2] = 0
    directions[0, 0] = directions[1, -1] = 1
    speeds = [space.speed(points, np.broadcast_to(v, points.shape)) for v in directions]
    return np.asarray((np.array(speeds) > 0).all(axis=0))


def is_ever_positive(space: Space) -> bool:
    if space.dim <= _DENSE_DIMENSION:
        return space.is_ever_positive
    return bool(is_positive(space, space.probes).any()) or not len(space.probes)


def short_chords(space: Space, a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """The lengths of straight steps, their errors as distances, and their gradients (n, 2, dim).

    A chord of length L whose covariant acceleration is A exceeds the geodesic by A^2 / (24 L).
    """
    step = space.domain.difference(a, b)
    length, force = space.segment_lengths(a, step, nodes=3), space.force(a + step / 2, step)
    momentum = space.program.kernel("momentum")
    with np.errstate(all="ignore"):
        error = np.abs((force * raise_index(space, a + step / 2, force)).sum(axis=1)) / (6 * length)
        error += np.abs(space.segment_lengths(a, step, nodes=2) - length)
        ends = force / 2 - momentum(a, step), force / 2 + momentum(b, step)
        return length, error, np.stack(ends, axis=1) / length[:, None, None]

"""A geodesic that meets a jump in the metric: Snell's law."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry.space import Space

# In times along the velocity: how far to the side the crease is probed, and how far ahead.
_ASIDE, _AHEAD = 1e-7, 1e-4
_BISECTIONS = 42


def refracted(space: Space, origin: Floats, before: Floats, after: Floats) -> Floats:
    """The state just past a crease, from the states at both ends of a tiny step across it.

    The momentum along the crease is kept, and so is the speed. A geodesic that cannot pass is
    reflected. Carried vectors are unfolded, or NaN where the two sides do not fit together.
    """
    points, velocity = origin + np.stack([before[0], after[0]]), before[1]
    near, far = space.metric(points)
    normal = _normal(space, points, velocity)
    if not np.isfinite([near, far]).all() or not np.isfinite(normal).all():
        return np.full(after.shape, np.nan)
    near_normal, far_normal = (np.linalg.solve(g, normal) for g in (near, far))
    near_normal, far_normal = (n / np.sqrt(n @ normal) for n in (near_normal, far_normal))
    along = np.linalg.solve(far, near @ velocity)
    along -= (along @ far @ far_normal) * far_normal
    rest = velocity @ near @ velocity - along @ far @ along
    across = before[1:] @ near @ near_normal
    if rest < 0:
        back = velocity - 2 * across[0] * near_normal
        return np.vstack([before[0], back, np.full(before[2:].shape, np.nan)])
    unfolding = np.eye(space.dim) + np.outer(near @ near_normal, far_normal - near_normal)
    fits = np.allclose(unfolding @ far @ unfolding.T, near, rtol=0, atol=1e-6 * np.abs(near).max())
    carried = before[2:] @ unfolding * (1 if fits else np.nan)
    return np.vstack([after[0], along + np.sqrt(rest) * far_normal, carried])


def _normal(space: Space, points: Floats, velocity: Floats) -> Floats:
    """The crease's covector n, with n . velocity = 1, from when neighbouring lines cross it."""
    sides = space.speed(points, np.stack([velocity, velocity]))
    scales = space.scales(points[:1])[0]
    aside = _ASIDE * sides[0] / scales
    starts = points[0] + np.vstack([np.diag(aside), -np.diag(aside)])
    velocities, times = np.broadcast_to(velocity, starts.shape), np.zeros(len(starts))
    for width in _AHEAD / 2 ** np.arange(1, _BISECTIONS):
        gaps = np.abs(space.speed(starts + times[:, None] * velocity, velocities) - sides[:, None])
        times += np.where(gaps[0] < gaps[1], width, -width)
    times[np.abs(times) > 0.99 * _AHEAD] = np.nan
    return np.asarray((times[space.dim :] - times[: space.dim]) / (2 * aside))

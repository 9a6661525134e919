"""Geodesics that meet a jump in the metric: Snell's law."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry.space import Space

# In times along the velocity: how far to the side the crease is probed, and how far ahead.
_ASIDE, _AHEAD = 1e-6, 1e-3
_BISECTIONS = 46


def refracted(space: Space, origins: Floats, before: Floats, after: Floats) -> Floats:
    """The states just past a crease, from the states at both ends of a tiny step across it.

    The momentum along the crease is kept, and so is the speed. A geodesic that cannot pass is
    reflected. A carried vector is unfolded, or NaN where the two sides do not fit together.
    """
    sides, velocity = (origins + before[:, 0], origins + after[:, 0]), before[:, 1]
    near, far = map(space.metric, sides)
    normal = _normal(space, *sides, velocity)
    near_normal, far_normal = (space.raise_index(side, normal) for side in sides)
    near_normal, far_normal = (n / np.sqrt(_dot(n, normal)) for n in (near_normal, far_normal))
    along = space.raise_index(sides[1], _lowered(near, velocity))
    along -= _dot(along, _lowered(far, far_normal)) * far_normal
    rest = _dot(velocity, _lowered(near, velocity)) - _dot(along, _lowered(far, along))
    across, passes = _lowered(near, near_normal), rest >= 0
    back = velocity - 2 * _dot(velocity, across) * near_normal
    unfolding = np.eye(space.dim) + across[:, :, None] * (far_normal - near_normal)[:, None]
    misfit = np.abs(unfolding @ far @ unfolding.transpose(0, 2, 1) - near).max(axis=(1, 2))
    fits = passes[:, 0] & (misfit <= 1e-6 * np.abs(near).max(axis=(1, 2)))
    states = np.where(fits[:, None, None], before @ unfolding, np.nan)
    states[:, 0] = np.where(passes, after[:, 0], before[:, 0])
    states[:, 1] = np.where(passes, along + np.sqrt(rest) * far_normal, back)
    return states


def _dot(vectors: Floats, covectors: Floats) -> Floats:
    return np.asarray((vectors * covectors).sum(axis=1, keepdims=True))


def _lowered(metric: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("nij,nj->ni", metric, vectors))


def _normal(space: Space, near: Floats, far: Floats, velocity: Floats) -> Floats:
    """The crease's covector n, with n . velocity = 1, from when neighbouring lines cross it."""
    dim = space.dim
    speeds = np.stack([space.speed(side, velocity) for side in (near, far)])
    aside = _ASIDE * speeds[0, :, None] / space.scales(near)
    offsets = np.vstack([np.eye(dim), -np.eye(dim)]) * aside[:, None]
    starts, velocities = (near[:, None] + offsets).reshape(-1, dim), velocity.repeat(2 * dim, 0)
    speeds, times = speeds.repeat(2 * dim, axis=1), np.zeros(len(starts))
    for width in _AHEAD / 2 ** np.arange(1, _BISECTIONS):
        gaps = np.abs(space.speed(starts + times[:, None] * velocities, velocities) - speeds)
        times += np.where(gaps[0] < gaps[1], width, -width)
    times[np.abs(times) > 0.99 * _AHEAD] = np.nan
    return np.asarray(np.diff(times.reshape(-1, 2, dim), axis=1)[:, 0] / (2 * aside))

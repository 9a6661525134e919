"""Parallel transport along a path that is no geodesic, such as one that follows a boundary."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.solution import Curves
from symmfd._geometry.space import Space

_STEPS_ALONG_A_CURVE = 2048


def carry_along(space: Space, curve: Curves, vector: Floats) -> Floats:
    """Parallel transport along one curve that is no geodesic, by the implicit midpoint rule."""
    points, dim = curve.at(np.linspace(0, 1, _STEPS_ALONG_A_CURVE + 1))[0], space.dim
    middles, steps = (
        np.repeat(x, dim, axis=0) for x in ((points[1:] + points[:-1]) / 2, np.diff(points, axis=0))
    )
    axes = np.tile(np.eye(dim), (_STEPS_ALONG_A_CURVE, 1))
    half = _turning(space, middles, steps, axes).reshape(-1, dim, dim).transpose(0, 2, 1) / 2
    carried = vector
    for change in np.linalg.solve(np.eye(dim) - half, np.eye(dim) + half):
        carried = change @ carried
    before, after = space.speed(points[[0, -1]], np.stack([vector, carried]))
    return carried * before / after if after else carried


def _turning(space: Space, points: Floats, velocities: Floats, vectors: Floats) -> Floats:
    """-Gamma(v, w), by polarising the acceleration, with w scaled to v so that no digits cancel."""
    speed, size = space.speed(points, velocities), space.speed(points, vectors)
    scale = np.divide(speed, size, out=np.ones(len(points)), where=speed * size > 0)[:, None]
    force = space.force
    difference = force(points, velocities + scale * vectors) - force(
        points, velocities - scale * vectors
    )
    return space.raise_index(points, difference / (4 * scale))

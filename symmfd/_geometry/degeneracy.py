"""Look for places where the metric degenerates."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry.space import Space

_DIMENSIONS_SEARCHED = 12


def collapses(space: Space, starts: Floats) -> Floats:
    """Points well inside the box where the volume element vanishes, as on a fold or at a cusp.

    Random points miss a line, so the volume is followed downhill by a shrinking random search.
    """
    if space.dim > _DIMENSIONS_SEARCHED:
        return starts[:0]
    (lower, upper), generator = space.domain.box, np.random.default_rng(0)
    inset = 0.02 * (upper - lower) * (space.domain.periods == 0)

    def log_volume(points: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            sign, value = np.linalg.slogdet(space.metric(points))
        return np.where(space.domain.contains(points), np.where(sign > 0, value, -np.inf), np.inf)

    points = starts.clip(lower + inset, upper - inset)
    values = log_volume(points)
    for step in np.geomspace(0.1, 1e-9, 120):
        trial = points + step * (upper - lower) * generator.normal(size=points.shape)
        trial = trial.clip(lower + inset, upper - inset)
        tried = log_volume(trial)
        points[tried < values], values = trial[tried < values], np.minimum(tried, values)
    nearby = points + 0.01 * (upper - lower) * generator.normal(size=(8, *points.shape))
    around = np.median(log_volume(nearby.reshape(-1, space.dim)).reshape(8, -1), axis=0)
    return np.asarray(points[np.isfinite(around) & (values < around + np.log(1e-8))])

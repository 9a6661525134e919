"""Lloyd's steps with Fréchet means: k-means without the matrix of distances."""

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._learn.estimator import RTOL
from symmfd._manifold.manifold import Manifold, internals

# Among many points a few change sides for a long time, to no purpose.
_LEAST_GAIN = 1e-5


@dataclass(frozen=True)
class Centred:
    """Clusters with their centres."""

    labels: Ints
    centres: Floats
    cost: float
    n_steps: int
    settled: bool


def lloyd(
    manifold: Manifold, points: Floats, centres: Floats, max_steps: int, n_jobs: int | None
) -> Centred:
    """Alternate moving centres to their clusters' means, and points to their nearest centres."""
    labels, centres, cost = _assign(manifold, points, centres, n_jobs)
    with progress("k-means", max_steps) as advance:
        for n_steps in range(1, max_steps + 1):
            means = internals(manifold).means(
                points, labels, len(centres), start=centres, n_jobs=n_jobs
            )
            before, cost_before = labels, cost
            labels, centres, cost = _assign(manifold, points, means, n_jobs)
            advance(1)
            if np.array_equal(labels, before) or cost_before - cost < _LEAST_GAIN * cost:
                return Centred(labels, centres, cost, n_steps, settled=True)
    return Centred(labels, centres, cost, max_steps, settled=False)


def _assign(
    manifold: Manifold, points: Floats, centres: Floats, n_jobs: int | None
) -> tuple[Ints, Floats, float]:
    """Return labels, centres and cost. A centre that nothing chose takes the farthest point."""
    lengths, nearest = manifold.nearest(centres, points, 1, rtol=RTOL, n_jobs=n_jobs)
    squares, labels, centres = lengths[:, 0] ** 2, nearest[:, 0].copy(), centres.copy()
    for empty in np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0):
        row = np.where(np.bincount(labels)[labels] > 1, squares, -1).argmax()
        centres[empty], labels[row], squares[row] = points[row], empty, 0
    return labels, centres, float(squares.sum())

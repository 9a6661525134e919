"""Let points that are stuck in the wrong neighbourhood jump to a better one.

A descent cannot carry a point through a crowd of others, least of all in hyperbolic space, where
it would have to go in to the centre and out again.
"""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.threads import blocks
from symmfd._learn.embed.layout.budget import budget_of
from symmfd._learn.embed.layout.chart import frames_at, stepped
from symmfd._learn.embed.layout.starts import lengths_between
from symmfd._learn.embed.layout.stress import Fit
from symmfd._learn.embed.layout.targets import Targets
from symmfd._manifold.manifold import Manifold, internals

_POINTS_AT_ONCE = 2048
_NUDGE = 1e-6


def jumped(
    manifold: Manifold, targets: Targets, fit: Fit, rng: np.random.Generator, n_jobs: int | None
) -> Floats | None:
    """Move each point to a site where it fits the landmarks better. None if none do.

    The sites are the landmarks' own places and, on a torus, a sample of all of it.
    """
    rows = rng.permutation(len(targets.landmarks))[: budget_of(manifold).jump_sites]
    landmarks = targets.landmarks[rows]
    anchors = sites = fit.points[landmarks]
    if len(internals(manifold).domain.periodic) > 1:
        sites = np.vstack([sites, manifold.sample(budget_of(manifold).start_sites, rng)])
    between = lengths_between(manifold, sites, anchors, n_jobs) / fit.scale
    points = fit.points.copy()
    n_moved = 0
    for part in blocks(len(points), _POINTS_AT_ONCE):
        wanted = targets.rows[rows, part].T
        lengths = lengths_between(manifold, points[part], anchors, n_jobs) / fit.scale
        staying = np.sum((lengths - wanted) ** 2, axis=1)
        # A landmark that moves need not stay near the place that it leaves.
        others = landmarks != np.arange(part.start, part.stop)[:, None]
        moving = others @ between.T**2 - 2 * wanted @ between.T + np.sum(wanted**2, axis=1)[:, None]
        moving[:, : len(anchors)][~others] = np.inf
        movers = np.flatnonzero(moving.min(axis=1) < (1 - 1e-3) * staying - 1e-9)
        if len(movers):
            landing = sites[moving[movers].argmin(axis=1)]
            points[part.start + movers] = nudged(manifold, landing, fit.scale, rng)
            n_moved += len(movers)
    return points if n_moved else None


def nudged(manifold: Manifold, points: Floats, size: float, rng: np.random.Generator) -> Floats:
    """Move points at random by a tiny share of `size`, since coincident points have no gradient."""
    steps = frames_at(manifold, points).apply(_NUDGE * size * rng.standard_normal(points.shape))
    return stepped(manifold, points, steps)[0]

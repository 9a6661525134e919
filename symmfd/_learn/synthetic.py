"""Generated data for examples and for reproducing the paper."""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.estimator import Seed, generator


def helicoid_strips(n_points: int = 400, random_state: Seed = None) -> tuple[Floats, Ints]:
    """Return base points (u, v) and labels of two strips that wind round each other.

    They follow the helices u = -3 and u = 3, as in Aalto and Verma's Figure 5. Along a strip the
    helicoid is stretched more than threefold, so each is longer than the way across to the other.
    """
    rng = generator(random_state)
    labels = rng.permutation(np.arange(n_points) % 2)
    u = rng.normal(np.where(labels == 0, -3.0, 3.0), 0.2)
    return np.column_stack([u, rng.uniform(-4.5, 4.5, n_points)]), labels

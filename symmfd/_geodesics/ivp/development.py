"""Cartan's development: roll a model space along a chord, and see where its two ends fall.

In a space of constant curvature K that gives the geodesic's first velocity, whatever the chart. It
is one equation for one vector u, which points from the moving point to the chord's end:

    K <= 0:  Du/dt = -sqrt(1 - K|u|^2) x'                   |u| = sinh(kr) / k
    K > 0:   Du/dt = -(1 - K|u|^2 / 4) x' - K <u, x'> u / 2    |u| = 2 tan(kr / 2) / k

where k = sqrt(|K|), and r is the distance. Neither has a singular point at r = 0.
"""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.ivp.flow import integrated
from symmfd._geometry.space import Space

MOST_STEPS = 40_000


def developed(
    space: Space, origins: Floats, steps: Floats, curvature: float, tolerance: float
) -> Floats:
    """At each chord's origin, the velocity that would reach its end. NaN where it was lost."""
    states = np.stack([origins + steps, -steps, np.zeros_like(steps)], axis=1)
    settings = {"develops": 1, "curvature": float(curvature), "tolerance": tolerance}
    vectors = integrated(space, states, MOST_STEPS, **settings).states[:, 2]
    size = np.maximum(np.sqrt(abs(curvature)) * space.speed(origins, vectors), 1e-100)
    turn = 2 * np.arctan(size / 2) if curvature > 0 else np.arcsinh(size)
    return np.asarray(vectors * (turn / size)[:, None])

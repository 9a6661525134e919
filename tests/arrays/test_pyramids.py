"""Local bounds on a spline's derivatives, against SciPy's spline at many points of each box."""

import numpy as np
import pytest
from scipy.interpolate import RectBivariateSpline

from symmfd import Manifold
from symmfd._manifold.manifold import internals


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_a_bound_holds_in_every_box_and_is_tight_on_level_ground(backend):
    rng, logs = np.random.default_rng(0), np.zeros((45, 70))
    logs[:12, :20] = rng.normal(size=(12, 20))
    lake = Manifold(
        ["x", "y"], metric="exp(interpolate(H, x, y))", parameters={"H": logs}, backend=backend
    )
    centres, radii = rng.uniform(-3, [48, 73], (300, 2)), 10 ** rng.uniform(-2, 2, (300, 2))
    centres[0], radii[0] = (38, 60), (2, 2)
    along = np.tile([1.0, 0], (300, 1)), 0 * radii
    space = internals(lake).space
    least = space.enclosed("enclosure", (centres, radii), along, along, sweep=1, jumps=False)[0]
    inside = (centres + radii * rng.uniform(-1, 1, (400, 300, 2))).clip(0, [44, 69])
    spline = RectBivariateSpline(np.arange(45), np.arange(70), logs)
    assert (least <= np.exp(spline.ev(*inside.T)).min(axis=1) + 1e-12).all()
    assert least[0] > 0.999

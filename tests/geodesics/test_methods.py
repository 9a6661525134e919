"""Algorithm 1 and SciPy's collocation."""

import numpy as np
import pytest

from symmfd._geodesics.solution import Pairs
from symmfd._manifold.request import Request


@pytest.mark.parametrize("backend", ["numba", "numpy"])
@pytest.mark.parametrize("name", ["helicoid", "torus", "sinusoid", "normal_family", "wgs84"])
def test_both_methods_find_the_shortest_path_on_either_back_end(reference, name, backend):
    manifold, a, b, truth = (
        x if i == 0 else x[:3] for i, x in enumerate(reference(name, backend=backend))
    )
    assert manifold.distance(a, b, method="bvp") == pytest.approx(truth, rel=1e-8)
    sampled = manifold.geodesic(a, b, method="sampling", n_points=6, random_state=0)
    assert (truth <= sampled.length * (1 + 1e-9)).all() and (sampled.length < 1.03 * truth).all()
    assert (sampled.length - truth <= sampled.error + 1e-10 * truth).all()


def test_sampling_approaches_the_distance_as_points_are_added(reference):
    manifold, a, b, truth = reference("hyperboloid")
    ratios = [
        (
            manifold.distance(a[:8], b[:8], method="sampling", n_points=n, random_state=0)
            / truth[:8]
        ).mean()
        for n in (0, 1, 2, 4, 8, 16)
    ]
    assert (np.diff(ratios) < 0).all() and ratios[0] > 1.05 and 1 < ratios[-1] < 1.002


@pytest.mark.parametrize("start", ["search", "chord"])
def test_sampling_never_leaves_the_domain(reference, start):
    manifold, a, b, truth = reference("plane_with_hole")
    rows = np.flatnonzero(truth > np.linalg.norm(a - b, axis=1) * 1.001)[:12]
    solver = Request("sampling", start=start, random_state=0).solver(manifold._geometry)
    found = solver.solve(Pairs.of(a[rows], b[rows]), 1e-6)
    assert np.linalg.norm(found.curves.at(np.linspace(0, 1, 5000)), axis=2).min() >= 1
    assert (truth[rows] <= found.length).all() and (found.length < 1.01 * truth[rows]).all()


def test_sampling_depends_on_its_seed_alone(reference):
    manifold, a, b, _ = reference("helicoid")

    def sampled(seed, n_jobs):
        return manifold.distance(
            a[:20], b[:20], method="sampling", n_points=3, random_state=seed, n_jobs=n_jobs
        )

    assert np.array_equal(sampled(1, 1), sampled(1, 2))
    assert not np.array_equal(sampled(1, 1), sampled(2, 1))


@pytest.mark.slow
def test_a_longer_geodesic_from_the_chord_is_flagged(reference):
    manifold, a, b, truth = reference("torus")
    found = manifold.geodesic(a[:40], b[:40], method="bvp", start="chord", errors="nan")
    too_long = found.length > truth[:40] * (1 + 1e-6)
    assert too_long.any() and not found.ok[too_long].any()

from pathlib import Path

import numpy as np
import pytest

TABLES = sorted(path.stem for path in (Path(__file__).parents[1] / "reference").glob("*.csv"))
TABLES_OWN_ERROR = 1e-10


@pytest.mark.parametrize("backend", ["numba", "numpy"])
@pytest.mark.parametrize("method", ["auto", "spectral"])
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.slow_cases("plane_with_hole-spectral-numpy", "paraboloid_5d-spectral-numpy")
def test_every_pair_is_shortest_and_within_its_error(reference, name, method, backend):
    manifold, a, b, truth = reference(name, backend=backend)
    found = manifold.geodesic(a, b, method=method)
    miss = np.abs(found.length - truth) - TABLES_OWN_ERROR * truth
    assert found.ok.all()
    assert (miss <= (1e-6 if name == "plane_with_hole" else 1e-8) * truth).all()
    assert (miss <= found.error).all()


@pytest.mark.parametrize("rtol", [1e-3, 1e-6, 1e-11])
@pytest.mark.parametrize("name", ["egg_crate", "hyperboloid_far", "torus", "wgs84"])
def test_the_tolerance_is_kept_whatever_it_is(reference, name, rtol):
    manifold, a, b, truth = reference(name)
    found = manifold.distance(a, b, method="spectral", rtol=rtol)
    assert found == pytest.approx(truth, rel=rtol + TABLES_OWN_ERROR)


@pytest.mark.parametrize("name", ["sinusoid", "torus", "wgs84", "paraboloid_5d", "plane_with_hole"])
def test_a_path_has_the_stated_length_and_constant_speed(reference, name):
    manifold, a, b, truth = reference(name)
    path = manifold.geodesic(a[:40], b[:40]).path(np.linspace(0, 1, 2001))
    legs = np.linalg.norm(np.diff(manifold.embed(path), axis=1), axis=2)
    assert legs.sum(axis=1) == pytest.approx(truth[:40], rel=1e-5)
    assert legs * 2000 / truth[:40, None] == pytest.approx(1, abs=5e-3)
    assert path[:, 0] == pytest.approx(a[:40]) and manifold.contains(path).all()
    assert manifold.distance(path[:, -1], b[:40]) / truth[:40] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("name", TABLES)
def test_gradients_agree_with_finite_differences(reference, name):
    manifold, a, b, _ = reference(name)
    ends, step = np.stack([a[:10], b[:10]]), 3e-5
    direction = np.random.default_rng(0).normal(size=ends.shape)
    ahead, behind = (manifold.distance(*(ends + s * direction), rtol=1e-12) for s in (step, -step))
    gradient = manifold.geodesic(*ends).gradient
    size = np.abs(gradient * direction).sum(axis=(0, 2))
    miss = ((gradient * direction).sum(axis=(0, 2)) - (ahead - behind) / (2 * step)) / size
    assert miss == pytest.approx(0, abs=1e-3 if name == "plane_with_hole" else 1e-6)

"""Closed forms keep their digits at the edges of their ranges. mpmath gives the true values."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symmfd

seeds = st.integers(0, 2**16)


@pytest.fixture(autouse=True, scope="module")
def many_digits():
    with mpmath.workdps(80):
        yield


def graded(seed, count):
    """Covariances of four channels whose sizes differ by 1e10, in a random order."""
    rng = np.random.default_rng(seed)
    signals = rng.normal(size=(count, 4, 20))
    sizes = 10.0 ** rng.permutation([0, -10, *rng.uniform(-10, 0, 2)])
    return signals @ signals.transpose(0, 2, 1) * np.outer(sizes, sizes)


def whitened_log(A, B):
    inverse = mpmath.cholesky(mpmath.matrix(A.tolist()), tol=0) ** -1
    values, vectors = mpmath.eigsy(inverse * mpmath.matrix(B.tolist()) * inverse.T)
    logarithm = vectors * mpmath.diag(values.apply(mpmath.log)) * vectors.T
    return np.array(logarithm.tolist(), float)


@settings(max_examples=8)
@given(seeds)
@pytest.mark.slow
def test_covariances_in_mixed_units_keep_their_distances(seed):
    spd, X = symmfd.load("spd", n=4), graded(seed, 9)
    truth = [np.linalg.norm(whitened_log(X[0], B)) for B in X[1:]]
    assert spd.distance(X[0], X[1:]) == pytest.approx(truth, rel=1e-8)
    assert spd.pairwise(X)[0, 1:] == pytest.approx(truth, rel=1e-8)
    assert spd.nearest(X[1:], X[:1], 8)[0][0] == pytest.approx(sorted(truth), rel=1e-8)


@settings(max_examples=4)
@given(seeds)
@pytest.mark.slow
def test_covariances_in_mixed_units_keep_their_mean_and_tangent_vectors(seed):
    spd, X = symmfd.load("spd", n=4), graded(seed, 5)
    flattened = symmfd.TangentSpace(spd).fit(X)
    for mean in spd.mean(X), flattened.mean_:
        logarithms = np.array([whitened_log(spd.embed(mean).reshape(4, 4), B) for B in X])
        lengths = np.linalg.norm(logarithms, axis=(1, 2))
        assert np.linalg.norm(logarithms.mean(axis=0)) < 1e-8 * lengths.mean()
    assert np.linalg.norm(flattened.transform(X), axis=1) == pytest.approx(lengths, rel=1e-8)


@given(seeds, st.integers(-6, 8), st.integers(-6, 8))
def test_far_and_near_points_of_the_hyperboloid(seed, first, second):
    a, b = np.random.default_rng(seed).normal(size=(2, 2)) * 10.0 ** np.array([[first], [second]])
    u, v = mpmath.matrix(a.tolist()), mpmath.matrix(b.tolist())
    heights = mpmath.sqrt((1 + mpmath.fdot(u, u)) * (1 + mpmath.fdot(v, v)))
    truth = float(mpmath.acosh(heights - mpmath.fdot(u, v)))
    assert symmfd.load("hyperboloid").distance(a, b) == pytest.approx(truth, rel=1e-8, abs=0)


def matrix_function(function, A):
    values, vectors = mpmath.eigsy(A)
    return vectors * mpmath.diag(values.apply(function)) * vectors.T


def log_euclidean(A, B):
    return mpmath.mnorm(matrix_function(mpmath.log, A) - matrix_function(mpmath.log, B), "f")


def bures(A, B):
    root = matrix_function(mpmath.sqrt, A)
    gap = A + B - 2 * matrix_function(mpmath.sqrt, root * B * root)
    return mpmath.sqrt(sum(gap[i, i] for i in range(gap.rows)))


@pytest.mark.parametrize(
    ("name", "truth"), [("spd_log_euclidean", log_euclidean), ("spd_bures", bures)]
)
@settings(max_examples=5)
@given(seed=seeds)
def test_the_other_distances_of_covariances_in_mixed_units(name, truth, seed):
    X = graded(seed, 2)
    expected = float(truth(*(mpmath.matrix(((A + A.T) / 2).tolist()) for A in X)))
    assert symmfd.load(name, n=4).distance(*X) == pytest.approx(expected, rel=1e-8, abs=0)


def on_the_sphere(a, b):
    sin, cos = mpmath.sin, mpmath.cos
    return mpmath.acos(sin(a[0]) * sin(b[0]) + cos(a[0]) * cos(b[0]) * cos(a[1] - b[1]))


def between_axes(a, b):
    return min(on_the_sphere(a, b), mpmath.pi - on_the_sphere(a, b))


def in_the_ball(a, b):
    room = (1 - mpmath.fdot(a, a)) * (1 - mpmath.fdot(b, b))
    return mpmath.acosh(1 + 2 * mpmath.norm(a - b) ** 2 / room)


def between_normals(a, b):
    square = (a[0] - b[0]) ** 2 / 2 + (a[1] - b[1]) ** 2
    return mpmath.sqrt(2) * mpmath.acosh(1 + square / (2 * a[1] * b[1]))


def between_rotations(a, b):
    s, t = mpmath.norm(a) / 2, mpmath.norm(b) / 2
    along = mpmath.fdot(a, b) / 4 * mpmath.sinc(s) * mpmath.sinc(t)
    return 2 * mpmath.acos(abs(mpmath.cos(s) * mpmath.cos(t) + along))


#: The true distance, and a point that is a small `gap` from the edge of the range, at an `angle`.
EDGES = {
    "sphere": (on_the_sphere, lambda gap, angle: [np.pi / 2 - gap, angle]),
    "projective_plane": (between_axes, lambda gap, angle: [np.pi / 2 - gap, angle]),
    "poincare_ball": (
        in_the_ball,
        lambda gap, angle: (1 - gap) * np.array([np.cos(angle), np.sin(angle)]),
    ),
    "normal_family": (between_normals, lambda gap, angle: [angle, gap]),
    "rotation": (
        between_rotations,
        lambda gap, angle: (np.pi - gap) * np.array([np.cos(angle), np.sin(angle), 0]),
    ),
}


@pytest.mark.parametrize("name", EDGES)
@given(seed=seeds, digits=st.integers(1, 6))
def test_a_distance_at_the_edge_of_a_range_is_within_its_error(name, seed, digits):
    (truth, point), rng = EDGES[name], np.random.default_rng(seed)
    a, b = (np.array(point(rng.uniform(0.1, 1) / 10**digits, rng.uniform(-3, 3))) for _ in "ab")
    found = symmfd.load(name).geodesic(a, b)
    expected = truth(mpmath.matrix(a.tolist()), mpmath.matrix(b.tolist()))
    assert abs(found.length - expected) <= found.error < 1e-6 * expected


def test_a_step_across_the_earths_pole_is_within_its_error():
    latitude, polar_radius_of_curvature = 90 - 1e-9, 6399593.626
    found = symmfd.load("earth").geodesic([latitude, 0], [latitude, 180])
    across = 2 * polar_radius_of_curvature * np.radians(90 - latitude)
    assert abs(found.length - across) <= found.error < 1e-2 * across


def test_rounding_on_the_diagonal_of_single_precision_dissimilarities_is_no_fault():
    D = np.abs(np.subtract.outer(*[np.linspace(0, 1, 8, dtype=np.float32)] * 2))
    D[0, 0] = -np.finfo(np.float32).eps
    assert symmfd.MDS(random_state=0).fit(D).stress_ < 1e-3

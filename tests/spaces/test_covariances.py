"""The three metrics on positive definite matrices, against SciPy's matrix functions."""

import pickle

import numpy as np
import pytest
from scipy import linalg

import symmfd
from symmfd import InputError, Manifold


def covariances(count, n, seed=0):
    samples = np.random.default_rng(seed).normal(size=(count, n, 2 * n + 1))
    return samples @ samples.transpose(0, 2, 1)


def affine_invariant(a, b):
    return np.linalg.norm(np.log(linalg.eigvalsh(b, a)))


def log_euclidean(a, b):
    return np.linalg.norm(linalg.logm(a) - linalg.logm(b))


def bures(a, b):
    roots = linalg.sqrtm(a), linalg.sqrtm(b)
    return np.linalg.norm(roots[0] - roots[1] @ linalg.polar(roots[1] @ roots[0])[0])


FORMULAS = {"spd": affine_invariant, "spd_log_euclidean": log_euclidean, "spd_bures": bures}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("n", "backend"), [(2, "auto"), (5, "numpy"), (13, "auto")])
def test_distances_agree_with_scipy_at_the_identity_and_at_repeated_eigenvalues(name, n, backend):
    X, space = covariances(37, n), symmfd.load(name, n=n, backend=backend)
    X[0], X[1], X[2], X[3] = (
        np.eye(n),
        3 * np.eye(n),
        np.diag(1.0 + np.arange(n) % 2),
        np.eye(n) + 1,
    )
    expected = np.array([[FORMULAS[name](a, b) for b in X[5:16]] for a in X[:5:2]])
    assert space.pairwise(X)[:5:2, 5:16] == pytest.approx(expected, rel=1e-10)
    assert space.distance(X[:5:2, None], X[5:16]) == pytest.approx(expected, rel=1e-10)
    assert space.distance(X[0], X[1]) == pytest.approx(FORMULAS[name](X[0], X[1]), rel=1e-13)
    assert space.embed(space.locate(X)).reshape(X.shape) == pytest.approx(X, abs=1e-11)


@pytest.mark.parametrize("scale", [1e-26, 1e12])
def test_the_affine_invariant_distance_ignores_units_and_mixing(scale):
    X, mixing = covariances(40, 5), np.random.default_rng(1).normal(size=(5, 5))
    space = symmfd.load("spd", n=5)
    assert space.pairwise(scale * mixing @ X @ mixing.T) == pytest.approx(
        space.pairwise(X), rel=1e-9
    )


def test_eigenvalues_that_span_many_decades_keep_their_digits():
    turn = np.array([[0.6, -0.8], [0.8, 0.6]])
    a, b = (turn @ np.diag(values) @ turn.T for values in ([1, 1e-6], [1e-6, 1]))
    found = symmfd.load("spd").pairwise([a] * 6, [b] * 6)
    assert found == pytest.approx(np.sqrt(2) * np.log(1e6), rel=1e-9)


@pytest.mark.slow
def test_the_mean_of_two_is_their_geometric_mean_and_the_path_passes_it():
    (a, b), space = covariances(2, 5), symmfd.load("spd", n=5)
    middle = (a @ linalg.sqrtm(linalg.solve(a, b))).ravel()
    assert space.embed(space.mean([a, b])) == pytest.approx(middle, rel=1e-7)
    assert space.embed(space.geodesic(a, b).path(0.5)) == pytest.approx(middle, rel=1e-10)


def test_matrices_set_the_size_unless_it_was_given():
    X, space = covariances(8, 3), pickle.loads(pickle.dumps(symmfd.load("spd")))
    assert space.distance(X[0], X[1]) == pytest.approx(affine_invariant(X[0], X[1]))
    assert space.pairwise(X).shape == (8, 8) and space.embed(space.mean(X)).shape == (9,)
    assert symmfd.NearestCentroid("spd").fit(X, np.arange(8) % 2).manifold_.parameters == {"n": 3}
    with pytest.raises(InputError, match="shape"):
        symmfd.load("spd", n=5).pairwise(X)


@pytest.mark.slow
def test_64_by_64_matrices_are_sampled_checked_and_measured():
    space = symmfd.load("spd", n=64)
    a, b = space.embed(space.sample(2, 0)).reshape(2, 64, 64)
    assert space.distance(a, b) == pytest.approx(affine_invariant(a, b), rel=1e-12)
    assert [f.name for f in space.check() if f.passed][-4:] == [
        "exp",
        "log",
        "transport",
        "distance",
    ]


def test_a_bad_matrix_is_named_and_rounding_is_no_fault():
    X, space = covariances(40, 5), symmfd.load("spd", n=5)
    lopsided, singular = X.copy(), X.copy()
    lopsided[7, 0, 1] += 0.1
    singular[9] = X[9, :, :4] @ X[9, :4]
    with pytest.raises(InputError, match=r"X\[7\]: this matrix is not symmetric"):
        space.pairwise(lopsided)
    with pytest.raises(InputError, match=r"X\[9\]: .* not positive definite.*shrinkage"):
        space.pairwise(singular)
    assert np.flatnonzero(~space.contains(singular)).tolist() == [9]
    rounded = (X * (1 + 1e-7 * np.random.default_rng(0).normal(size=X.shape))).astype(np.float32)
    assert space.pairwise(rounded) == pytest.approx(space.pairwise(X), rel=1e-5)


def test_the_curvature_at_the_identity_needs_third_derivatives_at_equal_eigenvalues():
    assert symmfd.load("spd").curvature([[0, 0, 0], [1e-3, 0, 0], [1, -0.5, 2]]) == pytest.approx(
        -1, rel=1e-6
    )


@pytest.mark.parametrize(
    ("formula", "scalar"),
    [
        ("trace(sqrtm(M))", "sqrt(p + r + 2*sqrt(p*r - q^2))"),
        ("trace(logm(M))", "log(p*r - q^2)"),
        ("eigvalsh(M)[1]", "(p + r)/2 + sqrt((p - r)^2/4 + q^2)"),
        ("prod(eigvalsh(eye(2), M))", "1/(p*r - q^2)"),
        ("trace(lyapunov(M, eye(2)))", "(p + r)/(p*r - q^2)/2"),
    ],
)
def test_matrix_functions_and_their_derivatives_agree_with_scalar_formulas(formula, scalar):
    entries = {"p": "2 + x^2", "q": "sin(x*y)", "r": "3 + y", "M": "[[p, q], [q, r]]"}
    first, second = (
        Manifold(["x", "y"], ["x", "y", height], definitions=entries, backend="numpy")
        for height in (formula, scalar)
    )
    points = np.random.default_rng(0).uniform(-1, 1, (5, 2))
    assert first.embed(points) == pytest.approx(second.embed(points), rel=1e-12)
    assert first.curvature(points) == pytest.approx(second.curvature(points), rel=1e-7)


@pytest.mark.parametrize("name", ["spd", "spd_bures"])
@pytest.mark.slow_except("spd")
def test_the_mean_of_copies_of_an_ill_conditioned_matrix_is_that_matrix(name):
    matrix, space = linalg.hilbert(5), symmfd.load(name, n=5)
    assert space.embed(space.mean([matrix] * 3)) == pytest.approx(matrix.ravel(), rel=1e-9)


def test_a_matrix_of_distances_warns_where_nearly_singular_matrices_cost_it_digits():
    mixing = np.array([[1, 1], [1, 1 + 1e-5]])
    with pytest.warns(symmfd.SymmfdWarning, match="did not reach the tolerance"):
        symmfd.load("spd").pairwise(mixing @ covariances(8, 2) @ mixing.T)

"""Array formulas against NumPy and SciPy themselves, and against differences of their values."""

import numpy as np
import pytest
import sympy as sp
from scipy import special
from scipy.interpolate import CubicSpline, RectBivariateSpline

from symmfd import DefinitionError, Manifold
from symmfd._emit import layout
from symmfd._manifold.manifold import internals

generator = np.random.default_rng(0)
SHAPES = {"W": (37, 3), "V": (41, 37), "c": (37,), "T": (5, 4, 3), "G": (9, 7), "w": (3,)}
ARRAYS = {name: generator.normal(size=shape) / 2 for name, shape in SHAPES.items()}
W, V, c, T, G, w = ARRAYS.values()
POINTS, VELOCITIES = generator.uniform(-1, 1, (2, 11, 3))


def square(z):
    return np.eye(5) + (T @ z) @ (T @ z).T


def cubic(grid, *place):
    return cubic(CubicSpline(range(len(grid)), grid)(place[0]), *place[1:]) if place else grid


FORMULAS = {
    "V @ tanh(W @ z + c) - 1": lambda z: V @ np.tanh(W @ z + c) - 1,
    "concatenate(softmax(W @ z)[::-3], logsumexp(T @ z, axis=0), softmax(T @ z, axis=1)[2])": (
        lambda z: np.r_[
            special.softmax(W @ z)[::-3],
            special.logsumexp(T @ z, axis=0),
            special.softmax(T @ z, axis=1)[2],
        ]
    ),
    "transpose(T * sin(z))[::-1, None, 2, 1:] + w[1]": lambda z: (
        (T * np.sin(z)).T[::-1, None, 2, 1:] + w[1]
    ),
    "c @ (exp(-sum((W - z)^2, axis=1))[:, None] * W) + prod(W[:7] + z, axis=0)": (
        lambda z: c @ (np.exp(-((W - z) ** 2).sum(1))[:, None] * W) + (W[:7] + z).prod(0)
    ),
    "concatenate(solve(S, c[:5]), det(S), trace(inv(S)), diag(diag(c[:5]) @ S))": (
        lambda z: np.r_[
            np.linalg.solve(square(z), c[:5]),
            np.linalg.det(square(z)),
            np.linalg.inv(square(z)).trace(),
            c[:5] * square(z).diagonal(),
        ]
    ),
    "outer(z, softplus(W[:4] @ z)) + max(reshape(W[:24] @ z, 2, 3, -1), axis=0)": (
        lambda z: np.outer(z, np.logaddexp(0, W[:4] @ z)) + (W[:24] @ z).reshape(2, 3, 4).max(0)
    ),
    "z * (tanh(W @ z) @ sin(W @ z)) + W[:3] @ z": (
        lambda z: z * (np.tanh(W @ z) @ np.sin(W @ z)) + W[:3] @ z
    ),
    "relu(W @ z) * norm(W * z, axis=1) + Piecewise((sqrt(W @ z), W @ z > 0), (c, True))": (
        lambda z: (
            (W @ z).clip(0) * np.linalg.norm(W * z, axis=1)
            + np.where(W @ z > 0, np.abs(W @ z) ** 0.5, c)
        )
    ),
    "concatenate(interpolate(G, 4 + 3*z, 3 - 2*z1), interpolate(c, 9*z0 + 9), z2)": (
        lambda z: np.r_[
            RectBivariateSpline(range(9), range(7), G).ev(4 + 3 * z, 3 - 2 * z[1]),
            cubic(c, 9 * z[0] + 9),
            z[2],
        ]
    ),
    "[z0, z1, interpolate(reshape(V[:4, :30], 4, 5, 6), 1 + z0, 2 + z1, 3 + 2*z2)]": (
        lambda z: np.r_[z[:2], cubic(V[:4, :30].reshape(4, 5, 6), *([1, 2, 3] + z * [1, 1, 2]))]
    ),
}


def manifold_of(backend="auto", **keys):
    definitions = {"S": "eye(5) + (T @ z) @ transpose(T @ z)"}
    return Manifold({"z": 3}, parameters=ARRAYS, definitions=definitions, backend=backend, **keys)


def slopes(function, point, step=1e-6):
    axes = step * np.eye(len(point))
    return np.stack([function(point + h) - function(point - h) for h in axes], -1) / (2 * step)


@pytest.mark.parametrize("formula", FORMULAS, ids=lambda text: text[:24])
def test_a_formula_has_numpys_value_and_the_derivatives_of_that(formula):
    def expected(z):
        return np.ravel(FORMULAS[formula](z))

    jacobians = np.array([slopes(expected, z) for z in POINTS])
    metrics = np.einsum("nki,nkj->nij", jacobians, jacobians)
    states = np.hstack([POINTS, VELOCITIES])
    for backend in ("numpy", "numba"):
        manifold = manifold_of(backend, embedding=formula)
        np.testing.assert_allclose(manifold.embed(POINTS), list(map(expected, POINTS)), atol=1e-12)
        energy = internals(manifold).space.program.kernel("energy")
        record = energy(states)
        squares = np.einsum("nij,ni,nj->n", metrics, VELOCITIES, VELOCITIES)
        np.testing.assert_allclose(record[:, 0], squares, rtol=1e-6)
        found = slopes(lambda state, energy=energy: energy(state[None])[0], states[0])[:, :6]
        hessian = record[0, [[layout.second(3, i, j) for j in range(6)] for i in range(6)]]
        np.testing.assert_allclose(record[0, 1:7], found[0], rtol=1e-5, atol=1e-7)
        np.testing.assert_allclose(hessian, found[1:7], rtol=1e-5, atol=1e-6)
    lambdified = internals(manifold).space.program.lambdified
    np.testing.assert_allclose(lambdified.jacobian(POINTS), jacobians, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(lambdified.metric(POINTS), metrics, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(
        lambdified.acceleration(POINTS, VELOCITIES),
        internals(manifold_of("numpy", embedding=formula)).space.acceleration(POINTS, VELOCITIES),
        rtol=1e-6,
        atol=1e-12,
    )


@pytest.mark.parametrize("formula", list(FORMULAS)[::2], ids=lambda text: text[:24])
def test_the_gradient_in_every_parameter_is_that_of_the_values(formula):
    program = internals(manifold_of("numpy", embedding=formula)).space.program
    weights, starts = np.arange(11.0)[:, None], np.array([0, 4, 4, 11])
    gradients = program.pullback("density", [POINTS, VELOCITIES], weights, starts)
    move = {name: np.random.default_rng(1).normal(size=shape) for name, shape in SHAPES.items()}

    def sums(t):
        values = {name: ARRAYS[name] + t[0] * move[name] for name in ARRAYS}
        moved = type(program)(program.definition.with_values(values), "numpy")
        terms = weights * moved.kernel("density")(POINTS, VELOCITIES)
        return np.array([terms[:4].sum(), 0, terms[4:].sum()])

    found = sum((gradients[name] * move[name]).reshape(3, -1).sum(axis=1) for name in ARRAYS)
    np.testing.assert_allclose(found, slopes(sums, np.zeros(1))[:, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("keys", "metric"),
    [
        ({"metric": "S[:3, :3]"}, lambda z: square(z)[:3, :3]),
        ({"metric": "1 / (1 + c^2 @ (W - z)^2)"}, lambda z: np.diag(1 / (1 + c**2 @ (W - z) ** 2))),
        ({"metric": "sum(sigmoid(W @ z))"}, lambda z: special.expit(W @ z).sum() * np.eye(3)),
        ({"metric": "outer(w, w) + eye(3)"}, lambda z: np.outer(w, w) + np.eye(3)),
        ({"embedding": "W @ z", "ambient_metric": "c^2"}, lambda z: W.T * c**2 @ W),
        (
            {"embedding": ["z", "W @ z / 9"], "ambient_metric": "minkowski"},
            lambda z: np.eye(3) + (W.T @ W - 2 * np.outer(W[-1], W[-1])) / 81,
        ),
        (
            {"line_element": "sum(d(W @ z)^2) + z0^2*d(z1)^2"},
            lambda z: W.T @ W + np.diag([0, z[0] ** 2, 0]),
        ),
    ],
)
def test_a_metric_may_be_one_array(keys, metric):
    manifold, expected = manifold_of("numpy", **keys), list(map(metric, POINTS))
    np.testing.assert_allclose(manifold.metric(POINTS), expected, atol=1e-12)
    lambdified = internals(manifold).space.program.lambdified
    np.testing.assert_allclose(lambdified.metric(POINTS), expected, atol=1e-12)


@pytest.mark.slow
def test_symbolic_formulas_hold_matrix_symbols_and_have_the_same_values():
    arrays = {"W": W[:9], "V": V[:4, :9], "c": c[:9]}
    manifold = Manifold({"z": 3}, "V @ tanh(W @ z + c)", parameters=arrays, backend="numpy")
    symbolic = manifold.symbolic
    assert symbolic.embedding.atoms(sp.MatrixSymbol) == set(symbolic.parameters)
    values = [*POINTS[0], arrays["W"], arrays["V"], arrays["c"][:, None]]
    for name in ("embedding", "jacobian", "metric"):
        function = sp.lambdify(
            [*symbolic.coordinates, *symbolic.parameters], getattr(symbolic, name)
        )
        expected = getattr(manifold, name.removesuffix("ding"))(POINTS[0])
        np.testing.assert_allclose(function(*values).squeeze(), expected)


def test_the_numpy_module_carries_the_arrays():
    manifold, module = manifold_of("numpy", embedding=list(FORMULAS)[4]), {}
    source = internals(manifold).space.program.numpy_module()
    assert "symmfd" not in source
    exec(source, module)
    np.testing.assert_allclose(module["metric"](POINTS), manifold.metric(POINTS))


def test_a_long_vector_is_looped_over():
    points = np.random.default_rng(2).normal(size=(5, 3000))
    manifold = Manifold(
        {"x": 3000}, ["x", "x2999 + x @ x"], distance="norm(a - b) + exp(a @ a / 3000) * sin(b[7])"
    )
    heights = points[:, -1] + (points**2).sum(axis=1)
    np.testing.assert_allclose(manifold.embed(points), np.column_stack([points, heights]))
    kernel = internals(manifold).space.program.kernel
    found = kernel("distance_row").sweep(points[:3], kernel("distance_column")(points))
    expected = np.linalg.norm(points[:3, None] - points, axis=2)
    expected += np.exp((points[:3, None] ** 2).mean(axis=2)) * np.sin(points[:, 7])
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("V @ z", r"embedding: shapes \(41, 37\) and \(3,\) cannot be multiplied"),
        ("W @ z + z", r"shapes \(37,\) and \(3,\) cannot be combined"),
        ("W[0, 3] * z", "subscript 3 is outside 0 to 2"),
        ("W[0, 1, 2] * z", "at most 2 subscript"),
        ("W[z0]", "whole number"),
        ("sum(W * z, axis=2)", "no axis 2"),
        ("inv(W) @ z", r"square matrix, not an array of shape \(37, 3\)"),
        ("W.T @ c + z", r"write transpose\(A\)"),
        ("z + interpolate(G, z0)", r"as many axes.*\(9, 7\)"),
        ("outer(V, outer(V, V)) @ z", "past the limits"),
        ("d(z)", "belongs in `line_element`"),
    ],
)
def test_a_faulty_formula_is_refused_with_its_shapes(formula, message):
    with pytest.raises(DefinitionError, match=message):
        manifold_of(embedding=formula)


@pytest.mark.parametrize("size", [3, 4])
def test_the_symbolic_slope_of_a_determinant_has_the_kernels_value(size):
    weights = np.random.default_rng(0).normal(size=(40, 2))
    matrix = f"eye({size}) + outer(W[:{size}] @ z, W[-{size}:] @ z)"
    space = Manifold({"z": 2}, ["z", f"det({matrix})"], parameters={"W": weights})
    symbolic, point = space.symbolic, [0.3, -0.2]
    values = dict(zip(symbolic.coordinates, point, strict=True))
    slope = symbolic.jacobian[2, 0].subs(values)
    slope = slope.replace(sp.FunctionMatrix, lambda *given: sp.ImmutableMatrix(*given))
    slope = slope.xreplace({symbolic.parameters[0]: sp.ImmutableMatrix(weights)}).doit()
    assert float(slope) == pytest.approx(space.jacobian(point)[2, 0])

"""`kernel_sum` visits the near rows only, and must agree with the sum over all of them."""

import numpy as np
import pytest
import sympy as sp

import symmfd
from symmfd._compile.kernel import NativeKernel
from symmfd._compile.program import Program

NEAR = "kernel_sum(x, centres, radii, heights)"
ALL = "sum(heights * max(0, 1 - sum((centres - x)^2, axis=1) / radii^2)^8)"


def rows(count, dim):
    """Radii over four orders of magnitude, heights of both signs, and a duplicate."""
    rng = np.random.default_rng(count)
    centres, radii = rng.normal(size=(count, dim)), rng.uniform(0.5, 1, count) * dim**0.7
    centres[-1], radii[::7], radii[0] = centres[0], 0.01, 100
    return {"centres": centres, "radii": radii, "heights": rng.uniform(-0.5, 1, count)}


def manifold(total, parameters, key="metric"):
    dim = parameters["centres"].shape[1]
    formula = {"metric": f"1/(1 + {total}^2)", "embedding": f"concatenate(x, {total})"}[key]
    return symmfd.Manifold({"x": dim}, parameters=parameters, **{key: formula})


def program(total, parameters, key="metric", backend="numba"):
    return Program(manifold(total, parameters, key)._definition, backend)


def kernel(name, *arguments, **options):
    return program(*arguments, **options).kernel(name)


@pytest.mark.parametrize(("count", "dim"), [(1, 2), (64, 1), (700, 3), (65, 9)])
def test_values_and_two_derivatives_equal_those_of_the_sum_over_all_rows(count, dim):
    given = rows(count, dim)
    states = np.random.default_rng(1).normal(size=(21, 2 * dim))
    states[0, :dim], states[1, 0], states[2, 0] = given["centres"][0], np.nan, 1e6
    expected = kernel("energy", ALL, given, backend="numpy")(states)
    expected[1] = np.nan
    native = kernel("energy", NEAR, given)
    assert isinstance(native, NativeKernel)
    for found in native(states), kernel("energy", NEAR, given, backend="numpy")(states):
        np.testing.assert_allclose(found[:, 0], expected[:, 0], rtol=1e-12)
        np.testing.assert_allclose(np.delete(found - expected, 1, 0), 0, atol=1e-9)


def test_an_embedding_has_third_derivatives_and_gradients_in_the_rows():
    given, rng = rows(40, 2), np.random.default_rng(1)
    states, weights, starts = rng.normal(size=(9, 4)), rng.normal(size=(9, 1)), np.array([0, 4, 9])
    near, every = (program(s, given, "embedding", "numpy") for s in (NEAR, ALL))
    np.testing.assert_allclose(
        near.kernel("energy")(states), every.kernel("energy")(states), atol=1e-10
    )
    found, expected = (
        p.pullback("density", [states[:, :4]], weights, starts) for p in (near, every)
    )
    for name in given:
        assert abs(expected[name]).max() > 0.01
        np.testing.assert_allclose(found[name], expected[name], atol=1e-10)


@pytest.mark.parametrize("key", ["metric", "embedding"])
def test_the_enclosure_lies_below_every_sample_of_its_box(key):
    given, rng = rows(700, 3), np.random.default_rng(2)
    x, v, sides = *rng.normal(size=(2, 30, 3)), 10 ** rng.uniform(-7, 0, (30, 1)) * [1, 2, 1]
    boxes = np.hstack([x, sides, 2 * sides, 0 * x, v, 0 * v, np.tile([4.0, 1, 0], (30, 1))])
    found = kernel("enclosure", NEAR, given, key)(boxes)
    reference = kernel("enclosure", NEAR, given, key, "numpy")(boxes)
    np.testing.assert_allclose(found, reference, rtol=1e-7, atol=1e-10)
    density = kernel("density", ALL, given, key, "numpy")
    least = np.min([density(x + sides * rng.uniform(-1, 1, x.shape), v) for _ in range(20)], 0)[
        :, 0
    ]
    assert (found[:, 0] <= least * (1 + 1e-12)).all()
    is_small = sides[:, 0] < 1e-6
    assert is_small.any() and (found[is_small, 0] > 0.99 * least[is_small]).all()


@pytest.mark.slow
def test_a_narrow_kernel_between_the_nodes_of_a_path_is_counted():
    given = {"centres": [0.31, 0.7], "radii": [1e-4, 0.2], "heights": [1000, 2]}
    line = symmfd.Manifold(["x"], metric=f"(1 + {NEAR})^2", parameters=given)
    area = float(sp.integrate((1 - sp.Symbol("u") ** 2) ** 8, (sp.Symbol("u"), -1, 1)))
    assert line.distance([0], [1]) == pytest.approx(1 + area * 0.5, rel=1e-8)


def test_the_symbolic_and_the_lambdified_forms_have_the_same_symbols_of_christoffel():
    given, point = rows(3, 2), [0.3, 0.2]
    space = manifold(NEAR, given)
    forms = space.symbolic
    values = [np.reshape(given[symbol.name], symbol.shape) for symbol in forms.parameters]
    gamma = sp.lambdify([*forms.coordinates, *forms.parameters], forms.christoffel.tolist())
    expected = manifold(ALL, given).lambdified.christoffel(point)
    np.testing.assert_allclose(gamma(*point, *values), expected, rtol=1e-10)
    np.testing.assert_allclose(space.lambdified.christoffel(point), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("kernel_sum(x, centres, radii * x[0], heights)", "parameters alone"),
        ("kernel_sum(x[0], centres, radii, heights)", r"centres \(n, dim\)"),
        ("kernel_sum(x, centres, radii[1:], 1)", r"not shapes \(2,\), \(40, 2\), \(39,\)"),
    ],
)
def test_rows_that_move_or_do_not_fit_are_refused(call, complaint):
    with pytest.raises(symmfd.DefinitionError, match=complaint):
        manifold(call, rows(40, 2))

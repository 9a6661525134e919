"""The lambdified functions, as a check on the kernels and against `symbolic`."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import symmfd
from symmfd import Manifold

UNARY = ["sin({})", "tanh({})", "exp(-({})^2)", "atan({})", "softplus({})", "sqrt(1 + ({})^2)"]
UNARY += ["abs({})", "erf({})", "sinc({})", "1/(1 + exp(3*({})))", "loggamma(2 + ({})^2)"]
BINARY = ["({} + {})", "({} - {})", "({})*({})", "({})/(2 + cos({}))", "max({}, {})"]
BINARY += ["Piecewise((sqrt(x)*({}), x > 0), ({}, True))"]
FORMULAS = st.recursive(
    st.sampled_from(["x", "y", "z", "x*y", "p*z", "0.7"]),
    lambda inner: st.builds(str.format, st.sampled_from(UNARY + BINARY), inner, inner),
    max_leaves=8,
)


@settings(max_examples=10)
@given(FORMULAS, FORMULAS, st.booleans())
def test_kernels_agree_with_the_lambdified_functions(first, second, weighted):
    weight = f"2 + sin({second})" if weighted else None
    manifold = Manifold(
        ["x", "y", "z"], ["x", "y", "z", first, second], ambient_metric=weight, parameters={"p": 2}
    )
    x, v = np.random.default_rng(0).normal(size=(2, 9, 3))
    checker, space = manifold._program.lambdified, manifold._space
    assert space.embed(x) == pytest.approx(checker.embedding(x), abs=1e-12)
    assert space.metric(x) == pytest.approx(checker.metric(x), abs=1e-11)
    assert space.acceleration(x, v) == pytest.approx(checker.acceleration(x, v), abs=1e-9)


@pytest.mark.parametrize("name", ["torus", "gamma_family", "hyperboloid"])
def test_indices_are_ordered_as_in_symbolic(name):
    manifold = symmfd.load(name)
    symbolic, points = manifold.symbolic, manifold.sample(6, 0).reshape(2, 3, 2)
    values = dict(zip(symbolic.coordinates, points[1, 2], strict=True))
    values |= {p: manifold.parameters[p.name] for p in symbolic.parameters}
    for member in "jacobian", "metric", "christoffel":
        if (formula := getattr(symbolic, member)) is not None:
            expected = np.array(sp.Array(formula).subs(values).tolist(), dtype=float)
            found = getattr(manifold._program.lambdified, member)(points)
            assert found[1, 2] == pytest.approx(expected, abs=1e-12)


def test_the_numpy_module_stands_alone(python, tmp_path):
    manifold = Manifold(
        ["numpy", "y"], ["numpy", "y", "a*sinc(y) + erf(numpy)"], parameters={"a": 2}
    )
    (tmp_path / "surface.py").write_text(manifold._program.numpy_module(), encoding="utf-8")
    script = """
        import sys, surface
        print(*surface.metric([0.3, 0.4]).ravel(), len({"sympy", "symmfd"} & set(sys.modules)))
    """
    printed = list(map(float, python(script).communicate()[0].split()))
    assert printed == pytest.approx([*manifold.metric([0.3, 0.4]).ravel(), 0])

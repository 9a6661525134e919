import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import symmfd
from symmfd import Manifold

numbers = st.floats(-5, 5)


@given(st.tuples(numbers, numbers), st.tuples(numbers, numbers))
@pytest.mark.slow
def test_the_hyperboloids_integrand_is_that_of_the_papers_appendix(point, velocity):
    symbolic = symmfd.load("hyperboloid").symbolic
    derived = sp.lambdify([symbolic.coordinates, symbolic.velocities], symbolic.arc_length**2)
    k, v = np.array(point), np.array(velocity)
    assert derived(k, v) == pytest.approx(v @ v - (k @ v) ** 2 / (1 + k @ k), rel=1e-12)


def test_the_sphere_has_its_textbook_formulas():
    symbolic = symmfd.load("sphere").symbolic
    (lat, _), (radius,) = symbolic.coordinates, symbolic.parameters
    assert symbolic.metric == sp.diag(radius**2, radius**2 * sp.cos(lat) ** 2)
    assert sp.simplify(symbolic.jacobian.T * symbolic.jacobian - symbolic.metric).is_zero_matrix
    assert sp.simplify(symbolic.christoffel[1, 0, 1] + sp.tan(lat)) == 0
    turning = sp.sin(lat) * sp.cos(lat) * symbolic.velocities[1] ** 2
    assert sp.simplify(symbolic.euler_lagrange[0] - symbolic.accelerations[0] - turning) == 0
    assert sp.simplify(symbolic.scalar_curvature - 2 / radius**2) == 0


@pytest.mark.parametrize(
    ("name", "parameters", "curvature"),
    [
        ("hyperboloid", {"dim": 3}, -6),
        ("normal_family", {}, -1),
        ("swiss_roll", {}, 0),
        ("spd2", {}, -1),
    ],
)
@pytest.mark.slow_except("normal_family-parameters1--1", "swiss_roll-parameters2-0")
def test_symbolic_and_numeric_curvature_have_the_known_value(name, parameters, curvature):
    manifold = symmfd.load(name, **parameters)
    point = manifold.sample(1, 0)[0]
    at = dict(zip(manifold.symbolic.coordinates, map(sp.Float, point), strict=True))
    assert float(manifold.symbolic.scalar_curvature.xreplace(at)) == pytest.approx(
        curvature, abs=1e-9
    )
    assert manifold.curvature(point) == pytest.approx(curvature, abs=1e-9)


def test_an_ambient_metric_may_depend_on_position():
    # A horosphere's tilted cousin: the plane Z = y in hyperbolic space.
    plane = Manifold(
        ["x", "y"],
        ["x", "y", "y"],
        ambient_coordinates=["X", "Y", "Z"],
        ambient_metric=[["1/Z^2", 0, 0], [0, "1/Z^2", 0], [0, 0, "1/Z^2"]],
        domain={"y": [0, "inf"]},
    )
    assert plane.metric([0, 2]) == pytest.approx(np.diag([0.25, 0.5]))
    assert plane.distance([0, 1], [0, np.e], method="spectral") == pytest.approx(
        np.sqrt(2), rel=1e-8
    )


def test_a_notebook_gets_typeset_formulas_and_a_name_that_stays_text():
    latex = Manifold(["x"], ["x", "x^2"], name=r"a$\input{b}")._repr_latex_()
    assert r"\text{metric} &= \left[\begin{matrix}4 x^{2} + 1" in latex
    assert latex.count("$") == 4 and r"\input" not in latex

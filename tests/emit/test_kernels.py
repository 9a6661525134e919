import numpy as np
import pytest
import sympy as sp
from scipy.spatial.transform import Rotation

import symmfd
from symmfd import Manifold
from symmfd._manifold.report import generated_source

HEIGHTS = [
    "tan(x*y) + sec(x) + coth(y) + x^y + 2^x + x^1.5 + y^(-3/2) + cbrt(x + y)",
    "asin(x*y) + acos(x) + atan(y) + atan2(y, x) + asinh(x) + acosh(1 + y) + atanh(x*y)",
    "erf(x*y) + erfc(x) + gamma(x + y) + loggamma(y) + trigamma(x) + tanh(x) + cosh(x*y)",
    "besselj(1, x) + bessely(0, y) + besseli(2, x*y) + besselk(1, x) + LambertW(x + y)",
]


@pytest.mark.parametrize("backend", ["numba", "numpy"])
@pytest.mark.parametrize("height", HEIGHTS)
def test_the_energy_kernel_has_the_derivatives_that_sympy_finds(height, backend):
    manifold = Manifold(["x", "y"], ["x", "y", height], backend=backend)
    symbolic = manifold.symbolic
    variables, q = [*symbolic.coordinates, *symbolic.velocities], symbolic.arc_length**2
    slope = [q.diff(z) for z in variables]
    hessian = [slope[i].diff(variables[j]) for i in range(4) for j in range(i + 1)]
    expected = sp.lambdify(variables, [q, *slope, *hessian], "mpmath", cse=True)
    states = np.random.default_rng(0).uniform(0.2, 0.9, (3, 4))
    computed = manifold._program.kernel("energy")(states)
    assert computed == pytest.approx(np.array([expected(*row) for row in states], float), rel=1e-10)


def test_generated_source_is_readable():
    assert symmfd.load("helicoid")._program.source("density") == (
        "INPUTS, PARAMETERS, OUTPUTS = 4, 1, 1\n\n\n"
        "def kernel(inputs, parameters):\n"
        '    """density: (x, v) -> q."""\n'
        "    [x0, x1, v0, v1] = inputs\n"
        "    [p0] = parameters\n"
        "    t0 = v0 * v0\n"
        "    t1 = p0 * p0\n"
        "    t2 = x0 * x0\n"
        "    t3 = t1 + t2\n"
        "    t4 = v1 * v1\n"
        "    t5 = t3 * t4\n"
        "    t6 = t0 + t5\n"
        "    return [t6]\n"
    )


def test_no_text_of_the_users_reaches_generated_code():
    manifold = Manifold(
        ["exec"], metric="1 + secret*exec^2", parameters={"secret": 2}, name='"""\nsecret'
    )
    assert "secret" not in generated_source(manifold) and "exec" not in generated_source(manifold)


def test_a_low_rank_metric_costs_steps_in_proportion_to_the_dimension():
    def steps(dim):
        manifold = Manifold({"x": dim}, ["x", "sum(sin(x))"])
        return len(manifold._program.source("momentum").splitlines())

    assert steps(40) < 2.1 * steps(20)


def arm(motors):
    """Three joints that turn about z, y and x in turn. The first angle drops out of the metric."""
    return Manifold(
        ["a", "b", "c"],
        definitions={
            "A": "[[cos(a), -sin(a), 0], [sin(a), cos(a), 0], [0, 0, 1]]",
            "B": "[[cos(b + 1), 0, sin(b + 1)], [0, 1, 0], [-sin(b + 1), 0, cos(b + 1)]]",
            "C": "[[1, 0, 0], [0, cos(2*c - b), -sin(2*c - b)], [0, sin(2*c - b), cos(2*c - b)]]",
        },
        line_element="sum(d(A @ B @ [0.3, 0, 0.4])^2) + 2*sum(d(A @ B @ C @ [0.5, 0.2, 0.1])^2)"
        f" + {motors}*(d(a)^2 + d(b)^2 + d(c)^2)",
    )


@pytest.mark.parametrize(("motors", "is_a_series"), [(1, True), (0, False)])
def test_a_linkage_becomes_a_fourier_series_unless_an_entry_may_vanish(motors, is_a_series):
    def tips(x):
        first, second, third = map(Rotation.from_euler, "zyx", [x[0], x[1] + 1, 2 * x[2] - x[1]])
        wrist = (first * second * third).apply([0.5, 0.2, 0.1])
        return np.r_[(first * second).apply([0.3, 0, 0.4]), 2**0.5 * wrist, motors**0.5 * x]

    manifold = arm(motors)
    assert ("cos(x0)" not in manifold._program.source("energy")) == is_a_series
    for x in np.random.default_rng(0).uniform(-9, 9, (5, 3)):
        rates = np.array([tips(x + step) - tips(x - step) for step in 1e-5 * np.eye(3)]) / 2e-5
        np.testing.assert_allclose(manifold.metric(x), rates @ rates.T, atol=1e-8)

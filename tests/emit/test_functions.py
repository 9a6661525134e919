"""Every function of the language over its whole real domain, against mpmath."""

import mpmath as mp
import numpy as np
import pytest

from symmfd import Manifold

WIDE = np.concatenate([10.0 ** np.linspace(-8, 2.5, 9), [0.37, 0.93, 1.6, 4.4, 7.3]])
REAL, UNIT = np.concatenate([WIDE, -WIDE]), np.linspace(-0.999, 0.999, 8)
MODEST = REAL[(np.abs(REAL) > 1e-3) & (np.abs(REAL) < 100)] + 0.01
ANGLES = np.concatenate([REAL, [9e6, 1.1e7, -3e11, 1e18, 1e150]])
STEEP = np.array([-30, -0.8, -0.003, 0.0, 0.002, 0.2995, 0.301, 0.9, 1.004, 50])


def logistic(u):
    return 1 / (1 + mp.exp(-u))


def sinc(t):
    return mp.sin(t) / t if t else mp.mpf(1)


def named(names, points):
    return {f"{name}(x)": (getattr(mp, name), points) for name in names.split()}


CASES = {
    **named("sin cos tan", ANGLES),
    **named("cot sec csc exp sinh cosh tanh coth sech csch atan asinh erf erfc", REAL),
    **named("asin acos atanh", UNIT),
    **named("sqrt log log10", WIDE),
    **named("gamma digamma", MODEST),
    "acosh(x)": (mp.acosh, 1.001 + WIDE),
    "cbrt(x)": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), REAL),
    "loggamma(x)": (lambda x: mp.log(abs(mp.gamma(x))), MODEST),
    "polygamma(2, x)": (lambda x: mp.psi(2, x), MODEST[np.abs(MODEST) < 2]),
    "beta(x, 2.25)": (lambda x: mp.beta(x, 2.25), MODEST),
    "beta(-0.5, x)": (lambda x: mp.beta(-0.5, x), MODEST),
    "atan2(x, -2)": (lambda x: mp.atan2(x, -2), REAL),
    "x^x": (lambda x: x**x, WIDE[WIDE < 100]),
    "sinc(x)": (sinc, np.append(REAL, 0)),
    "sin(2*x)/x": (lambda x: 2 * sinc(2 * x), np.append(REAL, 0)),
    "(1 - cos(x))/x^2": (lambda x: sinc(x / 2) ** 2 / 2, np.append(REAL, 0)),
    "sinh(x)/x": (lambda x: mp.sinh(x) / x if x else 1, np.append(MODEST, 0)),
    "sigmoid(x)": (logistic, 5 * REAL),
    "softplus(x)": (lambda x: mp.log1p(mp.exp(x)), 5 * REAL),
    "1/(1 + exp(-x/0.001))": (lambda x: logistic(1000 * x), STEEP),
    "1/(2 + 3*exp((1 - x)/0.001))^2": (lambda x: (2 + 3 * mp.exp(1000 - 1000 * x)) ** -2, STEEP),
    "(exp(900*x) - 1)/(exp(900*x) + 1)": (lambda x: mp.tanh(450 * x), STEEP),
    "log(1 + exp(1000*x - 300))": (lambda x: mp.log1p(mp.exp(1000 * x - 300)), STEEP),
    "1/cosh(1000*x)^2": (lambda x: mp.sech(1000 * x) ** 2, STEEP),
    "log(cosh(1000*x))": (lambda x: mp.log(mp.cosh(1000 * x)), STEEP),
    "Piecewise((x^2.5, x > 0), (log(-x), True))": (
        lambda x: x**2.5 if x > 0 else mp.log(-x),
        MODEST,
    ),
}
THROUGH_SCIPY = {
    "besselj(1/2, 5 - x)": (lambda x: mp.besselj(0.5, 5 - x), np.array([-40, 0, 4.9])),
    "besseli(3/2, 5 - x)": (lambda x: mp.besseli(1.5, 5 - x), np.array([-40, 0, 4.9])),
    "besselj(3, x)": (lambda x: mp.besselj(3, x), MODEST[::3]),
    "bessely(1, x)": (lambda x: mp.bessely(1, x), np.array([0.01, 3, 40])),
    "besselk(1/2, x)": (lambda x: mp.besselk(0.5, x), np.array([0.01, 3, 40])),
    "LambertW(x)": (lambda x: mp.lambertw(x).real, np.append(WIDE[::3], -0.36)),
}


@pytest.mark.parametrize("formula", [*CASES, *THROUGH_SCIPY])
def test_a_function_and_its_derivatives_agree_with_mpmath(formula):
    function, x = (CASES | THROUGH_SCIPY)[formula]
    with mp.workdps(200 if x is ANGLES else 90):
        h = mp.mpf(10) ** -25
        values = [[function(mp.mpf(t) + k * h) for k in (-1, 0, 1)] for t in x]
        expected = np.array(
            [[f, (g - e) / (2 * h), (g - 2 * f + e) / h**2] for e, f, g in values], dtype=float
        ).T
    # With the metric f, the energy's record at v = 1 holds f, f' (reverse mode) and f''.
    states = np.column_stack([x, np.ones(len(x))])
    found = []
    for backend in "numba", "numpy":
        program = Manifold(["x"], metric=formula, backend=backend)._program
        found.append(program.kernel("energy")(states)[:, [0, 1, 3]].T)
    checker, points = program.lambdified, x[:, None]
    slope = checker._evaluate("momentum_rate", points, [1], [1])
    found.append(np.array([checker.metric(points)[:, 0, 0], slope[:, 0], expected[2]]))
    for computed in found:
        # A derivative may be the difference of terms as large as the one before it.
        allowed = 1e-10 * np.abs(expected) + 1e-30
        allowed[1:] += 1e-12 * np.abs(expected[:-1])
        assert (np.abs(computed - expected) <= allowed + 1e-12 * (x is STEEP)).all()


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_a_comparison_holds_at_equality_only_if_it_says_so(backend):
    tests = ["x >= 1", "x > 1", "x <= 1", "x < 1", "0 < x <= 1", "x > 2 or x >= 1"]
    manifold = Manifold(["x"], [f"Piecewise((5, {t}), (0, True))" for t in tests], backend=backend)
    assert manifold.embed([1]).tolist() == [5, 0, 5, 0, 5, 5]
    assert manifold._program.lambdified.embedding([1]).tolist() == [5, 0, 5, 0, 5, 5]


def test_constants_are_real_where_the_function_is():
    manifold = Manifold(["x"], ["x", "beta(-0.5, 2)", "cbrt(-8)", "loggamma(-0.5)"])
    assert manifold.embed([0]) == pytest.approx([0, -4, -2, np.log(2 * np.sqrt(np.pi))])


def test_a_branch_that_is_not_taken_may_have_no_value():
    ramp = Manifold(["x", "y"], ["x", "y", "Piecewise((x^2.5, x > 0), (0, True))"])
    assert ramp.distance([-1, 0], [1, 1]) == pytest.approx(2.707127983, rel=1e-8)


def test_a_curve_may_follow_gamma_between_its_poles():
    length = mp.quad(lambda x: mp.hypot(1, mp.gamma(x) * mp.digamma(x)), [-0.9, -0.6, -0.4, -0.1])
    assert Manifold(["x"], ["x", "gamma(x)"]).distance([-0.9], [-0.1]) == pytest.approx(length)


def test_a_removable_singularity_has_its_limit():
    rotations = Manifold({"w": 3}, ["w*sin(t)/t", "cos(t)"], definitions={"t": "norm(w)"})
    assert rotations.embed([0, 0, 0]).tolist() == [0, 0, 0, 1]
    assert rotations.metric([0, 0, 0]) == pytest.approx(np.eye(3))
    assert rotations.distance([0, 0, 0], [0.3, 0.4, 0]) == pytest.approx(0.5, rel=1e-9)
    assert rotations.curvature([0, 0, 0]) == pytest.approx(6, rel=1e-5)

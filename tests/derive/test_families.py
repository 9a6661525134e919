"""Fisher metrics from densities, against closed forms and against SciPy's quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import symmfd
from symmfd import DefinitionError, Manifold, SymmfdWarning

LINE, HALF_LINE, POSITIVE = {"x": ["-inf", "inf"]}, {"x": [0, "inf"]}, [0, "inf"]
COUNTS = {"k": {"integers": [0, "inf"]}}
NORMAL = "exp(-(x - m)^2/(2*s^2))/sqrt(2*pi*s^2)"
STUDENT = "gamma((n + 1)/2)/(gamma(n/2)*sqrt(n*pi)*s)*(1 + ((x - m)/s)^2/n)^(-(n + 1)/2)"


def family(names, density, support, positive="", **keys):
    domain = dict.fromkeys(positive, POSITIVE) | keys.pop("domain", {})
    return Manifold(list(names), density=density, support=support, domain=domain, **keys)


BUILT_IN = {
    "normal_family": lambda: family("ms", NORMAL, LINE, "s"),
    "gamma_family": lambda: family("kr", "r^k*x^(k - 1)*exp(-r*x)/gamma(k)", HALF_LINE, "kr"),
    "beta_family": lambda: family(
        "pq", "x^(p - 1)*(1 - x)^(q - 1)/beta(p, q)", {"x": [0, 1]}, "pq"
    ),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_exponential_family_has_the_built_ins_metric(name):
    derived, built_in = BUILT_IN[name](), symmfd.load(name)
    assert derived._program.outline.integrand is None
    points = np.array([[0.03, 200], [1, 2], [70, 0.4]])
    assert derived.metric(points) == pytest.approx(built_in.metric(points), rel=1e-12)


def half_plane(across, up):
    def distance(a, b):
        square = across / up * (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2
        return np.sqrt(up) * np.arccosh(1 + square / (2 * a[1] * b[1]))

    return distance


CLOSED = {
    "Cauchy": (lambda: family("ms", "s/(pi*(s^2 + (x - m)^2))", LINE, "s"), half_plane(0.5, 0.5)),
    "Student": (
        lambda: family("ms", STUDENT, LINE, "s", parameters={"n": 3}),
        half_plane(4 / 6, 1),
    ),
    "Laplace": (lambda: family("ms", "exp(-abs(x - m)/s)/(2*s)", LINE, "s"), half_plane(1, 1)),
    "logistic": (
        lambda: family(
            "ms", "exp(-z)/(s*(1 + exp(-z))^2)", LINE, "s", definitions={"z": "(x - m)/s"}
        ),
        half_plane(1 / 3, (np.pi**2 + 3) / 9),
    ),
    "Poisson": (
        lambda: family("r", "r^k*exp(-r)/factorial(k)", COUNTS, "r"),
        lambda a, b: 2 * abs(np.sqrt(a[0]) - np.sqrt(b[0])),
    ),
    "binomial": (
        lambda: family(
            "p",
            "binomial(n, k)*(p/1000)^k*(1 - p/1000)^(n - k)",
            {"k": {"integers": [0, "n"]}},
            domain={"p": [0, 1000]},
            parameters={"n": 20},
        ),
        lambda a, b: 2 * np.sqrt(20) * np.ptp(np.arcsin(np.sqrt([a[0] / 1e3, b[0] / 1e3]))),
    ),
}


@pytest.mark.parametrize("name", CLOSED)
@pytest.mark.slow_cases("Student")
def test_a_family_has_its_known_distance_far_from_the_sample_box(name):
    make, distance = CLOSED[name]
    manifold = make()
    a, b = np.array([[0.5, 0.01], [300, 20]])[:, : manifold.dim]
    assert manifold.distance(a, b) == pytest.approx(distance(a, b), rel=1e-8)


def by_scipy(logarithm, point, total):
    """The mean square of the scores, which are taken by differences."""
    steps = 1e-5 * np.eye(len(point))

    def term(x):
        scores = np.array([logarithm(x, *point + h) - logarithm(x, *point - h) for h in steps])
        return np.exp(logarithm(x, *point)) * np.outer(scores, scores) / 4e-10

    return total(term)


def over(lower, upper):
    return lambda term: integrate.quad_vec(term, lower, upper, epsrel=1e-9)[0]


INTEGRATED = {
    "Weibull": (
        lambda: family("cs", "c/s*(x/s)^(c - 1)*exp(-(x/s)^c)", HALF_LINE, "cs"),
        lambda x, c, s: np.log(c / s) + (c - 1) * np.log(x / s) - (x / s) ** c,
        over(0, 400),
    ),
    "Student by its degrees": (
        lambda: family("ns", STUDENT, LINE, "ns", parameters={"m": 0}, sample={"n": [1, 9]}),
        lambda x, n, s: (
            np.log(special.poch(n / 2, 0.5) / np.sqrt(n * np.pi) / s)
            - (n + 1) / 2 * np.log1p((x / s) ** 2 / n)
        ),
        over(-np.inf, np.inf),
    ),
    "negative binomial": (
        lambda: family(
            "rm", "gamma(k + r)/(gamma(r)*gamma(k + 1))*r^r*m^k/(r + m)^(r + k)", COUNTS, "rm"
        ),
        lambda k, r, m: stats.nbinom.logpmf(k, r, r / (r + m)),
        lambda term: sum(map(term, range(80))),
    ),
}


@pytest.mark.parametrize("name", INTEGRATED)
@pytest.mark.slow_cases("negative binomial")
def test_a_family_with_a_shape_agrees_with_scipy(name):
    make, logarithm, total = INTEGRATED[name]
    point = np.array([1.7, 2.3])
    assert make().metric(point) == pytest.approx(by_scipy(logarithm, point, total), 1e-6, 1e-9)


@pytest.mark.slow
def test_the_error_of_the_rule_is_counted_where_it_no_longer_fits():
    mixture = family("m", "(exp(-(x - m)^2/2) + exp(-x^2/2))/sqrt(8*pi)", LINE)
    assert mixture.geodesic([0.5], [1.5]).ok
    # Far apart, the half that moves is a normal distribution of its own.
    for start in 14, 25, 60:
        found = mixture.geodesic([start], [start + 1])
        assert abs(found.length - np.sqrt(0.5)) <= found.error + 1e-8
    with pytest.warns(SymmfdWarning, match="did not reach"):
        mixture.distance([25], [26])


@pytest.mark.parametrize(
    ("density", "support", "message"),
    [
        ("exp(-r*x)", HALF_LINE, r"density: at r = .* integrates to .*, not to one"),
        ("1.00001*r*exp(-r*x)", HALF_LINE, "integrates to 1.00001"),
        ("r*exp(-r*x)", LINE, "not to one"),
        ("-r*exp(-r*x)", HALF_LINE, "negative"),
        ("r^k*exp(-r)/factorial(k)", {"k": {"integers": [1, "inf"]}}, "sums to"),
        ("1/r", {"x": [0, "r"]}, "moves with the coordinate r"),
        ("r*exp(-r*r)", {"r": [0, "inf"]}, "a name of its own"),
    ],
)
def test_a_false_density_is_refused(density, support, message):
    with pytest.raises(DefinitionError, match=message):
        family("r", density, support, "r")

"""Each pass fires where its claim is true, holds back where it is false, and keeps distances."""

import numpy as np
import pytest

import symmfd
from symmfd import Manifold
from symmfd._manifold.report import describe

XY, POSITIVE = ["x", "y"], {"y": [0, "inf"]}
GLOBE = {"domain": {"x": [0, "pi"]}, "periodic": {"y": "2*pi"}}

DISC = {"domain": {"x": [0, 2]}, "periodic": {"y": "2*pi"}}


def graph(height, **keys):
    return Manifold(XY, ["x", "y", height], **keys)


PROVED = {
    "constant: the space is flat": lambda: graph("2*x - y"),
    "constant: the space is flat,": lambda: Manifold(
        XY, ["3*cos(x)", "3*sin(x)", "y"], periodic={"x": "2*pi"}
    ),
    "a hyperboloid": lambda: graph("sqrt(4 + x^2 + y^2)", ambient_metric="minkowski"),
    "half space": lambda: Manifold(XY, metric=["3/y^2", "5/y^2"], domain=POSITIVE),
    "Poincare ball": lambda: Manifold(
        XY, metric="1/(4 - x^2 - y^2)^2", constraints="x^2 + y^2 < 4"
    ),
    "round sphere": lambda: Manifold(XY, metric=[9, "9*sin(x)^2"], **GLOBE),
    "Klein ball": lambda: Manifold(
        XY,
        metric=[["(4 - y^2)/w^2", "x*y/w^2"], ["x*y/w^2", "(4 - x^2)/w^2"]],
        definitions={"w": "4 - x^2 - y^2"},
        constraints="w > 0",
    ),
    "stereographically": lambda: Manifold({"x": 3}, metric="5/(3 + 2*dot(x, x))^2"),
    "a plane or a cone": lambda: Manifold(XY, ["x*cos(y)", "x*sin(y)", "2*x"], **DISC),
    "a cone in polar": lambda: Manifold(XY[::-1], metric=["7*x^2", 3], **DISC),
    "hyperbolic plane or cone": lambda: Manifold(
        XY, metric=["e", "sinh(s*x)^2"], parameters={"e": 3, "s": -2}, **DISC
    ),
    "from a geodesic": lambda: Manifold(XY, metric=["5*cosh(y/2)^2", 3], periodic={"x": 1.5}),
    "from a horocycle": lambda: Manifold(XY, metric=[3, "2*exp(s*x)"], parameters={"s": -3}),
    "product, (x) x (y)": lambda: graph("x^3"),
    "product, (u, v) x (x, y)": lambda: symmfd.load("torus") * symmfd.load("half_plane"),
    "its own plane": lambda: Manifold({"x": 4}, ["x", "2*exp(-dot(x, x))"]),
    "momentum is conserved": lambda: symmfd.load("catenoid"),
    "never positive": lambda: graph("x*y"),
    "conformal": lambda: Manifold(XY, metric="2 + sin(x*y)"),
    "diagonal plus rank 1": lambda: symmfd.load("sinusoid"),
}
FALSE = {
    "cone": (lambda: graph("sqrt(x^2 + y^2)"), "never positive"),
    "distant bump": (lambda: graph("x*y + exp(-100*(x - 50)^2 - 100*y^2)"), "never positive"),
    "tiny bump": (lambda: graph("1e-30*exp(-x^2 - y^2)"), "flat"),
    "fold": (lambda: graph("abs(x) + y"), "flat"),
    "capped half plane": (
        lambda: Manifold(XY, metric="1/y^2", domain={"y": [0, 2]}),
        "closed form",
    ),
    "cut sphere": (
        lambda: Manifold(XY, metric=[1, "sin(x)^2"], domain=GLOBE["domain"]),
        "closed form",
    ),
    "ring": (
        lambda: Manifold(XY, metric=[1, "x^2"], domain={"x": [1, 2]}, periodic={"y": "2*pi"}),
        "closed form",
    ),
    "slit disc": (
        lambda: Manifold(XY, metric=[1, "x^2"], domain={"x": [0, 2], "y": [0, 6]}),
        "closed form",
    ),
    "cut horn": (lambda: Manifold(XY, metric=[1, "exp(x)"], domain={"x": [0, 2]}), "closed form"),
    "near miss": (lambda: Manifold(XY, metric=[1, "cosh(x)^2 + x^6"]), "closed form"),
    "plane with a hole": (lambda: graph("0", constraints="x^2 + y^2 > 1"), "closed form"),
    "oblique torus": (
        lambda: Manifold(XY, metric=[[2, 1], [1, 2]], periodic={"x": 1, "y": 1}),
        "closed",
    ),
    "oval bowl": (lambda: Manifold({"x": 3}, ["x", "dot(x, x) + x0^2"]), "own plane"),
    "bowl by sign": (lambda: graph("x^2 + c*y^2", parameters={"c": 1}), "never positive"),
}


@pytest.mark.parametrize("finding", PROVED)
def test_a_finding_is_reported_and_agrees_with_the_general_solver(finding):
    manifold = PROVED[finding]()
    assert finding in describe(manifold)
    a, b = manifold._space.scattered(40).reshape(2, 20, -1)
    quick, general = manifold.geodesic(a, b), manifold.geodesic(a, b, method="spectral")
    assert quick.length == pytest.approx(general.length, rel=2e-8)
    assert quick.gradient == pytest.approx(general.gradient, rel=1e-4, abs=1e-4)
    assert manifold.distance(quick.path(0.5), general.path(0.5)).max() < 1e-3


@pytest.mark.parametrize("case", FALSE)
def test_a_pass_holds_back_where_its_claim_is_false(case):
    make, claim = FALSE[case]
    assert not any(claim in finding for finding in make()._program.structure.findings)


def test_a_path_that_the_solver_cannot_find_for_a_formula_is_flagged():
    found = symmfd.load("hyperboloid").geodesic([1e12, 1e12], [1e12, -1e12])
    assert found.length == pytest.approx(np.arccosh(2e24))
    with pytest.warns(symmfd.SymmfdWarning, match="1 path"):
        found.path(0.5)


def test_a_proof_follows_the_sign_of_a_parameter():
    assert graph("x^2 + c*y^2", parameters={"c": -2})._program.structure.has_unique_geodesics


@pytest.mark.parametrize("name", ["helicoid", "catenoid", "saddle", "torus"])
def test_dropping_or_narrowing_the_search_loses_no_path(name):
    manifold = symmfd.load(name)
    # An idle crease turns every pass off, and leaves the surface as it is.
    embedding = [*manifold._definition.keys["embedding"], f"max({manifold.coordinates[0]}, 1e9)"]
    plain = Manifold._of(
        manifold._definition.replace(embedding=embedding, ambient_coordinates=None, inverse=None),
        "auto",
    )
    assert not plain._program.structure.findings
    a, b = manifold.sample(200, 0).reshape(2, 100, 2)
    assert manifold.distance(a, b) == pytest.approx(plain.distance(a, b), rel=2e-8)


def test_a_product_adds_distances_in_squares_and_renames_what_clashes():
    first, second = symmfd.load("torus"), symmfd.load("torus", R=5)
    product = first * second
    assert product.coordinates == ("u", "v", "u_2", "v_2")
    a, b = product.sample(20, 0).reshape(2, 10, 4)
    expected = np.hypot(first.distance(a[:, :2], b[:, :2]), second.distance(a[:, 2:], b[:, 2:]))
    assert product.distance(a, b) == pytest.approx(expected, rel=2e-8)


def test_a_product_keeps_closed_forms():
    product = symmfd.load("circle") * symmfd.load("hyperboloid")
    length = product.distance([0, 0, 0], [3, np.sinh(4), 0], method="closed_form")
    assert length == pytest.approx(5, rel=1e-14)

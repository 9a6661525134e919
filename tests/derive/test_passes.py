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


def angles(dim, order, radius="3", latitude=(), last=1, more=(), **keys):
    """Hyperspherical angles t0, t1, ..., declared in the given order."""
    entries, width, domain = [], radius, keys.pop("domain", {})
    for k in range(dim):
        along, across = ("sin", "cos") if k in latitude else ("cos", "sin")
        entries.append(f"{width}*{along}(t{k})")
        width += f"*{across}(t{k})"
        if k < dim - 1:
            domain[f"t{k}"] = ["-pi/2", "pi/2"] if k in latitude else [0, "pi"]
    embedding = [*entries, f"{last}*{width}", *more]
    return Manifold(order, embedding, domain=domain, periodic={f"t{dim - 1}": "2*pi"}, **keys)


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
    "dome": (lambda: graph("sqrt(9 - x^2 - y^2)"), "closed form"),
    "half ball": (
        lambda: Manifold(
            {"x": 3}, ["x", "dot(x, x)"], constraints="Piecewise((1, x0 > 0), (-1, True)) > 0"
        ),
        "own plane",
    ),
    "squashed sphere": (lambda: angles(4, ["t0", "t1", "t2", "t3"], last=2), "closed form"),
    "oval bowl": (lambda: Manifold({"x": 3}, ["x", "dot(x, x) + x0^2"]), "own plane"),
    "bowl by sign": (lambda: graph("x^2 + c*y^2", parameters={"c": 1}), "never positive"),
}


@pytest.mark.parametrize("finding", PROVED)
@pytest.mark.slow_cases("stereographically", "product, (u, v) x (x, y)", "its own plane")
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


@pytest.mark.slow
def test_a_path_that_the_solver_cannot_find_for_a_formula_is_flagged():
    found = symmfd.load("hyperboloid").geodesic([1e12, 1e12], [1e12, -1e12])
    assert found.length == pytest.approx(np.arccosh(2e24))
    with pytest.warns(symmfd.SymmfdWarning, match="1 path"):
        found.path(0.5)


def test_a_proof_follows_the_sign_of_a_parameter():
    assert graph("x^2 + c*y^2", parameters={"c": -2})._program.structure.has_unique_geodesics


@pytest.mark.parametrize("name", ["helicoid", "catenoid", "saddle", "torus"])
@pytest.mark.slow_cases("helicoid")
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


@pytest.mark.parametrize("dim", [3, 5, 10, 24])
@pytest.mark.slow_cases("24")
def test_a_sphere_in_angles_is_recognised_in_any_dimension_and_order(dim):
    order = [f"t{k}" for k in np.random.default_rng(dim).permutation(dim)]
    sphere = angles(dim, order, "R", latitude=(0, 3), parameters={"R": 3})
    a, b = sphere._space.scattered(20).reshape(2, 10, dim)
    chord = np.linalg.norm(sphere.embed(a) - sphere.embed(b), axis=1)
    assert sphere.distance(a, b, method="closed_form") == pytest.approx(6 * np.arcsin(chord / 6))


def test_a_sphere_in_angles_is_recognised_from_its_metric():
    metric = ["4*sin(p)^2*cos(q)^2", "4*sin(p)^2", 4]
    bounds = {"p": [0, "pi"], "q": ["-pi/2", "pi/2"]}
    sphere = Manifold(["w", "q", "p"], metric=metric, domain=bounds, periodic={"w": "2*pi"})
    a, b = [0.3, 0.2, 1.0], [1.5, -0.4, 2.0]
    general = sphere.distance(a, b, method="spectral")
    assert sphere.distance(a, b, method="closed_form") == pytest.approx(general, rel=1e-8)


@pytest.mark.parametrize("curved", [False, True])
def test_flat_and_hyperbolic_space_are_recognised_in_a_radius_and_angles(curved):
    keys = {"more": ["2*cosh(r/2)"], "ambient_metric": "minkowski"} if curved else {}
    order, radius = ["t2", "r", "t0", "t3", "t1"], "2*sinh(r/2)" if curved else "r"
    space = angles(4, order, radius, domain={"r": [0, "inf"]}, **keys)
    a, b = space._space.scattered(20).reshape(2, 10, 5)
    signs = [1] * 5 + [-1] * curved
    chord = np.sqrt((space.embed(a) - space.embed(b)) ** 2 @ signs)
    expected = 4 * np.arcsinh(chord / 4) if curved else chord
    assert space.distance(a, b, method="closed_form") == pytest.approx(expected, rel=1e-12)


def test_the_ambient_chord_is_no_bound_where_the_embedding_jumps():
    assert graph("abs(x)")._program.outline.is_euclidean
    assert not graph("5*floor(x)")._program.outline.is_euclidean


LONG = {
    "nested": {"embedding": ["x", "y", "sin(" * 55 + "x + y" + ")" * 55]},
    "chained": {
        "embedding": ["x", "y", "d12"],
        "definitions": {"d0": "x*y"} | {f"d{k + 1}": f"sin(d{k}) + cos(d{k})" for k in range(12)},
    },
}


@pytest.mark.parametrize("case", LONG)
@pytest.mark.slow
def test_the_passes_hold_back_from_a_long_formula(case):
    manifold = Manifold(XY, **LONG[case])
    assert "too long to show" in describe(manifold)
    a, b = np.array([0.3, 0.3]), np.array([0.31, 0.32])
    chord = np.linalg.norm(manifold.embed(a) - manifold.embed(b))
    assert manifold.distance(a, b) == pytest.approx(chord, rel=1e-5)


def test_a_kernel_past_its_limit_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("SYMMFD_CACHE", str(tmp_path))
    monkeypatch.setattr("symmfd._definition.limits.KERNEL_SIZE", 500)
    with pytest.raises(symmfd.DefinitionError, match=r"embedding: .* limit of 500 operations"):
        Manifold(XY, **LONG["nested"])._program.source("energy")

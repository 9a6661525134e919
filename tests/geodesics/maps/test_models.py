"""Model spaces are recognised however they are written, and their maps are the geodesic flow's."""

import numpy as np
import pytest

import symmfd
from symmfd import Manifold
from symmfd._geodesics.maps.formulas import recognised
from symmfd._geodesics.maps.shooting import shoot

XY = ["x", "y"]
DEGREES = {"domain": {"lat": [-90, 90]}, "periodic": {"lon": 360}}


def globe(unit, height="6371", **keys):
    lat, lon = f"{unit}*lat", f"{unit}*lon"
    embedding = [f"6371*cos({lat})*{f}({lon})" for f in ("cos", "sin")] + [f"{height}*sin({lat})"]
    return Manifold(["lon", "lat"], embedding, **DEGREES | keys)


def hyperspherical(dim, unit="1", half_turn="pi"):
    names, entries, width = [f"t{k}" for k in range(dim)], [], "2"
    for name in names:
        entries.append(f"{width}*cos({unit}*{name})")
        width += f"*sin({unit}*{name})"
    domain = {name: [0, half_turn] for name in names[:-1]}
    periodic = {names[-1]: f"2*{half_turn}"}
    return Manifold(names[::-1], [*entries, width], domain=domain, periodic=periodic)


MODELS = {
    "degrees": lambda: globe("pi/180"),
    "degrees by a float": lambda: globe("0.017453292519943295"),
    "degrees by a parameter": lambda: globe("deg", parameters={"deg": "pi/180"}),
    "turns, by double angles": lambda: Manifold(
        XY,
        metric=["(1 - cos(2*pi*(y - 3)))*2.2", 1.1],
        domain={"y": [3, 4]},
        periodic={"x": 1},
    ),
    "three-sphere in degrees": lambda: hyperspherical(3, "pi/180", "180"),
    "half space below a ceiling": lambda: Manifold(
        ["h", "x", "y"], metric=[f"{c}/(0.3 - h)^2" for c in (2, 3, 0.7)], domain={"h": [None, 0.3]}
    ),
    "oval ball off centre": lambda: Manifold(
        XY,
        metric=["1/w^2", "4/w^2"],
        definitions={"w": "r^2 - (x - 0.3)^2 - (2*y + 1)^2"},
        parameters={"r": 1.5},
        constraints="w > 0",
    ),
    "ball by a norm": lambda: Manifold(
        {"x": 3}, metric="3/(4 - dot(x, x))^2", constraints="norm(x) < 2"
    ),
    "hyperboloid with time first": lambda: Manifold(
        XY, ["1 + sqrt(2 + (x - 1)^2 + 0.09*y^2)", "0.3*y", "x"], ambient_metric=[-1, 1, 1]
    ),
    "stereographic": lambda: Manifold(XY, metric="1/(0.5 + x^2 + (y - 0.1)^2)^2"),
    "Klein": lambda: Manifold(
        XY,
        metric=[["(4 - y^2)/w^2", "(x - 1)*y/w^2"], ["(x - 1)*y/w^2", "(4 - (x - 1)^2)/w^2"]],
        definitions={"w": "4 - (x - 1)^2 - y^2"},
        constraints="w > 0",
    ),
    "polar plane": lambda: Manifold(
        XY, metric=["((y - 1)*pi/180)^2", 1], domain={"y": [1, None]}, periodic={"x": 360}
    ),
    "polar hyperbolic plane": lambda: Manifold(
        XY, metric=[1, "4*sinh(x/2)^2"], domain={"x": [0, None]}, periodic={"y": "2*pi"}
    ),
    "Fermi": lambda: Manifold(XY, metric=["5*cosh(y/2 - 1)^2", 3]),
    "horocyclic": lambda: Manifold(XY, metric=[3, "2*exp(1 - x)"]),
}
NEAR_MISSES = {
    "barely flattened": lambda: globe("pi/180", "6370.9999999"),
    "another unit": lambda: globe("deg", parameters={"deg": 0.017}),
    "a band": lambda: globe("pi/180", domain={"lat": [-60, 60]}),
    "twice round": lambda: globe("pi/180", periodic={"lon": 720}),
    "a hidden bump": lambda: globe("pi/180", "(6371 + exp(-1e6*(lat - 40)^2))"),
    "a ball off its constraint": lambda: Manifold(
        XY, metric="1/(1 - x^2 - y^2)^2", constraints="x^2 + y^2 < 0.9 or x > 5"
    ),
    "an oval factor": lambda: Manifold(XY, metric="1/(1 + x^2 + 2*y^2)^2"),
}


@pytest.mark.parametrize("case", MODELS)
@pytest.mark.slow
def test_a_model_brings_maps_that_agree_with_the_flow(case):
    manifold = MODELS[case]()
    assert manifold._program.structure.model
    a, b, c = manifold._space.scattered(36).reshape(3, 12, -1)
    v, w, speed = manifold.log(a, b), c - a, manifold._space.speed
    assert speed(a, v) == pytest.approx(manifold.distance(a, b, method="closed_form"), rel=1e-11)
    flown = shoot(manifold._geometry, np.stack([a, v, w], axis=1)).states
    for end in flown[:, 0], manifold.exp(a, v):
        assert (manifold.distance(end, b) <= 1e-7 * speed(a, v)).all()
    assert (speed(b, manifold.transport(a, b, w) - flown[:, 2]) <= 1e-7 * speed(a, w)).all()
    close = a + 1e-11 * (b - a)
    assert (speed(a, manifold.log(a, close) - (close - a)) <= 1e-8 * speed(a, close - a)).all()
    assert not manifold.log(a, a).any()
    assert manifold.transport(a, a, w) == pytest.approx(w)


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_a_space_that_is_nearly_a_model_is_not_taken_for_one(case):
    structure = NEAR_MISSES[case]()._program.structure
    assert structure.model is None
    assert structure.closed_form is None


def test_the_outside_of_a_ball_is_not_mapped_as_its_inside():
    keys = {"parameters": {"c": 1}, "constraints": "x^2 + y^2 > c", "sample": {"x": [2, 3]}}
    outside = Manifold(XY, metric="4/(x^2 + y^2 - c)^2", **keys)
    # Inversion takes it to the Poincare ball, where this geodesic runs along a radius.
    expected = 1 / np.tanh(np.arctanh(0.5) + 0.5)
    assert outside.exp([2, 0], [-1.5, 0]) == pytest.approx([expected, 0])


@pytest.mark.slow
def test_the_maps_agree_at_the_poles_of_a_ten_sphere():
    sphere, rng = hyperspherical(10), np.random.default_rng(0)
    a, b, w = rng.uniform(0.5, 2.5, (3, 9, 10))
    a[np.arange(9), np.arange(1, 10)], b[np.arange(9), 9 - np.arange(9) // 2] = 0, np.pi
    v = sphere.log(a, b)
    assert sphere.embed(sphere.exp(a, v)) == pytest.approx(sphere.embed(b), abs=1e-12)
    back = sphere.transport(b, a, sphere.transport(a, b, w / 9))
    assert sphere.embed(sphere.exp(a, back)) == pytest.approx(sphere.embed(sphere.exp(a, w / 9)))


@pytest.mark.parametrize(("name", "dim"), [("hyperboloid", 66), ("poincare_ball", 20)])
@pytest.mark.slow_except("poincare_ball-20")
def test_hyperbolic_space_has_its_maps_in_many_dimensions(name, dim):
    space = symmfd.load(name, dim=dim)
    a, b = space._space.scattered(8).reshape(2, 4, -1) / 4
    assert recognised(space._geometry)
    assert space.exp(a, space.log(a, b)) == pytest.approx(b)
    assert space.transport(a, b, space.log(a, b)) == pytest.approx(-space.log(b, a))


@pytest.mark.parametrize("far", [30.0, 3e7, 1e9])
def test_the_mean_of_far_points(far):
    # The midpoint of two points on a hyperboloid is their normalised sum.
    expected = far / np.sqrt(2 * far**2 + 4)
    mean = symmfd.load("hyperboloid").mean([[far, 0], [0, far]])
    assert mean == pytest.approx([expected] * 2, abs=1e-7)


def test_a_mean_is_the_best_of_several_minima():
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (20, 7, 1))
    circle, grid = symmfd.load("circle"), np.linspace(0, 2 * np.pi, 2000)[:, None]
    for own in points:
        least = (circle.pairwise(grid, own) ** 2).sum(axis=1).min()
        assert (circle.distance(circle.mean(own), own) ** 2).sum() <= least + 1e-9


def test_a_product_is_mapped_factor_by_factor():
    factors = symmfd.load("sphere"), symmfd.load("half_plane")
    product, a, b = (
        factors[0] * factors[1],
        np.array([np.pi / 2, 0, 1, 2]),
        np.array([0.3, 1, 0, 1]),
    )
    assert product.exp(a, product.log(a, b)) == pytest.approx(b)
    middle = product.mean([a, b])
    assert product.distance(middle, [a, b]) == pytest.approx([product.distance(a, b) / 2] * 2)

"""No wrong number is OK: hidden features, periodic images, creases, answers that stand alone."""

import itertools

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq, least_squares
from scipy.special import erf

from symmfd import Manifold, Status
from symmfd._geodesics.restarts import driver

XY = ["x", "y"]
BUMPS = "3*exp(-4*(x^2 + y^2)) + 2*exp(-4*((x - 1)^2 + (y - 0.7)^2))"
FAST_ABOVE = "Piecewise((1, y < 1), (1/4, True))"
ELLIPSE = "((x - 0.3)/0.001)^2 + y^2 > 1"


def height(formula):
    return {"coordinates": XY, "embedding": [*XY, formula]}


def metric(formula, **keys):
    return {"coordinates": XY, "metric": formula, **keys}


def pairs_in_the_box(count, dim=2):
    return np.random.default_rng(0).uniform(-2, 2, (2, count, dim))


def assert_never_silently_wrong(found, truth, share=1.0):
    assert (np.abs(found.length - truth) <= found.error + 1e-6)[found.ok].all()
    assert found.ok.mean() >= share


KNOWN = {
    "a bump between the nodes": (
        {"coordinates": ["x"], "embedding": ["x", "exp(-x^2)"]},
        ([-60.288], [50.351]),
        111.20076,
    ),
    "a step between the nodes": (
        {"coordinates": XY, "embedding": ["x + tanh((x - 0.3)/0.01)", "y + x"]},
        ([-1.051, -0.591], [1.944, -1.35]),
        5.47263,
    ),
    "a road between the probes": (
        metric("(1 - 0.9*exp(-((y - 0.37)/0.1)^2))^2"),
        ([-0.982, -0.501], [1.747, -0.532]),
        1.87286,
    ),
    "refraction": (metric(FAST_ABOVE), ([0, 0], [2, 2]), 2.018821638),
    "a head wave": (metric(FAST_ABOVE), ([0, 0.5], [4, 0.5]), 2 + np.sqrt(3) / 2),
    "a branch with no value": (
        height("Piecewise((x^2.5, x > 0), (0, True))"),
        ([-1, 0], [1, 1]),
        2.707127983,
    ),
    "a thin obstacle": (
        metric(1, constraints=[ELLIPSE]),
        ([-1, 0], [1, 0.2]),
        np.hypot(1.3, 1) + np.hypot(0.7, 0.8),
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_what_lies_between_samples_is_seen(name):
    keys, ends, truth = KNOWN[name]
    found = Manifold(**keys).geodesic(*ends)
    assert found.ok and found.length == pytest.approx(truth, abs=5e-6)


@pytest.mark.parametrize("width", [0.1, 0.01, 0.001])
@pytest.mark.parametrize("kind", ["stretch", "shear"])
def test_a_step_of_any_width_is_crossed_rightly(kind, width):
    step = "tanh((0.8*x + 0.6*y - 0.3)/w)"
    image = (
        [f"x + {step}", "y + x"] if kind == "stretch" else [f"x + 0.6*{step}", f"y - 0.8*{step}"]
    )
    manifold, (a, b) = Manifold(XY, image, parameters={"w": width}), pairs_in_the_box(30)
    truth = np.linalg.norm(manifold.embed(a) - manifold.embed(b), axis=1)
    assert_never_silently_wrong(manifold.geodesic(a, b, errors="nan"), truth, 0.9)


@pytest.mark.parametrize("width", [0.1, 0.01, 0.001])
def test_a_wall_of_any_width_is_climbed(width):
    wall = Manifold(**height("exp(-((x - 0.3)/w)^2)"), parameters={"w": width})
    (a, b), rule = pairs_in_the_box(20), {"limit": 200, "epsabs": 1e-11, "epsrel": 1e-11}

    def unrolled(x):
        def excess(t):
            return np.hypot(width, 2 * t * np.exp(-t * t)) - width

        return x + quad(excess, 0, np.clip((x - 0.3) / width, -8, 8), **rule)[0]

    across = [unrolled(end) - unrolled(start) for start, end in zip(a[:, 0], b[:, 0], strict=True)]
    truth = np.hypot(across, (b - a)[:, 1])
    assert_never_silently_wrong(wall.geodesic(a, b, errors="nan"), truth, 0.9)


@pytest.mark.parametrize("dim", [2, 3, 5])
@pytest.mark.parametrize("width", [0.01, 0.001])
def test_a_narrow_road_is_taken(dim, width):
    """By Snell's law the path meets the road at the angle whose cosine is its index, 0.1."""
    formula = "(1 - 0.9*exp(-((x1 - 0.37)/w)^2))^2 * (1 + 1e-9*x0^2)"
    road = Manifold({"x": dim}, metric=formula, parameters={"w": width})
    a, b = np.pad([[-1.5, -0.2], [1.7, 0.1]], [(0, 0), (0, dim - 2)])

    def climb(y):
        def rate(t):
            return np.sqrt(max((1 - 0.9 * np.exp(-t * t)) ** 2 - 0.01, 0))

        return width * quad(rate, 0, 8)[0] + (0.37 - y - 8 * width) * np.sqrt(0.99)

    found = road.geodesic(a, b, rtol=1e-6)
    assert found.length == pytest.approx(0.32 + climb(-0.2) + climb(0.1), abs=1e-5)


@pytest.mark.parametrize("width", [0.03, 0.003])
def test_a_narrow_gap_in_a_narrow_wall_is_found(width):
    formula = "(1 + 3/w*exp(-(x/w)^2)*(1 - exp(-((y - 1.1)/w)^2)))^2"
    found = Manifold(**metric(formula), parameters={"w": width}).geodesic(
        [-1, 0], [1, 0.2], rtol=1e-5, errors="nan"
    )
    through_the_gap = np.hypot(1, 1.1) + np.hypot(1, 0.9)
    assert found.ok and found.length == pytest.approx(through_the_gap, abs=6 * width)


def test_a_wall_of_high_index_bends_a_path_as_snell_says():
    width, (a, b) = 0.004, np.array([[-1.0, -0.5], [1.5, 1.2]])
    wall = Manifold(**metric(f"(1 + 100*exp(-(x/{width})^2))^2"))

    def along(function):
        return quad(
            lambda x: function(1 + 100 * np.exp(-((x / width) ** 2))),
            -1,
            1.5,
            points=[-0.03, 0, 0.03],
        )[0]

    p = brentq(lambda p: along(lambda n: p / np.sqrt(n * n - p * p)) - 1.7, 0, 0.99)
    assert wall.distance(a, b) == pytest.approx(
        along(lambda n: n * n / np.sqrt(n * n - p * p)), abs=1e-6
    )
    assert wall.distance(a, [1.5, -0.5]) == pytest.approx(
        2.5 + 100 * width * np.sqrt(np.pi) * erf(50)
    )


def test_a_distant_pair_changes_no_other():
    bumps, (a, b) = Manifold(**height(BUMPS)), np.array([[-0.4, -1.865], [0.195, 1.235]])
    beside = bumps.distance([a, [300, 300]], [b, [300.5, 300.5]])
    assert beside == pytest.approx([3.58981, np.sqrt(0.5)], abs=5e-6)


@pytest.mark.parametrize("name", ["helicoid", "sinusoid", "torus", "egg_crate"])
def test_an_answer_depends_on_its_pair_alone(name, reference):
    manifold, a, b, _ = reference(name)
    together = manifold.distance(a, b)
    beside = reference(name)[0].distance(
        np.vstack([[300, 300], a[::-1]]), np.vstack([[300.5, 300.5], b[::-1]])
    )
    alone = [manifold.distance(*ends) for ends in zip(a[:40], b[:40], strict=True)]
    assert beside[:0:-1] == pytest.approx(together, rel=1e-13)
    assert alone == pytest.approx(together[:40], rel=1e-13)


def test_a_sheared_flat_torus_takes_its_nearest_image():
    gram = np.diag([1.0, 2, 2, 2, 2]) + np.eye(5, k=1) + np.eye(5, k=-1)
    names = [f"x{i}" for i in range(5)]
    torus = Manifold(names, metric=gram.tolist(), periodic=dict.fromkeys(names, 1))
    a, b = np.random.default_rng(0).random((2, 50, 5))
    a[0], b[0] = (0.8, 0.5, 0.4, 0.6, 0.1), (0.73, 0.33, 0.73, 0.03, 0.83)
    steps = (b - a)[:, None] + list(itertools.product(range(-3, 4), repeat=5))
    truth = np.sqrt(np.einsum("nki,ij,nkj->nk", steps, gram, steps).min(axis=1))
    assert truth[0] == pytest.approx(0.48918, abs=5e-6)
    assert_never_silently_wrong(torus.geodesic(a, b), truth)


@pytest.mark.parametrize("dim", [5, 7])
@pytest.mark.slow
def test_a_flat_torus_in_wavy_coordinates_takes_its_nearest_image(dim):
    names = [f"x{i}" for i in range(dim)]
    angles = ["x0", *(f"x{i} + 0.7*sin(x{i - 1})" for i in range(1, dim))]
    image = [f"{f}({angle})" for angle in angles for f in ("cos", "sin")]
    torus = Manifold(names, image, periodic=dict.fromkeys(names, "2*pi"))
    ends = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 100, dim))
    y = ends + 0.7 * np.pad(np.sin(ends[..., :-1]), [(0, 0), (0, 0), (1, 0)])
    truth = np.linalg.norm(np.angle(np.exp(1j * (y[1] - y[0]))), axis=1)
    assert_never_silently_wrong(torus.geodesic(*ends), truth)


@pytest.mark.slow
def test_restarts_reach_valleys_far_from_the_chord_in_six_dimensions():
    def embedded(x):
        waves = np.sin(2 * x[:, :-1]) * np.cos(x[:, 1:])
        return np.column_stack([x, waves.sum(axis=1), np.cos(3 * x[:, :4]).sum(axis=1)])

    def chords(*points):
        return np.diff(embedded(np.vstack(points)), axis=0)

    def polyline_length(a, b):
        start = np.linspace(a, b, 30)[1:-1].ravel()
        rest = least_squares(lambda x: chords(a, x.reshape(-1, 6), b).ravel(), start, ftol=1e-5)
        return np.linalg.norm(rest.fun.reshape(-1, 8), axis=1).sum()

    rugged = Manifold({"x": 6}, ["x", "sum(sin(2*x[:-1])*cos(x[1:]))", "sum(cos(3*x[:4]))"])
    times = np.linspace(0, 1, 2000)
    for a, b in np.random.default_rng(0).uniform(-1.5, 1.5, (2, 200, 6)).swapaxes(0, 1)[[37, 59]]:
        walked = np.linalg.norm(chords(rugged.geodesic(a, b).path(times)), axis=1).sum()
        assert rugged.distance(a, b) == pytest.approx(walked, rel=1e-5)
        # Thirty chords cut the corners by a few parts in a thousand.
        assert walked < 1.005 * polyline_length(a, b)


@pytest.fixture(scope="module")
def waves():
    """Ten random waves in the logarithm of a conformal metric, in five dimensions."""
    rows = np.random.default_rng(0).normal(size=(10, 5)) * 1.8
    phases = (" + ".join(f"({w:.3f})*x{i}" for i, w in enumerate(row)) for row in rows)
    total = " + ".join(f"sin({phase} + {k})" for k, phase in enumerate(phases))
    return Manifold({"x": 5}, metric=f"exp(0.4*({total}))")


@pytest.mark.slow
def test_a_search_among_too_many_valleys_says_so(waves, monkeypatch, sweep):
    monkeypatch.setattr(driver, "_MOST_ROUNDS", min(sweep, driver._MOST_ROUNDS))
    starts = [np.full(5, -6.0), np.linspace(4.1, 6, 5)]
    found = waves.geodesic(starts, np.linspace(4, 6, 5), rtol=1e-2, errors="nan")
    assert found.status.tolist() == [Status.UNSEARCHED, Status.OK]


@pytest.mark.slow
def test_among_many_valleys_an_ok_length_is_the_same_from_either_end(waves):
    a, b = np.random.default_rng(0).uniform(-2, 2, (2, 24, 5))
    found = waves.geodesic([*a, *b], [*b, *a], rtol=1e-4, errors="nan")
    shortest = np.tile(found.length.reshape(2, -1).min(axis=0), 2)
    assert found.ok.mean() > 0.7
    assert (found.length - found.error <= shortest)[found.ok].all()


@pytest.mark.parametrize(
    ("metric", "chart", "shift"),
    [
        ("1 + abs(x) + max(0, y)", [[1, 0], [0, 1]], [17, -9]),
        ("1 + abs(x) + max(0, y)", [[0.02, 0], [0.01, 0.03]], [0, 0]),
        ("1 + 20*exp(-100*(x^2 + y^2 - 1)^2)", [[30, 0], [0, 7]], [0, 0]),
    ],
    ids=["creases that cross", "a crease that is touched", "a ring within one cell"],
)
def test_a_linear_change_of_chart_loses_no_path(metric, chart, shift):
    ends, chart = np.random.default_rng(0).uniform(-2, 2, (2, 72, 2))[:, :24], np.array(chart)
    changed = Manifold(
        ["u", "v"],
        metric=[[f"{entry}*({metric})" for entry in row] for row in chart.T @ chart],
        definitions={
            n: f"{p}*u + {q}*v - {s}" for n, (p, q), s in zip("xy", chart, shift, strict=True)
        },
    )
    found = changed.distance(*(ends + shift) @ np.linalg.inv(chart).T, rtol=1e-6)
    assert found == pytest.approx(Manifold(["x", "y"], metric=metric).distance(*ends), rel=2e-6)


@pytest.mark.parametrize("scale", [1, 1e-2, 1e-4])
def test_a_way_along_a_crease_is_found_however_short_the_pair(scale):
    """On the slow side, a head wave leaves and rejoins the crease at the critical angle."""
    a, b = np.random.default_rng(0).uniform([0.01, -2], [1, 2], (2, 40, 2))
    depth, along = a[:, 0] + b[:, 0], np.abs(a[:, 1] - b[:, 1])
    head_wave = np.where(along > depth / np.sqrt(2), along + np.sqrt(2) * depth, np.inf)
    expected = np.minimum(np.sqrt(3) * np.linalg.norm(a - b, axis=1), head_wave)
    halves = Manifold(["x", "y"], metric="Piecewise((3, x > 0), (1, True))")
    found = halves.distance(scale * a, scale * b, rtol=1e-6)
    assert found == pytest.approx(scale * expected, rel=2e-6)


def test_a_road_in_a_grid_is_found_in_three_dimensions():
    """It is two cells wide, and a sixth of the grid away from the chord."""
    logs = np.zeros((120, 120))
    logs[:, 80:82] = np.log(0.2)
    slab = Manifold(["x", "y", "z"], metric="exp(2*interpolate(H, x, y))", parameters={"H": logs})
    found = slab.geodesic([10, 60, 0], [110, 55, 70], rtol=1e-4)
    assert found.ok and found.length < 20.5 + 25.5 + 0.2 * np.hypot(100, 70)


def test_a_passage_is_found_from_ends_that_lie_far_from_its_mouths():
    wall = Manifold(
        ["x", "y", "z"],
        metric="1",
        constraints=["x^2 > 0.01 or (y - 0.3)^2 + (z - 0.25)^2 < 0.003 or y > 2.5"],
    )
    ways = np.array([[-1.6, 1.7, -1.3], [-0.1, 0.3, 0.25], [0.1, 0.3, 0.25], [1.1, -1.5, -0.8]])
    found = wall.geodesic(ways[0], ways[-1], rtol=1e-5)
    assert found.ok and found.length < np.linalg.norm(np.diff(ways, axis=0), axis=1).sum()


def test_a_narrow_road_in_a_layer_is_found_on_a_surface():
    """Two units make a road of width 0.01 along x + y/2 = 0, where travel takes a fifth as long."""
    weights = {"W": [[180.0, 90.0]] * 2, "c": [1.0, -1.0], "v": [-1.0, 1.0]}
    road = Manifold({"x": 2}, metric="exp(2*dot(v, tanh(W @ x + c)))", parameters=weights)
    found = road.geodesic([-0.5, 1.6], [1.1, -1.6], rtol=1e-4)
    assert found.ok and found.length < 2 * 0.27 + 0.22 * np.hypot(1.6, 3.2)

"""The shortest path on awkward manifolds, against answers that are known by other means."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

import symmfd
from symmfd import Manifold, Status
from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.pool import refine_candidates
from symmfd._geometry.paths import Paths

XY = ["x", "y"]
GLOBE = {"domain": {"lat": ["-pi/2", "pi/2"]}, "periodic": {"lon": "2*pi"}}
TUBE = "(1 + 0.35*sin(3*u)*cos(2*v))"
RADIUS = "(1 + 0.25*cos(lat)^3*sin(3*lon))"
INVENTED = {
    "steep bumps": (XY, [*XY, "4*exp(-4*((x - 1)^2 + y^2)) - 3*exp(-3*(x^2 + (y + 1)^2))"], {}),
    "ripples": (XY, [*XY, "0.4*sin(4*x + sin(y)) + 0.3*cos(3*y - x)"], {}),
    "ridge": (XY, [*XY, "6*exp(-4*x^2 - y^4/200)"], {}),
    "winding cliff": (XY, [*XY, "2*tanh(5*(x - 0.5*sin(2*y)))"], {}),
    "needle": (XY, [*XY, "3*exp(-40*((x - 0.3)^2 + y^2)) + 0.05*x*y"], {}),
    "lumpy torus": (
        ["u", "v"],
        [f"(3 + {TUBE}*cos(v))*cos(u)", f"(3 + {TUBE}*cos(v))*sin(u)", f"{TUBE}*sin(v)"],
        {"periodic": {"u": "2*pi", "v": "2*pi"}},
    ),
    "flattened planet": (
        ["lat", "lon"],
        [f"{RADIUS}*cos(lat)*cos(lon)", f"{RADIUS}*cos(lat)*sin(lon)", "0.3*sin(lat)"],
        GLOBE,
    ),
    "four dimensions": ({"x": 4}, ["x", "2*sin(x0)*sin(x1) + 2*cos(x2 + x0)*sin(x3)"], {}),
    "six dimensions": ({"x": 6}, ["x", "sum(sin(1.5*x))"], {}),
}


def pairs_in(manifold, count):
    return manifold._space.scattered(2 * count).reshape(2, count, -1)


def plane(*constraints):
    return Manifold(XY, XY, constraints=list(constraints), sample={"x": [-3, 3], "y": [-3, 3]})


def assert_true_to_its_error(found, truth, rtol):
    assert found.ok.all()
    assert found.length == pytest.approx(truth, rel=rtol)
    assert (np.abs(found.length - truth) <= found.error + 1e-13 * truth).all()


@pytest.mark.parametrize("name", INVENTED)
@pytest.mark.slow
def test_no_start_among_many_finds_a_shorter_path(name):
    coordinates, embedding, keys = INVENTED[name]
    manifold, count, starts = Manifold(coordinates, embedding, **keys), 40, 30
    (a, b), domain = pairs_in(manifold, count), manifold._domain
    found, rows = manifold.distance(a, b), np.arange(count).repeat(starts)
    generator, t = np.random.default_rng(0), np.linspace(0, 1, 33)
    steps = domain.difference(a, b)[rows]
    steps -= np.sign(steps) * domain.periods * (generator.random(steps.shape) < 0.2)
    bends = generator.normal(size=(len(rows), 4, manifold.dim)) * generator.random(
        (len(rows), 1, 1)
    )
    lines = (
        a[rows, None]
        + t[:, None] * steps[:, None]
        + np.sin(np.pi * np.outer(t, [1, 2, 3, 4])) @ bends / 2
    )
    problem = Problem(manifold._space, 1e-8, poles=manifold._geometry.poles)
    none = Incumbents.none(np.full(count, np.inf), manifold.dim)
    with np.errstate(all="ignore"):
        paths = Paths.polylines(lines.clip(domain.lower, domain.upper)).fitted(
            np.full(len(rows), 6), 6
        )
        best = refine_candidates(problem, none, Candidates(paths, rows, rows)).best
    assert (found <= best.length * (1 + 1e-7)).all()
    assert np.isclose(found, best.length, rtol=1e-7).mean() > 0.8


@pytest.mark.parametrize("name", ["steep bumps", "ripples", "needle"])
@pytest.mark.slow_cases("steep bumps")
def test_no_route_over_a_fine_mesh_is_shorter(name):
    manifold, side = Manifold(*INVENTED[name][:2]), 161
    axis = np.linspace(-3, 3, side)
    nodes = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)
    index, edges = np.arange(side**2).reshape(side, side), []
    for i, j in [(0, 1), *((i, j) for i in (1, 2, 3) for j in range(-3, 4) if np.gcd(i, j) == 1)]:
        first = index[: side - i, max(0, -j) : side - max(0, j)].ravel()
        second = first + i * side + j
        along = manifold.embed(np.linspace(nodes[first], nodes[second], 5))
        edges.append((np.linalg.norm(np.diff(along, axis=0), axis=2).sum(axis=0), first, second))
    lengths, first, second = map(np.concatenate, zip(*edges, strict=True))
    ends = np.random.default_rng(0).choice(index[20:-20, 20:-20].ravel(), 20, replace=False)
    graph = coo_array(
        (lengths, (first.astype(np.int32), second.astype(np.int32))), shape=(side**2,) * 2
    )
    mesh = dijkstra(graph, directed=False, indices=ends)[:, ends]
    ours = manifold.pairwise(nodes[ends])
    assert (ours <= mesh * 1.0005).all() and (mesh <= ours * 1.1).all()


@pytest.mark.parametrize("gap", [1e-1, 1e-3, 1e-6, 0])
def test_paths_pass_by_and_through_a_pole(gap):
    sphere, (first, second, lon) = (
        symmfd.load("sphere"),
        np.random.default_rng(0).uniform(0.2, 1.5, (3, 8)),
    )
    passing = np.c_[first, lon], np.c_[second, lon + np.pi - gap]
    ending = np.c_[0 * lon + np.pi / 2 - gap, lon], np.c_[-second, 3 * first]
    opposite = np.c_[first, lon], np.c_[gap - first, lon + np.pi]
    for a, b in passing, ending, opposite:
        found = sphere.geodesic(a, b, method="spectral")
        assert_true_to_its_error(found, sphere.distance(a, b), 1e-8)
        assert sphere.distance(a, found.path(0.25)) == pytest.approx(found.length / 4, rel=1e-3)


def test_a_candidate_on_a_nearly_level_floor_is_followed_to_its_end():
    sphere, (lat, lon) = symmfd.load("sphere"), np.random.default_rng(1).uniform(0.2, 1.5, (2, 40))
    a, b = np.c_[lat, lon], np.c_[1e-6 - lat, lon + np.pi]
    found = sphere.geodesic(a, b, method="spectral", errors="nan")
    assert found.length == pytest.approx(sphere.distance(a, b), rel=1e-8)
    assert found.ok.mean() > 0.94


@pytest.mark.parametrize("method", ["closed_form", "spectral"])
def test_the_plane_in_polar_coordinates_has_straight_paths(method):
    disc = Manifold(
        ["r", "t"], ["r*cos(t)", "r*sin(t)"], domain={"r": [0, 5]}, periodic={"t": "2*pi"}
    )
    a, b = np.array([[[1, 0], [2, 1], [0, 3], [4, 0]], [[3, np.pi], [1, 4.1415], [2, 1], [4, 2]]])
    truth = np.linalg.norm(disc.embed(a) - disc.embed(b), axis=1)
    assert_true_to_its_error(disc.geodesic(a, b, method=method), truth, 1e-8)
    assert disc.distance([0, 1], [0, 2], method=method) == 0


def test_a_badly_scaled_chart_is_still_solved():
    normal, generator = symmfd.load("normal_family"), np.random.default_rng(0)
    a, b = np.stack(
        [generator.uniform(-100, 100, (2, 40)), 10 ** generator.uniform(-3, 2, (2, 40))], -1
    )
    assert_true_to_its_error(normal.geodesic(a, b, method="spectral"), normal.distance(a, b), 1e-8)


@pytest.mark.parametrize("dim", [2, 3, 6])
@pytest.mark.slow_cases("6")
def test_paths_wrap_round_a_ball(dim):
    outside = Manifold({"x": dim}, ["x"], constraints="dot(x, x) > 1")
    generator = np.random.default_rng(0)
    a = generator.uniform(0.8, 2, (10, dim))
    b = 0.2 * generator.normal(size=a.shape) - 1.5 * a
    a[0] /= np.linalg.norm(a[0])
    radii = np.maximum(np.linalg.norm([a, b], axis=2), 1)
    arc = np.arccos((a * b).sum(axis=1) / radii.prod(axis=0)) - np.arccos(1 / radii).sum(axis=0)
    truth = np.where(
        arc > 0, np.sqrt(radii**2 - 1).sum(axis=0) + arc, np.linalg.norm(a - b, axis=1)
    )
    assert_true_to_its_error(outside.geodesic(a, b, method="spectral"), truth, 1e-6)


@pytest.mark.parametrize(
    ("constraint", "truth"),
    [
        ("max(abs(x), abs(y)) > 1", 2 + 2 * np.sqrt(2)),
        ("abs(x) > 0.001 or abs(y) > 2", 0.002 + 2 * np.hypot(1.999, 2)),
        ("abs(x) > 0.1 or abs(y) > 20", 0.2 + 2 * np.hypot(1.9, 20)),
    ],
)
def test_paths_turn_corners_and_go_round_walls(constraint, truth):
    assert_true_to_its_error(plane(constraint).geodesic([[-2, 0]], [[2, 0]]), truth, 1e-6)


def test_a_path_runs_along_a_bound():
    capped = Manifold(XY, metric="1/y^2", domain={"y": [0, 2]})
    # Up a circle of radius 2 to the cap, along it, and down again.
    truth = np.array([2 * np.arccosh(2) + (10 - 2 * np.sqrt(3)) / 2, 5])
    assert_true_to_its_error(capped.geodesic([[0, 1], [0, 2]], [[10, 1], [10, 2]]), truth, 1e-6)


@pytest.mark.parametrize("constraint", ["x^2 > 1e-6", "(x - 2)^2 + y^2 < 1 or (x + 2)^2 + y^2 < 1"])
def test_points_with_no_path_between_them_get_an_error_or_nan(constraint):
    parts = plane(constraint)
    with pytest.raises(symmfd.SolverError, match="no path joins"):
        parts.distance([-2, 0], [2, 0])
    found = parts.geodesic([-2, 0], [[2, 0], [-2, 0.5]], errors="nan")
    assert found.status.tolist() == [Status.NO_PATH, Status.OK]
    assert np.isnan(found.length[0]) and found.length[1] == pytest.approx(0.5)


@pytest.mark.slow
def test_a_way_too_long_to_search_is_flagged():
    with pytest.warns(symmfd.SymmfdWarning, match="A shorter path may exist"):
        symmfd.load("sinusoid").distance([0, 0], [400, 330], rtol=1e-4)


def test_one_distant_point_does_not_blur_the_search_for_the_rest(reference):
    manifold, a, b, truth = reference("egg_crate")
    found = manifold.distance(np.vstack([a, [900, 900]]), np.vstack([b, [901, 900]]))
    assert found[:-1] == pytest.approx(truth, rel=1e-8)


@pytest.mark.parametrize("beyond", [1, 1e-2, 1e-3, 1e-4])
def test_a_path_over_a_crease_is_straight_once_unfolded(beyond):
    found = Manifold(XY, [*XY, "abs(x) + y"]).geodesic([-1, 0], [beyond, 1], errors="nan")
    unfolded = np.hypot((1 + beyond) * np.sqrt(1.5), np.sqrt(2) + (beyond - 1) / np.sqrt(2))
    assert found.ok and found.length == pytest.approx(unfolded, rel=1e-8)


def test_a_thin_flat_torus_in_a_wavy_chart_gives_its_nearest_image():
    slope, skew = "0.8*cos(2*v) + 3.3", np.array([[1, 0], [3.3, 0.5]])
    metric = [["1", slope], [slope, f"({slope})^2 + 0.25"]]
    torus = Manifold(["u", "v"], metric=metric, periodic={"u": 1, "v": "pi"})
    ends = np.random.default_rng(0).uniform(0, [1, np.pi], (2, 30, 2))
    a, b = ends + 0.4 * np.sin(2 * ends[..., 1:]) * [1, 0]
    turns = np.indices((81, 7)).reshape(2, -1).T - [40, 3]
    truth = np.linalg.norm(((b - a)[:, None] + turns * [1, np.pi]) @ skew, axis=2).min(axis=1)
    np.testing.assert_allclose(torus.distance(*ends, rtol=1e-6), truth, rtol=1e-6)


def test_a_road_beyond_the_first_roadmap_is_found():
    def slowness(y):
        return 1 - 0.97 * np.exp(-(((y - 4.5) / 0.3) ** 2))

    metric, box = "(1 - 0.97*exp(-((y - 4.5)/0.3)^2))^2", {"x": [-6, 6], "y": [-1, 1]}
    found = Manifold(["x", "y"], metric=metric, sample=box).geodesic([-5, 0.5], [5, 0.5])
    by_the_road = 2 * quad(slowness, 0.5, 4.5)[0] + 10 * slowness(4.5)
    assert found.ok and found.length < by_the_road < 10


@pytest.mark.slow
def test_a_way_round_a_ball_that_fills_little_of_the_box_is_found_in_eight_dimensions():
    a, b = np.pad([[2.0, 0], [-2, 1]], [(0, 0), (0, 6)])
    found = Manifold({"x": 8}, metric=1, constraints=["sum(x^2) > 2"]).geodesic(a, b)
    arc = np.arctan2(1, -2) - np.arccos(np.sqrt(2 / 4)) - np.arccos(np.sqrt(2 / 5))
    assert found.ok and found.length == pytest.approx(2**0.5 + 3**0.5 + 2**0.5 * arc, rel=1e-6)


@pytest.mark.slow
def test_a_small_hole_in_a_smooth_wall_is_found_in_three_dimensions():
    wall = "x^2 + 0.1*exp(-((y - 1)^2 + (z - 0.3)^2)/0.001) > 0.04"
    room = Manifold([*"xyz"], metric=1, domain=dict.fromkeys("xyz", (-2, 2)), constraints=[wall])
    a, mouth, b = np.array([[-1, 1, 0.3], [0.2, 1, 0.3], [1, 0, 0]])
    found = room.geodesic(a, b, rtol=1e-6)
    assert found.ok and room.contains(found.path(np.linspace(0, 1, 2001))).all()
    assert found.length < np.linalg.norm(mouth - a) + np.linalg.norm(b - mouth)


@pytest.mark.slow
def test_a_short_pair_is_searched_among_more_obstacles_than_a_roadmap_resolves():
    pores = Manifold(["x", "y"], metric=1, constraints=["sin(60*x)*sin(60*y) < 0.5"])
    ends, turns = np.array([[1.047, 0], [1.152, 0.1]]), np.array([10 * np.pi / 30, 0])
    found, shifted = (pores.geodesic(*own, rtol=1e-4) for own in (ends, ends - turns))
    assert found.ok and found.length == pytest.approx(shifted.length, rel=2e-4)


def test_a_short_pair_beside_a_wavy_crease_is_no_longer_than_its_chord():
    a, b = np.array([[0.962, -0.013], [0.866, 0.038]])
    x, y = np.linspace(a, b, 100_001).T
    chord = np.linalg.norm(b - a) * np.where(y > np.sin(9 * x) / 20, 1, 3**0.5).mean()
    found = Manifold(["x", "y"], metric="Piecewise((1, y > sin(9*x)/20), (3, True))").geodesic(a, b)
    assert found.ok and found.length < (1 + 1e-5) * chord


@pytest.mark.slow
def test_paths_turn_round_the_tips_of_a_needle():
    a, b = np.random.default_rng(0).uniform([0.05, -1], [2, 1], (2, 24, 2)) * [[[-1, 1]], [[1, 1]]]
    plane = Manifold(["x", "y"], metric=1, constraints=["(x/0.002)^2 + y^2 > 1"])
    found = plane.geodesic(a, b, rtol=1e-6)
    by_tips = [np.linalg.norm([a - tip, b - tip], axis=2).sum(axis=0) for tip in ([0, 1], [0, -1])]
    assert found.ok.all()
    np.testing.assert_allclose(found.length, np.min(by_tips, axis=0), rtol=1e-4)

"""Pairs on which a search, a chart or a size can mislead, each with its right value."""

import os
import signal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import xlogy

import symmfd
from symmfd import InputError, Manifold
from symmfd.testing._planted import planted_space

APPLIED = Path(__file__).parents[1] / "reference" / "applied"
XY = ["x", "y"]


@pytest.mark.parametrize(("name", "accuracy"), [("crust_layers", 1e-8), ("puma3_obstacle", 1e-6)])
@pytest.mark.slow_cases("puma3_obstacle-1e-06")
def test_the_applied_tables_hold(reference, name, accuracy):
    manifold, a, b, truth = reference(f"applied/{name}")
    found = manifold.geodesic(a, b, rtol=1e-6)
    assert found.ok.all()
    np.testing.assert_allclose(found.length, truth, rtol=accuracy)


@pytest.mark.parametrize(
    ("kind", "dim", "seed"),
    [
        ("polygons", 2, 1),
        ("layers", 2, 17),
        ("layers", 3, 45),
        ("valley", 10, 0),
        ("kernels", 3, 2),
        ("kernels", 12, 9),
        ("layer", 3, 4),
        ("passage", 3, 5),
        ("grid", 2, 6),
    ],
)
@pytest.mark.slow_except("layers-2-17", "valley-10-0")
def test_a_planted_route_is_not_missed(kind, dim, seed):
    space = planted_space(seed, kind=kind, dim=dim)
    a, b = space.pairs(6)
    found = space.manifold.geodesic(a, b, rtol=1e-6, errors="nan")
    assert not space.is_wrong(a, b, found).any()
    assert (found.length <= (1 + 1e-5) * space.distance(a, b)).all()


@pytest.mark.parametrize(
    ("seed", "pair"),
    [
        pytest.param(6058, 228, id="a head wave in a very thin layer"),
        pytest.param(6133, 142, id="more routes among polygons than a surface has"),
        pytest.param(6165, 115, id="a corner at the mouth of a passage"),
        pytest.param(6052, 26, id="a road outside the sample box"),
        pytest.param(5116, 151, id="two quadratures that err alike on a grid"),
        pytest.param(7060, 21, id="a road that holds every bend, and loses to the chord"),
        pytest.param(8079, 86, id="a valley of large cells, beside many small ones"),
        pytest.param(8103, 61, id="a road in a layer, between the centres of the cells"),
        pytest.param(7109, 5, id="a road that polylines are blind to"),
        pytest.param(9025, 4, id="a kernel's centre, beyond many copies of other minima"),
        pytest.param(11180, 66, id="a corner among large cells, beside many small ones"),
        pytest.param(9195, 94, id="a road that draws in every route on a surface"),
    ],
)
@pytest.mark.slow_except(
    "a head wave in a very thin layer", "a road that draws in every route on a surface"
)
def test_a_planted_pair_is_right(seed, pair):
    space = planted_space(seed)
    a, b = (ends[[pair]] for ends in space.pairs(pair + 1))
    found = space.manifold.geodesic(a, b, rtol=1e-6)
    assert found.ok and found.length - found.error <= (1 + 1e-7) * space.distance(a, b)


def test_the_error_on_a_grid_holds_where_two_quadratures_agree_on_the_length():
    space = planted_space(7153)
    a, b = (ends[191] for ends in space.pairs(192))
    found = space.manifold.geodesic(a, b)
    path = (found.path(np.linspace(0, 1, 200_001)) - space._origin) / space._unit
    steps = space._unit * np.linalg.norm(np.diff(path, axis=0), axis=1)
    measured = steps @ space._scene.slowness((path[1:] + path[:-1]) / 2)
    assert found.ok and abs(found.length - measured) <= found.error


def test_close_valleys_of_a_decoder_are_told_apart(reference):
    decoder = reference("decoders/decoder_2d")[0]
    a, via, b = [1.68369, 1.61089], [-1.04828, 0.45355], [-1.66351, 0.42423]
    whole, first, last = decoder.distance([a, a, via], [b, via, b], rtol=1e-5)
    assert whole <= (1 + 1e-5) * (first + last)


def test_a_head_wave_that_gains_little_is_found():
    layers = Manifold(XY, metric="Piecewise((0.4, y > 0), (0.56, True))^2")
    depth, cosine = 1.22, np.sqrt(1 - (0.4 / 0.56) ** 2)
    found = layers.geodesic([0, -1.2], [2.1, -0.02])
    assert found.ok and found.length == pytest.approx(0.4 * 2.1 + 0.56 * cosine * depth, rel=1e-8)


@pytest.mark.parametrize(("dim", "width"), [(3, 0.03), (12, 0.3)])
@pytest.mark.slow_cases("12-0.3")
def test_a_valley_off_the_chord_is_found_in_any_dimension(dim, width):
    def tube(rest):
        return f"(1 - 0.9*exp(-((x[1] - 1)^2 + {rest})/{width}^2))^2"

    ends = 3 * np.eye(dim)[0]
    found = Manifold({"x": dim}, metric=tube("sum(x[2:]^2)")).geodesic(-ends, ends, rtol=1e-6)
    # By symmetry the path keeps to one plane, where a roadmap sees every valley.
    in_the_plane = Manifold({"x": 2}, metric=tube("0")).distance([-3, 0], [3, 0])
    assert found.ok and found.length == pytest.approx(in_the_plane, rel=2e-6) and in_the_plane < 2.6


@pytest.mark.parametrize(("unit", "origin"), [(1e-5, 0), (1e4, 0), (1, 1e5)])
def test_units_and_origin_change_no_distance(reference, unit, origin):
    _, a, b, truth = reference("sinusoid")
    moved = Manifold(
        ["u", "v"],
        ["u", "v", "unit*(sin((u - origin)/unit) + sin((v - origin)/unit))"],
        parameters={"unit": unit, "origin": origin},
    )
    found = moved.distance(origin + unit * a[:50], origin + unit * b[:50], rtol=1e-6)
    np.testing.assert_allclose(found, unit * truth[:50], rtol=1e-6)


def test_a_cubic_surface_in_small_units_is_that_in_large_ones():
    saddle = Manifold(XY, [*XY, "(x^3 - 3*x*y^2)/unit^2"], parameters={"unit": 1})
    ends = np.array([[1, 0], [-1, 1]])
    small = saddle.with_parameters(unit=1e-5).distance(*(1e-5 * ends))
    assert small == pytest.approx(1e-5 * saddle.distance(*ends), rel=1e-7)


def test_a_route_with_more_corners_is_not_lost_to_its_clearance():
    boxes = [
        (1.3, 0.15, 0.08, 0.3),
        (0.42, -0.42, 0.19, 0.29),
        (0.68, -0.4, 0.08, 0.22),
        (0.5, -0.83, 0.09, 0.27),
    ]
    rules = [f"abs(x - {x}) > {w} or abs(y - ({y})) > {h}" for x, y, w, h in boxes]
    corners = np.array(
        [
            (1.45, 0.17),
            (1.38, -0.15),
            (1.22, -0.15),
            (0.61, -0.13),
            (0.23, -0.13),
            (0.23, -0.71),
            (0.29, -0.715),
        ]
    )
    found = Manifold(XY, metric=1, constraints=rules).geodesic(corners[0], corners[-1])
    assert found.ok
    assert found.length == pytest.approx(np.hypot(*np.diff(corners, axis=0).T).sum(), rel=1e-6)


def test_a_surface_with_a_logarithm_on_its_crease_unrolls():
    sheet = Manifold(XY, [*XY, "Piecewise((x^2*log(x), x > 0), (0, True))"])
    width = 1 + quad(lambda x: np.hypot(1, 2 * xlogy(x, x) + x), 0, 1.5, epsabs=1e-12)[0]
    found = sheet.geodesic([-1, 0], [1.5, 2])
    assert found.ok and found.length == pytest.approx(np.hypot(width, 2), rel=1e-8)


def test_costly_regions_that_no_path_visits_leave_no_doubt():
    assert symmfd.load(APPLIED / "sol.yaml").distance([0, 0, 0], [20, 0, 0]) == pytest.approx(
        5.996446
    )


def test_functions_keep_their_values_at_the_ends_of_their_range():
    line = Manifold(["x"], ["x", "cosh(x)", "sinh(-x)", "asinh(2.5e305*x)", "acosh(2.5e305*x)"])
    expected = [710, np.cosh(710), -np.sinh(710), np.arcsinh(1.775e308), np.arccosh(1.775e308)]
    np.testing.assert_allclose(line.embed([710]), expected, rtol=1e-13)


@pytest.mark.slow
def test_a_long_kernel_needs_little_stack(python):
    script = """
        import threading, numpy as np, symmfd
        rates = np.random.default_rng(0).normal(size=(400, 2)).round(3)
        waves = " + ".join(f"sin({p}*x + {q}*y)" for p, q in rates)
        sheet = symmfd.Manifold(["x", "y"], ["x", "y", waves])
        assert sheet._program.kernel("embedding")._is_long
        sheet.jacobian([0, 0])
        found = []
        threading.stack_size(1 << 16)
        thread = threading.Thread(target=lambda: found.append(sheet.jacobian([0.3, 0.4])[2]))
        thread.start(), thread.join()
        print(np.allclose(found[0], np.cos(rates @ [0.3, 0.4]) @ rates))
    """
    assert python(script).communicate()[0] == "True\n"


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_is_heard_between_two_short_runs_of_the_integrator(monkeypatch):
    from symmfd._geodesics.ivp import flow

    advance, steps = flow._advance, []

    def interrupted(space, rows, **job):
        steps.append(job["progress"][rows, flow.loop.STEPS_LEFT].sum())
        if len(steps) == 3:
            signal.raise_signal(signal.SIGINT)
        advance(space, rows, **job)

    monkeypatch.setattr(flow, "_advance", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        symmfd.load("torus").exp(np.zeros((300, 2)), [2e4, 7e3])
    signal.signal(signal.SIGINT, handler)
    assert max(steps) < 1e5


def test_an_exp_that_runs_out_of_steps_says_so():
    with pytest.raises(InputError, match="more steps"):
        symmfd.load("torus").exp([0, 0.1], [1e5, 3e4])


def test_a_broadcast_past_the_memory_is_refused_with_its_size():
    with pytest.raises(InputError, match="1,000,000,000,000 pairs"):
        symmfd.load("torus").distance(np.zeros((10**6, 1, 2)), np.ones((10**6, 2)))


@pytest.mark.parametrize(
    ("keys", "ends", "truth"),
    [
        ({"periodic": {"x": 6}}, ([0.1, 0], [5.8, 0]), 0.3),
        ({"gluings": [["x + 3", "y"]]}, ([0.1, 0], [2.8, 0]), 0.3),
        ({"constraints": ["x^2 + y^2 > 1"]}, ([-2, 0], [2, 0]), 2 * 3**0.5 + np.pi / 3),
    ],
)
def test_a_declared_distance_that_the_file_contradicts_is_not_used(keys, ends, truth):
    plane = Manifold(XY, metric=1, distance="hypot(a_x - b_x, a_y - b_y)", **keys)
    with pytest.warns(symmfd.SymmfdWarning, match="does not fit"):
        assert plane.distance(*ends) == pytest.approx(truth)


def test_a_declared_distance_for_one_period_serves_in_every_period():
    circle = Manifold(["t"], metric=1, periodic={"t": 6}, distance="3 - abs(3 - abs(a_t - b_t))")
    assert circle.distance([0.1], [17.8], method="closed_form") == pytest.approx(0.3)


@pytest.mark.parametrize("seed", range(26, 31))
def test_no_rotation_has_a_lower_cost_than_the_mean(seed):
    rotations = symmfd.load("rotation")
    X = rotations.sample(10, random_state=seed)
    tried = np.vstack([rotations.mean(X), rotations.sample(20_000, random_state=seed + 100)])
    assert (rotations.pairwise(tried, X) ** 2).sum(axis=1).argmin() == 0


@pytest.mark.slow
def test_the_mean_of_one_pole_under_two_names_is_that_pole():
    assert symmfd.load("earth").mean([[-90, 10], [-90, 170]])[0] == pytest.approx(-90, abs=1e-7)


def test_points_of_a_folded_decoder_are_located():
    rng = np.random.default_rng(3)
    weights = {
        "A": 1.5 * rng.normal(size=(40, 7)),
        "c": rng.normal(size=40),
        "B": rng.normal(size=(11, 40)),
    }
    decoder = Manifold({"z": 7}, "B @ tanh(A @ z + c)", parameters=weights)
    codes = decoder.sample(150, random_state=1)
    np.testing.assert_allclose(decoder.locate(decoder.embed(codes)), codes, atol=1e-7)


def test_the_fisher_metric_of_two_modes_is_exact():
    x, (w, first, second) = np.linspace(-16, 16, 3201), (0.3, -2.5, 2)
    p, q = (np.exp(-((x - mean) ** 2) / 2) / np.sqrt(2 * np.pi) for mean in (first, second))
    slopes = np.array([p - q, w * p * (x - first), (1 - w) * q * (x - second)])
    expected = 0.01 * slopes / (w * p + (1 - w) * q) @ slopes.T
    found = symmfd.load(APPLIED / "mixture3.yaml").metric([w, first, second])
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"line_element": "(hypot(d(x), d(y)) + d(x)/2)^2"}, "not a quadratic form"),
        ({"line_element": "(abs(d(x)) + abs(d(y)))^2"}, "not a quadratic form"),
        ({"embedding": "expm([[y, x], [-x, 0]])"}, "symmetric"),
    ],
)
def test_a_formula_that_gives_no_metric_is_refused_on_loading(keys, message):
    with pytest.raises(symmfd.DefinitionError, match=message):
        Manifold(XY, **keys)


def test_a_chart_that_covers_its_image_twice_outside_its_box_fails_the_check():
    arc = Manifold(["t"], ["cos(t)", "sin(t)"], sample={"t": [-2, 2]})
    assert [finding.name for finding in arc.check() if not finding.passed] == ["one-to-one"]


def test_a_step_back_from_far_out_in_hyperbolic_space_keeps_its_digits():
    far = np.array([0, 3e7])
    back = np.array([0, -np.hypot(1, 3e7) * (np.arcsinh(3e7) - 1)])
    np.testing.assert_allclose(
        symmfd.load("hyperboloid").exp(far, back), [0, np.sinh(1)], atol=1e-12
    )


def test_a_neighbour_is_within_its_own_distance():
    space = symmfd.load("spd", n=3)
    X, queries = space.sample(300, random_state=0), space.sample(40, random_state=1)
    for query, radii, rows in zip(queries, *space.nearest(X, queries, 2), strict=True):
        assert set(rows) == set(space.within(X, query, radii[-1]).indices)


@pytest.mark.parametrize("widths", [(40, 40), (40, 50)])
def test_a_choice_in_one_layer_stays_in_that_layer(widths):
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(widths[0], 2)), rng.normal(size=widths[::-1])
    leaky = "Piecewise(({0}, {0} > 0), ({0}/4, True))".format
    net = Manifold(
        {"z": 2},
        leaky("q"),
        parameters={"A": A, "B": B},
        definitions={"q": f"B @ {leaky('(A @ z)')}"},
    )
    inner = B @ np.maximum(A @ [1, -2], A @ [1, -2] / 4)
    np.testing.assert_allclose(net.embed([1, -2]), np.maximum(inner, inner / 4))


@pytest.mark.slow
def test_a_costly_region_that_no_path_visits_leaves_the_search_complete():
    """The Mueller-Brown potential. Its metric is e^200 times larger in a corner than in a well."""
    wells = [(-200, 1, 0, -1, 0, -10), (-100, 0, 0.5, -1, 0, -10)]
    wells += [(-170, -0.5, 1.5, -6.5, 11, -6.5), (15, -1, 1, 0.7, 0.6, 0.7)]
    potential = " + ".join(
        f"({h})*exp(({a})*(x - ({p}))^2 + ({b})*(x - ({p}))*(y - {q}) + ({c})*(y - {q})^2)"
        for h, p, q, a, b, c in wells
    )
    domain = {"x": [-1.5, 1.2], "y": [-0.5, 2]}
    manifold = Manifold(["x", "y"], metric=f"exp(({potential})/10)", domain=domain)
    found = manifold.geodesic([-0.558, 1.442], [0.623, 0.028])

    def cost(path):
        x, y = (path[1:] + path[:-1]).T / 2
        heights = sum(
            h * np.exp(a * (x - p) ** 2 + b * (x - p) * (y - q) + c * (y - q) ** 2)
            for h, p, q, a, b, c in wells
        )
        return np.exp(heights / 20) @ np.linalg.norm(np.diff(path, axis=0), axis=1)

    stops = [-0.558, 1.442], [-0.822, 0.624], [-0.05, 0.467], [0.212, 0.293], [0.623, 0.028]
    over_the_saddles = np.vstack([np.linspace(*leg, 2000) for leg in pairwise(stops)])
    assert found.ok and found.length < cost(over_the_saddles)
    assert found.length == pytest.approx(cost(found.path(np.linspace(0, 1, 200_001))), rel=1e-4)


@pytest.mark.slow
def test_a_road_between_the_nodes_of_a_solid_roadmap_is_found():
    space = planted_space(21, kind="grid", dim=3)
    a, b = (ends[[17]] for ends in space.pairs(30))
    assert not space.is_wrong(a, b, space.manifold.geodesic(a, b, rtol=1e-6)).any()

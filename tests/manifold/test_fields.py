"""From `rtol=1e-3` up, the pairs of a call may share a table of the metric and its fields."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import symmfd
from symmfd import Manifold
from symmfd._geodesics.fields import fields
from symmfd._geodesics.fields.costs import Costs
from symmfd._geodesics.fields.table import Table
from symmfd._geodesics.solution import Pairs
from symmfd._manifold.manifold import internals

APPLIED = Path(__file__).parents[1] / "reference" / "applied"


@pytest.fixture
def swept(monkeypatch):
    """The number of pairs in each run of the fields."""
    counts, measure = [], fields.lengths_and_errors
    monkeypatch.setattr(
        fields, "lengths_and_errors", lambda *given: counts.append(len(given[2])) or measure(*given)
    )
    return counts


def from_the_first(points):
    return Pairs(points, np.zeros(len(points) - 1, np.int64), np.arange(1, len(points)))


@pytest.mark.parametrize("dim", [2, 3])
def test_sweeping_converges_at_second_order_under_oblique_anisotropy(dim):
    """Hyperbolic space, in coordinates that are sheared."""
    names = ["x", "y", "h"][-dim:]
    squares = ["d(x + y)^2"] * (dim - 2) + ["d(y + 2*h)^2", "d(h)^2"]
    space = internals(Manifold(names, line_element=f"({' + '.join(squares)})/h^2")).space
    points = np.random.default_rng(0).uniform(0, 1, (200, dim)) + np.eye(dim)[-1]
    points[0] = 0.5 + np.eye(dim)[-1]
    plain = points @ np.array([[1, 0, 0], [1, 1, 0], [0, 2, 1]])[-dim:, -dim:]
    chords = np.linalg.norm(plain[1:] - plain[0], axis=1)
    truth = 2 * np.arcsinh(chords / (2 * np.sqrt(plain[1:, -1] * plain[0, -1])))
    box = np.array([[-1.5] * (dim - 1) + [0.7], [2.5] * (dim - 1) + [2.7]])
    coarse, fine = (
        np.abs(
            Table(space, box, np.full(dim, cells), 1e-4).measured(from_the_first(points)) - truth
        ).mean(axis=1)
        for cells in (16, 64)
    )
    assert fine[1] < coarse[1] / 8 and (fine < 0.001 * truth.mean()).all()
    assert coarse[0] < coarse[1] / 2, "a path errs less than its field"


def test_sources_that_share_a_register_get_the_fields_that_they_get_alone():
    """The metric changes 400-fold within a few cells, so some cones are far too steep."""
    steps = Manifold(["x", "y"], metric="exp(3*tanh(20*sin(2*x)*sin(3*y)))")
    table = Table(internals(steps).space, np.array([[-2, -2], [2, 2]]), np.array([90, 90]), 1e-4)
    points = np.random.default_rng(0).uniform(-2, 2, (20, 2))
    pairs = Pairs(points, *np.nonzero(1 - np.eye(20)))
    together = table.measured(pairs)[1]
    alone = np.concatenate([table.measured(pairs.take(pairs.first == k))[1] for k in range(20)])
    np.testing.assert_allclose(together, alone, rtol=2e-4)
    assert (together > 0.9 * np.exp(-1.5) * np.linalg.norm(pairs.a - pairs.b, axis=1)).all()


def test_a_field_goes_round_a_period_and_round_nodes_with_no_metric():
    strip = Manifold(
        ["x", "y"], metric="Piecewise((1, (x - 2)^2 + y^2 > 0.25), (-1, True))", periodic={"x": 8}
    )
    table = Table(internals(strip).space, np.array([[0, -2], [8, 2]]), np.array([400, 200]), 1e-4)
    paths, found = table.measured(from_the_first(np.array([[1, 0], [7.5, 1], [-5, 0.0]])))
    assert [paths[0], found[0]] == pytest.approx([np.hypot(1.5, 1)] * 2, rel=1e-3)
    # The hole is a staircase of cells, which costs the way round it up to two of them.
    assert 0 < found[1] - (3**0.5 + np.pi / 6) < 2 * 0.02
    assert np.isnan(paths[1])


def test_a_path_along_a_jump_is_not_shortened_by_interpolation():
    """A head wave, on an interface that lies anywhere between two rows of nodes."""
    layers = internals(Manifold(["x", "y"], metric="Piecewise((1, y < 0), (100, True))")).space
    ends = from_the_first(np.array([[-2, 0.001], [2, 0.001]]))
    for shift in np.linspace(0.002, 0.048, 6):
        table = Table(layers, np.array([[-2.5, -1], [2.5, 1]]) + shift, np.array([100, 40]), 1e-4)
        assert 4 <= table.measured(ends)[0][0] < 5


def test_a_few_pairs_get_honest_errors_too():
    hills = Manifold(["x", "y"], embedding=["x", "y", "sin(2*x)*sin(2*y)"])
    space, rng = internals(hills).space, np.random.default_rng(0)
    for _ in range(12):
        pairs = from_the_first(rng.uniform(-3, 3, (5, 2)))
        truth = hills.distance(pairs.a, pairs.b, rtol=1e-6)
        plan = replace(fields.Fields.of(space, pairs.points, 1, 10**6, 1e-2), costs=Costs(1e6, 5))
        tables = list(plan.improved(space, pairs))
        assert tables and all((np.abs(x - truth[rows]) <= e).all() for rows, x, e in tables)


@pytest.mark.parametrize("rtol", [1e-1, 1e-2])
@pytest.mark.slow_cases("0.1", "0.01")
def test_a_loose_matrix_on_a_decoder_is_within_its_tolerance(reference, swept, rtol):
    decoder, a, b, truth = reference("decoders/decoder_2d")
    matrix = decoder.pairwise(a, b, rtol=rtol, n_jobs=1)
    assert sum(swept) >= matrix.size
    np.testing.assert_allclose(matrix.diagonal(), truth, rtol=rtol)
    np.testing.assert_array_equal(decoder.pairwise(a, b, rtol=rtol, n_jobs=2), matrix)


@pytest.mark.slow
def test_one_source_serves_its_receivers_on_marmousi(public_data, swept):
    speeds = np.load(public_data / "marmousi.npz")["V"]
    ground = symmfd.load(APPLIED / "velocity_grid2.yaml", V=speeds, h=0.0125)
    table = np.loadtxt(APPLIED / "marmousi.csv", delimiter=",", skiprows=1)
    found = ground.distance(table[0, :2], table[:, 2:4], rtol=2e-2)
    assert swept
    np.testing.assert_allclose(found, table[:, 4], rtol=1e-2)


@pytest.mark.slow
def test_neighbours_by_fields_are_those_of_the_matrix(reference, swept):
    decoder, a, b, _ = reference("decoders/decoder_2d")
    matrix = decoder.pairwise(a[:20], b, rtol=1e-4)
    lengths, rows = decoder.nearest(b, a[:20], 40, rtol=0.05)
    assert swept
    np.testing.assert_allclose(lengths, np.sort(matrix)[:, :40], rtol=0.05)
    np.testing.assert_allclose(lengths, np.take_along_axis(matrix, rows, 1), rtol=0.05)
    swept.clear()
    radius = np.median(matrix)
    is_near = decoder.within(b, a[:20], radius, rtol=0.05).toarray() > 0
    assert (
        swept
        and is_near[matrix < 0.95 * radius].all()
        and not is_near[matrix > 1.06 * radius].any()
    )


@pytest.mark.slow
def test_a_road_too_narrow_for_any_table_is_left_to_the_solver(swept):
    road = Manifold(["x", "y"], metric="(1 - 0.9*exp(-((y - 0.317)/1e-4)^2))^2")
    found = road.distance([-2, 0], np.c_[np.linspace(1, 2, 8), np.zeros(8)], rtol=1e-2)
    assert not swept and (found < 1.1).all()


def test_errors_cover_ridges_and_paths_that_the_window_holds_back():
    """Its valleys run out of the points' box, and whole lines of targets have two equal routes."""
    waves = Manifold(["x", "y"], metric="exp(2*sin(2*x)*cos(y))")
    points = np.random.default_rng(1).uniform(-3, 3, (150, 2))
    pairs, space = Pairs(points, *np.triu_indices(len(points), 1)), internals(waves).space
    truth = waves.distance(pairs.a, pairs.b, rtol=1e-5)
    plan = replace(fields.Fields.of(space, points, 1, 10**6, 1e-2), costs=Costs(3000, 5))
    is_met = np.zeros(len(pairs), bool)
    for rows, lengths, errors in plan.improved(space, pairs):
        assert not (np.abs(lengths - truth[rows]) > errors).any()
        is_met[rows] = errors <= 1e-2 * lengths
    assert is_met.mean() > 0.5


@pytest.mark.parametrize(("unit", "origin"), [(1e-5, 0), (1e4, 3e7)])
@pytest.mark.slow_cases("1e-05-0")
def test_a_loose_matrix_on_a_torus_does_not_depend_on_units_or_origin(swept, unit, origin):
    def torus(unit, origin):
        u, v = (f"(({name} - {origin})/{unit})" for name in "uv")
        ring = [f"(2 + cos({v}) + 0.3*sin(3*{u}))*{turn}({u})" for turn in ("cos", "sin")]
        periods = dict.fromkeys("uv", f"2*pi*{unit}")
        return Manifold(["u", "v"], [*ring, f"sin({v})"], periodic=periods)

    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (150, 2))
    found = torus(unit, origin).pairwise(origin + unit * points, rtol=3e-2)
    assert swept
    np.testing.assert_allclose(found, torus(1, 0).pairwise(points, rtol=1e-5), rtol=3e-2)

"""The search's own parts: its cells, and the routes over them."""

import numpy as np
import pytest

from symmfd import Manifold, Status
from symmfd._geodesics.search import cache as roadmap_cache
from symmfd._geodesics.search import grid as grids
from symmfd._geodesics.search import roadmap
from symmfd._geodesics.search.boxes import widened
from symmfd._geodesics.search.cells import Cells, stencil
from symmfd._geodesics.search.lattice import Lattice

XY = ["x", "y"]


def cells_of(manifold):
    space = manifold._space
    return Cells(space, grids.grid_over(space, widened(space.domain, 1), 1), is_adaptive=True)


@pytest.fixture(params=[{}, {"periodic": {"y": "2*pi"}}], ids=["open", "periodic"])
def needle(request):
    height = "3*exp(-40*((x - 0.3)^2 + 2 - 2*cos(y)))"
    return cells_of(Manifold(XY, [*XY, height], **request.param))


@pytest.fixture
def wall():
    return cells_of(Manifold(XY, metric="1 + exp(-((x - 0.3*y)/0.003)^2)*tanh((y - 1)/0.003)^2"))


def test_cells_merge_on_the_plain_and_stay_fine_on_the_feature(needle):
    assert len(needle) < np.prod(needle.grid.shape) / 4
    flank, plain = needle.spans[needle.containing(np.array([[0.4, 0.1], [-2.5, 2.5]]))]
    assert flank <= 1 and plain >= 4


def test_cells_are_halved_down_to_a_gap_that_lies_between_all_probes(wall):
    on_it, beside = wall.widths[wall.containing(np.array([[0.3, 1], [-0.3, -1]]))]
    assert on_it.max() < 0.01 and beside.min() > 0.02 and not wall.unresolved.any()


def test_cells_tile_the_window(needle, wall):
    for cells in needle, wall:
        grid = cells.grid
        assert cells.widths.prod(axis=1).sum() == pytest.approx(np.prod(grid.upper - grid.lower))
        assert (cells.containing(cells.centres) == np.arange(len(cells))).all()


def test_touching_merged_cells_differ_in_size_by_a_factor_of_two_at_most(needle):
    neighbours, exists = needle.neighbours(stencil(2)[np.abs(stencil(2)).max(axis=1) == 1])
    assert (needle.spans[neighbours] <= 2 * needle.spans.clip(1)[:, None])[exists].all()


def test_detail_that_takes_too_many_cells_is_marked():
    assert cells_of(Manifold(XY, metric="2 + sin(900*x + 700*y)")).unresolved.any()


@pytest.mark.parametrize("dim", [2, 3, 5])
def test_the_lattice_lists_what_brute_force_finds(dim):
    generator = np.random.default_rng(dim)
    root = np.eye(dim) + generator.normal(size=(dim, dim)) / 3
    offsets, gram = generator.uniform(-0.5, 0.5, (20, dim)), root @ root.T
    turns = np.indices([9] * dim).reshape(dim, -1).T - 4
    squares = np.sort((((offsets[:, None] + turns) @ root) ** 2).sum(axis=2), axis=1)
    near = Lattice(gram).within(offsets, np.full(20, 0.3), 1000)
    assert near.complete.all()
    assert near.squares == pytest.approx(squares[squares <= squares[:, :1] + 0.3])
    assert near.squares == pytest.approx(
        (((offsets[near.targets] + near.turns) @ root) ** 2).sum(1)
    )


@pytest.mark.parametrize(
    "height", ["2*tanh(5*(x - 0.5*sin(2*y)))", "8*x*exp(-x^2 - y^2) + 3*y^3*exp(-x^2 - y^2)"]
)
@pytest.mark.slow
def test_a_far_wider_search_finds_nothing_shorter_on_steep_slopes(height, monkeypatch, sweep):
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 150 * sweep, 2))
    usual = Manifold(XY, [*XY, height]).distance(a, b, rtol=1e-6)
    monkeypatch.setitem(roadmap._MARGIN, 2, 0.25)
    monkeypatch.setitem(roadmap._CORNER, 2, 0.25)
    monkeypatch.setitem(roadmap._MOST_ROUTES, 2, 200)
    monkeypatch.setattr(grids, "_MILD_STRETCH", 1e-3)
    assert usual == pytest.approx(Manifold(XY, [*XY, height]).distance(a, b, rtol=1e-6), rel=2e-6)


def test_a_table_of_distances_leads_to_the_lengths_that_sweeps_do(monkeypatch):
    keys, (a, b) = (
        (XY, [*XY, "2*sin(x)*sin(y)"]),
        np.random.default_rng(0).uniform(-3, 3, (2, 300, 2)),
    )
    tabled = Manifold(*keys).distance(a, b)
    monkeypatch.setattr(roadmap, "MOST_NODES", 0)
    assert tabled == pytest.approx(Manifold(*keys).distance(a, b), rel=2e-8)


def test_tables_that_are_dropped_for_room_change_no_answer(monkeypatch):
    keys, (a, b) = (
        (XY, [*XY, "sin(x) + sin(y)"]),
        np.random.default_rng(0).uniform(-4, 4, (2, 50, 2)),
    )
    kept, crowded = Manifold(*keys).distance(a, b), Manifold(*keys)
    monkeypatch.setattr(roadmap_cache, "_TABLE_BYTES_KEPT", 0)
    assert crowded.distance(a, b).tolist() == crowded.distance(a, b).tolist() == kept.tolist()


@pytest.mark.parametrize(
    "keys",
    [
        {"embedding": [*XY, "2*x + 2*y + sin(x)*cos(y)"]},
        {"metric": "2 + sin(x)*cos(y)", "periodic": {"x": "2*pi", "y": "2*pi"}},
    ],
    ids=["sheared", "periodic"],
)
def test_a_lone_pair_takes_the_short_way_to_the_length_that_a_batch_has(keys):
    manifold, (a, b) = Manifold(XY, **keys), np.random.default_rng(0).uniform(-2, 2, (2, 60, 2))
    b[:5] = a[:5] + 1e-3
    alone = [manifold._geometry.spectral.single(*ends, 1e-8) for ends in zip(a, b, strict=True)]
    answered = np.array([length is not None for length in alone])
    assert answered[:5].all() and answered.mean() > 0.8
    found = np.array(alone, float)[answered]
    assert found == pytest.approx(manifold.distance(a, b)[answered], rel=1e-13)


@pytest.mark.parametrize("turns", [6, 11, 50])
@pytest.mark.slow_except("6")
def test_pairs_far_from_the_sample_box_are_searched_as_finely(turns):
    waves = Manifold(XY, [*XY, "sin(x + sin(y)) + 0.7*cos(2*y - x)"])
    ends = np.random.default_rng(0).uniform(-5, 5, (2, 600, 2))
    far = ends + 2 * np.pi * np.array([turns, turns // 3])
    assert waves.distance(*far, rtol=1e-6) == pytest.approx(waves.distance(*ends), rel=2e-6)


@pytest.mark.slow
def test_long_paths_over_many_hills_agree_with_their_mirror_images():
    """The grid is lopsided, so a mirror image is a second search with the same answer."""
    hills = Manifold(XY, [*XY, "sin(x) + sin(y)"])
    ends = np.random.default_rng(0).uniform(-20, 20, (2, 900, 2))
    there, mirrored = (hills.geodesic(*own, rtol=1e-6) for own in (ends, -ends))
    assert there.ok.mean() > 0.98
    assert there.length == pytest.approx(mirrored.length, rel=1e-5)


def test_a_path_with_too_many_rivals_says_so():
    a, b = np.random.default_rng(0).uniform(20, 35, (2, 20, 2))[:, :3]
    found = Manifold(XY, [*XY, "2*sin(x)*sin(y)"]).geodesic(-a, b, rtol=1e-6)
    assert Status.UNSEARCHED in found.status

"""The search's own parts: its cells, and the routes over them."""

import numpy as np
import pytest

from symmfd import Manifold
from symmfd._geodesics.search import grid as grids
from symmfd._geodesics.search import roadmap
from symmfd._geodesics.search.cells import Cells, stencil

XY = ["x", "y"]
WINDOW = (-3.0, -3.0), (3.0, 3.0)


@pytest.fixture(params=[{}, {"periodic": {"y": "2*pi"}}], ids=["open", "periodic"])
def needle(request):
    space = Manifold(XY, [*XY, "3*exp(-40*((x - 0.3)^2 + 2 - 2*cos(y)))"], **request.param)._space
    grid = grids.grid_over(space, grids.window_round(space, np.array(WINDOW)), 1, False)
    return space, grid, Cells(space.domain, grid)


def test_cells_merge_on_the_plain_and_stay_fine_on_the_feature(needle):
    _, grid, cells = needle
    assert len(cells) < np.prod(grid.shape) / 4
    flank, plain = cells.sizes[cells.containing(np.array([[0.4, 0.1], [-2.5, 2.5]]))]
    assert flank == 1 and plain >= 4


def test_merged_cells_tile_the_grid(needle):
    _, grid, cells = needle
    covered = np.zeros(grid.shape, int)
    for first, last in zip(cells.first, cells.last, strict=True):
        covered[first[0] : last[0] + 1, first[1] : last[1] + 1] += 1
    assert (covered == 1).all()


def test_touching_cells_differ_in_size_by_a_factor_of_two_at_most(needle):
    cells = needle[2]
    neighbours, exists = cells.neighbours(stencil(2)[np.abs(stencil(2)).max(axis=1) == 1])
    assert (cells.sizes[neighbours] <= 2 * cells.sizes[:, None])[exists].all()


@pytest.mark.parametrize(
    "height", ["2*tanh(5*(x - 0.5*sin(2*y)))", "8*x*exp(-x^2 - y^2) + 3*y^3*exp(-x^2 - y^2)"]
)
def test_a_far_wider_search_finds_nothing_shorter_on_steep_slopes(height, monkeypatch):
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 600, 2))
    usual = Manifold(XY, [*XY, height]).distance(a, b, rtol=1e-6)
    monkeypatch.setitem(roadmap._MARGIN, 2, 0.25)
    monkeypatch.setitem(roadmap._CORNER, 2, 0.25)
    monkeypatch.setitem(roadmap._MOST_ROUTES, 2, 200)
    monkeypatch.setattr(grids, "_MILD_STRETCH", 1e-3)
    assert usual == pytest.approx(Manifold(XY, [*XY, height]).distance(a, b, rtol=1e-6), rel=2e-6)

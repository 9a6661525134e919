"""The general solver's parts, one at a time, on spaces whose geodesics are known."""

from dataclasses import replace

import numpy as np
import pytest

from symmfd._compile.program import Program
from symmfd._definition.catalogue import find
from symmfd._geodesics.spectral.adaptivity import Fate
from symmfd._geodesics.spectral.barrier import refine_behind_barrier
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.fallbacks import Found
from symmfd._geodesics.spectral.meshing import refined
from symmfd._geodesics.spectral.newton import newton_solve
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geodesics.spectral.polyline_start import polyline_start
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.restarts import push_sideways
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space


def space_of(name, **keys):
    return Space(Program(find(name).replace(**keys), "numba"))


def chords(a, b, pieces=1):
    a, b = np.atleast_2d(a).astype(float), np.atleast_2d(b).astype(float)
    return Paths.chords(a, b - a, 6).split(np.full(len(a), pieces))


def of_one_pair(paths):
    return Candidates(paths, np.zeros(len(paths), np.int64), np.arange(len(paths)))


def nothing():
    return Incumbents.none(np.array([np.inf]), 2)


def solve(space, paths, **options):
    return newton_solve(space.program.kernel("energy"), paths, 1e-12, **options)


@pytest.mark.parametrize("pieces", [1, 2, 4])
def test_a_newton_solve_has_an_error_that_covers_the_truth_closely(pieces):
    found = solve(space_of("half_plane"), chords([-2, 1], [2, 1], pieces))
    miss = found.length.item() - np.arccosh(9)
    assert 0 < miss <= found.error.item() < 300 * miss


def test_a_newton_solve_gives_the_unit_covectors_at_the_ends():
    found = solve(space_of("half_plane"), chords([-1, 1], [1, 1], 4))
    assert found.gradient[0] == pytest.approx(np.array([[-1, -1], [1, -1]]) / np.sqrt(2), abs=1e-7)


def test_a_path_does_not_depend_on_those_that_share_its_register():
    space, ends = space_of("sinusoid"), np.random.default_rng(0).uniform(-3, 3, (2, 11, 2))
    paths = Paths.chords(ends[0], ends[1] - ends[0], 6).split(1 + np.arange(11) % 4)
    alone = [solve(space, paths.take(np.array([row]))).length.item() for row in range(11)]
    assert solve(space, paths).length.tolist() == alone


def test_a_newton_solve_refuses_a_kernel_of_another_layout():
    with pytest.raises(TypeError, match="no energy kernel"):
        newton_solve(space_of("half_plane").program.kernel("density"), chords([0, 1], [1, 1]), 1e-6)


@pytest.mark.parametrize("angle", [0.1, 2, 3.1])
def test_the_second_variation_falls_to_zero_at_a_conjugate_point(angle):
    found = solve(space_of("sphere"), chords([0, 0], [0, angle], 2), find_modes=True)
    assert found.second_variation.item() == pytest.approx(1 - (angle / np.pi) ** 2, abs=0.02)


def test_only_the_elements_that_hold_the_error_are_split():
    found = solve(space_of("half_plane"), chords([0, 1], [0, 2], 3))
    marked, yes = replace(found, indicator=np.array([0, 1e-3, 1e-12])), np.array([True])
    spans = refined(found.paths, marked, yes, yes, np.array([1e-6])).spans
    assert len(spans) > 3 and spans[[0, -1]] == pytest.approx(found.paths.spans[[0, -1]])


def test_an_unsound_round_is_undone():
    old, t = chords([-2, 1], [2, 1], 2), np.linspace(0, 1, 9)
    new, yes = solve(space_of("half_plane"), old), np.array([True])
    assert refined(old, new, ~yes, yes, np.array([1e-9])).at(t) == pytest.approx(old.at(t))


def test_the_shorter_way_wins_and_the_incumbents_given_are_left_alone():
    before, ways = nothing(), chords([[0, 0]] * 2, [[4, 0], [4 - 2 * np.pi, 0]])
    outcome = refine_freely(Problem(space_of("cylinder"), 1e-8), before, of_one_pair(ways))
    best = outcome.incumbents
    assert (best.length.item(), best.route.item()) == (pytest.approx(2 * np.pi - 4), 1)
    assert best.others.item() == 1 and before.length.item() == np.inf and not before.iterates


def test_a_second_start_on_the_same_geodesic_is_dropped_early():
    starts = Paths.joined([chords([-3, 1], [3, 1], 2), chords([-3, 1], [3, 1], 3)])
    outcome = refine_freely(Problem(space_of("half_plane"), 1e-12), nothing(), of_one_pair(starts))
    assert sorted(outcome.fate) == [Fate.SETTLED, Fate.BEATEN]
    assert outcome.incumbents.length.item() == pytest.approx(np.arccosh(19), rel=1e-12)


def test_a_path_that_leaves_the_domain_is_finished_behind_the_barrier():
    problem = Problem(space_of("half_plane", domain={"y": [0, 2]}), 1e-8)
    start = of_one_pair(chords([0, 1], [10, 1], 4))
    free = refine_freely(problem, nothing(), start)
    assert free.fate.item() == Fate.OUTSIDE and free.incumbents.length.item() == np.inf
    best = refine_behind_barrier(problem, nothing(), start, np.array([10.0])).incumbents
    truth = 2 * np.arccosh(2) + 5 - np.sqrt(3)
    assert best.on_boundary.item() and 0 < best.length.item() - truth <= best.error.item() < 1e-6


def test_a_path_that_nears_a_pole_is_handed_over():
    space = space_of("sphere")
    problem = Problem(space, 1e-8, Poles.of(space))
    outcome = refine_freely(problem, nothing(), of_one_pair(chords([1.2, 0], [1.2, 3.14], 4)))
    assert outcome.fate.item() == Fate.POLAR and len(outcome.polar) == 1


def test_the_regular_chart_at_a_pole_is_undone_by_folding():
    poles, path = Poles.of(space_of("sphere")), chords([0.2, -1], [1.2, 2], 4)
    t = np.linspace(0, 1, 7)
    assert poles.folded(poles.unfolded(path).at(t)) == pytest.approx(path.at(t), abs=1e-3)
    assert Poles.of(space_of("cylinder")) is None


def test_a_sideways_push_leaves_a_geodesic_over_a_hilltop():
    problem = Problem(space_of("monge_patch"), 1e-8, find_modes=True)
    over = refine_freely(problem, nothing(), of_one_pair(chords([-2, 0], [2, 0], 4))).incumbents
    around = push_sideways(problem, Found(over), np.array([0])).best
    assert around.length.item() < 0.9 * over.length.item()


def test_a_polyline_start_comes_near_the_geodesic_in_a_badly_scaled_chart():
    line = Paths.chords(np.array([[-100, 1e-3]]), np.array([[200.0, 0]]))
    start = polyline_start(space_of("half_plane"), line)
    assert start.at(np.array([0.5]))[0, 0] == pytest.approx([0, 100], abs=10)

"""The local solver's parts, one at a time, on spaces whose geodesics are known."""

from dataclasses import replace

import numpy as np
import pytest

from symmfd import Manifold
from symmfd._compile.program import Program
from symmfd._definition.catalogue import find
from symmfd._geodesics.refinement.attempts import attempt
from symmfd._geodesics.refinement.continuation import polyline_start
from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents
from symmfd._geodesics.refinement.loops.pool_signature import (
    BEATEN,
    CONVERGED,
    DIVERGED,
    INFEASIBLE,
    POLAR,
)
from symmfd._geodesics.refinement.loops.signatures import SECOND_VARIATION
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geodesics.refinement.newton import Problem, newton_solve
from symmfd._geodesics.refinement.poles import Poles
from symmfd._geodesics.refinement.pool import Outcome
from symmfd._geodesics.restarts.minima import Minima
from symmfd._geodesics.solution import FULL_EFFORT
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space


def space_of(name, **keys):
    return Space(Program(find(name).replace(**keys), "numba"))


def chords(a, b, pieces=1):
    a, b = np.atleast_2d(a).astype(float), np.atleast_2d(b).astype(float)
    return Paths.chords(a, b - a, 6).split(np.full(len(a), pieces))


def refined(problem, paths, best=None):
    """All the paths are candidates of one pair."""
    candidates = Candidates(paths, np.zeros(len(paths), np.int64), np.arange(len(paths)))
    return attempt(
        problem.with_constraints(), best or Incumbents.none(np.array([np.inf]), 2), candidates
    )


def solve(space, paths, **options):
    return newton_solve(Problem(space, 1e-12, **options), Mesh.unmarked(paths))


@pytest.mark.parametrize("rtol", [1e-2, 1e-4, 1e-7])
def test_the_error_covers_the_truth(rtol):
    best = refined(Problem(space_of("half_plane"), rtol), chords([-2, 1], [2, 1])).best
    assert 0 < best.length.item() - np.arccosh(9) <= best.error.item() <= rtol * best.length.item()


def test_a_newton_solve_gives_the_unit_covectors_at_the_ends():
    found = solve(space_of("half_plane"), chords([-1, 1], [1, 1], 4))
    assert found.gradient[0] == pytest.approx(np.array([[-1, -1], [1, -1]]) / np.sqrt(2), abs=1e-7)


def test_a_path_does_not_depend_on_those_that_share_its_register():
    space, ends = space_of("sinusoid"), np.random.default_rng(0).uniform(-3, 3, (2, 11, 2))
    paths = Paths.chords(ends[0], ends[1] - ends[0], 6).split(1 + np.arange(11) % 4)
    alone = [solve(space, paths.take(np.array([row]))).length.item() for row in range(11)]
    assert solve(space, paths).length.tolist() == alone


@pytest.mark.parametrize("angle", [0.1, 2, 3.1])
def test_the_second_variation_falls_to_zero_at_a_conjugate_point(angle):
    found = solve(space_of("sphere"), chords([0, 0], [0, angle], 2), tries_both_sides=True)
    stiffness = found.job.per_path[0, SECOND_VARIATION]
    assert stiffness == pytest.approx(1 - (angle / np.pi) ** 2, abs=0.02)


def test_the_shorter_way_wins_and_the_incumbents_given_are_left_alone():
    before = Incumbents.none(np.array([np.inf]), 2)
    ways = chords([[0, 0]] * 2, [[4, 0], [4 - 2 * np.pi, 0]])
    best = refined(Problem(space_of("cylinder"), 1e-8), ways, before).best
    assert (best.length.item(), best.route.item()) == (pytest.approx(2 * np.pi - 4), 1)
    assert before.length.item() == np.inf and not before.stores


def test_a_second_start_on_the_same_geodesic_is_dropped_early():
    starts = Paths.joined([chords([-3, 1], [3, 1], 2), chords([-3, 1], [3, 1], 3)])
    outcome = refined(Problem(space_of("half_plane"), 1e-12), starts)
    assert sorted(outcome.ending) == [CONVERGED, BEATEN]
    assert outcome.best.length.item() == pytest.approx(np.arccosh(19), rel=1e-12)


def test_a_path_that_leaves_the_domain_is_held_by_walls():
    problem, start = (
        Problem(space_of("half_plane", domain={"y": [0, 2]}), 1e-8),
        chords([0, 1], [10, 1], 4),
    )
    free = refined(problem, start)
    assert free.ending.item() == INFEASIBLE and free.best.length.item() == np.inf
    best = refined(replace(problem, has_walls=True), start).best
    truth = 2 * np.arccosh(2) + 5 - np.sqrt(3)
    assert best.on_boundary.item() and 0 < best.length.item() - truth <= best.error.item() < 1e-6


def test_a_start_that_dips_across_a_crease_escapes_from_it():
    space = Manifold(["x", "y"], metric="Piecewise((1, y < 1), (4, True))")._space
    dip = Paths.polylines(np.array([[[0, 0], [1, 1.5], [2, 0.0]]])).raised(6)
    assert refined(Problem(space, 1e-8), dip).best.length.item() == pytest.approx(2, rel=1e-8)


def test_a_path_that_nears_a_pole_is_handed_over():
    space = space_of("sphere")
    outcome = refined(Problem(space, 1e-8, poles=Poles.of(space)), chords([1.2, 0], [1.2, 3.14], 4))
    assert outcome.ending.item() == POLAR and len(outcome.best.polar) == 1


def test_the_regular_chart_at_a_pole_is_undone_by_folding():
    poles, path = Poles.of(space_of("sphere")), chords([0.2, -1], [1.2, 2], 4)
    t = np.linspace(0, 1, 7)
    assert poles.folded(poles.unfolded(path).at(t)) == pytest.approx(path.at(t), abs=1e-3)
    assert Poles.of(space_of("cylinder")) is None


def test_a_sideways_push_leaves_a_geodesic_over_a_hilltop():
    problem, start = Problem(space_of("monge_patch"), 1e-8), chords([-2, 0], [2, 0], 4)
    over, around = (
        refined(replace(problem, tries_both_sides=k), start).best for k in (False, True)
    )
    assert around.length.item() < 0.9 * over.length.item()


def test_a_polyline_start_comes_near_the_geodesic_in_a_badly_scaled_chart():
    line = Paths.chords(np.array([[-100, 1e-3]]), np.array([[200.0, 0]]))
    start = polyline_start(space_of("half_plane"), line, FULL_EFFORT)
    assert start.at(np.array([0.5]))[0, 0] == pytest.approx([0, 100], abs=10)


def test_a_local_minimum_is_new_once_and_the_incumbent_never_is():
    minima, best = Minima(2), Incumbents.none(np.array([1.0, 5.0]), 2)

    def add(pairs, lengths, ending=CONVERGED):
        table = np.c_[np.full(len(pairs), ending), np.array(lengths) - 3e-3, lengths]
        return minima.add(best, Outcome(best, table), np.array(pairs)).tolist()

    assert add([0, 1, 0, 0], [2, 2, 2.001, 1.0005]) == [True, True, False, False]
    assert add([0, 0], [2, 2.1]) == [False, True]
    assert add([0], [3], DIVERGED) == [False]

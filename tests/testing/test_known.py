"""The generator itself: its truths must be right before they can judge the solver."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import yaml

import symmfd
from symmfd.testing import KnownSpace, known_space
from symmfd.testing.__main__ import main
from symmfd.testing._models import to_the_lattice


@pytest.mark.parametrize("seed", [*range(15), *range(45, 50)])
def test_the_truth_grows_at_unit_speed_in_the_metric_of_the_formulas(seed):
    space = known_space(seed)
    manifold = symmfd.Manifold(**space.keys, backend="numpy")
    a, b = space.pairs(40)
    slopes = [
        (space.distance(a + step, b) - space.distance(a - step, b)) / 2e-7
        for step in 1e-7 * np.eye(manifold.dim)
    ]
    squares = np.einsum("in,nij,jn->n", slopes, np.linalg.inv(manifold.metric(a)), slopes)
    assert squares == pytest.approx(1, abs=1e-3)
    assert space.distance(a, a) == pytest.approx(0, abs=1e-12)


def test_the_nearest_lattice_point_is_that_of_an_exhaustive_search():
    rng = np.random.default_rng(0)
    basis = np.eye(4) + np.triu(rng.uniform(-1.2, 1.2, (4, 4)), 1)
    steps = rng.uniform(-1, 1, (100, 4))
    everywhere = np.array(list(itertools.product(range(-6, 7), repeat=4)))
    least = np.linalg.norm((steps[:, None] - everywhere) @ basis.T, axis=2).min(axis=1)
    assert to_the_lattice(basis, steps) == pytest.approx(least, rel=1e-12)
    assert (np.linalg.norm((steps - np.rint(steps)) @ basis.T, axis=1) > 1.01 * least).any()


def test_a_seed_and_a_row_name_a_pair_and_forty_seeds_cover_every_kind_and_dimension():
    assert known_space(13).keys == known_space(13).keys != known_space(53).keys
    assert np.array_equal(known_space(13).pairs(5), np.array(known_space(13).pairs(50))[:, :5])
    assert len({known_space(seed).description.split("(")[0] for seed in range(7, 47)}) == 40


def test_only_a_wrong_answer_that_is_ok_counts_as_wrong():
    space = known_space(0)
    a, b = space.pairs(3)
    found = space.manifold.geodesic(a, b)
    off = space.distance(a, b) + np.array([0, 1e-5, 1e-5])
    found = replace(found, length=off, error=np.zeros(3), status=np.array([0, 0, 1]))
    assert space.is_wrong(a, b, found).tolist() == [False, True, False]


def test_the_command_shows_a_file_and_fails_on_a_wrong_answer(capsys, monkeypatch):
    assert main(["--seeds", "3", "--show"]) == 0
    assert yaml.safe_load(capsys.readouterr().out) == known_space(3).keys
    monkeypatch.setattr(KnownSpace, "distance", lambda self, a, b: np.full(len(a), 1e3))
    assert main(["--seeds", "0", "--pairs", "4"]) == 1
    assert "4 pairs on 1 spaces: 4 wrong" in capsys.readouterr().out


@pytest.mark.parametrize("seed", [0, 1, 5, 7, 10, 14, 16, 17, 21, 23, 53, 112])
@pytest.mark.slow_cases("7", "14", "23", "112")
def test_the_solver_is_never_wrong_in_silence_on_generated_spaces(seed):
    space = known_space(seed)
    a, b = space.pairs(20)
    found = space.manifold.geodesic(a, b, errors="nan")
    assert not space.is_wrong(a, b, found).any() and found.ok.mean() >= 0.9


@pytest.mark.slow
def test_a_step_that_no_roadmap_resolves_still_has_right_lengths():
    space = known_space(46)
    a, b = space.pairs(4)
    found = space.manifold.geodesic(a, b)
    np.testing.assert_allclose(found.length, space.distance(a, b), rtol=1e-8)


@pytest.mark.parametrize(("seed", "row"), [(85, 424), (529, 333), (529, 413)])
@pytest.mark.slow
def test_a_corner_on_a_pole_with_an_uneven_angle_is_not_passed_as_shortest(seed, row):
    space = known_space(seed)
    a, b = (ends[[row]] for ends in space.pairs(820))
    found = space.manifold.geodesic(a, b)
    assert found.length - found.error <= space.distance(a, b) * (1 + 1e-9)

"""Elements, their quadrature, and the operations on chains of them."""

import numpy as np
import pytest

from symmfd._geometry.basis import basis, gauss, rule_table
from symmfd._geometry.paths import Paths

T = np.linspace(0, 1, 41)


@pytest.fixture
def curves():
    t = np.linspace(0, 1, 101)
    points = np.stack([np.c_[t, np.sin(3 * t)], np.c_[2 - t**2, 5 + t], np.c_[-t, t**3]])
    return Paths.polylines(points).fitted(np.array([3, 1, 2]), 6)


def test_inner_basis_functions_vanish_at_the_ends_and_have_orthonormal_slopes():
    s, weights = gauss(8)
    slopes = basis(6, s)[1][:, 1:-1]
    assert (slopes.T * weights) @ slopes == pytest.approx(np.eye(5), abs=1e-13)
    assert basis(6, np.array([0.0, 1.0]))[0] == pytest.approx(np.eye(7)[[0, -1]], abs=1e-15)


def test_a_rule_gives_running_integrals():
    s = gauss(8)[0]
    assert rule_table(6, 8)[-8:] @ s**5 == pytest.approx(s**6 / 6, abs=1e-14)


def test_splitting_and_raising_keep_the_curves(curves):
    split = curves.split(np.array([1, 4, 2, 3, 1, 2]))
    assert split.counts.tolist() == [7, 3, 3]
    assert split.at(T) == pytest.approx(curves.at(T), abs=1e-13)
    assert curves.raised(9).at(T) == pytest.approx(curves.at(T), abs=1e-14)


def test_taking_and_joining_keep_each_curve(curves):
    shuffled = Paths.joined([curves.take(np.array([2])), curves.take(np.array([0, 0]))])
    assert shuffled.at(T) == pytest.approx(curves.at(T)[[2, 0, 0]], abs=1e-14)


def test_stretching_moves_the_end_and_not_the_start(curves):
    change = np.array([[1.0, 0], [0, -2], [0, 0]])
    moved = curves.stretched(change, curves.spans).at(T) - curves.at(T)
    assert moved == pytest.approx(T[:, None] * change[:, None], abs=1e-13)


def test_a_very_short_path_keeps_its_digits():
    chord = Paths.chords(np.array([[1e6]]), np.array([[1e-12]]), 6).split(np.array([4]))
    assert chord.steps.item() == 1e-12


def test_a_fitted_path_keeps_its_ends_and_follows_its_polyline():
    t = np.linspace(0, 1, 101)
    curves = np.stack([np.c_[t, np.sin(3 * t)], np.c_[2 - t**2, 5 + t]])
    smooth = Paths.polylines(curves).fitted(np.array([3, 1]), 6)
    assert smooth.counts.tolist() == [3, 1]
    assert smooth.at(t) == pytest.approx(curves, abs=2e-4)
    assert smooth.at(t)[:, [0, -1]] == pytest.approx(curves[:, [0, -1]], abs=1e-15)


def test_elements_gather_where_the_weight_is():
    line = Paths.polylines(np.linspace(0, 1, 5)[None, :, None])
    smooth = line.fitted(np.array([4]), 6, np.array([0.5, 0.5, 2, 1]))
    assert smooth.spans == pytest.approx([0.5, 0.125, 0.125, 0.25])

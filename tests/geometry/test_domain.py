import numpy as np
import pytest

from symmfd._compile.program import Program
from symmfd._definition.definition import Definition
from symmfd._geometry.domain import Domain
from symmfd._geometry.paths import Paths


def domain(**keys):
    return Domain(Program(Definition({"coordinates": ["x", "y"], "metric": 1, **keys}), "numba"))


def test_a_difference_goes_the_short_way_round_a_period():
    steps = domain(periodic={"x": 10}).difference([[1, 1], [-48, 0]], [[9, 9], [3, 0]])
    assert steps == pytest.approx(np.array([[-2, 8], [1, 0]]))


def test_projection_gives_the_nearest_point_outside_a_disc():
    points = np.array([[0.3, 0.4], [2, 0], [0, -0.1]])
    moved = domain(constraints="sqrt(x^2 + y^2) > 1").project(points)
    assert moved == pytest.approx(np.array([[0.6, 0.8], [2, 0], [0, -1]]))


@pytest.mark.parametrize("width", [1e-1, 1e-3, 1e-6])
def test_a_chord_through_a_thin_obstacle_is_blocked(width):
    outside = domain(constraints=f"((x - 0.3137)/{width})^2 + y^2 > 1")
    chords = Paths.chords(np.array([[-2, 0.5], [-2, 1.001]]), np.array([[4.0, 0], [4, 0]]))
    assert outside.leaves(chords).tolist() == [True, False]


def test_a_path_may_lie_along_a_bound():
    chords = Paths.chords(np.array([[0, 0.3], [0, 0.3]]), np.array([[5, 0], [5, 1e-9]]))
    assert domain(domain={"y": [0, 0.3]}).leaves(chords).tolist() == [False, True]

"""Newton's steps by conjugate gradients, beside the exact ones."""

import numpy as np
import pytest

from symmfd import Manifold
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geodesics.refinement.newton import Problem, newton_solve
from symmfd._geodesics.refinement.truncated import truncated_newton
from symmfd._geometry.paths import Paths

DIM = 16
NAMES = [f"x{i}" for i in range(DIM)]
UNITS = [10.0 ** (i % 7 - 3) for i in range(DIM)]
SPACES = {
    "low rank": {"coordinates": {"x": DIM}, "embedding": ["x", "sum(sin(x[:-1])*x[1:])/2"]},
    "conformal": {"coordinates": {"x": DIM}, "metric": "exp(sum(sin(x))/4)"},
    "diagonal, in many units": {
        "coordinates": NAMES,
        "metric": [f"{u}*exp(x0/4 + x{i}/2)" for i, u in enumerate(UNITS[1:] + UNITS[:1])],
    },
}


@pytest.fixture(scope="module", params=SPACES)
def space(request):
    return Manifold(**SPACES[request.param])._space


def chords(space, degree):
    scales = space.scales(np.zeros((1, DIM)))
    a, b = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 11, DIM)) * scales.min() / scales
    return Paths.chords(a, b - a, degree).split(2 + np.arange(11) % 3)


@pytest.mark.parametrize("degree", [2, 6])
@pytest.mark.slow_cases(
    "low rank-2", "conformal-2", "low rank-6", "conformal-6", "diagonal, in many units-2"
)
def test_they_end_where_the_exact_steps_do(space, degree):
    paths = chords(space, degree)
    exact = newton_solve(Problem(space, 1e-12), Mesh.unmarked(paths)).paths.coefficients
    gap = truncated_newton(Problem(space, 1e-12), paths).coefficients - exact
    assert np.abs(gap).max() < 1e-5 * np.abs(paths.coefficients - exact).max()


def test_a_path_does_not_depend_on_those_that_share_its_register(space):
    paths = chords(space, 6)
    alone = [
        truncated_newton(Problem(space, 1e-6), paths.take(np.array([row])))
        for row in range(len(paths))
    ]
    together = truncated_newton(Problem(space, 1e-6), paths).coefficients
    assert np.array_equal(together, np.concatenate([own.coefficients for own in alone]))


def test_hyperbolic_distances_in_a_sheared_chart_of_many_dimensions():
    lengths = "(d(x0) + d(x1))^2 + " + " + ".join(f"d({name})^2" for name in NAMES[1:-1])
    chart = Manifold(NAMES, line_element=f"exp(2*x15)*({lengths}) + d(x15)^2")
    ends = np.random.default_rng(0).uniform(-1, 1, (2, 9, DIM))
    flat, heights = ends[..., :-1].copy(), np.exp(-ends[..., -1])
    flat[..., 0] += flat[..., 1]
    squares = ((flat[0] - flat[1]) ** 2).sum(axis=1) + (heights[0] - heights[1]) ** 2
    truth = np.arccosh(1 + squares / (2 * heights[0] * heights[1]))
    assert chart.distance(*ends, method="spectral") == pytest.approx(truth, rel=1e-8)

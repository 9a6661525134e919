import math

import numpy as np
import pytest

import symmfd
from symmfd import MMC, InputError, generalization_bound

X = np.random.default_rng(0).normal(size=(40, 2))


def test_flat_space_has_the_constants_of_the_theorem():
    bound = generalization_bound(None, [[3, 4], [0, 1]], np.diag([2, 1]), delta=0.1, lipschitz=3)
    assert (bound.c_f, bound.c_l, bound.c_b) == pytest.approx((1, math.sqrt(17), 25))
    largest_loss = 3 * 4 * math.sqrt(17) * 25
    assert float(bound) == pytest.approx(largest_loss * (2 + math.sqrt(2 * math.log(10))))


def test_the_bound_falls_as_the_root_of_the_sample_size():
    few, many = (generalization_bound("helicoid", X, n_samples=n).value for n in (100, 10_000))
    assert few == pytest.approx(10 * many)


def test_c_f_is_taken_where_l_puts_the_points():
    bound = generalization_bound("helicoid", X, np.diag([3, 1]))
    assert bound.c_f == pytest.approx(1 + 9 * np.max(X[:, 0] ** 2))


@pytest.mark.slow
def test_c_f_covers_a_hill_between_the_points_and_a_way_round_a_hole():
    ring = 1.2 * X / np.linalg.norm(X, axis=1, keepdims=True)
    chords = np.linalg.norm(ring[:, None] - ring, axis=2) + np.eye(len(ring))
    for keys in (
        {"metric": "1 + 9*exp(-9*(x^2 + y^2))"},
        {"metric": 1, "constraints": ["x^2 + y^2 > 1"]},
    ):
        manifold = symmfd.Manifold(coordinates=["x", "y"], **keys)
        stretch = np.max(manifold.pairwise(ring, rtol=1e-4) / chords) ** 2
        assert generalization_bound(manifold, ring).c_f >= 0.99 * stretch > 1.1


def test_a_fitted_learner_stands_for_its_matrix():
    model = MMC("hyperboloid").fit(X, X[:, 0] > 0)
    assert generalization_bound("hyperboloid", X, model) == generalization_bound(
        "hyperboloid", X, model.components_
    )
    with pytest.raises(InputError, match="another manifold"):
        generalization_bound("helicoid", X, model)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"delta": 1}, "delta"),
        ({"delta": 0}, "delta"),
        ({"L": np.eye(3)}, "2 by 2"),
        ({"n_samples": 1}, "n_samples"),
        ({"X": X[0]}, "two points"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        generalization_bound(**{"manifold": None, "X": X, **arguments})

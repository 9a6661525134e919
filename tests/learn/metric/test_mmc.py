import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime

import symmfd
from symmfd import MMC, InputError
from symmfd._learn.metric.pair_losses import Ratio
from symmfd._learn.metric.pairs import pairs_from_labels
from symmfd._manifold.manifold import internals
from symmfd._manifold.request import Request


def cloud(n=40):
    return np.random.default_rng(0).normal(size=(n, 2))


def all_pairs(y):
    pairs = np.array(list(itertools.combinations(range(len(y)), 2)))
    same = y[pairs[:, 0]] == y[pairs[:, 1]]
    return pairs[same], pairs[~same]


def test_labels_mean_all_their_pairs():
    X = cloud()
    y = (X[:, 0] > 0).astype(int)
    similar, dissimilar = all_pairs(y)
    from_pairs = MMC("hyperboloid").fit(X, similar=similar, dissimilar=dissimilar).components_
    np.testing.assert_allclose(MMC("hyperboloid").fit(X, y).components_, from_pairs, atol=1e-6)
    assert np.linalg.det(from_pairs) == pytest.approx(1)


def test_a_sample_of_pairs_is_distinct_and_of_the_right_kind():
    codes = np.random.default_rng(0).integers(4, size=50)
    samples = pairs_from_labels(codes, 100, np.random.default_rng(0))
    for sample, every in zip(samples, all_pairs(codes), strict=True):
        assert sample.total == len(every)
        assert len({*map(frozenset, sample.rows)} & {*map(frozenset, every)}) == 100


def test_with_similar_pairs_alone_flat_space_is_whitened():
    X = cloud(200) @ np.array([[3, 1], [0, 0.3]])
    similar = np.arange(200).reshape(-1, 2)
    moved = MMC(regularization=0, tol=1e-12).fit(X, similar=similar).transform(X)
    differences = moved[similar[:, 0]] - moved[similar[:, 1]]
    assert np.linalg.cond(differences) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("axis", [0, 1])
def test_dissimilar_pairs_stretch_the_way_they_point(axis):
    X = np.vstack([cloud(), cloud() + np.eye(2)[axis]])
    similar, dissimilar = np.arange(40).reshape(-1, 2), np.arange(80).reshape(2, -1).T
    without, with_them = (
        MMC("hyperboloid").fit(X, similar=similar, dissimilar=pairs).components_[:, axis]
        for pairs in (None, dissimilar)
    )
    assert np.linalg.norm(with_them) > 1.2 * np.linalg.norm(without)


def test_round_classes_with_nothing_to_push_are_left_alone():
    X, similar = cloud(2000), np.arange(2000).reshape(-1, 2)
    np.testing.assert_allclose(MMC().fit(X, similar=similar).components_, np.eye(2), atol=0.05)


def test_the_papers_objective_is_minimised_within_its_bounds():
    X = cloud(20)
    y = (X[:, 0] > 0).astype(int)
    manifold, (similar, dissimilar) = symmfd.load("hyperboloid"), all_pairs(y)

    def objective(matrix):
        D = manifold.pairwise(X @ matrix.T)
        return D[tuple(similar.T)].sum() - 0.7 * D[tuple(dissimilar.T)].sum()

    matrix = MMC(manifold, objective="paper", push_weight=0.7).fit(X, y).components_
    stretches = np.linalg.svd(matrix, compute_uv=False)
    assert 0.25 - 1e-9 <= stretches.min() <= stretches.max() <= 4 + 1e-9
    grid = itertools.product([0.25, 0.5, 1, 2, 4], repeat=2)
    assert objective(matrix) <= min(objective(np.diag(diagonal)) for diagonal in grid)


@pytest.mark.parametrize("manifold", ["euclidean", "hyperboloid", "helicoid"])
@pytest.mark.parametrize("keep_volume", [True, False])
def test_the_gradient_agrees_with_finite_differences(manifold, keep_volume):
    measure = internals(symmfd.load(manifold)).squared_lengths(
        cloud(), np.arange(40).reshape(-1, 2), Request(rtol=1e-6, n_jobs=1)
    )
    loss = Ratio(
        n_similar=8, push_weight=0.5, stiffness=0.1, keep_volume=keep_volume, rest=np.eye(2)
    )
    matrix = loss.normalize(np.array([[0.9, 0.2], [-0.1, 0.6]]))

    def value(entries):
        allowed = loss.normalize(entries.reshape(2, 2))
        return loss(allowed, measure(allowed))[0]

    gradient = loss(matrix, measure(matrix))[1].ravel()
    np.testing.assert_allclose(gradient, approx_fprime(matrix.ravel(), value, 1e-4), atol=2e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "y is None"),
        ({"y": [0, 1] * 20, "similar": [(0, 1)]}, "not both"),
        ({"similar": []}, "both empty"),
        ({"similar": [(0, 1), (2, 40)]}, r"similar\[1\] = \[2, 40\]"),
        ({"dissimilar": [(-1, 1)]}, r"dissimilar\[0\]"),
        ({"similar": [(0, 1.5)]}, "row numbers"),
        ({"similar": [0, 1, 2]}, "shape"),
    ],
)
def test_bad_pairs_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        MMC().fit(cloud(), **arguments)


def test_the_first_example_separates_the_strips_only_with_learning(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "helicoid_strips.py"))
    rows = capsys.readouterr().out.splitlines()[1:5]
    in_space, on_the_helicoid, learned, _ = (float(row.split()[-1]) for row in rows)
    assert max(in_space, on_the_helicoid) < 0.2
    assert learned >= 0.95

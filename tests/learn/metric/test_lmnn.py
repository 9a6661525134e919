from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import symmfd
from symmfd import LMNN
from symmfd._learn.distances import Distances
from symmfd._learn.metric.families import LinearMaps
from symmfd._learn.metric.supervision import Supervision


def overlapping(n=45):
    y = np.arange(n) % 3
    return np.random.default_rng(0).normal(np.outer(y - 1, [0.6, 0.2]), (0.3, 0.8)), y


def by_definition(manifold, X, y, matrix, power, k=3):
    """The loss summed over every triplet."""
    same = y[:, None] == y
    plain = np.where(same, manifold.pairwise(X), np.inf)
    targets = plain.argsort(axis=1)[:, 1 : k + 1]
    D = manifold.pairwise(X @ matrix.T) ** power
    pulled = np.take_along_axis(D, targets, axis=1)
    hinges = np.maximum(0, 1 + pulled[:, :, None] - D[:, None, :]) * ~same[:, None, :]
    return pulled.sum() + hinges.sum()


def loss_of(manifold, X, y, **parameters):
    model = LMNN(manifold, margin=1, random_state=0, **parameters)
    told = Supervision(codes=y)
    distances = Distances(n_jobs=1)
    family = LinearMaps(manifold, X, np.eye(2), distances)
    return model._loss(family, told, model._plan(manifold, X, told, distances)[0])


@pytest.mark.parametrize("name", ["euclidean", "hyperboloid", "helicoid"])
@pytest.mark.parametrize(("objective", "power"), [("squared", 2), ("paper", 1)])
def test_the_active_impostors_give_the_loss_over_all_triplets(name, objective, power):
    manifold, (X, y), matrix = symmfd.load(name), overlapping(), np.array([[2, 0.3], [0, 1.2]])
    loss = loss_of(manifold, X, y, objective=objective, regularization=0)
    value = loss.objective(loss.impostors(matrix, 1))(matrix)[0]
    assert value == pytest.approx(by_definition(manifold, X, y, matrix, power), rel=1e-5)


@pytest.mark.parametrize("name", ["euclidean", "hyperboloid"])
@pytest.mark.parametrize("objective", ["squared", "paper"])
def test_the_gradient_agrees_with_finite_differences(name, objective):
    loss = loss_of(symmfd.load(name), *overlapping(), objective=objective)
    matrix = np.array([[2, 0.3], [0, 1.2]])
    evaluate = loss.objective(loss.impostors(matrix, 1))
    differences = approx_fprime(matrix.ravel(), lambda L: evaluate(L.reshape(2, 2))[0], 1e-7)
    np.testing.assert_allclose(evaluate(matrix)[1].ravel(), differences, rtol=1e-4)


@pytest.mark.parametrize("name", ["euclidean", "hyperboloid"])
def test_one_unpenalised_pass_finds_the_classical_minimum(name):
    manifold, (X, y) = symmfd.load(name), overlapping()

    def loss(entries):
        return by_definition(manifold, X, y, entries.reshape(2, 2), power=2)

    model = LMNN(manifold, margin=1, regularization=0, n_passes=1, tol=1e-7).fit(X, y)
    best = minimize(loss, [1, 0, 0, 1], method="Nelder-Mead").fun
    assert loss(model.components_) <= best * 1.001


@pytest.mark.parametrize("name", ["euclidean", "hyperboloid"])
def test_too_many_impostors_are_sampled_without_bias(name):
    loss, matrix = loss_of(symmfd.load(name), *overlapping(600)), np.eye(2)
    limited = replace(loss, pair_limit=10_000)
    every, some = loss.impostors(matrix, 1), limited.impostors(matrix, 1)
    assert len(some.pairs) <= 10_000 < len(every.pairs) / 2
    whole = loss.objective(every)(matrix)[0]
    assert limited.objective(some)(matrix)[0] == pytest.approx(whole, rel=0.05)


def test_with_no_violated_margin_neighbours_stay_nearest():
    X, y = overlapping()
    X = X / 10 + 50 * y[:, None]
    moved = LMNN().fit_transform(X, y)
    assert KNeighborsClassifier(3).fit(moved, y).score(moved, y) == 1


def test_the_units_of_flat_data_do_not_matter():
    X, y = overlapping()
    small, large = (LMNN().fit_transform(X * unit, y) for unit in (2.0**-30, 2.0**30))
    np.testing.assert_allclose(small, large, rtol=1e-6)


@pytest.mark.parametrize(("load", "least"), [(load_wine, 0.94), (load_digits, 0.96)])
@pytest.mark.slow_except("load_wine-0.94")
def test_classifies_real_unscaled_data_well(load, least):
    pipeline = make_pipeline(LMNN(random_state=0), KNeighborsClassifier(3))
    assert cross_val_score(pipeline, *load(return_X_y=True), cv=3).mean() > least

import numpy as np
import pytest
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import symmfd
from symmfd import InputError, KMeans
from symmfd._learn.cluster.lloyd import lloyd
from symmfd._learn.distances import Distances

ALGORITHMS = ["hartigan", "lloyd"]


def cloud(n=60):
    return np.random.default_rng(0).normal(size=(n, 2))


def papers_cost(squares, labels):
    same = labels[:, None] == labels
    return (squares * same / (2 * same.sum(axis=1))).sum()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_flat_space_is_clustered_as_well_as_by_scikit_learn(algorithm):
    X, _ = make_blobs(400, 3, centers=6, cluster_std=2.5, random_state=0)
    ours = KMeans(n_clusters=6, algorithm=algorithm, random_state=0).fit(X)
    assert ours.inertia_ <= cluster.KMeans(6, n_init=10, random_state=0).fit(X).inertia_ * 1.0001
    assert ours.inertia_ == pytest.approx(np.sum((X - ours.cluster_centers_[ours.labels_]) ** 2))


def test_no_single_move_lowers_the_papers_cost():
    X, manifold = cloud(), symmfd.load("hyperboloid")
    model, squares = KMeans(manifold, 4, random_state=0).fit(X), manifold.pairwise(X) ** 2
    assert model.inertia_ == pytest.approx(papers_cost(squares, model.labels_))
    for row, to in np.ndindex(len(X), 4):
        moved = np.where(np.arange(len(X)) == row, to, model.labels_)
        assert papers_cost(squares, moved) >= model.inertia_ * (1 - 1e-12)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("name", ["hyperboloid", "helicoid"])
def test_labels_predictions_centres_and_score_agree(algorithm, name):
    X, manifold = cloud(), symmfd.load(name)
    model = KMeans(manifold, 3, algorithm=algorithm, random_state=0).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.predict(model.cluster_centers_), range(3))
    assert model.score(X) == pytest.approx(-model.inertia_)
    means = [manifold.mean(X[model.labels_ == label]) for label in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_cluster_may_lie_across_a_seam(algorithm):
    y = np.arange(40) % 2
    X = (0.2 * cloud(40) + np.pi * y[:, None]) % (2 * np.pi)
    torus = symmfd.load("torus")
    model = KMeans(torus, 2, algorithm=algorithm, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert torus.distance(model.cluster_centers_[model.labels_[0]], [0, 0]) < 0.5


def test_many_points_use_lloyds_steps_and_keep_a_small_far_cluster():
    y = np.r_[np.arange(5_000) % 2, [2] * 3]
    X = 0.1 * cloud(len(y)) + np.array([[-0.5, 0], [0.5, 0], [0, 5_000]])[y]
    model = KMeans("hyperboloid", 3, random_state=0).fit(X)
    assert model.algorithm_ == "lloyd"
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("dim", [2, 20])
def test_a_centre_that_nothing_chose_is_moved_to_the_points(dim):
    X, centres = np.pad(cloud(), [(0, 0), (0, dim - 2)]), np.outer([0.0, 99], np.ones(dim))
    result = lloyd(
        symmfd.load("euclidean", dim=dim), X, np.ones(60), centres, 100, Distances(n_jobs=1)
    )
    assert np.bincount(result.labels).min() > 10


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_duplicates_share_a_cluster_and_cost_nothing(algorithm):
    model = KMeans("hyperboloid", 4, algorithm=algorithm).fit(np.tile(cloud(4), (5, 1)))
    assert adjusted_rand_score(np.arange(20) % 4, model.labels_) == 1
    assert model.inertia_ == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("X", "message"),
    [(cloud(2), "more clusters than points"), (np.ones((9, 2)), "only 1 of the 9")],
)
def test_more_clusters_than_distinct_points_are_refused(X, message):
    with pytest.raises(InputError, match=message):
        KMeans(n_clusters=3).fit(X)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_weight_is_the_point_repeated_or_left_out(algorithm, tmp_path):
    X, weights = cloud(), np.arange(60) % 4
    model = KMeans("hyperboloid", 3, algorithm=algorithm, random_state=0)
    symmfd.save_model(model.fit(X, sample_weight=weights), tmp_path / "model")
    weighted = symmfd.load_model(tmp_path / "model")
    model.fit(X.repeat(weights, axis=0)[::-1])
    np.testing.assert_array_equal(weighted.labels_, model.predict(X))
    np.testing.assert_array_equal(weighted.predict(X), weighted.labels_)
    assert -weighted.score(X, sample_weight=weights) == pytest.approx(model.inertia_)
    own = weighted.labels_ == 0
    mean = model.manifold_.mean(X[own], weights[own])
    np.testing.assert_allclose(weighted.cluster_centers_[0], mean, atol=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_weighted_flat_clusters_are_as_good_as_scikit_learns(algorithm):
    X, _ = make_blobs(1500, 3, centers=5, cluster_std=2, random_state=0)
    weights = np.random.default_rng(0).lognormal(0, 1.5, len(X))
    ours = KMeans(None, 5, algorithm=algorithm, random_state=0).fit(X, sample_weight=weights)
    theirs = cluster.KMeans(5, n_init=10, random_state=0).fit(X, sample_weight=weights)
    assert ours.inertia_ <= 1.001 * theirs.inertia_
    gaps = np.linalg.norm(X[:, None] - ours.cluster_centers_, axis=2)
    np.testing.assert_allclose(ours.transform(X), gaps)
    assert ours.inertia_ == pytest.approx(weights @ gaps.min(axis=1) ** 2)


@pytest.mark.parametrize(("name", "spread"), [("sphere", 1), ("hyperboloid", 300)])
def test_bounds_and_short_steps_end_where_lloyds_own_steps_would_stay(name, spread):
    manifold = symmfd.load(name)
    X = spread * manifold.sample(12_000, 0)
    model = KMeans(manifold, 7, random_state=0).fit(X)
    gaps = manifold.pairwise(X, model.cluster_centers_)
    np.testing.assert_array_equal(model.labels_, gaps.argmin(axis=1))
    assert model.inertia_ == pytest.approx(np.sum(gaps.min(axis=1) ** 2))
    means = [manifold.mean(X[model.labels_ == label]) for label in range(7)]
    assert np.sum(manifold.pairwise(X, means).min(axis=1) ** 2) > (1 - 1e-4) * model.inertia_


def test_weights_that_leave_too_few_points_leave_clusters_empty():
    with pytest.warns(ConvergenceWarning, match="only 2 of the 4"):
        model = KMeans("hyperboloid", 3).fit(cloud(4), sample_weight=[1, 0, 0, 2])
    assert set(model.predict(cloud())) == {0, 1} and model.transform(cloud()).shape == (60, 3)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], r"\[1\] is negative"), ([1, 1, np.nan], r"\[2\] is missing"), ([1], "3 rows")],
)
def test_bad_weights_are_refused_by_row(weights, message):
    with pytest.raises(InputError, match=message):
        KMeans(n_clusters=1).fit(cloud(3), sample_weight=weights)

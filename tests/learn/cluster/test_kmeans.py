import numpy as np
import pytest
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import symmfd
from symmfd import InputError, KMeans
from symmfd._learn.cluster.lloyd import lloyd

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


def test_a_centre_that_nothing_chose_is_moved_to_the_points():
    result = lloyd(symmfd.load("euclidean"), cloud(), np.array([[0.0, 0], [99, 99]]), 100, 1)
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

import numpy as np
import pytest
from scipy.io import loadmat
from sklearn.metrics import adjusted_rand_score

import symmfd
from symmfd import InputError
from symmfd._learn.selection import evaluation
from symmfd._learn.synthetic import helicoid_strips


@pytest.fixture
def plane():
    return symmfd.load("euclidean")


def two_bands(n=80):
    y = np.arange(n) % 2
    return np.random.default_rng(0).normal(np.outer(y, [1, 0]), (0.1, 20)), y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_authors_helicoid_is_clustered_on_rows_that_learning_did_not_see(public_data, seed):
    data = loadmat(public_data / "authors" / "helicoid.mat")
    helicoid, labels = symmfd.load("helicoid"), data["labels"].ravel()
    result = evaluation.cluster(helicoid, data["base"], labels, learn="mmc", random_state=seed)
    assert result.scored.sum() == 200
    assert result.ari >= 0.95


def test_the_generated_strips_are_seeded_and_even():
    (X, y), (again, _) = helicoid_strips(50, 1), helicoid_strips(50, 1)
    np.testing.assert_array_equal(X, again)
    np.testing.assert_array_equal(X[:, 0] > 0, y)
    assert y.sum() == 25


def test_clustering_scores_only_rows_that_the_learner_never_saw(plane, monkeypatch):
    X, y = two_bands()
    seen = []

    class Watched(symmfd.MMC):
        def fit(self, X, y, groups):
            seen.extend(X[:, 1])
            return super().fit(X, y)

    monkeypatch.setitem(evaluation.LEARNERS, "mmc", Watched)
    labels = [None if row < 10 else label for row, label in enumerate(y)]
    result = evaluation.cluster(plane, X, labels, learn="mmc", random_state=0)
    assert sorted([*seen, *X[result.scored, 1]]) == sorted(X[10:, 1])
    assert result.ari == adjusted_rand_score(y[result.scored], result.clusters[result.scored])
    assert result.n_clusters == 2


def test_without_labels_there_are_no_scores(plane):
    result = evaluation.cluster(plane, two_bands()[0], n_clusters=3)
    assert (result.nmi, result.ari, len(set(result.clusters))) == (None, None, 3)


@pytest.mark.parametrize("learn", ["mmc", "lmnn"])
def test_every_row_is_predicted_and_labels_come_out_as_they_went_in(plane, learn):
    X, y = two_bands()
    truth = np.array(["007", "NA"])[y]
    labels = [None, "", float("nan"), " ", *truth[4:].tolist()]
    result = evaluation.classify(plane, X, labels, learn=learn, random_state=0)
    assert result.predicted.tolist() == truth.tolist()
    assert (result.n_labelled, result.n_classes, result.error) == (76, 2, 0)
    assert evaluation.classify(plane, X, labels, random_state=0).error > 0.2


@pytest.mark.slow
def test_labels_that_are_noise_get_the_error_of_chance_though_the_learner_can_fit_them():
    X, y = np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2
    space = symmfd.load("euclidean", dim=40)
    result = evaluation.classify(space, X, y, learn="lmnn", random_state=0)
    assert np.mean(result.predicted != y) < 0.05
    assert result.error > 0.3


def test_a_saved_metric_is_applied(plane):
    X, y = two_bands()
    metric = evaluation.learn_metric(plane, X, y, "lmnn")
    assert evaluation.classify(plane, X, y, metric=metric, random_state=0).error == 0
    assert evaluation.cluster(plane, X, y, metric=metric, random_state=0).ari == 1


def test_one_label_a_class_is_enough_to_predict(plane):
    X = [[0, 0], [0.1, 0], [5, 0], [5.1, 0]]
    result = evaluation.classify(plane, X, ["a", None, "b", None])
    assert result.predicted.tolist() == list("aabb")


def test_folds_share_out_every_class_evenly():
    codes = np.repeat([0, 1, evaluation.UNKNOWN], [10, 5, 3])
    folds = evaluation.fold_numbers(codes, 5, 0)
    assert [np.bincount(folds[codes == code]).tolist() for code in (0, 1)] == [[2] * 5, [1] * 5]
    assert (folds[-3:] == evaluation.UNKNOWN).all()


@pytest.mark.parametrize(
    ("job", "arguments", "message"),
    [
        (evaluation.cluster, {}, "number of clusters"),
        (evaluation.cluster, {"learn": "mmc", "n_clusters": 2}, "needs labels"),
        (evaluation.cluster, {"labels": [0, 1] + [None] * 78, "learn": "mmc"}, "Too few labels"),
        (evaluation.classify, {"labels": [None] * 80}, "No point has a label"),
        (evaluation.classify, {"labels": [0, 1]}, "80 points but 2 labels"),
        (evaluation.classify, {"labels": [0, 1] * 40, "n_neighbors": 81}, "ask for fewer"),
        (evaluation.classify, {"labels": [0, 1] * 40, "learn": "lmn"}, "Did you mean 'lmnn'"),
    ],
)
def test_what_cannot_be_done_says_why(plane, job, arguments, message):
    with pytest.raises(InputError, match=message):
        job(plane, two_bands()[0], **arguments)

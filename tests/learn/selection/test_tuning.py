import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import load_wine

import symmfd
from symmfd import InputError, SymmfdWarning
from symmfd._learn.distances import Distances
from symmfd._learn.selection.candidates import NEIGHBOR_COUNTS, Selector
from symmfd._learn.selection.tuning import _tune, tune_graph, tune_table

CLUB = nx.karate_club_graph()


def withhold(truth, seed=0):
    withheld = np.random.default_rng(seed).random(len(truth)) < 0.3
    return [None if out else label for out, label in zip(withheld, truth, strict=True)], withheld


def error_of(tuned, truth, rows):
    return np.mean(tuned.classification.predicted[rows] != np.asarray(truth)[rows])


@pytest.mark.parametrize(
    "chances",
    [
        [[0.3, 0.02, 0.02], [0.02, 0.3, 0.02], [0.02, 0.02, 0.3]],
        [[0, 0.3, 0.3], [0.3, 0, 0.3], [0.3, 0.3, 0]],
        [[0.02, 0.3, 0.02], [0.02, 0.02, 0.3], [0.3, 0.02, 0.02]],
    ],
    ids=["like joins like", "like avoids like", "a cycle of directions"],
)
@pytest.mark.slow
def test_the_dissimilarity_that_suits_a_graph_is_found(chances):
    directed = not np.array_equal(chances, np.transpose(chances))
    graph = nx.stochastic_block_model([30] * 3, chances, seed=0, directed=directed)
    truth = np.repeat([0, 1, 2], 30)
    labels, withheld = withhold(truth)
    tuned = tune_graph(symmfd.load("hyperboloid"), graph, labels, random_state=0)
    assert error_of(tuned, truth, withheld) < 0.1
    assert tuned.classification.error < 0.1


def test_attributes_of_nodes_and_threads_change_nothing_and_given_settings_are_kept():
    labels, _ = withhold([club for _, club in CLUB.nodes("club")])
    bare = nx.from_numpy_array(nx.to_numpy_array(CLUB))
    settings = {"kind": "hops", "n_components": 2, "n_neighbors": 2, "learn": "mmc"}
    first, second = (
        tune_graph(
            symmfd.load("hyperboloid"),
            graph,
            labels,
            **settings,
            random_state=0,
            distances=Distances(n_jobs=n),
        )
        for graph, n in [(CLUB, 1), (bare, 3)]
    )
    assert (first.points == second.points).all()
    assert (first.classification.predicted == second.classification.predicted).all()
    assert first.classification.error == second.classification.error
    kept = (first.kind, first.manifold.dim, first.classification.n_neighbors, first.learn)
    assert kept == tuple(settings.values())


def test_the_best_of_many_choices_does_not_look_better_than_chance_on_random_labels():
    rng = np.random.default_rng(0)
    plane, rows = symmfd.load("euclidean"), np.arange(40)
    selector = Selector(rows, NEIGHBOR_COUNTS, [None], len(rows), 0, Distances(n_jobs=1))
    views = [selector.view(plane, rng.normal(size=(40, 2)), rows) for _ in range(16)]
    errors = [
        _tune(selector, views, np.arange(2), rng.integers(2, size=40))[0].classification.error
        for _ in range(20)
    ]
    assert np.mean(errors) > 0.45


@pytest.mark.slow
def test_a_learner_is_chosen_where_the_units_mislead():
    X, truth = load_wine(return_X_y=True)
    labels, withheld = withhold(truth)
    tuned = tune_table(symmfd.load("euclidean", dim=13), X, labels, random_state=0)
    assert tuned.learn is not None
    assert error_of(tuned, truth, withheld) < 0.1
    assert tuned.classification.error < 0.1


def test_no_learner_is_chosen_where_none_is_needed():
    truth = np.repeat(["left", "right"], 20)
    X = np.random.default_rng(0).normal(size=(40, 2)) + 20 * (truth == "right")[:, None]
    tuned = tune_table(symmfd.load("euclidean"), X, truth, random_state=0)
    assert (tuned.learn, tuned.classification.error) == (None, 0)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a", None, None, None, None, None], "aaaaaa"),
        (["a", "a", "a", None, None, None], "aaaaaa"),
        (["a", None, None, None, None, "b"], "aaabbb"),
        (["a", "a", None, None, "b", "b"], "aaabbb"),
        (["a", "a", "a", None, None, "b"], "aaabbb"),
    ],
)
def test_a_handful_of_labels_and_duplicate_points_give_sensible_classes(labels, expected):
    X = [[0, 0], [0, 0], [1, 0], [9, 0], [9, 1], [10, 0]]
    result = tune_table(symmfd.load("euclidean"), X, labels, random_state=0).classification
    assert "".join(result.predicted) == expected
    assert result.error is None if labels.count(None) == 5 else 0 <= result.error <= 1


def test_a_learner_that_was_asked_for_but_has_nothing_to_learn_is_warned_of():
    with pytest.warns(SymmfdWarning, match="No metric was learned"):
        tuned = tune_table(symmfd.load("euclidean"), np.eye(3, 2), ["a", "a", None], learn="lmnn")
    assert tuned.learn is None


@pytest.mark.parametrize(
    ("options", "message"),
    [({"n_neighbors": 99}, "only 34"), ({"kind": "hop"}, "Did you mean"), ({"learn": "x"}, "lmnn")],
)
def test_an_impossible_setting_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        tune_graph(symmfd.load("euclidean"), CLUB, [0, 1] * 17, **options)

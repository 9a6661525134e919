"""Parameters, groups, validation and rectangular maps, on all three learners."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import symmfd
from symmfd import LMNN, MMC, NCA, InputError, KNeighborsClassifier, Manifold
from symmfd._learn.distances import Distances
from symmfd._learn.metric.supervision import nearest_elsewhere

TURN = 2 * np.pi
WEIGHTS_ALONE = {"learn_parameters": ["weights"], "linear": False, "random_state": 0}


@pytest.fixture(params=[MMC, LMNN, NCA])
def learner(request):
    return request.param


@pytest.fixture(scope="module")
def angles():
    return symmfd.product("circle", "circle", "circle")


def accuracy(manifold, X, y, n_seen):
    model = KNeighborsClassifier(manifold).fit(X[:n_seen], y[:n_seen])
    return model.score(X[n_seen:], y[n_seen:])


@pytest.mark.slow_cases("LMNN")
def test_the_one_angle_that_decides_the_class_is_found_and_saved(learner, angles, tmp_path):
    X = np.random.default_rng(0).uniform(0, TURN, (900, 3))
    y = np.cos(X[:, 1]) > 0
    model = learner(angles, **WEIGHTS_ALONE).fit(X[:400], y[:400])
    weights = model.manifold_.parameters["weights"]
    assert weights.argmax() == 1
    assert weights.min() > 0
    assert accuracy(model.manifold_, X, y, 400) > 0.97 > accuracy(angles, X, y, 400)
    np.testing.assert_array_equal(model.transform(X), X)
    symmfd.save_model(model, tmp_path / "model.json")
    assert symmfd.load_model(tmp_path / "model.json").manifold_ == model.manifold_


def test_nca_learns_weights_and_a_map_from_numbers(angles):
    X = np.random.default_rng(0).uniform(0, TURN, (150, 3))
    weights = NCA(angles, **WEIGHTS_ALONE).fit(X, np.sin(X[:, 2])).manifold_.parameters["weights"]
    assert weights[2] > 5 * weights[:2].max()
    (row,) = NCA(n_components=1, random_state=0).fit(X, np.tanh(X[:, 0] - X[:, 1])).components_
    np.testing.assert_allclose(row / row[0], [1, -1, 0], atol=0.05)


def test_learned_values_keep_the_metric_positive(learner):
    sheared = Manifold(coordinates=["x", "y"], metric=[[1, "c"], ["c", 1]], parameters={"c": 0.0})
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = np.outer(rng.normal(size=60), [1, 1]) + np.outer(y, [0.3, -0.3])
    model = learner(sheared, learn_parameters="c", linear=False, regularization=0).fit(X, y)
    assert -1 < model.manifold_.parameters["c"] < -0.5


def test_a_map_and_parameters_are_learned_together_on_a_solved_surface():
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    X = np.column_stack([rng.normal(0, 0.5, 24), rng.normal(0.3 * y, 0.03)])
    model = MMC("torus", learn_parameters=["r"], tol=1e-2, random_state=0).fit(X, y)
    assert model.manifold_.parameters["r"] != 1
    assert accuracy(model.manifold_, model.transform(X), y, 12) == 1 > accuracy("torus", X, y, 12)


def leaky(n_groups=24, size=10):
    """Column 0 tells the class, faintly. Column 1 tells the group, and so the class within it."""
    rng, groups = np.random.default_rng(0), np.arange(n_groups).repeat(size)
    marks = rng.normal(size=n_groups)[groups] + rng.normal(0, 1e-3, len(groups))
    return np.column_stack([rng.normal(groups % 2, 0.5), marks]), groups % 2, groups


@pytest.mark.parametrize("learner", [LMNN, NCA])
def test_groups_keep_a_learner_from_what_does_not_carry_over(learner):
    X, y, groups = leaky()

    def leaning(groups):
        sizes = np.linalg.norm(learner(random_state=0).fit(X, y, groups=groups).components_, axis=0)
        return sizes[1] / sizes[0]

    assert leaning(None) > 1.5 > 1 > leaning([f"week {group}" for group in groups])


def test_neighbours_elsewhere_are_those_of_a_full_search():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(120, 2)), np.maximum(np.arange(120) // 5, 10)
    lengths = np.where(groups == groups[:, None], np.inf, symmfd.load("hyperboloid").pairwise(X))
    found = nearest_elsewhere(symmfd.load("hyperboloid"), X, groups, 4, Distances(n_jobs=1))
    np.testing.assert_array_equal(found, lengths.argsort(axis=1)[:, :4])


@pytest.mark.slow_cases("NCA")
def test_validation_drops_what_is_learned_from_noise_and_keeps_a_real_gain(learner):
    X, y = load_wine(return_X_y=True)
    noises = np.random.default_rng(0).normal(size=(8, 90, 6))
    fits = [learner(validate=True, random_state=0).fit(one, np.arange(90) % 2) for one in noises]
    dropped = [fit.components_ for fit in fits if fit.kept_ == 0]
    # Each of three shares passes by chance 2% of the time, so 3 fits of 8 have a chance of 1%.
    assert len(dropped) >= 6
    assert all(np.array_equal(components, np.eye(6)) for components in dropped)
    seen, rest, seen_labels, labels = train_test_split(X, y, test_size=0.4, random_state=0)
    kept = learner(validate=True, random_state=0).fit(seen, seen_labels)
    voters = KNeighborsClassifier().fit(kept.transform(seen), seen_labels)
    assert voters.score(kept.transform(rest), labels) > 0.9


def test_validation_holds_out_whole_groups():
    X, y, groups = leaky()
    X[:, 0] = 100 * np.random.default_rng(1).normal(size=len(X))
    assert NCA(validate=True, random_state=0).fit(X, y).kept_ > 0
    assert NCA(validate=True, random_state=0).fit(X, y, groups=groups).kept_ == 0


def test_a_map_into_fewer_dimensions_keeps_the_classes(learner, tmp_path):
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    X, y = X[order], y[order]
    model = learner(n_components=2, random_state=0).fit(X[:120], y[:120])
    assert model.components_.shape == (2, 13)
    assert len(model.get_feature_names_out()) == 2
    assert accuracy(None, model.transform(X), y, 120) > 0.9
    symmfd.save_model(model, tmp_path / "model.json")
    loaded = symmfd.load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))


@pytest.mark.parametrize("closing", [{"periodic": {"u": 6}}, {"gluings": [["u + 6", "-v"]]}])
def test_a_torn_circle_gets_a_warning_and_an_arc_does_not(closing):
    manifold = Manifold(coordinates=["u", "v"], metric=1, sample={"u": [0, 6]}, **closing)
    y = np.arange(120) % 2
    X = manifold.sample(120, random_state=0)
    X[:, 1] = np.where(y, 0.02, 0.0) * np.sign(X[:, 1]) + 0.002 * X[:, 1]
    with pytest.warns(symmfd.SymmfdWarning, match=r"all round .* symmfd\.product"):
        MMC(manifold, tol=1e-2, random_state=0).fit(X, y)
    MMC(manifold, tol=1e-2, random_state=0).fit(X * [0.3, 1], y)


@pytest.mark.parametrize(
    ("keywords", "groups", "message"),
    [
        ({"manifold": "torus", "learn_parameters": ["rr"]}, None, "Did you mean 'r'"),
        ({"learn_parameters": ["dim"]}, None, "is a size"),
        ({"linear": False}, None, "nothing to learn"),
        ({"manifold": "hyperboloid", "n_components": 1}, None, "for flat space"),
        ({"n_components": 3}, None, "from 1 to 2"),
        ({"validate": "yes"}, None, "True or False"),
        ({}, [1, 2], "one group a row"),
        ({}, [1] * 6, "same group"),
        ({}, [1, 1, 2, 2, None, 3], r"groups\[4\] is missing"),
    ],
)
def test_what_cannot_be_learned_is_refused(learner, keywords, groups, message):
    with pytest.raises(InputError, match=message):
        learner(**keywords).fit(np.arange(12.0).reshape(6, 2) / 10, [0, 1] * 3, groups=groups)

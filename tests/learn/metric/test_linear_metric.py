"""What MMC and LMNN have in common: recovery, domains, seams and awkward labels."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import symmfd
from symmfd import LMNN, MMC, InputError, KNeighborsClassifier, SymmfdWarning

pytestmark = pytest.mark.parametrize("learner", [MMC, LMNN])

STRETCH = np.array([[0.15, 0.0], [0.5, 2.5]])
TURN = 2 * np.pi


def bands(n=300, seed=0):
    """Four classes, told apart by the first coordinate alone."""
    labels = np.arange(n) % 4
    noise = np.random.default_rng(seed).normal(0, (0.08, 0.4), (n, 2))
    return noise + np.outer(0.4 * labels - 0.6, [1, 0]), labels


def accuracy(manifold, X, y, *steps, n_train=100):
    pipeline = make_pipeline(*steps, KNeighborsClassifier(manifold, 3))
    return pipeline.fit(X[:n_train], y[:n_train]).score(X[n_train:], y[n_train:])


@pytest.mark.parametrize("manifold", ["helicoid", "sinusoid", "hyperboloid"])
@pytest.mark.slow_cases("helicoid-MMC", "sinusoid-LMNN")
def test_recovers_most_of_the_accuracy_lost_to_a_stretch(learner, manifold):
    X, y = bands()
    clean, spoiled = accuracy(manifold, X, y), accuracy(manifold, X @ STRETCH.T, y)
    learned = accuracy(manifold, X @ STRETCH.T, y, learner(manifold, random_state=0))
    assert clean - spoiled > 0.15
    assert learned - spoiled > 0.8 * (clean - spoiled)


def test_recovers_a_stretch_that_small_steps_do_not_lead_to(learner):
    X, y = bands()
    X = X * [0.05, 2] + [0, 4]
    assert accuracy("normal_family", X, y) < 0.7
    assert accuracy("normal_family", X, y, learner("normal_family", random_state=0)) > 0.9


@pytest.mark.parametrize("manifold", ["helicoid", "sphere"])
def test_does_no_harm_where_no_stretch_is_needed(learner, manifold):
    y = np.arange(400) % 4
    X = np.random.default_rng(0).normal(0.6 * np.column_stack([y % 2, y // 2]) - 0.3, 0.15)
    assert accuracy(manifold, X, y, learner(manifold, random_state=0)) > (
        accuracy(manifold, X, y) - 0.02
    )


def test_transform_is_the_linear_map(learner):
    X, y = bands(60)
    model = learner("hyperboloid", random_state=0).fit(X, y)
    np.testing.assert_allclose(model.transform(X), X @ model.components_.T)


def test_renaming_the_classes_changes_nothing(learner):
    X, y = bands(60)
    first, second = (learner(random_state=0).fit(X, z) for z in (y, np.array(list("dbac"))[y]))
    np.testing.assert_array_equal(first.components_, second.components_)


@pytest.mark.parametrize("manifold", ["cylinder", "torus"])
def test_the_period_a_point_is_given_in_changes_nothing(learner, manifold):
    X, y = bands(60)
    periods = symmfd.load(manifold)._domain.periods
    elsewhere = X + periods * np.random.default_rng(1).integers(-3, 4, X.shape)
    first, second = (learner(manifold, random_state=0).fit(Z, y) for Z in (X, elsewhere))
    np.testing.assert_array_equal(first.components_, second.components_)
    np.testing.assert_allclose(first.transform(X), first.transform(elsewhere), atol=1e-12)


@pytest.mark.parametrize("middle", [0.0, np.pi, 2.0])
def test_a_class_across_any_seam_stays_together(learner, middle):
    X, y = bands(100)
    X = X @ STRETCH.T * [1, 0.5] + middle
    model = learner("flat_torus", random_state=0).fit(X % TURN, y)
    moved = model.transform(X % TURN)
    np.testing.assert_allclose(moved - moved[0], (X - X[0]) @ model.components_.T, atol=1e-9)


def test_an_angle_that_says_nothing_is_shrunk(learner):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 4
    X = np.column_stack([rng.uniform(0, TURN, 300), rng.normal(0.12 * y + 1, 0.025)])
    torus = symmfd.load("flat_torus")
    assert accuracy(torus, X, y) < 0.7
    with pytest.warns(symmfd.SymmfdWarning, match="all round x0 .* learn_parameters"):
        assert accuracy(torus, X, y, learner(torus, random_state=0)) > 0.9


DOMAINS = {
    "box": {"domain": {"x": [-1, 1], "y": [-1, 1]}},
    "box away from the origin": {"domain": {"x": [2, 4], "y": [5, 7]}},
    "disc": {"constraints": ["x^2 + y^2 < 2"]},
}


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("objective", [{}, {"objective": "paper"}])
def test_training_points_stay_in_a_domain_that_they_fill(learner, domain, objective):
    manifold = symmfd.Manifold(coordinates=["x", "y"], embedding=["x", "y"], **DOMAINS[domain])
    X = np.random.default_rng(0).uniform(-0.99, 0.99, (48, 2))
    y = (X[:, 0] * 2 // 1).astype(int)
    X += (3, 6) if "away" in domain else 0
    model = learner(manifold, random_state=0, **objective).fit(X, y)
    assert manifold.contains(X @ model.components_.T).all()
    assert not np.allclose(model.components_, np.eye(2), atol=0.01)


def test_a_new_point_moved_out_of_the_domain_is_put_back_with_a_warning(learner):
    ball = symmfd.load("poincare_ball")
    X, y = bands(60)
    model = learner(ball, random_state=0).fit(0.1 * X @ STRETCH.T, y)
    rim = 0.99 * np.column_stack([np.cos(np.arange(6)), np.sin(np.arange(6))])
    with pytest.warns(SymmfdWarning, match="out of the domain of poincare_ball"):
        moved = model.transform(rim)
    assert ball.distance([0, 0], moved).max() < 10


def test_classes_on_a_hyperboloid_are_not_merged_to_part_others(learner):
    y, manifold = np.arange(240) % 3, symmfd.load("hyperboloid")
    X = np.random.default_rng(1).normal(np.array([[-1.2, 0], [1.2, 0], [0, 1.6]])[y], 0.4)
    moved = learner(manifold, random_state=0).fit_transform(X, y)
    clusters = symmfd.KMeans(manifold, 3, random_state=0).fit_predict(moved)
    assert adjusted_rand_score(y, clusters) > 0.9


SIX = np.array([[0, 0], [0.1, 0.5], [0.2, 0.1], [1, 0], [1.1, 0.6], [1.2, 0.2]])


@pytest.mark.parametrize("manifold", [None, "helicoid"])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        pytest.param(SIX, [0, 0, 0, 1, 1, 2], id="a class with one member"),
        pytest.param(SIX, [0, 0, 0, 1, 1, 1], id="classes of exactly k"),
        pytest.param(np.tile(SIX, (5, 1)), [0, 0, 0, 1, 1, 1] * 5, id="duplicates"),
        pytest.param(np.tile(SIX, (2, 1)), [0] * 6 + [1] * 6, id="duplicates in two classes"),
        pytest.param(np.ones((6, 2)), [0, 0, 0, 1, 1, 1], id="all equal"),
        pytest.param(SIX * [1, 0], [0, 0, 0, 1, 1, 1], id="a constant column"),
        pytest.param(SIX / 100 + np.repeat([[0], [3]], 3, 0), [0, 0, 0, 1, 1, 1], id="far apart"),
    ],
)
def test_awkward_data_gives_a_finite_map_of_full_rank(learner, manifold, X, y):
    matrix = learner(manifold, random_state=0).fit(X, y).components_
    assert np.isfinite(matrix).all()
    assert np.linalg.cond(matrix) < 1e4


@pytest.mark.parametrize(("y", "message"), [([7] * 6, "only one class"), (range(6), "one member")])
def test_labels_with_nothing_to_learn_are_refused(learner, y, message):
    with pytest.raises(InputError, match=message):
        learner().fit(SIX, list(y))


def test_stopping_early_is_reported(learner):
    with pytest.warns(SymmfdWarning, match="max_iter = 2"):
        learner(max_iter=2).fit(*bands(60))

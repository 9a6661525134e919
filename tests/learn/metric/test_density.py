import numpy as np
import pytest
from sklearn.datasets import load_digits, make_moons
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import symmfd
from symmfd import DensityMetric, KNeighborsClassifier

MOONS, SIDES = make_moons(200, noise=0.06, random_state=0)


def test_it_passes_scikit_learns_checks(array_api):
    check_estimator(DensityMetric())


@pytest.mark.slow
def test_two_labels_a_class_go_further_than_in_flat_space():
    digits = load_digits()
    X, y = PCA(16, random_state=0).fit_transform(digits.data), digits.target
    space, scores = DensityMetric().fit(X).manifold_, []
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(y))
        known = np.concatenate([order[y[order] == digit][:2] for digit in range(10)])
        voters = KNeighborsClassifier(space, 1, method="graph"), KNeighborsClassifier(n_neighbors=1)
        scores.append([voter.fit(X[known], y[known]).score(X, y) for voter in voters])
    dense, flat = np.mean(scores, axis=0)
    assert dense > flat + 0.05


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_copies_outliers_and_units_leave_the_clusters_as_they_are(unit):
    X = unit * np.vstack([MOONS, MOONS[:1].repeat(50, axis=0), [[0.5, 40]]])
    model = symmfd.KMeans(DensityMetric().fit(X).manifold_, 2, method="graph", random_state=0)
    assert adjusted_rand_score(SIDES, model.fit_predict(X[:200])) == 1


@pytest.mark.slow
def test_the_solver_shortens_the_graphs_path():
    space = DensityMetric().fit(MOONS).manifold_
    a, b = MOONS[SIDES == 0][np.argsort(MOONS[SIDES == 0, 0])[[0, -1]]]
    found = space.geodesic(a, b, rtol=1e-3)
    assert 0.5 < found.length / space.distance(a, b, method="graph") <= 1
    assert found.path(0.5)[1] > 0.8


def test_it_is_saved_and_loaded(tmp_path):
    model = DensityMetric(n_neighbors=7).fit(MOONS)
    symmfd.save_model(model, tmp_path / "density.json")
    loaded = symmfd.load_model(tmp_path / "density.json")
    assert loaded.n_neighbors == 7
    before, after = (own.manifold_.pairwise(MOONS[:9], method="graph") for own in (model, loaded))
    np.testing.assert_array_equal(after, before)


def test_one_point_has_no_density():
    with pytest.raises(symmfd.InputError, match="two or more"):
        DensityMetric().fit(np.ones((5, 2)))

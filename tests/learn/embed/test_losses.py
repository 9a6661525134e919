"""MDS's other losses, its weights, its learned parameters, and its choice of a product."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import average_precision_score

import symmfd
from symmfd import MDS, InputError, graph_dissimilarity
from symmfd._learn.embed import graphs
from symmfd._learn.embed.layout import budget

GRAPH = nx.barabasi_albert_graph(60, 1, seed=0)
TREE = graph_dissimilarity(GRAPH)
CLOUD = squareform(pdist(np.random.default_rng(0).normal(size=(40, 2))))


def estimates(model):
    return model.manifold_.pairwise(model.embedding_) / model.scale_


def distortion(model, matrix):
    return np.mean(np.abs(estimates(model)[matrix > 0] / matrix[matrix > 0] - 1))


def precision(lengths, matrix):
    rows = zip(*(x[matrix > 0].reshape(len(x), -1) for x in (matrix, lengths)), strict=True)
    return np.mean([average_precision_score(row == row.min(), -found) for row, found in rows])


@pytest.mark.parametrize(("name", "dim"), [(None, 6), ("hyperboloid", 2), ("poincare_ball", 5)])
@pytest.mark.slow_except("None-6")
def test_each_loss_does_best_by_its_own_measure(name, dim):
    stress, relative, ranked = (
        MDS(name, dim, loss=loss, random_state=0).fit(TREE)
        for loss in ("stress", "distortion", "ranking")
    )
    assert relative.distortion_ == pytest.approx(distortion(relative, TREE), rel=1e-3)
    assert stress.distortion_ == pytest.approx(distortion(stress, TREE), rel=1e-3)
    assert relative.distortion_ < stress.distortion_
    assert precision(estimates(ranked), TREE) > max(0.97, precision(estimates(stress), TREE) - 1e-9)


@pytest.mark.slow
def test_the_distortion_is_lowered_on_a_surface_with_no_closed_form():
    matrix = TREE[:16, :16]
    plain, relative = (
        MDS("helicoid", loss=loss, max_iter=150, random_state=0).fit(matrix)
        for loss in ("stress", "distortion")
    )
    assert distortion(relative, matrix) < distortion(plain, matrix)


@pytest.mark.parametrize("loss", ["stress", "distortion"])
def test_a_pair_counts_by_its_weight(loss):
    spoiled, weights = CLOUD.copy(), np.ones_like(CLOUD)
    spoiled[:2, 10:] = spoiled[10:, :2] = 1.5
    weights[:2, 10:] = weights[10:, :2] = 1e-6
    assert distortion(MDS(loss=loss, random_state=0).fit(spoiled), CLOUD) > 1e-3
    assert distortion(MDS(loss=loss, random_state=0).fit(spoiled, weights=weights), CLOUD) < 1e-4


def test_what_is_masked_or_has_no_weight_is_not_known():
    hidden = np.add.outer(np.arange(40), np.arange(40)) % 3 == 1
    spoiled = np.where(hidden, 99.0, CLOUD)
    expected = MDS(random_state=0).fit(np.where(hidden, np.nan, CLOUD))
    masked = MDS(random_state=0).fit(np.ma.array(spoiled, mask=hidden))
    np.testing.assert_array_equal(masked.embedding_, expected.embedding_)
    assert distortion(MDS(random_state=0).fit(spoiled, weights=~hidden), CLOUD) < 1e-4
    row = np.ma.array(spoiled[:1] + 1e-9, mask=hidden[:1])
    np.testing.assert_allclose(masked.transform(row), masked.embedding_[:1], atol=1e-4)


@pytest.mark.parametrize("weights", [np.ones(40), -CLOUD, np.where(CLOUD > 1, np.inf, 1), "even"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError):
        MDS().fit(CLOUD, weights=weights)


@pytest.mark.slow
def test_a_torus_and_its_radii_are_recovered_from_distances():
    torus = symmfd.load("torus", R=4, r=0.8)
    matrix = torus.pairwise(torus.sample(30, random_state=0), rtol=1e-6)
    model = MDS("torus", learn_parameters=["R", "r"], random_state=0).fit(matrix)
    assert model.manifold_.parameters == pytest.approx({"R": 4, "r": 0.8}, rel=0.01)
    assert model.scale_ == 1


@pytest.mark.parametrize("loss", ["stress", "distortion"])
def test_a_products_weights_are_recovered(loss):
    planted = symmfd.product("circle", "circle", weights=[5, 3])
    matrix = planted.pairwise(planted.sample(50, random_state=0))
    start = planted.with_parameters(weights=[1.2, 1])
    model = MDS(start, loss=loss, learn_parameters=["weights"], random_state=0).fit(matrix)
    np.testing.assert_allclose(model.manifold_.parameters["weights"], [5, 3], rtol=0.01)


@pytest.mark.slow
def test_auto_finds_a_planted_product_and_is_saved_with_it(tmp_path):
    factors = symmfd.load("hyperboloid"), symmfd.load("hypersphere")
    planted = symmfd.product(*factors, weights=[2, 3])
    matrix = planted.pairwise(np.hstack([factor.sample(80, random_state=0) for factor in factors]))
    model = MDS("auto", 4, loss="distortion", max_iter=100, random_state=0).fit(matrix[:70, :70])
    assert model.manifold_.name == "hyperboloid(dim=2) * hypersphere(dim=2)"
    np.testing.assert_allclose(model.manifold_.parameters["weights"], [2, 3], rtol=0.05)
    assert distortion(model, matrix[:70, :70]) < 0.01
    symmfd.save_model(model, tmp_path / "model.json")
    loaded = symmfd.load_model(tmp_path / "model.json")
    new = loaded.manifold_.pairwise(loaded.transform(matrix[70:, :70]), loaded.embedding_)
    assert np.median(np.abs(new / loaded.scale_ / matrix[70:, :70] - 1)) < 0.02


@pytest.mark.parametrize("loss", ["stress", "distortion", "ranking"])
@pytest.mark.parametrize("points", [[0], [0, 0], [0, 1], [0, 0, 1, 1, 3], [0, 1e150]], ids=str)
def test_auto_embeds_one_point_duplicates_and_extreme_units(loss, points):
    matrix = np.abs(np.subtract.outer(points, points))
    model = MDS("auto", 1, loss=loss, max_iter=30, random_state=0).fit(matrix)
    slack = 0.4 if loss == "ranking" else 0.05
    np.testing.assert_allclose(estimates(model), matrix, atol=slack * matrix.max())


def test_auto_does_not_depend_on_the_number_of_threads():
    one, many = (
        MDS("auto", loss="ranking", max_iter=10, random_state=0, n_jobs=n).fit_transform(TREE)
        for n in (1, 3)
    )
    np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize("loss", ["distortion", "ranking"])
def test_a_graph_too_large_for_a_matrix_is_embedded_and_scored(monkeypatch, loss):
    monkeypatch.setattr(graphs, "_MOST_NODES_FOR_A_DESCENT", 0)
    monkeypatch.setattr(graphs, "_ROWS_FOR_A_DESCENT", (30, 30))
    found = graphs.embed_graph(None, GRAPH, n_components=6, loss=loss, random_state=0)
    lengths = found.manifold.pairwise(found.points) / found.scale
    errors = np.abs(lengths[TREE > 0] / TREE[TREE > 0] - 1)
    assert found.scores().distortion == pytest.approx(errors.mean())
    assert found.scores().precision == pytest.approx(precision(lengths, TREE))
    assert errors.mean() < 0.12 if loss == "distortion" else found.scores().precision > 0.99


@pytest.mark.parametrize("loss", ["stress", "distortion"])
def test_rtol_and_method_reach_every_descent(monkeypatch, loss):
    asked, tracker = set(), budget.Tracker

    def noted(request):
        asked.add((request.rtol, request.method))
        return tracker(request)

    monkeypatch.setattr(budget, "Tracker", noted)
    sphere = symmfd.load("sphere")
    matrix = sphere.pairwise(sphere.sample(12, random_state=0))
    model = symmfd.MDS(sphere, loss=loss, rtol=1e-4, method="closed_form", random_state=0)
    model.fit(matrix[1:, 1:]).transform(matrix[:1, 1:])
    assert asked == {(1e-4, "closed_form")} and model.stress_ < 1e-3
    with pytest.raises(symmfd.InputError, match="rtol"):
        symmfd.MDS(sphere, rtol=5).fit(matrix)


@pytest.mark.slow
def test_auto_chooses_on_a_part_of_many_points_and_may_choose_circles():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (1300, 2))
    lengths = symmfd.product("circle", "circle", weights=[1, 2]).pairwise(angles)
    model = MDS("auto", 2, loss="distortion", max_iter=30, random_state=0).fit(lengths)
    assert model.manifold_.name == "hypersphere(dim=1) * hypersphere(dim=1)"
    np.testing.assert_allclose(np.sort(model.manifold_.parameters["weights"]), [1, 2], rtol=0.02)

"""What scikit-learn's users expect of every estimator."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import symmfd
from symmfd import (
    LMNN,
    MMC,
    InputError,
    KMeans,
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestCentroid,
    TangentSpace,
)
from symmfd._learn import estimator as shared

PLAIN = [KMeans, KNeighborsClassifier, KNeighborsRegressor, NearestCentroid, TangentSpace]
ESTIMATORS = [MMC, LMNN, *PLAIN]


def blobs(n=60, dim=2, spread=0.4):
    labels = np.arange(n) % 3
    return np.random.default_rng(0).normal(labels[:, None] - 1, spread, (n, dim)), labels


def output(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.predict(X)


@pytest.mark.usefixtures("array_api")
@parametrize_with_checks([kind() for kind in ESTIMATORS] + [KMeans(algorithm="lloyd")])
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("learner", [MMC, LMNN])
def test_a_pipeline_on_a_manifold_can_be_searched(learner):
    X, y = blobs(spread=0.2)
    manifold = symmfd.load("hyperboloid")
    pipeline = make_pipeline(learner(manifold, random_state=0), KNeighborsClassifier(manifold))
    grid = {"kneighborsclassifier__n_neighbors": [3, 40]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"kneighborsclassifier__n_neighbors": 3}
    assert search.best_score_ > 0.95


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_clones_and_pickles_agree_with_the_original(kind):
    X, y = blobs()
    model = kind(symmfd.load("hyperboloid"), random_state=0).fit(X, y)
    for copy in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(output(copy, X), output(model, X))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(("manifold", "n", "dim"), [(None, 700, 20), ("helicoid", 60, 2)])
def test_the_thread_count_changes_no_bit_of_the_result(kind, manifold, n, dim):
    X, y = blobs(n, dim, spread=0.4 * dim**0.5)
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            model = kind(manifold, random_state=5, n_jobs=threads).fit(X, y)
        results.append(output(model, X))
    np.testing.assert_array_equal(*results)


def test_a_fit_works_where_blas_cannot_be_held_to_one_thread(monkeypatch):
    """threadpoolctl finds no library on a Mac whose NumPy uses Accelerate."""
    expected = KMeans(n_clusters=3, random_state=0).fit_predict(blobs()[0])
    unseen = ThreadpoolController().select(internal_api="accelerate")
    monkeypatch.setattr(shared, "_thread_pools", lambda: unseen)
    assert np.array_equal(KMeans(n_clusters=3, random_state=0).fit_predict(blobs()[0]), expected)
    pages = [page.read_text("utf-8") for page in Path(__file__).parents[2].glob("docs/*.md")]
    claims = [text for text in pages if re.search(r"BLAS[^|]*\b(held|holds)\b", text)]
    assert claims and all("Accelerate" in text for text in claims)


def test_a_fit_gives_blas_its_threads_back():
    with threadpool_limits(2):
        before = threadpool_info()
        MMC().fit(*blobs())
        assert threadpool_info() == before


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_name_takes_its_dimension_from_the_data(kind):
    assert kind("hyperboloid").fit(*blobs(dim=3)).manifold_.dim == 3


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_columns_named_as_the_coordinates_are_read_by_name(kind):
    X, y = blobs(24)
    frame = pd.DataFrame(X[:, ::-1], columns=["v", "u"])
    by_name, in_order = (kind("helicoid", random_state=0).fit(data, y) for data in (frame, X))
    np.testing.assert_array_equal(output(by_name, frame), output(in_order, X))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_frames_own_order_is_recorded_and_kept_for_its_values(kind, tmp_path):
    X, y = blobs(24)
    frame = pd.DataFrame(X[:, ::-1], columns=["x1", "x0"])
    symmfd.save_model(kind("hyperboloid", random_state=0).fit(frame, y), tmp_path / "model")
    model = symmfd.load_model(tmp_path / "model")
    assert model.feature_names_in_.tolist() == ["x1", "x0"]
    expected = output(kind("hyperboloid", random_state=0).fit(X, y), X)
    np.testing.assert_array_equal(output(model, frame[["x0", "x1"]]), expected)
    with pytest.warns(UserWarning, match="valid feature names"):
        np.testing.assert_array_equal(output(model, frame.values), expected)


@pytest.mark.parametrize("kind", PLAIN)
def test_ambient_points_give_what_their_base_points_give(kind, tmp_path):
    X, y = blobs(dim=3)
    ambient = symmfd.load("hyperboloid", dim=3).embed(X)
    model = kind("hyperboloid", ambient=True, random_state=0).fit(ambient, y)
    assert (model.manifold_.dim, model.n_features_in_) == (3, 4)
    symmfd.save_model(model, tmp_path / "model")
    found = output(symmfd.load_model(tmp_path / "model"), ambient)
    np.testing.assert_allclose(found, output(kind("hyperboloid", random_state=0).fit(X, y), X))
    with pytest.raises(InputError, match="only a `metric`"):
        kind("half_plane", ambient=True).fit(X[:, :2], y)


@pytest.mark.parametrize("kind", [MMC, LMNN, symmfd.NCA])
def test_a_learner_gives_ambient_points_for_ambient_points(kind):
    X, y = blobs(30)
    embed = symmfd.load("hyperboloid").embed
    model = kind("hyperboloid", ambient=True, random_state=0).fit(embed(X), y)
    expected = embed(kind("hyperboloid", random_state=0).fit_transform(X, y))
    np.testing.assert_allclose(model.transform(embed(X)), expected, atol=1e-6)


def test_a_learners_columns_are_named_in_the_order_that_they_come_out():
    X, y = blobs(30)
    frame = pd.DataFrame(X[:, ::-1], columns=["x1", "x0"])
    pipeline = make_pipeline(
        FunctionTransformer(feature_names_out="one-to-one"), MMC("hyperboloid", random_state=0)
    )
    moved = pipeline.set_output(transform="pandas").fit_transform(frame, y)
    assert pipeline.get_feature_names_out().tolist() == list(moved) == ["x0", "x1"]
    np.testing.assert_array_equal(moved, MMC("hyperboloid", random_state=0).fit_transform(X, y))


def test_a_masked_entry_is_refused_by_row():
    X, y = blobs()
    with pytest.raises(InputError, match=r"X\[7\] has a masked entry"):
        KNeighborsClassifier().fit(np.ma.masked_equal(X, X[7, 1]), y)


def test_a_learner_keeps_the_columns_of_a_data_frame():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert list(MMC().set_output(transform="pandas").fit_transform(frame, y)) == ["a", "b"]


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(
    ("manifold", "spoil", "message"),
    [
        (None, lambda X: np.where(X > 1.5, np.nan, X), "NaN"),
        (None, lambda X: X[:, 0], "Reshape your data"),
        (None, lambda X: [["a", "b"]] * len(X), "could not convert"),
        ("helicoid", lambda X: np.hstack([X, X]), "2"),
        ("normal_family", lambda X: X, "outside"),
        ("helicod", lambda X: X, "helicoid"),
    ],
)
def test_bad_points_get_one_line_that_names_the_cause(kind, manifold, spoil, message):
    X, y = blobs()
    with pytest.raises(InputError, match=message) as caught:
        kind(manifold).fit(spoil(X), y)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MMC(objective="papr"), "Did you mean 'paper'"),
        (MMC(push_weight=-1), "push_weight = -1"),
        (LMNN(n_neighbors=0), "n_neighbors = 0"),
        (LMNN(margin=float("nan")), "margin = nan"),
        (KMeans(n_clusters=2.5), "whole number"),
        (KNeighborsClassifier(weights="near"), "uniform, distance"),
        (MMC(random_state="x"), "seed"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*blobs())


@pytest.mark.parametrize("kind", [MMC, LMNN, KNeighborsClassifier])
def test_a_missing_label_is_refused_by_row(kind):
    X, y = blobs()
    with pytest.raises(InputError, match=r"y\[4\] is missing"):
        kind().fit(X, [None if row == 4 else str(label) for row, label in enumerate(y)])


def test_a_refused_fit_leaves_the_estimator_unfitted():
    X, y = blobs()
    model = MMC()
    with pytest.raises(InputError):
        model.fit(X, y[:-1])
    with pytest.raises(NotFittedError) as caught:
        model.transform(X)
    assert isinstance(caught.value, symmfd.SymmfdError)

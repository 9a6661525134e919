import copy
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import symmfd
from symmfd import LMNN, MDS, MMC, InputError, KMeans, KNeighborsClassifier, load_model, save_model
from symmfd._io.models import model_file as models

FIXTURES = Path(__file__).parent / "format_1"

y = np.arange(24) % 3
X = np.random.default_rng(0).normal(y[:, None], 0.4, (24, 2))
D = np.linalg.norm(X[:, None] - X, axis=2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def output(model, data):
    return model.predict(data) if hasattr(model, "predict") else model.transform(data)


def rewrite(path, stored):
    """Write a model with a true checksum, as a faulty or hostile writer would."""
    document = {"symmfd_model": 1, "sha256": models._digest(stored), "model": stored}
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (MMC("cylinder", random_state=0), X),
        (LMNN(n_neighbors=np.int64(2), random_state=np.random.RandomState(0)), X),
        (KMeans("hyperboloid", 3), X),
        (KMeans("hyperboloid", 3, algorithm="lloyd"), X),
        (KNeighborsClassifier("helicoid", weights="distance"), X),
        (MDS("hyperboloid", 3, random_state=0), D),
        (Pipeline([("a", MDS()), ("b", "passthrough"), ("c", make_pipeline(MMC(), KMeans()))]), D),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_loaded_model_gives_the_same_answers_and_can_be_refitted(model, data, path):
    save_model(model.fit(data, y), path)
    loaded = load_model(path)
    assert type(loaded) is type(model)
    np.testing.assert_array_equal(output(loaded, data), output(model, data))
    assert output(clone(loaded).fit(data, y), data).shape == output(model, data).shape


@pytest.mark.parametrize(
    "classes",
    [["007", "NA", "ü"], [-1, 0, 2**60], [1.0, 2.0, 3.0], [True, False, True], pd.Series([*"abc"])],
)
def test_labels_and_columns_come_back_as_they_went_in(classes, path):
    frame, labels = pd.DataFrame(X, columns=["é", "b"]), np.asarray(classes)[y]
    save_model(KNeighborsClassifier(n_neighbors=1).fit(frame, labels), path)
    loaded = load_model(path)
    np.testing.assert_array_equal(loaded.predict(frame), labels, strict=True)
    assert loaded.feature_names_in_.tolist() == ["é", "b"]


def test_a_model_outlives_its_manifolds_file(tmp_path, path):
    source = tmp_path / "bowl.yaml"
    source.write_text("coordinates: [x, y]\nparameters: {a: 1}\nembedding: [x, y, a*x^2]\n")
    for manifold in (str(source), source, symmfd.load(source, a=0.1 + 0.2)):
        model = KNeighborsClassifier(manifold).fit(X, y)
        save_model(model, path)
        moved = source.rename(tmp_path / "gone.yaml")
        assert clone(load_model(path)).fit(X, y).manifold_ == model.manifold_
        moved.rename(source)


def test_a_product_manifold_and_its_back_end_are_kept(path):
    product = symmfd.load("circle") * symmfd.load("euclidean", dim=1)
    for manifold in (product, symmfd.load("helicoid", backend="numpy")):
        save_model(KNeighborsClassifier(manifold).fit(X, y), path)
        loaded = load_model(path).manifold_
        assert (loaded, loaded.backend) == (manifold, manifold.backend)


@pytest.mark.parametrize("name", ["classifier", "clusterer"])
def test_files_of_format_1_still_open(name):
    """Never regenerate these files: they are what users have on their disks."""
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    model = load_model(FIXTURES / f"{name}.json")
    np.testing.assert_allclose(
        model[:-1].transform(expected["input"]), expected["moved"], atol=1e-3
    )
    assert model.predict(expected["input"]).tolist() == expected["predicted"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MMC(), "not fitted"),
        (make_pipeline(StandardScaler(), MMC()), "StandardScaler cannot be saved"),
        ("model.json", "str cannot be saved"),
    ],
)
def test_what_cannot_be_saved_is_named_and_an_existing_file_is_kept(model, message, path):
    path.write_text("before")
    with pytest.raises(InputError, match=message):
        save_model(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["before"]


def test_an_interrupted_save_keeps_the_existing_file(path, monkeypatch):
    def interrupted(draft, data):
        draft.write_text("half")
        raise KeyboardInterrupt

    model = MMC().fit(X, y)
    path.write_text("before")
    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save_model(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["before"]


def test_a_missing_folder_or_file_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        save_model(MMC().fit(X, y), tmp_path / "absent" / "model")
    with pytest.raises(InputError, match="no such file"):
        load_model(tmp_path / "absent")


def test_a_model_too_large_to_open_is_not_written(path, monkeypatch):
    monkeypatch.setattr(models, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="limits of a model file"):
        save_model(MMC().fit(X, y), path)
    assert not path.exists()


def test_a_newer_format_says_to_upgrade(path):
    path.write_text('{"symmfd_model": 3, "anything": []}')
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        load_model(path)


def test_converted_line_ends_do_no_harm(path):
    model = MMC().fit(X, y)
    save_model(model, path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_array_equal(load_model(path).components_, model.components_)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        pickle.dumps({"symmfd_model": 1}),
        b"u,v\n1,2\n",
        b'{"symmfd_model": 1, "model": ' + b"[" * 100_000,
        b'{"symmfd_model": 1, "model": [' + b"[]," * 2_000_000 + b"[]]}",
    ],
    ids=["empty", "pickle", "table", "deep", "wide"],
)
def test_other_files_are_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(InputError, match="symmfd model"):
        load_model(path)


def test_a_formula_in_a_model_is_never_run(tmp_path, path):
    save_model(KNeighborsClassifier("helicoid").fit(X, y), path)
    stored = json.loads(path.read_text())["model"]
    stored["manifold"]["embedding"][0] = f"open({str(tmp_path / 'ran')!r}, 'w')"
    rewrite(path, stored)
    with pytest.raises(InputError, match=r"model\.json"):
        load_model(path)
    assert not (tmp_path / "ran").exists()


def test_damaged_bytes_are_refused_or_change_nothing(path):
    rng, original = random.Random(0), (FIXTURES / "classifier.json").read_bytes()
    refused = 0
    for _ in range(400):
        at = rng.randrange(len(original))
        cut = rng.choice([0, 1, 1, 40, len(original)])
        path.write_bytes(original[:at] + rng.randbytes(rng.randrange(3)) + original[at + cut :])
        try:
            load_model(path)
        except InputError as error:
            assert str(error).startswith(str(path))
            assert "\n" not in str(error)
            refused += 1
        else:
            assert json.loads(path.read_bytes()) == json.loads(original)
    assert refused > 300


def places(value):
    """Every (container, key) in a JSON value, outside the definitions of manifolds."""
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict) and key != "manifold":
            yield from places(value[key])


@pytest.mark.parametrize("name", ["classifier", "clusterer"])
def test_wrong_fields_under_a_true_checksum_give_an_error_of_ours_or_an_answer(name, path):
    rng, original = random.Random(0), json.loads((FIXTURES / f"{name}.json").read_text())["model"]
    data = json.loads((FIXTURES / "expected.json").read_text())[name]["input"]
    junk = [None, True, -1, 0, 3, 10**30, 0.5, float("nan"), "", "x", "AAAAAAAAAAA=", [], [1], {}]
    refused = 0
    for _ in range(150):
        stored = copy.deepcopy(original)
        container, key = rng.choice(list(places(stored)))
        container[key] = rng.choice(junk)
        rewrite(path, stored)
        try:
            assert len(load_model(path).predict(data)) == len(data)
        except InputError:
            refused += 1
    assert refused > 75


@pytest.mark.parametrize(
    "name", ["arrays", "centroids", "classifier", "clusterer", "embedding", "regressor"]
)
def test_a_file_of_format_2_gives_the_answers_that_its_release_gave(name):
    folder = FIXTURES.with_name("format_2")
    expected = json.loads((folder / "expected.json").read_text())[name]
    found = output(load_model(folder / f"{name}.json"), expected.pop("input"))
    np.testing.assert_allclose(found, *expected.values(), atol=1e-4)

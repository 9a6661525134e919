"""Save fitted estimators, and open them again without running anything that the file holds.

A model file is one JSON object: {"symmfd_model": format, "sha256": digest, "model": ...}. It
carries the manifold's whole definition, so it needs no other file.
"""

import hashlib
import json
import os
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from symmfd._base.atomic import replacing
from symmfd._base.errors import InputError, unwritable
from symmfd._definition.catalogue import builtins
from symmfd._io.files import MAX_FILE_BYTES, damaged, read_bytes
from symmfd._io.models.fields import Array, Field, Names, Number, Optional, Word, require
from symmfd._learn.classify.centroids import NearestCentroid
from symmfd._learn.classify.neighbors import KNeighborsClassifier, KNeighborsRegressor
from symmfd._learn.cluster.kmeans import KMeans
from symmfd._learn.embed.mds import MDS
from symmfd._learn.embed.request import AUTO
from symmfd._learn.embed.tangent_space import TangentSpace
from symmfd._learn.estimator import NotFittedError
from symmfd._learn.metric.density import DensityMetric
from symmfd._learn.metric.lmnn import LMNN
from symmfd._learn.metric.mmc import MMC
from symmfd._learn.metric.nca import NCA
from symmfd._manifold.manifold import Manifold, internals

FORMAT = 2
_MARK = "symmfd_model"
# Arrays are single strings, so only a file made to exhaust memory has this many JSON values.
_MAX_VALUES = 2_000_000

_LINEAR_METRIC: dict[str, Field] = {
    "components_": Array(("components", "dim")),
    "seams_": Array(("dim",)),
    "kept_": Number(float),
    "n_iter_": Number(int),
}

# Each estimator's fitted attributes, stored under their names without the underscores. These are
# the file format: a release that renames one must go on reading the old name.
_FITTED: dict[type[Any], dict[str, Field]] = {
    DensityMetric: {},
    MMC: _LINEAR_METRIC,
    LMNN: _LINEAR_METRIC,
    NCA: _LINEAR_METRIC,
    KMeans: {
        "cluster_centers_": Array(("clusters", "dim")),
        "labels_": Array(("points",), index_of="clusters"),
        "inertia_": Number(float),
        "n_iter_": Number(int),
        "algorithm_": Word(("hartigan", "lloyd")),
        "_members": Optional(Array(("points", "dim"))),
        "_variances": Optional(Array(("clusters",))),
        "_weights": Optional(Array(("points",))),
    },
    KNeighborsClassifier: {
        "classes_": Names("classes"),
        "_points": Array(("points", "dim")),
        "_codes": Array(("points",), index_of="classes"),
    },
    KNeighborsRegressor: {
        "_points": Array(("points", "dim")),
        "_targets": Array(("points", "outputs")),
        "_target_axes": Number(int),
    },
    NearestCentroid: {
        "classes_": Names("classes"),
        "centroids_": Array(("classes", "dim")),
        "variance_": Number(float),
    },
    TangentSpace: {
        "mean_": Array(("dim",)),
        "_factor": Array(("dim", "dim")),
        "_point_axes": Number(int),
    },
    MDS: {
        "embedding_": Array(("features", "dim")),
        "landmarks_": Array(("landmarks",), index_of="features"),
        "scale_": Number(float),
        "stress_": Number(float),
        "distortion_": Optional(Number(float)),
        "n_iter_": Number(int),
    },
}
# The attributes that the first release did not store, with what they are in its files.
_LATER: dict[str, Any] = {"kept": 1.0, "distortion": None}
_COLUMNS = Optional(Names("features"))


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator of symmfd, or a Pipeline of them, whole or not at all.

    A `random_state` that is not a whole number is saved as None.

    >>> symmfd.save_model(symmfd.NearestCentroid().fit([[0], [4]], [0, 1]), "two.model")
    """
    where, stored = os.fspath(path), _write(model)
    document = {_MARK: FORMAT, "sha256": _digest(stored), "model": stored}
    data = json.dumps(document, indent=1).encode() + b"\n"
    if len(data) > MAX_FILE_BYTES or _count_values(data) > _MAX_VALUES:
        raise InputError(
            f"{where}: the model is past the limits of a model file, {MAX_FILE_BYTES // 2**20} MiB "
            f"and {_MAX_VALUES:,} labels. Fit it on fewer points."
        )
    try:
        with replacing(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise unwritable(where, error) from None


def load_model(path: str | os.PathLike[str]) -> Any:
    """Return the estimator or Pipeline in a file written by `save_model`.

    >>> symmfd.save_model(symmfd.NearestCentroid().fit([[0], [4]], [0, 1]), "two.model")
    >>> symmfd.load_model("two.model").predict([[3]])
    array([1])
    """
    where, data = os.fspath(path), read_bytes(path)
    if _MARK.encode() not in data:
        raise InputError(
            f"{where}: is not a symmfd model, or is damaged. Write one with save_model or "
            "'symmfd learn'."
        )
    with damaged(where, "a symmfd model"):
        require(_count_values(data) <= _MAX_VALUES)
        document = json.loads(data)
        require(type(document[_MARK]) is int and document[_MARK] >= 1)
        if document[_MARK] > FORMAT:
            raise InputError(
                f"{where}: has model format {document[_MARK]}, and this symmfd reads up to "
                f"{FORMAT}. Upgrade symmfd."
            )
        require(document["sha256"] == _digest(document["model"]))
        try:
            return _read(document["model"])
        except InputError as error:
            raise InputError(f"{where}: {error}") from None


def _digest(stored: Any) -> str:
    """A hash of the content, not the layout, so that converted line ends do not change it."""
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


def _count_values(data: bytes) -> int:
    return sum(map(data.count, (b",", b"[", b"{")))


def _write(model: Any) -> dict[str, Any]:
    if type(model) is Pipeline:
        steps = [
            [name, None if step is None or step == "passthrough" else _write(step)]
            for name, step in model.steps
        ]
        return {"estimator": "Pipeline", "steps": steps}
    if type(model) not in _FITTED:
        names = ", ".join(kind.__name__ for kind in _FITTED)
        hint = " Save its best_estimator_." if hasattr(model, "best_estimator_") else ""
        raise InputError(
            f"A {type(model).__name__} cannot be saved: a model file holds symmfd's {names}, or a "
            f"Pipeline of them.{hint}"
        )
    if not hasattr(model, "manifold_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet: call fit first.")
    if not internals(model.manifold_).space.has_formula:
        raise InputError(
            "a model file holds a manifold's formula, and a `pullback` has none. Save the network"
            " and the points by themselves, and fit again after loading them."
        )
    fields = _FITTED[type(model)]
    return {
        "estimator": type(model).__name__,
        "manifold": internals(model.manifold_).definition.plain_keys,
        "backend": model.manifold_.backend,
        "parameters": _write_parameters(model),
        "n_features": model.n_features_in_,
        "columns": _COLUMNS.write(getattr(model, "feature_names_in_", None)),
        "fitted": {name.strip("_"): fields[name].write(getattr(model, name)) for name in fields},
    }


def _write_parameters(model: Any) -> dict[str, Any]:
    parameters = {
        name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for name, value in model.get_params(deep=False).items()
    }
    if not _needs_no_file(parameters.get("manifold")):
        del parameters["manifold"]
    if not isinstance(parameters.get("random_state", 0), int):
        parameters["random_state"] = None
    for name, value in parameters.items():
        if not _is_plain(value):
            raise InputError(f"{name} cannot be saved: a model file holds numbers and words.")
    return parameters


def _needs_no_file(manifold: Any) -> bool:
    return manifold is None or (isinstance(manifold, str) and manifold in (*builtins(), AUTO))


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(word, str) for word in value)
    return value is None or isinstance(value, str | int | float)


def _read(stored: Any) -> Any:
    if stored["estimator"] == "Pipeline":
        require(stored["steps"] and all(isinstance(name, str) for name, _ in stored["steps"]))
        return Pipeline(
            [(name, "passthrough" if s is None else _read(s)) for name, s in stored["steps"]]
        )
    kind = {kind.__name__: kind for kind in _FITTED}[stored["estimator"]]
    manifold = Manifold(**stored["manifold"], backend=stored["backend"])
    parameters = stored["parameters"]
    require(all(map(_is_plain, parameters.values())) and _needs_no_file(parameters.get("manifold")))
    model = kind(**parameters if kind is DensityMetric else {"manifold": manifold, **parameters})
    sizes = {"dim": manifold.dim, "features": Number(int).read(stored["n_features"], {})}
    for name, field in _FITTED[kind].items():
        setattr(model, name, field.read((_LATER | stored["fitted"]).get(name.strip("_")), sizes))
    require(sizes.get("components", 0) <= manifold.dim)
    model.manifold_, model.n_features_in_ = manifold, sizes["features"]
    if (columns := _COLUMNS.read(stored["columns"], sizes)) is not None:
        model.feature_names_in_ = columns
    return model

"""Write a curved space as a formula; get compiled shortest paths and metric learning on it.

The names in ``__all__``, with the modules ``symmfd.plot`` and ``symmfd.testing``, are the public
interface. Each is imported on first use, so that a cached manifold answers without the start-up
cost of SymPy or scikit-learn.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from symmfd._base.errors import (
    DefinitionError,
    InputError,
    SolverError,
    SymmfdError,
    SymmfdWarning,
)

if _TYPE_CHECKING:
    from symmfd._geodesics.solution import Status
    from symmfd._io.graphs.reading import read_graph
    from symmfd._io.models.model_file import load_model, save_model
    from symmfd._learn.classify.centroids import NearestCentroid
    from symmfd._learn.classify.neighbors import KNeighborsClassifier, KNeighborsRegressor
    from symmfd._learn.cluster.kmeans import KMeans
    from symmfd._learn.embed.dissimilarity import graph_dissimilarity
    from symmfd._learn.embed.mds import MDS
    from symmfd._learn.embed.tangent_space import TangentSpace
    from symmfd._learn.metric.bound import generalization_bound
    from symmfd._learn.metric.density import DensityMetric
    from symmfd._learn.metric.lmnn import LMNN
    from symmfd._learn.metric.mmc import MMC
    from symmfd._learn.metric.nca import NCA
    from symmfd._manifold.geodesic import Geodesic
    from symmfd._manifold.loading import load
    from symmfd._manifold.manifold import Manifold
    from symmfd._manifold.product import product

__version__ = "0.2.0"

__all__ = [
    "LMNN",
    "MDS",
    "MMC",
    "NCA",
    "DefinitionError",
    "DensityMetric",
    "Geodesic",
    "InputError",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "Manifold",
    "NearestCentroid",
    "SolverError",
    "Status",
    "SymmfdError",
    "SymmfdWarning",
    "TangentSpace",
    "generalization_bound",
    "graph_dissimilarity",
    "load",
    "load_model",
    "product",
    "read_graph",
    "save_model",
]

_HOMES = {
    "DensityMetric": "_learn.metric.density",
    "Geodesic": "_manifold.geodesic",
    "KMeans": "_learn.cluster.kmeans",
    "KNeighborsClassifier": "_learn.classify.neighbors",
    "KNeighborsRegressor": "_learn.classify.neighbors",
    "LMNN": "_learn.metric.lmnn",
    "MDS": "_learn.embed.mds",
    "MMC": "_learn.metric.mmc",
    "Manifold": "_manifold.manifold",
    "NCA": "_learn.metric.nca",
    "NearestCentroid": "_learn.classify.centroids",
    "Status": "_geodesics.solution",
    "TangentSpace": "_learn.embed.tangent_space",
    "generalization_bound": "_learn.metric.bound",
    "graph_dissimilarity": "_learn.embed.dissimilarity",
    "load": "_manifold.loading",
    "load_model": "_io.models.model_file",
    "product": "_manifold.product",
    "read_graph": "_io.graphs.reading",
    "save_model": "_io.models.model_file",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(_import_module(f"symmfd.{_HOMES[name]}"), name)
    if name in ("plot", "testing", "torch", "jax"):
        return _import_module(f"symmfd.{name}")
    raise AttributeError(f"module 'symmfd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

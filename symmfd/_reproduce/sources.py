"""The public data files: who publishes each, and how it is read."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import scipy.io
from scipy import sparse

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._io.files import damaged, read_bytes
from symmfd._io.graphs.reading import read_graph
from symmfd._io.tables.matlab_elements import screened

_AUTHORS = "M. Aalto and N. Verma", "m-k-S/manifold_ml"
#: For each file its makers, and a repository on GitHub that has a copy.
PUBLISHERS = {
    "football.gml": ("M. Girvan and M. Newman (2002)", "DavidMcDonald1993/hyperbolic_embedding"),
    "polbooks.gml": ("V. Krebs; labels by M. Newman", "hzontine/polarbear"),
    "adjnoun.gml": ("M. Newman (2006)", "covartech/PRT"),
    "20news_w1000.mat": ("K. Lang (1995)", "probml/pmtkdata"),
    "authors/football.mat": _AUTHORS,
    "authors/polbooks.mat": _AUTHORS,
    "authors/adjnoun.mat": _AUTHORS,
    "authors/20newsgroup.mat": _AUTHORS,
    "authors/helicoid.mat": _AUTHORS,
    "authors/swiss.mat": _AUTHORS,
    "authors/torus.mat": _AUTHORS,
    "authors/klein.mat": _AUTHORS,
}


@dataclass(frozen=True)
class Sources:
    """The files in `folder`. A reader returns None for a file that is not there."""

    folder: Path | None

    @property
    def missing(self) -> list[str]:
        return [name for name in PUBLISHERS if self._find(name) is None]

    def network(self, name: str) -> tuple[nx.Graph, list[str]] | None:
        """A graph, and the class of each node."""
        if (path := self._find(name)) is None:
            return None
        graph = read_graph(path)
        values = [value for _, value in graph.nodes("value")]
        if None in values or len(set(values)) < 2:
            raise _not_the_file(path, name, "its nodes need a class each, as `value`")
        return graph, list(map(str, values))

    def matrices(self, name: str, columns: Mapping[str, int]) -> list[Floats] | None:
        """The named variables of a MATLAB file, which have these numbers of columns."""
        if (path := self._find(name)) is None:
            return None
        with damaged(str(path), "a MATLAB file"):
            variables = scipy.io.loadmat(io.BytesIO(screened(str(path), read_bytes(path))))
            given = (variables.get(variable, ()) for variable in columns)
            found = [np.asarray(_dense(value), dtype=np.float64) for value in given]
        for (variable, width), matrix in zip(columns.items(), found, strict=True):
            if matrix.shape != (len(found[0]), width) or not np.isfinite(matrix).all():
                fault = f"{variable} must hold {width} finite number(s) for each point"
                raise _not_the_file(path, name, fault)
        return found

    def _find(self, name: str) -> Path | None:
        if self.folder is None:
            return None
        places = self.folder / name, self.folder / Path(name).name
        return next((path for path in places if path.is_file()), None)


def _dense(value: object) -> object:
    if not sparse.issparse(value):
        return value
    matrix = sparse.csc_matrix(value)
    matrix.check_format(full_check=True)
    return matrix.toarray()


def _not_the_file(path: Path, name: str, fault: str) -> InputError:
    return InputError(f"{path}: {fault}. Take it again from {PUBLISHERS[name][1]} on GitHub.")

"""Sum the lengths of edges along shortest paths, as in a road network or a phylogeny."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from symmfd._base.arguments import as_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, warn
from symmfd._base.words import LEAST_WEIGHT, WEIGHT_NAMES, names_a_length, words_of

# Attributes that name an edge or say how to draw it.
_NOT_DATA = frozenset({"id", "key", "label", "graphics", "labelgraphics", "type", LEAST_WEIGHT})
_NUMBERS_AT_ONCE = 2**24


def default_kind(graph: nx.Graph) -> str:
    """Return the dissimilarity that suits a graph: "lengths" if it has them by name, or "hops"."""
    return "hops" if _named_length(_attributes(graph)) is None else "lengths"


def warn_of_unused(graph: nx.Graph, kind: str, where: str) -> None:
    """Name what the edges carry that the dissimilarity `kind` does not use."""
    attributes = _attributes(graph)
    used = {"hops": None, "lengths": _length_attribute(attributes)}.get(kind, "weight")
    aliases = set(WEIGHT_NAMES[1:] if "weight" in attributes else ())
    unused = [n for n in attributes if n != used and str(n).casefold() not in _NOT_DATA | aliases]
    if unused == ["weight"] and {w for _, _, w in graph.edges(data="weight", default=1)} == {1}:
        return
    if not unused:
        return
    cures = []
    if kind != "lengths" and _length_attribute(attributes) in unused:
        cures.append(" For lengths, use '--dissimilarity lengths'.")
    if kind in ("hops", "lengths") and "weight" in unused:
        cures.append(" For strengths of ties, use 'neighbourhood' or 'diffusion'.")
    names = ", ".join(map(repr, unused[:8]))
    warn(f"{where}: the dissimilarity {kind} does not use the edges' {names}.{''.join(cures)}")


class Lengths:
    """A `Measure`. `matrix` is symmetric, and stores the zeros of edges without extent.

    A table that `is_given` has a distance for every pair, and no sum takes the place of one.
    """

    def __init__(self, matrix: sparse.csr_matrix, *, is_given: bool) -> None:
        self._matrix, self._is_given = matrix, is_given
        positive = matrix.data[matrix.data > 0]
        self.typical = float(np.median(positive)) if len(positive) else 1.0

    def rows(self, nodes: Ints) -> Floats:
        if self._is_given:
            return self._matrix[nodes].toarray()
        return csgraph.dijkstra(self._matrix, indices=nodes)

    def close(self, first: Ints, second: Ints) -> Floats:
        """Search from a block of nearby nodes at a time, in the ball that holds their paths."""
        matrix, size = self._matrix, self._matrix.shape[0]
        if self._is_given:
            return np.asarray(matrix[first, second]).ravel()
        longest = matrix.max(axis=1).toarray().ravel()
        rank = np.argsort(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
        block = rank[first] // max(16, _NUMBERS_AT_ONCE // size)
        order = np.argsort(block, kind="stable")
        lengths = np.empty(len(first))
        for pairs in np.split(order, np.flatnonzero(np.diff(block[order])) + 1):
            sources, row = np.unique(first[pairs], return_inverse=True)
            limit = (longest[first[pairs]] + longest[second[pairs]]).max()
            reach = csgraph.dijkstra(matrix, indices=sources, limit=limit, min_only=True)
            ball = np.flatnonzero(np.isfinite(reach))
            starts = np.searchsorted(ball, sources)
            found = csgraph.dijkstra(matrix[ball][:, ball], indices=starts, limit=limit)
            lengths[pairs] = found[row, np.searchsorted(ball, second[pairs])]
        return lengths


def edge_lengths(graph: nx.Graph) -> Lengths:
    """Of parallel edges, and of an edge's two directions, the shortest counts."""
    name = _length_attribute(_attributes(graph))
    if name is None:
        raise InputError(
            "The graph's edges have no lengths. Give them a length, a distance or a weight, "
            "or use the dissimilarity hops."
        )
    size = len(graph)
    table = np.fromiter(chain.from_iterable(_listed(graph, name)), np.float64).reshape(-1, 3)
    table = np.vstack([table, table[:, [1, 0, 2]]])
    table = table[np.argsort(table[:, 2], kind="stable")]  # NaN comes last.
    table = table[np.unique(table[:, 0] * size + table[:, 1], return_index=True)[1]]
    ends, known = table[:, :2].T.astype(np.int32), ~np.isnan(table[:, 2])
    matrix = sparse.csr_matrix((table[known, 2], tuple(ends[:, known])), shape=(size, size))
    if not known.all():
        a, b = (list(graph)[end] for end in ends[:, known.argmin()])
        gap = f"{np.count_nonzero(~known) // 2:,} edges have no {name}, {a!r} to {b!r} among them"
        parts = csgraph.connected_components(matrix, directed=False)[1]
        if (parts[ends[0]] != parts[ends[1]]).any():
            raise InputError(f"{gap}. Give each one, or use the dissimilarity hops.")
        warn(f"{gap}. They were left out.")
    is_distance = any(word.startswith("dis") for word in words_of(name))
    return Lengths(matrix, is_given=is_distance and known.sum() == size * (size - 1))


def _listed(graph: nx.Graph, name: str) -> Iterator[tuple[int, int, float]]:
    index = {node: position for position, node in enumerate(graph)}
    for a, b, data in graph.edges(data=True):
        value = data.get(LEAST_WEIGHT, data.get(name)) if name == "weight" else data.get(name)
        length = as_number(value)
        if not 0 <= length < math.inf and value is not None and value == value:
            raise InputError(
                f"The edge {a!r} to {b!r} has {name} {value!r}: a length is a finite number, "
                "0 or more."
            )
        if a != b:
            yield index[a], index[b], length


def _attributes(graph: nx.Graph) -> dict[Any, bool]:
    """Return the names of the edges' attributes, each with whether its first value is a number."""
    names: dict[Any, bool] = {}
    for _, _, data in graph.edges(data=True):
        if not data.keys() <= names.keys():
            new = {key: value for key, value in data.items() if key not in names}
            names |= {
                k: isinstance(x, float) or not math.isnan(as_number(x)) for k, x in new.items()
            }
    return names


def _named_length(attributes: dict[Any, bool]) -> str | None:
    named = [name for name, is_numeric in attributes.items() if is_numeric and names_a_length(name)]
    return min(named, key=lambda name: name.casefold() not in ("length", "distance"), default=None)


def _length_attribute(attributes: dict[Any, bool]) -> str | None:
    """The attribute named as a length, else the weight, else the only one that holds numbers."""
    if named := _named_length(attributes):
        return named
    numeric = [n for n, is_one in attributes.items() if is_one and str(n).lower() not in _NOT_DATA]
    return "weight" if "weight" in attributes else numeric[0] if len(numeric) == 1 else None

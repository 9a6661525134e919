"""How unlike the nodes of a graph are, computed from its edges alone, a few rows at a time."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from symmfd._base.arguments import as_number, one_of
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._base.progress import progress
from symmfd._base.threads import blocks
from symmfd._learn.embed.lengths import Lengths, default_kind, edge_lengths
from symmfd._learn.estimator import single_threaded_blas

KINDS = ("hops", "neighbourhood", "diffusion", "lengths")
MAX_NODES_IN_A_MATRIX = 25_000

_STEPS = 4
_MOST_NODES_FOR_EXACT_DIFFUSION = 5_000
_NUMBERS_IN_A_SKETCH = 25_000_000
_NUMBERS_AT_ONCE = 2**22


def graph_dissimilarity(graph: nx.Graph, kind: str | None = None, *, lazy: bool = True) -> Floats:
    """Return the symmetric (n, n) matrix of dissimilarities between nodes, in the graph's order.

    `kind` is "lengths" by default if the edges have a `length` or a `distance`, and else "hops":

    - "lengths": the least sum of lengths along a path, whatever the directions. Where edges have
      no attribute named as a length, their `weight` is taken for one.
    - "hops": the edges on a shortest path, whatever their weights and directions. Nodes that no
      path joins are one hop farther apart than any that one does.
    - "neighbourhood": Jaccard's distance between the nodes' sets of neighbours, from 0 to 1. Edges
      in and edges out are compared separately, and weights count.
    - "diffusion": how differently random walks of four steps spread from the two nodes, from 0
      to 2. A `lazy` walk rests at half of its steps, so neighbours are alike. Under one that never
      rests, nodes are alike when they link to the same parts of the graph, as two adjectives do.

    Elsewhere a weight is the strength of a tie. Self-loops and nodes' attributes play no part.

    >>> graph_dissimilarity(nx.path_graph(3))[0].tolist()
    [0.0, 1.0, 2.0]
    """
    edges = edges_of(graph)
    kind = default_kind(graph) if kind is None else one_of("kind", kind, KINDS)
    if edges.n_nodes > MAX_NODES_IN_A_MATRIX:
        raise InputError(
            f"The graph has {edges.n_nodes:,} nodes, and a matrix is limited to "
            f"{MAX_NODES_IN_A_MATRIX:,}: `symmfd embed` needs no matrix."
        )
    with single_threaded_blas:
        return whole_matrix(measure(edges, kind, lazy=lazy), edges.n_nodes)


@dataclass(frozen=True)
class Edges:
    """A graph's edges, with no labels. `weights` is (n, n), and symmetric unless `directed`."""

    weights: sparse.csr_matrix
    directed: bool
    lengths: Callable[[], Lengths]

    @property
    def n_nodes(self) -> int:
        return self.weights.shape[0]

    def strengths(self) -> sparse.csr_matrix:
        """Return the weights over their median, or ones if they cannot be strengths."""
        result = self.weights.copy()
        if result.nnz and (result.data.min() < 0 or not result.data.any()):
            warnings.warn(
                "The graph's weights are negative or all zero, so they are not strengths of ties, "
                "and were ignored. Remove them, or make them positive.",
                SymmfdWarning,
                stacklevel=1,
            )
            result.data[:] = 1.0
        result.eliminate_zeros()
        if result.nnz:
            result.data /= np.median(result.data)
        return result

    def links(self) -> sparse.csr_matrix:
        """Return ones where an edge goes either way."""
        ones = self.weights.copy()
        ones.data[:] = 1.0
        return ones.maximum(ones.T).tocsr()


def edges_of(graph: nx.Graph) -> Edges:
    if not isinstance(graph, nx.Graph):
        raise InputError(
            f"graph is a {type(graph).__name__}: give a NetworkX graph, as read_graph returns."
        )
    if len(graph) == 0:
        raise InputError("The graph has no nodes.")
    index = {node: position for position, node in enumerate(graph)}
    listed = (
        (index[a], index[b], _weight(a, b, weight))
        for a, b, weight in graph.edges(data="weight", default=1.0)
        if a != b
    )
    table = np.fromiter(listed, dtype=np.dtype((np.float64, 3))).reshape(-1, 3)
    if not graph.is_directed():
        table = np.vstack([table, table[:, [1, 0, 2]]])
    ends = table[:, :2].T.astype(np.int32)
    weights = sparse.csr_matrix((table[:, 2], tuple(ends)), shape=(len(index), len(index)))
    return Edges(weights, graph.is_directed(), partial(edge_lengths, graph))


def _weight(a: Any, b: Any, weight: Any) -> float:
    number = as_number(weight)
    if not -np.inf < number < np.inf:
        raise InputError(f"The edge {a!r} to {b!r} has weight {weight!r}: give a finite number.")
    return number


class Measure(Protocol):
    def rows(self, nodes: Ints) -> Floats:
        """Return the dissimilarities from each of `nodes` to every node; inf where unreachable."""

    def close(self, first: Ints, second: Ints) -> Floats:
        """Return the dissimilarities of pairs of different nodes, at most two hops apart."""


def measure(edges: Edges, kind: str, *, lazy: bool = True) -> Measure:
    if one_of("kind", kind, KINDS) == "hops":
        return _Hops(edges.links())
    if kind == "lengths":
        return edges.lengths()
    return _Neighbourhood(edges) if kind == "neighbourhood" else _Diffusion(edges, lazy)


def rows_of(measure: Measure, nodes: Ints, n_nodes: int) -> Floats:
    """Return finite rows: what cannot be reached is one edge farther than the farthest that can."""
    rows = np.empty((len(nodes), n_nodes))
    parts = blocks(len(nodes), max(1, _NUMBERS_AT_ONCE // 8 // n_nodes))
    farthest = edge = measure.typical if isinstance(measure, Lengths) else 1.0
    with progress("Comparing nodes", len(parts)) as advance:
        for part in parts:
            rows[part] = measure.rows(nodes[part])
            farthest = rows[part].max(where=np.isfinite(rows[part]), initial=farthest)
            advance(1)
    rows[np.arange(len(nodes)), nodes] = 0.0
    return np.minimum(rows, farthest + edge, out=rows)


def whole_matrix(measure: Measure, n_nodes: int) -> Floats:
    matrix = rows_of(measure, np.arange(n_nodes), n_nodes)
    for part in blocks(n_nodes, 256):  # Rounding may differ between the two halves.
        matrix[part] = np.minimum(matrix[part], matrix[:, part].T)
    return matrix


class _Hops:
    def __init__(self, links: sparse.csr_matrix) -> None:
        self._links = links

    def rows(self, nodes: Ints) -> Floats:
        return csgraph.dijkstra(self._links, indices=nodes)

    def close(self, first: Ints, second: Ints) -> Floats:
        return 2.0 - np.asarray(self._links[first, second]).ravel()


class _Neighbourhood:
    """1 − a·b / (|a|² + |b|² − a·b) on square roots of strengths: Jaccard's, when all are equal."""

    def __init__(self, edges: Edges) -> None:
        ties = edges.strengths().sqrt()
        self._ties = sparse.hstack([ties, ties.T], format="csr") if edges.directed else ties
        self._transposed = self._ties.T.tocsr()
        self._sizes = np.asarray(self._ties.power(2).sum(axis=1)).ravel()

    def rows(self, nodes: Ints) -> Floats:
        shared = (self._ties[nodes] @ self._transposed).toarray()
        return self._distance(shared, self._sizes[nodes, None] + self._sizes)

    def close(self, first: Ints, second: Ints) -> Floats:
        size = max(1, _NUMBERS_AT_ONCE // max(1, np.diff(self._ties.indptr).max()))
        shared = [
            np.asarray(self._ties[first[part]].multiply(self._ties[second[part]]).sum(axis=1))
            for part in blocks(len(first), size)
        ]
        return self._distance(np.vstack(shared).ravel(), self._sizes[first] + self._sizes[second])

    @staticmethod
    def _distance(shared: Floats, sizes: Floats) -> Floats:
        # Two nodes without neighbours have the same ones.
        alike = np.divide(shared, sizes - shared, out=np.ones_like(shared), where=sizes > 0)
        return np.maximum(1 - alike, 0.0)


class _Diffusion:
    """The distance between rows of Nᵗ, N = D^(-1/2) A D^(-1/2), each scaled to length 1.

    Where all walks end up says nothing about where they began, so that part is taken out first.
    A large graph's rows are replaced by a fixed random projection of them (Johnson–Lindenstrauss).
    """

    def __init__(self, edges: Edges, lazy: bool) -> None:
        ties = edges.strengths()
        ties = ties.maximum(ties.T)
        roots = np.sqrt(np.asarray(ties.sum(axis=1)).ravel())
        inverse = sparse.diags(np.divide(1, roots, out=np.zeros_like(roots), where=roots > 0))
        step = inverse @ ties @ inverse
        if lazy:
            step = (step + sparse.identity(len(roots))) / 2
        step = step.tocsr()
        spread = _sketch(len(roots))
        if roots.any():
            resting = roots / np.linalg.norm(roots)
            spread -= np.outer(resting, resting @ spread)
        for _ in range(_STEPS):
            spread = step @ spread
        norms = np.linalg.norm(spread, axis=1, keepdims=True)
        self._spread = np.divide(spread, norms, out=np.zeros_like(spread), where=norms > 1e-13)
        self._squares = np.einsum("ij,ij->i", self._spread, self._spread)

    def rows(self, nodes: Ints) -> Floats:
        products = self._spread[nodes] @ self._spread.T
        return self._distance(products, self._squares[nodes, None] + self._squares)

    def close(self, first: Ints, second: Ints) -> Floats:
        products = [
            np.einsum("ij,ij->i", self._spread[first[part]], self._spread[second[part]])
            for part in blocks(len(first), _NUMBERS_AT_ONCE // self._spread.shape[1])
        ]
        return self._distance(
            np.concatenate(products), self._squares[first] + self._squares[second]
        )

    @staticmethod
    def _distance(products: Floats, squares: Floats) -> Floats:
        squared = squares - 2 * products
        return np.sqrt(np.where(squared > 1e-13, squared, 0.0))


def _sketch(n_nodes: int) -> Floats:
    if n_nodes <= _MOST_NODES_FOR_EXACT_DIFFUSION:
        return np.eye(n_nodes)
    width = int(np.clip(_NUMBERS_IN_A_SKETCH // n_nodes, 64, 1024))
    return np.random.default_rng(0).standard_normal((n_nodes, width))

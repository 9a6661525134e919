"""Turn a graph into base points. A large graph never becomes an n × n matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.distances import Distances
from symmfd._learn.embed.dissimilarity import (
    Edges,
    Measure,
    edges_of,
    measure,
    rows_of,
    whole_matrix,
)
from symmfd._learn.embed.layout.fitting import Effort
from symmfd._learn.embed.layout.targets import (
    TargetPairs,
    Targets,
    choose_landmarks,
    from_landmarks,
    from_matrix,
    nearest_share,
    ranked_pairs,
)
from symmfd._learn.embed.lengths import default_kind
from symmfd._learn.embed.request import Request
from symmfd._learn.embed.scores import Rows, Scores, scores_of
from symmfd._learn.estimator import Seed, generator, single_threaded_blas
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold

_MOST_NODES_IN_A_MATRIX = 4_000
# A stochastic descent sees every row in turn, so it gains from more of them.
_MOST_NODES_FOR_A_DESCENT = 6_000
_ROWS_FOR_A_DESCENT, _ENTRIES_FOR_A_DESCENT = (256, 1024), 50_000_000


@dataclass(frozen=True)
class Embedding:
    """Base points on `manifold`, in the graph's order. `stress` and `scale` are as in MDS."""

    manifold: Manifold
    points: Floats
    stress: float
    scale: float
    #: Measures the layout on fresh rows, with the graph's edges as the neighbours.
    scores: Callable[[], Scores]


def embed_graph(
    manifold: ManifoldLike,
    graph: nx.Graph,
    *,
    kind: str | None = None,
    lazy: bool = True,
    n_components: int | None = None,
    loss: str = "stress",
    learn_parameters: Any = None,
    rtol: float | None = None,
    method: str = "auto",
    random_state: Seed = None,
    n_jobs: int | None = -1,
) -> Embedding:
    """Embed the nodes by MDS of `graph_dissimilarity(graph, kind, lazy=lazy)`.

    For a matrix of dissimilarities, use MDS itself.
    """
    effort = Effort(distances=Distances(rtol, method, n_jobs))
    request = Request.of(manifold, n_components, loss, learn_parameters, effort)
    rng, edges = generator(random_state), edges_of(graph)
    n, links, n_partners = edges.n_nodes, edges.links(), request.partners(edges.n_nodes)
    with single_threaded_blas:
        compare = measure(edges, kind or default_kind(graph), lazy=lazy)
        targets = graph_targets(
            edges, compare, n_partners, nearest_share(n_partners), rng, request.is_stochastic
        )

        def near() -> TargetPairs:
            if not targets.anchored:
                return ranked_pairs(targets.rows)
            first, second = (ends.astype(np.int64) for ends in links.nonzero())
            return TargetPairs(first, second, compare.close(first, second))

        layout = request.layout(targets, near, rng)

    def rows(own: Ints) -> Rows:
        values = rows_of(compare, own, n) if targets.anchored else targets.rows[own]
        return Rows(values, links[own].toarray() > 0)

    scores = cache(lambda: scores_of(layout, rows, rng, n_jobs))
    stress = scores().stress if request.is_stochastic else layout.stress
    return Embedding(layout.manifold, layout.points, stress, layout.scale, scores)


def graph_targets(
    edges: Edges,
    compare: Measure,
    n_partners: int,
    n_nearest: int,
    rng: np.random.Generator,
    is_stochastic: bool = False,
) -> Targets:
    """Return the dissimilarities to fit, for each node about `n_partners` and `n_nearest`."""
    n = edges.n_nodes
    if n <= (_MOST_NODES_FOR_A_DESCENT if is_stochastic else _MOST_NODES_IN_A_MATRIX):
        return from_matrix(whole_matrix(compare, n), n_partners, rng, n_nearest)
    count = int(np.clip(_ENTRIES_FOR_A_DESCENT // n, *_ROWS_FOR_A_DESCENT))
    landmarks = choose_landmarks(n, rng, count if is_stochastic else None)
    first, second = _close_pairs(edges.links(), n_nearest, rng)
    near = TargetPairs(first, second, compare.close(first, second) if len(first) else np.empty(0))
    return from_landmarks(rows_of(compare, landmarks, n), landmarks, near, n_partners, rng)


def _close_pairs(
    links: sparse.csr_matrix, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Approximate each node's nearest by random walks of two steps, in less than quadratic time."""
    degrees = np.diff(links.indptr)

    def step(nodes: Ints) -> Ints:
        return links.indices[links.indptr[nodes] + rng.integers(degrees[nodes])].astype(np.int64)

    starts = np.repeat(np.flatnonzero(degrees), count // 2)
    middles = step(starts)
    first, second = np.tile(starts, 2), np.concatenate([middles, step(middles)])
    keys = np.unique((first * len(degrees) + second)[first != second])
    return keys // len(degrees), keys % len(degrees)

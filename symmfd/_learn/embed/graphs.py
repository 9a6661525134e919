"""Turn a graph into base points. A large graph never becomes an n × n matrix."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy import sparse

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.embed.dissimilarity import Edges, edges_of, measure, rows_of, whole_matrix
from symmfd._learn.embed.layout.budget import affordable_partners
from symmfd._learn.embed.layout.fitting import Effort, lay_out
from symmfd._learn.embed.layout.targets import (
    TargetPairs,
    Targets,
    choose_landmarks,
    from_landmarks,
    from_matrix,
    nearest_share,
)
from symmfd._learn.embed.lengths import default_kind
from symmfd._learn.embed.mds import sized_manifold, warn_of_unsolved_pairs
from symmfd._learn.estimator import Seed, generator, single_threaded_blas
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold

_MOST_NODES_IN_A_MATRIX = 4_000


@dataclass(frozen=True)
class Embedding:
    """Base points on `manifold`, in the graph's order. `stress` and `scale` are as in MDS."""

    manifold: Manifold
    points: Floats
    stress: float
    scale: float


def embed_graph(
    manifold: ManifoldLike,
    graph: nx.Graph,
    *,
    kind: str | None = None,
    lazy: bool = True,
    n_components: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = -1,
) -> Embedding:
    """Embed the nodes by MDS of `graph_dissimilarity(graph, kind, lazy=lazy)`.

    For a matrix of dissimilarities, use MDS itself.
    """
    sized = sized_manifold(manifold, n_components)
    rng = generator(random_state)
    edges = edges_of(graph)
    kind = kind or default_kind(graph)
    n_partners = affordable_partners(sized, edges.n_nodes)
    with single_threaded_blas:
        targets = graph_targets(edges, kind, lazy, n_partners, nearest_share(n_partners), rng)
        layout = lay_out(sized, targets, Effort(), rng, n_jobs)
    warn_of_unsolved_pairs(layout)
    return Embedding(sized, layout.points, layout.stress, layout.scale)


def graph_targets(
    edges: Edges, kind: str, lazy: bool, n_partners: int, n_nearest: int, rng: np.random.Generator
) -> Targets:
    """Return the dissimilarities to fit, for each node about `n_partners` and `n_nearest`."""
    compare = measure(edges, kind, lazy=lazy)
    if edges.n_nodes <= _MOST_NODES_IN_A_MATRIX:
        return from_matrix(whole_matrix(compare, edges.n_nodes), n_partners, rng, n_nearest)
    landmarks = choose_landmarks(edges.n_nodes, rng)
    first, second = _close_pairs(edges.links(), n_nearest, rng)
    near = TargetPairs(first, second, compare.close(first, second) if len(first) else np.empty(0))
    return from_landmarks(
        rows_of(compare, landmarks, edges.n_nodes), landmarks, near, n_partners, rng
    )


def _close_pairs(
    links: sparse.csr_matrix, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Stand in for each node's nearest, which take n² to find, with random walks of two steps."""
    degrees = np.diff(links.indptr)

    def step(nodes: Ints) -> Ints:
        return links.indices[links.indptr[nodes] + rng.integers(degrees[nodes])].astype(np.int64)

    starts = np.repeat(np.flatnonzero(degrees), count // 2)
    middles = step(starts)
    first, second = np.tile(starts, 2), np.concatenate([middles, step(middles)])
    keys = np.unique((first * len(degrees) + second)[first != second])
    return keys // len(degrees), keys % len(degrees)

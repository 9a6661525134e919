"""The jobs that symmfd does in two ways, each done both ways on the other's ground.

python benchmarks/two_ways.py
"""

from typing import Any
from unittest import mock

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import shortest_path
from timing import best_of, duration, print_table

import symmfd
from symmfd._learn.embed import request
from symmfd._manifold import nearest


def neighbour_rows() -> list[list[str]]:
    """Without chords there is no lower bound for a k-d tree, and the metric tree serves."""
    rows = []
    for name in "sphere", "hyperboloid":
        space = symmfd.load(name)
        X, queries = space.sample(50_000, 0), space.sample(5_000, 1)
        ours, found = best_of(2, lambda s=space, X=X, q=queries: s.nearest(X, q, 5, n_jobs=1))
        with mock.patch.object(nearest, "chords_of", lambda *_: None):
            other, same = best_of(2, lambda s=space, X=X, q=queries: s.nearest(X, q, 5, n_jobs=1))
        assert np.array_equal(found[1], same[1])
        rows.append([name, duration(ours), duration(other)])
    return rows


def embedding_rows() -> list[list[str]]:
    """Relative errors on a tree in three hyperbolic dimensions, by each engine alone."""
    rows, space = [], symmfd.load("hyperboloid", dim=3)
    for count in 100, 1000:
        hops = shortest_path(nx.to_scipy_sparse_array(nx.barabasi_albert_graph(count, 1, seed=0)))
        row = [f"{count:,}"]
        for layout in _by_lbfgs, _by_adam:
            model = symmfd.MDS(space, loss="distortion", random_state=0)
            with mock.patch.object(request.Request, "layout", layout):
                seconds, points = best_of(1, lambda m=model, hops=hops: m.fit_transform(hops))
            ratios = (space.pairwise(points) / np.maximum(hops, 1))[hops > 0] / model.scale_
            row += [duration(seconds), f"{np.abs(ratios - 1).mean():.3f}"]
        rows.append(row)
    return rows


def _by_lbfgs(self: Any, targets: Any, near: Any, rng: Any, *_: Any) -> Any:
    start = self._by_stress(targets, rng)
    return request.reweighted(start, targets, self.names, self.effort, rng, self.n_jobs)


def _by_adam(self: Any, targets: Any, near: Any, rng: Any, matrix: Any, weights: Any) -> Any:
    known = request.known_from(targets, matrix, weights, targets.pairs[:0], self.manifold.dim)
    return request.on_given_manifold(
        self.manifold, known, None, self.loss, self.names, self.effort, rng, self.n_jobs
    )


if __name__ == "__main__":
    header = ["5,000 queries in 50,000 points", "As chosen", "By the metric tree"]
    print_table("Neighbours", header, neighbour_rows())
    header = ["Nodes", "L-BFGS", "Its distortion", "Adam", "Its distortion"]
    print_table("MDS", header, embedding_rows())

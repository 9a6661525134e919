"""The jobs that symmfd does in two ways, each done both ways on the other's ground.

python benchmarks/two_ways.py
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax.numpy as jnp
import networkx as nx
import numpy as np
import sympy
from scipy.sparse.csgraph import shortest_path
from timing import best_of, duration, print_table

import symmfd
import symmfd.jax
from symmfd._derive import product
from symmfd._geodesics.graph.neighbour_graph import NeighbourGraph
from symmfd._geodesics.graph.segments import Segments
from symmfd._geodesics.restarts.landmarks import Landmarks
from symmfd._learn.embed import request
from symmfd._manifold import nearest
from symmfd._manifold.manifold import internals
from symmfd._networks.routes import WaypointRoutes

DECODER = Path(__file__).parents[1] / "tests" / "reference" / "decoders" / "decoder_8d"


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
    return request.reweighted(start, targets, self.names, self.effort, rng)


def _by_adam(self: Any, targets: Any, near: Any, rng: Any, matrix: Any, weights: Any) -> Any:
    known = request.known_from(targets, matrix, weights, targets.pairs[:0], self.manifold.dim)
    return request.on_given_manifold(
        self.manifold, known, None, self.loss, self.names, self.effort, rng
    )


def product_rows() -> Iterator[list[str]]:
    """A product of formulas in scalars can be built either way."""
    for name in "torus * circle", "spd2 * circle":
        with mock.patch.object(product, "_is_written_out", lambda _: False):
            renamed = symmfd.load(name)
        spaces, row, answers = (symmfd.load(name), renamed), [name], []
        X, queries = spaces[0].sample(20_000, 0), spaces[0].sample(300, 1)
        for space in spaces:
            seconds, found = best_of(2, lambda s=space, X=X, q=queries: s.nearest(X, q, n_jobs=1))
            row.append(duration(seconds))
            answers.append(found[0])
        np.testing.assert_allclose(*answers, rtol=1e-6)
        yield row


def derivative_rows() -> Iterator[list[str]]:
    """The metric of a chain of definitions, each of which uses the last one twice."""
    for depth in 4, 8, 10:
        chain = {f"h{k + 1}": f"sin(h{k} + x)*cos(h{k} - y)" for k in range(depth)}
        keys = {"embedding": ["x", "y", f"h{depth}"], "definitions": {"h0": "x*y", **chain}}
        space, point = symmfd.Manifold(["x", "y"], backend="numpy", **keys), [0.3, 0.4]

        def by_trees(symbolic: Any = space.symbolic, point: list[float] = point) -> Any:
            return sympy.lambdify(symbolic.coordinates, symbolic.metric, cse=True)(*point)

        ways = space.metric, space.lambdified.metric, lambda _, work=by_trees: work()
        found = [best_of(1, lambda way=way, point=point: way(point)) for way in ways]
        for _, metric in found[1:]:
            np.testing.assert_allclose(metric, found[0][1], rtol=1e-9, atol=1e-12)
        yield [str(depth), *(duration(seconds) for seconds, _ in found)]


def decoder_both_ways() -> tuple[symmfd.Manifold, symmfd.Manifold]:
    """One decoder of 8 dimensions, as a formula of arrays and as a model with 2,000 waypoints."""
    w = dict(np.load(DECODER.with_suffix(".npz")))

    def decode(z: Any) -> Any:
        return jnp.tanh(jnp.tanh(z @ w["W1"].T + w["c1"]) @ w["W2"].T + w["c2"]) @ w["W3"].T

    codes = np.random.default_rng(0).normal(size=(2000, 8))
    return symmfd.load(DECODER.with_suffix(".yaml")), symmfd.jax.pullback(decode, codes)


def solver_rows(formula: symmfd.Manifold, model: symmfd.Manifold) -> Iterator[list[str]]:
    table = np.loadtxt(DECODER.with_suffix(".csv"), delimiter=",", skiprows=1)[:50]
    a, b, truth = table[:, :8], table[:, 8:-1], table[:, -1]
    for name, space, rtol in ("Newton", formula, 1e-6), ("Polylines", model, 1e-3):
        seconds, found = best_of(2, lambda s=space, r=rtol: s.distance(a, b, rtol=r, n_jobs=1))
        error = np.abs(found / truth - 1).max()
        assert error < 2 * rtol
        yield [name, duration(seconds / len(a)), f"{error:.0e}"]


def descent_row(model: symmfd.Manifold) -> list[str]:
    """What a step of each descent asks of a model: the gradient, or the metric along the line."""
    space = internals(model).space
    lines = np.random.default_rng(0).normal(size=(64, 17, 8))
    gradient = best_of(5, lambda: space.network.chords_and_gradient(lines))[0]
    metrics = best_of(5, lambda: space.metric(lines.reshape(-1, 8)))[0]
    return [duration(gradient), duration(metrics)]


def graph_row(model: symmfd.Manifold) -> list[str]:
    """The time to build each graph on the model's waypoints."""
    space = internals(model).space
    nodes, segments = space.program.definition.waypoints, Segments(space, None, lambda: None)
    ways = (
        lambda: NeighbourGraph(nodes).joined(nodes[:1], segments),
        lambda: Landmarks(space, nodes),
        lambda: WaypointRoutes(segments, space),
    )
    return [duration(best_of(2, way)[0]) for way in ways]


if __name__ == "__main__":
    header = ["5,000 queries in 50,000 points", "As chosen", "By the metric tree"]
    print_table("Neighbours", header, neighbour_rows())
    header = ["Nodes", "L-BFGS", "Its distortion", "Adam", "Its distortion"]
    print_table("MDS", header, embedding_rows())
    header = ["300 queries in 20,000 points", "SymPy's block metric", "Renamed text"]
    print_table("Products", header, list(product_rows()))
    header = ["Definitions", "The kernels' graph", "SymPy, by steps", "SymPy, on whole trees"]
    print_table("Derivatives", header, list(derivative_rows()))
    formula, model = decoder_both_ways()
    print_table("Solvers", ["", "A pair", "Worst error"], list(solver_rows(formula, model)))
    print_table("64 polylines", ["Gradient", "Metrics"], [descent_row(model)])
    print_table("Graphs", ["Measured edges", "All distances", "Chords"], [graph_row(model)])

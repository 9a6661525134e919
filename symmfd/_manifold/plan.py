"""Choose between solving each pair of a call alone, and sharing work among them."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.graph.neighbour_graph import NeighbourGraph
from symmfd._geodesics.solution import Pairs, Solution
from symmfd._manifold.measure import Measure
from symmfd._manifold.sweeps import GraphSweep, SweptMatrix


def solve(measure: Measure, pairs: Pairs, with_paths: bool) -> Solution:
    """The pairs of `distance` or of `geodesic`."""
    if not len(pairs):
        return Solution.failed(pairs)
    if measure.request.method == "graph":
        sweep = GraphSweep(measure, pairs.points)
        return sweep.with_paths(pairs) if with_paths else sweep.solve(pairs)
    return measure.solve(pairs, with_paths)


def swept_matrix(
    measure: Measure, X: Floats, Y: Floats | None, graph: NeighbourGraph | None = None
) -> SweptMatrix | None:
    """The rows of X by those of Y, or of X itself, if they are to share work."""
    rows, columns = len(X), len(X if Y is None else Y)
    if measure.request.method != "graph":
        return None
    return SweptMatrix(
        GraphSweep(measure, X if Y is None else np.vstack([X, Y]), graph), rows, columns
    )

"""Choose between solving each pair of a call alone, and sharing work among them."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.fields.fields import LEAST_RTOL, Fields
from symmfd._geodesics.solution import Pairs, Solution
from symmfd._manifold.measure import Measure
from symmfd._manifold.sweeps import FieldSweep, GraphSweep, Sweep, SweptMatrix, distinct_rows

# With fewer pairs than this for each source, no field repays its table.
_FEWEST_TARGETS = 4


def solve(measure: Measure, pairs: Pairs, with_paths: bool) -> Solution:
    """Solve the pairs of `distance` or `geodesic`.

    Tables give no paths, so only the first uses them.
    """
    if not len(pairs):
        return Solution.failed(pairs)
    if measure.request.method == "graph":
        sweep = GraphSweep(measure, pairs.points)
        return sweep.with_paths(pairs) if with_paths else sweep.solve(pairs)
    if not with_paths and _may_share(measure):
        sources = min(map(distinct_rows, (pairs.first, pairs.second)))
        if fields := _by_fields(measure, pairs.points, sources, len(pairs)):
            return fields.solve(pairs)
    return measure.solve(pairs, with_paths)


def swept_matrix(
    measure: Measure, X: Floats, Y: Floats | None, needed: int | None = None
) -> SweptMatrix | None:
    """The rows of X by those of Y, or of X itself, if they are to share work.

    `needed` is how many of the pairs the solver would be given, if not all.
    """
    rows, columns = len(X), len(X if Y is None else Y)
    if measure.request.method != "graph" and not _may_share(measure):
        return None
    points = X if Y is None else np.vstack([X, Y])
    if measure.request.method == "graph":
        return SweptMatrix(GraphSweep(measure, points), rows, columns)
    count = needed or rows * columns // (1 + (Y is None))
    sweep = _by_fields(measure, points, min(rows, columns), count)
    return SweptMatrix(sweep, rows, columns) if sweep else None


def _may_share(measure: Measure) -> bool:
    request = measure.request
    is_allowed = request.rtol >= LEAST_RTOL and (request.method, request.start) == (
        "auto",
        "search",
    )
    return is_allowed and measure.geometry.suits_a_table


def _by_fields(measure: Measure, points: Floats, sources: int, pairs: int) -> Sweep | None:
    if pairs < _FEWEST_TARGETS * sources:
        return None
    fields = Fields.of(measure.geometry.space, points, sources, pairs, measure.request.rtol)
    return FieldSweep(measure, points, fields) if fields else None

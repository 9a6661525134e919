"""Measure a roadmap's edges by the metric at its cells' centres, where the metric is costly."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.search.cells import Cells
from symmfd._geometry.space import Space


class SampledMetric:
    """A node has dozens of edges, and quadrature would take several evaluations on each."""

    def __init__(self, space: Space, cells: Cells) -> None:
        self._cells, self._metrics = cells, space.metric(cells.centres)

    def lengths(self, starts: Floats, steps: Floats, parts: int) -> Floats:
        """By the trapezoid rule. Its inner points lie evenly, so their cells' offsets cancel."""
        lengths = np.zeros(len(starts))
        for k in range(parts + 1):
            metrics = self._metrics[self._cells.containing(starts + k / parts * steps)]
            squares = np.einsum("ni,ni->n", np.einsum("nij,nj->ni", metrics, steps), steps)
            lengths += np.sqrt(squares) / (1 if 0 < k < parts else 2)
        return lengths / parts

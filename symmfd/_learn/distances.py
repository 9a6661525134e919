"""How a learner measures: its arguments `rtol`, `method` and `n_jobs`, on any manifold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.solution import Pairs
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.measure import Measure
from symmfd._manifold.nearest import Index
from symmfd._manifold.pairwise import distance_matrix
from symmfd._manifold.request import Request

# The defaults of `rtol`. A vote or an assignment needs only the
# order of distances. A descent needs their gradients, which have about half as many digits.
_RTOL_TO_COMPARE, _RTOL_TO_DESCEND = 1e-3, 1e-6
# A closed form costs the same at any tolerance, and an index rules out more at a tight one.
_RTOL_OF_FORMULAS = 1e-6
_TRIAL_PAIRS = 64
# The search is skipped if lengths from chords are, on average, too long by less than this share.
# Sampling the pairs changes a loss by more.
_HARMLESS_EXCESS = 0.005


@dataclass(frozen=True)
class Distances:
    """How to measure. `rtol=None` is the default tolerance, and points are checked (n, dim)."""

    rtol: float | None = None
    method: str = "auto"
    n_jobs: int | None = -1
    start: str = "search"

    @property
    def keywords(self) -> dict[str, Any]:
        """The three arguments, as keywords for an estimator."""
        return {"rtol": self.rtol, "method": self.method, "n_jobs": self.n_jobs}

    @property
    def by_graph(self) -> bool:
        return self.method == "graph"

    def cost(self, manifold: Manifold) -> Cost:
        """What one distance takes."""
        if self.method in ("auto", "closed_form"):
            return internals(manifold).cost
        return Cost.SOLVER

    def request(self, manifold: Manifold, default: float = _RTOL_TO_COMPARE) -> Request:
        if self.cost(manifold) < Cost.SOLVER:
            default = _RTOL_OF_FORMULAS
        rtol = (
            max(default, internals(manifold).space.default_rtol) if self.rtol is None else self.rtol
        )
        return Request(self.method, rtol, self.n_jobs, start=self.start, random_state=0)

    def descent_request(self, manifold: Manifold) -> Request:
        """The request for lengths with gradients. A graph has none, so "graph" becomes "auto"."""
        method = "auto" if self.by_graph else self.method
        return replace(self, method=method).request(manifold, _RTOL_TO_DESCEND)

    def pairwise(self, manifold: Manifold, rows: Floats, columns: Floats | None = None) -> Floats:
        measure = Measure(internals(manifold).geometry, self.request(manifold))
        return distance_matrix(measure, rows, columns)

    def between(self, manifold: Manifold, a: Floats, b: Floats) -> Floats:
        """As `Manifold.distance`, which broadcasts its points."""
        rtol = self.request(manifold).rtol
        return manifold.distance(a, b, method=self.method, rtol=rtol, n_jobs=self.n_jobs)

    def nearest(
        self, manifold: Manifold, points: Floats, queries: Floats, k: int
    ) -> tuple[Floats, Ints]:
        """The distances to each query's `k` nearest points, and their rows: (len(queries), k)."""
        index = Index(internals(manifold).geometry, points)
        return index.nearest(queries, k, self.request(manifold))

    def unsearched(self) -> Distances:
        return replace(self, start="chord")

    def search_matters(self, manifold: Manifold, points: Floats) -> bool:
        """Whether, on a sample of pairs, a search finds much shorter paths than chords lead to."""
        first, second = np.random.default_rng(0).integers(len(points), size=(2, _TRIAL_PAIRS))
        request = replace(self.descent_request(manifold), rtol=_RTOL_TO_COMPARE)
        searched, unsearched = (
            Measure(internals(manifold).geometry, replace(request, start=start))
            .solve(Pairs(points, first, second))
            .length
            for start in ("search", "chord")
        )
        excess = (unsearched - searched) / np.where(searched > 0, searched, 1)
        return not excess.mean() <= _HARMLESS_EXCESS


DEFAULT = Distances()


def without_self(distances: Floats, indices: Ints) -> tuple[Floats, Ints]:
    """From the k + 1 nearest to each of the points themselves, the k others."""
    others = indices != np.arange(len(indices))[:, None]
    others[others.all(axis=1), -1] = False  # Duplicates can crowd a point out of its own list.
    return distances[others].reshape(len(indices), -1), indices[others].reshape(len(indices), -1)

"""Follow pairs through a descent, as their ends or the manifold's parameters move a little."""

from symmfd._base.arrays import Floats
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Pairs, Solution
from symmfd._manifold.request import Request


class Tracker:
    """The first call searches. Each later one starts from the last paths, if there are as many."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._last: Solution | None = None

    def __call__(self, geometry: Geometry, a: Floats, b: Floats) -> Solution:
        """Solve the pairs. A length and its gradients are NaN where no path was found."""
        request, last = self._request, self._last
        self._last = solve_all(
            request.solver(geometry),
            Pairs.of(a, b),
            request.rtol,
            request.n_jobs,
            keep_curves=True,
            effort=request.effort(),
            previous=last.curves if last is not None and len(last.length) == len(a) else None,
        )
        return self._last

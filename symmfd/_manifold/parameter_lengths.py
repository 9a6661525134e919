"""Lengths of fixed pairs while a manifold's parameters change, as a descent needs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from symmfd._base.arrays import Floats
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.sensitivity.gradients import weighted_gradient
from symmfd._geodesics.sensitivity.sums import Gradients
from symmfd._geodesics.solution import Pairs, Solution
from symmfd._manifold.manifold import Manifold
from symmfd._manifold.request import Request


@dataclass(frozen=True)
class Measured:
    """Solved pairs. A length and its gradients are NaN where no path was found."""

    solution: Solution
    parameters: dict[str, Any]

    @property
    def lengths(self) -> Floats:
        return self.solution.length

    @property
    def gradients(self) -> tuple[Floats, Floats]:
        """In the first end of each pair, and in the second."""
        return self.solution.gradient[:, 0], self.solution.gradient[:, 1]

    def pullback(self, weights: Floats) -> Gradients:
        """The gradient of Σ weight · length in the parameters. It needs no room for each pair's."""
        return weighted_gradient(self.solution, self.parameters, weights)


class ParameterTracker:
    """Starts each call from the last one's paths, on whichever manifold those were found."""

    def __init__(
        self, names: Sequence[str], rtol: float, n_jobs: int | None, **options: Any
    ) -> None:
        self._names, self._request = names, Request(rtol=rtol, n_jobs=n_jobs, **options)
        self._last: Solution | None = None

    def __call__(self, manifold: Manifold, a: Floats, b: Floats) -> Measured:
        request, last = self._request, self._last
        self._last = solve_all(
            request.solver(manifold._geometry),
            Pairs.of(a, b),
            request.rtol,
            request.n_jobs,
            keep_curves=True,
            effort=request.effort(),
            previous=last.curves if last is not None and len(last.length) == len(a) else None,
        )
        return Measured(self._last, {name: manifold.parameters[name] for name in self._names})

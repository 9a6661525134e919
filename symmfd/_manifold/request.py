"""The options of a call for distances: checked once, then turned into a solver and a verdict."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SolverError, SymmfdWarning
from symmfd._base.threads import checked_jobs
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.methods.algorithm_1 import Sampling
from symmfd._geodesics.methods.bvp import BoundaryValue
from symmfd._geodesics.quadrature import with_quadrature_error
from symmfd._geodesics.solution import Effort, Pairs, Solver, Status
from symmfd._geometry.invariance import AGREEMENT, period_fault
from symmfd._geometry.space import Space
from symmfd._manifold.points import shown

METHODS = ("auto", "closed_form", "spectral", "bvp", "sampling", "graph")
_SMALLEST_RTOL, _LARGEST_RTOL = 1e-13, 0.1
_MOST_SAMPLING = 10_000
# A period that is off by no more than this was rounded, as 6.2832 is.
_ROUNDED_PERIOD = 1e-4
#: The methods that read each option. A seed is harmless where nothing is random.
_READERS = {
    "start": METHODS[:-1],
    "n_points": ("sampling",),
    "n_samples": ("sampling",),
    "random_state": METHODS,
}
_PLAIN_TYPES = str, float, int, str


def generator_from(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state = {random_state!r}: give None, a whole number from 0, or a generator."
        ) from None


@dataclass(frozen=True)
class Request:
    method: str = "auto"
    rtol: float = 1e-8
    n_jobs: int | None = -1
    errors: str = "raise"
    start: str = "search"
    n_points: int = 16
    n_samples: int = 31
    random_state: Any = None
    time_limit: float | None = None

    @classmethod
    def of(
        cls,
        method: str,
        rtol: float,
        n_jobs: int | None,
        errors: str,
        time_limit: float | None,
        options: dict[str, Any],
    ) -> Request:
        is_plain = (type(method), type(rtol), type(n_jobs), type(errors)) == _PLAIN_TYPES
        # Sampling draws a seed for each call.
        if is_plain and not options and time_limit is None and method != "sampling":
            return _checked_once(method, rtol, n_jobs, errors)
        for name in options:
            one_of("option", name, _READERS)
        request = cls(method, rtol, n_jobs, errors, time_limit=time_limit, **options)
        for name in options:
            if method not in _READERS[name]:
                wanted = " or ".join(f"method={reader!r}" for reader in _READERS[name])
                message = f"{name} has no effect with method={method!r}. It is for {wanted}."
                warnings.warn(message, SymmfdWarning, stacklevel=3)
        return request

    def __post_init__(self) -> None:
        one_of("method", self.method, METHODS)
        one_of("errors", self.errors, ("raise", "nan"))
        one_of("start", self.start, ("search", "chord"))
        checked_jobs(self.n_jobs)
        whole_number("n_points", self.n_points, 0, _MOST_SAMPLING)
        whole_number("n_samples", self.n_samples, 1, _MOST_SAMPLING)
        if not (isinstance(self.rtol, Real) and 0 < self.rtol < 1):
            raise InputError(f"rtol = {self.rtol!r}: give a number between 0 and 1, such as 1e-8.")
        limit = self.time_limit
        if limit is not None and (
            isinstance(limit, bool) or not (isinstance(limit, Real) and limit > 0)
        ):
            raise InputError(f"time_limit = {limit!r}: give a number of seconds above 0, or None.")
        object.__setattr__(self, "rtol", min(max(float(self.rtol), _SMALLEST_RTOL), _LARGEST_RTOL))
        if self.method == "sampling" and not isinstance(self.random_state, Integral):
            # Drawn once, so that every task of the call and every worker has the same seed.
            object.__setattr__(
                self, "random_state", int(generator_from(self.random_state).integers(2**62))
            )

    def effort(self) -> Effort:
        """The call's effort. Its time limit starts now."""
        return Effort.lasting(float(self.time_limit or np.inf), self.start == "search")

    def solver(self, geometry: Geometry) -> Solver:
        return with_quadrature_error(self._method(geometry), geometry.space)

    def _method(self, geometry: Geometry) -> Solver:
        definition = geometry.program.definition
        require_a_metric(geometry)
        from_search = self.start == "search"
        match self.method:
            case "spectral":
                return geometry.glued(geometry.spectral)
            case "bvp":
                return geometry.glued(BoundaryValue(geometry, from_search))
            case "sampling":
                seed = whole_number("random_state", self.random_state, 0, 2**63)
                counts = int(self.n_points), int(self.n_samples)
                return geometry.glued(Sampling(geometry, from_search, *counts, seed))
        formula = geometry.closed_form
        if formula is not None and "distance" in definition.keys and not formula.is_plausible:
            used = (
                "It is used as asked"
                if self.method == "closed_form"
                else "The solver is used instead"
            )
            message = f"this formula does not fit the metric. {used}. Run `symmfd check`."
            warnings.warn(str(definition.source.error(("distance",), message)), SymmfdWarning, 5)
            return formula if self.method == "closed_form" else geometry.general
        if self.method == "closed_form" and geometry.best is not formula:
            raise InputError(
                f"{definition.name} has no closed form. Use method='auto', or declare a `distance`."
            )
        return geometry.best

    def single(self, geometry: Geometry, a: Floats, b: Floats) -> float | None:
        """One pair's length, if the solver has a quick way to it and is sure of it."""
        if (
            self.method not in ("auto", "spectral")
            or self.start != "search"
            or self.time_limit is not None
            or "distance" in geometry.program.definition.keys
        ):
            return None
        quick = getattr(self.solver(geometry), "single", None)
        return quick(a, b, self.rtol) if quick else None

    def checked_statuses(
        self, space: Space, pairs: Pairs, status: Ints, is_late: bool = False
    ) -> Ints:
        """Raise for a failed pair unless NaN was asked for. Returns the statuses to warn of."""
        counts = np.bincount(status, minlength=len(Status))
        if counts[Status.FAILED :].any() and self.errors == "raise":
            if is_late and counts[Status.FAILED]:
                raise SolverError(
                    f"time_limit = {self.time_limit} s ran out before every pair had a path."
                    " Allow more time, loosen rtol, or pass errors='nan' to keep the rest."
                )
            row = int(np.argmax(status >= Status.FAILED))
            raise _failure(space, pairs.a[row], pairs.b[row], Status(status[row]))
        if self.start == "chord" or self.method == "graph":
            counts[Status.UNSEARCHED] = 0
        return counts


@lru_cache(maxsize=16)
def _checked_once(method: str, rtol: float, n_jobs: int | None, errors: str) -> Request:
    return Request(method, rtol, n_jobs, errors)


def require_a_metric(geometry: Geometry) -> None:
    """Refuse a metric that is nowhere positive, or that does not repeat with its periods."""
    if not geometry.is_ever_positive:
        raise not_positive(geometry.space, geometry.space.probes[0])
    definition = geometry.program.definition
    for index, gaps in geometry.period_gaps.items():
        if (gap := max(gaps.values())) > AGREEMENT:
            place = "periodic", definition.coordinates[index]
            error = definition.source.error(place, period_fault(geometry.space, index, gaps))
            if gap > _ROUNDED_PERIOD:
                raise error
            warnings.warn(f"{error} It is off by a share of {gap:.0e}.", SymmfdWarning, 5)


def warn_of(counts: Ints) -> None:
    """Say how many of the returned lengths are less certain than was asked."""
    messages = {
        Status.IMPRECISE: "did not reach the tolerance. `geodesic` gives the error of each.",
        Status.UNSEARCHED: "were not searched in full. A shorter path may exist.",
    }
    for status, message in messages.items():
        if counts[status]:
            warnings.warn(f"{counts[status]} distance(s) {message}", SymmfdWarning, stacklevel=4)


def not_positive(space: Space, point: Floats) -> Exception:
    definition = space.program.definition
    key = next(
        key
        for key in ("density", "metric", "ambient_metric", "embedding")
        if key in definition.keys
    )
    has_value = np.isfinite(space.least_eigenvalue(point[None])[0])
    fault = (
        "is not positive definite" if has_value else "has no finite value, so it is not positive,"
    )
    return definition.source.error(
        (key,),
        f"the metric of {definition.name} {fault} at ({shown(space, point)})."
        " Correct the formula, or limit the `domain`.",
    )


def _failure(space: Space, a: Floats, b: Floats, status: Status) -> Exception:
    name, between = space.program.definition.name, f"({shown(space, a)}) and ({shown(space, b)})"
    if status == Status.NO_PATH:
        return NoPathError(
            f"no path joins {between}: they lie in separate parts of the domain of {name}, or the"
            " passage is too narrow to find."
            " Pass errors='nan' to get NaN for such pairs."
        )
    along = a + np.array([0, 1, *np.linspace(0, 1, 65)])[:, None] * space.domain.difference(a, b)
    along = along[space.domain.contains(along)]
    if len(faulty := along[~(space.least_eigenvalue(along) >= -1e-9)]):
        return not_positive(space, faulty[0])
    return SolverError(
        f"found no shortest path on {name} between {between}. The metric may be singular or"
        " creased there: run `symmfd check`, or pass errors='nan'."
    )


class NoPathError(SolverError, InputError):
    """No path joins two points. It is both an error of input and a failure to solve."""

"""What the two alternative methods share: where they start, and how their error is known."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.refinement.curves import SpectralCurves
from symmfd._geodesics.solution import (
    FULL_EFFORT,
    CheckedCurves,
    Curves,
    Effort,
    Pairs,
    Solution,
    Status,
)
from symmfd._geometry.paths import Paths


@dataclass(frozen=True)
class Attempt:
    """A method's own paths, their lengths (NaN where it failed), and velocities at both ends."""

    paths: Paths
    length: Floats
    velocities: Floats


class Alternative(ABC):
    """The base of `method="bvp"` and `method="sampling"`.

    Both run on the lambdified formulas, so they share no derivative with the general solver.
    Neither can bound its own error, so that comes from a comparison with the general solver.
    """

    batch = 8

    def __init__(self, geometry: Geometry, from_search: bool) -> None:
        self.space, self.from_search = geometry.space, from_search
        self.formulas, self._spectral = geometry.program.lambdified, geometry.spectral

    @abstractmethod
    def attempt(self, searched: SpectralCurves, wanted: Mask, rtol: float) -> Attempt: ...

    @abstractmethod
    def tolerance(self, rtol: float) -> float:
        """The relative error up to which an answer counts as `OK`."""

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        reference = self._spectral.solve(pairs, rtol / 10, None, replace(effort, search=True))
        assert isinstance(reference.curves, SpectralCurves)
        wanted = reference.length > 0
        own = self.attempt(reference.curves, wanted, rtol)
        length = np.where(wanted, own.length, reference.length)
        error = np.abs(length - reference.length) + reference.error
        with np.errstate(invalid="ignore"):
            status = np.where(error > self.tolerance(rtol) * length, Status.IMPRECISE, Status.OK)
        status = np.where(np.isnan(length), Status.FAILED, status)
        status = np.where(
            reference.status > Status.IMPRECISE, np.maximum(status, reference.status), status
        )
        gradient = reference.gradient.copy()
        for side, (sign, ends) in enumerate([(-1, pairs.a), (1, pairs.b)]):
            points, velocity = ends[wanted], own.velocities[wanted, side]
            momentum = np.einsum("nij,nj->ni", self.formulas.metric(points), velocity)
            speed = self.formulas.speed(points, velocity)
            gradient[wanted, side] = sign * momentum / speed[:, None]
        curves = CheckedCurves(own.paths, reference.curves)
        return Solution(length, error, status, gradient, curves)

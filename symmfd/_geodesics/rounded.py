"""Distances through layers with creases, such as those of `relu`, by rounding the creases off.

A path through a network crosses too many creases to keep a junction on each. So it is found with
them rounded, followed as the rounding narrows, and measured in the true metric. Its length is
therefore that of a real path, and the error estimates how much shorter the best one is.
"""

from __future__ import annotations

import math
from bisect import bisect

import numpy as np

from symmfd._base.locks import cached_property
from symmfd._compile.program import Program
from symmfd._definition.syntax import ROUNDING_WIDTH
from symmfd._geodesics.refinement.curves import SpectralCurves
from symmfd._geodesics.solution import FULL_EFFORT, Curves, Effort, Pairs, Solution, Status
from symmfd._geodesics.spectral import Spectral
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.space import Space

# The share by which the first rounding changes speeds, in the root mean square.
_BLUR = 0.08
_NARROWING = 3.0
_STAGES = 4
# A tighter tolerance would be wasted, since the narrowest rounding leaves about this error.
_LEAST_RTOL = 5e-5
_PROBES = 256


class Rounded:
    def __init__(self, space: Space) -> None:
        self._space, self.batch = space, 16

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        rtol_each, status = max(rtol / 10, _LEAST_RTOL), np.zeros(len(pairs), np.int64)
        paths = []
        for solver in self._stages[-2 if previous is not None else 0 :]:
            found = solver.solve(pairs, rtol_each, previous, effort)
            previous, status = found.curves, np.maximum(status, found.status)
            assert isinstance(previous, SpectralCurves)
            paths.append(previous.paths)
        lengths = [own.total(element_lengths(self._space, own, rtol_each)) for own in paths[-2:]]
        length = np.where(found.status >= Status.FAILED, np.nan, lengths[-1])
        # Lengths fall in proportion to the width, which leaves half of the last fall to come.
        error = found.error + np.abs(length - lengths[-2]) + np.abs(length - found.length) / 2
        status = np.where(status == Status.UNSEARCHED, status, found.status)
        status = np.maximum(status, np.where(error <= rtol * length, Status.OK, Status.IMPRECISE))
        status[np.isnan(length) & (status < Status.FAILED)] = Status.FAILED
        return Solution(length, error, status, found.gradient, found.curves)

    @cached_property
    def _stages(self) -> list[Spectral]:
        points = self._space.scattered(_PROBES)
        velocities = np.random.default_rng(0).normal(size=points.shape)
        speeds = self._space.speed(points, velocities)

        def blur(exponent: int) -> float:
            changes = self._with_width(2.0**exponent).speed(points, velocities) - speeds
            return math.sqrt(np.nansum(changes**2) / max(np.nansum(speeds**2), 1e-300))

        exponents = range(-40, 40)
        widest = 2.0 ** exponents[max(bisect(exponents, _BLUR, key=blur) - 1, 0)]
        return [Spectral(self._with_width(widest / _NARROWING**k), None) for k in range(_STAGES)]

    def _with_width(self, width: float) -> Space:
        program = self._space.program
        parameters = program.definition.keys.get("parameters", {}) | {ROUNDING_WIDTH: width}
        return Space(Program(program.definition.replace(parameters=parameters), program.backend))

"""`method="bvp"`: SciPy's collocation solver on the lambdified Euler-Lagrange equations."""

import itertools
from contextlib import suppress
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.threads import checkpoint
from symmfd._geodesics.methods.alternative import Alternative, Attempt
from symmfd._geodesics.refinement.curves import SpectralCurves
from symmfd._geometry.basis import fitting, gauss
from symmfd._geometry.paths import Paths

_FIRST_NODES = 41
_MOST_NODES = 5000
_MOST_EVALUATIONS = 3000


class BoundaryValue(Alternative):
    def tolerance(self, rtol: float) -> float:
        return max(rtol, 1e-10)

    def attempt(self, searched: SpectralCurves, wanted: Mask, rtol: float) -> Attempt:
        a, b = searched.pairs.a, searched.pairs.b
        chords = Paths.chords(a, self.space.domain.difference(a, b), degree=3)
        starts = searched.paths if self.from_search else chords
        length, velocities = np.full(len(a), np.nan), np.full((len(a), 2, self.space.dim), np.nan)
        paths = [chords.take(np.array([row])) for row in range(len(a))]
        for row in np.flatnonzero(wanted):
            if solved := self._solve(starts.take(np.array([row])), rtol):
                paths[row], length[row], velocities[row] = solved
        return Attempt(Paths.joined(paths), length, velocities)

    def _solve(self, start: Paths, rtol: float) -> tuple[Paths, float, Floats] | None:
        from scipy.integrate import solve_bvp

        space, dim, origin = self.space, self.space.dim, start.origins[0]
        knots = np.concatenate([[0], np.cumsum(start.spans)]) / start.spans.sum()
        places = np.linspace(0, len(knots) - 1, max(_FIRST_NODES, 4 * len(knots)))
        t = np.interp(places, np.arange(len(knots)), knots).clip(0, 1)
        guess = start.at(t)[0] - origin
        # SciPy's tolerance is absolute for small values, so each unknown is scaled to about 1.
        scales = np.median(space.scales(origin + guess), axis=0)
        unit = (np.abs(guess) * scales).max() / np.maximum(scales, 1e-12 * scales.max())
        end, evaluations = start.steps[0] / unit, itertools.count()

        def equations(_: Floats, state: Floats) -> Floats:
            checkpoint()
            # SciPy can go round for ever once a residual is NaN.
            if next(evaluations) > _MOST_EVALUATIONS:
                raise FloatingPointError
            points, velocities = origin + state[:dim].T * unit, state[dim:].T * unit
            acceleration = self.formulas.acceleration(points, velocities)
            return np.vstack([state[dim:], (acceleration / unit).T])

        def ends(first: Floats, last: Floats) -> Floats:
            return np.concatenate([first[:dim], last[:dim] - end])

        state = np.hstack([guess, np.gradient(guess, t, axis=0)]).T / np.tile(unit, 2)[:, None]
        found: Any = None
        with np.errstate(all="ignore"), suppress(FloatingPointError):
            # A length errs as the square of its path, so the path needs half the digits.
            found = solve_bvp(
                equations, ends, t, state, tol=np.sqrt(rtol) / 3, max_nodes=_MOST_NODES
            )
        if found is None or not found.success:
            return None
        spans, (s, fit) = np.diff(found.x), fitting(3)
        points = found.sol(found.x[:-1, None] + spans[:, None] * s)[:dim].transpose(1, 2, 0) * unit
        path = Paths(start.origins, np.array([len(spans)]), fit @ points, spans)
        if space.domain.leaves(path)[0]:
            return None
        s, weights = gauss(5)
        moving = (values.reshape(-1, dim) for values in path.motion(np.arange(len(spans)), s))
        length = (self.formulas.speed(*moving).reshape(-1, len(s)) @ weights).sum()
        return path, float(length), found.y[dim:, [0, -1]].T * unit

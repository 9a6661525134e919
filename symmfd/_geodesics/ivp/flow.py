"""Follow geodesics forwards in time within one chart, and carry vectors along them.

A state is (point, velocity, perhaps a carried vector), so states have shape (n, 2 or 3, dim).
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.ivp.loops import signatures as loop
from symmfd._geodesics.ivp.refraction import refracted
from symmfd._geometry.space import Space

#: The relative error allowed in each step.
TOLERANCE = 1e-12
# Limits on the work in one compiled call, so that Ctrl-C is heard.
_ENTRIES_AT_ONCE, _STEPS_AT_ONCE = 1 << 14, 256
_MOST_STEPS, _MOST_ROUGH_STEPS = 50_000, 100
_ROUGH = 1e-6
# Steps are halved at most `_MOST_CUTS` times to avoid missing a feature. After that the geodesic
# goes on, with an error of `_UNSEEN`.
_MOST_CUTS, _UNSEEN = 10_000, 1e-4
_AFRESH = loop.UNDER_WAY, 0.1, loop.NO_LIMIT
# A geodesic that ends on a boundary may reach it this much early, by the integrator's error.
_EARLY = 1e-7
# A least pivot of the metric, relative to its diagonal, below which rounding counts as error.
_ILL_CONDITIONED = 1e-6


@dataclass(frozen=True)
class Flight:
    """States at time 1, NaN where a geodesic was lost, and an estimate of their relative error."""

    states: Floats
    error: Floats
    #: Whether any was lost only because it needed too many steps.
    ran_out_of_steps: bool = False


def flow(space: Space, given: Floats, tolerance: float = TOLERANCE, beside: float = 0.0) -> Flight:
    """Follow each state to time 1.

    The metric is never evaluated nearer than `beside` to the axis of the first two coordinates.
    """
    origins, states = given[:, 0].copy(), np.array(given, order="C")
    states[:, 0] = 0
    progress = np.zeros((len(given), loop.PROGRESS_COLUMNS))
    progress[:, [loop.OUTCOME, loop.STEP, loop.LIMIT]] = _AFRESH
    progress[:, [loop.SLACK, loop.CONDITION, loop.CUTS_LEFT]] = 1, 1, _MOST_CUTS
    reserve = np.full(len(given), _MOST_ROUGH_STEPS if tolerance > _ROUGH else _MOST_STEPS)
    moves, time = given[:, 1].any(axis=1), progress[:, loop.TIME]
    time[~moves] = 1
    crossed = np.empty(states.shape)
    job = {"origins": origins, "states": states, "progress": progress, "crossed": crossed}
    rows = np.flatnonzero(moves & np.isfinite(given).all(axis=(1, 2)))
    with np.errstate(all="ignore"):
        while len(rows):
            steps = np.minimum(reserve[rows], _STEPS_AT_ONCE)
            progress[rows, loop.STEPS_LEFT] = steps
            for part in blocks(len(rows), max(8, _ENTRIES_AT_ONCE // space.dim**2)):
                _advance(space, rows[part], tolerance=tolerance, beside=beside, **job)
            reserve[rows] -= steps - progress[rows, loop.STEPS_LEFT].astype(np.int64)
            if len(creased := rows[progress[rows, loop.OUTCOME] == loop.AT_A_CREASE]):
                states[creased] = refracted(
                    space, origins[creased], states[creased], crossed[creased]
                )
                progress[creased[:, None], [loop.OUTCOME, loop.STEP, loop.LIMIT]] = _AFRESH
            progress[rows[progress[rows, loop.OUTCOME] == loop.PAUSED], loop.OUTCOME] = (
                loop.UNDER_WAY
            )
            rows = rows[(progress[rows, loop.OUTCOME] == loop.UNDER_WAY) & (reserve[rows] > 0)]
            rows = rows[np.isfinite(states[rows]).all(axis=(1, 2))]
        states[:, 0] += origins + (1 - time[:, None]) * states[:, 1]
        lost = time < 1 - _EARLY
        states[lost] = np.nan
        if space.domain.boundaries:
            states[~lost, 0] = space.domain.project(states[~lost, 0])
        first, last = (space.speed(ends[:, 0], ends[:, 1]) for ends in (given, states))
        error = np.fmax(progress[:, loop.ERROR], np.abs(last - first) / (first + 1e-300))
        condition = progress[:, loop.CONDITION]
        noise = np.where(condition < _ILL_CONDITIONED, _ILL_CONDITIONED**2 / condition, 0)
    error += noise + _UNSEEN * (progress[:, loop.CUTS_LEFT] < 1)
    return Flight(states, np.where(lost, np.inf, error), bool((reserve[lost] <= 0).any()))


def _advance(space: Space, rows: Ints, **job: Any) -> None:
    program, domain = space.program, space.domain
    # Past the solver's limit there are no interval bounds.
    looks = job["tolerance"] <= _ROUGH and space.dim <= SOLVER_DIMENSION and not space.is_polynomial
    loop.FLOW(
        **job,
        momentum_kernel=program.kernel("momentum"),
        force_kernel=program.kernel("force"),
        margins_kernel=program.kernel("constraints") if domain.constrained else None,
        constraints=program.outline.constraints,
        enclosure_kernel=program.kernel("enclosure") if looks else None,
        enclosure_outputs=program.kernel("enclosure").outputs if looks else 0,
        lower=domain.lower,
        upper=domain.upper,
        has_creases=int(program.outline.has_creases),
        tableau=_tableau(),
        order=rows,
    )


@cache
def _tableau() -> Floats:
    from scipy.integrate import DOP853

    weights = np.pad(np.vstack([DOP853.A, DOP853.B]), ((0, 0), (0, 1)))
    return np.ascontiguousarray(np.vstack([weights, DOP853.E5, DOP853.E3]))

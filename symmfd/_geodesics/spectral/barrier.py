"""The strategy for paths that press on the boundary: a logarithmic barrier that fades.

A round that lets a path slip out between its nodes is undone and tried on a finer mesh, so each
path stays inside the domain, and its length is a true upper bound.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.spectral.adaptivity import Fate, Outcome, Round, refine
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.joints import strayed
from symmfd._geodesics.spectral.meshing import is_full
from symmfd._geodesics.spectral.newton import Iterate
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.tolerances import ERRORS_TO_LOSE
from symmfd._geometry.domain import Domain
from symmfd._geometry.paths import Paths

#: Such a path has corners. It counts as `OK` at this error, whatever `rtol` asks.
BOUNDARY_TOLERANCE = 1e-6

_MOST_ROUNDS = 150
# Rounds without halving the error, after which a path is given up.
# Fewer at a constraint or a crease, and fewer still on the closest approach.
_PATIENCE = 60, 16, 8
# On a boundary the estimate rests on a path's highest terms, and can fall short tenfold.
_SAFETY = 20.0
_FIRST_BARRIER = 3e-3
_BARRIER_STEP = 8.0
_SLIPS_OF_A_SLIDE = 3


def refine_behind_barrier(
    problem: Problem, incumbents: Incumbents, candidates: Candidates, lengths: Floats
) -> Outcome:
    """The candidates lie strictly inside the domain, and have about these lengths."""
    zeros, program = np.zeros(len(lengths)), problem.space.program
    creases = program.kernel("creases").outputs // 3 if program.outline.has_creases else 0
    state = _State(lengths, zeros + _FIRST_BARRIER, zeros + np.inf, zeros + np.inf, zeros, zeros)
    return refine(incumbents, candidates, _Barrier(problem, state, creases))


class _State(NamedTuple):
    """Per path. The length and the least are those of its last sound round."""

    length: Floats
    #: The barrier's weight, over the square of the length.
    weight: Floats
    least: Floats
    smallest_error: Floats
    #: The last round that halved the error, and the last that was sound.
    gained: Floats
    unslipped: Floats


@dataclass(frozen=True)
class _Barrier:
    problem: Problem
    state: _State
    #: How many creases are kept off too.
    creases: int
    on_boundary = True

    def solve(self, paths: Paths, number: int) -> tuple[Round, _Barrier]:
        domain, old = self.problem.space.domain, self.state
        rtol = max(self.problem.rtol, BOUNDARY_TOLERANCE / 10) / _SAFETY
        problem = replace(self.problem, rtol=rtol, find_modes=False)
        paths, new = problem.solve(paths, old.weight * old.length**2)
        walls = 1 if problem.closest else domain.boundaries + self.creases
        blocked = domain.blocked(new.paths)
        if self.creases:
            blocked |= strayed(problem.space, paths, new.paths)
        sound = np.isfinite(new.length) & (paths.total(blocked.astype(float)) == 0)
        # A barrier of weight w leaves the energy at most w above the least, for each boundary.
        held_off = old.weight * old.length * walls / 2
        resolved = sound & (new.error <= _BARRIER_STEP * held_off)
        lighter = np.maximum(old.weight / _BARRIER_STEP, rtol / 100 / walls)
        error = _SAFETY * new.error + held_off
        better = sound & (error < old.smallest_error / 2)
        state = _State(
            length=np.where(sound, new.length, old.length),
            weight=np.where(resolved, lighter, old.weight),
            least=np.where(sound, new.length - ERRORS_TO_LOSE * error, old.least),
            smallest_error=np.where(better, error, old.smallest_error),
            gained=np.where(better, number, old.gained),
            unslipped=np.where(sound, number, old.unslipped),
        )
        patience = _PATIENCE[2 if problem.closest else domain.constrained or bool(self.creases)]
        spent = is_full(paths) | (number - state.gained >= patience) | (number == _MOST_ROUNDS)
        fate = np.where(state.unslipped > 0, Fate.STALLED, Fate.DIVERGED) * spent
        fate[sound & (error <= _SAFETY * rtol * new.length)] = Fate.SETTLED

        sliding = number - state.unslipped >= _SLIPS_OF_A_SLIDE
        sliding |= (
            problem.closest & sound & ~resolved & (new.error > 4 * paths.total(new.indicator))
        )
        indicator = _to_split(domain, paths, new, blocked, sound, sliding)
        new = replace(new, error=error, indicator=indicator)
        least = np.where(sound | spent, state.least, 0)
        target = np.maximum(rtol * old.length / 2, 4 * held_off)
        return Round(paths, new, sound, sound, sound, least, fate, target), replace(
            self, state=state
        )

    def take(self, which: Mask) -> _Barrier:
        return replace(self, state=_State(*(values[which] for values in self.state)))


def _to_split(
    domain: Domain, old: Paths, new: Iterate, blocked: Mask, sound: Mask, sliding: Mask
) -> Floats:
    """The error indicators. In a path that slipped out, infinite where that happened."""
    at_fault = blocked | np.isnan(new.indicator)
    if sliding.any() and domain.boundaries:
        # It slid right through a thin obstacle, or jammed on a corner, where it had least room.
        tightness = domain.tightness(old)
        tightest = tightness == np.fmax.reduceat(tightness, old.starts[:-1])[old.owners]
        at_fault |= tightest & sliding[old.owners]
        sound = sound & ~sliding
    return np.where(sound[old.owners], new.indicator, np.where(at_fault, np.inf, 0))


def off_the_bounds(domain: Domain, routes: Paths) -> Paths:
    """Halve each chord and lift its middle: it may lie on a bound, and a barrier needs room."""
    is_chord = routes.counts == 1
    routes = routes.split(1 + is_chord[routes.owners])
    first, origins = routes.starts[:-1][is_chord], routes.origins[is_chord]
    lower, upper = domain.lower - origins, domain.upper - origins
    room = np.minimum(
        1e-3 * np.abs(routes.steps[is_chord]).max(axis=1)[:, None], (upper - lower) / 4
    )
    middles = routes.coefficients[first, 1].clip(lower + room, upper - room)
    routes.coefficients[first, 1] = routes.coefficients[first + 1, 0] = middles
    return routes

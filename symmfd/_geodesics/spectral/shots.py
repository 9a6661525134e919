"""Starts that the flow finds. It follows a geodesic through any chart, however wild, where Newton's
method on a mesh must already be near the answer.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.ivp.development import developed
from symmfd._geodesics.ivp.trajectories import trajectories
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.spectral.adaptivity import Fate
from symmfd._geodesics.spectral.candidates import Candidates
from symmfd._geodesics.spectral.curves import DEGREE
from symmfd._geodesics.spectral.fallbacks import Found
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

#: Of each step of the flow: in aiming a shot, and in the shot that becomes a path.
AIMING, _DRAWING = 1e-10, 1e-7
# A shot has arrived if it ends within this share of its length from its target.
_ARRIVED = 1e-3


def shoot_in_a_space_form(
    problem: Problem, found: Found, chords: Routes, curvature: float
) -> tuple[Found, Ints]:
    """Also returns the chords that led to no geodesic."""
    lines = chords.lines
    velocities = developed(problem.space, lines.origins, lines.steps, curvature, AIMING)
    return refine_shots(problem, found, chords, velocities)


def refine_shots(
    problem: Problem, found: Found, routes: Routes, velocities: Floats
) -> tuple[Found, Ints]:
    """Refine the geodesic that has each route's first velocity. Also returns those that missed."""
    paths, rows = _arrivals(problem.space, routes.lines, velocities)
    first = sum(map(len, found.lines))
    outcome = refine_freely(
        problem, found.best, Candidates(paths, routes.pairs[rows], first + rows)
    )
    reached = rows[np.isin(outcome.fate, (Fate.SETTLED, Fate.BEATEN))]
    found = replace(found, best=outcome.incumbents, lines=(*found.lines, routes.lines))
    return found, np.delete(np.arange(len(velocities)), reached)


def _arrivals(space: Space, lines: Paths, velocities: Floats) -> tuple[Paths, Ints]:
    """The shots that end at some image of their line's end, made to end there exactly."""
    paths, rows = trajectories(space, lines.origins, velocities, _DRAWING)
    gaps = space.domain.difference(paths.steps, lines.steps[rows])
    lengths = space.speed(paths.origins, velocities[rows])
    arrived = space.speed(paths.origins + paths.steps, gaps) <= _ARRIVED * lengths
    return paths.stretched(gaps, paths.spans).take(arrived).raised(DEGREE), rows[arrived]

"""Starts that the flow finds. It follows a geodesic through any chart, however wild, where Newton's
method on a mesh must already be near the answer.
"""

from __future__ import annotations

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.ivp.development import developed
from symmfd._geodesics.ivp.trajectories import trajectories
from symmfd._geodesics.refinement.mesh import DEGREE
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

#: Of each step of the flow: in aiming a shot, and in the shot that becomes a path.
AIMING, _DRAWING = 1e-10, 1e-7
# A shot has arrived if it ends within this share of its length from its target.
_ARRIVED = 1e-3


def shots_in_a_space_form(space: Space, chords: Routes, curvature: float) -> tuple[Routes, Paths]:
    """The chords whose shots arrive if the curvature is this constant, and the paths of those."""
    lines = chords.lines
    velocities = developed(space, lines.origins, lines.steps, curvature, AIMING)
    paths, rows = _arrivals(space, lines, velocities)
    return chords.take(rows), paths


def _arrivals(space: Space, lines: Paths, velocities: Floats) -> tuple[Paths, Ints]:
    """The shots that end at some image of their line's end, made to end there exactly."""
    paths, rows = trajectories(space, lines.origins, velocities, _DRAWING)
    gaps = space.domain.difference(paths.steps, lines.steps[rows])
    lengths = space.speed(paths.origins, velocities[rows])
    arrived = space.speed(paths.origins + paths.steps, gaps) <= _ARRIVED * lengths
    return paths.stretched(gaps, paths.spans).take(arrived).raised(DEGREE), rows[arrived]

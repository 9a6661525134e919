"""Starts for routes whose smoothed copies diverged, found by solving an easier problem first.

Where the metric changes by orders of magnitude along one element, a polynomial oscillates between
its nodes, and Newton's method follows the oscillation. Both starts here rule that out.
"""

from collections.abc import Callable

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.refinement.grading import graded
from symmfd._geodesics.refinement.loops import signatures as columns
from symmfd._geodesics.refinement.mesh import DEGREE, Mesh
from symmfd._geodesics.refinement.newton import Problem, newton_solve
from symmfd._geodesics.solution import Effort
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import MOST_PIECES, Paths
from symmfd._geometry.space import Space

_SEGMENTS = 48
_MOST_POLYLINE_ROUNDS, _MOST_LEVEL_SET_ROUNDS = 40, 6
_MOST_LEVEL_SET_ELEMENTS = 80
# A path has settled when a round changes its length by less than this share.
_SETTLED = 1e-3
_MOST_SPLITS = 20

#: From paths and their last lengths to: the new paths, their lengths, which have not settled, and
#: the paths to go on from.
Round = Callable[[Paths, Floats], tuple[Paths, Floats, Mask, Paths]]


def polyline_start(space: Space, routes: Paths, effort: Effort) -> Paths:
    """Minimise each route as a polyline, spacing its vertices evenly by length in each round.

    That moves the vertices to where the metric changes.
    """
    problem = Problem(space, _SETTLED / 10, effort)

    def improved(lines: Paths, before: Floats) -> tuple[Paths, Floats, Mask, Paths]:
        even = Paths.polylines(_by_length(space, lines).at(np.linspace(0, 1, _SEGMENTS + 1)))
        even.coefficients[even.starts[1:] - 1, 1] = lines.steps
        new = newton_solve(problem, Mesh.unmarked(even))
        # A vertex may go only part of the way to a bound, beyond which the metric may be anything.
        origins = even.origins[even.owners, None]
        lower, upper = space.domain.lower - origins, space.domain.upper - origins
        room = (even.coefficients + 3 * bound for bound in (lower, upper))
        np.clip(new.paths.coefficients, *(limit / 4 for limit in room), out=new.paths.coefficients)
        is_moving = ~(np.abs(new.length - before) <= _SETTLED * new.length)
        return new.paths, new.length, is_moving, new.paths

    return _until_settled(improved, routes, _MOST_POLYLINE_ROUNDS, effort).raised(DEGREE)


def level_set_start(space: Space, routes: Paths, effort: Effort) -> Paths:
    """Minimise each route with its points fixed on the level sets of the features that it crosses.

    `loops.level_sets` says why that converges from afar.
    """
    problem = Problem(space, _SETTLED / 10, effort, is_sliding=True)

    def improved(paths: Paths, before: Floats) -> tuple[Paths, Floats, Mask, Paths]:
        mesh = graded(space, Mesh.marked(paths), _SETTLED / 100, even=False)
        new = newton_solve(problem, mesh, on_level_sets=True)
        paths, own = new.paths, new.job.per_element
        lengths = paths.total(element_lengths(space, paths, _SETTLED))
        allowed = _SETTLED * lengths
        errors = own[:, columns.RESIDUAL] / own[:, columns.LENGTH]
        errors += own[:, columns.QUADRATURE]
        is_moving = ~((np.abs(lengths - before) < allowed) | (paths.total(errors) < allowed))
        # Length between the nodes is a new crossing of a feature, for the next mesh to resolve.
        is_moving |= np.abs(lengths - new.length) > allowed
        is_moving &= paths.counts < _MOST_LEVEL_SET_ELEMENTS
        finer = paths.split(1 + (errors > (allowed / paths.counts)[paths.owners]))
        return paths, lengths, is_moving, finer

    return _until_settled(improved, routes.raised(DEGREE), _MOST_LEVEL_SET_ROUNDS, effort)


def _until_settled(improved: Round, paths: Paths, most_rounds: int, effort: Effort) -> Paths:
    rows, lengths = np.arange(len(paths)), np.full(len(paths), np.inf)
    settled, order = [], []
    for remaining in reversed(range(most_rounds)):
        found, lengths, goes_on, paths = improved(paths, lengths)
        goes_on &= np.isfinite(lengths) & (remaining > 0 and not effort.is_late)
        settled.append(found.take(~goes_on))
        order.append(rows[~goes_on])
        paths, rows, lengths = paths.take(goes_on), rows[goes_on], lengths[goes_on]
        if not len(rows):
            break
    return Paths.joined(settled).take(np.argsort(np.concatenate(order)))


def _by_length(space: Space, lines: Paths) -> Paths:
    """The same polylines, cut until each segment's speed is roughly even, and timed by length."""
    for _ in range(_MOST_SPLITS):
        starts = lines.origins[lines.owners] + lines.coefficients[:, 0]
        steps = lines.coefficients[:, 1] - lines.coefficients[:, 0]
        speeds = np.nan_to_num(
            [space.speed(starts + s * steps, steps) for s in (0, 0.5, 1)], posinf=0
        )
        lengths = speeds.T @ [1 / 6, 4 / 6, 1 / 6]
        counts = speeds.max(axis=0) > 1e-3 * lines.total(speeds[1])[lines.owners]
        uneven = counts & (speeds.max(axis=0) > 1.5 * speeds.min(axis=0))
        timed = lines.timed_by(lengths)
        if not uneven.any() or lines.counts.max() > 100 * _SEGMENTS:
            break
        lines = lines.split(np.where(uneven, MOST_PIECES, 1))
    return timed

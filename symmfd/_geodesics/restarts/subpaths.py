"""Every part of a shortest path is shortest, so solve parts of the best path on their own.

A long path over many hills chooses a side of each. A roadmap offers the routes that differ from its
own best in one choice, and the shortest may differ in several. A part has fewer choices to make.
"""

from collections.abc import Callable

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.restarts.driver import Proposal
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

#: With fewer routes than this, a pair has too few choices for two to be missed together.
MANY_ROUTES = 7
#: Parts are solved for a pair with at least `SEVERAL_MINIMA` other local minima. With more than
#: `TOO_MANY_MINIMA`, even the parts miss some combinations of choices.
SEVERAL_MINIMA, TOO_MANY_MINIMA = 2, 12
# A route of fewer elements passes few hills, however many ways lead round each.
_LONG = 7
# Where each part begins and ends, in steps of the whole path.
_STEPS = 8
_PARTS = np.array([[0, 8], [0, 7], [1, 8], [0, 5], [3, 8]])
_VERTICES_PER_STEP = 24
# A part that strays from the path by this share of the whole length lies in another valley.
_APART = 2e-3


def has_many_routes(routes: Routes, pairs: int) -> Mask:
    """Which pairs have many routes, all of them long."""
    if len(routes.pairs) < MANY_ROUTES:
        return np.zeros(pairs, bool)
    has_many = np.bincount(routes.pairs, minlength=pairs) >= MANY_ROUTES
    if has_many.any():
        has_many[routes.pairs[routes.elements() < _LONG]] = False
    return has_many


def by_parts(
    space: Space, solve: Callable[[Pairs], Incumbents], best: Incumbents, rows: Ints
) -> Proposal:
    """The best paths again, each with one part replaced by another that `solve` prefers."""
    paths = best.paths(rows)
    marks = paths.at(np.linspace(0, 1, _STEPS + 1))
    ends = (np.arange(len(rows))[:, None, None] * (_STEPS + 1) + _PARTS).reshape(-1, 2)
    parts = solve(Pairs(marks.reshape(-1, marks.shape[2]), *ends.T.copy()))
    routes = []
    for kind, (first, last) in enumerate(_PARTS):
        own = np.flatnonzero(parts.has_path[kind :: len(_PARTS)])
        if not len(own):
            continue
        others = parts.paths(own * len(_PARTS) + kind)
        gaps = _largest_gaps(space, marks[own, first : last + 1], others)
        if len(apart := np.flatnonzero(gaps > _APART * best.length[rows[own]])):
            chosen = own[apart]
            lines = _replaced(space, paths.take(chosen), others.take(apart), first, last)
            needs = ((paths.counts[chosen] + 1) / lines.counts)[lines.owners]
            inside = np.flatnonzero(~space.domain.leaves(lines))
            routes.append(Routes(lines, rows[chosen], needs).take(inside))
    return Proposal(Routes.joined(routes) if routes else None)


def _largest_gaps(space: Space, marks: Floats, others: Paths) -> Floats:
    gaps, dim = others.at(np.linspace(0, 1, marks.shape[1])) - marks, marks.shape[2]
    lengths = space.speed(marks.reshape(-1, dim), gaps.reshape(-1, dim))
    return np.asarray(lengths.reshape(len(marks), -1).max(axis=1))


def _replaced(space: Space, paths: Paths, others: Paths, first: int, last: int) -> Paths:
    """Polylines. The new part may end at another periodic image, and the rest then follows it."""
    vertices = paths.at(np.linspace(0, 1, _STEPS * _VERTICES_PER_STEP + 1))
    first, last = first * _VERTICES_PER_STEP, last * _VERTICES_PER_STEP
    new, periods = others.at(np.linspace(0, 1, last - first + 1)), space.domain.periods
    turns = periods * np.rint((new[:, -1] - vertices[:, last]) / np.where(periods, periods, 1))
    vertices[:, first + 1 : last] = new[:, 1:-1]
    vertices[:, last:] += turns[:, None]
    lines = Paths.polylines(vertices)
    lines.coefficients[lines.starts[1:] - 1, 1] = paths.steps + turns
    return lines

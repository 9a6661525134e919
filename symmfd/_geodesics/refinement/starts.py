"""Starts for the routes that smoothing would spoil, or whose smoothed copies led to no geodesic.

Where the metric changes by orders of magnitude along one element, a polynomial swings between its
nodes and Newton's method follows the swing. A polyline cannot swing. It is minimised, then spaced
evenly by length again, which moves its vertices to where the metric changes, until it settles.
"""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.refinement.grading import graded
from symmfd._geodesics.refinement.loops import signatures as columns
from symmfd._geodesics.refinement.mesh import DEGREE, Mesh
from symmfd._geodesics.refinement.newton import Problem, newton_solve
from symmfd._geodesics.solution import Effort
from symmfd._geometry.features import crease_sides
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import MOST_PIECES, Paths, ranks
from symmfd._geometry.space import Space

_SEGMENTS = 48
_MOST_ROUNDS, _MOST_HELD_ROUNDS = 40, 6
_MOST_HELD_ELEMENTS = 80
_SETTLED = 1e-3
_MOST_SPLITS = 20


def polyline_start(space: Space, routes: Paths, effort: Effort) -> Paths:
    problem, lengths = Problem(space, _SETTLED / 10, effort), np.full(len(routes), np.inf)
    rows, finished, order = np.arange(len(routes)), [], []
    for remaining in reversed(range(_MOST_ROUNDS)):
        even = Paths.polylines(_by_length(space, routes).at(np.linspace(0, 1, _SEGMENTS + 1)))
        even.coefficients[even.starts[1:] - 1, 1] = routes.steps
        new = newton_solve(problem, Mesh.plain(even))
        # A vertex may go only part of the way to a bound, beyond which the metric may be anything.
        origins = even.origins[even.owners, None]
        lower, upper = space.domain.lower - origins, space.domain.upper - origins
        room = (even.coefficients + 3 * bound for bound in (lower, upper))
        np.clip(new.paths.coefficients, *(limit / 4 for limit in room), out=new.paths.coefficients)
        going = ~(np.abs(new.length - lengths) <= _SETTLED * new.length) & (remaining > 0)
        going &= np.isfinite(new.length) & (not effort.is_late)
        finished.append(new.paths.take(~going))
        order.append(rows[~going])
        routes, rows, lengths = new.paths.take(going), rows[going], new.length[going]
        if not len(rows):
            break
    return Paths.joined(finished).take(np.argsort(np.concatenate(order))).raised(DEGREE)


def taut(space: Space, lines: Paths) -> tuple[Paths, Floats]:
    """The routes without the corners that a segment cuts at no cost; and their lengths."""
    lengths = element_lengths(space, lines, _SETTLED)
    is_tried = np.zeros(len(lengths), bool)
    for attempt in range(_MOST_SPLITS):
        rank = ranks(lines.counts)
        is_open = ~is_tried & (rank + 1 < lines.counts[lines.owners])
        if not is_open.any():
            break
        if not len(first := np.flatnonzero(is_open & (rank % 2 == attempt % 2))):
            continue
        starts, ends = lines.coefficients[first, 0], lines.coefficients[first + 1, 1]
        chords = Paths.chords(lines.origins[lines.owners[first]] + starts, ends - starts)
        direct = element_lengths(space, chords, _SETTLED)
        cuts = (
            direct <= (lengths[first] + lengths[first + 1]) * (1 + 1e-9)
        ) & ~space.domain.leaves(chords)
        coefficients, kept = lines.coefficients.copy(), np.ones(len(lengths), bool)
        coefficients[first[cuts], 1], lengths[first[cuts]] = ends[cuts], direct[cuts]
        kept[first[cuts] + 1], is_tried[first] = False, ~cuts
        is_tried[first[cuts] - 1] = False
        is_tried = is_tried[kept]
        counts, lengths = np.bincount(lines.owners[kept], minlength=len(lines)), lengths[kept]
        lines = Paths(lines.origins, counts, coefficients[kept], lines.spans[kept])
    return lines.timed_by(np.nan_to_num(lengths)), lines.total(lengths)


def simplified(space: Space, lines: Paths) -> Paths:
    """Routes with a vertex on each crease that they cross, and few others: Douglas and Peucker's.

    No vertex ends further from the result than one of the route's own steps.
    """
    origins, (starts, ends) = lines.origins[lines.owners], lines.coefficients.swapaxes(0, 1)
    sides, tests, is_floor = crease_sides(space, origins + ends)
    before = [np.roll(x, 1, axis=0) for x in (sides, tests)]
    before[0][lines.starts[:-1]], before[1][lines.starts[:-1]] = crease_sides(space, lines.origins)[
        :2
    ]
    is_last, crosses = np.diff(lines.owners, append=-1) != 0, np.abs(sides - before[0]) > 0
    is_kept, vertices = is_last | crosses.any(axis=1), ends.copy()
    # A route that only dips across keeps its vertex there.
    is_dip = is_kept & np.roll(is_kept, -1)
    rows = np.flatnonzero(is_kept & ~is_last & ~is_dip)
    at = rows, crosses[rows].argmax(axis=1)
    zero = np.maximum(sides[at], before[0][at]) * is_floor[at]
    shares = np.nan_to_num((zero - before[1][at]) / (tests[at] - before[1][at])).clip(0, 1)
    vertices[rows] = starts[rows] + shares[:, None] * (ends - starts)[rows]
    # One that comes back over the same crease keeps a vertex between, which tells on which side.
    entries = np.flatnonzero(crosses.any(axis=1))
    comes_back = (crosses[entries[:-1]] & crosses[entries[1:]]).any(axis=1)
    comes_back &= np.diff(lines.owners[entries]) == 0
    is_kept[((entries[:-1] + entries[1:]) // 2)[comes_back]] = True

    units = 1 / np.maximum(
        np.abs(np.maximum.reduceat(np.abs(ends - starts), lines.starts[:-1])), 1e-300
    )
    scaled, rows = (
        vertices * units[lines.owners],
        np.flatnonzero(~is_kept & (ranks(lines.counts) % 2 == 1)),
    )
    allowed = (((ends - starts) * units[lines.owners]) ** 2).sum(axis=1)
    while len(rows):
        kept = np.flatnonzero(is_kept)
        chords = np.searchsorted(kept, rows)
        first = scaled[kept[chords - 1]] * ~is_last[kept[chords - 1], None]
        along, offset = scaled[kept[chords]] - first, scaled[rows] - first
        share = (along * offset).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-300)
        gaps = ((offset - share.clip(0, 1)[:, None] * along) ** 2).sum(axis=1) / allowed[rows]
        worst = np.zeros(len(kept))
        np.maximum.at(worst, chords, np.nan_to_num(gaps))
        farthest = np.flatnonzero((gaps == worst[chords]) & (gaps > 1))
        is_kept[rows[farthest[np.diff(chords[farthest], prepend=-1) > 0]]] = True
        rows = rows[(worst[chords] > 1) & ~is_kept[rows]]
    kept = np.flatnonzero(is_kept)
    firsts = vertices[np.roll(kept, 1)] * ~is_last[np.roll(kept, 1), None]
    spans = np.add.reduceat(lines.spans, np.r_[0, kept[:-1] + 1])
    return Paths(
        lines.origins,
        np.bincount(lines.owners[kept]),
        np.stack([firsts, vertices[kept]], axis=1),
        spans,
    )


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


def held_start(space: Space, routes: Paths, effort: Effort) -> Paths:
    """Paths that cross narrow features as their geodesics do: see `loops.holding`."""
    problem, paths = Problem(space, _SETTLED / 10, effort, is_sliding=True), routes.raised(DEGREE)
    rows, lengths, finished, order = np.arange(len(routes)), np.full(len(routes), np.inf), [], []
    for remaining in reversed(range(_MOST_HELD_ROUNDS)):
        mesh = graded(space, Mesh.marked(paths), _SETTLED / 100, even=False)
        new = newton_solve(problem, mesh, holding=True)
        paths, own = new.paths, new.job.per_element
        found = paths.total(element_lengths(space, paths, _SETTLED))
        errors = own[:, columns.RESIDUAL] / own[:, columns.LENGTH]
        errors += np.abs(own[:, columns.LENGTH] - own[:, columns.MINIMISED])
        # A path that hid length between its nodes has found a crossing, which the next mesh holds.
        going = ~(np.abs(found - lengths) < _SETTLED * found) & ~(
            paths.total(errors) < _SETTLED * found
        )
        going |= np.abs(found - new.length) > _SETTLED * found
        going &= np.isfinite(found) & (paths.counts < _MOST_HELD_ELEMENTS)
        going &= remaining > 0 and not effort.is_late
        finished.append(paths.take(~going))
        order.append(rows[~going])
        paths = paths.split(1 + (errors > (_SETTLED * found / paths.counts)[paths.owners])).take(
            going
        )
        rows, lengths = rows[going], found[going]
        if not len(rows):
            break
    return Paths.joined(finished).take(np.argsort(np.concatenate(order)))

"""A second start for a path that diverged, where a chart is too badly scaled for polynomials.

Where the metric changes by orders of magnitude along one element, a polynomial swings between its
nodes and Newton's method follows the swing. A polyline cannot swing. It is minimised, then spaced
evenly by length again, which moves its vertices to where the metric changes, until it settles.
"""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.spectral.curves import DEGREE
from symmfd._geodesics.spectral.joints import jointed
from symmfd._geodesics.spectral.meshing import refined
from symmfd._geodesics.spectral.newton import Sliding, newton_solve
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import MOST_PIECES, Paths, ranks
from symmfd._geometry.space import Space

_SEGMENTS = 48
_MOST_ROUNDS, _MOST_HELD_ROUNDS = 40, 6
_MOST_HELD_ELEMENTS = 80
_SETTLED = 1e-3
_MOST_SPLITS = 20


def polyline_start(space: Space, routes: Paths) -> Paths:
    kernel, lengths = space.program.kernel("energy"), np.full(len(routes), np.inf)
    rows, finished, order = np.arange(len(routes)), [], []
    for remaining in reversed(range(_MOST_ROUNDS)):
        even = Paths.polylines(_by_length(space, routes).at(np.linspace(0, 1, _SEGMENTS + 1)))
        even.coefficients[even.starts[1:] - 1, 1] = routes.steps
        new = newton_solve(kernel, even, _SETTLED / 10)
        # A vertex may go only part of the way to a bound, beyond which the metric may be anything.
        origins = even.origins[even.owners, None]
        lower, upper = space.domain.lower - origins, space.domain.upper - origins
        room = (even.coefficients + 3 * bound for bound in (lower, upper))
        np.clip(new.paths.coefficients, *(limit / 4 for limit in room), out=new.paths.coefficients)
        going = ~(np.abs(new.length - lengths) <= _SETTLED * new.length) & (remaining > 0)
        going &= np.isfinite(new.length)
        finished.append(new.paths.take(~going))
        order.append(rows[~going])
        routes, rows, lengths = new.paths.take(going), rows[going], new.length[going]
        if not len(rows):
            break
    return Paths.joined(finished).take(np.argsort(np.concatenate(order))).raised(DEGREE)


def taut(space: Space, lines: Paths) -> tuple[Paths, Floats]:
    """The routes without the corners that a segment cuts at no cost; and their lengths."""
    lengths = element_lengths(space, lines, _SETTLED)
    for attempt in range(_MOST_SPLITS):
        rank, counts = ranks(lines.counts), lines.counts[lines.owners]
        first = np.flatnonzero((rank % 2 == attempt % 2) & (rank + 1 < counts))
        if lines.counts.max() == 1:
            break
        starts, ends = lines.coefficients[first, 0], lines.coefficients[first + 1, 1]
        chords = Paths.chords(lines.origins[lines.owners[first]] + starts, ends - starts)
        direct = element_lengths(space, chords, _SETTLED)
        cuts = (
            direct <= (lengths[first] + lengths[first + 1]) * (1 + 1e-9)
        ) & ~space.domain.leaves(chords)
        coefficients, kept = lines.coefficients.copy(), np.ones(len(lengths), bool)
        coefficients[first[cuts], 1], lengths[first[cuts]] = ends[cuts], direct[cuts]
        kept[first[cuts] + 1] = False
        counts, lengths = np.bincount(lines.owners[kept], minlength=len(lines)), lengths[kept]
        lines = Paths(lines.origins, counts, coefficients[kept], lines.spans[kept])
    return lines.timed_by(np.nan_to_num(lengths)), lines.total(lengths)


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


def held_start(space: Space, routes: Paths) -> Paths:
    """Paths that cross narrow features as their geodesics do: see `loops.holding`."""
    paths, kernels = routes.raised(DEGREE), map(space.program.kernel, ("energy", "level"))
    (energy, level), lengths = kernels, np.full(len(routes), np.inf)
    rows, finished, order = np.arange(len(routes)), [], []
    for remaining in reversed(range(_MOST_HELD_ROUNDS)):
        paths, joints = jointed(space, paths, _SETTLED / 100, even=False)
        new = newton_solve(
            energy, paths, _SETTLED / 10, sliding=Sliding(joints, [level]), holding=True
        )
        found = new.paths.total(element_lengths(space, new.paths, _SETTLED))
        # A path that hid length between its nodes has found a crossing, which the next mesh holds.
        going = ~(np.abs(found - lengths) < _SETTLED * found) & ~(new.error < _SETTLED * found)
        going |= np.abs(found - new.length) > _SETTLED * found
        going &= np.isfinite(found) & (paths.counts < _MOST_HELD_ELEMENTS) & (remaining > 0)
        finished.append(new.paths.take(~going))
        order.append(rows[~going])
        paths = refined(paths, new, going, going, _SETTLED * found)
        rows, lengths = rows[going], found[going]
        if not len(rows):
            break
    return Paths.joined(finished).take(np.argsort(np.concatenate(order)))

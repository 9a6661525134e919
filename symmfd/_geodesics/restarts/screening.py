"""Where the metric is costly, settle by cheap polylines which starts deserve a Newton solve."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import blocks
from symmfd._geodesics.refinement.mesh import DEGREE
from symmfd._geodesics.search.relaxation import Polylines, Progress, Stiffness, relaxed
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# The numbers of steps that a polyline may have. A trial with `_TRIAL` steps chooses among them.
_COUNTS = np.array([8, 12, 16, 24, 32, 48, 64, 96, 128])
_TRIAL = 12
# The share of a polyline's length by which the middles of its steps may misjudge them.
_MISJUDGED = 0.004
_STEPS_PER_ELEMENT = 4
# Relative tolerances on the energy: for a route, and for a restart, whose length must tell it from
# the others.
_ROUGH, _FINE = 5e-4, 1e-6
# A polyline that is longer by this share has lost.
_LOST = 0.02
# Steps resolve the metric, so polylines within this share of a step lie in one valley.
_SAME = 0.2
# A polyline is taken to save at most this many times what its next move promises.
_PROMISES = 8
# Bounds the memory for the metrics along the polylines that are relaxed together.
_ENTRIES_AT_ONCE = 1 << 19
_TIMES = np.linspace(0, 1, 9)[1:-1]


def is_worth_screening(space: Space) -> bool:
    """Across a crease the energy of a polyline jumps."""
    program = space.program
    return program.kernel("density").is_costly and not program.outline.has_creases


def screened(space: Space, routes: Routes) -> tuple[Routes, Paths]:
    """The routes that could still be the shortest, and for each a smooth path to start from.

    A relaxed polyline tends to hide length between its midpoints. So a route is dropped only in
    favour of a path that is shorter when measured in full. If a polyline's own length differs from
    its full measure, it is not trusted at all.
    """
    has_others = np.bincount(routes.pairs)[routes.pairs] > 1
    parts = [_screened(space, routes.take(np.flatnonzero(has_others)))] if has_others.any() else []
    if not has_others.all():
        alone = routes.take(np.flatnonzero(~has_others))
        parts.append((alone, alone.smoothed(DEGREE)))
    return Routes.joined([kept for kept, _ in parts]), Paths.joined([paths for _, paths in parts])


def _screened(space: Space, routes: Routes) -> tuple[Routes, Paths]:
    (starts, rough), pairs = _rested_routes(space, routes), routes.pairs
    length, bound = np.full(len(pairs), np.nan), np.full(pairs.max() + 1, np.inf)

    def measure(rows: Ints) -> Mask:
        """Lowers each pair's bound. Returns which of all the starts differ from their polylines."""
        rows = rows[np.isnan(length[rows])]
        length[rows] = _lengths(space, starts.take(rows))
        np.fmin.at(bound, pairs[rows], length[rows])
        return np.asarray(np.abs(length - rough) >= _LOST * length)

    ranked = np.lexsort((rough, pairs))
    differs = measure(ranked[np.unique(pairs[ranked], return_index=True)[1]])
    # Where the best polyline misjudges its length, the others may too.
    differs = measure(np.flatnonzero(np.isin(pairs, pairs[differs]) & np.isfinite(rough)))
    ranked = ranked[(differs | ~(rough > (1 + _LOST) * bound[pairs]))[ranked]]
    # Routes that came to rest in one valley are neighbours in the order of their lengths.
    is_close = np.abs(np.diff(rough[ranked])) < _LOST * rough[ranked[1:]]
    later = 1 + np.flatnonzero(is_close & (np.diff(pairs[ranked]) == 0))
    gaps = _gaps(space, starts.take(ranked[later - 1]), starts.take(ranked[later]))
    steps = (rough / (_STEPS_PER_ELEMENT * starts.counts))[ranked]
    ranked = np.delete(ranked, later[gaps < _SAME * np.minimum(steps[later - 1], steps[later])])
    differs = measure(ranked[np.isfinite(rough[ranked])])
    ranked = ranked[(differs | ~(rough > (1 + _LOST) * bound[pairs]))[ranked]]
    is_sound = ~differs & np.isfinite(rough + length)

    sound, unsound = ranked[is_sound[ranked]], ranked[~is_sound[ranked]]
    as_found = [routes.take(unsound).smoothed(DEGREE)] if len(unsound) else []
    return routes.take(np.r_[sound, unsound]), Paths.joined([starts.take(sound), *as_found])


def _rested_routes(space: Space, routes: Routes) -> tuple[Paths, Floats]:
    """Relax and smooth the routes. Also returns a lower estimate of each one's length.

    That is NaN for a route that left the domain.
    """
    parts, order, rough = [], [], np.empty(len(routes.pairs))
    shortest = np.full(routes.pairs.max() + 1, np.inf)
    for rows, lines in _by_count(space, routes.lines):
        least = np.empty(len(rows))
        has_lost = partial(_has_lost, shortest, least, routes.pairs[rows])
        rested, lengths = relaxed(space, lines, Stiffness.of(space, lines), _ROUGH, has_lost)
        rough[rows] = np.where(np.isinf(lengths), least, lengths)
        parts.append(_smoothed(rested, routes.lines.steps[rows]))
        order.append(rows)
    starts = Paths.joined(parts).take(np.argsort(np.concatenate(order)))
    if space.domain.boundaries:
        rough[space.domain.leaves(starts)] = np.nan
    return starts, rough


def rested_copies(space: Space, bent: Paths, copies: int) -> tuple[Paths, Floats, Mask]:
    """Relax groups of `copies` polylines, each a geodesic followed by bent copies of it.

    Returns them, their lengths by group, and which did not fall back onto their geodesic.
    """
    lengths, parts, order = np.empty((len(bent) // copies, copies)), [], []
    for runs, lines in _by_count(space, bent.take(np.arange(0, len(bent), copies)), copies):
        stiffness = Stiffness.of(space, lines)
        homes, lengths[runs, 0] = relaxed(space, lines, stiffness, _ROUGH)
        owners = np.arange(len(runs)).repeat(copies - 1)
        firsts, rows = runs * copies, (runs[:, None] * copies + np.arange(1, copies)).ravel()

        falls_back = partial(_is_near, homes.steps[owners])
        starts = Polylines.along(bent.take(rows), lines.steps.shape[1])
        rested, found = relaxed(space, starts, stiffness.take(owners), _FINE, falls_back)
        lengths[runs, 1:] = found.reshape(len(runs), -1)
        parts += [homes.as_paths(bent.steps[firsts]), rested.as_paths(bent.steps[rows])]
        order += [firsts, rows]
    paths = Paths.joined(parts).take(np.argsort(np.concatenate(order)))
    return paths, lengths, ~np.isinf(lengths) & (np.arange(copies) > 0)


def _has_lost(shortest: Floats, least: Floats, pairs: Ints, now: Progress) -> Mask:
    """Lowers each pair's `shortest`, and finds the polylines whose `least` is well above it."""
    np.fmin.at(shortest, pairs[now.rows], now.lengths)
    least[now.rows] = now.lengths * (1 - _PROMISES * now.gains)
    return np.asarray(least[now.rows] > (1 + 1.5 * _LOST) * shortest[pairs[now.rows]])


def _is_near(homes: Floats, now: Progress) -> Mask:
    gaps = now.stiffness.gaps(now.aims - homes[now.rows])
    return np.asarray(gaps < _SAME * now.lengths / homes.shape[1])


def _by_count(space: Space, paths: Paths, copies: int = 1) -> Iterator[tuple[Ints, Polylines]]:
    """The paths as polylines, in groups by the steps that each needs."""
    trial = Polylines.along(paths, _TRIAL)
    steps = trial.steps.reshape(-1, space.dim)
    starts = trial.middles.reshape(steps.shape) - steps / 2
    by_one, by_two = (space.segment_lengths(starts, steps, n).reshape(-1, _TRIAL) for n in (1, 2))
    # The error of the midpoint rule falls as the square of the step.
    needed = _TRIAL * np.sqrt(np.abs(by_one - by_two).sum(axis=1) / by_two.sum(axis=1) / _MISJUDGED)
    counts = _COUNTS[np.searchsorted(_COUNTS, needed).clip(max=len(_COUNTS) - 1)]
    for count in np.unique(counts):
        rows = np.flatnonzero(counts == count)
        for part in blocks(len(rows), 1 + _ENTRIES_AT_ONCE // (copies * count * space.dim**2)):
            yield rows[part], Polylines.along(paths.take(rows[part]), count)


def _smoothed(lines: Polylines, whole_steps: Floats) -> Paths:
    counts = np.full(len(lines), lines.steps.shape[1] // _STEPS_PER_ELEMENT)
    return lines.as_paths(whole_steps).fitted(counts, DEGREE)


def _lengths(space: Space, paths: Paths) -> Floats:
    return paths.total(element_lengths(space, paths, _LOST / 10)) if len(paths) else np.empty(0)


def _gaps(space: Space, first: Paths, second: Paths) -> Floats:
    """The largest distance between two paths at equal times.

    It is infinite if they end at different periodic images.
    """
    if not len(first):
        return np.empty(0)
    points = first.at(_TIMES).reshape(-1, space.dim)
    apart = space.speed(points, second.at(_TIMES).reshape(points.shape) - points)
    is_one_image = np.isclose(first.steps, second.steps).all(axis=1)
    return np.where(is_one_image, apart.reshape(len(first), -1).max(axis=1), np.inf)

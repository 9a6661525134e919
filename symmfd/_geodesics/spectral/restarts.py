"""Second starts near a best path, for shorter geodesics that no roadmap can tell from it."""

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.spectral.candidates import Candidates
from symmfd._geodesics.spectral.fallbacks import Effort, Found, refine_routes
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.tolerances import LEVEL, PUSHES, SOFT
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry import features
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import Paths

#: Of a Newton step's promise, on a floor that is nearly level.
STRICTNESS = 1e-4

_TIMES = np.linspace(0, 1, 11)
# The share of the way to a feature that each vertex goes: along it all, along a half of it,
# through it, and past it.
_PULLS = np.array(
    [
        [0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0],
        [0, 1, 1, 1, 1, 1, 0.8, 0.6, 0.4, 0.2, 0],
        [0, 0.2, 0.4, 0.6, 0.8, 1, 1, 1, 1, 1, 0],
    ]
)
# A route with corners is this much longer than its geodesic at most.
_CORNERS = 1.45
_MOST_GUIDED_ROUNDS = 4
# As shares of a path: an element that has collapsed, and how much on each side of it is cut off.
_COLLAPSED, _CUT = 1e-5, 0.1
_CUT_TIMES = np.linspace(0, 1, 41)


def push_sideways(problem: Problem, found: Found, rows: Ints) -> Found:
    """On a surface, where the solver knows each path's second variation and its softest mode."""
    best, polar = found.best, found.polar
    rows = rows[~(best.second_variation[rows] > SOFT) & ~best.on_boundary[rows]]
    level = ~(best.second_variation[rows] > LEVEL)
    for group, strictness in (rows[~level], 1.0), (rows[level], STRICTNESS):
        if len(repeated := np.repeat(group, len(PUSHES))):
            paths, modes = best.paths_and_modes(repeated)
            pushes = np.resize(PUSHES, len(repeated))[paths.owners, None, None]
            pushed = replace(paths, coefficients=paths.coefficients + pushes * np.nan_to_num(modes))
            candidates = Candidates(pushed, repeated, best.route[repeated])
            outcome = refine_freely(replace(problem, strictness=strictness), best, candidates)
            best, polar = outcome.in_doubt(candidates), (*polar, *outcome.polar)
    return replace(found, best=best, polar=polar)


def cut_corners(problem: Problem, found: Found, rows: Ints) -> Found:
    """Restart with a shortcut past each place where two joints on creases have met.

    They cannot pass each other or leave, so they hold the path where two creases cross, or on a
    crease that it only touches. That may be the shortest path, or just a corner.
    """
    for _ in range(_MOST_GUIDED_ROUNDS if problem.space.program.outline.has_creases else 0):
        if not len(rows := rows[~found.best.on_boundary[rows]]):
            break
        before, paths = found.best.length[rows], found.best.paths(rows)
        times = paths.shares(paths.spans)[:, 0]
        is_inside = np.abs(times - 0.5) < 0.5 - _COLLAPSED
        is_first = np.diff(paths.spans < _COLLAPSED, prepend=0) > 0
        if not len(elements := np.flatnonzero(is_first & is_inside)):
            break
        owners = paths.owners[elements]
        lines = _with_shortcuts(paths.take(owners), times[elements])
        inside = np.flatnonzero(~problem.space.domain.leaves(lines))
        routes = Routes.of(lines, rows[owners], len(_TIMES) // 2).take(inside)
        found = refine_routes(problem, found, routes, effort=Effort.ONCE)
        rows = rows[found.best.length[rows] < before * (1 - 1e-6)]
    return found


def _with_shortcuts(paths: Paths, times: Floats) -> Paths:
    vertices, last = paths.at(_CUT_TIMES), len(_CUT_TIMES) - 1
    for own, time in zip(vertices, times, strict=True):
        first, end = (round(last * t) for t in np.clip([time - _CUT, time + _CUT], 0, 1))
        own[first : end + 1] = np.linspace(own[first], own[end], end - first + 1)
    lines = Paths.polylines(vertices)
    lines.coefficients[lines.starts[1:] - 1, 1] = paths.steps
    return lines


def visit_features(problem: Problem, found: Found, rows: Ints, levels: Ints) -> Found:
    """Restart along each narrow feature, which may be a road; through it, for a gap in a wall; and
    round its other side.
    """
    for _ in range(_MOST_GUIDED_ROUNDS if len(levels) else 0):
        if not len(rows):
            break
        before = found.best.length[rows]
        for level in levels:
            routes = _by_way_of(problem, found, rows, int(level))
            found = refine_routes(problem, found, routes, effort=Effort.ONCE)
        rows = rows[found.best.length[rows] < before * (1 - 1e-6)]
    return found


def _by_way_of(problem: Problem, found: Found, rows: Ints, level: int) -> Routes:
    space, paths = problem.space, found.best.paths(rows)
    points, dim = paths.at(_TIMES), space.dim
    scales = np.median(space.scales(points.reshape(-1, dim)).reshape(points.shape), axis=1)
    units = np.nan_to_num(1 / np.maximum(scales, 1e-6 * scales.max(axis=1, keepdims=True)), nan=1)
    flat, levels = points.reshape(-1, dim), np.full(points.size // dim, level)
    moves = features.onto_levels(space, flat, levels, units.repeat(len(_TIMES), axis=0)) - flat
    moves = moves.reshape(points.shape)
    gaps = np.linalg.norm(moves / units[:, None], axis=2)
    nearest = gaps[:, 1:-1].argmin(axis=1) + 1
    peak, shortest = _TIMES[nearest, None], moves[np.arange(len(rows)), nearest, None]
    tent = np.minimum(_TIMES / peak, (1 - _TIMES) / (1 - peak))[:, :, None] * shortest
    shifts = np.stack([*(pull[:, None] * moves for pull in _PULLS), tent, 1.5 * tent], axis=1)
    vertices: Floats = (points[:, None] + shifts).clip(space.domain.lower, space.domain.upper)

    lines, kinds = Paths.polylines(vertices.reshape(-1, len(_TIMES), dim)), shifts.shape[1]
    lines.coefficients[lines.starts[1:] - 1, 1] = paths.steps.repeat(kinds, axis=0)
    legs = element_lengths(space, lines, 1e-2)
    useful = (lines.total(legs) < _CORNERS * found.best.length[rows].repeat(kinds)).reshape(
        -1, kinds
    )
    # A path that crosses the feature already goes through it.
    values = features.level_at(space, flat, levels)[0].reshape(points.shape[:2])
    useful[:, -2:] &= (values.min(axis=1) * values.max(axis=1) > 0)[:, None]
    chosen = np.flatnonzero(useful.ravel() & ~space.domain.leaves(lines))
    lines = lines.timed_by(np.nan_to_num(legs)).take(chosen)
    return Routes.of(lines, rows[chosen // kinds], len(_TIMES))

"""Restart along each crease, on its faster side: the head waves of a layered medium.

A crease has no width, so the cells of a roadmap may hold too little of its faster side to show that
a way along it pays.
"""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.restarts.driver import Proposal
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.features import crease_sides
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_TIMES = np.linspace(0, 1, 11)
_SAMPLES = (np.arange(24) + 0.5) / 24
# As shares of the path's length: the step of a finite difference, and a start's distance from its
# crease.
_STEP, _BESIDE = 1e-5, 2e-3
# This many halvings take `_BESIDE` down to `_STEP`.
_HALVINGS = 7
# Straight legs are this much longer than refracted ones at most.
_UNREFRACTED = 1.12
_MOST_CREASES, _PAIRS_AT_ONCE = 8, 32


def head_waves(space: Space, best: Incumbents, rows: Ints) -> Proposal:
    parts = [_routes(space, best, rows[part]) for part in blocks(len(rows), _PAIRS_AT_ONCE)]
    found = [part for part in parts if part is not None]
    return Proposal(Routes.joined(found) if found else None, required=True)


def _routes(space: Space, best: Incumbents, rows: Ints) -> Routes | None:
    paths, lengths = best.paths(rows), best.length[rows]
    points = paths.at(_TIMES)
    owners, ways = _along_creases(space, points, lengths)
    along = _lengths(space, ways[:, :-1], ways[:, 1:], _SAMPLES[12::24]).cumsum(axis=1)
    along = np.pad(along, [(0, 0), (1, 0)])
    enter, leave = (_lengths(space, points[owners, end, None], ways, _SAMPLES) for end in (0, -1))
    totals = (enter - along)[:, :, None] + (along + leave)[:, None]
    totals[:, np.tri(len(_TIMES), dtype=bool)] = np.inf
    totals = np.nan_to_num(totals, nan=np.inf).reshape(len(ways), len(_TIMES) ** 2)
    useful = np.flatnonzero(totals.min(axis=1) < _UNREFRACTED * lengths[owners])
    first, last = np.divmod(totals[useful].argmin(axis=1), len(_TIMES))
    lines = []
    for way, owner, i, j in zip(ways[useful], owners[useful], first, last, strict=True):
        vertices = np.vstack([points[owner, 0], way[i : j + 1], points[owner, -1]])
        lines.append(paths.take(owner[None]).rerouted(vertices[None]))
    if not lines:
        return None
    joined = Paths.joined(lines)
    starts, ends = joined.origins[joined.owners] + joined.coefficients.swapaxes(0, 1)
    joined = joined.timed_by(np.nan_to_num(_lengths(space, starts, ends, _SAMPLES)))
    inside = np.flatnonzero(~space.domain.leaves(joined))
    return Routes.of(joined.take(inside), rows[owners[useful[inside]]], len(_TIMES))


def _along_creases(space: Space, points: Floats, lengths: Floats) -> tuple[Ints, Floats]:
    """Project paths (pairs, times, dim) onto the faster side of each nearby crease.

    Returns the pair of each projection, and its points. A crease is left out if the path already
    follows it, or if it has no faster side.
    """
    count, times, dim = points.shape
    scales = np.median(space.scales(points.reshape(-1, dim)).reshape(points.shape), axis=1)
    units = np.nan_to_num(lengths[:, None] / scales, posinf=0)
    beside = points[:, :, None] + _STEP * np.eye(dim + 1, dim, -1) * units[:, None, None]
    _, tests, is_floor = crease_sides(space, beside.reshape(-1, dim)).reshape(
        3, count, times, dim + 1, -1
    )
    # With axes (pair, crease, time, ...), and in units of each path's length.
    slopes = ((tests[:, :, 1:] - tests[:, :, :1]) / _STEP).transpose(0, 3, 1, 2)
    levels = (np.rint(np.median(tests[:, :, 0], axis=1)) * is_floor[:, 0, 0])[:, :, None]
    sizes = np.linalg.norm(slopes, axis=3)
    gaps = np.nan_to_num((tests[:, :, 0].swapaxes(1, 2) - levels) / sizes, nan=np.inf)
    nearest = np.abs(gaps).min(axis=2)
    is_open = (nearest < 0.5) & ((np.abs(gaps[:, :, 1:-1]) < _STEP).sum(axis=2) < 2)
    is_open &= np.argsort(np.argsort(np.where(is_open, nearest, np.inf))) < _MOST_CREASES
    at = owners, creases = np.nonzero(is_open & (np.abs(gaps).max(axis=2) < 2))
    normals = slopes[at] / sizes[at][..., None] * units[owners, None]
    ways = points[owners] - gaps[at][..., None] * normals
    for _ in range(2 * (len(ways) > 0)):
        tests = crease_sides(space, ways.reshape(-1, dim))[1].reshape(len(ways), times, -1)
        left = (tests[np.arange(len(ways)), :, creases] - levels[at]) / sizes[at]
        ways -= np.nan_to_num(left).clip(-0.1, 0.1)[..., None] * normals

    def beside_by(shares: Floats) -> Floats:
        own = ways + shares[:, None, None] * normals
        return _lengths(space, own[:, :-1], own[:, 1:], np.zeros(1)).sum(axis=1)

    below, above = (beside_by(np.full(len(ways), step)) for step in (-_STEP, _STEP))
    shares, faster = _BESIDE * np.sign(below - above), np.minimum(below, above)
    # The faster side may be a thin layer.
    for _ in range(_HALVINGS * (len(ways) > 0)):
        shares[beside_by(2 * shares) - faster > np.abs(below - above) / 4] /= 2
    ways += shares[:, None, None] * normals
    kept = np.abs(below - above) > 100 * _STEP * below
    return owners[kept], ways[kept].clip(space.domain.lower, space.domain.upper)


def _lengths(space: Space, starts: Floats, ends: Floats, samples: Floats) -> Floats:
    """The lengths of segments (..., dim), as the mean of their speeds at `samples` of the way."""
    steps = (ends - starts)[..., None, :]
    points, steps = np.broadcast_arrays(starts[..., None, :] + samples[:, None] * steps, steps)
    speeds = space.speed(points.reshape(-1, space.dim), steps.reshape(-1, space.dim))
    return np.asarray(speeds.reshape(points.shape[:-1]).mean(axis=-1))

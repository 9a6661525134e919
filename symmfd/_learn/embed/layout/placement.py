"""Place new points against a layout that stays as it is, each by itself."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.progress import progress
from symmfd._base.threads import blocks
from symmfd._learn.distances import Distances
from symmfd._learn.embed.layout.budget import tracker_for
from symmfd._learn.embed.layout.chart import frames_at, stepped
from symmfd._learn.embed.layout.targets import N_NEAREST, nearest_columns
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.workers import has_workers, share_out

_STARTS = 3
_MOST_STEPS = 60
_NUMBERS_AT_ONCE = 2**19
_SETTLED = 1e-10


def place(
    manifold: Manifold,
    layout: Floats,
    wanted: Floats,
    landmarks: Ints,
    is_relative: bool,
    measuring: Distances,
) -> Floats:
    """Return new points at about the `wanted` distances from those of `layout`; NaN is unknown.

    Each is fitted to the landmarks and to the points nearest to it. A row that wants distance 0
    from exactly one point is that point. If `is_relative`, each error is divided by its wanted
    distance.
    """
    is_zero = wanted == 0
    points = layout[is_zero.argmax(axis=1)]
    new = np.flatnonzero(is_zero.sum(axis=1) != 1)
    size = max(1, _NUMBERS_AT_ONCE // ((len(landmarks) + N_NEAREST) * manifold.dim))
    parts = [new[part] for part in blocks(len(new), size)]
    shared = _Layout(manifold, layout, landmarks, is_relative, measuring)
    # Threads are for the solver, inside a task.
    jobs = measuring.n_jobs if has_workers() else 1
    with progress("Placing", len(new)) as advance:
        placed = share_out(_best_place, shared, (wanted[rows] for rows in parts), jobs)
        for rows, found in zip(parts, placed, strict=True):
            points[rows] = found
            advance(len(rows))
    return internals(manifold).wrap(points)


class _Layout(NamedTuple):
    manifold: Manifold
    points: Floats
    landmarks: Ints
    is_relative: bool
    measuring: Distances


@dataclass(frozen=True)
class _Anchors:
    """For each new point its anchors, (n, m, dim), the distances wanted, and which count."""

    anchors: Floats
    distances: Floats
    counted: Mask
    #: What each error is multiplied by.
    factors: Floats

    def __getitem__(self, rows: Ints) -> "_Anchors":
        return _Anchors(
            self.anchors[rows], self.distances[rows], self.counted[rows], self.factors[rows]
        )


def _best_place(shared: _Layout, wanted: Floats) -> Floats:
    manifold, layout, landmarks, is_relative, measuring = shared
    nearest = nearest_columns(wanted, N_NEAREST)
    order = np.argsort(np.take_along_axis(wanted, nearest, axis=1), axis=1, kind="stable")
    nearest = np.take_along_axis(nearest, order, axis=1)
    columns = np.hstack([nearest, np.tile(landmarks, (len(wanted), 1))])
    distances = np.take_along_axis(wanted, columns, axis=1)
    counted = ~np.isnan(distances)
    counted[:, : nearest.shape[1]] &= ~np.isin(nearest, landmarks)
    distances = np.nan_to_num(distances)
    factors = np.ones_like(distances)
    if is_relative:
        typical = np.where(distances > 0, distances, np.inf).min(axis=1, keepdims=True)
        np.divide(typical, distances, out=factors, where=distances > 0)
        factors /= np.sqrt(np.mean(factors**2, axis=1, keepdims=True))
    anchored = _Anchors(layout[columns], distances, counted, factors)
    ends = [_settle(manifold, anchored, layout[start], measuring) for start in nearest.T[:_STARTS]]
    points, residuals = map(np.array, zip(*ends, strict=True))
    return points[residuals.argmin(axis=0), np.arange(len(wanted))]


def _settle(
    manifold: Manifold, anchored: _Anchors, points: Floats, measuring: Distances
) -> tuple[Floats, Floats]:
    """Levenberg–Marquardt with a damping for each point. Return the points and their residuals."""
    excess, slopes = _measure(manifold, anchored, points, measuring)
    residuals = np.sum(excess**2, axis=1)
    damping = np.maximum(anchored.counted.sum(axis=1), 1) / 4
    going = np.arange(len(points))
    for _ in range(_MOST_STEPS):
        bases = frames_at(manifold, points[going]).bases
        in_frames = slopes[going] @ bases
        across = in_frames.transpose(0, 2, 1)
        normal = across @ in_frames + damping[going, None, None] * np.eye(manifold.dim)
        steps = -np.linalg.solve(normal, across @ excess[going, :, None])
        trial = stepped(manifold, points[going], (bases @ steps)[..., 0])[0]
        new_excess, new_slopes = _measure(manifold, anchored[going], trial, measuring)
        gains = residuals[going] - np.sum(new_excess**2, axis=1)
        is_better = gains > 0
        moved = going[is_better]
        points[moved], excess[moved] = trial[is_better], new_excess[is_better]
        slopes[moved], residuals[moved] = new_slopes[is_better], np.sum(excess[moved] ** 2, axis=1)
        damping[going] = np.maximum(damping[going] * np.where(is_better, 1 / 3, 4), 1e-6)
        going = going[np.abs(gains) > _SETTLED * residuals[going]]
        if not len(going):
            break
    return points, residuals


def _measure(
    manifold: Manifold, anchored: _Anchors, points: Floats, measuring: Distances
) -> tuple[Floats, Floats]:
    """Return each residual ρ − δ, and its gradient. A pair with no path counts as of length 0."""
    rows, _ = np.nonzero(anchored.counted)
    track = tracker_for(manifold, measuring)
    found = track(internals(manifold).geometry, points[rows], anchored.anchors[anchored.counted])
    lengths, gradients = found.length, found.gradient[:, 0]
    excess, slopes = np.zeros_like(anchored.distances), np.zeros_like(anchored.anchors)
    excess[anchored.counted] = (
        np.nan_to_num(lengths, posinf=0) - anchored.distances[anchored.counted]
    )
    slopes[anchored.counted] = np.nan_to_num(gradients, posinf=0, neginf=0)
    return excess * anchored.factors, slopes * anchored.factors[..., None]

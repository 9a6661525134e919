"""Shorten polylines by L-BFGS on the sum of their squared ambient chords, all in one batch.

The energy's Hessian is near a second difference along the path times the metric. The inverse of
that is the preconditioner, so the number of steps hardly grows with the number of vertices.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.two_loop import two_loop
from symmfd._geodesics.search.relaxation import dots
from symmfd._geodesics.solution import Effort
from symmfd._networks.space import NetworkSpace

_MEMORY, _MOST_STEPS = 8, 100
# A polyline has converged once its last few steps together gain less than the tolerance. "Few" is
# `_QUIET_STEPS`, or `_QUIET_SHARE` of all its steps if that is more, since a slow descent has far
# to go.
_QUIET_STEPS, _QUIET_SHARE = 3, 0.25
_FIRST_RATE, _BACKING_OFF = 0.5, 0.3
# A segment's stiffness is taken to be at least this share of its path's mean.
_SOFTEST = 0.1


@dataclass(frozen=True)
class Relaxed:
    #: (count, vertices, dim), with the squared chord of each segment.
    lines: Floats
    squares: Floats
    #: The gradient of the energy in the vertices.
    gradient: Floats
    #: The share of the length that its last steps gained.
    unfinished: Floats


def relaxed(
    space: NetworkSpace, metric: Floats, lines: Floats, tolerance: float, effort: Effort
) -> Relaxed:
    """Minimise the energy of polylines (count, vertices, dim), within the bounds of the domain.

    `metric` is a typical metric of the space, for the preconditioner. The ends stay fixed.
    """
    domain, count = space.domain, len(lines)
    lines, inverse = lines.copy(), np.asarray(np.linalg.inv(metric), np.float64)
    squares, gradient = space.network.chords_and_gradient(lines)
    moves, changes = np.zeros((2, _MEMORY, count, lines.shape[1] - 2, space.dim))
    # The latest first.
    energies, unfinished = np.full((_MOST_STEPS + 1, count), np.inf), np.full(count, np.inf)
    energies[0], rates, scales = squares.sum(axis=1), np.ones(count), np.full(count, _FIRST_RATE)
    rows = np.flatnonzero(np.isfinite(energies[0] + gradient.sum(axis=(1, 2))))
    for _ in range(_MOST_STEPS):
        if not len(rows) or effort.is_late:
            break
        inner, slopes = lines[rows, 1:-1], gradient[rows, 1:-1]
        is_on_a_bound = ((inner <= domain.lower) & (slopes > 0)) | (
            (inner >= domain.upper) & (slopes < 0)
        )
        steps = np.diff(lines[rows], axis=1)
        stiffness = squares[rows] / (((steps @ metric) * steps).sum(axis=2) + 1e-300)
        stiffness = np.maximum(stiffness, _SOFTEST * stiffness.mean(axis=1, keepdims=True) + 1e-300)

        # An entry that is not yet stored is all zeros.
        stored = zip(moves[::-1, rows], changes[::-1, rows], strict=True)
        history = [(s, y, np.maximum(dots(s, y), 1e-300)) for s, y in stored]
        precondition = partial(_preconditioned, inverse, stiffness / scales[rows, None])
        direction = two_loop(slopes * ~is_on_a_bound, history, precondition, dots)

        trial = lines[rows]
        trial[:, 1:-1] -= rates[rows, None, None] * direction * ~is_on_a_bound
        trial = trial.clip(domain.lower, domain.upper)
        new_squares, new_gradient = space.network.chords_and_gradient(trial)
        new = new_squares.sum(axis=1) + 0 * new_gradient.sum(axis=(1, 2))
        move, change = trial[:, 1:-1] - inner, new_gradient[:, 1:-1] - slopes
        is_better, curvature = new < energies[0, rows], dots(move, change).ravel()
        learned = rows[is_learned := is_better & (curvature > 0)]
        for memory, latest in (moves, move), (changes, change):
            memory[1:, learned], memory[0, learned] = memory[:-1, learned], latest[is_learned]
        softened = dots(change, _preconditioned(inverse, stiffness, change)).ravel()
        scales[learned] = curvature[is_learned] / softened[is_learned]
        rates[rows] = np.where(
            is_better, np.minimum(3 * rates[rows], 1), _BACKING_OFF * rates[rows]
        )

        kept = rows[is_better]
        lines[kept], squares[kept] = trial[is_better], new_squares[is_better]
        gradient[kept] = new_gradient[is_better]
        # A step that was too long says nothing of what is left, unless it was very short.
        counted = rows[is_better | (rates[rows] < _BACKING_OFF**3)]
        energies[1:, counted], energies[0, kept] = energies[:-1, counted], new[is_better]
        back = (_QUIET_SHARE * np.isfinite(energies[:, rows]).sum(axis=0)).clip(_QUIET_STEPS)
        with np.errstate(invalid="ignore"):
            unfinished[rows] = (energies[back.astype(np.int64), rows] / energies[0, rows] - 1) / 2
        rows = rows[unfinished[rows] > tolerance]
    return Relaxed(lines, squares, gradient, unfinished)


def _preconditioned(inverse: Floats, stiffness: Floats, forces: Floats) -> Floats:
    """How the inner vertices of a chain of springs with fixed ends move under these forces."""
    tensions = np.pad(-(forces @ inverse).cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    compliance = 0.5 / stiffness[:, :, None]
    tensions -= (compliance * tensions).sum(axis=1, keepdims=True) / compliance.sum(
        axis=1, keepdims=True
    )
    return np.asarray((compliance * tensions).cumsum(axis=1)[:, :-1])


def resampled(lines: Floats, lengths: Floats, segments: int) -> Floats:
    """The polylines with `segments` segments of equal length, from the lengths of their own."""
    clocks = np.pad((np.nan_to_num(lengths, posinf=0) + 1e-300).cumsum(axis=1), [(0, 0), (1, 0)])
    t, found = np.linspace(0, 1, segments + 1), np.empty((len(lines), segments + 1, lines.shape[2]))
    for row, (line, clock) in enumerate(zip(lines, clocks, strict=True)):
        places = np.interp(t, clock / clock[-1], np.arange(len(clock)))
        first = np.minimum(places.astype(np.int64), len(clock) - 2)
        found[row] = line[first] + (places - first)[:, None] * (line[first + 1] - line[first])
    found[:, [0, -1]] = lines[:, [0, -1]]
    return found

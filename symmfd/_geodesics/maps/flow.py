"""Follow geodesics forwards in time within one chart, and carry vectors along them.

A state is (point, velocity, carried vectors...), so states have shape (n, 2 or more, dim).
"""

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.maps.refraction import refracted
from symmfd._geodesics.solution import Curves
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_TOLERANCE, _ROUGHEST_TOLERANCE = 1e-12, 1e-7
_ENTRIES_AT_ONCE = 1 << 18
_MOST_STEPS = 5000
# Steps this short come of rounding, which no step gets under. So many of them cost a digit.
_SHORT_STEP, _SHORT_STEPS_PER_DIGIT = 1e-5, 120
_SHORTEST_STEP = 1e-15
# A change of speed within one step that only a jump in the metric explains.
_JUMP, _AT_THE_CREASE = 1e-7, 1e-12
_OVERSHOOT = 1e-7
_ROUGH_STEPS = 12
_STEPS_ALONG_A_CURVE = 2048


@dataclass(frozen=True)
class Flight:
    """States at time 1, NaN where a geodesic was lost, and an estimate of their relative error."""

    states: Floats
    error: Floats


def flow(space: Space, states: Floats) -> Flight:
    """Each row takes steps of its own, so its result does not depend on the others."""
    ends, error = np.empty(states.shape), np.empty(len(states))
    with np.errstate(all="ignore"):
        for part in blocks(len(states), max(1, _ENTRIES_AT_ONCE // space.dim**2)):
            ends[part], error[part] = _integrate(space, states[part])
    return Flight(ends, error)


def _integrate(space: Space, given: Floats) -> tuple[Floats, Floats]:
    count, origins, states = len(given), given[:, 0], given.copy()
    # Measured from the start, so that a short geodesic keeps its digits.
    states[:, 0] = 0
    speeds, slopes = space.speed(origins, given[:, 1]), _rates(space, states, origins)
    sizes = np.stack([speeds, *(space.speed(origins, w) for w in given.transpose(1, 0, 2)[1:])], 1)
    time, step, error = np.zeros(count), np.full(count, 0.1), np.zeros(count)
    # Rounding in a nearly singular metric is noise as well.
    least = np.abs(np.nan_to_num(space.least_eigenvalue(origins), nan=1))
    digits = np.log10(np.clip(np.where(least > 0, 1e-16 / least, 0), _TOLERANCE, None))
    rows = np.flatnonzero(given[:, 1].any(axis=1) & np.isfinite(given).all(axis=(1, 2)))
    time[~given[:, 1].any(axis=1)] = 1
    for _ in range(_MOST_STEPS):
        if not len(rows):
            break
        checkpoint()
        h, before, origin = np.minimum(step[rows], 1 - time[rows]), states[rows], origins[rows]
        after, slope, slip = _dormand_prince(space, origin, before, slopes[rows], h)
        scales = np.nan_to_num(space.scales(origin + after[:, 0]), nan=np.inf)[:, None]
        local = ((np.abs(slip) * scales).max(axis=2) / (sizes[rows] + 1e-300)).max(axis=1)
        ratio = np.nan_to_num(local / np.minimum(10 ** digits[rows], _ROUGHEST_TOLERANCE), nan=1e9)
        if space.program.outline.has_creases:
            was, now = (space.speed(origin + s[:, 0], s[:, 1]) for s in (before, after))
            jumps = np.abs(now / was - 1) > _JUMP
            ratio[jumps] = 100
            for i in np.flatnonzero(jumps & (h < _AT_THE_CREASE)):
                after[i] = refracted(space, origin[i], before[i], after[i])
                slope[i], ratio[i], local[i] = _rates(space, after[i, None], origin[i])[0], 0, 0
        step[rows] = h * np.clip(0.9 * ratio ** (-1 / 8), 0.2, 10)
        digits[rows] += (h < _SHORT_STEP) * (ratio > 0.1) * (ratio != 100) / _SHORT_STEPS_PER_DIGIT
        good = ratio <= 1
        lost = ~(step[rows] > _SHORTEST_STEP) | (good & ~np.isfinite(after[:, :2]).all(axis=(1, 2)))
        good &= ~lost
        lost[good] = _has_left(space, origin[good], before[good], after[good], h[good])
        moved = rows[good & ~lost]
        states[moved], slopes[moved] = after[good & ~lost], slope[good & ~lost]
        error[moved] += local[good & ~lost]
        time[moved] = np.where(h >= 1 - time[rows], 1, time[rows] + h)[good & ~lost]
        rows = rows[~lost & (time[rows] < 1)]
    states[:, 0] = space.domain.project(states[:, 0] + origins)
    states[time < 1] = np.nan
    drift = np.abs(space.speed(states[:, 0], states[:, 1]) - speeds) / (speeds + 1e-300)
    return states, np.where(time < 1, np.inf, np.fmax(error, drift))


def _dormand_prince(
    space: Space, origins: Floats, states: Floats, slope: Floats, step: Floats
) -> tuple[Floats, Floats, Floats]:
    """A step of order 8, by SciPy's tableau: the new states, the rates there, and their error."""
    from scipy.integrate import DOP853

    h, stages = step[:, None, None], [slope]

    def combined(weights: Floats) -> Floats:
        return h * sum(w * stage for w, stage in zip(weights, stages, strict=False) if w)

    for weights in [*DOP853.A[1:], DOP853.B]:
        after = states + combined(weights)
        stages.append(_rates(space, after, origins))
    fifth, third = combined(DOP853.E5), combined(DOP853.E3)
    return after, stages[-1], fifth * (fifth / (np.hypot(fifth, 0.1 * third) + 1e-300))


def _has_left(space: Space, origins: Floats, before: Floats, after: Floats, time: Floats) -> Mask:
    """Whether a step leaves the domain, judged on the cubic that fits its two ends."""
    if not (space.domain.boundaries and len(origins)):
        return np.zeros(len(origins), bool)
    step, ones = after[:, 0] - before[:, 0], np.ones(len(origins))
    first, last = time[:, None] * before[:, 1] - step, time[:, None] * after[:, 1] - step
    terms = [0 * step, (last - first) / np.sqrt(12), (last + first) / np.sqrt(20), step]
    cubics = Paths(origins + before[:, 0], ones.astype(np.int64), np.stack(terms, 1), ones)
    left = space.domain.leaves(cubics)
    if left.any():
        # A geodesic that ends on a boundary may overshoot it by the integrator's error.
        ends = (origins + after[:, 0])[left]
        inside = space.domain.project(ends)
        overshoot, speed = space.speed(inside, ends - inside), space.speed(inside, after[left, 1])
        left[left] = ~((overshoot > 0) & (overshoot <= _OVERSHOOT * speed))
    return left


def _rates(space: Space, states: Floats, origins: Floats | float = 0.0) -> Floats:
    points, velocities = origins + states[:, 0], states[:, 1]
    turns = [_turning(space, points, velocities, w) for w in states[:, 2:].transpose(1, 0, 2)]
    return np.stack([velocities, space.acceleration(points, velocities), *turns], axis=1)


def rough_flow(space: Space, states: Floats) -> Flight:
    """The classical Runge-Kutta rule, whose cost does not depend on how noisy the metric is."""
    step = 1 / _ROUGH_STEPS
    with np.errstate(all="ignore"):
        for _ in range(_ROUGH_STEPS):
            slope = total = _rates(space, states)
            for reach, weight in (0.5, 2), (0.5, 2), (1, 1):
                slope = _rates(space, states + reach * step * slope)
                total = total + weight * slope
            states = states + step / 6 * total
        states[~(space.domain.contains(states[:, 0]) & np.isfinite(states).all(axis=(1, 2)))] = (
            np.nan
        )
    return Flight(states, np.full(len(states), np.inf))


def carry_along(space: Space, curve: Curves, vector: Floats) -> Floats:
    """Parallel transport along one curve that is no geodesic, by the implicit midpoint rule."""
    points, dim = curve.at(np.linspace(0, 1, _STEPS_ALONG_A_CURVE + 1))[0], space.dim
    middles, steps = (
        np.repeat(x, dim, axis=0) for x in ((points[1:] + points[:-1]) / 2, np.diff(points, axis=0))
    )
    axes = np.tile(np.eye(dim), (_STEPS_ALONG_A_CURVE, 1))
    half = _turning(space, middles, steps, axes).reshape(-1, dim, dim).transpose(0, 2, 1) / 2
    carried = vector
    for change in np.linalg.solve(np.eye(dim) - half, np.eye(dim) + half):
        carried = change @ carried
    before, after = space.speed(points[[0, -1]], np.stack([vector, carried]))
    return carried * before / after if after else carried


def _turning(space: Space, points: Floats, velocities: Floats, vectors: Floats) -> Floats:
    """-Gamma(v, w), by polarising the acceleration, with w scaled to v so that no digits cancel."""
    speed, size = space.speed(points, velocities), space.speed(points, vectors)
    scale = np.divide(speed, size, out=np.ones(len(points)), where=speed * size > 0)[:, None]
    force = space.force
    difference = force(points, velocities + scale * vectors) - force(
        points, velocities - scale * vectors
    )
    return space.raise_index(points, difference / (4 * scale))

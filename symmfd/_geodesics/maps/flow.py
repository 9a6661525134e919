"""Follow geodesics forwards in time, and carry vectors along them."""

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Curves
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_TOLERANCE = 1e-12
_ROWS_AT_ONCE = 128
_ROUGHEST_TOLERANCE = 1e-8
_MOST_STEPS = 3000
_ROUGH_STEPS = 12
_STEPS_ALONG_A_CURVE = 2048


def shoot(
    geometry: Geometry,
    points: Floats,
    velocities: Floats,
    carried: Floats | None = None,
    *,
    rough: bool = False,
) -> Floats:
    """States (n, 2 or 3, dim) at time 1: the point, the velocity, and the carried vector.

    A row is NaN where its geodesic leaves the domain. A `rough` shot takes a few fixed steps.
    """
    space, poles = geometry.space, geometry.poles
    states = np.stack([points, velocities, *([] if carried is None else [carried])], axis=1)
    polar = poles.could_be_met(points, velocities) if poles else np.zeros(len(points), bool)
    flow = _rough_flow if rough else _flow
    states[~polar] = flow(space, states[~polar])
    if poles and polar.any():
        states[polar] = poles.folded_states(flow(poles.chart, poles.unfolded_states(states[polar])))
        states[polar, 0] = points[polar] + space.domain.difference(points[polar], states[polar, 0])
    return states


def _rates(space: Space, states: Floats, origins: Floats | float = 0.0) -> Floats:
    points, velocities = origins + states[:, 0], states[:, 1]
    turns = [_turning(space, points, velocities, w) for w in states[:, 2:].transpose(1, 0, 2)]
    return np.stack([velocities, space.acceleration(points, velocities), *turns], axis=1)


def _rough_flow(space: Space, states: Floats) -> Floats:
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
    return states


def _flow(space: Space, states: Floats) -> Floats:
    origins, left = states[:, 0].copy(), np.zeros(len(states), bool)
    states[:, 0] = 0
    for part in blocks(len(states), _ROWS_AT_ONCE):
        states[part], left[part] = _integrate(space, origins[part], states[part])
    states[:, 0] += origins
    # A geodesic that ends on a boundary may overshoot it by the integrator's error.
    ends, velocities = states[left, 0], states[left, 1]
    inside = space.domain.project(ends)
    overshoot = space.speed(inside, ends - inside)
    states[left, 0] = inside
    left[left] = ~((overshoot > 0) & (overshoot <= 1e-7 * space.speed(inside, velocities)))
    states[left] = np.nan
    return states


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


def _integrate(space: Space, origins: Floats, states: Floats) -> tuple[Floats, Mask]:
    """Rows share their steps. One that cannot be followed is found by halving, and made NaN."""
    from scipy.integrate import DOP853

    def rates(_: float, flat: Floats) -> Floats:
        return _rates(space, flat.reshape(states.shape), origins).ravel()

    # Each component is judged against the length of its vector, in that coordinate's own units.
    scales = np.nan_to_num(space.scales(origins), nan=1)
    sizes = (np.abs(states) * scales[:, None]).max(axis=2, keepdims=True)
    sizes[:, 0] = sizes[:, 1]
    units = sizes / np.maximum(scales, 1e-6 * scales.max(axis=1, keepdims=True) + 1e-300)[:, None]
    left = np.zeros(len(origins), bool)
    # Rounding in a nearly singular metric is noise that no step is short enough to get under.
    least = np.abs(np.nan_to_num(space.least_eigenvalue(origins), nan=1)).min()
    tolerance = float(np.clip(1e-16 / max(least, 1e-300), _TOLERANCE, _ROUGHEST_TOLERANCE))
    with np.errstate(all="ignore"):
        solver = DOP853(
            rates, 0, states.ravel(), 1, first_step=0.05,
            rtol=tolerance, atol=(tolerance * units + 1e-300).ravel(),
        )  # fmt: skip
        for _ in range(_MOST_STEPS):
            checkpoint()
            before, began = solver.y.reshape(states.shape), solver.t
            solver.step()
            after = solver.y.reshape(states.shape)
            left |= _leaves(space, origins, before, after, solver.t - began)
            if solver.status != "running":
                break
    if solver.status == "finished":
        return solver.y.reshape(states.shape), left
    if len(origins) == 1:
        return np.full(states.shape, np.nan), np.zeros(1, bool)
    halves = [
        _integrate(space, origins[h], states[h])
        for h in blocks(len(origins), (len(origins) + 1) // 2)
    ]
    return np.concatenate([half[0] for half in halves]), np.concatenate(
        [half[1] for half in halves]
    )


def _leaves(space: Space, origins: Floats, before: Floats, after: Floats, time: float) -> Mask:
    """Whether a step leaves the domain, judged on the cubic that fits its two ends."""
    step = after[:, 0] - before[:, 0]
    first, last = time * before[:, 1] - step, time * after[:, 1] - step
    terms = [0 * step, (last - first) / np.sqrt(12), (last + first) / np.sqrt(20), step]
    ones = np.ones(len(origins))
    return space.domain.leaves(
        Paths(origins + before[:, 0], ones.astype(int), np.stack(terms, 1), ones)
    )

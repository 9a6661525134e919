"""Follow geodesics forwards in time, and carry vectors along them."""

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.threads import blocks, checkpoint
from symmfd._geodesics.locating import locate
from symmfd._geodesics.paths import Paths
from symmfd._geodesics.solution import Curves
from symmfd._geodesics.space import Space

_TOLERANCE = 1e-12
_ROWS_AT_ONCE = 128
_MOST_STEPS = 3000
_STEPS_ALONG_A_CURVE = 2048


def shoot(
    space: Space, points: Floats, velocities: Floats, carried: Floats | None = None
) -> Floats:
    """States (n, 2 or 3, dim) at time 1: the point, the velocity, and the carried vector.

    A row is NaN where its geodesic leaves the domain. Past a pole it is brought back into the chart.
    """
    states = np.stack([0 * points, velocities, *([] if carried is None else [carried])], axis=1)
    left = np.zeros(len(points), bool)
    for part in blocks(len(points), _ROWS_AT_ONCE):
        states[part], left[part] = _integrate(space, points[part], states[part])
    states[:, 0] += points
    if left.any():
        states[left] = _through_a_pole(space, states[left])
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
    force = space.program.kernel("force")
    difference = force(points, velocities + scale * vectors) - force(
        points, velocities - scale * vectors
    )
    return space.raise_index(points, difference / (4 * scale))


def _integrate(space: Space, origins: Floats, states: Floats) -> tuple[Floats, Mask]:
    """Rows share their steps. One that cannot be followed is found by halving, and made NaN."""
    from scipy.integrate import DOP853

    def rates(_: float, flat: Floats) -> Floats:
        state = flat.reshape(states.shape)
        points, velocities = origins + state[:, 0], state[:, 1]
        turns = [_turning(space, points, velocities, state[:, 2])] if states.shape[1] > 2 else []
        return np.stack(
            [velocities, space.acceleration(points, velocities), *turns], axis=1
        ).ravel()

    # Each component is judged against the length of its vector, in that coordinate's own units.
    scales = np.nan_to_num(space.scales(origins), nan=1)
    sizes = (np.abs(states) * scales[:, None]).max(axis=2, keepdims=True)
    sizes[:, 0] = sizes[:, 1]
    units = sizes / np.maximum(scales, 1e-6 * scales.max(axis=1, keepdims=True) + 1e-300)[:, None]
    left = np.zeros(len(origins), bool)
    with np.errstate(all="ignore"):
        solver = DOP853(
            rates, 0, states.ravel(), 1, first_step=0.05,
            rtol=_TOLERANCE, atol=(_TOLERANCE * units + 1e-300).ravel(),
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
    """Whether a step leaves the domain, judged on the cubic with its ends' points and velocities."""
    step = after[:, 0] - before[:, 0]
    first, last = time * before[:, 1] - step, time * after[:, 1] - step
    terms = [0 * step, (last - first) / np.sqrt(12), (last + first) / np.sqrt(20), step]
    ones = np.ones(len(origins))
    return space.domain.leaves(
        Paths(origins + before[:, 0], ones.astype(int), np.stack(terms, 1), ones)
    )


def _through_a_pole(space: Space, states: Floats) -> Floats:
    """States outside the chart, as the states inside it with the same image; NaN if there is none."""
    domain, points = space.domain, states[:, 0]
    # Only a bound where the chart collapses, or the end of a path on an edge, may be passed.
    clipped = domain.project(points)
    touching = space.speed(clipped, points - clipped) <= 1e-7 * space.speed(clipped, states[:, 1])
    result = np.where((touching & ~domain.contains(points))[:, None, None], states, np.nan)
    result[:, 0] += clipped - points
    past_a_pole = (clipped != points).any(axis=1) & _is_collapsed(space, clipped)
    if space.program.outline.ambient_dim and len(rows := np.flatnonzero(past_a_pole & ~touching)):
        images = space.embed(points[rows])
        inside = locate(space, images)
        change = np.linalg.pinv(space.jacobian(inside)) @ space.jacobian(points[rows])
        result[rows] = states[rows] @ change.transpose(0, 2, 1)
        result[rows, 0] = inside
        missed = np.abs(space.embed(inside) - images).max(axis=1) > 1e-9 * np.abs(images).max(
            axis=1
        )
        result[rows[missed]] = np.nan
    return result


def _is_collapsed(space: Space, points: Floats) -> Mask:
    scales = space.scales(points)
    return np.asarray(scales.min(axis=1) < 1e-12 * scales.max(axis=1))

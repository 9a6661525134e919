"""Follow geodesics from, through and to the singular sets of a chart, such as its poles.

On such a set some axes have no length, so one point has many coordinates. A vector there cannot
point along those null axes. Its components on them say instead which coordinates it leaves from: at
the north pole, (-0.5, 1) leaves along the meridian that lies one radian further east.
"""

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.ivp.flow import TOLERANCE, Flight, flow
from symmfd._geometry.space import Space

#: A geodesic with a smaller error than this is accepted as it is.
ACCURATE = 1e-6
ROUGH = 1e-4
_NO_LENGTH, _SUSPECT, _JUST_BESIDE = 1e-12, 1e-6, 1e-10
# The formula of the regular chart is 0/0 at a pole, so it is read this far beside.
_BESIDE = 1e-5
# The weights that take a cubic's values at 1, 2, 3, 4 to its value at 0, and a quadratic's.
_CUBIC, _QUADRATIC = np.array([4, -6, 4, -1]), np.array([3, -3, 1, 0])
_OFFSETS = (2e-4, 1e-5, 2e-3)


def null_axes(space: Space, points: Floats, share: float = _NO_LENGTH) -> Mask:
    """For each point, the axes that have no length there but have one nearby."""
    scales, null = space.scales(points), np.zeros(points.shape, bool)
    usual = np.fmax.reduce(scales, axis=1, keepdims=True)
    if len(rows := np.flatnonzero(~(scales > _SUSPECT * np.fmax(usual, 1)).all(axis=1))):
        beside = space.scales(points[rows] + 0.02 * _inwards(space, points[rows]))
        null[rows] = (scales[rows] <= share * beside) & np.isfinite(beside)
    return null


def off_singular_sets(space: Space, points: Floats) -> Floats:
    """The points, with any on a singular set moved just beside it, where vectors can be added."""
    on = null_axes(space, points, 10 * _JUST_BESIDE).any(axis=1, keepdims=True)
    return np.where(on, points + _JUST_BESIDE * _inwards(space, points), points)


def shoot(geometry: Geometry, states: Floats, tolerance: float = TOLERANCE) -> Flight:
    """States (n, 2 or 3, dim) are a point, a velocity, and perhaps a vector to carry.

    A `ROUGH` shot takes few steps, and goes round no singular set but a surface's poles.
    """
    space, states = geometry.space, states.copy()
    null = null_axes(space, states[:, 0])
    states[:, 0] = space.domain.project(states[:, 0] + null * states[:, 1])
    states[:, 1] *= ~null
    if tolerance >= ROUGH:
        return _in_the_best_chart(geometry, states, tolerance)
    direct = ~null.any(axis=1) | ~states[:, 1].any(axis=1) | bool(geometry.poles)
    ends, error = np.full(states.shape, np.nan), np.full(len(states), np.inf)
    found = _in_the_best_chart(geometry, states[direct], tolerance)
    ends[direct], error[direct] = found.states, found.error
    if (error > ACCURATE).any() and (null.any() or _has_singular_bounds(space)):
        for offset in _OFFSETS:
            if len(rows := np.flatnonzero(error > ACCURATE)):
                found = _deflected(space, states[rows], null[rows], offset)
                better = found.error < np.minimum(error[rows], 10 * ACCURATE)
                ends[rows[better]], error[rows[better]] = found.states[better], found.error[better]
    return Flight(ends, error)


def limit(space: Space, states: Floats, speeds: Floats) -> Flight:
    """Extrapolate states (4, n, ...) at 1, 2, 3 and 4 times some offset to an offset of 0."""
    gaps = states - states[0]
    gaps[:, :, 0] = space.domain.difference(states[0, :, 0], states[:, :, 0])
    best, slip = (np.tensordot(weights, gaps, 1) for weights in (_CUBIC, _CUBIC - _QUADRATIC))
    best += states[0]
    best[:, 0] = space.domain.project(best[:, 0])
    error = space.speed(best[:, 0], slip[:, 0]) / (speeds + 1e-300)
    return Flight(best, np.nan_to_num(error, nan=np.inf))


def _in_the_best_chart(geometry: Geometry, states: Floats, tolerance: float) -> Flight:
    space, poles = geometry.space, geometry.poles
    polar = poles.could_be_met(states[:, 0], states[:, 1]) if poles else np.zeros(len(states), bool)
    ends, error = np.empty(states.shape), np.empty(len(states))
    found = flow(space, states[~polar], tolerance)
    ends[~polar], error[~polar] = found.states, found.error
    if poles and polar.any():
        found = flow(poles.chart, poles.unfolded_states(states[polar]), tolerance, _BESIDE)
        ends[polar], error[polar] = poles.folded_states(found.states), found.error
        ends[polar, 0] = states[polar, 0] + space.domain.difference(
            states[polar, 0], ends[polar, 0]
        )
    return Flight(ends, error)


def _deflected(space: Space, states: Floats, null: Mask, offset: float) -> Flight:
    """The limit of neighbouring geodesics, which miss the singular set.

    Where the manifold is smooth their ends vary smoothly with the offset. At a true boundary or
    at the apex of a cone they are lost, or the limit is not to be trusted and its error says so.
    """
    inwards, speeds = _inwards(space, states[:, 0]), space.speed(states[:, 0], states[:, 1])
    pace = speeds / space.speed(states[:, 0], inwards)
    nudge = np.zeros(states.shape)
    nudge[:, 0], nudge[:, 1] = inwards, pace[:, None] * inwards * np.linspace(1, 2, space.dim)
    start = states.copy()
    # This has no length in the limit, and keeps the neighbours from heading straight for the set.
    start[:, 1] += null * inwards * pace[:, None]
    nearby = start + offset * np.arange(1, 5)[:, None, None, None] * nudge
    # Just beside the set a velocity can be huge in coordinates, and then these are no neighbours.
    nearby[:, ~(space.speed(nearby[-1, :, 0], nearby[-1, :, 1]) < 2 * speeds), 1] = np.nan
    found = flow(space, nearby.reshape(-1, *states.shape[1:]))
    extrapolated = limit(space, found.states.reshape(nearby.shape), speeds)
    return Flight(extrapolated.states, extrapolated.error + found.error.reshape(4, -1).sum(axis=0))


def _inwards(space: Space, points: Floats) -> Floats:
    """A step towards the middle of the sample box, in no special direction."""
    lower, upper = space.domain.box
    uneven = 0.3 + 0.3 * (np.arange(1, space.dim + 1) * 0.618034 % 1)
    return np.asarray(np.where(points > (lower + upper) / 2, -1, 1) * uneven * (upper - lower))


def _has_singular_bounds(space: Space) -> bool:
    domain = space.domain
    middle = 0.55 * domain.box[0] + 0.45 * domain.box[1]
    faces = [
        np.where(np.arange(space.dim) == axis, bounds[axis], middle)
        for bounds in (domain.lower, domain.upper)
        for axis in np.flatnonzero(np.isfinite(bounds))
    ]
    return bool(faces) and bool(null_axes(space, np.array(faces)).any())

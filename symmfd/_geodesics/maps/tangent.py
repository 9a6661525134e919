"""The logarithm and parallel transport, from a solved path. See `shooting` on singular sets."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.maps.along import carry_along
from symmfd._geodesics.maps.shooting import ACCURATE, limit, null_axes, shoot
from symmfd._geodesics.solution import Pairs, Solution
from symmfd._geometry.space import Space

#: Shooting magnifies an error in the direction, so it is solved for more finely than a distance.
RTOL = 1e-12
#: The tolerance for `turned`, which needs no shooting.
TURNING_RTOL = 1e-9
_ARRIVED = 1e-6
_NEWTON_STEPS, _DIFFERENCE, _SETTLED = 4, 1e-5, 1e-9
_FIRST_TIMES = np.array([1e-3, 2e-3])
_SHORT_OF_THE_END = 2e-4 * np.arange(1, 5)
_SIDE_STEP = 0.1
_CARRYING = 1e-10
_REGULAR, _BESIDE = 1e-12, 1e-6


def velocities(geometry: Geometry, pairs: Pairs, solved: Solution) -> Floats:
    """The initial velocities of the shortest paths. NaN where shooting could not confirm one."""
    space = geometry.space
    found = space.raise_index(pairs.a, -solved.length[:, None] * solved.gradient[:, 0])
    found[solved.length == 0] = 0
    # Just beside a singular set, rounding leaves few digits in the length of a short axis.
    beside = np.flatnonzero(null_axes(space, pairs.a, _BESIDE).any(axis=1) & (solved.length > 0))
    if len(rows := beside[null_axes(space, pairs.a[beside]).any(axis=1)]):
        found[rows] = _from_a_singular_set(geometry, pairs.take(rows))
    if len(beside):
        found[beside] = _corrected(
            geometry, pairs.take(beside), found[beside], solved.length[beside]
        )
    return found


def misses(space: Space, ends: Floats, b: Floats) -> Floats:
    """How far the ends of some shots are from `b`, beyond what rounding explains."""
    gaps = np.abs(space.domain.difference(b, ends)) - 8 * np.spacing(np.abs(b))
    return space.speed(b, np.maximum(gaps, 0))


def _in_the_copy_of(geometry: Geometry, states: Floats, targets: Floats) -> Floats:
    """A shot runs on through the seams of a glued manifold, and ends at an image of its target."""
    if geometry.gluings is None:
        return states
    moved, rows = states.copy(), np.isfinite(states).all(axis=(1, 2))
    for part in range(1, states.shape[1]):
        moved[rows, 0], moved[rows, part] = geometry.gluings.onto(
            states[rows, 0], states[rows, part], targets[rows]
        )
    return moved


def _from_a_singular_set(geometry: Geometry, pairs: Pairs) -> Floats:
    """Initial velocities from the paths themselves, since gradients vanish on null axes."""
    space, a = geometry.space, pairs.a
    null = null_axes(space, a)
    path = solve_all(geometry.best, pairs, RTOL, 1, keep_curves=True).curves.at(_FIRST_TIMES)
    steps = space.domain.difference(a[:, None], path)
    aims = np.where(null[:, None], steps, steps / _FIRST_TIMES[:, None]).transpose(1, 0, 2)
    turns = np.where(null, space.domain.difference(aims[0], aims), aims - aims[0])
    return np.asarray(aims[0] - turns[1])


def _corrected(geometry: Geometry, pairs: Pairs, aim: Floats, lengths: Floats) -> Floats:
    """Correct initial velocities by Newton's method on their end points. NaN where that fails."""
    space, a, b, dim = geometry.space, pairs.a, pairs.b, geometry.space.dim
    null = null_axes(space, a)
    units = np.where(null, 1, lengths[:, None] / np.where(null, 1, space.scales(a)))
    best, least, weights = aim.copy(), np.full(len(a), np.inf), space.scales(b) / lengths[:, None]
    for row in range(len(a)):
        for _ in range(_NEWTON_STEPS):
            tries = aim[row] + np.vstack([np.zeros(dim), _DIFFERENCE * np.diag(units[row])])
            shot = shoot(geometry, np.stack([np.broadcast_to(a[row], tries.shape), tries], 1))
            ends = _in_the_copy_of(geometry, shot.states, np.broadcast_to(b[row], tries.shape))
            gaps = weights[row] * space.domain.difference(b[row], ends[:, 0])
            if not (miss := np.linalg.norm(gaps[0])) < least[row]:
                break
            best[row], least[row] = aim[row], miss
            if miss < _SETTLED:
                break
            slopes = np.nan_to_num(gaps[1:] - gaps[0]).T / _DIFFERENCE
            aim[row] -= units[row] * np.linalg.lstsq(slopes, gaps[0], rcond=1e-4)[0]
    return np.where(least[:, None] <= _ARRIVED, best, np.nan)


def is_plain_surface(geometry: Geometry) -> bool:
    """Whether every shortest path is a smooth geodesic, in one orientation of two dimensions."""
    space = geometry.space
    if space.dim != 2 or geometry.gluings is not None or space.program.outline.has_creases:
        return False
    # A bound where the metric has no value is taken to be out of reach.
    domain, middle = space.domain, np.mean(space.domain.box, axis=0)
    faces = np.where(np.eye(2, dtype=bool), np.stack([domain.lower, domain.upper])[:, None], middle)
    faces = faces[np.isfinite(faces).all(axis=2)]
    return not (domain.constrained or np.isfinite(space.scales(faces)).all(axis=1).any())


def turned(space: Space, pairs: Pairs, solved: Solution, vectors: Floats) -> Floats:
    """Parallel transport on a surface: a vector keeps its length and its angle to the path."""
    frames = []
    for points, (p, q) in (pairs.a, -solved.gradient[:, 0].T), (pairs.b, solved.gradient[:, 1].T):
        (e, f), (_, g) = space.metric(points).transpose(1, 2, 0)
        area = np.sqrt(np.where(e * g - f * f > _REGULAR * (e + g) ** 2, e * g - f * f, np.nan))
        along = np.stack([g * p - f * q, e * q - f * p]) / area**2
        norm = np.sqrt(p * along[0] + q * along[1])
        norm[np.abs(norm - 1) > _ARRIVED] = np.nan
        frames.append((p / norm, q / norm, along / norm, area))
    (p, q, along, area), (x, y) = frames[0], vectors.T
    forwards, sideways = p * x + q * y, area * (along[0] * y - along[1] * x)
    p, q, along, area = frames[1]
    return np.asarray((forwards * along + sideways * np.stack([-q, p]) / area).T)


def carried(geometry: Geometry, a: Floats, b: Floats, velocity: Floats, vectors: Floats) -> Floats:
    """Vectors carried along the paths with these velocities. NaN where that fails."""
    space, result = geometry.space, np.empty(vectors.shape)
    lengths, sizes = space.speed(a, velocity), space.speed(a, vectors)
    at_a, at_b = null_axes(space, a), null_axes(space, b)
    still = ~(lengths > 0) | (at_a.any(axis=1) & (sizes == 0))
    result[still] = (vectors + at_b * space.domain.difference(b, a))[still]
    states = np.stack([a, velocity, vectors], axis=1)
    if len(rows := np.flatnonzero(at_a.any(axis=1) & ~still)):
        states[rows] = _off_a_singular_set(geometry, states[rows])
    if len(rows := np.flatnonzero(at_b.any(axis=1) & ~still)):
        result[rows] = _onto_a_singular_set(geometry, states[rows], b[rows])
    rows = np.flatnonzero(~at_b.any(axis=1) & ~still)
    ends = _in_the_copy_of(geometry, shoot(geometry, states[rows], _CARRYING).states, b[rows])
    result[rows] = ends[:, 2]
    # A shortest path that follows a boundary is no geodesic, so shooting does not retrace it.
    has_missed = ~(misses(space, ends[:, 0], b[rows]) <= _ARRIVED * lengths[rows])
    for row in rows[has_missed]:
        curves = geometry.best.solve(Pairs.of(a[row, None], b[row, None]), 1e-9).curves
        end = np.stack([curves.at(np.ones(1))[0, 0], carry_along(space, curves, vectors[row])])
        carried_there = _in_the_copy_of(geometry, end[None], b[row, None])[0, 1]
        is_regular = not null_axes(space, np.stack([a[row], b[row]]), _BESIDE).any()
        result[row] = carried_there if is_regular else np.nan
    return result


def _logarithm(geometry: Geometry, a: Floats, b: Floats) -> Floats:
    pairs, found = Pairs.of(a, b), np.full(a.shape, np.nan)
    if len(known := np.flatnonzero(np.isfinite(a + b).all(axis=1))):
        pairs = pairs.take(known)
        found[known] = velocities(geometry, pairs, solve_all(geometry.best, pairs, RTOL, 1))
    return found


def _off_a_singular_set(geometry: Geometry, states: Floats) -> Floats:
    """The same geodesics and vectors, a little way along.

    The vector names a point, a short step away. Seen from ever nearer the start of the path, the
    direction of that point tends to the vector's, and each of these can be carried forwards.
    """
    space, (a, velocity, vectors) = geometry.space, states.transpose(1, 0, 2)
    lengths, sizes, null = space.speed(a, velocity), space.speed(a, vectors), null_axes(space, a)
    shrink = (_SIDE_STEP * lengths / sizes)[:, None]

    def towards(direction: Floats, share: Floats | float) -> Floats:
        return shoot(geometry, np.stack([a, np.where(null, 1, share) * direction], 1)).states

    target, later = towards(vectors, shrink)[:, 0], []
    for time in _SHORT_OF_THE_END:
        point, pace = towards(velocity, time).transpose(1, 0, 2)
        seen = _logarithm(geometry, point, target) / shrink
        onwards = np.stack([point, pace * (_SIDE_STEP - time) / time, seen], axis=1)
        later.append(shoot(geometry, onwards).states * [[1], [1 / (_SIDE_STEP - time)], [1]])
    return limit(space, np.array(later), lengths).states * [[1], [1 - _SIDE_STEP], [1]]


def _onto_a_singular_set(geometry: Geometry, states: Floats, b: Floats) -> Floats:
    """The carried vector at `b` is named by the point that a short step along it reaches."""
    space, (a, velocity, vectors) = geometry.space, states.transpose(1, 0, 2)
    lengths, sizes = space.speed(a, velocity), space.speed(a, vectors)
    shrink, targets = (_SIDE_STEP * lengths / (sizes + 1e-300))[:, None], []
    for time in _SHORT_OF_THE_END:
        point, _, vector = shoot(geometry, states * [[1], [1 - time], [1]]).states.transpose(
            1, 0, 2
        )
        targets.append(shoot(geometry, np.stack([point, shrink * vector], axis=1)).states)
    target = limit(space, np.array(targets), lengths)
    found = _logarithm(geometry, b, target.states[:, 0]) / np.where(null_axes(space, b), 1, shrink)
    found[target.error > 10 * ACCURATE] = np.nan
    return np.where(sizes[:, None] > 0, found, 0.0)

"""The gradient of a solved path's length in the parameters θ, by the envelope theorem.

The path is stationary, so its own change costs nothing to first order. What is left is

    ∫ ∂q/∂θ / (2√q) dt  −  Σ λ ∂m/∂θ,

where m = 0 is a boundary or a crease that holds the path with the force λ ∇m.
"""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.sensitivity.sums import Summands
from symmfd._geodesics.spectral.barrier import BOUNDARY_TOLERANCE
from symmfd._geodesics.spectral.newton import newton_solve
from symmfd._geometry.basis import basis, gauss
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# The integrand is no smoother than the length's, whose rule this exceeds.
_EXTRA_NODES = 6
# Of a path's length. A boundary this far from an element takes half of any force there; a nearer
# one takes it all, and of two the nearer takes most.
_CONTACT = 0.1
_NEAREST = 1e-6
_PIECES, _ENOUGH_ELEMENTS = 3, 64
_BARRIERS = (1e-9, 1e-10, 1e-11, 1e-12)


def through_the_metric(space: Space, paths: Paths, lengths: Floats) -> Summands:
    points, rates, weights = _quadrature(space, paths)
    owners = paths.owners.repeat(weights.shape[1])
    columns = points.reshape(-1, space.dim), rates.reshape(-1, space.dim)
    weights = (weights.ravel() * lengths[owners])[:, None]
    return Summands(space.program, "density", columns, weights, owners)


def through_the_contacts(space: Space, paths: Paths, lengths: Floats) -> Summands:
    """The multipliers λ are the normal parts of the length's gradient in the path's own nodes."""
    s = (1 - np.cos(np.linspace(0, np.pi, paths.degree + 1))) / 2
    points = paths.motion(np.arange(len(paths.spans)), s)[0]
    found = space.program.kernel("contacts")(points.reshape(-1, space.dim))
    found = found.reshape(*points.shape[:2], -1, 1 + space.dim)
    # In these units a coordinate's step is about as long as it says, and the path's length is 1.
    scales = np.nan_to_num(space.scales(points[:, paths.degree // 2]))
    units = np.add.reduceat(scales, paths.starts[:-1]) / (paths.counts * lengths)[:, None]
    units = np.where(units > 0, units, 1.0)[paths.owners]
    with np.errstate(all="ignore"):
        normals = found[..., 1:] / units[:, None, None]
        sizes = np.linalg.norm(normals, axis=-1)
        usable = np.isfinite(sizes) & (sizes > 0) & np.isfinite(found[..., 0])
        gaps = np.where(usable, np.abs(found[..., 0]) / sizes, np.inf).min(axis=1, keepdims=True)
        normals = np.where(usable[..., None], normals / sizes[..., None], 0.0)
    gaps, forces = gaps.repeat(len(s), axis=1), _nodal_forces(space, paths, s)
    joints: Ints = np.flatnonzero(np.diff(paths.owners) == 0)
    gaps[joints, -1] = np.minimum(gaps[joints, -1], gaps[joints + 1, 0])
    forces[joints, -1] += forces[joints + 1, 0]
    forces[:, 0] = forces[paths.starts[1:] - 1, -1] = 0
    # Least squares for forces = Σ λ n, with each λ held back by its boundary's distance.
    reach = normals * (_CONTACT / np.maximum(gaps, _NEAREST))[..., None] ** 2
    system = np.eye(space.dim) + np.einsum("enki,enkj->enij", reach, normals)
    multipliers = (reach @ np.linalg.solve(system, (forces / units[:, None])[..., None]))[..., 0]
    weights = -multipliers / np.where(usable, sizes, 1.0) * lengths[paths.owners, None, None]
    rows = points.reshape(-1, space.dim), weights.reshape(-1, weights.shape[-1])
    return Summands(space.program, "contacts", rows[:1], rows[1], paths.owners.repeat(len(s)))


def moves_contacts(space: Space, points: Floats) -> bool:
    """Whether some boundary or crease depends on a parameter, as seen at these points."""
    count = space.program.kernel("contacts").outputs // (1 + space.dim)
    weights = np.random.default_rng(0).uniform(1, 2, (len(points), count))
    rates = space.program.pullback("contacts", [points], weights, np.array([0, len(points)]))
    return any(rate.any() for rate in rates.values())


def pressed(space: Space, paths: Paths, lengths: Floats) -> Paths:
    """The same paths, taken a few Newton steps nearer to the boundaries that hold them.

    A barrier of weight w errs by w in the length, but by w^(2/3) in the multipliers.
    """
    finer = paths.split(np.full(len(paths.spans), _PIECES))
    finer = finer.split(np.where(finer.counts < _ENOUGH_ELEMENTS, _PIECES, 1)[finer.owners])
    for weight in _BARRIERS:
        barriers = (weight * lengths**2)[finer.owners]
        found = newton_solve(space.program.kernel("barrier"), finer, weight, barriers=barriers)
        finer = found.paths
    is_sound = np.abs(found.length - lengths) <= BOUNDARY_TOLERANCE * lengths
    return Paths.joined([paths, finer]).take(np.arange(len(paths)) + len(paths) * is_sound)


def _quadrature(space: Space, paths: Paths) -> tuple[Floats, Floats, Floats]:
    """Each element's points and rates, and the weights that turn a change in q into length."""
    s, weights = gauss(paths.degree + _EXTRA_NODES)
    points, rates = paths.motion(np.arange(len(paths.spans)), s)
    speeds = space.speed(points.reshape(-1, space.dim), rates.reshape(-1, space.dim))
    speeds = speeds.reshape(-1, len(s))
    shares = np.divide(weights / 2, speeds, out=np.zeros_like(speeds), where=speeds > 0)
    return points, rates, shares


def _nodal_forces(space: Space, paths: Paths, s: Floats) -> Floats:
    """The gradient of each element's length in its points at `s`: (elements, len(s), dim)."""
    points, rates, weights = _quadrature(space, paths)
    slopes = space.program.kernel("density_gradient")(
        points.reshape(-1, space.dim), rates.reshape(-1, space.dim)
    )
    by_point, by_rate = np.split(slopes.reshape(*weights.shape, -1) * weights[..., None], 2, axis=2)
    to_coefficients = np.linalg.inv(basis(paths.degree, s)[0])
    values, derivatives = basis(paths.degree, gauss(weights.shape[1])[0])
    return np.asarray(
        (values @ to_coefficients).T @ by_point + (derivatives @ to_coefficients).T @ by_rate
    )

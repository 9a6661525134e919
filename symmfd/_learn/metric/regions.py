"""Which linear maps may be learned: those that keep the training points in the domain."""

from collections.abc import Callable

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._learn.metric.descent import Region
from symmfd._manifold.manifold import Manifold, internals

_CORRECTIONS = 60
# Aiming past the boundary makes a finite number of corrections enough.
_OVERSHOOT = 1.2
_RIDGE = 1e-10
_DEEPEST = 0.01


def put_back(manifold: Manifold, points: Floats) -> Floats:
    """Move points that are outside the domain to just inside it.

    Not onto the boundary, where the metric may be infinite: as far in as they were out, up to a
    small share of the sample box.
    """
    domain = internals(manifold).domain
    boundary = domain.project(points)
    share = np.linalg.norm(
        (boundary - points) / (domain.box[1] - domain.box[0]), axis=1, keepdims=True
    )
    inward = (boundary - points) * _DEEPEST / np.maximum(share, _DEEPEST)
    for _ in range(_CORRECTIONS):
        if (inside := domain.contains(boundary + inward)).all():
            break
        inward[~inside] /= 2
    return boundary + inward


def is_whole_space(manifold: Manifold) -> bool:
    """Tell whether the base space is all of R^dim: no bound, constraint or period."""
    return not (internals(manifold).domain.boundaries or internals(manifold).domain.periods.any())


def shrunk_angles(manifold: Manifold, region: Region) -> list[Floats]:
    """Return, for each periodic coordinate, a map that shrinks it: a start for a descent.

    Where points go all round a circle, shrinking it a little parts the neighbours at the seam by
    as much as it draws the rest together, so a descent from the identity cannot tell that
    shrinking it a lot would pay.
    """
    axes = np.arange(manifold.dim)
    shrunk = [
        np.where(axes == axis, 0.3, 1.0)
        for axis in np.flatnonzero(internals(manifold).domain.periods)
    ]
    allowed = [region.restore(np.diag(stretches)) for stretches in shrunk]
    return [guess for guess in allowed if guess is not None]


def search_region(
    manifold: Manifold,
    points: Floats,
    normalize: Callable[[Floats], Floats | None] = np.asarray,
    *,
    whiten: bool = True,
) -> Region:
    """Return the maps that keep `points` in the domain, and that `normalize` leaves unchanged.

    With `whiten` a step is as long as it moves the points, whatever the coordinates' units.
    """
    root = inverse_root = np.eye(points.shape[1])
    if whiten:
        origin = points.mean(axis=0) if internals(manifold).is_scale_free else 0.0
        root, inverse_root = _whitening(points - origin)
    if not (domain := internals(manifold).domain).boundaries:
        return Region(root, inverse_root, normalize)
    levers = points @ root.T @ root

    def restore(candidate: Floats) -> Floats | None:
        """Motzkin's relaxation: bring back the point that is farthest out, until none is."""
        for _ in range(_CORRECTIONS):
            if (matrix := normalize(candidate)) is None:
                return None
            moved = points @ matrix.T
            outside = np.flatnonzero(~domain.contains(moved))
            if not len(outside):
                return matrix
            back = domain.project(moved[outside]) - moved[outside]
            worst = np.argmax(np.linalg.norm(back, axis=1))
            point, lever = points[outside[worst]], levers[outside[worst]]
            candidate = matrix + _OVERSHOOT * np.outer(back[worst], lever) / (lever @ point)
        return None

    return Region(root, inverse_root, restore)


def _whitening(vectors: Floats) -> tuple[Floats, Floats]:
    """Return W, such that the vectors W·v have unit second moments, and its inverse."""
    sizes = np.sqrt(np.mean(vectors**2, axis=0))
    sizes[sizes <= _RIDGE * sizes.max()] = sizes.max() or 1.0
    scaled = vectors / sizes
    moments, axes = np.linalg.eigh(scaled.T @ scaled / len(vectors))
    spreads = np.sqrt(np.where(moments > _RIDGE, moments, 1.0))
    return (axes / spreads).T / sizes, sizes[:, None] * axes * spreads

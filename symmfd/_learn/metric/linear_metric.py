"""The learned metric ρ_L(a, b) = ρ(La, Lb): how L is applied, and which L may be learned."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SolverError, SymmfdWarning
from symmfd._learn.estimator import ManifoldEstimator, encode_classes
from symmfd._learn.metric.descent import Region
from symmfd._learn.seams import choose_seams, cut_open
from symmfd._manifold.manifold import Manifold, internals

_CORRECTIONS = 60
# Aiming past the boundary makes a finite number of corrections enough.
_OVERSHOOT = 1.2
_RIDGE = 1e-10
_DEEPEST = 0.01


class LeftDomainWarning(SymmfdWarning):
    """L moved new points out of the domain, and they were put back."""


class LinearMetric(OneToOneFeatureMixin, TransformerMixin, ManifoldEstimator):
    """A learner whose result is a linear map of the base space."""

    components_: Floats
    seams_: Floats
    n_iter_: int

    def transform(self, X: Any) -> Floats:
        """Return L·b for each base point b in X, shape (n, dim).

        A periodic coordinate is first brought into the period that starts at `seams_`. A point
        that L moves out of the domain is put back just inside, with a warning; this never
        happens to a training point.
        """
        return self._apply(self._new_points(X))

    def _apply(self, points: Floats) -> Floats:
        """Transform points that are already checked."""
        domain = internals(self.manifold_).domain
        moved = cut_open(points, domain.periods, self.seams_) @ self.components_.T
        outside = np.flatnonzero(~domain.contains(moved))
        if len(outside):
            moved[outside] = put_back(self.manifold_, moved[outside])
            warnings.warn(
                f"The learned map moves {len(outside)} of {len(points)} points out of the domain "
                f"of {self.manifold_.name}, the first being X[{outside[0]}]; they were put back "
                "just inside. Learn from points that cover the same region.",
                LeftDomainWarning,
                stacklevel=4,
            )
        return moved

    def _class_codes(self, y: Any, n_points: int) -> Ints:
        """Check labels that a metric is to be learned from."""
        classes, codes = encode_classes(y, n_points)
        name = type(self).__name__
        if len(classes) == 1:
            raise InputError(f"y has only one class: {name} needs points of two or more.")
        if len(classes) == n_points:
            raise InputError(f"Every class in y has one member: {name} needs a class with two.")
        # Numbered by first appearance, so that renaming the classes changes nothing.
        _, first_rows = np.unique(codes, return_index=True)
        return np.argsort(np.argsort(first_rows))[codes]

    def _cut_open(self, points: Floats, close_pairs: Ints) -> tuple[Floats, Floats]:
        """Return the points as L will see them, and seams that part few of `close_pairs`."""
        periods = internals(self.manifold_).domain.periods
        seams = choose_seams(points, periods, close_pairs)
        return cut_open(points, periods, seams), seams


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
    root = inverse_root = np.eye(manifold.dim)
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


def require_solved(lengths: Floats, pairs: Ints) -> None:
    """Refuse to learn from a pair of training points whose distance is not known."""
    if len(unsolved := np.flatnonzero(~np.isfinite(lengths))):
        first, second = pairs[unsolved[0]]
        raise SolverError(
            f"No distance could be computed between X[{first}] and X[{second}]: check that the "
            "domain joins them, and that their coordinates are not too large."
        )

"""Aalto and Verma's Theorem 1, with its constants computed from a manifold and data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.arguments import linear_map, real_number, whole_number
from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.threads import blocks
from symmfd._learn.estimator import input_errors
from symmfd._learn.metric.linear_metric import LinearMetric
from symmfd._learn.metric.regions import put_back
from symmfd._learn.seams import cut_open
from symmfd._manifold.loading import ManifoldLike, resolve
from symmfd._manifold.manifold import Manifold, internals

_CHORDS = 1_000
_POINTS_ON_A_CHORD = 9
_TILE_NUMBERS = 2**22


@dataclass(frozen=True)
class GeneralizationBound:
    """How far the true loss may exceed the sample's, and the constants behind that figure."""

    value: float
    c_f: float
    """The most that the manifold stretches a squared base distance, where L puts the data."""
    c_l: float
    """The Frobenius norm of LᵀL."""
    c_b: float
    """The largest squared norm of a base point."""
    n_pairs: int

    def __float__(self) -> float:
        return self.value


def generalization_bound(
    manifold: ManifoldLike,
    X: Any,
    L: Any = None,
    *,
    delta: float = 0.05,
    lipschitz: float = 1.0,
    n_samples: int | None = None,
) -> GeneralizationBound:
    """Bound, with probability 1 - delta, the gap between the true and the empirical pair loss.

    For a loss that is `lipschitz`-Lipschitz in the squared distance, and m independent pairs,

        gap <= 4 · lipschitz · C_F · C_L · C_B · (2 + sqrt(2 ln(1/delta))) / sqrt(m).

    The paper states the order of this; the factors are those of its Appendix B. C_F is the metric's
    largest eigenvalue at the points L·b and along chords between them, C_L is the Frobenius norm of
    LᵀL, and C_B is the largest |b|². The result has them as `c_f`, `c_l` and `c_b`, beside its
    `value` and `n_pairs`, which is m.

    Parameters
    ----------
    manifold : Manifold, name, path or None
    X : array (n, dim)
        Base points, which stand for the support of the distribution.
    L : array (dim, dim), a fitted MMC or LMNN, or None for the identity
    n_samples : int, optional
        The number of points to state the bound for, len(X) by default. They make half as many
        independent pairs.

    Examples
    --------
    >>> bound = generalization_bound("helicoid", [[0, 0], [2, 1]], n_samples=10_000)
    >>> round(bound.c_f, 6), bound.c_b, bound.n_pairs
    (5.0, 5.0, 5000)
    """
    if real_number("delta", delta, positive=True) >= 1:
        raise InputError(f"delta = {delta!r}: give a probability between 0 and 1.")
    real_number("lipschitz", lipschitz, positive=True)
    with input_errors():
        given = np.asarray(X, dtype=np.float64)
    if given.ndim != 2 or len(given) < 2:
        raise InputError(f"X has shape {given.shape}: give at least two points, one a row.")
    space = resolve(manifold, dim=given.shape[1])
    n_pairs = whole_number("n_samples", len(given) if n_samples is None else n_samples, 2) // 2
    points, matrix = _wrapped_for_map(space, internals(space).points(X, "X"), L)
    c_f = _largest_stretch(space, put_back(space, points @ matrix.T))
    c_l = float(np.linalg.norm(matrix.T @ matrix))
    c_b = float(np.sum(points**2, axis=1).max())
    rate = (2 + math.sqrt(2 * math.log(1 / delta))) / math.sqrt(n_pairs)
    return GeneralizationBound(4 * lipschitz * c_f * c_l * c_b * rate, c_f, c_l, c_b, n_pairs)


def _wrapped_for_map(manifold: Manifold, points: Floats, L: Any) -> tuple[Floats, Floats]:
    """Return the points in the period that L acts on, and L as a matrix."""
    dim, domain = manifold.dim, internals(manifold).domain
    if isinstance(L, LinearMetric):
        L._require_fitted()
        matrix = linear_map(L, dim, manifold)
        return cut_open(points, domain.periods, L.seams_), matrix
    return domain.wrap(points), np.eye(dim) if L is None else linear_map(L, dim, manifold)


def _largest_stretch(manifold: Manifold, points: Floats) -> float:
    """Estimate the least C with ρ(a, b)² <= C·|a - b|² among the points.

    No path is longer than the chord, so the metric's largest eigenvalue along chords will do. A
    chord that leaves the domain proves nothing, and its pair is measured instead.
    """
    starts, ends = points[np.random.default_rng(0).integers(len(points), size=(2, _CHORDS))]
    fractions = np.linspace(0, 1, _POINTS_ON_A_CHORD + 2)[1:-1, None, None]
    along = starts + fractions * (ends - starts)
    inside = (
        internals(manifold)
        .domain.contains(along.reshape(-1, manifold.dim))
        .reshape(along.shape[:2])
    )
    places = np.vstack([points, along[inside]])
    metrics = internals(manifold).metrics
    places = places[:1] if len(metrics(places[:2])) == 1 else places
    tiles = blocks(len(places), max(1, _TILE_NUMBERS // manifold.dim**2))
    stretch = max(np.linalg.eigvalsh(metrics(places[tile])).max() for tile in tiles)
    if (blocked := ~inside.all(axis=0)).any():
        lengths = manifold.distance(starts[blocked], ends[blocked], rtol=1e-4)
        chords = np.linalg.norm(starts[blocked] - ends[blocked], axis=1)
        stretch = max(stretch, np.max(lengths / chords) ** 2)
    return float(stretch)

"""How well a finished layout follows the dissimilarities, over all pairs or a fair sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import blocks
from symmfd._learn.embed.layout.budget import has_quick_distances
from symmfd._learn.embed.layout.fitting import Layout
from symmfd._learn.embed.layout.starts import lengths_between

_PAIRS_BY_FORMULA, _PAIRS_BY_SOLVER = 30_000_000, 40_000
_PAIRS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Scores:
    #: √(Σ w (ρ/s − δ)² / Σ w δ²).
    stress: float
    #: The weighted mean of |ρ/s − δ| / δ, where δ > 0.
    distortion: float
    #: The mean average precision with which each point's nearest give its neighbours.
    precision: float


@dataclass(frozen=True)
class Rows:
    """From some points to all: dissimilarities, perhaps NaN, and which are their neighbours."""

    values: Floats
    neighbours: Mask
    weights: Floats | float = 1.0


def matrix_rows(matrix: Floats, weights: Floats | None) -> Callable[[Ints], Rows]:
    """Where there are no edges, a point's neighbours are those that tie as its nearest."""

    def rows(own: Ints) -> Rows:
        others = np.nan_to_num(matrix[own], nan=np.inf)
        others[np.arange(len(own)), own] = np.inf
        nearest = (others == others.min(axis=1, keepdims=True)) & (others < np.inf)
        return Rows(matrix[own], nearest, 1.0 if weights is None else weights[own])

    return rows


def scores_of(
    layout: Layout, rows_of: Callable[[Ints], Rows], rng: np.random.Generator, n_jobs: int | None
) -> Scores:
    n, manifold = len(layout.points), layout.manifold
    budget = _PAIRS_BY_FORMULA if has_quick_distances(manifold) else _PAIRS_BY_SOLVER
    scored = np.sort(rng.permutation(n)[: max(1, budget // n)])
    sums, precisions, unit = np.zeros(4), [], None
    for part in blocks(len(scored), max(1, _PAIRS_AT_ONCE // n)):
        own = scored[part]
        rows = rows_of(own)
        lengths = lengths_between(manifold, layout.points[own], layout.points, n_jobs)
        lengths[np.arange(len(own)), own] = np.inf
        precisions += list(map(_average_precision, lengths, rows.neighbours))
        lengths[np.arange(len(own)), own] = 0.0
        weights, wanted = rows.weights * ~np.isnan(rows.values), np.nan_to_num(rows.values)
        unit = unit or float(wanted.max()) or 1.0
        excess, wanted = np.abs(lengths / layout.scale - wanted) / unit, wanted / unit
        relative = np.divide(excess, wanted, out=np.zeros_like(excess), where=wanted > 0)
        sums += [np.vdot(weights, x) for x in (excess**2, wanted**2, relative, wanted > 0)]
    stress, distortion = sums[::2] / np.where(sums[1::2] > 0, sums[1::2], 1.0)
    found = [each for each in precisions if each is not None]
    return Scores(float(np.sqrt(stress)), float(distortion), float(np.mean(found or [np.nan])))


def _average_precision(lengths: Floats, is_neighbour: Mask) -> float | None:
    """For each neighbour, the share of neighbours among the points that are no farther."""
    own = np.sort(lengths[is_neighbour])
    if not len(own):
        return None
    within = np.sort(lengths[lengths <= own[-1]])
    return float(
        np.mean(np.searchsorted(own, own, "right") / np.searchsorted(within, own, "right"))
    )

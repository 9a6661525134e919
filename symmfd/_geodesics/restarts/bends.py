"""Basin hopping: restart from random bends of the best path, where no roadmap sees every valley.

Most bends fall back onto the path that they came from. A coarse solve, on a few quadratic elements,
finds that out at a fraction of the cost.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.loops.signatures import REMAINING
from symmfd._geodesics.refinement.mesh import DEGREE, Mesh
from symmfd._geodesics.refinement.newton import Problem, newton_solve
from symmfd._geodesics.refinement.truncated import truncated_newton
from symmfd._geodesics.restarts.driver import Proposal
from symmfd._geodesics.restarts.screening import is_worth_screening, rested_copies
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# Each round bends a path once by each of these shares of its length.
_BENDS = np.geomspace(0.08, 0.6, 15)
# The bends are this many times larger where no roadmap has covered the farther valleys.
_WITHOUT_A_GRID = 2.0
# Only this many of a round's coarse paths are refined.
_MOST_REFINED = 5
# A coarse path that is longer than the best by this share is not worth refining.
_TOO_LONG = 0.15
_COARSE_DEGREE, _COARSE_ELEMENTS, _COARSE_RTOL = 2, (2, 12), 1e-6
# If the coarse copy of the best path is off by this share, the coarse mesh does not resolve the
# metric.
_UNRESOLVED = 0.02
# How far the end directions of the same geodesic may differ: between two coarse paths, and between
# a coarse path and the refined one.
_SAME_REST, _NEAR_ITS_ORIGINAL = 3e-3, 0.05
_TIMES = np.linspace(0, 1, 25)
_WAVES = np.sin(np.pi * np.outer(_TIMES, [1, 2, 3])) / [1, 1.5, 2.5]


class Bends:
    """The move for one solve. It remembers the lengths of each pair's coarse paths."""

    def __init__(self, space: Space, best: Incumbents, has_grid: bool) -> None:
        self._space, self._generator = space, np.random.default_rng(0)
        self._reach = 1.0 if has_grid or is_worth_screening(space) else _WITHOUT_A_GRID
        self._met = np.empty((len(best), 0))

    def __call__(self, best: Incumbents, rows: Ints) -> Proposal:
        space, paths, copies = self._space, best.paths(rows), 1 + len(_BENDS)
        lines = _bent(space, paths, self._reach * best.length[rows], self._generator)
        counts = paths.counts.clip(*_COARSE_ELEMENTS).repeat(copies)
        if is_worth_screening(space):
            rested, lengths, is_apart = rested_copies(space, lines, copies)
            rested = rested.fitted(counts, _COARSE_DEGREE)
        else:
            rested, lengths, is_apart = _coarse_solve(
                space, best.gradient[rows], lines.fitted(counts, _COARSE_DEGREE)
            )
        # Coarse paths ignore the boundary. Roadmaps and detours find the ways round an obstacle.
        is_unresolved = ~(np.abs(lengths[:, 0] / best.length[rows] - 1) < _UNRESOLVED)
        is_unresolved &= ~best.on_boundary[rows]
        self._met = np.pad(self._met, [(0, 0), (0, copies)], constant_values=np.nan)
        self._met[rows, -copies:] = np.where(is_apart, lengths, np.nan)
        is_apart &= _is_first(self._met[rows])
        is_refined = (
            is_apart & ~is_unresolved[:, None] & ~(lengths > (1 + _TOO_LONG) * lengths[:, :1])
        )
        is_refined &= np.argsort(np.argsort(np.where(is_refined, lengths, np.inf))) < _MOST_REFINED
        passed_over = rows.repeat((is_apart & ~is_refined).sum(axis=1))

        # Where the coarse mesh fails, a few of the bends are refined in full.
        whole = np.flatnonzero(is_unresolved[:, None] & (np.arange(copies) % 4 == 2))
        coarse, parts = np.flatnonzero(is_refined), []
        if len(coarse):
            parts.append(rested.take(coarse).raised(DEGREE))
        if len(whole):
            parts.append(lines.take(whole).fitted(np.maximum(counts[whole] // 2, 2), DEGREE))
        if not parts:
            return Proposal(passed_over=passed_over)
        starts = Paths.joined(parts)
        routes = Routes.of(starts.as_polylines(_TIMES), rows[np.r_[coarse, whole] // copies], 4)
        return Proposal(routes, starts, passed_over=passed_over)


def _is_first(lengths: Floats) -> Mask:
    """Which of the last round's lengths differ from all the earlier ones in their row."""
    same = (
        np.abs(lengths[:, :, None] - lengths[:, None, -1 - len(_BENDS) :])
        < 1e-5 * lengths[:, :, None]
    )
    order = np.arange(lengths.shape[1])
    return np.asarray(~(same & (order[:, None] < order[-1 - len(_BENDS) :])).any(axis=1))


def _bent(space: Space, best: Paths, lengths: Floats, generator: np.random.Generator) -> Paths:
    """Polylines for each path: first one as it is, then one bent by each of `_BENDS`."""
    dim, domain, points = space.dim, space.domain, best.at(_TIMES)
    scales = np.median(space.scales(points[:, ::6].reshape(-1, dim)).reshape(-1, 5, dim), axis=1)
    reach = lengths[:, None] / np.maximum(scales, 1e-12 * scales.max(axis=1, keepdims=True))
    reach = np.minimum(
        reach, np.where(domain.periods > 0, domain.periods, domain.upper - domain.lower)
    )
    # The same bends for every pair, so that its result does not depend on its batch.
    bends = _WAVES @ generator.normal(size=(len(_BENDS), 3, dim)) * _BENDS[:, None, None]
    bends = np.concatenate([0 * bends[:1], bends]) / np.sqrt(dim)
    points = points[:, None]
    # Only part of the way to a bound, where the chart may be singular.
    room = ((points + 3 * bound) / 4 for bound in (domain.lower, domain.upper))
    bent = np.clip(points + bends * reach[:, None, None], *room)
    return best.rerouted(bent.reshape(-1, len(_TIMES), dim))


def _coarse_solve(space: Space, gradient: Floats, bent: Paths) -> tuple[Paths, Floats, Mask]:
    """Minimise the coarse paths.

    Returns them, their lengths by pair, and which did not fall back onto the best path.
    """
    problem = Problem(space, _COARSE_RTOL)
    rested = newton_solve(problem, Mesh.unmarked(truncated_newton(problem, bent)))
    copies = 1 + len(_BENDS)
    gradients = rested.gradient.reshape(len(gradient), copies, 2, -1)
    expected = gradients[:, :1].repeat(copies, axis=1)
    expected[:, 0] = gradient
    # In the metric, so that no coordinate's units hide the others.
    ends = np.stack([bent.origins, bent.origins + bent.steps], axis=1)[::copies]
    scales = space.scales(ends.reshape(-1, ends.shape[2])).reshape(ends.shape)
    with np.errstate(divide="ignore"):
        gaps = (np.abs(gradients - expected) / scales[:, None]).max(axis=(2, 3))
    is_apart = gaps > [_NEAR_ITS_ORIGINAL, *[_SAME_REST] * len(_BENDS)]
    is_at_rest = rested.job.per_path[:, REMAINING] <= 10 * _COARSE_RTOL * rested.length**2
    lengths = rested.length.reshape(is_apart.shape)
    # One that is still on its way down may yet fall back.
    is_apart &= is_at_rest.reshape(lengths.shape) | (lengths <= lengths[:, :1])
    return rested.paths, lengths, is_apart

"""The search in three dimensions and more: restart from random bends of the best path.

It is thorough once whole rounds of restarts lead to no geodesic, near the best in length, that was
not met before. Otherwise it says that it was not.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.spectral.fallbacks import Effort, Found, refine_routes
from symmfd._geodesics.spectral.newton import newton_solve
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.screening import is_worth_screening, rested_copies
from symmfd._geodesics.spectral.truncated import approached
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# Each round bends a path once by each of these shares of its length.
_BENDS = np.geomspace(0.08, 0.6, 15)
# And by this much more where no graph has looked into the farther valleys.
_UNMAPPED = 2.0
_MOST_ROUNDS = 16
# Rounds with nothing new that end the search, once it has met a second geodesic.
_QUIET_ROUNDS = 3
# A geodesic within this share of the best length is a sign that there may be a shorter one.
_RIVAL = 0.05
# With more of those no search of this kind can be thorough. The best few of a round are refined.
_MOST_RIVALS, _MOST_REFINED = 30, 5
# A rough path longer than the best by this share is not worth refining.
_HOPELESS = 0.15
_ROUGH_DEGREE = 2
_ROUGH_ELEMENTS = 2, 12
_ROUGH_RTOL = 1e-6
# How far apart two unit directions may be: for two rough paths, and for a rough and a fine one.
_SAME_REST = 3e-3
_NEAR_ITS_ORIGINAL = 0.05
_TIMES = np.linspace(0, 1, 25)
_WAVES = np.sin(np.pi * np.outer(_TIMES, [1, 2, 3])) / [1, 1.5, 2.5]


def basin_hopping(
    problem: Problem, found: Found, rows: Ints, narrow: bool, has_graph: bool
) -> tuple[Found, Ints]:
    """Also returns the pairs whose search was cut short.

    Rough paths cannot cross `narrow` features, so there fewer restarts are made, and each in full.
    """
    generator, space = np.random.default_rng(0), problem.space
    patience, met = np.ones(len(rows), np.int64), np.empty((len(rows), 0))
    rivals, hopeless = np.zeros(len(rows), np.int64), []
    reach = 1.0 if has_graph or narrow or is_worth_screening(space) else _UNMAPPED
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            break
        before, paths = found.best, found.best.paths(rows)
        lines = _bent(space, paths, reach * before.length[rows], generator)
        if narrow:
            chosen = np.arange(len(lines)).reshape(len(rows), -1)[:, 2::4].ravel()
            routes = Routes.of(lines.take(chosen), rows.repeat(len(chosen) // len(rows)), 4)
            found = refine_routes(problem, found, routes, effort=Effort.ONCE)
            is_new = np.zeros(len(rows), bool)
        else:
            counts = paths.counts.clip(*_ROUGH_ELEMENTS).repeat(1 + len(_BENDS))
            if is_worth_screening(space):
                rested, lengths, astray = rested_copies(space, lines, 1 + len(_BENDS))
                rested = rested.fitted(counts, _ROUGH_DEGREE)
            else:
                rough = lines.fitted(counts, _ROUGH_DEGREE)
                rested, lengths, astray = _rested(space, before.gradient[rows], rough)
            astray &= ~(lengths > (1 + _HOPELESS) * lengths[:, :1])
            met = np.hstack([met, np.where(astray, lengths, np.nan)])
            astray &= _is_first(met)[:, -astray.shape[1] :]
            fresh = (astray & (lengths < (1 + _RIVAL) * lengths[:, :1]))[:, 1:].sum(axis=1)
            is_new, rivals = fresh > 0, rivals + fresh
            astray &= np.argsort(np.argsort(np.where(astray, lengths, np.inf))) < _MOST_REFINED
            if len(chosen := np.flatnonzero(astray)):
                starts = rested.take(chosen)
                routes = Routes.of(
                    Paths.polylines(starts.at(_TIMES)), rows[chosen // astray.shape[1]]
                )
                routes.lines.coefficients[routes.lines.starts[1:] - 1, 1] = starts.steps
                found = refine_routes(
                    problem, found, routes, starts.raised(paths.degree), effort=Effort.ONCE
                )
        is_new |= found.best.length[rows] < before.length[rows] * (1 - 1e-7)
        has_others = (found.best.others[rows] > before.others[rows]) & (not narrow)
        patience = np.where(is_new, _QUIET_ROUNDS, np.maximum(patience - 1, has_others))
        hopeless.append(rows[rivals > _MOST_RIVALS])
        going = (patience > 0) & (rivals <= _MOST_RIVALS)
        rows, met, patience, rivals = rows[going], met[going], patience[going], rivals[going]
    return found, np.concatenate([*hopeless, rows[patience == _QUIET_ROUNDS]])


def _is_first(lengths: Floats) -> Mask:
    """In each row, the lengths that no earlier one nearly equals."""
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
    # Only part of the way to a bound, where the chart may be singular.
    room = ((points[:, None] + 3 * bound) / 4 for bound in (domain.lower, domain.upper))
    bent = np.clip(points[:, None] + bends * reach[:, None, None], *room)
    lines = Paths.polylines(bent.reshape(-1, len(_TIMES), dim))
    lines.coefficients[lines.starts[1:] - 1, 1] = best.steps.repeat(len(bends), axis=0)
    return lines


def _rested(space: Space, gradient: Floats, bent: Paths) -> tuple[Paths, Floats, Mask]:
    """Let rough copies come to rest. Returns them, and by pair their lengths and which of them did
    not fall back onto their original.

    Most do fall back, and a rough path costs a fraction of a fine one to find that out.
    """
    near = approached(space, bent, _ROUGH_RTOL)
    rested = newton_solve(space.program.kernel("energy"), near, _ROUGH_RTOL)
    copies = 1 + len(_BENDS)
    gradients = rested.gradient.reshape(len(gradient), copies, 2, -1)
    expected = gradients[:, :1].repeat(copies, axis=1)
    expected[:, 0] = gradient
    # In the metric, so that no coordinate's units hide the others.
    ends = np.stack([bent.origins, bent.origins + bent.steps], axis=1)[::copies]
    scales = space.scales(ends.reshape(-1, ends.shape[2])).reshape(ends.shape)
    with np.errstate(divide="ignore"):
        gaps = (np.abs(gradients - expected) / scales[:, None]).max(axis=(2, 3))
    astray = gaps > [_NEAR_ITS_ORIGINAL, *[_SAME_REST] * len(_BENDS)]
    return rested.paths, rested.length.reshape(astray.shape), astray

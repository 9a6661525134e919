"""Second starts near a best path, for shorter geodesics that no roadmap can tell from it."""

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.spectral.candidates import Candidates, Incumbents
from symmfd._geodesics.spectral.newton import newton_solve
from symmfd._geodesics.spectral.problem import Problem
from symmfd._geodesics.spectral.unconstrained import refine_freely
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# Near a conjugate point a valley forks into two, closer together than a grid can see. A path whose
# second variation is below this is pushed each way, by these shares of its length.
_SOFT = 0.3
_PUSHES = np.array([0.06, -0.06, 0.2, -0.2])

# Below this the valley's floor is nearly level, and Newton's method must go on for longer.
_LEVEL = 0.01
STRICTNESS = 1e-4

# Each round of basin hopping bends a path once by each of these shares of its length.
_BENDS = np.geomspace(0.08, 0.6, 15)
_MOST_ROUNDS = 8
_ROUGH_DEGREE = 2
_ROUGH_ELEMENTS = 2, 12
_ROUGH_RTOL = 1e-6
# How far apart two unit directions may be: for two rough paths, and for a rough and a fine one.
_SAME_REST = 3e-3
_NEAR_ITS_ORIGINAL = 0.05
_TIMES = np.linspace(0, 1, 25)
_WAVES = np.sin(np.pi * np.outer(_TIMES, [1, 2, 3])) / [1, 1.5, 2.5]


#: The incumbents after the restarts, and the restarts that came near a pole.
Restarted = tuple[Incumbents, list[Candidates]]


def push_sideways(problem: Problem, best: Incumbents, rows: Ints) -> Restarted:
    """On a surface, where the solver knows each path's second variation and its softest mode."""
    polar: list[Candidates] = []
    rows = rows[~(best.second_variation[rows] > _SOFT) & ~best.on_boundary[rows]]
    level = ~(best.second_variation[rows] > _LEVEL)
    for group, strictness in (rows[~level], 1.0), (rows[level], STRICTNESS):
        if len(repeated := np.repeat(group, len(_PUSHES))):
            paths, modes = best.paths_and_modes(repeated)
            pushes = np.resize(_PUSHES, len(repeated))[paths.owners, None, None]
            pushed = replace(paths, coefficients=paths.coefficients + pushes * np.nan_to_num(modes))
            candidates = Candidates(pushed, repeated, best.route[repeated])
            outcome = refine_freely(replace(problem, strictness=strictness), best, candidates)
            best, polar = outcome.in_doubt(candidates), polar + outcome.polar
    return best, polar


def basin_hopping(problem: Problem, best: Incumbents, rows: Ints) -> Restarted:
    """Restart from random bends of the best path, for as long as that meets other geodesics."""
    generator = np.random.default_rng(0)
    patience = np.ones(len(rows), np.int64)
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            break
        before, paths = best, best.paths(rows)
        bent = _bent(problem.space, paths, best.length[rows], generator)
        starts, owners = _astray(problem.space, best.gradient[rows], bent, rows)
        candidates = Candidates(starts.raised(paths.degree), owners, best.route[owners])
        best = refine_freely(problem, best, candidates).in_doubt(candidates)
        improved = best.length[rows] < before.length[rows] * (1 - 1e-7)
        patience += 2 * improved + (best.others[rows] > before.others[rows]) - 1
        rows, patience = rows[patience > 0], patience[patience > 0]
    return best, []


def _bent(space: Space, best: Paths, lengths: Floats, generator: np.random.Generator) -> Paths:
    """Rough copies of each path: first one as it is, then one bent by each of `_BENDS`."""
    dim, domain, points = space.dim, space.domain, best.at(_TIMES)
    scales = np.median(space.scales(points[:, ::6].reshape(-1, dim)).reshape(-1, 5, dim), axis=1)
    reach = lengths[:, None] / np.maximum(scales, 1e-12 * scales.max(axis=1, keepdims=True))
    reach = np.minimum(reach, np.where(domain.periods > 0, domain.periods, np.inf))
    # The same bends for every pair, so that its result does not depend on its batch.
    bends = _WAVES @ generator.normal(size=(len(_BENDS), 3, dim)) * _BENDS[:, None, None]
    bends = np.concatenate([0 * bends[:1], bends]) / np.sqrt(dim)
    bent = np.clip(points[:, None] + bends * reach[:, None, None], domain.lower, domain.upper)
    lines = Paths.polylines(bent.reshape(-1, len(_TIMES), dim))
    lines.coefficients[lines.starts[1:] - 1, 1] = best.steps.repeat(len(bends), axis=0)
    return lines.fitted(best.counts.clip(*_ROUGH_ELEMENTS).repeat(len(bends)), _ROUGH_DEGREE)


def _astray(space: Space, gradient: Floats, bent: Paths, rows: Ints) -> tuple[Paths, Ints]:
    """Let rough copies come to rest, and keep those that do not fall back onto their original.

    Most do fall back, and a rough path costs a fraction of a fine one to find that out.
    """
    rested = newton_solve(space.program.kernel("energy"), bent, _ROUGH_RTOL)
    copies = 1 + len(_BENDS)
    gradients = rested.gradient.reshape(len(rows), copies, 2, -1)
    expected = gradients[:, :1].repeat(copies, axis=1)
    expected[:, 0] = gradient
    # In the metric, so that no coordinate's units hide the others.
    ends = np.stack([bent.origins, bent.origins + bent.steps], axis=1)[::copies]
    scales = space.scales(ends.reshape(-1, ends.shape[2])).reshape(ends.shape)
    with np.errstate(divide="ignore"):
        gaps = (np.abs(gradients - expected) / scales[:, None]).max(axis=(2, 3))
    kept = ~(gaps <= [_NEAR_ITS_ORIGINAL, *[_SAME_REST] * len(_BENDS)]).ravel()
    return rested.paths.take(kept), rows.repeat(copies)[kept]

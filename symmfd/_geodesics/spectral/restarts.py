"""Second starts near a best path, for shorter geodesics that no roadmap can tell from it."""

from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.spectral.adaptivity import refine
from symmfd._geodesics.spectral.candidates import Contest
from symmfd._geodesics.spectral.newton import polish
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# Near a focus a valley forks into two, closer together than a grid can see. A path less firm than
# this is pushed each way, by these shares of its length, to see where it comes to rest.
_SOFT = 0.3
_PUSHES = np.array([0.06, -0.06, 0.2, -0.2])

# Below this the valley's floor is nearly level, and Newton's method must go on for longer.
_LEVEL = 0.01
STRICTNESS = 1e-4

# Each round of hops bends a path once by each of these shares of its length.
_HOPS = np.geomspace(0.08, 0.6, 15)
_MOST_ROUNDS = 8
_ROUGH_DEGREE = 2
_ROUGH_ELEMENTS = 2, 12
_ROUGH_RTOL = 1e-6
# How far apart two unit directions may be: for two rough paths, and for a rough and a fine one.
_SAME_REST = 3e-3
_NEAR_ITS_ORIGINAL = 0.05
_TIMES = np.linspace(0, 1, 25)
_WAVES = np.sin(np.pi * np.outer(_TIMES, [1, 2, 3])) / [1, 1.5, 2.5]


def push_soft_paths(contest: Contest, rows: Ints) -> None:
    """On a surface, where the solver knows which paths are soft and which way they yield."""
    rows = rows[~(contest.firmness[rows] > _SOFT) & ~contest.follows_edge[rows]]
    level = ~(contest.firmness[rows] > _LEVEL)
    for group, strictness in (rows[~level], 1.0), (rows[level], STRICTNESS):
        if len(repeated := np.repeat(group, len(_PUSHES))):
            paths, modes = contest.best(repeated)
            pushes = np.resize(_PUSHES, len(repeated))[paths.owners, None, None] * np.nan_to_num(
                modes
            )
            pushed = replace(paths, coefficients=paths.coefficients + pushes)
            refine(contest, pushed, repeated, contest.label[repeated], strictness)


def hop(contest: Contest, rows: Ints) -> None:
    """Restart from random bends of the best path, for as long as that meets other geodesics."""
    generator = np.random.default_rng(0)
    patience = np.ones(len(rows), np.int64)
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            break
        before, others = contest.length[rows], contest.others[rows]
        best = contest.best(rows)[0]
        starts, owners = _astray(contest, _bent(contest.space, best, before, generator), rows)
        refine(contest, starts.raised(best.degree), owners, contest.label[owners])
        improved = contest.length[rows] < before * (1 - 1e-7)
        patience += 2 * improved + (contest.others[rows] > others) - 1
        rows, patience = rows[patience > 0], patience[patience > 0]


def _bent(space: Space, best: Paths, lengths: Floats, generator: np.random.Generator) -> Paths:
    """Rough copies of each path: first one as it is, then one bent by each of `_HOPS`."""
    dim, domain, points = space.dim, space.domain, best.at(_TIMES)
    scales = np.median(space.scales(points[:, ::6].reshape(-1, dim)).reshape(-1, 5, dim), axis=1)
    reach = lengths[:, None] / np.maximum(scales, 1e-12 * scales.max(axis=1, keepdims=True))
    reach = np.minimum(reach, np.where(domain.periods > 0, domain.periods, np.inf))
    # The same bends for every pair, so that its result does not depend on its batch.
    bends = _WAVES @ generator.normal(size=(len(_HOPS), 3, dim)) * _HOPS[:, None, None]
    bends = np.concatenate([0 * bends[:1], bends]) / np.sqrt(dim)
    bent = np.clip(points[:, None] + bends * reach[:, None, None], domain.lower, domain.upper)
    lines = Paths.polylines(bent.reshape(-1, len(_TIMES), dim))
    lines.coefficients[lines.starts[1:] - 1, 1] = best.steps.repeat(len(bends), axis=0)
    return lines.fitted(best.counts.clip(*_ROUGH_ELEMENTS).repeat(len(bends)), _ROUGH_DEGREE)


def _astray(contest: Contest, bent: Paths, rows: Ints) -> tuple[Paths, Ints]:
    """Let rough copies come to rest, and keep those that do not fall back onto their original.

    Most do fall back, and a rough path costs a fraction of a fine one to find that out.
    """
    rested = polish(contest.space.program.kernel("energy"), bent, _ROUGH_RTOL)
    copies = 1 + len(_HOPS)
    gradients = rested.gradient.reshape(len(rows), copies, 2, -1)
    expected = gradients[:, :1].repeat(copies, axis=1)
    expected[:, 0] = contest.gradient[rows]
    # In the metric, so that no coordinate's units hide the others.
    ends = np.stack([bent.origins, bent.origins + bent.steps], axis=1)[::copies]
    scales = contest.space.scales(ends.reshape(-1, ends.shape[2])).reshape(ends.shape)
    with np.errstate(divide="ignore"):
        gaps = (np.abs(gradients - expected) / scales[:, None]).max(axis=(2, 3))
    kept = ~(gaps <= [_NEAR_ITS_ORIGINAL, *[_SAME_REST] * len(_HOPS)]).ravel()
    return rested.paths.take(kept), rows.repeat(copies)[kept]

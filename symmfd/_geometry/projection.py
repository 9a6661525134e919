"""The base point whose image is nearest to an ambient point, in the Euclidean sense."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.threads import blocks, checkpoint
from symmfd._geometry.space import Space

# Starts come from clouds over the sample box, and over boxes this many times as wide.
_WIDTHS = (1, 3, 9, 27)
_CLOUD = 16384
# The nearest of a cloud, the second nearest and so on: the later ones may lie on another sheet.
_RANKS = [1, 2, 4, 8, 16, 32]
_MOST_STEPS = 200
_MORE_RANKS = [list(range(2**k + 1, 2 ** (k + 2) + 1, 2)) for k in (3, 5, 7, 9)]
_STARTS_AT_ONCE = 12288
_SAME, _CONVINCING = 1e-6, 64


def locate(space: Space, targets: Floats) -> Floats:
    """The base point nearest to each target, or NaN if the embedding had no value anywhere."""
    from scipy.spatial import KDTree

    best, gaps = np.full((len(targets), space.dim), np.nan), np.full(len(targets), np.inf)
    on_it = (1e-14 * np.linalg.norm(targets, axis=1)) ** 2

    # How many descents have ended at each row's best point.
    votes = np.zeros(len(targets), np.int64)

    def try_starts(rows: np.ndarray, starts: Floats) -> None:
        """`starts` is (rows, tries, dim)."""
        tries = starts.shape[1]
        for part in blocks(len(rows), max(1, _STARTS_AT_ONCE // tries)):
            own = rows[part]
            ends, left = _descend(
                space, starts[part].reshape(-1, space.dim), targets[own].repeat(tries, 0)
            )
            winner = left.reshape(-1, tries).argmin(axis=1) + tries * np.arange(len(own))
            better = left[winner] < gaps[own] * (1 - 1e-12)
            votes[own[left[winner] < gaps[own] * (1 - _SAME)]] = 0
            best[own[better]], gaps[own[better]] = ends[winner[better]], left[winner[better]]
            votes[own] += (left.reshape(-1, tries) <= gaps[own, None] * (1 + _SAME)).sum(axis=1)

    if "inverse" in space.program.definition.keys:
        # A declared inverse is exact on the manifold, but off it need not give the nearest point.
        try_starts(np.arange(len(targets)), space.program.kernel("inverse")(targets)[:, None])
    for width in _WIDTHS:
        if not len(rows := np.flatnonzero(gaps > on_it)):
            break
        cloud = _cloud(space, width)
        images = space.embed(cloud)
        finite = np.isfinite(images).all(axis=1)
        tree = KDTree(images[finite])
        for ranks in [_RANKS, *(_MORE_RANKS if width == 1 else [])]:
            needed = len(ranks) if ranks is _RANKS else _CONVINCING
            if finite.any() and len(rows):
                nearest = tree.query(targets[rows], ranks, eps=0.1)[1]
                try_starts(rows, cloud[finite][np.minimum(nearest, finite.sum() - 1)])
            # A target off the manifold is settled once all the starts, or very many, agree on its
            # point.
            rows = rows[(gaps[rows] > on_it[rows]) & (votes[rows] < needed)]
    return space.domain.wrap(best)


def other_preimages(space: Space, points: Floats) -> Floats:
    """For each point, a far one with the same image, in the sample box or round it; else NaN."""
    from scipy.spatial import KDTree

    domain, targets, found = space.domain, space.embed(points), np.full(points.shape, np.nan)

    def apart(others: Floats) -> Floats:
        steps = np.abs(domain.difference(points[:, None], others)) / np.ptp(domain.box, axis=0)
        return np.asarray(np.nan_to_num(steps).max(axis=2))

    for width in _WIDTHS[:2]:
        cloud = _cloud(space, width)
        images = space.embed(cloud)
        finite = np.isfinite(images).all(axis=1)
        if finite.sum() < _RANKS[-1] or not np.isfinite(targets).all():
            continue
        near = cloud[finite][KDTree(images[finite]).query(targets, _RANKS[-1])[1]]
        starts = near[np.arange(len(points)), apart(near).argmax(axis=1)]
        ends, gaps = _descend(space, starts, targets)
        ends, is_same = domain.wrap(ends), gaps <= 1e-20 * targets.var(axis=0).sum()
        is_same &= (apart(ends[:, None]) > apart(found[:, None]))[:, 0]
        found[is_same] = ends[is_same]
    return found


def _cloud(space: Space, width: int) -> Floats:
    domain, (lower, upper) = space.domain, space.domain.box
    extra = np.where(domain.periods > 0, 0, (width - 1) / 2) * (upper - lower)
    lower, upper = np.maximum(lower - extra, domain.lower), np.minimum(upper + extra, domain.upper)
    if width > 1 and (lower == domain.box[0]).all() and (upper == domain.box[1]).all():
        return np.empty((0, space.dim))
    points = np.random.default_rng(width).uniform(lower, upper, (_CLOUD, space.dim))
    return points[domain.contains(points)]


def _descend(space: Space, starts: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Levenberg-Marquardt, kept inside the domain. Returns the ends and their squared gaps."""
    domain = space.domain

    def gap(points: Floats, wanted: Floats) -> Floats:
        squares = ((space.embed(points) - wanted) ** 2).sum(axis=1)
        return np.where(np.isfinite(squares) & domain.contains(points), squares, np.inf)

    with np.errstate(all="ignore"):
        points = domain.project(np.nan_to_num(starts))
        gaps, damping = gap(points, targets), np.full(len(points), 1e-9)
        rows = np.flatnonzero(np.isfinite(gaps) & (gaps > 0))
        for _ in range(_MOST_STEPS):
            if not len(rows):
                break
            checkpoint()
            here, jacobian = points[rows], np.nan_to_num(space.jacobian(points[rows]))
            pull = np.einsum("nki,nk->ni", jacobian, targets[rows] - space.embed(here))
            # A coordinate that presses on its bound stays there, and the others move without it.
            free = ~(((here <= domain.lower) & (pull < 0)) | ((here >= domain.upper) & (pull > 0)))
            jacobian = jacobian * free[:, None]
            normal = jacobian.transpose(0, 2, 1) @ jacobian
            diagonal = np.einsum("nii->ni", normal)
            diagonal += (
                damping[rows, None] * diagonal
                + 1e-30 * diagonal.max(axis=1, keepdims=True)
                + 1e-300
            )
            step = np.linalg.solve(normal, (pull * free)[..., None])[..., 0]
            trial = domain.project(here + step)
            tried, promised = gap(trial, targets[rows]), (step * pull).sum(axis=1)
            gain = gaps[rows] - tried
            points[rows[gain > 0]], gaps[rows[gain > 0]] = trial[gain > 0], tried[gain > 0]
            eased = np.maximum(damping[rows] / 3, 1e-12)
            damping[rows] = np.where(
                gain > 0.5 * promised, eased, np.maximum(4 * damping[rows], 0.05)
            )
            moving = (promised > 1e-16 * gaps[rows]) & (trial != here).any(axis=1)
            rows = rows[moving & (damping[rows] < 1e12)]
    return points, gaps

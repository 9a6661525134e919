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
_ROWS_AT_ONCE = 2048


def locate(space: Space, targets: Floats) -> Floats:
    """NaN where no point of the manifold could be evaluated."""
    from scipy.spatial import KDTree

    best, gaps = np.full((len(targets), space.dim), np.nan), np.full(len(targets), np.inf)
    on_it = (1e-14 * np.linalg.norm(targets, axis=1)) ** 2

    def try_starts(rows: np.ndarray, starts: Floats) -> None:
        """`starts` is (rows, tries, dim)."""
        for part in blocks(len(rows), _ROWS_AT_ONCE):
            own, tries = rows[part], starts.shape[1]
            ends, left = _descend(
                space, starts[part].reshape(-1, space.dim), targets[own].repeat(tries, 0)
            )
            winner = left.reshape(-1, tries).argmin(axis=1) + tries * np.arange(len(own))
            better = left[winner] < gaps[own] * (1 - 1e-12)
            best[own[better]], gaps[own[better]] = ends[winner[better]], left[winner[better]]

    if "inverse" in space.program.definition.keys:
        # A declared inverse is exact on the manifold, but off it need not give the nearest point.
        try_starts(np.arange(len(targets)), space.program.kernel("inverse")(targets)[:, None])
    for width in _WIDTHS:
        if not len(rows := np.flatnonzero(gaps > on_it)):
            break
        cloud = _cloud(space, width)
        images = space.embed(cloud)
        finite = np.isfinite(images).all(axis=1)
        if finite.any():
            nearest = KDTree(images[finite]).query(targets[rows], _RANKS, eps=0.1)[1]
            try_starts(rows, cloud[finite][np.minimum(nearest, finite.sum() - 1)])
    return space.domain.wrap(best)


def other_preimages(space: Space, points: Floats) -> Floats:
    """For each point, the farthest one found in the sample box with the same image; else NaN."""
    from scipy.spatial import KDTree

    domain, cloud, targets = space.domain, _cloud(space, 1), space.embed(points)
    images, (lower, upper) = space.embed(cloud), domain.box
    finite = np.isfinite(images).all(axis=1)
    if finite.sum() < _RANKS[-1] or not np.isfinite(targets).all():
        return np.full(points.shape, np.nan)
    near = cloud[finite][KDTree(images[finite]).query(targets, _RANKS[-1])[1]]
    apart = (np.abs(domain.difference(points[:, None], near)) / (upper - lower)).max(axis=2)
    ends, gaps = _descend(space, near[np.arange(len(points)), apart.argmax(axis=1)], targets)
    ends = domain.wrap(ends)
    same = (gaps <= 1e-20 * targets.var(axis=0).sum()) & ((lower <= ends) & (ends <= upper)).all(1)
    return np.where(same[:, None], ends, np.nan)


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

"""What a layout needs to know of a chart: its centre, its scale, and how far it is accurate."""

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._learn.embed.layout.budget import budget_of
from symmfd._manifold.manifold import Manifold, internals

_NUMBERS_AT_ONCE = 2**20
_EPSILON = float(np.finfo(float).eps)
# Where the metric has changed by this factor, the coordinates have lost half of float64's digits.
_WORST_DISTORTION = 1 / np.sqrt(_EPSILON)
_MOST_SPEEDUP = 100.0
_STEPS_TO_THE_END = 200
_STEPS_ALONG_A_RAY = 16


@dataclass(frozen=True)
class Frames:
    """At each point a basis that is orthonormal in the metric: the columns of g^(-1/2).

    Of all such bases the symmetric one turns least from point to point.
    """

    bases: np.ndarray

    @property
    def vary(self) -> bool:
        """False where one basis serves every point."""
        return len(self.bases) > 1

    def apply(self, vectors: Floats) -> Floats:
        """Take steps from frames to coordinates, or gradients from coordinates to frames."""
        if not self.vary:
            return vectors @ self.bases[0]
        return np.einsum("nij,nj->ni", self.bases, vectors)

    def undo(self, steps: Floats, rows: np.ndarray) -> Floats:
        """Take the steps of some of the points from coordinates to frames."""
        return np.linalg.solve(self.bases[rows], steps[..., None])[..., 0]


def frames_at(manifold: Manifold, points: Floats) -> Frames:
    if len(first := internals(manifold).metrics(points[:2])) == 1:
        return Frames(_inverse_roots(first))
    bases = np.empty((len(points), manifold.dim, manifold.dim))
    for part in _parts(points):
        bases[part] = _inverse_roots(internals(manifold).metrics(points[part]))
    return Frames(bases)


def _parts(points: Floats) -> list[slice]:
    return blocks(len(points), max(1, _NUMBERS_AT_ONCE // points.shape[1] ** 2))


def _inverse_roots(metrics: Floats) -> Floats:
    """g^(-1/2) for each metric; the identity where that is infinite or zero."""
    usable = np.asarray(np.isfinite(metrics).all(axis=(1, 2)) & metrics.any(axis=(1, 2)))
    values, axes = np.linalg.eigh(
        np.where(usable[:, None, None], metrics, np.eye(metrics.shape[1]))
    )
    values = np.maximum(values, _EPSILON * np.abs(values).max(axis=1, keepdims=True))
    return (axes / np.sqrt(values)[:, None, :]) @ axes.transpose(0, 2, 1)


def stepped(manifold: Manifold, points: Floats, moves: Floats) -> tuple[Floats, Ints]:
    """Return points + moves, held inside the domain, and the rows that had to be held back.

    A point stops at a boundary, unless that is infinitely far away, as the rim of the Poincaré
    ball is. Then it goes half of the way.
    """
    domain, ends = internals(manifold).domain, points + moves
    held = np.flatnonzero(~domain.contains(ends) if domain.boundaries else [])
    if len(held):
        ends[held] = domain.project(ends[held])
        before, after = (_speeds(manifold, at[held], moves[held]) for at in (points, ends))
        endless = held[~(after < _MOST_SPEEDUP * before)]
        ends[endless] = domain.project((points[endless] + ends[endless]) / 2)
    return ends, held


@dataclass(frozen=True)
class Chart:
    """`radius` is about the distance from the centre to the side of the manifold's sampling box.

    `reach` is how far from the centre points may go before their coordinates lose precision.
    """

    manifold: Manifold
    centre: Floats
    basis: Floats
    radius: float
    reach: float

    def outwards(self, vectors: Floats) -> Floats:
        """Go each vector's length from the centre, on a straight line of coordinates.

        That is the exponential map wherever the chart is symmetric about its centre. Elsewhere it
        is near enough for a start, and it needs no Christoffel symbols and stops at a boundary.
        """
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        directions = np.divide(vectors, lengths, where=lengths > 0, out=np.ones_like(vectors))
        directions = directions @ self.basis
        steps = np.minimum(lengths, self.reach) / _STEPS_ALONG_A_RAY
        points = np.tile(self.centre, (len(vectors), 1))
        for _ in range(_STEPS_ALONG_A_RAY):
            speeds = _speeds(self.manifold, points, directions)[:, None]
            moves = np.divide(steps, speeds, where=speeds > 0, out=np.zeros_like(steps))
            points = stepped(self.manifold, points, moves * directions)[0]
        return points


def survey(manifold: Manifold, rng: np.random.Generator) -> Chart:
    lower, upper = internals(manifold).domain.box
    centre = (lower + upper) / 2
    if not (internals(manifold).domain.contains(centre[None])[0] and _is_regular(manifold, centre)):
        centre = manifold.sample(1, random_state=rng)[0]
    metric = manifold.metric(centre)
    basis = _inverse_roots(metric[None])[0]
    radius = float(np.median(np.sqrt(np.diag(metric)) * (upper - lower) / 2))
    return Chart(manifold, centre, basis, radius, _reach(manifold, centre, basis, radius))


def _is_regular(manifold: Manifold, point: Floats) -> bool:
    metric = internals(manifold).space.metric(point[None])[0]
    return bool(np.isfinite(metric).all() and np.linalg.eigvalsh(metric)[0] > 0)


def _speeds(manifold: Manifold, points: Floats, directions: Floats) -> Floats:
    squares = [
        np.einsum(
            "nij,nj,ni->n",
            internals(manifold).space.metric(points[part]),
            directions[part],
            directions[part],
        )
        for part in _parts(points)
    ]
    return np.sqrt(np.nan_to_num(np.concatenate(squares), nan=np.inf, posinf=np.inf).clip(min=0))


def _reach(manifold: Manifold, centre: Floats, basis: Floats, radius: float) -> float:
    """Walk out along the axes, and note how far the metric can be trusted.

    The metric also degenerates at a pole or a corner, which is no cause to stop short of it. There
    the distance walked converges, whereas on the way to infinity it keeps growing.
    """
    farthest = budget_of(manifold).radii * radius
    axes = basis[np.unique(np.linspace(0, manifold.dim - 1, 4).astype(int))]
    directions = np.vstack([axes, -axes])
    points = np.tile(centre, (len(directions), 1))
    walked, halfway = np.zeros(len(points)), np.zeros(len(points))
    steps, speeds = np.full(len(points), radius / 16), np.ones(len(points))
    distortions = np.ones(len(points))
    for _ in range(_STEPS_TO_THE_END):
        going = (distortions < _WORST_DISTORTION) & (walked < farthest)
        going &= steps > 1e-6 * radius
        if not going.any():
            break
        ahead = points + (steps / speeds)[:, None] * directions
        going &= internals(manifold).domain.contains(ahead)
        ahead = np.where(going[:, None], ahead, points)
        new_speeds = _speeds(manifold, ahead, directions)
        going &= (new_speeds > speeds / 1.5) & (new_speeds < speeds * 1.5)
        walked[going] += (steps * (1 + new_speeds / speeds) / 2)[going]
        points[going], speeds[going] = ahead[going], new_speeds[going]
        values = np.linalg.eigvalsh(
            np.nan_to_num(basis @ internals(manifold).space.metric(points) @ basis)
        )
        distortions = np.maximum(values[:, -1], 1 / np.maximum(values[:, 0], _EPSILON))
        halfway = np.where(distortions < np.sqrt(_WORST_DISTORTION), walked, halfway)
        steps *= np.where(going, 1.25, 0.5)
    limited = (distortions >= _WORST_DISTORTION) & (walked > 1.25 * halfway)
    return float(np.min(walked[limited], initial=farthest))

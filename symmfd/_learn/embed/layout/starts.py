"""Layouts to start from. The stress has many local minima, and a random start finds a poor one."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SymmfdWarning
from symmfd._base.threads import blocks
from symmfd._learn.embed.layout.annealing import annealed
from symmfd._learn.embed.layout.budget import budget_of
from symmfd._learn.embed.layout.targets import Targets
from symmfd._manifold.manifold import Manifold, internals

#: Starts on sampled sites are used up to this dimension. Beyond it a sample is too sparse, and
#: points can pass each other anyway.
MOST_DIMENSIONS_FOR_SITES = 4

_SOLVED_EXACTLY = 150
_OVERSAMPLING = 12
_POWER_STEPS = 8
_POINTS_AT_ONCE = 4096

_POINTS_PLACED_FIRST, _POINTS_ANNEALED, _ANNEALED_STARTS = 48, 100, 2
_SITE_RESTARTS = 6
_SITE_SWEEPS = 4
_SHARES_OF_THE_SITES = (1.0, 0.7, 0.4)


def classical(targets: Targets, dim: int, rng: np.random.Generator) -> Floats:
    """Torgerson's MDS of the landmarks, extended to all points by Nyström's formula.

    Exact for Euclidean distances. An axis that the dissimilarities do not fill is left at zero.
    """
    rows, landmarks = targets.rows, targets.landmarks
    products = (rows if len(rows) == rows.shape[1] else rows[:, landmarks]) ** 2
    means = products.mean(axis=1)
    products -= means
    products -= products.mean(axis=1, keepdims=True)
    products *= -0.5
    values, axes = _leading_axes(products, min(dim, len(rows)), rng)
    used = values > 1e-12 * max(values[0], 0)
    lift = axes[:, used] / (-2 * np.sqrt(values[used]))
    points = np.zeros((targets.n_points, dim))
    for part in blocks(len(points), _POINTS_AT_ONCE):
        points[part, : lift.shape[1]] = (rows[:, part].T ** 2 - means) @ lift
    return points - points.mean(axis=0)


def _leading_axes(matrix: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The leading eigenvalues and eigenvectors. ARPACK is avoided, since it restarts unseeded."""
    size, width = len(matrix), 2 * count + _OVERSAMPLING
    if size <= max(_SOLVED_EXACTLY, 3 * width):
        values, axes = linalg.eigh(matrix, subset_by_index=[size - count, size - 1], driver="evx")
        return values[::-1], axes[:, ::-1]
    basis = rng.standard_normal((size, width))
    for _ in range(_POWER_STEPS):
        basis = linalg.qr(matrix @ basis, mode="economic", check_finite=False)[0]
    values, axes = np.linalg.eigh(basis.T @ matrix @ basis)
    return values[::-1][:count], basis @ axes[:, ::-1][:, :count]


def on_sites(
    manifold: Manifold, targets: Targets, core: Ints, rng: np.random.Generator, n_jobs: int | None
) -> Iterator[Floats]:
    """Yield layouts on a random sample of the manifold, in which each point takes its best site.

    A flat start has to be torn to lie round a torus, a sphere or a hole, and a descent cannot tear.
    Here a point may jump anywhere. `core` orders the landmarks: the first few are placed first.
    """
    sites = manifold.sample(budget_of(manifold).start_sites, random_state=rng)
    lengths = lengths_between(manifold, sites, None, n_jobs)
    core = core[:_POINTS_ANNEALED]
    rows = targets.rows[core[:_POINTS_PLACED_FIRST]]
    wanted = rows[:, targets.landmarks[core[:_POINTS_PLACED_FIRST]]]
    if not (wanted.any() and lengths.any()):
        return
    filling = np.sqrt(np.mean(lengths**2) / np.mean(wanted**2))
    for share in _SHARES_OF_THE_SITES:
        scaled = lengths / (share * filling)
        tries = [_assign(scaled, wanted, rng) for _ in range(_SITE_RESTARTS)]
        taken = min(tries, key=lambda at: float(np.sum((scaled[np.ix_(at, at)] - wanted) ** 2)))
        yield sites[best_sites(scaled[:, taken], rows)]
    if len(internals(manifold).domain.periodic) > 1 or internals(manifold).geometry.gluings:
        rows = targets.rows[core]
        wanted = rows[:, targets.landmarks[core]]
        for taken in annealed(lengths, wanted, _ANNEALED_STARTS, rng):
            found = lengths[np.ix_(taken, taken)]
            if product := np.vdot(found, wanted):
                yield sites[best_sites(lengths[:, taken] * product / np.vdot(found, found), rows)]


def lengths_between(
    manifold: Manifold, points: Floats, others: Floats | None, n_jobs: int | None
) -> Floats:
    """Return rough distances. As in the stress, a pair with no path counts as of length zero."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SymmfdWarning)  # They only suggest places to try.
        lengths = manifold.pairwise(points, others, rtol=1e-4, errors="nan", n_jobs=n_jobs)
    return np.nan_to_num(lengths)


def best_sites(lengths: Floats, wanted: Floats) -> Ints:
    """For each column of `wanted`, return the row of `lengths` that is closest to it."""
    squares = np.sum(lengths**2, axis=1)[:, None]
    parts = blocks(wanted.shape[1], _POINTS_AT_ONCE)
    return np.concatenate([np.argmin(squares - 2 * lengths @ wanted[:, p], axis=0) for p in parts])


def _assign(lengths: Floats, wanted: Floats, rng: np.random.Generator) -> Ints:
    """Place points one by one on the site that suits those placed so far, then revisit each."""
    order = np.argsort(wanted[rng.integers(len(wanted))], kind="stable")
    taken = np.full(len(wanted), rng.integers(len(lengths)))
    for sweep in range(_SITE_SWEEPS):
        for count, point in enumerate(order):
            others = order[:count] if sweep == 0 else np.delete(order, count)
            if len(others):
                taken[point] = best_sites(lengths[taken[others]].T, wanted[others, point, None])[0]
    return taken

"""LMNN on a manifold: keep each point's neighbours in its class nearer than any other class."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, real_number, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._learn.classify.neighbors import nearest_others
from symmfd._learn.estimator import Seed, generator, single_threaded_blas
from symmfd._learn.metric.descent import Descent, Region
from symmfd._learn.metric.linear_metric import (
    LinearMetric,
    require_solved,
    search_region,
    shrunk_angles,
)
from symmfd._learn.metric.margin_loss import MarginLoss, Survey, minimize, survey, target_pairs
from symmfd._learn.metric.mmc import rough_map
from symmfd._manifold.internals import Cost
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import internals

# Impostors kept: so many for each point, and never fewer than the second figure.
_CLOSED_FORM_PAIRS = (30, 100_000)
_SOLVER_PAIRS = (6, 4_000)
# Margins, in mean distances to a target. On a curved manifold a smaller one makes L shrink the
# data to where the manifold is flat, which loses what the curvature knew. On flat space it only
# sets the size of the first L, and a small one begins with few impostors.
_CURVED_MARGIN = 4.0
_FIRST_FLAT_MARGIN = 0.5
# A pass that only serves to choose better targets need not be as exact as the last.
_EARLY_PASS_SLACK = 10


class LMNN(LinearMetric):
    """Learn L so that under ρ(La, Lb) each point's target neighbours are nearest, by a margin.

    The targets j of a point i are its nearest in its own class; l is any point of another class.
    With d = ρ², so that flat space gives Weinberger and Saul's LMNN, this minimises

        Σ d(i, j) + push_weight · Σ max(0, margin + d(i, j) - d(i, l)).

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    n_neighbors : int
        Targets for each point. A class too small for that gives as many as it can.
    objective : "squared" or "paper"
        "paper" is Aalto and Verma's form, d = ρ.
    push_weight : float
        How much the points of other classes count.
    margin : float or None
        None is 1 on flat space and for "paper". Elsewhere the size of L is not free, and None is
        four times the mean of d(i, j) when the targets are chosen.
    regularization : float
        The weight, in margins, of a penalty on stretching some directions more than others.
    n_passes : int
        Each pass after the first chooses the targets again, by the metric learned so far.
        With more than one, a curved manifold also tries starting from MMC's map.
    max_iter, tol
        The descent stops after `max_iter` steps, or when a step gains less than `tol`, relative.
    random_state : int, RandomState, Generator or None
        Chooses the sample of pairs (i, l), when too many violate the margin.
    n_jobs : int
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool
        Show a progress bar on long work.

    Attributes
    ----------
    components_ : array (dim, dim)
        L.
    seams_ : array (dim,)
        For a periodic coordinate, the start of the period that L acts on; else 0.
    n_iter_ : int
        Steps taken.

    Examples
    --------
    >>> X, y = [[i % 2, i] for i in range(20)], [0, 1] * 10  # Only u tells the class.
    >>> L = LMNN("helicoid", random_state=0).fit(X, y).components_
    >>> bool(np.linalg.norm(L[:, 0]) > 5 * np.linalg.norm(L[:, 1]))
    True
    """

    def __init__(
        self,
        manifold: ManifoldLike = None,
        n_neighbors: int = 3,
        *,
        objective: str = "squared",
        push_weight: float = 1.0,
        margin: float | None = None,
        regularization: float = 1.0,
        n_passes: int = 2,
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.manifold = manifold
        self.n_neighbors = n_neighbors
        self.objective = objective
        self.push_weight = push_weight
        self.margin = margin
        self.regularization = regularization
        self.n_passes = n_passes
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> "LMNN":
        """Learn from base points X, shape (n, dim), and their labels y, shape (n,)."""
        self._check_parameters()
        points = self._in_one_period(self._training_points(X))
        codes = self._class_codes(y, len(points))
        with single_threaded_blas, progress("LMNN", self.max_iter, verbose=self.verbose) as advance:
            targets = self._targets(points, codes)
            points, seams = self._cut_open(points, target_pairs(targets))
            result = self._learn(self._loss(points, codes, targets), advance)
        self.components_, self.seams_, self.n_iter_ = result.matrix, seams, result.n_steps
        if not result.settled:
            self._warn_unsettled(self.max_iter)
        return self

    def _check_parameters(self) -> None:
        one_of("objective", self.objective, ("squared", "paper"))
        for name in ("n_neighbors", "n_passes", "max_iter"):
            whole_number(name, getattr(self, name))
        for name in ("regularization", "tol"):
            real_number(name, getattr(self, name))
        real_number("push_weight", self.push_weight, positive=True)
        if self.margin is not None:
            real_number("margin", self.margin, positive=True)

    def _targets(self, points: Floats, codes: Ints) -> Ints:
        """Return each point's nearest in its class. In a small class it fills up with itself."""
        width = min(self.n_neighbors, np.bincount(codes).max() - 1)
        targets = np.repeat(np.arange(len(points))[:, None], width, axis=1)
        for code in np.unique(codes):
            rows = np.flatnonzero(codes == code)
            if (k := min(width, len(rows) - 1)) > 0:
                found = nearest_others(self.manifold_, points[rows], k, self.n_jobs)[1]
                targets[rows, :k] = rows[found]
        return targets

    def _loss(self, points: Floats, codes: Ints, targets: Ints) -> MarginLoss:
        manifold = self.manifold_
        each, least = (
            _CLOSED_FORM_PAIRS if internals(manifold).cost < Cost.SOLVER else _SOLVER_PAIRS
        )
        return MarginLoss(
            manifold=manifold,
            points=points,
            codes=codes,
            targets=targets,
            squared=self.objective == "squared",
            margin=self._margin(points, targets),
            push_weight=self.push_weight,
            regularization=self.regularization,
            ranks=generator(self.random_state).permutation(len(points)),
            pair_limit=max(least, each * len(points)),
            n_jobs=self.n_jobs,
        )

    def _margin(self, points: Floats, targets: Ints) -> float:
        if self.margin is not None:
            return self.margin
        if self.objective == "paper" or internals(self.manifold_).is_scale_free:
            return 1.0
        return _CURVED_MARGIN * self._typical_distance(points, targets)

    def _first_start(self, loss: MarginLoss, region: Region) -> Survey:
        manifold, identity = self.manifold_, np.eye(self.manifold_.dim)
        if internals(manifold).is_scale_free:
            typical = self._typical_distance(loss.points, loss.targets)
            growth = loss.margin / (_FIRST_FLAT_MARGIN * typical)
            return survey(loss, identity * (growth**0.5 if loss.squared else growth))
        starts = [survey(loss, identity)]
        if self.n_passes > 1:
            # The loss has local minima here. Whole classes can show a way that neighbours cannot.
            rough = rough_map(manifold, loss.points, loss.codes, self.random_state, self.n_jobs)
            starts += [self._retargeted(loss, L) for L in (rough, *shrunk_angles(manifold, region))]
        return min(starts, key=lambda start: start.value)

    def _learn(self, loss: MarginLoss, advance: Callable[[int], None]) -> Descent:
        region = search_region(self.manifold_, loss.points)
        start = self._first_start(loss, region)
        n_steps = 0
        for passes_left in reversed(range(self.n_passes)):
            tol = self.tol * (_EARLY_PASS_SLACK if passes_left else 1)
            result = minimize(start, region, self.max_iter - n_steps, tol, advance)
            n_steps += result.n_steps
            if not (passes_left and result.settled):
                break
            start = self._retargeted(loss, result.matrix)
        return replace(result, n_steps=n_steps)

    def _retargeted(self, loss: MarginLoss, matrix: Floats) -> Survey:
        """Choose the targets and the margin again, by the metric that `matrix` gives."""
        moved = loss.points @ matrix.T
        targets = self._targets(moved, loss.codes)
        return survey(replace(loss, targets=targets, margin=self._margin(moved, targets)), matrix)

    def _typical_distance(self, points: Floats, targets: Ints) -> float:
        """Return the mean distance to a target, or between rows if all targets are duplicates."""
        rows = np.arange(len(points))
        for pairs in (target_pairs(targets), np.column_stack([rows[1:], rows[:-1]])):
            measure = internals(self.manifold_).squared_lengths(points, pairs, self.n_jobs)
            squares = measure(np.eye(points.shape[1])).values
            require_solved(squares, pairs)
            if squares.any():
                return float(np.mean(squares if self.objective == "squared" else squares**0.5))
        return 1.0

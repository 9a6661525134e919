"""MMC on a manifold: draw similar points together, and keep dissimilar ones apart."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, real_number, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._base.progress import progress
from symmfd._learn.estimator import Seed, generator, single_threaded_blas
from symmfd._learn.metric.descent import Descent, Objective, Region, descend
from symmfd._learn.metric.linear_metric import (
    LinearMetric,
    is_whole_space,
    require_solved,
    search_region,
    shrunk_angles,
)
from symmfd._learn.metric.pairs import PairSample, given_pairs, pairs_from_labels
from symmfd._manifold.internals import Cost
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.pair_lengths import Lengths

# Of each kind. L has few entries, so a sample of the pairs fixes it as well as all of them.
_CLOSED_FORM_PAIRS = 20_000
_SOLVER_PAIRS_PER_DIMENSION = 500
_LEAST_MOMENT = 1e-10
_SOFTENING = 0.5
_RESIZING_COST = 0.25
_GROWING_COST = 2.5
_PAPER_STRETCH = 4.0


class MMC(LinearMetric):
    """Learn L so that similar points are close under ρ(La, Lb), and dissimilar ones are not.

    With S the mean squared distance of the similar pairs, Q the harmonic mean of ρ² + S/2 over
    the dissimilar pairs and n the number of points paired, this minimises

        log S - push_weight · log Q + regularization · H(L - I) / n    subject to det L = 1.

    H(A) = 2·dim·(√(1 + |A|²/dim) - 1) is |A|² for small A, but lets the data ask for a large one.
    A bounded or periodic domain may have no room to stretch, so there det L may differ from 1.

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    objective : "ratio" or "paper"
        "paper" is Aalto and Verma's Σ ρ(similar) - push_weight · Σ ρ(dissimilar), over the L
        whose singular values lie in [1/4, 4]; unbounded, it diverges or collapses.
    push_weight : float
        How much the dissimilar pairs count.
    regularization : float
        How strongly L is held to the identity. Not used by "paper".
    max_iter, tol
        The descent stops after `max_iter` steps, or when a step gains less than `tol`, relative.
    random_state : int, RandomState, Generator or None
        Chooses the sample of pairs, when the labels imply too many.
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
    >>> X = [[0, 0], [0.1, 5], [1, 5], [1.1, 0]]
    >>> L = MMC("helicoid").fit(X, ["a", "a", "b", "b"]).components_
    >>> bool(L[0, 0] > 1 > L[1, 1])
    True
    """

    def __init__(
        self,
        manifold: ManifoldLike = None,
        *,
        objective: str = "ratio",
        push_weight: float = 0.8,
        regularization: float = 2.0,
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.manifold = manifold
        self.objective = objective
        self.push_weight = push_weight
        self.regularization = regularization
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, similar: Any = None, dissimilar: Any = None) -> "MMC":
        """Learn from base points X, shape (n, dim), and either labels y or pairs of row numbers."""
        one_of("objective", self.objective, ("ratio", "paper"))
        real_number("push_weight", self.push_weight)
        real_number("regularization", self.regularization)
        real_number("tol", self.tol)
        whole_number("max_iter", self.max_iter)
        points = self._in_one_period(self._training_points(X))
        pulled, pushed = self._pairs(len(points), y, similar, dissimilar)
        points, seams = self._cut_open(points, pulled.rows)
        with single_threaded_blas, progress("MMC", self.max_iter, verbose=self.verbose) as advance:
            result = self._learn(points, pulled, pushed, advance)
        self.components_, self.seams_, self.n_iter_ = result.matrix, seams, result.n_steps
        if not result.settled:
            self._warn_unsettled(self.max_iter)
        return self

    def _pairs(
        self, n_points: int, y: Any, similar: Any, dissimilar: Any
    ) -> tuple[PairSample, PairSample]:
        if similar is None and dissimilar is None:
            return self._implied_pairs(self._class_codes(y, n_points))
        if y is not None:
            raise InputError("Both y and pairs were given: give labels or pairs, not both.")
        pulled = given_pairs("similar", similar, n_points)
        pushed = given_pairs("dissimilar", dissimilar, n_points)
        if pulled.total + pushed.total == 0:
            raise InputError("similar and dissimilar are both empty: give at least one pair.")
        return pulled, pushed

    def _implied_pairs(self, codes: Ints) -> tuple[PairSample, PairSample]:
        limit = _CLOSED_FORM_PAIRS
        if internals(self.manifold_).cost == Cost.SOLVER:
            limit = min(limit, _SOLVER_PAIRS_PER_DIMENSION * self.manifold_.dim)
        return pairs_from_labels(codes, limit, generator(self.random_state))

    def _learn(
        self, points: Floats, pulled: PairSample, pushed: PairSample, advance: Callable[[int], None]
    ) -> Descent:
        manifold = self.manifold_
        rows = np.concatenate([pulled.rows, pushed.rows])
        searching = partial(internals(manifold).squared_lengths, points, rows, self.n_jobs)
        at_identity = searching()(np.eye(manifold.dim))
        require_solved(at_identity.values, rows)
        loss: _Ratio | _Paper
        if self.objective == "paper":
            loss = _Paper.of(pulled, pushed, self.push_weight, at_identity.values)
        else:
            stiffness = self.regularization / len(np.unique(rows))
            loss = _Ratio(len(pulled.rows), self.push_weight, stiffness, is_whole_space(manifold))

        def fresh_objective() -> Objective:
            measure = searching()
            return lambda matrix: loss(matrix, measure(matrix))

        # Clipping singular values finds the nearest matrix only in the plain norm.
        region = search_region(manifold, points, loss.normalize, whiten=self.objective != "paper")
        guesses = [np.eye(manifold.dim), *shrunk_angles(manifold, region)]
        guesses += _rounding_guess(points, pulled, region)
        values = [fresh_objective()(guess)[0] for guess in guesses[1:]]
        start = guesses[np.nanargmin([loss(guesses[0], at_identity)[0], *values])]
        return self._descend(fresh_objective, start, region, advance)

    def _descend(
        self,
        fresh_objective: Callable[[], Objective],
        matrix: Floats,
        region: Region,
        advance: Callable[[int], None],
    ) -> Descent:
        """Descend, and again with new paths if those followed are no longer the shortest."""
        objective, n_steps, value = fresh_objective(), 0, np.inf
        while True:
            result = descend(objective, matrix, region, self.max_iter - n_steps, self.tol, advance)
            n_steps += result.n_steps
            if not result.settled or internals(self.manifold_).cost < Cost.SOLVER:
                break
            objective, matrix = fresh_objective(), result.matrix
            if result.value >= value or not abs(objective(matrix)[0] - result.value) > 1e-3:
                break
            value = result.value
        return Descent(result.matrix, result.value, n_steps, result.settled)


def _rounding_guess(points: Floats, pulled: PairSample, region: Region) -> list[Floats]:
    """Return the map that makes the classes round in base coordinates, if there is one.

    Under a strong stretch the way to it from the identity is level, or leads uphill at first.
    """
    differences = points[pulled.rows[:, 0]] - points[pulled.rows[:, 1]]
    moments, axes = np.linalg.eigh(differences.T @ differences)
    if not moments[0] > _LEAST_MOMENT * moments[-1]:
        return []
    logs = np.log(moments)
    guess = region.restore(axes * np.exp((logs.mean() - logs) / 2) @ axes.T)
    return [] if guess is None else [guess]


def rough_map(
    manifold: Manifold, points: Floats, codes: Ints, random_state: Seed, n_jobs: int | None
) -> Floats:
    """Return roughly MMC's L, for points already checked and cut open, as a start for LMNN."""
    model = MMC(manifold, max_iter=30, tol=1e-3, random_state=random_state, n_jobs=n_jobs)
    model.manifold_ = manifold
    return model._learn(points, *model._implied_pairs(codes), lambda steps: None).matrix


@dataclass(frozen=True)
class _Ratio:
    """The default objective. The first `n_similar` pairs are the similar ones."""

    n_similar: int
    push_weight: float
    stiffness: float
    keep_volume: bool

    def normalize(self, matrix: Floats) -> Floats | None:
        sign, log_volume = np.linalg.slogdet(matrix)
        if sign <= 0:
            return None
        return matrix * np.exp(-log_volume / len(matrix)) if self.keep_volume else matrix

    def __call__(self, matrix: Floats, squared: Lengths) -> tuple[float, Floats]:
        dim = len(matrix)
        value, weights, degree = self._spread(squared.values)
        # Scaling flat space by e^t adds degree·t to the above. Take that back, so that L changes
        # size only to gain room. That would reward growth where distances grow more slowly than
        # L, as on a sphere, so growth costs more.
        t = np.linalg.slogdet(matrix)[1] / dim
        t_gradient = np.linalg.inv(matrix).T / dim
        cost = _RESIZING_COST + (_GROWING_COST * abs(degree) if t > 0 else 0)
        offset = matrix - np.eye(dim)
        root = np.sqrt(1 + np.sum(offset**2) / dim)
        value += cost * t**2 - degree * t + 2 * self.stiffness * dim * (root - 1)
        gradient = squared.gradient(weights) + 2 * self.stiffness * offset / root
        gradient += (2 * cost * t - degree) * t_gradient
        if self.keep_volume:
            gradient -= np.vdot(gradient, matrix) * t_gradient  # The chain rule of `normalize`.
        return float(value), gradient

    def _spread(self, squares: Floats) -> tuple[float, Floats, float]:
        """Return log S - λ log Q, its derivatives in the squares, and its degree in the lengths.

        A harmonic mean attends to the classes that are nearest. An arithmetic one would merge two
        of them to put a third farther off.
        """
        value, slopes, degree = 0.0, np.zeros_like(squares), 0.0
        similar, dissimilar = slice(self.n_similar), slice(self.n_similar, None)
        # A kind of pair that is absent, or made of equal points, has nothing to say.
        if pulls := squares[similar].any():
            total = squares[similar].sum()
            value, slopes[similar], degree = np.log(total), 1 / total, 2.0
        if squares[dissimilar].any():
            gauge = similar if pulls else dissimilar
            closeness = 1 / (squares[dissimilar] + _SOFTENING * squares[gauge].mean())
            value += self.push_weight * np.log(closeness.sum())
            slopes[dissimilar] = -self.push_weight * closeness * (closeness / closeness.sum())
            slopes[gauge] += _SOFTENING * slopes[dissimilar].sum() / len(squares[gauge])
            degree -= 2 * self.push_weight
        return value, slopes, degree


@dataclass(frozen=True)
class _Paper:
    """Σ ρ(similar) - λ Σ ρ(dissimilar), in units of the size of its terms at L = I."""

    weights: Floats

    @staticmethod
    def of(
        pulled: PairSample, pushed: PairSample, push_weight: float, at_identity: Floats
    ) -> "_Paper":
        counts = [len(pulled.rows), len(pushed.rows)]
        totals = np.array([pulled.total, -push_weight * pushed.total])
        weights = np.repeat(totals / np.maximum(counts, 1), counts)
        return _Paper(weights / (np.abs(weights) @ np.sqrt(at_identity) or 1.0))

    def normalize(self, matrix: Floats) -> Floats:
        left, stretches, right = np.linalg.svd(matrix)
        return left * np.clip(stretches, 1 / _PAPER_STRETCH, _PAPER_STRETCH) @ right

    def __call__(self, matrix: Floats, squared: Lengths) -> tuple[float, Floats]:
        lengths = squared.unsquared()
        return float(self.weights @ lengths.values), lengths.gradient(self.weights)

"""MMC on a manifold: draw similar points together, and keep dissimilar ones apart."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, real_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._learn.distances import Distances
from symmfd._learn.estimator import Seed, generator
from symmfd._learn.metric.descent import Descent, Objective, Region, descend
from symmfd._learn.metric.families import Family, LinearMaps, ParameterValues, require_solved
from symmfd._learn.metric.linear_metric import Advance, LinearMetric
from symmfd._learn.metric.pair_losses import PAPER_STRETCH, Paper, Ratio
from symmfd._learn.metric.pairs import PairSample, between_groups, given_pairs, pairs_from_labels
from symmfd._learn.metric.regions import is_whole_space, search_region, shrunk_angles
from symmfd._learn.metric.supervision import Supervision, class_codes, group_codes
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold
from symmfd._manifold.pair_lengths import Lengths

# The most pairs of each kind. L has few entries, so a sample fixes it as well as all pairs do.
_CLOSED_FORM_PAIRS = 20_000
_SOLVER_PAIRS_PER_DIMENSION = 500
_LEAST_MOMENT = 1e-10

#: The similar pairs, and the dissimilar.
Samples = tuple[PairSample, PairSample]
Loss = Callable[[Floats, Lengths], tuple[float, Floats]]


@dataclass(eq=False, repr=False)
class MMC(LinearMetric[Samples]):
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
    n_components, learn_parameters, linear, validate
        As in `NCA`.
    max_iter, tol
        The descent stops after `max_iter` steps, or when a step gains less than `tol`, relative.
    $shared

    Attributes
    ----------
    components_ : array (n_components, dim)
        L.
    manifold_, seams_, kept_, n_iter_
        As in `NCA`.

    Examples
    --------
    >>> X = [[0, 0], [0.1, 5], [1, 5], [1.1, 0]]
    >>> L = MMC("helicoid").fit(X, ["a", "a", "b", "b"]).components_
    >>> bool(L[0, 0] > 1 > L[1, 1])
    True
    """

    _is_for_clusters = True

    _: KW_ONLY
    objective: str = "ratio"
    push_weight: float = 0.8
    regularization: float = 2.0

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        similar: Any = None,
        dissimilar: Any = None,
        groups: Any = None,
    ) -> "MMC":
        """Learn from base points X, shape (n, dim), and either labels y or pairs of row numbers.

        Labels never pair rows that have the same entry in `groups`.
        """
        one_of("objective", self.objective, ("ratio", "paper"))
        real_number("push_weight", self.push_weight)
        points = self._training_points(X)
        supervision = _supervision(len(points), y, similar, dissimilar)
        self._fit(points, replace(supervision, groups=group_codes(groups, len(points))))
        return self

    def _plan(
        self, manifold: Manifold, points: Floats, supervision: Supervision, distances: Distances
    ) -> tuple[Samples, Ints]:
        if supervision.codes is None:
            assert supervision.pairs is not None
            return supervision.pairs, supervision.pairs[0].rows
        limit = _CLOSED_FORM_PAIRS
        if distances.cost(manifold) == Cost.SOLVER:
            limit = min(limit, _SOLVER_PAIRS_PER_DIMENSION * manifold.dim)
        samples = pairs_from_labels(supervision.codes, limit, generator(self.random_state))
        pulled, pushed = (between_groups(sample, supervision.groups) for sample in samples)
        return (pulled, pushed), pulled.rows

    def _descend(
        self, family: Family, supervision: Supervision, plan: Samples, advance: Advance
    ) -> Descent:
        pulled, pushed = plan
        rows = np.concatenate([pulled.rows, pushed.rows])
        at_start = family.squared_lengths(rows)(family.start)
        require_solved(at_start.values, rows)
        loss, region, guesses = self._problem(family, plan, at_start.values)

        def fresh_objective() -> Objective:
            measure = family.squared_lengths(rows)
            return lambda matrix: loss(matrix, measure(matrix))

        values = [loss(guesses[0], at_start)[0], *(fresh_objective()(x)[0] for x in guesses[1:])]
        is_quick = family.distances.cost(family.manifold) < Cost.SOLVER
        matrix, n_steps, value = guesses[np.nanargmin(values)], 0, np.inf
        objective = fresh_objective()
        while True:  # Again with new paths, if those followed are no longer the shortest.
            result = descend(objective, matrix, region, self.max_iter - n_steps, self.tol, advance)
            n_steps += result.n_steps
            if not result.settled or is_quick:
                break
            objective, matrix = fresh_objective(), result.matrix
            if result.value >= value or not abs(objective(matrix)[0] - result.value) > 1e-3:
                break
            value = result.value
        return replace(result, n_steps=n_steps)

    def _problem(
        self, family: Family, plan: Samples, at_start: Floats
    ) -> tuple[Loss, Region, list[Floats]]:
        """Return the loss, where to search, and the matrices to start from."""
        (pulled, pushed), manifold, points = plan, family.manifold, family.points
        is_paper = self.objective == "paper"
        paper = Paper.of(pulled, pushed, self.push_weight, at_start)
        stiffness = self.regularization / len(np.union1d(pulled.rows, pushed.rows))
        is_whole = is_whole_space(manifold)
        ratio = Ratio(len(pulled.rows), self.push_weight, stiffness, is_whole, family.start)
        if isinstance(family, ParameterValues):
            if is_paper:
                return paper, family.within(np.log(PAPER_STRETCH)), [family.start]
            size = at_start.mean() or 1.0
            return partial(ratio.of_parameters, family, size), family.region, [family.start]
        loss = paper if is_paper else ratio
        # Clipping singular values finds the nearest matrix only in the plain norm.
        region = search_region(manifold, points, loss.normalize, whiten=not is_paper)
        if len(family.start) < points.shape[1]:
            start = region.restore(family.start)
            return loss, region, [family.start if start is None else start]
        guesses = shrunk_angles(manifold, region) + _rounding_guess(points, pulled, region)
        return loss, region, [family.start, *guesses]


def _supervision(n_points: int, y: Any, similar: Any, dissimilar: Any) -> Supervision:
    if similar is None and dissimilar is None:
        return Supervision(codes=class_codes(y, n_points, "MMC"))
    if y is not None:
        raise InputError("Both y and pairs were given: give labels or pairs, not both.")
    pulled = given_pairs("similar", similar, n_points)
    pushed = given_pairs("dissimilar", dissimilar, n_points)
    if pulled.total + pushed.total == 0:
        raise InputError("similar and dissimilar are both empty: give at least one pair.")
    return Supervision(pairs=(pulled, pushed))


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


def rough_map(family: LinearMaps, supervision: Supervision, random_state: Seed) -> Floats:
    """Return roughly MMC's L, as a start for LMNN."""
    model = MMC(max_iter=30, tol=1e-3, random_state=random_state)
    plan = model._plan(family.manifold, family.points, supervision, family.distances)[0]
    return model._descend(family, supervision, plan, lambda steps: None).matrix

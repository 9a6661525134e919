"""LMNN on a manifold: keep each point's neighbours in its class nearer than any other class."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, real_number, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._learn.distances import Distances
from symmfd._learn.estimator import generator
from symmfd._learn.metric.descent import Descent
from symmfd._learn.metric.families import Family, LinearMaps, require_solved
from symmfd._learn.metric.linear_metric import Advance, LinearMetric
from symmfd._learn.metric.margin_loss import MarginLoss, Survey, minimize, survey
from symmfd._learn.metric.mmc import rough_map
from symmfd._learn.metric.supervision import (
    Supervision,
    class_codes,
    group_codes,
    nearest_in_class,
    neighbour_pairs,
)
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold

# The limit on impostors: a number for each point, and a least total.
_CLOSED_FORM_PAIRS = (30, 100_000)
_SOLVER_PAIRS = (6, 4_000)
# Margins, in mean distances to a target. On a curved manifold a smaller one makes L shrink the
# data to where the manifold is flat, which loses what the curvature knew. On flat space it only
# sets the size of the first L, and a small one begins with few impostors.
_CURVED_MARGIN = 4.0
_FIRST_FLAT_MARGIN = 0.5
# A pass that only serves to choose better targets need not be as exact as the last.
_EARLY_PASS_SLACK = 10
# Targets are near in every factor at first, so each pass can only begin to switch one off.
_MORE_PASSES_FOR_PARAMETERS = 6


@dataclass(eq=False, repr=False)
class LMNN(LinearMetric[Ints]):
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
    >>> X, y = [[i % 2, i] for i in range(20)], [0, 1] * 10  # Only u tells the class.
    >>> L = LMNN("helicoid", random_state=0).fit(X, y).components_
    >>> bool(np.linalg.norm(L[:, 0]) > 5 * np.linalg.norm(L[:, 1]))
    True
    """

    n_neighbors: int = 3
    _: KW_ONLY
    objective: str = "squared"
    push_weight: float = 1.0
    margin: float | None = None
    n_passes: int = 2

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> "LMNN":
        """Learn from base points X, shape (n, dim), and their labels y, shape (n,).

        Rows with the same entry in `groups` are never each other's targets or impostors.
        """
        one_of("objective", self.objective, ("squared", "paper"))
        for name in ("n_neighbors", "n_passes"):
            whole_number(name, getattr(self, name))
        real_number("push_weight", self.push_weight, positive=True)
        if self.margin is not None:
            real_number("margin", self.margin, positive=True)
        points = self._training_points(X)
        codes = class_codes(y, len(points), "LMNN")
        self._fit(points, Supervision(codes=codes, groups=group_codes(groups, len(points))))
        return self

    def _plan(
        self, manifold: Manifold, points: Floats, supervision: Supervision, distances: Distances
    ) -> tuple[Ints, Ints]:
        """The targets: each point's nearest in its class, filled up with itself."""
        assert supervision.codes is not None
        k = self.n_neighbors
        targets = nearest_in_class(
            manifold, points, supervision.codes, supervision.groups, k, distances
        )
        return targets, neighbour_pairs(targets)

    def _descend(
        self, family: Family, supervision: Supervision, plan: Ints, advance: Advance
    ) -> Descent:
        loss = self._loss(family, supervision, plan)
        start = self._first_start(loss, supervision)
        n_steps = 0
        n_passes = self.n_passes
        if not isinstance(family, LinearMaps):
            n_passes += _MORE_PASSES_FOR_PARAMETERS * (n_passes - 1)
        for passes_left in reversed(range(n_passes)):
            tol = self.tol * (_EARLY_PASS_SLACK if passes_left else 1)
            result = minimize(start, family.region, self.max_iter - n_steps, tol, advance)
            n_steps += result.n_steps
            if not (passes_left and result.settled):
                break
            start = self._retargeted(loss, supervision, result.matrix)
        return replace(result, n_steps=n_steps)

    def _loss(self, family: Family, supervision: Supervision, targets: Ints) -> MarginLoss:
        assert supervision.codes is not None
        is_quick = family.distances.cost(family.manifold) < Cost.SOLVER
        each, least = _CLOSED_FORM_PAIRS if is_quick else _SOLVER_PAIRS
        has_groups = supervision.groups is not None and np.ptp(supervision.groups) > 0
        return MarginLoss(
            family=family,
            codes=supervision.codes,
            groups=supervision.groups if has_groups else None,
            targets=targets,
            squared=self.objective == "squared",
            margin=self._margin(family, family.start, targets),
            push_weight=self.push_weight,
            regularization=self.regularization,
            ranks=generator(self.random_state).permutation(len(targets)),
            pair_limit=max(least, each * len(targets)),
        )

    def _margin(self, family: Family, matrix: Floats, targets: Ints) -> float:
        if self.margin is not None:
            return self.margin
        if self.objective == "paper" or family.is_scale_free:
            return 1.0
        return _CURVED_MARGIN * self._typical_distance(family, matrix, targets)

    def _first_start(self, loss: MarginLoss, supervision: Supervision) -> Survey:
        family = loss.family
        if family.is_scale_free:
            typical = self._typical_distance(family, family.start, loss.targets)
            growth = loss.margin / (_FIRST_FLAT_MARGIN * typical)
            return survey(loss, family.start * (growth**0.5 if loss.squared else growth))
        starts = [survey(loss, family.start)]
        if self.n_passes > 1 and isinstance(family, LinearMaps):
            # The loss has local minima here, so MMC's map, which sees whole classes, is tried as a
            # start.
            rough = rough_map(family, supervision, self.random_state)
            starts += [
                self._retargeted(loss, supervision, L) for L in (rough, *family.other_starts())
            ]
        return min(starts, key=lambda start: start.value)

    def _retargeted(self, loss: MarginLoss, supervision: Supervision, matrix: Floats) -> Survey:
        """Choose the targets and the margin again, by the metric that `matrix` gives."""
        targets = self._plan(*loss.family.at(matrix), supervision, loss.family.distances)[0]
        margin = self._margin(loss.family, matrix, targets)
        return survey(replace(loss, targets=targets, margin=margin), matrix)

    def _typical_distance(self, family: Family, matrix: Floats, targets: Ints) -> float:
        """Return the mean distance to a target, or between rows if all targets are duplicates."""
        rows = np.arange(len(targets))
        for pairs in (neighbour_pairs(targets), np.column_stack([rows[1:], rows[:-1]])):
            squares = family.squared_lengths(pairs)(matrix).values
            require_solved(squares, pairs)
            if squares.any():
                return float(np.mean(squares if self.objective == "squared" else squares**0.5))
        return 1.0

"""NCA on a manifold: make each point's target predictable from a soft choice among its nearest."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._learn.distances import Distances
from symmfd._learn.estimator import encode_targets, generator
from symmfd._learn.metric.descent import Descent, descend
from symmfd._learn.metric.families import Family, LinearMaps
from symmfd._learn.metric.linear_metric import Advance, LinearMetric
from symmfd._learn.metric.soft_neighbours import SoftNeighbours, soft_neighbours
from symmfd._learn.metric.supervision import (
    Supervision,
    class_codes,
    group_codes,
    nearest_in_class,
    neighbour_pairs,
)
from symmfd._manifold.manifold import Manifold

_TARGETS = ("auto", "classes", "continuous")
_MOST_CLASSES_IN_FLOATS = 20
_CLOSE_NEIGHBOURS = 3
_BINS = 5
_FIRST_STEPS, _MOST_STEPS = 8, 64


@dataclass(eq=False, repr=False)
class NCA(LinearMetric[None]):
    """Neighbourhood components analysis: learn a metric under which neighbours predict y.

    Point i picks j as its neighbour with a chance p(i, j) ∝ exp(-ρ(Li, Lj)² / T). For classes
    this minimises -Σ log p(i), where p(i) is the chance of picking its own class, as Goldberger,
    Roweis, Hinton and Salakhutdinov do. For numbers it minimises log Σ (Σ p(i, j) y(j) - y(i))²,
    after Weinberger and Tesauro. The temperature T is fitted too.

    Parameters
    ----------
    manifold : Manifold, name, path or None
        None is flat space.
    n_components : int or None
        In flat space, the number of rows of L.
    target : "auto", "classes" or "continuous"
        "auto" takes floats as continuous, unless they are at most 20 different whole numbers.
    regularization : float
        The weight, in points, of a penalty on uneven stretching and on changing parameters.
        In flat space it also weighs the size of L/√T, which widens the margins.
    learn_parameters : names or None
        Parameters of the manifold to fit too. The fitted manifold is `manifold_`.
    linear : bool
        False keeps L = I.
    validate : bool
        Keep what was learned only as far as it helps on held-out rows, or groups.
    max_iter, tol
        The descent stops after `max_iter` steps, or when a step gains less than `tol` a point.
    $shared

    Attributes
    ----------
    components_ : array (n_components, dim)
        L.
    manifold_ : Manifold
        With the learned parameters. Give it to whatever measures the transformed points.
    seams_ : array (dim,)
        For a periodic coordinate, the start of the period that L acts on; else 0.
    kept_ : float
        The share of the way to the learned metric that `validate` kept, from 0 to 1.
    n_iter_ : int
        Steps taken.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> L = NCA(n_components=1, random_state=0).fit(X, np.sin(X[:, 2])).components_
    >>> int(np.abs(L).argmax())
    2
    """

    n_components: int | None = None
    _: KW_ONLY
    target: str = "auto"

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> "NCA":
        """Learn from base points X, shape (n, dim), and labels or numbers y, shape (n,).

        Numbers may have several columns. Rows with the same entry in `groups` are never each
        other's neighbours.
        """
        points = self._training_points(X)
        supervision = self._supervision(y, len(points))
        self._fit(points, replace(supervision, groups=group_codes(groups, len(points))))
        return self

    def _supervision(self, y: Any, n_points: int) -> Supervision:
        target = one_of("target", self.target, _TARGETS)
        if target == "classes" or (target == "auto" and not _looks_continuous(y)):
            return Supervision(codes=class_codes(y, n_points, "NCA"))
        numbers = encode_targets(y, n_points).reshape(n_points, -1)
        if n_points < 3 or not (varies := np.ptp(numbers, axis=0) > 0).any():
            raise InputError(
                f"y has {n_points} sample(s), and NCA needs three or more that are not all equal."
            )
        numbers = numbers[:, varies] / np.abs(numbers[:, varies]).max(axis=0)
        return Supervision(numbers=(numbers - numbers.mean(axis=0)) / numbers.std(axis=0))

    def _plan(
        self, manifold: Manifold, points: Floats, supervision: Supervision, distances: Distances
    ) -> tuple[None, Ints]:
        codes = supervision.codes
        if supervision.numbers is not None:
            ranks = np.argsort(np.argsort(supervision.numbers[:, 0], kind="stable"))
            codes = ranks * min(_BINS, len(ranks) // 2) // len(ranks)
        assert codes is not None
        near = nearest_in_class(manifold, points, codes, None, _CLOSE_NEIGHBOURS, distances)
        return None, neighbour_pairs(near)

    def _descend(
        self, family: Family, supervision: Supervision, plan: None, advance: Advance
    ) -> Descent:
        seed = int(generator(self.random_state).integers(2**63))

        def survey(own: Family, matrix: Floats) -> SoftNeighbours:
            return soft_neighbours(own, matrix, supervision, self.regularization, seed)

        starts = [survey(family, start) for start in (family.start, *family.other_starts())]
        best = min(starts, key=lambda start: start.value)
        if not (isinstance(family, LinearMaps) and family.is_scale_free):
            return self._alternate(best, survey, advance)
        # Flat columns may be in any units, which the penalty should then not hold L to.
        sizes = family.points.std(axis=0)
        sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)
        is_square = len(family.start) == len(sizes)
        start = family.start if is_square else family.start * sizes
        standardised = survey(replace(family, points=family.points / sizes, start=start), start)
        if is_square and best.value <= standardised.value:
            return self._alternate(best, survey, advance)
        result = self._alternate(standardised, survey, advance)
        return replace(result, matrix=result.matrix / sizes)

    def _alternate(
        self,
        here: SoftNeighbours,
        survey: Callable[[Family, Floats], SoftNeighbours],
        advance: Advance,
    ) -> Descent:
        """A few steps among the present neighbours, then a search for new ones, in turns."""
        family, n_steps, stride, tolerance = here.family, 0, _FIRST_STEPS, self.tol * here.n_anchors
        while n_steps < self.max_iter:
            steps = min(stride, self.max_iter - n_steps)
            trial = descend(here.objective(), here.matrix, family.region, steps, tolerance, advance)
            n_steps += trial.n_steps
            there = survey(family, trial.matrix)
            gain = here.value - there.value
            stride = min(2 * stride, _MOST_STEPS) if gain > 0 else trial.n_steps // 2
            here = there if gain > 0 else here
            if stride == 0 or abs(gain) < tolerance * trial.n_steps:
                return Descent(here.matrix, here.value, n_steps, settled=True)
        return Descent(here.matrix, here.value, n_steps, settled=False)


def _looks_continuous(y: Any) -> bool:
    values = np.asarray(y)
    if values.dtype.kind == "O" and all(isinstance(value, float) for value in values.flat):
        values = values.astype(np.float64)
    if values.dtype.kind != "f":
        return False
    return bool((values != np.round(values)).any()) or len(np.unique(values)) > (
        _MOST_CLASSES_IN_FLOATS
    )

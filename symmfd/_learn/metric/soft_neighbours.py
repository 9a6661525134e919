"""NCA's loss, over each point's nearest and a random sample that stands for the rest."""

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.metric.descent import Objective
from symmfd._learn.metric.families import Family, require_solved
from symmfd._learn.metric.supervision import Supervision, nearest_elsewhere
from symmfd._manifold.internals import Cost

# The pairs in all, and the least for each point that is scored.
_BUDGETS = {
    Cost.MATRIX_PRODUCT: (200_000, 64),
    Cost.FORMULA: (100_000, 48),
    Cost.SOLVER: (5000, 16),
}
_MOST_BUDGETS = 3
# A floor on a point's probability of picking its own class, which bounds the loss of an outlier.
_LEAST_CHANCE = 0.01
_LEAST_VARIANCE = 1e-3
_SHARPNESS_COST = 2.0
_HALVINGS_OF_THE_TEMPERATURE = 18
# Of the temperatures whose loss for each point is within this of the best, the highest is taken.
_AS_GOOD = 1e-3


@dataclass(frozen=True)
class SoftNeighbours:
    """The loss among fixed candidates. `value` is the loss at `matrix`, where they were chosen."""

    family: Family
    matrix: Floats
    supervision: Supervision
    regularization: float
    anchors: Ints
    #: (anchors, k), with the log of how many points each stands for: -inf for none.
    candidates: Ints
    log_counts: Floats
    temperature: float = 1.0
    value: float = np.inf

    @property
    def n_anchors(self) -> int:
        return len(self.anchors)

    @property
    def pairs(self) -> Ints:
        rows, columns = np.nonzero(self.log_counts > -np.inf)
        return np.column_stack([self.anchors[rows], self.candidates[rows, columns]])

    def objective(self) -> Objective:
        measure = self.family.squared_lengths(self.pairs)

        def evaluate(matrix: Floats) -> tuple[float, Floats]:
            squares = measure(matrix)
            if not np.isfinite(squares.values).all():
                return np.inf, np.zeros_like(matrix)
            value, slopes = self.loss(squares.values, self.temperature)
            penalty, penalty_gradient = self.penalty(matrix, self.temperature)
            return value + penalty, squares.gradient(slopes) + penalty_gradient

        return evaluate

    def penalty(self, matrix: Floats, temperature: float) -> tuple[float, Floats]:
        """The family's and, in flat space, one on sharpness, |L|²/T, which widens the margins.

        Without it, classes that can be parted at all are parted by whatever L comes first.
        """
        if self.regularization == 0:
            return 0.0, np.zeros_like(matrix)
        value, gradient = self.family.penalty(matrix)
        if self.family.is_scale_free:
            levers = matrix * self.family.points.var(axis=0) / temperature
            root = np.sqrt(1 + np.vdot(levers, matrix))
            value = value + _SHARPNESS_COST * root
            gradient = gradient + _SHARPNESS_COST * levers / root
        return self.regularization * value, self.regularization * gradient

    def loss(self, squares: Floats, temperature: float) -> tuple[float, Floats]:
        """The loss, and its slope in each of the squared distances of `pairs`."""
        counted, logits = self.log_counts > -np.inf, self.log_counts.copy()
        logits[counted] -= squares / temperature
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        if (codes := self.supervision.codes) is not None:
            is_alike = codes[self.candidates] == codes[self.anchors, None]
            own = np.sum(chances * is_alike, axis=1, keepdims=True)
            value = -np.sum(np.log((own + _LEAST_CHANCE) / (1 + _LEAST_CHANCE)))
            by_logit = chances * (own - is_alike) / (own + _LEAST_CHANCE)
        else:
            assert self.supervision.numbers is not None
            theirs, n_outputs = (
                self.supervision.numbers[self.candidates],
                self.supervision.numbers.shape[1],
            )
            predicted = np.einsum("ak,ako->ao", chances, theirs)
            errors = predicted - self.supervision.numbers[self.anchors]
            # The log-likelihood of normal errors, to weigh against the penalty as classes do.
            variance = np.mean(errors**2) + _LEAST_VARIANCE
            value = self.n_anchors / 2 * np.log(variance)
            pulls = np.einsum("ao,ako->ak", errors, theirs - predicted[:, None])
            by_logit = chances * pulls * (1 / (n_outputs * variance))
        return float(value), -by_logit[counted] / temperature


def soft_neighbours(
    family: Family,
    matrix: Floats,
    supervision: Supervision,
    regularization: float,
    seed: int,
) -> SoftNeighbours:
    """Choose the candidates and the temperature that suit `matrix`. One seed draws one sample."""
    loss = SoftNeighbours(
        family, matrix, supervision, regularization, *_candidates(family, matrix, supervision, seed)
    )
    squares = family.squared_lengths(loss.pairs)(matrix).values
    require_solved(squares, loss.pairs)
    temperatures = (squares.mean() or 1.0) * 0.5 ** np.arange(_HALVINGS_OF_THE_TEMPERATURE)
    values = np.array([loss.loss(squares, T)[0] + loss.penalty(matrix, T)[0] for T in temperatures])
    best = np.argmax(values <= values.min() + _AS_GOOD * loss.n_anchors)
    return replace(loss, temperature=temperatures[best], value=values[best])


def _candidates(
    family: Family, matrix: Floats, supervision: Supervision, seed: int
) -> tuple[Ints, Ints, Floats]:
    (manifold, points), rng = family.at(matrix), np.random.default_rng(seed)
    n, (n_pairs, least) = len(points), _BUDGETS[family.distances.cost(manifold)]
    has_groups = supervision.groups is not None and np.ptp(supervision.groups) > 0
    groups = supervision.groups if has_groups and supervision.groups is not None else np.arange(n)
    anchors = np.sort(rng.permutation(n)[: _MOST_BUDGETS * n_pairs // least])
    if (width := max(least, n_pairs // n)) >= n:
        candidates = np.tile(np.arange(n), (len(anchors), 1))
        counts = np.ones(candidates.shape)
    else:
        n_near = 2 * width // 3
        near = nearest_elsewhere(manifold, points, supervision.groups, n_near, family.distances)[
            anchors
        ]
        # A run of a shuffled ring: different points, without a sort.
        runs = rng.integers(n, size=(len(anchors), 1)) + np.arange(width - n_near)
        far = rng.permutation(n)[runs % n]
        rows = n * np.arange(len(anchors))[:, None]
        far_counts = np.where(np.isin(rows + far, rows + near), 0.0, n / far.shape[1])
        candidates, counts = np.hstack([near, far]), np.hstack([np.ones(near.shape), far_counts])
    with np.errstate(divide="ignore"):
        return anchors, candidates, np.log(counts * (groups[candidates] != groups[anchors, None]))

"""LMNN's loss, and its minimum, found with only the impostors that matter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SolverError
from symmfd._learn.metric.descent import Descent, Objective, Region, descend
from symmfd._learn.metric.families import Family
from symmfd._learn.metric.impostors import find_impostors
from symmfd._learn.metric.supervision import neighbour_pairs

# Pairs are kept from a little beyond the margin, so that they serve for several steps.
_SLACK = 1.15
_FIRST_STEPS = 4
_MOST_STEPS = 40
# The known impostors were enough if this share of the gain among them holds for the whole loss.
_TRUSTED = 0.7


@dataclass(frozen=True)
class Impostors:
    """Pairs (point, impostor), each within one of `n_parts` parts of the points."""

    pairs: Ints
    n_parts: int = 1


@dataclass(frozen=True)
class MarginLoss:
    """Σ d(i, j) + push_weight · Σ [margin + d(i, j) - d(i, l)]₊ over targets j and impostors l.

    It is measured in margins, and has a penalty on uneven stretching added.
    """

    family: Family
    codes: Ints
    groups: Ints | None
    """A point has no impostors in its own group."""
    targets: Ints
    """Shape (n, k). A point with fewer than k targets fills its row with itself."""
    squared: bool
    margin: float
    push_weight: float
    regularization: float
    ranks: Ints
    """A permutation of the points, which deals them into parts."""
    pair_limit: int

    def objective(self, impostors: Impostors) -> Objective:
        """Return the loss that counts these impostors only, which is at most the whole loss."""
        n, k = self.targets.shape
        real = self.targets != np.arange(n)[:, None]
        pairs = np.concatenate([neighbour_pairs(self.targets), impostors.pairs])
        measure = self.family.squared_lengths(pairs)
        anchors, n_targets = np.ascontiguousarray(impostors.pairs[:, 0]), real.sum()
        push_weight = self.push_weight * impostors.n_parts

        def evaluate(matrix: Floats) -> tuple[float, Floats]:
            lengths = measure(matrix) if self.squared else measure(matrix).unsquared()
            pulled, pushed = np.split(lengths.values / self.margin, [n_targets])
            if np.isnan(lengths.values).any():
                return np.inf, np.zeros_like(matrix)
            radii = np.full((n, k), -np.inf)
            radii[real] = 1 + pulled
            value, on_targets, on_impostors = 0.0, np.ones((n, k)), np.zeros(len(pushed))
            for column in range(k):
                excess = radii[:, column].take(anchors) - pushed
                violated = np.flatnonzero(excess > 0)
                value += push_weight * excess[violated].sum()
                on_targets[:, column] += push_weight * np.bincount(anchors[violated], minlength=n)
                on_impostors[violated] -= push_weight
            gradient = lengths.gradient(np.concatenate([on_targets[real], on_impostors]))
            penalty, penalty_gradient = self._penalty(matrix)
            return value + pulled.sum() + penalty, gradient / self.margin + penalty_gradient

        return evaluate

    def _penalty(self, matrix: Floats) -> tuple[float, Floats]:
        if self.regularization == 0:
            return 0.0, np.zeros_like(matrix)
        value, gradient = self.family.penalty(matrix)
        return self.regularization * value, self.regularization * gradient

    def impostors(self, matrix: Floats, n_parts: int) -> Impostors:
        """Return the impostors under L, in at least `n_parts` parts: as many as the limit needs."""
        rows = neighbour_pairs(self.targets)
        squares = self.family.squared_lengths(rows)(matrix).values
        radii = np.zeros(len(self.codes))
        np.fmax.at(radii, rows[:, 0], self.margin + (squares if self.squared else np.sqrt(squares)))
        squared_radii = _SLACK * (radii if self.squared else radii**2)
        manifold, moved = self.family.at(matrix)
        while True:
            parts = self.ranks % n_parts
            pairs = find_impostors(
                manifold,
                moved,
                self.codes,
                squared_radii,
                parts,
                self.pair_limit,
                self.family.distances,
            )
            if pairs is not None:
                if self.groups is not None:
                    pairs = pairs[self.groups[pairs[:, 0]] != self.groups[pairs[:, 1]]]
                return Impostors(pairs, n_parts)
            n_parts *= 2

    def merged(self, old: Impostors, new: Impostors) -> Impostors:
        """Return both sets, in the parts of the new one."""
        parts, n = self.ranks % new.n_parts, len(self.codes)
        kept = old.pairs[parts[old.pairs[:, 0]] == parts[old.pairs[:, 1]]]
        keys = np.sort(np.concatenate([kept, new.pairs]) @ [n, 1])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return Impostors(np.column_stack(np.divmod(keys, n)), new.n_parts)


@dataclass(frozen=True)
class Survey:
    """The whole of a loss at one L, and the impostors there."""

    loss: MarginLoss
    matrix: Floats
    impostors: Impostors
    value: float


def minimize(
    start: Survey, region: Region, max_steps: int, tol: float, advance: Callable[[int], None]
) -> Descent:
    """Alternate a few steps among the impostors known with a search for all of them.

    Steps that the search shows to have raised the whole loss are taken back, and taken again with
    the impostors that they met.
    """
    loss, matrix, known, value = start.loss, start.matrix, start.impostors, start.value
    n_steps, stride = 0, _FIRST_STEPS
    while n_steps < max_steps:
        tolerance = tol * value
        steps = min(stride, max_steps - n_steps)
        trial = descend(loss.objective(known), matrix, region, steps, tolerance, advance)
        n_steps += trial.n_steps
        promised = value - trial.value
        try:
            there = survey(loss, trial.matrix, max(1, known.n_parts // 2))
            whole, found = there.value, there.impostors
        except SolverError:
            whole, found = np.inf, known
        if found.n_parts != known.n_parts:  # Losses compare only on one sample of the pairs.
            value = survey(loss, matrix, found.n_parts).value
        gain = value - whole
        if gain > 0:
            value, matrix = whole, trial.matrix
        if gain > _TRUSTED * promised:
            known, stride = found, min(2 * stride, _MOST_STEPS)
        else:
            known, n_known = loss.merged(known, found), len(known.pairs)
            if gain <= 0 and len(known.pairs) <= n_known:
                stride //= 2  # Nothing was learned: the same steps would fail in the same way.
        if stride == 0 or not promised > tolerance * trial.n_steps:
            return Descent(matrix, value, n_steps, settled=True)
    return Descent(matrix, value, n_steps, settled=False)


def survey(loss: MarginLoss, matrix: Floats, n_parts: int = 1) -> Survey:
    """Find all the impostors under L, and with them the whole loss."""
    impostors = loss.impostors(matrix, n_parts)
    return Survey(loss, matrix, impostors, loss.objective(impostors)(matrix)[0])

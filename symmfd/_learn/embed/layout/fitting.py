"""Fit a layout: try several starts on a few of the points, and improve the best on all of them.

The starts are classical MDS at several sizes and, in up to four dimensions, layouts on a random
sample of the manifold, which can wrap round a hole. Two periods or a gluing add layouts by
deterministic annealing. The best is relaxed by L-BFGS, between jumps of single points.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.progress import progress
from symmfd._learn.distances import DEFAULT, Distances
from symmfd._learn.embed.layout.budget import affordable_partners, budget_of
from symmfd._learn.embed.layout.chart import Chart, survey
from symmfd._learn.embed.layout.jumps import jumped, nudged
from symmfd._learn.embed.layout.relaxation import Relaxed, relax
from symmfd._learn.embed.layout.starts import (
    MOST_DIMENSIONS_FOR_SITES,
    best_sites,
    classical,
    lengths_between,
    on_sites,
)
from symmfd._learn.embed.layout.stress import FlatStress, PairStress, Stress
from symmfd._learn.embed.layout.targets import TargetPairs, Targets, from_matrix
from symmfd._learn.parameters import Parameters
from symmfd._manifold.manifold import Manifold, internals

_TRIAL_STEPS = 25
_RADII_OF_STARTS = (0.25, 1.0)
# A trial sees few points, so a start must beat those listed before it by this factor.
_CLEARLY_BETTER = 0.9
_SMALLEST_IN_RADII = 1e-3
# In many dimensions a few landmarks fit each other best far out, where the rest find no places.
_LANDMARKS_SHARE_OF_REACH = 0.3
_ROUNDS_OF_JUMPS = 5
_STEPS_BETWEEN_JUMPS = 25
_ROUGH_TOLERANCE = 1e-3
_JITTER = 1e-11


@dataclass(frozen=True)
class Effort:
    max_steps: int = 300
    tolerance: float | None = None
    distances: Distances = DEFAULT
    share_of_reach: float = 1.0

    def tolerance_for(self, targets: Targets) -> float:
        """The given tolerance, or a default that is looser where pairs are only sampled."""
        if self.tolerance is not None:
            return self.tolerance
        return 1e-5 if targets.has_every_pair else 3e-4


@dataclass(frozen=True)
class Layout:
    """Distances between `points` are about `scale` times the dissimilarities."""

    manifold: Manifold
    points: Floats
    scale: float
    stress: float = 0.0
    n_steps: int = 0
    n_unsolved: int = 0

    def in_units_of(self, parameters: Parameters | None) -> "Layout":
        """The same layout with a scale of 1, if the learned parameters can absorb the scale."""
        scaled = None if parameters is None else parameters.rescaled(self.manifold, 1 / self.scale)
        return self if scaled is None else replace(self, manifold=scaled, scale=1.0)


def lay_out(
    manifold: Manifold,
    targets: Targets,
    effort: Effort,
    rng: np.random.Generator,
) -> Layout:
    if targets.anchored:
        return _around_landmarks(manifold, targets, effort, rng)
    unit = float(targets.rows.max())
    if not targets.pairs.values.any():
        return Layout(manifold, np.tile(survey(manifold, rng).centre, (targets.n_points, 1)), 1.0)
    problem = _Problem(manifold, targets.divided_by(unit), rng, effort.distances)
    with progress("Embedding", effort.max_steps) as advance:
        if internals(manifold).is_scale_free:
            end = problem.improve(*problem.flat_start(), effort, advance)
            points, scale = unit * (end.fit.points - end.fit.points.mean(axis=0)), 1.0
        else:
            end = problem.improve(*problem.curved_start(unit, effort), effort, advance)
            points, scale = internals(manifold).wrap(end.fit.points), end.fit.scale / unit
    return Layout(manifold, points, scale, float(end.fit.stress), end.n_steps, end.fit.n_unsolved)


def _around_landmarks(
    manifold: Manifold,
    targets: Targets,
    effort: Effort,
    rng: np.random.Generator,
) -> Layout:
    """Lay out the landmarks by themselves, and then the rest with the landmarks held still.

    Fitted together, the landmarks would huddle in the middle with all the rest in a ring round
    them: nothing says how far the rest are from each other.
    """
    landmarks, n_points = targets.landmarks, targets.n_points
    n_partners = affordable_partners(manifold, len(landmarks))
    among = from_matrix(targets.rows[:, landmarks], n_partners, rng)
    share = 1.0 if manifold.dim <= MOST_DIMENSIONS_FOR_SITES else _LANDMARKS_SHARE_OF_REACH
    core = lay_out(manifold, among, replace(effort, share_of_reach=share), rng)
    between = lengths_between(manifold, core.points, None, effort.distances.n_jobs) / core.scale
    start = core.points[best_sites(between, targets.rows)]
    if not targets.pairs.values.any():
        return replace(core, points=start)
    unit = float(targets.rows.max())
    diameter = core.scale * unit
    start = nudged(manifold, start, diameter, rng)
    start[landmarks] = core.points
    stress = PairStress(
        manifold,
        targets.pairs.divided_by(unit),
        n_points,
        (diameter, diameter),
        effort.distances,
        landmarks,
    )
    with progress("Embedding", effort.max_steps) as advance:
        end = relax(
            manifold, stress, start, effort.max_steps, effort.tolerance_for(targets), advance
        )
    points = internals(manifold).wrap(end.fit.points)
    return Layout(
        manifold, points, core.scale, float(end.fit.stress), end.n_steps, end.fit.n_unsolved
    )


def classical_layout(manifold: Manifold, targets: Targets, rng: np.random.Generator) -> Floats:
    """Return classical MDS, unrelaxed, on a patch that is small enough to be nearly flat."""
    chart = survey(manifold, rng)
    flat = classical(targets, manifold.dim, rng)
    return chart.outwards(flat * (_RADII_OF_STARTS[0] * chart.radius / _spread(flat)))


def _spread(points: Floats) -> float:
    return float(np.sqrt(np.mean(np.sum(points**2, axis=1)))) or 1.0


@dataclass(frozen=True)
class _Problem:
    """A layout problem, scaled so that its largest dissimilarity is 1."""

    manifold: Manifold
    targets: Targets
    rng: np.random.Generator
    distances: Distances

    def improve(
        self, start: Floats, stress: Stress, effort: Effort, advance: Callable[[int], None]
    ) -> Relaxed:
        """Relax roughly and jump, in turns, for as long as that pays; then relax fully."""
        left = effort.max_steps

        def relaxed(points: Floats, steps: int, tolerance: float) -> Relaxed:
            nonlocal left
            end = relax(self.manifold, stress, points, min(steps, left), tolerance, advance)
            left -= end.n_steps
            return end

        if self.manifold.dim <= MOST_DIMENSIONS_FOR_SITES:
            best = relaxed(start, _STEPS_BETWEEN_JUMPS, _ROUGH_TOLERANCE).fit
            for _ in range(min(_ROUNDS_OF_JUMPS, left // (2 * _STEPS_BETWEEN_JUMPS))):
                points = jumped(self.manifold, self.targets, best, self.rng, self.distances.n_jobs)
                if points is None:
                    break
                fit = relaxed(points, _STEPS_BETWEEN_JUMPS, _ROUGH_TOLERANCE).fit
                if fit.stress >= best.stress:
                    break
                best = fit
            start = best.points
        return Relaxed(
            relaxed(start, left, effort.tolerance_for(self.targets)).fit, effort.max_steps - left
        )

    def flat_start(self) -> tuple[Floats, Stress]:
        targets = self.targets
        metric = self.manifold.metric(np.zeros(self.manifold.dim))
        factor = np.asarray(np.linalg.cholesky(metric).T, dtype=np.float64)
        start = self._classical() @ np.linalg.pinv(factor).T
        if targets.has_every_pair and targets.pairs.weights is None:
            return start, FlatStress(targets.rows, factor, self.distances.n_jobs)
        return start, self._stress(targets.pairs, targets.n_points, (1.0, 1.0))

    def curved_start(self, unit: float, effort: Effort) -> tuple[Floats, Stress]:
        """Choose a start. At the scale `unit`, the user's dissimilarities would be distances."""
        chart, targets = survey(self.manifold, self.rng), self.targets
        reach = effort.share_of_reach * chart.reach
        scales = (min(_SMALLEST_IN_RADII * chart.radius, reach), 2 * reach)
        core = self.rng.permutation(len(targets.landmarks))
        starts = self._starts(chart, core, unit if scales[0] < unit < scales[1] else None)
        stress = self._stress(targets.pairs, targets.n_points, scales)
        return self._most_promising(starts, core, scales), stress

    def _starts(self, chart: Chart, core: Ints, scale: float | None) -> list[Floats]:
        flat = self._classical()
        sizes = [radii * chart.radius / _spread(flat) for radii in _RADII_OF_STARTS]
        starts = [chart.outwards(flat * size) for size in (*sizes, scale) if size is not None]
        if self.manifold.dim <= MOST_DIMENSIONS_FOR_SITES:
            placed = on_sites(self.manifold, self.targets, core, self.rng, self.distances.n_jobs)
            starts += [nudged(self.manifold, points, chart.radius, self.rng) for points in placed]
        return starts

    def _most_promising(
        self, starts: list[Floats], core: Ints, scales: tuple[float, float]
    ) -> Floats:
        core = core[: budget_of(self.manifold).trial_points + 2 * self.manifold.dim]
        members = self.targets.landmarks[core]
        first, second = np.triu_indices(len(core), 1)
        pairs = TargetPairs(first, second, self.targets.rows[core[first], members[second]])
        if not pairs.values.any():
            return starts[0]
        stress = self._stress(pairs, len(core), scales)
        best, lowest = starts[0], np.inf
        for start in starts:
            trial = relax(self.manifold, stress, start[members], _TRIAL_STEPS, _ROUGH_TOLERANCE)
            if trial.fit.stress < _CLEARLY_BETTER * lowest:
                best, lowest = start, trial.fit.stress
        return best

    def _classical(self) -> Floats:
        """Classical MDS, with a jitter: coincident points have no gradient to part them."""
        points = classical(self.targets, self.manifold.dim, self.rng)
        return points + _JITTER * self.rng.standard_normal(points.shape)

    def _stress(self, pairs: TargetPairs, n_points: int, scales: tuple[float, float]) -> Stress:
        return PairStress(self.manifold, pairs, n_points, scales, self.distances)

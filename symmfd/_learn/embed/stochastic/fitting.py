"""Fit a layout by stochastic descent: where it starts, how long it runs, and its scale."""

from dataclasses import replace

import numpy as np

from symmfd._base.progress import progress
from symmfd._learn.distances import Distances
from symmfd._learn.embed.layout.budget import has_quick_distances
from symmfd._learn.embed.layout.chart import survey
from symmfd._learn.embed.layout.fitting import Effort, Layout
from symmfd._learn.embed.stochastic.adam import Placement
from symmfd._learn.embed.stochastic.any_manifold import AnyManifold
from symmfd._learn.embed.stochastic.choice import best_product
from symmfd._learn.embed.stochastic.descent import Schedule, descend
from symmfd._learn.embed.stochastic.known import Known
from symmfd._learn.embed.stochastic.model_product import Candidate, Factor, ModelProduct
from symmfd._manifold.manifold import Manifold, internals

_IN_FLAT_SPACE = Schedule(3000, 48)
_BY_FORMULA = Schedule(1500, 32)
_BY_SOLVER = Schedule(300, 0)
# The step scale after a layout by the stress. Larger steps would undo its order round a hole or a
# circle.
_CAREFUL = 0.3
_FIRST_RADIUS = 1 / 3
# Fewer points than this settle in fewer steps.
_FULL_EFFORT_POINTS, _LEAST_EFFORT = 1000, 0.5
_PAIRS_FOR_THE_SCALE = 40_000
# Within these units of dissimilarity, the weights take the scale and their squares still fit.
_FOLDED_UNITS = 1e-30, 1e30


def on_best_product(known: Known, loss: str, effort: Effort, rng: np.random.Generator) -> Layout:
    placement, n_steps = best_product(
        known, loss, _share(effort, known), rng, effort.distances.n_jobs
    )
    unit = known.unit / _stretch(placement, known, loss)
    folded = unit if _FOLDED_UNITS[0] < unit < _FOLDED_UNITS[1] else 1.0
    manifold, points = placement.on_manifold(folded)
    return Layout(manifold, points, folded / unit, n_steps=n_steps)


def on_given_manifold(
    manifold: Manifold,
    known: Known,
    start: Layout | None,
    loss: str,
    names: list[str],
    effort: Effort,
    rng: np.random.Generator,
) -> Layout:
    placement: ModelProduct | AnyManifold
    if internals(manifold).is_scale_free and not names:
        placement = ModelProduct(Candidate((Factor(0, known.dim),)), known.flat)
        schedule = _IN_FLAT_SPACE
    else:
        placement, schedule = _start(manifold, known, start, names, rng, effort.distances)
    schedule = schedule.scaled(_share(effort, known))
    with progress("Embedding", schedule.n_steps) as advance:
        descend(placement, known, loss, schedule, rng, advance)
    unit = known.unit / _stretch(placement, known, loss)
    if isinstance(placement, ModelProduct):
        root = np.linalg.cholesky(manifold.metric(np.zeros(manifold.dim)))
        points = unit * placement.flat_points() @ np.linalg.inv(root)
        return Layout(manifold, points - points.mean(axis=0), 1.0, n_steps=schedule.n_steps)
    points = internals(placement.manifold).wrap(placement.points)
    layout = Layout(placement.manifold, points, placement.scale / unit, n_steps=schedule.n_steps)
    return layout.in_units_of(placement.parameters)


def _start(
    manifold: Manifold,
    known: Known,
    start: Layout | None,
    names: list[str],
    rng: np.random.Generator,
    distances: Distances,
) -> tuple[AnyManifold, Schedule]:
    manifold = manifold if start is None else start.manifold
    chart, is_quick = survey(manifold, rng), has_quick_distances(manifold)
    schedule, largest = _BY_FORMULA if is_quick else _BY_SOLVER, 2 * chart.reach / known.rows.max()
    if start is not None:
        points, scale = start.points, start.scale * known.unit
        schedule = replace(schedule, step_scale=_CAREFUL)
    else:
        flat = known.flat[:, : known.dim]
        scale = _FIRST_RADIUS * chart.radius / np.sqrt(np.mean(np.sum(flat**2, axis=1)))
        points = chart.outwards(scale * flat)
    scales = 0.0, max(scale, float(largest))
    return AnyManifold(manifold, points, scale, scales, names, distances), schedule


def _share(effort: Effort, known: Known) -> float:
    """The share of a schedule's steps to take."""
    by_size = np.clip(np.sqrt(known.n_points / _FULL_EFFORT_POINTS), _LEAST_EFFORT, 1)
    return float(by_size * effort.max_steps / Effort.max_steps)


def _stretch(placement: Placement, known: Known, loss: str) -> float:
    """The ratio of lengths to dissimilarities. For a ranking, least squares set it."""
    if loss != "ranking":
        return 1.0
    pairs = known.pairs[:: 1 + len(known.pairs) // _PAIRS_FOR_THE_SCALE]
    lengths = placement.between(pairs.first, pairs.second).lengths
    return float(lengths @ lengths / (lengths @ pairs.values)) if lengths @ pairs.values else 1.0

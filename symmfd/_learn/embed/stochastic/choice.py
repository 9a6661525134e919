"""Choose a product of model spaces by successive halving: short trials of many, then of few."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symmfd._base.progress import progress
from symmfd._base.threads import in_threads
from symmfd._learn.embed.stochastic.descent import Schedule, descend
from symmfd._learn.embed.stochastic.known import Known
from symmfd._learn.embed.stochastic.model_product import Candidate, Factor, ModelProduct

# Each round of trials: its schedule, the most points that it sees, and how many candidates go on.
_ROUNDS = ((Schedule(400, 32), 1200, 5), (Schedule(1500, 48), 5000, 1))
_FINAL = Schedule(10_000, 48)
# Many points gain more from further partners in a step than from further steps.
_POINTS_PER_PARTNER, _MOST_PARTNERS = 40, 128
# The ranking loss converges in this share of the steps that the distortion needs.
_RANKING_SHARE = 0.3
# For each further factor a loss counts this much more, so that a tie goes to the simpler space.
_COST_OF_A_FACTOR = 0.005
# The signs of the factors' curvatures. A factor that should be flat gets there by its weight.
_SIGNS = (
    *((0,), (-1,), (1,), (-1, -1), (-1, 1), (1, 1), (-1, 0), (1, 0)),
    *((-1, -1, -1), (-1, -1, 1), (-1, 1, 1), (-1, -1, 1, 1), (-1, -1, -1, -1, -1)),
)


def candidates(dim: int) -> list[Candidate]:
    """Products with `dim` dimensions in all, shared about evenly, or unevenly between two kinds."""
    found = []
    for signs in _SIGNS:
        sizes = [len(part) for part in np.array_split(range(dim), len(signs))]
        uneven = [[dim - tenths * dim // 10, tenths * dim // 10] for tenths in (4, 3)]
        splits = [sizes, *uneven] if signs == (-1, 1) else [sizes]
        found += [tuple(map(Factor, signs, split)) for split in splits]
    # A hyperbolic line is a flat one.
    usable = (each for each in found if all(f.dim > (f.sign < 0) for f in each))
    return [
        Candidate(factors, order) for factors in dict.fromkeys(usable) for order in _orders(factors)
    ]


def _orders(factors: tuple[Factor, ...]) -> tuple[int, ...]:
    """The starts to try. Spheres get several, as points on one patch seldom spread all round."""
    if not any(factor.sign > 0 for factor in factors):
        return (0,)
    return (0, 1) if len(set(factors)) == 1 else (0, 1, -1)


def best_product(
    known: Known, loss: str, effort: float, rng: np.random.Generator, n_jobs: int | None
) -> tuple[ModelProduct, int]:
    """Return the points on the chosen product, and the steps of their descent."""
    products = candidates(known.dim)
    effort *= _RANKING_SHARE if loss == "ranking" else 1
    rounds = [(plan.scaled(effort), min(most, known.n_points), few) for plan, most, few in _ROUNDS]
    partners = min(max(known.n_points // _POINTS_PER_PARTNER, _FINAL.n_sources), _MOST_PARTNERS)
    final = replace(_FINAL, n_sources=partners).scaled(effort * _FINAL.n_sources / partners)
    counts = [len(products), *(few for _, _, few in rounds)]
    work = sum(plan.n_steps * n * k for (plan, n, _), k in zip(rounds, counts, strict=False))
    with progress("Embedding", work + final.n_steps * known.n_points) as advance:
        for schedule, n_points, n_kept in rounds:
            losses = _trials(products, known, n_points, loss, schedule, rng, n_jobs, advance)
            products = [products[k] for k in np.argsort(losses, kind="stable")[:n_kept]]
        placement = ModelProduct(products[0], known.flat)
        descend(placement, known, loss, final, rng, lambda steps: advance(steps * known.n_points))
    return placement, final.n_steps


def _trials(
    products: list[Candidate],
    known: Known,
    n_points: int,
    loss: str,
    schedule: Schedule,
    rng: np.random.Generator,
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> list[float]:
    if n_points < known.n_points:
        # Among a sample few points still have their nearest, so there is no ranking to try.
        known, loss = known.thinned(n_points, rng), loss.replace("ranking", "distortion")
    seed = rng.integers(2**63)

    def trial(candidate: Candidate) -> float:
        placement, own = ModelProduct(candidate, known.flat), np.random.default_rng(seed)
        value = descend(placement, known, loss, schedule, own, lambda steps: None).value(placement)
        return value * (1 + _COST_OF_A_FACTOR * len(candidate.factors))

    losses = []
    for value in in_threads(trial, products, n_jobs):
        losses.append(value)
        advance(schedule.n_steps * n_points)
    return losses

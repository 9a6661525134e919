"""The schedule of a stochastic descent."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symmfd._learn.embed.stochastic.adam import Placement
from symmfd._learn.embed.stochastic.known import Known
from symmfd._learn.embed.stochastic.pair_loss import PairLoss
from symmfd._learn.embed.stochastic.ranking import RankingLoss

LOSSES = ("stress", "distortion", "ranking")

# The first steps' length: in mean dissimilarities, and for the ranking in those to the nearest.
_STEP, _RANKING_STEP = 0.15, 0.5
# Bounds on how fast the logarithm of a weight or a scale changes: in a whole descent, and in one
# step. Curvature that grows quickly locks the points into their first order.
_GROWTH, _FASTEST_GROWTH = 24.0, 0.05
_WARM_UP = 20
# A descent on the ranking begins on the distortion, for this share of its steps.
_BEFORE_RANKING = 0.5


@dataclass(frozen=True)
class Schedule:
    n_steps: int
    #: The partners of each point in a step.
    n_sources: int
    #: Multiplies the step length. It is below 1 for a start that is already good.
    step_scale: float = 1.0

    def scaled(self, share: float) -> "Schedule":
        return replace(self, n_steps=max(2, round(share * self.n_steps)))


def descend(
    placement: Placement,
    known: Known,
    loss: str,
    schedule: Schedule,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> PairLoss | RankingLoss:
    """Move the points. Return the loss, for its `value`."""
    by_pairs = PairLoss(known, loss != "stress", schedule.n_sources, rng)
    n_steps, step_scale = schedule.n_steps, schedule.step_scale
    n_first = round(_BEFORE_RANKING * n_steps) if loss == "ranking" else n_steps
    _run(placement, by_pairs, n_first, step_scale * _STEP, step_scale, advance)
    if loss != "ranking":
        return by_pairs
    ranking = RankingLoss(known, rng)
    length = step_scale * _RANKING_STEP * ranking.spacing
    _run(placement, ranking, n_steps - n_first, length, 0.1, advance)
    return ranking


def _run(
    placement: Placement,
    loss: PairLoss | RankingLoss,
    n_steps: int,
    length: float,
    step_scale: float,
    advance: Callable[[int], None],
) -> None:
    for step in range(n_steps):
        loss.pull(placement, step / n_steps)
        share = min(1, (step + 1) / _WARM_UP) * (1 - step / n_steps)
        placement.step(share * length, share * step_scale * min(_GROWTH / n_steps, _FASTEST_GROWTH))
        advance(1)

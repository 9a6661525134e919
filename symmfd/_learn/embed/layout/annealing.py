"""Assign points to sites by deterministic annealing, for spaces with several ways round.

Placed one by one, points round a torus's tube agree only with their neighbours, and whole sectors
end up mirrored. Here each has a chance of being at every site. As the temperature falls, the
broadest pattern sets first, everywhere at once.
"""

import numpy as np

from symmfd._base.arrays import Floats, Ints

_RESTARTS, _STEPS = 10, 120
# The range of temperatures, in units of the variance of the wanted distances.
_HOTTEST, _COLDEST = 0.3, 1e-3
# The share of the old probabilities that a step keeps. Without it, updating all points at once
# oscillates.
_DAMPING = 0.3
_SOFTENING = 0.3


def annealed(lengths: Floats, wanted: Floats, count: int, rng: np.random.Generator) -> list[Ints]:
    """Return the `count` best of several assignments, each a site for every row of `wanted`."""
    lengths = (lengths * np.sqrt(np.mean(wanted**2) / np.mean(lengths**2))).astype(np.float32)
    even = 1 - np.eye(len(wanted))
    # Near pairs reveal the small circles, and far pairs the large ones, so both weightings are
    # tried.
    weightings = even, even / (wanted + _SOFTENING * wanted.mean())
    tries = [_anneal(lengths, wanted, weightings[k % 2], rng) for k in range(_RESTARTS)]

    def misfit(sites: Ints) -> float:
        found = lengths[np.ix_(sites, sites)]
        return -float(np.vdot(found, wanted) / (np.linalg.norm(found) or 1.0))

    return sorted(tries, key=misfit)[:count]


def _anneal(lengths: np.ndarray, wanted: Floats, weights: Floats, rng: np.random.Generator) -> Ints:
    shares = (weights / weights.sum(axis=1).mean()).astype(np.float32)
    pulls, squares, scale = (shares * wanted).astype(np.float32), lengths**2, 1.0
    chances = rng.random((len(wanted), len(lengths)), dtype=np.float32) ** 4
    chances /= chances.sum(axis=1, keepdims=True)
    for step, temperature in enumerate(np.geomspace(_HOTTEST, _COLDEST, _STEPS) * wanted.var()):
        # The expected Σ w (scale·ρ − δ)² of each point at each site, less a constant.
        quadratic, linear = shares @ (chances @ squares), pulls @ (chances @ lengths)
        if 2 * step > _STEPS and (size := np.vdot(chances, quadratic)):
            scale = float(np.vdot(chances, linear) / size)
        costs = scale**2 * quadratic - 2 * scale * linear
        odds = np.exp(
            np.maximum((costs.min(axis=1, keepdims=True) - costs) / float(temperature), -30)
        )
        chances = _DAMPING * chances + (1 - _DAMPING) * odds / odds.sum(axis=1, keepdims=True)
    return np.asarray(chances.argmax(axis=1))

"""Rules for a sum over the integers and an integral over the line.

Each is the trapezoid rule after a change of variable, so for a smooth density its error falls
exponentially with the number of nodes (Takahasi and Mori's double exponential rules are of this
kind).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask

# Beyond these a density has no digits left.
_FARTHEST, _LARGEST_COUNT = 1e40, 1e13
# The counts that are summed one by one before the nodes spread, and how quickly that sets in.
_HEAD, _ONSET = 24, 4


@dataclass(frozen=True)
class Rule:
    nodes: Floats
    weights: Floats

    def take(self, which: Mask) -> Rule:
        return Rule(self.nodes[which], self.weights[which])

    def with_mirror_image(self, centre: float = 0.0) -> Rule:
        nodes = np.concatenate([2 * centre - self.nodes[::-1], self.nodes])
        return Rule(nodes, np.concatenate([self.weights[::-1], self.weights]))


#: Maps a step size to a rule. A smaller step gives a finer rule.
Scheme = Callable[[float], Rule]


def _after(change: Callable[[Any], Any], reach: float, start: float = 0.0) -> Scheme:
    def rule(step: float) -> Rule:
        t = (np.arange(math.floor(start / step), math.ceil(reach / step)) + 0.5) * step
        # A complex step gives the slope to full precision.
        moved = change(t + 1e-30j)
        return Rule(moved.real, step * 1e30 * moved.imag).take(np.abs(moved.real) < _FARTHEST)

    return rule


def _both_ways(half: Scheme) -> Scheme:
    return lambda step: half(step).with_mirror_image()


#: Schemes for densities on the whole line, from the lightest tails to the heaviest.
ON_THE_LINE = [
    _both_ways(_after(lambda t: 4 * np.sinh(t / 2), 16)),
    _both_ways(_after(np.sinh, 50)),
    _both_ways(_after(lambda t: np.sinh(3 * np.sinh(t / 3)), 13)),
]
#: For a density with a crease at 0.
ON_HALF_LINES = [
    _both_ways(_after(lambda t: np.exp(t - np.exp(-t)), 50, -4)),
    _both_ways(_after(lambda t: np.exp(3 * np.sinh(t / 3)), 13, -11)),
]


def over_counts(lower: float, upper: float) -> Scheme:
    """Rules for a sum over counts: the first ones singly, and the rest as an integral."""
    from scipy.special import erfc

    def rule(step: float) -> Rule:
        if math.isfinite(upper - lower):
            return Rule(np.arange(lower, upper + 1), np.ones(int(upper - lower) + 1))
        pace = 4 / step
        t = np.arange(-_HEAD, math.ceil(17 * pace), dtype=float)
        inner, onset = t / (6 * pace), erfc(-t / _ONSET) / 2
        growth = np.exp(6 * np.sinh(inner))
        rise = np.exp(-((t / _ONSET) ** 2)) / (_ONSET * math.sqrt(math.pi))
        counts = t + _HEAD + np.round(onset * growth, 15)
        weights = 1 + growth * (rise + onset * np.cosh(inner) / pace)
        counted = Rule(counts, weights).take(counts < _LARGEST_COUNT)
        if math.isinf(lower) and math.isinf(upper):
            return counted.with_mirror_image(-0.5)
        nodes = lower + counted.nodes if math.isfinite(lower) else upper - counted.nodes
        return Rule(nodes, counted.weights)

    return rule

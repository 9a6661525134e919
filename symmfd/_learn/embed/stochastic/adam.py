"""Adam's averages, and what a descent asks of the points that it moves."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from symmfd._base.arrays import Floats, Ints

#: Adam's decay rates, for the mean of a point's gradient and of its square.
MOMENTUM = 0.95


class Measured(NamedTuple):
    """Lengths, in units of the mean dissimilarity."""

    lengths: np.ndarray
    #: Takes the loss's slope in each length, and adds what follows to the pending gradient.
    backward: Callable[[np.ndarray], None]


class Placement(Protocol):
    """Points on some space, with the gradient that has accumulated since the last step."""

    #: Whether a distance is so cheap that every step may have new pairs.
    is_quick: bool

    def across(self, sources: Ints, part: slice) -> Measured:
        """From each source to each of some points: (sources, points). Only the latter will move."""

    def between(self, first: Ints, second: Ints) -> Measured:
        """The lengths of listed pairs. The same array `first` must mean the same pairs."""

    def lengths(self, sources: Ints) -> np.ndarray:
        """From each source to every point, with no gradient."""

    def step(self, length: float, growth: float) -> None:
        """Move each point by up to about `length`, and the logs of scales by about `growth`."""


class RootMeanSquare:
    """Adam's second moment, unbiased."""

    def __init__(self, memory: float) -> None:
        self._memory, self._share = memory, 0.0
        self._mean: Any = 0.0

    def __call__(self, squares: Any) -> Floats:
        self._mean = self._memory * self._mean + (1 - self._memory) * squares
        self._share = self._memory * self._share + (1 - self._memory)
        return np.sqrt(self._mean / self._share) + 1e-30


class Adam:
    """Adam for plain numbers: each gradient becomes a step with entries of about 1 or less."""

    def __init__(self) -> None:
        self._size = RootMeanSquare(0.99)
        self._mean: Any = 0.0

    def __call__(self, gradient: Any) -> Floats:
        self._mean = 0.9 * self._mean + 0.1 * gradient
        return -self._mean / self._size(gradient**2)

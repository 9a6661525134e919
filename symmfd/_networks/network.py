"""A model's values and first derivatives at any number of points, in bounded memory."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError
from symmfd._base.locks import Lock
from symmfd._base.threads import checkpoint


class Calls(Protocol):
    """What a framework provides. Each method is one call of the model F, on points (n, dim)."""

    #: The machine epsilon of the least precise step.
    epsilon: float
    #: How many points fit in one call.
    batch: int

    def values(self, points: Floats) -> Floats:
        """F, flattened to (n, ambient dim)."""

    def rates(self, points: Floats, directions: Floats) -> Floats | None:
        """The Jacobian times each direction. None if the framework cannot give that."""

    def chords(self, points: Floats, joined: Mask) -> Floats:
        """|F(x[i + 1]) - F(x[i])|^2 where `joined[i]`, and 0 elsewhere."""

    def chords_and_gradient(self, points: Floats, joined: Mask) -> tuple[Floats, Floats]:
        """As `chords`, with the gradient of their sum by one vector-Jacobian product."""


def batch_size(bytes_per_point: float, is_on_cpu: bool) -> int:
    """On a CPU, batches of 512 measured fastest: larger ones fall out of the cache."""
    memory, most = (64 << 20, 512) if is_on_cpu else (1 << 30, 1 << 14)
    return int(np.clip(memory // bytes_per_point, 4, most))


def agree(first: Floats, second: Floats, epsilon: float, size: float) -> bool:
    """Whether two results are equal, but for the rounding that another batch shape may cause."""
    return bool(np.abs(first - second).max() <= min(16 * epsilon ** (2 / 3), 0.03) * size)


class Network:
    """A model, with batching and a check that it has not changed.

    The model is not copied, so each call first confirms that it is still the same map. Calls take
    turns: a model need not be safe to share among threads, and has threads of its own.
    """

    def __init__(self, calls: Calls, probes: Floats) -> None:
        self._calls, self._lock, self._probes = calls, Lock(), probes[:2]
        self.epsilon = calls.epsilon
        self._images = calls.values(self._probes)
        self.ambient_dim = self._images.shape[1]
        #: The length of a typical image, which rounding errors are a share of.
        self.size = float(np.linalg.norm(self._images, axis=1).max())
        #: Tells this model from others, across pickling too.
        self.identity = uuid.uuid4().hex

    def values(self, points: Floats) -> Floats:
        rows = np.concatenate([self._probes, points])
        values = np.empty((len(rows), self.ambient_dim))
        for part in self._batches(len(rows)):
            with self._lock:
                values[part] = self._calls.values(rows[part])
        self._require_unchanged(values[:2], self._images)
        return values[2:]

    def rates(self, points: Floats, directions: Floats, steps: Floats) -> Floats:
        """J v, by central differences over these multiples of v if the framework has no way."""
        rates = np.empty((len(points), self.ambient_dim))
        for part in self._batches(len(points)):
            with self._lock:
                found = self._calls.rates(points[part], directions[part])
            if found is None:
                shift = steps[part, None] * directions[part]
                change = self.values(points[part] + shift) - self.values(points[part] - shift)
                found = change / (2 * steps[part, None])
            rates[part] = found
        self.values(points[:0])
        return rates

    def chords(self, lines: Floats) -> Floats:
        """The squared ambient chords of polylines (n, vertices, dim): (n, vertices - 1)."""
        return self._along(lines, with_gradient=False)[0]

    def chords_and_gradient(self, lines: Floats) -> tuple[Floats, Floats]:
        """As `chords`, with the gradient of each polyline's sum in its vertices."""
        return self._along(lines, with_gradient=True)

    def _along(self, lines: Floats, with_gradient: bool) -> tuple[Floats, Floats]:
        """The polylines are laid end to end, and batches overlap by a point."""
        count, vertices, dim = lines.shape
        rows = np.concatenate([self._probes, lines.reshape(-1, dim)])
        joined = np.ones(len(rows), bool)
        joined[1::vertices] = False
        squares, gradient = np.zeros(len(rows)), np.zeros(rows.shape)
        for part in self._batches(len(rows) - 1):
            own = slice(part.start, part.stop + 1)
            with self._lock:
                if with_gradient:
                    squares[part], pull = self._calls.chords_and_gradient(rows[own], joined[part])
                    gradient[own] += pull
                else:
                    squares[part] = self._calls.chords(rows[own], joined[part])
        self._require_unchanged(np.sqrt(squares[0]), np.linalg.norm(np.diff(self._images, axis=0)))
        return squares[2:].reshape(count, vertices)[:, :-1], gradient[2:].reshape(lines.shape)

    def _batches(self, count: int) -> Iterator[slice]:
        """Slices of nearly equal sizes, each with room for one more point."""
        number = -(-count // (self._calls.batch - 1))
        for k in range(number):
            checkpoint()
            yield slice(k * count // number, (k + 1) * count // number)

    def _require_unchanged(self, now: Any, before: Any) -> None:
        if not agree(now, before, self.epsilon, self.size):
            raise InputError(
                "the model no longer gives the values that it gave when `pullback` was called."
                " If it was trained or changed since, call `pullback` again."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())

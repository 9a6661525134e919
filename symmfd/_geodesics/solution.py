"""The types that all solvers share: pairs going in, and solutions coming out."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Protocol, TypeGuard

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import building, cached_property

#: The relative error that rounding leaves in any length.
ROUNDING = 16 * float(np.finfo(float).eps)


class Status(IntEnum):
    """How the solving of a pair ended. A larger value is a worse end.

    >>> symmfd.load("sphere").geodesic([0, 0], [1, 1]).status
    <Status.OK: 0>
    """

    #: The length is within `error`, and `error` is within the tolerance.
    OK = 0
    #: The length is within `error`, but `error` is above the tolerance.
    IMPRECISE = 1
    #: This is the length of a path, but the search for a shorter one was not made or not finished.
    UNSEARCHED = 2
    #: No length was found.
    FAILED = 3
    #: The two points lie in parts of the domain that no path joins.
    NO_PATH = 4


@dataclass(frozen=True)
class Effort:
    """How much work a call allows, beside the tolerance that it asks for."""

    #: False asks for the geodesic that the chord leads to, with no search for a shorter one.
    search: bool = True
    #: When to stop, on a clock that stands still while code is compiled.
    deadline: float = math.inf

    @classmethod
    def lasting(cls, seconds: float, search: bool = True) -> Effort:
        return cls(search, building.clock() + seconds)

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - building.clock(), 0.0)

    @property
    def is_late(self) -> bool:
        return self.seconds_left == 0

    @property
    def untimed(self) -> Effort:
        """The same effort with no deadline, for results that are computed lazily."""
        return Effort(self.search)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process has another clock.
        return Effort.lasting, (self.seconds_left, self.search)


#: A search, and no deadline.
FULL_EFFORT = Effort()


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows of one array of points, so that work on a point is shared by its pairs."""

    points: Floats
    first: Ints
    second: Ints

    @classmethod
    def of(cls, a: Floats, b: Floats) -> Pairs:
        rows = np.arange(len(a))
        return cls(np.concatenate([a, b]), rows, rows + len(a))

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def a(self) -> Floats:
        return self.points.take(self.first, axis=0)

    @cached_property
    def b(self) -> Floats:
        return self.points.take(self.second, axis=0)

    def take(self, which: Ints | Mask | slice) -> Pairs:
        return Pairs(self.points, self.first[which], self.second[which])

    def compact(self) -> Pairs:
        """The same pairs, without most of the points that none of them uses."""
        if len(self.points) <= 2 * len(self):
            return self
        parts: list[Floats] = []
        rows = []
        for ends in self.first, self.second:
            lowest, highest = ends.min(), ends.max()
            is_dense = highest - lowest < len(ends)
            taken = sum(map(len, parts))
            parts.append(self.points[lowest : highest + 1] if is_dense else self.points[ends])
            rows.append(taken + (ends - lowest if is_dense else np.arange(len(ends))))
        return Pairs(np.concatenate(parts), *rows)


def by_source(first: Ints) -> tuple[Ints, Ints]:
    """Group pairs by their first point: each group's point, and the groups' offsets."""
    starts = np.flatnonzero(np.diff(first, prepend=-1))
    return first[starts], np.append(starts, len(first))


class Curves(Protocol):
    def at(self, t: Floats) -> Floats:
        """The base points at times t, of shape (pairs, len(t), dim)."""


@dataclass(frozen=True)
class CheckedCurves:
    """A method's own curves, and those of the general solver that it was checked against."""

    own: Curves
    reference: Curves

    def at(self, t: Floats) -> Floats:
        return self.own.at(t)


@dataclass(frozen=True)
class NoCurves:
    """For pairs that were not solved."""

    count: int
    dim: int

    def at(self, t: Floats) -> Floats:
        return np.full((self.count, len(t), self.dim), np.nan)


@dataclass(frozen=True)
class Solution:
    NUMBERS: ClassVar = ("length", "error", "status", "gradient")

    length: Floats
    error: Floats
    status: Ints
    #: The gradient of the length in a and in b: (pairs, 2, dim).
    gradient: Floats
    curves: Curves

    @classmethod
    def failed(cls, pairs: Pairs) -> Solution:
        count, dim = len(pairs), pairs.points.shape[1]
        length, status = np.full(count, np.nan), np.full(count, int(Status.FAILED))
        gradient = np.full((count, 2, dim), np.nan)
        return cls(length, length.copy(), status, gradient, NoCurves(count, dim))


class Solver(Protocol):
    #: How many pairs make a task of a useful size.
    batch: int

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        """`previous` is this solver's answer for nearby pairs, to start from without a search.

        Once `effort` is late, each pair gets its best path so far, with the status that it earns.
        """


class Direct(Solver, Protocol):
    """A solver that needs no path for a length, so that a whole matrix is cheap."""

    def matrix(self, rows: Floats, columns: Floats) -> tuple[Floats, Pairs]:
        """All the distances, and the pairs among them that still need `solve`."""


def is_direct(solver: Solver) -> TypeGuard[Direct]:
    return hasattr(solver, "matrix")

"""What every way of solving takes and gives."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Protocol, TypeGuard

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property

#: The relative error that rounding leaves in any length.
ROUNDING = 16 * float(np.finfo(float).eps)


class Status(IntEnum):
    """How the solving of a pair ended. A larger value is a worse end."""

    #: The length is within `error`, and `error` is within the tolerance.
    OK = 0
    #: The length is within `error`, but `error` is above the tolerance.
    IMPRECISE = 1
    #: This is the length of a geodesic, but the search could not resolve the manifold's detail
    #: over so long a way. A shorter path may exist.
    UNSEARCHED = 2
    #: No length was found.
    FAILED = 3
    #: The two points lie in parts of the domain that no path joins.
    NO_PATH = 4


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


class Curves(Protocol):
    def at(self, t: Floats) -> Floats:
        """The base points at times t, of shape (pairs, len(t), dim)."""


@dataclass(frozen=True)
class CheckedCurves:
    """A method's own curves, with the general solver's that they were held against."""

    own: Curves
    reference: Curves

    def at(self, t: Floats) -> Floats:
        return self.own.at(t)


@dataclass(frozen=True)
class Solution:
    NUMBERS: ClassVar = ("length", "error", "status", "gradient")

    length: Floats
    error: Floats
    status: Ints
    #: Of the length, in a and in b: (pairs, 2, dim).
    gradient: Floats
    curves: Curves


class Solver(Protocol):
    #: How many pairs make a task of a useful size.
    batch: int

    def solve(self, pairs: Pairs, rtol: float, previous: Curves | None = None) -> Solution:
        """`previous` is this solver's answer for nearby pairs, to start from without a search."""


class Direct(Solver, Protocol):
    """A solver that needs no path for a length, so that a whole matrix is cheap."""

    def matrix(self, rows: Floats, columns: Floats) -> tuple[Floats, Pairs]:
        """All the distances, and the pairs among them that still need `solve`."""


def is_direct(solver: Solver) -> TypeGuard[Direct]:
    return hasattr(solver, "matrix")

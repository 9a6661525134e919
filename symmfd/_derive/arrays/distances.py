"""Two distances that are operations of their own: the squared Euclidean one, and a spheroid's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy

from symmfd._derive.arrays.operations import Contract, Gather, Operation, Shape

# Below this share of |u|^2 + |v|^2, a difference of products has lost too many digits.
_CANCELLED = 1e-4
_ENTRIES_AT_ONCE = 1 << 18
_MOST_STEPS = 100
_SETTLED = 1e-15
_TINY = 1e-100


@dataclass(frozen=True)
class SquaredDistance(Operation):
    """|u - v|^2. Between all of some vectors and all of others it is one matrix product."""

    size: int

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.size,), (self.size,)

    @property
    def shape(self) -> Shape:
        return ()

    def evaluate(self, *arrays: Any) -> Any:
        u, v = sorted(arrays, key=lambda array: array.shape[-1])
        if not (u.shape[-1] == v.shape[-2] == 1 < u.shape[-2]):
            return numpy.einsum("i...,i...", *[u - v] * 2)
        u, v = u[:, :, 0], v[:, 0]
        sizes = numpy.einsum("ij,ij->j", u, u)[:, None] + numpy.einsum("ij,ij->j", v, v)
        squares = sizes - 2 * (u.T @ v)
        rows, columns = numpy.nonzero(squares < _CANCELLED * sizes)
        for start in range(0, len(rows), count := _ENTRIES_AT_ONCE // self.size + 1):
            i, j = rows[start : start + count], columns[start : start + count]
            squares[i, j] = ((u[:, i] - v[:, j]) ** 2).sum(axis=0)
        return squares

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return 2 * Contract("i,i->", *self.sources)(operands[k] - operands[1 - k], rate)

    def backward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return 2 * rate * (operands[k] - operands[1 - k])


@dataclass(frozen=True)
class SpheroidDistance(Operation):
    """The distance on a spheroid, from two latitudes, a longitude and their `SpheroidGeodesic`.

    It can be differentiated only once.
    """

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (), (), (), (4,)

    @property
    def shape(self) -> Shape:
        return ()

    def evaluate(self, *arrays: Any) -> Any:
        return arrays[3][3]

    def forward(self, k: int, rate: Any, operands: Sequence[Any], result: Any) -> Any:
        return rate * Gather((4,), (), (), k)(operands[3]) if k < 3 else 0

    backward = forward


@dataclass(frozen=True)
class SpheroidGeodesic(Operation):
    """The shortest path on an oblate spheroid of radius 1: its length's slopes, then its length.

    The operands are two geodetic latitudes and the longitude between them, in radians. The method
    is Karney's (Algorithms for geodesics, J. Geodesy 87, 2013): a geodesic is a great circle of an
    auxiliary sphere, and the longitude that it gains rises with its first azimuth.
    """

    flattening: float

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (), (), ()

    @property
    def shape(self) -> Shape:
        return (4,)

    def evaluate(self, *arrays: Any) -> Any:
        given, f = numpy.broadcast_arrays(*arrays), self.flattening
        first, second, turn = (array.ravel() for array in given)
        turn = turn - 2 * math.pi * numpy.rint(turn / (2 * math.pi))
        # By symmetry the path runs east, from the point farther from the equator, in the south.
        swapped = numpy.abs(first) < numpy.abs(second)
        ends = numpy.where(swapped, [second, first], [first, second])
        north = numpy.where(ends[0] > 0, -1.0, 1.0)
        sines = numpy.sin(north * ends)
        reduced = numpy.arctan2((1 - f) * sines, numpy.abs(numpy.cos(ends)))
        length, eastward, *northward = self._solved(reduced, numpy.abs(turn))
        meridian = (1 - f) ** 2 / (1 - f * (2 - f) * sines**2) ** 1.5
        slopes = north * meridian * [-northward[0], northward[1]]
        slopes = numpy.where(swapped, slopes[::-1], slopes)
        return numpy.stack([*slopes, numpy.copysign(eastward, turn), length]).reshape(
            4, *given[0].shape
        )

    def _solved(self, reduced: Any, turn: Any) -> Any:
        """The length, Clairaut's constant, and the cosine of the azimuth at each end.

        The unknown is the angle south of east at the start. Newton's steps are kept in a bracket.
        """
        f, (sines, cosines) = self.flattening, (numpy.sin(reduced), numpy.cos(reduced))
        sines[0] = numpy.minimum(sines[0], -_TINY)
        rise = numpy.sin(reduced[1] - reduced[0])
        widening = numpy.maximum(-rise * numpy.sin(reduced[0] + reduced[1]), 0)
        guess = turn / numpy.sqrt(1 - f * (2 - f) * cosines.mean(axis=0) ** 2)
        guess = numpy.minimum(guess, math.pi)
        up = rise + 2 * sines[0] * cosines[1] * numpy.sin(guess / 2) ** 2
        angle = numpy.arctan2(-up, cosines[1] * numpy.sin(guess))

        found = numpy.stack([turn, 1 + 0 * turn, 0 * turn, 0 * turn]) + 0 * rise
        # The equator is shortest as far as its conjugate point.
        along_equator = -sines[0] <= 1e-12 * numpy.minimum(turn, (1 - f) * math.pi - turn)
        rows = numpy.flatnonzero(~along_equator)
        ends = numpy.stack([*sines, *cosines, widening, turn])[:, rows]
        state = numpy.stack([angle, *(x + 0 * angle for x in (-math.pi / 2, math.pi / 2, 9))])[
            :, rows
        ]
        for _ in range(_MOST_STEPS):
            angle, low, high, before = state
            excess, slope, found[:, rows] = self._shot(angle, *ends)
            low, high = numpy.where(excess > 0, [low, angle], [angle, high])
            step, miss = angle - excess / slope, numpy.abs(excess)
            gains = (low < step) & (step < high) & (miss < before / 2)
            state = numpy.stack([numpy.where(gains, step, (low + high) / 2), low, high, miss])
            state[3, ~gains] = numpy.inf
            going = (miss > _SETTLED) & (state[0] != angle)
            if not len(rows := rows[going]):
                break
            ends, state = ends[:, going], state[:, going]
        return found

    def _shot(self, angle: Any, *ends: Any) -> tuple[Any, Any, Any]:
        """Shoot a geodesic at this angle.

        Returns its error in longitude, the derivative of that in the angle, and the results of
        `_solved`.
        """
        f, (sin_1, sin_2, cos_1, cos_2, widening, turn) = self.flattening, ends
        northward, clairaut = -numpy.sin(angle), numpy.cos(angle) * cos_1
        up_1 = northward * cos_1
        up_2 = numpy.sqrt(up_1**2 + widening)
        # The sine of the circle's greatest latitude; then the arcs from its node to the two ends.
        tilt = numpy.sqrt(up_1**2 + sin_1**2)
        starts, stops = (up_1 + 1j * sin_1) / tilt, (up_2 + 1j * sin_2) / tilt
        cross = numpy.maximum(up_1 * sin_2 - sin_1 * up_2, 0) + 0.0
        arc = numpy.arctan2(cross, up_1 * up_2 + sin_1 * sin_2)
        on_sphere = numpy.arctan2(clairaut * cross, up_1 * up_2 + clairaut**2 * sin_1 * sin_2)

        modulus = f * (2 - f) / (1 - f) ** 2 * tilt**2
        squared_sines, weights = self._quadrature(arc, starts, stops)
        stretch = numpy.sqrt(1 + modulus * squared_sines)
        length, lag, spread = (
            numpy.einsum("kn,kn->n", weights, integrand)
            for integrand in (stretch, (2 - f) / (1 + (1 - f) * stretch), stretch - 1 / stretch)
        )
        excess = on_sphere - f * clairaut * lag - turn
        first, last = (numpy.sqrt(1 + modulus * end.imag**2) * end.imag for end in (starts, stops))
        reduced_length = last * starts.real - first * stops.real - starts.real * stops.real * spread
        found = (1 - f) * length - clairaut * excess, clairaut, northward, up_2 / cos_2
        return excess, (1 - f) * reduced_length / up_2, found

    def _quadrature(self, arc: Any, starts: Any, stops: Any) -> tuple[Any, Any]:
        """Nodes, as sin^2, and weights that integrate their cosine series over an arc."""
        decay = max(self.flattening / (2 - self.flattening), 1e-9)
        count = math.ceil(math.log(1e-16) / math.log(decay))
        nodes, orders = (numpy.arange(count) + 0.5) * math.pi / (2 * count), numpy.arange(count)
        waves, powers, squares = [arc], [1, 1], (starts**2, stops**2)
        for order in orders[1:]:
            powers = [power * square for power, square in zip(powers, squares, strict=True)]
            waves.append((powers[1].imag - powers[0].imag) / order)
        return numpy.sin(nodes[:, None]) ** 2, numpy.cos(
            2 * nodes[:, None] * orders
        ) / count @ waves

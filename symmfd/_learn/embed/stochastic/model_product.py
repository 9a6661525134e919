"""Points on a product of hyperbolic, spherical and flat factors, each with a weight to learn.

A curved factor's points are ambient vectors, with <x, x> = ±1. The distances from a few sources to
all points are then one matrix product, and so is their gradient. Nothing is compiled, so many
products can be tried in the time that deriving one would take.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.embed.stochastic.adam import MOMENTUM, Adam, Measured, RootMeanSquare
from symmfd._manifold.loading import resolve
from symmfd._manifold.manifold import Manifold
from symmfd._manifold.product import named, product

_NAMES = {-1: "hyperboloid", 0: "euclidean", 1: "hypersphere"}
# At a radius r, an ambient product errs by about eps·exp(2r).
_FARTHEST = 14.0
_LONGEST_TURN = 1.0
# Single precision cannot tell an angle this close to π from π, where a distance has no slope.
_NEAR_ANTIPODES = np.float32(3e-4)
_TINY = np.float32(1e-20)
# A weight stays within this factor of 1, the mean dissimilarity. Beyond, a factor is flat or idle.
_WEIGHT_RANGE = 1e3


@dataclass(frozen=True)
class Factor:
    #: The sign of the curvature.
    sign: int
    dim: int

    def dot(self, first: Floats, second: Floats) -> Floats:
        """The ambient product of columns."""
        if self.sign >= 0:
            return np.asarray(np.einsum("in,in->n", first, second))
        return np.asarray(np.einsum("in,in->n", first[:-1], second[:-1]) - first[-1] * second[-1])

    def tangent(self, points: Floats, vectors: Floats) -> Floats:
        return vectors - self.sign * self.dot(points, vectors) * points if self.sign else vectors

    def exp(self, points: Floats, vectors: Floats, longest: float = _LONGEST_TURN) -> Floats:
        if not self.sign:
            return points + vectors
        lengths = np.sqrt(np.abs(self.dot(vectors, vectors))) + _TINY
        angles = np.minimum(lengths, longest)
        if self.sign > 0:
            ends = points * np.cos(angles) + vectors * (np.sin(angles) / lengths)
            return np.asarray(ends / np.sqrt(self.dot(ends, ends)))
        ends = points * np.cosh(angles) + vectors * (np.sinh(angles) / lengths)
        widths = np.sqrt(np.einsum("in,in->n", ends[:-1], ends[:-1])) + _TINY
        ends[:-1] *= np.minimum(1, np.sinh(_FARTHEST) / widths)
        ends[-1] = np.hypot(1, np.minimum(widths, np.sinh(_FARTHEST)))
        return ends

    def half_chords(self, sources: Floats, points: Floats) -> np.ndarray:
        """|a - b|²/2 in the ambient product, for each source with each point."""
        signed = sources.copy()
        signed[-1] *= self.sign or 1
        halves = signed.T @ points
        halves -= self.sign or (self.dot(sources, sources)[:, None] + self.dot(points, points)) / 2
        return np.abs(halves, dtype=np.float32)

    def squares(self, halves: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """d² from half the squared chord u, and the slope of d²/2 in u."""
        if not self.sign:
            return 2 * halves, 1.0
        if self.sign > 0:
            sines = np.sqrt(np.abs(halves * (2 - halves)) + _TINY)
            lengths = np.arctan2(sines, 1 - halves)
            sines += _NEAR_ANTIPODES * halves
        else:
            sines = np.sqrt(halves * (2 + halves) + _TINY)
            lengths = np.log1p(halves + sines)
        return lengths * lengths, lengths / sines


@dataclass(frozen=True)
class Candidate:
    """A product, and how the axes of a flat layout are shared among its factors to start with."""

    factors: tuple[Factor, ...]
    #: 0 deals the axes out in turn, onto small patches. With 1 each factor takes a run of them,
    #: and a sphere one more, so that its points lie all round it. -1 does so from the last factor.
    order: int = 0

    def axes(self) -> list[Ints]:
        sizes = [factor.dim + (factor.sign > 0 and self.order != 0) for factor in self.factors]
        places = [(axis, k) for k, size in enumerate(sizes) for axis in range(size)]
        places.sort(key=lambda place: (self.order * place[1], *place))
        owners = np.array([k for _, k in places])
        return [np.flatnonzero(owners == k) for k in range(len(sizes))]


class ModelProduct:
    is_quick = True

    def __init__(self, candidate: Candidate, flat: Floats) -> None:
        self.factors = factors = candidate.factors
        self._weights, self._points = np.ones(len(factors)), []
        for k, (factor, axes) in enumerate(zip(factors, candidate.axes(), strict=True)):
            vectors = np.ascontiguousarray(flat[:, axes].T)
            if factor.sign:
                # Start nearly flat, since points pass each other easily only while curvature is
                # small.
                self._weights[k] = np.sqrt(np.mean(np.sum(vectors**2, axis=0)))
                if len(axes) > factor.dim:
                    vectors /= np.linalg.norm(vectors, axis=0)
                else:
                    vectors = np.vstack([vectors / self._weights[k], np.zeros(len(flat))])
                    pole = np.eye(factor.dim + 1)[:, -1:] * np.ones(len(flat))
                    vectors = factor.exp(pole, vectors, np.inf)
            self._points.append(vectors)
        self._gradients = [np.zeros_like(points) for points in self._points]
        self._momenta = [np.zeros_like(points) for points in self._points]
        self._in_weights = np.zeros(len(factors))
        self._size, self._adam = RootMeanSquare(MOMENTUM), Adam()

    def across(self, sources: Ints, part: slice) -> Measured:
        ends = [(points[:, sources], points[:, part]) for points in self._points]

        def pull(k: int, slopes: np.ndarray) -> None:
            theirs, own = ends[k]
            self._gradients[k][:, part] -= theirs @ slopes.astype(np.float64)
            if not self.factors[k].sign:
                self._gradients[k][:, part] += own * slopes.sum(axis=0, dtype=np.float64)

        pairs = zip(self.factors, ends, strict=True)
        return self._measured([factor.half_chords(*both) for factor, both in pairs], pull)

    def between(self, first: Ints, second: Ints) -> Measured:
        chords = [points.take(first, 1) - points.take(second, 1) for points in self._points]

        def pull(k: int, slopes: np.ndarray) -> None:
            for row, forces in zip(self._gradients[k], chords[k] * slopes, strict=True):
                row += np.bincount(first, forces, len(row)) - np.bincount(second, forces, len(row))

        pairs = zip(self.factors, chords, strict=True)
        return self._measured([np.abs(f.dot(c, c)) / 2 for f, c in pairs], pull)

    def lengths(self, sources: Ints) -> np.ndarray:
        return self.across(sources, slice(None)).lengths

    def _measured(
        self, halves: list[np.ndarray], pull: Callable[[int, np.ndarray], None]
    ) -> Measured:
        parts = [factor.squares(own) for factor, own in zip(self.factors, halves, strict=True)]
        weights = self._weights.tolist()
        terms = (weight**2 * squares for weight, (squares, _) in zip(weights, parts, strict=True))
        lengths = np.sqrt(sum(terms, _TINY))

        def backward(slopes: np.ndarray) -> None:
            shares = slopes / lengths
            for k, (squares, rates) in enumerate(parts):
                pull(k, shares * rates)
                self._in_weights[k] += weights[k] ** 2 * np.vdot(shares, squares)

        return Measured(lengths, backward)

    def step(self, length: float, growth: float) -> None:
        own = zip(self.factors, self._points, self._gradients, self._weights, strict=True)
        # Per unit of the product's own length, so that one size serves all of a point's factors.
        gradients = [weight * factor.tangent(x, pulls) for factor, x, pulls, weight in own]
        squares = (np.abs(f.dot(g, g)) for f, g in zip(self.factors, gradients, strict=True))
        rates = -length / self._size(sum(squares))
        for k, factor in enumerate(self.factors):
            mean = MOMENTUM * self._momenta[k] + (1 - MOMENTUM) * gradients[k]
            self._points[k] = factor.exp(self._points[k], mean * (rates / self._weights[k]))
            carried = factor.tangent(self._points[k], mean)
            sizes = [np.abs(factor.dot(vectors, vectors)) + 1e-300 for vectors in (mean, carried)]
            self._momenta[k] = carried * np.sqrt(sizes[0] / sizes[1])
            self._gradients[k][:] = 0
        self._weights *= np.exp(growth * self._adam(self._in_weights))
        self._weights = self._weights.clip(1 / _WEIGHT_RANGE, _WEIGHT_RANGE)
        self._in_weights = np.zeros(len(self.factors))

    def flat_points(self) -> Floats:
        """With the same distances in Euclidean space, if that is the only factor."""
        return self._weights[0] * self._points[0].T

    def on_manifold(self, unit: float) -> tuple[Manifold, Floats]:
        """A compiled manifold, and base points whose distances are `unit` times these."""
        spaces = [resolve(_NAMES[factor.sign], dim=factor.dim) for factor in self.factors]
        points = [space.locate(x.T) for space, x in zip(spaces, self._points, strict=True)]
        whole = product(*spaces, weights=unit * self._weights)
        written = (f"{_NAMES[factor.sign]}(dim={factor.dim})" for factor in self.factors)
        return named(whole, " * ".join(written)), np.hstack(points)

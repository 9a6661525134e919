"""Solvers that hand a pair to smaller manifolds: the factors of a product, or a plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.solution import (
    FULL_EFFORT,
    ROUNDING,
    Curves,
    Effort,
    Pairs,
    Solution,
    Solver,
    Status,
)


@dataclass(frozen=True)
class ProductCurves:
    indices: list[list[int]]
    parts: list[Curves]

    def at(self, t: Floats) -> Floats:
        side_by_side = np.concatenate([part.at(t) for part in self.parts], axis=-1)
        return side_by_side[..., np.argsort(np.concatenate(self.indices))]


class Product:
    """The shortest path is shortest in each factor, and the lengths add in squares."""

    def __init__(self, indices: list[list[int]], factors: list[Solver]) -> None:
        self._indices, self._factors = indices, factors
        self.batch = min(factor.batch for factor in factors)

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        earlier = (
            previous.parts if isinstance(previous, ProductCurves) else [None] * len(self._factors)
        )
        parts = [
            factor.solve(
                Pairs(pairs.points[:, own], pairs.first, pairs.second), rtol, curves, effort
            )
            for factor, own, curves in zip(self._factors, self._indices, earlier, strict=True)
        ]
        length = np.sqrt(sum(part.length**2 for part in parts))
        error = np.sqrt(sum(part.error**2 for part in parts)) + ROUNDING * length
        gradient = np.empty((len(pairs), 2, pairs.points.shape[1]))
        for part, own in zip(parts, self._indices, strict=True):
            share = part.length / np.maximum(length, 1e-300)
            gradient[:, :, own] = share[:, None, None] * part.gradient
        status = np.max([part.status for part in parts], axis=0)
        # A factor in which the ends nearly coincide may miss the tolerance, though the product
        # meets it.
        status[(status == Status.IMPRECISE) & (error <= rtol * length)] = Status.OK
        curves = ProductCurves(self._indices, [part.curves for part in parts])
        return Solution(length, error, status, gradient, curves)


@dataclass(frozen=True)
class PlaneCurves:
    frames: Floats
    flat: Curves

    def at(self, t: Floats) -> Floats:
        return self.flat.at(t) @ self.frames


class Plane:
    """Angular momentum keeps a geodesic in the plane through the origin and its two ends."""

    def __init__(self, plane: Solver) -> None:
        self._plane, self.batch = plane, plane.batch

    def solve(
        self,
        pairs: Pairs,
        rtol: float,
        previous: Curves | None = None,
        effort: Effort = FULL_EFFORT,
    ) -> Solution:
        step = pairs.b - pairs.a
        along = _unit(step)
        across = pairs.a
        # Twice, because once leaves mostly rounding when the chord passes through the origin.
        for _ in range(2):
            spare = np.eye(step.shape[1])[np.abs(along).argmin(axis=1)]
            across = _rejected(across, along)
            across = _unit(
                np.where(across.any(axis=1, keepdims=True), across, _rejected(spare, along))
            )
        frames = np.stack([along, across], axis=1)
        start = np.einsum("nkd,nd->nk", frames, pairs.a)
        width, end = np.linalg.norm(step, axis=1), start.copy()
        end[:, 0] += np.where(width > 0, np.maximum(width, np.spacing(np.abs(start[:, 0]))), 0)
        earlier = previous.flat if isinstance(previous, PlaneCurves) else None
        flat = self._plane.solve(Pairs.of(start, end), rtol, earlier, effort)
        # Rounding has changed the step between close points, and the length in proportion.
        length = flat.length * width / np.maximum(end[:, 0] - start[:, 0], 1e-300)
        curves = PlaneCurves(frames, flat.curves)
        return Solution(length, flat.error, flat.status, flat.gradient @ frames, curves)


def _unit(vectors: Floats) -> Floats:
    """Scaled to length 1; the first axis for a zero vector."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    scaled = np.where(
        largest > 0, vectors / np.maximum(largest, 5e-324), np.eye(1, vectors.shape[1])
    )
    return np.asarray(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))


def _rejected(vectors: Floats, unit: Floats) -> Floats:
    return np.asarray(vectors - unit * np.einsum("nd,nd->n", vectors, unit)[:, None])

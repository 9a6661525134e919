"""The poles of a surface's chart: bounds along which a periodic coordinate has no length.

A path that passes a pole at distance e turns through half a period within a stretch e long, which
no polynomial can follow. Such paths are finished in the chart of `_derive.polar`.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.locks import cached_property
from symmfd._geometry.basis import fitting
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_COLLAPSED = 1e-9
_BESIDE = 1e-5
# A path is too close to a pole when its least distance is this share of its greatest.
_TOO_CLOSE = 0.04
# How many samples are taken of a path, to find a corner; and of a ring round a pole.
_SAMPLES, _ROUND_A_RING = 4001, 257
# The angle in radians within which a ring counts as uniform, and a path as straight.
_EVEN = 2e-3


class _RegularSpace(Space):
    """The metric is smooth at a pole, but its formula is 0/0 there. So it is read just beside."""

    def speed(self, points: Floats, velocities: Floats) -> Floats:
        return super().speed(_off_the_axis(points), velocities)

    def scales(self, points: Floats) -> Floats:
        return super().scales(_off_the_axis(points))

    def metric(self, points: Floats) -> Floats:
        return super().metric(_off_the_axis(points))

    def force(self, points: Floats, velocities: Floats) -> Floats:
        return super().force(_off_the_axis(points), velocities)


def _off_the_axis(points: Floats) -> Floats:
    moved = points.copy()
    moved[np.hypot(points[:, 0], points[:, 1]) < _BESIDE, :2] = _BESIDE, 0
    return moved


class Poles:
    @classmethod
    def of(cls, space: Space) -> Poles | None:
        domain = space.domain
        if space.dim != 2 or len(domain.periodic) != 1:
            return None
        turning = int(domain.periodic[0])
        ring = np.linspace(*domain.box, 7)
        usual = np.fmax.reduce(space.scales(ring)[:, turning])
        found = []
        for bound in domain.lower[1 - turning], domain.upper[1 - turning]:
            ring[:, 1 - turning] = bound
            found.append(
                bool(
                    np.isfinite(bound)
                    and (space.scales(ring)[:, turning] <= _COLLAPSED * usual).all()
                )
            )
        return cls(space, turning, *found) if any(found) else None

    def __init__(self, space: Space, turning: int, at_lower: bool, at_upper: bool) -> None:
        self._space, self._turning, self._radial = space, turning, 1 - turning
        self._sides = at_lower, at_upper
        lower, upper = space.domain.lower[self._radial], space.domain.upper[self._radial]
        self._poles = [(1, lower)] * at_lower + [(-1, upper)] * at_upper
        self._per_radian = space.domain.periods[turning] / (2 * np.pi)
        #: The radial coordinate is `_first + _scale * rho`.
        self._first = self._poles[0][1]
        self._scale = (upper - lower) / np.pi if at_lower and at_upper else self._poles[0][0]

    @cached_property
    def chart(self) -> Space:
        return _RegularSpace(self._space.program.in_regular_chart(*self._sides))

    def share_a_pole(self, a: Floats, b: Floats) -> Mask:
        radial = a[:, self._radial]
        return (radial == b[:, self._radial]) & np.isin(radial, [bound for _, bound in self._poles])

    def are_approached(self, paths: Paths) -> Mask:
        radial = paths.motion(np.arange(len(paths.spans)), np.linspace(0, 1, 13))[0][
            ..., self._radial
        ]
        close = np.zeros(len(paths), bool)
        for sign, bound in self._poles:
            gaps = sign * (radial - bound)
            nearest = np.minimum.reduceat(gaps.min(axis=1), paths.starts[:-1])
            close |= nearest < _TOO_CLOSE * np.maximum.reduceat(gaps.max(axis=1), paths.starts[:-1])
        return close

    def unfolded(self, paths: Paths) -> Paths:
        """The same paths in the regular chart, smoothed over their turn at the pole."""
        points = self._forward(paths.at(np.linspace(0, 1, 4 * len(fitting(paths.degree)[0]))))[0]
        return Paths.polylines(points).fitted(np.minimum(paths.counts, 4), paths.degree)

    def corner_gains(self, paths: Paths, is_regular: bool) -> Floats:
        """The largest share of each path, in either chart, that cutting a corner could save.

        Where the angle runs unevenly round a pole, neither chart is smooth there. A path can then
        rest on the pole with a corner that no residual shows.
        """
        gains = np.zeros(len(paths))
        for row in range(len(paths)) if is_regular else np.flatnonzero(self.are_approached(paths)):
            points = paths.take(np.array([row])).at(np.linspace(0, 1, _SAMPLES))[0]
            points = points if is_regular else self._forward(points)[0]
            k = 2 + int(np.hypot(*points[2:-2, :2].T).argmin())
            if np.hypot(*points[k, :2]) < np.linalg.norm(points[k + 1] - points[k - 1]) / 2:
                before, after = self.folded(points[[k - 2, k + 2]])
                pole = min(self._poles, key=lambda own: abs(own[1] - before[self._radial]))
                first, period = before[self._turning], 2 * np.pi * self._per_radian
                turn = (after[self._turning] - first) % period
                angle = min(
                    abs(way) * self._rates(*pole, first, way).mean()
                    for way in (turn, turn - period)
                )
                gains[row] = 1 - np.sin(angle / 2) if angle < np.pi - _EVEN else 0
        return gains

    @cached_property
    def is_uneven(self) -> bool:
        rings = (self._rates(*pole, 0, 2 * np.pi * self._per_radian) for pole in self._poles)
        return any(np.ptp(rates) > _EVEN * rates.mean() for rates in rings)

    def _rates(self, sign: int, bound: float, first: float, turn: float) -> Floats:
        """The true angle at a pole for each unit of the periodic coordinate, along an arc."""
        ring, gap = np.empty((_ROUND_A_RING, 2)), _BESIDE * abs(self._scale)
        ring[:, self._radial] = bound + sign * gap
        ring[:, self._turning] = first + turn * (np.arange(_ROUND_A_RING) + 0.5) / _ROUND_A_RING
        scales = self._space.scales(ring)
        return np.asarray(scales[:, self._turning] / (gap * scales[:, self._radial]))

    def folded(self, points: Floats) -> Floats:
        """Base points for points of the regular chart."""
        across = np.hypot(points[..., 0], points[..., 1])
        rho = np.arctan2(across, points[..., 2]) if points.shape[-1] == 3 else across
        base = np.empty((*across.shape, 2))
        base[..., self._radial] = self._first + self._scale * rho
        base[..., self._turning] = self._per_radian * np.arctan2(points[..., 1], points[..., 0])
        return base

    def could_be_met(self, points: Floats, velocities: Floats) -> Mask:
        """Whether a geodesic is long enough to come near a pole by time 1."""
        image, slopes = self._forward(points)
        reach = np.linalg.norm(np.einsum("ni,nik->nk", velocities, slopes), axis=1)
        return np.asarray(np.hypot(image[:, 0], image[:, 1]) < 3 * reach)

    def unfolded_states(self, states: Floats) -> Floats:
        """A point and vectors at it, (n, 1 + vectors, 2), in the regular chart."""
        image, slopes = self._forward(states[:, 0])
        return np.concatenate([image[:, None], states[:, 1:] @ slopes], axis=1)

    def folded_states(self, states: Floats) -> Floats:
        points = self.folded(states[:, 0])
        slopes = self._forward(points)[1]
        squares = np.maximum((slopes**2).sum(axis=2), 1e-300)
        size = np.linalg.norm(states[:, :1], axis=2, keepdims=True) if len(self._poles) == 2 else 1
        vectors = states[:, 1:] / size @ slopes.transpose(0, 2, 1) / squares[:, None]
        return np.concatenate([points[:, None], vectors], axis=1)

    def pulled_back(self, points: Floats, covectors: Floats) -> Floats:
        """Gradients in the regular chart, as gradients at these base points."""
        return np.asarray(np.einsum("...ik,...k->...i", self._forward(points)[1], covectors))

    def _forward(self, points: Floats) -> tuple[Floats, Floats]:
        """Points of the regular chart, and their derivatives (..., base coordinate, new one)."""
        rho = (points[..., self._radial] - self._first) / self._scale
        angle = points[..., self._turning] / self._per_radian
        round_one = len(self._poles) == 2
        across, widening = (np.sin(rho), np.cos(rho)) if round_one else (rho, np.ones_like(rho))
        cosine, sine, size = np.cos(angle), np.sin(angle), 2 + round_one
        image = np.stack([across * cosine, across * sine, widening][:size], axis=-1)
        outward = (
            np.stack([widening * cosine, widening * sine, -across][:size], axis=-1) / self._scale
        )
        around = (
            np.stack([-across * sine, across * cosine, 0 * rho][:size], axis=-1) / self._per_radian
        )
        return image, np.stack([outward, around][:: 1 if self._turning else -1], axis=-2)

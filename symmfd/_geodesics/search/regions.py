"""Choose the box in which a pair is searched, so that no answer depends on units or on the origin.

The sample box is a hint. It serves the pairs that are of about its size and in about its place. Any
other pair gets the box scaled about its centre or, failing that, a box from a lattice. Either way
the box depends on the pair alone, and many pairs share it.
"""

from __future__ import annotations

import math

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.search.detail import hides_metric, meets_a_crease
from symmfd._geometry.features import REACH
from symmfd._geometry.space import Space

# Any box serves the pairs that span this share of it.
_LEAST_SPAN = 1 / 64
# A box from the lattice is at least `_ROOM` times the pair's size. Its size is a power of `_SIZES`,
# and the ratios of its sides are powers of `_SHAPES`.
_ROOM, _SIZES, _SHAPES = 3.0, 4.0, 16.0
# A pair is short if, round it, the metric changes by less than the share `_CHANGE`, and no
# nonlinear step passes more than `_SWEEP` of its widths. A roadmap's cells meet the same limits.
_CHANGE, _SWEEP = 0.45, 1.5


class Regions:
    def __init__(self, space: Space) -> None:
        self._space, domain = space, space.domain
        lower, upper = domain.box
        self._is_open = domain.periods == 0
        self._middle = (lower + upper) / 2
        self._sides = upper - lower
        scales = space.scales(space.probes) if len(space.probes) else np.ones((1, space.dim))
        scales = np.median(np.where(np.isfinite(scales), scales, 0), axis=0)
        self._weights = scales if scales.min() > 0 else 1 / self._sides
        self._weights = self._weights / (self._weights * self._sides).max()
        self._axes = list(
            zip(
                *(x.tolist() for x in (self._middle, self._sides, self._weights, domain.periods)),
                strict=True,
            )
        )

    def holds(self, a: Floats, b: Floats) -> bool:
        """Whether the sample box serves one pair. As `sort`, in plain Python for speed."""
        reach = span = 0.0
        for x, y, (middle, side, weight, period) in zip(
            a.tolist(), b.tolist(), self._axes, strict=True
        ):
            span = max(span, weight * abs(math.remainder(y - x, period) if period else y - x))
            reach = max(reach, 1.0 if period else 2 * max(abs(x - middle), abs(y - middle)) / side)
        return REACH**-2 <= reach <= REACH and span >= _LEAST_SPAN

    def sort(self, a: Floats, b: Floats) -> tuple[Mask, Mask, Floats]:
        """Which pairs the sample box serves, which are short, and the others' boxes (2, dim)."""
        steps = self._space.domain.difference(a, b)
        reach, span = np.zeros((2, len(a)))
        for x, y, step, (middle, side, weight, period) in zip(
            a.T, b.T, steps.T, self._axes, strict=True
        ):
            span = np.maximum(span, weight * np.abs(step))
            own = 1 if period else 2 * np.maximum(np.abs(x - middle), np.abs(y - middle)) / side
            reach = np.maximum(reach, own)
        # A box that is far larger than the points' spread does not serve them either.
        is_near = (reach >= REACH**-2) & (reach <= REACH)
        fits_sample_box, is_short = is_near & (span >= _LEAST_SPAN), np.zeros(len(a), bool)
        if not len(rows := np.flatnonzero(~fits_sample_box)):
            return fits_sample_box, is_short, np.empty((0, 2, a.shape[1]))
        # The other boxes about the centre have sides of equal length in the metric.
        far = np.maximum(np.abs(a[rows] - self._middle), np.abs(b[rows] - self._middle))
        a, steps, even = a[rows], steps[rows], 1 / np.maximum(self._weights, 1e-300)
        scale = _power(np.where(self._is_open, 2 * far / even, 1).max(axis=1), REACH, np.ceil)
        is_small = is_near[rows] | ((np.abs(steps) / even).max(axis=1) < _LEAST_SPAN * scale)
        middles, sides = np.tile(self._middle, (len(rows), 1)), scale[:, None] * even
        if is_small.any():
            centres, extents = self._neighbourhoods(a[is_small], steps[is_small])
            is_short[rows[is_small]] = self._are_featureless(centres, extents)
            extents = np.where(extents.any(axis=1, keepdims=True), extents, 1)
            longest = extents.max(axis=1, keepdims=True)
            shapes = _power(extents / longest, _SHAPES, np.rint)
            sides[is_small] = shapes * _power(
                _ROOM * (np.abs(steps[is_small]) / shapes).max(axis=1, keepdims=True),
                _SIZES,
                np.ceil,
            )
            middles[is_small] = np.rint(2 * centres / sides[is_small]) * sides[is_small] / 2
        boxes = middles[:, None] + sides[:, None] * np.array([[-0.5], [0.5]])
        domain = self._space.domain
        boxes = np.where(self._is_open, boxes.clip(domain.lower, domain.upper), domain.box)
        return fits_sample_box, is_short, boxes[~is_short[rows]]

    def _neighbourhoods(self, a: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The middle of each chord, and the step along each axis that is as long as the chord."""
        scales = self._space.scales(a + steps / 2)
        scales = np.where(np.isfinite(scales).all(axis=1, keepdims=True), scales, 0)
        scales = np.maximum(scales, 1e-12 * scales.max(axis=1, keepdims=True) + 1e-300)
        return a + steps / 2, (np.abs(steps) * scales).max(axis=1, keepdims=True) / scales

    def _are_featureless(self, centres: Floats, extents: Floats) -> Mask:
        """Whether these boxes hold no feature, crease or boundary, so that each has one geodesic.

        Interval bounds speak for the nonlinear steps. What is left is a polynomial of low degree,
        which its values on the faces bound.
        """
        space, dim = self._space, centres.shape[1]
        is_featureless = ~hides_metric(space, centres, extents, _SWEEP)[0]
        if space.program.outline.has_creases:
            is_featureless &= ~meets_a_crease(space, centres, 2 * extents)
        if space.domain.constrained:
            steps = np.zeros_like(extents), extents
            room, _, crossed, _ = space.enclosed(
                "constraint_enclosure", (centres, extents), steps, steps, sweep=np.inf, jumps=False
            )
            is_featureless &= (room > 0) & (crossed == 0)
        usual = space.speed(centres, extents)
        for direction in np.vstack([np.eye(dim), -np.eye(dim)]):
            beside = (centres + direction * extents).clip(space.domain.lower, space.domain.upper)
            is_featureless &= np.abs(space.speed(beside, extents) - usual) <= _CHANGE / 2 * usual
        return is_featureless


def _power(values: Floats, base: float, rounded: np.ufunc) -> Floats:
    return np.asarray(base ** rounded(np.log(np.maximum(values, 1e-300)) / np.log(base)))

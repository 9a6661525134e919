"""The bounding boxes over which roadmaps are built. A pair's box depends on that pair alone."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geometry.domain import Domain

#: As (lower, upper). A tuple, so that it can key a cache.
BoundingBox = tuple[tuple[float, ...], tuple[float, ...]]

#: The ratio of the sides of one box to those of the next smaller one.
GROWTH = 2**0.5
# A box is at least this share of its coordinates' size, so that rounding cannot merge grid nodes.
_NARROWEST = 1e-7


def widened(domain: Domain, level: int) -> BoundingBox:
    """The sample box, `level` times wider by `GROWTH`. It spans each period once."""
    lower, upper = domain.box
    added = (upper - lower) * (GROWTH**level - 1) / 2
    return _bounding_box(domain, lower - added, upper + added)


def levels(domain: Domain, points: Floats) -> Ints:
    """For each point, the level of the smallest widened sample box that holds it."""
    lower, upper = domain.box
    reach = np.ones(len(points))
    for i in np.flatnonzero(domain.periods == 0):
        own = np.abs(2 * points[:, i] - lower[i] - upper[i]) / (upper[i] - lower[i])
        reach = np.maximum(reach, own)
    return np.ceil(np.log(reach) / np.log(GROWTH) - 1e-9).astype(np.int64)


def level_of(domain: Domain, a: Floats, b: Floats) -> int:
    """As `levels`, for the two ends of one pair, in plain Python for speed."""
    axes = zip(*(x.tolist() for x in (a, b, *domain.box, domain.periods)), strict=True)
    reaches = (
        abs(2 * x - lower - upper) / (upper - lower)
        for *ends, lower, upper, period in axes
        for x in ends
        if not period
    )
    return math.ceil(math.log(max([1, *reaches])) / math.log(GROWTH) - 1e-9)


def halves(
    domain: Domain, box: BoundingBox, scales: Floats, a: Floats, b: Floats
) -> Iterator[tuple[BoundingBox, Mask]]:
    """Each box of half the size that holds some of the pairs with room to spare, and which pairs.

    Of the axes along which a pair fits in a half, only the longest few are halved, as `scales`
    measures them.
    """
    lower, upper = np.array(box)
    width = upper - lower
    can_halve = (domain.periods == 0) & (width > _NARROWEST * np.abs(box).max(axis=0))
    lengths = np.where(can_halve & (np.abs(b - a) <= width / 4), width * scales, 0)
    travelled = (np.abs(b - a) * scales)[:, domain.periods == 0].max(axis=1, initial=0)
    halved = lengths > np.maximum(lengths.max(axis=1) / 2, 3 * travelled)[:, None]
    quarter = np.rint(2 * (a + b - 2 * lower) / width).clip(1, 3) * halved
    for kind in np.unique(quarter[halved.any(axis=1)], axis=0):
        middle = lower + kind * width / 4
        ends = np.where(kind > 0, [middle - width / 4, middle + width / 4], [lower, upper])
        yield _bounding_box(domain, *ends), (quarter == kind).all(axis=1)


def _bounding_box(domain: Domain, lower: Floats, upper: Floats) -> BoundingBox:
    is_periodic, first = domain.periods > 0, domain.box[0]
    lower = np.where(is_periodic, first, np.maximum(lower, domain.lower))
    upper = np.where(is_periodic, first + domain.periods, np.minimum(upper, domain.upper))
    return tuple(lower.tolist()), tuple(upper.tolist())

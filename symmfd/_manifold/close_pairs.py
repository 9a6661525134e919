"""Pairs (point, other) where the other has another code and lies within the point's radius."""

from collections.abc import Iterator

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, in_threads
from symmfd._geodesics.dispatch import Geometry
from symmfd._manifold.nearest import Index
from symmfd._manifold.request import Request

_TILE_NUMBERS = 2**18
_FIRST_NEIGHBORS = 6
_GROWTH = 4


def by_nearest(
    geometry: Geometry, points: Floats, codes: Ints, squared_radii: Floats, request: Request
) -> Iterator[Ints]:
    """Ask for a few nearest points of other classes, and for more where all are too close."""
    for code in np.unique(codes):
        others = np.flatnonzero(codes != code)
        waiting = np.flatnonzero((codes == code) & (squared_radii > 0))
        index, done = Index(geometry, points[others]), 0
        while len(waiting) and done < len(others):
            k = min(max(_FIRST_NEIGHBORS, _GROWTH * done), len(others))
            crowded = []
            for tile in blocks(len(waiting), max(1, _TILE_NUMBERS // k)):
                rows = waiting[tile]
                lengths, found = index.nearest(points[rows], k, request)
                inside = lengths**2 < squared_radii[rows, None]
                at, rank = np.nonzero(inside[:, done:])
                yield np.column_stack([rows[at], others[found[at, rank + done]]])
                crowded.append(rows[inside[:, -1]])
            waiting, done = np.concatenate(crowded), k


def by_products(
    factor: Floats, points: Floats, codes: Ints, squared_radii: Floats, n_jobs: int | None
) -> Iterator[Ints]:
    """On flat space |a - b|² < r² is a·b - |b|²/2 > (|a|² - r²)/2: one matrix product a tile."""
    centred = (points - np.median(points, axis=0)) @ factor.T
    halves = np.einsum("ij,ij->i", centred, centred) / 2
    left = np.column_stack([centred, np.ones(len(points))])
    right = np.vstack([centred.T, -halves])
    thresholds = np.where(squared_radii > 0, halves - squared_radii / 2, np.inf)

    def search(tile: slice) -> Ints:
        inside = np.flatnonzero(left[tile] @ right > thresholds[tile, None])
        pairs = np.column_stack(np.divmod(inside + tile.start * len(points), len(points)))
        return pairs[codes[pairs[:, 0]] != codes[pairs[:, 1]]]

    tiles = blocks(len(points), max(16, _TILE_NUMBERS // len(points)))
    return in_threads(search, tiles, n_jobs)

"""Pairs (point, other) where the other has another code and lies within the point's radius."""

from collections.abc import Iterator

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, in_threads
from symmfd._geodesics.dispatch import Geometry
from symmfd._manifold.lower_bounds import PIVOTS
from symmfd._manifold.nearest import Index
from symmfd._manifold.request import Request

_TILE_NUMBERS = 2**18
# Fewer queries than this get no bounds from an index.
_FIRST_TILE = 2 * PIVOTS


def by_radius(
    geometry: Geometry, points: Floats, codes: Ints, squared_radii: Floats, request: Request
) -> Iterator[Ints]:
    """Search in tiles of growing size, by falling radius. Each tile uses its largest radius."""
    order = np.argsort(-squared_radii, kind="stable")
    for code in np.unique(codes):
        others = np.flatnonzero(codes != code)
        waiting = order[((codes == code) & (squared_radii > 0))[order]]
        index, size = Index(geometry, points[others]), _FIRST_TILE
        while len(waiting):
            rows, waiting = waiting[:size], waiting[size:]
            near = index.within(points[rows], squared_radii[rows[0]] ** 0.5, request).tocoo()
            inside = near.data**2 < squared_radii[rows[near.row]]
            yield np.column_stack([rows[near.row[inside]], others[near.col[inside]]])
            size *= 2 if near.nnz < _TILE_NUMBERS else 1


def by_products(
    factor: Floats, points: Floats, codes: Ints, squared_radii: Floats, n_jobs: int | None
) -> Iterator[Ints]:
    """Find close pairs in flat space, by one matrix product for each tile.

    a - b|² < r² is the same as a·b - |b|²/2 > (|a|² - r²)/2.
    """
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

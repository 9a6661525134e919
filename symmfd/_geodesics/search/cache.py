"""A space's grids, cells and roadmaps: one set for each bounding box, made on first use and kept.

Each set depends on its box alone, so no result depends on earlier calls.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

import numpy as np

from symmfd._base.locks import Lock, cached_property
from symmfd._geodesics.search.boxes import BoundingBox
from symmfd._geodesics.search.cells import Cells
from symmfd._geodesics.search.grid import Grid, grid_over, nodes_of
from symmfd._geodesics.search.roadmap import Roadmap
from symmfd._geodesics.search.shear import Shear
from symmfd._geometry import features
from symmfd._geometry.space import Space

# Limits for the whole cache. A cell takes about 400 bytes.
_CELLS_KEPT = 600_000
_TABLE_BYTES_KEPT = 200_000_000


class Discretisation:
    """The grid, the cells and the roadmap of one box. The last two are made on first use."""

    def __init__(self, space: Space, shear: Shear | None, grid: Grid, is_adaptive: bool) -> None:
        self._is_adaptive = is_adaptive
        self._original, self._shear, self.grid = space, shear, grid
        self._space = shear.space if shear else space

    @cached_property
    def cells(self) -> Cells:
        return Cells(self._space, self.grid, self._is_adaptive)

    @cached_property
    def roadmap(self) -> Roadmap:
        return Roadmap(self._space, self.cells, np.fmin(self.grid.cheapest, self._on_features()))

    @property
    def size(self) -> int:
        return len(self.cells) if "cells" in vars(self) else int(np.prod(self.grid.shape)) // 8

    def keep_table_within(self, room: int) -> int:
        """Drop the roadmap's table if it takes more than `room` bytes. Returns the bytes kept."""
        made: dict[str, Any] = vars(self.roadmap) if "roadmap" in vars(self) else {}
        size: int = getattr(made.get("table"), "bytes", 0)
        if size > room:
            made.pop("table", None)
        return size if size <= room else 0

    def _on_features(self) -> np.ndarray | float:
        """The least length of a unit step along each axis, on the features in and near the grid."""
        steps = np.flatnonzero(features.level_kinds(self._original) > 0)
        if not 0 < len(steps) <= features.MOST_LEVELS:
            return np.inf
        lower, upper, shear = self.grid.lower, self.grid.upper, self._shear
        starts = nodes_of(list(np.linspace(lower, upper, 3).T))
        starts = shear.out_of(starts) if shear else starts
        points = features.feature_points(self._original, starts, upper - lower, steps).points
        points = shear.into(points) if shear else points
        near = (np.abs(2 * points - lower - upper) <= 3 * (upper - lower)).all(axis=1)
        return np.asarray(np.fmin.reduce(self._space.scales(points[near]), initial=np.inf))


class RoadmapCache:
    def __init__(self, space: Space, shear: Shear | None) -> None:
        self._space, self._shear = space, shear
        self._kept: OrderedDict[tuple[BoundingBox, float, bool], Discretisation] = OrderedDict()
        self._lock = Lock()

    def over(self, box: BoundingBox, growth: float = 1, adaptive: bool = False) -> Discretisation:
        """Past two dimensions, halving cells costs so much that it is done only if `adaptive`."""
        key, space, shear = (box, growth, adaptive), self._space, self._shear
        if not (discrete := (known := self._kept.get(key))):
            grid = grid_over(shear.space if shear else space, box, growth)
            discrete = Discretisation(space, shear, grid, adaptive or space.dim <= 2)
        with self._lock:
            discrete = self._kept.setdefault(key, discrete)
            self._kept.move_to_end(key)
            while not known and sum(kept.size for kept in self._kept.values()) > _CELLS_KEPT:
                self._kept.popitem(last=False)
            room = _TABLE_BYTES_KEPT
            for kept in reversed(self._kept.values()):
                room -= kept.keep_table_within(room)
        return discrete

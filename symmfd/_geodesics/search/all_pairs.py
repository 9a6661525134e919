"""The distances between all the nodes of a small roadmap, found a row at a time and kept.

A point's distances are then the least of a few rows, where sweeps would cost five times as much.
A row depends on its node alone, so no result depends on which rows earlier calls have filled.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from symmfd._base.arrays import Ints
from symmfd._base.threads import blocks
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.signature import WideRegisters, allocate
from symmfd._geodesics.search.loops.signatures import COMBINE

#: The largest roadmap that gets a table. The full table then takes 85 MB.
MOST_NODES = 4608
_ROWS_AT_ONCE = 128


class DistanceTable:
    def __init__(self, nodes: int, spread: Callable[[Ints, np.ndarray], np.ndarray]) -> None:
        """`spread` gives the distances from sources, by their seeds and the lengths to those."""
        self._spread, self._is_known = spread, np.zeros(nodes, np.int32)
        self._rows = allocate(WideRegisters, nodes, nodes // WIDE_LANES)
        self.bytes = self._rows.nbytes

    def fields(self, seeds: Ints, seed_lengths: np.ndarray) -> np.ndarray:
        """For each source, its distance to every node."""
        self.fill(seeds)
        # Sources that lie close together read the same rows.
        return COMBINE(**self.combining(seeds, seed_lengths, seeds[:, 0].argsort())).fields

    def fill(self, seeds: Ints) -> None:
        if self._is_known.all():
            return
        is_wanted = np.zeros(len(self._is_known), bool)
        is_wanted[seeds] = True
        missing = np.flatnonzero(is_wanted & (self._is_known == 0))
        for part in blocks(len(missing), _ROWS_AT_ONCE):
            nodes = missing[part]
            # Two threads may write one row, but they write the same numbers.
            self._rows[nodes] = self._spread(nodes[:, None], np.zeros((len(nodes), 1), np.float32))
            self._is_known[nodes] = 1

    def combining(self, seeds: Ints, seed_lengths: np.ndarray, order: Ints) -> dict[str, Any]:
        return {
            "table": self._rows,
            "is_known": self._is_known,
            "seeds": seeds,
            "seed_lengths": seed_lengths,
            "order": order,
        }

"""The search on a rugged elevation grid, where there is a valley for every way round every knoll.

No roadmap can list those or tell which is shortest. But over moderate slopes a path advances along
its chord all the way, so dynamic programming across the chord finds the best of them all at once.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._geodesics.search.loops.marching_signature import LENGTH, MARCH, STEEPEST
from symmfd._geodesics.search.near_ties import near_ties
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.features import grid_features
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# Terrain is rugged if at least this many of its features fit across the sample box.
_RUGGED = 64
_FEWEST_COLUMNS, _MOST_COLUMNS = 8, 6000
# Nodes of a column in the distance between two columns.
_NODES_PER_STEP = 4
# The slopes against the chord up to which a path is followed, tried in turn.
_OBLIQUENESS = (1.0, 2.0, 4.0)
#: Below this tolerance there are two columns to a feature, and routes that nearly tie matter.
TIGHT = 3e-5
_FEATURES_PER_ELEMENT = 4
# Lengths on two lattices agree to within this factor.
_SLACK = 1.002


class TerrainSearch:
    def __init__(self, space: Space) -> None:
        self._space, self._domain = space, space.domain

    @cached_property
    def is_rugged(self) -> bool:
        if not self._space.program.structure.is_terrain:
            return False
        lower, upper = self._domain.box
        return bool(self._features(lower, upper - lower) >= _RUGGED)

    def routes(self, pairs: Pairs, rows: Ints, rtol: float) -> tuple[Routes, Mask]:
        """Each pair's best route and its near ties; and for which pairs the list is certain."""
        lines, needs, owners, is_sure = [], [], [], np.zeros(len(rows), bool)
        for k, (a, b) in enumerate(zip(pairs.a[rows], pairs.b[rows], strict=True)):
            features, is_tight = self._features(a, b - a), rtol < TIGHT
            ways, is_sure[k] = self._ways(a, b - a, features * (1 + is_tight), is_tight)
            is_sure[k] &= features <= 2 * _MOST_COLUMNS
            for offsets in ways:
                columns = len(offsets) - 1
                lines.append(replace(Paths.polylines(offsets[None]), origins=a[None]))
                needs.append(np.full(columns, min(features / _FEATURES_PER_ELEMENT / columns, 1)))
                owners.append(rows[k])
        paths = Paths.joined(lines)
        starts, ends = paths.coefficients[:, 0], paths.coefficients[:, 1]
        lengths = self._space.segment_lengths(
            paths.origins[paths.owners] + starts, ends - starts, 2
        )
        return Routes(paths.timed_by(lengths), np.array(owners), np.concatenate(needs)), is_sure

    def _features(self, start: Floats, step: Floats) -> float:
        """The most features that a step of this length could cross, in any direction."""
        points = start + np.linspace(0, 1, 5)[:, None] * step
        return float(grid_features(self._space, points, np.full(2, np.hypot(*step))).max())

    def _ways(
        self, start: Floats, step: Floats, columns: float, with_ties: bool
    ) -> tuple[list[Floats], bool]:
        """One pair's routes as offsets from the start, and whether the list is certain.

        Steeper ground gets a finer and wider lattice.
        """
        shares, is_sure, ceiling = [np.zeros(_FEWEST_COLUMNS + 1)], False, math.inf
        for obliqueness in _OBLIQUENESS:
            count = int(np.clip(columns * math.sqrt(obliqueness), _FEWEST_COLUMNS, _MOST_COLUMNS))
            chord = self._march(start, step, count, half=0, reach=0, ceiling=math.inf)
            # A shorter path lies within the ellipse that has the ends for its foci.
            if not math.isfinite(ceiling := min(ceiling, chord.results[LENGTH] * _SLACK)):
                break
            width = min(math.sqrt((ceiling / np.hypot(*step)) ** 2 - 1), obliqueness) / 2
            reach = int(obliqueness * _NODES_PER_STEP)
            half = int(width * count * _NODES_PER_STEP) + reach
            found = self._march(start, step, count, half, reach, ceiling, with_ties)
            if math.isfinite(found.results[LENGTH]):
                ways, ceiling = [found.offsets], found.results[LENGTH] * _SLACK
                is_free = np.abs(np.diff(found.offsets)).max() < reach - 0.5
                is_sure = bool(is_free and found.results[STEEPEST] < 1.25 * obliqueness)
                if is_sure and with_ties:
                    back = self._march(start + step, -step, count, half, reach, ceiling, True)
                    ways += near_ties(found, back)
                shares = [way / (count * _NODES_PER_STEP) for way in ways]
                if is_sure:
                    break
        along = np.outer(np.linspace(0, 1, len(shares[0])), step)
        offsets = along + np.multiply.outer(shares, _turned(step))
        offsets = np.clip(offsets, self._domain.lower - start, self._domain.upper - start)
        offsets[:, 0], offsets[:, -1] = 0, step
        return list(offsets), is_sure

    def _march(
        self,
        start: Floats,
        step: Floats,
        columns: int,
        half: int,
        reach: int,
        ceiling: float,
        keeps_all: bool = False,
    ) -> Any:
        return MARCH(
            kernel=self._space.program.kernel("embedding"),
            origin=np.ascontiguousarray(start),
            along=step / columns,
            across=_turned(step) / (columns * _NODES_PER_STEP),
            lower=self._domain.lower,
            upper=self._domain.upper,
            columns=columns,
            half=half,
            reach=reach,
            ceiling=ceiling,
            keeps_all=keeps_all,
        )


def _turned(step: Floats) -> Floats:
    return np.array([-step[1], step[0]])

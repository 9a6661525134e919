"""The routes over terrain that its lattice cannot tell from the best.

The best route through a node is as long as the lengths to it from the two ends together. Each local
minimum of that sum across a column lies on a route of its own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.search.loops.marching_signature import TRACE

# The lattice may misjudge two routes by this share of their length.
_MISJUDGED = 5e-5
# Routes within this many nodes of each other count as one.
_COVER = 1.5
_MOST_TIES = 8


def near_ties(forth: Any, back: Any) -> list[Floats]:
    """Each nearly tied route, as its offset from the chord in each column, counted in nodes.

    `forth` and `back` are the records of the marches from the two ends.
    """
    through, half, last = forth.reached + back.reached[::-1, ::-1], forth.half, forth.columns
    left, middle, right = through[:, :-2], through[:, 1:-1], through[:, 2:]
    with np.errstate(invalid="ignore"):
        columns, nodes = np.nonzero((middle < left) & (middle <= right) & (left + right < np.inf))
    left, middle, right = (own[columns, nodes] for own in (left, middle, right))
    shifts = 0.5 * (left - right) / (left + right - 2 * middle)
    places, lengths = nodes + 1 + shifts, middle - 0.25 * (left - right) * shifts
    # The lattice's error drifts along the chord, so each column is held to its own best.
    least = np.full(last + 1, np.inf)
    np.minimum.at(least, columns, lengths)
    gaps, found = lengths / least[columns] - 1, [forth.offsets]
    while len(found) <= _MOST_TIES:
        gaps[np.abs(places - half - found[-1][columns]) < _COVER] = np.inf
        if not gaps.min(initial=np.inf) < _MISJUDGED:
            break
        column, place = int(columns[gaps.argmin()]), float(places[gaps.argmin()])
        first = TRACE(moves=forth.moves[:column], place=place).offsets
        second = TRACE(moves=back.moves[: last - column], place=2 * half - place).offsets
        found.append(np.r_[first, -second[-2::-1]])
    return found[1:]

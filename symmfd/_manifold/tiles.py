"""Cut a distance matrix into independent tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

from symmfd._base.threads import blocks
from symmfd._geodesics.solution import Solver, is_direct

# Small enough to stay in the processor's cache, and no power of two, which transposes slowly.
_SIDE_FOR_A_FORMULA = 424
_WIDEST = 4096


@dataclass(frozen=True)
class Tile:
    rows: slice
    columns: slice


def tiles_of(solver: Solver, rows: int, columns: int, symmetric: bool) -> Sequence[Tile]:
    """Cut a matrix into tiles, square if possible, so that one search serves many pairs."""
    side = _SIDE_FOR_A_FORMULA if is_direct(solver) else isqrt(2 * solver.batch)
    # A formula shares no work, and fills memory fastest along whole rows.
    widest = _WIDEST if is_direct(solver) else side
    width = side if symmetric else max(min(widest, columns), side**2 // max(rows, 1), 1)
    height = side if symmetric else max(side**2 // width, 1)
    down, across = blocks(rows, height), blocks(columns, width)
    return [Tile(r, c) for i, r in enumerate(down) for c in across[i if symmetric else 0 :]]

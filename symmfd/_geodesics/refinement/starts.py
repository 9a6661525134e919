"""Turn a route into the path that Newton's method first starts from."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.refinement.mesh import DEGREE
from symmfd._geodesics.search.routes import Routes
from symmfd._geometry.features import crease_sides
from symmfd._geometry.measuring import element_lengths
from symmfd._geometry.paths import Paths, ranks
from symmfd._geometry.space import Space

# The relative accuracy to which segments are measured while a route is pulled taut.
_RTOL = 1e-3
_MOST_PASSES = 20


def first_start(space: Space, routes: Routes) -> Paths:
    if must_be_taut(space):
        return taut(space, routes.lines)[0].raised(DEGREE)
    if space.program.outline.has_creases:
        return _simplified(space, routes.lines).raised(DEGREE)
    return routes.smoothed(DEGREE)


def must_be_taut(space: Space) -> bool:
    """Whether smoothing a route could take it through an obstacle's corner or out of a layer."""
    outline = space.program.outline
    return outline.has_corners or (outline.has_creases and space.domain.constrained)


def taut(space: Space, lines: Paths) -> tuple[Paths, Floats]:
    """Remove each vertex that a segment can bypass at no cost. Also returns the lengths."""
    lengths = element_lengths(space, lines, _RTOL)
    is_tried = np.zeros(len(lengths), bool)
    for attempt in range(_MOST_PASSES):
        rank = ranks(lines.counts)
        is_open = ~is_tried & (rank + 1 < lines.counts[lines.owners])
        if not is_open.any():
            break
        if not len(first := np.flatnonzero(is_open & (rank % 2 == attempt % 2))):
            continue
        starts, ends = lines.coefficients[first, 0], lines.coefficients[first + 1, 1]
        chords = Paths.chords(lines.origins[lines.owners[first]] + starts, ends - starts)
        direct = element_lengths(space, chords, _RTOL)
        cuts = (
            direct <= (lengths[first] + lengths[first + 1]) * (1 + 1e-9)
        ) & ~space.domain.leaves(chords)
        coefficients, kept = lines.coefficients.copy(), np.ones(len(lengths), bool)
        coefficients[first[cuts], 1], lengths[first[cuts]] = ends[cuts], direct[cuts]
        kept[first[cuts] + 1], is_tried[first] = False, ~cuts
        is_tried[first[cuts] - 1] = False
        is_tried = is_tried[kept]
        counts, lengths = np.bincount(lines.owners[kept], minlength=len(lines)), lengths[kept]
        lines = Paths(lines.origins, counts, coefficients[kept], lines.spans[kept])
    return lines.timed_by(np.nan_to_num(lengths)), lines.total(lengths)


def _simplified(space: Space, lines: Paths) -> Paths:
    """Reduce routes to a vertex on each crease that they cross, and few others.

    The others are chosen by Douglas and Peucker's method, to within one step of the route.
    """
    origins, (starts, ends) = lines.origins[lines.owners], lines.coefficients.swapaxes(0, 1)
    sides, tests, is_floor = crease_sides(space, origins + ends)
    before = [np.roll(x, 1, axis=0) for x in (sides, tests)]
    before[0][lines.starts[:-1]], before[1][lines.starts[:-1]] = crease_sides(space, lines.origins)[
        :2
    ]
    is_last, crosses = np.diff(lines.owners, append=-1) != 0, np.abs(sides - before[0]) > 0
    is_kept, vertices = is_last | crosses.any(axis=1), ends.copy()
    # A route that only dips across keeps its vertex there.
    is_dip = is_kept & np.roll(is_kept, -1)
    rows = np.flatnonzero(is_kept & ~is_last & ~is_dip)
    at = rows, crosses[rows].argmax(axis=1)
    zero = np.maximum(sides[at], before[0][at]) * is_floor[at]
    shares = np.nan_to_num((zero - before[1][at]) / (tests[at] - before[1][at])).clip(0, 1)
    vertices[rows] = starts[rows] + shares[:, None] * (ends - starts)[rows]
    # A route that crosses one crease twice keeps a vertex in between, to show on which side it ran.
    entries = np.flatnonzero(crosses.any(axis=1))
    comes_back = (crosses[entries[:-1]] & crosses[entries[1:]]).any(axis=1)
    comes_back &= np.diff(lines.owners[entries]) == 0
    is_kept[((entries[:-1] + entries[1:]) // 2)[comes_back]] = True

    units = 1 / np.maximum(
        np.abs(np.maximum.reduceat(np.abs(ends - starts), lines.starts[:-1])), 1e-300
    )
    scaled = vertices * units[lines.owners]
    rows = np.flatnonzero(~is_kept & (ranks(lines.counts) % 2 == 1))
    allowed = (((ends - starts) * units[lines.owners]) ** 2).sum(axis=1)
    while len(rows):
        kept = np.flatnonzero(is_kept)
        chords = np.searchsorted(kept, rows)
        first = scaled[kept[chords - 1]] * ~is_last[kept[chords - 1], None]
        along, offset = scaled[kept[chords]] - first, scaled[rows] - first
        share = (along * offset).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-300)
        gaps = ((offset - share.clip(0, 1)[:, None] * along) ** 2).sum(axis=1) / allowed[rows]
        worst = np.zeros(len(kept))
        np.maximum.at(worst, chords, np.nan_to_num(gaps))
        farthest = np.flatnonzero((gaps == worst[chords]) & (gaps > 1))
        is_kept[rows[farthest[np.diff(chords[farthest], prepend=-1) > 0]]] = True
        rows = rows[(worst[chords] > 1) & ~is_kept[rows]]
    kept = np.flatnonzero(is_kept)
    firsts = vertices[np.roll(kept, 1)] * ~is_last[np.roll(kept, 1), None]
    spans = np.add.reduceat(lines.spans, np.r_[0, kept[:-1] + 1])
    return Paths(
        lines.origins,
        np.bincount(lines.owners[kept]),
        np.stack([firsts, vertices[kept]], axis=1),
        spans,
    )

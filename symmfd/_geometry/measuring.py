"""The lengths of elements, by a quadrature that resolves every feature of the metric on them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geometry.paths import Paths
from symmfd._geometry.resolution import INTEGRATED, SEEN, Pieces, hidden_length, integrals, resolved
from symmfd._geometry.space import Space

_PATHS_AT_ONCE = 256


@dataclass(frozen=True)
class Missed:
    """Per element: what its own nodes miss of its length, and how many pieces showed that."""

    length: Floats
    #: A bound that also covers a miss of the energy alone, and all that the pieces could miss.
    error: Floats
    pieces: Ints


def resolved_pieces(
    space: Space, paths: Paths, chosen: Ints, tolerance: Floats, *, jumps: bool, ways: int = 4
) -> tuple[Pieces, Floats]:
    """Pieces that each hide a length within their element's tolerance, and those lengths."""

    def bound_of(pieces: Pieces) -> Floats:
        curves = space.in_own_chart(pieces.curves)
        bound = hidden_length(space.program.kernel("enclosure"), curves, INTEGRATED, jumps)
        if len(rows := np.flatnonzero(np.isinf(bound))):
            # Where the metric has no value there is nothing to resolve: the length will be NaN.
            ends = pieces.take(rows).curves
            middles = ends.origins + ends.coefficients[:, [0, -1]].mean(axis=1)
            bound[rows[~np.isfinite(space.speed(middles, np.ones_like(middles)))]] = 0
        return bound

    return resolved(paths, chosen, bound_of, tolerance, ways)


def in_groups(paths: Paths, elements: Ints) -> list[Ints]:
    """These elements, a few paths at a time, so that the memory for their pieces is bounded."""
    firsts = np.flatnonzero(np.diff(paths.owners[elements], prepend=-1))
    return np.split(elements, firsts[::_PATHS_AT_ONCE])[1:]


def missed_by_nodes(space: Space, paths: Paths, tolerance: Floats, jumps: bool = True) -> Missed:
    """What each element's nodes miss of its length. Less than `tolerance` is not looked for."""
    count = len(paths.spans)
    missed = Missed(np.zeros(count), np.zeros(count), np.ones(count, np.int64))
    if space.is_polynomial:
        return missed
    kernel = space.program.kernel("enclosure")
    missed.error[:] = hidden_length(kernel, space.in_own_chart(paths), SEEN, jumps)
    missed.error[np.isnan(tolerance)] = 0
    for rows in in_groups(paths, np.flatnonzero(missed.error > tolerance)):
        whole = Pieces.whole(paths).take(rows)
        pieces, bounds = resolved_pieces(space, paths, rows, tolerance, jumps=jumps)
        lengths, energies = integrals(space.speed, pieces.curves)
        length, energy, bound, counts = (
            np.bincount(pieces.elements, values, count)[rows]
            for values in (lengths, energies / pieces.width, bounds, None)
        )
        own_length, own_energy = integrals(space.speed, whole.curves)
        gaps = np.abs(length - own_length) + np.abs(np.sqrt(energy) - np.sqrt(own_energy))
        missed.length[rows], missed.pieces[rows] = length - own_length, counts
        missed.error[rows] = np.where(gaps >= 0, gaps + bound, np.inf)
    return missed


def element_lengths(space: Space, paths: Paths, rtol: float) -> Floats:
    """Each element's length, to `rtol`. It is NaN where the metric has no value on the way."""
    lengths = integrals(space.speed, paths)[0]
    return lengths + missed_by_nodes(space, paths, rtol * lengths).length

"""Cut elements into pieces on which the formula itself shows that no feature can hide."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.threads import checkpoint
from symmfd._compile.kernel import Kernel
from symmfd._geometry.basis import basis, gauss
from symmfd._geometry.paths import Paths, ranks

#: Middles and radii.
Box = tuple[Floats, Floats]

#: How many of its own widths a nonlinear step may sweep in one element. The nodes that measure an
#: element are then under two widths apart, so that they see every feature.
SEEN = 16.0
#: The same for a piece that those nodes integrate well.
INTEGRATED = 5.0
_NODES = 13
_NARROWEST = 1e-12
# The pieces that may be examined for a path, and for each of its elements besides.
_MOST_PIECES = 4096, 24


@dataclass(frozen=True)
class Pieces:
    """Parts of elements. Each is a path of one element, and lies at s = `start` in its own."""

    curves: Paths
    elements: Ints
    start: Floats
    width: Floats

    @classmethod
    def whole(cls, paths: Paths) -> Pieces:
        ones = np.ones(len(paths.spans))
        curves = Paths(paths.origins[paths.owners], ones.astype(np.int64), paths.coefficients, ones)
        return cls(curves, np.arange(len(ones)), 0 * ones, ones)

    @classmethod
    def joined(cls, parts: list[Pieces]) -> Pieces:
        fields = (
            [getattr(part, name) for part in parts] for name in ("elements", "start", "width")
        )
        return cls(Paths.joined([part.curves for part in parts]), *map(np.concatenate, fields))

    def __len__(self) -> int:
        return len(self.elements)

    def take(self, which: Ints | Mask) -> Pieces:
        old = self.curves
        curves = Paths(
            old.origins[which], old.counts[which], old.coefficients[which], old.spans[which]
        )
        return Pieces(curves, self.elements[which], self.start[which], self.width[which])

    def split(self, ways: int) -> Pieces:
        counts = np.full(len(self), ways)
        curves = Pieces.whole(self.curves.split(counts)).curves
        width = self.width.repeat(ways) / ways
        start = self.start.repeat(ways) + ranks(counts) * width
        return Pieces(curves, self.elements.repeat(ways), start, width)


def over_boxes(
    kernel: Kernel, *boxes: Box, sweep: float, along_a_curve: bool, jumps: bool
) -> Floats:
    """Run a kernel of `_emit.enclosure` over boxes of points, of rates and of velocities."""
    points, rates, velocities = boxes
    settings = [sweep, 0 if along_a_curve else np.inf, jumps]
    return kernel(*points, *rates, *velocities, np.broadcast_to(settings, (len(points[0]), 3))).T


def over_elements(kernel: Kernel, paths: Paths, sweep: float, jumps: bool) -> Floats:
    """Run a kernel of `_emit.enclosure` over each element's bounding box.

    The slope of basis function k is a Legendre polynomial, at most sqrt(2k + 1) in size.
    """
    terms, degree = np.moveaxis(paths.coefficients, 1, 0), paths.degree
    slope = terms[-1] - terms[0]
    bend, middle = np.zeros_like(slope), paths.origins.repeat(paths.counts, axis=0)
    middle += terms[0] + slope / 2
    for k, halfway in enumerate(basis(degree, np.array([0.5]))[0][0, 1:-1], 1):
        bend += np.sqrt(2 * k + 1) * np.abs(terms[k])
        middle += halfway * terms[k]
    box, rates = (middle, (np.abs(slope) + bend) / 2), (slope, bend)
    return over_boxes(kernel, box, rates, rates, sweep=sweep, along_a_curve=True, jumps=jumps)


def hidden_length(kernel: Kernel, paths: Paths, sweep: float, jumps: bool) -> Floats:
    """How much of each element's length its nodes could miss; infinite if that has no bound."""
    least, hidden = over_elements(kernel, paths, sweep, jumps)[:2]
    with np.errstate(invalid="ignore"):
        length = hidden / np.maximum(np.sqrt(np.fmax(least, 0)) + np.sqrt(hidden), 1e-300)
    return np.where(length >= 0, length, np.inf)


def resolved(
    paths: Paths, chosen: Ints, bound_of: Callable[[Pieces], Floats], tolerance: Floats, ways: int
) -> tuple[Pieces, Floats]:
    """Split the chosen elements until each piece's hidden length is within its tolerance.

    `bound_of` bounds that length. Returns the pieces and their bounds, which stay larger for a path
    that needs too many pieces. At a singular point no piece has a finite bound, so the smallest
    piece is taken to hide nothing.
    """
    pieces = Pieces.whole(paths).take(chosen)
    budget = _MOST_PIECES[0] + _MOST_PIECES[1] * paths.counts
    done, bounds = [pieces.take(np.arange(0))], [np.empty(0)]
    while len(pieces):
        checkpoint()
        bound, is_least = bound_of(pieces), pieces.width < _NARROWEST
        bound[is_least & np.isinf(bound)] = 0
        stays = (bound <= tolerance[pieces.elements]) | is_least
        owners = paths.owners[pieces.elements]
        budget -= ways * np.bincount(owners[~stays], minlength=len(paths))
        stays |= budget[owners] < 0
        done.append(pieces.take(stays))
        bounds.append(bound[stays])
        if stays.all():
            break
        pieces = pieces.take(~stays).split(ways)
    return Pieces.joined(done), np.concatenate(bounds)


def integrals(speed: Callable[[Floats, Floats], Floats], curves: Paths) -> tuple[Floats, Floats]:
    """Each element's length, and its energy in its own parameter, by the measuring rule."""
    s, weights = gauss(_NODES)
    moving = (x.reshape(-1, x.shape[-1]) for x in curves.motion(np.arange(len(curves.spans)), s))
    speeds = speed(*moving).reshape(-1, _NODES)
    return speeds @ weights, speeds**2 @ weights

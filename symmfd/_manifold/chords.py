"""No path is shorter than its chord in Euclidean space, nor than its arc on a sphere around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.threads import blocks
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Pairs, is_direct
from symmfd._geometry import isometries
from symmfd._geometry.invariance import AGREEMENT, relative_gap
from symmfd._manifold.measure import Measure

_SAME_IMAGE = 1e-12
_TRIED = 16
_NUMBERS_IN_CACHE = 2**16


@dataclass(frozen=True)
class Chords:
    #: The radius of a sphere about the origin on which the whole embedding lies, if there is one.
    radius: float = np.inf
    #: The least share of a formula's distance that the bound reached, among the pairs tried.
    tightness: float = 0.0

    def arcs(self, chords: Floats) -> Floats:
        """The least length of a path that spans each chord."""
        if self.radius == np.inf:
            return chords
        return np.asarray(2 * self.radius * np.arcsin(np.minimum(chords / (2 * self.radius), 1)))

    def chord(self, length: float) -> float:
        """The longest chord that a path of this length can span."""
        if self.radius == np.inf:
            return length
        return 2 * self.radius * float(np.sin(min(length / (2 * self.radius), np.pi / 2)))


def chords_of(measure: Measure, points: Floats) -> Chords | None:
    """The lower bound by chords. None without a Euclidean embedding or a constant metric."""
    geometry = measure.geometry
    space, outline = geometry.space, geometry.program.outline
    if not (outline.is_euclidean or (outline.is_constant and not len(space.domain.periodic))):
        return None
    few = np.concatenate([points[:: len(points) // _TRIED + 1], space.probes])
    images = chord_images(geometry, few)
    # A gluing may join points whose images lie far apart, and so may a declared distance.
    for move in isometries.declared(space) if geometry.gluings is not None else ():
        if not (relative_gap(images, chord_images(geometry, move(few)[0])) <= _SAME_IMAGE).all():
            return None
    if not is_direct(measure.solver):
        return Chords()
    sizes = np.linalg.norm(images, axis=1)
    is_round = np.ptp(sizes) < _SAME_IMAGE * sizes.max() / 2 and not outline.has_creases
    radius = sizes.max() * (1 + _SAME_IMAGE) if is_round else np.inf
    chords = np.linalg.norm(images - np.roll(images, 1, axis=0), axis=1)
    bounds = Chords(radius).arcs(np.maximum(chords - _SAME_IMAGE * sizes.max(), 0))
    lengths = measure.lengths(Pairs.of(few, np.roll(few, 1, axis=0)))[0]
    if (bounds > (1 + AGREEMENT) * lengths).any():
        return None
    return Chords(radius, np.min(bounds[bounds > 0] / lengths[bounds > 0], initial=1))


def chord_images(geometry: Geometry, points: Floats) -> Floats:
    if geometry.program.outline.is_euclidean:
        parts = blocks(len(points), _NUMBERS_IN_CACHE // points.shape[1] + 64)
        return np.concatenate([geometry.space.embed(points[part]) for part in parts])
    return points @ np.linalg.cholesky(geometry.space.metric(points[:1])[0])

"""Find the formulas for exp, log and transport that a manifold declares or is known to have."""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.maps.models import FlatMaps, ModelMaps
from symmfd._geometry.interior import all_clear
from symmfd._geometry.space import Space

_recognised: WeakKeyDictionary[Geometry, FlatMaps | ModelMaps | None] = WeakKeyDictionary()


def formula(geometry: Geometry, name: str) -> Callable[..., Floats] | None:
    """The formula for the map `name`, or None.

    It takes arrays (n, dim), of which the first may have one row for all.
    """
    return getattr(recognised(geometry), name, None) or geometry.declared(name)


def recognised(geometry: Geometry) -> FlatMaps | ModelMaps | None:
    if geometry not in _recognised:
        _recognised[geometry] = _recognise(geometry)
    return _recognised[geometry]


def factors(geometry: Geometry) -> list[tuple[list[int], Geometry]]:
    """The factors of a product, with their coordinates. Each map acts on each factor alone."""
    if not geometry.has_whole_factors and (geometry.gluings or formula(geometry, "log")):
        return []
    pieces = geometry.program.structure.factors
    return [(piece.indices, geometry.pieces[k]) for k, piece in enumerate(pieces)]


def without_value(vectors: Floats) -> Ints:
    """The rows that are not finite."""
    finite = np.isfinite(vectors)
    return np.arange(0) if finite.all() else np.flatnonzero(~finite.all(axis=1))


def outside_domain(space: Space, ends: Floats) -> Ints:
    """The rows of `ends` that do not lie in the domain."""
    rows = without_value(ends)
    if space.domain.boundaries and (len(rows) or not all_clear(space, ends)):
        return np.flatnonzero(~space.domain.contains(ends))
    return rows


def _recognise(geometry: Geometry) -> FlatMaps | ModelMaps | None:
    space, structure = geometry.space, geometry.program.structure
    if geometry.gluings is not None:
        return None
    is_open = not (space.domain.constrained or len(space.domain.periodic))
    is_flat = structure.model == {"chart": "flat"} or (
        space.program.outline.is_constant and is_open
    )
    return FlatMaps(space) if is_flat else ModelMaps.of(space)

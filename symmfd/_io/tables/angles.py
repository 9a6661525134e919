"""Notice angles that were given in degrees for radians, or the other way round."""

from collections.abc import Sequence

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import warn
from symmfd._base.words import unit
from symmfd._manifold.manifold import Manifold, internals

_DEGREE_UNITS = ("deg", "°")
# A point may be given in any period, but seldom more than a few turns away.
_MOST_RADIANS = 8 * np.pi
_MOST_DEGREES = 720


def warn_of_degrees(manifold: Manifold, points: Floats, where: str, names: Sequence[str]) -> None:
    """Warn of an angle whose column is headed as degrees, or whose values look like them."""
    largest = np.abs(points).max(axis=0, initial=0)
    for axis in np.flatnonzero(_spans(manifold) == 360).tolist():
        if unit(names[axis]).startswith("rad"):
            warn(
                f"{where}: {manifold.coordinates[axis]} is in degrees, but the column is called "
                f"{names[axis]!r}. If these are radians, multiply them by 180/pi."
            )
    for axis in np.flatnonzero(_angles(manifold)).tolist():
        if unit(names[axis]).startswith(_DEGREE_UNITS):
            sign = f"the column is called {names[axis]!r}"
        elif _MOST_RADIANS < largest[axis] <= _MOST_DEGREES:
            sign = f"it reaches {largest[axis]:g}"
        else:
            continue
        warn(
            f"{where}: {manifold.coordinates[axis]} is an angle in radians, but {sign}. "
            "If these are degrees, multiply them by pi/180."
        )


def _angles(manifold: Manifold) -> Mask:
    """The coordinates that are angles: those whose period or range is a small multiple of π/2."""
    return np.isclose(_spans(manifold)[:, None], np.pi / 2 * np.array([1, 2, 4, 8])).any(axis=1)


def _spans(manifold: Manifold) -> Floats:
    domain = internals(manifold).domain
    return np.where(domain.periods > 0, domain.periods, domain.upper - domain.lower)

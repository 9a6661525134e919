"""A quick test that spares most batches of points the closer look of `Domain.clearance`."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._compile.rows import by_rows
from symmfd._geometry.space import Space

# Well beyond what `Domain` counts as on a boundary.
_CLEAR, _TINY = 1e-10, 1e-290


def all_clear(space: Space, points: Floats) -> bool:
    """Whether all these finite points (n, dim) are inside the domain, and none is on a boundary."""
    domain = space.domain
    if not len(points):
        return True
    sides = (1, domain.lower, np.min), (-1, domain.upper, np.max)
    count = space.program.outline.constraints
    for sign, bounds, extreme in sides if domain.boundaries > count else ():
        for axis in np.flatnonzero(np.isfinite(bounds)):
            room = sign * (extreme(points[:, axis]) - bounds[axis])
            if not room > _CLEAR * abs(bounds[axis]) + _TINY:
                return False
    if not domain.constrained:
        return True
    values = by_rows(space.program.kernel("constraints"), points, points)
    margins, rates = values[:, 1 : 1 + count], values[:, 1 + count :]
    return bool(margins.min() > _CLEAR * np.abs(rates).max() + _TINY)

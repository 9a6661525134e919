"""Find LMNN's impostors: points of another class that come within a point's radius.

When classes overlap there are of the order of n² of them. The points are then dealt into parts,
and only pairs within a part are kept, each standing for as many pairs as there are parts. That
bounds time and memory, and leaves the expected loss unchanged.
"""

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._learn.distances import Distances
from symmfd._manifold.manifold import Manifold, internals


def find_impostors(
    manifold: Manifold,
    points: Floats,
    codes: Ints,
    squared_radii: Floats,
    parts: Ints,
    limit: int,
    distances: Distances,
) -> Ints | None:
    """Return the pairs (point, impostor) within each part, or None if there are over `limit`.

    A point whose radius is 0 has no impostors.
    """
    found, count = [np.empty((0, 2), dtype=np.int64)], 0
    for part in range(parts.max() + 1):
        rows = np.flatnonzero(parts == part)
        for pairs in internals(manifold).close_pairs(
            points[rows], codes[rows], squared_radii[rows], distances.request(manifold)
        ):
            found.append(rows[pairs])
            if (count := count + len(pairs)) > limit:
                return None
    return np.concatenate(found)

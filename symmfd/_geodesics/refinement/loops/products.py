"""Products of pairs of basis functions at a rule's nodes, from which the Hessian is summed.

The rule is symmetric about s = 1/2, and so is each inner basis function, up to its sign. With the
two vertices' functions replaced by 1/2 and s - 1/2, function number a is even or odd as a is. A
product then needs only the first half of the nodes, and the even or the odd part of its factor.
"""

from functools import cache

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry.basis import basis, gauss


@cache
def product_table(degree: int, nodes: int) -> Floats:
    """[a, b, node] holds the weight times f g, f' g', (f g' + f' g) / 2 and (f g' - f' g) / 2."""
    s, weights = (whole[: (nodes + 1) // 2] for whole in gauss(nodes))
    # A middle node is its own mirror image, so the even part counts it twice.
    weights = np.where(2 * np.arange(len(s)) + 1 == nodes, weights / 2, weights)
    values, slopes = (
        np.vstack([(own[-1] + own[0]) / 2, (own[-1] - own[0]) / 2, *own[1:-1]])
        for own in (table.T for table in basis(degree, s))
    )
    mixed = values[:, None] * slopes / 2
    swapped = mixed.swapaxes(0, 1)
    kinds = values[:, None] * values, slopes[:, None] * slopes, mixed + swapped, mixed - swapped
    return np.ascontiguousarray(np.stack(kinds, axis=-1) * weights[:, None])

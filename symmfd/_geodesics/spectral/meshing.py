"""Split the elements of paths where their error is, within a limit on memory."""

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.spectral.newton import Iterate
from symmfd._geometry.paths import MOST_PIECES, Paths

# Entries of the banded Hessian, each one register.
_MOST_ENTRIES = 2e6
_MOST_ELEMENTS = 1500


def is_full(paths: Paths) -> Mask:
    band = (paths.degree + 1) * paths.origins.shape[1]
    return paths.counts > min(_MOST_ELEMENTS, _MOST_ENTRIES / band**2)


def refined(old: Paths, new: Iterate, sound: Mask, going: Mask, target: Floats) -> Paths:
    """The paths that go on, split where their error is. An unsound round is undone first."""
    chosen = np.flatnonzero(going)
    elements, paths = old.elements_of(chosen), new.paths.take(chosen)
    undone = ~sound[chosen][paths.owners]
    paths.coefficients[undone] = old.coefficients[elements[undone]]
    paths.spans[undone] = old.spans[elements[undone]]
    indicator = new.indicator[elements]
    with np.errstate(invalid="ignore", divide="ignore"):
        excess = indicator / (target[chosen] / paths.counts)[paths.owners]
        # An element's error falls as its length to the power of twice the degree.
        pieces = np.ceil((2 * excess) ** (0.5 / paths.degree))
        # Where one element holds nearly all the error, the rest may be its echo: they wait.
        worst = np.fmax.reduceat(indicator, paths.starts[:-1]) if len(paths) else indicator
        pieces[indicator < 1e-4 * worst[paths.owners]] = 1
    pieces = np.nan_to_num(pieces, nan=2, posinf=3)
    return paths.split(np.clip(pieces, 1, MOST_PIECES).astype(np.int64))

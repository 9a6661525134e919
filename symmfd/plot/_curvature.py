"""Scalar curvature as colour."""

from dataclasses import dataclass

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from symmfd._base.arrays import Floats, Mask
from symmfd._base.threads import blocks
from symmfd._manifold.manifold import Manifold, internals
from symmfd.plot._canvas import Canvas
from symmfd.plot._style import CURVATURE
from symmfd.plot._window import Window

# The curvature at a point takes dim⁴ numbers.
MOST_DIMENSIONS = 16
_NUMBERS_AT_ONCE = 2**22
_NUMBERS_IN_ALL = 2**26
_CELLS_WITHOUT_MACHINE_CODE = 12
# Curvature below this, in units of 1 / (the window's size)², is rounding.
_FLAT = 1e-7


@dataclass(frozen=True)
class Shading:
    """The curvature in each cell of a window, masked outside the domain, and its colour scale."""

    values: np.ma.MaskedArray
    scale: Normalize

    def add_colour_bar(self, canvas: Canvas) -> None:
        below, above = (self.scale(self.values) < 0).any(), (self.scale(self.values) > 1).any()
        canvas.ax.figure.colorbar(
            ScalarMappable(self.scale, CURVATURE),
            cax=canvas.ax.inset_axes((1.14 if canvas.solid else 1.04, 0.2, 0.03, 0.6)),
            label="scalar curvature",
            extend=[["neither", "max"], ["min", "both"]][bool(below)][bool(above)],
        )


def is_known(manifold: Manifold) -> bool:
    """Whether curvature can be computed. A model that is only called has no second derivatives."""
    return manifold.dim <= MOST_DIMENSIONS and internals(manifold).space.has_formula


def affordable_cells(window: Window, wanted: int) -> int:
    """How many cells a side to colour."""
    program = internals(window.manifold).space.program
    if is_known(window.manifold) and program.kernel("energy").broadcasts:
        return _CELLS_WITHOUT_MACHINE_CODE
    return int(np.clip(np.sqrt(_NUMBERS_IN_ALL) / window.manifold.dim**2, 32, wanted))


def regular(window: Window, points: Floats) -> Mask:
    """Which points (..., dim) are in the domain, and have a metric."""
    inside = internals(window.manifold).domain.contains(points)
    inside[inside] = internals(window.manifold).space.is_positive(points[inside])
    return inside


def shading(window: Window, cells: int) -> Shading:
    manifold, mesh = window.manifold, window.mesh(cells, centres=True)
    inside = regular(window, mesh)
    points, values = mesh[inside], np.full(inside.shape, np.nan)
    if not len(points):
        return Shading(np.ma.masked_invalid(values), Normalize(-1, 1))
    parts = blocks(len(points), _NUMBERS_AT_ONCE // manifold.dim**4)
    values[inside] = np.concatenate([manifold.curvature(points[part]) for part in parts])
    stretch = np.median(internals(manifold).space.scales(points)[:, window.along], axis=0)
    values[np.abs(values) * np.sum((stretch * (window.upper - window.lower)) ** 2) < _FLAT] = 0
    known = np.ma.masked_invalid(values)
    sizes = np.abs(known.compressed()) if known.count() else np.zeros(1)
    # A spike must not wash out the rest, and a constant sits half way up its side of the scale.
    limit = max(np.quantile(sizes, 0.98) * 1.001, 2 * sizes.min()) or sizes.max() or 1.0
    return Shading(known, Normalize(-limit, limit))

"""Lines of equal distance from a point."""

from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from symmfd._base.arguments import whole_number
from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._manifold.internals import Cost
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import internals
from symmfd.plot._canvas import canvas_for
from symmfd.plot._curvature import regular
from symmfd.plot._paths import map_rtol
from symmfd.plot._style import INK, NAVY
from symmfd.plot._window import Window, manifold_for, rows

_CLOSED_FORM_NODES, _SOLVER_NODES = 201, 71


def contours(
    manifold: ManifoldLike,
    origin: Any,
    *,
    ax: Axes | None = None,
    levels: int = 10,
    n_jobs: int | None = -1,
) -> Axes:
    """Draw about `levels` evenly spaced lines of equal distance from the base point `origin`.

    The legend gives their spacing. A line has a corner where two shortest paths tie.

    >>> ax = symmfd.plot.contours("sphere", [0, 0])
    """
    space = manifold_for(manifold, origin)
    centre = rows(space, origin, "origin")
    if len(centre) != 1:
        raise InputError(f"origin holds {len(centre)} points: give one.")
    levels = whole_number("levels", levels, 1, 200)
    canvas = canvas_for(space, ax, centre)
    window = canvas.view.window
    mesh = window.mesh(_CLOSED_FORM_NODES if internals(space).cost < Cost.SOLVER else _SOLVER_NODES)
    inside = regular(window, mesh)
    lengths = np.full(inside.shape, np.nan)
    lengths[inside] = space.distance(
        centre, mesh[inside], rtol=map_rtol(space), n_jobs=n_jobs, errors="nan"
    )
    if not (known := lengths[np.isfinite(lengths)]).any():
        raise InputError(f"No path leads from origin into the box shown of {space.name}. Move it.")
    # Distances may run off to infinity at a boundary.
    heights = np.asarray(MaxNLocator(levels).tick_values(0, np.quantile(known, 0.98)))[1:]
    label = f"distance, in steps of {heights[0]:g}"
    if len(window.along) == 1:
        marks = canvas.view.place(_crossings(mesh, lengths, heights))
        canvas.markers(marks, label, color=NAVY, marker="|", s=120, zorder=3)
    else:
        lines = _level_lines(window, mesh, lengths, heights)
        canvas.curves(lines, label, color=NAVY, linewidth=0.9, zorder=3)
    star = {"marker": "*", "s": 150, "color": INK, "edgecolors": "white", "linewidths": 0.6}
    canvas.markers(canvas.view.place(centre), "measured from here", zorder=7, **star)
    return canvas.finish()


def _level_lines(window: Window, mesh: Floats, lengths: Floats, heights: Floats) -> list[Floats]:
    x, y = np.moveaxis(mesh[..., window.along], -1, 0)
    tracer = contour_generator(x, y, np.ma.masked_invalid(lengths), line_type="Separate")
    lines = (np.asarray(line) for height in heights for line in tracer.lines(height))
    return [internals(window.manifold).domain.project(window.lift(line)) for line in lines]


def _crossings(line: Floats, lengths: Floats, heights: Floats) -> Floats:
    """The points of a one-dimensional mesh at which the distance passes each height."""
    gaps = lengths - heights[:, None]
    level, step = np.nonzero((gaps[:, :-1] * gaps[:, 1:] <= 0) & (gaps[:, :-1] != 0))
    share = gaps[level, step] / (gaps[level, step] - gaps[level, step + 1])
    return np.asarray(line[step] + share[:, None] * (line[step + 1] - line[step]))

"""The coordinate grid before and after a linear map, as in Aalto and Verma's Figure 2."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import TICKDOWN, TICKUP

from symmfd._base.arguments import linear_map, whole_number
from symmfd._base.arrays import Floats
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold, internals
from symmfd.plot._canvas import Canvas, canvas_for
from symmfd.plot._seams import shifts
from symmfd.plot._style import COLOURS, INK
from symmfd.plot._window import Box, Window, choose_window, manifold_for

_LINES, _POINTS_ON_A_LINE = 9, 161


def grid(
    manifold: ManifoldLike,
    L: Any,
    *,
    ax: Axes | None = None,
    around: Any = None,
    box: Box | None = None,
    lines: int = _LINES,
) -> Axes:
    """Draw a grid of the base space, and where L takes it. What leaves the domain is left out.

    `L` is a matrix (dim, dim), or a fitted `MMC` or `LMNN`. The grid has `lines` lines each way.
    It covers the picture, or the part of it that `around` or `box` gives, as for `surface`.

    >>> ax = symmfd.plot.grid("helicoid", [[1, 0.5], [0, 1]])
    """
    space = manifold_for(manifold, getattr(L, "components_", L))
    matrix, seams = _map_and_seams(space, L)
    lines = whole_number("lines", lines, 2, 200)
    canvas = canvas_for(space, ax, around)
    window = canvas.view.window
    if around is not None or box:
        window = choose_window(space, around, box, window.names)
    draw_grids(canvas, from_seams(window, seams), matrix, lines)
    return canvas.finish()


def draw_grids(
    canvas: Canvas, window: Window, matrix: Floats, lines: int = _LINES, only: str | None = None
) -> None:
    """Draw the grids of a window, or `only` the one "before" or "after" the map."""
    domain, before = internals(window.manifold).domain, _grid_lines(window, lines)
    grids = {"before": (before, COLOURS[4], TICKUP), "after": (before @ matrix.T, INK, TICKDOWN)}
    for when in [only] if only else grids:
        (curves, colour, tick), label = grids[when], f"grid {when} L"
        kept = domain.contains(before) & domain.contains(curves)
        if len(window.along) == 1:
            canvas.markers(canvas.view.place(curves[kept]), label, marker=tick, s=120, color=colour)
        else:
            curves = np.where(kept[..., None], curves, np.nan)
            canvas.curves(curves, label, color=colour, linewidth=0.8, zorder=2)


def _map_and_seams(manifold: Manifold, L: Any) -> tuple[Floats, Floats]:
    """Return L as a matrix, and where the period that it acts on starts."""
    matrix = linear_map(L, manifold.dim, manifold)
    return matrix, getattr(L, "seams_", internals(manifold).domain.box[0])


def from_seams(window: Window, seams: Floats) -> Window:
    """The same window, with its periodic coordinates in the period that L acts on."""
    starts, sides = seams[window.along], window.upper - window.lower
    through = window.through - shifts(
        window.through, seams, internals(window.manifold).domain.periods
    )
    lower = window.lower - shifts(window.lower + sides / 2, starts, window.periods)
    lower = np.where(np.isclose(sides, window.periods, atol=0), starts, lower)
    return Window(window.manifold, window.along, lower, lower + sides, through)


def _grid_lines(window: Window, count: int) -> Floats:
    """Base points (lines, points, dim). In one dimension a line is a single point."""
    if len(window.along) == 1:
        return window.mesh(count)[:, None]
    shares = np.stack(
        np.meshgrid(np.linspace(0, 1, _POINTS_ON_A_LINE), np.linspace(0, 1, count)), -1
    )
    shown = window.lower + np.vstack([shares, shares[..., ::-1]]) * (window.upper - window.lower)
    return window.lift(np.minimum(shown, window.upper))

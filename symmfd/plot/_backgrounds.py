"""The manifold itself: its surface, or its base space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LightSource, to_rgba
from matplotlib.patches import Patch

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import internals
from symmfd.plot import _curvature
from symmfd.plot._canvas import Canvas, existing_canvas, is_solid, open_canvas
from symmfd.plot._skin import Skin
from symmfd.plot._style import CURVATURE, GREY, INK, PALE
from symmfd.plot._views import BaseView, SurfaceView, View
from symmfd.plot._window import Box, Window, choose_window, manifold_for

_SURFACE_CELLS, _BASE_CELLS, _OUTLINE_POINTS = 64, 128, 257
_SEARCH_CELLS, _ELLIPSES = 32, 9
_OPACITY = 0.92
_DARKEST, _BRIGHTEST = 0.66, 0.95
# Lights a surface from above and from the viewer's left, in Matplotlib's first position.
_LIGHT = LightSource(azdeg=200, altdeg=50)


def surface(
    manifold: ManifoldLike,
    *,
    ax: Axes | None = None,
    around: Any = None,
    box: Box | None = None,
    along: Sequence[str] | None = None,
    curvature: bool = True,
) -> Axes:
    """Draw the embedding in three dimensions, coloured by its scalar curvature.

    Parameters
    ----------
    manifold : Manifold, name or path. It needs an `embedding`.
    ax : axes made with ``projection="3d"``.
    around : base points (n, dim) to make room for. By default the `sample` box is shown.
    box : ranges to show instead, such as ``{"u": (0, 3)}``.
    along : the two coordinates to show; by default the first. Others are held at mid-range.
    curvature : whether to colour by it.

    Examples
    --------
    >>> ax = symmfd.plot.surface("helicoid")
    """
    if ax is not None and not is_solid(ax):
        raise InputError("A surface needs axes made with projection='3d'. Give those, or None.")
    canvas = _start(SurfaceView, manifold, ax, around, box, along)
    window = canvas.view.window
    if len(window.along) == 1:
        _draw_line(canvas)
        return canvas.finish()
    cells = _curvature.affordable_cells(window, _SURFACE_CELLS)
    colours = np.tile(to_rgba("#F4F4F4"), (cells, cells, 1))
    if (shading := _shading(canvas, curvature, cells)) is not None:
        colours = CURVATURE(shading.scale(shading.values.filled(0)))
    _draw_facets(canvas, colours)
    return canvas.finish()


def base_space(
    manifold: ManifoldLike,
    *,
    ax: Axes | None = None,
    around: Any = None,
    box: Box | None = None,
    along: Sequence[str] | None = None,
    curvature: bool = True,
    ellipses: bool = True,
) -> Axes:
    """Draw the coordinates, coloured by scalar curvature, with the metric as ellipses.

    Each ellipse holds the steps of one length, so a small one marks a place where distances are
    long. In one dimension the length of a unit step is drawn. Arguments are as for `surface`.

    >>> ax = symmfd.plot.base_space("helicoid")
    """
    if is_solid(ax):
        raise InputError(
            "The base space needs flat axes, not projection='3d'. Give those, or None."
        )
    canvas = _start(BaseView, manifold, ax, around, box, along)
    window = canvas.view.window
    if len(window.along) == 1:
        _draw_line(canvas)
        canvas.include(canvas.view.place(window.mesh(16, centres=True)) * [[[1, 0]], [[1, 1.3]]])
        return canvas.finish()
    cells = _curvature.affordable_cells(window, _BASE_CELLS)
    if (shading := _shading(canvas, curvature, cells)) is not None:
        edges = np.linspace(window.lower, window.upper, cells + 1).T
        style = {"cmap": CURVATURE, "norm": shading.scale, "rasterized": True, "zorder": 0}
        canvas.ax.pcolormesh(*edges, shading.values, **style)
        inside = internals(window.manifold).domain.contains(window.mesh(cells, centres=True))
        if (np.ma.getmaskarray(shading.values) & inside).any():
            canvas.name(Patch(color=PALE), "no positive metric")
        canvas.ax.use_sticky_edges = False
    canvas.include(np.array([window.lower, window.upper]))
    canvas.ax.margins(0.015)
    _shade_outside(canvas)
    if ellipses:
        _draw_ellipses(canvas)
    return canvas.finish()


def _start(
    kind: type[View],
    manifold: ManifoldLike,
    ax: Axes | None,
    around: Any,
    box: Box | None,
    along: Sequence[str] | None,
) -> Canvas:
    space = manifold_for(manifold, around)
    canvas = existing_canvas(ax, space)
    if canvas is not None and (box or along or not isinstance(canvas.view, kind)):
        raise InputError(
            "What ax shows is settled by the first drawing on it: make this the first."
        )
    window = choose_window(space, around, box, along, close=kind.closes_in)
    if not _curvature.regular(window, window.mesh(_SEARCH_CELLS, centres=True)).any():
        raise InputError(
            f"{space.name}: nowhere in the box shown is the metric positive and the point in the "
            "domain. Move the `sample` box, or run `symmfd check`."
        )
    return open_canvas(space, ax, lambda: kind(window))


def _shading(canvas: Canvas, wanted: bool, cells: int) -> _curvature.Shading | None:
    if not (wanted and _curvature.is_known(canvas.view.manifold)):
        return None
    shading = _curvature.shading(canvas.view.window, cells)
    shading.add_colour_bar(canvas)
    return shading


def _draw_line(canvas: Canvas) -> None:
    window = canvas.view.window
    line = window.mesh(_OUTLINE_POINTS)
    line[~_curvature.regular(window, line)] = np.nan
    canvas.curves([line], window.manifold.name, color=GREY, linewidth=2, zorder=1)


def _draw_facets(canvas: Canvas, colours: Floats) -> None:
    window, cells = canvas.view.window, len(colours)
    mesh = window.mesh(cells + 1)
    nodes = canvas.view.place(mesh.reshape(-1, mesh.shape[-1])).reshape(cells + 1, cells + 1, 3)
    facets = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=2)
    inside = internals(window.manifold).domain.contains(window.mesh(cells, centres=True))
    drawn = inside & np.isfinite(facets).all(axis=(2, 3))
    facets, colours = facets[drawn], colours[drawn]
    if not len(facets):
        raise InputError(f"{window.manifold.name} has no point in the box shown. Move the box.")
    normals = np.cross(facets[:, 2] - facets[:, 0], facets[:, 3] - facets[:, 1])
    sizes = np.maximum(np.linalg.norm(normals, axis=1), np.finfo(float).tiny)
    facing = np.abs(normals @ _LIGHT.direction) / sizes
    colours[:, :3] *= np.interp(facing, [0, 1], [_DARKEST, _BRIGHTEST])[:, None]
    colours[:, 3] = _OPACITY
    canvas.skin = Skin(facets, colours)
    canvas.ax.add_collection(canvas.skin, autolim=False)
    canvas.include(facets.reshape(-1, 3))


def _shade_outside(canvas: Canvas) -> None:
    window = canvas.view.window
    if not internals(window.manifold).domain.constrained:
        return
    mesh = window.mesh(_OUTLINE_POINTS)
    margin = np.nan_to_num(
        internals(window.manifold).domain.margins(mesh, mesh)[0].min(axis=-1), nan=-1
    )
    if margin.min() >= 0:
        return
    x, y = np.moveaxis(mesh[..., window.along], -1, 0)
    canvas.ax.contourf(x, y, margin, [2 * margin.min(), 0], colors=[PALE], zorder=0.5)
    canvas.name(Patch(color=PALE), "outside the domain")


def _draw_ellipses(canvas: Canvas) -> None:
    window = canvas.view.window
    centres = window.mesh(_ELLIPSES, centres=True)
    centres = centres[_curvature.regular(window, centres)]
    if not len(centres):
        return
    outlines = _unit_circles(window, centres)
    reach = np.abs(outlines / (window.upper - window.lower) * 2 * _ELLIPSES).max(axis=(1, 2))
    radius = float(f"{0.8 / np.quantile(reach, 0.75):.2g}")
    # Leave out an ellipse that would overlap its neighbours, as beside a pole.
    fits = radius * reach < 2
    lines = centres[fits][:, None, window.along] + radius * outlines[fits]
    label = f"metric: steps of {radius:g}"
    canvas.lines(list(lines), label, color=INK, alpha=0.5, linewidth=0.7, zorder=1)


def _unit_circles(window: Window, centres: Floats) -> Floats:
    """For each centre the steps v in the window's plane with vᵀgv = 1: (n, points, 2)."""
    metric = window.manifold.metric(centres)[:, window.along][:, :, window.along]
    angles = np.linspace(0, 2 * np.pi, 41)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(circle @ np.linalg.inv(np.linalg.cholesky(metric)))

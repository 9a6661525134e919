"""Shortest paths."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from symmfd._base.arrays import Floats
from symmfd._base.errors import SymmfdWarning
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold, internals
from symmfd.plot._canvas import canvas_for
from symmfd.plot._seams import in_the_box
from symmfd.plot._style import COLOURS, INK
from symmfd.plot._window import across_the_box, manifold_for

# Finer than a pixel.
RTOL = 1e-4

_STYLES = ((INK, "-"), (COLOURS[1], "--"), (COLOURS[2], "-."), (COLOURS[3], ":"))
_TIMES = np.linspace(0, 1, 201)


def map_rtol(manifold: Manifold) -> float:
    """The tolerance for distances to a whole mesh.

    From 1e-3 up, one field may serve all its points.
    """
    return max(1e-3, internals(manifold).space.default_rtol)


def geodesics(
    manifold: ManifoldLike,
    a: Any,
    b: Any,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    **options: Any,
) -> Axes:
    """Draw the shortest paths from `a` to `b`, which broadcast as in `Manifold.geodesic`.

    A path that crosses a period's or a gluing's seam is cut there, and goes on elsewhere. `options`
    go to `Manifold.geodesic`, so ``method="sampling"`` draws the path of the paper's Algorithm 1.

    >>> ax = symmfd.plot.geodesics("sphere", [0, 0], [[1, 1], [0, 2]])
    """
    space = manifold_for(manifold, a)
    paths, lengths = sampled_paths(space, a, b, _TIMES, **options)
    ends = in_the_box(space, paths[:, [0, -1]].reshape(-1, space.dim))
    canvas = canvas_for(space, ax, np.vstack([across_the_box(space), *paths]))
    if label is None:
        label = f"shortest path, length {lengths[0]:.4g}" if len(paths) == 1 else "shortest paths"
    colour, dashes = _STYLES[canvas.paths_drawn % len(_STYLES)]
    canvas.paths_drawn += 1
    canvas.curves(paths, label, color=colour, linestyle=dashes, linewidth=1.8, zorder=5)
    canvas.markers(canvas.view.place(ends), None, color=colour, s=18, zorder=6)
    return canvas.finish()


def sampled_paths(
    manifold: Manifold, a: Any, b: Any, times: Floats, **options: Any
) -> tuple[Floats, Floats]:
    """The paths that were found, (n, times, dim), and their lengths. The rest get a warning."""
    found = manifold.geodesic(
        a, b, **{"rtol": max(RTOL, internals(manifold).space.default_rtol), **options}
    )
    lengths = np.ravel(found.length)
    paths = found.path(times).reshape(-1, len(times), manifold.dim)
    solved = np.isfinite(paths).all(axis=(1, 2))
    if doubtful := np.count_nonzero(~np.ravel(found.ok) | ~solved):
        warnings.warn(
            f"{doubtful} of {len(lengths)} paths on {manifold.name} are in doubt, and "
            f"{np.count_nonzero(~solved)} of those were not found, so are not drawn. "
            "`Manifold.geodesic` gives the status of each.",
            SymmfdWarning,
            stacklevel=3,
        )
    return paths[solved], lengths[solved]

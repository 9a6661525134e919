"""An embedded network, with shortest paths for its edges."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold
from symmfd.plot._canvas import Canvas, canvas_for, existing_canvas, is_solid, open_canvas
from symmfd.plot._disk import DiskView, arcs, hyperbolic_rate
from symmfd.plot._paths import sampled_paths
from symmfd.plot._points import classes, draw_classes
from symmfd.plot._style import GREY, INK
from symmfd.plot._window import choose_window, manifold_for, rows

if TYPE_CHECKING:
    import networkx as nx

_MOST_EDGES = 10_000
_MOST_AS_VECTORS = 2_000
_TIMES = np.linspace(0, 1, 25)


def network(
    manifold: ManifoldLike,
    graph: "nx.Graph",
    X: Any,
    labels: Iterable[Any] | None = None,
    *,
    ax: Axes | None = None,
    n_jobs: int | None = -1,
) -> Axes:
    """Draw a graph whose nodes, in its own order, are at the base points X, shape (n, dim).

    On hyperbolic space, in whatever coordinates, a new picture is the Poincaré disk, centred on
    the nodes' mean. Of more than 10,000 edges a sample is drawn, and the legend says so.

    >>> import networkx as nx
    >>> ax = symmfd.plot.network("hyperboloid", nx.path_graph(2), [[0, 0], [1, 1]])
    """
    space = manifold_for(manifold, X)
    nodes = rows(space, X, "X")
    if not hasattr(graph, "edges"):
        raise InputError(f"graph is a {type(graph).__name__}: give a NetworkX graph.")
    if len(nodes) != len(graph) or not len(nodes):
        raise InputError(
            f"The graph has {len(graph)} nodes and X has {len(nodes)} points: give one a node, "
            "and at least one."
        )
    groups = classes(labels, len(nodes))
    canvas = existing_canvas(ax, space) or _new_canvas(space, ax, nodes, n_jobs)
    placed = canvas.view.place(nodes)
    ends, label = _edges(graph)
    style: dict[str, Any] = {"color": GREY, "linewidth": 0.5, "zorder": 2}
    style |= {"alpha": np.clip(12 / np.sqrt(len(ends) + 1), 0.2, 1)}
    style |= {"rasterized": len(ends) > _MOST_AS_VECTORS}
    if isinstance(canvas.view, DiskView):
        canvas.lines(list(arcs(*placed[ends.T])), label, **style)
    else:
        a, b = nodes[ends.T]
        paths, _ = sampled_paths(space, a, b, _TIMES, errors="nan", n_jobs=n_jobs)
        canvas.curves(paths, label, **style)
    draw_classes(canvas, placed, groups)
    return canvas.finish()


def _new_canvas(manifold: Manifold, ax: Axes | None, nodes: Floats, n_jobs: int | None) -> Canvas:
    if is_solid(ax) or (rate := hyperbolic_rate(manifold)) is None:
        return canvas_for(manifold, ax, nodes)
    return disk_canvas(manifold, ax, nodes, rate, None, n_jobs)


def disk_canvas(
    manifold: Manifold,
    ax: Axes | None,
    nodes: Floats,
    rate: float,
    along: Sequence[str] | None,
    n_jobs: int | None,
) -> Canvas:
    window = choose_window(manifold, nodes, along=along)
    view = DiskView(window, rate, manifold.mean(nodes, n_jobs=n_jobs))
    canvas = open_canvas(manifold, ax, lambda: view)
    canvas.ax.add_patch(Circle((0, 0), 1, fill=False, color=INK, linewidth=0.8))
    canvas.ax.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1], frame_on=False)
    canvas.ax.margins(0.02)
    return canvas


def _edges(graph: "nx.Graph") -> tuple[Ints, str]:
    """The rows of the two ends of each edge that is drawn, and what the legend calls them."""
    row = {node: position for position, node in enumerate(graph)}
    pairs = np.array([sorted((row[a], row[b])) for a, b in graph.edges() if a != b], np.int64)
    ends = np.unique(pairs.reshape(-1, 2), axis=0)
    if len(ends) <= _MOST_EDGES:
        return ends, "edges"
    sample = np.random.default_rng(0).choice(ends, _MOST_EDGES, replace=False)
    return sample, f"{_MOST_EDGES:,} of {len(ends):,} edges"

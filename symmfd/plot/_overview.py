"""The picture that the `plot` command makes: every view that suits a manifold, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symmfd._base.arrays import Floats
from symmfd._manifold.manifold import Manifold
from symmfd.plot._backgrounds import base_space, surface
from symmfd.plot._canvas import canvas_for, is_solid
from symmfd.plot._contours import contours
from symmfd.plot._disk import hyperbolic_rate
from symmfd.plot._grid import draw_grids, from_seams
from symmfd.plot._network import disk_canvas, network
from symmfd.plot._paths import geodesics, sampled_paths
from symmfd.plot._points import points
from symmfd.plot._sheets import sheet
from symmfd.plot._window import across_the_box, choose_window

if TYPE_CHECKING:
    import networkx as nx

    from symmfd._learn.metric.linear_metric import LinearMetric


@dataclass(frozen=True)
class Scene:
    """What to draw. With an `origin` there are paths to the `targets`, or contours if none."""

    manifold: Manifold
    points: Floats | None = None
    labels: Sequence[str] | None = None
    graph: "nx.Graph | None" = None
    origin: Floats | None = None
    targets: Sequence[Floats] = ()
    metric: "LinearMetric | None" = None
    along: Sequence[str] | None = None


def _has_surface(manifold: Manifold) -> bool:
    return len(manifold.ambient_coordinates) > manifold.dim


def overview(scene: Scene, n_jobs: int | None = -1) -> Figure:
    rate = None if scene.graph is None else hyperbolic_rate(scene.manifold)
    solid = [True, False] if _has_surface(scene.manifold) and rate is None else [False]
    stages: list[tuple[Scene, str | None]] = [(scene, None)]
    if scene.metric is not None and (scene.points is not None or scene.origin is not None):
        stages = [(scene, "before"), (_moved(scene, scene.metric), "after")]
    figure, axes = sheet(solid * len(stages), columns=2 if len(stages) > 1 else None)
    for place, ax in enumerate(axes):
        stage, when = stages[place // len(solid)]
        _draw_background(stage, ax, rate, n_jobs)
        canvas = canvas_for(scene.manifold, ax, None)
        # In the disk, data lies so far out that a straight grid round it would show nothing.
        if scene.metric is not None and rate is None:
            window = choose_window(scene.manifold, _region(scene), along=scene.along)
            draw_grids(
                canvas, from_seams(window, scene.metric.seams_), scene.metric.components_, only=when
            )
        if when is not None:
            canvas.set_title(f"{scene.manifold.name}, {when} L")
        _draw_content(stage, ax, n_jobs)
        canvas.finish()
    return figure


def _moved(scene: Scene, metric: "LinearMetric") -> Scene:
    return replace(
        scene,
        points=None if scene.points is None else metric._apply(scene.points),
        origin=None if scene.origin is None else metric._apply(scene.origin),
        targets=[metric._apply(target) for target in scene.targets],
    )


def _region(scene: Scene) -> Floats:
    """Points that the picture must have room for."""
    manifold = scene.manifold
    parts = [across_the_box(manifold) if scene.points is None else scene.points]
    if scene.origin is not None:
        parts.append(scene.origin)
    for target in scene.targets:
        parts.extend(sampled_paths(manifold, scene.origin, target, np.linspace(0, 1, 9))[0])
    return np.vstack(parts)


def _draw_background(scene: Scene, ax: Axes, rate: float | None, n_jobs: int | None) -> None:
    if rate is not None and scene.points is not None:
        disk_canvas(scene.manifold, ax, scene.points, rate, scene.along, n_jobs)
    elif is_solid(ax):
        surface(scene.manifold, ax=ax, around=_region(scene), along=scene.along)
    else:
        plain = scene.metric is None and scene.graph is None
        ellipses = plain and (scene.origin is None or bool(scene.targets))
        base_space(
            scene.manifold, ax=ax, around=_region(scene), along=scene.along, ellipses=ellipses
        )


def _draw_content(scene: Scene, ax: Axes, n_jobs: int | None) -> None:
    if scene.graph is not None:
        network(scene.manifold, scene.graph, scene.points, scene.labels, ax=ax, n_jobs=n_jobs)
    elif scene.points is not None:
        points(scene.manifold, scene.points, scene.labels, ax=ax)
    for target in scene.targets:
        geodesics(scene.manifold, scene.origin, target, ax=ax)
    if scene.origin is not None and not scene.targets:
        contours(scene.manifold, scene.origin, ax=ax, n_jobs=n_jobs)

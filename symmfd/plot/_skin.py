"""A surface in three dimensions that dims what lies behind it.

Matplotlib has no depth buffer: a path is drawn wholly over a surface or wholly under it. So each
path is drawn twice, faint and whole, and at full strength where it can be seen.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from mpl_toolkits.mplot3d.proj3d import proj_transform

from symmfd._base.arrays import Floats, Mask
from symmfd._base.threads import blocks

FAINT = 0.22

_POINTS_AT_ONCE = 256


class Skin(Poly3DCollection):
    """Quadrilateral facets (n, 4, 3), and the drawings on them to bring up to date as they turn."""

    def __init__(self, facets: Floats, colours: Floats) -> None:
        # Smoothing each facet's edge by itself would show as a mesh of pale lines.
        super().__init__(facets, facecolors=colours, linewidths=0, antialiased=False, zorder=0)
        self.set_rasterized(True)
        self.facets = facets
        self._lines: list[tuple[Any, Sequence[Floats]]] = []
        self._markers: list[tuple[Any, Floats]] = []

    def cover_lines(self, collection: Any, lines: Sequence[Floats]) -> None:
        self._lines.append((collection, lines))

    def cover_markers(self, collection: Any, points: Floats) -> None:
        self._markers.append((collection, points))

    def do_3d_projection(self) -> Any:
        if self._lines or self._markers:
            is_seen = _visibility(self.facets, self.axes.M)
            for collection, lines in self._lines:
                points, starts = np.concatenate(lines), np.cumsum([len(line) for line in lines])
                collection.set_segments(_seen_runs(points, is_seen(points), starts))
            for collection, points in self._markers:
                seen = points[is_seen(points)]
                collection.set_offsets(seen[:, :2])
                collection.set_3d_properties(seen[:, 2], "z")
        return super().do_3d_projection()


def _seen_runs(points: Floats, seen: Mask, line_starts: Any) -> list[Floats]:
    cuts = np.union1d(np.flatnonzero(np.diff(seen)) + 1, line_starts[:-1]).astype(int)
    runs = zip(np.split(points, cuts), seen[np.append(0, cuts)], strict=True)
    return [run for run, is_seen in runs if is_seen]


def _visibility(facets: Floats, projection: Floats) -> Callable[[Floats], Mask]:
    def on_screen(points: Floats) -> Floats:
        """Across, up, and away from the eye."""
        return np.nan_to_num(np.column_stack(proj_transform(*points.T, projection)))

    corners = on_screen(facets.reshape(-1, 3)).reshape(facets.shape)
    sides = np.roll(corners, -1, axis=1) - corners
    # A facet is flat, and must not hide the points of the curved patch that it stands for.
    behind = corners[..., 2].max(axis=1) + 0.02 * np.ptp(corners[..., 2])
    least, most = corners[..., :2].min(axis=1), corners[..., :2].max(axis=1)

    def is_seen(points: Floats) -> Mask:
        at, seen = on_screen(points), np.ones(len(points), dtype=bool)
        # From left to right, so that few facets lie across each block of points.
        order = np.argsort(at[:, 0])
        for rows in (order[part] for part in blocks(len(points), _POINTS_AT_ONCE)):
            near = np.flatnonzero((least[:, 0] <= at[rows[-1], 0]) & (most[:, 0] >= at[rows[0], 0]))
            heights, depths = at[rows, 1:2], at[rows, 2:]
            over = (
                (least[near, 1] <= heights) & (heights <= most[near, 1]) & (behind[near] < depths)
            )
            point, facet = rows[over.nonzero()[0]], near[over.nonzero()[1]]
            offsets = at[point, None] - corners[facet]
            turns = sides[facet, :, 0] * offsets[..., 1] - sides[facet, :, 1] * offsets[..., 0]
            seen[point[(turns.min(axis=1) * turns.max(axis=1) >= 0) & turns.any(axis=1)]] = False
        return seen

    return is_seen

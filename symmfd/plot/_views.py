"""Where on the axes a base point goes: in the base space, or on the surface."""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._manifold.manifold import internals
from symmfd.plot._seams import cut_at_gluings, cut_at_seams, in_the_box, shifts
from symmfd.plot._window import Window


class View(ABC):
    axis_labels: list[str]
    #: Whether a unit should be as long on one axis as on another.
    to_scale = True
    #: Whether to show only the corner of a bounded or periodic domain that the data fills.
    closes_in = True

    def __init__(self, window: Window) -> None:
        self.window, self.manifold, self.notes = window, window.manifold, window.notes

    @abstractmethod
    def place(self, points: Floats) -> Floats:
        """Base points (n, dim) as coordinates of the axes: (n, 2) or (n, 3)."""

    def pieces(self, curve: Floats) -> list[Floats]:
        """The polylines that show a continuous curve of base points."""
        return [self.place(curve)]

    def trace(self, curve: Floats) -> list[Floats]:
        """As `pieces`, for a curve with gaps, which are rows of NaN."""
        gaps = np.flatnonzero(np.isnan(curve).any(axis=1))
        whole = (curve[i + 1 : j] for i, j in pairwise([-1, *gaps, len(curve)]))
        runs = (
            part for run in whole if len(run) > 1 for part in cut_at_gluings(self.manifold, run)
        )
        return [piece for run in runs for piece in self.pieces(run)]


class BaseView(View):
    """Two coordinates. A lone coordinate is drawn against the length of a unit step along it."""

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.axis_labels = [*window.names, "length of a unit step"][:2]
        sides = window.upper - window.lower
        self.to_scale = len(sides) == 2 and sides.max() <= 3 * sides.min()
        # A window of less than a period has its seam as far from it as can be.
        self._seams = window.lower - np.maximum(window.periods - sides, 0) / 2

    def place(self, points: Floats) -> Floats:
        shown = in_the_box(self.manifold, points)[:, self.window.along]
        return self._raised(shown - shifts(shown, self._seams, self.window.periods))

    def pieces(self, curve: Floats) -> list[Floats]:
        parts = cut_at_seams(curve[:, self.window.along], self._seams, self.window.periods)
        return [self._raised(part) for part in parts]

    def _raised(self, shown: Floats) -> Floats:
        if shown.shape[1] == 2:
            return shown
        return np.column_stack([shown, internals(self.manifold).space.scales(shown)])


class SurfaceView(View):
    """The image of the window under F, in the three ambient coordinates that vary most on it."""

    closes_in = False

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        names = self.manifold.ambient_coordinates
        if not names:
            raise InputError(
                f"{self.manifold.name} has a `metric` and no `embedding`, so it has no surface to "
                "draw. Draw its base space instead."
            )
        mesh = window.mesh(16, centres=True).reshape(-1, self.manifold.dim)
        image = self._embed(mesh)
        spread = np.ma.masked_invalid(image).std(axis=0).filled(0)
        self._shown = np.sort(np.argsort(-spread, kind="stable")[:3])
        self.axis_labels = [*(names[axis] for axis in self._shown), "", ""][:3]
        if len(names) > 3:
            self.notes.append(f"3 of {len(names)} ambient coordinates")

    def place(self, points: Floats) -> Floats:
        image = self._embed(points)[:, self._shown]
        return np.pad(image, [(0, 0), (0, 3 - image.shape[1])])

    def _embed(self, points: Floats) -> Floats:
        on_slice = self.window.lift(points[:, self.window.along])
        return internals(self.manifold).space.embed(
            internals(self.manifold).domain.project(on_slice)
        )

"""Matplotlib axes, together with the view and the legend of what has been drawn on them."""

from collections.abc import Callable, Iterable, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import Bbox, ScaledTranslation
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._io.names import short
from symmfd._manifold.manifold import Manifold
from symmfd.plot._skin import FAINT, Skin
from symmfd.plot._style import set_plain
from symmfd.plot._views import BaseView, SurfaceView, View
from symmfd.plot._window import choose_window

PANEL_INCHES = (5.4, 5.2)

# In characters.
_LINE_OF_TEXT, _LEGEND_WIDTH, _SAMPLE_WIDTH = 56, 72, 7
_THINNEST_SIDE = 0.25


class Canvas(Artist):
    """Holds a picture's view and legend. It is an empty artist, so it is cleared with its axes."""

    def __init__(self, ax: Any, view: View) -> None:
        super().__init__()
        self.set_clip_on(False)
        self.ax, self.view, self.solid = ax, view, ax.name == "3d"
        self.entries: list[tuple[Artist, str]] = []
        self.paths_drawn = 0
        self.skin: Skin | None = None
        ax.add_artist(self)
        for letter, label in zip("xyz", view.axis_labels, strict=False):
            axis = getattr(ax, f"{letter}axis")
            set_plain(axis.label, short(label))
            if self.solid:
                axis.set_pane_color((1, 1, 1, 0))
                axis.set_tick_params(labelsize="small", pad=0)
        if self.solid:
            # Matplotlib sorts whole artists by depth, and would hide a path behind its surface.
            ax.computed_zorder = False
            ax.grid(False)
        elif view.to_scale:
            ax.set_aspect("equal")
        self.set_title(view.manifold.name)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        """Claim room for the vertical axis's label, which Matplotlib's layout overlooks."""
        return Bbox.from_extents(0, 0, 1.12 if self.solid else 1, 1).transformed(self.ax.transAxes)

    def set_title(self, heading: str) -> None:
        lines = [short(heading, _LINE_OF_TEXT), *(fill(n, _LINE_OF_TEXT) for n in self.view.notes)]
        set_plain(self.ax.set_title("", fontsize="medium"), "\n".join(lines))

    def curves(self, curves: Iterable[Floats], label: str | None, **style: Any) -> None:
        """Draw continuous curves of base points, in which a row of NaN is a gap."""
        self.lines([piece for curve in curves for piece in self.view.trace(curve)], label, **style)

    def lines(self, lines: Sequence[Floats], label: str | None, **style: Any) -> None:
        """Draw polylines that are placed already."""
        if not len(lines):
            return
        collection = (Line3DCollection if self.solid else LineCollection)(lines, **style)
        self.ax.add_collection(collection, autolim=not self.solid)
        if self.skin is not None:
            faint = Line3DCollection(lines, **(style | {"alpha": FAINT * style.get("alpha", 1)}))
            self.ax.add_collection(faint, autolim=False)
            self.skin.cover_lines(collection, lines)
        self.include(np.concatenate(lines))
        self.name(collection, label)

    def markers(self, placed: Floats, label: str | None, **style: Any) -> None:
        depth = {"depthshade": False} if self.solid else {}
        if self.skin is not None:
            self.ax.scatter(*placed.T, alpha=1.5 * FAINT, **depth, **style)
        collection = self.ax.scatter(*placed.T, **depth, **style)
        if self.skin is not None:
            self.skin.cover_markers(collection, placed)
        self.name(collection, label)

    def include(self, placed: Floats) -> None:
        """Make room for these points of the axes."""
        finite = placed[np.isfinite(placed).all(axis=-1)]
        if self.solid:
            self.ax.auto_scale_xyz(*finite.T, had_data=True)
        else:
            self.ax.update_datalim(finite)

    def name(self, artist: Artist, label: str | None) -> None:
        if label is not None:
            artist.set_label(label)
            self.entries.append((artist, short(label)))

    def finish(self) -> Axes:
        """Fit the axes to what is on them, and write the legend below."""
        ax = self.ax
        ax.autoscale_view()
        if self.solid:
            self._shape_the_box()
        if self.entries:
            self._write_legend()
        return ax

    def _shape_the_box(self) -> None:
        """Give the axes true proportions, except for a side that would be too thin to see."""
        sides = np.ptp(np.reshape(self.ax.get_w_lims(), (3, 2)), axis=1)
        shares = np.maximum(sides / sides.max(), _THINNEST_SIDE)
        # A long, thin box would push its labels into the legend or the colour bar.
        zoom = np.interp(1 / np.linalg.norm(shares), [0.68, 0.95], [0.92, 0.76])
        self.ax.set_box_aspect(shares, zoom=zoom)
        self.ax.xaxis.labelpad, self.ax.yaxis.labelpad = 4 + 10 * (1 - shares[[1, 0]])
        for letter, label, share in zip("xyz", self.view.axis_labels, shares, strict=True):
            ticks = MaxNLocator(round(1 + 4 * share), steps=[1, 2, 5, 10], min_n_ticks=2)
            getattr(self.ax, f"{letter}axis").set_major_locator(ticks if label else NullLocator())

    def _write_legend(self) -> None:
        handles, labels = zip(*self.entries, strict=True)
        drop = ScaledTranslation(0, -0.25 if self.solid else -0.5, self.ax.figure.dpi_scale_trans)
        # Texts are set afterwards: Matplotlib leaves out an entry that starts with an underscore.
        legend = self.ax.legend(
            handles,
            ["-"] * len(labels),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=self.ax.transAxes + drop,
            ncols=_columns([len(label) + _SAMPLE_WIDTH for label in labels]),
            frameon=False,
            fontsize="small",
            columnspacing=1.2,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            set_plain(text, label)


def _columns(widths: Sequence[int]) -> int:
    """The most columns in which entries of these widths fit below a panel."""
    splits = (np.array_split(widths, count) for count in range(1, len(widths) + 1))
    return max((len(split) for split in splits if sum(map(max, split)) <= _LEGEND_WIDTH), default=1)


def existing_canvas(ax: Axes | None, manifold: Manifold) -> Canvas | None:
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}: give one Matplotlib Axes, or None.")
    found = [child for child in ax.get_children() if isinstance(child, Canvas)] if ax else []
    if found and found[-1].view.manifold != manifold:
        raise InputError(
            f"ax shows {found[-1].view.manifold!r}, not {manifold!r}: draw on other axes."
        )
    return found[-1] if found else None


def open_canvas(manifold: Manifold, ax: Axes | None, make_view: Callable[[], View]) -> Canvas:
    """The picture that is on `ax` already, or a new one."""
    if (canvas := existing_canvas(ax, manifold)) is not None:
        return canvas
    view = make_view()
    if ax is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=PANEL_INCHES, layout="constrained")
        ax = figure.add_subplot(projection="3d" if isinstance(view, SurfaceView) else None)
    return Canvas(ax, view)


def is_solid(ax: Axes | None) -> bool:
    return getattr(ax, "name", None) == "3d"


def canvas_for(manifold: Manifold, ax: Axes | None, around: Floats | None) -> Canvas:
    """A new picture is of the surface on three-dimensional axes, and else of the base space."""
    kind = SurfaceView if is_solid(ax) else BaseView
    return open_canvas(
        manifold, ax, lambda: kind(choose_window(manifold, around, close=kind.closes_in))
    )

"""Points, by label."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._manifold.loading import ManifoldLike
from symmfd.plot._canvas import Canvas, canvas_for
from symmfd.plot._style import COLOURS, GREY, MARKERS
from symmfd.plot._window import manifold_for, rows

_MOST_CLASSES = 24
_MOST_AS_VECTORS = 5_000


def points(
    manifold: ManifoldLike, X: Any, labels: Iterable[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw base points X, shape (n, dim), with a colour and a shape for each label.

    None, NaN and "" are unknown, and grey. Beyond 24 classes the smallest share one entry.

    >>> ax = symmfd.plot.points("sphere", [[0, 0], [1, 1]], ["a", "b"])
    """
    space = manifold_for(manifold, X)
    given = rows(space, X, "X")
    groups = classes(labels, len(given))
    canvas = canvas_for(space, ax, given)
    draw_classes(canvas, canvas.view.place(given), groups)
    return canvas.finish()


Groups = list[tuple[str, Ints, dict[str, Any]]]


def classes(labels: Iterable[Any] | None, count: int) -> Groups:
    """Each entry of the legend: its text, its rows and its style."""
    if labels is None:
        return [("points", np.arange(count), {"color": COLOURS[0]})]
    given = [_text(label) for label in labels]
    if len(given) != count:
        raise InputError(f"There are {count} points but {len(given)} labels: give one a point.")
    sizes = Counter(filter(None, given))
    named = sorted((name for name, _ in sizes.most_common(_MOST_CLASSES)), key=_numbers_first)
    positions = {"": -1} | {name: code for code, name in enumerate(named)}
    codes = np.array([positions.get(name, -2) for name in given])
    groups: Groups = [
        (
            name,
            np.flatnonzero(codes == code),
            {"color": COLOURS[code % len(COLOURS)], "marker": MARKERS[code % len(MARKERS)]},
        )
        for code, name in enumerate(named)
    ]
    others = f"{len(sizes) - len(named)} more classes"
    groups.append((others, np.flatnonzero(codes == -2), {"color": GREY, "marker": "p"}))
    groups.append(("no label", np.flatnonzero(codes == -1), {"color": GREY, "marker": "."}))
    return [group for group in groups if len(group[1])]


def draw_classes(canvas: Canvas, placed: Floats, groups: Groups) -> None:
    size = float(np.clip(400 / np.sqrt(max(len(placed), 1)), 3, 36))
    shared = {"s": size, "edgecolors": "white", "linewidths": size / 80, "zorder": 4}
    for name, members, style in groups:
        rasterized = len(placed) > _MOST_AS_VECTORS
        canvas.markers(placed[members], name, rasterized=rasterized, **shared, **style)


def _text(label: Any) -> str:
    try:
        unknown = label is None or bool(label != label)
    except TypeError:  # The missing value of pandas is neither equal to itself nor unequal.
        unknown = True
    return "" if unknown or not str(label).strip() else str(label)


def _numbers_first(name: str) -> tuple[float, str]:
    try:
        return float(np.nan_to_num(float(name), nan=np.inf)), name
    except ValueError:
        return np.inf, name

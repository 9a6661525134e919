"""The part of the base space that a picture shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of
from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._io.names import listing
from symmfd._manifold.loading import ManifoldLike, resolve
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.sizing import matrix_shape, point_shape
from symmfd.plot._seams import in_the_box

Box = Mapping[str, Sequence[float]]

_MARGIN = 0.06
# Fewer points than this say little about where to look, so the sample box stays in view.
_A_CLOUD = 10
_A_CORNER = 0.25
_WIDER = 1.6


@dataclass(frozen=True, eq=False)
class Window:
    """A box in the one or two coordinates `along`. The rest are held at those of `through`."""

    manifold: Manifold
    along: list[int]
    lower: Floats
    upper: Floats
    through: Floats

    @property
    def names(self) -> list[str]:
        return [self.manifold.coordinates[axis] for axis in self.along]

    @property
    def periods(self) -> Floats:
        return internals(self.manifold).domain.periods[self.along]

    def lift(self, shown: Floats) -> Floats:
        """The base points (..., dim) of the slice that have these shown coordinates."""
        points = np.tile(self.through, (*shown.shape[:-1], 1))
        points[..., self.along] = shown
        return points

    def mesh(self, count: int, *, centres: bool = False) -> Floats:
        """Base points (count, count, dim) from edge to edge, or at the middles of as many cells."""
        steps = (np.arange(count) + 0.5) / count if centres else np.linspace(0, 1, count)
        shares = np.stack(np.meshgrid(*[steps] * len(self.along)), axis=-1)
        return self.lift(np.minimum(self.lower + shares * (self.upper - self.lower), self.upper))

    @property
    def notes(self) -> list[str]:
        """What the reader must be told of the coordinates that are not shown."""
        held = [
            f"{name} = {self.through[axis]:.3g}"
            for axis, name in enumerate(self.manifold.coordinates)
            if axis not in self.along
        ]
        if not held:
            return []
        plane = ", ".join(self.names)
        return [f"{self.manifold.dim} dimensions, projected onto ({plane}) at {listing(held, 3)}"]


def manifold_for(manifold: ManifoldLike, points: Any) -> Manifold:
    """Resolve a manifold. A name with a `dim` or an `n` takes its size from the points."""
    definition = internals(resolve(manifold)).definition
    if matrix_shape(definition) and points is not None:
        return resolve(manifold, shape=point_shape(definition, points, is_table=False))
    try:
        shape = np.shape(points)
    except ValueError:
        shape = ()
    return resolve(manifold, dim=shape[-1] if shape and shape[-1] else None)


def rows(manifold: Manifold, values: Any, argument: str) -> Floats:
    points = internals(manifold).points(values, argument).reshape(-1, manifold.dim)
    return in_the_box(manifold, points)


def across_the_box(manifold: Manifold) -> Floats:
    """Points that keep the whole sample box in a window."""
    points = np.linspace(*internals(manifold).domain.box, 5)
    return np.asarray(points[internals(manifold).domain.contains(points)])


def choose_window(
    manifold: Manifold,
    around: Any = None,
    box: Box | None = None,
    along: Sequence[str] | None = None,
    *,
    close: bool = True,
) -> Window:
    """The sample box, or a box round the points `around`, with the ranges in `box` instead.

    A bounded or periodic coordinate is whole, unless `close` and the points fill little of it.
    """
    domain = internals(manifold).domain
    points = rows(manifold, [] if around is None else around, "around")
    lower, upper = _covering(manifold, points, close) if len(points) else map(np.copy, domain.box)
    axes = _axes(manifold, along)
    through = (lower + upper) / 2
    for name, ends in (box or {}).items():
        axis = _position(manifold, name)
        lower[axis], upper[axis] = _range(manifold, axis, ends)
        through[axis] = (lower[axis] + upper[axis]) / 2
    if len(points) and not domain.contains(through[None])[0]:
        through = points[0]
    window = Window(manifold, axes, lower[axes], upper[axes], through)
    return _whole_domain(window) if domain.constrained and not box else window


def _covering(manifold: Manifold, points: Floats, close: bool) -> tuple[Floats, Floats]:
    domain, (box_lower, box_upper) = internals(manifold).domain, internals(manifold).domain.box
    # Beside the first point, so that a small cloud across a seam stays in one piece.
    points = domain.wrap(points[0]) + domain.difference(points[0], points)
    least, most = points.min(axis=0), points.max(axis=0)
    margin = _MARGIN * np.where(most > least, most - least, box_upper - box_lower)
    # Only half way to a bound, where the metric may be infinite.
    lower = np.maximum(least - margin, (least + domain.lower) / 2)
    upper = np.minimum(most + margin, (most + domain.upper) / 2)
    sizes = np.where(domain.periods > 0, domain.periods, domain.upper - domain.lower)
    small = close and (most - least < _A_CORNER * sizes).all()
    wide = (len(points) < _A_CLOUD) | (most == least) | (np.isfinite(sizes) & (not small))
    lower = np.where(wide, np.minimum(lower, box_lower), lower)
    upper = np.where(wide, np.maximum(upper, box_upper), upper)
    if internals(manifold).geometry.gluings is not None:
        # What lies past a seam is drawn on its other side.
        lower, upper = np.minimum(least, box_lower), np.maximum(most, box_upper)
        wide[:] = True
    turns = wide & (domain.periods > 0)
    lower[turns], upper[turns] = box_lower[turns], (box_lower + domain.periods)[turns]
    return lower, upper


def _whole_domain(window: Window) -> Window:
    """Widen the window to the whole domain, if constraints close that off not far outside it."""
    if len(window.along) < 2 or window.periods.any():
        return window
    manifold, middle = window.manifold, (window.lower + window.upper) / 2
    reach = _WIDER * (window.upper - middle)
    wider = Window(manifold, window.along, middle - reach, middle + reach, window.through)
    inside = internals(manifold).domain.contains(wider.mesh(65))
    return window if inside[[0, -1]].any() or inside[:, [0, -1]].any() else wider


def _position(manifold: Manifold, name: str) -> int:
    one_of("coordinate", name, manifold.coordinates)
    return manifold.coordinates.index(name)


def _axes(manifold: Manifold, along: Sequence[str] | None) -> list[int]:
    count = min(2, manifold.dim)
    if along is None:
        return list(range(count))
    axes = [_position(manifold, name) for name in ([along] if isinstance(along, str) else along)]
    if not len(axes) == len(set(axes)) == count:
        raise InputError(
            f"along: name {count} different coordinate(s) of {listing(manifold.coordinates)}."
        )
    return axes


def _range(manifold: Manifold, axis: int, ends: Sequence[float]) -> tuple[float, float]:
    domain = internals(manifold).domain
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = np.nan
    low, high = max(low, domain.lower[axis]), min(high, domain.upper[axis])
    if not (np.isfinite([low, high]).all() and low < high):
        raise InputError(
            f"box[{manifold.coordinates[axis]!r}] = {ends!r}: give two finite numbers, the lower "
            "first, with some of the domain between them."
        )
    return low, high

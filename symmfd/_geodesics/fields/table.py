"""The metric at the nodes of a regular lattice, and distances on it."""

from __future__ import annotations

import itertools
import math
from functools import reduce

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, checkpoint
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.signature import Float64s, Pointer, allocate
from symmfd._geodesics.fields.signatures import STENCILS, SWEEP, SWEEP_ALONE, BySource
from symmfd._geodesics.solution import Pairs, by_source
from symmfd._geometry.space import Space

# Outside the inner box, steps are discounted by this multiple of the tolerance.
_DISCOUNT = 3
#: A node takes 150 to 350 bytes.
MOST_NODES = 3_000_000
#: Up to this many distant sources are swept one at a time, which costs no more than one register.
ONE_AT_A_TIME = 6
# The cone round a source is factored out of this share of the nodes, and of so many more. With a
# fixed number alone the error would fall only as the cell does.
_SHARE_IN_THE_CONE, _NODES_IN_THE_CONE = 0.06, 500


class Table:
    """A periodic axis spans its period. Any other has a node on each face of the box.

    Outside an `inner` box travel is made cheaper, so that a way round there shows up even if it
    gains less than the table's own error.
    """

    def __init__(
        self, space: Space, box: Floats, cells: Ints, rtol: float, inner: Floats | None = None
    ) -> None:
        self._space, self._rtol, self.box, dim = space, rtol, box, space.dim
        self.is_smooth = space.has_formula and not space.program.structure.has_creased_arrays
        self.cell = (box[1] - box[0]) / cells
        is_periodic = space.domain.periods > 0
        shape = tuple(cells + ~is_periodic)
        self.nodes = math.prod(shape)
        middle = space.metric(box.mean(axis=0)[None])[0].diagonal() * self.cell**2
        #: The length of a cell, which keeps the table within the range of single precision.
        self._unit = math.sqrt(middle.max()) if 0 < middle.max() < np.inf else 1.0
        lower, upper = box
        axes = [np.linspace(lower[k], upper[k], cells[k] + 1)[: shape[k]] for k in range(dim)]
        self._metrics = self._tabulated(axes)
        if inner is not None:
            is_inside = [(inner[0, k] <= axes[k]) & (axes[k] <= inner[1, k]) for k in range(dim)]
            self._metrics[~reduce(np.logical_and.outer, is_inside)] *= (1 - _DISCOUNT * rtol) ** 2
        self._lattice = {
            "metrics": self._metrics.reshape(-1, dim, dim),
            "shape": np.array([*shape, 1][:3], np.int64),
            "is_periodic": np.array([*is_periodic, 0][:3], np.int64),
        }
        built = STENCILS(**self._lattice)
        names = "weights", "steps", "neighbours", "starts", "dependents"
        self._lattice |= {name: getattr(built, name) for name in names}

    def measured(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """The length of each pair's path down the field, and the field at its target.

        Pairs with one `first` row must lie together. The length is NaN where no path was found.
        """
        from scipy.spatial import KDTree

        (rows, firsts), dim = by_source(pairs.first), self._space.dim
        sources, targets = self._places(pairs.points[rows]), self._places(pairs.b)
        metrics = self._metrics_at(sources)
        volume = (_SHARE_IN_THE_CONE * self.nodes + _NODES_IN_THE_CONE) / ((dim + 1) / 3 * np.pi)
        with np.errstate(invalid="ignore"):
            factored = (volume**2 * np.linalg.det(metrics)) ** (1 / dim)
        kind: type[Pointer]
        sweep, lanes, kind = SWEEP, WIDE_LANES, BySource
        if len(rows) <= ONE_AT_A_TIME:
            sweep, lanes, kind = SWEEP_ALONE, 1, Float64s
        room, found = allocate(kind, self.nodes + 1), np.empty((2, len(pairs)))
        # Fields from sources that lie close together settle in the same passes.
        order = KDTree(sources, leafsize=1).indices
        for part in blocks(len(rows), lanes):
            group = np.resize(order[part], lanes)
            runs = [np.arange(firsts[k], firsts[k + 1]) for k in order[part]]
            own = np.concatenate(runs)
            call = sweep.bound(
                **self._lattice,
                progress=np.array([0, -1], np.int64),
                times=room,
                sources=_in_lanes(kind, sources[group]),
                source_metrics=_in_lanes(kind, metrics[group]),
                factored=_in_lanes(kind, factored[group, None]),
                lanes=lanes,
                tolerance=self._rtol,
                owners=np.arange(len(runs)).repeat(list(map(len, runs))),
                targets=targets[own],
            )
            while call.record.progress[0] < len(own):
                checkpoint()
                call()
            found[:, own] = call.record.lengths, call.record.arrivals
        return self._unit * found[0], self._unit * found[1]

    def cells_apart(self, pairs: Pairs) -> Floats:
        steps = self._space.domain.difference(pairs.a, pairs.b)
        return np.asarray(np.abs(steps / self.cell).max(axis=1))

    def _tabulated(self, axes: list[Floats]) -> np.ndarray:
        space, scales = self._space, np.outer(self.cell / self._unit, self.cell / self._unit)
        metrics = np.empty((*map(len, axes), *scales.shape), np.float32)
        side = round(space.nodes_at_once ** (1 / space.dim))
        for part in itertools.product(*(blocks(len(axis), side) for axis in axes)):
            checkpoint()
            own = [axis[along] for axis, along in zip(axes, part, strict=True)]
            with np.errstate(all="ignore"):
                metrics[part] = space.metric_on_grid(own, self.cell) * scales
        return metrics

    def _places(self, points: Floats) -> Floats:
        return (self._space.domain.wrap(points) - self.box[0]) / self.cell

    def _metrics_at(self, places: Floats) -> Floats:
        from scipy.ndimage import map_coordinates

        dim = self._space.dim
        entries = [
            map_coordinates(self._metrics[..., i, j], places.T, order=1, mode="grid-wrap")
            for i, j in np.ndindex(dim, dim)
        ]
        return np.column_stack(entries).reshape(-1, dim, dim).astype(float)


def _in_lanes(kind: type[Pointer], values: Floats) -> np.ndarray:
    registers = allocate(kind, *values.shape[1:])
    registers[:] = np.moveaxis(values, 0, -1).reshape(registers.shape)
    return registers

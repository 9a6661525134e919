"""The metric at the nodes of a regular lattice, and distances on it."""

from __future__ import annotations

import math

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, checkpoint
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.signature import Float64s, Pointer, allocate
from symmfd._geodesics.fields.signatures import STENCILS, SWEEP, SWEEP_ALONE, BySource
from symmfd._geodesics.solution import Pairs, by_source
from symmfd._geometry.space import Space

# The share of its length that a step keeps outside the inner window.
_OUTSIDE = 0.9
_NODES_AT_ONCE = 1 << 13
#: So many sources, far apart, cost as much one at a time as in one register.
ONE_AT_A_TIME = 6
# The cone round a source is factored out of this share of the nodes, and of so many more. With a
# fixed number alone the error would fall only as the cell does.
_SHARE_IN_THE_CONE, _NODES_IN_THE_CONE = 0.06, 500


class Table:
    """A periodic axis spans its period. Any other has a node on each face of the window.

    Outside an `inner` window travel is made cheaper, so that a way round there shows up even if it
    gains less than the table's own error.
    """

    def __init__(
        self, space: Space, window: Floats, cells: Ints, inner: Floats | None = None
    ) -> None:
        self._space, (self._lower, self._upper), dim = space, window, space.dim
        self.window = window
        self._cell = (window[1] - window[0]) / cells
        is_periodic = space.domain.periods > 0
        shape = tuple(cells + ~is_periodic)
        self.nodes = math.prod(shape)
        metrics = np.empty((self.nodes, dim, dim), np.float32)
        middle = space.metric(window.mean(axis=0)[None])[0].diagonal() * self._cell**2
        #: The length of a cell, which keeps the table within the range of single precision.
        self._unit = math.sqrt(middle.max()) if 0 < middle.max() < np.inf else 1.0
        for part in blocks(self.nodes, _NODES_AT_ONCE):
            checkpoint()
            places = np.column_stack(np.unravel_index(np.arange(part.start, part.stop), shape))
            points = np.minimum(self._lower + places * self._cell, window[1])
            metrics[part] = self._metrics(points)
            if inner is not None:
                is_outside = ((points < inner[0]) | (points > inner[1])).any(axis=1)
                metrics[part][is_outside] *= _OUTSIDE**2
        self._lattice = {
            "metrics": metrics,
            "shape": np.array([*shape, 1][:3], np.int64),
            "is_periodic": np.array([*is_periodic, 0][:3], np.int64),
        }
        built = STENCILS(**self._lattice)
        names = "weights", "steps", "neighbours", "starts", "dependents"
        self._lattice |= {name: getattr(built, name) for name in names}

    def lengths(self, pairs: Pairs) -> Floats:
        """Pairs with one `first` row must lie together. NaN or infinite where none was found."""
        return self.lengths_around(pairs, np.empty((len(pairs), 0)), self)[:, 0]

    def lengths_around(self, pairs: Pairs, cells: Floats, of: Table) -> Floats:
        """Each pair's length; then with its target moved each way along each axis, by each of its
        numbers of `cells` of another table, and within that table's window.
        """
        from scipy.spatial import KDTree

        (rows, firsts), dim = by_source(pairs.first), self._space.dim
        sources, metrics = self._places(pairs.points[rows]), self._metrics(pairs.points[rows])
        volume = (_SHARE_IN_THE_CONE * self.nodes + _NODES_IN_THE_CONE) / ((dim + 1) / 3 * np.pi)
        with np.errstate(invalid="ignore"):
            factored = (volume**2 * np.linalg.det(metrics)) ** (1 / dim)
        kind: type[Pointer]
        sweep, lanes, kind = SWEEP, WIDE_LANES, BySource
        if len(rows) <= ONE_AT_A_TIME:
            sweep, lanes, kind = SWEEP_ALONE, 1, Float64s
        room = allocate(kind, self.nodes + 1)
        found, targets = np.empty((len(pairs), 1 + 2 * dim * cells.shape[1])), self._places(pairs.b)
        bounds = (of.window - self._lower) / self._cell
        bounds[:, self._space.domain.periods > 0] = [[-np.inf], [np.inf]]
        # Fields from sources that lie close together settle in the same passes.
        order = KDTree(sources, leafsize=1).indices
        for part in blocks(len(rows), lanes):
            group = np.resize(order[part], lanes)
            runs = [np.arange(firsts[k], firsts[k + 1]) for k in order[part]]
            own, ends = np.concatenate(runs), np.cumsum([0, *map(len, runs)])
            call = sweep.bound(
                **self._lattice,
                progress=np.array([0, -1], np.int64),
                times=room,
                sources=_in_lanes(kind, sources[group]),
                source_metrics=_in_lanes(kind, metrics[group]),
                factored=_in_lanes(kind, factored[group, None]),
                lanes=lanes,
                firsts=np.pad(ends, (0, lanes - len(runs)), "edge"),
                targets=targets[own],
                multiples=cells[own],
                strides=of._cell / self._cell,
                bounds=bounds,
            )
            while call.record.progress[0] < len(own):
                checkpoint()
                call()
            found[own] = call.record.lengths
        return self._unit * found

    def change_round_sources(self, pairs: Pairs) -> Floats:
        """The most that the length of a step of two cells changes, from a source to its end."""
        rows, firsts = by_source(pairs.first)
        dim, sources, domain = self._space.dim, pairs.points[rows], self._space.domain
        steps = 2.0 * (np.indices([3] * dim).reshape(dim, -1).T - 1)
        ends = sources[:, None] + steps * self._cell
        ends = np.where(domain.periods > 0, ends, ends.clip(self._lower, self._upper))
        metrics = self._metrics(ends.reshape(-1, dim)).reshape(*ends.shape, dim)
        there, here = (
            np.sqrt(np.abs(np.einsum("si,nsij,sj->ns", steps, at, steps)))
            for at in (metrics, metrics[:, [len(steps) // 2] * len(steps)])
        )
        return np.asarray(self._unit * np.abs(there - here).max(axis=1).repeat(np.diff(firsts)))

    def cells_apart(self, pairs: Pairs) -> Floats:
        steps = self._space.domain.difference(pairs.a, pairs.b)
        return np.asarray(np.abs(steps / self._cell).max(axis=1))

    def _places(self, points: Floats) -> Floats:
        return (self._space.domain.wrap(points) - self._lower) / self._cell

    def _metrics(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._space.metric_of_cells(points, self._cell) * np.outer(
                *[self._cell / self._unit] * 2
            )


def _in_lanes(kind: type[Pointer], values: Floats) -> np.ndarray:
    registers = allocate(kind, *values.shape[1:])
    registers[:] = np.moveaxis(values, 0, -1).reshape(registers.shape)
    return registers

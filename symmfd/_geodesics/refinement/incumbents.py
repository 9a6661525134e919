"""The incumbents: the shortest path found so far for each pair."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.loops import pool_signature as at
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geometry.paths import Paths, ranks


@dataclass(frozen=True)
class Candidates:
    """Paths to refine. Each has its pair, and the number of the route that it came from."""

    paths: Paths
    pairs: Ints
    routes: Ints

    @classmethod
    def joined(cls, parts: list[Candidates]) -> Candidates:
        return cls(
            Paths.joined([part.paths for part in parts]),
            np.concatenate([part.pairs for part in parts]),
            np.concatenate([part.routes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.pairs)

    def take(self, which: Ints | Mask) -> Candidates:
        return Candidates(self.paths.take(which), self.pairs[which], self.routes[which])


@dataclass(frozen=True)
class Store:
    """The elements of some accepted paths, as in `Mesh`."""

    coefficients: Floats
    spans: Floats
    marks: Floats


@dataclass(frozen=True)
class Incumbents:
    """For each pair, the shortest path so far. Methods return new objects."""

    #: A row for each pair, with the columns of `loops.pool_signature`.
    table: Floats
    stores: tuple[Store, ...] = ()
    #: All the routes that were refined. `route` indexes their concatenation.
    lines: tuple[Paths, ...] = ()
    #: The candidates that came near a pole, to be finished in another chart.
    polar: tuple[Candidates, ...] = ()

    @classmethod
    def none(cls, lengths: Floats, dim: int) -> Incumbents:
        """No paths yet. A candidate must beat these lengths, which are taken as exact."""
        row = np.full(at.VECTORS + 5 * dim, np.nan)
        row[: at.VECTORS], row[[at.BEST_ROUTE, at.SOURCE]], row[at.LOWER_BOUND] = 0, -1, np.inf
        table = np.tile(row, (len(lengths), 1))
        table[:, at.BEST_LENGTH] = lengths
        return cls(table)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def length(self) -> Floats:
        """Infinite until a path is found."""
        return self.table[:, at.BEST_LENGTH]

    @property
    def error(self) -> Floats:
        return self.table[:, at.BEST_ERROR]

    @property
    def lower_bound(self) -> Floats:
        """The least length that a candidate which never converged might have come to."""
        return self.table[:, at.LOWER_BOUND]

    @property
    def on_boundary(self) -> Mask:
        return self.table[:, at.ON_BOUNDARY] > 0

    @property
    def has_path(self) -> Mask:
        return self.table[:, at.SOURCE] >= 0

    @property
    def route(self) -> Ints:
        """The route that each path came from."""
        return self.table[:, at.BEST_ROUTE].astype(np.int64)

    @property
    def gradient(self) -> Floats:
        """The gradient of the length in the two ends: (pairs, 2, dim)."""
        return self._vectors[:, at.GRADIENTS :]

    @property
    def _vectors(self) -> Floats:
        return self.table[:, at.VECTORS :].reshape(len(self), 5, -1)

    def paths(self, pairs: Ints) -> Paths:
        """The best paths of these pairs, which must all have one."""
        return self.mesh(pairs).paths

    def mesh(self, pairs: Ints) -> Mesh:
        columns = [at.SOURCE, at.FIRST_ELEMENT, at.ELEMENT_COUNT]
        sources, firsts, counts = self.table[pairs[:, None], columns].T.astype(np.int64)
        origins, parts = self._vectors[pairs, at.ORIGIN], []
        for index in np.unique(sources):
            store, own = self.stores[index], sources == index
            elements = ranks(counts[own], firsts[own])
            paths = Paths(
                origins[own], counts[own], store.coefficients[elements], store.spans[elements]
            )
            parts.append(Mesh(paths, store.marks[elements]))
        back = np.argsort(np.argsort(sources, kind="stable"))
        return parts[0] if len(parts) == 1 else Mesh.joined(parts).take(back)

    def with_lower_bounds(self, pairs: Ints, least: Floats) -> Incumbents:
        """Record the least length that some unconverged candidates of these pairs might reach."""
        if not len(pairs):
            return self
        new = replace(self, table=self.table.copy())
        np.minimum.at(new.lower_bound, pairs, least)
        return new

    def without_lower_bounds(self) -> Incumbents:
        new = replace(self, table=self.table.copy())
        new.lower_bound[:] = np.inf
        return new

    def without_paths(self, rows: Ints, like: Incumbents, gradient: Floats) -> Incumbents:
        """Take the lengths and lower bounds of `like`, which were found in another chart.

        The paths of `rows` lie in that chart, so only their gradients are kept here.
        """
        new = replace(self, table=self.table.copy())
        new.length[:], new.error[:], new.lower_bound[:] = like.length, like.error, like.lower_bound
        new.table[rows, at.SOURCE], new.table[rows, at.ON_BOUNDARY] = -1, 0
        new.table[rows, at.VECTORS + at.GRADIENTS * gradient.shape[2] :] = gradient.reshape(
            len(rows), 2 * gradient.shape[2]
        )
        return new

    def merged(self, own: Incumbents, pairs: Ints) -> Incumbents:
        """Keep the shorter of our paths and those of `own`.

        Row k of `own` belongs to pair `pairs[k]`. Its stores must begin with ours.
        """
        ceilings, table = np.where(own.has_path, own.length + own.error, np.inf), self.table.copy()
        order = np.lexsort((ceilings, pairs))
        rows = order[np.diff(pairs[order], prepend=-1) > 0]
        rows = rows[ceilings[rows] < (self.length + self.error)[pairs[rows]]]
        table[pairs[rows]] = own.table[rows]
        new = replace(self, table=table, stores=own.stores)
        new.lower_bound[:] = self.lower_bound
        polar = tuple(replace(near, pairs=pairs[near.pairs]) for near in own.polar)
        return replace(new.with_lower_bounds(pairs, own.lower_bound), polar=self.polar + polar)

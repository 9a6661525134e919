"""What the solver and a table cost, so that the cheaper is chosen.

The unit of cost is one node of one source's field.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._compile.machine import WIDE_LANES
from symmfd._geodesics.fields.table import MOST_NODES, ONE_AT_A_TIME
from symmfd._geodesics.solution import by_source
from symmfd._geometry.space import Space

# Relative to the usual costs: that of a short pair by the solver, and of a field that shares a full
# register.
_SHORT_PAIR, _IN_A_REGISTER = 0.1, 0.2
# The cost of one step of a traced path, for each node that it reads.
_TRACING = 0.07
# The coarser table adds a half to the cost of the finer.
_BOTH_TABLES = 1.5


@dataclass(frozen=True)
class Costs:
    #: The cost of one pair by the solver, and of the metric at one node.
    pair: float
    metric: float

    @classmethod
    def of(cls, space: Space) -> Costs:
        if not space.has_formula:
            return cls(5e5, 150)
        density = space.program.kernel("density")
        pair = 150 * 4 ** (space.dim - 2) * (60 if density.has_arrays else 1)
        is_creased = space.program.structure.has_creased_arrays
        return cls(pair * (100 if is_creased else 1), 4 + density.entries / 50)

    def by_the_solver(self, spans: Floats) -> Floats:
        """The cost of each pair, from the share of the bounding box that it spans."""
        return self.pair * (2 * spans).clip(_SHORT_PAIR, 1)

    def of_a_node(self, sources: int) -> float:
        """The cost of one node of a table, if the fields from all these sources reach it."""
        return _BOTH_TABLES * (_fields(sources) + self.metric)

    def by_tables(self, sources: Ints, apart: Floats, sides: Floats, growths: Floats) -> Floats:
        """The cost of all the pairs, on tables `growths` times finer than a given one.

        On the given table, the pairs are `apart` by so many cells and the box has these `sides`.
        The cost is infinite for a table that is too large.
        """
        reaches, dim = np.maximum.reduceat(apart, by_source(sources)[1][:-1]), len(sides)
        nodes, fields = sides.prod(), _fields(len(reaches))
        # A register's fields cover the ground between its sources too.
        spread = (nodes * WIDE_LANES / len(reaches)) ** (1 / dim) * (fields < len(reaches))
        settled = np.minimum((2 * reaches + spread) ** dim, nodes).mean()
        costs = (fields * settled + nodes * self.metric) * growths**dim
        costs += _TRACING * 3**dim * apart.sum() * growths
        fits = (nodes > 0) & (nodes * growths**dim <= MOST_NODES)
        return np.where(fits, _BOTH_TABLES * costs, np.inf)


def _fields(sources: int) -> float:
    """The cost of the fields from so many sources, as a multiple of one's."""
    return min(sources, max(ONE_AT_A_TIME, _IN_A_REGISTER * sources))

"""Sums over a kernel's rows, of which every gradient in the parameters is made."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._compile.program import Program

#: For each real parameter's name, an array whose last axes have the parameter's shape.
Gradients = dict[str, Floats]


@dataclass(frozen=True)
class Summands:
    """Rows for `Program.pullback`. Each adds to the gradient of one pair's energy, ρ²/2."""

    program: Program
    kernel: str
    columns: tuple[Floats, ...]
    weights: Floats
    #: The pair of each row, in rising order.
    owners: Ints

    def of_pairs(self, pairs: Ints) -> Summands:
        """The same rows, where pair k is now called pairs[k]."""
        return replace(self, owners=pairs[self.owners])

    def add_to(self, gradients: Gradients, factors: Floats, groups: Ints) -> None:
        """Add each pair's rows, times its factor, to its group's entry. `groups` never falls."""
        rows = np.flatnonzero(factors[self.owners])
        if not len(rows):
            return
        owners = self.owners[rows]
        starts = np.flatnonzero(np.diff(groups[owners], prepend=-1, append=-1))
        sums = self.program.pullback(
            self.kernel,
            [column[rows] for column in self.columns],
            self.weights[rows] * factors[owners, None],
            starts,
        )
        for name in gradients.keys() & sums.keys():
            gradients[name][groups[owners[starts[:-1]]]] += sums[name]


@dataclass(frozen=True)
class Explicit:
    """A part of each pair's gradient in one parameter, already worked out."""

    name: str
    rates: Floats
    owners: Ints

    def of_pairs(self, pairs: Ints) -> Explicit:
        return replace(self, owners=pairs[self.owners])

    def add_to(self, gradients: Gradients, factors: Floats, groups: Ints) -> None:
        if self.name in gradients:
            rows = np.flatnonzero(factors[self.owners])
            weighted = (self.rates[rows].T * factors[self.owners[rows]]).T
            np.add.at(gradients[self.name], groups[self.owners[rows]], weighted)
